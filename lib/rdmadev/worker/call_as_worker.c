/* SPDX-License-Identifier: BSD-3-Clause */

/* Running a function as the worker, from any thread. */

#include "worker/worker.h"

static struct rdma_command *
submit(struct rdma_worker_private *priv, rte_rdma_pmd_call_t fn, void *arg)
{
	struct rdma_command *command = rdma_command_alloc(&priv->commands, fn, arg);

	if (command != NULL) {
		rdma_command_send(&priv->commands, command);
		__atomic_fetch_or(&priv->attention, RDMA_ATTENTION_COMMANDS, __ATOMIC_RELEASE);
		rte_rdma_pmd_worker_wake(priv->worker);
	}
	return command;
}

static int
call_held(struct rdma_worker_private *priv, rte_rdma_pmd_call_t fn, void *arg)
{
	int ret;

	rdma_worker_enter(priv);
	ret = fn(arg);
	rdma_worker_leave(priv);
	/* A holder that has announced its sleep must now look for work again. */
	if (priv->depth == 0)
		rte_rdma_pmd_worker_wake(priv->worker);
	return ret;
}

/* If nobody has the worker, run the queued commands and then fn, which may be NULL. */
static bool
call_borrowed(struct rdma_worker_private *priv, rte_rdma_pmd_call_t fn, void *arg, int *result)
{
	if (!rdma_worker_try_borrow(priv))
		return false;
	rdma_worker_enter(priv);
	rdma_worker_run_commands(priv);
	if (fn != NULL)
		*result = fn(arg);
	rdma_worker_leave(priv);
	rdma_worker_return(priv);
	return true;
}

static int
refuse_late(const struct rte_rdma_worker *worker)
{
	return RDMA_REFUSE(worker->dev, ETIMEDOUT, "worker %u was not polled within %u ms",
			   worker->index, worker->conf.ctrl_timeout_ms);
}

static int
collect(struct rdma_worker_private *priv, struct rdma_command *command, struct rdma_wait *wait)
{
	int ret;

	while (__atomic_load_n(&command->state, __ATOMIC_ACQUIRE) != RDMA_COMMAND_DONE) {
		if (call_borrowed(priv, NULL, NULL, NULL) || rdma_wait_more(wait))
			continue;
		if (rdma_command_move(command, RDMA_COMMAND_QUEUED, RDMA_COMMAND_CANCELLED))
			return refuse_late(priv->worker);
		/* It has started, and it uses the caller's memory. It does not block. */
		*wait = rdma_wait_begin(-1);
	}
	ret = command->result;
	rdma_command_free(command);
	return ret;
}

int
rte_rdma_pmd_worker_call(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn, void *arg)
{
	struct rdma_worker_private *priv = worker->priv;
	struct rdma_wait wait;
	int ret = 0;

	if (rdma_process_check() != 0)
		return -EPERM;
	if (rdma_worker_is_mine(priv))
		return call_held(priv, fn, arg);
	wait = rdma_wait_begin(worker->conf.ctrl_timeout_ms);
	while (!call_borrowed(priv, fn, arg, &ret)) {
		struct rdma_command *command = submit(priv, fn, arg);
		uintptr_t owner;

		if (command != NULL)
			return collect(priv, command, &wait);
		/* With no holder, a full ring is no reason to fail. */
		owner = rdma_worker_owner(priv);
		if (owner != 0 && (owner & RDMA_OWNER_BORROWED) == 0)
			return RDMA_REFUSE(worker->dev, EAGAIN, "worker %u has %u commands pending",
					   worker->index, worker->conf.ctrl_depth);
		if (!rdma_wait_more(&wait))
			return refuse_late(worker);
	}
	return ret;
}

/* One try of an await, with a poll first if nobody else will make one. */
static int
try_once(struct rdma_worker_private *priv, rte_rdma_pmd_call_t fn, void *arg,
	 struct rdma_wait *wait)
{
	int ret;

	if (!rdma_worker_try_borrow(priv))
		return rte_rdma_pmd_worker_call(priv->worker, fn, arg);
	if (rdma_worker_poll(priv) > 0)
		rdma_wait_progress(wait);
	ret = call_held(priv, fn, arg);
	rdma_worker_return(priv);
	return ret;
}

int
rte_rdma_pmd_worker_await(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn, void *arg,
			  int64_t timeout_ms)
{
	struct rdma_wait wait = rdma_wait_begin(timeout_ms);

	if (rdma_process_check() != 0)
		return -EPERM;
	do {
		int ret = try_once(worker->priv, fn, arg, &wait);

		if (ret != -EINPROGRESS)
			return ret;
	} while (rdma_wait_more(&wait));
	return -ETIME;
}
