/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_REQUESTS_H
#define VERBS_REQUESTS_H

/* The general path of a request, from its post to its completion; mostly as the worker. */

#include "base/memory.h"
#include "base/qp.h"
#include "device/clock.h"

/* send.c */

/* Check a request and record it. Returns 0 or a positive errno. */
__rte_internal int verbs_send_take(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr);

/* recv.c */

/* The caller has set worker, qp, pool and max_pieces. Returns 0 or a negative errno, logged. */
int verbs_rq_init(struct verbs_rq *rq, const struct rte_rdma_pd *pd, uint32_t depth);
void verbs_rq_free(struct verbs_rq *rq);

/* Check receives and record them. Returns as rte_rdma_post_recv(). */
uint16_t verbs_rq_queue(struct verbs_rq *rq, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs);

/* Hand the queued receives to the device, in one post. */
void verbs_rq_post(struct verbs_rq *rq);

/* Fill the queues that are hungry, as far as their pools allow. */
void verbs_rqs_feed(struct verbs_worker *worker);

/*
 * Give a receive back. Returns its completion, to finish and commit; or NULL if the application
 * need not hear of it, as with no CQ.
 */
struct rte_rdma_completion *verbs_rq_retire(struct verbs_rq *rq, uint32_t index,
					    struct verbs_cq *cq, enum rte_rdma_status status,
					    uint8_t opcode, uint32_t length);

/* rte_rdma_post_recv() for any request. */
__rte_internal uint16_t verbs_post_recv(struct rte_rdma_qp *base,
					const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs);

/* complete.c */

/* Give back the oldest send request. Its CQ has room. */
void verbs_send_retire(struct verbs_qp *qp, enum rte_rdma_status status);

/* Put the device's time in a receive's completion. */
static inline void
verbs_arrival_stamp(struct rte_rdma_completion *arrival, const struct verbs_qp *qp, uint64_t ticks)
{
	arrival->flags |= RTE_RDMA_COMPLETION_F_TIMESTAMP;
	arrival->timestamp_ns = verbs_clock_ns(qp->notice.worker->dev, ticks);
}

/* These two take any completion into the CQ's ring, which has room. They drop stale ones. */

/* The request with that index has ended, and so have those before it. */
__rte_internal void verbs_send_complete(struct verbs_qp *qp, uint32_t index,
					enum rte_rdma_status status);
/* `arrival` has what the device knows. On a shared queue the index is a slot. */
__rte_internal void verbs_recv_complete(struct verbs_qp *qp, uint32_t index,
					const struct rte_rdma_completion *arrival);

/* reap.c */

/* Turn some of the device's completions into ours. Returns how many it took. */
int verbs_cq_reap(struct verbs_cq *cq, bool force);
/* Take all that the device has to say. Returns false if a full or suspended CQ is in the way. */
bool verbs_cq_reap_all(struct verbs_cq *cq, bool force);
/* rte_rdma_cq_poll(), by way of the ring. */
__rte_internal uint16_t verbs_cq_poll(struct rte_rdma_cq *base,
				      struct rte_rdma_completion *completions, uint16_t room);

/* flush.c */

/* Give back what the device will not. `force` goes past the CQs' depth. Returns whether all is. */
bool verbs_qp_flush(struct verbs_qp *qp, bool force);

/* qp_state.c. On a control thread; they return 0 or a negative errno, logged. */

/* Take the device's QP up to attr->state, without telling the worker. */
int verbs_qp_advance(struct verbs_qp *qp, enum rte_rdma_qp_state from,
		     const struct rte_rdma_qp_attr *attr);
int verbs_qp_reset_device(struct verbs_qp *qp);
/* Run fn on the QP, as the worker, until it returns something other than -EINPROGRESS. */
int verbs_qp_await(struct verbs_qp *qp, rte_rdma_pmd_call_t fn);
/* Stop the polling of its CQs, for a call that rewrites them; and let it go on. */
int verbs_qp_suspend_cqs(struct verbs_qp *qp);
void verbs_qp_resume_cqs(struct verbs_qp *qp);

#endif /* VERBS_REQUESTS_H */
