/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SHM_RING_H
#define ROCE_LINK_SHM_RING_H

/*
 * Records from one process to another, in memory that both can write. Neither end trusts what it
 * reads there: each keeps its own position, and the reader checks every record's heading.
 *
 * A record starts on a cache line, with a heading that is written last and is never zero. So the
 * reader waits on the very line that brings the data. A record that starts near the end runs on
 * into an overhang, and so is always in one piece.
 */

#include <stdalign.h>

#include <rte_common.h>

#include "wire/frame.h"

#define ROCE_RING_VERSION 1U /* Of this layout. It is the letter that a ring comes with. */
#define ROCE_RING_SIZE (256U << 10)
#define ROCE_RING_LINE 64U
#define ROCE_MAX_RECORD (17U << 10) /* Four of the longest packets. */

struct roce_ring {
	alignas(2 * ROCE_RING_LINE) uint32_t read; /* The reader's position. It runs freely. */
	alignas(2 * ROCE_RING_LINE) uint32_t is_asleep; /* The reader wants the bell rung. */
	alignas(2 *
		ROCE_RING_LINE) uint8_t records[ROCE_RING_SIZE + ROCE_MAX_RECORD + ROCE_RING_LINE];
};

enum roce_record_kind {
	ROCE_RECORD_FLOW = 1, /* An IP header, which stands for the packets that follow. */
	ROCE_RECORD_PACKETS, /* Alike up to their PSNs. They run from the BTH to the pad. */
	ROCE_RECORD_FRAME, /* From the network, where it came to the wrong socket. */
};

union roce_heading {
	uint32_t word;
	struct {
		uint8_t kind; /* enum roce_record_kind */
		uint8_t count; /* Of items. */
		uint16_t length; /* Of each. */
	};
};

/* From one item to the next. It keeps their payloads aligned. */
static inline uint32_t
roce_item_stride(uint32_t length)
{
	return RTE_ALIGN_CEIL(length + (uint32_t)sizeof(union roce_heading), 16);
}

static inline uint32_t
roce_record_size(union roce_heading heading)
{
	return RTE_ALIGN_CEIL(heading.count * roce_item_stride(heading.length), ROCE_RING_LINE);
}

/* One end's own view. */
struct roce_ring_end {
	struct roce_ring *ring;
	uint32_t position;
	uint32_t read_seen; /* The writer's. */
};

static inline uint32_t *
roce_ring_heading_at(const struct roce_ring_end *end, uint32_t position)
{
	return (void *)&end->ring->records[position % ROCE_RING_SIZE];
}

/* The first item of the record at the end's position. */
static inline uint8_t *
roce_ring_items(const struct roce_ring_end *end)
{
	return (uint8_t *)(roce_ring_heading_at(end, end->position) + 1);
}

/* The bytes that records may take. It asks the reader only if it knows of fewer than `wanted`. */
static inline uint32_t
roce_ring_room(struct roce_ring_end *writer, uint32_t wanted)
{
	const uint32_t capacity = ROCE_RING_SIZE - ROCE_RING_LINE;

	if (writer->position - writer->read_seen > capacity - wanted)
		writer->read_seen = __atomic_load_n(&writer->ring->read, __ATOMIC_ACQUIRE);
	return capacity - RTE_MIN(writer->position - writer->read_seen, capacity);
}

/* Show the record whose items have been written. */
static inline void
roce_ring_publish(struct roce_ring_end *writer, union roce_heading heading)
{
	uint32_t *word = roce_ring_heading_at(writer, writer->position);

	writer->position += roce_record_size(heading);
	__atomic_store_n(roce_ring_heading_at(writer, writer->position), 0, __ATOMIC_RELAXED);
	__atomic_store_n(word, heading.word, __ATOMIC_RELEASE);
}

/* Its word is zero if there is no record yet. */
static inline union roce_heading
roce_ring_peek(const struct roce_ring_end *reader)
{
	return (union roce_heading){
		__atomic_load_n(roce_ring_heading_at(reader, reader->position), __ATOMIC_ACQUIRE)};
}

static inline void
roce_ring_consume(struct roce_ring_end *reader, union roce_heading heading)
{
	reader->position += roce_record_size(heading);
	__atomic_store_n(&reader->ring->read, reader->position, __ATOMIC_RELEASE);
}

/* Returns a descriptor for the reader, which the caller closes, or -errno. */
int roce_ring_create(struct roce_ring_end *writer);
/* Returns false unless the file is a ring that nobody can take memory away from. */
bool roce_ring_map(struct roce_ring_end *reader, int fd);
void roce_ring_unmap(struct roce_ring_end *end);

#endif /* ROCE_LINK_SHM_RING_H */
