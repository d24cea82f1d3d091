/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_TRAFFIC_H
#define TEST_TRANSPORT_SIM_TRAFFIC_H

/* Connections with default attributes that always have 64 KiB messages to move. */

#include <optional>

#include "network.h"

namespace sim {

struct Flow {
	Qp &qp; /* The one that posts. */
	rte_rdma_send_wr wr;
	uint32_t depth;
};

/* A flow with TCP's CUBIC (RFC 9438), whose frames only take their turn in a link's queue. */
class Cubic {
public:
	explicit Cubic(Link &link);
	void step(uint64_t now_ns);

private:
	void take_answer(bool was_lost, uint64_t now_ns);

	Link &link;
	std::deque<std::pair<uint64_t, bool>>
		answers; /* When each comes, and whether it is a loss. */
	double window = 10, reno_window = 0, window_at_loss = 0;
	uint64_t lost_at_ns = 0;
	size_t nb_sent_before_loss = 0;
};

struct Outcome {
	double share; /* Of the link, by the frames that were of use. */
	double jain;
	double least; /* The slowest flow's part of all that was moved. */
	double resent; /* The part of the frames with data that was of no use. */
	uint64_t nb_overflows;
	uint64_t longest_queue;
};

class Traffic {
public:
	/* The applications look at their CQs once in a step. */
	Traffic(Network &network, uint64_t step_ns);

	/* A read is posted at the receiver, so the data goes the same way. */
	Flow &add(Host &sender, Host &receiver, rte_rdma_opcode opcode, uint32_t depth);

	/* These throw if a QP fails. */
	void run_for(uint64_t duration_ns);
	Outcome measure(const Link &bottleneck, uint64_t duration_ns);

	std::deque<Flow> flows;
	std::optional<Cubic> rival;

private:
	void step();

	Network &network;
	uint64_t step_ns;
	std::deque<Buffer> buffers;
};

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_TRAFFIC_H */
