/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_WORKER_H
#define RTE_RDMA_WORKER_H

/**
 * @file
 * Workers: who polls a device, how control calls reach them, their events, and sleeping.
 *
 * A control call does its slow part on the calling thread and hands the result to the worker
 * on a ring. While nobody holds the worker, or the caller does, the caller applies it. A
 * thread that waits in a control call keeps polling the workers that it holds.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One thread's share of a device. */
struct rte_rdma_worker;

/** @name Worker flags
 * @{ */
/** Use rte_rdma_worker_conf::socket_id, not the NUMA node of the calling thread. */
#define RTE_RDMA_WORKER_F_SOCKET (1U << 0)
/**
 * Refuse posts and CQ polls from a thread that does not hold the worker: they return 0, set
 * rte_errno to EPERM and log. Always on in debug builds of the library.
 */
#define RTE_RDMA_WORKER_F_CHECK_HOLDER (1U << 1)
/**
 * The worker is acquired and released around each burst, by code that has no thread of its own.
 * That is then cheap, and nothing else waits for its polls. It cannot sleep.
 */
#define RTE_RDMA_WORKER_F_INTERMITTENT (1U << 2)
/** @} */

/** How to make a worker. */
struct rte_rdma_worker_conf {
	uint32_t flags; /**< RTE_RDMA_WORKER_F_* bits. */
	int32_t socket_id; /**< NUMA node, or external heap, for the worker and its queues. */
	uint32_t ctrl_depth; /**< Most commands, and asynchronous calls, pending. Default 64. */
	uint32_t ctrl_timeout_ms; /**< How long a control call waits for a poll. Default 5000. */
	/** Most connections made by rte_rdma_cm.h. They take memory as they come. Default 2^20. */
	uint32_t max_conns;
	uint32_t reserved; /**< Zero. */
};

/** See rte_rdma_worker_create(). */
struct rte_rdma_worker *
rte_rdma_worker_create_sized(int16_t dev_id, const struct rte_rdma_worker_conf *conf, size_t size);

/** Make a worker that nobody holds. @p conf may be NULL. @return The worker, or NULL. */
static inline struct rte_rdma_worker *
rte_rdma_worker_create(int16_t dev_id, const struct rte_rdma_worker_conf *conf)
{
	return rte_rdma_worker_create_sized(dev_id, conf, sizeof(*conf));
}

/**
 * Destroy a worker that the caller or nobody holds.
 *
 * @return 0, or -EBUSY while it has objects, runs, is held by another thread, or has an
 *   asynchronous call running.
 */
int rte_rdma_worker_destroy(struct rte_rdma_worker *worker);

/**
 * Become the worker's holder. Any thread may, a non-EAL one too, and it may hold several. The
 * holder must keep polling, or sleep through this API: other workers' frames may pass through
 * it. It must release the worker before it exits.
 *
 * @return 0, -EALREADY if the caller holds it, or -EBUSY if another thread does.
 */
int rte_rdma_worker_acquire(struct rte_rdma_worker *worker);

/** Stop being the holder. @return 0, -EPERM if the caller is not, or -EBUSY in a step function. */
int rte_rdma_worker_release(struct rte_rdma_worker *worker);

/**
 * Apply pending control commands and make protocol progress, in bounded time. Posted requests
 * may not start, and peers may get no answer, until this is called. Holder only.
 *
 * @return A count of the work done, 0 when idle, or -EPERM if the caller is not the holder.
 */
int rte_rdma_worker_poll(struct rte_rdma_worker *worker);

/**
 * The application's part of a loop that the library runs. It is called, as the holder, after
 * each poll.
 *
 * @return 0 to go on, anything else to end the loop.
 */
typedef int (*rte_rdma_step_t)(struct rte_rdma_worker *worker, void *arg);

/**
 * Run a worker on an idle EAL worker lcore until @p step, which may be NULL, ends the loop or
 * rte_rdma_worker_stop() is called.
 *
 * @return 0, or -EBUSY if the worker or the lcore is taken.
 */
int rte_rdma_worker_launch(struct rte_rdma_worker *worker, unsigned int lcore_id,
			   rte_rdma_step_t step, void *arg);

/**
 * Run a worker as a service. Map @p service_id to a service core and set its run state with
 * rte_service.h. @p step may be NULL.
 *
 * @return 0, or -EBUSY if the worker is taken.
 */
int rte_rdma_worker_service_register(struct rte_rdma_worker *worker, rte_rdma_step_t step,
				     void *arg, uint32_t *service_id);

/**
 * End a launched loop or a service, wait for it, and leave the worker unheld. It must be called
 * even if the step function ended the loop, and not from that function.
 *
 * @param worker The worker.
 * @param[out] result What the step function ended the loop with, else 0. May be NULL.
 * @return 0, -EINVAL if the library does not run the worker, -EDEADLK from the step function,
 *   or -ETIMEDOUT if the step function did not return; the loop then ends when it does.
 */
int rte_rdma_worker_stop(struct rte_rdma_worker *worker, int *result);

/** A function for rte_rdma_async_call(). @return The status of its event. */
typedef int (*rte_rdma_async_t)(void *arg);

/**
 * The asynchronous form of every control call. @p fn runs on the device's control thread, in
 * the order of submission, and makes any control calls there. The worker then gets
 * RTE_RDMA_EVENT_ASYNC_DONE. This call neither waits nor allocates.
 *
 * @return 0, or -EAGAIN while rte_rdma_worker_conf::ctrl_depth calls are unanswered.
 */
int rte_rdma_async_call(struct rte_rdma_worker *worker, rte_rdma_async_t fn, void *arg);

/** Kinds of event. Each says what rte_rdma_event::object is. */
enum rte_rdma_event_type {
	/** rte_rdma_async_call() ended. No object; user is its argument, status its result. */
	RTE_RDMA_EVENT_ASYNC_DONE = 0,
	/** A peer asks to connect. The object is an rte_rdma_conn; user is the listener's. */
	RTE_RDMA_EVENT_CONNECT_REQUEST = 1,
	/** An asynchronous connect or accept succeeded. A QP; user is the connection's. */
	RTE_RDMA_EVENT_CONNECTED = 2,
	/** It failed; status is the error that the blocking form returns. As above. */
	RTE_RDMA_EVENT_CONNECT_FAILED = 3,
	/**
	 * The connection has ended. As above. status is 0 after a disconnect by either end;
	 * -ETIMEDOUT if the peer has gone silent; -ECONNRESET if it has restarted, or the link
	 * shows that it is gone; -ENETUNREACH if our address was removed, or -ENODEV if our device.
	 */
	RTE_RDMA_EVENT_DISCONNECTED = 4,
	/** A QP went to the error state by itself; status is an enum rte_rdma_status. */
	RTE_RDMA_EVENT_QP_FATAL = 5,
	/** A CQ was full when a completion was due. The software driver holds the work back. */
	RTE_RDMA_EVENT_CQ_OVERRUN = 6,
	/** An armed CQ got a completion. */
	RTE_RDMA_EVENT_CQ_NOTIFY = 7,
	/** An armed SRQ fell below its limit. */
	RTE_RDMA_EVENT_SRQ_LOW = 8,
	/** The link changed. No object; status is 1 if it is now up, else 0. */
	RTE_RDMA_EVENT_LINK_CHANGE = 9,
	/** The GID table changed. No object. */
	RTE_RDMA_EVENT_ADDR_CHANGE = 10,
	/**
	 * rte_rdma_qp_close() has ended. The QP, with its own user pointer. status is 0, or a
	 * negative errno if the device would not unbind a window; destroy its windows then.
	 */
	RTE_RDMA_EVENT_QP_CLOSED = 11,
};

/** Something that happened outside the flow of completions. Its size is fixed. */
struct rte_rdma_event {
	uint32_t type; /**< An enum rte_rdma_event_type. Ignore unknown ones. */
	int32_t status; /**< Depends on the type; else 0. */
	void *object; /**< The QP, CQ, SRQ or connection request. */
	void *user; /**< The object's user pointer. */
	uint64_t reserved; /**< Zero. */
};

/**
 * Take pending events. None is ever lost, but repeats of one that is still pending merge with
 * it. Destroying an object, or resetting a QP, withdraws its events. An event that has an object
 * comes alone, so the handler of any event may destroy any object and free its user pointer. A
 * short count therefore does not mean that none is left. Holder only.
 *
 * @return How many were written to @p events. If the call is refused, 0 with rte_errno set.
 */
uint16_t rte_rdma_event_poll(struct rte_rdma_worker *worker, struct rte_rdma_event *events,
			     uint16_t nb_events);

/** @return The name of an event type. */
const char *rte_rdma_event_name(uint32_t type);

/**
 * @return A descriptor for poll() or epoll that becomes readable, after
 *   rte_rdma_worker_sleep_prepare(), when the worker needs polling. Do not read or close it.
 */
int rte_rdma_worker_fd(const struct rte_rdma_worker *worker);

/**
 * Announce that the holder is about to sleep on rte_rdma_worker_fd(). The next
 * rte_rdma_worker_poll() ends the sleep; call it first, however the thread woke. Holder only.
 *
 * @return 0 if it may sleep, -EAGAIN if there is work or an event, -EINVAL for an intermittent
 *   worker, or -EPERM.
 */
int rte_rdma_worker_sleep_prepare(struct rte_rdma_worker *worker);

/**
 * Keep the worker going, asleep while it is idle, until it has an event. To wait for a
 * completion too, use rte_rdma_cq_wait(), or arm each CQ first. Holder only.
 *
 * @param worker The worker.
 * @param timeout_ms Longest wait; negative for no limit.
 * @return 0 when an event is pending; -ETIMEDOUT; -EINTR on a signal or, in a step function, on
 *   rte_rdma_worker_stop(); -EINVAL for an intermittent worker; or -EPERM.
 */
int rte_rdma_worker_wait(struct rte_rdma_worker *worker, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_WORKER_H */
