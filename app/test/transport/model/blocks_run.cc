/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A scripted UC sender, as an FPGA is, streams blocks over a bad path; it restarts, is joined late
 * and makes mistakes. The reference knows nothing of PSNs. It numbers the packets as they are made,
 * and judges each completion by what was sent and by the bytes in memory.
 */

#include <algorithm>
#include <cstring>
#include <utility>

#include "scenarios.h"
#include "sim/require.h"
#include "sim/script.h"

namespace sim {
namespace {

constexpr uint32_t block_mtu = 256;
constexpr uint32_t longest_block = 12 * block_mtu;
constexpr uint32_t nb_slots = 3;
/* These two are the manual's promises. */
constexpr uint64_t longest_lateness_ns = 49 * ms;
constexpr uint64_t longest_deafness_ns = 100 * ms;

struct Block {
	uint32_t length = 0;
	bool is_send = false;
	size_t first_packet = 0;
	size_t last_packet = 0;
	bool must_complete = false;
	bool must_be_whole = false;
	bool completed = false;
};

struct Arrival {
	uint64_t at_ns;
	size_t number;
	Packet packet;
};

class BlocksRun : Script {
public:
	explicit BlocksRun(uint64_t seed);
	void run(Tally &tally);

private:
	static const uint8_t *bytes_of(uint32_t block);
	void emit(Packet packet);
	void emit_message(uint32_t offset, uint32_t length, bool ends_block, bool is_refused);
	void emit_block();
	void restart_at(uint32_t first_psn);
	void restart();
	void deliver(Tally &tally);
	void judge(const rte_rdma_completion &completion, Tally &tally);

	Random random;
	Faults faults;
	double mistakes;
	Buffer ring{nb_slots * longest_block};
	Buffer sink{longest_block};
	std::vector<Block> blocks;
	std::vector<Arrival> arrivals;
	std::vector<bool> has_arrived; /* By a packet's number. */
	uint64_t sender_ns = 1 * ms;
	uint64_t quiet_at_ns = 0; /* Nothing is under way from then on. */
	uint32_t psn = 0;
	uint32_t due_psn = 0; /* After the last that was not lost. */
	size_t nb_skipped = 0; /* PSNs that restarts passed over, and that look like a loss. */
	size_t nb_unheard = 0; /* Packets to go before the receiver joins. */
	size_t nb_accounted = 0; /* Packets up to the last completion. */
	size_t last_completed = 0; /* Its block, plus one. */
	Bytes ring_then; /* At that completion. */
	bool has_receive = false;
};

BlocksRun::BlocksRun(uint64_t seed)
	: random(seed), faults(draw_faults(random)), mistakes(random.pick({0.0, 0.05}))
{
	faults.loss = random.pick({0.0, 0.01, 0.1});
	faults.max_lateness_ns = random.pick({3 * us, 100 * us, longest_lateness_ns});
	conf.type = RTE_RDMA_QP_UC;
	attr.mtu = block_mtu;
	attr.recv_psn = draw_psn(random);
	host.takes_runs = random.chance(0.5);
	start();
	ring.expose(host.keys);
	ring_then = ring.contents();
	if (random.chance(0.3)) {
		nb_unheard = random.between(1, 20);
		psn = random.pick({0U, 0x123456U, 0x923456U});
	}
}

/* Each block has bytes of its own. */
const uint8_t *
BlocksRun::bytes_of(uint32_t block)
{
	return noise(block * longest_block);
}

void
BlocksRun::emit(Packet packet)
{
	const size_t number = has_arrived.size();
	const auto lateness = [&] { return random.between(1, faults.max_lateness_ns); };
	const auto arrive = [&](uint64_t at_ns) {
		arrivals.push_back({at_ns, number, packet});
		quiet_at_ns = std::max(quiet_at_ns, at_ns);
	};

	packet.psn = psn++;
	has_arrived.push_back(false);
	sender_ns += random.chance(0.01) ? random.between(0, 60 * ms) : random.between(0, 1) * us;
	if (nb_unheard != 0) {
		nb_unheard--;
	} else if (!random.chance(faults.loss)) {
		due_psn = psn;
		arrive(sender_ns + (random.chance(faults.reordering) ? lateness() : 0));
		if (random.chance(faults.duplication))
			arrive(sender_ns + lateness());
	}
}

void
BlocksRun::emit_message(uint32_t offset, uint32_t length, bool ends_block, bool is_refused)
{
	const uint32_t index = blocks.size() - 1;
	const uint8_t first = blocks[index].is_send ? ROCE_SEND_FIRST : ROCE_WRITE_FIRST;

	for (uint32_t done = 0; done < length; done += block_mtu) {
		const bool is_last = length - done <= block_mtu;
		/* The opcodes run First, Middle, Last, Last with data, Only, Only with data. */
		const uint8_t step = is_last ? (done == 0 ? 4 : 2) + ends_block : done != 0;

		emit(uc(first + step, 0, std::min(length - done, block_mtu),
			index * longest_block + offset + done)
			     .to(ring, length, index % nb_slots * longest_block + offset)
			     .with_key(is_refused ? 0xbad : ring.key)
			     .with_imm(index));
	}
}

void
BlocksRun::emit_block()
{
	Block &block = blocks.emplace_back();
	const uint32_t piece = random.pick({64U, block_mtu, 3 * block_mtu, longest_block});

	block.is_send = random.chance(0.2);
	block.length = random.between(8, std::min(8 * piece, longest_block));
	block.first_packet = has_arrived.size();
	for (uint32_t offset = 0; offset < block.length;) {
		const uint32_t left = block.length - offset;
		const uint32_t length = block.is_send ? left : std::min(piece, left);

		emit_message(offset, length, length == left, random.chance(mistakes));
		offset += length;
	}
	block.last_packet = has_arrived.size() - 1;
}

/* A restart that continues just where the receiver stands cannot be seen, so none does. */
void
BlocksRun::restart_at(uint32_t first_psn)
{
	if (first_psn == due_psn && first_psn != psn)
		first_psn--;
	nb_skipped += first_psn - psn <= 65536 ? first_psn - psn : 0;
	psn = first_psn;
}

/*
 * Nor can a receiver tell which life a straggler is from. So the old packets land first, and the
 * first new one is spared.
 */
void
BlocksRun::restart()
{
	if (arrivals.empty())
		return;
	restart_at(random.pick({0U, psn - 1, psn - 5, psn - 300, psn + 0x345678}));
	sender_ns = std::max(sender_ns, quiet_at_ns) + random.pick({1 * us, 20 * ms, 500 * ms});

	const Faults usual = std::exchange(faults, {});

	blocks.push_back({.length = 8, .first_packet = has_arrived.size()});
	blocks.back().last_packet = has_arrived.size();
	emit_message(0, 8, true, false);
	faults = usual;
}

void
BlocksRun::judge(const rte_rdma_completion &completion, Tally &tally)
{
	const bool has_gap = (completion.flags & RTE_RDMA_COMPLETION_F_GAP) != 0;

	require(completion.status == RTE_RDMA_SUCCESS && completion.imm < blocks.size(),
		"a receive failed, or is for no block");

	const uint32_t index = completion.imm;
	Block &block = blocks[index];
	const Bytes ring_now = ring.contents();

	require(!std::exchange(block.completed, true), "a block completed twice");
	require(index >= last_completed, "blocks completed out of order");
	require(has_gap == (completion.lost_packets != 0), "the flag and the count disagree");
	require(completion.lost_packets <= has_arrived.size() + nb_skipped,
		"more was lost than was sent");
	require(!has_gap || !block.must_be_whole, "a gap is reported on a clean path");
	if (block.is_send)
		require(completion.length == block.length &&
				memcmp(sink.data(), bytes_of(index), block.length) == 0,
			"a send was delivered with the wrong bytes");
	if (!has_gap) {
		Bytes expected = ring_then;

		require(index == last_completed, "a block went missing in silence");
		for (size_t number = nb_accounted; number <= block.last_packet; number++)
			require(has_arrived[number], "a packet went missing in silence");
		if (!block.is_send)
			memcpy(&expected[index % nb_slots * longest_block], bytes_of(index),
			       block.length);
		require(ring_now == expected, "memory is not what a whole stream would leave");
	}
	tally[has_gap ? "blocks_with_gaps" : "whole_blocks"]++;
	ring_then = ring_now;
	nb_accounted = block.last_packet + 1;
	last_completed = index + 1;
	has_receive = false;
}

/* A burst ends where a block may complete, so that memory is seen as the completion left it. */
void
BlocksRun::deliver(Tally &tally)
{
	std::vector<Packet> burst;

	std::stable_sort(arrivals.begin(), arrivals.end(),
			 [](const Arrival &a, const Arrival &b) { return a.at_ns < b.at_ns; });
	for (size_t i = 0; i < arrivals.size(); i++) {
		const Arrival &arrival = arrivals[i];

		burst.push_back(arrival.packet);
		has_arrived[arrival.number] = true;
		if ((roce_packet_traits(&arrival.packet) & ROCE_HAS_IMM) == 0 &&
		    i + 1 < arrivals.size() && arrivals[i + 1].at_ns <= arrival.at_ns + 1 * us)
			continue;
		if (!has_receive && !random.chance(mistakes)) {
			qp->post(sink.receive(0));
			has_receive = true;
		}
		now_ns = arrival.at_ns;
		require(give(std::exchange(burst, {})).empty(), "the receiver answered");
		for (const rte_rdma_completion &completion : qp->poll())
			judge(completion, tally);
	}
	arrivals.clear();
}

void
BlocksRun::run(Tally &tally)
{
	for (uint32_t left = random.between(1, 40); left != 0; left--) {
		if (random.chance(0.05))
			restart();
		emit_block();
	}
	deliver(tally);

	/* Whatever came before, and wherever it restarts, a sender on a clean path is heard. */
	faults = {};
	mistakes = 0;
	nb_unheard = 0;
	restart_at(psn - random.pick({0U, 1U, 40U, 0x345678U}));
	sender_ns = std::max(sender_ns, quiet_at_ns) + longest_deafness_ns;
	for (const bool is_second : {false, true}) {
		emit_block();
		blocks.back().must_complete = true;
		blocks.back().must_be_whole = is_second;
	}
	deliver(tally);
	for (const Block &block : blocks)
		require(block.completed || !block.must_complete, "the sender is not heard");
	require(ring.guards_intact() && sink.guards_intact(), "guard bytes changed");
	require(qp->lost_packets <= has_arrived.size() + nb_skipped,
		"the QP counts more lost than was sent");
	add_counters(host, tally);
}

} // namespace

void
run_blocks(uint64_t seed, Tally &tally)
{
	BlocksRun(seed).run(tally);
}

} // namespace sim
