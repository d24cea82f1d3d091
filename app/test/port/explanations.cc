/* SPDX-License-Identifier: BSD-3-Clause */

/* Causes of "retries exceeded" that take a gateway or a port with a link. */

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
	open();
	expect_failure(connect_to(fixed_path_to(them)), "cause: the link is down");
}

TEST_F(Explanations, AddressRemoved)
{
	make_ring();
	open();

	rte_rdma_qp *qp = connect_to(fixed_path_to(them));

	MUST(rte_rdma_gid_remove(side.dev_id, 0));
	expect_failure(qp, "cause: the QP's own address has been removed");
}

} // namespace rdma_test
