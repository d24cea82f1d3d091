/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The invariant CRC of RoCEv2 (Annex A17.3.3): CRC-32 over eight bytes of ones and the IP packet
 * up to the ICRC, with the fields that routers change taken as ones.
 */

#ifndef ROCE_ICRC_H
#define ROCE_ICRC_H

#include <stddef.h>
#include <stdint.h>

#define ROCE_ICRC_MAX_FAST_LENGTH 256U

/*
 * The functions take the packet from its IP header on: IPv4 without options or IPv6 without
 * extension headers, then UDP and a whole BTH. They return the ICRC as a number to be stored
 * little-endian, and touch no byte outside the ranges named.
 */
struct roce_icrc {
	const char *name;
	/* length runs up to the ICRC, so it includes the pad and is a multiple of 4. */
	uint32_t (*compute)(const uint8_t *ip, uint32_t length);
	/* The same for one or more short packets, all of one length and IP version. */
	void (*compute_fast)(const uint8_t *const *frames, size_t ip_offset, uint16_t nb_packets,
			     uint32_t length, uint32_t *icrcs);
	/*
	 * Copy the payload to ip + header_length (a multiple of 4), zero-pad it to a multiple of
	 * 4, and return the ICRC of what is then in the packet, even if the source is changing.
	 * With payload_length 0, payload may be NULL.
	 */
	uint32_t (*copy)(uint8_t *ip, uint32_t header_length, const void *payload,
			 uint32_t payload_length);
};

/* The kernels that this CPU can run, fastest first; NULL past the last. Needs no EAL. */
const struct roce_icrc *roce_icrc_kernel(unsigned int index);

#endif /* ROCE_ICRC_H */
