/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes, polls, arms and resizes completion queues. */

#include <rte_malloc.h>

#include "base/log.h"
#include "engine/schedule.h"
#include "ops/cq.h"

static __rte_always_inline void
resume_if_room(struct rte_rdma_cq *base)
{
	struct roce_cq *cq = roce_cq_of(base);

	if (unlikely(cq->overrun) && roce_cq_count(cq) < cq->depth) {
		cq->overrun = false;
		roce_schedule_resume(roce_worker_of(base->worker));
	}
}

static uint16_t
poll_cq(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	struct roce_cq *cq = roce_cq_of(base);
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	count = roce_cq_take(cq, completions, room);
	resume_if_room(base);
	return count;
}

static struct rte_rdma_completion *
make_ring(const struct rte_rdma_worker *worker, uint32_t capacity)
{
	struct rte_rdma_completion *ring =
		rte_malloc_socket("roce_cq", capacity * sizeof(*ring), 0, worker->conf.socket_id);

	if (ring == NULL)
		ROCE_LOG(ERR, worker->dev->name, "no memory for a CQ of %u entries", capacity);
	return ring;
}

int
roce_dev_cq_create(struct rte_rdma_cq *base, const struct rte_rdma_cq_conf *conf)
{
	struct roce_cq *cq = roce_cq_of(base);

	cq->env = &roce_worker_of(base->worker)->env;
	cq->depth = conf->depth;
	cq->capacity = rte_align32pow2(conf->depth);
	cq->ring = make_ring(base->worker, cq->capacity);
	base->fp.poll = poll_cq;
	return cq->ring != NULL ? 0 : -ENOMEM;
}

static int
withdraw(void *arg)
{
	struct rte_rdma_cq *base = arg;

	rte_rdma_pmd_event_withdraw(base->worker, &base->events);
	return 0;
}

int
roce_dev_cq_destroy(struct rte_rdma_cq *base)
{
	int ret = rte_rdma_pmd_worker_call(base->worker, withdraw, base);

	if (ret != 0)
		return ret;
	roce_cq_discard(roce_cq_of(base));
	rte_free(roce_cq_of(base)->ring);
	return 0;
}

int
roce_dev_cq_arm(struct rte_rdma_cq *base, uint32_t flags)
{
	struct roce_cq *cq = roce_cq_of(base);
	uint8_t arm =
		(flags & RTE_RDMA_ARM_F_SOLICITED) != 0 ? ROCE_CQ_ARMED_SOLICITED : ROCE_CQ_ARMED;

	/* Asking for less does not take back an earlier request for more. */
	cq->arm = RTE_MAX(cq->arm, arm);
	return 0;
}

bool
roce_cq_fits(struct roce_cq *cq, uint32_t nb_completions, struct roce_cq_shortage *shortage)
{
	uint32_t needed = roce_cq_count(cq) + nb_completions;

	*shortage = (struct roce_cq_shortage){cq, rte_align32pow2(needed)};
	return needed <= cq->capacity;
}

struct move {
	const struct roce_cq_shortage *shortage;
	struct rte_rdma_completion *ring; /* The new one, and then the one to free. */
};

static int
move_ring(void *arg)
{
	struct move *move = arg;
	struct roce_cq *cq = move->shortage->cq;

	/* Another thread may have made it longer meanwhile. */
	if (move->shortage->capacity > cq->capacity)
		move->ring = roce_cq_move(cq, move->ring, move->shortage->capacity);
	return 0;
}

int
roce_cq_call_growing(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn, void *arg,
		     const struct roce_cq_shortage *shortage)
{
	int ret;

	while ((ret = rte_rdma_pmd_worker_call(worker, fn, arg)) == -ENOBUFS) {
		struct move move = {shortage, make_ring(worker, shortage->capacity)};

		if (move.ring == NULL)
			return -ENOMEM;
		ret = rte_rdma_pmd_worker_call(worker, move_ring, &move);
		rte_free(move.ring);
		if (ret != 0)
			break;
	}
	return ret;
}

struct resizing {
	struct rte_rdma_cq *cq;
	uint32_t depth;
	struct roce_cq_shortage shortage;
};

/* The ring never shrinks. */
static int
set_depth(void *arg)
{
	struct resizing *resizing = arg;
	struct roce_cq *cq = roce_cq_of(resizing->cq);

	if (resizing->depth < roce_cq_count(cq))
		return -EINVAL;
	if (!roce_cq_fits(cq, resizing->depth - roce_cq_count(cq), &resizing->shortage))
		return -ENOBUFS;
	cq->depth = resizing->depth;
	resume_if_room(resizing->cq);
	return 0;
}

int
roce_dev_cq_resize(struct rte_rdma_cq *base, uint32_t depth)
{
	struct resizing resizing = {.cq = base, .depth = depth};
	int ret = roce_cq_call_growing(base->worker, set_depth, &resizing, &resizing.shortage);

	if (ret == -EINVAL)
		ROCE_LOG(ERR, base->worker->dev->name, "the CQ holds more than %u completions",
			 depth);
	return ret;
}
