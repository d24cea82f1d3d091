/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_SIDE_SETUP_H
#define TESTRDMA_RUN_SIDE_SETUP_H

/* Making and destroying a side. */

#include "run/side.h"

/* Call side_destroy() whether or not this succeeds. */
int side_create(struct side *side, const struct host *host, const struct plan *plan, enum end end);
void side_destroy(struct side *side);

#endif /* TESTRDMA_RUN_SIDE_SETUP_H */
