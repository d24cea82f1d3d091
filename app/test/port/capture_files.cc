/* SPDX-License-Identifier: BSD-3-Clause */

/* Capture files, read back by libpcap and tshark. */

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <map>

#include <rte_pmd_rdma_roce.h>

#include "command.h"
#include "fixture.h"
#include "wire/capture.h"

namespace rdma_test {

class Capture : public PortTest {
protected:
	void TearDown() override
	{
		PortTest::TearDown();
		unlink(path.c_str());
	}

	int start() const
	{
		return rte_pmd_rdma_roce_capture_start(side.dev_id, path.c_str());
	}

	int stop() const
	{
		return rte_pmd_rdma_roce_capture_stop(side.dev_id);
	}

	/* Returns the request and the reply. */
	std::vector<Bytes> ping(size_t size = 8)
	{
		const Bytes request = encode(echo_request(them, us, pattern(size, 1)));

		peer->send(request);
		return {request, encode(peer->next())};
	}

	const std::string path = testing::TempDir() + "roce" + std::to_string(getpid()) + ".pcapng";
};

TEST_F(Capture, HoldsTheFramesFromStartToStop)
{
	std::vector<Bytes> expected;

	make_ring();
	open();
	ping();
	ASSERT_EQ(start(), 0);
	for (const size_t size : {4, 5, 6, 7, 4000}) {
		for (const Bytes &frame : ping(size))
			expected.push_back(frame);
	}
	expected.emplace_back(3, 0xee);
	EXPECT_TRUE(drops("drop_truncated", expected.back()));
	EXPECT_EQ(read_capture(path), expected) << "the file is whole while the capture runs";
	ASSERT_EQ(stop(), 0);
	ping();
	EXPECT_EQ(read_capture(path), expected);
}

TEST_F(Capture, TellsTsharkDirectionsTimesAndOpcodes)
{
	make_ring();
	open();

	rte_rdma_qp *qp = connect();
	const time_t before = time(nullptr);

	ASSERT_EQ(start(), 0);
	ASSERT_TRUE(delivers(qp, incoming(message(qp))));
	peer->next();
	ASSERT_EQ(stop(), 0);

	const std::string in_time = "frame.time_epoch >= " + std::to_string(before) +
				    " && frame.time_epoch < " + std::to_string(time(nullptr) + 2);

	EXPECT_EQ(output_of("tshark -n -r " + path + " -Y '" + in_time +
			    "' -T fields -e frame.packet_flags_direction"
			    " -e infiniband.bth.opcode 2>/dev/null"),
		  "0x00000001\t4\n0x00000002\t17\n");
}

TEST_F(Capture, ShowsFramesAsTheyWereOnTheWire)
{
	make_ring();
	open();

	Frame frame = incoming({SEND_ONLY, 0x777777, 0, Bytes(9000)});
	rte_mbuf *stripped = peer->to_mbuf(encode(frame));

	frame.tag = stripped->vlan_tci = 0xa064;
	stripped->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	ASSERT_EQ(start(), 0);
	peer->send(stripped);
	await_counter("rx_packets", 1);
	EXPECT_EQ(read_capture(path), std::vector<Bytes>{encode(frame)});
}

TEST_F(Capture, HoldsEachLoopedFrameOnceWithoutAPort)
{
	open();

	const Pair pair = establish({make_qp(side), make_qp(open_side(side.dev_id))});

	ASSERT_EQ(start(), 0);
	ASSERT_EQ(perform(pair.a, side.cq, write_wr(nullptr, 0, {})), RTE_RDMA_SUCCESS);
	close();

	const std::vector<Bytes> frames = read_capture(path);

	ASSERT_EQ(frames.size(), 2U);
	EXPECT_EQ(packet_in(decode(frames[0]))->opcode, WRITE_ONLY);
	EXPECT_EQ(packet_in(decode(frames[1]))->opcode, ACKNOWLEDGE);
}

TEST_F(Capture, StartsAndStopsUnderWorkersOnOtherThreads)
{
	constexpr uint16_t NB_WORKERS = 3;
	std::list<Thread> senders;

	open();
	for (uint16_t i = 0; i < NB_WORKERS; i++) {
		const Side on = open_side(side.dev_id);
		rte_rdma_qp *qp =
			connect(on, fixed_path_to(host(IPV4, 2 + i)), {.type = RTE_RDMA_QP_UC});
		const Buffer *source = &buffer(101 + i).fill(i);

		let_go(on.worker);
		senders.emplace_back([=](const Thread &self) {
			hold(on.worker);
			while (!self.stopping()) {
				perform(qp, on.cq, send_wr(source->at(), source->size()));
				std::this_thread::sleep_for(1us);
			}
		});
	}
	for (int round = 0; round < 10; round++) {
		std::map<size_t, uint32_t> next_psn;

		ASSERT_EQ(start(), 0);
		await_counter("tx_packets", counter("tx_packets") + 100);
		ASSERT_EQ(stop(), 0);

		const std::vector<Bytes> frames = read_capture(path);

		EXPECT_GE(frames.size(), 100U - NB_WORKERS);
		for (const Bytes &bytes : frames) {
			const Packet packet = *packet_in(decode(bytes));
			uint32_t &psn =
				next_psn.emplace(packet.body.size(), packet.psn).first->second;

			ASSERT_EQ(packet.psn, psn++);
		}
	}
}

TEST_F(Capture, RefusesWhatItCannotDo)
{
	open();
	EXPECT_EQ(stop(), -ENOENT);
	EXPECT_EQ(rte_pmd_rdma_roce_capture_start(-1, path.c_str()), -ENODEV);
	EXPECT_EQ(rte_pmd_rdma_roce_capture_stop(-1), -ENODEV);
	EXPECT_EQ(rte_pmd_rdma_roce_capture_start(side.dev_id, nullptr), -EINVAL);
	EXPECT_EQ(rte_pmd_rdma_roce_capture_start(side.dev_id, (path + "/x").c_str()), -ENOENT);
	EXPECT_EQ(rte_pmd_rdma_roce_capture_start(side.dev_id, "/dev/full"), -ENOSPC);
	EXPECT_EQ(start(), 0);
	EXPECT_EQ(start(), -EBUSY);
	EXPECT_EQ(stop(), 0);
	EXPECT_EQ(stop(), -ENOENT);
}

TEST_F(Capture, ReportsAFailedWriteAndLetsTrafficGoOn)
{
	rlimit usual{};

	make_ring();
	open();
	ASSERT_EQ(start(), 0);
	getrlimit(RLIMIT_FSIZE, &usual);

	const rlimit small = {1000, usual.rlim_max};
	const sighandler_t handler = signal(SIGXFSZ, SIG_IGN);

	setrlimit(RLIMIT_FSIZE, &small);
	peer->send(echo_request(them, us, pattern(2000, 1)));
	poll_held();
	setrlimit(RLIMIT_FSIZE, &usual);
	signal(SIGXFSZ, handler);
	EXPECT_EQ(encode(peer->next()), encode(echo_reply(us, them, pattern(2000, 1))));
	EXPECT_EQ(stop(), -EFBIG);
	EXPECT_EQ(stop(), -ENOENT);
}

TEST_F(Capture, NeverWaitsForTheReaderOfAPipe)
{
	make_ring();
	open();
	ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
	EXPECT_EQ(start(), -ENXIO);

	const int reader = ::open(path.c_str(), O_RDONLY | O_NONBLOCK);

	ASSERT_EQ(start(), 0);
	/* Far more than the pipe holds. */
	for (int i = 0; i < 100; i++)
		ping(4000);
	EXPECT_EQ(stop(), -EAGAIN);
	EXPECT_EQ(start(), 0) << "a new capture replaces one that only waits for its reader";
	::close(reader);
	ping();
	EXPECT_EQ(stop(), -EPIPE);
	EXPECT_EQ(stop(), -ENOENT);
}

} // namespace rdma_test
