/* SPDX-License-Identifier: BSD-3-Clause */

/* Causes that take a gateway, a port with a link or a scripted peer. */

#include <rte_pmd_rdma_roce.h>

#include "fixture.h"

namespace rdma_test {

class Explanations : public PortTest {
protected:
	rte_rdma_qp *connect_to(const rte_rdma_path &path) const
	{
		return connect(side, path, {},
			       {.mask = RTE_RDMA_QP_ATTR_RETRY_COUNT,
				.timeout_us = 1000,
				.retry_count = 1});
	}

	void expect_failure(rte_rdma_qp *qp, const std::string &phrase)
	{
		char text[RTE_RDMA_EXPLANATION_SIZE];

		send_empty(qp);
		poll_until(
			[&] {
				peer->collect();
				return query(qp).state == RTE_RDMA_QP_ERR;
			},
			"a failure");
		EXPECT_EQ(rte_rdma_qp_explain(qp, text, sizeof(text)), RTE_RDMA_RETRY_EXCEEDED);
		EXPECT_NE(strstr(text, phrase.c_str()), nullptr) << text;
		peer->discard();
	}
};

TEST_F(Explanations, AddressBehindAGatewayIsNotProven)
{
	make_ring();
	open("gateway=" + format_addr(host(IPV4, 2).addr));
	peer->impersonate(host(IPV4, 2));

	rte_rdma_qp *qp = connect_to(path_to(host(IPV4, 9, 1)));

	expect_failure(qp, "cause: the peer's address is wrong, or a route");
}

TEST_F(Explanations, MacAddressByHand)
{
	make_ring();
	open();
	expect_failure(connect_to(fixed_path_to(them)), "cause: the MAC address or");
}

TEST_F(Explanations, LinkDown)
{
	make_mock({.link_down = true});
	open("link_wait_ms=100");
	expect_failure(connect_to(fixed_path_to(them)), "cause: the link is down");
}

TEST_F(Explanations, OurOwnPortIsOverrun)
{
	char text[RTE_RDMA_EXPLANATION_SIZE];

	make_mock();
	open();

	rte_rdma_qp *qp = connect(side, fixed_path_to(them), {}, {.timeout_us = 50000});

	send_empty(qp);
	poll_until(
		[&] {
			__atomic_fetch_add(&mock->nb_missed, 1, __ATOMIC_RELAXED);
			peer->discard();
			return query(qp).state == RTE_RDMA_QP_ERR;
		},
		"a failure");
	rte_rdma_qp_explain(qp, text, sizeof(text));
	EXPECT_NE(strstr(text, "cause: this device's port has been dropping"), nullptr) << text;
}

TEST_F(Explanations, AddressRemoved)
{
	make_ring();
	open();

	rte_rdma_qp *qp = connect_to(fixed_path_to(them));

	MUST(rte_rdma_gid_remove(side.dev_id, 0));
	expect_failure(qp, "cause: the QP's own address has been removed");
}

TEST_F(Explanations, InjectedLossIsNotTheQpNumbersFault)
{
	make_ring();
	open();
	MUST(rte_pmd_rdma_roce_loss_set(side.dev_id, 1, 0));
	expect_failure(connect_to(fixed_path_to(them)), "cause: this device has been told to drop");
}

TEST_F(Explanations, PeerOnAWorkerThatIsNotPolled)
{
	const rte_rdma_qp_attr hasty = {
		.mask = RTE_RDMA_QP_ATTR_RETRY_COUNT, .timeout_us = 1000, .retry_count = 2};

	make_ring();
	open();

	const Side idle = open_side(side.dev_id);
	const Pair first = establish({make_qp(side), make_qp(idle)}, hasty);
	const Pair second = establish({make_qp(side), make_qp(idle)}, hasty);
	const Pair flood = establish(
		{make_qp(side, {.type = RTE_RDMA_QP_UC}), make_qp(idle, {.type = RTE_RDMA_QP_UC})});
	const Buffer &source = buffer(8 << 20);

	forget(idle.worker);
	expect_failure(
		first.a,
		"cause: the peer's QP is not ready, has another peer, or is not being polled");
	post(flood.a, send_wr(source.at(), source.size()));
	settle();
	expect_failure(second.a, "cause: this device has been dropping frames for a worker");
}

TEST_F(Explanations, UdNamesWhyItDropped)
{
	char text[RTE_RDMA_EXPLANATION_SIZE];

	make_ring();
	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);

	EXPECT_TRUE(ignores("drop_no_receive", incoming(message(qp, 0, RTE_RDMA_QP_UD))));
	EXPECT_EQ(rte_rdma_qp_explain(qp, text, sizeof(text)), RTE_RDMA_SUCCESS);
	EXPECT_NE(
		strstr(text, "may have lost data. drop_no_receive: 1. Likeliest cause: no receive"),
		nullptr)
		<< text;
}

} // namespace rdma_test
