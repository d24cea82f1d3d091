/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_FIXTURE_H
#define TEST_PORT_FIXTURE_H

/* One software device, with a scripted peer at the other end of its port. */

#include <cerrno>

#include "discovery.h"
#include "mock_port.h"
#include "peer.h"
#include "support/fixture.h"

namespace rdma_test {

using namespace std::chrono_literals;

constexpr char DEVICE[] = "rdma_roce0";
constexpr uint32_t PEER_QP = 0x123456;
constexpr uint32_t PEER_PSN = 0x654321; /* The first that the peer sends. */
constexpr uint32_t OUR_PSN = 0x0abcde;
constexpr uint32_t QKEY = 0x01234567;

enum Family {
	IPV4,
	IPV6
};

/* Host number `number` of network 0, which the device is on as host 1, or of another network. */
Host host(Family family, uint16_t number, uint8_t network = 0);

/* The host's MAC address is to be resolved, or is given. */
rte_rdma_path path_to(const Host &host);
rte_rdma_path fixed_path_to(const Host &host);

/* The probe fails, and the driver logs one line, which contains `reason`. */
testing::AssertionResult refuses(const std::string &name, const std::string &args,
				 const std::string &reason);

/* Afterwards the case fails if DPDK memory or an mbuf has leaked, or the mock was misused. */
class PortTest : public testing::Test {
public:
	static void SetUpTestSuite();

protected:
	void SetUp() override;
	void TearDown() override;

	/* Make a port, which `port_name` then names, and the peer. */
	void make_ring(uint16_t queues = 1);
	void make_mock(const mock_conf &conf = {});
	/* Plug the device into it, with an address of each family, and open `side`. */
	void open(const std::string &args = "");
	void close();
	/* Undo all of the above. */
	void dismantle();

	/* These set a QP up towards PEER_QP, or to take QKEY. RC never times out. */
	rte_rdma_qp *connect(const Side &on, const rte_rdma_path &path, rte_rdma_qp_conf conf = {},
			     rte_rdma_qp_attr attr = {}) const;
	rte_rdma_qp *connect(rte_rdma_qp_type type = RTE_RDMA_QP_RC, uint32_t flags = 0) const;

	/* A frame from `them` to `us`. */
	Frame incoming(const Packet &packet) const;

	/* The peer's message number `index` to a QP of any type. It holds message_data(index). */
	static Packet message(const rte_rdma_qp *qp, uint32_t index = 0,
			      rte_rdma_qp_type type = RTE_RDMA_QP_RC);
	static Bytes message_data(uint32_t index);

	/* Post a receive, have `send` send to it, and see that it gets message_data(index). */
	testing::AssertionResult delivers(const Side &on, rte_rdma_qp *qp, uint32_t index,
					  const std::function<void()> &send);
	testing::AssertionResult delivers(rte_rdma_qp *qp, const Frame &frame, uint32_t index = 0);

	/* The frame adds one to that counter and to no other drop counter. */
	testing::AssertionResult drops(const std::string &counter_name, const Bytes &bytes);
	testing::AssertionResult drops(const std::string &counter_name, const Frame &frame);
	/* The same, and it gets neither an answer nor a completion. */
	template <typename Input>
	testing::AssertionResult ignores(const std::string &counter_name, const Input &input)
	{
		const testing::AssertionResult result = drops(counter_name, input);

		return result ? is_quiet() : result;
	}
	testing::AssertionResult is_quiet();

	/* Post an empty, unsignalled send. */
	static void send_empty(rte_rdma_qp *qp);
	/* A signalled, empty datagram to PEER_QP. */
	rte_rdma_send_wr datagram(const rte_rdma_path &path) const;

	bool link_is_up() const;
	uint64_t counter(const std::string &name) const;
	void await_counter(const std::string &name, uint64_t value) const;

	/* Buffers outlive the device. */
	Buffer &buffer(size_t size);

	Family family = IPV4;
	std::string port_name;
	Side side;
	Host us{};
	Host them{};
	std::optional<Link> link;
	std::optional<mock_port> mock;
	std::optional<Peer> peer;

private:
	size_t heap_at_start_ = 0;
	std::deque<Buffer> buffers_;
};

/* A ring port, and a case for each IP version. */
class FamilyTest : public PortTest, public testing::WithParamInterface<Family> {
protected:
	void SetUp() override;
};

std::string family_name(const testing::TestParamInfo<Family> &info);

} // namespace rdma_test

#define RUN_ON_FAMILIES(suite) \
	INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(rdma_test::IPV4, rdma_test::IPV6), \
				 rdma_test::family_name)

#endif /* TEST_PORT_FIXTURE_H */
