/* SPDX-License-Identifier: BSD-3-Clause */

/* Packets for QP1: checked, then given to the engine of the worker that they concern. */

#include <rte_ether.h>

#include "cm/ports.h"
#include "cm/worker.h"
#include "port/rx.h"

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
has_credible_source(const struct roce_worker *worker, const struct rte_mbuf *mbuf,
		    const struct roce_cm_origin *origin)
{
	if (mbuf->port == ROCE_LOOPED_PORT || mbuf->port == ROCE_COPIED_PORT)
		return true;
	return (origin->source_mac[0] & RTE_ETHER_GROUP_ADDR) == 0 &&
	       roce_addr_is_unicast(&origin->source) &&
	       rte_rdma_addr_is_ipv4(&origin->source) == rte_rdma_addr_is_ipv4(&origin->dest) &&
	       roce_addresses_find(&worker->settings.addresses, &origin->source) < 0;
}

static struct roce_worker *
take_request(struct roce_worker *worker, const struct roce_cm_message *request,
	     struct roce_cm_origin *origin)
{
	struct rte_rdma_backlog *backlog = roce_cm_steer(worker->dev, request, origin);
	struct roce_worker *owner = backlog != NULL ?
					    roce_worker_of(backlog->worker) :
					    roce_cm_trail_follow(worker->dev, request, origin);
	struct roce_cm_conn *admitted;
	struct roce_dev_conn *conn;

	if (owner != NULL && owner != worker)
		return owner;
	/* A looped frame may have waited while its address was removed. */
	if (backlog == NULL || roce_addresses_find(&worker->settings.addresses, &origin->dest) < 0)
		origin->port_state = ROCE_CM_PORT_CLOSED;
	else
		origin->port_state = ROCE_CM_PORT_OPEN;
	admitted = roce_cm_receive(&worker->cm->engine, request, origin, worker->now_ns);
	if (admitted == NULL)
		return NULL;
	roce_cm_trail_leave(worker, request, origin);
	conn = roce_cm_adopt(worker, admitted);
	/* With a local source of the peer's family and a given MAC address, there is a route. */
	roce_cm_route_init(worker, &admitted->attr.path, &conn->route);
	if (!rte_rdma_pmd_conn_request(&conn->base, backlog, roce_cm_room(&worker->cm->engine) + 1))
		roce_cm_ignore(&worker->cm->engine, admitted, worker->now_ns);
	return NULL;
}

static bool
has_other_workers(const struct roce_worker *worker)
{
	for (unsigned int index = 0; index < ROCE_MAX_WORKERS; index++) {
		if (index != worker->base.index && roce_worker_at(worker->dev, index) != NULL)
			return true;
	}
	return false;
}

static void
take_unaddressed(struct roce_worker *worker, const struct rte_mbuf *mbuf,
		 const struct roce_cm_message *message, const struct roce_cm_origin *origin)
{
	struct roce_cm *cm = &worker->cm->engine;

	if (roce_cm_find(cm, message, origin, worker->now_ns) != NULL) {
		roce_cm_receive(cm, message, origin, worker->now_ns);
	} else if (mbuf->port == ROCE_COPIED_PORT) {
		return;
	} else if (has_other_workers(worker)) {
		worker->env.counters.cm_broadcasts++;
		roce_rx_broadcast(worker, mbuf);
	} else {
		worker->env.counters.drop_cm_unknown_id++;
	}
}

struct roce_worker *
roce_cm_input(struct roce_worker *worker, const struct rte_mbuf *mbuf,
	      const struct roce_frame *frame, const struct roce_packet *packet)
{
	struct roce_cm_origin origin = {.has_vlan = frame->vlan != 0};
	struct roce_cm_message message;
	struct roce_worker *owner;

	if (!parse(&worker->env.counters, packet, &message))
		return NULL;
	roce_frame_source(frame, &origin.source);
	roce_frame_dest(frame, &origin.dest);
	memcpy(origin.source_mac, frame->ethernet + ROCE_MAC_SIZE, ROCE_MAC_SIZE);
	if (!has_credible_source(worker, mbuf, &origin)) {
		worker->env.counters.drop_wrong_source++;
		return NULL;
	}
	if (roce_cm_is_request(&message))
		return take_request(worker, &message, &origin);
	if (roce_cm_is_unaddressed(&message)) {
		take_unaddressed(worker, mbuf, &message, &origin);
		return NULL;
	}
	/* If the ID's worker has gone, any other can say that it knows no such connection. */
	owner = roce_worker_at(worker->dev, message.receiver_id & ROCE_CM_TAG_MASK);
	if (owner != NULL && owner != worker)
		return owner;
	roce_cm_receive(&worker->cm->engine, &message, &origin, worker->now_ns);
	return NULL;
}
