/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>
#include <cstring>

#include "network.h"
#include "require.h"
#include "text.h"

namespace sim {

Network::Port::Port(const std::string &address, Random random) : host(address), link(random)
{
}

Network::Network(uint64_t seed, bool ipv6) : random(seed), ipv6(ipv6)
{
}

Host &
Network::add_host()
{
	const std::string prefix = ipv6 ? "2001:db8::" : "192.0.2.";

	return ports.emplace_back(prefix + std::to_string(ports.size() + 1), random.fork()).host;
}

Network::Port &
Network::port_of(const rte_rdma_addr &address)
{
	for (Port &port : ports) {
		if (memcmp(&port.host.address, &address, sizeof(address)) == 0)
			return port;
	}
	throw std::runtime_error("no host has that address");
}

Link &
Network::link_to(const Host &host)
{
	return port_of(host.address).link;
}

void
Network::set_faults(const Faults &faults)
{
	for (Port &port : ports)
		port.link.faults = faults;
}

uint64_t
Network::next_event_ns() const
{
	uint64_t next = ROCE_NEVER;

	for (const Port &port : ports)
		next = std::min({next, std::max(port.host.wake_ns(), port.asleep_until_ns),
				 port.link.next_arrival_ns(),
				 port.uplink.empty() ? ROCE_NEVER : port.uplink.front().at_ns});
	return next;
}

void
Network::send(const Host &from, Frame frame)
{
	Port &port = port_of(from.address);
	const Fate fate = tap ? tap(frame) : Fate::carried;
	uint64_t at_ns = now_ns;

	if (trace != nullptr)
		*trace << now_ns << " ns, host " << +port.host.address.bytes[15] << " QP "
		       << (frame.sender != nullptr ? frame.sender->qp_num : ROCE_GSI_QP_NUM) << ": "
		       << text(frame.header, 0) << std::endl;
	if (port.host.uplink_gbit_per_s != 0) {
		const uint32_t frame_ns = frame.bytes.size() * 8 / port.host.uplink_gbit_per_s;

		port.uplink_idle_ns = std::max(port.uplink_idle_ns, now_ns) + frame_ns;
		/* With no jitter, one sender would get each place that a full queue frees. */
		at_ns = port.uplink_idle_ns + random.between(0, frame_ns);
	}
	if (fate != Fate::dropped)
		port.uplink.push_back({at_ns, std::move(frame), fate == Fate::spared});
	/* A tap may cut a link between two frames of a burst. */
	depart(port);
}

void
Network::depart(Port &port)
{
	for (; !port.uplink.empty() && port.uplink.front().at_ns <= now_ns;
	     port.uplink.pop_front()) {
		Departure &next = port.uplink.front();

		port_of(next.frame.dest)
			.link.carry(std::move(next.frame.bytes), now_ns, next.spared);
	}
}

void
Network::step(uint64_t event_ns)
{
	now_ns = std::max(now_ns, event_ns);
	for (Port &port : ports) {
		depart(port);
		while (port.link.next_arrival_ns() <= now_ns)
			port.host.inbox.push_back(port.link.take());
		if (std::max(port.host.wake_ns(), port.asleep_until_ns) > now_ns)
			continue;
		for (Frame &frame : port.host.poll(now_ns))
			send(port.host, std::move(frame));
		if (port.host.most_lateness_ns != 0 &&
		    port.host.wake_ns() > now_ns + port.host.poll_gap_ns)
			port.asleep_until_ns =
				now_ns + random.between(0, random.chance(0.01) ?
								   port.host.longest_stall_ns :
								   port.host.most_lateness_ns);
	}
}

void
Network::run_for(uint64_t duration_ns)
{
	const uint64_t end_ns = now_ns + duration_ns;

	for (uint64_t next = next_event_ns(); next <= end_ns; next = next_event_ns())
		step(next);
	now_ns = end_ns;
}

void
Network::settle(uint64_t limit_ns)
{
	const uint64_t end_ns = now_ns + limit_ns;

	for (uint64_t next = next_event_ns(); next != ROCE_NEVER; next = next_event_ns()) {
		require(next <= end_ns, "the network does not come to rest");
		step(next);
	}
}

} // namespace sim
