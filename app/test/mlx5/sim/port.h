/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_PORT_H
#define SIM_PORT_H

/* The device's one port. It has the loopback addresses, and reaches only itself. */

#include <netinet/in.h>

#include <infiniband/verbs.h>

#include "sim.h"

#define PORT_NUM 1
#define PORT_MTU IBV_MTU_4096
#define PORT_LINK_MTU 4200 /* Enough for that path MTU. */
#define PORT_NB_GIDS 8
#define PORT_MAX_MESSAGE (UINT32_C(1) << 31)
#define NODE_GUID UINT64_C(0x020000fffe000001)

extern const uint8_t port_mac[6];

/* NULL for an empty entry. */
const struct in6_addr *port_gid(unsigned int index);

/* -1 if the address is not the port's. */
int port_gid_index(const void *gid);

bool port_is_group(const void *gid);

/* The errno with which the kernel would fail to find the next hop, or 0. */
int port_resolve(unsigned int sgid_index, const void *dgid);

/* Describe the device where libibverbs will look for it. */
void sysfs_publish(void);

static inline uint32_t
mtu_bytes(unsigned int mtu)
{
	return 128U << mtu;
}

#endif /* SIM_PORT_H */
