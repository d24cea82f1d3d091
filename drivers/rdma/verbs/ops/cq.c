/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys CQs, and books their QPs' entries in the device's. */

#include <rte_bitops.h>

#include "ops/operations.h"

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
hw_cq_create(struct verbs_cq *cq, uint32_t nb_entries, bool has_timestamps, int *error)
{
	struct verbs_worker *worker = verbs_worker_of(cq->base.worker);
	const struct verbs_data_path *path = worker->dev->path;
	struct verbs_hw_cq *hw_cq = calloc(1, path->hw_cq_size);

	if (hw_cq == NULL) {
		*error = verbs_fail(worker->dev, "create a CQ", ENOMEM);
		return NULL;
	}
	hw_cq->owner = cq;
	hw_cq->has_timestamps = has_timestamps;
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

static struct verbs_hw_cq *
book(struct verbs_cq *cq, uint32_t nb_entries, bool has_timestamps, int *error)
{
	struct verbs_dev *dev = verbs_dev_of(cq->base.worker->dev);
	struct verbs_hw_cq *hw_cq;
	/* With room for the other queue of the same QP, which is usually as deep. */
	uint64_t size = RTE_MAX((uint64_t)cq->depth, UINT64_C(2) * nb_entries);

	pthread_mutex_lock(&dev->lock);
	for (hw_cq = cq->hw_cqs; hw_cq != NULL; hw_cq = hw_cq->next) {
		if (hw_cq->has_timestamps != has_timestamps)
			continue;
		if (hw_cq->free >= nb_entries)
			break;
		size = RTE_MAX(size, UINT64_C(4) * (uint32_t)hw_cq->cq->cqe);
	}
	if (hw_cq != NULL)
		hw_cq->free -= nb_entries;
	pthread_mutex_unlock(&dev->lock);
	if (hw_cq != NULL)
		return hw_cq;

	hw_cq = hw_cq_create(cq, (uint32_t)RTE_MIN(size, (uint64_t)dev->max_hw_cq_depth),
			     has_timestamps, error);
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

struct verbs_hw_cq *
verbs_cq_book(struct verbs_cq *cq, uint32_t nb_entries, int *error)
{
	return book(cq, nb_entries, false, error);
}

struct verbs_hw_cq *
verbs_cq_book_recvs(const struct verbs_qp *qp, int *error)
{
	return book(verbs_cq_of(qp->base.recv_cq), qp->rq->queue.depth,
		    (qp->base.flags & RTE_RDMA_QP_F_TIMESTAMP) != 0, error);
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
	cq->notice.handle = verbs_cq_take_notice;
	base->fp = cq->notice.worker->dev->path->cq_fp;
	if (!verbs_cq_ring_resize(cq, rte_align32pow2(conf->depth + 1)))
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
