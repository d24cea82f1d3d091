/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The tests on UC and UD. A sender there learns nothing from its completions, so it asks: the last
 * message of a burst, or an empty one after a silence, makes the receiver say how far it has got.
 * Every message before that point has arrived or is lost. So --depth holds here too, the receiver
 * is never overrun, and a slow peer is not taken for a lossy path.
 *
 * A latency test is the same with one message in flight, whose echo is the answer.
 */

#include <rte_cycles.h>
#include <rte_errno.h>

#include "run/receives.h"
#include "tests/roles.h"

/* The immediate data of every message is a tag: its kind, and the low bits of a number. */
#define TAG_DATA (1U << 31) /* The number is this message's. Otherwise the message is empty. */
#define TAG_ASKS (1U << 30) /* If empty, it has the count of those sent; an answer lacks this. */
#define TAG_WARM (1U << 29)
#define TAG_NUMBER (TAG_WARM - 1)

/* The waits between questions double from 1 ms to 1 s, so these last through a pause of 7 s. */
#define MAX_DOUBLINGS 10
#define ROOM_FOR_QUESTIONS 16

#define OWN_QKEY (1U << 31)

/* What a flow has besides. flow->nb_started may be ahead of nb_sent while the QP is full. */
struct exchange {
	uint64_t nb_sent;
	uint64_t ask_tsc; /* When to ask; 0 if there has been news since the last look. */
	uint64_t horizon; /* The peer's messages below this have arrived or were passed by. */
	uint64_t arrivals; /* Bit n: the message n + 1 below the horizon has arrived. */
	uint32_t nb_unsignalled;
	uint8_t nb_doublings;
	bool owes_answer;
};

static struct exchange *
exchange_of(const struct lane *lane, const struct flow *flow)
{
	return (struct exchange *)lane->own + (flow - lane->flows);
}

static struct needs
needs_of(const struct plan *plan, bool takes_data)
{
	uint32_t room = ROOM_FOR_QUESTIONS;

	if (plan->bidirectional)
		room += ROOM_FOR_QUESTIONS + plan->depth / plan->burst;

	struct needs needs = {
		.send_depth = plan->depth + plan_cq_mod(plan) + room,
		.recv_depth = plan->depth + plan->burst + RTE_ALIGN_MUL_CEIL(room, plan->burst),
		.nb_slots = takes_data ? plan_unverified_slots(plan) : 1,
		.own_size = sizeof(struct exchange),
	};

	if (takes_data && plan->verify)
		needs.nb_slots =
			plan->test->opcode == RTE_RDMA_OP_SEND ? needs.recv_depth : plan->depth;
	return needs;
}

static struct needs
sender_needs(const struct plan *plan)
{
	return needs_of(plan, false);
}

static struct needs
receiver_needs(const struct plan *plan)
{
	return needs_of(plan, true);
}

static void
address(const struct lane *lane, const struct flow *flow, struct rte_rdma_send_wr *wr)
{
	if (lane->ah == NULL)
		return;
	wr->ah = lane->ah;
	wr->remote_qkey = OWN_QKEY;
	wr->remote_qp_num = flow->peer_qp_num;
}

/* Returns how many the QP had room for. */
static uint16_t
post(struct lane *lane, const struct flow *flow, const struct rte_rdma_send_wr *wrs, uint16_t count)
{
	uint16_t nb_taken = rte_rdma_post_send(flow->qp, wrs, count);

	if (unlikely(nb_taken != count) && rte_errno != ENOSPC)
		lane_fail(lane, "cannot post a request: %s", rte_strerror(rte_errno));
	return nb_taken;
}

static bool
post_empty(struct lane *lane, const struct flow *flow, uint32_t kind, uint64_t number)
{
	struct rte_rdma_send_wr wr = {
		.opcode = RTE_RDMA_OP_SEND,
		.flags = RTE_RDMA_WR_F_IMM | RTE_RDMA_WR_F_SIGNAL,
		.imm = kind | (number & TAG_NUMBER),
	};

	address(lane, flow, &wr);
	return post(lane, flow, &wr, 1) == 1;
}

/* Returns false if the QP is full. */
static bool
post_burst(struct lane *lane, const struct flow *flow, struct exchange *exchange)
{
	uint16_t count =
		(uint16_t)RTE_MIN(flow->nb_started - exchange->nb_sent, (uint64_t)lane->plan.burst);
	uint32_t nb_unsignalled = exchange->nb_unsignalled;
	struct rte_rdma_send_wr *wrs = flow->send_wrs;

	for (uint16_t i = 0; i < count; i++) {
		uint64_t message = exchange->nb_sent + i;

		if (lane->plan.verify) {
			flow_build_request(lane, flow, message,
					   pattern_offset(flow->index, message), &wrs[i]);
			address(lane, flow, &wrs[i]);
		}
		wrs[i].imm = TAG_DATA | (lane->warming ? TAG_WARM : 0) | (message & TAG_NUMBER);
		wrs[i].flags = lane->request_flags | RTE_RDMA_WR_F_IMM;
		if (++nb_unsignalled == lane->cq_mod) {
			wrs[i].flags |= RTE_RDMA_WR_F_SIGNAL;
			nb_unsignalled = 0;
		}
	}
	if (!lane->plan.test->echoed)
		wrs[count - 1].imm |= TAG_ASKS;

	uint16_t nb_taken = post(lane, flow, wrs, count);

	exchange->nb_sent += nb_taken;
	exchange->nb_unsignalled = (exchange->nb_unsignalled + nb_taken) % lane->cq_mod;
	return nb_taken == count;
}

/* An answer must not pass an echo, which would then count as lost. */
static void
post_what_is_due(struct lane *lane, const struct flow *flow, struct exchange *exchange)
{
	while (exchange->nb_sent != flow->nb_started)
		if (!post_burst(lane, flow, exchange))
			return;
	if (exchange->owes_answer)
		exchange->owes_answer = !post_empty(lane, flow, 0, exchange->horizon);
}

static void
start_messages(struct lane *lane, struct flow *flow, uint64_t most)
{
	uint64_t count = lane->stopping ? 0 : RTE_MIN(flow->quota - flow->nb_started, most);

	flow->nb_started += count;
	lane->nb_started += count;
	post_what_is_due(lane, flow, exchange_of(lane, flow));
}

static void
fill_window(struct lane *lane, struct flow *flow)
{
	uint64_t room = flow->nb_done + lane->plan.depth - flow->nb_started;

	start_messages(lane, flow, room < lane->plan.burst ? 0 : room);
}

/* Quotas differ by at most one and never rise along the array, so the first one spent is the end.
 */
static void
begin_round_trip(struct lane *lane, struct flow *flow)
{
	lane->flow_list = flow != lane->flows + lane->nb_flows ? flow : lane->flows;
	lane->flow_list->start_tsc = rte_rdtsc();
	start_messages(lane, lane->flow_list, 1);
}

static void
build_burst(const struct lane *lane, struct flow *flow)
{
	flow_build_repeated_burst(lane, flow);
	for (uint32_t i = 0; i < lane->plan.burst; i++)
		address(lane, flow, &flow->send_wrs[i]);
}

static void
lossy_start(struct lane *lane)
{
	for (struct flow *flow = lane->flows; flow < lane->flows + lane->nb_flows; flow++) {
		build_burst(lane, flow);
		if (lane->initiates && !lane->plan.test->echoed)
			fill_window(lane, flow);
	}
	if (lane->initiates && lane->plan.test->echoed && lane->nb_flows != 0)
		begin_round_trip(lane, lane->flows);
}

/* The number with the tag's low bits that is nearest to @p near. */
static uint64_t
number_of(uint32_t tag, uint64_t near)
{
	uint64_t ahead = (tag - near) & TAG_NUMBER;

	return near + ahead - (ahead > TAG_NUMBER / 2 ? TAG_NUMBER + UINT64_C(1) : 0);
}

static void
move_horizon(struct exchange *exchange, uint64_t horizon)
{
	int64_t step = (int64_t)(horizon - exchange->horizon);

	if (step <= 0)
		return;
	exchange->arrivals = step < 64 ? exchange->arrivals << step : 0;
	exchange->horizon = horizon;
}

/* UD delivers what the network repeats or delays. Returns false for a copy, or a very late one. */
static bool
note_arrival(struct exchange *exchange, uint64_t message)
{
	move_horizon(exchange, message + 1);

	uint64_t age = exchange->horizon - 1 - message;

	if (age >= 64 || (exchange->arrivals >> age & 1) != 0)
		return false;
	exchange->arrivals |= UINT64_C(1) << age;
	return true;
}

/* The peer has finished with our messages below @p horizon. */
static void
settle(struct lane *lane, struct flow *flow, struct exchange *exchange, uint64_t horizon)
{
	if (horizon <= flow->nb_done || horizon > exchange->nb_sent)
		return;
	lane_count_done(lane, horizon - flow->nb_done);
	flow->nb_done = horizon;
	exchange->ask_tsc = 0;
	exchange->nb_doublings = 0;
	if (lane->plan.test->echoed)
		begin_round_trip(lane, flow + 1);
	else
		fill_window(lane, flow);
}

static void
take_data(struct lane *lane, struct flow *flow, struct exchange *exchange,
	  const struct rte_rdma_completion *completion)
{
	uint64_t message = number_of(completion->imm, exchange->horizon);
	bool is_echo = lane->plan.test->echoed && lane->initiates;

	if (!note_arrival(exchange, message) || (is_echo && message != flow->nb_done))
		return;
	if (is_echo)
		histogram_add(&lane->latency, rte_rdtsc() - flow->start_tsc);
	if (lane->plan.verify)
		flow_verify_received(lane, flow, message, completion);
	if (!lane->plan.test->echoed) {
		lane->nb_arrived += (completion->imm & TAG_WARM) == 0;
	} else if (is_echo) {
		lane->nb_arrived += !lane->warming;
		settle(lane, flow, exchange, message + 1);
	} else {
		exchange->nb_sent = message;
		flow->nb_started = message + 1;
		post_what_is_due(lane, flow, exchange);
	}
}

static void
take_received(struct lane *lane, struct flow *flow, const struct rte_rdma_completion *completion)
{
	struct exchange *exchange = exchange_of(lane, flow);
	uint32_t tag = completion->imm;

	/* Anybody can send to a UD QP. */
	if ((completion->flags & RTE_RDMA_COMPLETION_F_IMM) == 0 ||
	    (lane->ah != NULL && completion->source_qp_num != flow->peer_qp_num))
		return;
	if ((tag & TAG_DATA) != 0)
		take_data(lane, flow, exchange, completion);
	else if ((tag & TAG_ASKS) != 0)
		move_horizon(exchange, number_of(tag, exchange->horizon));
	else if (lane->initiates)
		settle(lane, flow, exchange, number_of(tag, flow->nb_done));
	if ((tag & TAG_ASKS) != 0) {
		exchange->owes_answer = true;
		post_what_is_due(lane, flow, exchange);
	}
}

/* Post what found the QP full, and ask after a silence. */
static void
look_after(struct lane *lane, const struct flow *flow)
{
	struct exchange *exchange = exchange_of(lane, flow);

	post_what_is_due(lane, flow, exchange);
	if (!lane->initiates || exchange->nb_sent == flow->nb_done)
		return;

	uint64_t now = rte_rdtsc();

	if (exchange->ask_tsc != 0) {
		if (now < exchange->ask_tsc || !post_empty(lane, flow, TAG_ASKS, exchange->nb_sent))
			return;
		exchange->nb_doublings += exchange->nb_doublings < MAX_DOUBLINGS;
	}
	exchange->ask_tsc = now + (rte_get_tsc_hz() / MS_PER_S << exchange->nb_doublings);
}

static unsigned int
lossy_step(struct lane *lane)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	unsigned int total = 0;
	uint16_t count;

	do {
		count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);
		for (const struct rte_rdma_completion *at = completions; at < completions + count;
		     at++) {
			if (!lane_succeeded(lane, at) || !completion_is_receive(at))
				continue;
			take_received(lane, at->qp_user, at);
			flow_release_receive(lane, at->qp_user, at);
		}
		total += count;
	} while (count == COMPLETION_BURST && lane->state != LANE_FAILED && total < lane->cq_depth);
	if (lane->flow_list != NULL) {
		look_after(lane, lane->flow_list);
	} else if (lane->nb_flows != 0) {
		lane->next_flow = lane->next_flow + 1 < lane->nb_flows ? lane->next_flow + 1 : 0;
		look_after(lane, &lane->flows[lane->next_flow]);
	}
	return total;
}

static const struct role sender = {sender_needs, lossy_start, lossy_step};
static const struct role receiver = {receiver_needs, lossy_start, lossy_step};

const struct roles lossy_stream_roles = {{&sender, &receiver}, &receiver};
const struct roles lossy_echo_roles = {{&receiver, &receiver}};
