/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_CQ_H
#define VERBS_CQ_H

/*
 * A CQ is a ring of our completions, fed from the device's CQs. Those have room for every request
 * of their QPs, so they never overrun; when one is fully booked the next QP gets another.
 */

#include "base/worker.h"

#define VERBS_REAP_BURST 32U

struct verbs_hw_cq {
	struct verbs_hw_cq *next;
	struct verbs_cq *owner;
	struct ibv_cq *cq;
	struct ibv_pd *parent; /* Or NULL. */
	uint32_t free; /* Entries not booked. Under the device's lock. */
	uint32_t nb_events; /* Notifications that the event thread has read. */
	bool has_timestamps; /* Its entries take the general path, which alone reads them. */
};

enum verbs_arm {
	VERBS_UNARMED,
	VERBS_ARMED_SOLICITED,
	VERBS_ARMED,
};

struct verbs_cq {
	struct rte_rdma_cq base;
	struct verbs_hw_cq *fast_hw_cq; /* See verbs_cq_poll_fast(). */
	struct verbs_hw_cq *hw_cqs; /* It only grows, at its head. */
	struct verbs_hw_cq *turn; /* To be polled first; NULL for the head. */
	struct rte_rdma_completion *ring; /* On the libc heap, so that the worker can grow it. */
	uint32_t capacity; /* A power of two, above depth. */
	uint32_t depth;
	uint32_t head;
	uint32_t tail;
	uint32_t head_when_armed;
	/* Destroying or resetting a QP rewrites the device's CQ, which may have no lock. */
	uint32_t nb_suspensions;
	uint8_t arm; /* enum verbs_arm: what the application waits for. */
	bool overrun;
	bool polled; /* By the application, since the worker last looked. */
	bool is_unwatched;
	TAILQ_ENTRY(verbs_cq) link;
	TAILQ_ENTRY(verbs_cq) unwatched_link;
	struct verbs_notice notice;
};

static inline struct verbs_cq *
verbs_cq_of(struct rte_rdma_cq *base)
{
	return container_of(base, struct verbs_cq, base);
}

static inline struct verbs_hw_cq *
verbs_cq_first_hw(const struct verbs_cq *cq)
{
	/* Pairs with verbs_cq_book(), which shows one once it is whole. */
	return __atomic_load_n(&cq->hw_cqs, __ATOMIC_ACQUIRE);
}

/* `parent` may be NULL; with no `hw_cq` it raises no events. Returns NULL with errno set. */
struct ibv_cq *verbs_device_cq_create(struct verbs_dev *dev, struct ibv_pd *parent,
				      uint32_t nb_entries, struct verbs_hw_cq *hw_cq);

/* The rest runs as the worker, or on its holder's thread. */

static inline uint32_t
verbs_cq_count(const struct verbs_cq *cq)
{
	return cq->head - cq->tail;
}

static inline void
verbs_cq_raise(struct verbs_cq *cq, enum rte_rdma_event_type type)
{
	rte_rdma_pmd_event_raise(cq->base.worker, &cq->base.events, type, 0);
}

/* The acquire pairs with verbs_qp_resume_cqs(). */
static inline bool
verbs_cq_is_suspended(const struct verbs_cq *cq)
{
	return __atomic_load_n(&cq->nb_suspensions, __ATOMIC_ACQUIRE) != 0;
}

bool verbs_cq_ring_resize(struct verbs_cq *cq, uint32_t capacity);
/* Is it neither full nor suspended? */
bool verbs_cq_can_reap(struct verbs_cq *cq, bool force);
/* How many completions may be added. With `force`, the ring grows so that `wanted` may. */
uint32_t verbs_cq_room(struct verbs_cq *cq, uint32_t wanted, bool force);

static inline struct rte_rdma_completion *
verbs_cq_next(struct verbs_cq *cq)
{
	return &cq->ring[cq->head & (cq->capacity - 1)];
}

void verbs_cq_commit(struct verbs_cq *cq);

/* After adding without force: tell the application if the ring is over its depth. */
void verbs_cq_note_overrun(struct verbs_cq *cq);

#endif /* VERBS_CQ_H */
