/* SPDX-License-Identifier: BSD-3-Clause */

/* What the ICRC kernels share. */

#ifndef ROCE_ICRC_KERNEL_H
#define ROCE_ICRC_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_atomic.h>
#include <rte_common.h>

#include "icrc.h"

/* The CRC register after the eight bytes of ones that stand for InfiniBand's local route header. */
#define ROCE_ICRC_SEED UINT32_C(0xdebb20e3)

/* The masks run on past the last variant field, so that a kernel need not test for their end. */
#define ROCE_ICRC_MASK_LENGTH 256

extern const uint8_t roce_icrc_masks[2][ROCE_ICRC_MASK_LENGTH];

/* x86-64 only. */
extern const struct roce_icrc roce_icrc_avx512, roce_icrc_vpclmul, roce_icrc_pclmul;

/* This bit tells version 6 from version 4. */
static __rte_always_inline unsigned int
roce_icrc_is_ipv6(const uint8_t *ip)
{
	return (ip[0] >> 5) & 1;
}

/* Ones where the packet has a variant field, to be ORed over it. */
static __rte_always_inline const uint8_t *
roce_icrc_mask(const uint8_t *ip)
{
	return roce_icrc_masks[roce_icrc_is_ipv6(ip)];
}

static __rte_always_inline void
roce_icrc_append(struct roce_span packet, uint32_t icrc)
{
	roce_icrc_store((uint8_t *)(uintptr_t)packet.bytes + packet.length, icrc);
}

static __rte_always_inline bool
roce_icrc_follows(struct roce_span packet, uint32_t icrc)
{
	return roce_icrc_load(packet.bytes + packet.length) == icrc;
}

/* Copy and pad a payload whose ICRC is then taken from the copy. Returns the padded length. */
static __rte_always_inline uint32_t
roce_icrc_place_payload(uint8_t *to, const void *payload, uint32_t length)
{
	uint32_t padded = (length + 3) & ~UINT32_C(3);

	if (length != 0) {
		memset(to + padded - 4, 0, 4);
		memcpy(to, payload, length);
		/* Later reads must see the copy, not a source that may have changed since. */
		rte_compiler_barrier();
	}
	return padded;
}

#endif /* ROCE_ICRC_KERNEL_H */
