/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>

#include "../../wire/codec.h"
#include "link.h"

namespace sim {

Link::Link(Random random) : random(random)
{
}

/* As a switch does it: only to a frame that is ECN-capable, and mending the IPv4 checksum. */
static void
mark(Bytes &bytes)
{
	uint8_t *ip = &bytes[ROCE_ETHERNET_SIZE];
	const int shift = ip[0] >> 4 == 6 ? 4 : 0;
	uint32_t sum = 0;

	if ((ip[1] >> shift & 3) != 0)
		ip[1] |= 3 << shift;
	if (shift != 0)
		return;
	ip[10] = ip[11] = 0;
	for (size_t at = 0; at < ROCE_IPV4_SIZE; at += 2)
		sum += roce_get16(ip + at);
	roce_put16(ip + 10, ~((sum - 1) % 0xffff + 1));
}

uint64_t
Link::queued_bytes(uint64_t now_ns) const
{
	return static_cast<uint64_t>(static_cast<double>(std::max(idle_at_ns, now_ns) - now_ns) *
				     gbit_per_s / 8);
}

double
Link::marking_odds(uint64_t now_ns) const
{
	const uint64_t queued = queued_bytes(now_ns);

	if (queued >= queue.mark_all)
		return 1;
	if (queued <= queue.mark_from)
		return faults.marking;
	return queue.top_odds * static_cast<double>(queued - queue.mark_from) /
	       static_cast<double>(queue.mark_all - queue.mark_from);
}

void
Link::carry(Bytes bytes, uint64_t now_ns, bool spared)
{
	const Faults odds = spared ? Faults{} : faults;

	lost_last = random.chance(odds.loss) || (lost_last && random.chance(odds.loss_after_loss));
	if (cut || lost_last)
		return;
	if (queued_bytes(now_ns) + bytes.size() > queue.size) {
		nb_overflows++;
		return;
	}
	if (random.chance(marking_odds(now_ns)))
		mark(bytes);
	idle_at_ns = std::max(idle_at_ns, now_ns) +
		     static_cast<uint64_t>(static_cast<double>(bytes.size() * 8) / gbit_per_s);

	uint64_t arrival_ns = idle_at_ns + delay_ns;

	if (random.chance(odds.duplication))
		in_flight.emplace(
			arrival_ns + random.between(odds.min_lateness_ns, odds.max_lateness_ns),
			bytes);
	if (random.chance(odds.reordering))
		arrival_ns += random.between(odds.min_lateness_ns, odds.max_lateness_ns);
	if (random.chance(odds.corruption)) {
		const uint32_t bit = random.between(0, bytes.size() * 8 - 1);

		bytes[bit / 8] ^= 1 << bit % 8;
	}
	in_flight.emplace(arrival_ns, std::move(bytes));
}

uint64_t
Link::next_arrival_ns() const
{
	return in_flight.empty() ? UINT64_MAX : in_flight.begin()->first;
}

Bytes
Link::take()
{
	return std::move(in_flight.extract(in_flight.begin()).mapped());
}

} // namespace sim
