/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Counters of devices, workers and QPs. Drivers count from the probe on; a reset records a device's
 * totals, to be subtracted later.
 */

#include <stdlib.h>

#include "worker/worker.h"

/* A reset that comes between reading a total and subtracting leaves the base ahead of it. */
static uint64_t
since(uint64_t base, uint64_t total)
{
	return total > base ? total - base : 0;
}

static struct rte_rdma_stats
totals_get(struct rte_rdma_dev *dev)
{
	struct rte_rdma_stats totals = {0};

	if (dev->ops->stats_get != NULL)
		dev->ops->stats_get(dev, &totals);
	return totals;
}

static unsigned int
xtotals_get(struct rte_rdma_dev *dev, struct rte_rdma_xstat *xstats, unsigned int nb_xstats)
{
	return dev->ops->xstats_get != NULL ? dev->ops->xstats_get(dev, xstats, nb_xstats) : 0;
}

int
rte_rdma_stats_get_sized(int16_t dev_id, struct rte_rdma_stats *stats, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_stats base, ours;

	if (dev == NULL)
		return -rte_errno;
	if (stats == NULL)
		return RDMA_REFUSE(dev, EINVAL, "stats is NULL");
	ours = totals_get(dev);
	rdma_dev_lock(dev);
	base = dev->priv->stats_base;
	rdma_dev_unlock(dev);
	ours.tx_packets = since(base.tx_packets, ours.tx_packets);
	ours.tx_bytes = since(base.tx_bytes, ours.tx_bytes);
	ours.rx_packets = since(base.rx_packets, ours.rx_packets);
	ours.rx_bytes = since(base.rx_bytes, ours.rx_bytes);
	ours.retransmits = since(base.retransmits, ours.retransmits);
	ours.dropped = since(base.dropped, ours.dropped);
	ours.errors = since(base.errors, ours.errors);
	rdma_copy_out(stats, size, &ours, sizeof(ours));
	return 0;
}

static int
room_check(const struct rte_rdma_dev *dev, const struct rte_rdma_xstat *xstats,
	   unsigned int nb_xstats)
{
	if (xstats == NULL && nb_xstats != 0)
		return RDMA_REFUSE(dev, EINVAL, "xstats is NULL, with nb_xstats %u", nb_xstats);
	return 0;
}

int
rte_rdma_xstats_get(int16_t dev_id, struct rte_rdma_xstat *xstats, unsigned int nb_xstats)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	unsigned int count;

	if (dev == NULL)
		return -rte_errno;
	if (room_check(dev, xstats, nb_xstats) != 0)
		return -EINVAL;
	count = xtotals_get(dev, xstats, nb_xstats);
	rdma_dev_lock(dev);
	for (unsigned int i = 0; i < nb_xstats && i < count && i < dev->priv->nb_xstats_base; i++)
		xstats[i].value = since(dev->priv->xstats_base[i].value, xstats[i].value);
	rdma_dev_unlock(dev);
	return (int)count;
}

int
rte_rdma_stats_reset(int16_t dev_id)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_xstat *xtotals = NULL;
	struct rte_rdma_stats totals;
	unsigned int count;

	if (dev == NULL)
		return -rte_errno;
	count = xtotals_get(dev, NULL, 0);
	if (count != 0) {
		xtotals = calloc(count, sizeof(*xtotals));
		if (xtotals == NULL)
			return RDMA_REFUSE(dev, ENOMEM, "no memory for %u counters", count);
		xtotals_get(dev, xtotals, count);
	}
	totals = totals_get(dev);
	rdma_dev_lock(dev);
	free(dev->priv->xstats_base);
	dev->priv->xstats_base = xtotals;
	dev->priv->nb_xstats_base = count;
	dev->priv->stats_base = totals;
	rdma_dev_unlock(dev);
	return 0;
}

static unsigned int
worker_xstats_get(struct rte_rdma_worker *worker, struct rte_rdma_xstat *xstats,
		  unsigned int nb_xstats)
{
	const struct rdma_worker_private *priv = worker->priv;
	const struct rte_rdma_xstat ours[] = {
		{"polls", __atomic_load_n(&priv->nb_polls, __ATOMIC_RELAXED)},
		{"busy_polls", __atomic_load_n(&priv->nb_busy_polls, __ATOMIC_RELAXED)},
		{"age_ns", rdma_now_ns() - priv->created_ns},
	};
	unsigned int count = RTE_DIM(ours);

	for (unsigned int i = 0; i < count && i < nb_xstats; i++)
		xstats[i] = ours[i];
	if (worker->dev->ops->worker_xstats_get == NULL)
		return count;
	if (nb_xstats <= count)
		return count + worker->dev->ops->worker_xstats_get(worker, NULL, 0);
	return count +
	       worker->dev->ops->worker_xstats_get(worker, xstats + count, nb_xstats - count);
}

int
rte_rdma_worker_xstats_get(struct rte_rdma_worker *worker, struct rte_rdma_xstat *xstats,
			   unsigned int nb_xstats)
{
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	ret = rdma_process_check();
	if (ret == 0)
		ret = room_check(worker->dev, xstats, nb_xstats);
	return ret != 0 ? ret : (int)worker_xstats_get(worker, xstats, nb_xstats);
}

struct qp_read {
	struct rte_rdma_qp *qp;
	struct rte_rdma_qp_stats stats;
	struct rte_rdma_xstat *xstats;
	unsigned int nb_xstats;
};

static int
qp_stats_read(void *arg)
{
	struct qp_read *read = arg;

	read->qp->worker->dev->ops->qp_stats_get(read->qp, &read->stats);
	return 0;
}

static int
qp_xstats_read(void *arg)
{
	const struct qp_read *read = arg;

	return (int)read->qp->worker->dev->ops->qp_xstats_get(read->qp, read->xstats,
							      read->nb_xstats);
}

static int
qp_read(rte_rdma_pmd_call_t fn, struct qp_read *read)
{
	struct rte_rdma_worker *worker = read->qp->worker;
	int ret = rdma_dev_require(worker->dev, RTE_RDMA_CAPA_QP_STATS, "per-QP counters");

	return ret != 0 ? ret : rte_rdma_pmd_worker_call(worker, fn, read);
}

int
rte_rdma_qp_stats_get_sized(struct rte_rdma_qp *qp, struct rte_rdma_qp_stats *stats, size_t size)
{
	struct qp_read read = {.qp = qp};
	int ret;

	if (qp == NULL || stats == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_qp_stats_get: the QP or stats is NULL");
	ret = qp_read(qp_stats_read, &read);
	if (ret == 0)
		rdma_copy_out(stats, size, &read.stats, sizeof(read.stats));
	return ret;
}

int
rte_rdma_qp_xstats_get(struct rte_rdma_qp *qp, struct rte_rdma_xstat *xstats,
		       unsigned int nb_xstats)
{
	struct qp_read read = {.qp = qp, .xstats = xstats, .nb_xstats = nb_xstats};

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	if (room_check(qp->worker->dev, xstats, nb_xstats) != 0)
		return -EINVAL;
	return qp_read(qp_xstats_read, &read);
}
