/* SPDX-License-Identifier: BSD-3-Clause */

/* The device on net_tap, with Linux as its peer, in a network namespace made for each case. */

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include <rte_dev.h>

#include "command.h"
#include "dozing.h"
#include "fixture.h"

namespace rdma_test {

static constexpr char PORT[] = "net_tap0";

class Tap : public PortTest, public testing::WithParamInterface<Family> {
protected:
	void SetUp() override
	{
		const char *ci = getenv("CI");

		PortTest::SetUp();
		family = GetParam();
		home_ = ::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
		/* Only this thread moves, with the sockets and processes that it makes. */
		if (access("/dev/net/tun", R_OK | W_OK) != 0 || unshare(CLONE_NEWNET) != 0) {
			ASSERT_STRNE(ci, "true") << "CI must be able to make a TAP interface";
			GTEST_SKIP() << "needs /dev/net/tun and the right to make a namespace";
		}
		MUST(rte_eal_hotplug_add("vdev", PORT, "iface=tap0"));
		port_name = PORT;
		/* The port's own MAC address is that of Linux's end. */
		open("mac=02:aa:00:00:00:01");
		output_of("ip link set tap0 down addrgenmode none && ip link set tap0 up && "
			  "ip address add " +
			  format_addr(them.addr) +
			  (family == IPV4 ? "/16 dev tap0" : "/64 dev tap0 nodad"));
		open_socket();
	}

	void TearDown() override
	{
		::close(socket_);
		close();
		if (!port_name.empty()) {
			EXPECT_EQ(unplug(PORT), 0);
			free_lingering_pools();
		}
		if (!IsSkipped()) {
			EXPECT_EQ(setns(home_, CLONE_NEWNET), 0);
		}
		::close(home_);
		PortTest::TearDown();
	}

	static sockaddr_in6 roce_port_of(const rte_rdma_addr &addr)
	{
		sockaddr_in6 name = {.sin6_family = AF_INET6, .sin6_port = htons(ROCE_PORT)};

		std::copy_n(addr.bytes, sizeof(addr.bytes), name.sin6_addr.s6_addr);
		return name;
	}

	void open_socket()
	{
		const sockaddr_in6 name = roce_port_of({});

		socket_ = socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		ASSERT_EQ(bind(socket_, reinterpret_cast<const sockaddr *>(&name), sizeof(name)),
			  0);
	}

	/* Linux writes the IP and UDP headers, so the ICRC is wrong. */
	void send_from_linux(const Packet &packet) const
	{
		const sockaddr_in6 name = roce_port_of(us.addr);
		const Bytes bytes = tail(incoming(packet).payload, 8);

		ASSERT_EQ(sendto(socket_, bytes.data(), bytes.size(), 0,
				 reinterpret_cast<const sockaddr *>(&name), sizeof(name)),
			  static_cast<ssize_t>(bytes.size()));
	}

	std::string ping() const
	{
		const Lent sleeping(side.worker, Lent::SLEEPS);

		return output_of("ping -n -c 3 -i 0.01 -w 30 -s 1001 " + format_addr(us.addr));
	}

private:
	int home_ = -1;
	int socket_ = -1;
};
RUN_ON_FAMILIES(Tap);

TEST_P(Tap, AnswersLinuxsPingFromItsSleep)
{
	const std::string report = ping();

	EXPECT_EQ(report.find("wrong data"), std::string::npos) << report;
	EXPECT_EQ(report.find("BAD"), std::string::npos) << report;
	EXPECT_GE(counter("echo_replies"), 3U);
	EXPECT_NE(output_of("ip neighbour").find("lladdr 02:aa:00:00:00:01 REACHABLE"),
		  std::string::npos);
}

TEST_P(Tap, GetsItsQuestionAnsweredByLinux)
{
	EXPECT_EQ(perform(connect(RTE_RDMA_QP_UD), side.cq, datagram(path_to(them))),
		  RTE_RDMA_SUCCESS);
	EXPECT_GE(counter("neighbour_probes"), 1U);
	EXPECT_EQ(counter("drop_no_neighbour"), 0U);
}

TEST_P(Tap, WakesTheWorkerByInterrupt)
{
	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD, RTE_RDMA_QP_F_SKIP_ICRC);
	const Buffer &sink = buffer(100);

	ping();
	/* The set-up took the link down and up, and a worker with an event does not sleep. */
	poll_until(
		[&] {
			MUST(rte_rdma_info_get(side.dev_id, &side.info));
			return side.info.link_up != 0;
		},
		"the link");
	late_events(side.worker);
	/* Linux sends a few frames of its own, each of which starts the naps short again. */
	poll_until([&] { return count_sleeps(side.worker, 300ms) < 35; }, "long sleeps");
	for (uint32_t index = 0; index < 3; index++) {
		post(qp, recv_wr(sink.at(), sink.size()));
		count_sleeps(side.worker, 30ms);
		put_to_sleep(side.worker);
		send_from_linux(message(qp, index, RTE_RDMA_QP_UD));
		EXPECT_TRUE(is_woken(side.worker));
		EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
		EXPECT_TRUE(has_pattern(sink.at(RTE_RDMA_GRH_SIZE), message_data(0).size(), index));
	}
}

} // namespace rdma_test
