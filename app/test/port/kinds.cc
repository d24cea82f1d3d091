/* SPDX-License-Identifier: BSD-3-Clause */

/* The MTU on DPDK's virtual ports. The kernel's are on a veth pair, in a namespace for each case.
 */

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <utility>

#include <rte_dev.h>

#include "command.h"
#include "fixture.h"

namespace rdma_test {

class PortKind : public PortTest {
protected:
	/* Some of these ports leave memory behind, so the heap is not checked. */
	void TearDown() override
	{
		dismantle();
		unplug_ports();
	}

	std::string plug_port(const std::string &kind, const std::string &args)
	{
		port_name = ports_.emplace_back(kind + std::to_string(ports_.size()));
		MUST(rte_eal_hotplug_add("vdev", port_name.c_str(), args.c_str()));
		return port_name;
	}

	void unplug_ports()
	{
		close();
		for (const std::string &name : std::exchange(ports_, {}))
			EXPECT_EQ(unplug(name), 0);
		free_lingering_pools();
	}

	testing::AssertionResult refuses_with(const std::string &args, const std::string &reason)
	{
		return refuses(DEVICE, "ip=192.0.2.1/24,port=" + port_name + args, reason);
	}

	uint32_t link_mtu(const std::string &args = "")
	{
		open(args);
		close();
		return side.info.link_mtu;
	}

private:
	std::vector<std::string> ports_;
};

TEST_F(PortKind, MemifKeepsAFrameInOneBuffer)
{
	const std::string socket = "socket=/dpdk-rdma-test-" + std::to_string(getpid());

	plug_port("net_memif", "role=server," + socket);
	EXPECT_EQ(link_mtu(), 4200U);
	unplug_ports();
	plug_port("net_memif", socket);
	EXPECT_TRUE(refuses_with(",mtu=4200", "at most 2030: give the port bsize=8192"));
	EXPECT_EQ(link_mtu("shared=1,mtu=2030"), 2030U);
	unplug_ports();
	plug_port("net_memif", "bsize=1024," + socket);
	EXPECT_EQ(link_mtu("shared=1"), 1006U);
}

class KernelPort : public PortKind {
protected:
	void SetUp() override
	{
		const char *ci = getenv("CI");

		home_ = ::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
		if (unshare(CLONE_NEWNET) != 0) {
			ASSERT_STRNE(ci, "true") << "CI must be able to make a network namespace";
			GTEST_SKIP() << "needs the right to make a network namespace";
		}
		output_of("ip link add v0 type veth peer name v1");
	}

	void TearDown() override
	{
		PortKind::TearDown();
		if (!IsSkipped()) {
			EXPECT_EQ(setns(home_, CLONE_NEWNET), 0);
		}
		::close(home_);
	}

	static void set_mtu(unsigned int mtu)
	{
		for (const std::string end : {"v0", "v1"})
			output_of("ip link set " + end + " mtu " + std::to_string(mtu) + " up");
	}

	/* Full packets cross the pair, between two devices with these arguments. */
	void expect_path_mtu(uint32_t mtu, const std::string &kind, const std::string &port_args,
			     const std::string &args)
	{
		const std::string far_port = plug_port(kind, "iface=v1" + port_args);
		const Side far =
			open_side(plug("rdma_roce1", "ip=10.0.0.2/16,port=" + far_port + args));

		plug_port(kind, "iface=v0" + port_args);
		open(args.empty() ? "" : args.substr(1));

		const Pair pair = establish({make_qp(side), make_qp(far)}, {.timeout_us = 500000});
		const Buffer &source = buffer(3 * mtu).fill(1), &sink = buffer(3 * mtu);

		EXPECT_EQ(query(pair.a).mtu, mtu);
		EXPECT_EQ(perform(pair.a, side.cq,
				  write_wr(source.at(), 3 * mtu, remote(expose(far.pd, sink)))),
			  RTE_RDMA_SUCCESS);
		EXPECT_TRUE(sink.holds(1));
		close();
		EXPECT_EQ(unplug("rdma_roce1"), 0);
	}

private:
	int home_ = -1;
};

TEST_F(KernelPort, AfPacketNamesTheArgumentsThatAJumboMtuNeeds)
{
	set_mtu(9000);
	plug_port("net_af_packet", "iface=v0");
	EXPECT_TRUE(refuses_with(",mtu=4200",
				 "1964: give the port framesz=8192,blocksz=8192,framecnt="));
	unplug_ports();
	expect_path_mtu(4096, "net_af_packet", ",framesz=8192,blocksz=8192,framecnt=512",
			",mtu=4200");
}

TEST_F(KernelPort, AfPacketWhoseSlotsDoNotFillItsBlocksIsRefused)
{
	set_mtu(1500);
	plug_port("net_af_packet", "iface=v0,framesz=1600");
	EXPECT_TRUE(refuses_with("", "its blocksz is no multiple of its framesz"));
}

TEST_F(KernelPort, AnMtuAboveTheInterfacesIsRefused)
{
	set_mtu(1500);
	plug_port("net_af_packet", "iface=v0");
	EXPECT_TRUE(refuses_with(",mtu=4200", "at most 1500: that is the MTU of interface v0"));
	EXPECT_TRUE(refuses_with(",mtu=4200", "framesz=8192"));
	plug_port("net_pcap", "iface=v1");
	EXPECT_TRUE(refuses_with(",mtu=4200", "at most 1500: that is the MTU of interface v1"));
}

TEST_F(KernelPort, TheDefaultIsLoweredToASmallInterface)
{
	set_mtu(1000);
	for (const char *kind : {"net_af_packet", "net_pcap", "net_af_xdp"}) {
		SCOPED_TRACE(kind);
		expect_path_mtu(512, kind, "", "");
		unplug_ports();
	}
}

TEST_F(KernelPort, TheDefaultIsLoweredToSmallSlots)
{
	set_mtu(1500);
	expect_path_mtu(512, "net_af_packet", ",framesz=1024", "");
}

TEST_F(KernelPort, AfXdpHasRoomForTheKernelsHeadroom)
{
	set_mtu(2140);
	expect_path_mtu(2048, "net_af_xdp", "", ",mtu=2140");
}

} // namespace rdma_test
