/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_BYTES_H
#define ROCE_BYTES_H

/* Big-endian numbers at any alignment, and short copies. */

#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_byteorder.h>

typedef uint64_t roce_chunk __attribute__((vector_size(16)));

struct roce_span {
	const uint8_t *bytes;
	size_t length;
};

#define ROCE_DEFINE_ACCESSORS(bits) \
	static __rte_always_inline uint##bits##_t roce_get##bits(const uint8_t *at) \
	{ \
		uint##bits##_t value; \
\
		memcpy(&value, at, sizeof(value)); \
		return rte_be_to_cpu_##bits(value); \
	} \
	static __rte_always_inline void roce_put##bits(uint8_t *at, uint##bits##_t value) \
	{ \
		value = rte_cpu_to_be_##bits(value); \
		memcpy(at, &value, sizeof(value)); \
	}

ROCE_DEFINE_ACCESSORS(16)
ROCE_DEFINE_ACCESSORS(32)
ROCE_DEFINE_ACCESSORS(64)

#undef ROCE_DEFINE_ACCESSORS

static __rte_always_inline roce_chunk
roce_chunk_at(const uint8_t *bytes, size_t index)
{
	roce_chunk chunk;

	memcpy(&chunk, bytes + index * sizeof(chunk), sizeof(chunk));
	return chunk;
}

static __rte_always_inline void
roce_chunk_put(uint8_t *bytes, size_t index, roce_chunk chunk)
{
	memcpy(bytes + index * sizeof(chunk), &chunk, sizeof(chunk));
}

/* Two pieces of this size, from the two ends, which may overlap. */
static __rte_always_inline void
roce_copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t piece)
{
	memcpy(to, from, piece);
	memcpy(to + length - piece, from + length - piece, piece);
}

#define ROCE_MOST_COPIED_INLINE 128U

/*
 * Small payloads are most of the calls, and memcpy() would cost them a call and its spills. With
 * no bytes to copy, the pointers may be NULL.
 */
static __rte_always_inline void
roce_copy(uint8_t *to, const uint8_t *from, size_t length)
{
	if (likely(length - 32 <= 32)) {
		roce_copy_ends(to, from, length, 32);
	} else if (length > ROCE_MOST_COPIED_INLINE) {
		memcpy(to, from, length);
	} else if (length > 64) {
		roce_copy_ends(to, from, length, 64);
	} else if (length >= 16) {
		roce_copy_ends(to, from, length, 16);
	} else if (length >= 8) {
		roce_copy_ends(to, from, length, 8);
	} else if (length >= 4) {
		roce_copy_ends(to, from, length, 4);
	} else if (length != 0) {
		to[length / 2] = from[length / 2];
		roce_copy_ends(to, from, length, 1);
	}
}

#endif /* ROCE_BYTES_H */
