/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_REPORT_H
#define TESTRDMA_RUN_REPORT_H

/* Results as a table, JSON or CSV on standard output, and progress on standard error. */

#include <stdbool.h>
#include <stdint.h>

#include "device/carrier.h"
#include "run/plan.h"
#include "run/result.h"

struct report {
	bool json;
	bool csv;
	bool histogram;
	bool has_heading;
	const char *driver;
	struct carrier
		carrier; /* Of this process's end, or the initiator's. Set before a result. */
	const char *peer; /* In words: who is at the other end. */
	const char *peer_device; /* NULL unless it is in this process. */
	char client[RTE_RDMA_ADDR_STRLEN]; /* Its address; "" with both ends in this process. */
	bool has_many_clients;
};

void report_result(struct report *report, const struct plan *plan, const struct result *result);

/* The JSON members that name a carrier, each after a comma. */
void report_json_carrier(const struct carrier *carrier);

/* The live line: @p messages completed in the last @p interval seconds. */
void report_progress(const struct plan *plan, double elapsed, uint64_t messages, double interval);

#endif /* TESTRDMA_RUN_REPORT_H */
