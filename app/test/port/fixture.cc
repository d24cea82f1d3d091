/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <sstream>

#include <rte_bus_vdev.h>

namespace rdma_test {

static constexpr size_t MESSAGE_SIZE = 33;

Host
host(Family family, uint16_t number, uint8_t network)
{
	const Bytes low = Bytes{network} + rdma_test::number(number, 2);
	const Bytes addr =
		family == IPV4 ? Bytes{10} + low :
				 Bytes{0xfd, 0, 0, network} + Bytes(9) + Bytes{0xab} + tail(low, 1);

	return {mac_from(Bytes{0x02, 0xaa, 0} + low), addr_from(addr)};
}

rte_rdma_path
path_to(const Host &host)
{
	return {.dest = host.addr};
}

rte_rdma_path
fixed_path_to(const Host &host)
{
	rte_rdma_path path = {.dest = host.addr, .flags = RTE_RDMA_PATH_F_MAC};

	std::copy(host.mac.begin(), host.mac.end(), path.mac);
	return path;
}

testing::AssertionResult
refuses(const std::string &name, const std::string &args, const std::string &reason)
{
	CapturedLog log;

	/* DPDK 24.11's hotplug call would refuse arguments of 128 bytes itself. */
	if (rte_vdev_init(name.c_str(), args.c_str()) == 0) {
		rte_vdev_uninit(name.c_str());
		return testing::AssertionFailure() << args << " was accepted";
	}

	const std::string text = log.take();
	std::istringstream lines(text);
	std::vector<std::string> ours;

	for (std::string line; std::getline(lines, line);) {
		if (line.rfind(name + ": ", 0) == 0)
			ours.push_back(line);
	}
	if (ours.size() == 1 && ours[0].find(reason) != std::string::npos)
		return testing::AssertionSuccess();
	return testing::AssertionFailure() << args << " logged: " << text;
}

void
PortTest::SetUpTestSuite()
{
	/* The first port, and its first owner, leave ethdev's shared data behind. */
	const Link first("first");

	plug(DEVICE, "ip=192.0.2.1/24,mbufs=256,port=net_ring_first0");
	MUST(unplug(DEVICE));
}

void
PortTest::SetUp()
{
	heap_at_start_ = heap_in_use();
}

void
PortTest::TearDown()
{
	dismantle();
	buffers_.clear();
	/* The device frees its pool only with every mbuf back. */
	EXPECT_EQ(heap_in_use(), heap_at_start_) << "DPDK memory or an mbuf leaked";
}

void
PortTest::make_ring(uint16_t queues)
{
	std::vector<Peer::Queue> rings;

	link.emplace("port", queues);
	for (uint16_t queue = 0; queue < queues; queue++)
		rings.push_back({link->rx_rings[0][queue], link->rx_rings[1][queue]});
	peer.emplace(rings);
	port_name = "net_ring_port0";
}

void
PortTest::make_mock(const mock_conf &conf)
{
	std::vector<Peer::Queue> rings;

	MUST(mock_port_create(&mock.emplace(), &conf));
	for (const mock_queue &queue : mock->queues)
		rings.push_back({queue.rx, queue.tx});
	peer.emplace(rings, [this](uint16_t queue) { mock_port_notify(&*mock, queue); });
	port_name = conf.name != nullptr ? conf.name : MOCK_NAME;
}

void
PortTest::open(const std::string &args)
{
	side = open_side(plug(DEVICE, "ip=" + format_addr(host(IPV4, 1).addr) +
					      "/16,ip=" + format_addr(host(IPV6, 1).addr) + "/64" +
					      (port_name.empty() ? "" : ",port=" + port_name) +
					      (args.empty() ? "" : "," + args)));
	us = {mac_from({std::begin(side.info.mac), std::end(side.info.mac)}), host(family, 1).addr};
	them = host(family, 2);
}

void
PortTest::close()
{
	const int dev_id = rte_rdma_get_dev_id_by_name(DEVICE);

	forget_all();
	if (dev_id < 0)
		return;
	if (peer)
		peer->discard();
	EXPECT_EQ(unplug(DEVICE), 0);
	if (peer && peer->discard() != 0)
		free_lingering_pools();
}

void
PortTest::dismantle()
{
	close();
	peer.reset();
	link.reset();
	if (mock) {
		EXPECT_EQ(mock->nb_misuses, 0U);
		mock_port_destroy(&*mock);
		mock.reset();
	}
	port_name.clear();
}

rte_rdma_qp *
PortTest::connect(const Side &on, const rte_rdma_path &path, rte_rdma_qp_conf conf,
		  rte_rdma_qp_attr attr) const
{
	const rte_rdma_endpoint endpoint = {.addr = path.dest, .qp_num = PEER_QP, .psn = PEER_PSN};
	const bool connected = conf.type != RTE_RDMA_QP_UD;
	rte_rdma_qp *qp = make_qp(on, conf);

	attr.path = connected ? path : rte_rdma_path{};
	attr.send_psn = OUR_PSN;
	attr.mask |= RTE_RDMA_QP_ATTR_SEND_PSN | (connected ? RTE_RDMA_QP_ATTR_PATH : 0) |
		     (conf.type == RTE_RDMA_QP_RC ? RTE_RDMA_QP_ATTR_TIMEOUT : 0);
	MUST(rte_rdma_qp_establish(qp, connected ? &endpoint : nullptr, &attr));
	return qp;
}

rte_rdma_qp *
PortTest::connect(rte_rdma_qp_type type, uint32_t flags) const
{
	return connect(side, fixed_path_to(them), {.type = type, .flags = flags});
}

Frame
PortTest::incoming(const Packet &packet) const
{
	return carrying({them, us}, packet);
}

Packet
PortTest::message(const rte_rdma_qp *qp, uint32_t index, rte_rdma_qp_type type)
{
	Packet packet{SEND_ONLY, rte_rdma_qp_num(qp), PEER_PSN + index, message_data(index)};

	if (type == RTE_RDMA_QP_UC)
		packet.opcode = UC_SEND_ONLY;
	if (type == RTE_RDMA_QP_UD) {
		packet.opcode = UD_SEND_ONLY;
		packet.body = deth(QKEY, PEER_QP) + packet.body;
	}
	return packet;
}

Bytes
PortTest::message_data(uint32_t index)
{
	return pattern(MESSAGE_SIZE, index);
}

testing::AssertionResult
PortTest::delivers(const Side &on, rte_rdma_qp *qp, uint32_t index,
		   const std::function<void()> &send)
{
	const Buffer &sink = buffer(RTE_RDMA_GRH_SIZE + MESSAGE_SIZE);
	const uint64_t dropped = stats_of(on.dev_id).dropped;
	rte_rdma_completion completion{};
	bool done = false;

	post(qp, recv_wr(sink.at(), sink.size()));
	send();
	poll_until(
		[&] {
			done = rte_rdma_cq_poll(on.cq, &completion, 1) == 1;
			return done || stats_of(on.dev_id).dropped != dropped;
		},
		"a message");
	if (!done)
		return testing::AssertionFailure() << "it was dropped";

	const size_t offset =
		(completion.flags & RTE_RDMA_COMPLETION_F_GRH) != 0 ? RTE_RDMA_GRH_SIZE : 0;
	const testing::AssertionResult result =
		succeeded(completion, RTE_RDMA_OP_RECV, offset + MESSAGE_SIZE);

	return result ? has_pattern(sink.at(offset), MESSAGE_SIZE, index) : result;
}

testing::AssertionResult
PortTest::delivers(rte_rdma_qp *qp, const Frame &frame, uint32_t index)
{
	return delivers(side, qp, index, [&] { peer->send(frame); });
}

testing::AssertionResult
PortTest::drops(const std::string &counter_name, const Bytes &bytes)
{
	const rte_rdma_stats before = stats_of(side.dev_id);
	const uint64_t count = counter(counter_name);

	peer->send(bytes);
	await_counter("rx_packets", before.rx_packets + 1);
	poll_held(); /* It may have gone to another worker. */

	const uint64_t named = counter(counter_name) - count;
	const uint64_t total = stats_of(side.dev_id).dropped - before.dropped;

	if (named == 1 && total == 1)
		return testing::AssertionSuccess();
	return testing::AssertionFailure()
	       << counter_name << " rose by " << named << ", and all drops by " << total;
}

testing::AssertionResult
PortTest::drops(const std::string &counter_name, const Frame &frame)
{
	return drops(counter_name, encode(frame));
}

testing::AssertionResult
PortTest::is_quiet()
{
	const size_t nb_frames = peer->late().size();
	const size_t nb_completions = take_completions(side.cq).size();

	if (nb_frames + nb_completions == 0)
		return testing::AssertionSuccess();
	return testing::AssertionFailure()
	       << nb_frames << " frames and " << nb_completions << " completions";
}

void
PortTest::send_empty(rte_rdma_qp *qp)
{
	post(qp, unsignalled(send_wr(nullptr, 0)));
}

rte_rdma_send_wr
PortTest::datagram(const rte_rdma_path &path) const
{
	rte_rdma_send_wr wr = send_wr(nullptr, 0);

	wr.ah = MUST(rte_rdma_ah_create(side.pd, &path));
	wr.remote_qp_num = PEER_QP;
	wr.remote_qkey = QKEY;
	return wr;
}

bool
PortTest::link_is_up() const
{
	rte_rdma_info info{};

	MUST(rte_rdma_info_get(side.dev_id, &info));
	return info.link_up != 0;
}

uint64_t
PortTest::counter(const std::string &name) const
{
	return xstat(side.dev_id, name);
}

void
PortTest::await_counter(const std::string &name, uint64_t value) const
{
	poll_until([&] { return counter(name) >= value; }, name.c_str());
}

Buffer &
PortTest::buffer(size_t size)
{
	return buffers_.emplace_back(size);
}

void
FamilyTest::SetUp()
{
	PortTest::SetUp();
	family = GetParam();
	make_ring();
}

std::string
family_name(const testing::TestParamInfo<Family> &info)
{
	return info.param == IPV4 ? "ipv4" : "ipv6";
}

} // namespace rdma_test
