/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_OPS_ARGS_H
#define ROCE_OPS_ARGS_H

/* The device arguments. */

#include "engine/dev.h"

struct roce_args {
	struct roce_port_conf link;
	char iface[IF_NAMESIZE];
	uint32_t shm;
	struct roce_addresses addresses;
	uint32_t vlan;
	uint32_t link_mbps; /* 0 for the port's. */
	struct roce_congestion congestion;
};

/* Returns 0, or a negative errno after logging one line under the device's name. */
int roce_args_parse(const char *name, const char *text, struct roce_args *args);

#endif /* ROCE_OPS_ARGS_H */
