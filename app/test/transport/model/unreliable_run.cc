/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * UC or UD messages, numbered by their immediate data. Whatever the link does, what arrives is
 * whole. If it only loses frames, exactly the messages that lost none arrive, and UC counts right.
 */

#include <cstring>

#include "plan.h"
#include "receiver.h"
#include "scenarios.h"
#include "sim/require.h"

namespace sim {
namespace {

struct Message {
	std::unique_ptr<Buffer> source;
	std::unique_ptr<Buffer> target; /* Of a write. */
	bool damaged = false;
	uint32_t nb_deliveries = 0;
	uint32_t losses_before_end = 0; /* Of packets, since the run began. */
};

class UnreliableRun {
public:
	UnreliableRun(uint64_t seed, rte_rdma_qp_type type);
	void run(Tally &tally);

private:
	Qp &draw_qp();
	void post_next();
	Fate watch(const Frame &frame);
	void take_delivery(const rte_rdma_completion &completion);
	void check_accounts() const;

	Random random;
	rte_rdma_qp_type type;
	uint32_t header_size;
	Network network;
	Qp &sender;
	Qp &listener;
	Shape shape{};
	Receiver receiver;
	bool only_loses;
	double loss;
	std::vector<Message> messages;
	size_t nb_on_wire = 0;
	uint32_t nb_lost_packets = 0;
	uint32_t nb_reported_losses = 0;
};

UnreliableRun::UnreliableRun(uint64_t seed, rte_rdma_qp_type type)
	: random(seed), type(type), header_size(type == RTE_RDMA_QP_UD ? RTE_RDMA_GRH_SIZE : 0),
	  network(~seed, seed % 4 == 0), sender(draw_qp()), listener(draw_qp()),
	  receiver(random.fork(), 4 * ROCE_MAX_MTU), only_loses(random.chance(0.5)),
	  loss(random.pick({0.0, 0.05, 0.3}))
{
	rte_rdma_qp_attr attr = default_attr();

	shape.mtu = attr.mtu = draw_mtu(random);
	shape.max_length = type == RTE_RDMA_QP_UD ? shape.mtu : 4 * shape.mtu;
	shape.nb_requests = random.between(1, 40);
	attr.send_psn = draw_psn(random);
	connect(sender, listener, attr);
	if (!only_loses)
		network.set_faults(draw_faults(random));
	network.tap = [this](const Frame &frame) { return watch(frame); };
}

Qp &
UnreliableRun::draw_qp()
{
	Host &host = draw_host(random, network);
	QpConf conf;

	conf.type = type;
	conf.srq = random.chance(0.3) ? &host.add_srq(conf.recv_depth) : nullptr;
	return host.add_qp(conf);
}

void
UnreliableRun::post_next()
{
	const uint32_t length = draw_length(random, shape);
	const uint32_t number = messages.size();
	Message &message = messages.emplace_back();

	message.source = draw_buffer(random, length, sender.host.keys);
	message.source->fill(noise(random.between(0, noise_size - length)));

	rte_rdma_send_wr wr = message.source->request(RTE_RDMA_OP_SEND, number);

	wr.flags |= RTE_RDMA_WR_F_IMM;
	wr.imm = number;
	if (type == RTE_RDMA_QP_UD) {
		wr = addressed(wr, listener);
	} else if (random.chance(0.5)) {
		message.target = std::make_unique<Buffer>(length);
		message.target->expose(listener.host.keys);
		wr = aimed(wr, *message.target);
		wr.opcode = RTE_RDMA_OP_WRITE;
	}
	sender.post(wr);
}

/* The last message gets through, or the losses before it would go unnoticed. */
Fate
UnreliableRun::watch(const Frame &frame)
{
	if (frame.header.opcode == ROCE_CNP && type == RTE_RDMA_QP_UC)
		return Fate::carried;
	require(frame.sender == &sender, "the receiving end answered");
	require(!frame.header.ack_request, "a packet asks for an ACK");

	Message &message = messages.at(nb_on_wire);
	const bool lost = only_loses && nb_on_wire + 1 < shape.nb_requests && random.chance(loss);

	message.damaged |= lost;
	nb_lost_packets += lost;
	message.losses_before_end = nb_lost_packets;
	nb_on_wire += (roce_packet_traits(&frame.header) & ROCE_ENDS_MESSAGE) != 0;
	return lost ? Fate::dropped : Fate::carried;
}

void
UnreliableRun::take_delivery(const rte_rdma_completion &completion)
{
	const auto buffer = receiver.claim(completion);

	require(completion.status == RTE_RDMA_SUCCESS && completion.imm < messages.size(),
		"a receive failed, or holds no message of ours");

	Message &message = messages[completion.imm];
	const Bytes sent = message.source->contents();
	const Bytes received = buffer->contents();

	require(completion.length == header_size + sent.size(), "a receive has the wrong length");
	require(message.target != nullptr ?
			message.target->contents() == sent :
			std::equal(sent.begin(), sent.end(), received.begin() + header_size),
		"a message arrived with the wrong bytes");
	require(type != RTE_RDMA_QP_UD || completion.source_qp_num == sender.qp_num,
		"a datagram names the wrong sender");
	require(message.nb_deliveries++ == 0 || type == RTE_RDMA_QP_UD, "a message came twice");
	nb_reported_losses += completion.lost_packets;
	require(!only_loses || type != RTE_RDMA_QP_UC ||
			nb_reported_losses == message.losses_before_end,
		"a completion reports the wrong number of lost packets");
}

void
UnreliableRun::check_accounts() const
{
	uint64_t nb_damaged = 0;
	uint64_t nb_damaged_runs = 0;

	for (size_t i = 0; i < messages.size(); i++) {
		require(messages[i].nb_deliveries == (messages[i].damaged ? 0 : 1),
			"a whole message did not arrive once, or a damaged one arrived");
		nb_damaged += messages[i].damaged;
		nb_damaged_runs += messages[i].damaged && (i == 0 || !messages[i - 1].damaged);
	}
	if (type != RTE_RDMA_QP_UC)
		return;
	require(listener.lost_packets == nb_lost_packets, "lost packets are miscounted");
	require(listener.lost_messages >= nb_damaged_runs && listener.lost_messages <= nb_damaged,
		"lost messages are miscounted");
}

void
UnreliableRun::run(Tally &tally)
{
	size_t nb_completed = 0;

	receiver.supply(listener, shape.nb_requests);
	while (messages.size() < shape.nb_requests) {
		post_next();
		if (random.chance(0.3))
			network.run_for(random.between(0, 10 * us));
	}
	network.settle();
	for (const rte_rdma_completion &completion : sender.poll())
		require(completion.user == nb_completed++ && completion.status == RTE_RDMA_SUCCESS,
			"a request failed or completed out of order");
	require(nb_completed == messages.size(), "a request never completed");
	for (const rte_rdma_completion &completion : listener.poll()) {
		take_delivery(completion);
		tally["delivered"]++;
	}
	for (const Message &message : messages)
		require(message.target == nullptr || message.target->guards_intact(),
			"a target's guard bytes changed");
	require(listener.state == RTE_RDMA_QP_RTS, "the receiving QP failed");
	if (only_loses)
		check_accounts();
	add_counters(listener.host, tally);
}

} // namespace

void
run_unreliable(uint64_t seed, rte_rdma_qp_type type, Tally &tally)
{
	UnreliableRun(seed, type).run(tally);
}

} // namespace sim
