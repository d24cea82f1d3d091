/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_REPORT_H
#define TESTRDMA_REPORT_H

/* Results as a table, JSON or CSV on standard output, and progress on standard error. */

#include <stdbool.h>
#include <stdint.h>

#include "plan.h"
#include "result.h"

struct report {
	bool json;
	bool csv;
	bool histogram;
	bool has_heading;
	const char *driver;
	char setting[256]; /* The devices, the link and the lcores, for the table's heading. */
};

void report_result(struct report *report, const struct plan *plan, const struct result *result);

/* The live line: @p messages completed in the last @p interval seconds. */
void report_progress(const struct plan *plan, double elapsed, uint64_t messages, double interval);

#endif /* TESTRDMA_REPORT_H */
