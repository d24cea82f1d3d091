/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_POLL_H
#define ROCE_ENGINE_POLL_H

/* The rounds of a worker: a poll, a pause and a sleep. */

#include "engine/worker.h"

/*
 * Bring the time and the settings up to date, and send an ACK that is held. A control call that
 * needs them, or changes a QP, must.
 */
void roce_worker_refresh(struct roce_worker *worker);

/* Driver operations. */
int roce_worker_poll(struct rte_rdma_worker *base);
void roce_worker_pause(struct rte_rdma_worker *base);
int roce_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns);

#endif /* ROCE_ENGINE_POLL_H */
