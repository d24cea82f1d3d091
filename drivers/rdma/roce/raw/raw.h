/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_RAW_H
#define ROCE_RAW_RAW_H

/*
 * Raw frames. The worker that reads a port's queue steers each frame and copies it into a WQ, as a
 * NIC would. It finds rules, keys and tables with no lock: a change swaps one pointer, moves the
 * steering's version, and frees what was replaced after a grace period.
 */

#include <rte_rdmadev_pmd_rule.h>

#include "link/ethernet/ethernet.h"
#include "raw/fast.h"

/* The mbuf fields that are the same for all of a WQ's hashed frames, laid out as in the mbuf. */
struct roce_mbuf_stamp {
	uint16_t data_off;
	uint16_t refcnt;
	uint16_t nb_segs;
	uint16_t port;
	uint64_t ol_flags;
};

struct roce_wq {
	struct rte_rdma_wq base;
	/* Off the line whose counters the WQ's own worker writes. */
	struct rte_ring *ring __rte_cache_aligned;
	struct rte_rdma_wq_conf conf;
	struct roce_mbuf_stamp stamp;
	uint16_t room; /* For data, in one mbuf. */
	bool has_one_producer; /* The port has one queue, which one worker at a time reads. */
};

struct roce_rss_entries {
	uint32_t mask;
	struct roce_wq *wqs[];
};

struct roce_rss_table {
	struct rte_rdma_rss_table base;
	struct roce_rss_entries *entries;
};

struct roce_rss_hasher {
	const struct roce_rss_table *table;
	uint32_t fields;
	struct roce_rss_key key;
};

struct roce_rss_qp {
	struct rte_rdma_rss_qp base;
	struct roce_rss_hasher *hasher;
};

struct roce_rule {
	struct rte_rdma_flow base;
	struct roce_rule *next; /* By priority, and then by age. */
	uint32_t flags;
};

/* A device's rules. */
struct roce_steering {
	struct roce_rule *rules;
	uint64_t version; /* Moves after each change to a rule, an RSS QP or a table. */
	const struct roce_fast_kernel *kernel;
};

/* One for each IP version, and one for a stray, such as a broadcast. */
#define ROCE_FAST_ROUTES 3U

/* A kind of frame, and where it leads. */
struct roce_fast_route {
	struct roce_fast_match match;
	const struct roce_rss_entries *entries; /* NULL if it is not open. */
};

/*
 * A worker's last routes. What they point to may have been freed, unless the steering's version has
 * been seen to equal `version` in the present poll.
 */
struct roce_fast_path {
	uint64_t version;
	struct roce_fast_route routes[ROCE_FAST_ROUTES];
};

/*
 * As the worker: count the bytes of a burst that is not empty, and deliver the frames that rules
 * take. The others, made ready for the engine, move to its start. Returns how many those are.
 */
uint16_t roce_raw_take(const struct roce_steering *steering, struct roce_fast_path *path,
		       struct roce_ethernet *link, struct rte_mbuf **frames, uint16_t nb_frames);

/* queues.c. Returns 0 or -ENOMEM. */
int roce_wq_init(struct roce_wq *wq, const struct roce_port *port);

/* As the worker: rte_rdma_raw_qp_send(). */
uint16_t roce_raw_send(struct roce_share *share, struct rte_rdma_raw_qp *qp,
		       struct rte_mbuf **frames, uint16_t nb_frames);

#endif /* ROCE_RAW_RAW_H */
