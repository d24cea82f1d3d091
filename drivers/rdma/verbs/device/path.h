/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_PATH_H
#define VERBS_PATH_H

/*
 * A data path: the code that hands requests to a device and takes its completions. The rest of
 * this driver, the records of requests included, serves any of them. One goes through libibverbs;
 * a driver for one kind of NIC may bring its own.
 */

#include <infiniband/verbs.h>

#include <rte_rdmadev_pmd_raw.h>

struct verbs_ah;
struct verbs_hw_cq;
struct verbs_qp;
struct verbs_raw_qp;
struct verbs_raw_ring;
struct verbs_rq;
struct verbs_srq;
struct verbs_worker;
struct verbs_wq;

/* Its part for raw frames; see raw/queues.h. */
struct verbs_raw_path {
	size_t wq_size, raw_qp_size;
	bool has_hash; /* It reads the device's. */
	uint64_t send_ops; /* The IBV_QP_EX_WITH_* bits that it needs of a raw QP. */

	struct rte_rdma_wq_fp wq_fp;
	struct rte_rdma_raw_qp_fp raw_qp_fp;

	/* These two may be NULL. */
	int (*wq_adopt)(struct verbs_wq *wq);
	int (*raw_qp_adopt)(struct verbs_raw_qp *qp);
	/* Hand over the WQEs from `posted` to `end`, and count them there. */
	void (*wq_post)(struct verbs_wq *wq, uint32_t end);
	/* The device's queue was reset: drop its completions. */
	void (*wq_restart)(struct verbs_raw_ring *ring);
	void (*raw_qp_restart)(struct verbs_raw_ring *ring);
};

struct verbs_data_path {
	const char *driver_name;
	uint64_t capabilities; /* Besides the device's. */
	/* Destroying or resetting a QP leaves its completions in the device's CQs. */
	bool leaves_completions;
	/* Of its objects, each of which starts with ours. */
	size_t worker_size, ah_size, hw_cq_size, srq_size, qp_size;

	struct rte_rdma_qp_fp qp_fp;
	struct rte_rdma_cq_fp cq_fp;

	/* These may be NULL. Each adopts an object that verbs has made, or logs and refuses it. */
	bool (*suits)(struct ibv_device *device);
	int (*worker_adopt)(struct verbs_worker *worker);
	int (*ah_adopt)(struct verbs_ah *ah);
	int (*hw_cq_adopt)(struct verbs_hw_cq *hw_cq);
	int (*srq_adopt)(struct verbs_srq *srq);
	int (*qp_adopt)(struct verbs_qp *qp);
	/* As the worker: the device's QP was reset. */
	void (*qp_restart)(struct verbs_qp *qp);

	/*
	 * For a path that lets requests wait for a later one's completion; else NULL. As the
	 * worker, ask the device for one: on each QP that has gone quiet, or on all, and return how
	 * many; or on this QP, and return whether it is still to come.
	 */
	int (*worker_confirm)(struct verbs_worker *worker, bool at_once);
	bool (*qp_confirm)(struct verbs_qp *qp);

	/* Hand over the receives from `posted` to `taken`. Returns false if some were refused. */
	bool (*rq_post)(struct verbs_rq *rq);
	/* Post a signalled write of no bytes, which has no record, to an empty send queue. */
	void (*probe_post)(struct verbs_qp *qp);
	/* Pass up to `limit` completions to base/fast_poll.h's calls. Returns how many. */
	uint32_t (*hw_cq_reap)(struct verbs_hw_cq *hw_cq, uint32_t limit);
	void (*hw_cq_arm)(struct verbs_hw_cq *hw_cq, bool solicited_only);

	const struct verbs_raw_path *raw;
};

#endif /* VERBS_PATH_H */
