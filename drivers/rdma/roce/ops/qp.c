/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and changes QPs and address handles, and posts receives. */

#include <rte_errno.h>

#include <rte_rdmadev_pmd_io.h>
#include <rte_rdmadev_pmd_key.h>

#include "base/log.h"
#include "engine/conn.h"
#include "engine/poll.h"
#include "engine/schedule.h"
#include "link/ethernet/steering.h"
#include "ops/cq.h"
#include "ops/ops.h"
#include "ops/srq.h"

static uint16_t
post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(base);
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (unlikely(!rte_rdma_pmd_qp_takes_recvs(base))) {
		rte_errno = EINVAL;
		return 0;
	}
	count = roce_rq_post(&qp->transport.own_rq, base->pd, wrs, nb_wrs);
	roce_rq_publish(&qp->transport.own_rq);
	if (unlikely(base->state == RTE_RDMA_QP_ERR))
		roce_qp_activate(qp);
	return count;
}

/* A block is one range of memory. */
static uint16_t
post_blocks(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	uint16_t nb_blocks = 0, count;

	while (nb_blocks < nb_wrs && wrs[nb_blocks].nb_sges == 0 && wrs[nb_blocks].flags == 0)
		nb_blocks++;
	count = post_recv(base, wrs, nb_blocks);
	if (count == nb_blocks && count != nb_wrs)
		rte_errno = EINVAL;
	return count;
}

static struct roce_qp_queues
queues_of(const struct rte_rdma_qp_conf *conf)
{
	return (struct roce_qp_queues){
		.conf = conf,
		.send_cq = roce_cq_of(conf->send_cq),
		.recv_cq = roce_cq_of(conf->recv_cq),
		.srq = conf->srq != NULL ? roce_srq_of(conf->srq) : NULL,
	};
}

size_t
roce_dev_qp_extra_size(const struct rte_rdma_qp_conf *conf)
{
	const struct roce_qp_queues queues = queues_of(conf);

	return roce_qp_memory_size(&queues);
}

/* The worker first hears of a QP when it leaves RESET, so there is nothing to hand over here. */
int
roce_dev_qp_create(struct rte_rdma_qp *base, const struct rte_rdma_qp_conf *conf)
{
	const struct roce_qp_queues queues = queues_of(conf);
	struct roce_dev_qp *qp = roce_dev_qp_of(base);

	roce_qp_init(&qp->transport, &roce_worker_of(base->worker)->env, base->qp_num, &queues,
		     qp + 1);
	qp->timer.fire = roce_schedule_expire;
	base->fp = (struct rte_rdma_qp_fp){.post_send = roce_post_send, .post_recv = post_recv};
	if ((conf->flags & RTE_RDMA_QP_F_BLOCKS) != 0)
		base->fp.post_recv = post_blocks;
	qp->rules = roce_steering_add(&roce_dev_of(base->worker->dev)->port, base->qp_num,
				      base->worker->index);
	__atomic_fetch_add(&roce_worker_of(base->worker)->nb_qps, 1, __ATOMIC_RELAXED);
	return 0;
}

struct change {
	struct roce_dev_qp *qp;
	struct rte_rdma_qp_attr attr;
	enum rte_rdma_qp_state from;
	struct roce_route route;
	struct roce_cq_shortage shortage;
};

static int
flush(struct change *change)
{
	struct roce_dev_qp *qp = change->qp;
	struct roce_qp *transport = &qp->transport;
	struct roce_cq *cqs[] = {transport->send_cq, transport->recv_cq};
	struct rte_rdma_qp_attr attr = qp->base.attr;

	for (size_t i = 0; i < RTE_DIM(cqs); i++) {
		if (!roce_cq_fits(cqs[i], roce_qp_flush_size(transport, cqs[i]), &change->shortage))
			return -ENOBUFS;
	}
	attr.state = RTE_RDMA_QP_ERR;
	roce_qp_set_state(qp, &attr);
	roce_qp_flush(transport);
	return 0;
}

static void
reset(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	if (qp->base.conn != NULL)
		roce_conn_qp_detach(qp);
	roce_qp_set_state(qp, attr);
	roce_qp_unlist(qp);
	roce_timer_stop(&qp->timer);
	qp->tell_cm = false;
	qp->heard_at_ns = 0;
	rte_rdma_pmd_mw_unbind_all(&qp->base);
	qp->base.failure = RTE_RDMA_SUCCESS;
	roce_ledger_forget(&roce_worker_of(qp->base.worker)->ledger, &qp->ledger_ticket);
	rte_rdma_pmd_qp_withdraw(&qp->base);
}

static int
apply_change(void *arg)
{
	struct change *change = arg;
	struct roce_dev_qp *qp = change->qp;
	uint32_t to = change->attr.state;
	int ret;

	roce_worker_refresh(roce_worker_of(qp->base.worker));
	if (to != RTE_RDMA_QP_ERR && to != RTE_RDMA_QP_RESET) {
		if (qp->base.state != change->from)
			return -EINVAL;
		return roce_qp_apply(qp, &change->attr, &change->route);
	}
	ret = flush(change);
	if (ret == 0 && to == RTE_RDMA_QP_RESET)
		reset(qp, &change->attr);
	return ret;
}

int
roce_dev_qp_modify(struct rte_rdma_qp *base, enum rte_rdma_qp_state from,
		   const struct rte_rdma_qp_attr *attr)
{
	struct change change = {.qp = roce_dev_qp_of(base), .attr = *attr, .from = from};
	struct roce_dev *dev = roce_dev_of(base->worker->dev);
	int ret = 0;

	if (roce_qp_gets_route(change.qp, from, attr->state))
		ret = roce_dev_route(dev, &attr->path, &change.route);
	if (ret != 0)
		return ret;
	ret = roce_cq_call_growing(base->worker, apply_change, &change, &change.shortage);
	if (ret == -EINVAL)
		ROCE_LOG(ERR, dev->base.name, "QP %#x changed state during the call", base->qp_num);
	else if (ret == -ENOMEM && roce_qp_gets_route(change.qp, from, attr->state))
		ROCE_LOG(ERR, dev->base.name, "no memory for the path of QP %#x", base->qp_num);
	return ret;
}

int
roce_dev_qp_destroy(struct rte_rdma_qp *base)
{
	struct change change = {.qp = roce_dev_qp_of(base), .attr.state = RTE_RDMA_QP_RESET};
	int ret = roce_cq_call_growing(base->worker, apply_change, &change, &change.shortage);

	if (ret != 0)
		return ret;
	roce_steering_remove(&roce_dev_of(base->worker->dev)->port, change.qp->rules);
	__atomic_fetch_sub(&roce_worker_of(base->worker)->nb_qps, 1, __ATOMIC_RELAXED);
	return 0;
}

bool
roce_dev_qp_sends_done(struct rte_rdma_qp *base)
{
	const struct roce_sq *sq = &roce_dev_qp_of(base)->transport.sq;

	return sq->acked == sq->posted || base->state == RTE_RDMA_QP_ERR;
}

bool
roce_dev_qp_owes_answers(struct rte_rdma_qp *base)
{
	const struct roce_responder *responder = &roce_dev_qp_of(base)->transport.responder;

	return responder->ack_due || roce_responder_has_output(responder);
}

static bool
has_left(const struct roce_dev_qp *qp, const struct roce_cq *cq)
{
	return roce_qp_flush_size(&qp->transport, cq) == 0 &&
	       !rte_rdma_pmd_ring_holds(cq->ring, cq->capacity, cq->tail, cq->head, &qp->base);
}

bool
roce_dev_qp_wind_down(struct rte_rdma_qp *base)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(base);
	struct rte_rdma_qp_attr attr = base->attr;

	attr.state = RTE_RDMA_QP_ERR;
	if (base->state != RTE_RDMA_QP_ERR)
		roce_qp_apply(qp, &attr, NULL);
	return has_left(qp, qp->transport.send_cq) && has_left(qp, qp->transport.recv_cq);
}

int
roce_dev_ah_create(struct rte_rdma_ah *base, const struct rte_rdma_path *path)
{
	struct roce_dev_ah *ah = container_of(base, struct roce_dev_ah, base);
	struct roce_dev *dev = roce_dev_of(base->pd->dev);

	ah->serial = __atomic_add_fetch(&dev->nb_ahs_made, 1, __ATOMIC_RELAXED);
	ah->udp_source_port = path->udp_source_port;
	return roce_dev_route(dev, path, &ah->route);
}
