/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_PROTOCOL_H
#define TESTRDMA_MODES_PROTOCOL_H

/*
 * The messages on the channel. For each run:
 *
 *     client:   plan, offer, endpoints...
 *     listener: offer, endpoints...
 *     client:   ready, in a bidirectional run, so that the listener sends to no unconnected QP
 *     client:   finished, in such a run too; it then receives until the listener's result
 *     each:     result, which also ends the run at the other end
 *
 * An end that cannot go on sends a refusal in place of its next message. The client disconnects
 * after the last run. Each function moves one message, so it waits only if the channel is not
 * ready.
 */

#include <stdbool.h>

#include "device/channel.h"
#include "run/result.h"
#include "run/side.h"

int protocol_send_plan(struct channel *channel, const struct plan *plan);

/* Sets plan->test to NULL if the client has no more runs. */
int protocol_receive_plan(struct channel *channel, struct plan *plan);

/* A side is described by this many messages: its offer, and then its endpoints. */
uint32_t protocol_side_parts(const struct side *side);

/* Receiving the peer's endpoints connects ours. */
int protocol_send_side(struct channel *channel, const struct side *side, uint32_t part);
int protocol_receive_side(struct channel *channel, struct side *side, uint32_t part);

int protocol_send_ready(struct channel *channel);
int protocol_receive_ready(struct channel *channel);

/* What the peer says once a run has begun. */
enum news {
	NEWS_FINISHED,
	NEWS_STOP, /* It has finished early, and so should we. */
	NEWS_RESULT,
};

/* If these fail, a message that came before may still say why. */
void protocol_send_finished(struct channel *channel, bool stop);
void protocol_send_result(struct channel *channel, const struct result *result);

int protocol_receive_news(struct channel *channel, enum news *news, struct result *result);

void protocol_refuse(struct channel *channel, const char *reason);

/* Call it after the last poll of the host. */
void protocol_part(void);

#endif /* TESTRDMA_MODES_PROTOCOL_H */
