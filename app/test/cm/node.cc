/* SPDX-License-Identifier: BSD-3-Clause */

#include "node.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace cm_test {

rte_rdma_addr
host(uint8_t number)
{
	return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, number}};
}

Mad::Mad(const roce_cm_message &message)
{
	roce_cm_message_write(&message, bytes.data());
}

roce_cm_message
Mad::fields() const
{
	roce_cm_message message;

	if (roce_cm_message_parse(bytes.data(), bytes.size(), &message) != ROCE_CM_MESSAGE_OK)
		throw std::runtime_error("a message does not parse");
	return message;
}

Bytes
Mad::data(size_t length) const
{
	const roce_cm_message message = fields();

	return {message.data, message.data + length};
}

std::ostream &
operator<<(std::ostream &out, const Outcome &outcome)
{
	return out << rte_rdma_event_name(outcome.type) << " (" << strerror(-outcome.status) << ")";
}

static Conn *
owned(roce_cm_conn *conn)
{
	EXPECT_TRUE(conn->owned) << "a hook was called for a connection that was released";
	return static_cast<Conn *>(conn);
}

const roce_cm_hooks Node::hooks = {
	.send = [](roce_cm *cm, roce_cm_conn *,
		   const roce_cm_message *message) { static_cast<Node *>(cm)->record(*message); },
	.answer = [](roce_cm *cm, const roce_cm_origin *,
		     const roce_cm_message *message) { static_cast<Node *>(cm)->record(*message); },
	.schedule =
		[](roce_cm *, roce_cm_conn *conn) {
			static_cast<Conn *>(conn)->timer_ns = roce_cm_deadline(conn);
		},
	.random = [](roce_cm *cm) -> uint32_t { return static_cast<Node *>(cm)->random_(); },
	.new_slot = [](roce_cm *cm) -> roce_cm_conn * {
		Node *node = static_cast<Node *>(cm);

		if (!node->has_memory)
			return nullptr;
		node->slots_.emplace_back().timer_ns = ROCE_NEVER;
		return &node->slots_.back();
	},
	.start_qp =
		[](roce_cm *, roce_cm_conn *conn) {
			if (owned(conn)->qp_state != RTE_RDMA_QP_INIT)
				return false;
			owned(conn)->qp_state = RTE_RDMA_QP_RTS;
			return true;
		},
	.stop_qp = [](roce_cm *, roce_cm_conn *conn) { owned(conn)->qp_state = RTE_RDMA_QP_ERR; },
	.report =
		[](roce_cm *, roce_cm_conn *conn, rte_rdma_event_type type, int32_t status) {
			owned(conn)->outcomes.push_back({type, status});
		},
	.heard_at_ns = [](roce_cm *, roce_cm_conn *conn) { return owned(conn)->qp_heard_at_ns; },
	.probe =
		[](roce_cm *cm, roce_cm_conn *conn) {
			const Node *node = static_cast<Node *>(cm);

			if (node->can_probe)
				owned(conn)->probed_at_ns.push_back(node->now_ns);
			return node->can_probe;
		},
	.retract = [](roce_cm *, roce_cm_conn *request) { return !owned(request)->seen; },
};

Node::Node(const NodeConf &node_conf)
	: roce_cm(), addr(host(node_conf.host)), random_(node_conf.seed)
{
	const roce_cm_conf engine_conf = {
		.hooks = &hooks,
		.counters = &counters,
		.max_owned = node_conf.max_owned,
		.max_slots = node_conf.nb_slots,
		.max_mtu = node_conf.max_mtu,
		.tag_mask = TAG_MASK,
		.tag = TAG,
		.guid = 0x1122334455667700U + node_conf.host,
	};

	roce_cm_init(this, &engine_conf);
}

Node::~Node()
{
	roce_cm_free(this);
}

void
Node::record(const roce_cm_message &message)
{
	sent.emplace_back(message).sent_at_ns = now_ns;
}

static Conn *
fresh(roce_cm_conn *slot)
{
	auto *conn = static_cast<Conn *>(slot);

	if (conn != nullptr) {
		conn->qp_state = RTE_RDMA_QP_INIT;
		conn->outcomes.clear();
		conn->seen = true;
	}
	return conn;
}

static roce_cm_offer
engine_offer(const Offer &offer)
{
	return {
		.attr = &offer.attr,
		.data = offer.data.data(),
		.data_length = static_cast<uint16_t>(offer.data.size()),
		.qp_num = offer.qp_num,
		.timeout_ms = offer.timeout_ms,
		.peer_timeout_ms = offer.peer_timeout_ms,
	};
}

Conn *
Node::connect(const rte_rdma_addr &peer, Offer offer, bool is_lookup)
{
	Conn *conn = fresh(roce_cm_take_slot(this));
	const roce_cm_offer ours = engine_offer(offer);

	offer.attr.path.source = addr;
	offer.attr.path.dest = peer;
	if (conn != nullptr)
		roce_cm_connect(this, conn, PORT, is_lookup, &ours, now_ns);
	return conn;
}

Conn *
Node::receive(const Mad &mad, const rte_rdma_addr &source)
{
	const roce_cm_message message = mad.fields();
	const roce_cm_origin origin = {
		.source = source,
		.dest = addr,
		.source_mac = {2, 0, 0, 0, 0, source.bytes[15]},
		.port_state = static_cast<uint8_t>(port_state),
	};

	return fresh(roce_cm_receive(this, &message, &origin, now_ns));
}

void
Node::accept(Conn *request, const Offer &offer)
{
	const roce_cm_offer ours = engine_offer(offer);

	roce_cm_accept(this, request, &ours, now_ns);
}

void
Node::reject(Conn *request, const Bytes &data)
{
	roce_cm_reject(this, request, data.data(), data.size(), now_ns);
}

void
Node::disconnect(Conn *conn)
{
	roce_cm_disconnect(this, conn, now_ns);
}

void
Node::release(Conn *conn)
{
	roce_cm_release(this, conn, now_ns);
}

uint64_t
Node::next_timer_ns() const
{
	uint64_t next_ns = ROCE_NEVER;

	for (const Conn &slot : slots_)
		next_ns = std::min(next_ns, slot.timer_ns);
	return next_ns;
}

void
Node::run_until(uint64_t end_ns)
{
	for (unsigned int nb_rounds = 0; next_timer_ns() <= end_ns; nb_rounds++) {
		if (nb_rounds > 10000)
			throw std::runtime_error("timers never stop firing");
		now_ns = std::max(now_ns, next_timer_ns());
		for (Conn &slot : slots_) {
			if (slot.timer_ns <= now_ns) {
				slot.timer_ns = ROCE_NEVER;
				roce_cm_expire(this, &slot, now_ns);
			}
		}
	}
	now_ns = end_ns;
}

void
Node::pass(uint64_t time_ns)
{
	run_until(now_ns + time_ns);
}

std::vector<Mad>
Node::take_sent()
{
	return std::exchange(sent, {});
}

Mad
Node::take(roce_cm_type type)
{
	const std::vector<Mad> all = take_sent();
	std::string names;

	if (all.size() == 1 && all[0].fields().type == type)
		return all[0];
	for (const Mad &mad : all)
		names += std::string(" ") + roce_cm_type_name(mad.fields().type);
	throw std::runtime_error(std::string("expected one ") + roce_cm_type_name(type) +
				 ", sent:" + names);
}

} // namespace cm_test
