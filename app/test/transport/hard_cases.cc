/* SPDX-License-Identifier: BSD-3-Clause */

/* Situations that other RDMA software has got wrong. */

#include <gtest/gtest.h>

#include "../wire/codec.h"
#include "sim/network.h"
#include "sim/pool.h"
#include "sim/script.h"

using namespace sim;

namespace {

struct Pair {
	explicit Pair(const rte_rdma_qp_attr &attr = default_attr())
	{
		connect(client, server, attr);
	}

	Network network;
	Qp &client = network.add_host().add_qp();
	Qp &server = network.add_host().add_qp();
};

TEST(HardCase, PadIsInsideTheIcrcAndOutsideTheBuffer)
{
	for (const uint32_t length : {1, 2, 3, 5, 1025}) {
		const std::string size = std::to_string(length) + "B";
		Pair pair;
		Buffer source(length), received(2048), written(2048), fetched(length);
		int nb_padded = 0;

		SCOPED_TRACE(length);
		pair.network.tap = [&](const Frame &frame) {
			Bytes changed = frame.bytes;

			if (frame.header.length % 4 != 0) {
				nb_padded++;
				changed[changed.size() - ROCE_ICRC_SIZE - 1] ^= 1;
				EXPECT_EQ(decode(changed).verdict, "bad icrc");
			}
			return Fate::carried;
		};
		source.fill(noise());
		written.expose(pair.server.host.keys);
		pair.server.post(received.receive(1));
		pair.client.post(source.request(RTE_RDMA_OP_SEND, 2));
		pair.client.post(aimed(source.request(RTE_RDMA_OP_WRITE, 3), written));
		pair.client.post(aimed(fetched.request(RTE_RDMA_OP_READ, 4), written));
		pair.network.settle();
		EXPECT_EQ(nb_padded, 3);
		EXPECT_EQ(text(pair.server.poll()), "recv 1 " + size);

		const Completions completions = pair.client.poll();

		EXPECT_EQ(completions.size(), 3U);
		for (const rte_rdma_completion &completion : completions)
			EXPECT_EQ(completion.length, length);
		for (const Buffer *buffer : {&received, &written, &fetched})
			EXPECT_TRUE(buffer->holds(noise(), length));
	}
}

TEST(HardCase, FramesThatOnlyLookOddAreAccepted)
{
	struct Change {
		const char *name;
		size_t at;
		uint8_t flipped;
		bool by_sender; /* Before the ICRC was made. */
	};

	for (const Change &change : std::vector<Change>{
		     {"IP ID", ip_at + 5, 0x55, true},
		     {"TTL", ip_at + 8, 0x7f, false},
		     {"ECN", ip_at + 1, 0x03, false},
		     {"MigReq 0", ipv4_bth_at + 1, 0x40, true},
		     {"reserved bit after the P_Key", ipv4_bth_at + 4, 0x01, false},
		     {"reserved bit after AckReq", ipv4_bth_at + 8, 0x01, true},
	     }) {
		Script script;
		Buffer buffer(8);

		script.start();
		script.qp->post(buffer.receive(1));

		Bytes frame = script.frame_of(Packet(ROCE_SEND_ONLY, 0, 3));

		frame[ipv4_udp_at] = 0;
		frame[ipv4_udp_at + 1] = 69;
		fix_icrc(frame);
		frame[change.at] ^= change.flipped;
		fix_ipv4_checksum(&frame[ip_at]);
		if (change.by_sender)
			fix_icrc(frame);
		frame.resize(frame.size() + 6, 0xee); /* Ethernet padding. */
		EXPECT_EQ(script.give_frame(frame),
			  change.at == ip_at + 1 ? "cnp 2 16B, ack 0 msn=1" : "ack 0 msn=1")
			<< change.name;
		EXPECT_TRUE(buffer.holds(noise(), 3)) << change.name;
	}
}

TEST(HardCase, AFrameWhoseIpIdChangedAfterSealingIsDropped)
{
	Script script;

	script.start();

	Bytes frame = script.frame_of(Packet(ROCE_WRITE_ONLY, 0));

	frame[ip_at + 5] ^= 1;
	fix_ipv4_checksum(&frame[ip_at]);
	EXPECT_EQ(script.give_frame(frame), "");
	EXPECT_EQ(script.counted(), "drop_bad_icrc=1");
}

TEST(HardCase, ALostReadResponseBetweenTwoWritesIsAskedForAgain)
{
	for (const uint32_t first_psn : {0x1000, 0xfffffe, 0xffffff}) {
		rte_rdma_qp_attr attr = default_attr();

		attr.send_psn = first_psn;

		Pair pair(attr);
		Buffer source(8), target(16), fetched(8);
		std::string wire;
		int nb_responses = 0;

		pair.network.tap = [&](const Frame &frame) {
			const bool lost = frame.header.opcode == ROCE_READ_RESPONSE_ONLY &&
					  nb_responses++ == 0;

			if (frame.sender == &pair.client)
				append(wire, text(frame.header, first_psn));
			return lost ? Fate::dropped : Fate::carried;
		};
		source.fill(noise());
		target.expose(pair.server.host.keys);
		pair.client.post(aimed(source.request(RTE_RDMA_OP_WRITE, 1), target));
		pair.client.post(aimed(fetched.request(RTE_RDMA_OP_READ, 2), target));
		pair.client.post(aimed(source.request(RTE_RDMA_OP_WRITE, 3), target, 8));
		pair.network.settle(1 * ms); /* Long before any timeout. */
		EXPECT_EQ(wire,
			  "write_only 0 8B!, read 1 8B!, write_only 2 8B!, "
			  "write_only 0 0B!, read 1 8B!, write_only 2 8B!"); /* After an offer. */
		EXPECT_EQ(text(pair.client.poll()), "write 1 8B, read 2 8B, write 3 8B");
		EXPECT_TRUE(fetched.holds(noise(), 8));
	}
}

TEST(HardCase, RnrRetrySevenOutlastsTwentyNaksForEachMessage)
{
	Pair pair;
	std::deque<Buffer> sources, buffers;
	int nb_naks = 0;

	pair.network.tap = [&](const Frame &frame) {
		if (frame.sender == &pair.server && frame.header.syndrome > ROCE_AETH_RNR_NAK &&
		    ++nb_naks % 20 == 0)
			pair.server.post(buffers.emplace_back(1500).receive(nb_naks / 20));
		return Fate::carried;
	};
	for (int i = 0; i < 3; i++)
		pair.client.post(
			sources.emplace_back(1500).fill(noise(i)).request(RTE_RDMA_OP_SEND, i + 1));
	pair.network.settle();
	EXPECT_EQ(nb_naks, 60);
	EXPECT_EQ(text(pair.client.poll()), "send 1 1500B, send 2 1500B, send 3 1500B");
	ASSERT_EQ(text(pair.server.poll()), "recv 1 1500B, recv 2 1500B, recv 3 1500B");
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(buffers[i].holds(noise(i), 1500));
}

TEST(HardCase, RnrRetryTwoFailsTheFirstMessageAndFlushesTheRest)
{
	rte_rdma_qp_attr attr = default_attr();

	attr.rnr_retry = 2;

	Pair pair(attr);
	Buffer source(8);

	for (int user = 1; user <= 3; user++)
		pair.client.post(source.request(RTE_RDMA_OP_SEND, user));
	pair.network.settle();
	EXPECT_EQ(text(pair.client.poll()), "send 1 rnr_exceeded, send 2 flushed, send 3 flushed");
	EXPECT_EQ(pair.server.host.counters.tx_rnr_naks, 3U);
}

TEST(HardCase, UcAndUdDeliverButNeverAcknowledgeOrAsk)
{
	for (const rte_rdma_qp_type type : {RTE_RDMA_QP_UC, RTE_RDMA_QP_UD}) {
		const bool is_ud = type == RTE_RDMA_QP_UD;
		Packet packet = is_ud ? datagram(8) : uc(ROCE_SEND_ONLY, 0, 48);
		Script script;
		Buffer buffer(48);

		script.conf.type = type;
		script.start();
		script.qp->post(buffer.receive(1));
		EXPECT_EQ(script.give(packet.asking_ack()), "");
		EXPECT_EQ(script.completions(), "recv 1 48B");
		EXPECT_EQ(script.post(addressed(buffer.request(RTE_RDMA_OP_SEND, 2), *script.qp)),
			  "send_only 0 48B");
	}
}

TEST(HardCase, PathMtusThatDifferAreNamedByTheEndThatSeesIt)
{
	for (const uint32_t client_mtu : {1024, 4096}) {
		for (const auto opcode : {RTE_RDMA_OP_SEND, RTE_RDMA_OP_WRITE, RTE_RDMA_OP_READ}) {
			rte_rdma_qp_attr attr = default_attr();

			attr.mtu = client_mtu;

			Pair pair(attr);
			Buffer local(5000), remote(5000);
			const Qp &witness = opcode == RTE_RDMA_OP_READ ? pair.client : pair.server;

			SCOPED_TRACE(testing::Message() << client_mtu << " opcode " << opcode);
			attr.mtu = client_mtu == 1024 ? 4096 : 1024;
			attr.dest_qp_num = pair.client.qp_num;
			pair.server.move_to(RTE_RDMA_QP_RESET);
			pair.server.modify(attr);
			remote.expose(pair.server.host.keys);
			pair.server.post(remote.receive(1));
			pair.client.post(aimed(local.request(opcode, 2), remote));
			pair.network.settle();
			EXPECT_EQ(text(witness.host.events), "fatal mtu_mismatch");
			EXPECT_EQ(witness.host.counters.mtu_mismatches, 1U);
			EXPECT_EQ(pair.client.poll().at(0).status,
				  opcode == RTE_RDMA_OP_READ ? RTE_RDMA_MTU_MISMATCH :
							       RTE_RDMA_REMOTE_INVALID_REQUEST);
		}
	}
}

/* The host refuses a turn that outgrows its burst, so each poll is bounded. */
TEST(HardCase, TwoSendersUnderLossProgressBesideEndlessRnrAndLeakNoMbuf)
{
	constexpr uint32_t nb_messages = 300;
	const Pool pool(1024, 800);
	Network network;
	Host &sink = network.add_host();
	QpConf pooled;
	std::vector<Qp *> senders, listeners;
	std::vector<uint32_t> nb_posted(2), nb_received(2);

	pooled.pool = pool.mempool;
	for (int i = 0; i < 3; i++) {
		senders.push_back(&network.add_host().add_qp());
		listeners.push_back(&sink.add_qp(i < 2 ? pooled : QpConf{}));
		connect(*senders[i], *listeners[i]);
	}
	network.set_faults({0.01});
	senders[2]->post(chain_request(RTE_RDMA_OP_SEND, pool.chain({8}, noise()), 0));
	while (nb_received[0] < nb_messages || nb_received[1] < nb_messages ||
	       sink.counters.tx_rnr_naks < 100) {
		ASSERT_LT(network.now_ns, 10000 * ms);
		for (int i = 0; i < 2; i++) {
			while (nb_posted[i] < nb_messages && roce_sq_room(&senders[i]->sq) != 0)
				senders[i]->post(chain_request(
					RTE_RDMA_OP_SEND,
					pool.chain({700, 800}, noise(nb_posted[i]++)), 0));
			for (const rte_rdma_completion &completion : listeners[i]->poll())
				ASSERT_EQ(consume(completion.mbuf),
					  noise_bytes(1500, nb_received[i]++));
		}
		network.run_for(100 * us);
	}
	EXPECT_NE(senders[0]->retransmits, 0U);
	EXPECT_NE(senders[1]->retransmits, 0U);
	senders[2]->move_to(RTE_RDMA_QP_ERR);
	network.settle();
	EXPECT_EQ(text(senders[2]->poll()), "send 0 flushed");
	EXPECT_EQ(pool.in_use(), 0U);
}

TEST(HardCase, EachPacketLeavesOnceWhateverRoomThePortGives)
{
	for (const uint16_t room : {1, 3, 512}) {
		Pair pair;
		Buffer source(600 * 1024), target(600 * 1024);
		uint32_t nb_sent = 0;

		pair.client.host.tx_burst = pair.server.host.rx_burst = room;
		pair.network.tap = [&](const Frame &frame) {
			nb_sent += frame.sender == &pair.client;
			return Fate::carried;
		};
		target.expose(pair.server.host.keys);
		pair.client.post(aimed(source.fill(noise()).request(RTE_RDMA_OP_WRITE, 1), target));
		pair.network.settle();
		EXPECT_EQ(nb_sent, 600U) << room;
		EXPECT_TRUE(target.holds(noise(), 600 * 1024)) << room;
	}
}

} // namespace
