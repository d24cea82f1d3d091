/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_SCHEDULE_H
#define ROCE_ENGINE_SCHEDULE_H

/* Gives a worker's QPs their turns. */

#include "engine/worker.h"

/* Serve the active QPs, in bounded time. Returns the work done. */
int roce_schedule_run(struct roce_worker *worker);

/* A CQ has room again. */
void roce_schedule_resume(struct roce_worker *worker);

/* Queue the ACK that is held. */
void roce_schedule_release_ack(struct roce_worker *worker);

/* For a QP's timer. */
void roce_schedule_expire(struct roce_timer *timer);

#endif /* ROCE_ENGINE_SCHEDULE_H */
