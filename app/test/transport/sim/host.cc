/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>
#include <cstring>

#include "../../wire/codec.h"
#include "host.h"
#include "require.h"

namespace sim {

Bytes
encode(const rte_rdma_addr &source, const rte_rdma_addr &dest, const roce_packet &packet,
       uint8_t traffic_class)
{
	roce_flow flow{};

	flow.source = source;
	flow.dest = dest;
	flow.udp_source_port = 0xc000;
	flow.hop_limit = 64;
	flow.traffic_class = traffic_class;
	return ::encode(flow, packet);
}

roce_packet
packet_in(const Bytes &bytes)
{
	roce_frame frame;
	roce_packet packet{};

	require(roce_frame_parse(bytes.data(), bytes.size(), &frame) == ROCE_FRAME_ROCE &&
			roce_packet_parse(frame.payload, frame.payload_length, &packet) ==
				ROCE_PACKET_OK,
		"a malformed frame");
	packet.ip = frame.ip;
	return packet;
}

static rte_rdma_range
resolve_key(const roce_qp *qp, uint32_t key, uint64_t addr, uint64_t length, uint32_t right)
{
	return static_cast<Host *>(qp->env)->keys.resolve(key, addr, length, right);
}

static rte_rdma_range
resolve_recv_key(const roce_qp *qp, uint32_t key, uint64_t addr, uint64_t length)
{
	return qp->env->resolve(qp, key, addr, length, RTE_RDMA_ACCESS_LOCAL_WRITE);
}

static roce_window_step
run_local_request(roce_qp *qp, roce_wqe *wqe)
{
	return static_cast<Qp *>(qp)->on_local_request(wqe->work.user);
}

static roce_window_step
invalidate_key(roce_qp *qp, uint32_t rkey)
{
	return static_cast<Qp *>(qp)->on_invalidate(rkey);
}

static void
record_event(void *source, rte_rdma_event_type type, int32_t status)
{
	roce_env *env;

	if (type == RTE_RDMA_EVENT_QP_FATAL)
		env = static_cast<roce_qp *>(source)->env;
	else if (type == RTE_RDMA_EVENT_SRQ_LOW)
		env = &static_cast<Srq *>(static_cast<roce_rq *>(source))->host;
	else
		env = static_cast<roce_cq *>(source)->env;
	static_cast<Host *>(env)->events.push_back({source, type, status});
}

Host::Host(const rte_rdma_addr &address) : roce_env{}, address(address)
{
	resolve = resolve_key;
	resolve_recv = resolve_recv_key;
	change_window = run_local_request;
	invalidate = invalidate_key;
	event = record_event;
	wake = [](roce_qp *qp) { static_cast<Qp *>(qp)->active = true; };
	dcqcn = &congestion;
	resize_stash(256);
}

Host::~Host()
{
	qps.clear();
	roce_stash_free(&stash);
}

void
Host::resize_stash(uint32_t nb_blocks)
{
	roce_stash_free(&stash);
	require(roce_stash_init(&stash, nb_blocks) == 0, "no memory for a stash");
}

void
Host::go_back_n()
{
	is_standard = true;
	resize_stash(0);
}

roce_path &
Host::path_to(const rte_rdma_addr &peer)
{
	const auto [at, is_new] = paths.try_emplace(Bytes(peer.bytes, std::end(peer.bytes)));

	if (is_new)
		roce_path_init(&at->second, is_lossless);
	return at->second;
}

bool
Host::holds_nothing() const
{
	return stash.nb_taken == 0 && std::all_of(paths.begin(), paths.end(), [](const auto &each) {
		       return each.second.in_flight == 0 && TAILQ_EMPTY(&each.second.queue);
	       });
}

Host::Host(const std::string &address) : Host(::address(address))
{
}

Cq &
Host::add_cq(uint32_t depth)
{
	return cqs.emplace_back(*this, depth);
}

Srq &
Host::add_srq(uint32_t depth, uint8_t max_sges, rte_mempool *pool)
{
	return srqs.emplace_back(*this, pool == nullptr ? depth : 0, max_sges, pool);
}

Qp &
Host::add_qp(QpConf conf)
{
	if (conf.qp_num == 0)
		conf.qp_num = ++last_qp_num;
	if (conf.send_cq == nullptr)
		conf.send_cq = &add_cq(1024);
	if (conf.recv_cq == nullptr)
		conf.recv_cq = conf.send_cq;
	return *(qps_by_num[conf.qp_num] = &qps.emplace_back(*this, conf));
}

void
Host::destroy(Qp &qp)
{
	is_stirred = true;
	qps_by_num.erase(qp.qp_num);
	qps.remove_if([&](const Qp &other) { return &other == &qp; });
}

Frame
Host::frame_of(const Qp &qp, const rte_rdma_addr &dest, const roce_packet &packet) const
{
	const bool invites_marks = congestion.enabled != 0 && qp.service != ROCE_UD;
	Frame frame = {encode(address, dest, packet, invites_marks ? ROCE_ECN_CAPABLE : 0), dest,
		       &qp};

	frame.header = packet_in(frame.bytes);
	frame.header.payload = frame.header.ip = nullptr;
	return frame;
}

/* Returns how many of the inbox's first frames it took. */
size_t
Host::receive(size_t nb_frames, uint64_t now_ns, std::vector<Frame> &frames)
{
	roce_span spans[ROCE_BURST];
	roce_packet cnp;
	roce_frame frame;
	roce_burst burst;

	nb_frames = takes_runs ? std::min<size_t>(nb_frames, ROCE_BURST) : 1;
	for (size_t i = 0; i < nb_frames; i++)
		spans[i] = {inbox[i].data(), inbox[i].size()};
	/* The transport must not read the fields that an opcode lacks. */
	memset(burst.packets, 0x7f, nb_frames * sizeof(roce_packet));
	burst.count = burst.starts = 0;
	if (roce_frame_parse(spans->bytes, spans->length, &frame) != ROCE_FRAME_ROCE) {
		counters.drop_not_roce++;
		return 1;
	}
	if (roce_burst_read(&burst, &frame, spans, nb_frames) == 0) {
		counters.drop_bad_header++;
		return 1;
	}
	const size_t count =
		roce_icrc_kernel(0)->check(burst.covered, roce_burst_run_end(&burst, 0));
	const roce_packet &first = burst.packets[0];

	if (count == 0) {
		counters.drop_bad_icrc++;
		return 1;
	}
	if (first.dest_qp_num == ROCE_GSI_QP_NUM && on_management) {
		on_management(first);
		return 1;
	}
	const auto found = qps_by_num.find(first.dest_qp_num);

	if (found == qps_by_num.end()) {
		counters.drop_unknown_qp++;
		return 1;
	}
	Qp *qp = found->second;

	for (size_t i = 0; is_standard && i < count; i++) {
		require(first.opcode != ROCE_REPORT, "a standard peer got a report");
		if (first.opcode == ROCE_WRITE_ONLY && burst.packets[i].va == ROCE_OFFER_ADDRESS)
			burst.packets[i].va = 0;
	}
	if (first.opcode == ROCE_CNP) {
		roce_qp_take_cnp(qp, now_ns);
		return 1;
	}
	if (roce_frame_is_marked(&frame) && roce_qp_take_mark(qp, &cnp, now_ns))
		frames.push_back(frame_of(*qp, qp->peer, cnp));
	roce_qp_input(qp, burst.packets, count, now_ns);
	qp->active = true;
	return count;
}

void
Host::serve(Qp &qp, uint64_t now_ns, std::vector<Frame> &frames)
{
	const bool has_output = roce_qp_has_output(&qp);
	const rte_rdma_addr dest =
		has_output && qp.service == ROCE_UD ? address_of(roce_qp_next_ah(&qp)) : qp.peer;
	std::vector<roce_packet> packets(tx_burst);

	/* Nor may it leave unset those that an opcode has. */
	memset(packets.data(), 0x7f, tx_burst * sizeof(roce_packet));

	qp.active = false;

	const uint16_t count = roce_qp_output(&qp, packets.data(), tx_burst, now_ns);

	require(count <= tx_burst, "more output than room");
	require(has_output || count == 0, "output that roce_qp_has_output() denied");
	for (uint16_t i = 0; i < count; i++) {
		if (is_standard && packets[i].va == ROCE_OFFER_ADDRESS)
			packets[i].va = 0;
		frames.push_back(frame_of(qp, dest, packets[i]));
	}
	qp.active |= count != 0 || (qp.requester.window_pending && roce_qp_has_output(&qp));
	qp.held_back = !roce_qp_retire(&qp);
}

std::vector<Frame>
Host::poll(uint64_t now_ns)
{
	std::vector<Frame> frames;

	for (size_t left = std::min<size_t>(rx_burst, inbox.size()); left != 0;) {
		const size_t count = receive(left, now_ns, frames);

		inbox.erase(inbox.begin(), inbox.begin() + static_cast<ptrdiff_t>(count));
		left -= count;
	}
	for (Qp &qp : qps) {
		if (roce_qp_deadline(&qp) <= now_ns) {
			roce_qp_expire(&qp, now_ns);
			require(roce_qp_deadline(&qp) > now_ns, "a deadline outlived its expiry");
			qp.active = true;
		}
		if (qp.active)
			serve(qp, now_ns, frames);
	}
	next_poll_ns = now_ns + poll_gap_ns;
	next_due_ns = ROCE_NEVER;
	is_stirred = false;
	for (const Qp &qp : qps)
		next_due_ns = std::min(next_due_ns, qp.active ? 0 : roce_qp_deadline(&qp));
	return frames;
}

uint64_t
Host::wake_ns() const
{
	return std::max(is_stirred || !inbox.empty() ? 0 : next_due_ns, next_poll_ns);
}

void
Host::resume_held_back()
{
	for (Qp &qp : qps)
		qp.active |= qp.held_back;
	is_stirred = true;
}

} // namespace sim
