/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The application's ends: WQs, which are rings, and raw QPs. A raw QP keeps none of the
 * application's mbufs beyond the call. A NIC frees an mbuf only when it sends later ones, and no
 * call of ethdev makes every port give them back, so whatever might be kept is a copy.
 */

#include "link/pool.h"
#include "raw/raw.h"

static uint16_t
receive(struct rte_rdma_wq *base, struct rte_mbuf **frames, uint16_t room)
{
	struct roce_wq *wq = container_of(base, struct roce_wq, base);
	uint64_t nb_bytes = 0;
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	count = (uint16_t)rte_ring_sc_dequeue_burst(wq->ring, (void **)frames, room, NULL);
	if (count == 0)
		return 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		nb_bytes += frames[i]->pkt_len;
	base->stats.packets += count;
	base->stats.bytes += nb_bytes;
	return count;
}

static struct roce_mbuf_stamp
stamp_for(const struct rte_rdma_wq_conf *conf)
{
	struct roce_mbuf_stamp stamp = {
		.data_off = RTE_PKTMBUF_HEADROOM, .refcnt = 1, .nb_segs = 1, .port = conf->port_id};

	if ((rte_pktmbuf_priv_flags(conf->pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) != 0)
		stamp.ol_flags |= RTE_MBUF_F_EXTERNAL;
	if ((conf->flags & RTE_RDMA_WQ_F_HASH) != 0)
		stamp.ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	return stamp;
}

int
roce_wq_init(struct roce_wq *wq, const struct roce_port *port)
{
	struct rte_rdma_wq *base = &wq->base;

	wq->ring = roce_frame_ring_create(base->conf.depth, base->worker->conf.socket_id);
	if (wq->ring == NULL)
		return -ENOMEM;
	wq->conf = base->conf;
	wq->stamp = stamp_for(&base->conf);
	wq->room = rte_pktmbuf_data_room_size(base->conf.pool) - RTE_PKTMBUF_HEADROOM;
	wq->has_one_producer = port->nb_queues == 1;
	base->fp.recv = receive;
	return 0;
}

static __rte_always_inline void
count_sent(struct roce_share *share, struct rte_rdma_raw_qp *qp, uint16_t nb_frames,
	   uint64_t nb_bytes)
{
	struct roce_counters *counters = share->station->counters;

	qp->stats.packets += nb_frames;
	qp->stats.bytes += nb_bytes;
	counters->tx_packets += nb_frames;
	counters->tx_bytes += nb_bytes;
}

/* Would the station's queue be done with a frame when its burst returns? */
static __rte_always_inline bool
has_prompt_queue(const struct roce_share *share)
{
	const struct roce_port *port = share->port;
	const uint16_t index = share->tx_queue;

	return port->kind.frees_at_once && (share->queues >> index & 1) != 0 &&
	       rte_ring_empty(port->queues[index].outbox) && !roce_is_capturing(port->host);
}

/* Returns how many of the frames now have room in `copies`. */
static uint16_t
allocate_copies(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **copies,
		uint16_t nb_frames)
{
	struct roce_port *port = share->port;

	for (; nb_frames != 0; nb_frames /= 2) {
		if (likely(rte_pktmbuf_alloc_bulk(port->host->pool, copies, nb_frames) == 0))
			return nb_frames;
	}
	qp->stats.no_mbuf++;
	__atomic_fetch_add(&port->host->nb_shortages, 1, __ATOMIC_RELAXED);
	return 0;
}

/* Send copies, which are freed if they find no room. Returns how many were taken. */
static uint16_t
hand_over(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **copies,
	  uint16_t nb_copies)
{
	const bool captures =
		__atomic_load_n(&share->port->host->capture, __ATOMIC_RELAXED) != NULL;
	uint64_t nb_bytes = 0;
	uint16_t count;

	/* What the port has taken may be freed at once, and what it leaves may come again. */
	for (uint16_t i = 0; i < nb_copies; i++) {
		nb_bytes += copies[i]->pkt_len;
		if (unlikely(captures))
			rte_mbuf_refcnt_update(copies[i], 1);
	}
	count = roce_share_hand_over(share, copies, nb_copies);
	for (uint16_t i = count; i < nb_copies; i++)
		nb_bytes -= copies[i]->pkt_len;
	count_sent(share, qp, count, nb_bytes);
	if (unlikely(captures)) {
		roce_capture(share->port->host, copies, count, true);
		rte_pktmbuf_free_bulk(copies, nb_copies);
	}
	rte_pktmbuf_free_bulk(copies + count, nb_copies - count);
	return count;
}

/* Each frame is one mbuf. Returns how many were taken. */
static __rte_noinline uint16_t
send_copies(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames,
	    uint16_t nb_frames)
{
	uint16_t done = 0;

	while (done < nb_frames) {
		struct rte_mbuf *copies[ROCE_BURST];
		const uint16_t nb_copies = allocate_copies(
			share, qp, copies,
			(uint16_t)RTE_MIN((unsigned int)(nb_frames - done), ROCE_BURST));
		uint16_t count;

		if (nb_copies == 0)
			break;
		for (uint16_t i = 0; i < nb_copies; i++) {
			const struct rte_mbuf *frame = frames[done + i];

			copies[i]->pkt_len = copies[i]->data_len = frame->data_len;
			memcpy(rte_pktmbuf_mtod(copies[i], void *),
			       rte_pktmbuf_mtod(frame, const void *), frame->data_len);
		}
		count = hand_over(share, qp, copies, nb_copies);
		done += count;
		if (count != nb_copies)
			break;
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}

/* Likewise. */
static __rte_always_inline uint16_t
send_whole(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames,
	   uint16_t nb_frames, uint64_t nb_bytes)
{
	uint16_t count;

	if (!has_prompt_queue(share))
		return send_copies(share, qp, frames, nb_frames);
	count = roce_share_transmit(share, share->tx_queue, frames, nb_frames);
	for (uint16_t i = count; i < nb_frames; i++)
		nb_bytes -= frames[i]->pkt_len;
	count_sent(share, qp, count, nb_bytes);
	return count;
}

static __rte_always_inline bool
wants_checksums(const struct rte_rdma_raw_qp *qp, const struct rte_mbuf *frame)
{
	return unlikely((frame->ol_flags & RTE_RDMA_PMD_TX_CHECKSUMS) != 0) &&
	       (qp->conf.flags & RTE_RDMA_RAW_QP_F_CHECKSUM) != 0;
}

/* The port is set up with no offloads, so it must see no request for one. */
static bool
fill_checksums(struct rte_mbuf *frame)
{
	if (!rte_rdma_pmd_checksums_fill(frame))
		return false;
	frame->ol_flags &= ~RTE_RDMA_PMD_TX_CHECKSUMS;
	return true;
}

static __rte_always_inline bool
is_private(const struct rte_mbuf *frame)
{
	return RTE_MBUF_DIRECT(frame) && rte_mbuf_refcnt_read(frame) == 1;
}

static bool
drop(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf *frame)
{
	qp->stats.errors++;
	share->station->counters->drop_raw_unsendable++;
	rte_pktmbuf_free(frame);
	return true;
}

/* Returns whether the frame was taken. One mbuf of ours holds the longest. */
static __rte_noinline bool
send_odd_frame(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf *frame)
{
	const struct roce_port *port = share->port;
	struct rte_mbuf *copy;

	if (!rte_rdma_pmd_frame_is_sendable(qp, frame) ||
	    !__atomic_load_n(&port->present, __ATOMIC_RELAXED))
		return drop(share, qp, frame);
	copy = rte_pktmbuf_copy(frame, port->host->pool, 0, UINT32_MAX);
	if (copy == NULL) {
		qp->stats.no_mbuf++;
		return false;
	}
	if (wants_checksums(qp, copy) && !fill_checksums(copy)) {
		rte_pktmbuf_free(copy);
		return drop(share, qp, frame);
	}
	if (hand_over(share, qp, &copy, 1) == 0)
		return false;
	rte_pktmbuf_free(frame);
	return true;
}

/* Returns how many, from the first on, can go as they are; and adds up their bytes. */
static __rte_always_inline uint16_t
prepare_whole(const struct rte_rdma_raw_qp *qp, struct rte_mbuf *const *frames, size_t nb_frames,
	      uint64_t *nb_bytes)
{
	/* For one segment, this is all of rte_rdma_pmd_frame_is_sendable(). */
	const uint32_t longest_payload = qp->max_frame_size - RTE_ETHER_HDR_LEN;
	size_t count = 0;

	for (; count < nb_frames; count++) {
		struct rte_mbuf *frame = frames[count];
		const uint32_t length = frame->pkt_len;

		if (unlikely(frame->nb_segs != 1) ||
		    unlikely(length - RTE_ETHER_HDR_LEN > longest_payload) ||
		    (wants_checksums(qp, frame) && !(is_private(frame) && fill_checksums(frame))))
			break;
		*nb_bytes += length;
	}
	return (uint16_t)count;
}

static uint16_t
send_all(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames,
	 uint16_t nb_frames)
{
	const bool has_port = __atomic_load_n(&share->port->present, __ATOMIC_RELAXED);
	uint16_t done = 0;

	while (done < nb_frames) {
		uint64_t nb_bytes = 0;
		uint16_t end = done;

		if (likely(has_port))
			end += prepare_whole(qp, &frames[done], nb_frames - done, &nb_bytes);
		if (likely(end != done))
			done += send_whole(share, qp, &frames[done], end - done, nb_bytes);
		if (done != end || done == nb_frames || !send_odd_frame(share, qp, frames[done]))
			break;
		done++;
	}
	return done;
}

uint16_t
roce_raw_send(struct roce_share *share, struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames,
	      uint16_t nb_frames)
{
	uint16_t count;

	roce_share_begin(share, true);
	roce_share_relay(share);
	count = send_all(share, qp, frames, nb_frames);
	roce_share_end(share);
	return count;
}
