/* SPDX-License-Identifier: BSD-3-Clause */

/* What a WQ and a raw QP have in common: a CQ, and the mbufs that the device may be using. */

#include <rte_malloc.h>

#include "base/cq.h"
#include "base/memory.h"
#include "raw/queues.h"

int
verbs_raw_ring_open(struct verbs_raw_ring *ring, struct rte_rdma_worker *worker,
		    const struct rte_rdma_pd *pd, uint32_t depth, uint32_t nb_entries)
{
	struct verbs_dev *dev = verbs_dev_of(worker->dev);

	ring->worker = verbs_worker_of(worker);
	ring->mbufs =
		rte_calloc_socket("verbs_raw_ring", nb_entries,
				  sizeof(void *) + sizeof(*ring->keys) + sizeof(*ring->positions),
				  0, worker->conf.socket_id);
	if (ring->mbufs == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for a queue of %u", depth);
	ring->keys = (uint32_t *)(ring->mbufs + nb_entries);
	ring->positions = (uint16_t *)(ring->keys + nb_entries);
	ring->nb_entries = nb_entries;
	ring->mask = depth - 1;
	ring->parent = verbs_parent_domain(ring->worker, verbs_pd_of(pd));
	ring->cq = verbs_device_cq_create(dev, ring->parent, depth, NULL);
	return ring->cq != NULL ? 0 : verbs_fail(dev, "create a CQ", errno);
}

void
verbs_raw_ring_close(struct verbs_raw_ring *ring)
{
	if (ring->cq != NULL)
		ibv_destroy_cq(ring->cq);
	if (ring->parent != NULL)
		ibv_dealloc_pd(ring->parent);
	rte_pktmbuf_free_bulk(ring->mbufs, ring->nb_entries);
	rte_free(ring->mbufs);
}

int
verbs_raw_ring_adopt(void *ring)
{
	struct verbs_raw_ring *adopted = ring;

	LIST_INSERT_HEAD(&adopted->worker->raw_rings, adopted, link);
	return 0;
}

int
verbs_raw_ring_release(void *ring)
{
	LIST_REMOVE((struct verbs_raw_ring *)ring, link);
	return 0;
}
