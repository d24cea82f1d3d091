/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_TRANSPORT_SIM_HOST_H
#define TEST_TRANSPORT_SIM_HOST_H

/*
 * A worker with one address: it stands in for the driver around the real transport, codec and
 * ICRC. It calls a QP no more often than qp.h asks, so a lost wake-up shows as a hang.
 */

#include <deque>
#include <list>
#include <string>

#include "queues.h"

namespace sim {

constexpr uint64_t us = 1000;
constexpr uint64_t ms = 1000 * us;

struct Frame {
	Bytes bytes;
	rte_rdma_addr dest;
	const Qp *sender; /* NULL for QP 1. */
	roce_packet header; /* As read back from the bytes, but with no pointers. */
};

struct Event {
	void *source;
	rte_rdma_event_type type;
	int32_t status;
};

Bytes encode(const rte_rdma_addr &source, const rte_rdma_addr &dest, const roce_packet &packet,
	     uint8_t traffic_class = 0);

/* The packet points into the bytes. Throws if they are no RoCEv2 frame. */
roce_packet packet_in(const Bytes &bytes);

class Host : public roce_env {
public:
	explicit Host(const rte_rdma_addr &address);
	explicit Host(const std::string &address);
	Host(const Host &) = delete;
	~Host();

	Cq &add_cq(uint32_t depth);
	Srq &add_srq(uint32_t depth, uint8_t max_sges = 4, rte_mempool *pool = nullptr);
	Qp &add_qp(QpConf conf = {});
	void destroy(Qp &qp);
	roce_path &path_to(const rte_rdma_addr &peer);
	/* Before any QP has a gap. */
	void resize_stash(uint32_t nb_blocks);
	/* Be as a NIC and release 0.1 are: keep no early packet, ignore offers and make none. */
	void go_back_n();
	/* Does no QP have a part of a window or of the stash? */
	bool holds_nothing() const;

	/* Take a burst from the inbox, run the timers, and give each active QP one turn. */
	std::vector<Frame> poll(uint64_t now_ns);
	/* When it wants to be polled, or ROCE_NEVER. */
	uint64_t wake_ns() const;
	void resume_held_back();

	rte_rdma_addr address;
	KeyTable keys;
	std::deque<Bytes> inbox;
	std::vector<Event> events;
	uint16_t rx_burst = 32;
	uint16_t tx_burst = 32; /* For each QP. */
	uint64_t poll_gap_ns = 500;
	/* As a process that sleeps and shares its core: it wakes late, and now and then much later.
	 */
	uint32_t most_lateness_ns = 0;
	uint32_t longest_stall_ns = 0;
	bool takes_runs = true; /* Else each packet comes alone. */
	uint32_t uplink_gbit_per_s = 0; /* 0: frames reach the switch as fast as they are made. */
	std::function<void(const roce_packet &)> on_management; /* Takes the packets for QP 1. */
	bool is_stirred = true; /* Something has been done to a QP since the last poll. */
	bool is_lossless = false; /* Its paths start wide, and stay so. */
	roce_dcqcn congestion = roce_dcqcn_defaults;

private:
	size_t receive(size_t nb_frames, uint64_t now_ns, std::vector<Frame> &frames);
	Frame frame_of(const Qp &qp, const rte_rdma_addr &dest, const roce_packet &packet) const;
	void serve(Qp &qp, uint64_t now_ns, std::vector<Frame> &frames);

	std::map<Bytes, roce_path> paths;
	std::list<Cq> cqs;
	std::list<Srq> srqs;
	std::list<Qp> qps;
	std::map<uint32_t, Qp *> qps_by_num;
	uint32_t last_qp_num = 0x10;
	uint64_t next_poll_ns = 0;
	uint64_t next_due_ns = 0;
	bool is_standard = false;
};

} // namespace sim

#endif /* TEST_TRANSPORT_SIM_HOST_H */
