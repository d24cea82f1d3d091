/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_PROTOCOL_H
#define TESTRDMA_MODES_PROTOCOL_H

/*
 * The messages on the channel. For each run:
 *
 *     client:   plan, offer, endpoints...
 *     listener: offer, endpoints...
 *     each:     result, which also ends the run at the other end
 *
 * An end that cannot go on sends a refusal in place of its next message. The client disconnects
 * after the last run.
 */

#include <stdbool.h>

#include "device/channel.h"
#include "run/result.h"
#include "run/side.h"

int protocol_send_plan(struct channel *channel, const struct plan *plan);

/* Sets plan->test to NULL if the client has no more runs. */
int protocol_receive_plan(struct channel *channel, struct plan *plan);

/* A side's offer and endpoints. Receiving the peer's connects ours. */
int protocol_send_side(struct channel *channel, const struct side *side);
int protocol_receive_side(struct channel *channel, struct side *side);

int protocol_swap_results(struct channel *channel, const struct result *own, struct result *peer);

void protocol_refuse(struct channel *channel, const char *reason);

#endif /* TESTRDMA_MODES_PROTOCOL_H */
