/* SPDX-License-Identifier: BSD-3-Clause */

/* Making, finding and destroying QPs. */

#include <assert.h>

#include "core/table.h"
#include "memory/memory.h"
#include "queue/qp_attr.h"
#include "worker/worker.h"

#define DEFAULT_DEPTH 256
#define DEFAULT_SGES 4
#define DEFAULT_RD_ATOMIC 16
#define DEFAULT_INLINE 64
#define QP_NUM_MASK 0xffffffU
#define FLAGS_ALL \
	(RTE_RDMA_QP_F_SIGNAL_ALL | RTE_RDMA_QP_F_SKIP_ICRC | RTE_RDMA_QP_F_TIMESTAMP | \
	 RTE_RDMA_QP_F_LAZY_ACK | RTE_RDMA_QP_F_BLOCKS)

static_assert(sizeof(struct rte_rdma_send_wr) == 64, "the size is ABI");
static_assert(sizeof(struct rte_rdma_recv_wr) == 32, "the size is ABI");
static_assert(sizeof(struct rte_rdma_sge) == 16, "the size is ABI");

static void
qp_dump(const void *object, FILE *file)
{
	const struct rte_rdma_dev_ops *ops = rdma_header_of(object)->dev->ops;
	const struct rte_rdma_qp *qp = object;

	rdma_dump_worker_of(qp, qp->worker, file);
	fprintf(file, " qp_num=%#x type=%s state=%s", qp->qp_num, rdma_qp_type_name(qp->type),
		rdma_qp_state_name(qp->state));
	if (qp->failure != RTE_RDMA_SUCCESS)
		fprintf(file, " failure='%s'", rte_rdma_status_name(qp->failure));
	if (qp->type == RTE_RDMA_QP_UD) {
		fprintf(file, " qkey=%#x", qp->attr.qkey);
	} else if (!rdma_addr_is_any(&qp->attr.path.dest)) {
		rdma_dump_addr(file, "dest", &qp->attr.path.dest);
		fprintf(file, " dest_qp_num=%#x mtu=%u by_cm=%d", qp->attr.dest_qp_num,
			qp->attr.mtu, qp->conn != NULL);
	}
	fprintf(file, " pd=%p send_cq=%p recv_cq=%p", (void *)qp->pd, (void *)qp->send_cq,
		(void *)qp->recv_cq);
	if (qp->srq != NULL)
		fprintf(file, " srq=%p", (void *)qp->srq);
	if (ops->qp_dump != NULL)
		ops->qp_dump(qp, file);
}

RDMA_DESTROYER(qp)
const struct rdma_kind rdma_qp_kind = {
	.name = "QP",
	.quota = RDMA_QUOTA_QPS,
	.close_turn = RDMA_CLOSE_TRAFFIC,
	.destroy = qp_destroy_any,
	.dump = qp_dump,
};

static int
conf_check_values(const struct rte_rdma_worker *worker, const struct rte_rdma_qp_conf *conf)
{
	const struct rte_rdma_dev *dev = worker->dev;

	if (conf->type > RTE_RDMA_QP_UD)
		return RDMA_REFUSE(dev, EINVAL, "unknown QP type %u", conf->type);
	if ((conf->flags & ~FLAGS_ALL) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown QP flags in %#x", conf->flags);
	if (conf->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "rte_rdma_qp_conf::reserved is not zero");
	if (conf->send_cq == NULL || conf->send_cq->worker != worker)
		return RDMA_REFUSE(dev, EINVAL, "send_cq must be a CQ of worker %u", worker->index);
	if (conf->recv_cq != NULL && conf->recv_cq->worker != worker)
		return RDMA_REFUSE(dev, EINVAL, "recv_cq is not of worker %u", worker->index);
	if (conf->srq != NULL && conf->srq->worker != worker)
		return RDMA_REFUSE(dev, EINVAL, "the SRQ is not of worker %u", worker->index);
	if (conf->srq != NULL && conf->recv_pool != NULL)
		return RDMA_REFUSE(dev, EINVAL, "a QP has an SRQ or a recv_pool, not both");
	if ((conf->flags & RTE_RDMA_QP_F_BLOCKS) != 0 &&
	    (conf->type != RTE_RDMA_QP_UC || conf->srq != NULL || conf->recv_pool != NULL))
		return RDMA_REFUSE(dev, EINVAL,
				   "RTE_RDMA_QP_F_BLOCKS needs a UC QP with no SRQ or recv_pool");
	if (conf->qp_num != 0 && (conf->qp_num < RDMA_QP_NUM_MIN || conf->qp_num > RDMA_QP_NUM_MAX))
		return RDMA_REFUSE(dev, EINVAL, "qp_num is %#x; it must be %#x to %#x",
				   conf->qp_num, RDMA_QP_NUM_MIN, RDMA_QP_NUM_MAX);
	return 0;
}

static int
conf_check_capabilities(const struct rte_rdma_dev *dev, const struct rte_rdma_qp_conf *conf)
{
	const struct {
		bool wanted;
		uint64_t capability;
		const char *what;
	} needs[] = {
		{conf->type == RTE_RDMA_QP_RC, RTE_RDMA_CAPA_RC, "RC QPs"},
		{conf->type == RTE_RDMA_QP_UC, RTE_RDMA_CAPA_UC, "UC QPs"},
		{conf->type == RTE_RDMA_QP_UD, RTE_RDMA_CAPA_UD, "UD QPs"},
		{conf->qp_num != 0, RTE_RDMA_CAPA_CHOOSE_NUMBERS, "QP numbers chosen by hand"},
		{(conf->flags & RTE_RDMA_QP_F_SKIP_ICRC) != 0, RTE_RDMA_CAPA_SKIP_ICRC,
		 "skipping the ICRC check"},
		{(conf->flags & RTE_RDMA_QP_F_TIMESTAMP) != 0, RTE_RDMA_CAPA_TIMESTAMP,
		 "timestamps"},
		{(conf->flags & RTE_RDMA_QP_F_BLOCKS) != 0, RTE_RDMA_CAPA_UC_BLOCKS,
		 "receives as blocks"},
	};

	for (size_t i = 0; i < RTE_DIM(needs); i++)
		if (needs[i].wanted &&
		    rdma_dev_require(dev, needs[i].capability, needs[i].what) != 0)
			return -ENOTSUP;
	return 0;
}

static int
conf_fit_sizes(const struct rte_rdma_dev *dev, struct rte_rdma_qp_conf *conf)
{
	const struct rte_rdma_info *info = &dev->info;
	const struct {
		const char *name;
		uint32_t *value;
		uint32_t default_value;
		uint32_t limit;
	} sizes[] = {
		{"send_depth", &conf->send_depth, DEFAULT_DEPTH, info->max_queue_depth},
		{"recv_depth", &conf->recv_depth, DEFAULT_DEPTH, info->max_queue_depth},
		{"max_send_sges", &conf->max_send_sges, DEFAULT_SGES, info->max_sges},
		{"max_recv_sges", &conf->max_recv_sges, DEFAULT_SGES, info->max_sges},
		{"max_inline", &conf->max_inline, DEFAULT_INLINE, info->max_inline},
		{"max_rd_atomic", &conf->max_rd_atomic, DEFAULT_RD_ATOMIC, info->max_rd_atomic},
	};
	int ret = 0;

	for (size_t i = 0; i < RTE_DIM(sizes) && ret == 0; i++)
		ret = rdma_dev_fit(dev, sizes[i].name, sizes[i].value, sizes[i].default_value,
				   sizes[i].limit);
	return ret;
}

static int
conf_read(const struct rte_rdma_worker *worker, struct rte_rdma_qp_conf *ours,
	  const struct rte_rdma_qp_conf *conf, size_t size)
{
	struct rte_rdma_dev *dev = worker->dev;
	int ret = rdma_copy_in(dev, "rte_rdma_qp_conf", ours, sizeof(*ours), conf, size);

	if (ret == 0)
		ret = conf_check_values(worker, ours);
	if (ret == 0)
		ret = conf_check_capabilities(dev, ours);
	if (ret == 0)
		ret = conf_fit_sizes(dev, ours);
	if (ret == 0)
		ret = rdma_pd_resolve(dev, &ours->pd);
	if (ret == 0 && (rdma_context_check_same(ours->pd, ours->send_cq) != 0 ||
			 rdma_context_check_same(ours->pd, ours->recv_cq) != 0 ||
			 rdma_context_check_same(ours->pd, ours->srq) != 0))
		ret = -EPERM;
	if (ret == 0 && ours->recv_pool != NULL)
		ret = rdma_pd_check_pool(ours->pd, ours->recv_pool);
	if (ours->recv_cq == NULL)
		ours->recv_cq = ours->send_cq;
	return ret;
}

static void
qp_init(struct rte_rdma_qp *qp, struct rte_rdma_worker *worker, const struct rte_rdma_qp_conf *conf)
{
	const struct rte_rdma_info *info = &worker->dev->info;

	*qp = (struct rte_rdma_qp){
		.worker = worker,
		.pd = conf->pd,
		.qp_num = conf->qp_num,
		.flags = conf->flags,
		.max_msg_size = conf->type == RTE_RDMA_QP_UD ? info->max_mtu : info->max_msg_size,
		.max_inline = conf->max_inline,
		.max_send_sges = conf->max_send_sges,
		.max_recv_sges = conf->max_recv_sges,
		.type = conf->type,
		.max_rd_atomic = conf->max_rd_atomic,
		.state = RTE_RDMA_QP_RESET,
		.takes_recvs = conf->srq == NULL && conf->recv_pool == NULL,
		.send_cq = conf->send_cq,
		.recv_cq = conf->recv_cq,
		.srq = conf->srq,
		.events = {.object = qp, .user = conf->user},
	};
	rdma_qp_attr_defaults(qp, &qp->attr);
}

/* *number is the one chosen, or 0. Counting on keeps a stale number unused for long. */
static int
number_reserve(struct rte_rdma_worker *worker, uint32_t *number)
{
	struct rte_rdma_dev *dev = worker->dev;
	const uint32_t chosen = *number;

	for (uint32_t i = 0; i <= QP_NUM_MASK; i++) {
		int ret;

		*number = chosen;
		ret = dev->ops->qp_num_claim != NULL ? dev->ops->qp_num_claim(worker, number) : 0;
		if (ret != 0)
			return ret;
		if (*number == 0)
			*number = __atomic_fetch_add(&dev->priv->next_qp_num, 1, __ATOMIC_RELAXED) &
				  QP_NUM_MASK;
		if (*number < RDMA_QP_NUM_MIN || *number > RDMA_QP_NUM_MAX)
			continue;
		ret = rdma_table_reserve(dev, &dev->qps, *number, true);
		if (ret != -EEXIST)
			return ret;
		if (chosen != 0)
			return RDMA_REFUSE(dev, EEXIST, "another QP has the number %#x", chosen);
	}
	return RDMA_REFUSE(dev, ENOSPC, "every QP number is taken");
}

/* For a driver's number a placeholder makes room first, as undoing qp_create can fail. */
static int
create_with_number(struct rte_rdma_dev *dev, struct rte_rdma_qp *qp,
		   const struct rte_rdma_qp_conf *conf)
{
	const bool is_ours = (dev->info.capabilities & RTE_RDMA_CAPA_CHOOSE_NUMBERS) != 0;
	int ret = is_ours ? number_reserve(qp->worker, &qp->qp_num) :
			    rdma_table_reserve(dev, &dev->qps, 0, false);

	if (ret != 0)
		return ret;
	ret = dev->ops->qp_create(qp, conf);
	if (ret != 0)
		rdma_table_remove(dev, &dev->qps, is_ours ? qp->qp_num : 0, NULL);
	else if (!is_ours)
		rdma_table_renumber(dev, &dev->qps, 0, qp->qp_num);
	return ret;
}

static void
parents_each(const struct rte_rdma_qp *qp, void (*fn)(void *object))
{
	fn(qp->srq);
	fn(qp->recv_cq);
	fn(qp->send_cq);
	fn(qp->pd);
	fn(qp->worker);
}

static size_t
size_of(const struct rte_rdma_dev_ops *ops, const struct rte_rdma_qp_conf *conf)
{
	return RTE_MAX(ops->qp_size, sizeof(struct rte_rdma_qp)) +
	       (ops->qp_extra_size != NULL ? ops->qp_extra_size(conf) : 0);
}

struct rte_rdma_qp *
rte_rdma_qp_create_sized(struct rte_rdma_worker *worker, const struct rte_rdma_qp_conf *conf,
			 size_t size)
{
	struct rte_rdma_qp_conf ours;
	struct rte_rdma_dev *dev;
	struct rte_rdma_qp *qp;
	int ret;

	if (worker == NULL || conf == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "a QP needs a worker and a conf"));
	dev = worker->dev;
	ret = conf_read(worker, &ours, conf, size);
	if (ret != 0)
		return rdma_fail(ret);
	qp = rdma_object_alloc_in(dev, rdma_context_of(ours.pd), &rdma_qp_kind,
				  size_of(dev->ops, &ours), worker->conf.socket_id);
	if (qp == NULL)
		return NULL;
	qp_init(qp, worker, &ours);
	ret = create_with_number(dev, qp, &ours);
	if (ret != 0)
		return rdma_object_abandon(qp, ret);
	rdma_guard_qp(qp);
	parents_each(qp, rdma_object_ref);
	rdma_object_track(qp);
	rdma_table_replace(dev, &dev->qps, qp->qp_num, NULL, qp);
	return qp;
}

int
rte_rdma_qp_destroy(struct rte_rdma_qp *qp)
{
	struct rte_rdma_dev *dev;
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	dev = qp->worker->dev;
	ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	/* Hidden first, so that once the driver has been to the worker no packet finds the QP. */
	rdma_table_replace(dev, &dev->qps, qp->qp_num, qp, NULL);
	ret = dev->ops->qp_destroy != NULL ? dev->ops->qp_destroy(qp) : 0;
	if (ret != 0) {
		rdma_table_replace(dev, &dev->qps, qp->qp_num, NULL, qp);
		rdma_object_unclaim(qp);
		return ret;
	}
	rdma_qp_leave_all(qp);
	rdma_table_remove(dev, &dev->qps, qp->qp_num, NULL);
	parents_each(qp, rdma_object_unref);
	rdma_object_retire(qp);
	return 0;
}

uint32_t
rte_rdma_qp_num(const struct rte_rdma_qp *qp)
{
	return qp->qp_num;
}

struct rte_rdma_qp *
rte_rdma_qp_lookup(int16_t dev_id, uint32_t qp_num)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_qp *qp;

	if (dev == NULL)
		return NULL;
	/* The caller is no RCU reader, so the lock must keep the table in memory. */
	rdma_dev_lock(dev);
	qp = rte_rdma_pmd_qp_find(dev, qp_num);
	rdma_dev_unlock(dev);
	return qp != NULL ? qp : rdma_fail(-ENOENT);
}
