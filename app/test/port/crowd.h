/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_CROWD_H
#define TEST_PORT_CROWD_H

/* Many workers on one mock port. */

#include <list>

#include "fixture.h"

namespace rdma_test {

/* A worker with an RC QP towards a host of its own. */
struct Member {
	Side side;
	Host peer;
	rte_rdma_qp *qp;
	uint32_t nb_messages = 0;
};

class Crowd : public PortTest {
protected:
	void open_queues(uint16_t count, const mock_conf &conf = {})
	{
		nb_queues = count;
		make_mock(conf);
		open("queues=" + std::to_string(count));
		join(side);
	}

	Member &join(const Side &on)
	{
		const Host its_peer = host(IPV4, 2 + nb_joined++);

		peer->impersonate(its_peer);
		return members.emplace_back(Member{on, its_peer, connect(on, path_to(its_peer))});
	}

	Member &join()
	{
		return join(open_side(side.dev_id));
	}

	void destroy(std::list<Member>::iterator member)
	{
		MUST(rte_rdma_qp_destroy(member->qp));
		MUST(rte_rdma_cq_destroy(member->side.cq));
		forget(member->side.worker);
		MUST(rte_rdma_worker_destroy(member->side.worker));
		members.erase(member);
	}

	/* A read needs nothing of the application, so the member may be on any thread. */
	testing::AssertionResult serves_a_read(Member &member, uint16_t queue)
	{
		if (!readable)
			readable = remote(expose(side.pd, buffer(1000).fill(1)));

		const uint32_t length = 1 + member.nb_messages % 1000;
		const uint32_t psn = PEER_PSN + member.nb_messages++;

		peer->send(carrying({member.peer, us},
				    Packet{READ_REQUEST, rte_rdma_qp_num(member.qp), psn,
					   reth(readable->addr, readable->rkey, length)}),
			   queue);

		const Frame frame = peer->next();
		const Packet response = packet_in(frame).value();

		if (frame.to.mac == member.peer.mac && response.psn == psn &&
		    tail(response.body, aeth(ACK).size()) == pattern(length, 1))
			return testing::AssertionSuccess();
		return testing::AssertionFailure() << "a wrong response on queue " << queue;
	}

	testing::AssertionResult serves_every_queue(Member &member)
	{
		testing::AssertionResult result = testing::AssertionSuccess();

		for (uint16_t queue = 0; result && queue < nb_queues; queue++)
			result = serves_a_read(member, queue);
		return result;
	}

	testing::AssertionResult all_serve_every_queue()
	{
		for (Member &member : members) {
			const testing::AssertionResult result = serves_every_queue(member);

			if (!result)
				return result;
		}
		return testing::AssertionSuccess();
	}

	uint16_t nb_queues = 0;
	uint16_t nb_joined = 0;
	std::list<Member> members;
	std::optional<Remote> readable;
};

} // namespace rdma_test

#endif /* TEST_PORT_CROWD_H */
