/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_CONTEXT_H
#define RTE_RDMA_CONTEXT_H

/**
 * @file
 * Contexts: owners of a tenant's objects.
 *
 * A protection domain, a CQ and a listener name their context when they are made. Regions,
 * windows, address handles, SRQs and QPs belong to that of their domain. Objects that name none are
 * the device's own. A control call that puts objects of different owners together gives EPERM.
 * Keys, windows and address handles work only within their domain. Workers belong to the device,
 * and serve all contexts.
 *
 * A request needs no key for a local buffer that its domain maps. So give a tenant that writes its
 * own requests a domain with RTE_RDMA_PD_F_NO_AUTO_MAP.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An owner of objects. */
struct rte_rdma_context;

/** Amounts of a context's objects: limits, where 0 is none, or what is in use. */
struct rte_rdma_quota {
	uint64_t mr_bytes; /**< The regions' lengths, added up. All memory counts as none. */
	uint32_t pds; /**< Protection domains. */
	uint32_t mrs; /**< Memory regions, without the automatic ones. */
	uint32_t mws; /**< Memory windows. */
	uint32_t ahs; /**< Address handles. */
	uint32_t cqs; /**< Completion queues. */
	uint32_t srqs; /**< Shared receive queues. */
	uint32_t qps; /**< Queue pairs. */
	uint32_t listeners; /**< Listeners. */
};

/** See rte_rdma_context_create(). */
struct rte_rdma_context *
rte_rdma_context_create_sized(int16_t dev_id, const struct rte_rdma_quota *limits, size_t size);

/**
 * Make a context. A call that would take it past a limit gives EDQUOT. @p limits may be NULL.
 *
 * @return The context, or NULL.
 */
static inline struct rte_rdma_context *
rte_rdma_context_create(int16_t dev_id, const struct rte_rdma_quota *limits)
{
	return rte_rdma_context_create_sized(dev_id, limits, sizeof(*limits));
}

/**
 * Destroy a context and all that it owns, as rte_rdma_close() does for a device. Peers may still
 * be sending and workers running, but the application must have stopped using these objects.
 *
 * @return 0; or the error of the first object that would not go, such as -ETIMEDOUT for one on a
 *   stuck worker. The context then still owns what is left; call again.
 */
int rte_rdma_context_destroy(struct rte_rdma_context *context);

/** See rte_rdma_context_usage_get(). */
int rte_rdma_context_usage_get_sized(const struct rte_rdma_context *context,
				     struct rte_rdma_quota *usage, size_t size);

/** Read what a context has in use. @return 0 or a common error. */
static inline int
rte_rdma_context_usage_get(const struct rte_rdma_context *context, struct rte_rdma_quota *usage)
{
	return rte_rdma_context_usage_get_sized(context, usage, sizeof(*usage));
}

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_CONTEXT_H */
