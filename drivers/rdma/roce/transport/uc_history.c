/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Places a UC packet in its sender's stream. A PSN from the past is either a late or repeated
 * packet, which must be dropped, or a sender that has started again, which must be heard. It is
 * the sender if the stream passed that PSN longer ago than a packet lives, or if the packet
 * differs from the one that had it.
 */

#include <string.h>

#include <isa-l/crc.h>
#include <rte_jhash.h>

#include "transport/roles.h"

/* The longest that a packet is taken to be late. A PSN stays recent for one to two of these. */
#define PERIOD_NS UINT64_C(50000000)

/* A longer step forward is likelier a restart than a loss; or, before any packet, a late join. */
#define LONGEST_LOSS 65536
#define LONGEST_FIRST_LOSS 256
#define STRAGGLERS 64U /* PSNs before the agreed first that may be of an earlier connection. */

static uint32_t
fingerprint(const struct roce_packet *packet)
{
	const uint16_t traits = roce_packet_traits(packet);
	uint32_t hash = crc32_gzip_refl(packet->opcode, packet->payload, packet->length);

	if ((traits & ROCE_HAS_RETH) != 0)
		hash = rte_jhash_3words((uint32_t)packet->va, (uint32_t)(packet->va >> 32),
					packet->rkey, hash + packet->dma_length);
	if ((traits & ROCE_HAS_IMM) != 0)
		hash = rte_jhash_1word(packet->imm, hash);
	return hash | 1;
}

static void
begin(struct roce_uc_history *history, uint32_t seq, uint32_t recent_seq, uint64_t now_ns)
{
	*history = (struct roce_uc_history){
		.period_start_ns = now_ns,
		.period_seq = seq,
		.recent_seq = recent_seq,
		.first_seq = seq,
		.has_heard = true,
	};
}

static void
age(struct roce_uc_history *history, uint32_t expected_seq, uint64_t now_ns)
{
	const uint64_t elapsed_ns = now_ns - history->period_start_ns;

	if (likely(elapsed_ns < PERIOD_NS))
		return;
	history->recent_seq = elapsed_ns < 2 * PERIOD_NS ? history->period_seq : expected_seq;
	history->period_seq = expected_seq;
	history->period_start_ns = now_ns - elapsed_ns % PERIOD_NS;
}

/* Only the first packets are remembered, as most senders start at the same PSN each time. */
static bool
differs_from_first(const struct roce_uc_history *history, const struct roce_packet *packet,
		   uint32_t seq)
{
	const uint32_t index = seq - history->first_seq;

	return index < ROCE_UC_FINGERPRINTS && history->fingerprints[index] != 0 &&
	       history->fingerprints[index] != fingerprint(packet);
}

static uint32_t
earlier(uint32_t seq, uint32_t other)
{
	return roce_seq_before(seq, other) ? seq : other;
}

static void
note_stale(struct roce_uc_history *history, uint32_t seq)
{
	history->stale_seq = history->follows_stale ? earlier(seq, history->stale_seq) : seq;
	history->follows_stale = true;
}

/*
 * The stale packets may have been a restarted sender's, who has now caught up. Late copies of them
 * must not pass for another restart, by their age or by their bytes.
 */
static void
resume(struct roce_uc_history *history)
{
	history->recent_seq = earlier(history->recent_seq, history->stale_seq);
	history->period_seq = earlier(history->period_seq, history->stale_seq);
	memset(history->fingerprints, 0, sizeof(history->fingerprints));
	history->follows_stale = false;
}

enum roce_uc_position
roce_uc_locate(struct roce_uc_history *history, const struct roce_packet *packet, uint32_t seq,
	       uint32_t expected_seq, uint64_t now_ns)
{
	const int32_t longest_loss = history->has_heard ? LONGEST_LOSS : LONGEST_FIRST_LOSS;
	const int32_t ahead = (int32_t)(seq - expected_seq);
	const bool jumps = ahead < 0 || ahead > longest_loss;

	if (unlikely(!history->has_heard))
		begin(history, seq, jumps ? expected_seq : expected_seq - STRAGGLERS, now_ns);
	age(history, expected_seq, now_ns);
	if (unlikely(jumps)) {
		if (ahead < 0 && !roce_seq_before(seq, history->recent_seq) &&
		    !differs_from_first(history, packet, seq)) {
			note_stale(history, seq);
			return ROCE_UC_STALE;
		}
		/* Those that this packet has overtaken are no further restart. */
		begin(history, seq, seq - LONGEST_LOSS, now_ns);
	} else if (unlikely(history->follows_stale)) {
		resume(history);
	}
	if (unlikely(seq - history->first_seq < ROCE_UC_FINGERPRINTS))
		history->fingerprints[seq - history->first_seq] = fingerprint(packet);
	return jumps ? ROCE_UC_JUMP : ROCE_UC_ONWARD;
}
