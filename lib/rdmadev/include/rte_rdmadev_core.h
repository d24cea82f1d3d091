/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_CORE_H
#define RTE_RDMADEV_CORE_H

/**
 * @file
 * The tables that the inline data-path calls read. Each is the first member of its object and
 * is compiled into applications, so it is ABI. Applications do not use it directly.
 */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** @cond INTERNAL */
struct rte_mbuf;
struct rte_rdma_completion;
struct rte_rdma_cq;
struct rte_rdma_qp;
struct rte_rdma_raw_qp;
struct rte_rdma_recv_wr;
struct rte_rdma_send_wr;
struct rte_rdma_srq;
struct rte_rdma_wq;

typedef uint16_t (*rte_rdma_post_send_t)(struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wrs,
					 uint16_t nb_wrs);
typedef uint16_t (*rte_rdma_post_recv_t)(struct rte_rdma_qp *qp, const struct rte_rdma_recv_wr *wrs,
					 uint16_t nb_wrs);
typedef uint16_t (*rte_rdma_cq_poll_t)(struct rte_rdma_cq *cq,
				       struct rte_rdma_completion *completions, uint16_t room);
typedef uint16_t (*rte_rdma_srq_queue_t)(struct rte_rdma_srq *srq,
					 const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs);
typedef void (*rte_rdma_srq_submit_t)(struct rte_rdma_srq *srq);

struct rte_rdma_qp_fp {
	rte_rdma_post_send_t post_send;
	rte_rdma_post_recv_t post_recv;
};

struct rte_rdma_cq_fp {
	rte_rdma_cq_poll_t poll;
};

struct rte_rdma_srq_fp {
	rte_rdma_srq_queue_t queue;
	rte_rdma_srq_submit_t submit;
};

struct rte_rdma_wq_fp {
	uint16_t (*recv)(struct rte_rdma_wq *wq, struct rte_mbuf **frames, uint16_t room);
};

struct rte_rdma_raw_qp_fp {
	uint16_t (*send)(struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames, uint16_t nb_frames);
};
/** @endcond */

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMADEV_CORE_H */
