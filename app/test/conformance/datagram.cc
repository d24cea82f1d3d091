/* SPDX-License-Identifier: BSD-3-Clause */

/* UD: address handles, the network header and Q_Keys. */

#include <cstring>

#include <rte_mbuf.h>

#include "shorthand.h"

namespace rdma_test {

static constexpr uint32_t GRH = RTE_RDMA_GRH_SIZE;

class Datagram : public TargetTest {
protected:
	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_UD);
		sender = make_ud(a);
		receiver = make_ud(b);
		ah = make_ah(a, b.addr);
	}

	rte_rdma_send_wr datagram(uint32_t length, uint64_t seed, uint32_t qkey = DEFAULT_QKEY)
	{
		return addressed(send_wr(buffer(length).fill(seed).at(), length), ah,
				 rte_rdma_qp_num(receiver), qkey);
	}

	const Buffer &post_sink(uint32_t payload)
	{
		const Buffer &sink = buffer(GRH + payload);

		post(receiver, recv_wr(sink.at(), sink.size()));
		return sink;
	}

	/* Of two datagrams, the first is dropped and counted, and the second arrives. */
	void expect_dropped(const rte_rdma_send_wr &dropped, const rte_rdma_send_wr &taken)
	{
		const uint64_t nb_dropped = stats_of(b.dev_id).dropped;

		post_sink(100);
		EXPECT_EQ(perform(sender, a.cq, dropped), RTE_RDMA_SUCCESS);
		EXPECT_EQ(perform(sender, a.cq, taken), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, GRH + taken.length));
		if (capable(RTE_RDMA_CAPA_FRAME_STATS)) {
			EXPECT_EQ(stats_of(b.dev_id).dropped, nb_dropped + 1);
		}
	}

	rte_rdma_qp *sender = nullptr;
	rte_rdma_qp *receiver = nullptr;
	rte_rdma_ah *ah = nullptr;
};
RUN_ON_TARGETS(Datagram);

TEST_P(Datagram, ArrivesBehindTheNetworkHeader)
{
	for (const uint32_t length : {0U, 1U, 2U, 3U, 5U, a.info.max_mtu - 1, a.info.max_mtu}) {
		const Buffer &sink = post_sink(length);

		post(sender, datagram(length, length));
		EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_SEND, length));

		const rte_rdma_completion completion = next_completion(b.cq);

		EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, GRH + length));
		EXPECT_EQ(completion.flags, RTE_RDMA_COMPLETION_F_GRH);
		EXPECT_EQ(completion.source_qp_num, rte_rdma_qp_num(sender));
		memset(sink.at(), BLANK, GRH);
		EXPECT_TRUE(sink.holds(length, length, GRH));
	}
}

TEST_P(Datagram, CarriesImmediateAndInlineData)
{
	const Buffer &sink = post_sink(33);
	const rte_rdma_send_wr wr = with_flags(with_imm(datagram(33, 1), 0xa1b2c3d4),
					       RTE_RDMA_WR_F_INLINE | RTE_RDMA_WR_F_SOLICITED);

	post(sender, wr);
	memset(wr.addr, 0, wr.length);

	const rte_rdma_completion completion = next_completion(b.cq);

	EXPECT_EQ(completion.flags,
		  RTE_RDMA_COMPLETION_F_GRH | RTE_RDMA_COMPLETION_F_IMM |
			  (capable(RTE_RDMA_CAPA_SOLICITED_FLAG) ? RTE_RDMA_COMPLETION_F_SOLICITED :
								   0));
	EXPECT_EQ(completion.imm, 0xa1b2c3d4);
	EXPECT_TRUE(has_pattern(sink.at(GRH), 33, 1));
}

TEST_P(Datagram, HeaderIsTheSendersIpHeader)
{
	const rte_rdma_path path = {.dest = b.addr, .traffic_class = 0x68, .hop_limit = 9};
	const Buffer &sink = post_sink(0);
	const uint8_t *grh = sink.at();

	ah = MUST(rte_rdma_ah_create(a.pd, &path));
	post(sender, datagram(0, 0));
	next_completion(b.cq);

	/* RoCEv2 puts an IPv4 header in the last 20 bytes (annex A17.4.5.2). */
	const bool ipv4 = rte_rdma_addr_is_ipv4(&b.addr) != 0;
	const size_t addr_size = ipv4 ? 4 : 16;

	EXPECT_EQ(ipv4 ? grh[20] >> 4 : grh[0] >> 4, ipv4 ? 4 : 6);
	EXPECT_EQ(ipv4 ? grh[21] : (grh[0] & 0xf) << 4 | grh[1] >> 4, path.traffic_class);
	if (capable(RTE_RDMA_CAPA_HOP_LIMIT)) {
		EXPECT_EQ(ipv4 ? grh[28] : grh[7], path.hop_limit);
	}
	EXPECT_EQ(memcmp(grh + GRH - 2 * addr_size, std::end(a.addr.bytes) - addr_size, addr_size),
		  0);
	EXPECT_EQ(memcmp(grh + GRH - addr_size, std::end(b.addr.bytes) - addr_size, addr_size), 0);
}

TEST_P(Datagram, HeaderGivesTheWayBack)
{
	const uint8_t no_header[GRH] = {};
	const Buffer &request = post_sink(8);
	const Buffer &reply = buffer(GRH + 8);
	rte_rdma_path back{};

	ASSERT_EQ(perform(sender, a.cq, datagram(8, 1)), RTE_RDMA_SUCCESS);

	const uint32_t source_qp_num = next_completion(b.cq).source_qp_num;

	EXPECT_EQ(rte_rdma_path_from_grh(no_header, &back), -EINVAL);
	ASSERT_EQ(rte_rdma_path_from_grh(request.at(), &back), 0);
	EXPECT_EQ(format_addr(back.dest), format_addr(a.addr));
	post(sender, recv_wr(reply.at(), reply.size()));
	post(receiver, addressed(send_wr(request.at(GRH), 8), MUST(rte_rdma_ah_create(b.pd, &back)),
				 source_qp_num));
	EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_RECV, GRH + 8));
	EXPECT_TRUE(has_pattern(reply.at(GRH), 8, 1));
}

TEST_P(Datagram, WrongQkeyIsDroppedAndTheKeyCanChange)
{
	const rte_rdma_qp_attr rekeyed = {
		.state = RTE_RDMA_QP_RTS, .mask = RTE_RDMA_QP_ATTR_QKEY, .qkey = 0x77};

	expect_dropped(datagram(1, 1, 0x77), datagram(2, 1));
	MUST(rte_rdma_qp_modify(receiver, &rekeyed));
	expect_dropped(datagram(1, 1), datagram(2, 1, 0x77));
}

TEST_P(Datagram, TopBitOfTheQkeyMeansTheSendersOwn)
{
	sender = make_ud(a, {}, 0x55);
	receiver = make_ud(b, {}, 0x55);
	expect_dropped(datagram(1, 1), datagram(2, 1, 0x80000000));
}

TEST_P(Datagram, OneForAnAbsentOrConnectedQpIsDropped)
{
	rte_rdma_qp *gone = make_ud(b);
	const uint32_t qp_nums[] = {rte_rdma_qp_num(gone), rte_rdma_qp_num(make_pair().b)};

	MUST(rte_rdma_qp_destroy(gone));
	for (const uint32_t qp_num : qp_nums) {
		post_sink(0);
		ASSERT_EQ(perform(sender, a.cq, datagram(0, 0)), RTE_RDMA_SUCCESS);
		next_completion(b.cq);

		const uint64_t nb_dropped = stats_of(b.dev_id).dropped;

		EXPECT_EQ(perform(sender, a.cq, addressed(datagram(1, 1), ah, qp_num)),
			  RTE_RDMA_SUCCESS);
		await_drop(b, [&](uint64_t count) { return count > nb_dropped; });
		EXPECT_TRUE(take_completions(b.cq).empty());
	}
}

TEST_P(Datagram, OneThatFindsNoReceiveIsDroppedForGood)
{
	EXPECT_EQ(perform(sender, a.cq, datagram(1, 1)), RTE_RDMA_SUCCESS);
	await_drop(b, [](uint64_t count) { return count == 1; });
	post_sink(100);
	post(sender, datagram(2, 1));
	EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, GRH + 2));
}

TEST_P(Datagram, OneTooLongForTheReceiveWritesNothingPastIt)
{
	const Buffer &sink = post_sink(99);

	post(sender, datagram(100, 1));
	post(sender, datagram(2, 1));

	const rte_rdma_completion completion = next_completion(b.cq);

	/* Dropping it is allowed too, and keeps any host from ending the QP. */
	if (completion.status == RTE_RDMA_SUCCESS) {
		EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, GRH + 2));
		EXPECT_TRUE(!capable(RTE_RDMA_CAPA_FRAME_STATS) || stats_of(b.dev_id).dropped == 1);
	} else {
		EXPECT_TRUE(blames(completion.status, RTE_RDMA_LOCAL_LENGTH_ERROR));
	}
	EXPECT_TRUE(is_blank(sink.at(sink.size()), 8));
}

TEST_P(Datagram, OnlyWellAddressedSendsOfOneMtuAreTaken)
{
	Side other_domain = a;
	rte_rdma_send_wr wr = datagram(8, 1);

	other_domain.pd = MUST(rte_rdma_pd_create(a.dev_id, nullptr));
	EXPECT_EQ(try_post(sender, datagram(a.info.max_mtu + 1, 1)), EMSGSIZE);
	EXPECT_EQ(try_post(sender, addressed(wr, nullptr, 2)), EINVAL);
	EXPECT_EQ(try_post(sender, addressed(wr, make_ah(other_domain, b.addr), 2)), EINVAL);
	EXPECT_EQ(try_post(sender, addressed(wr, ah, 1U << 24)), EINVAL);
	for (const uint8_t opcode : {RTE_RDMA_OP_WRITE, RTE_RDMA_OP_READ, RTE_RDMA_OP_FETCH_ADD}) {
		wr.opcode = opcode;
		EXPECT_EQ(try_post(sender, wr), ENOTSUP) << +opcode;
	}
}

TEST_P(Datagram, OneHandleServesAllWorkersAndQps)
{
	const Side sides[] = {a, open_side(a.dev_id)};

	for (const Side &side : sides) {
		rte_rdma_qp *qp = make_ud(side);

		post_sink(8);
		EXPECT_EQ(perform(qp, side.cq, datagram(8, 1)), RTE_RDMA_SUCCESS);
		EXPECT_EQ(next_completion(b.cq).source_qp_num, rte_rdma_qp_num(qp));
	}
	EXPECT_EQ(rte_rdma_ah_destroy(ah), 0);
}

TEST_P(Datagram, BurstArrivesInOrder)
{
	std::vector<rte_rdma_send_wr> wrs;

	for (uint32_t i = 0; i < 200; i++) {
		post_sink(8);
		wrs.push_back(with_imm(datagram(8, i), i));
	}
	ASSERT_EQ(rte_rdma_post_send(sender, wrs.data(), wrs.size()), wrs.size());
	for (const rte_rdma_send_wr &wr : wrs)
		ASSERT_EQ(next_completion(b.cq).imm, wr.imm);
}

TEST_P(Datagram, HeaderAndPayloadCanLandInSeparatePieces)
{
	const Buffer &header = buffer(GRH);
	const Buffer &payload = buffer(100);
	rte_rdma_path back{};

	post(receiver,
	     with_pieces(recv_wr(nullptr, 0), {{header.at(), GRH, 0}, {payload.at(), 100, 0}}));
	post(sender, datagram(100, 1));
	EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, GRH + 100));
	EXPECT_EQ(rte_rdma_path_from_grh(header.at(), &back), 0);
	EXPECT_TRUE(payload.holds(1));
}

TEST_P(Datagram, PoolFeedsTheReceiverAndTheMbufCanBeSentOn)
{
	receiver = make_ud(b, {.recv_pool = mbuf_pool(8, 256)});
	ASSERT_EQ(perform(sender, a.cq, datagram(100, 1)), RTE_RDMA_SUCCESS);

	rte_mbuf *mbuf = MUST(next_completion(b.cq).mbuf);
	const Buffer &echo = buffer(GRH + 100);

	rte_pktmbuf_adj(mbuf, GRH);
	post(sender, recv_wr(echo.at(), echo.size()));
	post(receiver, addressed(with_mbuf(send_wr(nullptr, 0), mbuf), make_ah(b, a.addr),
				 rte_rdma_qp_num(sender)));
	EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_RECV, GRH + 100));
	EXPECT_TRUE(has_pattern(echo.at(GRH), 100, 1));
}

} // namespace rdma_test
