/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_FLOW_H
#define SIM_FLOW_H

/* Flows, whichever command they come by. */

#include "raw.h"

enum flow_action {
	FLOW_TAKE,
	FLOW_COPY, /* IBV_FLOW_ATTR_FLAGS_DONT_TRAP: the frame goes on to the next table. */
	FLOW_PASS, /* A default miss: the frame skips the other flows, and reaches the kernel. */
};

struct match {
	struct fields value;
	struct fields mask;
};

struct flow_request {
	struct match match;
	enum flow_action action;
	unsigned int priority;
	bool names_group;
	struct object *used; /* The QP; or with FLOW_PASS, the matcher. */
};

/* steering.c. Returns an errno. */
int flow_add(struct context *context, const struct flow_request *request, uint32_t *handle);

#endif /* SIM_FLOW_H */
