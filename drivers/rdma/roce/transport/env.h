/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_ENV_H
#define ROCE_TRANSPORT_ENV_H

/* All that the transport knows of the world around it. One serves all queues of a thread. */

#include <stdint.h>

#include <rte_rdmadev.h>

#include "base/counters.h"
#include "path/pacer.h"
#include "path/stash.h"
#include "wire/packet.h"

struct roce_qp;
struct roce_wqe;

enum roce_window_step {
	ROCE_WINDOW_DONE,
	ROCE_WINDOW_LATER, /* Ask again. */
	ROCE_WINDOW_REFUSED,
};

/* One QP at a time has its ACK held back. */
struct roce_held_ack {
	struct roce_qp *qp; /* Or NULL. */
	uint64_t until_ns;
	uint32_t first_seq; /* The first that it would have named. */
};

struct roce_env {
	/*
	 * The first piece, in our memory, of a range that is not empty; or a NULL address if the
	 * key does not give this QP the RTE_RDMA_ACCESS_* right to all of it. Right 0 is local
	 * reading, and a local range has one piece. A piece may go on past the range, as far as
	 * the key gives that right. The answer is good for one run of packets, so that a revoked
	 * key takes effect in mid-message.
	 */
	struct rte_rdma_range (*resolve)(const struct roce_qp *qp, uint32_t key, uint64_t addr,
					 uint64_t length, uint32_t right);
	/* The same for writing into a receive: the keys in a shared queue are that queue's. */
	struct rte_rdma_range (*resolve_recv)(const struct roce_qp *qp, uint32_t key, uint64_t addr,
					      uint64_t length);
	/* Carry out a bind or a local invalidation. It is done once it is final. */
	enum roce_window_step (*change_window)(struct roce_qp *qp, struct roce_wqe *wqe);
	/* The peer invalidates a window. */
	enum roce_window_step (*invalidate)(struct roce_qp *qp, uint32_t rkey);
	/* The source is the struct roce_qp, roce_cq or roce_rq that the type is about. */
	void (*event)(void *source, enum rte_rdma_event_type type, int32_t status);
	/* One of the counters has moved on this QP's account. May be NULL. */
	void (*note)(struct roce_qp *qp, enum roce_incident incident, uint32_t count);
	/* It needs an output, as its turn on the path has come. This may be during its own. */
	void (*wake)(struct roce_qp *qp);
	const struct roce_dcqcn *dcqcn;
	struct roce_stash stash;
	struct roce_held_ack held_ack;
	struct roce_counters counters;
	/* Holds the payloads of one output that lie nowhere in one piece. */
	uint32_t scratch_used;
	uint8_t scratch[2 * ROCE_MAX_MTU];
};

static inline uint8_t *
roce_scratch_next(struct roce_env *env)
{
	return env->scratch + env->scratch_used;
}

/* Another packet might not fit, so the output has to end. */
static inline bool
roce_scratch_is_spent(const struct roce_env *env)
{
	return env->scratch_used > ROCE_MAX_MTU;
}

#endif /* ROCE_TRANSPORT_ENV_H */
