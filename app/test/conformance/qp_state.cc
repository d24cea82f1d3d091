/* SPDX-License-Identifier: BSD-3-Clause */

/* QP states, attributes and the ways to set them. */

#include <set>

#include "shorthand.h"

namespace rdma_test {

static constexpr uint32_t REQUIRED_FOR_RTR =
	RTE_RDMA_QP_ATTR_PATH | RTE_RDMA_QP_ATTR_DEST_QP_NUM | RTE_RDMA_QP_ATTR_RECV_PSN;
static constexpr rte_rdma_qp_state STATES[] = {RTE_RDMA_QP_RESET, RTE_RDMA_QP_INIT, RTE_RDMA_QP_RTR,
					       RTE_RDMA_QP_RTS, RTE_RDMA_QP_ERR};

class QpState : public TargetTest {
protected:
	/* A valid value in every field, and in the mask what the step requires. */
	rte_rdma_qp_attr step_to(uint32_t state, uint32_t type = RTE_RDMA_QP_RC) const
	{
		return {.state = state,
			.mask = state == RTE_RDMA_QP_RTR && type != RTE_RDMA_QP_UD ?
					REQUIRED_FOR_RTR :
					0,
			.path = {.dest = b.addr},
			.access = RTE_RDMA_ACCESS_REMOTE_READ | RTE_RDMA_ACCESS_REMOTE_WRITE,
			.qkey = 0x11,
			.dest_qp_num = 0x22,
			.recv_psn = 0x33,
			.send_psn = 0x44,
			.mtu = 512,
			.timeout_us = 5555,
			.rnr_delay_us = 666,
			.early_retry_us = 77,
			.max_rd_atomic = 1,
			.max_dest_rd_atomic = 1,
			.retry_count = 3,
			.rnr_retry = 4};
	}

	rte_rdma_qp *qp_in(uint32_t state, uint32_t type = RTE_RDMA_QP_RC) const
	{
		rte_rdma_qp *qp = make_qp(a, {.type = type, .send_depth = 2, .recv_depth = 2});

		for (uint32_t next = RTE_RDMA_QP_INIT; next <= state; next++) {
			const rte_rdma_qp_attr attr = step_to(next, type);

			MUST(rte_rdma_qp_modify(qp, &attr));
		}
		return qp;
	}

	/* The attributes that a step takes, found by trying each. */
	uint32_t accepted_mask(uint32_t type, uint32_t from, uint32_t to) const
	{
		uint32_t accepted = 0;

		for (uint32_t bit = 1; bit != 0; bit <<= 1) {
			rte_rdma_qp *qp = qp_in(from, type);
			rte_rdma_qp_attr attr = step_to(to, type);

			attr.mask |= bit;
			accepted |= rte_rdma_qp_modify(qp, &attr) == 0 ? bit : 0;
			MUST(rte_rdma_qp_destroy(qp));
		}
		return accepted;
	}

	/* Into INIT, within INIT, into RTR, into RTS, within RTS, into ERR and into RESET. */
	std::vector<uint32_t> accepted_masks(uint32_t type) const
	{
		const CapturedLog silenced;

		return {accepted_mask(type, RTE_RDMA_QP_RESET, RTE_RDMA_QP_INIT),
			accepted_mask(type, RTE_RDMA_QP_INIT, RTE_RDMA_QP_INIT),
			accepted_mask(type, RTE_RDMA_QP_INIT, RTE_RDMA_QP_RTR),
			accepted_mask(type, RTE_RDMA_QP_RTR, RTE_RDMA_QP_RTS),
			accepted_mask(type, RTE_RDMA_QP_RTS, RTE_RDMA_QP_RTS),
			accepted_mask(type, RTE_RDMA_QP_RTS, RTE_RDMA_QP_ERR),
			accepted_mask(type, RTE_RDMA_QP_RTS, RTE_RDMA_QP_RESET)};
	}

	/* The attributes other than the path, the first PSN and the state. */
	static std::vector<uint32_t> values(const rte_rdma_qp_attr &attr)
	{
		return {attr.access,	    attr.dest_qp_num,	     attr.recv_psn,
			attr.mtu,	    attr.timeout_us,	     attr.rnr_delay_us,
			attr.max_rd_atomic, attr.max_dest_rd_atomic, attr.retry_count,
			attr.rnr_retry};
	}
};
RUN_ON_TARGETS(QpState);

TEST_P(QpState, OnlyTheDocumentedTransitionsAreAllowed)
{
	/* A row for each state that is left, a column for each that is entered. */
	const std::string allowed[] = {"xx..x", "xxx.x", "x..xx", "x..xx", "x...x"};

	for (const rte_rdma_qp_state from : STATES) {
		for (const rte_rdma_qp_state to : STATES) {
			rte_rdma_qp *qp = qp_in(from);
			const rte_rdma_qp_attr attr = step_to(to);
			const bool legal = allowed[from][to] == 'x';

			EXPECT_EQ(rte_rdma_qp_modify(qp, &attr), legal ? 0 : -EINVAL)
				<< from << " to " << to;
			EXPECT_EQ(query(qp).state, legal ? to : from);
		}
	}
	EXPECT_EQ(move_to(make_qp(a), static_cast<rte_rdma_qp_state>(5)), -EINVAL);
}

TEST_P(QpState, StateDecidesWhatMayBePosted)
{
	for (const rte_rdma_qp_state state : STATES) {
		rte_rdma_qp *qp = qp_in(state);

		EXPECT_EQ(try_post(qp, recv_wr(nullptr, 0)), state >= RTE_RDMA_QP_INIT ? 0 : EINVAL)
			<< state;
		EXPECT_EQ(try_post(qp, send_wr(nullptr, 0)), state >= RTE_RDMA_QP_RTS ? 0 : EINVAL)
			<< state;
	}
}

TEST_P(QpState, RcStepsTakeTheirOwnAttributes)
{
	constexpr uint32_t ALWAYS = RTE_RDMA_QP_ATTR_ACCESS;
	const uint32_t in_rts =
		ALWAYS | RTE_RDMA_QP_ATTR_RATE_LIMIT | RTE_RDMA_QP_ATTR_RNR_DELAY |
		(capable(RTE_RDMA_CAPA_EARLY_RETRY) ? RTE_RDMA_QP_ATTR_EARLY_RETRY : 0);
	const uint32_t into_rtr = ALWAYS | REQUIRED_FOR_RTR | RTE_RDMA_QP_ATTR_MTU |
				  RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC | RTE_RDMA_QP_ATTR_RNR_DELAY;
	const uint32_t into_rts = in_rts | RTE_RDMA_QP_ATTR_SEND_PSN |
				  RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC | RTE_RDMA_QP_ATTR_TIMEOUT |
				  RTE_RDMA_QP_ATTR_RETRY_COUNT | RTE_RDMA_QP_ATTR_RNR_RETRY;

	EXPECT_EQ(accepted_masks(RTE_RDMA_QP_RC),
		  (std::vector<uint32_t>{ALWAYS, ALWAYS, into_rtr, into_rts, in_rts, 0, 0}));
}

TEST_P(QpState, UcStepsTakeTheirOwnAttributes)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UC);

	constexpr uint32_t ALWAYS = RTE_RDMA_QP_ATTR_ACCESS;

	EXPECT_EQ(accepted_masks(RTE_RDMA_QP_UC),
		  (std::vector<uint32_t>{
			  ALWAYS, ALWAYS, ALWAYS | REQUIRED_FOR_RTR | RTE_RDMA_QP_ATTR_MTU,
			  ALWAYS | RTE_RDMA_QP_ATTR_RATE_LIMIT | RTE_RDMA_QP_ATTR_SEND_PSN,
			  ALWAYS | RTE_RDMA_QP_ATTR_RATE_LIMIT, 0, 0}));
}

TEST_P(QpState, UdStepsTakeTheirOwnAttributes)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UD);

	constexpr uint32_t ALWAYS = RTE_RDMA_QP_ATTR_QKEY;

	EXPECT_EQ(accepted_masks(RTE_RDMA_QP_UD),
		  (std::vector<uint32_t>{ALWAYS, ALWAYS, ALWAYS,
					 ALWAYS | RTE_RDMA_QP_ATTR_RATE_LIMIT |
						 RTE_RDMA_QP_ATTR_SEND_PSN,
					 ALWAYS | RTE_RDMA_QP_ATTR_RATE_LIMIT, 0, 0}));
}

TEST_P(QpState, RtrNeedsThePathThePeerAndItsPsn)
{
	rte_rdma_qp *qp = qp_in(RTE_RDMA_QP_INIT);

	for (const uint32_t missing :
	     {RTE_RDMA_QP_ATTR_PATH, RTE_RDMA_QP_ATTR_DEST_QP_NUM, RTE_RDMA_QP_ATTR_RECV_PSN}) {
		rte_rdma_qp_attr attr = step_to(RTE_RDMA_QP_RTR);

		attr.mask &= ~missing;
		EXPECT_EQ(rte_rdma_qp_modify(qp, &attr), -EINVAL) << missing;
	}
}

TEST_P(QpState, ReadDepthIsBoundedByTheConf)
{
	const rte_rdma_qp_conf too_deep = {.send_cq = a.cq,
					   .max_rd_atomic = a.info.max_rd_atomic + 1};
	const rte_rdma_qp_attr three = {.mask = RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC, .max_rd_atomic = 3};
	const rte_rdma_endpoint peer = {.addr = b.addr, .qp_num = 2};
	const Pair pair = establish({make_qp(a, {.max_rd_atomic = 2}), make_qp(b)});

	EXPECT_EQ(query(pair.a).max_dest_rd_atomic, 2);
	EXPECT_EQ(query(pair.b).max_rd_atomic, 2);
	EXPECT_EQ(rte_rdma_qp_establish(make_qp(a, {.max_rd_atomic = 2}), &peer, &three), -EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &too_deep)), EINVAL);
}

TEST_P(QpState, BadValueIsRefusedAndChangesNothing)
{
	const auto too_deep = static_cast<uint8_t>(default_rd_atomic(a) + 1);
	const rte_rdma_endpoint peer = {.addr = b.addr, .qp_num = 2};
	const rte_rdma_qp_attr bad[] = {
		{.mask = RTE_RDMA_QP_ATTR_ACCESS, .access = 1U << 31},
		{.mask = RTE_RDMA_QP_ATTR_DEST_QP_NUM, .dest_qp_num = 1U << 24},
		{.mask = RTE_RDMA_QP_ATTR_RECV_PSN, .recv_psn = PSN_MAX + 1},
		{.mask = RTE_RDMA_QP_ATTR_SEND_PSN, .send_psn = PSN_MAX + 1},
		path_mtu(128),
		path_mtu(1000),
		path_mtu(2 * a.info.max_mtu),
		{.mask = RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC, .max_rd_atomic = too_deep},
		{.mask = RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC, .max_dest_rd_atomic = too_deep},
		{.mask = RTE_RDMA_QP_ATTR_RETRY_COUNT, .retry_count = 8},
		{.mask = RTE_RDMA_QP_ATTR_RNR_RETRY, .rnr_retry = 8},
		{.mask = RTE_RDMA_QP_ATTR_PATH, .path = {.flow_label = 1U << 20}},
		{.mask = RTE_RDMA_QP_ATTR_PATH, .path = {.priority = 8}},
		{.mask = RTE_RDMA_QP_ATTR_PATH, .path = {.flags = 0x80}},
		{.mask = RTE_RDMA_QP_ATTR_PATH, .path = {.reserved = {0, 1}}},
		{.mask = RTE_RDMA_QP_ATTR_QKEY},
		{.mask = 1U << 31},
	};
	rte_rdma_qp *qp = make_qp(a);
	const rte_rdma_qp_attr before = query(qp);

	for (const rte_rdma_qp_attr &attr : bad) {
		EXPECT_EQ(rte_rdma_qp_establish(qp, &peer, &attr), -EINVAL) << &attr - bad;
		ASSERT_EQ(query(qp).state, RTE_RDMA_QP_RESET) << &attr - bad;
	}
	EXPECT_EQ(values(query(qp)), values(before));
}

TEST_P(QpState, QueryGivesWhatWasSetAndResetRestoresTheDefaults)
{
	constexpr uint32_t ALL_REMOTE = RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ |
					RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	const std::vector<uint32_t> defaults = {ALL_REMOTE,
						0,
						0,
						a.info.max_mtu,
						67109,
						640,
						default_rd_atomic(a),
						default_rd_atomic(a),
						7,
						RTE_RDMA_RNR_RETRY_FOREVER};
	rte_rdma_qp_attr attr = step_to(RTE_RDMA_QP_RTS);
	rte_rdma_qp *qp = make_qp(a);

	EXPECT_EQ(values(query(qp)), defaults);
	EXPECT_EQ(query(qp).qkey, DEFAULT_QKEY);
	attr.mask = (RTE_RDMA_QP_ATTR_EARLY_RETRY - 1) & ~RTE_RDMA_QP_ATTR_QKEY;
	attr.path.traffic_class = 0x68;
	MUST(rte_rdma_qp_establish(qp, nullptr, &attr));

	const rte_rdma_qp_attr set = query(qp);

	EXPECT_EQ(values(set), values(attr));
	EXPECT_EQ(set.send_psn, attr.send_psn);
	EXPECT_EQ(set.early_retry_us, 0U);
	EXPECT_EQ(format_addr(set.path.dest), format_addr(b.addr));
	EXPECT_EQ(set.path.traffic_class, 0x68);
	MUST(move_to(qp, RTE_RDMA_QP_RESET));
	EXPECT_EQ(values(query(qp)), defaults);
}

TEST_P(QpState, FirstPsnIsNewAndFollowsNoStepAtEachReset)
{
	constexpr size_t NB_RESETS = 32;
	rte_rdma_qp *qp = make_qp(a);
	std::set<uint32_t> steps;
	uint32_t last = 0;

	for (size_t i = 0; i < NB_RESETS; i++) {
		const uint32_t psn = query(qp).send_psn;

		EXPECT_LE(psn, PSN_MAX);
		steps.insert((psn - last) & PSN_MAX);
		last = psn;
		MUST(move_to(qp, RTE_RDMA_QP_INIT));
		MUST(move_to(qp, RTE_RDMA_QP_RESET));
	}
	EXPECT_GT(steps.size(), NB_RESETS - 4);
}

TEST_P(QpState, EstablishTakesTheLowerLimitsOfTheTwoEnds)
{
	rte_rdma_qp *qp = make_qp(a);
	rte_rdma_qp *peer_qp = make_qp(b);
	rte_rdma_endpoint peer{};

	MUST(rte_rdma_qp_endpoint_get(peer_qp, &peer));
	EXPECT_EQ(format_addr(peer.addr), format_addr(b.addr));
	EXPECT_EQ(peer.psn, query(peer_qp).send_psn);
	EXPECT_EQ(peer.mtu, b.info.max_mtu);
	EXPECT_EQ(peer.max_rd_atomic, default_rd_atomic(b));
	peer.mtu = 256;
	peer.max_rd_atomic = 1;
	MUST(rte_rdma_qp_establish(qp, &peer, nullptr));

	const rte_rdma_qp_attr attr = query(qp);

	EXPECT_EQ(attr.mtu, 256U);
	EXPECT_EQ(attr.max_rd_atomic, 1);
	EXPECT_EQ(attr.dest_qp_num, rte_rdma_qp_num(peer_qp));
	EXPECT_EQ(attr.recv_psn, peer.psn);
	EXPECT_EQ(rte_rdma_qp_establish(qp, &peer, nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_establish(make_qp(a), nullptr, nullptr), -EINVAL);
}

TEST_P(QpState, ReceivePostedInInitIsFilledInRtr)
{
	rte_rdma_qp *receiving = qp_in(RTE_RDMA_QP_INIT);
	rte_rdma_qp *sending = make_qp(b);
	const Buffer &sink = buffer(64);
	rte_rdma_qp_attr attr = step_to(RTE_RDMA_QP_RTR);
	rte_rdma_endpoint end{};

	post(receiving, recv_wr(sink.at(), 64));
	attr.dest_qp_num = rte_rdma_qp_num(sending);
	attr.recv_psn = query(sending).send_psn;
	MUST(rte_rdma_qp_modify(receiving, &attr));
	MUST(rte_rdma_qp_endpoint_get(receiving, &end));
	MUST(rte_rdma_qp_establish(sending, &end, nullptr));
	EXPECT_EQ(perform(sending, b.cq, send_wr(buffer(64).fill(1).at(), 64)), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_RECV, 64));
	EXPECT_TRUE(sink.holds(1));
	EXPECT_EQ(query(receiving).state, RTE_RDMA_QP_RTR);
}

TEST_P(QpState, QpIsReusedAfterAResetInMidMessage)
{
	const Pair pair = {make_qp(a), make_qp(b)};
	const uint32_t qp_num = rte_rdma_qp_num(pair.a);
	const Buffer &source = buffer(lighter(2 * MIB)).fill(1);
	Buffer &sink = buffer(source.size());

	for (const uint32_t mtu : {256, 1024, 512}) {
		establish(pair, path_mtu(mtu), path_mtu(mtu));
		ASSERT_TRUE(carries(pair, a.cq, b.cq, 5000));
		sink.clear();
		post(pair.b, recv_wr(sink.at(), sink.size()));
		post(pair.a, send_wr(source.at(), source.size()));
		poll_until_written(sink.at());
		MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
		MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
		EXPECT_EQ(late_completions(a.cq).size(), 1U);
		EXPECT_EQ(late_completions(b.cq).size(), 1U);
	}
	EXPECT_EQ(rte_rdma_qp_lookup(a.dev_id, rte_rdma_qp_num(pair.a)), pair.a);
	/* A NIC that numbers QPs itself may need a new one after a reset. */
	if (capable(RTE_RDMA_CAPA_CHOOSE_NUMBERS)) {
		EXPECT_EQ(rte_rdma_qp_num(pair.a), qp_num);
	}
}

TEST_P(QpState, QpCanBeItsOwnPeer)
{
	rte_rdma_qp *qp = make_qp(a);
	const Buffer &sink = buffer(10000);
	rte_rdma_endpoint self{};

	MUST(rte_rdma_qp_endpoint_get(qp, &self));
	MUST(rte_rdma_qp_establish(qp, &self, nullptr));
	EXPECT_EQ(perform(qp, a.cq,
			  write_wr(buffer(10000).fill(1).at(), 10000, remote(expose(a.pd, sink)))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(QpState, FailureJustBeforeAResetSparesTheNextConnection)
{
	const Pair pair = make_pair();
	void *source = buffer(8).at();
	const Remote closed = remote(expose(b.pd, buffer(8), RTE_RDMA_ACCESS_REMOTE_READ));

	for (uint32_t round = 0; round < lighter(20, 3); round++) {
		ASSERT_EQ(perform(pair.a, a.cq, write_wr(source, 8, closed)),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
		MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
		MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
		ASSERT_TRUE(carries(establish(pair), a.cq, b.cq)) << round;
	}
	EXPECT_TRUE(late_events(b.worker).empty());
}

} // namespace rdma_test
