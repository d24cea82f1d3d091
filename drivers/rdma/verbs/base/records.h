/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RECORDS_H
#define VERBS_RECORDS_H

/*
 * Our own record of the requests on a device's queue. With it each comes back exactly once,
 * whatever the device flushes or forgets.
 */

#include <rte_rdmadev_pmd_burst.h>
#include <rte_rdmadev_pmd_io.h>

#include "device/device.h"

/* To mlx5 NICs the top bit of a piece's length is a flag. */
#define VERBS_MAX_PIECE ((UINT32_C(1) << 31) - 4096)

/* Beside RTE_RDMA_WR_F_*: the record binds or invalidates a window. */
#define VERBS_RECORD_F_WINDOW (1U << 15)

struct verbs_record {
	uint64_t user;
	union {
		struct ibv_sge piece; /* The whole buffer, if nb_sges is 0. */
		struct {
			union {
				struct rte_mbuf *mbuf; /* With RTE_RDMA_WR_F_MBUF. */
				struct rte_rdma_mr *mr; /* A bind's, pinned; or NULL. */
			};
			uint32_t length;
			uint32_t rkey; /* Of a bind or an invalidation. */
		};
	};
	union {
		struct {
			uint8_t opcode;
			uint8_t nb_sges;
			uint16_t flags;
		};
		uint32_t kind;
	};
	uint16_t position; /* For the data path: where the request lies in the device's queue. */
	bool in_use; /* Kept on shared queues only. */
};

/* The indices run freely, in the order retired <= posted <= taken. */
struct verbs_queue {
	struct verbs_record *records;
	const struct rte_rdma_pd *pd;
	uint32_t mask;
	uint32_t depth;
	uint32_t taken;
	uint32_t posted; /* Those before it are with the device. */
	uint32_t retired;
	uint32_t serial; /* Tells its completions from those of earlier queues. */
	struct rte_rdma_pmd_span last_span; /* Found in the domain's map at this version. */
	uint32_t map_version;
	uint32_t max_span; /* No more than the longest message, so a span bounds lengths too. */
	struct ibv_sge *sges; /* max_sges for each record. */
	uint8_t max_sges;
};

/* Returns 0, or -ENOMEM, logged. */
int verbs_queue_init(struct verbs_queue *queue, const struct rte_rdma_worker *worker,
		     const struct rte_rdma_pd *pd, uint32_t depth, uint32_t nb_slots,
		     uint32_t max_sges);
void verbs_queue_free(struct verbs_queue *queue);
/* Start an empty queue anew, as a device does at a reset. */
void verbs_queue_restart(struct verbs_queue *queue);

static inline uint32_t
verbs_queue_room(const struct verbs_queue *queue)
{
	return queue->depth - (queue->taken - queue->retired);
}

/* How many of `wanted` requests fit, in records that lie side by side. */
static inline uint32_t
verbs_queue_contiguous_room(const struct verbs_queue *queue, uint32_t wanted)
{
	wanted = RTE_MIN(wanted, verbs_queue_room(queue));
	return RTE_MIN(wanted, (~queue->taken & queue->mask) + 1);
}

static inline struct verbs_record *
verbs_record_at(const struct verbs_queue *queue, uint32_t index)
{
	return &queue->records[index & queue->mask];
}

static inline struct ibv_sge *
verbs_sges_at(const struct verbs_queue *queue, uint32_t index)
{
	return &queue->sges[(size_t)(index & queue->mask) * queue->max_sges];
}

/* A gather list. */
struct verbs_list {
	struct ibv_sge *sges;
	uint32_t count;
	uint32_t room;
};

/* A request's pieces, none of them empty. */
static inline struct verbs_list
verbs_list_at(const struct verbs_queue *queue, uint32_t index)
{
	struct verbs_record *record = verbs_record_at(queue, index);

	if (record->nb_sges == 0)
		return (struct verbs_list){&record->piece, record->length != 0};
	return (struct verbs_list){verbs_sges_at(queue, index), record->nb_sges};
}

/* Add a buffer, in a piece for each region that it spans. Returns 0 or a positive errno. */
static __rte_always_inline int
verbs_list_add(struct verbs_list *list, const struct rte_rdma_pd *pd, const void *buffer,
	       uint32_t length, uint32_t lkey)
{
	uint64_t addr = (uintptr_t)buffer;

	/* To some devices an empty piece means 2 GiB. */
	while (length != 0) {
		uint32_t key = lkey;
		uint64_t reach = lkey != 0 || pd == NULL ?
					 length :
					 rte_rdma_pmd_pd_translate(pd, addr, &key);
		uint32_t part = (uint32_t)RTE_MIN(reach, (uint64_t)length);

		part = RTE_MIN(part, VERBS_MAX_PIECE);
		if (unlikely(part == 0))
			return EFAULT;
		if (unlikely(list->count == list->room))
			return EMSGSIZE;
		list->sges[list->count++] = (struct ibv_sge){addr, part, key};
		addr += part;
		length -= part;
	}
	return 0;
}

int verbs_list_add_sges(struct verbs_list *list, const struct rte_rdma_pd *pd,
			const struct rte_rdma_sge *sges, uint8_t nb_sges);
/* The first `length` bytes of a chain's data, or of its room. */
int verbs_list_add_chain(struct verbs_list *list, const struct rte_rdma_pd *pd,
			 const struct rte_mbuf *chain, uint32_t length, bool to_fill);

#endif /* VERBS_RECORDS_H */
