/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_LANE_H
#define TESTRDMA_RUN_LANE_H

/*
 * What a measuring loop works on. A lane is one worker's share of a run, and a flow is one of its
 * QPs. Only the lane's lcore writes to them while the run lasts.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>
#include <rte_ether.h>
#include <rte_rdmadev.h>

#include "base/histogram.h"
#include "base/pattern.h"
#include "base/status.h"
#include "run/plan.h"

#define COMPLETION_BURST 64

/* What one end tells the other, apart from its QPs. */
struct offer {
	struct rte_rdma_addr addr;
	uint64_t pattern_addr;
	uint64_t slots_addr;
	uint32_t nb_slots; /* For each flow. */
	uint32_t rkey;
	uint16_t port; /* Where conn-rate connects. */
	struct rte_ether_addr mac; /* Where frames go. */
};

/* Messages are numbered from 0 on each flow. A slot is a buffer in which one arrives. */
struct flow {
	struct rte_rdma_qp *qp;
	struct rte_rdma_send_wr *send_wrs; /* One burst. */
	struct rte_rdma_recv_wr *recv_wrs; /* Likewise. */
	uint8_t *slots;
	uint64_t quota; /* Messages to start. */
	uint64_t nb_started;
	uint64_t nb_done;
	uint64_t nb_receives; /* Posted so far, */
	uint64_t nb_received; /* and used up. */
	uint64_t start_tsc;
	struct flow *next; /* In a list of the role's. */
	uint32_t index; /* Among all flows of the side. */
	uint32_t peer_qp_num;
};

enum lane_state {
	LANE_RUNNING,
	LANE_FINISHED,
	LANE_FAILED,
};

struct lane {
	struct plan plan;
	const struct role *role;
	unsigned int (*step)(struct lane *lane); /* All that it does after a poll, at present. */
	struct rte_rdma_worker *worker;
	struct lane *next_on_worker; /* Of another client's run. */
	struct rte_rdma_cq *cq;
	struct rte_rdma_srq *srq; /* NULL unless the flows share their receives. */
	struct rte_rdma_ah *ah; /* Where datagrams go. */
	void *own; /* The role's state of each flow. */
	struct flow *flows;
	struct flow *flow_list; /* The role's. */
	struct frame_lane *frames; /* NULL in a run without any. */
	uint32_t nb_flows;
	uint32_t nb_slots; /* For each flow. */
	uint32_t recv_depth; /* Likewise. */
	uint32_t recv_low; /* A flow's receives are replaced when this many are left. */
	uint32_t nb_unsubmitted; /* Receives that are queued on the SRQ. */
	uint32_t cq_depth;
	uint32_t cq_mod;
	uint32_t next_flow; /* For a role that visits them in turn. */
	uint16_t request_flags;
	uint64_t stride;
	uint8_t *pattern;
	struct offer peer;
	bool initiates;
	bool started;
	bool warming;
	bool stopping; /* Start no more messages. */
	bool cut_short; /* The main lcore sets this while the lane runs. */
	bool peer_lost;
	bool shared_worker; /* With another run, at some time. */
	enum lane_state state; /* The main lcore reads this, */
	uint64_t nb_done; /* and this, while the lane runs. */
	uint64_t nb_started;
	uint64_t nb_warm; /* The part of nb_done that was the warm-up. */
	uint64_t nb_arrived; /* Unreliable messages or round trips after the warm-up. */
	uint64_t nb_verified;
	uint64_t nb_errors;
	uint64_t start_tsc;
	uint64_t stop_tsc; /* When the warm-up or the run has lasted long enough. */
	uint64_t end_tsc;
	uint64_t busy_cycles;
	char first_error[ERROR_TEXT_SIZE];
	struct histogram latency; /* In TSC cycles. */
};

/* Count an error and go on. */
void lane_error(struct lane *lane, const char *format, ...) __rte_format_printf(2, 3);

void lane_end(struct lane *lane, enum lane_state state);

/* Count an error and end the run. */
#define lane_fail(lane, ...) (lane_error(lane, __VA_ARGS__), lane_end(lane, LANE_FAILED))

void lane_fail_completion(struct lane *lane, const struct rte_rdma_completion *completion);
void lane_fail_stalled(struct lane *lane);

static inline bool
lane_succeeded(struct lane *lane, const struct rte_rdma_completion *completion)
{
	if (likely(completion->status == RTE_RDMA_SUCCESS))
		return true;
	lane_fail_completion(lane, completion);
	return false;
}

static inline bool
completion_is_receive(const struct rte_rdma_completion *completion)
{
	return completion->opcode == RTE_RDMA_OP_RECV ||
	       completion->opcode == RTE_RDMA_OP_RECV_WRITE;
}

static inline void
lane_count_done(struct lane *lane, uint64_t nb_messages)
{
	__atomic_store_n(&lane->nb_done, lane->nb_done + nb_messages, __ATOMIC_RELAXED);
}

static inline uint8_t *
flow_slot(const struct lane *lane, const struct flow *flow, uint64_t message)
{
	return flow->slots + message % lane->nb_slots * lane->stride;
}

static inline const uint8_t *
flow_expected(const struct lane *lane, const struct flow *flow, uint64_t message)
{
	return lane->pattern + pattern_offset(flow->index, message);
}

/* Make a request that moves the pattern at @p offset to the slot of @p message. */
void flow_build_request(const struct lane *lane, const struct flow *flow, uint64_t message,
			uint64_t offset, struct rte_rdma_send_wr *wr);

/* Make the burst that is posted again and again if nothing is verified. */
void flow_build_repeated_burst(const struct lane *lane, struct flow *flow);

/* Compare a message in its slot with what was sent. */
void flow_verify(struct lane *lane, const struct flow *flow, uint64_t message);

/* The same for a message whose arrival used up a receive. */
void flow_verify_received(struct lane *lane, const struct flow *flow, uint64_t message,
			  const struct rte_rdma_completion *completion);

#endif /* TESTRDMA_RUN_LANE_H */
