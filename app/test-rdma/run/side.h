/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_SIDE_H
#define TESTRDMA_RUN_SIDE_H

/* A side is what one end makes for one run: its memory, and a lane for each worker. */

#include <rte_rdmadev.h>

#include "device/host.h"
#include "device/region.h"
#include "run/lane.h"

struct side {
	const struct host *host;
	const struct plan *plan;
	enum end end;
	struct needs needs;
	struct region region; /* The pattern, then the slots of each flow. */
	struct rte_rdma_listener *listener;
	struct rte_rdma_ah *ah;
	struct offer offer;
	uint32_t nb_flows;
	uint32_t nb_endpoints; /* QPs that side_connect() must be called for. */
	struct lane *lanes[RTE_MAX_LCORE];
};

/* The layout of an end's region: the pattern, then the slots of each flow. */
uint64_t pattern_length(const struct plan *plan);
uint64_t region_length(const struct plan *plan, enum end end);

static inline bool
side_initiates(const struct side *side)
{
	return side->end == END_INITIATOR || side->plan->bidirectional;
}

/* Flows are dealt to the lanes in turn. */
static inline struct lane *
lane_of(const struct side *side, uint32_t index)
{
	return side->lanes[index % side->host->nb_workers];
}

static inline struct flow *
flow_at(const struct side *side, uint32_t index)
{
	return &lane_of(side, index)->flows[index / side->host->nb_workers];
}

/* Zeroed memory for a lane, on its lcore's NUMA node if that has any. */
void *side_allocate_near(const struct side *side, uint32_t worker_index, size_t size);

/* Report a failure to make something, with @p error as a positive errno. */
int side_cannot_make(const struct side *side, const char *what, int error);

/* Whether a QP has found the peer dead. */
bool side_has_lost_peer(const struct side *side);

int side_take_offer(struct side *side, const struct offer *peer);
struct rte_rdma_endpoint side_endpoint(const struct side *side, uint32_t index);

/* Connect one QP and post its receives. */
int side_connect(struct side *side, uint32_t index, const struct rte_rdma_endpoint *peer);

#endif /* TESTRDMA_RUN_SIDE_H */
