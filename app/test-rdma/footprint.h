/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_FOOTPRINT_H
#define TESTRDMA_FOOTPRINT_H

/* How much memory a run takes. */

#include <stdint.h>

#include "plan.h"
#include "roles.h"

/* The layout of an end's region: the pattern, then the slots of each flow. */
uint64_t pattern_length(const struct plan *plan);
uint64_t region_length(const struct plan *plan, const struct role *role);

/* Roughly the DPDK memory that both ends take, in bytes. */
uint64_t footprint_in_heap(const struct plan *plan);

/* Refuse a plan that the machine has no room for. A role in another process is NULL. */
int footprint_check(const struct plan *plan, const struct role *initiator,
		    const struct role *target);

#endif /* TESTRDMA_FOOTPRINT_H */
