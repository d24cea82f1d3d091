/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_FOOTPRINT_H
#define TESTRDMA_RUN_FOOTPRINT_H

/* How much memory a run takes. */

#include <stdint.h>

#include "run/plan.h"

/* Roughly the DPDK memory that both ends take, in bytes. */
uint64_t footprint_in_heap(const struct plan *plan);

/* Refuse a plan that the machine has no room for. A role in another process is NULL. */
int footprint_check(const struct plan *plan, const struct role *initiator,
		    const struct role *target);

#endif /* TESTRDMA_RUN_FOOTPRINT_H */
