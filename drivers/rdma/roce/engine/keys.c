/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives the transport the library's keys and windows. */

#include <rte_rdmadev_pmd_key.h>

#include "engine/qp.h"

static struct rte_rdma_qp *
base_of(const struct roce_qp *transport)
{
	return RTE_PTR_SUB(transport, offsetof(struct roce_dev_qp, transport));
}

static struct rte_rdma_range
resolve(const struct roce_qp *transport, uint32_t key, uint64_t addr, uint64_t length,
	uint32_t right)
{
	return rte_rdma_pmd_key_resolve(base_of(transport), key, addr, length, right);
}

static struct rte_rdma_range
resolve_recv(const struct roce_qp *transport, uint32_t key, uint64_t addr, uint64_t length)
{
	return rte_rdma_pmd_key_resolve_recv(base_of(transport), key, addr, length);
}

static enum roce_window_step
step_of(enum rte_rdma_pmd_mw_result result)
{
	if (result == RTE_RDMA_PMD_MW_DONE)
		return ROCE_WINDOW_DONE;
	return result == RTE_RDMA_PMD_MW_REFUSED ? ROCE_WINDOW_REFUSED : ROCE_WINDOW_LATER;
}

static enum rte_rdma_pmd_mw_result
start_change(struct rte_rdma_qp *qp, const struct roce_wqe *wqe)
{
	struct rte_rdma_pmd_bind bind = {
		.offset = wqe->bind_offset,
		.length = wqe->bind_length,
		.rkey = wqe->rkey,
		.mr_key = wqe->work.lkey,
		.access = wqe->work.imm,
		.flags = wqe->bind_flags,
	};

	if (wqe->work.opcode == RTE_RDMA_OP_BIND)
		return rte_rdma_pmd_mw_bind(qp, &bind);
	return rte_rdma_pmd_mw_invalidate(qp, wqe->rkey, false);
}

/*
 * The request's state is the grace period that it waits for; tokens are never 0. The worker polls
 * on meanwhile, so two that revoke at once do not wait for each other.
 */
static enum roce_window_step
change_window(struct roce_qp *transport, struct roce_wqe *wqe)
{
	struct rte_rdma_qp *qp = base_of(transport);
	enum rte_rdma_pmd_mw_result result;

	if (wqe->window_state != 0)
		return rte_rdma_pmd_grace_is_over(qp->pd->dev, wqe->window_state) ?
			       ROCE_WINDOW_DONE :
			       ROCE_WINDOW_LATER;
	result = start_change(qp, wqe);
	if (result == RTE_RDMA_PMD_MW_NEEDS_GRACE)
		wqe->window_state = rte_rdma_pmd_grace_start(qp->pd->dev);
	return step_of(result);
}

static enum roce_window_step
invalidate(struct roce_qp *transport, uint32_t rkey)
{
	return step_of(rte_rdma_pmd_mw_invalidate(base_of(transport), rkey, true));
}

void
roce_keys_connect(struct roce_env *env)
{
	env->resolve = resolve;
	env->resolve_recv = resolve_recv;
	env->change_window = change_window;
	env->invalidate = invalidate;
}
