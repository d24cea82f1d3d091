/* SPDX-License-Identifier: BSD-3-Clause */

/* Packets for QP1: checked, then given to the engine of the worker that they concern. */

#include <rte_ether.h>

#include "engine/conn.h"

static bool
parse(struct roce_counters *counters, const struct roce_packet *packet,
      struct roce_cm_message *message)
{
	enum roce_cm_verdict verdict;

	if (packet->opcode != (ROCE_UD | ROCE_SEND_ONLY)) {
		counters->drop_bad_opcode++;
		return false;
	}
	if (packet->qkey != ROCE_GSI_QKEY) {
		counters->drop_bad_qkey++;
		return false;
	}
	verdict = roce_cm_message_parse(packet->payload, packet->length, message);
	if (verdict == ROCE_CM_MESSAGE_BAD_LENGTH)
		counters->drop_cm_malformed++;
	else if (verdict != ROCE_CM_MESSAGE_OK || packet->source_qp_num != ROCE_GSI_QP_NUM)
		counters->drop_cm_unsupported++; /* Answers go to QP1: we follow no redirection. */
	else
		return true;
	return false;
}

/* An answer must go to one host, and no frame from the wire may pass for one of ours. */
static bool
has_credible_source(const struct roce_worker *worker, struct roce_origin came,
		    const struct roce_cm_origin *origin)
{
	if (came.link != ROCE_LINK_NETWORK || came.is_copy)
		return true;
	return (origin->source_mac[0] & RTE_ETHER_GROUP_ADDR) == 0 &&
	       roce_addr_is_unicast(&origin->source) &&
	       rte_rdma_addr_is_ipv4(&origin->source) == rte_rdma_addr_is_ipv4(&origin->dest) &&
	       (roce_dev_has_iface(worker->dev) ||
		roce_addresses_find(&worker->station.settings.addresses, &origin->source) < 0);
}

static struct roce_station *
take_request(struct roce_worker *worker, const struct roce_cm_message *request,
	     struct roce_cm_origin *origin)
{
	struct rte_rdma_backlog *backlog = roce_cm_steer(&worker->dev->cm_ports, request, origin);
	uint8_t *trail = roce_cm_trail(&worker->dev->cm_ports, request, origin);
	const unsigned int tag = backlog != NULL ? backlog->worker->index + 1 :
						   __atomic_load_n(trail, __ATOMIC_RELAXED);
	struct roce_station *owner = tag != 0 ? roce_station_at(&worker->dev->host, tag - 1) : NULL;
	struct roce_cm_conn *admitted;
	struct roce_dev_conn *conn;

	if (owner != NULL && owner != &worker->station)
		return owner;
	/* A looped frame may have waited while its address was removed. */
	if (backlog == NULL ||
	    roce_addresses_find(&worker->station.settings.addresses, &origin->dest) < 0)
		origin->port_state = ROCE_CM_PORT_CLOSED;
	else
		origin->port_state = ROCE_CM_PORT_OPEN;
	admitted = roce_cm_receive(&worker->conns.cm, request, origin, worker->station.now_ns);
	if (admitted == NULL)
		return NULL;
	__atomic_store_n(trail, (uint8_t)(worker->base.index + 1), __ATOMIC_RELAXED);
	conn = roce_conn_adopt(worker, admitted);
	if (!roce_conn_route_init(worker, &admitted->attr.path, &conn->route) ||
	    !rte_rdma_pmd_conn_request(&conn->base, backlog, roce_cm_room(&worker->conns.cm) + 1))
		roce_cm_ignore(&worker->conns.cm, admitted, worker->station.now_ns);
	return NULL;
}

static bool
has_other_workers(const struct roce_worker *worker)
{
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++) {
		if (index != worker->base.index &&
		    roce_station_at(&worker->dev->host, index) != NULL)
			return true;
	}
	return false;
}

static void
take_unaddressed(struct roce_worker *worker, struct roce_origin came, const struct rte_mbuf *mbuf,
		 const struct roce_cm_message *message, const struct roce_cm_origin *origin)
{
	struct roce_cm *cm = &worker->conns.cm;

	if (roce_cm_find(cm, message, origin, worker->station.now_ns) != NULL) {
		roce_cm_receive(cm, message, origin, worker->station.now_ns);
	} else if (came.is_copy) {
		return;
	} else if (has_other_workers(worker)) {
		worker->env.counters.cm_broadcasts++;
		roce_station_broadcast(&worker->station, came, mbuf);
	} else {
		worker->env.counters.drop_cm_unknown_id++;
	}
}

static struct roce_station *
owner_of_id(const struct roce_dev *dev, uint32_t id)
{
	const unsigned int tag = roce_dev_has_iface(dev) ?
					 roce_host_owns(&dev->host, roce_block_of_id(id)) :
					 id % ROCE_MAX_STATIONS + 1;

	return tag != 0 ? roce_station_at(&dev->host, tag - 1) : NULL;
}

struct roce_station *
roce_conn_input(struct roce_worker *worker, struct roce_origin came, const struct rte_mbuf *mbuf,
		const struct roce_frame *frame, const struct roce_packet *packet)
{
	struct roce_cm_origin origin = {.has_vlan = frame->vlan != 0};
	struct roce_cm_message message;
	struct roce_station *owner;

	if (!parse(&worker->env.counters, packet, &message))
		return NULL;
	roce_frame_source(frame, &origin.source);
	roce_frame_dest(frame, &origin.dest);
	memcpy(origin.source_mac, frame->ethernet + ROCE_MAC_SIZE, ROCE_MAC_SIZE);
	if (!has_credible_source(worker, came, &origin)) {
		worker->env.counters.drop_wrong_source++;
		return NULL;
	}
	if (roce_cm_is_request(&message))
		return take_request(worker, &message, &origin);
	if (roce_cm_is_unaddressed(&message)) {
		take_unaddressed(worker, came, mbuf, &message, &origin);
		return NULL;
	}
	/* If the ID's worker has gone, any other can say that it knows no such connection. */
	owner = owner_of_id(worker->dev, message.receiver_id);
	if (owner != NULL && owner != &worker->station)
		return owner;
	roce_cm_receive(&worker->conns.cm, &message, &origin, worker->station.now_ns);
	return NULL;
}
