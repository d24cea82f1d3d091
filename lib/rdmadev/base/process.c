/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeping other processes out. A forked child and a DPDK secondary share the owner's hugepages,
 * and so its queues, but none of its locks, threads or tables.
 */

#include <pthread.h>

#include <rte_eal.h>

#include "base/base.h"
#include "base/wait.h"

bool rte_rdma_pmd_forked;

static void
enter_child(void)
{
	rte_rdma_pmd_forked = true;
	rdma_wait_chore = NULL;
}

static void
register_handler(void)
{
	if (pthread_atfork(NULL, NULL, enter_child) != 0)
		RDMA_LOG(WARNING, NULL,
			 "cannot watch for fork(); a child must not use the devices");
}

/* A program may fork freely before it has a device, as a daemon does. */
void
rdma_process_own(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handler);
}

int
rdma_process_check(void)
{
	if (rte_rdma_pmd_forked)
		return RDMA_REFUSE(NULL, EPERM,
				   "a forked child cannot use its parent's RDMA devices");
	if (rte_eal_process_type() == RTE_PROC_SECONDARY)
		return RDMA_REFUSE(NULL, EPERM, "a secondary process cannot use RDMA devices");
	return 0;
}

uint16_t
rte_rdma_pmd_refuse_child(void)
{
	static bool told;

	/* A child that keeps polling would flood the log. */
	if (!__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
		rdma_process_check();
	rte_errno = EPERM;
	return 0;
}
