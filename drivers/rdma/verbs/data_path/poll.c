/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes completions through libibverbs. */

#include "data_path/data_path.h"

/* Soft-RoCE gives the kernel's bit for it, which here means a checksum; RC has no use for that. */
#define WITH_INV (IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK)

static enum rte_rdma_status
status_of(enum ibv_wc_status status)
{
	static const uint8_t known[] = {
		[IBV_WC_WR_FLUSH_ERR] = RTE_RDMA_FLUSHED,
		[IBV_WC_LOC_LEN_ERR] = RTE_RDMA_LOCAL_LENGTH_ERROR,
		[IBV_WC_LOC_PROT_ERR] = RTE_RDMA_LOCAL_PROTECTION_ERROR,
		[IBV_WC_LOC_ACCESS_ERR] = RTE_RDMA_LOCAL_PROTECTION_ERROR,
		[IBV_WC_MW_BIND_ERR] = RTE_RDMA_WINDOW_ERROR,
		[IBV_WC_BAD_RESP_ERR] = RTE_RDMA_BAD_RESPONSE,
		[IBV_WC_REM_INV_REQ_ERR] = RTE_RDMA_REMOTE_INVALID_REQUEST,
		[IBV_WC_REM_ACCESS_ERR] = RTE_RDMA_REMOTE_ACCESS_ERROR,
		[IBV_WC_REM_OP_ERR] = RTE_RDMA_REMOTE_OPERATION_ERROR,
		[IBV_WC_RETRY_EXC_ERR] = RTE_RDMA_RETRY_EXCEEDED,
		[IBV_WC_RNR_RETRY_EXC_ERR] = RTE_RDMA_RNR_RETRY_EXCEEDED,
	};

	if (status == IBV_WC_SUCCESS)
		return RTE_RDMA_SUCCESS;
	return status < RTE_DIM(known) && known[status] != 0 ? known[status] :
							       RTE_RDMA_DEVICE_ERROR;
}

static __rte_always_inline void
describe_arrival(const struct verbs_qp *qp, const struct ibv_wc *wc,
		 struct rte_rdma_completion *completion)
{
	completion->length = wc->byte_len;
	completion->opcode = RTE_RDMA_OP_RECV;
	if ((wc->wc_flags & IBV_WC_WITH_IMM) != 0) {
		completion->flags = RTE_RDMA_COMPLETION_F_IMM;
		completion->imm = rte_be_to_cpu_32(wc->imm_data);
		if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
			completion->opcode = RTE_RDMA_OP_RECV_WRITE;
	}
	if (likely(qp->base.type == RTE_RDMA_QP_RC))
		return;
	if (qp->base.type == RTE_RDMA_QP_UC) {
		completion->flags |= RTE_RDMA_COMPLETION_F_GAP;
		completion->lost_packets = 1;
	} else {
		completion->source_qp_num = wc->src_qp;
		if ((wc->wc_flags & IBV_WC_GRH) != 0)
			completion->flags |= RTE_RDMA_COMPLETION_F_GRH;
	}
}

/* Of a failure, verbs tells only the request, the status and the QP. */
static void
take_any_recv(struct verbs_qp *qp, const struct ibv_wc *wc, uint64_t ticks)
{
	struct rte_rdma_completion arrival = {
		.opcode = RTE_RDMA_OP_RECV,
		.status = status_of(wc->status),
	};

	if (wc->status == IBV_WC_SUCCESS) {
		describe_arrival(qp, wc, &arrival);
		if ((wc->wc_flags & WITH_INV) != 0 && qp->base.type == RTE_RDMA_QP_RC) {
			arrival.flags = RTE_RDMA_COMPLETION_F_INVALIDATED;
			arrival.invalidated_rkey = wc->invalidated_rkey;
		}
		if ((qp->base.flags & RTE_RDMA_QP_F_TIMESTAMP) != 0)
			verbs_arrival_stamp(&arrival, qp, ticks);
	}
	verbs_recv_complete(qp, (uint32_t)wc->wr_id, &arrival);
}

static void
take_one(const struct verbs_worker *worker, const struct ibv_wc *wc, uint64_t ticks)
{
	struct verbs_qp *qp = verbs_qp_find(worker, wc->qp_num);
	uint32_t serial = (uint32_t)(wc->wr_id >> 32);

	if (qp != NULL && serial == qp->sq.serial)
		verbs_send_complete(qp, (uint32_t)wc->wr_id, status_of(wc->status));
	else if (qp != NULL && serial == qp->rq->queue.serial)
		take_any_recv(qp, wc, ticks);
	else if (qp != NULL && wc->wr_id == verbs_probe_wr_id(qp))
		verbs_probe_complete(qp, status_of(wc->status));
}

static void
take_any(const struct verbs_worker *worker, const struct ibv_wc *wc, const struct ibv_wc *end)
{
	for (; wc != end; wc++)
		take_one(worker, wc, 0);
}

/* Returns the entry's timestamp. */
static uint64_t
read_extended(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.qp_num = ibv_wc_read_qp_num(cq),
	};
	if (cq->status != IBV_WC_SUCCESS)
		return 0;
	wc->opcode = ibv_wc_read_opcode(cq);
	wc->byte_len = ibv_wc_read_byte_len(cq);
	wc->wc_flags = ibv_wc_read_wc_flags(cq);
	wc->src_qp = ibv_wc_read_src_qp(cq);
	if ((wc->wc_flags & IBV_WC_WITH_INV) != 0)
		wc->invalidated_rkey = ibv_wc_read_invalidated_rkey(cq);
	else if ((wc->wc_flags & IBV_WC_WITH_IMM) != 0)
		wc->imm_data = ibv_wc_read_imm_data(cq);
	return ibv_wc_read_completion_ts(cq);
}

/* Only the extended poll gives timestamps. It ends first, as a completion may lead to a verb. */
static uint32_t
reap_with_timestamps(const struct verbs_hw_cq *hw_cq, uint32_t limit)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)hw_cq->cq;
	struct ibv_wc wcs[VERBS_REAP_BURST];
	uint64_t ticks[VERBS_REAP_BURST];
	uint32_t count = 0;

	if (limit == 0 || ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
		return 0;
	do
		ticks[count] = read_extended(cq, &wcs[count]);
	while (++count < limit && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	for (uint32_t i = 0; i < count; i++)
		take_one(hw_cq->owner->notice.worker, &wcs[i], ticks[i]);
	return count;
}

uint32_t
verbs_data_path_reap(struct verbs_hw_cq *hw_cq, uint32_t limit)
{
	struct ibv_wc wcs[VERBS_REAP_BURST];
	int count;

	if (hw_cq->has_timestamps)
		return reap_with_timestamps(hw_cq, limit);
	count = RTE_MAX(ibv_poll_cq(hw_cq->cq, (int)limit, wcs), 0);
	take_any(hw_cq->owner->notice.worker, wcs, wcs + count);
	return (uint32_t)count;
}

/* These two write a completion at *next, if one is due. They return false off the fast path. */

static __rte_always_inline bool
take_fast_send(struct verbs_qp *qp, uint32_t index, struct rte_rdma_completion **next)
{
	struct verbs_queue *sq = &qp->sq;
	const struct verbs_record *record;

	for (; sq->retired != index; sq->retired++)
		if (unlikely((verbs_record_at(sq, sq->retired)->flags &
			      (RTE_RDMA_WR_F_SIGNAL | VERBS_RECORD_F_HOLDS)) != 0))
			return false;
	record = verbs_record_at(sq, index);
	if (unlikely((record->flags & VERBS_RECORD_F_HOLDS) != 0))
		return false;
	sq->retired = index + 1;
	if (likely((record->flags & RTE_RDMA_WR_F_SIGNAL) != 0))
		verbs_completion_start((*next)++, qp, record);
	return true;
}

static __rte_always_inline bool
take_fast_recv(struct verbs_qp *qp, const struct ibv_wc *wc, struct rte_rdma_completion **next)
{
	struct verbs_rq *rq = qp->rq;
	struct verbs_record *record = verbs_record_at(&rq->queue, (uint32_t)wc->wr_id);

	if (unlikely(record->flags != 0 || (wc->wc_flags & WITH_INV) != 0 ||
		     !verbs_rq_awaits(rq, (uint32_t)wc->wr_id)))
		return false;
	verbs_completion_start(*next, qp, record);
	describe_arrival(qp, wc, (*next)++);
	verbs_rq_release(rq, (uint32_t)wc->wr_id);
	return true;
}

/* Write the completion, if the request succeeded and gives back nothing else. */
static __rte_always_inline bool
complete_fast(const struct ibv_wc *wc, const struct verbs_record *record, bool is_send,
	      struct verbs_stamp stamp, struct rte_rdma_completion *completion)
{
	if (unlikely(wc->status != IBV_WC_SUCCESS))
		return false;
	if (is_send) {
		if (!verbs_send_ends_fast(record))
			return false;
		verbs_completion_write(completion, stamp, record->user, record->length,
				       record->opcode);
	} else {
		if (unlikely(record->flags != 0 ||
			     (wc->wc_flags & (IBV_WC_WITH_IMM | WITH_INV)) != 0))
			return false;
		verbs_completion_write(completion, stamp, record->user, wc->byte_len,
				       RTE_RDMA_OP_RECV);
	}
	return true;
}

/* Returns how many completions it took, and made. */
static __rte_always_inline uint32_t
take_fast_burst(struct verbs_qp *qp, bool is_send, const struct ibv_wc *wc, uint32_t count,
		struct rte_rdma_completion *completion)
{
	struct verbs_queue *queue = is_send ? &qp->sq : &qp->own_rq.queue;
	const struct verbs_stamp stamp = verbs_stamp_of(qp);
	struct verbs_fast_poll fast = verbs_fast_poll_start(queue, count);
	uint64_t wr_id = verbs_wr_id(queue, queue->retired);

	while (fast.next != fast.end && likely(wc->wr_id == wr_id++) &&
	       complete_fast(wc++, fast.next, is_send, stamp, completion++))
		fast.next++;
	return verbs_fast_poll_end(queue, &fast);
}

/*
 * Only a QP in error has records that the device may not know, so for any other a completion with
 * the right serial number is of a request that is waiting. Returns the first that it did not take.
 */
static __rte_always_inline const struct ibv_wc *
take_fast_wcs(const struct verbs_worker *worker, const struct ibv_wc *wc, uint32_t left,
	      struct rte_rdma_completion **next)
{
	while (left != 0) {
		const uint32_t serial = (uint32_t)(wc->wr_id >> 32);
		struct verbs_qp *qp = verbs_qp_find(worker, wc->qp_num);
		uint32_t count = 0;
		bool is_send;

		if (unlikely(qp == NULL || qp->base.state == RTE_RDMA_QP_ERR))
			break;
		is_send = serial == qp->sq.serial;
		if (is_send)
			count = take_fast_burst(qp, true, wc, left, *next);
		else if (verbs_qp_receives_fast(qp))
			count = take_fast_burst(qp, false, wc, left, *next);
		*next += count;
		if (count == 0) {
			if (unlikely(wc->status != IBV_WC_SUCCESS) ||
			    !(is_send ? take_fast_send(qp, (uint32_t)wc->wr_id, next) :
					serial == qp->rq->queue.serial &&
						take_fast_recv(qp, wc, next)))
				break;
			count = 1;
		}
		verbs_qp_hear(qp, worker);
		wc += count;
		left -= count;
	}
	return wc;
}

/* What the fast path leaves goes to the ring, and sets *stopped. Returns how many it wrote. */
static __rte_noinline uint32_t
take_wcs(struct verbs_worker *worker, const struct ibv_wc *wcs, uint32_t count,
	 struct rte_rdma_completion *completions, bool *stopped)
{
	struct rte_rdma_completion *next = completions;
	const struct ibv_wc *rest = take_fast_wcs(worker, wcs, count, &next);

	if (unlikely(rest != wcs + count)) {
		take_any(worker, rest, wcs + count);
		verbs_rqs_feed(worker);
		*stopped = true;
	}
	return (uint32_t)(next - completions);
}

/* What the fast path leaves must fit the ring. */
static __rte_always_inline int
most_to_poll(const struct verbs_cq *cq, uint32_t room)
{
	room = RTE_MIN(room, VERBS_REAP_BURST);
	return (int)RTE_MIN(room, cq->depth);
}

static __rte_always_inline uint32_t
take_fast(struct verbs_hw_cq *hw_cq, struct rte_rdma_completion *completions, uint32_t room,
	  bool *stopped)
{
	struct verbs_cq *cq = hw_cq->owner;
	struct ibv_wc wcs[VERBS_REAP_BURST];
	uint32_t made = 0;
	int wanted, count;

	do {
		wanted = most_to_poll(cq, room - made);
		count = ibv_poll_cq(hw_cq->cq, wanted, wcs);
		if (count <= 0)
			break;
		made += take_wcs(cq->notice.worker, wcs, (uint32_t)count, &completions[made],
				 stopped);
	} while (count == wanted && made != room && !*stopped);
	return made;
}

static __rte_noinline uint16_t
poll_all(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	return verbs_cq_poll_fast(base, completions, room, take_fast);
}

static __rte_always_inline bool
take_fast_one(struct verbs_qp *qp, bool is_send, const struct ibv_wc *wc,
	      struct rte_rdma_completion *completion)
{
	struct verbs_queue *queue = is_send ? &qp->sq : &qp->own_rq.queue;
	const uint32_t index = queue->retired;

	if (wc->wr_id != verbs_wr_id(queue, index) || unlikely(index == queue->posted) ||
	    !complete_fast(wc, verbs_record_at(queue, index), is_send, verbs_stamp_of(qp),
			   completion))
		return false;
	queue->retired = index + 1;
	return true;
}

/* The first poll of the device has given these. */
static __rte_noinline uint16_t
poll_rest(struct verbs_cq *cq, struct rte_rdma_completion *completions, uint16_t room,
	  const struct ibv_wc *wcs, int count)
{
	bool stopped = false;
	uint16_t made =
		(uint16_t)take_wcs(cq->notice.worker, wcs, (uint32_t)count, completions, &stopped);

	if (made != room && (stopped || count == most_to_poll(cq, room)))
		made += poll_all(&cq->base, &completions[made], room - made);
	return made;
}

/* A poll that waits for an answer finds one completion, which needs no loop. */
uint16_t
verbs_data_path_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions,
		     uint16_t room)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	struct ibv_wc wcs[VERBS_REAP_BURST];
	const struct verbs_worker *worker;
	struct verbs_qp *qp;
	int count;

	if (unlikely(rte_rdma_pmd_forked || cq->fast_hw_cq == NULL))
		return poll_all(base, completions, room);
	cq->polled = true;
	count = ibv_poll_cq(cq->fast_hw_cq->cq, most_to_poll(cq, room), wcs);
	if (count != 1)
		return count <= 0 ? 0 : poll_rest(cq, completions, room, wcs, count);
	worker = cq->notice.worker;
	qp = verbs_qp_find(worker, wcs->qp_num);
	if (qp != NULL &&
	    (take_fast_one(qp, true, wcs, completions) ||
	     (verbs_qp_receives_fast(qp) && take_fast_one(qp, false, wcs, completions)))) {
		verbs_qp_hear(qp, worker);
		return 1;
	}
	return poll_rest(cq, completions, room, wcs, 1);
}
