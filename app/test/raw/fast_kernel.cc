/* SPDX-License-Identifier: BSD-3-Clause */

/* Every kernel of the software driver's shortcut that this CPU runs, against rte_softrss(). */

#include <array>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <rte_thash.h>

extern "C" {
#include "raw/fast.h"
}

#include "../wire/guarded_buffer.h"

namespace {

constexpr size_t BURST = 32;
constexpr size_t PROTOCOL_AT = 23;
constexpr size_t SOURCE_AT = 26;
constexpr size_t DEST_PORT_AT = 36;

using Frame = std::array<uint8_t, ROCE_FAST_REACH>;

class Shortcut : public testing::TestWithParam<const roce_fast_kernel *> {
protected:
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

	void open(const std::array<uint8_t, 16> &mac_mask)
	{
		uint64_t words[2];

		memcpy(words, mac_mask.data(), sizeof(words));
		roce_fast_match_init(&shortcut_, plain_frame().data(), words, &key_);
	}

	/* All but the MAC addresses, and what makes it plain, is random. */
	Frame plain_frame()
	{
		static const uint8_t start[] = {2, 1, 2, 3,  4,	   5,	 2,   6,
						7, 8, 9, 10, 0x08, 0x00, 0x45};
		Frame frame;

		for (uint8_t &byte : frame)
			byte = random_();
		std::copy(std::begin(start), std::end(start), frame.begin());
		frame[20] &= 0xc0;
		frame[21] = 0;
		frame[PROTOCOL_AT] = random_() % 2 == 0 ? IPPROTO_TCP : IPPROTO_UDP;
		frame[DEST_PORT_AT] |= 0x80;
		return frame;
	}

	std::vector<Frame> plain_frames(size_t count)
	{
		std::vector<Frame> frames(count);

		for (Frame &frame : frames)
			frame = plain_frame();
		return frames;
	}

	/* Returns the set taken, having checked their hashes and types. */
	uint32_t take(const std::vector<Frame> &frames)
	{
		const size_t nb_slots = RTE_ALIGN_CEIL(frames.size(), ROCE_FAST_STEP);
		std::vector<uint32_t> hashes(nb_slots), types(nb_slots);
		/* What follows the last frame would be taken, if it counted. */
		const Frame beyond = plain_frame();
		std::vector<const uint8_t *> bytes(nb_slots, beyond.data());

		for (size_t i = 0; i < frames.size(); i++)
			bytes[i] = frames[i].data();
		bytes[0] = std::copy_backward(frames[0].begin(), frames[0].end(), guarded_.end());

		const uint32_t taken = GetParam()->take(&shortcut_, bytes.data(), frames.size(),
							hashes.data(), types.data());

		for (size_t i = 0; i < frames.size(); i++) {
			if ((taken >> i & 1) == 0)
				continue;
			EXPECT_EQ(hashes[i], softrss(frames[i])) << "frame " << i;
			EXPECT_EQ(types[i], RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN |
						    (frames[i][PROTOCOL_AT] == IPPROTO_TCP ?
							     RTE_PTYPE_L4_TCP :
							     RTE_PTYPE_L4_UDP));
		}
		return taken;
	}

	/* Is it taken from among plain frames? Each call tries the next place in a burst. */
	bool takes(const Frame &frame)
	{
		std::vector<Frame> frames = plain_frames(BURST);
		const size_t place = nb_tried_++ % BURST;

		frames[place] = frame;

		const uint32_t taken = take(frames);

		EXPECT_EQ(taken | 1U << place, UINT32_MAX);
		return (taken >> place & 1) != 0;
	}

private:
	uint32_t softrss(const Frame &frame) const
	{
		uint32_t tuple[3];

		memcpy(tuple, &frame[SOURCE_AT], sizeof(tuple));
		for (uint32_t &word : tuple)
			word = rte_be_to_cpu_32(word);
		return rte_softrss(tuple, RTE_DIM(tuple), key_bytes_);
	}

	std::mt19937 random_{1};
	alignas(uint32_t) uint8_t key_bytes_[RTE_RDMA_RSS_KEY_SIZE];
	roce_rss_key key_;
	roce_fast_match shortcut_;
	GuardedBuffer guarded_{sizeof(Frame)};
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

INSTANTIATE_TEST_SUITE_P(, Shortcut, testing::ValuesIn(kernels()),
			 [](const auto &test) { return test.param->name; });

} // namespace

TEST_P(Shortcut, HashesBurstsOfEachSizeWithRandomKeys)
{
	for (int round = 0; round < 20; round++) {
		choose_key();
		for (size_t count = 1; count <= BURST; count++)
			ASSERT_EQ(take(plain_frames(count)), UINT32_MAX >> (BURST - count));
	}
}

TEST_P(Shortcut, LooksOnlyAtTheBitsThatCouldChangeAFramesFate)
{
	const std::array<uint8_t, 16> mac_mask = {0xff, 0x01, 0,    0, 0, 0x80,
						  0x10, 0,    0xff, 0, 0, 0x0f};
	Frame counted = {};

	std::copy(mac_mask.begin(), mac_mask.end(), counted.begin());
	counted[12] = counted[13] = 0xff; /* EtherType */
	counted[14] = 0xff; /* Version and header length */
	counted[20] = 0x3f; /* More fragments, and the offset */
	counted[21] = 0xff;
	counted[PROTOCOL_AT] = 0xff;
	open(mac_mask);
	for (size_t bit = 0; bit < sizeof(Frame) * 8; bit++) {
		Frame frame = plain_frame();

		frame[DEST_PORT_AT + 1] = 0; /* Far from RoCE's. */
		frame[bit / 8] ^= 1 << bit % 8;
		EXPECT_EQ(takes(frame), (counted[bit / 8] >> bit % 8 & 1) == 0) << "bit " << bit;
	}
}

TEST_P(Shortcut, TakesOnlyTcpAndUdp)
{
	for (unsigned int protocol = 0; protocol <= UINT8_MAX; protocol++) {
		Frame frame = plain_frame();

		frame[PROTOCOL_AT] = protocol;
		EXPECT_EQ(takes(frame), protocol == 6 || protocol == 17) << protocol;
	}
}

TEST_P(Shortcut, LeavesOnlyRocesPort)
{
	for (const uint16_t port : {4790, 4791, 4792, 0xb712, 4791 + 256}) {
		for (size_t place = 0; place < BURST; place++) {
			Frame frame = plain_frame();

			frame[DEST_PORT_AT - 2] = 4791 >> 8;
			frame[DEST_PORT_AT - 1] = 4791 & 0xff;
			frame[DEST_PORT_AT] = port >> 8;
			frame[DEST_PORT_AT + 1] = port & 0xff;
			EXPECT_EQ(takes(frame), port != 4791) << port;
		}
	}
}
