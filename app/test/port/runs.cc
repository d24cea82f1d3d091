/* SPDX-License-Identifier: BSD-3-Clause */

/* Frames that arrive as a run share their checks, and each must still be checked in full. */

#include "fixture.h"

namespace rdma_test {

static constexpr uint32_t RUN = 20;
static constexpr uint32_t CELL = 61; /* It needs a pad. */

class Runs : public FamilyTest {
protected:
	void SetUp() override
	{
		FamilyTest::SetUp();
		open();
		target = &buffer(RUN * CELL);
		region = expose(side.pd, *target);
		start_over();
	}

	void start_over()
	{
		target->clear();
		qp = connect(side, fixed_path_to(them), {.max_rd_atomic = RUN});
	}

	static Bytes cell(uint32_t index)
	{
		return slice(pattern(RUN * CELL, 1), index * CELL, CELL);
	}

	Packet write(uint32_t index, int64_t shift = 0, uint32_t other_key = 0) const
	{
		const Remote place = remote(region, index * CELL + shift);

		return {WRITE_ONLY, rte_rdma_qp_num(qp), PEER_PSN + index,
			reth(place.addr, place.rkey ^ other_key, CELL) + cell(index), true};
	}

	/* The device is polled only when all are in its ring. Returns its last answer. */
	Packet send_row(const std::function<Bytes(uint32_t)> &frame)
	{
		for (uint32_t i = 0; i < RUN; i++)
			peer->send(frame(i));
		poll_until([&] { return peer->collect() != 0; }, "an answer");
		return packet_in(peer->late().back()).value();
	}

	/* A run of writes, one of which is replaced. */
	Packet send_writes(uint32_t odd_index, const Bytes &odd)
	{
		return send_row([&](uint32_t i) {
			return i == odd_index ? odd : encode(incoming(write(i)));
		});
	}

	Buffer *target = nullptr;
	rte_rdma_mr *region = nullptr;
	rte_rdma_qp *qp = nullptr;
};
RUN_ON_FAMILIES(Runs);

TEST_P(Runs, OfWritesArriveWhileTheIpIdCounts)
{
	const Packet ack = send_row([&](uint32_t i) {
		Frame frame = {them, us};

		frame.ip_id = 0xfff8 + i;
		return encode(carrying(frame, write(i)));
	});

	EXPECT_EQ(ack.psn, PEER_PSN + RUN - 1);
	EXPECT_EQ(ack.body, aeth(ACK, RUN));
	EXPECT_TRUE(target->holds(1));
}

/* The ICRC leaves some bytes out. A frame that differs in those is good, in a run as alone. */
TEST_P(Runs, TreatEachChangedByteAsInALoneFrame)
{
	const size_t size = encode(incoming(write(0))).size();
	size_t nb_taken = 0;

	for (size_t byte = 0; byte < size; byte++) {
		const auto changed = [&](uint32_t index) {
			Bytes bytes = encode(incoming(write(index)));

			bytes[byte] ^= 0x10;
			return bytes;
		};
		const uint32_t odd_index = 1 + byte % (RUN - 2);

		start_over();
		peer->send(changed(0));
		poll_held();
		const bool is_taken_alone = !target->untouched();

		rte_rdma_qp_destroy(qp);
		start_over();
		for (uint32_t i = 0; i < RUN; i++)
			peer->send(i == odd_index ? changed(i) : encode(incoming(write(i))));
		poll_held();
		EXPECT_TRUE(target->holds(1, (is_taken_alone ? RUN : odd_index) * CELL)) << byte;
		nb_taken += is_taken_alone;
		rte_rdma_qp_destroy(qp);
		peer->discard();
	}
	/* The source MAC, the UDP checksum and BECN; on IPv6 also class, label and hop limit. */
	EXPECT_EQ(nb_taken, family == IPV4 ? 9U : 13U);
}

TEST_P(Runs, EndAtAGap)
{
	const Packet nak = send_writes(7, encode(incoming(write(8))));

	EXPECT_EQ(nak.psn, PEER_PSN + 7);
	EXPECT_EQ(nak.body, aeth(NAK_SEQUENCE, 7));
	EXPECT_TRUE(target->holds(1, 7 * CELL));
}

TEST_P(Runs, EndAtAWriteThatIsNotAllowed)
{
	const std::pair<int64_t, uint32_t> flaws[] = {{0, 1},
						      {-7 * int64_t{CELL} - 1, 0},
						      {(RUN - 8) * CELL + 1, 0},
						      {int64_t{1} << 32, 0}};

	for (const auto &[shift, other_key] : flaws) {
		start_over();
		const Packet nak = send_writes(7, encode(incoming(write(7, shift, other_key))));

		EXPECT_EQ(nak.psn, PEER_PSN + 7) << shift;
		EXPECT_EQ(nak.body, aeth(NAK_ACCESS, 7)) << shift;
		EXPECT_TRUE(target->holds(1, 7 * CELL)) << shift;
	}
}

TEST_P(Runs, OfSendsEndWithTheReceives)
{
	for (uint32_t i = 0; i < RUN - 3; i++)
		post(qp, recv_wr(target->at(i * CELL), CELL, i));
	const Packet nak = send_row([&](uint32_t i) {
		return encode(incoming({SEND_ONLY, rte_rdma_qp_num(qp), PEER_PSN + i, cell(i)}));
	});

	EXPECT_EQ(nak.psn, PEER_PSN + RUN - 3);
	EXPECT_EQ(counter("tx_rnr_naks"), 1U);
	EXPECT_TRUE(in_order(next_completions(side.cq, RUN - 3), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(target->holds(1, (RUN - 3) * CELL));
}

TEST_P(Runs, OfSendsEndAtAShortReceive)
{
	for (uint32_t i = 0; i < RUN; i++)
		post(qp, recv_wr(target->at(i * CELL), i == 7 ? CELL - 1 : CELL, i));
	const Packet nak = send_row([&](uint32_t i) {
		return encode(incoming({SEND_ONLY, rte_rdma_qp_num(qp), PEER_PSN + i, cell(i)}));
	});

	EXPECT_EQ(nak.body, aeth(NAK_INVALID_REQUEST, 7));
	EXPECT_TRUE(in_order(next_completions(side.cq, 7), RTE_RDMA_SUCCESS));
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_LOCAL_LENGTH_ERROR);
	EXPECT_TRUE(target->holds(1, 7 * CELL));
}

TEST_P(Runs, OfReadResponsesFillOnlyWhatWasAskedFor)
{
	constexpr uint32_t NB_READS = 16; /* The window of a new path. */

	for (uint32_t i = 0; i < NB_READS; i++)
		post(qp, read_wr(target->at(i * CELL), CELL, {0x1000, 1}, i));
	for (uint32_t i = 0; i < NB_READS; i++)
		EXPECT_EQ(peer->next_packet().psn, OUR_PSN + i);
	for (uint32_t i = 0; i < NB_READS + 3; i++)
		peer->send(incoming({READ_RESPONSE_ONLY, rte_rdma_qp_num(qp), OUR_PSN + i,
				     aeth(ACK, i + 1) + cell(i)}));
	EXPECT_TRUE(in_order(next_completions(side.cq, NB_READS), RTE_RDMA_SUCCESS));
	EXPECT_EQ(counter("drop_stale_response"), 3U);
	EXPECT_TRUE(target->holds(1, NB_READS * CELL));
}

TEST_P(Runs, OfReadRequestsEndAtOneThatIsNotAllowed)
{
	for (const uint32_t nb_good : {RUN, 7U}) {
		start_over();
		target->fill(1);
		for (uint32_t i = 0; i < RUN; i++) {
			const Remote place =
				remote(region, i == nb_good ? (RUN - 1) * CELL + 1 : i * CELL);

			peer->send(incoming({READ_REQUEST, rte_rdma_qp_num(qp), PEER_PSN + i,
					     reth(place.addr, place.rkey, CELL)}));
		}
		for (uint32_t i = 0; i < nb_good; i++) {
			const Packet response = peer->next_packet();

			EXPECT_EQ(response.opcode, READ_RESPONSE_ONLY);
			EXPECT_EQ(response.psn, PEER_PSN + i);
			EXPECT_EQ(response.body, aeth(ACK, i + 1) + cell(i));
		}
	}
	EXPECT_EQ(peer->next_packet().body, aeth(NAK_ACCESS, 7));
}

TEST_P(Runs, LeaveAsStandardFrames)
{
	const Buffer &source = buffer(RUN * CELL).fill(1);

	for (uint32_t i = 0; i < RUN; i++)
		post(qp, write_wr(source.at(i * CELL), CELL, {0x1000 + i, 0x200 + i}, i));
	for (uint32_t i = 0; i < RUN; i++) {
		const Packet packet = peer->next_packet();

		EXPECT_EQ(packet.opcode, WRITE_ONLY);
		EXPECT_EQ(packet.psn, OUR_PSN + i);
		EXPECT_EQ(packet.body, reth(0x1000 + i, 0x200 + i, CELL) + cell(i));
		if (i == 15) /* The window of a new path is full. */
			peer->send(incoming(
				{ACKNOWLEDGE, rte_rdma_qp_num(qp), packet.psn, aeth(ACK)}));
	}
}

} // namespace rdma_test
