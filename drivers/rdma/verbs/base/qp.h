/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_QP_H
#define VERBS_QP_H

/* Queue pairs. */

#include "base/rq.h"

#define VERBS_NB_RECIPES 16U

typedef uint32_t verbs_code __attribute__((vector_size(16), aligned(4)));

/* For the fast path: a kind of request that has passed all checks, and the data path's code. */
struct verbs_recipe {
	uint32_t kind;
	verbs_code code;
};

struct verbs_qp {
	struct rte_rdma_qp base;
	struct ibv_qp *qp;
	struct verbs_queue sq;
	struct verbs_rq own_rq; /* Of depth 0 on an SRQ. */
	struct verbs_rq *rq;
	struct verbs_qp *next_in_bucket;
	uint64_t heard_at; /* The worker's time when the peer last showed life, or 0. */
	uint32_t forced_kind; /* The flags that every request gets. */
	/* Only a QP in RTS has any. */
	struct verbs_recipe recipes[VERBS_NB_RECIPES];
	struct verbs_recipe inline_recipes[VERBS_NB_RECIPES];

	/* For finding a dead peer. */
	struct verbs_timer watch; /* Set while it has an open connection. */
	uint64_t probed_at;
	bool is_probing;
	bool ran_out_of_retries;

	/* In state ERR. */
	TAILQ_ENTRY(verbs_qp) failing_link;
	uint64_t give_up_cycles; /* When to stop waiting for the device's flushes. */
	bool is_failing;
	bool was_refused; /* The device would not take the send request at sq.posted. */
	bool owes_event; /* It failed by itself, and the cause is not yet known. */
	bool awaits_last_wqe;
	bool stopped_by_cm; /* The CM thread sets it: flushes are then no failure. */

	/* The rest is for control calls. */
	bool has_bound; /* A bind was posted to it. */
	uint8_t device_state; /* enum rte_rdma_qp_state, as far as they have taken it. */
	struct ibv_pd *parent; /* Or NULL. */
	struct verbs_hw_cq *send_hw_cq;
	struct verbs_hw_cq *recv_hw_cq;
	struct verbs_notice notice;
	struct ibv_mr *staging; /* See ops/staging.h. Or NULL. */
};

static inline struct verbs_qp *
verbs_qp_of(struct rte_rdma_qp *base)
{
	return container_of(base, struct verbs_qp, base);
}

/* These run as the worker, or on its holder's thread. */

static inline struct verbs_qp **
verbs_qp_bucket(const struct verbs_worker *worker, uint32_t qp_num)
{
	return &worker->qps[(qp_num * 0x9e3779b1U >> 8) & worker->qp_mask];
}

static inline struct verbs_qp *
verbs_qp_find(const struct verbs_worker *worker, uint32_t qp_num)
{
	struct verbs_qp *qp = *verbs_qp_bucket(worker, qp_num);

	while (qp != NULL && qp->base.qp_num != qp_num)
		qp = qp->next_in_bucket;
	return qp;
}

static inline void
verbs_qp_hear(struct verbs_qp *qp, const struct verbs_worker *worker)
{
	__atomic_store_n(&qp->heard_at, worker->now, __ATOMIC_RELAXED); /* The CM thread looks. */
}

/* A probe has a place of its own in the device's send queue. */
static inline uint32_t
verbs_qp_device_depth(const struct verbs_qp *qp)
{
	return qp->sq.depth + (qp->base.type == RTE_RDMA_QP_RC);
}

static inline void
verbs_qp_leave_fast_path(const struct verbs_qp *qp)
{
	verbs_cq_of(qp->base.send_cq)->fast_hw_cq = NULL;
	verbs_cq_of(qp->base.recv_cq)->fast_hw_cq = NULL;
}

/* A request's opcode, number of pieces and flags, laid out as in a record. */
static inline uint32_t
verbs_kind_of(const struct rte_rdma_send_wr *wr)
{
	uint32_t kind;

	memcpy(&kind, (const char *)wr + offsetof(struct rte_rdma_send_wr, opcode), sizeof(kind));
	return kind;
}

/* It gathers two bits of the opcode and the first two flags. */
static inline uint32_t
verbs_recipe_slot(uint32_t kind)
{
#if RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN
	return kind * (1U << 28 | 1U << 14) >> 28;
#else
	return kind * (1U << 4 | 1U << 30) >> 28;
#endif
}

/* After a request was taken in that many pieces: the fast path's recipe to fill, or NULL. */
static inline struct verbs_recipe *
verbs_recipe_learn(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr, uint32_t nb_pieces)
{
	struct verbs_recipe *recipe =
		(wr->flags & RTE_RDMA_WR_F_INLINE) != 0 ? qp->inline_recipes : qp->recipes;

	if (nb_pieces != 1 || wr->nb_sges != 0 ||
	    !rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_MESSAGE) ||
	    (wr->flags & (RTE_RDMA_WR_F_MBUF | RTE_RDMA_WR_F_INVALIDATE)) != 0 ||
	    qp->base.type == RTE_RDMA_QP_UD || qp->base.state != RTE_RDMA_QP_RTS)
		return NULL;
	/* A recipe does not tell requests with a key from those without. */
	if (wr->opcode == RTE_RDMA_OP_READ &&
	    !rte_rdma_pmd_qp_can(&qp->base, RTE_RDMA_CAPA_KEYLESS_READ))
		return NULL;
	recipe += verbs_recipe_slot(verbs_kind_of(wr));
	recipe->kind = verbs_kind_of(wr);
	return recipe;
}

/* Not every device knows what the top bit asks for. */
static inline uint32_t
verbs_qkey_of(const struct verbs_qp *qp, const struct rte_rdma_send_wr *wr)
{
	return wr->remote_qkey >> 31 != 0 ? qp->base.attr.qkey : wr->remote_qkey;
}

void verbs_recipes_forget(struct verbs_qp *qp);

/* Go to ERR by the application's wish. The caller tells the device. */
void verbs_qp_stop(struct verbs_qp *qp);
/* Go to ERR by ourselves. RTE_RDMA_FLUSHED stands for a cause that may yet be told. */
__rte_internal void verbs_qp_fail(struct verbs_qp *qp, enum rte_rdma_status status);
/* Raise the event that it owes, if any. */
void verbs_qp_report(struct verbs_qp *qp, enum rte_rdma_status status);
__rte_internal void verbs_qp_enlist_failing(struct verbs_qp *qp);
/* For a completion of the send queue that has no record. */
__rte_internal void verbs_probe_complete(struct verbs_qp *qp, enum rte_rdma_status status);
void verbs_qp_take_notice(struct verbs_notice *notice, uint32_t events);

#endif /* VERBS_QP_H */
