/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_FRAMES_H
#define TEST_PORT_FRAMES_H

/*
 * Frames, built and read without any of the driver's code. Reading throws on a wrong length,
 * checksum or ICRC.
 */

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <rte_rdma_dev.h>

inline bool
operator==(const rte_rdma_addr &a, const rte_rdma_addr &b)
{
	return std::equal(std::begin(a.bytes), std::end(a.bytes), std::begin(b.bytes));
}

std::ostream &operator<<(std::ostream &out, const rte_rdma_addr &addr);

namespace rdma_test {

using Bytes = std::vector<uint8_t>;
using Mac = std::array<uint8_t, 6>;

constexpr Mac BROADCAST = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
constexpr size_t ETHERNET_SIZE = 14;
constexpr uint16_t ARP_TYPE = 0x0806;
constexpr uint16_t ROCE_PORT = 4791;
constexpr uint8_t ECN_CAPABLE = 2;
constexpr uint8_t ECN_CONGESTED = 3;

/* Big-endian numbers of `size` bytes. */
Bytes number(uint64_t value, size_t size);
uint64_t number_at(const Bytes &bytes, size_t offset, size_t size);

Bytes operator+(Bytes front, const Bytes &back);
Bytes slice(const Bytes &bytes, size_t offset, size_t size);
Bytes tail(const Bytes &bytes, size_t offset);
Bytes pattern(size_t size, uint64_t seed);

bool is_ipv4(const rte_rdma_addr &addr);

/* Four or sixteen bytes. */
Bytes bytes_of(const rte_rdma_addr &addr);
Bytes bytes_of(const Mac &mac);
rte_rdma_addr addr_from(const Bytes &bytes);
Mac mac_from(const Bytes &bytes);

struct Host {
	Mac mac;
	rte_rdma_addr addr;
};

/* An Ethernet frame with an IP packet, or with ARP, whose addresses are in its payload. */
struct Frame {
	Host from;
	Host to;
	std::optional<uint16_t> tag;
	bool is_arp = false;
	uint8_t traffic_class = 0;
	uint8_t hop_limit = 64;
	uint32_t flow_label = 0;
	uint16_t ip_id = 0;
	uint16_t fragment = 0x4000; /* Don't fragment. */
	Bytes ip_options;
	uint8_t protocol = 0;
	Bytes payload;
};

Bytes encode(const Frame &frame);
Frame decode(const Bytes &bytes);

/* ICMP or ICMPv6, by the frame's addresses. `body` follows the checksum. */
struct Icmp {
	uint8_t type;
	uint8_t code;
	Bytes body;
};

Frame carrying(Frame frame, const Icmp &icmp);
std::optional<Icmp> icmp_in(const Frame &frame);

enum Opcode : uint8_t {
	SEND_FIRST = 0x00,
	SEND_MIDDLE = 0x01,
	SEND_LAST = 0x02,
	SEND_ONLY = 0x04,
	WRITE_FIRST = 0x06,
	WRITE_MIDDLE = 0x07,
	WRITE_LAST = 0x08,
	WRITE_ONLY = 0x0a,
	READ_REQUEST = 0x0c,
	READ_RESPONSE_FIRST = 0x0d,
	READ_RESPONSE_ONLY = 0x10,
	ACKNOWLEDGE = 0x11,
	ATOMIC_ACKNOWLEDGE = 0x12,
	FETCH_ADD = 0x14,
	UC_SEND_FIRST = 0x20,
	UC_SEND_LAST = 0x22,
	UC_SEND_ONLY = 0x24,
	UD_SEND_ONLY = 0x64,
	CNP = 0x81,
};

/* RoCEv2, from the UDP header on. */
struct Packet {
	uint8_t opcode = SEND_ONLY;
	uint32_t dest_qp = 0;
	uint32_t psn = 0;
	Bytes body; /* Extended headers and data, without the pad. */
	bool ack_request = false;
	uint16_t source_port = 0xc123;
	uint16_t udp_checksum = 0;
	uint8_t flags = 0x40; /* The BTH's second byte, but for the pad count. */
	uint16_t pkey = 0xffff;
	uint8_t congestion = 0; /* FECN, BECN and six reserved bits. */
	uint8_t reserved = 0; /* The seven bits after AckReq. */
};

Frame carrying(Frame frame, const Packet &packet);
std::optional<Packet> packet_in(const Frame &frame);

/* Extended headers. */
Bytes aeth(uint8_t syndrome, uint32_t msn = 0);
Bytes deth(uint32_t qkey, uint32_t source_qp);
Bytes reth(uint64_t addr, uint32_t rkey, uint32_t length);

constexpr uint8_t ACK = 0x1f; /* With no credit count. */
constexpr uint8_t NAK_SEQUENCE = 0x60;
constexpr uint8_t NAK_INVALID_REQUEST = 0x61;
constexpr uint8_t NAK_ACCESS = 0x62;

} // namespace rdma_test

#endif /* TEST_PORT_FRAMES_H */
