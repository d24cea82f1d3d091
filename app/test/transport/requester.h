/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_REQUESTER_H
#define TEST_TRANSPORT_REQUESTER_H

/* An RC requester whose peer is the test. The MTU is 1024. */

#include <gtest/gtest.h>

#include "sim/script.h"

namespace sim {

constexpr uint64_t timeout_ns = 67109 * us;
constexpr uint8_t rnr_640_us = ROCE_AETH_RNR_NAK | 12;

class RcRequester : public testing::Test, public Script {
protected:
	void SetUp() override
	{
		start();
	}

	/* With attr as it is now, and nothing left of the last QP. */
	void restart()
	{
		host.destroy(*qp);
		events();
		counted();
		buffers.clear();
		start();
	}

	/* Requests are numbered from 1, and aimed at address 0x10000. */
	rte_rdma_send_wr make(rte_rdma_opcode opcode, uint32_t length, uint16_t flags = 0)
	{
		Buffer &buffer = buffers.emplace_back(length);
		rte_rdma_send_wr wr = buffer.request(opcode, buffers.size());

		if (opcode < RTE_RDMA_OP_READ)
			buffer.fill(noise());
		wr.flags |= flags;
		wr.remote_addr = 0x10000;
		wr.rkey = 0x4321;
		return wr;
	}

	std::string send(uint32_t length, uint16_t flags = 0)
	{
		return post(make(RTE_RDMA_OP_SEND, length, flags));
	}

	std::string read(uint32_t length)
	{
		return post(make(RTE_RDMA_OP_READ, length));
	}

	/* The responses to a part of a read that starts at PSN 0. */
	static std::vector<Packet> responses(int first, int last)
	{
		std::vector<Packet> burst;

		for (int psn = first; psn <= last; psn++)
			burst.emplace_back(psn == last	? ROCE_READ_RESPONSE_LAST :
					   psn == first ? ROCE_READ_RESPONSE_FIRST :
							  ROCE_READ_RESPONSE_MIDDLE,
					   psn, 1024, 1024 * psn);
		return burst;
	}

	/* The PSNs last sent, as in "8-15". */
	std::string span() const
	{
		const auto psn = [&](const Frame &frame) {
			return std::to_string((frame.header.psn - attr.send_psn) & ROCE_24_BITS);
		};

		return sent.empty() ? "" : psn(sent.front()) + "-" + psn(sent.back());
	}

	std::deque<Buffer> buffers;
};

} // namespace sim

#endif /* TEST_TRANSPORT_REQUESTER_H */
