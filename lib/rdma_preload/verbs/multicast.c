/* SPDX-License-Identifier: BSD-3-Clause */

/* Attaching QPs to groups. RoCE has no use for the LID. */

#include "verbs/verbs.h"

static int
change(struct preload_qp *qp, const union ibv_gid *gid, bool joins)
{
	const uint32_t flags = qp->blocks_own_multicast ? RTE_RDMA_JOIN_F_NOT_OWN : 0;
	struct rte_rdma_addr group;
	int ret;

	PRELOAD_LOCK_QUEUE(qp, EPERM);
	preload_lane_shield(qp->lane);
	memcpy(&group, gid, sizeof(group));
	ret = joins ? rte_rdma_qp_join(qp->rte, &group, flags) : rte_rdma_qp_leave(qp->rte, &group);
	/* The report to the switches leaves now, as the program may be about to exit. */
	preload_lane_progress(qp->lane);
	return -ret;
}

int
ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	const int error = change(PRELOAD_OF(qp, qp), gid, true);

	if (error == 0 || error == EEXIST)
		return 0;
	return errno = error == ENOSPC ? ENOMEM : error;
}

int
ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	const int error = change(PRELOAD_OF(qp, qp), gid, false);

	if (error == 0)
		return 0;
	return errno = error == ENOENT ? EINVAL : error;
}
