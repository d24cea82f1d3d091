/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * We take each part in the captures of Linux (app/test/captures), given what the other side sent,
 * and must send what Linux sent in ours.
 */

#include <algorithm>
#include <cstring>
#include <sstream>

#include <gtest/gtest.h>

#include "../wire/codec.h"
#include "sim/script.h"

using namespace sim;

namespace {

constexpr uint32_t first_psn = 0x1000;
constexpr uint32_t imm = 0xa1b2c3d4;
constexpr uint32_t qkey = 0x11223344;
constexpr uint64_t region_addr = 0x200000000;
constexpr uint32_t region_length = 0x20000;
constexpr uint64_t first_word = 0x0102030405060708;

const Bytes &
pattern()
{
	static const Bytes bytes = [] {
		Bytes counted(region_length);

		for (size_t i = 0; i < counted.size(); i++)
			counted[i] = i % 251;
		return counted;
	}();

	return bytes;
}

/* Every field that the opcode has, but the payload. */
std::string
fields(const roce_packet &packet)
{
	const uint16_t traits = roce_packet_traits(&packet);
	std::ostringstream words;

	words << text(packet, first_psn) << std::hex << " opcode " << +packet.opcode << " qp "
	      << packet.dest_qp_num << " se " << packet.solicited << " pkey " << packet.pkey;
	if ((traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)) != 0)
		words << " va " << packet.va << " rkey " << packet.rkey << " length "
		      << packet.dma_length << " compare " << packet.compare;
	if ((traits & ROCE_HAS_AETH) != 0)
		words << " syndrome " << +packet.syndrome << " msn " << packet.msn;
	if ((traits & ROCE_HAS_DETH) != 0)
		words << " qkey " << packet.qkey << " from " << packet.source_qp_num;
	words << " operand " << packet.operand << " imm " << packet.imm;
	return words.str();
}

Bytes
payload(const roce_packet &packet)
{
	return {packet.payload, packet.payload + packet.length};
}

bool
is_response(const roce_packet &packet)
{
	return (roce_packet_traits(&packet) & ROCE_IS_RESPONSE) != 0;
}

struct Capture {
	const char *name;
	const char *request_completions;
	const char *recv_completions;
};

void
PrintTo(const Capture &capture, std::ostream *out)
{
	*out << capture.name;
}

/* A message of the capture, put together from its packets. */
struct Message {
	roce_packet first;
	uint32_t length;
	bool has_imm;
};

class Linux : public testing::TestWithParam<Capture>, public Script {
protected:
	void SetUp() override
	{
		frames = linux_capture(name);
		for (const Bytes &frame : frames)
			packets.push_back(packet_in(frame));

		const auto response = std::find_if(packets.begin(), packets.end(), is_response);

		responder_qp_num = packets[0].dest_qp_num;
		requester_qp_num = response != packets.end() ? response->dest_qp_num :
							       packets[0].source_qp_num;
		conf.type = packets[0].opcode >= ROCE_UD ? RTE_RDMA_QP_UD :
			    packets[0].opcode >= ROCE_UC ? RTE_RDMA_QP_UC :
							   RTE_RDMA_QP_RC;
		attr.send_psn = attr.recv_psn = first_psn;
		attr.qkey = qkey;
		attr.rnr_delay_us = 81920;
	}

	void expect_same(const Frame &ours, const roce_packet &theirs)
	{
		const roce_packet packet = packet_in(ours.bytes);

		EXPECT_EQ(fields(packet), fields(theirs));
		EXPECT_EQ(payload(packet), payload(theirs));
	}

	/* Completions, without the immediate data, which must be the captures' own. */
	std::string outcome()
	{
		std::string words = completions();
		const std::string imm_words = "=" + std::to_string(imm);

		for (size_t at; (at = words.find(imm_words)) != std::string::npos;)
			words.erase(at, imm_words.size());
		return words;
	}

	std::vector<Message> messages() const;
	void post_message(const Message &message);
	void expose_region(Buffer &region);
	void allow_for_differences(size_t index, roce_packet &theirs) const;

	const std::string name = GetParam().name;
	std::vector<Bytes> frames;
	std::vector<roce_packet> packets;
	uint32_t responder_qp_num;
	uint32_t requester_qp_num;
	std::deque<Buffer> buffers;
};

std::vector<Message>
Linux::messages() const
{
	std::vector<Message> found;
	uint32_t next_psn = first_psn;

	for (const roce_packet &packet : packets) {
		const uint16_t traits = roce_packet_traits(&packet);

		if (is_response(packet) || packet.psn != next_psn)
			continue;
		if ((traits & ROCE_STARTS_MESSAGE) != 0)
			found.push_back({packet, (traits & ROCE_HAS_ATOMIC_ETH) != 0 ? 8U : 0U});
		found.back().length += packet.length;
		found.back().has_imm = (traits & ROCE_HAS_IMM) != 0;
		next_psn++;
		if (packet.opcode == ROCE_READ_REQUEST) {
			found.back().length = packet.dma_length;
			next_psn += (packet.dma_length - 1) / 1024;
		}
	}
	return found;
}

void
Linux::post_message(const Message &message)
{
	const roce_packet &first = message.first;
	const uint16_t traits = roce_packet_traits(&first);
	const auto opcode = (traits & ROCE_IS_SEND) != 0      ? RTE_RDMA_OP_SEND :
			    (traits & ROCE_IS_WRITE) != 0     ? RTE_RDMA_OP_WRITE :
			    first.opcode == ROCE_READ_REQUEST ? RTE_RDMA_OP_READ :
			    first.opcode == ROCE_FETCH_ADD    ? RTE_RDMA_OP_FETCH_ADD :
								RTE_RDMA_OP_COMPARE_SWAP;
	Buffer &buffer = buffers.emplace_back(message.length);
	rte_rdma_send_wr wr = buffer.request(opcode, buffers.size());

	if (opcode < RTE_RDMA_OP_READ)
		buffer.fill(pattern().data());
	wr.flags |= message.has_imm ? RTE_RDMA_WR_F_IMM : 0;
	wr.imm = imm;
	wr.remote_addr = first.va;
	wr.rkey = first.rkey;
	wr.operand = first.operand;
	wr.compare = first.compare;
	if (conf.type == RTE_RDMA_QP_UD) {
		wr.ah = handle_of(peer);
		wr.remote_qp_num = responder_qp_num;
		wr.remote_qkey = qkey;
	}
	qp->post(wr);
}

TEST_P(Linux, OurRequesterSendsTheSameAndTakesItsAnswers)
{
	const std::vector<Message> all = messages();
	std::deque<Frame> unmatched;

	conf.qp_num = requester_qp_num;
	attr.dest_qp_num = responder_qp_num;
	start();
	for (size_t i = 0; i < packets.size(); i++) {
		SCOPED_TRACE("frame " + std::to_string(i + 1));
		sent.clear();
		if (is_response(packets[i])) {
			if (name != "lost-ack" || i != 1)
				give_frame(frames[i]);
		} else if (unmatched.empty() && roce_qp_deadline(qp) != ROCE_NEVER) {
			wait(roce_qp_deadline(qp) - now_ns);
		} else if (unmatched.empty()) {
			post_message(all.at(buffers.size()));
			output();
		}
		unmatched.insert(unmatched.end(), sent.begin(), sent.end());
		if (is_response(packets[i]))
			continue;
		if (name == "nak-sequence" && i == 2)
			unmatched.pop_front(); /* It was lost before the capture. */
		ASSERT_FALSE(unmatched.empty());
		expect_same(unmatched.front(), packets[i]);
		unmatched.pop_front();
	}
	EXPECT_TRUE(unmatched.empty());
	EXPECT_EQ(outcome(), GetParam().request_completions);
	for (size_t i = 0; i < all.size(); i++) {
		const auto answer = std::find_if(packets.begin(), packets.end(), [&](auto &packet) {
			return packet.opcode == ROCE_ATOMIC_ACKNOWLEDGE &&
			       packet.psn == all[i].first.psn;
		});
		const auto *expected = answer == packets.end() ?
					       pattern().data() :
					       reinterpret_cast<const uint8_t *>(&answer->operand);

		EXPECT_TRUE(buffers.at(i).holds(expected, all[i].length)) << "message " << i + 1;
	}
}

/* It holds the pattern, except where a write is to put it there. */
void
Linux::expose_region(Buffer &region)
{
	const auto keyed = std::find_if(packets.begin(), packets.end(),
					[](const roce_packet &packet) { return packet.rkey != 0; });

	if (keyed == packets.end())
		return;
	region.fill(pattern().data());
	for (const Message &message : messages()) {
		if ((roce_packet_traits(&message.first) & ROCE_IS_WRITE) != 0)
			memset(region.data(), 0xff, message.length);
	}
	memcpy(region.data() + region_length - 8, &first_word, 8);
	host.keys.add(keyed->rkey, {region.data(), region_addr, region_length, all_rights});
}

/* Where Linux departs from the specification, which we follow. */
void
Linux::allow_for_differences(size_t index, roce_packet &theirs) const
{
	if (name == "nak-operation" && index == 3)
		theirs.syndrome = ROCE_NAK_INVALID_REQUEST;
	if (name == "lost-read-response" && index == 5) {
		theirs.opcode = ROCE_READ_RESPONSE_FIRST;
		theirs.syndrome = ROCE_ACK_NO_CREDITS;
		theirs.msn = 1;
	}
}

TEST_P(Linux, OurResponderTakesItsRequestsAndAnswersTheSame)
{
	const uint32_t header_size = conf.type == RTE_RDMA_QP_UD ? RTE_RDMA_GRH_SIZE : 0;
	const auto supply = [&] {
		Buffer &buffer = buffers.emplace_back(name == "nak-operation" ? 64 : 4096);

		qp->post(buffer.receive(buffers.size()));
	};
	Buffer region(region_length);
	std::deque<Frame> unmatched;

	conf.qp_num = responder_qp_num;
	attr.dest_qp_num = requester_qp_num;
	start();
	expose_region(region);
	for (int left = name == "nak-rnr" ? 1 : name.find("nak-") == 0 ? 2 : 6; left != 0; left--)
		supply();
	for (size_t i = 0; i < packets.size(); i++) {
		const roce_packet &packet = packets[i];

		SCOPED_TRACE("frame " + std::to_string(i + 1));
		if (name == "nak-rnr" && i == 8)
			supply();
		if (name == "lost-read-response" && i == 2)
			unmatched.pop_front(); /* It was lost before the capture. */
		if (is_response(packet)) {
			allow_for_differences(i, packets[i]);
			ASSERT_FALSE(unmatched.empty());
			expect_same(unmatched.front(), packet);
			unmatched.pop_front();
			continue;
		}
		give_frame(frames[i]);
		unmatched.insert(unmatched.end(), sent.begin(), sent.end());
		wait(reorder_wait_ns);
		unmatched.insert(unmatched.end(), sent.begin(), sent.end());
	}
	EXPECT_TRUE(unmatched.empty());
	EXPECT_EQ(outcome(), GetParam().recv_completions);
	for (const rte_rdma_completion &completion : polled) {
		if (completion.opcode == RTE_RDMA_OP_RECV && completion.length != 0) {
			EXPECT_EQ(memcmp(buffers[completion.user - 1].data() + header_size,
					 pattern().data(), completion.length - header_size),
				  0);
		}
	}
	for (const Message &message : messages()) {
		if ((roce_packet_traits(&message.first) & ROCE_IS_WRITE) != 0) {
			EXPECT_EQ(memcmp(region.data(), pattern().data(), message.length), 0);
		}
	}
}

const Capture captures[] = {
	{"rc-send", "send 1 64B, send 2 1024B, send 3 0B, send 4 32B",
	 "recv 1 64B, recv 2 1024B, recv 3 0B, recv 4 32B imm"},
	{"rc-send-multi", "send 1 3500B, send 2 2048B, send 3 2100B",
	 "recv 1 3500B, recv 2 2048B, recv 3 2100B imm"},
	{"rc-pad", "send 1 1B, send 2 2B, send 3 3B, write 4 61B, read 5 62B, send 6 1027B",
	 "recv 1 1B, recv 2 2B, recv 3 3B, recv 4 1027B"},
	{"rc-write", "write 1 256B, write 2 3500B, write 3 0B", ""},
	{"rc-write-imm", "write 1 128B, write 2 2500B, write 3 0B",
	 "recv_write 1 128B imm, recv_write 2 2500B imm, recv_write 3 0B imm"},
	{"rc-read", "read 1 256B, read 2 3500B, read 3 2048B, send 4 16B", "recv 1 16B"},
	{"rc-atomic", "fetch_add 1 8B, compare_swap 2 8B, compare_swap 3 8B, read 4 8B", ""},
	{"ud-send", "send 1 64B, send 2 1024B, send 3 33B",
	 "recv 1 104B, recv 2 1064B, recv 3 73B imm"},
	{"uc",
	 "send 1 64B, send 2 2500B, send 3 32B, write 4 256B, write 5 2500B, write 6 64B, "
	 "write 7 1500B",
	 "recv 1 64B, recv 2 2500B, recv 3 32B imm, recv_write 4 64B imm, recv_write 5 1500B imm"},
	{"nak-rnr", "send 1 16B, send 2 64B", "recv 1 16B, recv 2 64B"},
	{"nak-access", "write 1 64B, write 2 remote_access", "recv 1 flushed, recv 2 flushed"},
	{"nak-operation", "send 1 16B, send 2 remote_operation", "recv 1 16B, recv 2 local_length"},
	{"nak-sequence", "write 1 5000B, send 2 16B", "recv 1 16B"},
	{"lost-ack", "send 1 64B, send 2 16B", "recv 1 64B, recv 2 16B"},
	{"lost-read-response", "read 1 4000B, send 2 16B", "recv 1 16B"},
	{"ipv6-rc", "send 1 61B, write 2 2500B, read 3 2500B, fetch_add 4 8B", "recv 1 61B"},
	{"ipv6-ud", "send 1 64B", "recv 1 104B"},
	{"vlan-rc", "send 1 61B, write 2 2500B, read 3 2500B, fetch_add 4 8B", "recv 1 61B"},
};

INSTANTIATE_TEST_SUITE_P(Captures, Linux, testing::ValuesIn(captures), [](const auto &info) {
	std::string name = info.param.name;

	std::replace(name.begin(), name.end(), '-', '_');
	return name;
});

} // namespace
