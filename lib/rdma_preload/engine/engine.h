/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_ENGINE_H
#define PRELOAD_ENGINE_H

/*
 * The process's one device and its first worker. Whoever has the lock holds that worker. Throughout
 * this library an error is a positive errno, as in verbs.
 */

#include <errno.h>
#include <sched.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_errno.h>
#include <rte_rdmadev.h>

#include "engine/interface.h"

#define PRELOAD_MAX_RD_ATOMIC 128

/* Constant once preload_start() has succeeded, but for info.max_mtu and the last four fields. */
struct preload_engine {
	struct rte_rdma_worker *worker;
	struct rte_rdma_info info;
	uint32_t peer_timeout_ms; /* For rte_rdma_conn_conf. */
	int16_t dev_id;
	unsigned int ifindex; /* Of the kernel's interface, or 0. */
	int frame_fd; /* Of an AF_PACKET port: readable while frames wait. Or -1. */
	bool has_port;
	bool forked; /* This is a child, and the engine is its parent's. */
	/* The layers above set these, with the lock, before they make objects. */
	void (*take_verbs_event)(const struct rte_rdma_event *event);
	void (*take_cm_event)(const struct rte_rdma_event *event);
	void (*run_cm_timers)(void);
};

extern const struct preload_front *preload_front;
extern struct preload_engine preload_engine;
extern __thread bool preload_is_engine_thread;

/* Start EAL and the device, unless that has been tried. Not with the lock. */
int preload_start(void);

/* Is this one of DPDK's threads? Their verbs calls are those of its drivers. */
bool preload_is_dpdk_thread(void);

/* Take the lock, which nests. In a forked child it returns false and sets errno to EPERM. */
bool preload_enter(void);
void preload_leave(void);
/* In a child: the threads that had the lock or waited for it are gone. */
void preload_lock_reset(void);
/* Has this thread the lock, or is it about to? For code that a signal handler may run. */
bool preload_is_inside(void);

static inline void
preload_leave_scope(const bool *entered)
{
	if (*entered)
		preload_leave();
}

/* Have the lock for the rest of the block, or else return the argument. */
#define PRELOAD_LOCK(...) \
	__attribute__((cleanup(preload_leave_scope))) const bool entered = preload_enter(); \
	if (!entered) \
	return __VA_ARGS__

/* How a call that returns a pointer fails. */
static inline void *
preload_fail(int error)
{
	errno = error;
	return NULL;
}

/* How a call that returns 0 or -1 ends. */
static inline int
preload_result(int error)
{
	if (error == 0)
		return 0;
	errno = error;
	return -1;
}

/* eal.c: start EAL and find or make the device, on this thread, which EAL pins. */
int preload_eal_start(const cpu_set_t *cpus);
/* Say on standard error why there is no device. Returns `error`. */
int preload_complain(int error, const char *format, ...) __rte_format_printf(2, 3);

/*
 * Hold a name in the network namespace for as long as the process lives. Returns EADDRINUSE if
 * another has it.
 */
int preload_claim_name(const char *format, ...) __rte_format_printf(1, 2);
/* In a child, which must not keep its parent's names taken. */
void preload_drop_claims(void);

/* iface.c: share an interface with the kernel, through an AF_PACKET port. */
int preload_iface_share(void);
/* Look at its link, which net_af_packet does not. Returns true if that has changed. */
bool preload_iface_check_link(void);
/* Are both the port and the interface up? */
bool preload_link_is_up(void);

/* Bring info.max_mtu up to date, and return it. No event tells of an interface's new MTU. */
uint32_t preload_follow_mtu(void);

/* With the lock, on a thread of the program's: poll the first worker, and pass on its events. */
void preload_progress(void);

#endif /* PRELOAD_ENGINE_H */
