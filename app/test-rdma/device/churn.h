/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_CHURN_H
#define TESTRDMA_DEVICE_CHURN_H

/* A thread that keeps DPDK's heap growing and shrinking under the tests. */

#include <sched.h>
#include <stdint.h>

#define CHURN_BUFFERS 16
#define CHURN_MAX_BUFFER_SIZE (6 << 20)

int churn_start(const cpu_set_t *cpus, uint64_t seed);

/* Stop it, and say on standard error how much it did. */
void churn_stop(void);

#endif /* TESTRDMA_DEVICE_CHURN_H */
