/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes WQs, and keeps them supplied with mbufs. */

#include "base/memory.h"
#include "raw/steering.h"

#define MAX_ALLOC 256U

_Static_assert(MAX_ALLOC >= UINT8_MAX, "one WQE's mbufs are allocated at once");

/* Give mbufs to the entries of that many WQEs that have none. Returns false if the pool cannot. */
static bool
allocate(struct verbs_wq *wq, struct rte_mbuf **entries, uint32_t nb_entries)
{
	struct rte_mbuf *fresh[MAX_ALLOC];
	uint32_t count = 0;

	for (uint32_t i = 0; i < nb_entries; i++)
		count += entries[i] == NULL;
	if (unlikely(count != 0 && rte_pktmbuf_alloc_bulk(wq->base.conf.pool, fresh, count) != 0))
		return false;
	for (uint32_t i = 0, next = 0; next < count; i++)
		if (entries[i] == NULL)
			entries[i] = fresh[next++];
	return true;
}

/* An mbuf may straddle two regions. It is kept aside, or the pool would offer it again. */
static __rte_always_inline bool
find_key(struct verbs_wq *wq, uint32_t entry)
{
	struct rte_mbuf **mbuf = &wq->ring.mbufs[entry];

	while (unlikely(rte_rdma_pmd_pd_translate(wq->base.pd, rte_pktmbuf_mtod(*mbuf, uintptr_t),
						  &wq->ring.keys[entry]) < wq->room)) {
		(*mbuf)->next = wq->unusable;
		wq->unusable = *mbuf;
		*mbuf = rte_pktmbuf_alloc(wq->base.conf.pool);
		if (*mbuf == NULL)
			return false;
	}
	return true;
}

/* Make WQEs ready that lie side by side. Returns whether all are. */
static bool
stock(struct verbs_wq *wq, uint32_t index, uint32_t count)
{
	const uint32_t first = verbs_wq_first_entry(wq, index);
	const uint32_t nb_entries = count * wq->base.conf.max_segs;

	if (!allocate(wq, &wq->ring.mbufs[first], nb_entries))
		return false;
	for (uint32_t entry = first; entry < first + nb_entries; entry++)
		if (!find_key(wq, entry))
			return false;
	return true;
}

void
verbs_wq_refill(struct verbs_wq *wq)
{
	struct verbs_raw_ring *ring = &wq->ring;
	const uint32_t end = ring->posted + verbs_raw_ring_room(ring);
	uint32_t step = MAX_ALLOC / wq->base.conf.max_segs;
	uint32_t index = ring->posted;

	if (unlikely(ring->failed))
		return;
	while (index != end && step != 0) {
		uint32_t count = RTE_MIN(end - index, (~index & ring->mask) + 1);

		count = RTE_MIN(count, step);
		if (likely(stock(wq, index, count)))
			index += count;
		else
			step = count / 2;
	}
	wq->base.stats.no_mbuf += index != end;
	if (index != ring->posted)
		ring->worker->dev->path->raw->wq_post(wq, index);
}

static int
move(struct verbs_wq *wq, enum ibv_wq_state state)
{
	return ibv_modify_wq(wq->wq, &(struct ibv_wq_attr){IBV_WQ_ATTR_STATE, state});
}

/* The NIC must be told the present state, and the kernel does not know of an error. */
static int
reset(struct verbs_wq *wq)
{
	struct ibv_wq_attr attr = {IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE, IBV_WQS_RESET,
				   IBV_WQS_ERR};

	return ibv_modify_wq(wq->wq, &attr) == 0 ? 0 : move(wq, IBV_WQS_RESET);
}

/* A frame that is too long costs only its WQE. Any other error stops the WQ until it is reset. */
bool
verbs_wq_take_error(struct verbs_wq *wq, bool too_long)
{
	struct verbs_raw_ring *ring = &wq->ring;
	int error;

	wq->base.stats.errors++;
	ring->retired++;
	if (too_long)
		return true;
	error = reset(wq);
	ring->worker->dev->path->raw->wq_restart(ring);
	ring->posted = 0;
	ring->retired = 0;
	if (error == 0)
		error = move(wq, IBV_WQS_RDY);
	if (error != 0 && !ring->failed)
		verbs_fail(ring->worker->dev, "restart a WQ", error);
	ring->failed = error != 0;
	return false;
}

static int
create_device_wq(struct verbs_dev *dev, struct verbs_wq *wq)
{
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = wq->base.conf.depth,
		.max_sge = wq->base.conf.max_segs,
		.pd = wq->ring.parent != NULL ? wq->ring.parent : verbs_pd_of(wq->base.pd),
		.cq = wq->ring.cq,
	};
	int error;

	wq->wq = ibv_create_wq(dev->context, &attr);
	if (wq->wq == NULL)
		return verbs_fail(dev, "create a WQ", errno);
	error = move(wq, IBV_WQS_RDY);
	if (error != 0)
		return verbs_fail(dev, "start a WQ", error);
	wq->own_table = verbs_device_table_create(dev, &wq->wq, 1);
	if (wq->own_table != NULL)
		wq->own_qp =
			verbs_device_rss_qp_create(dev, wq->own_table, rte_rdma_rss_default_key, 0);
	return wq->own_qp != NULL ? 0 : verbs_fail(dev, "create the QP of a WQ", errno);
}

/* A removed device may refuse each step, but it no longer writes to the mbufs. */
static void
free_parts(struct verbs_wq *wq)
{
	if (wq->own_qp != NULL)
		ibv_destroy_qp(wq->own_qp);
	if (wq->own_table != NULL)
		ibv_destroy_rwq_ind_table(wq->own_table);
	if (wq->wq != NULL)
		ibv_destroy_wq(wq->wq);
	verbs_raw_ring_close(&wq->ring);
	for (struct rte_mbuf *mbuf = wq->unusable, *next; mbuf != NULL; mbuf = next) {
		next = mbuf->next;
		mbuf->next = NULL;
		rte_pktmbuf_free(mbuf);
	}
}

/* Keys are looked up as the worker, so that none is released before the worker knows of it. */
static int
adopt(void *arg)
{
	struct verbs_wq *wq = arg;

	verbs_wq_refill(wq);
	return verbs_raw_ring_adopt(&wq->ring);
}

int
verbs_wq_create(struct rte_rdma_wq *base)
{
	struct verbs_dev *dev = verbs_dev_of(base->worker->dev);
	const struct verbs_raw_path *path = dev->path->raw;
	struct verbs_wq *wq = verbs_wq_of(base);
	int ret = verbs_raw_ring_open(&wq->ring, base->worker, base->pd, base->conf.depth,
				      base->conf.depth * base->conf.max_segs);

	base->fp = path->wq_fp;
	wq->room = rte_pktmbuf_data_room_size(base->conf.pool) - RTE_PKTMBUF_HEADROOM;
	if (ret == 0)
		ret = create_device_wq(dev, wq);
	if (ret == 0 && path->wq_adopt != NULL)
		ret = path->wq_adopt(wq);
	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(base->worker, adopt, wq);
	if (ret != 0)
		free_parts(wq);
	return ret;
}

int
verbs_wq_destroy(struct rte_rdma_wq *base)
{
	struct verbs_wq *wq = verbs_wq_of(base);
	int ret = rte_rdma_pmd_worker_call(base->worker, verbs_raw_ring_release, &wq->ring);

	if (ret == 0)
		free_parts(wq);
	return ret;
}
