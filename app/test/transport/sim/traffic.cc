/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>
#include <cmath>
#include <iostream>

#include "require.h"
#include "traffic.h"

namespace sim {

constexpr uint32_t message_size = 64 << 10;
constexpr uint32_t data_frame_size = 1024 + 58;

Cubic::Cubic(Link &link) : link(link)
{
}

void
Cubic::take_answer(bool was_lost, uint64_t now_ns)
{
	const bool is_recovering = nb_sent_before_loss != 0;

	nb_sent_before_loss -= is_recovering ? 1 : 0;
	if (is_recovering)
		return;
	if (was_lost) {
		window_at_loss = window;
		reno_window = window = std::max(window * 0.7, 2.0);
		lost_at_ns = now_ns;
		nb_sent_before_loss = answers.size();
	} else if (lost_at_ns == 0) {
		window++;
	} else {
		const double past_plateau = static_cast<double>(now_ns - lost_at_ns) / 1e9 -
					    std::cbrt(window_at_loss * 0.3 / 0.4);

		reno_window += 0.53 / window;
		window = std::max(reno_window, window_at_loss + 0.4 * std::pow(past_plateau, 3));
	}
}

void
Cubic::step(uint64_t now_ns)
{
	while (!answers.empty() && answers.front().first <= now_ns) {
		const bool was_lost = answers.front().second;

		answers.pop_front();
		take_answer(was_lost, now_ns);
	}
	while (static_cast<double>(answers.size()) < window) {
		const uint64_t nb_overflows = link.nb_overflows;

		link.carry(Bytes(1514), now_ns, true);

		const auto wait_ns = static_cast<uint64_t>(
			static_cast<double>(link.queued_bytes(now_ns) * 8) / link.gbit_per_s);

		answers.emplace_back(now_ns + wait_ns + 2 * uint64_t{link.delay_ns},
				     link.nb_overflows != nb_overflows);
	}
}

Traffic::Traffic(Network &network, uint64_t step_ns) : network(network), step_ns(step_ns)
{
}

Flow &
Traffic::add(Host &sender, Host &receiver, rte_rdma_opcode opcode, uint32_t depth)
{
	Buffer &source = buffers.emplace_back(message_size).fill(noise());
	Buffer &target = buffers.emplace_back(message_size);
	Qp &far = sender.add_qp();
	Qp &near = receiver.add_qp();
	rte_rdma_qp_attr attr = default_attr();

	attr.mask = 0;
	connect(far, near, attr);
	source.expose(sender.keys);
	target.expose(receiver.keys);
	if (opcode == RTE_RDMA_OP_WRITE)
		flows.push_back({far, aimed(source.request(opcode, 0), target), depth});
	else
		flows.push_back({near, aimed(target.request(opcode, 0), source), depth});
	return flows.back();
}

void
Traffic::step()
{
	for (Flow &flow : flows) {
		if (roce_cq_count(flow.qp.send_cq) != 0) {
			for (const rte_rdma_completion &completion : flow.qp.poll())
				require(completion.status == RTE_RDMA_SUCCESS, "a QP failed");
		}
		while (roce_sq_count(&flow.qp.sq) < flow.depth)
			flow.qp.post(flow.wr);
	}
	if (rival)
		rival->step(network.now_ns);
	network.run_for(step_ns);
}

void
Traffic::run_for(uint64_t duration_ns)
{
	for (const uint64_t end_ns = network.now_ns + duration_ns; network.now_ns < end_ns;)
		step();
}

Outcome
Traffic::measure(const Link &bottleneck, uint64_t duration_ns)
{
	const uint64_t overflows_before = bottleneck.nb_overflows;
	double sum = 0, squares = 0, least = UINT32_MAX, nb_frames = 0, nb_again = 0;
	std::map<const Qp *, uint32_t> next_psns;
	std::vector<uint32_t> starts;
	Outcome outcome{};

	for (const Flow &flow : flows)
		starts.push_back(flow.qp.requester.acked_seq);
	const auto tap = std::exchange(network.tap, [&](const Frame &frame) {
		if (frame.header.length == 1024) {
			uint32_t &next =
				next_psns.try_emplace(frame.sender, frame.header.psn).first->second;

			nb_frames++;
			if (static_cast<int32_t>((frame.header.psn - next) << 8) < 0)
				nb_again++;
			else
				next = frame.header.psn + 1;
		}
		return Fate::carried;
	});
	for (const uint64_t end_ns = network.now_ns + duration_ns; network.now_ns < end_ns;) {
		step();
		outcome.longest_queue =
			std::max(outcome.longest_queue, bottleneck.queued_bytes(network.now_ns));
	}
	network.tap = tap;
	for (size_t i = 0; i < flows.size(); i++) {
		const double nb_packets = flows[i].qp.requester.acked_seq - starts[i];

		sum += nb_packets;
		squares += nb_packets * nb_packets;
		least = std::min(least, nb_packets);
	}
	outcome.share = sum * data_frame_size * 8 /
			(static_cast<double>(duration_ns) * bottleneck.gbit_per_s);
	outcome.jain = sum * sum / (static_cast<double>(flows.size()) * squares);
	outcome.least = least / sum;
	outcome.resent = nb_again / nb_frames;
	outcome.nb_overflows = bottleneck.nb_overflows - overflows_before;
	std::cout << "share " << outcome.share << ", Jain index " << outcome.jain << ", resent "
		  << outcome.resent << ", " << outcome.nb_overflows
		  << " frames dropped, a queue of up to " << outcome.longest_queue / 1024
		  << " KiB\n";
	return outcome;
}

} // namespace sim
