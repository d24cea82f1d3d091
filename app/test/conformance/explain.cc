/* SPDX-License-Identifier: BSD-3-Clause */

/* A failed request explains itself. */

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "shorthand.h"

namespace rdma_test {

static testing::AssertionResult
explains(rte_rdma_qp *qp, rte_rdma_status status, const std::vector<std::string> &phrases)
{
	char text[RTE_RDMA_EXPLANATION_SIZE];
	const int found = rte_rdma_qp_explain(qp, text, sizeof(text));

	if (found != status)
		return testing::AssertionFailure() << "status " << found << ": " << text;
	for (const std::string &phrase : phrases) {
		const bool wanted = phrase[0] != '!';

		if ((strstr(text, phrase.c_str() + !wanted) != nullptr) != wanted)
			return testing::AssertionFailure()
			       << "wanted '" << phrase << "' of: " << text;
	}
	return testing::AssertionSuccess();
}

class Explain : public TargetTest {
protected:
	static constexpr uint32_t FIRST_PSN = 0x5000;

	/* Two QPs that face each other, but for what `spoil` does to a's view of b. */
	Pair misconnect(const std::function<void(rte_rdma_endpoint &, rte_rdma_qp_attr &)> &spoil)
	{
		const Pair pair = {make_qp(a), make_qp(b)};
		rte_rdma_qp_attr attr = impatient();
		rte_rdma_endpoint ours, theirs;

		MUST(rte_rdma_qp_endpoint_get(pair.a, &ours));
		MUST(rte_rdma_qp_endpoint_get(pair.b, &theirs));
		attr.mask |= RTE_RDMA_QP_ATTR_SEND_PSN;
		attr.send_psn = ours.psn = FIRST_PSN;
		spoil(theirs, attr);
		MUST(rte_rdma_qp_establish(pair.a, &theirs, &attr));
		MUST(rte_rdma_qp_establish(pair.b, &ours, nullptr));
		return pair;
	}

	rte_rdma_send_wr write_of(uint32_t length)
	{
		return write_wr(buffer(length).at(), length, remote(expose(b.pd, buffer(length))));
	}

	/* As perform(), on a link that silently loses the frames which a 1280-byte MTU would. */
	uint8_t perform_over_narrow_link(rte_rdma_qp *qp, const rte_rdma_send_wr &wr)
	{
		rte_rdma_completion completion;

		post(qp, wr);
		wait_until(
			[&] {
				rte_rdma_worker_poll(a.worker);
				lose_long_frames(link()->rx_rings[1]);
				rte_rdma_worker_poll(b.worker);
				lose_long_frames(link()->rx_rings[0]);
				return rte_rdma_cq_poll(a.cq, &completion, 1) == 1;
			},
			"a completion");
		return completion.status;
	}

private:
	void lose_long_frames(rte_ring *const *rings) const
	{
		for (uint16_t queue = 0; queue < link()->nb_queues; queue++) {
			void *frame = nullptr;

			for (unsigned int left = rte_ring_count(rings[queue]); left != 0; left--) {
				MUST(rte_ring_dequeue(rings[queue], &frame));
				if (static_cast<rte_mbuf *>(frame)->pkt_len > 1280 + 14)
					rte_pktmbuf_free(static_cast<rte_mbuf *>(frame));
				else
					MUST(rte_ring_enqueue(rings[queue], frame));
			}
		}
	}
};
RUN_ON_TARGETS(Explain);

TEST_P(Explain, AnyDeviceNamesThePeerAndAResetForgets)
{
	const Pair pair = misconnect([](auto &, auto &) {});

	EXPECT_TRUE(explains(pair.a, RTE_RDMA_SUCCESS, {"is in RTS: no failure", "!cause"}));
	MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
	EXPECT_TRUE(explains(pair.b, RTE_RDMA_SUCCESS, {"is in ERR: a call"}));

	const rte_rdma_status status = perform(pair.a, a.cq, write_of(8));

	ASSERT_TRUE(blames(status, RTE_RDMA_RETRY_EXCEEDED));
	EXPECT_TRUE(
		explains(pair.a, status,
			 {rte_rdma_status_name(status), format_addr(b.addr), "first PSN 0x5000",
			  "path MTU " + std::to_string(query(pair.a).mtu), "Likeliest cause: "}));
	MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_SUCCESS, {"is in RESET: no failure", "!peer"}));
}

TEST_P(Explain, TextIsCutToFit)
{
	rte_rdma_qp *qp = make_qp(a);
	char text[8];

	EXPECT_EQ(rte_rdma_qp_explain(qp, text, 6), 0);
	EXPECT_STREQ(text, "RC QP");
	EXPECT_EQ(rte_rdma_qp_explain(qp, nullptr, 0), 0);
	EXPECT_EQ(rte_rdma_qp_explain(qp, nullptr, 1), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_explain(nullptr, text, sizeof(text)), -EINVAL);
}

TEST_P(Explain, AddressesAndOpcodesHaveTheirWords)
{
	const uint8_t ipv4[] = {192, 0, 2, 200};
	const rte_rdma_addr addr = rte_rdma_addr_from_ipv4(ipv4);
	char text[RTE_RDMA_ADDR_STRLEN];

	EXPECT_STREQ(rte_rdma_addr_format(&addr, text, sizeof(text)), "192.0.2.200");
	EXPECT_STREQ(rte_rdma_addr_format(&addr, text, 6), "192.0");
	EXPECT_STREQ(rte_rdma_opcode_name(RTE_RDMA_OP_RECV), "receive");
	EXPECT_STREQ(rte_rdma_opcode_name(RTE_RDMA_OP_INVALIDATE + 1), "unknown opcode");
}

TEST_P(Explain, EndpointOfALaterReleaseIsNoFault)
{
	const Pair pair = misconnect([](auto &peer, auto &attr) {
		peer.reserved[0] = 1;
		attr.timeout_us = 0;
	});

	EXPECT_EQ(perform(pair.a, a.cq, write_of(8)), RTE_RDMA_SUCCESS);
}

TEST_P(Explain, WrongKey)
{
	const Pair pair = make_pair();
	rte_rdma_send_wr wr = write_of(8);

	wr.rkey ^= 1;
	ASSERT_EQ(perform(pair.a, a.cq, wr), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_REMOTE_ACCESS_ERROR, {"cause: the rkey"}));
	if (capable(RTE_RDMA_CAPA_QP_STATS)) {
		EXPECT_TRUE(explains(pair.b, RTE_RDMA_REMOTE_ACCESS_ERROR,
				     {"The fault is in the peer's request", "!Nothing ever"}));
	}
}

TEST_P(Explain, WrongAddress)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &peer, auto &) { peer.addr.bytes[15] ^= 0x40; });

	ASSERT_EQ(perform(pair.a, a.cq, write_of(8)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(
		explains(pair.a, RTE_RDMA_RETRY_EXCEEDED,
			 {format_addr(query(pair.a).path.dest), "MAC address was never resolved",
			  "Nothing ever came back", "cause: no host has the peer's address"}));
}

TEST_P(Explain, WrongQpNumber)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &peer, auto &) { peer.qp_num ^= 0x100; });

	ASSERT_EQ(perform(pair.a, a.cq, write_of(8)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_RETRY_EXCEEDED,
			     {"MAC address was resolved to", "Nothing ever came back",
			      "PSN 0x5000, with 8 bytes of a write. Timeouts: 3",
			      "cause: dest_qp_num is wrong", "!black hole"}));
}

TEST_P(Explain, WrongPsnAheadOrBehind)
{
	SKIP_WITHOUT_LINK();
	for (const int error : {1, 1000, -1000}) {
		const Pair pair = misconnect([=](auto &, auto &attr) { attr.send_psn += error; });

		ASSERT_EQ(perform(pair.a, a.cq, write_of(8)), RTE_RDMA_RETRY_EXCEEDED);
		EXPECT_TRUE(explains(pair.a, RTE_RDMA_RETRY_EXCEEDED,
				     {"The peer has answered, and acknowledged nothing",
				      "cause: send_psn is wrong: the peer expects PSN 0x5000."}));
	}
}

TEST_P(Explain, MtuBlackHole)
{
	SKIP_WITHOUT_LINK();
	if (a.info.max_mtu < 2048)
		GTEST_SKIP() << "needs a path MTU that some link would not carry";

	const uint32_t mtu = a.info.max_mtu;
	const Pair writer = misconnect([](auto &, auto &) {});
	const Pair reader = misconnect([](auto &, auto &) {});
	const Pair tailed = misconnect([](auto &, auto &) {});
	const Pair unheard = misconnect([](auto &, auto &) {});
	rte_rdma_send_wr read = write_of(mtu);

	read.opcode = RTE_RDMA_OP_READ;
	ASSERT_EQ(perform_over_narrow_link(writer.a, write_of(64)), RTE_RDMA_SUCCESS);
	ASSERT_EQ(perform_over_narrow_link(writer.a, write_of(mtu)), RTE_RDMA_RETRY_EXCEEDED);
	/* A long write that passes says nothing of the way back. */
	ASSERT_EQ(perform(reader.a, a.cq, write_of(mtu)), RTE_RDMA_SUCCESS);
	ASSERT_EQ(perform_over_narrow_link(reader.a, read), RTE_RDMA_RETRY_EXCEEDED);
	/* Its short last packet arrives. */
	ASSERT_EQ(perform_over_narrow_link(tailed.a, write_of(mtu + 1)), RTE_RDMA_RETRY_EXCEEDED);
	for (const Pair &pair : {writer, reader, tailed})
		EXPECT_TRUE(explains(
			pair.a, RTE_RDMA_RETRY_EXCEEDED,
			{"with " + std::to_string(mtu) + " bytes", "cause: an MTU black hole"}));
	ASSERT_EQ(perform_over_narrow_link(unheard.a, write_of(mtu)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(explains(unheard.a, RTE_RDMA_RETRY_EXCEEDED,
			     {"dest_qp_num", "or an MTU black hole"}));
}

TEST_P(Explain, PeerThatStopsIsNoBlackHole)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &, auto &) {});

	ASSERT_EQ(perform(pair.a, a.cq, write_of(a.info.max_mtu)), RTE_RDMA_SUCCESS);
	ASSERT_EQ(perform(pair.a, a.cq, write_of(8)), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_qp_destroy(pair.b));
	ASSERT_EQ(perform(pair.a, a.cq, write_of(a.info.max_mtu)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_RETRY_EXCEEDED,
			     {"has acknowledged up to PSN 0x5001", "PSN 0x5002",
			      "cause: the peer's QP has failed", "!black hole"}));
}

TEST_P(Explain, PeerThatStopsUnderAFullQueueIsBlamedFirst)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &, auto &) {});
	const rte_rdma_send_wr wr = write_of(a.info.max_mtu);

	ASSERT_EQ(perform(pair.a, a.cq, wr), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_qp_destroy(pair.b));
	while (try_post(pair.a, wr) == 0)
		;
	ASSERT_EQ(next_completion(a.cq).status, RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_RETRY_EXCEEDED, {"cause: the peer's QP has failed"}));
}

TEST_P(Explain, PacketThatDrewAnRnrNakWasNotTooLong)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &, auto &) {});

	post(pair.a, send_wr(buffer(a.info.max_mtu).at(), a.info.max_mtu));
	poll_until([&] { return xstat(a.dev_id, "rx_rnr_naks") != 0; }, "an RNR NAK");
	MUST(rte_rdma_qp_destroy(pair.b));
	ASSERT_EQ(next_completion(a.cq).status, RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(
		explains(pair.a, RTE_RDMA_RETRY_EXCEEDED, {"cause: the peer's QP", "!black hole"}));
}

TEST_P(Explain, ReadFromThePastDrawsNoAnswer)
{
	SKIP_WITHOUT_LINK();
	const Pair pair = misconnect([](auto &, auto &attr) { attr.send_psn -= 1000; });
	rte_rdma_send_wr read = write_of(8);

	read.opcode = RTE_RDMA_OP_READ;
	ASSERT_EQ(perform(pair.a, a.cq, read), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_RETRY_EXCEEDED, {"or send_psn is behind"}));
}

TEST_P(Explain, QpThatWaitsForAReceive)
{
	SKIP_WITHOUT_LINK();
	const rte_rdma_qp_attr slow = {.mask = RTE_RDMA_QP_ATTR_RNR_DELAY, .rnr_delay_us = 600000};
	const Pair pair = make_pair({}, slow);

	post(pair.a, send_wr(nullptr, 0));
	poll_until([&] { return xstat(a.dev_id, "rx_rnr_naks") != 0; }, "an RNR NAK");
	EXPECT_TRUE(explains(pair.a, RTE_RDMA_SUCCESS,
			     {"no failure", "cause: the peer has no receive"}));
}

TEST_P(Explain, UcNamesEachReasonForItsDrops)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UC | RTE_RDMA_CAPA_QP_STATS);
	const rte_rdma_qp_conf conf = {.type = RTE_RDMA_QP_UC};
	const Pair pair = establish({make_qp(a, conf), make_qp(b, conf)},
				    {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = 256});
	rte_rdma_send_wr astray = write_of(8);

	ASSERT_TRUE(carries(pair, a.cq, b.cq, 8));
	EXPECT_TRUE(explains(pair.b, RTE_RDMA_SUCCESS, {"no failure", "!cause"}));
	astray.remote_addr = 0;
	for (const rte_rdma_send_wr &wr : {astray, astray, send_wr(nullptr, 0)})
		ASSERT_EQ(perform(pair.a, a.cq, wr), RTE_RDMA_SUCCESS);
	poll_until([&] { return xstat(b.dev_id, "drop_no_receive") != 0; }, "the last drop");
	EXPECT_TRUE(explains(pair.b, RTE_RDMA_SUCCESS,
			     {"!no failure", "drop_access_denied: 2. drop_no_receive: 1.",
			      "cause: a write had a wrong rkey or address",
			      "; no receive was posted", "!MTUs"}));
}

TEST_P(Explain, UcNamesPathMtusThatDiffer)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UC | RTE_RDMA_CAPA_QP_STATS);
	const rte_rdma_qp_conf conf = {.type = RTE_RDMA_QP_UC};
	const Pair pair = establish({make_qp(a, conf), make_qp(b, conf)},
				    {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = 256},
				    {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = 512});

	ASSERT_EQ(perform(pair.a, a.cq, write_of(1000)), RTE_RDMA_SUCCESS);
	poll_until([&] { return xstat(b.dev_id, "mtu_mismatches") != 0; }, "a drop");
	EXPECT_TRUE(explains(pair.b, RTE_RDMA_SUCCESS, {"cause: the path MTUs differ."}));
}

} // namespace rdma_test
