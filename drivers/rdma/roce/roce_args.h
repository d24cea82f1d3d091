/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ARGS_H
#define ROCE_ARGS_H

/* The device arguments. */

#include <rte_ethdev.h>

#include "port/address.h"
#include "transport/pacer.h"

#define ROCE_MAX_QUEUES 64U
#define ROCE_MAX_LINK_MTU 9600U
#define ROCE_MAX_MBPS 4000000U /* Rates are kept as 32 bits of kbit/s. */

struct roce_congestion {
	struct roce_dcqcn dcqcn;
	uint32_t cnp_dscp;
	uint32_t cnp_priority;
};

/* Zero stands for a default that depends on the port. */
struct roce_args {
	char port[RTE_ETH_NAME_MAX_LEN];
	struct roce_addresses addresses;
	uint32_t mtu;
	uint32_t nb_queues;
	uint32_t nb_mbufs;
	uint32_t neighbour_ms;
	uint32_t shared;
	uint32_t answers;
	uint32_t vlan;
	uint32_t link_mbps;
	struct roce_congestion congestion;
};

/* Returns 0, or a negative errno after logging one line under the device's name. */
int roce_args_parse(const char *name, const char *text, struct roce_args *args);

#endif /* ROCE_ARGS_H */
