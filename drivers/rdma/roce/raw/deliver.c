/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Copies each WQ's frames into its pool, and queues them. The fast path is compiled twice, and
 * uses builtins where the AVX2 build could not inline DPDK's functions.
 */

#include "raw/burst.h"

#define HALF 32U /* A short frame is copied as two halves, which may overlap. */
#define AT(field) offsetof(struct rte_mbuf, field)

/* Any worker may write these counters. */
static void
count_loss(uint64_t *of_wq, uint64_t *of_worker, unsigned int nb_frames)
{
	__atomic_fetch_add(of_wq, nb_frames, __ATOMIC_RELAXED);
	*of_worker += nb_frames;
}

/* Returns the frame in the WQ's pool; or NULL, counted. Either way it has taken the frame. */
static struct rte_mbuf *
move_any(struct roce_counters *counters, struct roce_wq *wq, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = NULL;

	/* It came over a ring port. */
	if (roce_is_private_mbuf_of(frame, wq->conf.pool))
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

/* Returns how many are in `moved`. */
static __rte_noinline unsigned int
move_each(struct roce_counters *counters, struct roce_wq *wq, const struct roce_raw_burst *burst,
	  uint32_t set, struct rte_mbuf **moved)
{
	unsigned int count = 0;

	for (; set != 0; set &= set - 1) {
		const unsigned int index = rte_bsf32(set);
		struct rte_mbuf *mbuf = move_any(counters, wq, burst->frames[index]);

		if (mbuf == NULL)
			continue;
		mbuf->port = wq->stamp.port;
		mbuf->ol_flags = wq->stamp.ol_flags;
		if ((burst->unhashed & RTE_BIT32(index)) != 0)
			mbuf->ol_flags &= ~RTE_MBUF_F_RX_RSS_HASH;
		mbuf->packet_type = burst->packet_types[index];
		mbuf->hash.rss = burst->hashes[index];
		mbuf->vlan_tci = 0;
		mbuf->vlan_tci_outer = 0;
		mbuf->tx_offload = 0;
		moved[count++] = mbuf;
	}
	return count;
}

/* Like DPDK's vector drivers, it writes most of a free mbuf's fields with two stores. */
static __rte_always_inline void
describe(struct rte_mbuf *mbuf, struct roce_mbuf_stamp stamp, uint32_t packet_type, uint32_t length,
	 uint32_t hash)
{
	const uint32_t data_len_and_no_tag =
		RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN ? length : length << 16;
	const uint32_t fields
		__attribute__((vector_size(16))) = {packet_type, length, data_len_and_no_tag, hash};

	RTE_BUILD_BUG_ON(AT(refcnt) != AT(data_off) + offsetof(struct roce_mbuf_stamp, refcnt) ||
			 AT(nb_segs) != AT(data_off) + offsetof(struct roce_mbuf_stamp, nb_segs) ||
			 AT(port) != AT(data_off) + offsetof(struct roce_mbuf_stamp, port) ||
			 AT(ol_flags) != AT(data_off) + offsetof(struct roce_mbuf_stamp, ol_flags));
	RTE_BUILD_BUG_ON(AT(pkt_len) != AT(packet_type) + 4 ||
			 AT(data_len) != AT(packet_type) + 8 ||
			 AT(vlan_tci) != AT(packet_type) + 10 || AT(hash) != AT(packet_type) + 12);
	memcpy((char *)mbuf + AT(data_off), &stamp, sizeof(stamp));
	memcpy((char *)mbuf + AT(packet_type), &fields, sizeof(fields));
	mbuf->vlan_tci_outer = 0;
	mbuf->tx_offload = 0;
}

static __rte_always_inline void
copy_half(uint8_t *to, const uint8_t *from, bool has_avx2)
{
	typedef uint8_t half __attribute__((vector_size(HALF), aligned(1), may_alias));

	/* GCC never gives memcpy() a wide register; and with none, it spills a vector. */
	if (has_avx2)
		*(half *)to = *(const half *)from;
	else
		memcpy(to, from, HALF);
}

/* The frames are usual ones, and `copies` come straight from the WQ's pool. */
static __rte_always_inline void
copy_all(struct rte_mbuf *const *copies, const struct roce_raw_burst *burst, uint32_t set,
	 struct roce_mbuf_stamp stamp, bool has_avx2)
{
	struct rte_mbuf *const *next = copies;

	RTE_BUILD_BUG_ON(ROCE_FAST_REACH < HALF);
	for (uint64_t left = set; left != 0; left &= left - 1) {
		const size_t index = (size_t)__builtin_ctzll(left);
		const size_t length = burst->lengths[index];
		const uint8_t *from = burst->bytes[index];
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): one for each bit. */
		struct rte_mbuf *copy = *next++;
		uint8_t *to = (uint8_t *)copy->buf_addr + RTE_PKTMBUF_HEADROOM;

		describe(copy, stamp, burst->packet_types[index], (uint32_t)length,
			 burst->hashes[index]);
		if (likely(length <= (size_t)2 * HALF)) {
			copy_half(to, from, has_avx2);
			copy_half(to + length - HALF, from + length - HALF, has_avx2);
		} else {
			memcpy(to, from, length);
		}
	}
	for (uint32_t left = set & burst->unhashed; unlikely(left != 0); left &= left - 1)
		copies[__builtin_popcount(set & ((left & -left) - 1))]->ol_flags &=
			~RTE_MBUF_F_RX_RSS_HASH;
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
	taken = wq->has_one_producer ?
			rte_ring_sp_enqueue_burst(wq->ring, (void **)frames, count, NULL) :
			rte_ring_mp_enqueue_burst(wq->ring, (void **)frames, count, NULL);
	counters->rx_raw += taken;
	if (unlikely(taken != count)) {
		count_loss(&wq->base.stats.missed, &counters->drop_wq_full, count - taken);
		rte_pktmbuf_free_bulk(frames + taken, count - taken);
	}
}

/* The frames are usual ones. */
static __rte_always_inline void
free_originals(const struct roce_raw_burst *burst, uint32_t set, unsigned int lcore)
{
	struct rte_mbuf *const *frames = burst->frames;
	unsigned int count = burst->nb_frames;
	struct rte_mbuf *some[ROCE_BURST];

	if (set != RTE_LEN2MASK(count, uint32_t)) {
		for (count = 0; set != 0; set &= set - 1)
			some[count++] = frames[__builtin_ctz(set)];
		frames = some;
	}
	rte_mempool_generic_put(burst->pool, (void *const *)frames, count,
				rte_mempool_default_cache(burst->pool, lcore));
}

/* In a form that becomes vector code. Sorting frame by frame would stall on its own stores. */
static __rte_always_inline uint32_t
frames_of(const struct roce_raw_burst *burst, const struct roce_wq *wq)
{
#define FOUR_BITS(first) \
	RTE_BIT32(first), RTE_BIT32((first) + 1), RTE_BIT32((first) + 2), RTE_BIT32((first) + 3)
	static const uintptr_t bits[ROCE_BURST] = {FOUR_BITS(0),  FOUR_BITS(4),	 FOUR_BITS(8),
						   FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
						   FOUR_BITS(24), FOUR_BITS(28)};
	uintptr_t set = 0;

	for (unsigned int i = 0; i < ROCE_BURST; i++)
		set |= bits[i] & -(uintptr_t)(burst->wqs[i] == wq);
	return (uint32_t)set;
}

/* Those of a WQ's frames that need more than a copy into one fresh mbuf. */
static __rte_always_inline uint32_t
awkward_among(const struct roce_raw_burst *burst, const struct roce_wq *wq, uint32_t set)
{
	uint32_t awkward = wq->conf.pool == burst->pool ? set : set & burst->odd;

	if (unlikely(burst->longest > wq->room)) {
		for (uint32_t left = set ^ awkward; left != 0; left &= left - 1)
			if (burst->lengths[__builtin_ctz(left)] > wq->room)
				awkward |= left & -left;
	}
	return awkward;
}

static __rte_always_inline void
deliver(const struct roce_raw_burst *burst, unsigned int lcore, bool has_avx2)
{
	struct roce_counters *counters = burst->link->base.station->counters;
	uint32_t copied = 0;

	for (uint32_t left = burst->taken; left != 0;) {
		struct roce_wq *wq = burst->wqs[__builtin_ctz(left)];
		struct rte_mempool *pool = wq->conf.pool;
		uint32_t set = frames_of(burst, wq) & left;
		const uint32_t awkward = awkward_among(burst, wq, set);
		struct rte_mbuf *mbufs[ROCE_BURST];
		unsigned int count;

		/* To keep their order, go only as far as the first frame of the other sort. */
		if (unlikely(awkward != 0)) {
			const uint32_t others =
				(awkward & set & -set) != 0 ? set ^ awkward : awkward;

			set &= (others & -others) - 1;
		}
		count = (unsigned int)__builtin_popcount(set);
		if (likely((set & awkward) == 0 &&
			   rte_mempool_generic_get(pool, (void **)mbufs, count,
						   rte_mempool_default_cache(pool, lcore)) == 0)) {
			copy_all(mbufs, burst, set, wq->stamp, has_avx2);
			copied |= set;
		} else {
			count = move_each(counters, wq, burst, set, mbufs);
		}
		enqueue(counters, wq, mbufs, count);
		left ^= set;
	}
	if (copied != 0)
		free_originals(burst, copied, lcore);
}

#ifdef RTE_ARCH_X86_64
/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
static __attribute__((target("avx2,bmi,tune=znver2"))) void
deliver_with_avx2(const struct roce_raw_burst *burst, unsigned int lcore)
{
	deliver(burst, lcore, true);
}
#endif

void
roce_raw_deliver(const struct roce_raw_burst *burst)
{
	const unsigned int lcore = rte_lcore_id(); /* In a shared object, each use is a call. */

#ifdef RTE_ARCH_X86_64
	if (likely(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))) {
		deliver_with_avx2(burst, lcore);
		return;
	}
#endif
	deliver(burst, lcore, false);
}
