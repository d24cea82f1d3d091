/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_CM_PORT_H
#define ROCE_LINK_LOCAL_CM_PORT_H

/* The CM ports that a device owns among the user's processes. */

#include "link/local/member.h"

/* The porter's lock guards it. */
struct roce_owned_ports {
	struct roce_member *member;
	LIST_HEAD(, roce_owned_port) open;
	LIST_HEAD(, roce_owned_port) closed; /* Newest first. */
};

/*
 * Have requests for a port come to one of a set of stations, until as many releases. Returns 0,
 * -errno, or -EADDRINUSE if another device has it or, with `must_be_new`, this one.
 */
int roce_ports_claim(struct roce_owned_ports *ports, struct roce_owner name, uint64_t stations,
		     bool must_be_new);
void roce_ports_release(struct roce_owned_ports *ports, struct roce_owner name);

/* All have been released. */
void roce_ports_free(struct roce_owned_ports *ports);

#endif /* ROCE_LINK_LOCAL_CM_PORT_H */
