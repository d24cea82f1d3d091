/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The invariant CRC of RoCEv2 (Annex A17.3.3): CRC-32 over eight bytes of ones and the IP packet
 * up to the ICRC, with the fields that routers change taken as ones.
 */

#ifndef ROCE_ICRC_H
#define ROCE_ICRC_H

#include <stddef.h>
#include <stdint.h>

#include "wire/bytes.h"

/*
 * The functions take the packet from its IP header on: IPv4 without options or IPv6 without
 * extension headers, then UDP and a whole BTH. An ICRC that they return is a number to be
 * stored little-endian. They touch no byte outside the ranges named.
 */
struct roce_icrc {
	const char *name;
	/* length runs up to the ICRC, so it includes the pad and is a multiple of 4. */
	uint32_t (*compute)(const uint8_t *ip, uint32_t length);
	/*
	 * These two take one or more packets of one IP version, each with its ICRC behind it. Seal
	 * writes that, and check returns how many of them, from the first, have the right one.
	 */
	void (*seal)(const struct roce_span *packets, size_t nb_packets);
	size_t (*check)(const struct roce_span *packets, size_t nb_packets);
	/*
	 * Copy the payload to ip + header_length (a multiple of 4), zero-pad it to a multiple of
	 * 4, and return the ICRC of what is then in the packet, even if the source is changing.
	 * With payload_length 0, payload may be NULL.
	 */
	uint32_t (*copy)(uint8_t *ip, uint32_t header_length, const void *payload,
			 uint32_t payload_length);
};

static __rte_always_inline uint32_t
roce_icrc_load(const uint8_t *at)
{
	rte_le32_t icrc;

	memcpy(&icrc, at, sizeof(icrc));
	return rte_le_to_cpu_32(icrc);
}

static __rte_always_inline void
roce_icrc_store(uint8_t *at, uint32_t icrc)
{
	icrc = rte_cpu_to_le_32(icrc);
	memcpy(at, &icrc, sizeof(icrc));
}

/* The kernels that this CPU can run, fastest first; NULL past the last. Needs no EAL. */
const struct roce_icrc *roce_icrc_kernel(unsigned int index);

#endif /* ROCE_ICRC_H */
