/* SPDX-License-Identifier: BSD-3-Clause */

/* A burst must read as its frames do one by one, however many of their headers it only compares. */

#include <cstring>
#include <tuple>

#include <gtest/gtest.h>

#include "codec.h"

extern "C" {
#include "wire/burst.h"
}

namespace {

class Burst : public testing::TestWithParam<std::tuple<bool, uint16_t>> {
protected:
	roce_flow flow{};
	Bytes payload = Bytes(300, 0x5a);
	std::vector<Bytes> frames;
	roce_burst burst{};

	void SetUp() override
	{
		const bool is_ipv6 = std::get<0>(GetParam());

		flow.source = address(is_ipv6 ? "2001:db8::1" : "192.0.2.1");
		flow.dest = address(is_ipv6 ? "2001:db8::2" : "192.0.2.2");
		flow.vlan = std::get<1>(GetParam());
		flow.hop_limit = 64;
	}

	void add(uint8_t opcode, uint32_t qp_num, uint32_t psn, uint32_t length)
	{
		roce_packet packet{payload.data(), length, qp_num};

		packet.opcode = opcode;
		packet.psn = psn;
		packet.va = 0x1000 * psn;
		packet.rkey = packet.imm = packet.msn = packet.qkey = psn + 7;
		packet.dma_length = length;
		flow.udp_source_port = 0xc000 + qp_num;
		frames.push_back(encode(flow, packet));
	}

	/* Returns how many it took. */
	uint32_t read()
	{
		const Decoded first = decode(frames[0]);
		std::vector<roce_span> spans;

		for (const Bytes &frame : frames)
			spans.push_back({frame.data(), frame.size()});
		burst = {};
		return roce_burst_read(&burst, &first.frame, spans.data(), spans.size());
	}

	static auto fields(const roce_packet &p)
	{
		return std::tie(p.payload, p.length, p.dest_qp_num, p.pkey, p.opcode, p.solicited,
				p.psn, p.ack_request, p.syndrome, p.msn, p.va, p.rkey, p.dma_length,
				p.operand, p.compare, p.imm, p.qkey, p.source_qp_num);
	}

	/* What the dispatcher learns from the first frame alone. */
	static auto envelope(const roce_frame &frame)
	{
		rte_rdma_addr ends[2];

		roce_frame_source(&frame, &ends[0]);
		roce_frame_dest(&frame, &ends[1]);
		return std::tuple(Bytes(frame.ethernet, frame.ip),
				  Bytes(ends[0].bytes, ends[0].bytes + sizeof(ends[0])),
				  Bytes(ends[1].bytes, ends[1].bytes + sizeof(ends[1])),
				  roce_frame_is_marked(&frame));
	}

	void expect_as_alone(uint32_t index)
	{
		const roce_packet &packet = burst.packets[index];
		roce_packet alone{};
		roce_frame frame;

		ASSERT_EQ(roce_frame_parse(frames[index].data(), frames[index].size(), &frame),
			  ROCE_FRAME_ROCE);
		ASSERT_TRUE(roce_packet_is_whole(
			roce_packet_parse(frame.payload, frame.payload_length, &alone)));
		EXPECT_EQ(fields(packet), fields(alone));
		EXPECT_EQ(envelope(frame), envelope(decode(frames[0]).frame));
		EXPECT_EQ(packet.ip, frame.ip);
		EXPECT_EQ(burst.covered[index].bytes, frame.ip);
		EXPECT_EQ(frame.ip + burst.covered[index].length + ROCE_ICRC_SIZE,
			  frame.payload + frame.payload_length);
		if ((burst.starts >> index & 1) != 0)
			return;
		const roce_packet &last = burst.packets[index - 1];

		EXPECT_EQ(std::tuple(packet.dest_qp_num, packet.pkey, packet.opcode, packet.psn),
			  std::tuple(last.dest_qp_num, last.pkey, last.opcode, last.psn + 1));
	}
};

TEST_P(Burst, IsCutIntoRuns)
{
	add(ROCE_WRITE_ONLY, 5, 10, 64);
	add(ROCE_WRITE_ONLY, 5, 11, 64);
	add(ROCE_WRITE_ONLY, 5, 12, 63);
	add(ROCE_WRITE_ONLY, 5, 13, 300);
	add(ROCE_WRITE_ONLY, 5, 15, 300);
	add(ROCE_WRITE_ONLY, 6, 16, 300);
	add(ROCE_SEND_ONLY_IMM, 6, 17, 0);
	add(ROCE_SEND_ONLY_IMM, 6, 18, 0);
	add(ROCE_ACKNOWLEDGE, 6, ROCE_24_BITS, 0);
	add(ROCE_ACKNOWLEDGE, 6, 0, 0);
	ASSERT_EQ(read(), frames.size());
	EXPECT_EQ(burst.starts, 0b1101110001U);
	EXPECT_EQ(roce_burst_run_end(&burst, 0), 4U);
	EXPECT_EQ(roce_burst_run_end(&burst, 9), 10U);
	for (uint32_t i = 0; i < frames.size(); i++)
		expect_as_alone(i);
}

TEST_P(Burst, AWholeOneIsOneRun)
{
	for (uint32_t psn = 0; psn < ROCE_BURST; psn++)
		add(ROCE_SEND_ONLY, 5, psn, 8);
	ASSERT_EQ(read(), ROCE_BURST);
	EXPECT_EQ(roce_burst_run_end(&burst, 0), ROCE_BURST);
}

TEST_P(Burst, TakesNoChangedHeaderUnseen)
{
	for (const uint32_t length : {0, 1, 21}) {
		frames.clear();
		add(ROCE_WRITE_ONLY, 5, 10, 1);
		add(ROCE_WRITE_ONLY, 5, 11, length);
		add(ROCE_WRITE_ONLY, 5, 12, length);
		for (size_t bit = 0; bit < 8 * frames[1].size(); bit++) {
			SCOPED_TRACE(testing::Message() << length << " bytes, bit " << bit);
			frames[1][bit / 8] ^= 1 << bit % 8;
			for (uint32_t i = 0, count = read(); i < count; i++)
				expect_as_alone(i);
			frames[1][bit / 8] ^= 1 << bit % 8;
		}
	}
}

TEST_P(Burst, EndsAtAFrameThatIsCutShort)
{
	add(ROCE_SEND_ONLY, 5, 10, 8);
	add(ROCE_SEND_ONLY, 5, 11, 8);
	while (frames[1].size() > 1) {
		frames[1] = Bytes(frames[1].begin(), frames[1].end() - 1);
		ASSERT_EQ(read(), 1U) << frames[1].size();
	}
}

INSTANTIATE_TEST_SUITE_P(, Burst, testing::Combine(testing::Bool(), testing::Values(0, 9)));

} // namespace
