/* SPDX-License-Identifier: BSD-3-Clause */

/* Making, arming and destroying SRQs. */

#include "memory/memory.h"
#include "worker/worker.h"

#define DEFAULT_DEPTH 256
#define DEFAULT_SGES 4

static void
srq_dump(const void *object, FILE *file)
{
	const struct rte_rdma_srq *srq = object;

	rdma_dump_worker_of(srq, srq->worker, file);
	fprintf(file, " pd=%p depth=%u has_pool=%d", (void *)srq->pd, srq->depth, srq->has_pool);
}

RDMA_DESTROYER(srq)
static const struct rdma_kind srq_kind = {
	.name = "SRQ",
	.quota = RDMA_QUOTA_SRQS,
	.destroy = srq_destroy_any,
	.dump = srq_dump,
};

static int
conf_complete(const struct rte_rdma_worker *worker, struct rte_rdma_srq_conf *conf)
{
	struct rte_rdma_dev *dev = worker->dev;
	int ret;

	if (conf->flush_cq != NULL && conf->flush_cq->worker != worker)
		return RDMA_REFUSE(dev, EINVAL, "flush_cq is not of worker %u", worker->index);
	ret = rdma_dev_fit(dev, "the SRQ's depth", &conf->depth, DEFAULT_DEPTH,
			   dev->info.max_queue_depth);
	if (ret == 0)
		ret = rdma_dev_fit(dev, "max_sges", &conf->max_sges, DEFAULT_SGES,
				   dev->info.max_sges);
	if (ret == 0)
		ret = rdma_pd_resolve(dev, &conf->pd);
	if (ret == 0)
		ret = rdma_context_check_same(conf->pd, conf->flush_cq);
	if (ret == 0 && conf->pool != NULL)
		ret = rdma_pd_check_pool(conf->pd, conf->pool);
	return ret;
}

struct rte_rdma_srq *
rte_rdma_srq_create_sized(struct rte_rdma_worker *worker, const struct rte_rdma_srq_conf *conf,
			  size_t size)
{
	struct rte_rdma_srq_conf ours;
	struct rte_rdma_dev *dev;
	struct rte_rdma_srq *srq;
	int ret;

	if (worker == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "an SRQ needs a worker"));
	dev = worker->dev;
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_SRQ, "shared receive queues");
	if (ret == 0)
		ret = rdma_copy_in(dev, "rte_rdma_srq_conf", &ours, sizeof(ours), conf, size);
	if (ret == 0)
		ret = conf_complete(worker, &ours);
	if (ret != 0)
		return rdma_fail(ret);
	srq = rdma_object_alloc_in(dev, rdma_context_of(ours.pd), &srq_kind,
				   RTE_MAX(dev->ops->srq_size, sizeof(*srq)),
				   worker->conf.socket_id);
	if (srq == NULL)
		return NULL;
	*srq = (struct rte_rdma_srq){
		.worker = worker,
		.pd = ours.pd,
		.flush_cq = ours.flush_cq,
		.max_sges = ours.max_sges,
		.has_pool = ours.pool != NULL,
		.events = {.object = srq, .user = ours.user},
		.depth = ours.depth,
	};
	ret = dev->ops->srq_create(srq, &ours);
	if (ret != 0)
		return rdma_object_abandon(srq, ret);
	rdma_guard_srq(srq);
	rdma_object_ref(worker);
	rdma_object_ref(srq->pd);
	rdma_object_ref(srq->flush_cq);
	rdma_object_track(srq);
	return srq;
}

int
rte_rdma_srq_destroy(struct rte_rdma_srq *srq)
{
	struct rte_rdma_worker *worker;
	int ret;

	if (srq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the SRQ is NULL", __func__);
	worker = srq->worker;
	ret = rdma_object_check_unused(srq);
	if (ret == 0 && worker->dev->ops->srq_destroy != NULL)
		ret = worker->dev->ops->srq_destroy(srq);
	if (ret != 0)
		return ret;
	rdma_object_unref(srq->flush_cq);
	rdma_object_unref(srq->pd);
	rdma_object_retire(srq);
	rdma_object_unref(worker);
	return 0;
}

int
rte_rdma_srq_arm(struct rte_rdma_srq *srq, uint32_t limit)
{
	struct rte_rdma_dev *dev;

	if (srq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the SRQ is NULL", __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	dev = srq->worker->dev;
	if (srq->has_pool)
		return RDMA_REFUSE(dev, EINVAL, "an SRQ that a pool feeds has no limit to arm");
	if (limit > srq->depth)
		return RDMA_REFUSE(dev, EINVAL, "the limit %u exceeds the SRQ's depth of %u", limit,
				   srq->depth);
	return dev->ops->srq_arm(srq, limit);
}
