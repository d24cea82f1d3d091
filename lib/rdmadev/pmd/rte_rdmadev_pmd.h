/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_H
#define RTE_RDMADEV_PMD_H

/*
 * The driver interface. Applications do not use it, and it may change in any release.
 *
 * The library checks arguments, states, capabilities and limits, fills in defaults, allocates
 * each object zeroed on its worker's NUMA node, and then calls the driver. A driver's object
 * starts with the library's.
 *
 * Control operations run on the calling thread, with no lock held, and may block. They reach the
 * worker with rte_rdma_pmd_worker_call(). One that fails must change nothing. "As the worker"
 * means inside such a call or inside a poll: the thread then has the worker to itself, and
 * objects found in the device's tables stay in memory until it leaves.
 */

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_compat.h>
#include <rte_dev.h>
#include <rte_spinlock.h>

#include <rte_rdmadev.h>

struct rdma_dev_private;
struct rdma_span;
struct rdma_worker_private;
struct rte_rdma_cm_ops;
struct rte_rdma_dev_ops;
struct rte_rdma_pmd_table;
struct rte_rdma_raw_ops;
struct rte_tel_data;

/* Part of each object that raises events. It belongs to the worker. */
struct rte_rdma_event_source {
	void *object; /* For rte_rdma_event; the library sets these two on CQs, QPs and SRQs. */
	void *user;
	/* The rest is the library's. */
	TAILQ_ENTRY(rte_rdma_event_source) link;
	uint16_t pending; /* A bit for each type. */
	uint16_t status_type; /* At most one pending type has a status other than 0. */
	int32_t status;
};

struct rte_rdma_dev {
	const struct rte_rdma_dev_ops *ops;
	int16_t dev_id;
	char name[RTE_DEV_NAME_MAX_LEN];
	/* The driver fills all but the name before it publishes the device. */
	struct rte_rdma_info info;
	/* The rest is the library's. */
	struct rte_rdma_pmd_table *qps; /* By number. */
	struct rte_rdma_pmd_table *mrs; /* By the upper 24 bits of the key. */
	struct rdma_dev_private *priv;
};

struct rte_rdma_worker {
	struct rte_rdma_dev *dev;
	uint32_t index; /* Below max_workers; not reused until worker_reclaim has run. */
	struct rte_rdma_worker_conf conf; /* With the defaults and the socket filled in. */
	/* The rest is the library's. */
	struct rdma_worker_private *priv;
};

struct rte_rdma_pd {
	struct rte_rdma_dev *dev;
	uint32_t map_version; /* It grows once a key that was looked up may no longer be used. */
	/* The rest is the library's. */
	bool (*may_touch)(void *arg, const void *addr, size_t length);
	void *may_touch_arg;
	uint64_t *map; /* See rte_rdmadev_pmd_lookup.h. */
	uint32_t key_state; /* Whether automatic keys may still be replaced; see memory/map.h. */
	uint32_t flags;
	LIST_HEAD(, rte_rdma_mr) exposed;
	pthread_mutex_t map_lock __rte_cache_aligned; /* For writing the map, and for the rest. */
	uint64_t map_low, map_high; /* All that was ever mapped lies between. */
	TAILQ_HEAD(rdma_extent_list, rdma_extent) extents;
	uint32_t nb_extents;
	uint32_t nb_excluded;
	struct rdma_span *excluded;
	LIST_HEAD(, rdma_area) areas;
	struct rte_rdma_pd_hooks hooks;
	uint64_t max_merged; /* Set once the device has refused a merged region. */
	bool follows_events;
	bool maps_heap;
	rte_spinlock_t window_lock __rte_cache_aligned; /* For its QPs' lists of windows. */
};

/* One buffer of a list region. */
struct rte_rdma_pmd_buffer {
	uint8_t *addr;
	uint64_t length;
	uint64_t offset; /* In the region. */
};

/* The part of a dma-buf that a region covers. */
struct rte_rdma_pmd_dmabuf {
	int fd;
	uint64_t offset;
	/* The rest is the library's. */
	uint8_t *pages; /* Or NULL. */
	size_t pages_size;
	bool is_writable;
	bool is_synced; /* The exporter knows that the CPU uses it. */
};

/* rte_rdma_mr_modify() moves a region, the driver's part too, by copying its bytes. */
struct rte_rdma_mr {
	struct rte_rdma_pd *pd;
	uint8_t *addr; /* NULL for a list and for all memory. */
	uint64_t length;
	uint64_t remote_addr;
	uint32_t access;
	uint32_t lkey;
	uint32_t rkey;
	uint32_t flags; /* RTE_RDMA_MR_F_* */
	struct rte_rdma_pmd_buffer *buffers;
	uint32_t nb_buffers;
	bool merged; /* Part of it lives on under another key, and requests may still use this one.
		      */
	bool automatic; /* Of the map. Parts of its range may have been freed. */
	bool revoked;
	struct rte_rdma_pmd_dmabuf *dmabuf; /* Or NULL. */
	/* The rest is the library's. */
	bool owns_memory;
	bool has_own_shape; /* For a retired draft: no region shares its list or its dma-buf. */
	/* Workers write this, so it is off the line that they read. */
	uint32_t nb_windows __rte_cache_aligned;
	LIST_ENTRY(rte_rdma_mr) link; /* Among its domain's exposed regions. */
};

/* What a window gives access to, on a device whose keys the library checks. */
struct rte_rdma_pmd_binding {
	struct rte_rdma_mr *mr; /* NULL while unbound. */
	uint64_t offset;
	uint64_t length;
	uint64_t remote_addr;
	const struct rte_rdma_qp *binder;
	uint32_t access;
	uint32_t last_worker; /* The index, plus 1, of the worker that last bound it. */
};

struct rte_rdma_mw {
	struct rte_rdma_pd *pd;
	uint32_t rkey; /* Any worker may change it, so access it atomically. */
	uint8_t type;
	/* The rest is the library's. */
	bool revoked;
	uint32_t version; /* Odd while a worker changes the key or the binding. */
	struct rte_rdma_pmd_binding binding;
	/* Type 2: the QP whose list it is in, or NULL. It stays there when it is invalidated. */
	const struct rte_rdma_qp *keeper;
	LIST_ENTRY(rte_rdma_mw) link;
};

struct rte_rdma_ah {
	struct rte_rdma_pd *pd;
};

struct rte_rdma_cq {
	struct rte_rdma_cq_fp fp; /* Set by the driver. */
	struct rte_rdma_worker *worker;
	struct rte_rdma_event_source events;
	/* The rest is the library's. */
	uint32_t depth;
};

struct rte_rdma_srq {
	struct rte_rdma_srq_fp fp; /* Set by the driver. */
	struct rte_rdma_worker *worker;
	struct rte_rdma_pd *pd;
	struct rte_rdma_cq *flush_cq;
	uint8_t max_sges;
	bool has_pool;
	struct rte_rdma_event_source events;
	/* The rest is the library's. */
	uint32_t depth;
};

struct rte_rdma_qp {
	struct rte_rdma_qp_fp fp; /* Set by the driver. */
	struct rte_rdma_worker *worker;
	struct rte_rdma_pd *pd;
	uint32_t qp_num;
	uint16_t flags; /* RTE_RDMA_QP_F_* */
	uint8_t failure; /* See rte_rdma_pmd_qp_failed(). The driver clears it at a reset. */
	uint32_t max_msg_size; /* On UD, the device's MTU. */
	uint16_t max_inline;
	uint8_t max_send_sges;
	uint8_t max_recv_sges;
	uint8_t type;
	uint8_t state; /* The driver writes it, as the worker; attr.state is not kept. */
	uint8_t max_rd_atomic;
	bool takes_recvs; /* It has neither an SRQ nor a pool. */
	struct rte_rdma_qp_attr attr; /* Complete. The driver writes it, as the worker. */
	struct rte_rdma_cq *send_cq;
	struct rte_rdma_cq *recv_cq;
	struct rte_rdma_srq *srq;
	struct rte_rdma_conn *conn; /* The driver's connection manager writes it, as the worker. */
	struct rte_rdma_event_source events;
	SLIST_HEAD(, rte_rdma_membership) memberships; /* For control calls. */
	/* The rest is the library's. */
	LIST_HEAD(, rte_rdma_mw) windows;
	TAILQ_ENTRY(rte_rdma_qp) close_link;
	uint64_t close_by_ns;
	uint8_t close_stage;
	bool has_windows; /* Its list may not be empty. */
};

/* A QP's place in a multicast group. */
struct rte_rdma_membership {
	struct rte_rdma_qp *qp;
	struct rte_rdma_addr group;
	uint32_t flags; /* RTE_RDMA_JOIN_F_* */
	SLIST_ENTRY(rte_rdma_membership) link;
};

/* A driver's part of rte_rdma_qp_explain(). Both start empty. */
struct rte_rdma_pmd_explanation {
	char facts[384]; /* Whole sentences. */
	char cause[320]; /* The end of one. Left empty, the status's usual causes are named. */
};

/*
 * An operation that is NULL does nothing and succeeds, unless a capability calls for it. A
 * destroy operation withdraws the object's events as the worker; the library frees the object
 * once no worker can still be looking at it.
 */
struct rte_rdma_dev_ops {
	/* Sizes of the driver's objects; 0 where it adds nothing to the library's. */
	size_t worker_size, pd_size, mr_size, mw_size, ah_size, cq_size, srq_size, qp_size;
	size_t membership_size;

	/* Every object has gone. Release the rest; the library then frees the device. */
	void (*dev_close)(struct rte_rdma_dev *dev);
	/* Refresh what changes, such as the link, in a copy of dev->info. */
	void (*info_update)(struct rte_rdma_dev *dev, struct rte_rdma_info *info);
	uint64_t (*clock_get)(struct rte_rdma_dev *dev);
	int (*gid_get)(struct rte_rdma_dev *dev, uint32_t index, struct rte_rdma_gid *gid);
	/* The library raises RTE_RDMA_EVENT_ADDR_CHANGE after these two. */
	int (*gid_add)(struct rte_rdma_dev *dev, const struct rte_rdma_gid *gid);
	int (*gid_remove)(struct rte_rdma_dev *dev, uint32_t index);
	/* Totals since the probe. The library implements resetting. */
	void (*stats_get)(struct rte_rdma_dev *dev, struct rte_rdma_stats *stats);
	unsigned int (*xstats_get)(struct rte_rdma_dev *dev, struct rte_rdma_xstat *xstats,
				   unsigned int nb_xstats);
	/* On any thread, while the worker may be running. */
	unsigned int (*worker_xstats_get)(struct rte_rdma_worker *worker,
					  struct rte_rdma_xstat *xstats, unsigned int nb_xstats);

	int (*worker_create)(struct rte_rdma_worker *worker);
	/* As the worker, for the last time: hide it from the others. */
	void (*worker_destroy)(struct rte_rdma_worker *worker);
	/* No other worker can still be looking at it: free what it has. */
	void (*worker_reclaim)(struct rte_rdma_worker *worker);
	/* As the worker. Returns a count of the work done. */
	int (*worker_poll)(struct rte_rdma_worker *worker);
	/*
	 * As the worker, whose holder or borrower is leaving: it may not be polled for a while. The
	 * holder of an intermittent worker leaves without this.
	 */
	void (*worker_pause)(struct rte_rdma_worker *worker);
	/*
	 * As the worker, once rte_rdma_pmd_worker_wake() would wake it. Returns -EAGAIN if there is
	 * work. Otherwise it may lower *timeout_ns from UINT64_MAX; the next poll ends the sleep.
	 */
	int (*worker_sleep)(struct rte_rdma_worker *worker, uint64_t *timeout_ns);

	int (*pd_create)(struct rte_rdma_pd *pd);
	void (*pd_destroy)(struct rte_rdma_pd *pd);
	/*
	 * Set the keys. With no such operation the library picks one key, for both uses. These two
	 * also run in DPDK's memory callback, so they must not use its heap or wait for a worker.
	 * Requests may still be using a region that is deregistered after it was
	 * merged into a longer one: the driver keeps it until they have finished.
	 */
	int (*mr_register)(struct rte_rdma_mr *mr);
	void (*mr_deregister)(struct rte_rdma_mr *mr);
	/* Set the key. With no mr_register, the library runs windows; see rte_rdmadev_pmd_key.h. */
	int (*mw_create)(struct rte_rdma_mw *mw);
	int (*mw_destroy)(struct rte_rdma_mw *mw);
	int (*ah_create)(struct rte_rdma_ah *ah, const struct rte_rdma_path *path);
	void (*ah_destroy)(struct rte_rdma_ah *ah);

	int (*cq_create)(struct rte_rdma_cq *cq, const struct rte_rdma_cq_conf *conf);
	int (*cq_destroy)(struct rte_rdma_cq *cq);
	int (*cq_resize)(struct rte_rdma_cq *cq, uint32_t depth);
	/* On the holder's thread. */
	int (*cq_arm)(struct rte_rdma_cq *cq, uint32_t flags);
	int (*srq_create)(struct rte_rdma_srq *srq, const struct rte_rdma_srq_conf *conf);
	int (*srq_destroy)(struct rte_rdma_srq *srq);
	int (*srq_arm)(struct rte_rdma_srq *srq, uint32_t limit);

	/* Bytes to allocate behind a QP's qp_size. */
	size_t (*qp_extra_size)(const struct rte_rdma_qp_conf *conf);
	/*
	 * For a device that shares its QP numbers with others. Claim one that was chosen; or, given
	 * 0, propose one, or leave that to the library. It is asked again if a QP has that one.
	 */
	int (*qp_num_claim)(struct rte_rdma_worker *worker, uint32_t *qp_num);
	/*
	 * With RTE_RDMA_CAPA_CHOOSE_NUMBERS the library has set qp_num; otherwise the driver does.
	 * The QP enters the device's table afterwards.
	 */
	int (*qp_create)(struct rte_rdma_qp *qp, const struct rte_rdma_qp_conf *conf);
	int (*qp_destroy)(struct rte_rdma_qp *qp);
	/*
	 * Go from state `from` to attr->state, through the states between. attr is complete, and
	 * its mask says what the caller set. On return from ERR or RESET every request has its
	 * completion; RESET also withdraws the QP's events and drops its connection. Otherwise the
	 * result is -EINVAL if the QP has left `from` meanwhile.
	 */
	int (*qp_modify)(struct rte_rdma_qp *qp, enum rte_rdma_qp_state from,
			 const struct rte_rdma_qp_attr *attr);
	int (*qp_join)(struct rte_rdma_membership *membership);
	/* It also follows qp_destroy, for each group that the QP was still in. */
	void (*qp_leave)(struct rte_rdma_membership *membership);
	/* As the worker: has every request of the send queue finished? */
	bool (*qp_sends_done)(struct rte_rdma_qp *qp);
	/* As the worker: is an ACK or a response yet to be sent, which ending the QP would drop? */
	bool (*qp_owes_answers)(struct rte_rdma_qp *qp);
	/*
	 * As the worker, again and again: go to ERR without waiting. Returns whether every request
	 * has had its completion, and the application has taken them all.
	 */
	bool (*qp_wind_down)(struct rte_rdma_qp *qp);
	/* On the holder's thread, after that: unbind each type 2 window that may be bound through
	 * it. */
	int (*qp_unbind_windows)(struct rte_rdma_qp *qp);
	/* These four run as the worker. The first is negative if the driver knows of no packet. */
	int64_t (*qp_silence_ms)(struct rte_rdma_qp *qp); /* Since its peer was last heard. */
	void (*qp_stats_get)(struct rte_rdma_qp *qp, struct rte_rdma_qp_stats *stats);
	unsigned int (*qp_xstats_get)(struct rte_rdma_qp *qp, struct rte_rdma_xstat *xstats,
				      unsigned int nb_xstats);
	void (*qp_explain)(struct rte_rdma_qp *qp, struct rte_rdma_pmd_explanation *explanation);
	/*
	 * Add " name=value" fields to its line in a dump. The QP may be in use or half destroyed,
	 * so follow no pointer, and take no lock.
	 */
	void (*qp_dump)(const struct rte_rdma_qp *qp, FILE *file);

	const struct rte_rdma_cm_ops *cm; /* See rte_rdmadev_pmd_cm.h. */
	const struct rte_rdma_raw_ops *raw; /* See rte_rdmadev_pmd_raw.h. */
};

/* Reserve a name and an ID for a device of `size` bytes. Returns NULL and sets rte_errno. */
__rte_internal struct rte_rdma_dev *rte_rdma_pmd_allocate(const char *name, int socket_id,
							  size_t size);

/* Show the device to applications. Returns 0 or a negative errno. */
__rte_internal int rte_rdma_pmd_publish(struct rte_rdma_dev *dev);

/* Undo rte_rdma_pmd_allocate() for a device that was not published. */
__rte_internal void rte_rdma_pmd_release(struct rte_rdma_dev *dev);

/* Returns the published device, or NULL. */
__rte_internal struct rte_rdma_dev *rte_rdma_pmd_get_dev(int16_t dev_id);

typedef int (*rte_rdma_pmd_call_t)(void *arg);

/*
 * Run fn as the worker and return its result; or return -EAGAIN or -ETIMEDOUT, logged, and fn
 * never runs. fn must not block or use DPDK's heap.
 */
__rte_internal int rte_rdma_pmd_worker_call(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn,
					    void *arg);

/*
 * Run fn as the worker again and again until it returns something other than -EINPROGRESS, and
 * return that; or -ETIME after timeout_ms (negative: no limit); or as above. Meanwhile the caller
 * polls the worker if nobody else holds it, and the workers that it holds itself.
 */
__rte_internal int rte_rdma_pmd_worker_await(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn,
					     void *arg, int64_t timeout_ms);

/*
 * For a data-path call that must run as the worker. Returns false, logged, with rte_errno set,
 * unless the caller holds it.
 */
__rte_internal bool rte_rdma_pmd_worker_enter(struct rte_rdma_worker *worker, const char *call);
__rte_internal void rte_rdma_pmd_worker_leave(struct rte_rdma_worker *worker);

/*
 * Wake the worker if it sleeps. Any thread calls it after publishing work for that worker; it
 * orders that store before its own look at the worker.
 */
__rte_internal void rte_rdma_pmd_worker_wake(struct rte_rdma_worker *worker);

/* Make a descriptor's readability wake the worker, or stop that. Returns 0 or a negative errno. */
__rte_internal int rte_rdma_pmd_worker_watch(struct rte_rdma_worker *worker, int fd, bool watch);

/* Raise an event. As the worker, or on the holder's thread. */
__rte_internal void rte_rdma_pmd_event_raise(struct rte_rdma_worker *worker,
					     struct rte_rdma_event_source *source,
					     enum rte_rdma_event_type type, int32_t status);

/* A QP has gone to ERR by itself: keep the status and raise the event. Likewise. */
__rte_internal void rte_rdma_pmd_qp_failed(struct rte_rdma_qp *qp, enum rte_rdma_status status);

/* Take back an object's pending events. As the worker. */
__rte_internal void rte_rdma_pmd_event_withdraw(struct rte_rdma_worker *worker,
						struct rte_rdma_event_source *source);

/* The same for a QP that is reset or destroyed, whose close is given up too. */
__rte_internal void rte_rdma_pmd_qp_withdraw(struct rte_rdma_qp *qp);

/* Raise a link or address event on every worker, from any thread. */
__rte_internal void rte_rdma_pmd_event_broadcast(struct rte_rdma_dev *dev,
						 enum rte_rdma_event_type type, int32_t status);

/*
 * Wait until every poll and call that was under way has ended, so that what the driver has hidden
 * from the workers can be freed. Not as a worker. Returns 0, or -ETIMEDOUT, logged.
 */
__rte_internal int rte_rdma_pmd_synchronize(struct rte_rdma_dev *dev);

/* The same in two steps that never wait, so that a worker can ask again in later polls. */
__rte_internal uint64_t rte_rdma_pmd_grace_start(struct rte_rdma_dev *dev);
__rte_internal bool rte_rdma_pmd_grace_is_over(struct rte_rdma_dev *dev, uint64_t token);

/*
 * Count a window that is bound to a region, which cannot be destroyed or modified meanwhile.
 * Returns false if that is under way. Any thread; neither waits.
 */
__rte_internal bool rte_rdma_pmd_mr_pin(struct rte_rdma_mr *mr);
__rte_internal void rte_rdma_pmd_mr_unpin(struct rte_rdma_mr *mr);

/*
 * True in a forked child, which shares the owner's queues and must not touch them. Each data-path
 * function starts by testing it, and if set returns rte_rdma_pmd_refuse_child(), which is 0.
 */
extern bool rte_rdma_pmd_forked;
__rte_internal __rte_cold uint16_t rte_rdma_pmd_refuse_child(void);

/* Start a control thread that takes no signals. Returns 0 or a negative errno, logged. */
__rte_internal int rte_rdma_pmd_thread_start(const struct rte_rdma_dev *dev, const char *role,
					     pthread_t *thread, void (*run)(void *arg), void *arg);

/* Answers a telemetry command. `rest` is what follows the device and its comma, or "". */
typedef int (*rte_rdma_pmd_inspector_t)(struct rte_rdma_dev *dev, const char *rest,
					struct rte_tel_data *reply);

/*
 * Run fn on the device whose ID or name starts a telemetry command's parameters, which may be
 * NULL. Meanwhile neither the device nor a worker of it is freed. Returns as a telemetry callback.
 */
__rte_internal int rte_rdma_pmd_inspect(const char *params, rte_rdma_pmd_inspector_t fn,
					struct rte_tel_data *reply);

/* Answer {"error": TEXT}, as the asker cannot see the log. Returns as a telemetry callback. */
__rte_internal int rte_rdma_pmd_inspect_refuse(struct rte_tel_data *reply, const char *format, ...)
	__rte_format_printf(2, 3);

/* Fill a buffer with bytes that a peer cannot predict. Rarely enters the kernel. */
__rte_internal void rte_rdma_pmd_random(void *buffer, size_t size);

#endif /* RTE_RDMADEV_PMD_H */
