/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping telemetry's threads away from a device or a worker that is being hidden. */

#include "base/wait.h"
#include "core/device.h"

static pthread_mutex_t inspection_lock = PTHREAD_MUTEX_INITIALIZER;
/* Commands that follow each other closely must not keep these out. */
static uint32_t nb_excluders;

void
rdma_inspection_exclude(void)
{
	struct rdma_wait wait = rdma_wait_begin(-1);

	__atomic_fetch_add(&nb_excluders, 1, __ATOMIC_RELAXED);
	while (pthread_mutex_trylock(&inspection_lock) != 0)
		rdma_wait_more(&wait);
	__atomic_fetch_sub(&nb_excluders, 1, __ATOMIC_RELAXED);
}

void
rdma_inspection_admit(void)
{
	pthread_mutex_unlock(&inspection_lock);
}

void
rdma_inspection_begin(void)
{
	struct rdma_wait wait = rdma_wait_begin(-1);

	while (__atomic_load_n(&nb_excluders, __ATOMIC_RELAXED) != 0 ||
	       pthread_mutex_trylock(&inspection_lock) != 0)
		rdma_wait_more(&wait);
}
