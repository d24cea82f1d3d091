/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_TWO_HOSTS_H
#define TEST_TRANSPORT_TWO_HOSTS_H

/* Any number of RC connections on one simulated path, whose requests complete on one CQ. */

#include <gtest/gtest.h>

#include "sim/traffic.h"

namespace sim {

class TwoHosts : public testing::Test {
protected:
	void lay(uint32_t round_trip_ns, double gbit_per_s = 1, double loss = 0)
	{
		for (Host *host : {&near, &far}) {
			network.link_to(*host).gbit_per_s = gbit_per_s;
			network.link_to(*host).delay_ns = round_trip_ns / 2;
			network.link_to(*host).faults.loss = loss;
			host->poll_gap_ns = 5 * us;
		}
		target.expose(far.keys);
	}

	static rte_rdma_qp_attr unset()
	{
		rte_rdma_qp_attr attr = default_attr();

		attr.mask = 0;
		return attr;
	}

	Qp &add(const rte_rdma_qp_attr &attr, bool is_dead = false, uint32_t depth = 4)
	{
		Qp &qp = near.add_qp({.send_depth = depth, .recv_depth = 1, .send_cq = &cq});
		Qp &peer = far.add_qp({.send_depth = 1, .recv_depth = 1, .send_cq = &far_cq});

		connect(qp, peer, attr);
		if (is_dead)
			far.destroy(peer);
		return qp;
	}

	void post(Qp &qp, const Buffer &buffer, rte_rdma_opcode opcode = RTE_RDMA_OP_WRITE)
	{
		qp.post(aimed(buffer.request(opcode, 0), target));
	}

	size_t nb_completed(rte_rdma_status status)
	{
		const Completions all = cq.poll();

		return std::count_if(all.begin(), all.end(),
				     [&](const auto &each) { return each.status == status; });
	}

	Network network;
	Host &near = network.add_host();
	Host &far = network.add_host();
	Cq &cq = near.add_cq(8192);
	Cq &far_cq = far.add_cq(1);
	Buffer target{64 << 10};
	Traffic traffic{network, 50 * us};
};

} // namespace sim

#endif /* TEST_TRANSPORT_TWO_HOSTS_H */
