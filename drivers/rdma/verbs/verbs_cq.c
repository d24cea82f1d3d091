/* SPDX-License-Identifier: BSD-3-Clause */

#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_errno.h>
#include <rte_mbuf.h>

#include "verbs_cq.h"

static uint32_t
count_of(const struct verbs_cq *cq)
{
	return cq->head - cq->tail;
}

static bool
ring_resize(struct verbs_cq *cq, uint32_t capacity)
{
	size_t size = capacity * sizeof(*cq->ring);
	int node = cq->base.worker->conf.socket_id;
	struct rte_rdma_completion *ring = verbs_alloc_on_node(size, node);

	if (ring == NULL)
		return false;
	for (uint32_t i = cq->tail; i != cq->head; i++)
		ring[i & (capacity - 1)] = cq->ring[i & (cq->capacity - 1)];
	verbs_free_on_node(cq->ring);
	cq->ring = ring;
	cq->capacity = capacity;
	return true;
}

/* One more than the depth is let in: only so do we learn that a completion was due. */
uint32_t
verbs_cq_room(struct verbs_cq *cq, uint32_t wanted, bool force)
{
	uint32_t count = count_of(cq);
	uint32_t limit = cq->depth + 1;

	if (force) {
		if (count + wanted > cq->capacity)
			ring_resize(cq, rte_align32pow2(count + wanted));
		limit = cq->capacity;
	}
	return count < limit ? RTE_MIN(wanted, limit - count) : 0;
}

static void
raise_event(struct verbs_cq *cq, enum rte_rdma_event_type type)
{
	rte_rdma_pmd_event_raise(cq->base.worker, &cq->base.events, type, 0);
}

void
verbs_cq_commit(struct verbs_cq *cq)
{
	bool failed = verbs_cq_next(cq)->status != RTE_RDMA_SUCCESS;

	cq->head++;
	cq->shortcut = NULL;
	if (unlikely(cq->arm == VERBS_ARMED || (cq->arm == VERBS_ARMED_SOLICITED && failed))) {
		cq->arm = VERBS_UNARMED;
		raise_event(cq, RTE_RDMA_EVENT_CQ_NOTIFY);
	}
}

void
verbs_cq_note_overrun(struct verbs_cq *cq)
{
	if (!cq->overrun && count_of(cq) > cq->depth) {
		cq->overrun = true;
		raise_event(cq, RTE_RDMA_EVENT_CQ_OVERRUN);
	}
}

uint16_t
verbs_cq_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	uint32_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	while (count_of(cq) < room && verbs_cq_reap(cq, false) != 0)
		;
	count = RTE_MIN(count_of(cq), (uint32_t)room);
	for (uint32_t i = 0; i < count; i++)
		completions[i] = cq->ring[(cq->tail + i) & (cq->capacity - 1)];
	cq->tail += count;
	cq->polled = true;
	cq->overrun &= count == 0;
	return (uint16_t)count;
}

static bool
can_reap(struct verbs_cq *cq, bool force)
{
	return verbs_cq_room(cq, 1, force) != 0 &&
	       __atomic_load_n(&cq->nb_suspensions, __ATOMIC_RELAXED) == 0;
}

bool
verbs_cq_reap_all(struct verbs_cq *cq, bool force)
{
	while (can_reap(cq, force))
		if (verbs_cq_reap(cq, force) == 0)
			return true;
	return false;
}

static void
watch(struct verbs_cq *cq)
{
	const struct verbs_data_path *path = cq->notice.worker->dev->path;

	for (struct verbs_hw_cq *hw_cq = verbs_cq_first_hw(cq); hw_cq != NULL; hw_cq = hw_cq->next)
		path->hw_cq_arm(hw_cq, cq->arm == VERBS_ARMED_SOLICITED);
}

void
verbs_cq_set_unwatched(struct verbs_cq *cq, bool unwatched)
{
	if (cq->is_unwatched == unwatched)
		return;
	cq->is_unwatched = unwatched;
	if (unwatched)
		TAILQ_INSERT_TAIL(&cq->notice.worker->unwatched, cq, unwatched_link);
	else
		TAILQ_REMOVE(&cq->notice.worker->unwatched, cq, unwatched_link);
}

int
verbs_cqs_watch(struct verbs_worker *worker)
{
	int work = 0;

	for (struct verbs_cq *cq = TAILQ_FIRST(&worker->unwatched), *next; cq != NULL; cq = next) {
		const bool wakes_for_all = cq->arm != VERBS_ARMED_SOLICITED;
		const bool has_room = can_reap(cq, false);
		int count;

		next = TAILQ_NEXT(cq, unwatched_link);
		if (wakes_for_all)
			watch(cq);
		/* What came before the device was asked raises no event. */
		count = verbs_cq_reap(cq, false);
		verbs_cq_set_unwatched(cq, !wakes_for_all || !has_room || count != 0);
		work += count;
	}
	return work;
}

/* A probe's completion notifies too, and leaves nothing for the application. */
static bool
has_news(struct verbs_cq *cq)
{
	if (cq->head != cq->head_when_armed)
		return true;
	watch(cq);
	return !verbs_cq_reap_all(cq, false) || cq->head != cq->head_when_armed;
}

/* A verbs completion does not say whether it was solicited; only its notification does. */
static void
take_notice(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_cq *cq = container_of(notice, struct verbs_cq, notice);

	verbs_cq_set_unwatched(cq, true);
	verbs_cq_reap(cq, false);
	if ((events & VERBS_CQ_EVENT) != 0 && cq->arm == VERBS_ARMED_SOLICITED && has_news(cq)) {
		cq->arm = VERBS_UNARMED;
		raise_event(cq, RTE_RDMA_EVENT_CQ_NOTIFY);
	}
	if ((events & 1U << IBV_EVENT_CQ_ERR) != 0)
		raise_event(cq, RTE_RDMA_EVENT_CQ_OVERRUN);
}

int
verbs_cq_arm(struct rte_rdma_cq *base, uint32_t flags)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	uint8_t arm = (flags & RTE_RDMA_ARM_F_SOLICITED) != 0 ? VERBS_ARMED_SOLICITED : VERBS_ARMED;

	/* What the device has by now is no news. */
	verbs_cq_reap_all(cq, false);
	if (cq->arm == VERBS_UNARMED)
		cq->head_when_armed = cq->head;
	cq->arm = RTE_MAX(cq->arm, arm);
	cq->shortcut = NULL;
	if (cq->arm == VERBS_ARMED_SOLICITED) {
		verbs_cq_set_unwatched(cq, true);
		watch(cq);
	}
	return 0;
}

struct ibv_cq *
verbs_device_cq_create(struct verbs_dev *dev, struct ibv_pd *parent, uint32_t nb_entries,
		       struct verbs_hw_cq *hw_cq)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = nb_entries,
		.cq_context = hw_cq,
		.channel = hw_cq != NULL ? dev->channel : NULL,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
		.parent_domain = parent,
	};
	struct ibv_cq_ex *made = parent != NULL ? ibv_create_cq_ex(dev->context, &attr) : NULL;

	return made != NULL ? ibv_cq_ex_to_cq(made) :
			      ibv_create_cq(dev->context, (int)nb_entries, hw_cq, attr.channel, 0);
}

static void
hw_cq_destroy(struct verbs_hw_cq *hw_cq)
{
	if (hw_cq->cq != NULL)
		ibv_destroy_cq(hw_cq->cq);
	if (hw_cq->parent != NULL)
		ibv_dealloc_pd(hw_cq->parent);
	free(hw_cq);
}

static struct verbs_hw_cq *
hw_cq_create(struct verbs_cq *cq, uint32_t nb_entries, int *error)
{
	struct verbs_worker *worker = verbs_worker_of(cq->base.worker);
	const struct verbs_data_path *path = worker->dev->path;
	struct verbs_hw_cq *hw_cq = calloc(1, path->hw_cq_size);

	if (hw_cq == NULL) {
		*error = verbs_fail(worker->dev, "create a CQ", ENOMEM);
		return NULL;
	}
	hw_cq->owner = cq;
	hw_cq->parent = verbs_parent_domain(worker, worker->dev->cq_pd);
	hw_cq->cq = verbs_device_cq_create(worker->dev, hw_cq->parent, nb_entries, hw_cq);
	if (hw_cq->cq == NULL)
		*error = verbs_fail(worker->dev, "create a CQ", errno);
	else
		*error = path->hw_cq_adopt != NULL ? path->hw_cq_adopt(hw_cq) : 0;
	if (hw_cq->cq == NULL || *error != 0) {
		hw_cq_destroy(hw_cq);
		return NULL;
	}
	hw_cq->free = (uint32_t)hw_cq->cq->cqe;
	return hw_cq;
}

struct verbs_hw_cq *
verbs_cq_book(struct verbs_cq *cq, uint32_t nb_entries, int *error)
{
	struct verbs_dev *dev = verbs_dev_of(cq->base.worker->dev);
	struct verbs_hw_cq *hw_cq;
	/* With room for the other queue of the same QP, which is usually as deep. */
	uint64_t size = RTE_MAX((uint64_t)cq->depth, UINT64_C(2) * nb_entries);

	pthread_mutex_lock(&dev->lock);
	for (hw_cq = cq->hw_cqs; hw_cq != NULL && hw_cq->free < nb_entries; hw_cq = hw_cq->next)
		size = RTE_MAX(size, UINT64_C(4) * (uint32_t)hw_cq->cq->cqe);
	if (hw_cq != NULL)
		hw_cq->free -= nb_entries;
	pthread_mutex_unlock(&dev->lock);
	if (hw_cq != NULL)
		return hw_cq;

	hw_cq = hw_cq_create(cq, (uint32_t)RTE_MIN(size, (uint64_t)dev->max_hw_cq_depth), error);
	if (hw_cq == NULL)
		return NULL;
	hw_cq->free -= nb_entries;
	/* The application may have armed the others for solicited completions. */
	dev->path->hw_cq_arm(hw_cq, true);
	pthread_mutex_lock(&dev->lock);
	hw_cq->next = cq->hw_cqs;
	__atomic_store_n(&cq->hw_cqs, hw_cq, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&dev->lock);
	return hw_cq;
}

void
verbs_cq_unbook(struct verbs_cq *cq, struct verbs_hw_cq *hw_cq, uint32_t nb_entries)
{
	struct verbs_dev *dev = verbs_dev_of(cq->base.worker->dev);

	pthread_mutex_lock(&dev->lock);
	hw_cq->free += nb_entries;
	pthread_mutex_unlock(&dev->lock);
}

static int
adopt(void *arg)
{
	struct verbs_cq *cq = arg;
	struct verbs_worker *worker = cq->notice.worker;

	TAILQ_INSERT_TAIL(&worker->cqs, cq, link);
	worker->nb_cqs++;
	return 0;
}

int
verbs_cq_create(struct rte_rdma_cq *base, const struct rte_rdma_cq_conf *conf)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	int ret;

	cq->depth = conf->depth;
	cq->notice.worker = verbs_worker_of(base->worker);
	cq->notice.handle = take_notice;
	base->fp = cq->notice.worker->dev->path->cq_fp;
	if (!ring_resize(cq, rte_align32pow2(conf->depth + 1)))
		return VERBS_REFUSE(ENOMEM, base->worker->dev->name, "no memory for a CQ of %u",
				    conf->depth);
	ret = rte_rdma_pmd_worker_call(base->worker, adopt, cq);
	if (ret != 0)
		verbs_free_on_node(cq->ring);
	return ret;
}

static int
release(void *arg)
{
	struct verbs_cq *cq = arg;
	struct verbs_worker *worker = cq->notice.worker;

	TAILQ_REMOVE(&worker->cqs, cq, link);
	worker->nb_cqs--;
	verbs_cq_set_unwatched(cq, false);
	verbs_notice_close(&cq->notice);
	rte_rdma_pmd_event_withdraw(cq->base.worker, &cq->base.events);
	return 0;
}

int
verbs_cq_destroy(struct rte_rdma_cq *base)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	int ret = rte_rdma_pmd_worker_call(base->worker, release, cq);

	if (ret != 0)
		return ret;
	for (struct verbs_hw_cq *hw_cq = cq->hw_cqs, *next; hw_cq != NULL; hw_cq = next) {
		next = hw_cq->next;
		hw_cq_destroy(hw_cq);
	}
	for (; cq->tail != cq->head; cq->tail++)
		rte_pktmbuf_free(cq->ring[cq->tail & (cq->capacity - 1)].mbuf);
	verbs_free_on_node(cq->ring);
	return 0;
}
