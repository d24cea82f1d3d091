/* SPDX-License-Identifier: BSD-3-Clause */

#include "reference.h"

#include <algorithm>

namespace rdma_test::reference {

static bool
lies_within(uint64_t addr, uint64_t length, uint64_t start, uint64_t size)
{
	return addr >= start && __uint128_t(addr) + length <= __uint128_t(start) + size;
}

static std::vector<Piece>
cut(const Region &region, uint64_t offset, uint64_t length)
{
	std::vector<Piece> parts;
	uint64_t start = 0;

	for (const Piece &piece : region.pieces) {
		const uint64_t from = std::max(start, offset);
		const uint64_t to = std::min(start + piece.length, offset + length);

		if (from < to)
			parts.push_back({piece.block, piece.offset + from - start, to - from});
		start += piece.length;
	}
	return parts;
}

std::vector<Piece>
World::reach(const Connection &over, Remote place, uint64_t length, uint32_t right) const
{
	for (const Region &region : regions) {
		if (region.place.rkey == place.rkey && region.pd == over.pd &&
		    (region.access & right) != 0 &&
		    lies_within(place.addr, length, region.place.addr, region.length))
			return cut(region, place.addr - region.place.addr, length);
	}
	for (const Window &window : windows) {
		if (window.place.rkey == place.rkey && window.pd == over.pd &&
		    window.region != nullptr && (window.access & right) != 0 &&
		    (window.type == RTE_RDMA_MW_TYPE_1 || window.connection == over.id) &&
		    lies_within(place.addr, length, window.place.addr, window.length))
			return cut(*window.region, window.offset + place.addr - window.place.addr,
				   length);
	}
	return {};
}

Window *
World::invalidated(const Connection &over, uint32_t rkey, bool by_peer)
{
	for (Window &window : windows) {
		if (window.place.rkey == rkey && window.pd == over.pd &&
		    window.type == RTE_RDMA_MW_TYPE_2 &&
		    (!by_peer || (window.region != nullptr && window.connection == over.id)))
			return &window;
	}
	return nullptr;
}

void
World::end(const Connection &connection)
{
	for (Window &window : windows)
		if (window.type == RTE_RDMA_MW_TYPE_2 && window.connection == connection.id)
			window.region = nullptr;
}

bool
World::is_busy(const Region &region) const
{
	return std::any_of(windows.begin(), windows.end(),
			   [&](const Window &window) { return window.region == &region; });
}

} // namespace rdma_test::reference
