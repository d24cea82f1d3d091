/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes a burst of raw frames to their WQs in three passes: steering, copying and queueing. In one
 * loop, each frame's stores would wait for its hash, and hold up the loads of the next.
 */

#include "raw/steer.h"
#include "roce_worker.h"

#define SHORT_FRAME 64U

_Static_assert(ROCE_BURST == 32, "a set of frames has 32 bits");

/* Any worker may write these counters. */
static void
count_loss(uint64_t *of_wq, uint64_t *of_worker, unsigned int nb_frames)
{
	__atomic_fetch_add(of_wq, nb_frames, __ATOMIC_RELAXED);
	*of_worker += nb_frames;
}

static __rte_always_inline bool
is_whole_and_private(const struct rte_mbuf *frame)
{
	return frame->nb_segs == 1 && rte_mbuf_refcnt_read(frame) == 1 && RTE_MBUF_DIRECT(frame);
}

static __rte_always_inline void
describe(struct rte_mbuf *frame, struct roce_steering steering)
{
	frame->port = steering.wq->conf.port_id;
	frame->packet_type = steering.packet_type;
	frame->hash.rss = steering.hash;
	/* A pool may have pinned buffers. */
	frame->ol_flags = (frame->ol_flags & RTE_MBUF_F_EXTERNAL) |
			  (steering.hash_flag & steering.wq->hash_flag);
}

/* Returns the frame in the WQ's pool; or NULL, counted. Either way it has taken the frame. */
static struct rte_mbuf *
move_any(struct roce_counters *counters, struct roce_wq *wq, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = NULL;

	/* It came over a ring port. */
	if (frame->pool == wq->conf.pool && is_whole_and_private(frame))
		return frame;
	if (rte_ring_full(wq->ring)) {
		count_loss(&wq->base.stats.missed, &counters->drop_wq_full, 1);
	} else if (frame->pkt_len > wq->room * wq->conf.max_segs) {
		count_loss(&wq->base.stats.errors, &counters->drop_wq_too_long, 1);
	} else {
		copy = rte_pktmbuf_copy(frame, wq->conf.pool, 0, UINT32_MAX);
		if (copy == NULL)
			count_loss(&wq->base.stats.no_mbuf, &counters->drop_wq_no_mbuf, 1);
	}
	rte_pktmbuf_free(frame);
	return copy;
}

static __rte_always_inline void
copy_into(struct rte_mbuf *copy, const struct rte_mbuf *frame, struct roce_steering steering)
{
	const uint8_t *from = rte_pktmbuf_mtod(frame, const uint8_t *);
	uint8_t *to = (uint8_t *)copy->buf_addr + RTE_PKTMBUF_HEADROOM;
	const size_t length = frame->data_len;

	describe(copy, steering);
	/* A free mbuf has one segment and one user. */
	copy->data_off = RTE_PKTMBUF_HEADROOM;
	copy->pkt_len = (uint32_t)length;
	copy->data_len = (uint16_t)length;
	copy->vlan_tci = 0;
	copy->vlan_tci_outer = 0;
	copy->tx_offload = 0;
	if (likely(length - SHORT_FRAME / 2 <= SHORT_FRAME / 2)) {
		memcpy(to, from, SHORT_FRAME / 2);
		memcpy(to + length - SHORT_FRAME / 2, from + length - SHORT_FRAME / 2,
		       SHORT_FRAME / 2);
	} else {
		memcpy(to, from, length);
	}
}

/* The straight path, for frames that go between the same two pools as the first. Returns how many.
 */
static __rte_noinline unsigned int
move_alike(struct rte_mbuf **frames, const struct roce_steering *steerings, unsigned int nb_frames,
	   struct rte_mbuf **moved)
{
	struct rte_mempool *from = frames[0]->pool;
	struct rte_mempool *to = steerings[0].wq->conf.pool;
	const uint16_t room = steerings[0].wq->room;
	unsigned int count = 0;

	while (from != to && count < nb_frames && steerings[count].wq != NULL &&
	       steerings[count].wq->conf.pool == to && frames[count]->pool == from &&
	       is_whole_and_private(frames[count]) && frames[count]->data_len <= room)
		count++;
	if (count == 0 || rte_mempool_get_bulk(to, (void **)moved, count) != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++)
		copy_into(moved[i], frames[i], steerings[i]);
	rte_mempool_put_bulk(from, (void **)frames, count);
	return count;
}

/* Which of a burst's bytes have that value, which like them is below 128. */
static __rte_always_inline uint32_t
find_bytes(const uint8_t *bytes, uint8_t value)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint32_t set = 0;

	for (unsigned int at = 0; at < ROCE_BURST; at += sizeof(uint64_t)) {
		rte_le64_t word;
		uint64_t tops;

		memcpy(&word, bytes + at, sizeof(word));
		tops = (0x80 * ones - (rte_le_to_cpu_64(word) ^ value * ones)) & 0x80 * ones;
		set |= (uint32_t)(tops * UINT64_C(0x0002040810204081) >> 56) << at;
	}
	return set;
}

static __rte_always_inline void
enqueue(struct roce_counters *counters, struct roce_wq *wq, struct rte_mbuf **frames,
	unsigned int count)
{
	unsigned int taken;

	if (unlikely((wq->conf.flags & RTE_RDMA_WQ_F_CHECKSUM) != 0)) {
		for (unsigned int i = 0; i < count; i++)
			frames[i]->ol_flags |= rte_rdma_pmd_checksums_verify(frames[i]);
	}
	taken = rte_ring_mp_enqueue_burst(wq->ring, (void **)frames, count, NULL);
	counters->rx_raw += taken;
	if (unlikely(taken != count)) {
		count_loss(&wq->base.stats.missed, &counters->drop_wq_full, count - taken);
		rte_pktmbuf_free_bulk(frames + taken, count - taken);
	}
}

static __rte_noinline void
enqueue_all(struct roce_counters *counters, struct rte_mbuf *const *frames,
	    const struct roce_steering *steerings, uint32_t pending)
{
	uint8_t buckets[ROCE_BURST] = {0};

	for (uint32_t left = pending; left != 0; left &= left - 1)
		buckets[rte_bsf32(left)] = steerings[rte_bsf32(left)].wq->bucket;
	while (pending != 0) {
		struct roce_wq *wq = steerings[rte_bsf32(pending)].wq;
		struct rte_mbuf *own[ROCE_BURST];
		unsigned int count = 0;

		for (uint32_t set = find_bytes(buckets, wq->bucket) & pending; set != 0;
		     set &= set - 1) {
			if (likely(steerings[rte_bsf32(set)].wq == wq)) {
				own[count++] = frames[rte_bsf32(set)];
				pending ^= set & -set;
			}
		}
		enqueue(counters, wq, own, count);
	}
}

uint16_t
roce_raw_deliver(struct roce_worker *worker, const struct roce_rule *rules,
		 struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct roce_counters *counters = &worker->env.counters;
	struct roce_steering steerings[ROCE_BURST];
	struct rte_mbuf *moved[ROCE_BURST];
	uint64_t pending = 0;
	uint16_t nb_left = 0;

	roce_steer(worker, rules, frames, nb_frames, steerings);
	for (unsigned int i = 0, count; i < nb_frames; i += RTE_MAX(count, 1U)) {
		count = 0;
		if (steerings[i].wq == NULL) {
			frames[nb_left++] = frames[i];
			continue;
		}
		count = move_alike(frames + i, steerings + i, nb_frames - i, moved + i);
		if (unlikely(count == 0)) {
			moved[i] = move_any(counters, steerings[i].wq, frames[i]);
			if (moved[i] == NULL)
				continue;
			describe(moved[i], steerings[i]);
			count = 1;
		}
		pending |= ((UINT64_C(1) << count) - 1) << i;
	}
	enqueue_all(counters, moved, steerings, (uint32_t)pending);
	return nb_left;
}
