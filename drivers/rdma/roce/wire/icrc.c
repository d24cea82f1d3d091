/* SPDX-License-Identifier: BSD-3-Clause */

/* The portable ICRC kernel, on ISA-L, and the choice among kernels. */

#include <stdbool.h>
#include <stddef.h>

#include <isa-l/crc.h>
#include <rte_common.h>

#include "icrc_kernel.h"

/* Covers every variant field; shorter packets take a single call to ISA-L. */
#define MASKED_LENGTH 128

const uint8_t roce_icrc_masks[2][ROCE_ICRC_MASK_LENGTH] __rte_cache_aligned = {
	{
		[1] = 0xff, /* IPv4 type of service */
		[8] = 0xff, /* time to live */
		[10] = 0xff, /* header checksum */
		[11] = 0xff,
		[26] = 0xff, /* UDP checksum */
		[27] = 0xff,
		[32] = 0xff, /* BTH FECN, BECN and reserved bits */
	},
	{
		[0] = 0x0f, /* IPv6 traffic class and flow label */
		[1] = 0xff,
		[2] = 0xff,
		[3] = 0xff,
		[7] = 0xff, /* hop limit */
		[46] = 0xff, /* UDP checksum */
		[47] = 0xff,
		[52] = 0xff, /* BTH FECN, BECN and reserved bits */
	},
};

static uint32_t
isal_compute(const uint8_t *ip, uint32_t length)
{
	const uint8_t *mask = roce_icrc_mask(ip);
	uint32_t head_length = RTE_MIN(length, (uint32_t)MASKED_LENGTH);
	uint8_t head[MASKED_LENGTH] = {0};
	uint32_t crc;

	for (uint32_t i = 0; i < head_length; i++)
		head[i] = ip[i] | mask[i];
	/* ISA-L takes and returns the inverse of the register, as zlib does. */
	crc = crc32_gzip_refl(~ROCE_ICRC_SEED, head, head_length);
	if (length > head_length)
		crc = crc32_gzip_refl(crc, ip + head_length, length - head_length);
	return crc;
}

static uint32_t
isal_copy(uint8_t *ip, uint32_t header_length, const void *payload, uint32_t payload_length)
{
	uint32_t padded = roce_icrc_place_payload(ip + header_length, payload, payload_length);

	return isal_compute(ip, header_length + padded);
}

static void
isal_seal(const struct roce_span *packets, size_t nb_packets)
{
	for (const struct roce_span *packet = packets; packet != packets + nb_packets; packet++)
		roce_icrc_append(*packet, isal_compute(packet->bytes, (uint32_t)packet->length));
}

static size_t
isal_check(const struct roce_span *packets, size_t nb_packets)
{
	size_t count = 0;

	while (count < nb_packets &&
	       roce_icrc_follows(packets[count], isal_compute(packets[count].bytes,
							      (uint32_t)packets[count].length)))
		count++;
	return count;
}

static const struct roce_icrc isal = {"isa-l", isal_compute, isal_seal, isal_check, isal_copy};

const struct roce_icrc *
roce_icrc_kernel(unsigned int index)
{
	const struct roce_icrc *kernels[4];
	unsigned int count = 0;

#ifdef RTE_ARCH_X86_64
	/* Unlike DPDK's CPU flags, these also ask whether the kernel saves the AVX registers. */
	const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("pclmul");
	const bool has_vpclmul = has_avx2 && __builtin_cpu_supports("vpclmulqdq");

	if (has_vpclmul && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl"))
		kernels[count++] = &roce_icrc_avx512;
	if (has_vpclmul)
		kernels[count++] = &roce_icrc_vpclmul;
	if (has_avx2)
		kernels[count++] = &roce_icrc_pclmul;
#endif
	kernels[count++] = &isal;
	return index < count ? kernels[index] : NULL;
}
