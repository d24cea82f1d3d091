/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_MODEL_SCENARIOS_H
#define TEST_TRANSPORT_MODEL_SCENARIOS_H

/*
 * Whole runs, in which the seed decides the hosts, queues, attributes, requests and faults. Each
 * throws at the first broken promise, and adds to a tally, by which a test sees that its seeds
 * reached what they were meant to.
 */

#include <map>
#include <string>

#include "sim/network.h"

namespace sim {

/* The hosts' counters by name, and "succeeded", "failed" or "delivered" for messages. */
using Tally = std::map<std::string, uint64_t>;

enum class Peers {
	all_report,
	one_goes_back_n
};

/* What happens to one RC connection in mid-run. The others must not notice. */
enum class Mishap {
	none,
	outage, /* All frames to one end are lost for less time than the retries last. */
	partition, /* The same, for good. */
	revoked_key,
	stopped_qp, /* The application moves one end to ERR. */
};

void run_reliable(uint64_t seed, Mishap mishap, Peers peers, Tally &tally);
void run_unreliable(uint64_t seed, rte_rdma_qp_type type, Tally &tally);
void run_blocks(uint64_t seed, Tally &tally);

/* What the scenarios share. */
Faults draw_faults(Random &random);
uint32_t draw_mtu(Random &random);
uint32_t draw_psn(Random &random);
Host &draw_host(Random &random, Network &network);
void add_counters(const Host &host, Tally &tally);

} // namespace sim

#endif /* TEST_TRANSPORT_MODEL_SCENARIOS_H */
