/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_FOOTPRINT_H
#define TESTRDMA_RUN_FOOTPRINT_H

/* How much memory a run takes. */

#include <stdint.h>

#include "run/plan.h"

/* Roughly the DPDK memory that both ends take, in bytes. */
uint64_t footprint_in_heap(const struct plan *plan);

/* All that one end takes, generously. A double, since the largest plan overflows 64 bits. */
double footprint_of_end(const struct plan *plan, enum end end, unsigned int nb_lcores);

/* Refuse a plan that the machine has no room for, with the ends that are in this process. */
int footprint_check(const struct plan *plan, bool has_initiator, bool has_target);

#endif /* TESTRDMA_RUN_FOOTPRINT_H */
