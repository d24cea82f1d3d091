/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>
#include <cstring>

#include "memory.h"
#include "random.h"
#include "require.h"

namespace sim {

constexpr uint32_t guard_size = 16;
constexpr uint8_t guard_byte = 0xa5;

static bool
all_guard_bytes(const uint8_t *bytes, size_t length)
{
	return length == 0 || (bytes[0] == guard_byte && memcmp(bytes, bytes + 1, length - 1) == 0);
}

const uint8_t *
noise(uint32_t offset)
{
	static const std::vector<uint64_t> words = [] {
		std::vector<uint64_t> drawn(noise_size / sizeof(uint64_t));
		Random random(0);

		for (uint64_t &word : drawn)
			word = random.next();
		return drawn;
	}();

	return reinterpret_cast<const uint8_t *>(words.data()) + offset;
}

uint32_t
KeyTable::add(void *memory, uint64_t length, uint32_t rights, uint32_t piece_size)
{
	add(++last_key, {static_cast<uint8_t *>(memory), reinterpret_cast<uintptr_t>(memory),
			 length, rights, piece_size});
	return last_key;
}

void
KeyTable::add(uint32_t key, const Region &region)
{
	regions[key] = region;
}

void
KeyTable::revoke(uint32_t key)
{
	regions.erase(key);
}

rte_rdma_range
KeyTable::resolve(uint32_t key, uint64_t addr, uint64_t length, uint32_t right) const
{
	const auto found = regions.find(key);

	if (found == regions.end())
		return {};
	const Region &region = found->second;
	const uint64_t offset = addr - region.addr;

	if ((region.rights & right) != right || offset > region.length ||
	    length > region.length - offset)
		return {};
	length = region.length - offset;
	if (region.piece_size != 0)
		length = std::min(length, region.piece_size - offset % region.piece_size);
	return {region.memory + offset, length};
}

Buffer::Buffer(uint32_t length) : Buffer(std::vector<uint32_t>{length})
{
}

Buffer::Buffer(const std::vector<uint32_t> &piece_lengths)
{
	for (const uint32_t piece_length : piece_lengths)
		length += piece_length;
	storage.assign(length + (piece_lengths.size() + 1) * guard_size, guard_byte);

	uint8_t *next = storage.data();

	for (const uint32_t piece_length : piece_lengths) {
		pieces.push_back({next + guard_size, piece_length, 0});
		next += guard_size + piece_length;
	}
}

Buffer::~Buffer()
{
	if (keys != nullptr)
		keys->revoke(key);
}

uint32_t
Buffer::expose(KeyTable &table, uint32_t rights, uint32_t piece_size)
{
	keys = &table;
	key = table.add(data(), storage.size() - 2 * guard_size, rights, piece_size);
	for (rte_rdma_sge &piece : pieces)
		piece.lkey = key;
	return key;
}

Buffer &
Buffer::fill(const uint8_t *data)
{
	for (const rte_rdma_sge &piece : pieces) {
		memcpy(piece.addr, data, piece.length);
		data += piece.length;
	}
	return *this;
}

Bytes
Buffer::contents() const
{
	Bytes joined;

	for (const rte_rdma_sge &piece : pieces) {
		const auto *bytes = static_cast<const uint8_t *>(piece.addr);

		joined.insert(joined.end(), bytes, bytes + piece.length);
	}
	return joined;
}

bool
Buffer::guards_intact() const
{
	bool intact = all_guard_bytes(storage.data(), guard_size);

	for (const rte_rdma_sge &piece : pieces)
		intact &= all_guard_bytes(static_cast<uint8_t *>(piece.addr) + piece.length,
					  guard_size);
	return intact;
}

bool
Buffer::holds(const uint8_t *data, uint32_t data_length) const
{
	const Bytes joined = contents();

	require(data_length <= length, "more data than the buffer has room for");
	return (data_length == 0 || memcmp(joined.data(), data, data_length) == 0) &&
	       all_guard_bytes(joined.data() + data_length, length - data_length) &&
	       guards_intact();
}

bool
Buffer::untouched() const
{
	return all_guard_bytes(storage.data(), storage.size());
}

uint8_t *
Buffer::data() const
{
	return static_cast<uint8_t *>(pieces[0].addr);
}

uint64_t
Buffer::addr() const
{
	return reinterpret_cast<uintptr_t>(data());
}

template <typename Request>
Request
Buffer::describe(uint64_t user) const
{
	Request wr{};

	wr.user = user;
	if (pieces.size() == 1) {
		wr.addr = data();
		wr.length = length;
		wr.lkey = key;
	} else {
		wr.sges = pieces.data();
		wr.nb_sges = pieces.size();
	}
	return wr;
}

rte_rdma_send_wr
Buffer::request(rte_rdma_opcode opcode, uint64_t user) const
{
	auto wr = describe<rte_rdma_send_wr>(user);

	wr.opcode = opcode;
	wr.flags = RTE_RDMA_WR_F_SIGNAL;
	return wr;
}

rte_rdma_recv_wr
Buffer::receive(uint64_t user) const
{
	return describe<rte_rdma_recv_wr>(user);
}

} // namespace sim
