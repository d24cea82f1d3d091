/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * RTE_RDMA_WORKER_F_CHECK_HOLDER, and the data path's trace points. They wrap the driver's
 * functions, so they are free for a queue that is made while they are off.
 */

#include <rte_rdmadev_pmd_raw.h>

#include "base/trace.h"
#include "worker/worker.h"

static bool
is_guarded(const struct rte_rdma_worker *worker)
{
	return (worker->conf.flags & RTE_RDMA_WORKER_F_CHECK_HOLDER) != 0;
}

static bool
admits(const struct rte_rdma_worker *worker, const char *call)
{
	if (!is_guarded(worker) || rdma_worker_check_holder(worker, call) == 0)
		return true;
	rte_errno = EPERM;
	return false;
}

static uint16_t
guarded_post_send(struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	uint16_t count;

	if (!admits(qp->worker, "rte_rdma_post_send"))
		return 0;
	count = rdma_header_of(qp)->fp.qp.post_send(qp, wrs, nb_wrs);
	for (uint16_t i = 0; i < count; i++)
		rdma_trace_post_send(qp->qp_num, wrs[i].user, wrs[i].opcode, wrs[i].flags,
				     wrs[i].length);
	return count;
}

static uint16_t
guarded_post_recv(struct rte_rdma_qp *qp, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	uint16_t count;

	if (!admits(qp->worker, "rte_rdma_post_recv"))
		return 0;
	count = rdma_header_of(qp)->fp.qp.post_recv(qp, wrs, nb_wrs);
	for (uint16_t i = 0; i < count; i++)
		rdma_trace_post_recv(qp->qp_num, wrs[i].user, wrs[i].length);
	return count;
}

static uint16_t
guarded_cq_poll(struct rte_rdma_cq *cq, struct rte_rdma_completion *completions, uint16_t room)
{
	uint16_t count;

	if (!admits(cq->worker, "rte_rdma_cq_poll"))
		return 0;
	count = rdma_header_of(cq)->fp.cq.poll(cq, completions, room);
	for (const struct rte_rdma_completion *done = completions; done != completions + count;
	     done++)
		rdma_trace_completion(done->qp_num, done->user, done->opcode, done->status,
				      done->length);
	return count;
}

static uint16_t
guarded_srq_queue(struct rte_rdma_srq *srq, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	uint16_t count;

	if (!admits(srq->worker, "rte_rdma_srq_queue"))
		return 0;
	count = rdma_header_of(srq)->fp.srq.queue(srq, wrs, nb_wrs);
	for (uint16_t i = 0; i < count; i++)
		rdma_trace_post_recv(0, wrs[i].user, wrs[i].length);
	return count;
}

static void
guarded_srq_submit(struct rte_rdma_srq *srq)
{
	if (admits(srq->worker, "rte_rdma_srq_submit"))
		rdma_header_of(srq)->fp.srq.submit(srq);
}

static uint16_t
guarded_wq_recv(struct rte_rdma_wq *wq, struct rte_mbuf **frames, uint16_t room)
{
	if (!admits(wq->worker, "rte_rdma_wq_recv"))
		return 0;
	return rdma_header_of(wq)->fp.wq.recv(wq, frames, room);
}

static uint16_t
guarded_raw_send(struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames, uint16_t nb_frames)
{
	if (!admits(qp->worker, "rte_rdma_raw_qp_send"))
		return 0;
	return rdma_header_of(qp)->fp.raw_qp.send(qp, frames, nb_frames);
}

void
rdma_guard_cq(struct rte_rdma_cq *cq)
{
	if (!is_guarded(cq->worker) && !rte_trace_point_is_enabled(&__rdma_trace_completion))
		return;
	rdma_header_of(cq)->fp.cq = cq->fp;
	cq->fp.poll = guarded_cq_poll;
}

void
rdma_guard_qp(struct rte_rdma_qp *qp)
{
	if (!is_guarded(qp->worker) && !rte_trace_point_is_enabled(&__rdma_trace_post_send) &&
	    !rte_trace_point_is_enabled(&__rdma_trace_post_recv))
		return;
	rdma_header_of(qp)->fp.qp = qp->fp;
	qp->fp.post_send = guarded_post_send;
	qp->fp.post_recv = guarded_post_recv;
}

void
rdma_guard_srq(struct rte_rdma_srq *srq)
{
	if (!is_guarded(srq->worker) && !rte_trace_point_is_enabled(&__rdma_trace_post_recv))
		return;
	rdma_header_of(srq)->fp.srq = srq->fp;
	srq->fp.queue = guarded_srq_queue;
	srq->fp.submit = guarded_srq_submit;
}

void
rdma_guard_wq(struct rte_rdma_wq *wq)
{
	if (!is_guarded(wq->worker))
		return;
	rdma_header_of(wq)->fp.wq = wq->fp;
	wq->fp.recv = guarded_wq_recv;
}

void
rdma_guard_raw_qp(struct rte_rdma_raw_qp *qp)
{
	if (!is_guarded(qp->worker))
		return;
	rdma_header_of(qp)->fp.raw_qp = qp->fp;
	qp->fp.send = guarded_raw_send;
}
