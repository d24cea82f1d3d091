/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_QUEUES_H
#define TEST_TRANSPORT_SIM_QUEUES_H

/* The transport's queues, with their memory and the calls that an application makes on them. */

#include <cstdint>
#include <functional>
#include <vector>

#include <rte_mbuf.h> /* Its overloads for C++ cannot stand in the block below. */
#include <rte_rdmadev.h>

extern "C" {
#include "transport/qp.h"
#include "wire/burst.h"
}

#include "memory.h"

namespace sim {

class Host;

using Completions = std::vector<rte_rdma_completion>;

class Cq : public roce_cq {
public:
	Cq(Host &host, uint32_t depth);
	~Cq();

	Completions poll(uint32_t room = UINT16_MAX);
	/* Grow the ring, for a flush that goes past the depth. */
	void reserve(uint32_t nb_completions);

private:
	Completions slots;
};

class Srq : public roce_rq {
public:
	Srq(Host &host, uint32_t depth, uint8_t max_sges, rte_mempool *pool);

	Host &host;

private:
	Bytes memory;
};

struct QpConf {
	rte_rdma_qp_type type = RTE_RDMA_QP_RC;
	uint32_t flags = 0;
	uint32_t qp_num = 0; /* 0 picks one. */
	uint32_t send_depth = 64;
	uint32_t recv_depth = 64;
	uint8_t max_sges = 4;
	Cq *send_cq = nullptr; /* NULL makes one. */
	Cq *recv_cq = nullptr; /* NULL takes the send CQ. */
	Srq *srq = nullptr;
	rte_mempool *pool = nullptr;
};

constexpr uint32_t max_inline = 64;
constexpr uint8_t max_rd_atomic = 16;

/* For RTS: the library's defaults, with the timeout set, MTU 1024 and PSNs that wrap after two
 * packets. */
rte_rdma_qp_attr default_attr();

class Qp : public roce_qp {
public:
	Qp(Host &host, const QpConf &conf);
	~Qp();

	void modify(const rte_rdma_qp_attr &attr);
	void move_to(rte_rdma_qp_state new_state);
	/* Go to ERR and complete everything at once, as a reset or a destruction does. */
	void flush();

	void post(const rte_rdma_send_wr &wr);
	/* On its SRQ, if it has one. */
	void post(const rte_rdma_recv_wr &wr);

	/* Of the send CQ. */
	Completions poll();

	Host &host;
	rte_rdma_addr peer{};
	/* A host has no memory windows, so a test that needs them stands in. */
	std::function<roce_window_step(uint64_t user)> on_local_request;
	std::function<roce_window_step(uint32_t rkey)> on_invalidate;
	bool active = false; /* Something has happened since its output last ran dry. */
	bool held_back = false; /* By a full CQ. */

private:
	Bytes memory;
};

/* Bring two RC or UC QPs to attr.state, each the other's peer. */
void connect(Qp &one, Qp &other, rte_rdma_qp_attr attr = default_attr());

/* Aim a write, read or atomic at an exposed buffer. */
rte_rdma_send_wr aimed(rte_rdma_send_wr wr, const Buffer &target, uint32_t offset = 0);

/* Address a datagram. */
rte_rdma_send_wr addressed(rte_rdma_send_wr wr, Qp &to);

/* Here an address handle is the destination's address. */
rte_rdma_ah *handle_of(rte_rdma_addr &addr);
const rte_rdma_addr &address_of(const rte_rdma_ah *ah);

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_QUEUES_H */
