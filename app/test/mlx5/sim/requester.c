/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs a QP's send WQEs, one at a time and piece by piece. */

#include "nic.h"

#define RNR_RETRY_FOREVER 7
#define USE_OWN_QKEY 0x80000000U
#define FLOW_LABEL_MASK 0xfffffU

/* How often to see whether a process that owes a reply still lives. */
#define LIVENESS_NS (100 * NS_PER_MS)

static void
retire(struct qp *qp, uint8_t syndrome, const uint8_t *payload)
{
	const struct send_wqe *wqe = &qp->send;
	struct completion completion = {
		.opcode = syndrome != 0 ? MLX5_CQE_REQ_ERR : MLX5_CQE_REQ,
		.send_opcode = wqe->opcode,
		.syndrome = syndrome,
		.wqe_index = qp->sq.nb_done,
		/* It means nothing for other opcodes. */
		.length = is_fetch(wqe->opcode) ? (uint32_t)wqe->list.length : 0,
		.payload = payload,
	};

	qp->sq.nb_done += MIN(blocks_of(wqe->size), (uint16_t)(qp->sq.nb_rung - qp->sq.nb_done));
	qp->requester =
		(struct requester){.needs_fence = syndrome == 0 && wqe->opcode == MLX5_OPCODE_UMR};
	if (syndrome != 0 || (wqe->flags & MLX5_WQE_CTRL_CQ_UPDATE) != 0)
		cq_push(qp->send_cq, qp, &completion);
}

static void
fail(struct qp *qp, uint8_t syndrome)
{
	if (qp->type == IBV_QPT_RC || qp->type == IBV_QPT_RAW_PACKET)
		qp_enter_error(qp);
	else
		qp->state = IBV_QPS_SQE;
	retire(qp, syndrome, NULL);
}

/* A NIC reads a WQE again to resend it, so the WQE must last until its completion. */
static void
succeed(struct qp *qp, const uint8_t *payload)
{
	uint8_t now[MAX_SEND_WQE_SIZE];

	if (send_wqe_copy(qp, qp->sq.nb_done, now) == qp->send.size &&
	    memcmp(now, qp->send.bytes, qp->send.size) == 0)
		retire(qp, 0, payload);
	else
		fail(qp,
		     REFUSE(SYNDROME(LOCAL_QP_OP), OVERRUN,
			    "QP %#x: WQE %u was overwritten in flight", qp->num, qp->sq.nb_done));
}

bool
requester_flush(struct qp *qp)
{
	const struct mlx5_wqe_ctrl_seg *control = (const void *)qp->send.bytes;

	if (qp->sq.nb_done == qp->sq.nb_rung)
		return false;
	qp->send.size = send_wqe_copy(qp, qp->sq.nb_done, qp->send.bytes);
	qp->send.opcode = (uint8_t)be32toh(control->opmod_idx_opcode);
	retire(qp, SYNDROME(WR_FLUSH), NULL);
	return true;
}

static void
start(struct qp *qp)
{
	struct send_wqe *wqe = &qp->send;
	uint8_t syndrome;

	wqe->size = send_wqe_copy(qp, qp->sq.nb_done, wqe->bytes);
	sim.counters.send_wqes++;
	if (sim.tap != NULL)
		sim.tap(&(struct mlx5_sim_wqe){MLX5_SIM_SQ, qp->num, qp->sq.nb_done, wqe->bytes,
					       wqe->size},
			sim.tap_arg);
	syndrome = send_wqe_decode(qp, wqe);
	if (syndrome == 0)
		syndrome = sim_fault_due(&sim.faults.send);
	if (syndrome == 0 && wqe->opcode == MLX5_OPCODE_UMR)
		syndrome = window_run_umr(qp, wqe);
	if (syndrome == 0 && wqe->ethernet != NULL)
		syndrome = ethernet_send(wqe);
	if (syndrome != 0)
		fail(qp, syndrome);
	else if (wqe->opcode == MLX5_OPCODE_UMR || wqe->opcode == MLX5_OPCODE_NOP ||
		 wqe->ethernet != NULL)
		succeed(qp, NULL);
	else
		qp->requester.started = true;
}

static uint32_t
piece_length(const struct qp *qp)
{
	return (uint32_t)MIN(qp->send.list.length - qp->requester.offset, FABRIC_MAX_PAYLOAD);
}

static void
advance(struct qp *qp, const uint8_t *response)
{
	struct requester *requester = &qp->requester;
	const struct send_wqe *wqe = &qp->send;
	uint32_t length = piece_length(qp);
	bool in_cqe = response != NULL && qp->scatters_responses &&
		      (wqe->flags & MLX5_WQE_CTRL_CQ_UPDATE) != 0 &&
		      cq_can_carry(qp->send_cq, wqe->list.length);

	if (response != NULL &&
	    !(in_cqe ? segments_check(&wqe->list, length, IBV_ACCESS_LOCAL_WRITE) :
		       segments_scatter(&wqe->list, requester->offset, response, length))) {
		fail(qp, SYNDROME(LOCAL_PROT));
		return;
	}
	qp->attr.sq_psn = psn_after(qp->attr.sq_psn, length, qp->attr.path_mtu);
	requester->offset += length;
	requester->nb_retries = requester->nb_rnr_retries = 0;
	if (requester->offset == wqe->list.length)
		succeed(qp, in_cqe ? response : NULL);
}

/* IBTA table 45: 10 us, then steps of a half and a third by turns; 0 is the longest. */
static uint64_t
rnr_delay_ns(unsigned int code)
{
	code = code != 0 ? code : 32;
	if (code == 1)
		return 10000;
	return (code % 2 == 0 ? UINT64_C(10000) : UINT64_C(15000)) << code / 2;
}

static void
await_timeout(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->paused_until_ns =
		qp->attr.timeout != 0 ? sim_now_ns() + (UINT64_C(4096) << qp->attr.timeout) : NEVER;
	if (requester->nb_retries++ == qp->attr.retry_cnt)
		requester->failure = SYNDROME(TRANSPORT_RETRY_EXC);
}

static void
follow_verdict(struct qp *qp, enum verdict verdict, const struct piece *reply)
{
	struct requester *requester = &qp->requester;

	requester->awaits_reply = false;
	requester->paused_until_ns = 0;
	/* Only RC hears what became of a message. */
	switch (qp->type == IBV_QPT_RC ? verdict : VERDICT_DONE) {
	case VERDICT_DONE:
		advance(qp, is_fetch(qp->send.opcode) ? reply->payload : NULL);
		break;
	case VERDICT_DROPPED:
		await_timeout(qp);
		break;
	case VERDICT_NOT_READY:
		if (qp->attr.rnr_retry != RNR_RETRY_FOREVER &&
		    requester->nb_rnr_retries++ == qp->attr.rnr_retry)
			fail(qp, SYNDROME(RNR_RETRY_EXC));
		else
			requester->paused_until_ns = sim_now_ns() + rnr_delay_ns(reply->rnr_timer);
		break;
	case VERDICT_INVALID_REQUEST:
		fail(qp, SYNDROME(REMOTE_INVAL_REQ));
		break;
	case VERDICT_ACCESS_ERROR:
		fail(qp, SYNDROME(REMOTE_ACCESS));
		break;
	case VERDICT_OPERATION_ERROR:
		fail(qp, SYNDROME(REMOTE_OP));
		break;
	}
}

void
requester_take_reply(const struct piece *reply)
{
	struct qp *qp = qp_by_number(reply->dest_qp);

	if (qp != NULL && qp->state == IBV_QPS_RTS && !qp->base.context->dead &&
	    qp->requester.awaits_reply && qp->requester.serial == reply->serial)
		follow_verdict(qp, reply->verdict, reply);
}

static void
address_to_peer(const struct qp *qp, struct piece *piece)
{
	const struct ib_uverbs_qp_dest *dest = &qp->attr.dest;

	piece->dest_qp = qp->attr.dest_qp_num;
	piece->route = (struct route){
		.source = *port_gid(dest->sgid_index),
		.flow_label = dest->flow_label,
		.traffic_class = dest->traffic_class,
		.hop_limit = dest->hop_limit,
		.service_level = dest->sl,
	};
	memcpy(&piece->route.dest, dest->dgid, sizeof(dest->dgid));
}

static void
address_datagram(const struct qp *qp, const struct mlx5_wqe_av *address, struct piece *piece)
{
	uint32_t qkey = be32toh(address->key.qkey.qkey);

	piece->dest_qp = be32toh(address->dqp_dct) & MASK_24;
	piece->qkey = (qkey & USE_OWN_QKEY) != 0 ? qp->attr.qkey : qkey;
	piece->route = (struct route){
		.source = *port_gid(address_sgid_index(address)),
		.flow_label = be32toh(address->grh_gid_fl) & FLOW_LABEL_MASK,
		.traffic_class = address->tclass,
		.hop_limit = address->hop_limit,
		.service_level = address->stat_rate_sl >> 1 & 7,
	};
	memcpy(&piece->route.dest, address->rgid, sizeof(address->rgid));
}

static void
describe_piece(const struct qp *qp, struct piece *piece)
{
	const struct send_wqe *wqe = &qp->send;

	piece->kind = MESSAGE_REQUEST;
	piece->source_qp = qp->num;
	piece->psn = qp->attr.sq_psn;
	piece->qp_type = qp->type;
	piece->opcode = wqe->opcode;
	piece->mtu = qp->attr.path_mtu;
	piece->solicited = (wqe->flags & MLX5_WQE_CTRL_SOLICITED) != 0;
	piece->immediate = wqe->immediate;
	piece->message_length = (uint32_t)wqe->list.length;
	piece->offset = qp->requester.offset;
	piece->length = piece_length(qp);
	if (wqe->address != NULL)
		address_datagram(qp, wqe->address, piece);
	else
		address_to_peer(qp, piece);
	if (wqe->remote != NULL) {
		piece->remote_address = be64toh(wqe->remote->raddr);
		piece->rkey = be32toh(wqe->remote->rkey);
	}
	if (wqe->atomic != NULL) {
		piece->swap_add = be64toh(wqe->atomic->swap_add);
		piece->compare = be64toh(wqe->atomic->compare);
	}
}

static void
lose_piece(struct qp *qp)
{
	static const struct piece no_reply;

	follow_verdict(qp, VERDICT_DROPPED, &no_reply);
}

static void
send_piece(struct qp *qp)
{
	static struct piece piece;
	struct requester *requester = &qp->requester;
	uint32_t nb_carried = is_fetch(qp->send.opcode) ? 0 : piece_length(qp);

	describe_piece(qp, &piece);
	if (!segments_gather(&qp->send.list, piece.offset, piece.payload, nb_carried)) {
		fail(qp, SYNDROME(LOCAL_PROT));
		return;
	}
	requester->serial = ++piece.serial;
	requester->node = piece.dest_qp >> QP_NODE_SHIFT;
	requester->awaits_reply = true;
	requester->paused_until_ns = sim_now_ns() + LIVENESS_NS;
	if (piece.dest_qp == MASK_24 && port_is_group(&piece.route.dest)) {
		multicast_send(&piece);
		lose_piece(qp); /* Nothing comes back. */
	} else if (sim.link_down || !fabric_send(requester->node, &piece,
						 offsetof(struct piece, payload) + nb_carried)) {
		lose_piece(qp);
	}
}

bool
requester_run(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (qp->sq.nb_done == qp->sq.nb_rung ||
	    (requester->paused_until_ns != 0 && sim_now_ns() < requester->paused_until_ns))
		return false;
	if (!requester->started)
		start(qp);
	else if (requester->failure != 0)
		fail(qp, requester->failure);
	else if (!requester->awaits_reply)
		send_piece(qp);
	else if (fabric_node_lives(requester->node))
		requester->paused_until_ns = sim_now_ns() + LIVENESS_NS;
	else
		lose_piece(qp);
	/* A retry is no progress, or a step would never end. */
	return requester->paused_until_ns == 0 || requester->awaits_reply;
}
