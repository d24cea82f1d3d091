/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_RUN_H
#define TESTRDMA_RUN_RUN_H

/* Running the lanes of connected sides on their lcores. */

#include "run/side.h"

/*
 * Run the sides, which are on one or two hosts, until @p goes_on returns false. The main lcore
 * calls it every millisecond. A side starts in its first call, and goes on in any later one.
 */
void run_sides(struct side *const *sides, unsigned int nb_sides, bool (*goes_on)(void *arg),
	       void *arg);

/* Between such calls: let a side's lanes act on what polls of their workers have brought. */
void run_step(const struct side *side);

/* After the last call. */
void run_finish(const struct side *side);

#endif /* TESTRDMA_RUN_RUN_H */
