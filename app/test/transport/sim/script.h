/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_SCRIPT_H
#define TEST_TRANSPORT_SIM_SCRIPT_H

/*
 * One QP whose peer is the test: it hands in packets and reads the answers as text (see text.h).
 * PSNs count from the QP's first in each direction. Its path has a fixed window of 256.
 */

#include "text.h"

namespace sim {

constexpr uint32_t peer_qp_num = 0x77;
constexpr uint64_t reorder_wait_ns = 32 * us; /* On a new path. */

struct Packet : roce_packet {
	/* The payload is noise(offset). */
	Packet(uint8_t opcode, int32_t psn, uint32_t length = 0, uint32_t offset = 0);

	Packet &to(const Buffer &target, uint32_t dma_length, uint32_t offset = 0);
	Packet &with_key(uint32_t key);
	Packet &with_imm(uint32_t data);
	Packet &with_operands(uint64_t operand, uint64_t compare = 0);
	Packet &with_syndrome(uint8_t syndrome);
	Packet &asking_ack();
	Packet &soliciting();
};

Packet ack(int32_t psn, uint8_t syndrome = ROCE_ACK_NO_CREDITS);
Packet read_request(int32_t psn, const Buffer &source, uint32_t length, uint32_t offset = 0);
Packet fetch_add(int32_t psn, const Buffer &word, uint64_t addend);
Packet uc(uint8_t operation, int32_t psn, uint32_t length = 0, uint32_t offset = 0);
Packet datagram(uint32_t length, uint32_t qkey = default_attr().qkey);

class Script {
public:
	explicit Script(const std::string &address = "192.0.2.2",
			const std::string &peer_address = "192.0.2.1");

	/* Make the QP from conf and attr. */
	void start();

	Bytes frame_of(Packet packet) const;
	/* Each of these returns what the QP then sends, until it has no more. */
	std::string give(const std::vector<Packet> &burst);
	std::string give(const Packet &packet);
	std::string give_frame(const Bytes &frame);
	std::string post(const rte_rdma_send_wr &wr);
	std::string wait(uint64_t duration_ns);
	std::string output();
	/* Only what it sends in one turn of that many packets. */
	std::string turn(const std::vector<Packet> &burst, uint16_t room);

	/* What is new since the last call. */
	std::string completions();
	std::string events();
	std::string counted();

	/* Of all packets in `sent`, joined. */
	Bytes sent_payload() const;

	Host host;
	rte_rdma_addr peer;
	QpConf conf;
	rte_rdma_qp_attr attr = default_attr();
	Qp *qp = nullptr;
	uint64_t now_ns = 1 * ms;
	bool shows_offers = false;
	std::vector<Frame> sent; /* By the last call that returned output. */
	Completions polled; /* By the last call of completions(). */

private:
	void poll();
	std::string sent_text() const;
};

/* Bytes of noise, to compare with. */
Bytes noise_bytes(uint32_t length, uint32_t offset = 0);

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_SCRIPT_H */
