/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes QPs into groups and out of them, and has the link see to the network. */

#include "base/log.h"
#include "engine/poll.h"
#include "ops/ops.h"

static struct roce_membership *
membership_of(struct rte_rdma_membership *base)
{
	return container_of(base, struct roce_membership, base);
}

static int
announce(void *arg)
{
	const struct rte_rdma_membership *base = arg;
	struct roce_worker *worker = roce_worker_of(base->qp->worker);

	roce_worker_refresh(worker);
	roce_igmp_announce(&roce_worker_ethernet(worker)->igmp, &base->group);
	return 0;
}

static int
tell_network(struct roce_dev *dev, struct rte_rdma_membership *base)
{
	if (!roce_dev_has_port(dev))
		return 0;
	roce_port_follow_addresses(&dev->port);
	return rte_rdma_pmd_worker_call(base->qp->worker, announce, base);
}

static struct roce_link *
sockets_for(const struct rte_rdma_membership *base)
{
	return roce_worker_of(base->qp->worker)->station.links[ROCE_LINK_NETWORK];
}

static int
open_socket(void *arg)
{
	const struct rte_rdma_membership *base = arg;
	const int ret = roce_socket_join(sockets_for(base), &base->group);
	char text[RTE_RDMA_ADDR_STRLEN];

	if (ret == 0)
		return 0;
	return ROCE_REFUSE(-ret, base->qp->worker->dev->name, "cannot join %s: %s",
			   rte_rdma_addr_format(&base->group, text, sizeof(text)), strerror(-ret));
}

static int
close_socket(void *arg)
{
	const struct rte_rdma_membership *base = arg;

	roce_socket_leave(sockets_for(base), &base->group);
	return 0;
}

int
roce_dev_qp_join(struct rte_rdma_membership *base)
{
	struct roce_dev *dev = roce_dev_of(base->qp->worker->dev);
	struct roce_membership *membership = membership_of(base);
	int ret;

	membership->qp_num = base->qp->qp_num;
	roce_memberships_add(&dev->host, membership);
	ret = roce_dev_has_iface(dev) ?
		      rte_rdma_pmd_worker_call(base->qp->worker, open_socket, base) :
		      tell_network(dev, base);
	if (ret != 0)
		roce_memberships_remove(&dev->host, membership);
	return ret;
}

/* If the worker does not answer, datagrams may go on coming, and are dropped. */
void
roce_dev_qp_leave(struct rte_rdma_membership *base)
{
	struct roce_dev *dev = roce_dev_of(base->qp->worker->dev);

	roce_memberships_remove(&dev->host, membership_of(base));
	if (roce_dev_has_iface(dev))
		rte_rdma_pmd_worker_call(base->qp->worker, close_socket, base);
	else
		tell_network(dev, base);
}
