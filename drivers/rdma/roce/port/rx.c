/* SPDX-License-Identifier: BSD-3-Clause */

#include <rte_rdmadev_pmd_lookup.h>

#include "cm/cm.h"
#include "port/capture.h"
#include "port/congestion.h"
#include "port/control.h"
#include "port/rx.h"
#include "raw/raw.h"
#include "roce_qp.h"

#define PKEY_PARTITION_MASK 0x7fffU
#define VLAN_ID_MASK 0x0fffU
#define INBOX_ALLOWANCE 64U

/* One frame on its way in. */
struct arrival {
	struct rte_mbuf *mbuf;
	struct roce_frame frame;
	struct roce_packet packet;
	struct roce_dev_qp *qp; /* That has taken it. */
};

/*
 * Workers that are not being polled must not end up with all the mbufs. The pool's driver is asked
 * for its count, as rte_mempool_avail_count() would read every lcore's cache.
 */
static bool
forward(struct roce_worker *worker, struct roce_worker *target, struct rte_mbuf *mbuf)
{
	const struct rte_mempool *pool = worker->dev->port.pool;

	if ((rte_ring_count(target->inbox) >= INBOX_ALLOWANCE &&
	     rte_mempool_get_ops(pool->ops_index)->get_count(pool) < pool->size / 8) ||
	    rte_ring_enqueue(target->inbox, mbuf) != 0) {
		worker->env.counters.drop_worker_full++;
		return false;
	}
	worker->env.counters.rx_forwarded++;
	return true;
}

/* A worker that is not polled must hold none of the application's mbufs. */
static bool
forward_copy(struct roce_worker *worker, struct roce_worker *target, const struct rte_mbuf *mbuf,
	     uint16_t port)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, worker->dev->port.pool, 0, UINT32_MAX);

	if (copy == NULL) {
		worker->env.counters.drop_worker_full++;
		return false;
	}
	copy->port = port;
	if (forward(worker, target, copy))
		return true;
	rte_pktmbuf_free(copy);
	return false;
}

void
roce_rx_broadcast(struct roce_worker *worker, const struct rte_mbuf *mbuf)
{
	for (unsigned int index = 0; index < ROCE_MAX_WORKERS; index++) {
		struct roce_worker *other = roce_worker_at(worker->dev, index);

		if (other != NULL && other != worker &&
		    forward_copy(worker, other, mbuf, ROCE_COPIED_PORT))
			rte_rdma_pmd_worker_wake(&other->base);
	}
}

static bool
is_for_our_address(const struct roce_worker *worker, const struct arrival *arrival)
{
	struct rte_rdma_addr dest;

	if (arrival->mbuf->port == ROCE_LOOPED_PORT || arrival->mbuf->port == ROCE_COPIED_PORT)
		return true;
	roce_frame_dest(&arrival->frame, &dest);
	return roce_addresses_find_on(&worker->settings.addresses, &dest, arrival->frame.vlan) >= 0;
}

static __rte_always_inline bool
is_from_peer(const struct roce_dev_qp *qp, const struct arrival *arrival)
{
	bool looped = arrival->mbuf->port == ROCE_LOOPED_PORT;

	return roce_prefix_mirrors(&qp->route.prefix, &arrival->frame) &&
	       looped == qp->route.is_local && (looped || arrival->frame.vlan == qp->route.vlan);
}

/* qp is NULL if none has the packet's number. */
static __rte_always_inline bool
is_intact(struct roce_worker *worker, struct roce_dev_qp *qp, const struct arrival *arrival)
{
	const bool check_icrc = qp == NULL || (qp->base.flags & RTE_RDMA_QP_F_SKIP_ICRC) == 0;

	if (unlikely(check_icrc && !roce_frame_icrc_ok(&arrival->frame, worker->dev->icrc))) {
		worker->env.counters.drop_bad_icrc++;
		if (qp != NULL)
			roce_ledger_note(&qp->transport, ROCE_INCIDENT_drop_bad_icrc, 1);
		return false;
	}
	/* We are a full member of the default partition, so a limited one may talk to us. */
	if (unlikely((arrival->packet.pkey & PKEY_PARTITION_MASK) != PKEY_PARTITION_MASK)) {
		worker->env.counters.drop_bad_pkey++;
		if (qp != NULL)
			roce_ledger_note(&qp->transport, ROCE_INCIDENT_drop_bad_pkey, 1);
		return false;
	}
	return true;
}

static __rte_always_inline void
deliver(struct roce_worker *worker, struct roce_dev_qp *qp, struct arrival *arrival)
{
	uint8_t state = qp->transport.state;
	bool connected = qp->transport.service != ROCE_UD;

	if (!is_intact(worker, qp, arrival))
		return;
	if (unlikely(state != RTE_RDMA_QP_RTS && state != RTE_RDMA_QP_RTR)) {
		ROCE_COUNT(&qp->transport, drop_qp_state, 1);
	} else if (unlikely(connected ? !roce_route_has_address(&qp->route,
								&worker->settings.addresses) :
					!is_for_our_address(worker, arrival))) {
		ROCE_COUNT(&qp->transport, drop_not_for_us, 1);
	} else if (unlikely(connected && !is_from_peer(qp, arrival))) {
		ROCE_COUNT(&qp->transport, drop_wrong_source, 1);
	} else if (unlikely(arrival->packet.opcode == ROCE_CNP)) {
		roce_qp_take_cnp(&qp->transport, worker->now_ns);
	} else {
		if (unlikely(qp->tell_cm))
			roce_cm_qp_heard(qp);
		if (unlikely(roce_frame_is_marked(&arrival->frame)))
			roce_congestion_take_mark(worker, qp);
		if (likely(connected))
			qp->heard_at_ns = worker->now_ns;
		roce_qp_input(&qp->transport, &arrival->packet, worker->now_ns);
		roce_qp_activate(qp);
		arrival->qp = qp;
	}
}

static struct roce_worker *
take_for_no_qp(struct roce_worker *worker, const struct arrival *arrival)
{
	struct roce_counters *counters = &worker->env.counters;

	if (!is_for_our_address(worker, arrival))
		counters->drop_not_for_us++;
	else if (!is_intact(worker, NULL, arrival))
		return NULL;
	else if (arrival->packet.dest_qp_num != ROCE_GSI_QP_NUM)
		counters->drop_unknown_qp++;
	else if (roce_packet_traits(&arrival->packet) == 0)
		counters->drop_bad_opcode++;
	else
		return roce_cm_input(worker, arrival->mbuf, &arrival->frame, &arrival->packet);
	return NULL;
}

/* Returns the worker that the frame belongs to, if that is another. */
static __rte_always_inline struct roce_worker *
take_roce(struct roce_worker *worker, struct arrival *arrival)
{
	const struct roce_frame *frame = &arrival->frame;
	enum roce_packet_verdict verdict;
	struct rte_rdma_qp *qp;

	verdict = roce_packet_parse(frame->payload, frame->payload_length, &arrival->packet);
	if (unlikely(verdict == ROCE_PACKET_TRUNCATED || verdict == ROCE_PACKET_BAD_HEADER)) {
		worker->env.counters.drop_truncated += verdict == ROCE_PACKET_TRUNCATED;
		worker->env.counters.drop_bad_header += verdict == ROCE_PACKET_BAD_HEADER;
		return NULL;
	}
	arrival->packet.ip = frame->ip;
	qp = rte_rdma_pmd_qp_find(&worker->dev->base, arrival->packet.dest_qp_num);
	if (unlikely(qp == NULL))
		return take_for_no_qp(worker, arrival);
	if (qp->worker != &worker->base)
		return roce_worker_of(qp->worker);
	deliver(worker, roce_dev_qp_of(qp), arrival);
	return NULL;
}

static enum roce_control_verdict
read_control(struct roce_worker *worker, const struct arrival *arrival, enum roce_frame_kind kind)
{
	bool original = arrival->mbuf->port != ROCE_COPIED_PORT;
	enum roce_control_verdict verdict =
		kind == ROCE_FRAME_ARP ? roce_arp_input(worker, &arrival->frame, original) :
					 roce_icmp_input(worker, &arrival->frame, original);

	if (original && verdict == ROCE_CONTROL_NEWS)
		roce_rx_broadcast(worker, arrival->mbuf);
	return original ? verdict : ROCE_CONTROL_DONE;
}

static void
take_control(struct roce_worker *worker, const struct arrival *arrival, enum roce_frame_kind kind)
{
	enum roce_control_verdict verdict = read_control(worker, arrival, kind);

	worker->env.counters.drop_not_for_us += verdict == ROCE_CONTROL_NOT_FOR_US;
	worker->env.counters.drop_bad_control += verdict == ROCE_CONTROL_MALFORMED;
}

static __rte_always_inline enum roce_frame_kind
parse(struct rte_mbuf *mbuf, struct arrival *arrival)
{
	enum roce_frame_kind kind = roce_frame_parse(rte_pktmbuf_mtod(mbuf, const uint8_t *),
						     mbuf->data_len, &arrival->frame);

	arrival->mbuf = mbuf;
	if (unlikely((mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0))
		arrival->frame.vlan = mbuf->vlan_tci & VLAN_ID_MASK;
	return kind;
}

static __rte_always_inline bool
is_to_our_mac(const struct roce_worker *worker, const struct arrival *arrival)
{
	return memcmp(arrival->frame.ethernet, worker->settings.addresses.mac, ROCE_MAC_SIZE) == 0;
}

static bool
is_control_for_us(const struct roce_worker *worker, const struct arrival *arrival,
		  enum roce_frame_kind kind)
{
	return (kind == ROCE_FRAME_ARP || kind == ROCE_FRAME_ICMP) &&
	       (is_to_our_mac(worker, arrival) ||
		(arrival->frame.ethernet[0] & RTE_ETHER_GROUP_ADDR) != 0);
}

void
roce_rx_overhear(struct roce_worker *worker, struct rte_mbuf *mbuf)
{
	struct arrival arrival;
	enum roce_frame_kind kind = parse(mbuf, &arrival);

	if (is_control_for_us(worker, &arrival, kind))
		read_control(worker, &arrival, kind);
}

/* Returns as take_roce(). */
static __rte_always_inline struct roce_worker *
take_frame(struct roce_worker *worker, struct rte_mbuf *mbuf, struct arrival *arrival)
{
	struct roce_counters *counters = &worker->env.counters;
	enum roce_frame_kind kind = parse(mbuf, arrival);

	arrival->qp = NULL;
	if (unlikely(kind >= ROCE_FRAME_OTHER)) {
		counters->drop_not_roce += kind == ROCE_FRAME_OTHER;
		counters->drop_truncated += kind == ROCE_FRAME_TRUNCATED;
		counters->drop_bad_ip += kind == ROCE_FRAME_BAD_IP;
		return NULL;
	}
	if (likely(kind == ROCE_FRAME_ROCE && is_to_our_mac(worker, arrival)))
		return take_roce(worker, arrival);
	if (is_control_for_us(worker, arrival, kind))
		take_control(worker, arrival, kind);
	else
		counters->drop_not_for_us++;
	return NULL;
}

void
roce_rx_join_segments(struct roce_worker *worker, struct rte_mbuf **frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(*frame, worker->dev->port.pool, 0, UINT32_MAX);

	if (copy == NULL)
		return;
	rte_pktmbuf_free(*frame);
	*frame = copy;
}

/* What the checks of a frame read in its mbuf. */
static __rte_always_inline bool
came_alike(const struct rte_mbuf *mbuf, const struct rte_mbuf *first)
{
	return mbuf->data_len == first->data_len && mbuf->port == first->port &&
	       mbuf->ol_flags == first->ol_flags &&
	       (likely((first->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) == 0) ||
		mbuf->vlan_tci == first->vlan_tci);
}

/* Give a QP the frames that are like the one it has just taken. Returns how many. */
static __rte_noinline uint16_t
take_row(struct roce_worker *worker, const struct arrival *first, struct rte_mbuf *const *frames,
	 uint16_t nb_frames)
{
	const bool checks_icrc = (first->qp->base.flags & RTE_RDMA_QP_F_SKIP_ICRC) == 0;
	const uint8_t *bytes[ROCE_BURST];
	struct roce_row row;
	uint16_t count = 0;

	for (; count < nb_frames && came_alike(frames[count], first->mbuf); count++)
		bytes[count] = rte_pktmbuf_mtod(frames[count], const uint8_t *);
	if (count == 0)
		return 0;
	row.model = &first->packet;
	roce_row_find(&row, &first->frame, bytes, count, checks_icrc ? worker->dev->icrc : NULL);
	if (row.nb_packets != 0)
		roce_qp_input_row(&first->qp->transport, &row, worker->now_ns);
	if (unlikely(roce_frame_is_marked(&first->frame)))
		ROCE_COUNT(&first->qp->transport, rx_marked, row.nb_packets);
	return row.nb_packets;
}

/* A glance at the QP's number and the opcode spares most attempts that would fail. */
static __rte_always_inline bool
may_continue(const struct arrival *first, const struct rte_mbuf *next)
{
	return first->qp != NULL && next->data_len == first->mbuf->data_len &&
	       roce_frame_may_start_row(&first->frame) &&
	       memcmp(rte_pktmbuf_mtod_offset(next, const uint8_t *,
					      first->frame.payload - first->frame.ethernet),
		      first->frame.payload, ROCE_BTH_PSN_OFFSET) == 0;
}

static void
take_burst(struct roce_worker *worker, struct rte_mbuf **frames, uint16_t nb_frames)
{
	uint64_t to_wake = 0;
	uint16_t nb_done = 0;

	for (uint16_t i = 0; i < nb_frames; i++) {
		struct rte_mbuf *mbuf = frames[i];
		struct arrival arrival;
		struct roce_worker *target = take_frame(worker, mbuf, &arrival);

		if (likely(target == NULL)) {
			uint16_t count = 1;

			if (i + 1 < nb_frames && may_continue(&arrival, frames[i + 1]))
				count += take_row(worker, &arrival, &frames[i + 1],
						  nb_frames - i - 1);
			if (unlikely(nb_done != i))
				memmove(&frames[nb_done], &frames[i], count * sizeof(void *));
			nb_done += count;
			i += count - 1;
			continue;
		}
		to_wake |= UINT64_C(1) << target->base.index;
		if (worker->dev->port.is_shared && mbuf->pool != worker->dev->port.pool)
			forward_copy(worker, target, mbuf, mbuf->port);
		else if (forward(worker, target, mbuf))
			continue;
		frames[nb_done++] = mbuf;
	}
	rte_pktmbuf_free_bulk(frames, nb_done);
	for (; unlikely(to_wake != 0); to_wake &= to_wake - 1) {
		struct roce_worker *target = roce_worker_at(worker->dev, rte_bsf64(to_wake));

		if (target != NULL)
			rte_rdma_pmd_worker_wake(&target->base);
	}
}

/* Start all the cache misses of a burst at once. Returns its bytes. */
static uint64_t
prepare_burst(struct roce_worker *worker, struct rte_mbuf **frames, uint16_t nb_frames)
{
	uint64_t nb_bytes = 0;

	for (uint16_t i = 0; i < nb_frames; i++)
		rte_prefetch0(frames[i]);
	for (uint16_t i = 0; i < nb_frames; i++)
		nb_bytes += roce_rx_prepare(worker, &frames[i]);
	return nb_bytes;
}

void
roce_rx_take(struct roce_worker *worker, struct rte_mbuf **frames, uint16_t nb_frames)
{
	worker->env.counters.rx_packets += nb_frames;
	roce_capture(worker->dev, frames, nb_frames, false);
	if (__atomic_load_n(&worker->dev->rules, __ATOMIC_RELAXED) == NULL)
		worker->env.counters.rx_bytes += prepare_burst(worker, frames, nb_frames);
	else
		nb_frames = roce_raw_take(worker, frames, nb_frames);
	if (nb_frames != 0)
		take_burst(worker, frames, nb_frames);
}

static uint16_t
poll_queue(struct roce_worker *worker, uint16_t queue)
{
	struct rte_mbuf *frames[ROCE_BURST];
	uint16_t count = rte_eth_rx_burst(worker->dev->port.id, queue, frames, ROCE_BURST);

	if (count != 0)
		roce_rx_take(worker, frames, count);
	return count;
}

static uint16_t
poll_inbox(struct roce_worker *worker)
{
	struct rte_mbuf *frames[ROCE_BURST];
	uint16_t count = (uint16_t)rte_ring_sc_dequeue_burst(worker->inbox, (void **)frames,
							     ROCE_BURST, NULL);

	if (count == 0)
		return 0;
	prepare_burst(worker, frames, count);
	take_burst(worker, frames, count);
	return count;
}

void
roce_rx_empty_inbox(struct roce_worker *worker)
{
	struct roce_share *share = &worker->share;

	for (unsigned int left = rte_ring_get_size(worker->inbox) / ROCE_BURST;
	     left != 0 && !rte_ring_empty(worker->inbox); left--) {
		uint32_t count = poll_inbox(worker);

		share->backlog -= RTE_MIN(share->backlog, count);
	}
}

int
roce_rx_poll(struct roce_worker *worker)
{
	struct roce_share *share = &worker->share;
	int count = poll_inbox(worker);

	/* What a queue's last owner passed on to us comes before what is in the queue now. */
	share->backlog -= RTE_MIN(share->backlog, (uint32_t)count);
	if (unlikely(share->backlog != 0 || worker->dev->port.is_shared))
		return count;
	for (uint64_t left = share->queues; left != 0; left &= left - 1)
		count += poll_queue(worker, (uint16_t)rte_bsf64(left));
	return count;
}
