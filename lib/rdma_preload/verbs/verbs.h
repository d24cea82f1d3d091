/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_VERBS_H
#define PRELOAD_VERBS_H

/* Verbs objects. Each starts with what the program sees. */

#include <stdlib.h>

#include "engine/address.h"
#include "engine/lane.h"
#include "engine/notice.h"

/* The header wraps these in macros; this library defines the functions. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define PRELOAD_MAX_CQE (1 << 20)
#define PRELOAD_MAX_WR (1 << 15)
#define PRELOAD_MAX_SGE 32

#define PRELOAD_SEND_FLAGS \
	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

#define PRELOAD_OF(kind, object) ((struct preload_##kind *)(void *)(object))

extern struct ibv_device *preload_device;

/* Did this copy of the core open it? */
bool preload_owns_context(const struct ibv_context *context);

/* Closing ends its objects in the device. It stays until the program has destroyed them too. */
struct preload_context {
	struct rte_rdma_context *owner; /* NULL once it is closed. */
	unsigned int nb_objects; /* With one more while it is open. */
	struct preload_queue events; /* Its lock is verbs.context.mutex. */
	LIST_ENTRY(preload_context) link;
	struct verbs_context verbs; /* It grows towards lower addresses. */
};

LIST_HEAD(preload_contexts, preload_context);
extern struct preload_contexts preload_contexts;

static inline struct preload_context *
preload_context_of(struct ibv_context *context)
{
	return container_of(context, struct preload_context, verbs.context);
}

/* With any lane. It sets errno to EPERM if the context is closed. */
static inline bool
preload_is_open(struct ibv_context *context)
{
	if (likely(preload_context_of(context)->owner != NULL))
		return true;
	errno = EPERM;
	return false;
}

/* As PRELOAD_LOCK(), for a call that needs its context to be open. */
#define PRELOAD_LOCK_OPEN(context, ...) \
	PRELOAD_LOCK(__VA_ARGS__); \
	if (!preload_is_open(context)) \
	return __VA_ARGS__

/* The same with only the lane of a QP or an SRQ. */
#define PRELOAD_LOCK_QUEUE(queue, ...) \
	PRELOAD_LOCK_LANE((queue)->lane, __VA_ARGS__); \
	if (!preload_is_open((queue)->verbs.context)) \
	return __VA_ARGS__

/* Count an object that the program is about to get. Returns it. */
void *preload_object_publish(struct ibv_context *context, void *object);
/* Count it no more, and free `memory`, which may be NULL. */
void preload_object_release(struct ibv_context *context, void *memory);

struct preload_pd {
	struct ibv_pd verbs;
	struct rte_rdma_pd *rte;
	void *shifted_mrs; /* A tsearch() tree by lkey: those whose iova is not their address. */
	pthread_rwlock_t shifted_lock;
	unsigned int nb_shifted;
	LIST_HEAD(, preload_qp) ud_qps;
	SLIST_HEAD(, preload_ah) dead_ahs; /* Destroyed, while queued sends may name them. */
};

struct preload_mr {
	struct ibv_mr verbs;
	struct rte_rdma_mr *rte;
	uint64_t iova;
	unsigned int access;
};

struct preload_mw {
	struct ibv_mw verbs;
	struct rte_rdma_mw *rte;
};

struct preload_ah {
	struct ibv_ah verbs;
	struct rte_rdma_ah *rte;
	SLIST_ENTRY(preload_ah) link;
};

struct preload_channel {
	struct ibv_comp_channel verbs;
	struct preload_queue events;
	pthread_mutex_t lock; /* For the events, and its CQs' counts of them. */
};

/* What a CQ has in one lane: a QP's queues must all be its worker's. Most CQs have one. */
struct preload_cq_part {
	struct preload_cq *cq;
	struct preload_lane *lane;
	struct rte_rdma_cq *rte;
	/* Completions that had to be looked through. They come before those in `rte`. */
	struct rte_rdma_completion *stash;
	uint32_t stash_first, stash_end, stash_size;
	bool is_muted;
};

#define PRELOAD_WANTS_SOLICITED (1U << 0)
#define PRELOAD_WANTS_ANY (1U << 1)

struct preload_cq {
	union {
		struct ibv_cq verbs;
		struct ibv_cq_ex ex;
	};
	struct preload_cq_part *parts[PRELOAD_MAX_LANES]; /* Each comes with its first QP. */
	unsigned int nb_parts;
	unsigned int turn;
	unsigned int nb_qps;
	unsigned int wanted; /* PRELOAD_WANTS_* while it is armed. */
	struct preload_notice notice; /* In its channel while nb_notices is not 0. */
	uint32_t nb_notices;
	uint32_t nb_notices_taken;
	uint32_t nb_events_taken;
	bool ignores_overrun;
	pthread_mutex_t poll_lock; /* From ibv_start_poll() to ibv_end_poll(). */
	struct ibv_wc current;
};

/* For a queue that may take datagrams. The device knows each receive by its index here. */
struct preload_receipts {
	struct preload_receipt *all;
	uint32_t size, next_free;
};

struct preload_srq {
	struct ibv_srq verbs;
	struct rte_rdma_srq *rte;
	struct preload_lane *lane;
	struct ibv_srq_attr attr;
	struct preload_receipts receipts;
	uint32_t nb_events_taken;
};

/* The requests between ibv_wr_start() and ibv_wr_complete(). */
struct preload_batch {
	pthread_mutex_t lock;
	uint8_t *slots;
	uint32_t count, size;
	int error;
};

struct preload_qp {
	union {
		struct ibv_qp verbs;
		struct ibv_qp_ex ex;
	};
	struct rte_rdma_qp *rte;
	struct preload_lane *lane;
	struct preload_cq_part *send_part, *recv_part;
	struct preload_receipts *receipts; /* Its SRQ's, its own on UD, or else NULL. */
	struct preload_receipts own_receipts;
	struct ibv_qp_attr attr; /* As it was set, with the capacities. */
	int signals_all;
	uint32_t nb_events_taken;
	bool told_last_wqe;
	bool blocks_own_multicast;
	LIST_ENTRY(preload_qp) ud_link;
	struct preload_batch batch;
	struct {
		uint64_t wr_id;
		enum ibv_wc_status status; /* IBV_WC_SUCCESS until a request is bound to fail. */
		struct rte_rdma_ah *ah;
	} failure;
};

/* The two APIs number the rights alike. */
#define PRELOAD_ACCESS_REMOTE \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* Why the device would not make an object, as verbs says it. */
static inline int
preload_creation_error(void)
{
	return rte_errno == ENOSPC ? ENOMEM : rte_errno;
}

/* More than a work queue takes of the heap, with its share of its owner. */
static inline size_t
preload_queue_size(uint32_t depth, uint32_t nb_pieces, uint32_t nb_inline)
{
	return 8192 + (size_t)rte_align32pow2(depth) *
			      (sizeof(struct rte_rdma_send_wr) +
			       nb_pieces * sizeof(struct rte_rdma_sge) + nb_inline);
}

/* Undo a creation that got as far as calloc(). */
static inline void *
preload_discard(void *object, int error)
{
	free(object);
	return preload_fail(error);
}

static inline uint32_t
preload_qp_queued_sends(const struct preload_qp *qp)
{
	struct rte_rdma_qp_stats stats = {0};

	PRELOAD_LOCK_LANE(qp->lane, 0);
	preload_lane_shield(qp->lane);
	rte_rdma_qp_stats_get(qp->rte, &stats);
	return (uint32_t)stats.queued_sends;
}

static inline bool
preload_cq_is_armed(struct ibv_cq *cq)
{
	return __atomic_load_n(&PRELOAD_OF(cq, cq)->wanted, __ATOMIC_RELAXED) != 0;
}

static inline bool
preload_pd_has_shifted_mrs(const struct preload_pd *pd)
{
	return __atomic_load_n(&pd->nb_shifted, __ATOMIC_RELAXED) != 0;
}

/* A buffer that fails when it is used: no region gets a key whose upper 24 bits are zero. */
static inline struct rte_rdma_sge
preload_forbidden_piece(uint32_t length)
{
	return (struct rte_rdma_sge){preload_lanes, length, 1};
}

static inline struct ibv_qp_init_attr_ex
preload_qp_attr_extend(const struct ibv_qp_init_attr *attr, struct ibv_pd *pd)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
}

/* Each of these fills in a file's operations. */
void preload_query_ops(struct verbs_context *ops);
void preload_mem_ops(struct verbs_context *ops);
void preload_cq_ops(struct verbs_context *ops);
void preload_cq_ex_ops(struct verbs_context *ops);
void preload_srq_ops(struct verbs_context *ops);
void preload_qp_ops(struct verbs_context *ops);
void preload_qp_state_ops(struct verbs_context *ops);
void preload_post_ops(struct verbs_context *ops);
void preload_wr_ops(struct ibv_qp_ex *ops);

/* Without the lock: wait until the program has acknowledged the events that it took. */
void preload_await_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *nb_acked,
			uint32_t nb_taken);
void preload_ack(pthread_mutex_t *mutex, pthread_cond_t *cond, uint32_t *nb_acked, uint32_t count);

int preload_cq_poll(struct ibv_cq *cq, int room, struct ibv_wc *wcs);
/* Post a list whole, or not at all. Each request fits the QP. */
int preload_post_batch(struct preload_qp *qp, struct ibv_send_wr *wrs, uint32_t count);

/* These with the lock. */

/* From now on, the device's events reach the contexts. */
void preload_dispatch_start(void);
/* Drop the asynchronous events of an object, or all for NULL. */
void preload_events_withdraw(struct ibv_context *context, const void *object);
/* Drop a CQ's notices, and its hold on its channel. */
void preload_channel_forget(struct preload_cq *cq);
/* Destroy the dead address handles, unless sends are queued. */
void preload_pd_reap(struct preload_pd *pd);
/* With the lane's lock too: find or make it. Returns NULL and sets errno if that fails. */
struct preload_cq_part *preload_cq_part_in(struct ibv_cq *cq, struct preload_lane *lane);

/* These with the lock of the object's lane. */

/* Queue an asynchronous event. Taking it counts in *nb_taken. Both are NULL for the port. */
void preload_event_raise(struct ibv_context *context, enum ibv_event_type type, void *object,
			 uint32_t *nb_taken);
/* A QP has gone to the error state. */
void preload_qp_stopped(struct preload_qp *qp);
/* Modify it in the device, or for NULL destroy it there. */
int preload_qp_change(const struct preload_qp *qp, const struct rte_rdma_qp_attr *attr);
/* Reset or destroy a QP. In verbs that leaves no completions behind. */
int preload_qp_end(struct preload_qp *qp, bool destroy);

/* What a piece's address is in our memory. */
void *preload_pd_locate(struct preload_pd *pd, const struct ibv_sge *sge);

/* Ask the device for what the program wants of the CQ. */
void preload_cq_arm(struct preload_cq_part *part);
void preload_cq_notify(struct preload_cq_part *part);
uint32_t preload_cq_count(struct preload_cq_part *part);
/* Has a request of this QP completed with that enum rte_rdma_status? */
bool preload_cq_holds(struct preload_cq_part *part, uint32_t qp_num, uint8_t status);
void preload_cq_purge(struct preload_cq_part *part, uint32_t qp_num);

/* Before a receive is posted. Returns false if there is no memory. */
bool preload_receipt_issue(struct preload_receipts *receipts, struct rte_rdma_recv_wr *wr);
/* The program will see no completion of it; or will see this one. */
void preload_receipt_void(struct preload_receipts *receipts, uint64_t user);
void preload_receipt_redeem(struct preload_receipts *receipts, struct ibv_wc *wc);

/* The device has refused a request with that errno. Returns 0 if it will fail in its turn. */
int preload_post_failure(struct preload_qp *qp, const struct rte_rdma_send_wr *wr, int refusal);
/* If the failed completion stands for such a request, make it that one's. */
void preload_failure_report(const struct preload_qp *qp, struct ibv_wc *wc);

#endif /* PRELOAD_VERBS_H */
