/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_RUN_H
#define TESTRDMA_RUN_RUN_H

/* Running the lanes of connected sides on their lcores. */

#include "device/channel.h"
#include "run/side.h"

/*
 * Run until the initiator has finished, a lane fails or Ctrl-C is pressed. One side is NULL when
 * it is in another process: a message on @p channel, or its loss, then ends the run too.
 */
void run_sides(struct side *initiator, struct side *target, struct channel *channel);

#endif /* TESTRDMA_RUN_RUN_H */
