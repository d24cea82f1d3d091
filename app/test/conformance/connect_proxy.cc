/* SPDX-License-Identifier: BSD-3-Clause */

/* Connections for QPs that the application sets up itself, and from a port of its choice. */

#include "connect.h"

namespace rdma_test {

class ConnectProxy : public ConnectionTest {
protected:
	static void set_up_by_terms(rte_rdma_qp *qp, const rte_rdma_conn_info &terms,
				    uint32_t recv_psn)
	{
		const rte_rdma_endpoint peer = {terms.peer_addr, terms.peer_qp_num, recv_psn,
						terms.mtu};
		const rte_rdma_qp_attr attr = {.mask = RTE_RDMA_QP_ATTR_SEND_PSN,
					       .send_psn = terms.send_psn};

		MUST(rte_rdma_qp_establish(qp, &peer, &attr));
	}
};
RUN_ON_TARGETS(ConnectProxy);

TEST_P(ConnectProxy, TermsSetUpOtherQpsAndTheAcceptWaitsForTheConfirmation)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_PROXY | RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS);

	const Pair real = {make_qp(a), make_qp(b)};
	const rte_rdma_qp_attr asked = {
		.mask = RTE_RDMA_QP_ATTR_PATH | RTE_RDMA_QP_ATTR_RECV_PSN | RTE_RDMA_QP_ATTR_MTU |
			RTE_RDMA_QP_ATTR_TIMEOUT | RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC |
			RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC | RTE_RDMA_QP_ATTR_RETRY_COUNT |
			RTE_RDMA_QP_ATTR_RNR_RETRY,
		.path = {.flow_label = 0x12345, .traffic_class = 0x20},
		.recv_psn = 111,
		.mtu = 512,
		.timeout_us = 1073742,
		.max_rd_atomic = 2,
		.max_dest_rd_atomic = 3,
		.retry_count = 4,
		.rnr_retry = 5,
	};
	const rte_rdma_qp_attr granted = {.mask = RTE_RDMA_QP_ATTR_RECV_PSN, .recv_psn = 222};

	listen();

	rte_rdma_conn_conf conf = with_attr(to_listener(), asked);

	conf.proxy_qp_num = rte_rdma_qp_num(real.a);

	const Pair carriers = {call(conf), make_qp(b)};
	rte_rdma_conn *request = next_request(b);
	const rte_rdma_conn_info terms = info_of(request);

	EXPECT_EQ(std::vector<uint32_t>({terms.send_psn, terms.mtu, terms.timeout_us,
					 terms.flow_label, terms.traffic_class, terms.retry_count,
					 terms.rnr_retry, terms.max_rd_atomic,
					 terms.max_dest_rd_atomic, terms.peer_has_srq}),
		  std::vector<uint32_t>({111, 512, 1073742, 0x12345, 0x20, 4, 5, 3, 2, 0}));
	EXPECT_EQ(rte_rdma_confirm(carriers.a), -ENOTCONN);
	set_up_by_terms(real.b, terms, granted.recv_psn);
	conf = with_attr(answer(), granted);
	conf.proxy_qp_num = rte_rdma_qp_num(real.b);
	ASSERT_EQ(rte_rdma_accept(request, carriers.b, &conf), 0);
	ASSERT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, carriers.a));
	EXPECT_TRUE(late_events(b.worker).empty());
	EXPECT_EQ(query(real.a).state, RTE_RDMA_QP_RESET);
	EXPECT_EQ(info_of(carriers.a).mtu, 512U);
	set_up_by_terms(real.a, info_of(carriers.a), asked.recv_psn);
	ASSERT_EQ(rte_rdma_confirm(carriers.a), 0);
	ASSERT_TRUE(reports(b, RTE_RDMA_EVENT_CONNECTED, carriers.b));
	ASSERT_EQ(rte_rdma_disconnect(carriers.a, 0), 0);
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, carriers.b));
	EXPECT_TRUE(carries_both_ways(real));
}

TEST_P(ConnectProxy, ThePeerSeesTheChosenPort)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS);
	listen();

	rte_rdma_conn_conf conf = to_listener();

	conf.local_port = 1234;
	call(conf);

	rte_rdma_conn *request = next_request(b);

	EXPECT_EQ(info_of(request).peer_port, 1234);
	conf = answer();
	conf.local_port = port;
	EXPECT_EQ(rte_rdma_accept(request, make_qp(b), &conf), -EINVAL);
}

TEST_P(ConnectProxy, CapabilitiesAndRangesGovernTheNumbers)
{
	const bool proxies = capable(RTE_RDMA_CAPA_CM_PROXY);

	listen();

	rte_rdma_conn_conf conf = to_listener();

	EXPECT_EQ(rte_rdma_confirm(make_qp(a)), proxies ? -ENOTCONN : -ENOTSUP);
	for (const uint32_t number : {1U, 0xffffffU}) {
		conf.proxy_qp_num = number;
		EXPECT_EQ(rte_rdma_connect(make_qp(a), &conf), -EINVAL);
	}
	conf.proxy_qp_num = 0x123456;
	EXPECT_EQ(rte_rdma_connect(make_qp(a), &conf), proxies ? 0 : -ENOTSUP);
	conf.proxy_qp_num = 0;
	conf.local_port = 1234;
	EXPECT_EQ(rte_rdma_connect(make_qp(a), &conf),
		  capable(RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS) ? 0 : -ENOTSUP);
}

} // namespace rdma_test
