/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_LINK_H
#define TEST_TRANSPORT_SIM_LINK_H

/* The switch port in front of one host: a queue, a wire, and what can go wrong on them. */

#include <map>

#include "memory.h"
#include "random.h"

namespace sim {

/* Probabilities for each frame. */
struct Faults {
	double loss = 0;
	double loss_after_loss = 0; /* Makes bursts. */
	double duplication = 0;
	double reordering = 0;
	double corruption = 0; /* Of one bit, anywhere. */
	double marking = 0; /* As congested, whatever the queue holds. */
	uint32_t max_lateness_ns = 0; /* Of a duplicate, or a frame that is reordered. */
	uint32_t min_lateness_ns = 0;
};

/* In bytes. The odds of a mark rise from 0 at mark_from to top_odds at mark_all, then are 1. */
struct SwitchQueue {
	uint64_t size = UINT64_MAX;
	uint64_t mark_from = UINT64_MAX;
	uint64_t mark_all = UINT64_MAX;
	double top_odds = 0;
};

class Link {
public:
	explicit Link(Random random);

	/* A spared frame suffers no fault but a cut. */
	void carry(Bytes bytes, uint64_t now_ns, bool spared);
	/* UINT64_MAX if the link is empty. */
	uint64_t next_arrival_ns() const;
	Bytes take();
	uint64_t queued_bytes(uint64_t now_ns) const;

	Faults faults;
	SwitchQueue queue;
	uint64_t nb_overflows = 0;
	uint32_t delay_ns = 2000;
	double gbit_per_s = 100;
	bool cut = false;

private:
	double marking_odds(uint64_t now_ns) const;

	Random random;
	std::multimap<uint64_t, Bytes> in_flight;
	uint64_t idle_at_ns = 0;
	bool lost_last = false;
};

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_LINK_H */
