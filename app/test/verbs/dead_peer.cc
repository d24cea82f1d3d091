/* SPDX-License-Identifier: BSD-3-Clause */

/* Soft-RoCE probes the software driver, across a veth pair. A worker that nobody polls is silent.
 */

#include "guest.h"

#include <rte_dev.h>

namespace rdma_test {

/* A third of it must outlast the stalls of an emulated guest. */
constexpr uint32_t PEER_TIMEOUT_MS = 6000;
constexpr std::chrono::milliseconds A_THIRD(PEER_TIMEOUT_MS / 3);

class Probe : public ConnectionTest {
protected:
	void SetUp() override
	{
		/* It outlives the case, as `spare` does. */
		if (access("/sys/class/infiniband/near", F_OK) != 0)
			shell("ip link add near0 type veth peer name far0\n"
			      "ip address add 203.0.113.1/24 dev near0\n"
			      "ip link set near0 up; ip link set far0 up\n"
			      "rdma link add near type rxe netdev near0");
		ConnectionTest::SetUp();
	}

	Pair join_watched(const rte_rdma_qp_attr &attr_a, uint32_t peer_timeout_ms_b)
	{
		const Pair pair = {make_qp(a), make_qp(b)};

		listen();

		rte_rdma_conn_conf conf_a = with_attr(to_listener(), attr_a);
		rte_rdma_conn_conf conf_b = answer();

		conf_a.peer_timeout_ms = PEER_TIMEOUT_MS;
		conf_b.peer_timeout_ms = peer_timeout_ms_b;
		MUST(rte_rdma_connect(pair.a, &conf_a));
		MUST(rte_rdma_accept(next_request(b), pair.b, &conf_b));
		EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, pair.a));
		EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_CONNECTED, pair.b));
		return pair;
	}
};

class ProbeOfSoftware : public Probe {
protected:
	void SetUp() override
	{
		Probe::SetUp();
		MUST(rte_eal_hotplug_add("vdev", "net_af_packet0", "iface=far0"));
		b = open_side(plug("rdma_roce0", "port=net_af_packet0,ip=203.0.113.2/24"));
	}

	void TearDown() override
	{
		forget(b.worker);
		unplug("rdma_roce0");
		unplug("net_af_packet0");
		free_lingering_pools();
		Probe::TearDown();
	}
};

static const Target near = {"near", {{VDEV, "ibdev=near"}}, 0};

INSTANTIATE_TEST_SUITE_P(, Probe, testing::Values(near), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, ProbeOfSoftware, testing::Values(near),
			 testing::PrintToStringParamName());

TEST_P(ProbeOfSoftware, SparesItInAPauseAndFindsItFrozen)
{
	const Pair pair = join_watched({}, RTE_RDMA_PEER_TIMEOUT_NEVER);

	/* The probe is then due as the pause starts, which outlasts the usual retries. */
	std::this_thread::sleep_for(A_THIRD);
	let_go(b.worker);
	EXPECT_EQ(rte_rdma_worker_wait(a.worker, A_THIRD.count() / 2), -ETIMEDOUT);
	hold(b.worker);
	EXPECT_TRUE(carries_both_ways(pair));

	let_go(b.worker);
	ASSERT_EQ(rte_rdma_worker_wait(a.worker, LONG_MS), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a, -ETIMEDOUT));
	EXPECT_EQ(query(pair.a).state, RTE_RDMA_QP_ERR);
	EXPECT_TRUE(late_completions(a.cq).empty());
	hold(b.worker);
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
}

TEST_P(Probe, IsAnsweredBySoftRoceAndSparesAQpThatDeniesWrites)
{
	const Pair pair = join_watched({.mask = RTE_RDMA_QP_ATTR_ACCESS}, PEER_TIMEOUT_MS);

	poll_for(3 * A_THIRD);
	EXPECT_TRUE(late_events(a.worker).empty());
	EXPECT_TRUE(late_events(b.worker).empty());
	EXPECT_TRUE(carries_both_ways(pair));
}

} // namespace rdma_test
