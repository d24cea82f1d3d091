/* SPDX-License-Identifier: BSD-3-Clause */

/* Random numbers from the kernel, and the memory keys that are made of them. */

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <rte_random.h>

#include <rte_rdmadev_pmd_lookup.h>

#include "base/base.h"

#define HALF_BITS 12
#define HALF_MASK ((1U << HALF_BITS) - 1)
/* With halves this small, the classic four rounds leak structure after some dozens of outputs. */
#define NB_ROUNDS 8

/* A Feistel network is a permutation whatever its round functions are; these are secret tables. */
struct rdma_keys {
	uint32_t counter;
	uint16_t rounds[NB_ROUNDS][1U << HALF_BITS];
};

static __thread struct {
	uint8_t bytes[128];
	size_t nb_left;
} reserve;

static void
fill_without_kernel(uint8_t *bytes, size_t size)
{
	static bool warned;

	if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
		RDMA_LOG(WARNING, NULL, "getrandom: %s; keys and PSNs will be predictable",
			 rte_strerror(errno));
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)rte_rand();
}

static void
fill(uint8_t *bytes, size_t size)
{
	while (size > 0) {
		ssize_t got = getrandom(bytes, size, 0);

		if (got > 0) {
			bytes += got;
			size -= got;
		} else if (errno != EINTR) {
			fill_without_kernel(bytes, size);
			return;
		}
	}
}

void
rte_rdma_pmd_random(void *buffer, size_t size)
{
	if (size > sizeof(reserve.bytes)) {
		fill(buffer, size);
		return;
	}
	if (size > reserve.nb_left) {
		fill(reserve.bytes, sizeof(reserve.bytes));
		reserve.nb_left = sizeof(reserve.bytes);
	}
	reserve.nb_left -= size;
	memcpy(buffer, &reserve.bytes[reserve.nb_left], size);
}

struct rdma_keys *
rdma_keys_create(void)
{
	struct rdma_keys *keys = malloc(sizeof(*keys));

	if (keys != NULL)
		rte_rdma_pmd_random(keys, sizeof(*keys));
	return keys;
}

static uint32_t
permute(const struct rdma_keys *keys, uint32_t count)
{
	uint32_t left = (count >> HALF_BITS) & HALF_MASK;
	uint32_t right = count & HALF_MASK;

	for (unsigned int round = 0; round < NB_ROUNDS; round++) {
		uint32_t mixed = (left ^ keys->rounds[round][right]) & HALF_MASK;

		left = right;
		right = mixed;
	}
	return left << HALF_BITS | right;
}

uint32_t
rdma_keys_next(struct rdma_keys *keys)
{
	uint32_t number;
	uint8_t low;

	do
		number = permute(keys, __atomic_fetch_add(&keys->counter, 1, __ATOMIC_RELAXED));
	while (number == 0);
	rte_rdma_pmd_random(&low, sizeof(low));
	return number << RTE_RDMA_PMD_KEY_SHIFT | low;
}
