/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_FAST_POST_H
#define VERBS_FAST_POST_H

/*
 * The fast path of a post. It takes requests of one buffer, which is not empty and has one key. The
 * first of a burst is checked, and the others are only compared with it: they may differ in
 * addresses, lengths and the like. Any other request, and a wrong one, takes the general path.
 */

#include "base/requests.h"

/* A struct ibv_sge, in a register. */
typedef uint32_t verbs_piece __attribute__((vector_size(sizeof(struct ibv_sge))));
#define VERBS_PIECE_LKEY 3

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a request's buffer is copied as an ibv_sge");

struct verbs_fast_post {
	struct rte_rdma_pmd_span span;
	struct verbs_record *record; /* The next. */
	uint32_t limit; /* The most requests. */
	uint32_t record_kind;
	uint64_t pattern; /* The fields that each request must share with the first. */
};

/* The acquire pairs with the map's writer, which counts a change once it is made. */
static __rte_always_inline uint32_t
verbs_map_version(const struct verbs_queue *queue)
{
	return __atomic_load_n(&queue->pd->map_version, __ATOMIC_ACQUIRE);
}

/* A span from `addr` on. It is empty if that is not DPDK's memory. */
static __rte_always_inline struct rte_rdma_pmd_span
verbs_span_find(struct verbs_queue *queue, const void *addr, uint32_t lkey)
{
	struct rte_rdma_pmd_span *span = &queue->last_span;
	uint32_t version;

	/* The device checks the caller's own key, so any span around the buffer will do. */
	if (lkey != 0)
		return (struct rte_rdma_pmd_span){(uintptr_t)addr + queue->max_span / 2,
						  queue->max_span, lkey};
	version = verbs_map_version(queue);
	if (unlikely(version != queue->map_version || !rte_rdma_pmd_span_has(span, addr))) {
		rte_rdma_pmd_span_find(span, queue->pd, addr, queue->max_span);
		queue->map_version = version;
	}
	return *span;
}

/* `buffer` is where a request's address, length and key start. */
static __rte_always_inline verbs_piece
verbs_fast_record(struct verbs_record *record, uint64_t user, const void *buffer, uint32_t lkey,
		  uint32_t kind)
{
	verbs_piece piece;

	memcpy(&piece, buffer, sizeof(piece));
	piece[VERBS_PIECE_LKEY] = lkey;
	memcpy(&record->piece, &piece, sizeof(piece));
	record->user = user;
	record->kind = kind;
	return piece;
}

/* Returns how to encode the requests, or NULL if the first takes the general path. */
static __rte_always_inline const struct verbs_recipe *
verbs_fast_send_start(struct verbs_fast_post *fast, struct verbs_qp *qp,
		      const struct rte_rdma_send_wr *wrs, uint32_t nb_wrs)
{
	uint32_t kind = verbs_kind_of(wrs);
	const struct verbs_recipe *recipe = &qp->recipes[verbs_recipe_slot(kind)];

	if (unlikely(recipe->kind != kind))
		return NULL;
	fast->span = verbs_span_find(&qp->sq, wrs->addr, wrs->lkey);
	fast->record = verbs_record_at(&qp->sq, qp->sq.taken);
	fast->limit = verbs_queue_contiguous_room(&qp->sq, nb_wrs);
	fast->record_kind = kind | qp->forced_kind;
	fast->pattern = rte_rdma_pmd_send_pattern(wrs, 0);
	return recipe;
}

static __rte_always_inline bool
verbs_fast_send_admits(const struct verbs_fast_post *fast, const struct rte_rdma_send_wr *wr)
{
	return rte_rdma_pmd_send_matches(wr, fast->pattern, 0) &&
	       rte_rdma_pmd_span_holds(&fast->span, wr->addr, wr->length);
}

/* The caller counts the requests as taken after its loop. */
static __rte_always_inline verbs_piece
verbs_fast_send_take(struct verbs_fast_post *fast, const struct rte_rdma_send_wr *wr)
{
	return verbs_fast_record(fast->record++, wr->user,
				 (const char *)wr + offsetof(struct rte_rdma_send_wr, addr),
				 fast->span.lkey, fast->record_kind);
}

/* The key of a buffer that needs no lookup, on a queue that has room for it. */
static __rte_always_inline bool
verbs_queue_admits(const struct verbs_queue *queue, const void *addr, uint32_t length,
		   uint32_t *lkey)
{
	if (unlikely(verbs_queue_room(queue) == 0))
		return false;
	if (*lkey != 0)
		return length - 1 < queue->max_span;
	*lkey = queue->last_span.lkey;
	return likely(verbs_map_version(queue) == queue->map_version) &&
	       rte_rdma_pmd_span_holds(&queue->last_span, addr, length);
}

/*
 * Programs often post one request at a time, and starting a loop would cost more than that one.
 * Returns how to encode it, or NULL if it was not taken.
 */
static __rte_always_inline const struct verbs_recipe *
verbs_fast_send_take_one(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr,
			 struct verbs_record **record, verbs_piece *piece)
{
	uint32_t kind = verbs_kind_of(wr);
	const struct verbs_recipe *recipe = &qp->recipes[verbs_recipe_slot(kind)];
	uint32_t lkey = wr->lkey;

	if (unlikely(recipe->kind != kind || wr->remote_qp_num != 0 ||
		     !verbs_queue_admits(&qp->sq, wr->addr, wr->length, &lkey)))
		return NULL;
	*record = verbs_record_at(&qp->sq, qp->sq.taken++);
	*piece = verbs_fast_record(*record, wr->user,
				   (const char *)wr + offsetof(struct rte_rdma_send_wr, addr), lkey,
				   kind | qp->forced_kind);
	return recipe;
}

/* Record one buffer of inline data. Returns how to encode it, or NULL if it was not taken. */
static __rte_always_inline const struct verbs_recipe *
verbs_fast_send_take_inline(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr)
{
	uint32_t kind = verbs_kind_of(wr);
	const struct verbs_recipe *recipe = &qp->inline_recipes[verbs_recipe_slot(kind)];

	if (recipe->kind != kind || wr->remote_qp_num != 0 || wr->addr == NULL ||
	    wr->length - 1 >= qp->base.max_inline || verbs_queue_room(&qp->sq) == 0)
		return NULL;
	verbs_fast_record(verbs_record_at(&qp->sq, qp->sq.taken++), wr->user,
			  (const char *)wr + offsetof(struct rte_rdma_send_wr, addr), 0,
			  kind | qp->forced_kind);
	return recipe;
}

/* Receives are posted as they come in these states. */
static __rte_always_inline bool
verbs_qp_is_working(const struct verbs_qp *qp)
{
	return qp->base.state >= RTE_RDMA_QP_INIT && qp->base.state <= RTE_RDMA_QP_RTS;
}

static __rte_always_inline bool
verbs_recv_has_one_buffer(const struct rte_rdma_recv_wr *wr)
{
	uint64_t rest;

	memcpy(&rest, (const char *)wr + offsetof(struct rte_rdma_recv_wr, reserved0), 8);
	return likely(rest == 0);
}

/* On a QP's own queue, and for at least one request. */
static __rte_always_inline void
verbs_fast_recv_start(struct verbs_fast_post *fast, struct verbs_queue *queue,
		      const struct rte_rdma_recv_wr *wrs, uint32_t nb_wrs)
{
	fast->span = verbs_span_find(queue, wrs->addr, wrs->lkey);
	fast->record = verbs_record_at(queue, queue->taken);
	fast->limit = verbs_queue_contiguous_room(queue, nb_wrs);
	fast->pattern = wrs->lkey;
}

static __rte_always_inline bool
verbs_fast_recv_admits(const struct verbs_fast_post *fast, const struct rte_rdma_recv_wr *wr)
{
	return verbs_recv_has_one_buffer(wr) && likely(wr->lkey == (uint32_t)fast->pattern) &&
	       rte_rdma_pmd_span_holds(&fast->span, wr->addr, wr->length);
}

static __rte_always_inline verbs_piece
verbs_fast_recv_record(struct verbs_record *record, const struct rte_rdma_recv_wr *wr,
		       uint32_t lkey)
{
	return verbs_fast_record(record, wr->user,
				 (const char *)wr + offsetof(struct rte_rdma_recv_wr, addr), lkey,
				 0);
}

#endif /* VERBS_FAST_POST_H */
