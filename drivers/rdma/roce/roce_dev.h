/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_DEV_H
#define ROCE_DEV_H

/* A software RoCEv2 device: what its workers share. */

#include <rte_spinlock.h>

#include <rte_rdmadev_pmd.h>

#include "counters.h"
#include "port/address.h"
#include "port/ethdev.h"
#include "wire/icrc.h"

#define ROCE_MAX_WORKERS 64U /* Sets of them are 64-bit masks. */

struct roce_capture;
struct roce_cm_dev;
struct roce_rule;
struct roce_shortcut_kernel;
struct roce_worker;

struct roce_loss {
	uint64_t threshold; /* Of 2^32. */
	uint64_t seed;
	uint32_t version;
};

/* What control calls change. Each worker has a copy, which it renews when `version` moves. */
struct roce_settings {
	struct roce_addresses addresses;
	struct roce_loss loss;
	uint32_t version;
};

struct roce_dev {
	struct rte_rdma_dev base;
	const struct roce_icrc *icrc;
	uint64_t ns_per_cycle; /* With 32 fractional bits. */
	uint64_t neighbour_ns; /* How long a MAC address is trusted. */
	struct roce_congestion congestion;
	struct roce_port port;
	struct roce_capture *capture; /* NULL while none runs. */
	struct roce_cm_dev *cm;
	struct roce_rule *rules; /* For raw frames. */
	uint64_t steering_version; /* Moves after each change to a rule, an RSS QP or a table. */
	const struct roce_shortcut_kernel *shortcut;
	/* By index. A worker that finds another here may use it until its own poll ends. */
	struct roce_worker *workers[ROCE_MAX_WORKERS];

	rte_spinlock_t lock; /* For changes to workers, and for the rest. */
	struct roce_settings settings;
	struct roce_counters past_counters; /* Of workers that have gone. */
	uint64_t nb_ahs_made;
	bool answers; /* To ARP, solicitations and echo. It never changes. */
};

static inline struct roce_dev *
roce_dev_of(struct rte_rdma_dev *base)
{
	return container_of(base, struct roce_dev, base);
}

/* Returns 0, -ENODEV, or -ENOTSUP for another driver's device. */
int roce_dev_find(int16_t dev_id, struct roce_dev **dev);

/* The driver's clock. */
static inline uint64_t
roce_dev_now_ns(const struct roce_dev *dev)
{
	return (uint64_t)(((__uint128_t)rte_get_tsc_cycles() * dev->ns_per_cycle) >> 32);
}

/* roce_settings.c. These take the lock, so any thread may call them. */
void roce_settings_get(struct roce_dev *dev, struct roce_settings *settings);
int roce_gid_get(struct rte_rdma_dev *base, uint32_t index, struct rte_rdma_gid *gid);
int roce_gid_add(struct rte_rdma_dev *base, const struct rte_rdma_gid *gid);
int roce_gid_remove(struct rte_rdma_dev *base, uint32_t index);

/* roce_route_init() on the device's addresses. A failure is logged, with the candidates. */
int roce_dev_route(struct roce_dev *dev, const struct rte_rdma_path *path,
		   struct roce_route *route);

/* roce_stats.c */
void roce_counters_add(struct roce_counters *total, const struct roce_counters *counters);
void roce_stats_get(struct rte_rdma_dev *base, struct rte_rdma_stats *stats);
unsigned int roce_xstats_get(struct rte_rdma_dev *base, struct rte_rdma_xstat *xstats,
			     unsigned int nb_xstats);

#endif /* ROCE_DEV_H */
