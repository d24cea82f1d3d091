/* SPDX-License-Identifier: BSD-3-Clause */

/* Blocks for early packets, and a hash table to find them by stream and sequence number. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "path/sequence.h"
#include "path/stash.h"

/* DPDK's heap would back the blocks with hugepages at once. */
int
roce_stash_init(struct roce_stash *stash, uint32_t nb_blocks)
{
	*stash = (struct roce_stash){
		.blocks = malloc(nb_blocks * sizeof(struct roce_kept)),
		.buckets = calloc(nb_blocks, sizeof(void *)),
		.nb_blocks = nb_blocks,
	};
	if (stash->blocks != NULL && stash->buckets != NULL)
		return 0;
	roce_stash_free(stash);
	return -ENOMEM;
}

void
roce_stash_free(struct roce_stash *stash)
{
	free(stash->blocks);
	free(stash->buckets);
	*stash = (struct roce_stash){0};
}

void *
roce_stash_take(struct roce_stash *stash)
{
	struct roce_kept *block = stash->first_free;

	if (stash->nb_taken == stash->nb_blocks)
		return NULL;
	stash->nb_taken++;
	if (block == NULL)
		return &stash->blocks[stash->nb_touched++];
	stash->first_free = block->next;
	return block;
}

void
roce_stash_return(struct roce_stash *stash, void *block)
{
	/* The block has been of another type. */
	memcpy(block, &stash->first_free, sizeof(void *));
	stash->first_free = block;
	stash->nb_taken--;
}

static struct roce_kept **
bucket_of(const struct roce_stash *stash, const struct roce_shelf *shelf, uint32_t seq)
{
	const uint32_t start = (uint32_t)((uintptr_t)shelf * UINT64_C(0x9e3779b97f4a7c15) >> 32);

	return &stash->buckets[(start + seq) & (stash->nb_blocks - 1)];
}

void
roce_shelf_init(struct roce_shelf *shelf, uint32_t first_seq)
{
	*shelf = (struct roce_shelf){.first_seq = first_seq, .end_seq = first_seq};
}

bool
roce_shelf_put(struct roce_stash *stash, struct roce_shelf *shelf, const struct roce_packet *packet,
	       uint32_t seq, uint32_t nb_psns)
{
	struct roce_kept **bucket = bucket_of(stash, shelf, seq);
	struct roce_kept *kept;

	if ((uint64_t)(seq - shelf->first_seq) + nb_psns > ROCE_MAX_WINDOW ||
	    packet->length > ROCE_MAX_MTU || roce_shelf_has(shelf, seq))
		return false;
	kept = roce_stash_take(stash);
	if (kept == NULL)
		return false;
	kept->next = *bucket;
	kept->shelf = shelf;
	kept->seq = seq;
	kept->packet = *packet;
	kept->packet.payload = memcpy(kept->payload, packet->payload, packet->length);
	*bucket = kept;
	for (; nb_psns != 0; nb_psns--, seq++)
		shelf->marks[seq % ROCE_MAX_WINDOW / 64] |= RTE_BIT64(seq % 64);
	if (roce_seq_before(shelf->end_seq, seq))
		shelf->end_seq = seq;
	return true;
}

struct roce_kept *
roce_shelf_take(struct roce_stash *stash, struct roce_shelf *shelf)
{
	const uint32_t seq = shelf->first_seq;

	if (!roce_shelf_has(shelf, seq))
		return NULL;
	shelf->marks[seq % ROCE_MAX_WINDOW / 64] &= ~RTE_BIT64(seq % 64);
	/* The later PSNs of a read have marks and no packet. */
	for (struct roce_kept **at = bucket_of(stash, shelf, seq); *at != NULL; at = &(*at)->next) {
		struct roce_kept *kept = *at;

		if (kept->shelf == shelf && kept->seq == seq) {
			*at = kept->next;
			return kept;
		}
	}
	return NULL;
}

uint32_t
roce_shelf_advance(struct roce_stash *stash, struct roce_shelf *shelf, uint32_t seq)
{
	const uint32_t nb_taken = stash->nb_taken;

	for (; shelf->first_seq != seq && !roce_shelf_is_empty(shelf); shelf->first_seq++) {
		struct roce_kept *kept = roce_shelf_take(stash, shelf);

		if (kept != NULL)
			roce_stash_return(stash, kept);
	}
	if (roce_shelf_is_empty(shelf))
		shelf->first_seq = shelf->end_seq = seq;
	return nb_taken - stash->nb_taken;
}
