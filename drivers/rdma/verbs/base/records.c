/* SPDX-License-Identifier: BSD-3-Clause */

/* Allocates a queue's records, and builds the gather lists of requests. */

#include <rte_bitops.h>
#include <rte_malloc.h>

#include "base/records.h"

#define MAX_SPAN (1U << 30)

int
verbs_queue_init(struct verbs_queue *queue, const struct rte_rdma_worker *worker,
		 const struct rte_rdma_pd *pd, uint32_t depth, uint32_t nb_slots, uint32_t max_sges)
{
	struct verbs_dev *dev = verbs_dev_of(worker->dev);

	nb_slots = rte_align32pow2(RTE_MAX(nb_slots, 1U));
	*queue = (struct verbs_queue){
		.pd = pd,
		.mask = nb_slots - 1,
		.depth = depth,
		.max_span = RTE_MIN(dev->base.info.max_msg_size, MAX_SPAN),
		.max_sges = (uint8_t)RTE_MIN(max_sges + VERBS_SPARE_SGES, dev->max_hw_sges),
	};
	verbs_queue_restart(queue);
	queue->records =
		rte_calloc_socket("verbs_queue", nb_slots,
				  sizeof(*queue->records) + queue->max_sges * sizeof(*queue->sges),
				  0, worker->conf.socket_id);
	if (queue->records == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for a queue of %u", depth);
	queue->sges = (struct ibv_sge *)(queue->records + nb_slots);
	return 0;
}

void
verbs_queue_free(struct verbs_queue *queue)
{
	rte_free(queue->records);
}

void
verbs_queue_restart(struct verbs_queue *queue)
{
	struct verbs_dev *dev = verbs_dev_of(queue->pd->dev);

	queue->taken = 0;
	queue->posted = 0;
	queue->retired = 0;
	queue->serial = __atomic_add_fetch(&dev->nb_queues_made, 1, __ATOMIC_RELAXED);
}

int
verbs_list_add_sges(struct verbs_list *list, const struct rte_rdma_pd *pd,
		    const struct rte_rdma_sge *sges, uint8_t nb_sges)
{
	int error = 0;

	for (uint8_t i = 0; error == 0 && i < nb_sges; i++)
		error = verbs_list_add(list, pd, sges[i].addr, sges[i].length, sges[i].lkey);
	return error;
}

int
verbs_list_add_chain(struct verbs_list *list, const struct rte_rdma_pd *pd,
		     const struct rte_mbuf *chain, uint32_t length, bool to_fill)
{
	int error = 0;

	for (; error == 0 && chain != NULL; chain = chain->next) {
		uint32_t part = to_fill ? rte_rdma_pmd_mbuf_room(chain) : chain->data_len;

		part = RTE_MIN(part, length);
		error = verbs_list_add(list, pd, rte_pktmbuf_mtod(chain, void *), part, 0);
		length -= part;
	}
	return error;
}
