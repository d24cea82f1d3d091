/* SPDX-License-Identifier: BSD-3-Clause */

/* Attaches QPs to groups in the device, and has the kernel join those on the port's interface. */

#include <unistd.h>

#include <rte_rdmadev_pmd_multicast.h>

#include "ops/operations.h"

/* RoCE has no use for a LID. */
static int
change(int (*call)(struct ibv_qp *, const union ibv_gid *, uint16_t), struct ibv_qp *native,
       const struct rte_rdma_membership *membership)
{
	union ibv_gid gid;

	memcpy(&gid, &membership->group, sizeof(gid));
	return call(native, &gid, 0);
}

static struct verbs_membership *
membership_of(struct rte_rdma_membership *base)
{
	return container_of(base, struct verbs_membership, base);
}

int
verbs_qp_join(struct rte_rdma_membership *base)
{
	struct verbs_dev *dev = verbs_dev_of(base->qp->worker->dev);
	struct verbs_membership *membership = membership_of(base);
	struct verbs_gid source = {0};
	int ret;

	if (base->flags != 0)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "a NIC's QP cannot join without its own datagrams");
	ret = verbs_source_for(dev, &(struct rte_rdma_path){.dest = base->group}, &source);
	if (ret != 0)
		return ret;
	/* It has no port, so it gets nothing itself. */
	membership->kernel_fd =
		socket(rte_rdma_addr_is_ipv4(&base->group) != 0 ? AF_INET : AF_INET6,
		       SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (membership->kernel_fd < 0)
		return verbs_fail(dev, "open a socket for a group", errno);
	ret = rte_rdma_pmd_kernel_join(membership->kernel_fd, &base->group, source.ifindex) == 0 ?
		      change(ibv_attach_mcast, verbs_qp_of(base->qp)->qp, base) :
		      errno;
	if (ret == 0)
		return 0;
	close(membership->kernel_fd);
	return verbs_fail(dev, "join a group", ret);
}

void
verbs_qp_leave(struct rte_rdma_membership *base)
{
	struct ibv_qp *native = verbs_qp_of(base->qp)->qp;

	if (native != NULL)
		change(ibv_detach_mcast, native, base);
	close(membership_of(base)->kernel_fd);
}

int
verbs_groups_attach(const struct verbs_qp *qp, struct ibv_qp *native)
{
	const struct rte_rdma_membership *membership;

	SLIST_FOREACH(membership, &qp->base.memberships, link) {
		const int error = change(ibv_attach_mcast, native, membership);

		if (error != 0)
			return verbs_fail(qp->notice.worker->dev, "attach a QP to a group", error);
	}
	return 0;
}

void
verbs_groups_detach(const struct verbs_qp *qp, struct ibv_qp *native)
{
	const struct rte_rdma_membership *membership;

	SLIST_FOREACH(membership, &qp->base.memberships, link)
		change(ibv_detach_mcast, native, membership);
}
