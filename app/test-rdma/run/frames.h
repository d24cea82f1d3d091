/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_FRAMES_H
#define TESTRDMA_RUN_FRAMES_H

/*
 * Ordinary Ethernet frames, for raw-fwd and --with-frames. Each lane of the initiator keeps UDP
 * frames of many flows in flight. The target spreads them over its WQs by RSS and sends them back,
 * and a rule for each lane brings them home.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_rdmadev.h>
#include <rte_udp.h>

#include "run/lane.h"

#define FRAME_TABLE_SIZE 128

/* Frames go to the discard port, from a port that says their lane and flow. */
#define FRAME_TARGET_PORT 9
#define FRAME_FLOWS 256
#define FRAME_LANE_PORT(lane_index) (0x8000 + (lane_index)*FRAME_FLOWS)
#define FRAME_MAX_LANES 128

struct frame_head {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	rte_be64_t number; /* On its lane. The pattern follows. */
} __rte_packed __rte_aligned(2);

/* What a plan says of its frames. */
struct frame_terms {
	uint32_t size;
	uint32_t nb_wqs; /* At the target. */
	uint32_t depth; /* In flight, over all lanes. */
	uint32_t burst;
	bool verify;
};

enum frame_job {
	FRAMES_SEND,
	FRAMES_RETURN,
	FRAMES_FORWARD, /* Whatever arrives, from anybody. */
};

/* A lane's share. */
struct frame_lane {
	struct frame_terms terms;
	enum frame_job job;
	uint32_t index;
	uint32_t nb_lanes;
	struct rte_mempool *pool;
	struct rte_rdma_raw_qp *qp;
	struct rte_rdma_wq *wqs[FRAME_MAX_WQS]; /* The side's are dealt to its lanes in turn. */
	uint32_t nb_wqs;
	uint32_t next_wq;
	struct rte_rdma_flow *rule; /* At the target, the first lane has the only one, */
	struct rte_rdma_rss_qp *rss_qp; /* and these. */
	struct rte_rdma_rss_table *table;
	struct rte_mbuf *unsent[FRAME_MAX_BURST];
	uint16_t nb_unsent;
	struct rte_ether_addr mac;
	struct frame_head head; /* What a sender's frames have in common. */
	uint32_t window;
	uint64_t quota;
	uint64_t nb_started;
	uint64_t nb_done; /* Come back, or forwarded. */
	uint64_t nb_bytes; /* Forwarded. */
	uint64_t give_up_tsc; /* Or 0, if a frame has just come back. */
	uint64_t expected[FRAME_FLOWS];
};

extern const struct role frame_sender, frame_returner, frame_forwarder;

void frames_start(struct lane *lane);

/* After each poll of the worker. Returns the work done. */
unsigned int frames_step(struct lane *lane);

/* Start no more frames. Returns whether all have come back. */
bool frames_finish(struct lane *lane);

#endif /* TESTRDMA_RUN_FRAMES_H */
