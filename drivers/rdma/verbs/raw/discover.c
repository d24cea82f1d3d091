/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds out whether a device carries raw frames. Verbs has no query for most of that. */

#include "raw/steering.h"

#define MAX_RULES 4096U
#define MAX_PRIORITIES 16U /* Of Linux's mlx5; 8 in older kernels. */

static const struct rte_rdma_raw_ops raw_ops = {
	.rss_table_size = sizeof(struct verbs_rss_table),
	.rss_qp_size = sizeof(struct verbs_rss_qp),
	.flow_size = sizeof(struct verbs_rule),
	.wq_create = verbs_wq_create,
	.wq_destroy = verbs_wq_destroy,
	.raw_qp_create = verbs_raw_qp_create,
	.raw_qp_destroy = verbs_raw_qp_destroy,
	.rss_table_modify = verbs_rss_table_modify,
	.rss_qp_update = verbs_rss_qp_update,
	.rss_table_destroy = verbs_rss_table_destroy,
	.rss_qp_destroy = verbs_rss_qp_destroy,
	.flow_create = verbs_rule_create,
	.flow_destroy = verbs_rule_destroy,
};

static bool
has_rss(const struct ibv_rss_caps *caps)
{
	for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++)
		if ((verbs_families[i].fields & ~caps->rx_hash_fields_mask) != 0)
			return false;
	return (caps->supported_qpts & 1U << IBV_QPT_RAW_PACKET) != 0 &&
	       (caps->rx_hash_function & IBV_RX_HASH_FUNC_TOEPLITZ) != 0;
}

struct trial {
	const struct verbs_dev *dev;
	const char *flaw; /* Why the device carries no raw frames, or NULL. */
	int error;
	uint32_t nb_priorities;
};

static void
blame(struct trial *trial, const char *flaw, int error)
{
	trial->flaw = flaw;
	trial->error = error;
}

static void
try_sending(struct trial *trial, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IBV_QPT_RAW_PACKET,
	};
	struct ibv_qp *qp = ibv_create_qp(trial->dev->cq_pd, &attr);
	struct ibv_send_wr *refused;
	int error;

	if (qp == NULL) {
		blame(trial,
		      errno == EPERM ? "the process lacks CAP_NET_RAW" : "it makes no raw QP",
		      errno);
		return;
	}
	error = verbs_raw_qp_start(trial->dev, qp);
	if (error != 0)
		blame(trial, "its raw QPs do not start", error);
	/* mana leaves its raw queues to the application, and refuses even an empty list. */
	else if (ibv_post_send(qp, NULL, &refused) != 0)
		blame(trial, "its provider cannot post to raw QPs", 0);
	ibv_destroy_qp(qp);
}

/* No frame comes from the broadcast address, so these flows take none. */
static void
count_priorities(struct trial *trial, struct ibv_qp *qp)
{
	struct rte_rdma_flow_conf conf = {0};

	memset(conf.value.source_mac, UINT8_MAX, sizeof(conf.value.source_mac));
	conf.mask = conf.value;
	for (uint32_t count = MAX_PRIORITIES; count >= VERBS_NB_LAYERS; count /= 2) {
		struct ibv_flow *flow =
			verbs_device_flow_create(trial->dev, qp, &conf, count - 1, 0);

		if (flow != NULL) {
			ibv_destroy_flow(flow);
			trial->nb_priorities = count / VERBS_NB_LAYERS;
			return;
		}
	}
	/* Linux's mlx5 says ENOMEM of a table that it does not have, too. */
	blame(trial, "it takes no flow rules", 0);
}

static void
try_steering(struct trial *trial, struct ibv_wq *wq)
{
	struct ibv_rwq_ind_table *table = verbs_device_table_create(trial->dev, &wq, 1);
	struct ibv_qp *qp;

	if (table == NULL) {
		blame(trial, "it makes no RSS table", errno);
		return;
	}
	qp = verbs_device_rss_qp_create(trial->dev, table, rte_rdma_rss_default_key, 0);
	if (qp != NULL) {
		count_priorities(trial, qp);
		ibv_destroy_qp(qp);
	} else {
		blame(trial, "it makes no RSS QP", errno);
	}
	ibv_destroy_rwq_ind_table(table);
}

static void
try_receiving(struct trial *trial, struct ibv_cq *cq)
{
	struct ibv_wq_init_attr attr = {.wq_type = IBV_WQT_RQ,
					.max_wr = 1,
					.max_sge = 1,
					.pd = trial->dev->cq_pd,
					.cq = cq};
	struct ibv_wq *wq = ibv_create_wq(trial->dev->context, &attr);

	if (wq == NULL) {
		blame(trial, "it makes no WQ", errno);
		return;
	}
	if (wq->post_recv != NULL)
		try_steering(trial, wq);
	else
		blame(trial, "its provider cannot post to WQs", 0);
	ibv_destroy_wq(wq);
}

static void
try_all(struct trial *trial)
{
	struct ibv_cq *cq = ibv_create_cq(trial->dev->context, 2, NULL, NULL, 0);

	if (cq == NULL) {
		blame(trial, "it makes no CQ", errno);
		return;
	}
	try_sending(trial, cq);
	if (trial->flaw == NULL)
		try_receiving(trial, cq);
	ibv_destroy_cq(cq);
}

int
verbs_raw_discover(struct verbs_dev *dev)
{
	struct rte_rdma_info *info = &dev->base.info;
	struct trial trial = {.dev = dev};
	struct ibv_device_attr_ex attr;
	int error = ibv_query_device_ex(dev->context, NULL, &attr);

	if (verbs_is_shortage(error))
		return verbs_fail(dev, "query it", error);
	if (!dev->is_ethernet || error != 0 || !has_rss(&attr.rss_caps)) {
		VERBS_LOG(INFO, dev->base.name, "no raw frames: it has no RSS for them");
		return 0;
	}
	if (info->link_mtu != 0)
		try_all(&trial);
	else
		blame(&trial, "its network interface is not in sight", 0);
	if (verbs_is_shortage(trial.error))
		return verbs_fail(dev, "try its raw queues", trial.error);
	if (trial.flaw != NULL) {
		VERBS_LOG(NOTICE, dev->base.name, "no raw frames: %s", trial.flaw);
		return 0;
	}
	error = verbs_host_open(dev);
	if (error != 0)
		return error;
	info->nb_flow_priorities = trial.nb_priorities;
	info->capabilities |= RTE_RDMA_CAPA_RAW;
	info->max_rss_table_size = attr.rss_caps.max_rwq_indirection_table_size;
	info->max_flows = MAX_RULES;
	dev->fills_checksums = (attr.orig_attr.device_cap_flags & IBV_DEVICE_RAW_IP_CSUM) != 0;
	dev->raw_ops = raw_ops;
	dev->raw_ops.wq_size = dev->path->raw->wq_size;
	dev->raw_ops.raw_qp_size = dev->path->raw->raw_qp_size;
	dev->ops.raw = &dev->raw_ops;
	return 0;
}
