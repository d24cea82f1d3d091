/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer that breaks the rules. After each case the device has logged nothing and allocated nothing
 * for it, no exposed byte has changed, and another host's connection still works.
 */

#include "port/fixture.h"

extern "C" {
#include "wire/cm_message.h"
}

namespace rdma_test {

class BadPeer : public FamilyTest {
protected:
	static constexpr uint32_t SIZE = 8192;
	static constexpr uint32_t MTU = 1024;

	void SetUp() override
	{
		FamilyTest::SetUp();
		open("mtu=1500");
		memory = &buffer(SIZE);
		place = remote(expose(side.pd, *memory,
				      RTE_RDMA_ACCESS_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC));
		bystander = connect(side, fixed_path_to(host(family, 9)));
		log.emplace();
	}

	void TearDown() override
	{
		EXPECT_EQ(log->take(), "");
		log.reset();
		EXPECT_TRUE(memory->untouched());
		EXPECT_TRUE(serves_bystander());
		FamilyTest::TearDown();
	}

	testing::AssertionResult serves_bystander()
	{
		const uint32_t index = nb_bystander_messages++;

		take_completions(side.cq);
		return delivers(bystander,
				carrying({host(family, 9), us}, message(bystander, index)), index);
	}

	/* On a new connection, all but the last packet are taken. That one ends it with this NAK.
	 */
	testing::AssertionResult naks(uint8_t syndrome, std::vector<Packet> packets)
	{
		const bool denies = syndrome == NAK_ACCESS;
		const char *name = denies ? "drop_access_denied" : "drop_invalid_request";
		rte_rdma_qp *qp = connect();
		const uint64_t before = counter(name);
		const size_t heap_before = heap_in_use();
		uint32_t psn = PEER_PSN;
		Packet answer;

		for (Packet &packet : packets) {
			packet.dest_qp = rte_rdma_qp_num(qp);
			packet.psn = psn++;
			peer->send(incoming(packet));
		}
		do
			answer = peer->next_packet();
		while (answer.opcode != ACKNOWLEDGE || answer.body.at(0) == ACK);

		const rte_rdma_event event = next_event(side.worker);

		if (answer.body.at(0) != syndrome || answer.psn != psn - 1)
			return testing::AssertionFailure()
			       << "syndrome " << +answer.body.at(0) << " for packet "
			       << answer.psn - PEER_PSN;
		if (counter(name) != before + 1 || heap_in_use() != heap_before)
			return testing::AssertionFailure()
			       << name << " did not count it, or the heap grew";
		if (event.object != qp ||
		    event.status != (denies ? RTE_RDMA_REMOTE_ACCESS_ERROR :
					      RTE_RDMA_REMOTE_INVALID_REQUEST))
			return testing::AssertionFailure()
			       << "the application heard of " << event.status;
		return testing::AssertionSuccess();
	}

	/* A write, a read and an atomic of eight bytes there. */
	testing::AssertionResult denies_all(Remote at)
	{
		for (const Packet &packet : {write(at, 8, 8), read(at, 8), fetch_add(at)}) {
			testing::AssertionResult result = naks(NAK_ACCESS, {packet});

			if (!result)
				return result << " with opcode " << +packet.opcode;
		}
		return testing::AssertionSuccess();
	}

	static Packet write(Remote at, uint32_t claimed, uint32_t carried,
			    uint8_t opcode = WRITE_ONLY)
	{
		return {.opcode = opcode,
			.body = reth(at.addr, at.rkey, claimed) + pattern(carried, 1)};
	}

	/* A good first packet, which leaves the memory as it is. */
	Packet start_of_write(uint32_t claimed) const
	{
		return {.opcode = WRITE_FIRST,
			.body = reth(place.addr, place.rkey, claimed) + Bytes(MTU, BLANK)};
	}

	static Packet read(Remote at, uint32_t length)
	{
		return {.opcode = READ_REQUEST, .body = reth(at.addr, at.rkey, length)};
	}

	static Packet fetch_add(Remote at)
	{
		return {.opcode = FETCH_ADD,
			.body = number(at.addr, 8) + number(at.rkey, 4) + number(1, 8) + Bytes(8)};
	}

	/* Each poll stays short, and the heap as it is. Returns how many frames came back. */
	size_t flood(uint32_t nb_frames, const std::function<Frame(uint32_t)> &frame_for)
	{
		const size_t heap_before = heap_in_use();
		size_t nb_answers = 0;

		for (uint32_t i = 0; i < nb_frames; i++) {
			peer->send(frame_for(i));
			if (i % 200 != 199 && i + 1 != nb_frames)
				continue;
			for (int work = 1; work != 0;) {
				work = poll_held();
				EXPECT_LE(work, 512);
			}
			nb_answers += peer->discard();
		}
		EXPECT_EQ(heap_in_use(), heap_before);
		return nb_answers;
	}

	Frame request_from(const Host &caller, uint32_t index, uint16_t port) const
	{
		const roce_cm_message req = {
			.type = ROCE_CM_REQ,
			.sender_id = 1 + index,
			.service_id = ROCE_CM_SERVICE_RC + port,
			.qp_num = 2 + index,
			.mtu = MTU,
			.sender_response_time = 31,
			.path = {.sender_gid = caller.addr, .receiver_gid = us.addr},
			.ip = {.source = caller.addr, .dest = us.addr},
		};
		Bytes mad(ROCE_MAD_SIZE);

		roce_cm_message_write(&req, mad.data());
		return carrying({caller, us}, Packet{.opcode = UD_SEND_ONLY,
						     .dest_qp = 1,
						     .body = deth(ROCE_GSI_QKEY, 1) + mad});
	}

	const Buffer *memory = nullptr;
	Remote place{};

private:
	rte_rdma_qp *bystander = nullptr;
	uint32_t nb_bystander_messages = 0;
	std::optional<CapturedLog> log;
};
RUN_ON_FAMILIES(BadPeer);

TEST_P(BadPeer, IsDeniedWithAKeyThatIsWrongInAnyBit)
{
	for (int bit = 0; bit < 32; bit++)
		EXPECT_TRUE(denies_all({place.addr, place.rkey ^ 1U << bit})) << bit;
	EXPECT_TRUE(denies_all({place.addr, 0}));
}

TEST_P(BadPeer, IsDeniedWithAKeyOfAnotherDomainOrOfLocalAccess)
{
	const uint32_t all = RTE_RDMA_ACCESS_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	uint32_t automatic = 0;

	ASSERT_NE(rte_rdma_pd_translate(side.pd, memory->at(), 8, &automatic), 0U);
	EXPECT_TRUE(denies_all({place.addr, automatic}));
	EXPECT_TRUE(denies_all(remote(expose(side.pd, *memory, RTE_RDMA_ACCESS_LOCAL_WRITE))));
	EXPECT_TRUE(denies_all(
		remote(expose(MUST(rte_rdma_pd_create(side.dev_id, nullptr)), *memory, all))));
}

TEST_P(BadPeer, IsDeniedOutsideTheRegionAndAcrossTheEndOfAddresses)
{
	EXPECT_TRUE(denies_all({place.addr - 8, place.rkey}));
	EXPECT_TRUE(denies_all({place.addr + SIZE, place.rkey}));
	EXPECT_TRUE(denies_all({place.addr + (UINT64_C(1) << 32), place.rkey}));
	EXPECT_TRUE(denies_all({UINT64_MAX - 7, place.rkey}));
	EXPECT_TRUE(naks(NAK_ACCESS, {write({place.addr + SIZE - 7, place.rkey}, 8, 8)}));
	EXPECT_TRUE(naks(NAK_ACCESS, {write(place, SIZE + 1, MTU, WRITE_FIRST)}));
	EXPECT_TRUE(naks(NAK_ACCESS, {read(place, SIZE + 1)}));
	EXPECT_TRUE(naks(NAK_ACCESS, {read({UINT64_MAX - 7, place.rkey}, 1U << 31)}));
}

TEST_P(BadPeer, IsRefusedLengthsThatDisagreeOrOverflow)
{
	const std::vector<Packet> offences[] = {
		{write(place, 4, 8)},
		{write(place, 12, 8)},
		{write(place, 0, 8)},
		{write(place, MTU, MTU, WRITE_FIRST)},
		{write(place, SIZE, MTU - 4, WRITE_FIRST)},
		{write(place, UINT32_MAX, MTU, WRITE_FIRST)},
		{start_of_write(MTU + 4), {.opcode = WRITE_LAST, .body = pattern(8, 1)}},
		{start_of_write(MTU + 12), {.opcode = WRITE_LAST, .body = pattern(8, 1)}},
		{start_of_write(MTU + 4), {.opcode = WRITE_MIDDLE, .body = pattern(MTU, 1)}},
		{read(place, (1U << 31) + 1)},
		{read(place, UINT32_MAX)},
		{fetch_add({place.addr + 4, place.rkey})},
	};

	for (const std::vector<Packet> &packets : offences)
		EXPECT_TRUE(naks(NAK_INVALID_REQUEST, packets)) << &packets - offences;
}

TEST_P(BadPeer, IsRefusedOpcodesOutOfSequence)
{
	for (const uint8_t opcode : {SEND_MIDDLE, SEND_LAST, WRITE_MIDDLE, WRITE_LAST})
		EXPECT_TRUE(
			naks(NAK_INVALID_REQUEST, {{.opcode = opcode, .body = pattern(MTU, 1)}}))
			<< +opcode;
	for (const Packet &intruder :
	     {write(place, 8, 8), read(place, 8), fetch_add(place), start_of_write(SIZE),
	      Packet{.opcode = SEND_MIDDLE, .body = pattern(MTU, 1)}, Packet{.opcode = 0x1f}})
		EXPECT_TRUE(naks(NAK_INVALID_REQUEST, {start_of_write(SIZE), intruder}))
			<< +intruder.opcode;
}

TEST_P(BadPeer, CompletesNothingWithAnswersToWhatWasNeverSent)
{
	rte_rdma_qp *qp = connect();
	const uint32_t qp_num = rte_rdma_qp_num(qp);

	post(qp, read_wr(memory->at(), 8, place));
	peer->next();
	for (const uint32_t psn : {OUR_PSN - 1, OUR_PSN + 1, OUR_PSN + (1 << 23)}) {
		for (const uint8_t syndrome : {ACK, NAK_SEQUENCE, NAK_ACCESS})
			EXPECT_TRUE(drops("drop_stale_response",
					  incoming({ACKNOWLEDGE, qp_num, psn, aeth(syndrome)})));
		EXPECT_TRUE(drops("drop_stale_response", incoming({READ_RESPONSE_ONLY, qp_num, psn,
								   aeth(ACK) + pattern(8, 1)})));
	}
	EXPECT_TRUE(is_quiet());
	/* More than was asked for. */
	EXPECT_TRUE(drops("drop_bad_response", incoming({READ_RESPONSE_ONLY, qp_num, OUR_PSN,
							 aeth(ACK) + pattern(12, 1)})));
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_BAD_RESPONSE);
}

TEST_P(BadPeer, GetsNothingFromAnotherAddressThoughAllElseIsRight)
{
	rte_rdma_qp *qp = connect();

	for (Packet packet : {write(place, 8, 8), read(place, 8), fetch_add(place)}) {
		packet.dest_qp = rte_rdma_qp_num(qp);
		packet.psn = PEER_PSN;
		EXPECT_TRUE(ignores("drop_wrong_source", carrying({host(family, 3), us}, packet)));
	}
	EXPECT_TRUE(delivers(qp, incoming(message(qp))));
}

TEST_P(BadPeer, GetsHugeReadsATurnAtATime)
{
	constexpr uint32_t LENGTH = 64 << 20;
	const Remote huge = remote(expose(side.pd, buffer(LENGTH)));
	rte_rdma_qp *qp = connect();
	const size_t heap_before = heap_in_use();

	for (uint32_t i = 0; i < default_rd_atomic(side); i++)
		peer->send(incoming({READ_REQUEST, rte_rdma_qp_num(qp),
				     (PEER_PSN + i * (LENGTH / MTU)) & 0xffffff,
				     read(huge, LENGTH).body}));
	for (int i = 0; i < 100; i++) {
		poll_held();
		EXPECT_NEAR(peer->discard(), 64, 32);
	}
	EXPECT_EQ(heap_in_use(), heap_before);
	EXPECT_TRUE(serves_bystander());
	MUST(rte_rdma_qp_destroy(qp));
	peer->late();
}

TEST_P(BadPeer, IsRefusedMoreReadsThanItsDepth)
{
	EXPECT_TRUE(naks(NAK_INVALID_REQUEST,
			 std::vector<Packet>(default_rd_atomic(side) + 1, read(place, 8))));
}

TEST_P(BadPeer, GetsNoMoreFramesThanItSendsForRepeatsAndGaps)
{
	rte_rdma_qp *qp = connect();

	EXPECT_LE(flood(4000,
			[&](uint32_t i) { return incoming(message(qp, i % 2 == 0 ? 1 + i : -i)); }),
		  4000U / 8);
	EXPECT_EQ(counter("rx_duplicates") + counter("drop_out_of_sequence"), 4000U);
	EXPECT_TRUE(delivers(qp, incoming(message(qp))));
}

TEST_P(BadPeer, FillsOnlyOneListenersBacklogWithAFloodOfRequests)
{
	constexpr uint32_t NB_CALLERS = 5000;
	const rte_rdma_listen_conf flooded = {.port = 1, .backlog = 16};
	const rte_rdma_listen_conf other = {.port = 2};

	MUST(rte_rdma_listen(side.worker, &flooded));

	rte_rdma_listener *quiet = MUST(rte_rdma_listen(side.worker, &other));
	const auto to_port = [&](uint16_t port) {
		return [this, port](uint32_t i) {
			return request_from(host(family, 100 + i), i + port * NB_CALLERS, port);
		};
	};

	EXPECT_EQ(flood(NB_CALLERS, to_port(1)), 0U);
	/* The application is offered a backlog's worth, and the rest wait their turn. */
	EXPECT_EQ(late_events(side.worker).size(), flooded.backlog);
	EXPECT_EQ(counter("drop_cm_backlog"), 0U);
	/* At a closed port each gets a rejection, and no question for its MAC address. */
	EXPECT_EQ(flood(NB_CALLERS, to_port(3)), NB_CALLERS);
	EXPECT_EQ(counter("neighbour_probes"), 0U);
	peer->send(request_from(them, 0, 2));
	EXPECT_NE(rte_rdma_listener_wait(quiet, 30000), nullptr);
}

TEST_P(BadPeer, CannotPushOutANeighbourWithAFloodOfUnknownOnes)
{
	constexpr uint32_t NB_STRANGERS = 5000;
	rte_rdma_qp *qp = connect(side, path_to(them));

	peer->impersonate(them);
	send_empty(qp);
	peer->next_packet();
	EXPECT_EQ(flood(NB_STRANGERS,
			[&](uint32_t i) { return question(host(family, 100 + i), us.addr); }),
		  NB_STRANGERS);
	EXPECT_EQ(
		flood(NB_STRANGERS, [&](uint32_t i) { return answer(host(family, 9000 + i), us); }),
		0U);

	const uint64_t nb_probes = counter("neighbour_probes");

	send_empty(connect(side, path_to(them)));
	EXPECT_EQ(peer->next().to.mac, them.mac);
	EXPECT_EQ(counter("neighbour_probes"), nb_probes);
}

} // namespace rdma_test
