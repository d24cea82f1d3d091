/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_NETWORK_H
#define TEST_TRANSPORT_SIM_NETWORK_H

/* Hosts around a switch, and the clock, which jumps from one event to the next. */

#include <functional>
#include <list>
#include <ostream>

#include "host.h"
#include "link.h"

namespace sim {

enum class Fate {
	carried,
	spared,
	dropped
};

class Network {
public:
	explicit Network(uint64_t seed = 1, bool ipv6 = false);

	Host &add_host();
	Link &link_to(const Host &host);
	void set_faults(const Faults &faults);

	/* Beside those that the host's QPs make. */
	void send(const Host &from, Frame frame);

	void run_for(uint64_t duration_ns);
	/* Until no frame is under way and no timer runs. Throws if that takes longer. */
	void settle(uint64_t limit_ns = 10000 * ms);

	uint64_t now_ns = 1 * ms;
	/* Sees each frame as it leaves its host. */
	std::function<Fate(const Frame &)> tap;
	/* Where every network notes each such frame, if anywhere. */
	static inline std::ostream *trace;

private:
	struct Departure {
		uint64_t at_ns;
		Frame frame;
		bool spared;
	};

	struct Port {
		Port(const std::string &address, Random random);

		Host host;
		Link link;
		std::deque<Departure> uplink;
		uint64_t uplink_idle_ns = 0;
		uint64_t asleep_until_ns = 0;
	};

	Port &port_of(const rte_rdma_addr &address);
	uint64_t next_event_ns() const;
	void depart(Port &port);
	void step(uint64_t event_ns);

	Random random;
	bool ipv6;
	std::list<Port> ports;
};

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_NETWORK_H */
