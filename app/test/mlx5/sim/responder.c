/* SPDX-License-Identifier: BSD-3-Clause */

/* Carries out what a peer asks of a QP. */

#include "nic.h"

#define HAS_GRH (1U << 28)
#define SERVICE_LEVEL_SHIFT 24

static bool
is_last(const struct piece *request)
{
	return request->offset + request->length == request->message_length;
}

/* An error that no receive WQE can report ends an RC QP with an event. Others drop the message. */
static enum verdict
refuse(struct qp *qp, enum verdict verdict)
{
	if (qp->type == IBV_QPT_RC)
		qp_fail(qp, verdict == VERDICT_ACCESS_ERROR ? IBV_EVENT_QP_ACCESS_ERR :
							      IBV_EVENT_QP_REQ_ERR);
	return verdict;
}

static enum verdict
fail_receive(struct qp *qp, uint8_t syndrome)
{
	qp_enter_error(qp);
	recv_wqe_complete(qp, (struct completion){.syndrome = syndrome});
	return syndrome == SYNDROME(LOCAL_LENGTH) ? VERDICT_INVALID_REQUEST :
						    VERDICT_OPERATION_ERROR;
}

static enum verdict
complete_receive(struct qp *qp, const struct piece *request, struct completion completion)
{
	uint8_t fault = sim_fault_due(&sim.faults.recv);

	if (fault != 0)
		return fail_receive(qp, fault);
	completion.solicited = request->solicited;
	if (completion.opcode != MLX5_CQE_RESP_SEND)
		completion.immediate = request->immediate;
	if (qp->type == IBV_QPT_UD)
		completion.flags_and_source = HAS_GRH | request->source_qp |
					      request->route.service_level << SERVICE_LEVEL_SHIFT;
	recv_wqe_complete(qp, completion);
	return VERDICT_DONE;
}

static bool
place_send(struct qp *qp, const struct piece *request, struct completion *completion)
{
	const struct segment_list *list = &qp->recv.list;
	uint8_t grh[GRH_SIZE];

	if (qp->type == IBV_QPT_UD) {
		grh_write(request, grh);
		return segments_scatter(list, 0, grh, GRH_SIZE) &&
		       segments_scatter(list, GRH_SIZE, request->payload, request->length);
	}
	if (!qp->scatters_receives || !cq_can_carry(qp->recv_cq, request->message_length))
		return segments_scatter(list, request->offset, request->payload, request->length);
	completion->payload = request->payload;
	return segments_check(list, request->length, IBV_ACCESS_LOCAL_WRITE);
}

static enum verdict
take_send(struct qp *qp, const struct piece *request, uint8_t cqe_opcode)
{
	struct completion completion = {
		.opcode = cqe_opcode,
		.length = request->message_length + (qp->type == IBV_QPT_UD ? GRH_SIZE : 0),
	};

	if (!recv_wqe_take(qp))
		return VERDICT_NOT_READY;
	if (completion.length > qp->recv.list.length)
		return fail_receive(qp, REFUSE(SYNDROME(LOCAL_LENGTH), BAD_REQUEST,
					       "QP %#x: %u bytes do not fit receive %u", qp->num,
					       completion.length, qp->recv.index));
	if (!place_send(qp, request, &completion))
		return fail_receive(qp, SYNDROME(LOCAL_PROT));
	if (!is_last(request))
		return VERDICT_DONE;
	if (cqe_opcode == MLX5_CQE_RESP_SEND_INV &&
	    !window_invalidate_for_peer(qp, be32toh(request->immediate)))
		return refuse(qp, VERDICT_ACCESS_ERROR);
	return complete_receive(qp, request, completion);
}

/* Where the piece lies, if all the message may be accessed. One of no bytes needs no key. */
static uint8_t *
locate(const struct qp *qp, const struct piece *request, uint32_t access)
{
	static uint8_t nowhere;
	uint8_t *start;

	if ((qp->attr.qp_access_flags & access) == 0)
		return REFUSE(NULL, BAD_KEY, "QP %#x lacks access %#x", qp->num, access);
	if (request->message_length == 0)
		return &nowhere;
	start = mkey_translate_for_peer(qp, request->rkey, request->remote_address,
					request->message_length, access);
	return start != NULL ? start + request->offset : NULL;
}

static enum verdict
take_write(struct qp *qp, const struct piece *request)
{
	bool notifies = request->opcode == MLX5_OPCODE_RDMA_WRITE_IMM && is_last(request);
	uint8_t *memory = locate(qp, request, IBV_ACCESS_REMOTE_WRITE);

	if (memory == NULL)
		return refuse(qp, VERDICT_ACCESS_ERROR);
	if (notifies && !recv_wqe_take(qp))
		return VERDICT_NOT_READY;
	memcpy(memory, request->payload, request->length);
	if (!notifies)
		return VERDICT_DONE;
	return complete_receive(qp, request,
				(struct completion){.opcode = MLX5_CQE_RESP_WR_IMM,
						    .length = request->message_length});
}

static uint64_t
run_atomic(uint64_t *word, const struct piece *request)
{
	uint64_t original = request->compare;

	if (request->opcode == MLX5_OPCODE_ATOMIC_FA)
		return __atomic_fetch_add(word, request->swap_add, __ATOMIC_SEQ_CST);
	__atomic_compare_exchange_n(word, &original, request->swap_add, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	return original;
}

static enum verdict
take_fetch(struct qp *qp, const struct piece *request, struct piece *reply)
{
	bool atomic = is_atomic(request->opcode);
	uint64_t original;
	uint8_t *memory;

	if (qp->attr.max_dest_rd_atomic == 0)
		return refuse(qp, REFUSE(VERDICT_INVALID_REQUEST, BAD_REQUEST,
					 "QP %#x has no responder resources", qp->num));
	memory = locate(qp, request, atomic ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ);
	if (memory == NULL)
		return refuse(qp, VERDICT_ACCESS_ERROR);
	if (atomic && (request->remote_address | (uintptr_t)memory) % sizeof(original) != 0)
		return refuse(qp, REFUSE(VERDICT_INVALID_REQUEST, BAD_REQUEST,
					 "QP %#x: an atomic is not aligned", qp->num));
	if (atomic)
		original = run_atomic((uint64_t *)(void *)memory, request);
	memcpy(reply->payload, atomic ? (const void *)&original : memory, request->length);
	reply->length = request->length;
	return VERDICT_DONE;
}

static bool
is_expected(const struct qp *qp, const struct piece *request)
{
	if (qp == NULL || qp->base.context->dead || sim.link_down || qp->type != request->qp_type ||
	    qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR ||
	    (port_gid_index(&request->route.dest) < 0 && !port_is_group(&request->route.dest)))
		return false;
	if (qp->type == IBV_QPT_UD)
		return request->qkey == qp->attr.qkey ||
		       REFUSE(false, BAD_KEY, "QP %#x: Q_Key %#x is not its own", qp->num,
			      request->qkey);
	/* UC takes up the sequence anew with each message. */
	if (qp->type == IBV_QPT_UC)
		return request->offset == 0 || request->psn == qp->attr.rq_psn;
	return request->psn == qp->attr.rq_psn && request->source_qp == qp->attr.dest_qp_num;
}

static enum verdict
carry_out(struct qp *qp, const struct piece *request, struct piece *reply)
{
	if (qp->type != IBV_QPT_UD && request->mtu != qp->attr.path_mtu &&
	    request->message_length > mtu_bytes(MIN(request->mtu, qp->attr.path_mtu)))
		return refuse(qp, REFUSE(VERDICT_INVALID_REQUEST, BAD_REQUEST,
					 "QP %#x: its peer has another MTU", qp->num));
	switch (request->opcode) {
	case MLX5_OPCODE_SEND:
		return take_send(qp, request, MLX5_CQE_RESP_SEND);
	case MLX5_OPCODE_SEND_IMM:
		return take_send(qp, request, MLX5_CQE_RESP_SEND_IMM);
	case MLX5_OPCODE_SEND_INVAL:
		return take_send(qp, request, MLX5_CQE_RESP_SEND_INV);
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		return take_write(qp, request);
	default:
		return take_fetch(qp, request, reply);
	}
}

void
responder_take_datagram(const struct piece *datagram)
{
	static struct piece no_reply;
	struct qp *qp = qp_by_number(datagram->dest_qp);

	if (is_expected(qp, datagram))
		carry_out(qp, datagram, &no_reply);
}

void
responder_take_request(const struct piece *request)
{
	static struct piece reply = {.kind = MESSAGE_REPLY};
	struct qp *qp = qp_by_number(request->dest_qp);

	reply.serial = request->serial;
	reply.dest_qp = request->source_qp;
	reply.length = 0;
	reply.verdict = VERDICT_DROPPED;
	if (is_expected(qp, request)) {
		if (qp->state == IBV_QPS_RTR && qp->type != IBV_QPT_UD && !qp->has_heard_peer)
			object_raise(&qp->base, IBV_EVENT_COMM_EST);
		qp->has_heard_peer = true;
		reply.rnr_timer = qp->attr.min_rnr_timer;
		reply.verdict = carry_out(qp, request, &reply);
		if (reply.verdict == VERDICT_DONE)
			qp->attr.rq_psn = psn_after(request->psn, request->length, request->mtu);
	}
	fabric_send(request->source_qp >> QP_NODE_SHIFT, &reply,
		    offsetof(struct piece, payload) + reply.length);
}
