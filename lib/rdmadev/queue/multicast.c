/* SPDX-License-Identifier: BSD-3-Clause */

/* The multicast groups that a QP is in. */

#include <rte_errno.h>
#include <rte_memory.h>

#include <rte_rdmadev_pmd_multicast.h>

#include "queue/qp_attr.h"

static const struct rdma_kind membership_kind = {
	.name = "membership",
	.quota = RDMA_QUOTA_MEMBERSHIPS,
};

static struct rte_rdma_membership *
find(const struct rte_rdma_qp *qp, const struct rte_rdma_addr *group)
{
	struct rte_rdma_membership *membership;

	SLIST_FOREACH(membership, &qp->memberships, link)
		if (memcmp(&membership->group, group, sizeof(*group)) == 0)
			break;
	return membership;
}

/* Returns 0, having claimed the QP, or a negative errno. */
static int
begin(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	if (qp == NULL || group == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "a membership needs a QP and a group");
	if (rdma_dev_require(qp->worker->dev, RTE_RDMA_CAPA_MULTICAST, "multicast") != 0)
		return -ENOTSUP;
	if (qp->type != RTE_RDMA_QP_UD)
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "only a UD QP can be in a group");
	if (!rte_rdma_pmd_addr_is_multicast(group))
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "%s is no multicast address",
				   rte_rdma_addr_format(group, text, sizeof(text)));
	return rdma_object_claim(qp);
}

static int
join(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group, uint32_t flags)
{
	struct rte_rdma_dev *dev = qp->worker->dev;
	struct rte_rdma_membership *membership;
	int ret;

	if ((flags & ~RTE_RDMA_JOIN_F_NOT_OWN) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown join flags in %#x", flags);
	if (find(qp, group) != NULL)
		return RDMA_REFUSE(dev, EEXIST, "QP %#x is in that group already", qp->qp_num);
	membership =
		rdma_object_alloc(dev, &membership_kind, dev->ops->membership_size, SOCKET_ID_ANY);
	if (membership == NULL)
		return -rte_errno;
	*membership = (struct rte_rdma_membership){.qp = qp, .group = *group, .flags = flags};
	ret = dev->ops->qp_join(membership);
	if (ret == 0)
		SLIST_INSERT_HEAD(&qp->memberships, membership, link);
	else
		rdma_object_retire(membership); /* Workers may have seen it. */
	return ret;
}

int
rte_rdma_qp_join(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group, uint32_t flags)
{
	int ret = begin(qp, group);

	if (ret != 0)
		return ret;
	ret = join(qp, group, flags);
	rdma_object_unclaim(qp);
	return ret;
}

static void
leave(struct rte_rdma_qp *qp, struct rte_rdma_membership *membership)
{
	SLIST_REMOVE(&qp->memberships, membership, rte_rdma_membership, link);
	qp->worker->dev->ops->qp_leave(membership);
	rdma_object_retire(membership);
}

int
rte_rdma_qp_leave(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group)
{
	struct rte_rdma_membership *membership;
	int ret = begin(qp, group);

	if (ret != 0)
		return ret;
	membership = find(qp, group);
	if (membership != NULL)
		leave(qp, membership);
	else
		ret = RDMA_REFUSE(qp->worker->dev, ENOENT, "QP %#x is not in that group",
				  qp->qp_num);
	rdma_object_unclaim(qp);
	return ret;
}

void
rdma_qp_leave_all(struct rte_rdma_qp *qp)
{
	while (!SLIST_EMPTY(&qp->memberships))
		leave(qp, SLIST_FIRST(&qp->memberships));
}
