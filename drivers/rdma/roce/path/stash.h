/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PATH_STASH_H
#define ROCE_PATH_STASH_H

/*
 * Keeps copies of packets that a path has delivered ahead of their turn. A thread has one stash of
 * equal blocks. Its pages are first touched when they are needed, so it costs a lossless link none.
 */

#include <stddef.h>

#include "path/path.h"
#include "wire/packet.h"

struct roce_shelf;

struct roce_kept {
	struct roce_kept *next; /* With the same hash, or free. */
	const struct roce_shelf *shelf;
	uint32_t seq;
	struct roce_packet packet;
	uint8_t payload[ROCE_MAX_MTU];
};

struct roce_stash {
	struct roce_kept *blocks;
	struct roce_kept **buckets;
	struct roce_kept *first_free;
	uint32_t nb_blocks; /* A power of 2. */
	uint32_t nb_touched;
	uint32_t nb_taken;
};

/* The early packets of one stream, within ROCE_MAX_WINDOW of first_seq. */
struct roce_shelf {
	uint32_t first_seq; /* The one that is due. */
	uint32_t end_seq; /* None from here on has come. */
	uint64_t marks[ROCE_MAX_WINDOW / 64];
};

/* Returns 0 or -ENOMEM. */
int roce_stash_init(struct roce_stash *stash, uint32_t nb_blocks);
void roce_stash_free(struct roce_stash *stash);

/* A block of the size of struct roce_kept, for any use; or NULL. */
void *roce_stash_take(struct roce_stash *stash);
void roce_stash_return(struct roce_stash *stash, void *block);

static inline bool
roce_shelf_has(const struct roce_shelf *shelf, uint32_t seq)
{
	return seq - shelf->first_seq < shelf->end_seq - shelf->first_seq &&
	       (shelf->marks[seq % ROCE_MAX_WINDOW / 64] >> seq % 64 & 1) != 0;
}

static inline bool
roce_shelf_is_empty(const struct roce_shelf *shelf)
{
	return shelf->first_seq == shelf->end_seq;
}

void roce_shelf_init(struct roce_shelf *shelf, uint32_t first_seq);

/* Keep a packet that takes so many PSNs. Returns false if it is there already, or has no room. */
bool roce_shelf_put(struct roce_stash *stash, struct roce_shelf *shelf,
		    const struct roce_packet *packet, uint32_t seq, uint32_t nb_psns);

/* Drop all packets before `seq`, which is now due. Returns how many. */
uint32_t roce_shelf_advance(struct roce_stash *stash, struct roce_shelf *shelf, uint32_t seq);

/* The packet that is due, whose block the caller returns; or NULL. */
struct roce_kept *roce_shelf_take(struct roce_stash *stash, struct roce_shelf *shelf);

#endif /* ROCE_PATH_STASH_H */
