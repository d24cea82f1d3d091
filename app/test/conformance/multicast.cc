/* SPDX-License-Identifier: BSD-3-Clause */

/* UD multicast: who gets a datagram for a group, and who does not. */

#include "shorthand.h"

namespace rdma_test {

class Multicast : public TargetTest {
protected:
	static constexpr uint32_t GRH = RTE_RDMA_GRH_SIZE;
	static constexpr uint32_t LENGTH = 100;

	/* A QP with a CQ of its own, and receives posted. */
	struct Member {
		rte_rdma_qp *qp;
		rte_rdma_cq *cq;
		std::vector<const Buffer *> sinks;
	};

	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_MULTICAST);
		sender = make_ud(a);
		/* They have one MAC address. */
		group = parse_addr(is_ipv4() ? "239.1.2.3" : "ff15::1:203");
		other = parse_addr(is_ipv4() ? "239.129.2.3" : "ff15::9:1:203");
	}

	bool is_ipv4() const
	{
		return rte_rdma_addr_is_ipv4(&a.addr) != 0;
	}

	void stock(Member &member, size_t count = 4)
	{
		member.sinks.clear();
		for (size_t i = 0; i < count; i++) {
			member.sinks.push_back(&buffer(GRH + LENGTH));
			post(member.qp, recv_wr(member.sinks[i]->at(), GRH + LENGTH, i));
		}
	}

	Member make_member(const Side &side, std::vector<rte_rdma_addr> groups, size_t depth = 4)
	{
		const Side own = with_own_cq(side);
		Member member = {make_ud(own), own.cq};

		stock(member, depth);
		for (const rte_rdma_addr &joined : groups)
			EXPECT_EQ(rte_rdma_qp_join(member.qp, &joined, 0), 0);
		return member;
	}

	rte_rdma_send_wr datagram(rte_rdma_ah *ah, uint64_t seed)
	{
		return addressed(send_wr(buffer(LENGTH).fill(seed).at(), LENGTH), ah,
				 RTE_RDMA_MULTICAST_QP_NUM);
	}

	void send(const rte_rdma_addr &to, uint64_t seed)
	{
		ASSERT_EQ(perform(sender, a.cq, datagram(make_ah(a, to), seed)), RTE_RDMA_SUCCESS);
	}

	/* Those datagrams come, in that order, and no others. */
	static void expect(const Member &member, const std::vector<uint64_t> &seeds)
	{
		for (const uint64_t seed : seeds) {
			const rte_rdma_completion completion = next_completion(member.cq);

			ASSERT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, GRH + LENGTH));
			EXPECT_TRUE(has_pattern(member.sinks.at(completion.user)->at(GRH), LENGTH,
						seed));
		}
		EXPECT_TRUE(late_completions(member.cq).empty());
	}

	rte_rdma_qp *sender = nullptr;
	rte_rdma_addr group{}, other{};
};
RUN_ON_TARGETS(Multicast);

TEST_P(Multicast, EachMemberGetsOneCopy)
{
	const Member near = make_member(a, {group}), far = make_member(b, {group, other});
	const Member beside = make_member(b, {group}), stranger = make_member(b, {});
	const Member on_another_worker = make_member(open_side(b.dev_id), {other, group});

	send(group, 1);
	send(group, 2);
	for (const Member *member : {&near, &far, &beside, &on_another_worker})
		expect(*member, {1, 2});
	send(other, 3);
	expect(far, {3});
	expect(on_another_worker, {3});
	for (const Member *member : {&near, &beside, &stranger})
		expect(*member, {});
}

TEST_P(Multicast, HeaderNamesTheGroupAndTheWayBack)
{
	const Member member = make_member(b, {group});
	const uint8_t *grh = member.sinks[0]->at();
	const size_t addr_size = is_ipv4() ? 4 : 16;
	rte_rdma_path back{};

	send(group, 1);
	EXPECT_EQ(next_completion(member.cq).source_qp_num, rte_rdma_qp_num(sender));
	EXPECT_EQ(memcmp(grh + GRH - addr_size, std::end(group.bytes) - addr_size, addr_size), 0);
	ASSERT_EQ(rte_rdma_path_from_grh(grh, &back), 0);
	EXPECT_EQ(format_addr(back.dest), format_addr(a.addr));
	EXPECT_EQ(ERRNO_OF(rte_rdma_ah_create(b.pd, &back)), 0);
}

TEST_P(Multicast, BurstArrivesWhole)
{
	std::vector<uint64_t> seeds(lighter(200, 20));
	const Member near = make_member(a, {group}, seeds.size());
	const Member far = make_member(b, {group}, seeds.size());
	rte_rdma_ah *ah = make_ah(a, group);

	for (size_t i = 0; i < seeds.size(); i++)
		post(sender, datagram(ah, seeds[i] = i + 1));
	expect(near, seeds);
	expect(far, seeds);
}

TEST_P(Multicast, SenderHearsItselfUnlessItDeclines)
{
	const Member member = make_member(a, {group});
	rte_rdma_ah *ah = make_ah(a, group);

	post(member.qp, unsignalled(datagram(ah, 1)));
	expect(member, {1});
	ASSERT_EQ(rte_rdma_qp_leave(member.qp, &group), 0);

	const int ret = rte_rdma_qp_join(member.qp, &group, RTE_RDMA_JOIN_F_NOT_OWN);

	ASSERT_EQ(ret, std::string(a.info.driver_name) == "rdma_roce" ? 0 : -ENOTSUP);
	post(member.qp, unsignalled(datagram(ah, 2)));
	send(group, 3);
	expect(member, ret == 0 ? std::vector<uint64_t>{3} : std::vector<uint64_t>{});
}

TEST_P(Multicast, LeavingAndDestroyingSpareTheOthers)
{
	const Member stays = make_member(b, {group}), leaves = make_member(b, {group, other});

	ASSERT_EQ(rte_rdma_qp_destroy(make_member(b, {group, other}).qp), 0);
	ASSERT_EQ(rte_rdma_qp_leave(leaves.qp, &group), 0);
	send(group, 1);
	send(other, 2);
	expect(stays, {1});
	expect(leaves, {2});
}

TEST_P(Multicast, MembershipOutlastsAReset)
{
	Member member = make_member(b, {group}, 0);

	ASSERT_EQ(move_to(member.qp, RTE_RDMA_QP_RESET), 0);
	ASSERT_EQ(rte_rdma_qp_establish(member.qp, nullptr, nullptr), 0);
	stock(member);
	send(group, 1);
	expect(member, {1});
}

TEST_P(Multicast, WrongQkeyIsDropped)
{
	const Member member = make_member(b, {group});
	rte_rdma_send_wr wr = datagram(make_ah(a, group), 1);

	wr.remote_qkey = DEFAULT_QKEY + 1;
	ASSERT_EQ(perform(sender, a.cq, wr), RTE_RDMA_SUCCESS);
	send(group, 2);
	expect(member, {2});
}

/* More than the 20 that Linux allows one socket. */
TEST_P(Multicast, OneQpIsInManyGroups)
{
	std::vector<rte_rdma_addr> groups(50, group);

	for (size_t i = 0; i < groups.size(); i++)
		groups[i].bytes[15] = i;

	const Member member = make_member(b, groups);

	send(groups.front(), 1);
	expect(member, {1});
	send(groups.back(), 2);
	expect(member, {2});
}

TEST_P(Multicast, MistakesAreRefused)
{
	const rte_rdma_endpoint peer = {.addr = group, .qp_num = 2};
	const rte_rdma_path broadcast = {.dest = parse_addr("255.255.255.255")};

	EXPECT_EQ(rte_rdma_qp_join(make_qp(a), &group, 0), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_join(sender, &b.addr, 0), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_join(sender, nullptr, 0), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_join(sender, &group, 1U << 31), -EINVAL);
	EXPECT_EQ(rte_rdma_qp_leave(sender, &group), -ENOENT);
	EXPECT_EQ(rte_rdma_qp_join(sender, &group, 0), 0);
	EXPECT_EQ(rte_rdma_qp_join(sender, &group, 0), -EEXIST);
	EXPECT_EQ(rte_rdma_qp_establish(make_qp(a), &peer, nullptr), -EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_ah_create(a.pd, &broadcast)), EINVAL);
}

} // namespace rdma_test
