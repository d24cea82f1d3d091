/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_CM_NODE_H
#define TEST_CM_NODE_H

/* A connection engine in simulated time, with all that it does recorded. */

#include <array>
#include <cerrno>
#include <deque>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <rte_rdmadev.h>

extern "C" {
#include "cm/cm.h"
}

namespace cm_test {

constexpr uint64_t MS = 1000000;
constexpr uint64_t SECOND = 1000 * MS;
constexpr uint16_t PORT = 7174;
constexpr uint32_t QKEY = 0x01234567;

using Bytes = std::vector<uint8_t>;

/* 192.0.2.number */
rte_rdma_addr host(uint8_t number);

/* A message as it travels. */
struct Mad {
	Mad(const roce_cm_message &message);
	/* Its data points into this object. */
	roce_cm_message fields() const;
	Bytes data(size_t length) const;

	std::array<uint8_t, ROCE_MAD_SIZE> bytes{};
	uint64_t sent_at_ns = 0;
};

struct Outcome {
	rte_rdma_event_type type;
	int32_t status;

	bool operator==(const Outcome &other) const
	{
		return type == other.type && status == other.status;
	}
};

using Outcomes = std::vector<Outcome>;

constexpr Outcome CONNECTED = {RTE_RDMA_EVENT_CONNECTED, 0};
constexpr Outcome DISCONNECTED = {RTE_RDMA_EVENT_DISCONNECTED, 0};

constexpr Outcome
failed(int error)
{
	return {RTE_RDMA_EVENT_CONNECT_FAILED, -error};
}

constexpr Outcome
cut_off(int error)
{
	return {RTE_RDMA_EVENT_DISCONNECTED, -error};
}

std::ostream &operator<<(std::ostream &out, const Outcome &outcome);

/* A slot, and what has happened to the connection in it. */
struct Conn : roce_cm_conn {
	uint64_t timer_ns;
	rte_rdma_qp_state qp_state;
	Outcomes outcomes;
	uint64_t qp_heard_at_ns;
	std::vector<uint64_t> probed_at_ns;
	bool seen; /* The application has the request, so it cannot be taken back. */
};

struct Offer {
	uint32_t qp_num = 0x100;
	uint32_t timeout_ms = 5000;
	uint32_t peer_timeout_ms = RTE_RDMA_PEER_TIMEOUT_NEVER;
	Bytes data;
	rte_rdma_qp_attr attr = {
		.qkey = QKEY,
		.recv_psn = 0xabcdef,
		.mtu = 4096,
		.timeout_us = 67109,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.retry_count = 7,
		.rnr_retry = 7,
	};
};

struct NodeConf {
	uint8_t host = 1;
	uint32_t max_owned = 4;
	uint32_t nb_slots = 8;
	uint32_t max_mtu = 4096;
	uint32_t seed = 1;
};

class Node : public roce_cm {
public:
	static constexpr uint32_t TAG = 5;
	static constexpr uint32_t TAG_MASK = 0x3f;

	explicit Node(const NodeConf &node_conf = {});
	~Node();
	Node(const Node &) = delete;
	Node &operator=(const Node &) = delete;

	/* NULL if there is no slot. */
	Conn *connect(const rte_rdma_addr &peer, Offer offer = {}, bool is_lookup = false);
	/* Returns a new request, or NULL. */
	Conn *receive(const Mad &mad, const rte_rdma_addr &source);
	void accept(Conn *request, const Offer &offer = {});
	void reject(Conn *request, const Bytes &data = {});
	void disconnect(Conn *conn);
	void release(Conn *conn);

	/* The earliest timer that the engine has asked for, or ROCE_NEVER. */
	uint64_t next_timer_ns() const;
	/* Fire each timer at its time. */
	void run_until(uint64_t end_ns);
	void pass(uint64_t time_ns);

	/* All that was sent since the last look. */
	std::vector<Mad> take_sent();
	/* The same, which must be one message of this type. */
	Mad take(roce_cm_type type);

	const rte_rdma_addr addr;
	uint64_t now_ns = SECOND;
	roce_cm_port_state port_state = ROCE_CM_PORT_OPEN;
	roce_counters counters{};
	std::vector<Mad> sent;
	bool has_memory = true;
	bool can_probe = true;

private:
	static const roce_cm_hooks hooks;

	void record(const roce_cm_message &message);

	std::mt19937 random_;
	std::deque<Conn> slots_;
};

} // namespace cm_test

#endif /* TEST_CM_NODE_H */
