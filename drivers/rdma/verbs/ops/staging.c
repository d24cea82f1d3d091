/* SPDX-License-Identifier: BSD-3-Clause */

/* Stages inline data. Each record of the send queue has a slot. */

#include "ops/staging.h"
#include "base/memory.h"

#define MAX_CHAIN 32U

static void
gather(uint8_t *slot, const struct rte_rdma_send_wr *wr)
{
	if (wr->nb_sges == 0 && wr->length != 0)
		memcpy(slot, wr->addr, wr->length);
	for (uint8_t i = 0; i < wr->nb_sges; slot += wr->sges[i++].length)
		if (wr->sges[i].length != 0)
			memcpy(slot, wr->sges[i].addr, wr->sges[i].length);
}

/* `place` counts from the queue's next record. What the data path will refuse stays as it is. */
static void
stage(const struct verbs_qp *qp, struct rte_rdma_send_wr *wr, uint32_t place)
{
	const size_t index = (qp->sq.taken + place) & qp->sq.mask;
	uint8_t *slot = RTE_PTR_ADD(qp->staging->addr, index * qp->base.max_inline);
	uint32_t length;

	if ((wr->flags & RTE_RDMA_WR_F_INLINE) == 0 || place >= verbs_queue_room(&qp->sq) ||
	    rte_rdma_pmd_send_check(&qp->base, wr, &length) != 0)
		return;
	gather(slot, wr);
	wr->addr = slot;
	wr->length = length;
	wr->lkey = qp->staging->lkey;
	wr->nb_sges = 0;
	wr->flags &= ~RTE_RDMA_WR_F_INLINE;
}

static uint16_t
post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	const struct verbs_qp *qp = verbs_qp_of(base);
	uint16_t nb_posted = 0;
	uint16_t count, nb_taken;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	do {
		struct rte_rdma_send_wr chain[MAX_CHAIN];

		count = (uint16_t)RTE_MIN((uint32_t)(nb_wrs - nb_posted), MAX_CHAIN);
		for (uint16_t i = 0; i < count; i++) {
			chain[i] = wrs[nb_posted + i];
			stage(qp, &chain[i], i);
		}
		nb_taken = qp->notice.worker->dev->path->qp_fp.post_send(base, chain, count);
		nb_posted += nb_taken;
	} while (nb_taken == count && nb_posted != nb_wrs);
	return nb_posted;
}

int
verbs_staging_init(struct verbs_qp *qp)
{
	const size_t size = (size_t)(qp->sq.mask + 1) * qp->base.max_inline;
	void *slots = verbs_alloc_on_node(size, qp->base.worker->conf.socket_id);
	int ret;

	qp->base.fp.post_send = post_send;
	if (slots != NULL)
		qp->staging = ibv_reg_mr(verbs_pd_of(qp->base.pd), slots, size, 0);
	if (qp->staging != NULL)
		return 0;
	ret = verbs_fail(qp->notice.worker->dev, "make room for a QP's inline data", errno);
	verbs_free_on_node(slots);
	return ret;
}

void
verbs_staging_free(struct verbs_qp *qp)
{
	void *slots;

	if (qp->staging == NULL)
		return;
	slots = qp->staging->addr;
	ibv_dereg_mr(qp->staging);
	verbs_free_on_node(slots);
}
