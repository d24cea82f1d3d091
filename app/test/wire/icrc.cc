/* SPDX-License-Identifier: BSD-3-Clause */

/* Every ICRC kernel that this CPU runs, against ISA-L over a copy masked as the annex says. */

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <isa-l/crc.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

extern "C" {
#include "wire/icrc.h"
}

#include "guarded_buffer.h"

namespace {

constexpr uint32_t bth_length = 12;
constexpr uint32_t max_payload = 4096 + 160;
constexpr uint32_t max_packet = max_payload + 512;
constexpr uint8_t untouched = 0xa5;

uint32_t
padded(uint32_t length)
{
	return (length + 3) / 4 * 4;
}

uint32_t
reference_icrc(const uint8_t *ip, uint32_t length)
{
	std::vector<uint8_t> message(8 + length, 0xff);
	uint8_t *at = std::copy_backward(ip, ip + length, message.data() + message.size());

	if (ip[0] >> 4 == 4) {
		auto *header = reinterpret_cast<iphdr *>(at);
		header->tos = header->ttl = 0xff;
		header->check = 0xffff;
		at += sizeof(*header);
	} else {
		auto *header = reinterpret_cast<ip6_hdr *>(at);
		header->ip6_flow |= htonl(0x0fffffff);
		header->ip6_hlim = 0xff;
		at += sizeof(*header);
	}
	reinterpret_cast<udphdr *>(at)->check = 0xffff;
	at[sizeof(udphdr) + 4] = 0xff;
	return crc32_gzip_refl(0, message.data(), message.size());
}

struct Subject {
	const roce_icrc *kernel;
	int ip_version;
};

void
PrintTo(const Subject &subject, std::ostream *out)
{
	std::string name = subject.kernel->name;

	std::replace(name.begin(), name.end(), '-', '_');
	*out << name << "_ipv" << subject.ip_version;
}

std::vector<Subject>
subjects()
{
	std::vector<Subject> all;

	for (unsigned int i = 0; roce_icrc_kernel(i) != nullptr; i++) {
		all.push_back({roce_icrc_kernel(i), 4});
		all.push_back({roce_icrc_kernel(i), 6});
	}
	return all;
}

class Icrc : public testing::TestWithParam<Subject> {
protected:
	Icrc()
	{
		randomise(frame.begin(), frame.end());
		randomise(source.begin(), source.end());
	}

	void randomise(uint8_t *from, uint8_t *to)
	{
		std::generate(from, to, std::ref(random));
	}

	static void set_version(uint8_t *ip)
	{
		ip[0] = GetParam().ip_version == 4 ? 0x45 : 0x60 | (ip[0] & 0x0f);
	}

	/* Copy into a new packet; the bytes round it, as far as there are any, must not change. */
	testing::AssertionResult copies(uint8_t *ip, uint32_t header_length, const uint8_t *payload,
					uint32_t length)
	{
		uint32_t total = header_length + padded(length);
		uint8_t *from = ip - std::min<ptrdiff_t>(64, ip - frame.begin());
		uint8_t *to = ip + std::min<ptrdiff_t>(total + 64, frame.end() - ip);

		std::fill(from, to, untouched);
		randomise(ip, ip + header_length);
		set_version(ip);
		std::vector<uint8_t> expected(from, to);
		uint8_t *body = expected.data() + (ip - from) + header_length;
		std::fill_n(body, padded(length), 0);
		std::copy_n(payload, length, body);

		uint32_t icrc = kernel.copy(ip, header_length, payload, length);
		bool same = std::equal(expected.begin(), expected.end(), from);
		if (same && icrc == reference_icrc(ip, total))
			return testing::AssertionSuccess();
		return testing::AssertionFailure()
		       << (same ? "wrong ICRC" : "wrong bytes") << " with " << header_length
		       << " bytes of headers and " << length << " of payload";
	}

	const roce_icrc &kernel = *GetParam().kernel;
	const uint32_t min_length = (GetParam().ip_version == 4 ? sizeof(iphdr) : sizeof(ip6_hdr)) +
				    sizeof(udphdr) + bth_length;
	std::mt19937 random{1};
	GuardedBuffer frame{max_packet};
	GuardedBuffer source{max_packet};
};

TEST_P(Icrc, ComputesEveryLengthAtEveryAlignment)
{
	for (uint32_t offset = 0; offset < 64; offset++) {
		uint8_t *ip = frame.begin() + offset;

		set_version(ip);
		for (uint32_t length = min_length; length <= min_length + max_payload; length += 4)
			ASSERT_EQ(kernel.compute(ip, length), reference_icrc(ip, length))
				<< length << " bytes at offset " << offset;
	}
}

TEST_P(Icrc, SealsAndChecksBurstsBetweenGuardPages)
{
	for (uint32_t length = min_length; length <= 700; length += 4) {
		const uint32_t other = min_length + length * 28 % 300;
		uint8_t *const ips[] = {frame.begin(), frame.begin() + 777,
					frame.end() - length - 4};
		const roce_span packets[] = {{ips[0], length}, {ips[1], other}, {ips[2], length}};

		std::for_each(std::begin(ips), std::end(ips), set_version);
		kernel.seal(packets, std::size(packets));
		for (size_t i = 0; i < std::size(packets); i++) {
			uint8_t &icrc = ips[i][packets[i].length];

			ASSERT_EQ(roce_icrc_load(&icrc), reference_icrc(ips[i], packets[i].length))
				<< length << " bytes, " << i;
			icrc ^= 1;
			ASSERT_EQ(kernel.check(packets, std::size(packets)), i);
			icrc ^= 1;
		}
		ASSERT_EQ(kernel.check(packets, std::size(packets)), std::size(packets));
	}
}

TEST_P(Icrc, ComputeWritesNothingAndReadsNothingPastTheEnd)
{
	for (uint32_t length = min_length; length <= min_length + max_payload; length += 4) {
		uint8_t *ip = frame.end() - length;

		frame.protect(PROT_READ | PROT_WRITE);
		set_version(ip);
		frame.protect(PROT_READ);
		ASSERT_EQ(kernel.compute(ip, length), reference_icrc(ip, length)) << length;
	}
}

/* Random bytes could hide a wrong mask bit behind a one. */
TEST_P(Icrc, MasksExactlyTheVariantBits)
{
	uint8_t *ip = frame.begin();

	for (uint32_t length : {min_length, 120U, 1064U}) {
		unsigned int nb_ignored = 0;

		std::fill_n(ip, length, 0);
		set_version(ip);
		uint32_t unchanged = kernel.compute(ip, length);
		for (uint32_t bit = 0; bit < 8 * length; bit++) {
			if (bit >= 4 && bit < 8) /* the IP version */
				continue;
			ip[bit / 8] ^= 1 << bit % 8;
			uint32_t icrc = kernel.compute(ip, length);
			ASSERT_EQ(icrc, reference_icrc(ip, length)) << "bit " << bit;
			nb_ignored += icrc == unchanged;
			ip[bit / 8] ^= 1 << bit % 8;
		}
		EXPECT_EQ(nb_ignored, GetParam().ip_version == 4 ? 56U : 60U);
	}
}

TEST_P(Icrc, TakesTheLargestIpPacket)
{
	constexpr uint32_t length = 65528;
	std::vector<uint8_t> packet(length), payload(length - min_length);

	randomise(payload.data(), payload.data() + payload.size());
	set_version(packet.data());
	uint32_t icrc = kernel.copy(packet.data(), min_length, payload.data(), payload.size());
	EXPECT_TRUE(std::equal(payload.begin(), payload.end(), &packet[min_length]));
	EXPECT_EQ(icrc, reference_icrc(packet.data(), length));
	EXPECT_EQ(kernel.compute(packet.data(), length), icrc);
}

TEST_P(Icrc, CopiesEveryPayloadLengthBetweenGuardPages)
{
	source.protect(PROT_READ);
	for (uint32_t header : {min_length, min_length + 16, min_length + 28}) {
		for (uint32_t length = 0; length <= max_payload; length++) {
			ASSERT_TRUE(copies(frame.begin(), header, source.begin(), length));
			ASSERT_TRUE(copies(frame.end() - header - padded(length), header,
					   source.end() - length, length));
		}
	}
}

TEST_P(Icrc, CopiesBehindEveryHeaderLength)
{
	for (uint32_t header = min_length; header <= 320; header += 4)
		for (uint32_t length = 0; length <= 400; length++)
			ASSERT_TRUE(copies(frame.begin() + 14, header, source.begin(), length));
}

TEST_P(Icrc, CopiesBetweenAllAlignments)
{
	for (uint32_t to = 0; to < 64; to++)
		for (uint32_t from = 0; from < 32; from++)
			for (uint32_t length : {7, 64, 97, 1023, 4096})
				ASSERT_TRUE(copies(frame.begin() + to, min_length + 16,
						   source.begin() + from, length))
					<< "from offset " << from << " to offset " << to;
}

TEST_P(Icrc, CopiesAnEmptyPayloadFromNull)
{
	EXPECT_TRUE(copies(frame.begin() + 14, min_length + 4, nullptr, 0));
}

/* A peer may read memory that the application is writing; the frame must still be valid. */
TEST_P(Icrc, MatchesTheCopyWhileTheSourceChanges)
{
	const uint32_t lengths[] = {9, 40, 64, 101, 170, 300};
	std::atomic<bool> stop{false};
	std::thread writer([&] {
		volatile uint8_t *bytes = source.begin();

		for (uint8_t value = 0; !stop; value++)
			for (uint32_t at = 0; at < 300; at += 7)
				bytes[at] = value;
	});
	uint8_t *ip = frame.begin() + 14;
	unsigned int nb_wrong = 0;

	set_version(ip);
	for (unsigned int round = 0; round < 30000; round++) {
		for (uint32_t length : lengths) {
			uint32_t icrc = kernel.copy(ip, min_length, source.begin(), length);

			nb_wrong += icrc != reference_icrc(ip, min_length + padded(length));
		}
	}
	stop = true;
	writer.join();
	EXPECT_EQ(nb_wrong, 0U);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Icrc, testing::ValuesIn(subjects()),
			 testing::PrintToStringParamName());

TEST(IcrcKernels, EndWithThePortableOne)
{
	ASSERT_FALSE(subjects().empty());
	EXPECT_STREQ(subjects().back().kernel->name, "isa-l");
}

} /* namespace */
