/* SPDX-License-Identifier: BSD-3-Clause */

/* Frames of Linux with one thing changed: what is refused, for which reason, and what is not. */

#include <algorithm>
#include <set>

#include <gtest/gtest.h>
#include <netinet/in.h>

#include "codec.h"
#include "guarded_buffer.h"

namespace {

Bytes
ipv4_send()
{
	return linux_frame("rc-send", 1);
}

Bytes
ipv6_send()
{
	return linux_frame("ipv6-rc", 1);
}

/* The verdict on a frame with one byte replaced, and the IPv4 checksum kept right. */
std::string
with_byte(Bytes bytes, size_t at, uint8_t value)
{
	const bool is_ipv4 = bytes[ip_at] >> 4 == 4;

	bytes.at(at) = value;
	if (is_ipv4)
		fix_ipv4_checksum(&bytes[ip_at]);
	return decode(bytes).verdict;
}

TEST(Ethernet, OtherTypesAreToldApart)
{
	EXPECT_EQ(with_byte(ipv4_send(), 13, 0x06), "arp");
	EXPECT_EQ(with_byte(ipv4_send(), 12, 0x89), "other");
}

TEST(Ethernet, PaddingIsLeftOut)
{
	for (Bytes bytes : {linux_frame("rc-send", 5), ipv6_send()}) {
		const uint32_t length = decode(bytes).packet.length;

		bytes.insert(bytes.end(), 6, 0x5a);
		EXPECT_EQ(decode(bytes).verdict, "ok");
		EXPECT_EQ(decode(bytes).packet.length, length);
	}
}

TEST(Ethernet, PriorityIsNoPartOfTheVlanId)
{
	Bytes bytes = linux_frame("vlan-rc", 1);

	bytes[14] |= 0xf0;
	EXPECT_EQ(decode(bytes).verdict, "ok");
	EXPECT_EQ(decode(bytes).frame.vlan, 100);
}

TEST(Ipv4, RefusesWrongVersionsAndLengths)
{
	const Bytes send = ipv4_send();

	EXPECT_EQ(with_byte(send, ip_at, 0x65), "bad ip");
	EXPECT_EQ(with_byte(send, ip_at, 0x44), "bad ip");
	EXPECT_EQ(with_byte(send, ip_at + 3, 19), "bad ip");
	EXPECT_EQ(with_byte(send, ip_at + 3, 27), "frame truncated");
	EXPECT_EQ(with_byte(send, ip_at + 3, send[ip_at + 3] + 1), "frame truncated");
	EXPECT_EQ(with_byte(send, ip_at + 3, send[ip_at + 3] - 4), "bad ip");
}

TEST(Ipv4, RefusesAWrongChecksum)
{
	Bytes bytes = ipv4_send();

	bytes[ip_at + 11] ^= 1;
	EXPECT_EQ(decode(bytes).verdict, "bad ip");
}

TEST(Ipv4, RefusesFragments)
{
	EXPECT_EQ(with_byte(ipv4_send(), ip_at + 6, 0x20), "bad ip");
	/* A later fragment has no UDP header to tell it by. */
	EXPECT_EQ(with_byte(ipv4_send(), ip_at + 7, 1), "other");
}

TEST(Ipv4, RefusesOptionsOnRoceAlone)
{
	Bytes bytes = ipv4_send();

	bytes.insert(bytes.begin() + ipv4_udp_at, 4, 1);
	bytes[ip_at + 3] += 4;
	bytes[ip_at] = 0x46;
	EXPECT_EQ(with_byte(bytes, ip_at + 9, IPPROTO_UDP), "bad ip");
	EXPECT_EQ(with_byte(bytes, ip_at + 9, IPPROTO_IGMP), "other");
}

TEST(Ipv4, OtherProtocolsAreToldApart)
{
	EXPECT_EQ(with_byte(ipv4_send(), ip_at + 9, IPPROTO_ICMP), "icmp");
	EXPECT_EQ(with_byte(ipv4_send(), ip_at + 9, IPPROTO_ICMPV6), "other");
	EXPECT_EQ(with_byte(ipv4_send(), ip_at + 9, IPPROTO_TCP), "other");
}

TEST(Ipv6, RefusesWrongVersionsAndLengths)
{
	const Bytes send = ipv6_send();

	EXPECT_EQ(with_byte(send, ip_at, 0x40), "bad ip");
	EXPECT_EQ(with_byte(send, ip_at + 5, 7), "frame truncated");
	EXPECT_EQ(with_byte(send, ip_at + 5, send[ip_at + 5] + 1), "frame truncated");
	EXPECT_EQ(with_byte(send, ip_at + 5, send[ip_at + 5] - 4), "bad ip");
}

TEST(Ipv6, OtherProtocolsAreToldApart)
{
	EXPECT_EQ(with_byte(ipv6_send(), ip_at + 6, IPPROTO_ICMPV6), "icmp");
	EXPECT_EQ(with_byte(ipv6_send(), ip_at + 6, IPPROTO_ICMP), "other");
	EXPECT_EQ(with_byte(ipv6_send(), ip_at + 6, IPPROTO_FRAGMENT), "other");
}

TEST(Udp, NeedsThePortAndTheLengthOfItsIpPacket)
{
	for (const auto &[send, udp_at] :
	     {std::pair(ipv4_send(), ipv4_udp_at), std::pair(ipv6_send(), ipv6_udp_at)}) {
		EXPECT_EQ(with_byte(send, udp_at + 3, send[udp_at + 3] + 1), "other");
		EXPECT_EQ(with_byte(send, udp_at + 5, send[udp_at + 5] + 4), "bad ip");
		EXPECT_EQ(with_byte(send, udp_at + 5, send[udp_at + 5] - 4), "bad ip");
	}
}

TEST(Bth, RefusesOtherTransportVersions)
{
	for (uint8_t version = 1; version < 16; version++)
		EXPECT_EQ(with_byte(ipv4_send(), ipv4_bth_at + 1, version), "bad header");
}

TEST(Bth, RefusesAPadWithoutAPayload)
{
	const Bytes empty_send = linux_frame("rc-send", 5), ack = linux_frame("rc-send", 2);

	for (uint8_t pad = 1; pad < 4; pad++) {
		EXPECT_EQ(with_byte(empty_send, ipv4_bth_at + 1, pad << 4), "bad header");
		EXPECT_EQ(with_byte(ack, ipv4_bth_at + 1, pad << 4), "bad header");
	}
}

TEST(Bth, RefusesAPayloadWhereTheOpcodeHasNone)
{
	/* Fetch-add, atomic acknowledge, compare-swap, read request; acknowledge. */
	for (Bytes bytes :
	     {linux_frame("rc-atomic", 1), linux_frame("rc-atomic", 2), linux_frame("rc-atomic", 3),
	      linux_frame("rc-atomic", 7), linux_frame("rc-send", 2)}) {
		resize_udp_payload(bytes, bytes.size() - ipv4_bth_at + 4);
		fix_icrc(bytes);
		EXPECT_EQ(decode(bytes).verdict, "bad header") << +bytes[ipv4_bth_at];
	}
}

/* IBA 9.2.1, less RD, XRC, flush and atomic write; and Annex A17's CNP. */
TEST(Bth, KnowsExactlyTheOpcodesOfRcUcAndUd)
{
	Bytes bytes = ipv4_send();

	for (int opcode = 0; opcode <= 0xff; opcode++) {
		const bool known = opcode <= 0x14 || opcode == 0x16 || opcode == 0x17 ||
				   (opcode >= 0x20 && opcode <= 0x2b) || opcode == 0x64 ||
				   opcode == 0x65 || opcode == 0x81 || opcode == 0xc0;

		bytes[ipv4_bth_at] = opcode;
		const Decoded decoded = decode(bytes);

		EXPECT_EQ(decoded.verdict != "unknown opcode", known) << opcode;
		/* The responder needs these to NAK an opcode that it does not know. */
		EXPECT_EQ(decoded.packet.dest_qp_num, 0x11U);
		EXPECT_EQ(decoded.packet.psn, 0x1000U);
	}
}

TEST(Bth, IgnoresReservedBitsAndMigReq)
{
	Bytes bytes = linux_frame("ud-send", 1);

	bytes[ipv4_bth_at + 1] |= 0x40;
	bytes[ipv4_bth_at + 4] = 0xff;
	bytes[ipv4_bth_at + 8] = 0x7f;
	bytes[ipv4_bth_at + ROCE_BTH_SIZE + 4] = 0xff;
	fix_icrc(bytes);
	const auto [frame, packet, verdict] = decode(bytes);

	EXPECT_EQ(verdict, "ok");
	EXPECT_EQ(packet.dest_qp_num, 0x18U);
	EXPECT_EQ(packet.psn, 0x1000U);
	EXPECT_EQ(packet.source_qp_num, 0x19U);
	EXPECT_FALSE(packet.ack_request);
	EXPECT_FALSE(packet.solicited);
}

/* Unlike a cut frame, this one has IP and UDP lengths that agree with what is left. */
TEST(Transport, RefusesEveryLengthShortOfItsHeaders)
{
	const GuardedBuffer memory(ROCE_MAX_MTU);
	std::set<uint8_t> opcodes;

	for (const std::string &name : linux_capture_names()) {
		for (const Bytes &whole : linux_capture(name)) {
			const auto [frame, packet, verdict] = decode(whole);
			const size_t needed = packet.payload - frame.payload + ROCE_ICRC_SIZE;

			if (frame.payload != &whole[ipv4_bth_at] ||
			    !opcodes.insert(packet.opcode).second)
				continue;
			for (size_t length = 0; length < needed; length++) {
				const bool ragged = length > 16 && length % 4 != 0;
				Bytes bytes = whole;

				resize_udp_payload(bytes, length);
				const uint8_t *cut = std::copy_backward(bytes.begin(), bytes.end(),
									memory.end());

				EXPECT_EQ(decode(cut, bytes.size()).verdict,
					  ragged ? "bad header" : "packet truncated")
					<< "opcode " << +packet.opcode << ", length " << length;
			}
		}
	}
	EXPECT_GE(opcodes.size(), 30U);
}

TEST(Transport, RefusesALengthThatIsNoWholeNumberOfWords)
{
	for (size_t length = 21; length < 24; length++) {
		Bytes bytes = ipv4_send();

		resize_udp_payload(bytes, length);
		EXPECT_EQ(decode(bytes).verdict, "bad header") << length;
	}
}

/* Annex A17.3.3. `variant` maps an offset to the bits there that routers may change. */
void
expect_only_variant_bits_may_flip(const Bytes &bytes, std::map<size_t, uint8_t> variant)
{
	for (size_t at = ip_at; at < bytes.size(); at++) {
		for (int bit = 1; bit <= 0x80; bit <<= 1)
			EXPECT_EQ(with_byte(bytes, at, bytes[at] ^ bit) == "ok",
				  (variant[at] & bit) != 0)
				<< "byte " << at << ", bit " << bit;
	}
}

TEST(FlippedBit, IsCaughtUnlessVariantOnIpv4)
{
	expect_only_variant_bits_may_flip(linux_frame("rc-pad", 7), {{ip_at + 1, 0xff},
								     {ip_at + 8, 0xff},
								     {ip_at + 10, 0xff},
								     {ip_at + 11, 0xff},
								     {ipv4_udp_at + 6, 0xff},
								     {ipv4_udp_at + 7, 0xff},
								     {ipv4_bth_at + 4, 0xff}});
}

TEST(FlippedBit, IsCaughtUnlessVariantOnIpv6)
{
	expect_only_variant_bits_may_flip(ipv6_send(), {{ip_at, 0x0f},
							{ip_at + 1, 0xff},
							{ip_at + 2, 0xff},
							{ip_at + 3, 0xff},
							{ip_at + 7, 0xff},
							{ipv6_udp_at + 6, 0xff},
							{ipv6_udp_at + 7, 0xff},
							{ipv6_udp_at + 12, 0xff}});
}

TEST(FlippedBit, InTheIpIdOrThePadIsAWrongIcrc)
{
	const Bytes padded = linux_frame("rc-pad", 1);

	EXPECT_EQ(with_byte(padded, ip_at + 5, padded[ip_at + 5] ^ 1), "bad icrc");
	EXPECT_EQ(with_byte(padded, padded.size() - ROCE_ICRC_SIZE - 1, 1), "bad icrc");
}

} // namespace
