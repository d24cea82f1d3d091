/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>

#include <rte_mbuf.h>

#include "host.h"
#include "queues.h"
#include "require.h"

namespace sim {

Cq::Cq(Host &host, uint32_t depth) : roce_cq{}, slots(rte_align32pow2(depth))
{
	ring = slots.data();
	env = &host;
	capacity = slots.size();
	this->depth = depth;
	head = tail = -3; /* So that every test crosses the wrap of the indices. */
}

Cq::~Cq()
{
	roce_cq_discard(this);
}

Completions
Cq::poll(uint32_t room)
{
	require(roce_cq_count(this) <= capacity, "a completion was overwritten");

	Completions taken(std::min(room, roce_cq_count(this)));

	taken.resize(roce_cq_take(this, taken.data(), room));
	if (overrun && !taken.empty()) {
		overrun = false;
		static_cast<Host *>(env)->resume_held_back();
	}
	return taken;
}

void
Cq::reserve(uint32_t nb_completions)
{
	if (roce_cq_count(this) + nb_completions <= capacity)
		return;
	Completions larger(rte_align32pow2(roce_cq_count(this) + nb_completions));

	roce_cq_move(this, larger.data(), larger.size());
	slots.swap(larger);
}

Srq::Srq(Host &host, uint32_t depth, uint8_t max_sges, rte_mempool *pool)
	: roce_rq{}, host(host), memory(roce_rq_memory_size(depth, max_sges))
{
	roce_rq_init(this, depth, max_sges, pool, memory.data());
}

rte_rdma_qp_attr
default_attr()
{
	rte_rdma_qp_attr attr{};

	attr.state = RTE_RDMA_QP_RTS;
	attr.mask = RTE_RDMA_QP_ATTR_TIMEOUT;
	attr.access = all_rights & ~RTE_RDMA_ACCESS_LOCAL_WRITE;
	attr.qkey = 0x01234567;
	attr.send_psn = attr.recv_psn = 0xfffffe;
	attr.mtu = 1024;
	attr.timeout_us = 67109;
	attr.rnr_delay_us = 640;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = max_rd_atomic;
	attr.retry_count = 7;
	attr.rnr_retry = RTE_RDMA_RNR_RETRY_FOREVER;
	return attr;
}

Qp::Qp(Host &host, const QpConf &conf) : roce_qp{}, host(host)
{
	rte_rdma_qp_conf complete{};
	const roce_qp_queues queues = {&complete, conf.send_cq, conf.recv_cq, conf.srq};

	complete.user = this;
	complete.recv_pool = conf.pool;
	complete.type = conf.type;
	complete.flags = conf.flags;
	complete.send_depth = conf.send_depth;
	complete.recv_depth = conf.recv_depth;
	complete.max_send_sges = complete.max_recv_sges = conf.max_sges;
	complete.max_inline = max_inline;
	complete.max_rd_atomic = max_rd_atomic;
	/* Not zeroed, and of the exact size for AddressSanitizer. */
	memory.assign(roce_qp_memory_size(&queues), 0x5a);
	roce_qp_init(this, &host, conf.qp_num, &queues, memory.data());
	sq.posted = sq.sent = sq.acked = sq.retired = -3;
	own_rq.queued = own_rq.head = own_rq.tail = -3;
}

Qp::~Qp()
{
	flush();
}

void
Qp::modify(const rte_rdma_qp_attr &attr)
{
	if (service == ROCE_RC && state < RTE_RDMA_QP_RTR)
		stake.path = &host.path_to(peer);
	roce_qp_modify(this, &attr);
	active = host.is_stirred = true;
}

void
Qp::move_to(rte_rdma_qp_state new_state)
{
	rte_rdma_qp_attr attr = default_attr();

	attr.state = new_state;
	modify(attr);
}

void
Qp::flush()
{
	move_to(RTE_RDMA_QP_ERR);
	for (roce_cq *cq : {send_cq, recv_cq})
		static_cast<Cq *>(cq)->reserve(roce_qp_flush_size(this, cq));
	roce_qp_flush(this);
}

/* What the library's checks work out for the driver. */
template <typename Request>
static uint32_t
length_of(const Request &wr, bool to_fill)
{
	uint32_t length = 0;

	if ((wr.flags & RTE_RDMA_WR_F_MBUF) != 0) {
		for (const rte_mbuf *segment = wr.mbuf; segment != nullptr; segment = segment->next)
			length +=
				to_fill ? segment->buf_len - segment->data_off : segment->data_len;
		return length;
	}
	for (uint8_t i = 0; i < wr.nb_sges; i++)
		length += wr.sges[i].length;
	return wr.nb_sges == 0 ? wr.length : length;
}

void
Qp::post(const rte_rdma_send_wr &wr)
{
	const bool fetches_into_chain =
		wr.opcode >= RTE_RDMA_OP_READ && (wr.flags & RTE_RDMA_WR_F_MBUF) != 0;

	require(roce_sq_room(&sq) != 0, "the send queue is full");
	roce_sq_push(&sq, &wr, fetches_into_chain ? wr.length : length_of(wr, false));
	active = host.is_stirred = true;
}

void
Qp::post(const rte_rdma_recv_wr &wr)
{
	require(roce_rq_room(rq) != 0, "the receive queue is full");
	roce_rq_push(rq, &wr, length_of(wr, true));
	roce_rq_publish(rq);
	active = host.is_stirred = true;
}

Completions
Qp::poll()
{
	return static_cast<Cq *>(send_cq)->poll();
}

void
connect(Qp &one, Qp &other, rte_rdma_qp_attr attr)
{
	one.peer = other.host.address;
	attr.dest_qp_num = other.qp_num;
	one.modify(attr);

	other.peer = one.host.address;
	attr.dest_qp_num = one.qp_num;
	std::swap(attr.send_psn, attr.recv_psn);
	std::swap(attr.max_rd_atomic, attr.max_dest_rd_atomic);
	other.modify(attr);
}

rte_rdma_send_wr
aimed(rte_rdma_send_wr wr, const Buffer &target, uint32_t offset)
{
	wr.remote_addr = target.addr() + offset;
	wr.rkey = target.key;
	return wr;
}

rte_rdma_send_wr
addressed(rte_rdma_send_wr wr, Qp &to)
{
	wr.ah = handle_of(to.host.address);
	wr.remote_qp_num = to.qp_num;
	wr.remote_qkey = to.qkey;
	return wr;
}

rte_rdma_ah *
handle_of(rte_rdma_addr &addr)
{
	return reinterpret_cast<rte_rdma_ah *>(&addr);
}

const rte_rdma_addr &
address_of(const rte_rdma_ah *ah)
{
	return *reinterpret_cast<const rte_rdma_addr *>(ah);
}

} // namespace sim
