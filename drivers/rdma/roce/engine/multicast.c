/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives a datagram to each QP of its group, and one copy to each other worker that has any. */

#include <rte_rdmadev_pmd_lookup.h>

#include "engine/multicast.h"
#include "engine/qp.h"

#define PKEY_PARTITION_MASK 0x7fffU

struct datagram {
	struct rte_rdma_addr group;
	struct roce_packet packet;
	bool is_intact;
	bool is_from_here;
};

static bool
has_vlan(const struct roce_addresses *addresses, uint16_t vlan)
{
	for (unsigned int index = 0; index < ROCE_MAX_GIDS; index++) {
		if (roce_gid_in_use(&addresses->gids[index]) &&
		    addresses->gids[index].gid.vlan == vlan)
			return true;
	}
	return false;
}

/* Returns the counter of what is wrong with it, or NULL. */
static uint64_t *
read_datagram(struct roce_worker *worker, struct roce_origin origin, const struct roce_frame *frame,
	      struct datagram *datagram)
{
	const struct roce_addresses *addresses = &worker->station.settings.addresses;
	struct roce_counters *counters = &worker->env.counters;
	struct roce_packet *packet = &datagram->packet;
	enum roce_packet_verdict verdict;
	struct rte_rdma_addr source;

	roce_frame_dest(frame, &datagram->group);
	if (!roce_host_is_in(&worker->dev->host, &datagram->group) ||
	    !has_vlan(addresses, frame->vlan))
		return &counters->drop_not_for_us;
	roce_frame_source(frame, &source);
	datagram->is_from_here = roce_addresses_find(addresses, &source) >= 0;
	/* A network that reflects frames would double those that the link has echoed. */
	if (datagram->is_from_here && origin.link == ROCE_LINK_NETWORK && !addresses->are_kernels)
		return &counters->drop_wrong_source;
	verdict = roce_packet_parse(frame->payload, frame->payload_length, packet);
	if (verdict == ROCE_PACKET_TRUNCATED)
		return &counters->drop_truncated;
	if (verdict == ROCE_PACKET_BAD_HEADER)
		return &counters->drop_bad_header;
	if (verdict != ROCE_PACKET_OK || packet->opcode == ROCE_CNP)
		return &counters->drop_bad_opcode;
	if (packet->dest_qp_num != RTE_RDMA_MULTICAST_QP_NUM)
		return &counters->drop_unknown_qp;
	if ((packet->pkey & PKEY_PARTITION_MASK) != PKEY_PARTITION_MASK)
		return &counters->drop_bad_pkey;
	packet->ip = frame->ip;
	datagram->is_intact = origin.is_intact || roce_frame_icrc_ok(frame, worker->dev->host.icrc);
	return NULL;
}

static void
deliver(struct roce_dev_qp *qp, const struct datagram *datagram, uint64_t now_ns)
{
	if (!datagram->is_intact && (qp->base.flags & RTE_RDMA_QP_F_SKIP_ICRC) == 0) {
		ROCE_COUNT(&qp->transport, drop_bad_icrc, 1);
	} else if (qp->base.state != RTE_RDMA_QP_RTR && qp->base.state != RTE_RDMA_QP_RTS) {
		ROCE_COUNT(&qp->transport, drop_qp_state, 1);
	} else {
		roce_qp_input(&qp->transport, &datagram->packet, 1, now_ns);
		roce_qp_activate(qp);
	}
}

static bool
wants(const struct roce_membership *membership, const struct datagram *datagram)
{
	return (membership->base.flags & RTE_RDMA_JOIN_F_NOT_OWN) == 0 || !datagram->is_from_here ||
	       datagram->packet.source_qp_num != membership->qp_num;
}

void
roce_multicast_input(struct roce_station *station, struct roce_origin origin,
		     const struct rte_mbuf *mbuf, const struct roce_frame *frame)
{
	struct roce_worker *worker = roce_worker_with(station);
	const struct roce_membership *membership = NULL;
	struct datagram datagram;
	uint64_t *drops = read_datagram(worker, origin, frame, &datagram);
	uint64_t others = 0;

	if (drops != NULL) {
		++*drops;
		return;
	}
	while ((membership = roce_memberships_next(station->host, &datagram.group, membership)) !=
	       NULL) {
		/* By its number, which no longer finds a QP that is being destroyed. */
		struct rte_rdma_qp *qp =
			rte_rdma_pmd_qp_find(&worker->dev->base, membership->qp_num);

		if (qp != membership->base.qp || !wants(membership, &datagram))
			continue;
		if (qp->worker == &worker->base)
			deliver(roce_dev_qp_of(qp), &datagram, station->now_ns);
		else
			others |= RTE_BIT64(qp->worker->index);
	}
	/* The kernel gives each worker a copy itself. */
	if (origin.is_copy || roce_dev_has_iface(worker->dev))
		return;
	origin.is_copy = true;
	roce_station_show(station, others, origin, mbuf);
}
