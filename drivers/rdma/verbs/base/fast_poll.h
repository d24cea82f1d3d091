/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_FAST_POLL_H
#define VERBS_FAST_POLL_H

/* The fast path of a poll: successes that go to the caller's array, and not through the ring. */

#include "base/requests.h"

/* A record with one of these has more to give back than a completion. */
#define VERBS_RECORD_F_HOLDS (RTE_RDMA_WR_F_MBUF | VERBS_RECORD_F_WINDOW)

/* Returns how many completions it wrote; *stopped says that one needs the general path. */
typedef uint32_t (*verbs_take_fast_t)(struct verbs_hw_cq *hw_cq,
				      struct rte_rdma_completion *completions, uint32_t room,
				      bool *stopped);

/*
 * rte_rdma_cq_poll(), by the fast path if the CQ allows it. The device's CQs take turns at being
 * first. If there is just one, later polls go to cq->fast_hw_cq until the worker clears that.
 */
static __rte_always_inline uint16_t
verbs_cq_poll_fast(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room,
		   verbs_take_fast_t take_fast)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	struct verbs_hw_cq *head = verbs_cq_first_hw(cq);
	struct verbs_hw_cq *first = cq->turn != NULL ? cq->turn : head;
	struct verbs_hw_cq *hw_cq = first;
	bool stopped = false;
	uint32_t count = 0;

	if (unlikely(rte_rdma_pmd_forked || cq->head != cq->tail || cq->arm != VERBS_UNARMED ||
		     verbs_cq_is_suspended(cq)))
		return verbs_cq_poll(base, completions, room);
	cq->polled = true;
	if (unlikely(head == NULL))
		return 0;
	cq->turn = first->next;
	cq->fast_hw_cq = head->next == NULL && !head->has_timestamps ? head : NULL;
	do {
		if (unlikely(hw_cq->has_timestamps)) {
			stopped = true;
			break;
		}
		count += take_fast(hw_cq, completions + count, room - count, &stopped);
		hw_cq = hw_cq->next != NULL ? hw_cq->next : head;
	} while (hw_cq != first && count < room && !stopped);
	if (unlikely(stopped))
		count += verbs_cq_poll(base, completions + count, (uint16_t)(room - count));
	return (uint16_t)count;
}

/* What the completions of a QP share. Completions are written in whole vectors. */
struct verbs_stamp {
	uint64_t users __attribute__((vector_size(16)));
	verbs_code numbers;
};

static __rte_always_inline struct verbs_stamp
verbs_stamp_of(const struct verbs_qp *qp)
{
	return (struct verbs_stamp){{0, (uintptr_t)qp->base.events.user}, {0, 0, qp->base.qp_num}};
}

static __rte_always_inline void
verbs_completion_write(struct rte_rdma_completion *completion, struct verbs_stamp stamp,
		       uint64_t user, uint32_t length, uint8_t opcode)
{
	const verbs_code kind = {rte_cpu_to_le_32(opcode)};
	const verbs_code zero = {0};
	char *bytes = (char *)completion;

	stamp.users[0] = user;
	stamp.numbers[3] = length;
	memcpy(bytes, &stamp.users, sizeof(stamp.users));
	memcpy(bytes + offsetof(struct rte_rdma_completion, mbuf), &stamp.numbers, sizeof(kind));
	memcpy(bytes + offsetof(struct rte_rdma_completion, opcode), &kind, sizeof(kind));
	memcpy(bytes + offsetof(struct rte_rdma_completion, timestamp_ns), &zero, sizeof(zero));
}

static __rte_always_inline void
verbs_completion_start(struct rte_rdma_completion *completion, const struct verbs_qp *qp,
		       const struct verbs_record *record)
{
	verbs_completion_write(completion, verbs_stamp_of(qp), record->user, record->length,
			       record->opcode);
}

/* Is a completion all that its success gives back? */
static __rte_always_inline bool
verbs_send_ends_fast(const struct verbs_record *record)
{
	return likely((record->flags & (RTE_RDMA_WR_F_SIGNAL | VERBS_RECORD_F_HOLDS)) ==
		      RTE_RDMA_WR_F_SIGNAL);
}

/*
 * The requests that come next on a queue, for as long as their records lie side by side. A
 * data path matches completions with them in a tight loop, and then calls verbs_fast_poll_end().
 */
struct verbs_fast_poll {
	const struct verbs_record *first;
	const struct verbs_record *next;
	const struct verbs_record *end;
};

static __rte_always_inline struct verbs_fast_poll
verbs_fast_poll_start(const struct verbs_queue *queue, uint32_t limit)
{
	const struct verbs_record *first = verbs_record_at(queue, queue->retired);

	limit = RTE_MIN(limit, queue->posted - queue->retired);
	limit = RTE_MIN(limit, (~queue->retired & queue->mask) + 1);
	return (struct verbs_fast_poll){first, first, first + limit};
}

/* Returns how many it retired. */
static __rte_always_inline uint32_t
verbs_fast_poll_end(struct verbs_queue *queue, const struct verbs_fast_poll *fast)
{
	uint32_t count = (uint32_t)(fast->next - fast->first);

	queue->retired += count;
	return count;
}

/* Do its receives finish in order, with nothing to tell of the sender or of gaps? */
static __rte_always_inline bool
verbs_qp_receives_fast(const struct verbs_qp *qp)
{
	return likely(qp->base.srq == NULL) && likely(qp->base.type == RTE_RDMA_QP_RC);
}

#endif /* VERBS_FAST_POLL_H */
