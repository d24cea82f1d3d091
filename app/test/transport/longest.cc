/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Messages of 2 GiB, which at MTU 256 take half of all PSNs. Keys lead to a few pages, and headers
 * go from QP to QP with no frame around them, so this costs no memory and little time.
 */

#include <cstring>

#include <gtest/gtest.h>

#include "sim/require.h"
#include "sim/script.h"

using namespace sim;

namespace {

constexpr uint64_t base = 0x7f00fffff000; /* Offsets carry into the upper half. */
constexpr uint32_t source_key = 1, sink_key = 2;
constexpr uint32_t period = 1000003; /* A prime, so no slip by a power of two goes unseen. */

const uint8_t *
source_at(uint64_t offset)
{
	return noise(offset % period);
}

/* Takes each packet once and in order, and checks it when the next comes. */
struct Sink {
	uint8_t *at(uint64_t offset)
	{
		require(offset == filled, "a packet went to the wrong place");
		check_last();
		filled += mtu;
		return packet;
	}

	void check_last() const
	{
		require(filled == 0 || memcmp(packet, source_at(filled - mtu), mtu) == 0,
			"a packet had the wrong bytes");
	}

	uint32_t mtu;
	uint64_t filled;
	uint8_t packet[ROCE_MAX_MTU];
} sink;

rte_rdma_range
resolve(const roce_qp *, uint32_t key, uint64_t addr, uint64_t length, uint32_t)
{
	const uint64_t offset = addr - base;

	if (offset > ROCE_MAX_MESSAGE || length > ROCE_MAX_MESSAGE - offset)
		return {};
	return {key == sink_key ? sink.at(offset) : const_cast<uint8_t *>(source_at(offset)),
		std::min<uint64_t>(length, ROCE_MAX_MTU)};
}

/* Loses one packet in 100,003. Returns how many were sent. */
uint16_t
relay(Qp &from, Qp &to, uint64_t now_ns, uint64_t &nb_relayed)
{
	roce_packet packets[32];
	const uint16_t count = roce_qp_output(&from, packets, std::size(packets), now_ns);

	for (uint16_t i = 0; i < count; i++) {
		packets[i].psn &= ROCE_24_BITS;
		if (++nb_relayed % 100003 != 0)
			roce_qp_input(&to, &packets[i], 1, now_ns);
	}
	return count;
}

/* The completions of both ends. */
std::string
transfer(rte_rdma_opcode opcode, uint32_t mtu)
{
	const bool reads = opcode == RTE_RDMA_OP_READ;
	Host client_host("192.0.2.1"), server_host("192.0.2.2");
	Qp &client = client_host.add_qp(), &server = server_host.add_qp();
	rte_rdma_qp_attr attr = default_attr();
	rte_rdma_send_wr wr{1};
	rte_rdma_recv_wr recv{2};
	uint64_t now_ns = 0, nb_relayed = 0;

	sink = {mtu};
	client_host.resolve = server_host.resolve = resolve;
	attr.mtu = mtu;
	connect(client, server, attr);
	wr.addr = recv.addr = reinterpret_cast<void *>(base);
	wr.length = recv.length = ROCE_MAX_MESSAGE;
	wr.lkey = reads ? sink_key : source_key;
	wr.rkey = reads ? source_key : sink_key;
	recv.lkey = sink_key;
	wr.remote_addr = base;
	wr.opcode = opcode;
	wr.flags = RTE_RDMA_WR_F_SIGNAL | (reads ? 0 : RTE_RDMA_WR_F_IMM);
	server.post(recv);
	client.post(wr);
	while (roce_sq_count(&client.sq) != 0) {
		require(nb_relayed < 2 * (ROCE_MAX_MESSAGE / mtu), "the transfer does not end");
		if (relay(client, server, now_ns, nb_relayed) +
			    relay(server, client, now_ns, nb_relayed) ==
		    0) {
			now_ns = roce_qp_deadline(&client);
			require(now_ns != ROCE_NEVER, "the transfer is stuck");
			roce_qp_expire(&client, now_ns);
		}
		roce_qp_retire(&client);
	}
	sink.check_last();
	EXPECT_EQ(sink.filled, ROCE_MAX_MESSAGE);
	EXPECT_NE(client.retransmits, 0U);
	return text(client.poll()) + "; " + text(server.poll());
}

TEST(LongestMessage, Send)
{
	EXPECT_EQ(transfer(RTE_RDMA_OP_SEND, 4096), "send 1 2147483648B; recv 2 2147483648B imm=0");
}

TEST(LongestMessage, Write)
{
	EXPECT_EQ(transfer(RTE_RDMA_OP_WRITE, 256),
		  "write 1 2147483648B; recv_write 2 2147483648B imm=0");
}

TEST(LongestMessage, Read)
{
	EXPECT_EQ(transfer(RTE_RDMA_OP_READ, 256), "read 1 2147483648B; ");
}

/* Other requesters do not cut reads into parts. */
TEST(LongestMessage, ReadInOneRequest)
{
	constexpr int32_t nb_psns = 1 << 23;
	const auto from = [](int32_t psn) {
		Packet request(ROCE_READ_REQUEST, psn);

		request.va = base + 256ULL * psn;
		request.dma_length = ROCE_MAX_MESSAGE - 256U * psn;
		return request.with_key(source_key);
	};
	Script script;

	script.host.resolve = resolve;
	script.attr.mtu = 256;
	script.start();
	EXPECT_EQ(script.turn({from(0)}, 2), "response_first 0 256B, response_middle 1 256B");
	EXPECT_EQ(script.turn({from(0)}, 1), "response_first 0 256B");
	EXPECT_EQ(script.give(from(nb_psns - 1)), "response_only 8388607 256B");
	EXPECT_EQ(script.sent_payload(), noise_bytes(256, (ROCE_MAX_MESSAGE - 256) % period));
	script.give(Packet(ROCE_WRITE_ONLY, nb_psns));
	EXPECT_EQ(text(script.sent.at(0).header, script.attr.recv_psn + nb_psns), "ack 0 msn=2");
}

} // namespace
