/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_DATA_PATH_H
#define VERBS_DATA_PATH_H

/* The data path through libibverbs. */

#include "verbs_interface.h"

#define VERBS_MAX_CHAIN 256U /* A longer burst takes several posts. */

/* Between posts each request of a chain is linked to the next. */
struct verbs_data_path_worker {
	struct verbs_worker base;
	struct ibv_send_wr sends[VERBS_MAX_CHAIN];
	struct ibv_recv_wr recvs[VERBS_MAX_CHAIN];
};

static inline struct verbs_data_path_worker *
verbs_data_path_worker_of(struct verbs_worker *base)
{
	return container_of(base, struct verbs_data_path_worker, base);
}

static inline uint64_t
verbs_wr_id(const struct verbs_queue *queue, uint32_t index)
{
	return (uint64_t)queue->serial << 32 | index;
}

/* Of no queue's request. */
static inline uint64_t
verbs_probe_wr_id(const struct verbs_qp *qp)
{
	return qp->sq.serial;
}

/* driver.c and raw.c */
extern const struct verbs_data_path verbs_own_data_path;
extern const struct verbs_raw_path verbs_own_raw_path;

/* send.c */
void verbs_data_path_probe_post(struct verbs_qp *qp);
uint16_t verbs_data_path_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs,
				   uint16_t nb_wrs);

/* recv.c */
uint16_t verbs_data_path_post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs,
				   uint16_t nb_wrs);
bool verbs_data_path_rq_post(struct verbs_rq *rq);

/* poll.c */
uint16_t verbs_data_path_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions,
			      uint16_t room);
uint32_t verbs_data_path_reap(struct verbs_hw_cq *hw_cq, uint32_t limit);

#endif /* VERBS_DATA_PATH_H */
