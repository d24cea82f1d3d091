/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_OBJECT_H
#define RDMA_OBJECT_H

/*
 * The life of an object: rdma_object_alloc(), set it up, rdma_object_track(); and in the end
 * rdma_object_retire(). One that no worker ever saw goes with rdma_object_free() instead.
 *
 * The bookkeeping, which any control thread writes, fills a cache line in front of the object,
 * away from what the data path reads.
 */

#include "base/base.h"

/* Which of the device's limits an object counts against. */
enum rdma_quota {
	RDMA_QUOTA_NONE,
	RDMA_QUOTA_WORKERS,
	RDMA_QUOTA_PDS,
	RDMA_QUOTA_MRS,
	RDMA_QUOTA_MWS,
	RDMA_QUOTA_AHS,
	RDMA_QUOTA_CQS,
	RDMA_QUOTA_SRQS,
	RDMA_QUOTA_QPS,
	RDMA_QUOTA_LISTENERS,
	RDMA_QUOTA_FLOWS,
	RDMA_QUOTA_MEMBERSHIPS,
	RDMA_NB_QUOTAS,
};

/* Closing goes by these, last to first, as an object may use one that was made after it. */
enum rdma_close_turn {
	RDMA_CLOSE_REST,
	RDMA_CLOSE_RSS_TABLES,
	RDMA_CLOSE_RSS_QPS,
	RDMA_CLOSE_TRAFFIC,
	RDMA_CLOSE_WINDOWS,
};

struct rdma_kind {
	const char *name;
	enum rdma_quota quota;
	bool is_context;
	bool on_libc_heap; /* The memory callback may allocate and retire it. */
	enum rdma_close_turn close_turn;
	int (*destroy)(void *object); /* For closing: the public destroy call. */
	/* Runs just before a retired object is freed. May be NULL. */
	void (*reclaim)(void *object);
	/*
	 * For a kind that is tracked: the fields of its line in a dump. The device's lock is held.
	 * The object may be half destroyed and its parents gone, so it follows no pointer.
	 */
	void (*dump)(const void *object, FILE *file);
};

/* Defines KIND_destroy_any(), for rdma_kind::destroy. */
#define RDMA_DESTROYER(kind) \
	static int kind##_destroy_any(void *object) \
	{ \
		return rte_rdma_##kind##_destroy(object); \
	}

struct rdma_header {
	TAILQ_ENTRY(rdma_header) link; /* Among its owner's objects, or the retired ones. */
	const struct rdma_kind *kind;
	struct rte_rdma_dev *dev;
	union {
		struct rte_rdma_context *context; /* Its owner, or NULL for the device. */
		uint64_t token; /* Once it is retired: the grace period that it waits for. */
	};
	uint32_t nb_users;
	bool tracked;
	bool busy;
	/* The driver's functions, while the holder check stands in for them. */
	union {
		struct rte_rdma_qp_fp qp;
		struct rte_rdma_cq_fp cq;
		struct rte_rdma_srq_fp srq;
		struct rte_rdma_wq_fp wq;
		struct rte_rdma_raw_qp_fp raw_qp;
	} fp;
} __rte_cache_aligned;

TAILQ_HEAD(rdma_header_list, rdma_header);

static inline struct rdma_header *
rdma_header_of(const void *object)
{
	return (struct rdma_header *)(uintptr_t)object - 1;
}

/* An owner of objects; NULL stands for the device itself. The device's lock covers it. */
struct rte_rdma_context {
	struct rte_rdma_dev *dev;
	struct rdma_header_list tracked; /* Oldest first. */
	uint32_t nb_objects[RDMA_NB_QUOTAS];
	uint32_t limits[RDMA_NB_QUOTAS];
	uint64_t mr_bytes;
	uint64_t max_mr_bytes;
};

static inline struct rte_rdma_context *
rdma_context_of(const void *object)
{
	return rdma_header_of(object)->context;
}

/* May the two be used together? Either may be NULL. Returns 0, or -EPERM, logged. */
int rdma_context_check_same(const void *object, const void *other);

/* Count `to` bytes of regions in place of `from`. Returns 0, or for more -EDQUOT, logged. */
int rdma_context_charge(struct rte_rdma_context *context, uint64_t from, uint64_t to);

/* Zeroed and cache-aligned. `context` may be NULL. Returns NULL, logged, and sets rte_errno. */
void *rdma_object_alloc_in(struct rte_rdma_dev *dev, struct rte_rdma_context *context,
			   const struct rdma_kind *kind, size_t size, int socket_id);

static inline void *
rdma_object_alloc(struct rte_rdma_dev *dev, const struct rdma_kind *kind, size_t size,
		  int socket_id)
{
	return rdma_object_alloc_in(dev, NULL, kind, size, socket_id);
}

void rdma_object_free(void *object);

/* The same for a creation that has failed with the negative errno `ret`. Returns as rdma_fail(). */
static inline void *
rdma_object_abandon(void *object, int ret)
{
	rdma_object_free(object);
	return rdma_fail(ret);
}

/* From now on, the end of its owner destroys the object, ahead of all those tracked so far. */
void rdma_object_track(void *object);

/* Forget an object that workers can no longer find; it is freed after a grace period. */
void rdma_object_retire(void *object);

/* The same, but the object is freed on return unless a worker is stuck inside a poll. */
void rdma_object_retire_and_wait(void *object);

/* The same for the memory callback: it neither waits nor frees anything itself. */
void rdma_object_retire_later(void *object);

/* Free the retired objects that no worker can see. Returns whether none is left. */
bool rdma_objects_reclaim(struct rte_rdma_dev *dev);

/* With the device's lock held: call fn for each tracked object, those of contexts too. */
void rdma_objects_each(struct rte_rdma_dev *dev, void (*fn)(const void *object, void *arg),
		       void *arg);

/* Destroy the objects of a device or a context, newest first. Returns 0 or the first error. */
int rdma_objects_destroy(struct rte_rdma_dev *dev, struct rdma_header_list *tracked);

/* Count a user of a worker, PD, CQ or SRQ, which cannot be destroyed meanwhile. Ignores NULL. */
void rdma_object_ref(void *object);
void rdma_object_unref(void *object);

bool rdma_object_has_users(const void *object);

/* Returns 0, or -EBUSY, logged, if the object has users. */
int rdma_object_check_unused(const void *object);

/* Admit one control call at a time to the object. Returns 0, or -EBUSY, logged. */
int rdma_object_claim(void *object);
void rdma_object_unclaim(void *object);

#endif /* RDMA_OBJECT_H */
