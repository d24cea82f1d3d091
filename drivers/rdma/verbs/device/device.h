/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_DEVICE_H
#define VERBS_DEVICE_H

/* One port of a libibverbs device. */

#include <errno.h>
#include <stdlib.h>

#include <infiniband/verbs.h>
#include <rte_log.h>
#include <rte_spinlock.h>

#include "device/path.h"

#define VERBS_MAX_WORKERS 64U /* Sets of them are 64-bit masks. */
#define VERBS_MAX_GIDS 64U
#define VERBS_WINDOW_BUCKETS 1024U
#define VERBS_MAX_NIC_COUNTERS 128U
#define VERBS_CONNECTX_VENDOR_ID 0x2c9U

/* Gather entries kept back for buffers that span regions. */
#define VERBS_SPARE_SGES 4U

#define VERBS_DEVICE_ARGS "ibdev=<name> pci=<addr> iface=<name> ip=<addr> port=<int>"

extern int verbs_logtype;

#define VERBS_LOG(level, name, format, ...) \
	rte_log(RTE_LOG_##level, verbs_logtype, "%s: " format "\n", name, ##__VA_ARGS__)

/* Log why a call fails, and give its negative errno. */
#define VERBS_REFUSE(error, name, ...) (VERBS_LOG(ERR, name, __VA_ARGS__), -(error))

struct verbs_host;

struct verbs_gid {
	struct rte_rdma_gid gid;
	uint32_t device_index; /* On RoCE. */
	uint32_t ifindex;
	bool in_use;
};

struct verbs_dev {
	struct rte_rdma_dev base;
	const struct verbs_data_path *path;
	struct rte_rdma_dev_ops ops; /* With the sizes of the path's objects. */
	struct rte_rdma_raw_ops raw_ops; /* Likewise. */
	struct ibv_context *context;
	struct ibv_comp_channel *channel; /* Of all CQs; the event thread reads it. */
	struct ibv_pd *cq_pd; /* What the CQs' parent domains hang from. */
	uint8_t port;
	bool owns_context;
	bool is_iwarp;
	bool is_ethernet;
	bool forks_safely; /* The kernel gives a child copies of pinned pages. */
	bool fills_checksums; /* Of raw frames. */
	bool is_vf; /* Or a subfunction. It gets only the frames that its interface asks for. */
	bool reset_spends_qps; /* One that was reset cannot go to INIT again. */
	bool lacks_inline; /* See ops/staging.h. */
	bool link_up;
	bool removed;
	uint32_t undeniable_access; /* The RTE_RDMA_ACCESS_* bits that every QP allows. */
	uint32_t max_hw_sges;
	uint32_t max_read_sges;
	uint32_t max_hw_cq_depth;
	uint32_t nb_queues_made;
	uint64_t clock_khz; /* With RTE_RDMA_CAPA_TIMESTAMP. */
	pthread_t thread;
	int stop_fd;
	pthread_mutex_t event_lock; /* Held from reading an event until it is passed on. */
	struct verbs_cm *cm; /* NULL without RTE_RDMA_CAPA_CM. */
	uint32_t nb_nic_counters;
	char nic_counters[VERBS_MAX_NIC_COUNTERS][64]; /* Their names as xstats. */
	struct verbs_rule *rules; /* See raw/steering.h. */
	struct verbs_host *host; /* See raw/host.h. NULL without RTE_RDMA_CAPA_RAW. */

	rte_spinlock_t window_lock; /* Workers take it when a bind or invalidation completes. */
	LIST_HEAD(, verbs_mw) windows[VERBS_WINDOW_BUCKETS];

	pthread_mutex_t lock; /* For the rest. DPDK's memory callback takes it. */
	struct verbs_gid gids[VERBS_MAX_GIDS];
	struct verbs_worker *workers[VERBS_MAX_WORKERS];
	LIST_HEAD(, verbs_retired_mr) retired_mrs;
	LIST_HEAD(, verbs_srq) srqs;
	uint64_t past_errors; /* Of workers that have gone. */
};

static inline struct verbs_dev *
verbs_dev_of(struct rte_rdma_dev *base)
{
	return container_of(base, struct verbs_dev, base);
}

/*
 * Log that a verbs call failed with that positive errno, with the likely cure, and return the
 * negative errno for the caller.
 */
int verbs_fail(const struct verbs_dev *dev, const char *action, int error);

/* Read the first line of a file. Returns false if there is none. */
bool verbs_sysfs_read(char *line, int size, const char *path_format, ...) __rte_format_printf(3, 4);

/* From any thread. The workers hear of a change. */
void verbs_dev_set_link(struct verbs_dev *dev, bool up);

/* A trial that fails with one of these says nothing of what the device can do. */
static inline bool
verbs_is_shortage(int error)
{
	return abs(error) == ENOMEM || abs(error) == EMFILE || abs(error) == ENFILE;
}

/* select.c: open what the device arguments name. Returns 0 or a negative errno, logged. */
int verbs_select(const char *name, const char *args, const struct verbs_data_path *path,
		 struct ibv_context **context, uint8_t *port);

/* info.c: fill in the limits and capabilities. Returns 0 or a negative errno, logged. */
int verbs_info_read(struct verbs_dev *dev);

/* trial.c: take from them what the device turns out to lack. Likewise. */
int verbs_trials_run(struct verbs_dev *dev, const struct ibv_device_attr *attr);
/* Refuse a QP's rights that the device would not hold to. Likewise. */
int verbs_access_check(const struct verbs_dev *dev, uint32_t access);

/* port.c */

/* An Ethernet port with no GID table has RoCE turned off. */
static inline bool
verbs_port_lacks_roce(const struct ibv_port_attr *port)
{
	return port->link_layer == IBV_LINK_LAYER_ETHERNET && port->gid_tbl_len == 0;
}

/* The index of an Ethernet port's own network interface, or 0. */
unsigned int verbs_port_interface(struct ibv_context *context, uint8_t port);

/* As the kernel has them. */
struct verbs_port_gids {
	struct ibv_gid_entry *entries; /* The caller frees it. */
	size_t count;
};

/* Returns 0, or a positive errno and no entries. */
int verbs_port_gids_read(struct ibv_context *context, uint8_t port, struct verbs_port_gids *gids);
bool verbs_port_has_interface(const struct verbs_port_gids *gids, unsigned int ifindex);
/* Fill in the MAC address and the link's MTU, if they can be found. */
void verbs_netdev_read(const struct verbs_dev *dev, struct rte_rdma_info *info);

/* gid.c */

/* Read the device's table again. Returns whether ours changed, or a negative errno, logged. */
int verbs_gids_refresh(struct verbs_dev *dev);
int verbs_gid_get(struct rte_rdma_dev *base, uint32_t index, struct rte_rdma_gid *gid);
/* The index of the interface that has this address of the port's, or 0. */
uint32_t verbs_interface_of(struct verbs_dev *dev, const struct rte_rdma_addr *addr);
/* Choose the source for a path. Returns 0 or a negative errno, logged. */
int verbs_source_for(struct verbs_dev *dev, const struct rte_rdma_path *path,
		     struct verbs_gid *source);
/* The same for a path by hand, as the device takes it. */
int verbs_route(struct verbs_dev *dev, const struct rte_rdma_path *path, struct ibv_ah_attr *attr);

#endif /* VERBS_DEVICE_H */
