/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A client makes one call after another: it connects, both ends stream, and it disconnects. A host
 * that restarts forgets everything and gives out the same QP numbers again. Every call ends; one
 * that no mishap touched succeeds in full; and whatever succeeds is exact.
 */

#include <algorithm>

#include "../cm/node.h"
#include "model/stream.h"
#include "sessions.h"
#include "sim/require.h"

namespace sim {
namespace {

using cm_test::Conn;
using cm_test::Node;

constexpr uint32_t cm_timeout_ms = 300000;
constexpr uint64_t longest_stall_ns = 2 * cm_timeout_ms * ms;
constexpr uint64_t aftermath_ns = 50 * ms; /* No frame is under way for so long. */

struct Party;

/* One end of a call. It outlives a restart, so that the model can still judge its memory. */
struct Leg {
	Party &party;
	Qp &qp;
	Receiver receiver;
	uint32_t recv_psn;
	Conn *conn = nullptr; /* NULL once it is released or forgotten. */
	Leg *peer = nullptr;
	Stream *outgoing = nullptr;

	bool is_connected() const
	{
		return conn != nullptr && conn->outcomes == cm_test::Outcomes{cm_test::CONNECTED};
	}

	bool has_ended() const
	{
		return conn == nullptr || (!conn->outcomes.empty() && !is_connected());
	}
};

struct Party {
	Host &host;
	std::unique_ptr<Node> node;
	uint32_t next_qp_num = 0;
};

class SessionRun {
public:
	explicit SessionRun(uint64_t seed);
	void run(Tally &tally);

private:
	void boot(Party &party);
	Leg &add_leg(Party &party);
	cm_test::Offer offer_of(const Leg &leg) const;
	void hear(Party &party, const roce_packet &packet);
	void follow_cm(Party &party);
	void pair(Leg &caller);
	Fate watch(const Frame &frame);
	void strike();
	bool take_completions(Leg &leg);
	void forget(Leg &leg);
	void step();
	void make_call(Tally &tally);

	Random random;
	Network network;
	Party client;
	Party server;
	Shape shape{};
	std::deque<Leg> legs;
	std::deque<Stream> streams;
	uint32_t last_psn;
	uint32_t nb_cm_frames = 0; /* Since the last progress. */
	uint32_t frames_until_mishap = 0;
	bool mishap_is_due = false;
	uint64_t cut_until_ns = 0;
	uint64_t calm_from_ns = 0;
	uint64_t progress_at_ns = cm_test::SECOND;
	Tally mishaps;
};

SessionRun::SessionRun(uint64_t seed)
	: random(seed),
	  network(~seed), client{draw_host(random, network)}, server{draw_host(random, network)},
	  last_psn(draw_psn(random))
{
	network.now_ns = cm_test::SECOND;
	shape.mtu = draw_mtu(random);
	shape.max_length = random.pick({64U, 3 * shape.mtu});
	shape.nb_requests = random.between(1, 12);
	for (Party *party : {&client, &server}) {
		network.link_to(party->host).faults = draw_faults(random);
		party->host.on_management = [this, party](const roce_packet &packet) {
			hear(*party, packet);
		};
		boot(*party);
	}
	network.tap = [this](const Frame &frame) { return watch(frame); };
}

void
SessionRun::boot(Party &party)
{
	if (party.node != nullptr)
		mishaps["cm_stale"] += party.node->counters.cm_stale;
	for (Leg &leg : legs) {
		if (&leg.party == &party)
			forget(leg);
	}
	party.node = std::make_unique<Node>(cm_test::NodeConf{
		.host = party.host.address.bytes[15],
		.max_owned = 16,
		.nb_slots = 32,
		.seed = static_cast<uint32_t>(random.next()),
	});
	party.node->now_ns = network.now_ns;
	party.next_qp_num = 0x100;
}

/* A late packet whose PSN fits the next connection would be taken for its own, in any RoCE. */
Leg &
SessionRun::add_leg(Party &party)
{
	last_psn = (last_psn + random.between(1 << 12, 1 << 16)) & ROCE_24_BITS;
	legs.push_back({party, party.host.add_qp({.qp_num = party.next_qp_num++}),
			Receiver(random.fork(), shape.max_length), last_psn});
	legs.back().qp.peer = (&party == &client ? server : client).host.address;
	return legs.back();
}

cm_test::Offer
SessionRun::offer_of(const Leg &leg) const
{
	cm_test::Offer offer = {.qp_num = leg.qp.qp_num, .timeout_ms = cm_timeout_ms};

	offer.attr = default_attr();
	offer.attr.mask = RTE_RDMA_QP_ATTR_TIMEOUT;
	offer.attr.timeout_us = 4000;
	offer.attr.rnr_delay_us = 120;
	offer.attr.recv_psn = leg.recv_psn;
	/* The client has to ask again for a lower one. */
	offer.attr.mtu = &leg.party == &server ? shape.mtu : ROCE_MAX_MTU;
	return offer;
}

void
SessionRun::hear(Party &party, const roce_packet &packet)
{
	roce_cm_message message;

	require(roce_cm_message_parse(packet.payload, packet.length, &message) ==
			ROCE_CM_MESSAGE_OK,
		"a CM message does not parse");
	party.node->run_until(network.now_ns);
	if (Conn *request = party.node->receive(
		    message, (&party == &client ? server : client).host.address)) {
		Leg &leg = add_leg(party);

		leg.conn = request;
		party.node->accept(request, offer_of(leg));
	}
	follow_cm(party);
}

/* Do to the QPs what the engine has asked for, and send its messages. */
void
SessionRun::follow_cm(Party &party)
{
	for (Leg &leg : legs) {
		if (&leg.party != &party || leg.conn == nullptr)
			continue;
		if (leg.conn->qp_state == RTE_RDMA_QP_RTS && leg.qp.state == RTE_RDMA_QP_RESET) {
			rte_rdma_qp_attr attr = leg.conn->attr;

			attr.state = RTE_RDMA_QP_RTS;
			leg.qp.modify(attr);
			if (&party == &client)
				pair(leg);
		} else if (leg.conn->qp_state == RTE_RDMA_QP_ERR &&
			   leg.qp.state != RTE_RDMA_QP_ERR) {
			leg.qp.move_to(RTE_RDMA_QP_ERR);
		}
	}
	for (const cm_test::Mad &mad : party.node->take_sent()) {
		const rte_rdma_addr &dest = (&party == &client ? server : client).host.address;
		roce_packet packet{mad.bytes.data(), ROCE_MAD_SIZE, ROCE_GSI_QP_NUM};

		packet.opcode = uint8_t{ROCE_UD} | ROCE_SEND_ONLY;
		network.send(party.host,
			     {encode(party.host.address, dest, packet), dest, nullptr, packet});
	}
}

void
SessionRun::pair(Leg &caller)
{
	const auto callee = std::find_if(legs.begin(), legs.end(), [&](const Leg &leg) {
		return &leg.party == &server && leg.recv_psn == caller.conn->attr.send_psn;
	});

	require(callee != legs.end() && callee->peer == nullptr &&
			caller.conn->attr.mtu == shape.mtu,
		"a QP was started on terms that no accept gave");
	caller.peer = &*callee;
	callee->peer = &caller;
	for (Leg *leg : {&caller, &*callee}) {
		leg->outgoing = &streams.emplace_back(random.fork(), shape, leg->qp, leg->peer->qp,
						      leg->peer->recv_psn);
		/* make_call() judges whether there was a cause. */
		leg->outgoing->excuses = {RTE_RDMA_RETRY_EXCEEDED, RTE_RDMA_FLUSHED};
	}
}

/* As in the other runs, the link relents before bad luck alone would fail a call. */
Fate
SessionRun::watch(const Frame &frame)
{
	mishap_is_due |= frames_until_mishap != 0 && --frames_until_mishap == 0;
	if (frame.sender == nullptr)
		return ++nb_cm_frames > 8 ? Fate::spared : Fate::carried;
	for (const Leg &leg : legs) {
		if (leg.qp.state == RTE_RDMA_QP_RTS && leg.qp.requester.retries_left < 5)
			return Fate::spared;
	}
	return Fate::carried;
}

void
SessionRun::strike()
{
	const uint32_t kind = random.between(0, 2);

	mishap_is_due = false;
	calm_from_ns = network.now_ns + aftermath_ns;
	mishaps[kind == 0 ? "partitions" : "restarts"]++;
	if (kind != 0) {
		boot(kind == 1 ? client : server);
		return;
	}
	cut_until_ns = network.now_ns + random.pick({1 * ms, 100 * ms, 20000 * ms});
	calm_from_ns = cut_until_ns + aftermath_ns;
}

bool
SessionRun::take_completions(Leg &leg)
{
	const Completions completions = leg.qp.poll();

	for (const rte_rdma_completion &completion : completions) {
		if (completion.opcode < RTE_RDMA_OP_RECV) {
			leg.outgoing->take_request_completion(completion);
			continue;
		}
		const auto buffer = leg.receiver.claim(completion);

		if (completion.status == RTE_RDMA_SUCCESS)
			leg.peer->outgoing->take_delivery(completion, *buffer);
		else
			require(completion.status == RTE_RDMA_FLUSHED, "a receive failed");
	}
	return !completions.empty();
}

void
SessionRun::forget(Leg &leg)
{
	leg.qp.flush();
	take_completions(leg);
	require(leg.receiver.all_claimed(), "a receive never came back");
	leg.qp.responder = {};
	leg.qp.qp_num = 0;
	leg.conn = nullptr;
}

void
SessionRun::step()
{
	const uint64_t stalled_ns = network.now_ns - progress_at_ns;

	require(stalled_ns < longest_stall_ns, "a call is stuck");
	for (Leg &leg : legs) {
		if (leg.conn == nullptr)
			continue;
		if (leg.peer != nullptr && leg.qp.state == RTE_RDMA_QP_RTS)
			leg.receiver.supply(leg.qp, 4);
		if (leg.outgoing != nullptr && leg.is_connected())
			leg.outgoing->post(random.pick({1, 3, 64}));
		if (take_completions(leg)) {
			progress_at_ns = network.now_ns;
			nb_cm_frames = 0;
		}
		if (&leg.party == &server && leg.has_ended()) {
			server.node->release(leg.conn);
			forget(leg);
		}
	}
	network.link_to(server.host).cut = network.now_ns < cut_until_ns;
	network.run_for(20 * us + stalled_ns / 4);
	if (mishap_is_due)
		strike();
	for (Party *party : {&client, &server}) {
		party->node->run_until(network.now_ns);
		follow_cm(*party);
	}
}

void
SessionRun::make_call(Tally &tally)
{
	const auto is_busy = [](const Leg *leg) {
		return !leg->has_ended() && leg->qp.state != RTE_RDMA_QP_ERR &&
		       (leg->outgoing == nullptr || !leg->outgoing->all_completed());
	};
	const uint64_t start_ns = progress_at_ns = network.now_ns;
	Leg &leg = add_leg(client);

	nb_cm_frames = 0;
	leg.conn = client.node->connect(server.host.address, offer_of(leg));
	while (is_busy(&leg) || (leg.is_connected() && is_busy(leg.peer)))
		step();
	if (leg.is_connected())
		client.node->disconnect(leg.conn);
	while (!leg.has_ended())
		step();

	const bool succeeded = leg.conn != nullptr &&
			       leg.conn->outcomes == cm_test::Outcomes{cm_test::CONNECTED,
								       cm_test::DISCONNECTED} &&
			       leg.outgoing->nb_succeeded == shape.nb_requests &&
			       leg.peer->outgoing->nb_succeeded == shape.nb_requests;

	require(succeeded || start_ns < calm_from_ns, "a call failed with no cause");
	tally[succeeded ? "calls_succeeded" : "calls_failed"]++;
	if (leg.conn != nullptr)
		client.node->release(leg.conn);
	forget(leg);
}

void
SessionRun::run(Tally &tally)
{
	for (int left = random.pick({1, 2, 3}); left != 0; left--) {
		frames_until_mishap = random.between(1, random.pick({6U, 4 * shape.nb_requests}));
		make_call(tally);
	}
	frames_until_mishap = 0;
	for (progress_at_ns = network.now_ns; network.now_ns < calm_from_ns;)
		step();
	make_call(tally);
	boot(server);
	for (const Stream &stream : streams)
		stream.check_outcome();
	for (const auto &[name, count] : mishaps)
		tally[name] += count;
}

} // namespace

void
run_sessions(uint64_t seed, Tally &tally)
{
	SessionRun(seed).run(tally);
}

} // namespace sim
