/* SPDX-License-Identifier: BSD-3-Clause */

/* Making, changing and destroying CQs. */

#include <assert.h>

#include "worker/worker.h"

#define DEFAULT_DEPTH 1024

static_assert(sizeof(struct rte_rdma_completion) == 64, "the size is ABI");
static_assert(sizeof(struct rte_rdma_event) == 32, "the size is ABI");

static void
cq_dump(const void *object, FILE *file)
{
	const struct rte_rdma_cq *cq = object;

	rdma_dump_worker_of(cq, cq->worker, file);
	fprintf(file, " depth=%u", cq->depth);
}

RDMA_DESTROYER(cq)
static const struct rdma_kind cq_kind = {
	.name = "CQ",
	.quota = RDMA_QUOTA_CQS,
	.destroy = cq_destroy_any,
	.dump = cq_dump,
};

static int
conf_read(const struct rte_rdma_dev *dev, struct rte_rdma_cq_conf *ours,
	  const struct rte_rdma_cq_conf *conf, size_t size)
{
	int ret = rdma_copy_in(dev, "rte_rdma_cq_conf", ours, sizeof(*ours), conf, size);

	if (ret != 0)
		return ret;
	if (ours->flags != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown CQ flags in %#x", ours->flags);
	return rdma_dev_fit(dev, "the CQ's depth", &ours->depth, DEFAULT_DEPTH,
			    dev->info.max_cq_depth);
}

struct rte_rdma_cq *
rte_rdma_cq_create_sized(struct rte_rdma_worker *worker, const struct rte_rdma_cq_conf *conf,
			 size_t size)
{
	struct rte_rdma_cq_conf ours;
	struct rte_rdma_dev *dev;
	struct rte_rdma_cq *cq;
	int ret;

	if (worker == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "a CQ needs a worker"));
	dev = worker->dev;
	ret = conf_read(dev, &ours, conf, size);
	if (ret != 0)
		return rdma_fail(ret);
	cq = rdma_object_alloc_in(dev, ours.context, &cq_kind,
				  RTE_MAX(dev->ops->cq_size, sizeof(*cq)), worker->conf.socket_id);
	if (cq == NULL)
		return NULL;
	cq->worker = worker;
	cq->depth = ours.depth;
	cq->events.object = cq;
	cq->events.user = ours.user;
	ret = dev->ops->cq_create(cq, &ours);
	if (ret != 0)
		return rdma_object_abandon(cq, ret);
	rdma_guard_cq(cq);
	rdma_object_ref(worker);
	rdma_object_track(cq);
	return cq;
}

int
rte_rdma_cq_destroy(struct rte_rdma_cq *cq)
{
	struct rte_rdma_worker *worker;
	int ret;

	if (cq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the CQ is NULL", __func__);
	worker = cq->worker;
	ret = rdma_object_check_unused(cq);
	if (ret == 0 && worker->dev->ops->cq_destroy != NULL)
		ret = worker->dev->ops->cq_destroy(cq);
	if (ret != 0)
		return ret;
	rdma_object_retire(cq);
	rdma_object_unref(worker);
	return 0;
}

int
rte_rdma_cq_resize(struct rte_rdma_cq *cq, uint32_t depth)
{
	struct rte_rdma_dev *dev;
	int ret;

	if (cq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the CQ is NULL", __func__);
	dev = cq->worker->dev;
	ret = rdma_process_check();
	if (ret == 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CQ_RESIZE, "resizing a CQ");
	if (ret != 0)
		return ret;
	if (depth == 0 || depth > dev->info.max_cq_depth)
		return RDMA_REFUSE(dev, EINVAL, "the CQ's depth is %u; it must be 1 to %u", depth,
				   dev->info.max_cq_depth);
	ret = dev->ops->cq_resize(cq, depth);
	if (ret == 0)
		cq->depth = depth;
	return ret;
}

int
rte_rdma_cq_arm(struct rte_rdma_cq *cq, uint32_t flags)
{
	struct rte_rdma_dev *dev;
	int ret;

	if (cq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the CQ is NULL", __func__);
	dev = cq->worker->dev;
	if ((flags & ~RTE_RDMA_ARM_F_SOLICITED) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown flags in %#x for arming a CQ", flags);
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CQ_NOTIFY, "CQ notification");
	if (ret == 0)
		ret = rdma_worker_check_holder(cq->worker, __func__);
	return ret != 0 ? ret : dev->ops->cq_arm(cq, flags);
}
