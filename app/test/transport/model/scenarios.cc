/* SPDX-License-Identifier: BSD-3-Clause */

#include "scenarios.h"

namespace sim {

Faults
draw_faults(Random &random)
{
	Faults faults;

	faults.loss = random.pick({0.0, 0.01, 0.05, 0.1, 0.3});
	faults.loss_after_loss = random.pick({0.0, 0.0, 0.7});
	faults.duplication = random.pick({0.0, 0.02, 0.2});
	faults.reordering = random.pick({0.0, 0.02, 0.2});
	faults.corruption = random.pick({0.0, 0.02});
	faults.marking = random.pick({0.0, 0.0, 0.01, 0.3});
	faults.max_lateness_ns = random.pick({1 * us, 20 * us, 500 * us, 5 * ms});
	return faults;
}

uint32_t
draw_mtu(Random &random)
{
	return ROCE_MIN_MTU << random.between(0, 4);
}

/* Most runs cross the wrap. */
uint32_t
draw_psn(Random &random)
{
	return ROCE_24_BITS - random.between(0, random.pick({10U, 100U, 1000U, ROCE_24_BITS}));
}

Host &
draw_host(Random &random, Network &network)
{
	Host &host = network.add_host();
	Link &link = network.link_to(host);

	host.rx_burst = random.pick({1, 4, 32, 256});
	host.tx_burst = random.pick({1, 2, 7, 32, 64});
	host.poll_gap_ns = random.between(100, 2000);
	host.takes_runs = random.chance(0.5);
	host.is_lossless = random.chance(0.3);
	host.resize_stash(random.pick({1, 4, 32, 512, 512}));
	/* At the usual floor, one packet would take longer than the timeouts of these runs. */
	host.congestion.min_mbps = 500;
	link.delay_ns = random.pick({500, 5000, 50000});
	link.gbit_per_s = random.pick({25, 100});
	return host;
}

void
add_counters(const Host &host, Tally &tally)
{
#define ADD_COUNTER(name) {#name, host.counters.name},
	const std::pair<const char *, uint64_t> values[] = {ROCE_COUNTERS(ADD_COUNTER)};
#undef ADD_COUNTER

	for (const auto &[name, value] : values) {
		if (value != 0)
			tally[name] += value;
	}
}

} // namespace sim
