/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_WORKER_H
#define VERBS_WORKER_H

/* A worker of the verbs driver, and the notices that the event thread leaves for it. */

#include "base/timers.h"
#include "device/device.h"

struct verbs_qp;

/* Part of each object that the device raises events about. */
struct verbs_notice {
	struct verbs_worker *worker;
	void (*handle)(struct verbs_notice *notice, uint32_t events); /* As the worker. */
	TAILQ_ENTRY(verbs_notice) link;
	uint32_t events; /* Pending: a bit for each enum ibv_event_type, or VERBS_CQ_EVENT. */
	bool closed;
};

#define VERBS_CQ_EVENT (1U << 31)

struct verbs_worker {
	struct rte_rdma_worker base;
	struct verbs_dev *dev;
	struct ibv_td *td; /* NULL if the provider has none. */
	int td_errno; /* Why there is none. */
	TAILQ_HEAD(, verbs_cq) cqs; /* Looked at in turn. */
	uint32_t nb_cqs;
	TAILQ_HEAD(, verbs_cq) unwatched; /* Those whose next completion may not wake it. */
	TAILQ_HEAD(, verbs_qp) failing; /* In ERR, with requests still to give back. */
	TAILQ_HEAD(, verbs_rq) hungry; /* Fed by a pool, and not full. */
	LIST_HEAD(, verbs_srq) srqs;
	LIST_HEAD(, verbs_raw_ring) raw_rings;
	struct verbs_qp **qps; /* Hash chains, by number. */
	uint32_t qp_mask;
	uint32_t nb_qps;
	uint32_t nb_conns;
	uint64_t now; /* In timer cycles, as of its last poll. */
	struct verbs_timers watches; /* Of its connected QPs. */
	uint64_t nb_errors;

	/* Other threads write these. */
	rte_spinlock_t notice_lock __rte_cache_aligned;
	TAILQ_HEAD(, verbs_notice) notices;
	bool has_notices;
	struct verbs_notice own_notice; /* The device is gone, or regions wait to be released. */
};

static inline struct verbs_worker *
verbs_worker_of(struct rte_rdma_worker *base)
{
	return container_of(base, struct verbs_worker, base);
}

/* notice.c */

/* From any thread. */
void verbs_notice_post(struct verbs_notice *notice, uint32_t events);
/* As the worker: drop what is pending. */
void verbs_notice_withdraw(struct verbs_notice *notice);
/* As the worker, before the object goes: drop what is pending, and all that may still come. */
void verbs_notice_close(struct verbs_notice *notice);
/* As the worker: handle the oldest. Returns how many. */
int verbs_notice_take(struct verbs_worker *worker);
/* With the device's lock held. */
void verbs_workers_notify(struct verbs_dev *dev, uint32_t events);
/* From any thread: the device has failed or is being removed, so fail all its QPs. */
void verbs_dev_lose(struct verbs_dev *dev);

/* numa.c */

/* Page-aligned memory outside DPDK's heap, on that NUMA node if it can be; or NULL. */
void *verbs_alloc_on_node(size_t size, int node);
void verbs_free_on_node(void *memory);

/* A domain that puts a queue on the worker's node and spares it a lock; or NULL. */
struct ibv_pd *verbs_parent_domain(struct verbs_worker *worker, struct ibv_pd *pd);

#endif /* VERBS_WORKER_H */
