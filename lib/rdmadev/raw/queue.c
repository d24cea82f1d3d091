/* SPDX-License-Identifier: BSD-3-Clause */

/* WQs and raw QPs. */

#include <rte_ether.h>

#include <rte_rdmadev_pmd_raw.h>

#include "memory/memory.h"
#include "worker/worker.h"

#define DEFAULT_DEPTH 512
#define DEFAULT_SEND_SEGS 4

static void
put_queue(uint32_t depth, const struct rte_rdma_raw_stats *stats, FILE *file)
{
	fprintf(file,
		" depth=%u packets=%" PRIu64 " missed=%" PRIu64 " no_mbuf=%" PRIu64
		" errors=%" PRIu64,
		depth, stats->packets, stats->missed, stats->no_mbuf, stats->errors);
}

static void
wq_dump(const void *object, FILE *file)
{
	const struct rte_rdma_wq *wq = object;

	rdma_dump_worker_of(wq, wq->worker, file);
	put_queue(wq->conf.depth, &wq->stats, file);
}

static void
raw_qp_dump(const void *object, FILE *file)
{
	const struct rte_rdma_raw_qp *qp = object;

	rdma_dump_worker_of(qp, qp->worker, file);
	put_queue(qp->conf.depth, &qp->stats, file);
}

RDMA_DESTROYER(raw_qp)
RDMA_DESTROYER(wq)
static const struct rdma_kind wq_kind = {
	.name = "WQ",
	.quota = RDMA_QUOTA_QPS,
	.destroy = wq_destroy_any,
	.dump = wq_dump,
};
static const struct rdma_kind raw_qp_kind = {
	.name = "raw QP",
	.quota = RDMA_QUOTA_QPS,
	.close_turn = RDMA_CLOSE_TRAFFIC,
	.destroy = raw_qp_destroy_any,
	.dump = raw_qp_dump,
};

static int
admit(const struct rte_rdma_worker *worker, const char *what, void *ours, size_t our_size,
      const void *conf, size_t size)
{
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s needs a worker", what);
	ret = rdma_dev_require(worker->dev, RTE_RDMA_CAPA_RAW, "raw frames");
	return ret == 0 ? rdma_copy_in(worker->dev, what, ours, our_size, conf, size) : ret;
}

static int
fit(const struct rte_rdma_dev *dev, uint32_t *depth, uint32_t *max_segs, uint32_t default_segs)
{
	int ret = rdma_dev_fit(dev, "the queue's depth", depth, DEFAULT_DEPTH,
			       rte_align32prevpow2(dev->info.max_queue_depth));

	*depth = rte_align32pow2(*depth);
	return ret == 0 ?
		       rdma_dev_fit(dev, "max_segs", max_segs, default_segs, dev->info.max_sges) :
		       ret;
}

static int
wq_conf_complete(struct rte_rdma_dev *dev, struct rte_rdma_wq_conf *conf, struct rte_rdma_pd **pd)
{
	int ret;

	if ((conf->flags & ~(RTE_RDMA_WQ_F_HASH | RTE_RDMA_WQ_F_CHECKSUM)) != 0 ||
	    conf->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown WQ flags %#x, or reserved is set",
				   conf->flags);
	if (conf->pool == NULL)
		return RDMA_REFUSE(dev, EINVAL, "a WQ needs a pool");
	ret = fit(dev, &conf->depth, &conf->max_segs, 1);
	if (ret == 0)
		ret = rdma_pd_resolve(dev, pd);
	return ret == 0 ? rdma_pd_check_pool(*pd, conf->pool) : ret;
}

static void
enlist(void *queue, struct rte_rdma_worker *worker, struct rte_rdma_pd *pd)
{
	rdma_object_ref(worker);
	rdma_object_ref(pd);
	rdma_object_track(queue);
}

static void
dismiss(void *queue, struct rte_rdma_worker *worker, struct rte_rdma_pd *pd)
{
	rdma_object_unref(pd);
	rdma_object_retire(queue);
	rdma_object_unref(worker);
}

struct rte_rdma_wq *
rte_rdma_wq_create_sized(struct rte_rdma_worker *worker, const struct rte_rdma_wq_conf *conf,
			 size_t size)
{
	const struct rte_rdma_raw_ops *ops;
	struct rte_rdma_pd *pd = NULL;
	struct rte_rdma_wq_conf ours;
	struct rte_rdma_wq *wq;
	int ret = admit(worker, "rte_rdma_wq_conf", &ours, sizeof(ours), conf, size);

	if (ret == 0)
		ret = wq_conf_complete(worker->dev, &ours, &pd);
	if (ret != 0)
		return rdma_fail(ret);
	ops = worker->dev->ops->raw;
	wq = rdma_object_alloc(worker->dev, &wq_kind, RTE_MAX(ops->wq_size, sizeof(*wq)),
			       worker->conf.socket_id);
	if (wq == NULL)
		return NULL;
	*wq = (struct rte_rdma_wq){.worker = worker, .pd = pd, .conf = ours};
	ret = ops->wq_create(wq);
	if (ret != 0)
		return rdma_object_abandon(wq, ret);
	rdma_guard_wq(wq);
	enlist(wq, worker, pd);
	return wq;
}

int
rte_rdma_wq_destroy(struct rte_rdma_wq *wq)
{
	int ret;

	if (wq == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the WQ is NULL", __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	if (rdma_object_has_users(wq))
		return RDMA_REFUSE(wq->worker->dev, EBUSY,
				   "the WQ is in an RSS table, or a flow rule names it");
	ret = wq->worker->dev->ops->raw->wq_destroy(wq);
	if (ret == 0)
		dismiss(wq, wq->worker, wq->pd);
	return ret;
}

static int
raw_qp_conf_complete(struct rte_rdma_dev *dev, struct rte_rdma_raw_qp_conf *conf,
		     struct rte_rdma_pd **pd)
{
	int ret;

	if ((conf->flags & ~RTE_RDMA_RAW_QP_F_CHECKSUM) != 0 || conf->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown raw QP flags %#x, or reserved is set",
				   conf->flags);
	ret = fit(dev, &conf->depth, &conf->max_segs, DEFAULT_SEND_SEGS);
	return ret == 0 ? rdma_pd_resolve(dev, pd) : ret;
}

struct rte_rdma_raw_qp *
rte_rdma_raw_qp_create_sized(struct rte_rdma_worker *worker,
			     const struct rte_rdma_raw_qp_conf *conf, size_t size)
{
	const struct rte_rdma_raw_ops *ops;
	struct rte_rdma_raw_qp_conf ours;
	struct rte_rdma_pd *pd = NULL;
	struct rte_rdma_raw_qp *qp;
	struct rte_rdma_info info;
	int ret = admit(worker, "rte_rdma_raw_qp_conf", &ours, sizeof(ours), conf, size);

	if (ret == 0)
		ret = raw_qp_conf_complete(worker->dev, &ours, &pd);
	if (ret == 0)
		ret = rte_rdma_info_get(worker->dev->dev_id, &info);
	if (ret != 0)
		return rdma_fail(ret);
	ops = worker->dev->ops->raw;
	qp = rdma_object_alloc(worker->dev, &raw_qp_kind, RTE_MAX(ops->raw_qp_size, sizeof(*qp)),
			       worker->conf.socket_id);
	if (qp == NULL)
		return NULL;
	*qp = (struct rte_rdma_raw_qp){
		.worker = worker,
		.pd = pd,
		.conf = ours,
		.max_frame_size = info.link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN,
	};
	ret = ops->raw_qp_create(qp);
	if (ret != 0)
		return rdma_object_abandon(qp, ret);
	rdma_guard_raw_qp(qp);
	enlist(qp, worker, pd);
	return qp;
}

int
rte_rdma_raw_qp_destroy(struct rte_rdma_raw_qp *qp)
{
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the raw QP is NULL", __func__);
	ret = rdma_process_check();
	if (ret == 0 && qp->worker->dev->ops->raw->raw_qp_destroy != NULL)
		ret = qp->worker->dev->ops->raw->raw_qp_destroy(qp);
	if (ret == 0)
		dismiss(qp, qp->worker, qp->pd);
	return ret;
}

static int
stats_read(const struct rte_rdma_raw_stats *live, struct rte_rdma_raw_stats *stats, size_t size)
{
	struct rte_rdma_raw_stats ours;

	if (live == NULL || stats == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "counters need a queue, and a place to go");
	ours = (struct rte_rdma_raw_stats){
		.packets = __atomic_load_n(&live->packets, __ATOMIC_RELAXED),
		.bytes = __atomic_load_n(&live->bytes, __ATOMIC_RELAXED),
		.missed = __atomic_load_n(&live->missed, __ATOMIC_RELAXED),
		.no_mbuf = __atomic_load_n(&live->no_mbuf, __ATOMIC_RELAXED),
		.errors = __atomic_load_n(&live->errors, __ATOMIC_RELAXED),
	};
	rdma_copy_out(stats, size, &ours, sizeof(ours));
	return 0;
}

int
rte_rdma_wq_stats_get_sized(const struct rte_rdma_wq *wq, struct rte_rdma_raw_stats *stats,
			    size_t size)
{
	return stats_read(wq != NULL ? &wq->stats : NULL, stats, size);
}

int
rte_rdma_raw_qp_stats_get_sized(const struct rte_rdma_raw_qp *qp, struct rte_rdma_raw_stats *stats,
				size_t size)
{
	return stats_read(qp != NULL ? &qp->stats : NULL, stats, size);
}
