/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_RX_H
#define ROCE_PORT_RX_H

/* Incoming frames: checked, then given to their QP, whichever worker owns it. */

#include <rte_mbuf.h>
#include <rte_prefetch.h>

/* In mbuf->port, for frames that did not come from the port. */
#define ROCE_LOOPED_PORT (UINT16_MAX - 1) /* The device sent it to itself. */
#define ROCE_COPIED_PORT (UINT16_MAX - 2) /* Another worker has seen it, and broadcast it. */

struct roce_worker;

/* Take a burst from the inbox and from each queue owned. Returns how many frames. */
int roce_rx_poll(struct roce_worker *worker);

/* Take 1 to ROCE_BURST frames that came from the port. */
void roce_rx_take(struct roce_worker *worker, struct rte_mbuf **frames, uint16_t nb_frames);

static __rte_always_inline void
roce_rx_prefetch(const uint8_t *frame, uint32_t length)
{
	rte_prefetch0(frame);
	if (length > RTE_CACHE_LINE_SIZE) {
		rte_prefetch0(frame + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(frame + (size_t)2 * RTE_CACHE_LINE_SIZE);
	}
}

/* Replace a chained frame with a whole one, if an mbuf of ours takes it. */
void roce_rx_join_segments(struct roce_worker *worker, struct rte_mbuf **frame);

/* Make a frame ready to be read. Returns its length. */
static __rte_always_inline uint32_t
roce_rx_prepare(struct roce_worker *worker, struct rte_mbuf **frame)
{
	if (unlikely((*frame)->nb_segs != 1))
		roce_rx_join_segments(worker, frame);
	roce_rx_prefetch(rte_pktmbuf_mtod(*frame, const uint8_t *), (*frame)->pkt_len);
	return (*frame)->pkt_len;
}

/* Read ARP or ICMP that goes to someone else, and answer what is for us. */
void roce_rx_overhear(struct roce_worker *worker, struct rte_mbuf *mbuf);

/* Take all that is in the inbox, in bounded time. */
void roce_rx_empty_inbox(struct roce_worker *worker);

/* Give a copy of a frame to every other worker. */
void roce_rx_broadcast(struct roce_worker *worker, const struct rte_mbuf *mbuf);

#endif /* ROCE_PORT_RX_H */
