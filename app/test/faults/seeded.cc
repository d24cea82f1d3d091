/* SPDX-License-Identifier: BSD-3-Clause */

/* DPDK_RDMA_SEEDS=FIRST-LAST runs other seeds than the usual ones; a single one is traced. */

#include <cstdlib>
#include <iostream>

#include <gtest/gtest.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "sessions.h"

using namespace sim;

using Scenario = std::function<void(uint64_t seed, Tally &tally)>;

static uint64_t current_seed;

/* `reached` names what the usual seeds must have counted, or the scenario has gone soft. */
static void
run_seeds(uint64_t nb_usual_seeds, const Scenario &scenario,
	  const std::vector<std::string> &reached)
{
	const char *chosen = getenv("DPDK_RDMA_SEEDS");
	uint64_t first = 1, last = nb_usual_seeds;
	Tally tally;

	if (chosen != nullptr) {
		char *rest;

		first = last = strtoull(chosen, &rest, 10);
		if (*rest == '-')
			last = strtoull(rest + 1, &rest, 10);
		ASSERT_TRUE(rest != chosen && *rest == '\0' && first <= last)
			<< "DPDK_RDMA_SEEDS must be FIRST or FIRST-LAST";
		Network::trace = first == last ? &std::cout : nullptr;
	}
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_set_death_callback(
		[] { std::cerr << "last run: DPDK_RDMA_SEEDS=" << current_seed << "\n"; });
#endif
	for (current_seed = first; current_seed <= last; current_seed++)
		ASSERT_NO_THROW(scenario(current_seed, tally))
			<< "with DPDK_RDMA_SEEDS=" << current_seed;
	if (chosen != nullptr) {
		for (const auto &[name, count] : tally)
			std::cout << name << " " << count << "\n";
		return;
	}
	for (const std::string &name : reached)
		EXPECT_NE(tally[name], 0U) << name;
}

static Scenario
reliable(Mishap mishap)
{
	return [=](uint64_t seed, Tally &tally) {
		run_reliable(seed, mishap,
			     seed % 3 == 0 ? Peers::one_goes_back_n : Peers::all_report, tally);
	};
}

static Scenario
between(Peers peers)
{
	return [=](uint64_t seed, Tally &tally) { run_reliable(seed, Mishap::none, peers, tally); };
}

static Scenario
unreliable(rte_rdma_qp_type type)
{
	return [=](uint64_t seed, Tally &tally) { run_unreliable(seed, type, tally); };
}

TEST(Seeded, RcDoesEveryRequestOnceAndInOrder)
{
	run_seeds(800, between(Peers::all_report),
		  {"succeeded", "timeouts", "early_retries", "lost_responses", "rx_duplicates",
		   "rx_sequence_naks", "rx_rnr_naks", "cq_overruns", "drop_bad_icrc",
		   "drop_stale_response", "rate_cuts", "rx_early", "rx_reports"});
}

TEST(Seeded, RcDoesSoWithAPeerThatGoesBackN)
{
	run_seeds(400, between(Peers::one_goes_back_n),
		  {"succeeded", "timeouts", "lost_responses", "rx_sequence_naks", "rx_early"});
}

TEST(Seeded, RcOutlastsAnOutage)
{
	run_seeds(200, reliable(Mishap::outage), {"succeeded", "timeouts"});
}

TEST(Seeded, RcFailsCleanlyInAPartition)
{
	run_seeds(200, reliable(Mishap::partition), {"succeeded", "failed"});
}

TEST(Seeded, RcStopsAtARevokedKey)
{
	run_seeds(300, reliable(Mishap::revoked_key), {"succeeded", "failed", "rx_fatal_naks"});
}

TEST(Seeded, RcFailsCleanlyWhenOneEndStops)
{
	run_seeds(200, reliable(Mishap::stopped_qp), {"succeeded", "failed", "drop_qp_state"});
}

TEST(Seeded, CallsThroughTheCmEndCleanlyAcrossRestartsAndPartitions)
{
	run_seeds(1000, run_sessions,
		  {"calls_succeeded", "calls_failed", "restarts", "partitions", "cm_stale"});
}

TEST(Seeded, UcDeliversWholeMessagesAndCountsTheRest)
{
	run_seeds(300, unreliable(RTE_RDMA_QP_UC),
		  {"delivered", "uc_lost_packets", "uc_lost_messages", "drop_out_of_sequence"});
}

TEST(Seeded, UcNeverPassesAHoleForWhole)
{
	run_seeds(2000, run_blocks,
		  {"whole_blocks", "blocks_with_gaps", "uc_lost_packets", "uc_sequence_jumps",
		   "rx_duplicates", "drop_access_denied", "drop_no_receive"});
}

TEST(Seeded, UdDeliversWholeDatagrams)
{
	run_seeds(100, unreliable(RTE_RDMA_QP_UD), {"delivered", "drop_bad_icrc"});
}

TEST(Seeded, TheSameSeedGivesTheSameRun)
{
	Tally once, again, other;

	for (uint64_t seed = 1; seed <= 5; seed++) {
		run_reliable(seed, Mishap::none, Peers::all_report, once);
		run_reliable(seed, Mishap::none, Peers::all_report, again);
		run_reliable(seed + 5, Mishap::none, Peers::all_report, other);
	}
	EXPECT_EQ(once, again);
	EXPECT_NE(once, other);
}
