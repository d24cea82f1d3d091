/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_CARRIER_H
#define TESTRDMA_DEVICE_CARRIER_H

/* What carries a device's packets to a peer. Every result names it. */

#include <stdbool.h>
#include <stddef.h>

#include <rte_ethdev.h>
#include <rte_rdmadev.h>

enum link_kind {
	LINK_NONE,
	LINK_LOOPBACK,
	LINK_BUILT_IN,
	LINK_ETHERNET,
	LINK_INFINIBAND,
};

struct carrier {
	const char *device;
	enum link_kind link;
	char port[RTE_ETH_NAME_MAX_LEN]; /* The DPDK port, or "". */
};

/* The link depends on the peer, so ask once that is known. NULL stands for any other host. */
struct carrier carrier_to(int16_t dev_id, const struct rte_rdma_addr *peer);

/* The link as one word for programs, and as a phrase for people. */
const char *carrier_link_name(const struct carrier *carrier);
const char *carrier_describe(const struct carrier *carrier, char *text, size_t size);

#define CARRIER_TEXT_SIZE (RTE_ETH_NAME_MAX_LEN + 64)

bool is_software_device(const struct rte_rdma_info *info);

#endif /* TESTRDMA_DEVICE_CARRIER_H */
