/* SPDX-License-Identifier: BSD-3-Clause */

/* The codec against the frames of Linux and of real NICs. */

#include <algorithm>
#include <cstring>

#include <gtest/gtest.h>
#include <netinet/ether.h>

#include "codec.h"
#include "guarded_buffer.h"

extern "C" {
#include "wire/cm_message.h"
}

namespace {

using Numbers = std::map<std::string, uint64_t>;

uint64_t
number(const Fields &fields, const std::string &name)
{
	const auto field = fields.find(name);

	/* tshark prints immediate data as bare hexadecimal bytes. */
	return field == fields.end() ?
		       0 :
		       std::stoull(field->second, nullptr, name == "immdt" ? 16 : 0);
}

Numbers
transport_fields(const Fields &fields)
{
	Numbers numbers;

	for (const auto &[name, text] : fields) {
		for (const char *header : {"bth", "deth", "reth", "atomic", "aeth", "immdt"}) {
			if (name.rfind(header, 0) == 0)
				numbers[name] = number(fields, name);
		}
	}
	return numbers;
}

/* Under tshark's names, and only those that the opcode's traits promise. */
Numbers
transport_fields(const roce_packet &packet)
{
	const auto has = [&](int traits) { return (roce_packet_traits(&packet) & traits) != 0; };
	Numbers numbers = {
		{"bth.opcode", packet.opcode},
		{"bth.se", packet.solicited},
		{"bth.padcnt", -packet.length % 4},
		{"bth.p_key", packet.pkey},
		{"bth.destqp", packet.dest_qp_num},
		{"bth.a", packet.ack_request},
		{"bth.psn", packet.psn},
	};

	if (has(ROCE_HAS_DETH))
		numbers.insert({{"deth.q_key", packet.qkey}, {"deth.srcqp", packet.source_qp_num}});
	if (has(ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH))
		numbers.insert({{"reth.va", packet.va}, {"reth.r_key", packet.rkey}});
	if (has(ROCE_HAS_RETH))
		numbers["reth.dmalen"] = packet.dma_length;
	if (has(ROCE_HAS_ATOMIC_ETH))
		numbers.insert({{"atomiceth.swapdt", packet.operand},
				{"atomiceth.cmpdt", packet.compare}});
	if (has(ROCE_HAS_AETH))
		numbers.insert({{"aeth.syndrome", packet.syndrome}, {"aeth.msn", packet.msn}});
	if (has(ROCE_HAS_ATOMIC_ACK_ETH))
		numbers["atomicacketh.origremdt"] = packet.operand;
	if (has(ROCE_HAS_IMM))
		numbers["immdt"] = packet.imm;
	return numbers;
}

roce_flow
flow_of(const Fields &fields)
{
	const bool is_ipv6 = fields.count("ipv6.src") != 0;
	roce_flow flow{};

	flow.source = address(fields.at(is_ipv6 ? "ipv6.src" : "ip.src"));
	flow.dest = address(fields.at(is_ipv6 ? "ipv6.dst" : "ip.dst"));
	memcpy(flow.source_mac, ether_aton(fields.at("eth.src").c_str()), ROCE_MAC_SIZE);
	memcpy(flow.dest_mac, ether_aton(fields.at("eth.dst").c_str()), ROCE_MAC_SIZE);
	flow.vlan = number(fields, "vlan.id");
	flow.priority = number(fields, "vlan.priority");
	flow.udp_source_port = number(fields, "udp.srcport");
	flow.traffic_class = number(fields, is_ipv6 ? "ipv6.tclass" : "ip.dsfield");
	flow.hop_limit = number(fields, is_ipv6 ? "ipv6.hlim" : "ip.ttl");
	return flow;
}

class LinuxCapture : public testing::TestWithParam<std::string> {
protected:
	void SetUp() override
	{
		frames = linux_capture(GetParam());
		expected = tshark_fields(GetParam());
		ASSERT_EQ(frames.size(), expected.size()) << "fields.csv is out of date";
	}

	std::vector<Bytes> frames;
	std::vector<Fields> expected;
};

TEST_P(LinuxCapture, DecodesAsTsharkDoes)
{
	for (size_t i = 0; i < frames.size(); i++) {
		SCOPED_TRACE("frame " + std::to_string(i + 1));
		const auto [frame, packet, verdict] = decode(frames[i]);
		const roce_flow flow = flow_of(expected[i]);
		rte_rdma_addr source, dest;

		ASSERT_EQ(verdict, "ok");
		EXPECT_EQ(transport_fields(packet), transport_fields(expected[i]));
		EXPECT_EQ(frame.vlan, flow.vlan);
		EXPECT_EQ(frame.payload_length + ROCE_UDP_SIZE, number(expected[i], "udp.length"));
		roce_frame_source(&frame, &source);
		roce_frame_dest(&frame, &dest);
		EXPECT_EQ(memcmp(&source, &flow.source, sizeof(source)), 0);
		EXPECT_EQ(memcmp(&dest, &flow.dest, sizeof(dest)), 0);
	}
}

/* Senders are free in two fields, the IPv4 ID and MigReq. With Linux's, all bytes must agree. */
TEST_P(LinuxCapture, EncodesToTheSameBytes)
{
	for (size_t i = 0; i < frames.size(); i++) {
		SCOPED_TRACE("frame " + std::to_string(i + 1));
		const roce_packet packet = decode(frames[i]).packet;
		const roce_flow flow = flow_of(expected[i]);
		Bytes bytes(std::max(frames[i].size(), sizeof(roce_prefix::bytes)), 0xa5);
		roce_prefix prefix;

		EXPECT_EQ(decode(encode(flow, packet)).verdict, "ok");
		roce_prefix_init(&prefix, &flow);
		ASSERT_EQ(roce_frame_start(&prefix, &packet, bytes.data()), frames[i].size());
		bytes[prefix.bth_offset + 1] &= ~0x40;
		if (!prefix.is_ipv6) {
			memcpy(&bytes[prefix.ip_offset + 4], &frames[i][prefix.ip_offset + 4], 2);
			fix_ipv4_checksum(&bytes[prefix.ip_offset]);
		}
		roce_frame_seal(&prefix, &packet, roce_icrc_kernel(0), bytes.data());
		bytes.resize(frames[i].size());
		EXPECT_EQ(bytes, frames[i]);
	}
}

TEST_P(LinuxCapture, IsRefusedWhenCutAtAnyLength)
{
	const GuardedBuffer memory(ROCE_MAX_MTU);

	for (const Bytes &frame : frames) {
		for (size_t length = 0; length < frame.size(); length++) {
			const uint8_t *cut =
				std::copy_backward(&frame[0], &frame[length], memory.end());

			ASSERT_EQ(decode(cut, length).verdict, "frame truncated") << length;
		}
	}
}

INSTANTIATE_TEST_SUITE_P(, LinuxCapture, testing::ValuesIn(linux_capture_names()),
			 [](const auto &each) {
				 std::string name = each.param;

				 std::replace(name.begin(), name.end(), '-', '_');
				 return name;
			 });

/* Join the payloads of a capture into messages, by the opcodes' traits. */
std::vector<Bytes>
messages_in(const std::string &name)
{
	std::vector<Bytes> messages;
	bool in_message = false;

	for (const Bytes &frame : linux_capture(name)) {
		const roce_packet packet = decode(frame).packet;
		const uint16_t traits = roce_packet_traits(&packet);

		if ((traits & ROCE_HAS_PAYLOAD) == 0)
			continue;
		EXPECT_NE((traits & ROCE_STARTS_MESSAGE) != 0, in_message);
		if (!in_message)
			messages.emplace_back();
		messages.back().insert(messages.back().end(), packet.payload,
				       packet.payload + packet.length);
		in_message = (traits & ROCE_ENDS_MESSAGE) == 0;
	}
	EXPECT_FALSE(in_message);
	return messages;
}

TEST(LinuxPayloads, AreTheMessagesThatWerePosted)
{
	const std::map<std::string, std::vector<size_t>> posted = {
		{"rc-send", {64, 1024, 0, 32}},	     {"rc-send-multi", {3500, 2048, 2100}},
		{"rc-pad", {1, 2, 3, 61, 62, 1027}}, {"rc-write", {256, 3500, 0}},
		{"rc-write-imm", {128, 2500, 0}},    {"rc-read", {256, 3500, 2048, 16}},
		{"ud-send", {64, 1024, 33}},
	};

	for (const auto &[name, sizes] : posted) {
		std::vector<Bytes> expected;

		for (size_t size : sizes) {
			expected.emplace_back(size);
			for (size_t i = 0; i < size; i++)
				expected.back()[i] = i % 251;
		}
		EXPECT_EQ(messages_in(name), expected) << name;
	}
}

/* These captures may not be redistributed, so the cases run only where someone has them. */
class HardwareCaptures : public testing::Test {
protected:
	void SetUp() override
	{
		const char *folder = getenv("DPDK_RDMA_HARDWARE_CAPTURES");

		if (folder == nullptr || access(folder, F_OK) != 0)
			GTEST_SKIP() << "DPDK_RDMA_HARDWARE_CAPTURES names no folder";
		for (const std::string &path : captures_in(folder)) {
			for (Bytes &frame : read_capture(path))
				frames.push_back(std::move(frame));
		}
		ASSERT_FALSE(frames.empty()) << "no captures in " << folder;
	}

	std::vector<Bytes> frames;
};

TEST_F(HardwareCaptures, AreAccepted)
{
	for (const Bytes &frame : frames) {
		char text[256];

		EXPECT_EQ(rte_pmd_rdma_roce_frame_describe(frame.data(), frame.size(), text,
							   sizeof(text)),
			  0)
			<< text;
		EXPECT_EQ(decode(frame).verdict, "ok") << text;
	}
}

/* The messages of each connection must agree with each other and with the traffic between. */
TEST_F(HardwareCaptures, HoldWholeCmExchanges)
{
	std::map<uint16_t, roce_cm_message> latest;
	std::map<uint32_t, uint32_t> first_psn_by_qp;
	int nb_exchanges = 0;

	for (const Bytes &bytes : frames) {
		const auto [frame, packet, verdict] = decode(bytes);
		roce_cm_message message;

		if (packet.dest_qp_num != ROCE_GSI_QP_NUM) {
			if ((roce_packet_traits(&packet) & ROCE_IS_RESPONSE) == 0)
				first_psn_by_qp.emplace(packet.dest_qp_num, packet.psn);
			continue;
		}
		ASSERT_EQ(roce_cm_message_parse(packet.payload, packet.length, &message),
			  ROCE_CM_MESSAGE_OK);
		latest[message.type] = message;
		if (message.type != ROCE_CM_DREP)
			continue;
		const roce_cm_message &req = latest.at(ROCE_CM_REQ), &rep = latest.at(ROCE_CM_REP);

		EXPECT_GT(roce_cm_request_port(&req), 0);
		EXPECT_TRUE(req.ip.known_version);
		EXPECT_EQ(memcmp(&req.ip.source, &req.path.sender_gid, sizeof(rte_rdma_addr)), 0);
		EXPECT_EQ(rep.receiver_id, req.sender_id);
		EXPECT_EQ(latest.at(ROCE_CM_RTU).receiver_id, rep.sender_id);
		EXPECT_EQ(message.receiver_id, latest.at(ROCE_CM_DREQ).sender_id);
		EXPECT_EQ(first_psn_by_qp.at(req.qp_num), req.starting_psn);
		EXPECT_EQ(first_psn_by_qp.at(rep.qp_num), rep.starting_psn);
		latest.clear();
		first_psn_by_qp.clear();
		nb_exchanges++;
	}
	EXPECT_GT(nb_exchanges, 0);
}

TEST_F(HardwareCaptures, EncodeToTheSameTransportHeaders)
{
	for (const Bytes &bytes : frames) {
		const auto [frame, packet, verdict] = decode(bytes);
		Bytes ours(ROCE_MAX_TRANSPORT_HEADERS);

		ASSERT_EQ(verdict, "ok");
		Bytes theirs(frame.payload, packet.payload);

		ours.resize(roce_packet_write(&packet, ours.data()));
		EXPECT_EQ(ours, theirs);
	}
}

} // namespace
