/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>

#include "sim/require.h"
#include "sim/text.h"
#include "stream.h"

namespace sim {

Stream::Stream(Random random, const Shape &shape, Qp &requester, Qp &responder, uint32_t first_psn)
	: requester(requester), responder(responder), random(random.fork()), plan(random, shape),
	  target(plan.initial_target.size()), first_psn(first_psn)
{
	target.fill(plan.initial_target.data())
		.expose(responder.host.keys, all_rights, random.pick({0, 0, 104, 4096}));
	requester.on_local_request = [this](uint64_t user) { return run_local(user); };
	for (const Request &request : plan.requests) {
		const uint32_t nb_psns = std::max((request.length + shape.mtu - 1) / shape.mtu, 1U);

		if (!request.is_local())
			psn_is_pushed.insert(psn_is_pushed.end(), nb_psns, !request.fetches());
	}
}

void
Stream::post(uint32_t count)
{
	for (; count != 0 && nb_posted < plan.requests.size() && roce_sq_room(&requester.sq) != 0;
	     count--) {
		const Request &request = plan.requests[nb_posted];
		auto buffer = draw_buffer(random, request.length, requester.host.keys);
		auto wr =
			aimed(buffer->request(request.opcode, nb_posted++), target, request.offset);

		if (request.data != nullptr && !request.fetches())
			buffer->fill(request.data);
		wr.flags = request.flags;
		wr.imm = request.imm;
		wr.operand = request.operand;
		wr.compare = request.compare;
		requester.post(wr);
		if ((request.flags & RTE_RDMA_WR_F_INLINE) != 0)
			buffer.reset();
		in_flight.push_back(std::move(buffer));
	}
}

size_t
Stream::nb_completed() const
{
	return nb_succeeded + nb_failed;
}

roce_window_step
Stream::run_local(uint64_t user)
{
	require(user >= nb_run_locally, "a local request ran twice, or out of order");
	if (random.chance(0.3))
		return ROCE_WINDOW_LATER;
	nb_run_locally = user + 1;
	return ROCE_WINDOW_DONE;
}

/* Freeing the buffer lets AddressSanitizer see a later use. */
void
Stream::retire_success()
{
	const Request &request = plan.requests[nb_completed()];
	const Buffer *buffer = in_flight.front().get();

	require(nb_failed == 0, "a request succeeded after one had failed");
	if (request.is_local())
		require(nb_run_locally > nb_completed(),
			"a local request succeeded without running");
	else if (request.fetches())
		require(buffer->holds(request.fetched.data(), request.length),
			"a read or atomic fetched the wrong bytes");
	else if (buffer != nullptr)
		require(buffer->holds(request.data, request.length), "a source buffer changed");
	in_flight.pop_front();
	nb_succeeded++;
}

void
Stream::take_request_completion(const rte_rdma_completion &completion)
{
	require(completion.user >= nb_completed() && completion.user < nb_posted,
		"a request completed twice, out of order, or without being posted");
	while (nb_completed() < completion.user) {
		require((plan.requests[nb_completed()].flags & RTE_RDMA_WR_F_SIGNAL) == 0,
			"a signalled request had no completion");
		retire_success();
	}

	const Request &request = plan.requests[completion.user];

	require(completion.opcode == request.opcode && completion.qp_num == requester.qp_num,
		"a completion names the wrong operation or QP");
	if (completion.status == RTE_RDMA_SUCCESS) {
		require((request.flags & RTE_RDMA_WR_F_SIGNAL) != 0,
			"an unsignalled request had a completion");
		require(completion.length == request.length, "a completion has the wrong length");
		retire_success();
		return;
	}
	if (nb_failed == 0 ? excuses.count(completion.status) == 0 :
			     completion.status != RTE_RDMA_FLUSHED)
		throw std::runtime_error("QP " + std::to_string(requester.qp_num) +
					 " has no cause for " + text(Completions{completion}));
	require(in_flight.front() == nullptr || in_flight.front()->guards_intact(),
		"a failed request's guard bytes changed");
	in_flight.pop_front();
	nb_failed++;
}

void
Stream::take_delivery(const rte_rdma_completion &completion, const Buffer &buffer)
{
	while (nb_delivered < nb_posted && !plan.requests[nb_delivered].uses_receive())
		nb_delivered++;
	require(nb_delivered < nb_posted, "more messages arrived than were sent");

	const Request &request = plan.requests[nb_delivered++];
	const bool is_send = request.opcode == RTE_RDMA_OP_SEND;
	const bool has_imm = (request.flags & RTE_RDMA_WR_F_IMM) != 0;
	const bool solicited = (request.flags & RTE_RDMA_WR_F_SOLICITED) != 0;

	require(completion.opcode == (is_send ? RTE_RDMA_OP_RECV : RTE_RDMA_OP_RECV_WRITE) &&
			completion.length == request.length &&
			completion.qp_num == responder.qp_num,
		"a receive has the wrong operation, length or QP");
	require(completion.flags == ((has_imm ? RTE_RDMA_COMPLETION_F_IMM : 0) |
				     (solicited ? RTE_RDMA_COMPLETION_F_SOLICITED : 0)) &&
			(!has_imm || completion.imm == request.imm),
		"a receive has the wrong flags or immediate data");
	require(buffer.holds(request.data, is_send ? request.length : 0),
		"a receive holds the wrong bytes");
}

/*
 * Linux would take such an ACK as the end of the read or atomic, with no data. An offer that comes
 * before any send or write draws the PSN before the first.
 */
void
Stream::watch_answer(const roce_packet &packet) const
{
	const uint32_t index = (packet.psn - first_psn) & ROCE_24_BITS;

	if (packet.opcode == ROCE_ACKNOWLEDGE && packet.syndrome < ROCE_AETH_RNR_NAK)
		require(index == ROCE_24_BITS ||
				(index < psn_is_pushed.size() && psn_is_pushed[index]),
			"a plain ACK has the PSN of no send or write");
}

void
Stream::revoke_target()
{
	responder.host.keys.revoke(target.key);
	target_when_revoked = target.contents();
}

bool
Stream::all_completed() const
{
	return nb_completed() == plan.requests.size();
}

void
Stream::check_outcome() const
{
	require(target.guards_intact(), "the target's guard bytes changed");
	require(plan.explains(target.contents(), nb_succeeded, nb_posted),
		"the target holds bytes that no order of events explains");
	require(target_when_revoked.empty() || target_when_revoked == target.contents(),
		"the target changed after its key was revoked");
	for (size_t i = nb_delivered; i < nb_succeeded; i++)
		require(!plan.requests[i].uses_receive(), "a message succeeded but never arrived");
}

} // namespace sim
