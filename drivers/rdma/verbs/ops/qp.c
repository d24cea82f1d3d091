/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys queue pairs, and keeps the table that finds them by number. */

#include <rte_rdmadev_pmd_number.h>

#include "cm/manager.h"
#include "ops/direct.h"
#include "ops/operations.h"
#include "ops/reset.h"
#include "ops/staging.h"

/* Any one QP of an SRQ may take all its receives. */
static void
unbook_cqs(struct verbs_qp *qp)
{
	if (qp->recv_hw_cq != NULL)
		verbs_cq_unbook(verbs_cq_of(qp->base.recv_cq), qp->recv_hw_cq, qp->rq->queue.depth);
	if (qp->send_hw_cq != NULL)
		verbs_cq_unbook(verbs_cq_of(qp->base.send_cq), qp->send_hw_cq,
				verbs_qp_device_depth(qp));
}

static int
book_cqs(struct verbs_qp *qp)
{
	int ret = 0;

	qp->send_hw_cq =
		verbs_cq_book(verbs_cq_of(qp->base.send_cq), verbs_qp_device_depth(qp), &ret);
	if (ret == 0)
		qp->recv_hw_cq = verbs_cq_book_recvs(qp, &ret);
	return ret;
}

/* A pool's own memory outlives the QP, and is in no region that the application could revoke. */
static bool
cpu_may_fill_buffers(const struct verbs_qp *qp)
{
	const struct rte_rdma_pd *pd = qp->base.srq != NULL ? qp->base.srq->pd : qp->base.pd;
	struct rte_mempool *pool = qp->rq->pool;

	return pool != NULL && (pd->flags & RTE_RDMA_PD_F_NO_AUTO_MAP) == 0 &&
	       (rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) == 0;
}

static int
create_device_qp(struct verbs_qp *qp, struct ibv_qp **made)
{
	static const enum ibv_qp_type types[] = {
		[RTE_RDMA_QP_RC] = IBV_QPT_RC,
		[RTE_RDMA_QP_UC] = IBV_QPT_UC,
		[RTE_RDMA_QP_UD] = IBV_QPT_UD,
	};
	struct verbs_worker *worker = qp->notice.worker;
	struct ibv_pd *pd = verbs_pd_of(qp->base.pd);
	struct ibv_qp_init_attr attr = {
		.qp_context = &qp->notice,
		.send_cq = qp->send_hw_cq->cq,
		.recv_cq = qp->recv_hw_cq->cq,
		.srq = qp->rq->srq,
		.cap =
			{
				.max_send_wr = verbs_qp_device_depth(qp),
				.max_recv_wr = qp->own_rq.queue.depth,
				.max_send_sge = qp->sq.max_sges,
				.max_recv_sge = qp->rq->srq != NULL ? 0 : qp->own_rq.queue.max_sges,
				.max_inline_data = qp->staging != NULL ? 0 : qp->base.max_inline,
			},
		.qp_type = types[qp->base.type],
	};

	if (qp->qp == NULL)
		qp->parent = verbs_parent_domain(worker, pd);
	pd = qp->parent != NULL ? qp->parent : pd;
	*made = cpu_may_fill_buffers(qp) ? ibv_create_qp(pd, &attr) :
					   verbs_direct_qp_create(pd, &attr);
	if (*made == NULL && errno == EINVAL)
		return VERBS_REFUSE(EINVAL, worker->dev->base.name,
				    "cannot create a QP: send_depth %u, max_send_sges %u and "
				    "max_inline %u may not fit the NIC's ring together; lower one",
				    qp->sq.depth, qp->base.max_send_sges, qp->base.max_inline);
	return *made != NULL ? 0 : verbs_fail(worker->dev, "create a QP", errno);
}

static int
take_device_qp(struct verbs_qp *qp, struct ibv_qp *made)
{
	const struct verbs_data_path *path = qp->notice.worker->dev->path;

	qp->qp = made;
	qp->base.qp_num = made->qp_num;
	return path->qp_adopt != NULL ? path->qp_adopt(qp) : 0;
}

static void
free_parts(struct verbs_qp *qp)
{
	if (qp->parent != NULL)
		ibv_dealloc_pd(qp->parent);
	unbook_cqs(qp);
	verbs_staging_free(qp);
	verbs_rq_free(&qp->own_rq);
	verbs_queue_free(&qp->sq);
}

static void
link_qp(struct verbs_worker *worker, struct verbs_qp *qp)
{
	struct verbs_qp **bucket = verbs_qp_bucket(worker, qp->base.qp_num);

	qp->next_in_bucket = *bucket;
	*bucket = qp;
}

/* With no memory for more buckets, the chains just get longer. */
static void
double_buckets(struct verbs_worker *worker)
{
	uint32_t nb_old = worker->qp_mask + 1;
	struct verbs_qp **buckets = calloc((size_t)2 * nb_old, sizeof(void *));
	struct verbs_qp **old = worker->qps;

	if (buckets == NULL)
		return;
	worker->qps = buckets;
	worker->qp_mask = 2 * nb_old - 1;
	for (uint32_t i = 0; i < nb_old; i++) {
		for (struct verbs_qp *qp = old[i], *next; qp != NULL; qp = next) {
			next = qp->next_in_bucket;
			link_qp(worker, qp);
		}
	}
	free(old);
}

static void
unlink_qp(struct verbs_worker *worker, struct verbs_qp *qp)
{
	struct verbs_qp **link = verbs_qp_bucket(worker, qp->base.qp_num);

	while (*link != qp)
		link = &(*link)->next_in_bucket;
	*link = qp->next_in_bucket;
	worker->nb_qps--;
}

static int
adopt(void *arg)
{
	struct verbs_qp *qp = arg;
	struct verbs_worker *worker = qp->notice.worker;

	if (++worker->nb_qps > worker->qp_mask)
		double_buckets(worker);
	link_qp(worker, qp);
	/* Its CQs may have gained one of the device's. */
	verbs_qp_leave_fast_path(qp);
	verbs_cq_set_unwatched(verbs_cq_of(qp->base.send_cq), true);
	verbs_cq_set_unwatched(verbs_cq_of(qp->base.recv_cq), true);
	return 0;
}

int
verbs_qp_create(struct rte_rdma_qp *base, const struct rte_rdma_qp_conf *conf)
{
	static const struct rte_rdma_send_wr signalled = {.flags = RTE_RDMA_WR_F_SIGNAL};
	struct verbs_worker *worker = verbs_worker_of(base->worker);
	const struct verbs_data_path *path = worker->dev->path;
	struct verbs_qp *qp = verbs_qp_of(base);
	struct ibv_qp *made;
	int ret;

	if (base->srq != NULL && base->srq->pd != base->pd &&
	    !rte_rdma_pmd_qp_can(base, RTE_RDMA_CAPA_SRQ_ANY_DOMAIN))
		return VERBS_REFUSE(ENOTSUP, worker->dev->base.name,
				    "a QP must be in the domain of its SRQ on this device");
	base->fp = path->qp_fp;
	if (!base->takes_recvs)
		base->fp.post_recv = verbs_post_recv;
	if ((base->flags & RTE_RDMA_QP_F_SIGNAL_ALL) != 0)
		qp->forced_kind = verbs_kind_of(&signalled);
	verbs_recipes_forget(qp);
	qp->notice = (struct verbs_notice){.worker = worker, .handle = verbs_qp_take_notice};
	qp->own_rq = (struct verbs_rq){
		.worker = worker,
		.qp = qp,
		.pool = conf->recv_pool,
		.max_pieces = base->max_recv_sges,
	};
	qp->rq = base->srq != NULL ? &verbs_srq_of(base->srq)->rq : &qp->own_rq;
	ret = verbs_rq_init(&qp->own_rq, base->pd, base->srq != NULL ? 0 : conf->recv_depth);
	if (ret != 0)
		return ret;
	ret = verbs_queue_init(&qp->sq, base->worker, base->pd, conf->send_depth, conf->send_depth,
			       base->max_send_sges);
	if (ret == 0 && worker->dev->lacks_inline)
		ret = verbs_staging_init(qp);
	if (ret == 0)
		ret = book_cqs(qp);
	if (ret == 0)
		ret = create_device_qp(qp, &made);
	if (ret == 0)
		ret = take_device_qp(qp, made);
	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(base->worker, adopt, qp);
	if (ret == 0)
		return 0;
	if (qp->qp != NULL)
		ibv_destroy_qp(qp->qp);
	free_parts(qp);
	return ret;
}

/* Once the device's QP is in RESET it adds no completion that could pass for a later QP's. */
static int
take_last_completions(struct verbs_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RESET};

	if (qp->device_state == RTE_RDMA_QP_RESET ||
	    ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE) != 0)
		return 0;
	qp->device_state = RTE_RDMA_QP_RESET;
	return verbs_qp_empty(qp);
}

static int
release(void *arg)
{
	struct verbs_qp *qp = arg;

	verbs_cm_drop(qp);
	unlink_qp(qp->notice.worker, qp);
	verbs_notice_close(&qp->notice);
	rte_rdma_pmd_qp_withdraw(&qp->base);
	return 0;
}

static int
check_no_windows(const struct verbs_qp *qp)
{
	unsigned int count;

	if (!qp->has_bound || rte_rdma_pmd_qp_can(&qp->base, RTE_RDMA_CAPA_MW_OUTLIVES_QP))
		return 0;
	count = verbs_mw_count_bound_through(&qp->base);
	if (count == 0)
		return 0;
	return VERBS_REFUSE(EBUSY, qp->base.worker->dev->name,
			    "%u windows are bound through QP %#x; invalidate or destroy them first",
			    count, qp->base.qp_num);
}

/* A bind that was flushed may have taken effect, and then keep the QP. */
static void
destroy_device_qp(const struct verbs_qp *qp, struct ibv_qp *native)
{
	int error;

	verbs_groups_detach(qp, native);
	error = ibv_destroy_qp(native);
	if (error == 0)
		return;
	verbs_fail(qp->notice.worker->dev, "destroy a QP", error);
	native->send_cq = NULL; /* The event thread no longer takes it for ours. */
}

struct replacement {
	struct verbs_qp *qp;
	struct ibv_qp *spare; /* The device's QP that is not in use. */
};

static int
swap_device_qps(void *arg)
{
	struct replacement *replacement = arg;
	struct verbs_qp *qp = replacement->qp;
	struct verbs_worker *worker = qp->notice.worker;
	struct ibv_qp *spent = qp->qp;
	int ret;

	unlink_qp(worker, qp);
	ret = take_device_qp(qp, replacement->spare);
	if (ret == 0) {
		replacement->spare = spent;
		qp->device_state = RTE_RDMA_QP_RESET;
	} else {
		take_device_qp(qp, spent);
	}
	adopt(qp);
	return ret;
}

/* The new one comes first, so that a failure leaves the QP as it was. */
static int
replace_device_qp(struct verbs_qp *qp)
{
	const uint32_t former_qp_num = qp->base.qp_num;
	struct replacement replacement = {qp};
	int ret = check_no_windows(qp);

	if (ret == 0)
		ret = verbs_qp_suspend_cqs(qp);
	if (ret != 0)
		return ret;
	ret = create_device_qp(qp, &replacement.spare);
	if (ret == 0) {
		ret = verbs_groups_attach(qp, replacement.spare);
		if (ret == 0)
			ret = rte_rdma_pmd_worker_call(qp->base.worker, swap_device_qps,
						       &replacement);
		destroy_device_qp(qp, replacement.spare);
	}
	verbs_qp_resume_cqs(qp);
	if (ret == 0)
		rte_rdma_pmd_qp_renumbered(&qp->base, former_qp_num);
	return ret;
}

int
verbs_qp_reset(struct verbs_qp *qp)
{
	if (qp->device_state != RTE_RDMA_QP_RESET && qp->notice.worker->dev->reset_spends_qps)
		return replace_device_qp(qp);
	return verbs_qp_reset_device(qp);
}

int
verbs_qp_destroy(struct rte_rdma_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	int ret = check_no_windows(qp);

	if (ret == 0)
		ret = verbs_qp_empty(qp);
	if (ret == 0 && qp->notice.worker->dev->path->leaves_completions)
		ret = take_last_completions(qp);
	if (ret == 0)
		ret = verbs_qp_suspend_cqs(qp);
	if (ret != 0)
		return ret;
	ret = rte_rdma_pmd_worker_call(base->worker, release, qp);
	if (ret == 0) {
		destroy_device_qp(qp, qp->qp);
		qp->qp = NULL;
	}
	verbs_qp_resume_cqs(qp);
	if (ret == 0)
		free_parts(qp);
	return ret;
}
