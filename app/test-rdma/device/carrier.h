/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_CARRIER_H
#define TESTRDMA_DEVICE_CARRIER_H

/* What carries a device's packets to a peer. Every result names it. */

#include <net/if.h>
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
	LINK_SHM,
	LINK_SOCKET,
};

struct carrier {
	const char *device;
	enum link_kind link;
	char port[RTE_ETH_NAME_MAX_LEN]; /* The DPDK port, or "". */
	char iface[IF_NAMESIZE]; /* The kernel's interface of a device with iface=, or "". */
	int16_t dev_id;
	uint64_t nb_packets; /* Sent and received so far. */
	uint64_t nb_shm_packets;
};

/* The link depends on the peer, so ask once that is known. NULL stands for any other host. */
struct carrier carrier_to(int16_t dev_id, const struct rte_rdma_addr *peer);

/* A device with iface= chooses its link. Take the one that most packets since carrier_to() did. */
void carrier_confirm(struct carrier *carrier);

/* A NIC's link takes seconds. Wait for it as long as the device would; false if in vain. */
bool carrier_await_link(const struct carrier *carrier);

/* The link as one word for programs, and as a phrase for people. */
const char *carrier_link_name(const struct carrier *carrier);
const char *carrier_describe(const struct carrier *carrier, char *text, size_t size);

#define CARRIER_TEXT_SIZE (RTE_ETH_NAME_MAX_LEN + 64)

bool is_software_device(const struct rte_rdma_info *info);

#endif /* TESTRDMA_DEVICE_CARRIER_H */
