/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The latency tests on RC. Each pinger has one message in flight, on its flows in turn. A read or
 * an atomic ends with its completion; a send or a write ends when the echoer's copy of it is back.
 */

#include <rte_cycles.h>
#include <rte_errno.h>

#include "run/receives.h"
#include "tests/roles.h"

static struct needs
latency_needs(const struct plan *plan)
{
	uint32_t recv_depth =
		plan->test->opcode == RTE_RDMA_OP_SEND ? plan->depth + plan->burst : 0;

	/*
	 * The next message waits for the answer to this one, so a flow's can all share a slot. An
	 * SRQ's receives go to any flow.
	 */
	return (struct needs){
		.send_depth = plan->depth,
		.recv_depth = recv_depth,
		.nb_slots = plan->srq && plan->verify && recv_depth != 0 ? recv_depth : 1,
	};
}

/* Post the flow's next message. Returns false while the send queue is full. */
static bool
post_message(struct lane *lane, struct flow *flow)
{
	uint64_t message = flow->nb_started;
	bool fetches = plan_fetches(&lane->plan);
	struct rte_rdma_send_wr wr;

	flow_build_request(lane, flow, message, pattern_offset(flow->index, message), &wr);
	/* An echo shows that its message arrived; completions only make room in the queue. */
	if (fetches || (message + 1) % lane->plan.burst == 0)
		wr.flags |= RTE_RDMA_WR_F_SIGNAL;
	if (likely(rte_rdma_post_send(flow->qp, &wr, 1) == 1)) {
		flow->nb_started++;
		return true;
	}
	if (rte_errno != ENOSPC)
		lane_fail(lane, "cannot post a request: %s", rte_strerror(rte_errno));
	return false;
}

static bool
write_has_landed(const struct lane *lane, const struct flow *flow)
{
	uint32_t last = lane->plan.size - 1;

	/* Pairs with the driver's release store of the last byte: the others are then visible. */
	return __atomic_load_n(&flow->slots[last], __ATOMIC_ACQUIRE) ==
	       flow_expected(lane, flow, flow->nb_done)[last];
}

static void
take_from_slot(struct lane *lane, struct flow *flow)
{
	if (lane->plan.verify)
		flow_verify(lane, flow, flow->nb_done);
	flow->nb_done++;
}

static void
take_from_receive(struct lane *lane, struct flow *flow, const struct rte_rdma_completion *receive)
{
	flow_take_received(lane, flow, receive);
	flow->nb_done++;
}

/* Begin a round trip on the next flow that has one left. lane->flow_list is the one under way. */
static void
begin_round_trip(struct lane *lane, struct flow *flow)
{
	/* Quotas differ by at most one and never rise along the array. */
	if (flow == lane->flows + lane->nb_flows)
		flow = lane->flows;
	if (lane->stopping || flow->nb_done == flow->quota) {
		lane->flow_list = NULL;
		return;
	}
	lane->flow_list = flow;
	lane->nb_started++;
	flow->start_tsc = rte_rdtsc();
	post_message(lane, flow);
}

static void
pinger_start(struct lane *lane)
{
	if (lane->nb_flows != 0)
		begin_round_trip(lane, lane->flows);
}

/* @p receive is the completion of the answer, if it used up a receive. */
static void
end_round_trip(struct lane *lane, struct flow *flow, const struct rte_rdma_completion *receive)
{
	histogram_add(&lane->latency, rte_rdtsc() - flow->start_tsc);
	if (receive != NULL)
		take_from_receive(lane, flow, receive);
	else
		take_from_slot(lane, flow);
	lane_count_done(lane, 1);
	begin_round_trip(lane, flow + 1);
}

static unsigned int
pinger_step(struct lane *lane)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	uint16_t count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);

	for (uint16_t i = 0; i < count; i++) {
		const struct rte_rdma_completion *completion = &completions[i];

		if (!lane_succeeded(lane, completion))
			return count;
		if (completion->opcode == RTE_RDMA_OP_RECV)
			end_round_trip(lane, completion->qp_user, completion);
		else if (plan_fetches(&lane->plan))
			end_round_trip(lane, completion->qp_user, NULL);
	}

	struct flow *flow = lane->flow_list;

	if (flow == NULL)
		return count;
	if (unlikely(flow->nb_started == flow->nb_done))
		return count + post_message(lane, flow);
	if (lane->plan.test->opcode != RTE_RDMA_OP_WRITE || !write_has_landed(lane, flow))
		return count;
	end_round_trip(lane, flow, NULL);
	return count + 1;
}

static const struct role pinger = {latency_needs, pinger_start, pinger_step};

/* lane->flow_list holds the flows whose echo found the send queue full. */
static void
echo(struct lane *lane, struct flow *flow)
{
	if (unlikely(!post_message(lane, flow))) {
		flow->next = lane->flow_list;
		lane->flow_list = flow;
	}
}

static void
retry_echoes(struct lane *lane)
{
	struct flow *flow = lane->flow_list;

	lane->flow_list = NULL;
	while (flow != NULL) {
		struct flow *next = flow->next;

		echo(lane, flow);
		flow = next;
	}
}

static unsigned int
echo_writes(struct lane *lane)
{
	unsigned int count = 0;

	for (struct flow *flow = lane->flows; flow < lane->flows + lane->nb_flows; flow++) {
		if (flow->nb_started == flow->nb_done && write_has_landed(lane, flow)) {
			take_from_slot(lane, flow);
			echo(lane, flow);
			count++;
		}
	}
	return count;
}

static unsigned int
echoer_step(struct lane *lane)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	uint16_t count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);

	retry_echoes(lane);
	for (uint16_t i = 0; i < count; i++) {
		struct flow *flow = completions[i].qp_user;

		if (!lane_succeeded(lane, &completions[i]))
			return count;
		if (completions[i].opcode != RTE_RDMA_OP_RECV)
			continue;
		if (unlikely(flow->nb_started != flow->nb_done)) {
			lane_fail(lane, "a message came before the last one was answered");
			return count;
		}
		take_from_receive(lane, flow, &completions[i]);
		echo(lane, flow);
	}
	return count + (lane->plan.test->opcode == RTE_RDMA_OP_WRITE ? echo_writes(lane) : 0);
}

static const struct role echoer = {latency_needs, NULL, echoer_step};

const struct roles echo_roles = {{&pinger, &echoer}};
const struct roles fetch_roles = {{&pinger, &sink}};
