/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_WORKER_H
#define RDMA_WORKER_H

/* The library's part of a worker, and who may act as it. */

#include <rte_rcu_qsbr.h>

#include "base/wait.h"
#include "core/device.h"
#include "worker/command_ring.h"

/* In owner: the thread has the worker for one control call, so wait rather than give up. */
#define RDMA_OWNER_BORROWED ((uintptr_t)1)

/* In attention: why a poll cannot go straight to the driver. */
#define RDMA_ATTENTION_COMMANDS (1U << 0)
#define RDMA_ATTENTION_SLEEPING (1U << 1)
#define RDMA_ATTENTION_WOKEN (1U << 2) /* Someone has written the eventfd for this sleep. */
#define RDMA_ATTENTION_CLOSING (1U << 3)

enum rdma_run_mode {
	RDMA_RUN_BY_APPLICATION,
	RDMA_RUN_LAUNCHED,
	RDMA_RUN_SERVICE,
};

/* A loop that the library runs. */
struct rdma_run {
	enum rdma_run_mode mode;
	bool stop_wanted;
	uint64_t ended_ns; /* 0 until the loop has ended; it publishes result. */
	int result;
	rte_rdma_step_t step;
	void *arg;
	uint32_t id; /* Of the lcore or the service. */
	const char *service_name; /* Points into EAL's registry. */
};

struct rdma_sleep {
	int epoll_fd;
	int event_fd;
	int timer_fd;
	bool timer_armed;
	uint64_t nb_wakes_sent; /* The eventfd is worth reading only while these two differ. */
	uint64_t nb_wakes_read;
};

struct rdma_worker_private {
	/* For the thread that has the worker. */
	uintptr_t owner; /* Its rdma_thread_token(), or 0. */
	struct rte_rdma_worker *worker;
	int (*driver_poll)(struct rte_rdma_worker *worker);
	struct rte_rcu_qsbr *qsbr;
	uint32_t depth; /* Of nested polls and calls; the worker is online while it is not 0. */
	bool seized; /* Closing took it from nobody. */
	bool needs_pause; /* It has acted since the last one. Posts and CQ polls do not count. */
	struct rdma_worker_private *next_held;
	TAILQ_HEAD(, rte_rdma_event_source) events;
	uint64_t nb_polls; /* Others read these two whole, with atomic loads. */
	uint64_t nb_busy_polls;
	TAILQ_HEAD(rdma_qp_list, rte_rdma_qp) closing; /* They take turns. */
	struct rdma_qp_list closed;
	uint32_t nb_closing;

	/* Written by any thread, but rarely. */
	uint32_t attention __rte_cache_aligned;
	uint32_t broadcasts; /* A bit for each type of event pending. */
	int32_t link_status;
	struct rdma_run run;

	/* The control path. */
	struct rdma_command_queue commands __rte_cache_aligned; /* To the worker. */
	struct rdma_command_queue async; /* Back from the control thread. */
	uint32_t nb_async_running;
	uint32_t nb_acquirers; /* Threads that wait for a borrower; no new one may start. */
	struct rdma_sleep sleep;
	uint64_t created_ns;
	LIST_ENTRY(rdma_worker_private) link;
};

/* The workers that this thread holds. Initial-exec spares each poll a call of __tls_get_addr. */
extern __thread struct rdma_worker_private *rdma_held_workers
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

static inline uintptr_t
rdma_thread_token(void)
{
	return (uintptr_t)&rdma_held_workers;
}

static inline uintptr_t
rdma_worker_owner(const struct rdma_worker_private *priv)
{
	return __atomic_load_n(&priv->owner, __ATOMIC_RELAXED);
}

/* Does this thread hold or borrow it? A forked child has its parent's token. */
static inline bool
rdma_worker_is_mine(const struct rdma_worker_private *priv)
{
	return (rdma_worker_owner(priv) & ~RDMA_OWNER_BORROWED) == rdma_thread_token() &&
	       !rte_rdma_pmd_forked;
}

static inline bool
rdma_worker_is_run_by_library(const struct rdma_worker_private *priv)
{
	return __atomic_load_n(&priv->run.mode, __ATOMIC_ACQUIRE) != RDMA_RUN_BY_APPLICATION;
}

/* Between these two, the thread that has the worker acts as the worker. They nest. */
static inline void
rdma_worker_enter(struct rdma_worker_private *priv)
{
	priv->needs_pause = true;
	if (likely(priv->depth++ == 0))
		rte_rcu_qsbr_thread_online(priv->qsbr, priv->worker->index);
}

static inline void
rdma_worker_leave(struct rdma_worker_private *priv)
{
	if (likely(--priv->depth == 0))
		rte_rcu_qsbr_thread_offline(priv->qsbr, priv->worker->index);
}

/* holder.c */

/* From any thread: who runs it now, in a word. */
const char *rdma_worker_state_name(const struct rdma_worker_private *priv);

/* Become the holder if nobody has the worker. */
bool rdma_worker_try_hold(struct rdma_worker_private *priv);
/* Likewise, waiting for a borrower; or, given `wait`, for anyone until that time is up. */
bool rdma_worker_hold(struct rdma_worker_private *priv, struct rdma_wait *wait);
void rdma_worker_drop(struct rdma_worker_private *priv);
bool rdma_worker_try_borrow(struct rdma_worker_private *priv);
/* It pauses the worker, which sends off whatever the borrower's call left queued. */
void rdma_worker_return(struct rdma_worker_private *priv);
/* Hold a worker that the library does not run. As rte_rdma_worker_acquire(), but logs only -EBUSY.
 */
int rdma_worker_take(struct rdma_worker_private *priv);
/* Returns 0, or -EINVAL or -EPERM, logged, unless the caller holds the worker. */
int rdma_worker_check_holder(const struct rte_rdma_worker *worker, const char *call);
/* These three are for the thread that has the worker. */
int rdma_worker_run_commands(struct rdma_worker_private *priv);
int rdma_worker_poll(struct rdma_worker_private *priv);
void rdma_worker_pause(struct rdma_worker_private *priv);
/* Poll the workers that this thread holds and is not inside. Returns the work done. */
int rdma_workers_poll_held(void);

/* lifecycle.c */

/* For closing: stop and hold every worker of the device. Returns 0 or -EBUSY, logged. */
int rdma_workers_seize(struct rte_rdma_dev *dev);
/* Release those that the caller did not hold before. */
void rdma_workers_give_back(struct rte_rdma_dev *dev);
/* For rdma_kind::dump: name the object's worker, if that still exists. */
void rdma_dump_worker_of(const void *object, const struct rte_rdma_worker *worker, FILE *file);

/* control_thread.c. Starting returns 0 or a negative errno, logged. */
int rdma_control_start(struct rte_rdma_dev *dev);
void rdma_control_stop(struct rte_rdma_dev *dev);

/* event.c: for the thread that has the worker. */
bool rdma_worker_has_events(const struct rdma_worker_private *priv);

/* closing.c */

/* As the worker: has the send queue done all that it can? */
bool rdma_qp_has_sent(struct rte_rdma_qp *qp);
/*
 * As the worker: give that many of the closing QPs a turn. Returns how many got further, and lowers
 * *timeout_ns to when one of them runs out of time.
 */
int rdma_closes_advance(struct rdma_worker_private *priv, uint32_t most, uint64_t *timeout_ns);
/* For the holder: the event of a QP whose close has ended, if there is one. */
bool rdma_closed_take(struct rdma_worker_private *priv, struct rte_rdma_event *event);

/* wake.c. Opening returns 0 or a negative errno, logged; close even after a failure. */
int rdma_sleep_open(struct rte_rdma_dev *dev, struct rdma_sleep *sleep);
void rdma_sleep_close(struct rdma_sleep *sleep);

/* guard.c: wrap the driver's calls, if the worker checks its holder or they are traced. */
void rdma_guard_cq(struct rte_rdma_cq *cq);
void rdma_guard_qp(struct rte_rdma_qp *qp);
void rdma_guard_srq(struct rte_rdma_srq *srq);
void rdma_guard_wq(struct rte_rdma_wq *wq);
void rdma_guard_raw_qp(struct rte_rdma_raw_qp *qp);

#endif /* RDMA_WORKER_H */
