/* SPDX-License-Identifier: BSD-3-Clause */

/* The device arguments. */

#include <algorithm>

#include <rte_ethdev.h>

#include "fixture.h"

namespace rdma_test {

using Arguments = PortTest;

TEST_F(Arguments, NeedOnlyAnAddress)
{
	const Side alone = open_side(plug(DEVICE, "ip=2001:db8::1/48"));
	const rte_rdma_gid gid = first_gid(alone.dev_id);

	EXPECT_EQ(gid.addr, parse_addr("2001:db8::1"));
	EXPECT_EQ(gid.prefix_len, 48);
	EXPECT_EQ(gid.vlan, 0);
	EXPECT_EQ(alone.info.max_mtu, 4096U);
	EXPECT_EQ(alone.info.link_up, 1);
	EXPECT_EQ(alone.info.mac[0] & 3, 2) << "a local, unicast MAC address";
}

TEST_F(Arguments, FillTheGidTableInOrder)
{
	rte_rdma_gid gid{};

	open("vlan=0x10,ip=192.0.2.1/32");
	MUST(rte_rdma_gid_get(side.dev_id, 2, &gid));
	EXPECT_EQ(gid.addr, parse_addr("192.0.2.1"));
	EXPECT_EQ(gid.prefix_len, 32);
	EXPECT_EQ(gid.vlan, 16);
	EXPECT_EQ(first_gid(side.dev_id).vlan, 16);
	EXPECT_EQ(rte_rdma_gid_get(side.dev_id, 3, &gid), -ENOENT);
}

TEST_F(Arguments, NameAPortByItsId)
{
	make_mock();
	port_name = std::to_string(mock->id);
	open();
	EXPECT_TRUE(mock->started);
}

TEST_F(Arguments, DefaultToThePortsOwn)
{
	rte_eth_dev_info info{};

	make_mock();
	open();
	MUST(rte_eth_dev_info_get(mock->id, &info));
	EXPECT_TRUE(std::equal(us.mac.begin(), us.mac.end(), mock_mac));
	EXPECT_FALSE(mock->promiscuous);
	EXPECT_EQ(side.info.max_mtu, 1024U);
	EXPECT_EQ(info.nb_rx_queues, 1);
}

TEST_F(Arguments, SetThePortUp)
{
	rte_eth_dev_info info{};
	uint16_t mtu = 0;

	make_mock();
	open("mtu=9000,queues=3,mbufs=1000");
	MUST(rte_eth_dev_info_get(mock->id, &info));
	MUST(rte_eth_dev_get_mtu(mock->id, &mtu));
	EXPECT_EQ(mtu, 9000);
	EXPECT_EQ(info.nb_rx_queues, 3);
	EXPECT_EQ(info.nb_tx_queues, 3);
	EXPECT_EQ(mock->pool->size, 1000U);
	EXPECT_GE(rte_pktmbuf_data_room_size(mock->pool) - RTE_PKTMBUF_HEADROOM, 9000 + 22);
}

TEST_F(Arguments, AreTakenAsPeopleSpellThem)
{
	uint16_t mtu = 0;

	make_mock();
	/* In two parts, as newer DPDK hot-plugs no more than 128 bytes of arguments. */
	open("neighbour-ms=0X10,answers=Off,dcqcn_bytes=2GB");
	close();
	open("MTU=4KiB, Mbufs = 2k,ecn=yes\r");
	MUST(rte_eth_dev_get_mtu(mock->id, &mtu));
	EXPECT_EQ(mtu, 4096);
	EXPECT_EQ(mock->pool->size, 2048U);
	EXPECT_TRUE(refuses("rdma_roce9", "ip=192.0.2.1/24,vlan=5,VLAN=5", "once"));
}

TEST_F(Arguments, GiveTheLargestPathMtuThatFitsTheLink)
{
	const std::pair<int, uint32_t> mtus[] = {{576, 256},   {595, 256},   {596, 512},
						 {1500, 1024}, {4179, 2048}, {4180, 4096},
						 {9000, 4096}};

	make_ring();
	for (const auto &[link_mtu, path_mtu] : mtus) {
		open("mbufs=256,mtu=" + std::to_string(link_mtu));
		EXPECT_EQ(side.info.max_mtu, path_mtu) << link_mtu;
		close();
	}
	open();
	EXPECT_EQ(side.info.max_mtu, 4096U);
}

TEST_F(Arguments, GiveAnotherMacAddress)
{
	make_mock();
	open("mac=02:11:22:33:44:55");
	EXPECT_EQ(us.mac, (Mac{0x02, 0x11, 0x22, 0x33, 0x44, 0x55}));
	EXPECT_TRUE(mock->promiscuous);
	peer->send(question(them, us.addr));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, them)));

	Host port = us;

	std::copy_n(mock_mac, port.mac.size(), port.mac.begin());
	EXPECT_TRUE(ignores("drop_not_for_us", carrying({them, port}, message(connect()))));
}

TEST_F(Arguments, AreRefusedWithTheirTextAndWhatWasExpected)
{
	const char *const wrong[] = {
		"ip=192.0.2.9",
		"ip=192.0.2.9/",
		"ip=192.0.2.9/33",
		"ip=192.0.2.9/-1",
		"ip=192.0.2.9/24x",
		"ip=192.0.2/24",
		"ip=/24",
		"ip=2001:db8::9/129",
		"ip=0.0.0.0/0",
		"ip=224.0.0.1/24",
		"ip=255.255.255.255/32",
		"ip=ff02::1/64",
		"ip=::/0",
		"ip=192.0.2.1/25",
		"ip=2001:0db8:0000:0000:0000:0000:0000:0000:0000:0000:0001/64",
		"gateway=nowhere",
		"gateway=192.0.2.254/24",
		"gateway=198.51.100.1",
		"gateway=192.0.2.1",
		"gateway=2001:db8::1",
		"vlan=0",
		"vlan=4095",
		"vlan=ten",
		"vlan=",
		"mac=02:00:00:00:00",
		"mac=01:00:5e:00:00:01",
		"mac=00:00:00:00:00:00",
		"mtu=575",
		"mtu=65536",
		"queues=0",
		"queues=65",
		"queues=4294967297",
		"mbufs=255",
		"mbufs=1kk",
		"mbufs=4G",
		"mbufs=1.5k",
		"mtu=10k",
		"vlan=1k",
		"link_mbps=1k",
		"ecn=maybe",
		"ecn=",
		"queues=on",
		"answers=2",
		"ecn=2",
		"link_mbps=0",
		"cnp_dscp=64",
		"dcqcn_gain=0",
		"dcqcn_period_us=0",
		"neighbour_ms=0",
		"neighbour_ms=86400001",
		"port=",
	};

	for (const std::string argument : wrong)
		EXPECT_TRUE(
			refuses(DEVICE, "ip=192.0.2.1/24," + argument, argument + ": expected"));
}

TEST_F(Arguments, AreRefusedWhenMissingRepeatedOrUnknown)
{
	std::string too_many = "ip=192.0.2.1/24";

	for (int i = 2; i <= 33; i++)
		too_many += ",ip=192.0.2." + std::to_string(i) + "/24";
	EXPECT_TRUE(refuses(DEVICE, "", "ip is missing"));
	EXPECT_TRUE(refuses(DEVICE, "vlan=5", "ip is missing"));
	EXPECT_TRUE(refuses(DEVICE, "ip", "ip=: expected"));
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,vlan=5,vlan=5", "once"));
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,gateway=192.0.2.2,gateway=192.0.2.3",
			    "one gateway for each IP version"));
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,colour=red", "colour: unknown argument"));
	EXPECT_TRUE(refuses(DEVICE, too_many, "up to 32"));
}

TEST_F(Arguments, AreRefusedBeyondThePortsLimits)
{
	const std::string base = "ip=192.0.2.1/24,port=" MOCK_NAME;

	make_mock({.max_mtu = 2000});
	EXPECT_TRUE(refuses(DEVICE, base + ",queues=5", "takes 1 to 4"));
	EXPECT_TRUE(refuses(DEVICE, base + ",mtu=2001", "takes at most 2000"));
	open("queues=4,mtu=2000");
	EXPECT_TRUE(mock->started);
}

TEST_F(Arguments, AreRefusedBeyondTheMemory)
{
	make_mock();
	EXPECT_TRUE(
		refuses(DEVICE, "ip=192.0.2.1/24,mbufs=16777216,port=" MOCK_NAME, "lower mbufs="));
	open();
	EXPECT_TRUE(mock->started);
}

} // namespace rdma_test
