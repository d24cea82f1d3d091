/* SPDX-License-Identifier: BSD-3-Clause */

/* RSS tables and RSS QPs. */

#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_rdmadev_pmd_raw.h>

#include "core/device.h"

const uint8_t rte_rdma_rss_default_key[RTE_RDMA_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static void
rss_table_dump(const void *object, FILE *file)
{
	const struct rte_rdma_rss_table *table = object;

	fprintf(file, " size=%u", table->size);
}

static void
rss_qp_dump(const void *object, FILE *file)
{
	const struct rte_rdma_rss_qp *qp = object;

	fprintf(file, " table=%p fields=%#x", (void *)qp->table, qp->fields);
}

RDMA_DESTROYER(rss_qp)
RDMA_DESTROYER(rss_table)
static const struct rdma_kind table_kind = {
	.name = "RSS table",
	.close_turn = RDMA_CLOSE_RSS_TABLES,
	.destroy = rss_table_destroy_any,
	.dump = rss_table_dump,
};
static const struct rdma_kind qp_kind = {
	.name = "RSS QP",
	.quota = RDMA_QUOTA_QPS,
	.close_turn = RDMA_CLOSE_RSS_QPS,
	.destroy = rss_qp_destroy_any,
	.dump = rss_qp_dump,
};

/* `dev` is NULL for a new table. */
static int
entries_check(const struct rte_rdma_dev *dev, struct rte_rdma_wq *const *wqs, uint32_t size)
{
	if (rdma_process_check() != 0)
		return -EPERM;
	if (!rte_is_power_of_2(size))
		return RDMA_REFUSE(dev, EINVAL, "an RSS table's size is %u, not a power of two",
				   size);
	if (wqs == NULL || wqs[0] == NULL)
		return RDMA_REFUSE(dev, EINVAL, "entry 0 of the RSS table is NULL");
	dev = dev != NULL ? dev : wqs[0]->worker->dev;
	if (size > dev->info.max_rss_table_size)
		return RDMA_REFUSE(dev, EINVAL, "an RSS table's size is %u; the most is %u", size,
				   dev->info.max_rss_table_size);
	for (uint32_t i = 0; i < size; i++)
		if (wqs[i] == NULL || wqs[i]->worker->dev != dev)
			return RDMA_REFUSE(dev, EINVAL, "entry %u of the RSS table is %s", i,
					   wqs[i] == NULL ? "NULL" : "a WQ of another device");
	return 0;
}

static void
entries_free(struct rte_rdma_wq **wqs, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		rdma_object_unref(wqs[i]);
	free(wqs);
}

static void
entries_swap(struct rte_rdma_rss_table *table, struct rte_rdma_wq ***wqs, uint32_t *size)
{
	RTE_SWAP(table->wqs, *wqs);
	RTE_SWAP(table->size, *size);
}

static int
table_fill(struct rte_rdma_rss_table *table, struct rte_rdma_wq *const *wqs, uint32_t size)
{
	struct rte_rdma_wq **entries = calloc(size, sizeof(*entries));
	struct rte_rdma_dev *dev = table->dev;
	int ret;

	if (entries == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for an RSS table of %u", size);
	for (uint32_t i = 0; i < size; i++) {
		entries[i] = wqs[i];
		rdma_object_ref(wqs[i]);
	}
	pthread_mutex_lock(&dev->priv->steering_lock);
	entries_swap(table, &entries, &size);
	ret = dev->ops->raw->rss_table_modify(table);
	if (ret != 0)
		entries_swap(table, &entries, &size);
	pthread_mutex_unlock(&dev->priv->steering_lock);
	entries_free(entries, size);
	return ret;
}

struct rte_rdma_rss_table *
rte_rdma_rss_table_create(struct rte_rdma_wq *const *wqs, uint32_t size)
{
	struct rte_rdma_rss_table *table;
	struct rte_rdma_dev *dev;
	int ret = entries_check(NULL, wqs, size);

	if (ret != 0)
		return rdma_fail(ret);
	dev = wqs[0]->worker->dev;
	table = rdma_object_alloc(dev, &table_kind,
				  RTE_MAX(dev->ops->raw->rss_table_size, sizeof(*table)),
				  dev->info.socket_id);
	if (table == NULL)
		return NULL;
	table->dev = dev;
	ret = table_fill(table, wqs, size);
	if (ret != 0)
		return rdma_object_abandon(table, ret);
	rdma_object_track(table);
	return table;
}

int
rte_rdma_rss_table_modify(struct rte_rdma_rss_table *table, struct rte_rdma_wq *const *wqs,
			  uint32_t size)
{
	int ret;

	if (table == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the table is NULL", __func__);
	ret = entries_check(table->dev, wqs, size);
	return ret == 0 ? table_fill(table, wqs, size) : ret;
}

int
rte_rdma_rss_table_destroy(struct rte_rdma_rss_table *table)
{
	int ret;

	if (table == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the table is NULL", __func__);
	ret = rdma_object_check_unused(table);
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&table->dev->priv->steering_lock);
	table->dev->ops->raw->rss_table_destroy(table);
	pthread_mutex_unlock(&table->dev->priv->steering_lock);
	entries_free(table->wqs, table->size);
	rdma_object_retire(table);
	return 0;
}

/* `dev` is NULL for a new QP. */
static int
conf_read(const struct rte_rdma_dev *dev, struct rte_rdma_rss_qp_conf *ours,
	  const struct rte_rdma_rss_qp_conf *conf, size_t size)
{
	int ret = rdma_process_check();

	if (ret == 0)
		ret = rdma_copy_in(dev, "rte_rdma_rss_qp_conf", ours, sizeof(*ours), conf, size);
	if (ret != 0)
		return ret;
	if (ours->table == NULL || (dev != NULL && ours->table->dev != dev))
		return RDMA_REFUSE(dev, EINVAL, "an RSS QP needs a table of its device");
	dev = ours->table->dev;
	if (ours->key == NULL && ours->key_size != 0)
		return RDMA_REFUSE(dev, EINVAL, "key_size is %u, but there is no key",
				   ours->key_size);
	if (ours->key != NULL && ours->key_size != RTE_RDMA_RSS_KEY_SIZE)
		return RDMA_REFUSE(dev, EINVAL, "the RSS key has %u bytes; it must have %u",
				   ours->key_size, RTE_RDMA_RSS_KEY_SIZE);
	if ((ours->fields & ~RTE_RDMA_RSS_ALL) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown RSS fields %#x", ours->fields);
	ours->key = ours->key != NULL ? ours->key : rte_rdma_rss_default_key;
	ours->fields = ours->fields != 0 ? ours->fields : RTE_RDMA_RSS_ALL;
	return 0;
}

/* With the lock held. Either table may be NULL. */
static void
qp_move(struct rte_rdma_rss_qp *qp, struct rte_rdma_rss_table *table)
{
	if (qp->table != NULL)
		LIST_REMOVE(qp, link);
	if (table != NULL)
		LIST_INSERT_HEAD(&table->qps, qp, link);
	qp->table = table;
}

static int
qp_configure(struct rte_rdma_rss_qp *qp, const struct rte_rdma_rss_qp_conf *conf)
{
	struct rte_rdma_dev *dev = conf->table->dev;
	struct rte_rdma_rss_qp old;
	int ret;

	rdma_object_ref(conf->table);
	pthread_mutex_lock(&dev->priv->steering_lock);
	old = *qp;
	qp_move(qp, conf->table);
	memcpy(qp->key, conf->key, sizeof(qp->key));
	qp->fields = conf->fields;
	ret = dev->ops->raw->rss_qp_update(qp);
	if (ret != 0) {
		qp_move(qp, old.table);
		memcpy(qp->key, old.key, sizeof(qp->key));
		qp->fields = old.fields;
	}
	pthread_mutex_unlock(&dev->priv->steering_lock);
	rdma_object_unref(ret == 0 ? old.table : conf->table);
	return ret;
}

struct rte_rdma_rss_qp *
rte_rdma_rss_qp_create_sized(const struct rte_rdma_rss_qp_conf *conf, size_t size)
{
	struct rte_rdma_rss_qp_conf ours;
	struct rte_rdma_rss_qp *qp;
	struct rte_rdma_dev *dev;
	int ret = conf_read(NULL, &ours, conf, size);

	if (ret != 0)
		return rdma_fail(ret);
	dev = ours.table->dev;
	qp = rdma_object_alloc(dev, &qp_kind, RTE_MAX(dev->ops->raw->rss_qp_size, sizeof(*qp)),
			       dev->info.socket_id);
	if (qp == NULL)
		return NULL;
	ret = qp_configure(qp, &ours);
	if (ret != 0)
		return rdma_object_abandon(qp, ret);
	rdma_object_track(qp);
	return qp;
}

int
rte_rdma_rss_qp_modify_sized(struct rte_rdma_rss_qp *qp, const struct rte_rdma_rss_qp_conf *conf,
			     size_t size)
{
	struct rte_rdma_rss_qp_conf ours;
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the RSS QP is NULL", __func__);
	ret = conf_read(rdma_header_of(qp)->dev, &ours, conf, size);
	return ret == 0 ? qp_configure(qp, &ours) : ret;
}

int
rte_rdma_rss_qp_destroy(struct rte_rdma_rss_qp *qp)
{
	struct rte_rdma_rss_table *table;
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the RSS QP is NULL", __func__);
	ret = rdma_object_check_unused(qp);
	if (ret != 0)
		return ret;
	table = qp->table;
	pthread_mutex_lock(&table->dev->priv->steering_lock);
	table->dev->ops->raw->rss_qp_destroy(qp);
	qp_move(qp, NULL);
	pthread_mutex_unlock(&table->dev->priv->steering_lock);
	rdma_object_retire(qp);
	rdma_object_unref(table);
	return 0;
}
