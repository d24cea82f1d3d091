/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_WORKER_H
#define ROCE_ENGINE_WORKER_H

/* A worker of the software driver: the state of each of its parts. */

#include "cm/cm.h"
#include "engine/dev.h"
#include "engine/ledger.h"
#include "engine/paths.h"
#include "transport/env.h"

TAILQ_HEAD(roce_qp_list, roce_dev_qp);

/* Probes that other workers ask of this one's QPs. All access is atomic. */
struct roce_probe_orders {
	bool are_waiting;
	uint64_t slots[64];
};

/* The connection manager of a worker, and the slots that it has been given. */
struct roce_conns {
	struct roce_cm cm;
	uint32_t next_psn;
	struct roce_dev_conn *newest;
	struct roce_dev_conn *to_review; /* It and the older ones. */
	struct roce_timer review_timer;
	uint32_t nb_partings_seen;
	bool peer_has_parted; /* Before the review that is under way. */
	uint64_t parted_blocks[ROCE_NB_BLOCKS / 64]; /* Likewise. */
	struct rte_rdma_addr closed_host; /* Likewise: it has said "port unreachable". Or zero. */
	struct roce_probe_orders probe_orders;
};

struct roce_worker {
	struct rte_rdma_worker base;
	struct roce_dev *dev;
	uint32_t nb_qps; /* Atomic. */

	uint64_t busy_ns __rte_cache_aligned; /* From each busy poll to the next, or to a rest. */
	bool is_busy; /* The time since the last poll is yet to be added to it. */
	struct roce_qp_list active; /* QPs that may have packets to send or work to retire. */
	struct roce_qp_list waiting; /* QPs held up by a full CQ. */
	struct roce_env env;
	struct roce_station station;
	struct roce_conns conns;
	struct roce_paths paths;
	struct roce_ledger ledger;
	struct roce_fast_path fast_path;
};

static inline struct roce_worker *
roce_worker_of(struct rte_rdma_worker *base)
{
	return container_of(base, struct roce_worker, base);
}

static inline struct roce_worker *
roce_worker_with(struct roce_station *station)
{
	return container_of(station, struct roce_worker, station);
}

/* For what only Ethernet has: raw frames, and a lent port. */
static inline struct roce_ethernet *
roce_worker_ethernet(const struct roce_worker *worker)
{
	return roce_ethernet_of(worker->station.links[ROCE_LINK_NETWORK]);
}

#endif /* ROCE_ENGINE_WORKER_H */
