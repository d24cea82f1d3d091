/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Requests that the device refuses at the post, and a NIC in their completion. A send that is sure
 * to fail takes the place of each, so that it ends in its turn and stops the QP.
 */

#include <rte_rdmadev_pmd_opcode.h>

#include "verbs/verbs.h"

static enum ibv_wc_status
status_for(const struct rte_rdma_send_wr *wr, int refusal)
{
	if (refusal == ENOTSUP)
		return IBV_WC_LOC_QP_OP_ERR;
	if (wr->opcode == RTE_RDMA_OP_BIND)
		return IBV_WC_MW_BIND_ERR;
	if (refusal == EFAULT)
		return IBV_WC_LOC_PROT_ERR;
	if (refusal == EMSGSIZE || rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_ATOMIC))
		return IBV_WC_LOC_LEN_ERR;
	return IBV_WC_LOC_QP_OP_ERR;
}

/* A datagram needs a destination, even if it never leaves. */
static struct rte_rdma_ah *
way_home(struct preload_qp *qp)
{
	struct rte_rdma_gid gid;

	preload_lane_shield(qp->lane);
	for (uint32_t i = 0; qp->failure.ah == NULL && i < preload_engine.info.max_gids; i++)
		if (preload_gid_get(i, &gid))
			qp->failure.ah = rte_rdma_ah_create(
				PRELOAD_OF(pd, qp->verbs.pd)->rte,
				&(struct rte_rdma_path){.dest = gid.addr, .source = gid.addr});
	return qp->failure.ah;
}

int
preload_post_failure(struct preload_qp *qp, const struct rte_rdma_send_wr *wr, int refusal)
{
	const struct rte_rdma_sge piece = preload_forbidden_piece(1);
	/* Those behind the first are flushed. */
	const bool is_first = qp->failure.status == IBV_WC_SUCCESS;
	struct rte_rdma_send_wr doomed = {
		.user = is_first ? (uintptr_t)&qp->failure : wr->user,
		.addr = piece.addr,
		.length = piece.length,
		.lkey = piece.lkey,
	};

	if (refusal == ENOSPC)
		return ENOMEM;
	if (qp->verbs.qp_type == IBV_QPT_UD)
		doomed.ah = way_home(qp);
	if (rte_rdma_post_send(qp->rte, &doomed, 1) == 0)
		return EINVAL;
	if (is_first) {
		qp->failure.wr_id = wr->user;
		qp->failure.status = status_for(wr, refusal);
	}
	return 0;
}

void
preload_failure_report(const struct preload_qp *qp, struct ibv_wc *wc)
{
	if (wc->wr_id != (uintptr_t)&qp->failure)
		return;
	wc->wr_id = qp->failure.wr_id;
	if (wc->status == IBV_WC_LOC_PROT_ERR)
		wc->status = qp->failure.status;
}
