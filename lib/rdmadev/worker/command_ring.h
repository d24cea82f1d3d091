/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_COMMAND_RING_H
#define RDMA_COMMAND_RING_H

/* Preallocated slots for control commands and asynchronous calls, and the ring that they ride. */

#include <stdint.h>

#include <rte_ring.h>

#include <rte_rdmadev_pmd.h>

enum rdma_command_state {
	RDMA_COMMAND_FREE,
	RDMA_COMMAND_QUEUED,
	RDMA_COMMAND_RUNNING,
	RDMA_COMMAND_DONE, /* The caller frees the slot. */
	RDMA_COMMAND_CANCELLED, /* The worker does, when it comes off the ring. */
};

struct rdma_command {
	enum rdma_command_state state;
	int result;
	rte_rdma_pmd_call_t fn;
	void *arg;
	struct rdma_worker_private *worker; /* These two are for asynchronous calls. */
	struct rdma_command *next;
};

/* The ring has room for every slot. Its one consumer is the worker. */
struct rdma_command_queue {
	struct rte_ring *ring;
	struct rdma_command *slots;
	uint32_t nb_slots;
	uint32_t next_slot;
};

/* Returns 0 or -ENOMEM. Free the queue even after a failure. */
int rdma_command_queue_init(struct rdma_command_queue *queue, uint32_t depth, int socket_id);
void rdma_command_queue_free(struct rdma_command_queue *queue);

/* Fill a free slot, as RDMA_COMMAND_QUEUED; or return NULL. Any thread; it never waits. */
struct rdma_command *rdma_command_alloc(struct rdma_command_queue *queue, rte_rdma_pmd_call_t fn,
					void *arg);
void rdma_command_free(struct rdma_command *command);

/* Change the state if it is `from`. Whoever sees the new state sees what was written before. */
static inline bool
rdma_command_move(struct rdma_command *command, enum rdma_command_state from,
		  enum rdma_command_state to)
{
	return __atomic_load_n(&command->state, __ATOMIC_ACQUIRE) == from &&
	       __atomic_compare_exchange_n(&command->state, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static inline void
rdma_command_send(struct rdma_command_queue *queue, struct rdma_command *command)
{
	rte_ring_mp_enqueue(queue->ring, command);
}

static inline struct rdma_command *
rdma_command_receive(struct rdma_command_queue *queue)
{
	void *command;

	return rte_ring_sc_dequeue(queue->ring, &command) == 0 ? command : NULL;
}

#endif /* RDMA_COMMAND_RING_H */
