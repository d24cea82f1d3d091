/* SPDX-License-Identifier: BSD-3-Clause */

/* Holding, borrowing and polling a worker. */

#include "worker/worker.h"

#define CLOSES_PER_POLL 8

__thread struct rdma_worker_private *rdma_held_workers __attribute__((tls_model("initial-exec")));

/* The acquire pairs with owner_clear(): each owner sees all that the last one did. */
static bool
owner_set(struct rdma_worker_private *priv, uintptr_t owner)
{
	uintptr_t nobody = 0;

	return rdma_worker_owner(priv) == 0 &&
	       __atomic_compare_exchange_n(&priv->owner, &nobody, owner, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static void
owner_clear(struct rdma_worker_private *priv)
{
	__atomic_store_n(&priv->owner, 0, __ATOMIC_RELEASE);
}

bool
rdma_worker_try_hold(struct rdma_worker_private *priv)
{
	if (!owner_set(priv, rdma_thread_token()))
		return false;
	priv->next_held = rdma_held_workers;
	rdma_held_workers = priv;
	rdma_wait_chore = rdma_workers_poll_held;
	return true;
}

bool
rdma_worker_hold(struct rdma_worker_private *priv, struct rdma_wait *wait)
{
	struct rdma_wait for_borrower = rdma_wait_begin(-1);
	bool held;

	__atomic_fetch_add(&priv->nb_acquirers, 1, __ATOMIC_RELAXED);
	while (!(held = rdma_worker_try_hold(priv))) {
		uintptr_t owner = rdma_worker_owner(priv);

		if (wait == NULL && owner != 0 && (owner & RDMA_OWNER_BORROWED) == 0)
			break;
		if (!rdma_wait_more(wait != NULL ? wait : &for_borrower))
			break;
	}
	__atomic_fetch_sub(&priv->nb_acquirers, 1, __ATOMIC_RELAXED);
	return held;
}

void
rdma_worker_drop(struct rdma_worker_private *priv)
{
	struct rdma_worker_private **link = &rdma_held_workers;

	while (*link != priv)
		link = &(*link)->next_held;
	*link = priv->next_held;
	owner_clear(priv);
}

bool
rdma_worker_try_borrow(struct rdma_worker_private *priv)
{
	return __atomic_load_n(&priv->nb_acquirers, __ATOMIC_RELAXED) == 0 &&
	       owner_set(priv, rdma_thread_token() | RDMA_OWNER_BORROWED);
}

void
rdma_worker_return(struct rdma_worker_private *priv)
{
	rdma_worker_pause(priv);
	owner_clear(priv);
}

int
rdma_worker_take(struct rdma_worker_private *priv)
{
	const struct rte_rdma_worker *worker = priv->worker;

	if (rdma_process_check() != 0)
		return -EPERM;
	if (rdma_worker_is_mine(priv))
		return -EALREADY;
	if (!rdma_worker_is_run_by_library(priv)) {
		if (!rdma_worker_hold(priv, NULL))
			return RDMA_REFUSE(worker->dev, EBUSY, "another thread holds worker %u",
					   worker->index);
		/* Only a holder starts a loop, so this second look is the one that counts. */
		if (!rdma_worker_is_run_by_library(priv))
			return 0;
		rdma_worker_drop(priv);
	}
	return RDMA_REFUSE(worker->dev, EBUSY, "worker %u is launched or a service; stop it first",
			   worker->index);
}

const char *
rdma_worker_state_name(const struct rdma_worker_private *priv)
{
	if ((__atomic_load_n(&priv->attention, __ATOMIC_RELAXED) & RDMA_ATTENTION_SLEEPING) != 0)
		return "asleep";
	if (rdma_worker_is_run_by_library(priv))
		return __atomic_load_n(&priv->run.mode, __ATOMIC_RELAXED) == RDMA_RUN_SERVICE ?
			       "service" :
			       "launched";
	return rdma_worker_owner(priv) != 0 ? "held" : "released";
}

static bool
is_intermittent(const struct rte_rdma_worker *worker)
{
	return (worker->conf.flags & RTE_RDMA_WORKER_F_INTERMITTENT) != 0;
}

int
rte_rdma_worker_acquire(struct rte_rdma_worker *worker)
{
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	if (likely(!rte_rdma_pmd_forked) && rdma_worker_try_hold(worker->priv)) {
		if (likely(!rdma_worker_is_run_by_library(worker->priv)))
			return 0;
		rdma_worker_drop(worker->priv);
	}
	ret = rdma_worker_take(worker->priv);
	/* Programs that do not know whether they hold the worker ask this way. */
	if (ret == -EALREADY)
		RDMA_LOG(DEBUG, worker->dev, "this thread holds worker %u already", worker->index);
	return ret;
}

int
rdma_worker_check_holder(const struct rte_rdma_worker *worker, const char *call)
{
	if (unlikely(worker == NULL))
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", call);
	if (unlikely(rte_rdma_pmd_forked))
		return rdma_process_check();
	if (unlikely(!rdma_worker_is_mine(worker->priv)))
		return RDMA_REFUSE(worker->dev, EPERM, "%s: this thread does not hold worker %u",
				   call, worker->index);
	return 0;
}

bool
rte_rdma_pmd_worker_enter(struct rte_rdma_worker *worker, const char *call)
{
	if (unlikely(!rdma_worker_is_mine(worker->priv))) {
		rte_errno = -rdma_worker_check_holder(worker, call);
		return false;
	}
	rdma_worker_enter(worker->priv);
	return true;
}

void
rte_rdma_pmd_worker_leave(struct rte_rdma_worker *worker)
{
	rdma_worker_leave(worker->priv);
}

int
rdma_worker_run_commands(struct rdma_worker_private *priv)
{
	int nb_run = 0;

	if ((__atomic_load_n(&priv->attention, __ATOMIC_RELAXED) & RDMA_ATTENTION_COMMANDS) == 0)
		return 0;
	/* Orders the clearing before the dequeues; pairs with submit(), which does the reverse. */
	__atomic_fetch_and(&priv->attention, ~RDMA_ATTENTION_COMMANDS, __ATOMIC_ACQUIRE);
	/* That covers all that were queued by now. Later ones set the bit again. */
	for (uint32_t i = 0; i < priv->commands.nb_slots; i++) {
		struct rdma_command *command = rdma_command_receive(&priv->commands);

		if (command == NULL)
			break;
		if (!rdma_command_move(command, RDMA_COMMAND_QUEUED, RDMA_COMMAND_RUNNING)) {
			rdma_command_free(command);
			continue;
		}
		command->result = command->fn(command->arg);
		rdma_command_move(command, RDMA_COMMAND_RUNNING, RDMA_COMMAND_DONE);
		nb_run++;
	}
	return nb_run;
}

void
rdma_worker_pause(struct rdma_worker_private *priv)
{
	struct rte_rdma_worker *worker = priv->worker;

	rdma_worker_enter(priv);
	rdma_worker_run_commands(priv);
	if (worker->dev->ops->worker_pause != NULL)
		worker->dev->ops->worker_pause(worker);
	rdma_worker_leave(priv);
	priv->needs_pause = false;
}

int
rte_rdma_worker_release(struct rte_rdma_worker *worker)
{
	int ret = rdma_worker_check_holder(worker, __func__);

	if (ret != 0)
		return ret;
	if (rdma_worker_is_run_by_library(worker->priv))
		return RDMA_REFUSE(worker->dev, EBUSY, "a step function cannot release worker %u",
				   worker->index);
	/* A command queued after this is not stranded: its caller borrows the worker. */
	if (worker->priv->needs_pause && !is_intermittent(worker))
		rdma_worker_pause(worker->priv);
	rdma_worker_drop(worker->priv);
	return 0;
}

static __rte_noinline int
attend(struct rdma_worker_private *priv)
{
	uint64_t timeout_ns = UINT64_MAX;
	int work;

	__atomic_fetch_and(&priv->attention, ~(RDMA_ATTENTION_SLEEPING | RDMA_ATTENTION_WOKEN),
			   __ATOMIC_RELAXED);
	work = rdma_worker_run_commands(priv);
	if (priv->nb_closing != 0)
		work += rdma_closes_advance(priv, CLOSES_PER_POLL, &timeout_ns);
	return work;
}

static __rte_always_inline int
poll_once(struct rte_rdma_worker *worker, struct rdma_worker_private *priv)
{
	int work = 0;

	rdma_worker_enter(priv);
	if (unlikely(__atomic_load_n(&priv->attention, __ATOMIC_RELAXED) != 0))
		work = attend(priv);
	if (likely(priv->driver_poll != NULL))
		work += priv->driver_poll(worker);
	rdma_worker_leave(priv);
	priv->nb_polls++;
	priv->nb_busy_polls += work != 0;
	return work;
}

int
rdma_worker_poll(struct rdma_worker_private *priv)
{
	return poll_once(priv->worker, priv);
}

int
rte_rdma_worker_poll(struct rte_rdma_worker *worker)
{
	if (unlikely(worker == NULL || !rdma_worker_is_mine(worker->priv)))
		return rdma_worker_check_holder(worker, __func__);
	return poll_once(worker, worker->priv);
}

int
rdma_workers_poll_held(void)
{
	int work = 0;

	for (struct rdma_worker_private *priv = rdma_held_workers; priv != NULL;
	     priv = priv->next_held) {
		if (priv->depth != 0)
			continue;
		/* The poll cancels a sleep that the application may still be about to begin. */
		rte_rdma_pmd_worker_wake(priv->worker);
		work += rdma_worker_poll(priv);
	}
	return work;
}
