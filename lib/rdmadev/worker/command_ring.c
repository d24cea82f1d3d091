/* SPDX-License-Identifier: BSD-3-Clause */

/* The slots and the ring that carry functions to and from a worker. */

#include <errno.h>

#include <rte_malloc.h>

#include "worker/command_ring.h"

int
rdma_command_queue_init(struct rdma_command_queue *queue, uint32_t depth, int socket_id)
{
	uint32_t ring_size = rte_align32pow2(depth + 1);

	/* rte_ring_create() would use up one of DPDK's few memzones. */
	queue->ring = rte_zmalloc_socket("rdma_ring", rte_ring_get_memsize(ring_size),
					 RTE_CACHE_LINE_SIZE, socket_id);
	queue->slots = rte_calloc_socket("rdma_commands", depth, sizeof(*queue->slots),
					 RTE_CACHE_LINE_SIZE, socket_id);
	if (queue->ring == NULL || queue->slots == NULL)
		return -ENOMEM;
	queue->nb_slots = depth;
	return rte_ring_init(queue->ring, "rdma_commands", ring_size, RING_F_SC_DEQ);
}

void
rdma_command_queue_free(struct rdma_command_queue *queue)
{
	rte_free(queue->slots);
	rte_free(queue->ring);
}

/* A ring of free slots would make the worker wait for a preempted producer; a scan does not. */
struct rdma_command *
rdma_command_alloc(struct rdma_command_queue *queue, rte_rdma_pmd_call_t fn, void *arg)
{
	uint32_t first = __atomic_fetch_add(&queue->next_slot, 1, __ATOMIC_RELAXED);

	first %= queue->nb_slots;
	for (uint32_t i = 0; i < queue->nb_slots; i++) {
		struct rdma_command *command = &queue->slots[(first + i) % queue->nb_slots];

		if (rdma_command_move(command, RDMA_COMMAND_FREE, RDMA_COMMAND_QUEUED)) {
			command->fn = fn;
			command->arg = arg;
			return command;
		}
	}
	return NULL;
}

void
rdma_command_free(struct rdma_command *command)
{
	/* Orders the last use of the slot before the acquire in rdma_command_alloc(). */
	__atomic_store_n(&command->state, RDMA_COMMAND_FREE, __ATOMIC_RELEASE);
}
