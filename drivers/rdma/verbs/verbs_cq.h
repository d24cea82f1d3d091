/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_CQ_H
#define VERBS_CQ_H

/*
 * A CQ is a ring of our completions, fed from the device's CQs. Those have room for every request
 * of their QPs, so they never overrun; when one is fully booked the next QP gets another.
 */

#include "verbs_worker.h"

#define VERBS_REAP_BURST 32U

struct verbs_hw_cq {
	struct verbs_hw_cq *next;
	struct verbs_cq *owner;
	struct ibv_cq *cq;
	struct ibv_pd *parent; /* Or NULL. */
	uint32_t free; /* Entries not booked. Under the device's lock. */
	uint32_t nb_events; /* Notifications that the event thread has read. */
};

enum verbs_arm {
	VERBS_UNARMED,
	VERBS_ARMED_SOLICITED,
	VERBS_ARMED,
};

struct verbs_cq {
	struct rte_rdma_cq base;
	struct verbs_hw_cq *shortcut; /* See verbs_cq_poll_direct(). */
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

/* Book entries in one of the device's CQs. Returns it; or NULL, logged, with *error set. */
struct verbs_hw_cq *verbs_cq_book(struct verbs_cq *cq, uint32_t nb_entries, int *error);
void verbs_cq_unbook(struct verbs_cq *cq, struct verbs_hw_cq *hw_cq, uint32_t nb_entries);

/* The rest runs as the worker, or on its holder's thread. */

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

/* rte_rdma_cq_poll(), by way of the ring. */
__rte_internal uint16_t verbs_cq_poll(struct rte_rdma_cq *base,
				      struct rte_rdma_completion *completions, uint16_t room);

/* Put it on the worker's list of those to watch before a sleep, or take it off. */
void verbs_cq_set_unwatched(struct verbs_cq *cq, bool unwatched);
/* Have the device wake the worker for the next completion. Returns how many had come. */
int verbs_cqs_watch(struct verbs_worker *worker);

/* Take all that the device has to say. Returns false if a full or suspended CQ is in the way. */
bool verbs_cq_reap_all(struct verbs_cq *cq, bool force);

/* verbs_complete.c: turn the device's completions into ours. Returns how many it took. */
int verbs_cq_reap(struct verbs_cq *cq, bool force);

/* Driver operations. */
int verbs_cq_create(struct rte_rdma_cq *base, const struct rte_rdma_cq_conf *conf);
int verbs_cq_destroy(struct rte_rdma_cq *base);
int verbs_cq_arm(struct rte_rdma_cq *base, uint32_t flags);

#endif /* VERBS_CQ_H */
