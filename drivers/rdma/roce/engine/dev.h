/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_DEV_H
#define ROCE_ENGINE_DEV_H

/* A software RoCEv2 device: what its workers share. */

#include <rte_cycles.h>

#include <rte_rdmadev_pmd.h>

#include "cm/ports.h"
#include "link/ethernet/port.h"
#include "link/local/cm_port.h"
#include "link/socket/socket.h"
#include "path/pacer.h"
#include "raw/raw.h"

#define ROCE_DRIVER_NAME "rdma_roce"

struct roce_congestion {
	struct roce_dcqcn dcqcn;
	uint32_t cnp_dscp;
	uint32_t cnp_priority;
};

struct roce_iface {
	struct roce_interface interface;
	struct roce_member member;
	struct roce_owned_ports ports;
	struct roce_group group;
};

struct roce_dev {
	struct rte_rdma_dev base;
	uint64_t ns_per_cycle; /* With 32 fractional bits. */
	struct roce_congestion congestion;
	struct roce_steering steering;
	struct roce_port port; /* Zero with iface=. */
	struct roce_iface iface; /* Zero without. */
	struct roce_host host;
	uint64_t nb_ahs_made;
	struct roce_cm_ports cm_ports;
};

static inline struct roce_dev *
roce_dev_of(struct rte_rdma_dev *base)
{
	return container_of(base, struct roce_dev, base);
}

static inline bool
roce_dev_has_iface(const struct roce_dev *dev)
{
	return dev->host.block_owners != NULL;
}

static inline bool
roce_dev_has_port(const struct roce_dev *dev)
{
	return dev->port.nb_queues != 0 || dev->port.is_shared;
}

/* Returns 0, -ENODEV, or -ENOTSUP for another driver's device. */
int roce_dev_find(int16_t dev_id, struct roce_dev **dev);

/* Bring the MTUs in the device's info up to date with the host's. */
void roce_dev_follow_mtu(struct roce_dev *dev);

/* The driver's clock. */
static inline uint64_t
roce_dev_now_ns(const struct roce_dev *dev)
{
	return (uint64_t)(((__uint128_t)rte_get_tsc_cycles() * dev->ns_per_cycle) >> 32);
}

#endif /* ROCE_ENGINE_DEV_H */
