/* SPDX-License-Identifier: BSD-3-Clause */

/* Every kernel of the software driver's shortcut that this CPU runs, against rte_softrss(). */

#include <algorithm>
#include <array>
#include <random>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>
#include <rte_thash.h>

extern "C" {
#include "raw/fast.h"
}

#include "../wire/guarded_buffer.h"

namespace {

constexpr size_t BURST = 32;
constexpr size_t TYPE_AT = 12;
constexpr uint32_t UNTOUCHED = 0xa5a5a5a5;

using Frame = std::vector<uint8_t>;
/* With a number of tags, and an IP version. */
using Subject = std::tuple<const roce_fast_kernel *, size_t, int>;

class Shortcut : public testing::TestWithParam<Subject> {
protected:
	const size_t nb_tags = std::get<1>(GetParam());
	const bool is_ipv6 = std::get<2>(GetParam()) == 6;
	const size_t ip_at = 14 + 4 * nb_tags;
	const size_t protocol_at = ip_at + (is_ipv6 ? 6 : 9);
	const size_t source_at = ip_at + (is_ipv6 ? 8 : 12);
	const size_t dest_port_at = ip_at + (is_ipv6 ? 42 : 22);
	const size_t frame_size = dest_port_at + 18;

	void SetUp() override
	{
		choose_key();
		open({});
	}

	void choose_key()
	{
		for (uint8_t &byte : key_bytes_)
			byte = random_();
		roce_rss_key_init(&key_, key_bytes_);
	}

	void open(const std::array<uint8_t, 16> &mac_mask, uint16_t vlan_mask = 0)
	{
		const Frame model = plain_frame();
		const rte_rdma_pmd_headers headers =
			rte_rdma_pmd_headers_parse(model.data(), model.size());
		roce_fast_looks looks = {.vlan = vlan_mask};

		memcpy(looks.macs, mac_mask.data(), sizeof(looks.macs));
		roce_fast_match_init(&shortcut_, model.data(), &headers, &looks, &key_);
	}

	/* All but the MAC addresses, the outer tag, and what makes it plain, is random. */
	Frame plain_frame()
	{
		static const uint8_t start[] = {2, 1, 2,  3,	4,    5, 2, 6,	  7,
						8, 9, 10, 0x88, 0xa8, 1, 2, 0x81, 0};
		Frame frame(frame_size);

		for (uint8_t &byte : frame)
			byte = random_();
		std::copy_n(start, std::min(sizeof(start), ip_at), frame.begin());
		frame[ip_at - 2] = is_ipv6 ? 0x86 : 0x08;
		frame[ip_at - 1] = is_ipv6 ? 0xdd : 0x00;
		frame[ip_at] = is_ipv6 ? 0x60 | (frame[ip_at] & 0x0f) : 0x45;
		if (!is_ipv6) {
			frame[ip_at + 6] &= 0xc0;
			frame[ip_at + 7] = 0;
		}
		frame[protocol_at] = random_() % 2 == 0 ? IPPROTO_TCP : IPPROTO_UDP;
		frame[dest_port_at] |= 0x80;
		return frame;
	}

	std::vector<Frame> plain_frames(size_t count)
	{
		std::vector<Frame> frames(count);

		for (Frame &frame : frames)
			frame = plain_frame();
		return frames;
	}

	/* Returns the set taken, having checked all hashes and types. One frame ends its memory. */
	uint32_t take(const std::vector<Frame> &frames, uint32_t wanted, size_t guarded = 0)
	{
		const size_t nb_slots = RTE_ALIGN_CEIL(frames.size(), ROCE_FAST_STEP);
		std::vector<uint32_t> hashes(nb_slots, UNTOUCHED), types(nb_slots, UNTOUCHED);
		/* What follows the last frame would be taken, if it counted. */
		const Frame beyond = plain_frame();
		std::vector<const uint8_t *> bytes(nb_slots, beyond.data());
		std::vector<uint32_t> lengths(nb_slots, beyond.size());
		const uint32_t ip_type =
			RTE_PTYPE_L2_ETHER |
			(is_ipv6 ? RTE_PTYPE_L3_IPV6_EXT_UNKNOWN : RTE_PTYPE_L3_IPV4_EXT_UNKNOWN);

		for (size_t i = 0; i < frames.size(); i++) {
			bytes[i] = frames[i].data();
			lengths[i] = frames[i].size();
		}
		bytes[guarded] = std::copy_backward(frames[guarded].begin(), frames[guarded].end(),
						    guarded_.end());

		const uint32_t taken = std::get<0>(GetParam())
					       ->take(&shortcut_, bytes.data(), lengths.data(),
						      wanted, hashes.data(), types.data());

		for (size_t i = 0; i < frames.size(); i++) {
			const bool is_taken = (taken >> i & 1) != 0;
			const uint32_t type = ip_type | (frames[i][protocol_at] == IPPROTO_TCP ?
								 RTE_PTYPE_L4_TCP :
								 RTE_PTYPE_L4_UDP);

			EXPECT_EQ(hashes[i], is_taken ? softrss(frames[i]) : UNTOUCHED)
				<< "frame " << i;
			EXPECT_EQ(types[i], is_taken ? type : UNTOUCHED) << "frame " << i;
		}
		return taken;
	}

	/* Is it taken from among plain frames? Each call tries the next place in a burst. */
	bool takes(const Frame &frame)
	{
		std::vector<Frame> frames = plain_frames(BURST);
		const size_t place = nb_tried_++ % BURST;

		frames[place] = frame;

		const uint32_t taken = take(frames, UINT32_MAX, place);

		EXPECT_EQ(taken | 1U << place, UINT32_MAX);
		return (taken >> place & 1) != 0;
	}

private:
	uint32_t softrss(const Frame &frame) const
	{
		std::vector<uint32_t> tuple(is_ipv6 ? 9 : 3);

		memcpy(tuple.data(), &frame[source_at], tuple.size() * sizeof(uint32_t));
		for (uint32_t &word : tuple)
			word = rte_be_to_cpu_32(word);
		return rte_softrss(tuple.data(), tuple.size(), key_bytes_);
	}

	std::mt19937 random_{1};
	alignas(uint32_t) uint8_t key_bytes_[RTE_RDMA_RSS_KEY_SIZE];
	roce_rss_key key_;
	roce_fast_match shortcut_;
	GuardedBuffer guarded_{frame_size};
	size_t nb_tried_ = 0;
};

std::vector<const roce_fast_kernel *>
kernels()
{
	std::vector<const roce_fast_kernel *> all;

	while (const roce_fast_kernel *kernel = roce_fast_kernel_at(all.size()))
		all.push_back(kernel);
	return all;
}

INSTANTIATE_TEST_SUITE_P(, Shortcut,
			 testing::Combine(testing::ValuesIn(kernels()), testing::Values(0, 1, 2),
					  testing::Values(4, 6)),
			 [](const auto &test) {
				 return std::string(std::get<0>(test.param)->name) + "_tags" +
					std::to_string(std::get<1>(test.param)) + "_ipv" +
					std::to_string(std::get<2>(test.param));
			 });

} // namespace

TEST_P(Shortcut, HashesBurstsOfEachSizeWithRandomKeys)
{
	for (int round = 0; round < 20; round++) {
		choose_key();
		for (size_t count = 1; count <= BURST; count++) {
			const uint32_t all = UINT32_MAX >> (BURST - count);

			ASSERT_EQ(take(plain_frames(count), all), all);
		}
	}
}

TEST_P(Shortcut, TakesOnlyWantedFrames)
{
	for (const uint32_t wanted : {0x1U, 0x80000000U, 0xff00ff00U, 0x5a0001feU})
		EXPECT_EQ(take(plain_frames(BURST), wanted), wanted);
}

TEST_P(Shortcut, NeedsAWholeTransportHeaderAndReadsNothingPastAFrame)
{
	for (const uint8_t protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
		const size_t whole = dest_port_at - 2 + (protocol == IPPROTO_TCP ? 20 : 8);

		for (size_t size = ROCE_FAST_REACH; size <= frame_size; size++) {
			Frame frame = plain_frame();

			frame[protocol_at] = protocol;
			frame.resize(size);
			EXPECT_EQ(takes(frame), size >= whole) << size;
		}
	}
}

TEST_P(Shortcut, LooksOnlyAtTheBitsThatCouldChangeAFramesFate)
{
	const std::array<uint8_t, 16> mac_mask = {0xff, 0x01, 0,    0, 0, 0x80,
						  0x10, 0,    0xff, 0, 0, 0x0f};
	Frame counted(frame_size);

	std::copy(mac_mask.begin(), mac_mask.end(), counted.begin());
	for (size_t at = TYPE_AT; at < ip_at; at += 4)
		counted[at] = counted[at + 1] = 0xff;
	if (nb_tags != 0) {
		counted[14] = 0x09;
		counted[15] = 0x31;
	}
	counted[ip_at] = is_ipv6 ? 0xf0 : 0xff; /* Version, and IPv4's header length */
	if (!is_ipv6) {
		counted[ip_at + 6] = 0x3f; /* More fragments, and the offset */
		counted[ip_at + 7] = 0xff;
	}
	counted[protocol_at] = 0xff;
	open(mac_mask, RTE_RDMA_PMD_TAGGED | 0x931);
	for (size_t bit = 0; bit < frame_size * 8; bit++) {
		Frame frame = plain_frame();

		frame[dest_port_at + 1] = 0; /* Far from RoCE's. */
		frame[bit / 8] ^= 1 << bit % 8;
		EXPECT_EQ(takes(frame), (counted[bit / 8] >> bit % 8 & 1) == 0) << "bit " << bit;
	}
}

TEST_P(Shortcut, TakesOnlyTcpAndUdp)
{
	for (unsigned int protocol = 0; protocol <= UINT8_MAX; protocol++) {
		Frame frame = plain_frame();

		frame[protocol_at] = protocol;
		EXPECT_EQ(takes(frame), protocol == 6 || protocol == 17) << protocol;
	}
}

TEST_P(Shortcut, LeavesOnlyRocesPort)
{
	for (const uint16_t port : {4790, 4791, 4792, 0xb712, 4791 + 256}) {
		for (size_t place = 0; place < BURST; place++) {
			Frame frame = plain_frame();

			frame[dest_port_at - 2] = 4791 >> 8;
			frame[dest_port_at - 1] = 4791 & 0xff;
			frame[dest_port_at] = port >> 8;
			frame[dest_port_at + 1] = port & 0xff;
			EXPECT_EQ(takes(frame), port != 4791) << port;
		}
	}
}
