/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_OPERATIONS_H
#define VERBS_OPERATIONS_H

/* The driver's operations, and what their files share. */

#include "base/requests.h"

/* device.c */

/* Publish a device on an open context, or leave the context alone. Returns its ID or an error. */
int verbs_dev_start(const char *name, struct rte_device *device, const struct verbs_data_path *path,
		    struct ibv_context *context, uint8_t port, bool owns_context);

/* stats.c */
void verbs_nic_counters_find(struct verbs_dev *dev);
void verbs_stats_get(struct rte_rdma_dev *base, struct rte_rdma_stats *stats);
unsigned int verbs_xstats_get(struct rte_rdma_dev *base, struct rte_rdma_xstat *xstats,
			      unsigned int nb_xstats);
unsigned int verbs_worker_xstats_get(struct rte_rdma_worker *base, struct rte_rdma_xstat *xstats,
				     unsigned int nb_xstats);
void verbs_qp_dump(const struct rte_rdma_qp *base, FILE *file);
int64_t verbs_qp_silence_ms(struct rte_rdma_qp *base);

/* event.c: the thread that reads the device's descriptors. */
int verbs_events_start(struct verbs_dev *dev);
/* Any thread: turn the asynchronous events that the kernel has by now into notices. */
void verbs_events_catch_up(struct verbs_dev *dev);
void verbs_events_stop(struct verbs_dev *dev);

/* worker.c */
int verbs_worker_create(struct rte_rdma_worker *base);
void verbs_worker_destroy(struct rte_rdma_worker *base);
void verbs_worker_reclaim(struct rte_rdma_worker *base);
int verbs_worker_poll(struct rte_rdma_worker *base);
int verbs_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns);

/* memory.c */
int verbs_pd_create(struct rte_rdma_pd *base);
void verbs_pd_destroy(struct rte_rdma_pd *base);
int verbs_mr_register(struct rte_rdma_mr *base);
void verbs_mr_deregister(struct rte_rdma_mr *base);
int verbs_ah_create(struct rte_rdma_ah *base, const struct rte_rdma_path *path);
void verbs_ah_destroy(struct rte_rdma_ah *base);
/* While this is set, the calling thread's next pd_create adopts it. */
extern __thread struct ibv_pd *verbs_pd_to_adopt;

/* retired.c: a merged region waits until each worker has found that no request names it. */
void verbs_mr_retire(struct verbs_dev *dev, const struct verbs_mr *mr);
void verbs_retired_mrs_check(struct verbs_worker *worker);
/* Release those that wait no longer, and all of that domain, which may be NULL. */
void verbs_retired_mrs_release(struct verbs_dev *dev, const struct rte_rdma_pd *pd);

/* cq.c */
int verbs_cq_create(struct rte_rdma_cq *base, const struct rte_rdma_cq_conf *conf);
int verbs_cq_destroy(struct rte_rdma_cq *base);
/* Book entries in one of the device's CQs. Returns it; or NULL, logged, with *error set. */
struct verbs_hw_cq *verbs_cq_book(struct verbs_cq *cq, uint32_t nb_entries, int *error);
/* The same for a QP's receives, which may need a CQ with timestamps. */
struct verbs_hw_cq *verbs_cq_book_recvs(const struct verbs_qp *qp, int *error);
void verbs_cq_unbook(struct verbs_cq *cq, struct verbs_hw_cq *hw_cq, uint32_t nb_entries);

/* notify.c, as the worker. */
int verbs_cq_arm(struct rte_rdma_cq *base, uint32_t flags);
void verbs_cq_take_notice(struct verbs_notice *notice, uint32_t events);
/* Put it on the worker's list of those to watch before a sleep, or take it off. */
void verbs_cq_set_unwatched(struct verbs_cq *cq, bool unwatched);
/* Have the device wake the worker for the next completion. Returns how many had come. */
int verbs_cqs_watch(struct verbs_worker *worker);

/* srq.c */
int verbs_srq_create(struct rte_rdma_srq *base, const struct rte_rdma_srq_conf *conf);
int verbs_srq_destroy(struct rte_rdma_srq *base);
int verbs_srq_arm(struct rte_rdma_srq *base, uint32_t limit);

/* qp.c */
int verbs_qp_create(struct rte_rdma_qp *base, const struct rte_rdma_qp_conf *conf);
int verbs_qp_destroy(struct rte_rdma_qp *base);

/* multicast.c */
struct verbs_membership {
	struct rte_rdma_membership base;
	int kernel_fd;
};

int verbs_qp_join(struct rte_rdma_membership *base);
void verbs_qp_leave(struct rte_rdma_membership *base);
/* Put one of the device's QPs in all the groups of ours, or take it out of them. */
int verbs_groups_attach(const struct verbs_qp *qp, struct ibv_qp *native);
void verbs_groups_detach(const struct verbs_qp *qp, struct ibv_qp *native);

/* modify.c */
int verbs_qp_modify(struct rte_rdma_qp *base, enum rte_rdma_qp_state from,
		    const struct rte_rdma_qp_attr *attr);
bool verbs_qp_sends_done(struct rte_rdma_qp *base);
bool verbs_qp_wind_down(struct rte_rdma_qp *base);
int verbs_qp_unbind_windows(struct rte_rdma_qp *base);
/* Take a QP to ERR, with a completion for every request. Returns 0 or a negative errno. */
int verbs_qp_empty(struct verbs_qp *qp);

#endif /* VERBS_OPERATIONS_H */
