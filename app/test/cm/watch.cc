/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding out that the peer of an established connection has gone. */

#include "script.h"

namespace cm_test {

constexpr uint64_t PEER_TIMEOUT = 60 * SECOND;

/* The parameter is the seed, and its lowest bit is the role. */
class Watch : public Scripted, public testing::WithParamInterface<uint32_t> {
protected:
	Watch() : Scripted({.seed = GetParam()})
	{
	}

	Conn *watched(uint32_t peer_timeout_ms = PEER_TIMEOUT / MS)
	{
		const bool is_passive = GetParam() % 2 != 0;
		const Offer offer = {.peer_timeout_ms = peer_timeout_ms};
		Conn *conn = is_passive ? replied(offer) : calling(offer);

		give(is_passive ? about(conn, ROCE_CM_RTU) : rep(conn));
		conn->outcomes.clear();
		node.sent.clear();
		return conn;
	}

	void run_to_next_probe(const Conn *conn)
	{
		const size_t nb_probes = conn->probed_at_ns.size();

		while (conn->probed_at_ns.size() == nb_probes && conn->outcomes.empty())
			node.run_until(node.next_timer_ns());
	}
};
INSTANTIATE_TEST_SUITE_P(, Watch, testing::Range(1U, 7U));

TEST_P(Watch, SilentPeerIsFoundWithinTheTimeoutAndTold)
{
	const Conn *conn = watched();

	node.pass(PEER_TIMEOUT);
	EXPECT_EQ(conn->outcomes, Outcomes{cut_off(ETIMEDOUT)});
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_ERR);
	EXPECT_EQ(node.counters.dead_peers, 1U);
	node.pass(PEER_TIMEOUT);
	EXPECT_GT(node.sent.size(), 1U);
	EXPECT_TRUE(all_same(node.sent, ROCE_CM_DREQ));
	EXPECT_EQ(conn->outcomes.size(), 1U);
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_P(Watch, TimeoutCountsFromThePeersLastPacket)
{
	Conn *conn = watched();

	for (int i = 0; i < 100; i++) {
		node.pass(PEER_TIMEOUT / 5);
		conn->qp_heard_at_ns = node.now_ns;
	}
	EXPECT_TRUE(conn->probed_at_ns.empty());
	node.pass(PEER_TIMEOUT);
	EXPECT_EQ(conn->outcomes, Outcomes{cut_off(ETIMEDOUT)});
}

/* The pause begins at the worst moment, and all that is sent meanwhile is lost. */
TEST_P(Watch, PeerThatPausesForAThirdOfTheTimeoutIsSafe)
{
	Conn *conn = watched();

	for (int i = 0; i < 50; i++) {
		run_to_next_probe(conn);
		node.pass(PEER_TIMEOUT / 3);
		run_to_next_probe(conn);
		ASSERT_EQ(conn->outcomes, Outcomes{});
		conn->qp_heard_at_ns = node.now_ns;
	}
}

TEST_P(Watch, OurOwnPauseIsNotHeldAgainstThePeer)
{
	Conn *conn = watched();

	run_to_next_probe(conn);
	node.now_ns += 100 * PEER_TIMEOUT;
	node.pass(PEER_TIMEOUT / 4);
	EXPECT_EQ(conn->outcomes, Outcomes{});
	EXPECT_GT(conn->probed_at_ns.size(), 1U);
}

TEST_P(Watch, ProbeThatCannotLeaveIsNotHeldAgainstThePeer)
{
	const Conn *conn = watched(1000);

	node.can_probe = false;
	node.pass(10 * SECOND);
	EXPECT_EQ(conn->outcomes, Outcomes{});
	node.can_probe = true;
	node.pass(SECOND);
	EXPECT_EQ(conn->probed_at_ns.size(), 7U);
	EXPECT_EQ(conn->outcomes, Outcomes{cut_off(ETIMEDOUT)});
}

TEST_P(Watch, TurnedOffItNeedsNoTimer)
{
	const Conn *conn = watched(RTE_RDMA_PEER_TIMEOUT_NEVER);

	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
	EXPECT_EQ(conn->state, ROCE_CM_ESTABLISHED);
}

TEST_P(Watch, ProofEndsItAtOnceAndOnlyOnce)
{
	Conn *conn = watched();

	roce_cm_lose_peer(&node, conn, -ENODEV, node.now_ns);
	roce_cm_lose_peer(&node, conn, -ETIMEDOUT, node.now_ns);
	node.pass(0);
	EXPECT_EQ(conn->outcomes, Outcomes{cut_off(ENODEV)});
	give(dreq(conn));
	EXPECT_EQ(conn->state, ROCE_CM_TIME_WAIT);
	EXPECT_EQ(conn->outcomes.size(), 1U);
}

TEST_P(Watch, ReleasedWhileItTellsThePeerItFreesItsSlot)
{
	Conn *conn = watched();

	while (conn->outcomes.empty())
		node.run_until(node.next_timer_ns());
	node.release(conn);
	node.pass(PEER_TIMEOUT);
	EXPECT_EQ(node.nb_spare, node.nb_slots);
}

} // namespace cm_test
