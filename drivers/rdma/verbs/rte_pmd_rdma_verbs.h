/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_PMD_RDMA_VERBS_H
#define RTE_PMD_RDMA_VERBS_H

/**
 * @file
 * Using the verbs driver beside an application's own libibverbs code. On another driver's objects
 * these calls fail with ENOTSUP.
 */

#include <stdint.h>

#include <rte_rdmadev.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_context;
struct ibv_mr;
struct ibv_pd;
struct ibv_qp;

/**
 * Make a device of a context that the application has opened, and closes after rte_rdma_close().
 * The driver takes over the context's asynchronous events, and drops those of other objects.
 *
 * @param name The new device's name.
 * @param context The context.
 * @param port_num Its port, from 1.
 * @return The device ID, or a negative errno.
 */
int rte_pmd_rdma_verbs_adopt_context(const char *name, struct ibv_context *context,
				     uint8_t port_num);

/** See rte_pmd_rdma_verbs_adopt_pd(). */
struct rte_rdma_pd *rte_pmd_rdma_verbs_adopt_pd_sized(int16_t dev_id, struct ibv_pd *pd,
						      const struct rte_rdma_pd_conf *conf,
						      size_t size);

/**
 * Make a domain of a protection domain that the application has allocated on the device's context,
 * and frees after the domain is destroyed. Keys of the application's own regions work in it.
 *
 * @param dev_id The device.
 * @param pd The application's protection domain.
 * @param conf As for rte_rdma_pd_create(). May be NULL.
 * @return The domain, or NULL.
 */
static inline struct rte_rdma_pd *
rte_pmd_rdma_verbs_adopt_pd(int16_t dev_id, struct ibv_pd *pd, const struct rte_rdma_pd_conf *conf)
{
	return rte_pmd_rdma_verbs_adopt_pd_sized(dev_id, pd, conf, sizeof(*conf));
}

/** @name Native handles
 * Each lasts as long as its object, and is NULL on failure. Do not destroy one, post to a QP or
 * change its state.
 * @{ */
/** @return The device's context. */
struct ibv_context *rte_pmd_rdma_verbs_context(int16_t dev_id);
/** @return The domain's protection domain. */
struct ibv_pd *rte_pmd_rdma_verbs_pd(const struct rte_rdma_pd *pd);
/** @return The region that peers use. */
struct ibv_mr *rte_pmd_rdma_verbs_mr(const struct rte_rdma_mr *mr);
/** @return The queue pair. */
struct ibv_qp *rte_pmd_rdma_verbs_qp(const struct rte_rdma_qp *qp);
/** @} */

#ifdef __cplusplus
}
#endif

#endif /* RTE_PMD_RDMA_VERBS_H */
