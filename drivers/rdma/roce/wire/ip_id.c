/* SPDX-License-Identifier: BSD-3-Clause */

/* Arithmetic on the CRC's polynomials. As in its register, the top bit is the constant term. */

#include <rte_common.h>

#include "wire/ip_id.h"

#define POLYNOMIAL UINT32_C(0xedb88320)
#define ONE UINT32_C(0x80000000)
#define NB_LENGTHS ((ROCE_IPV4_SIZE + ROCE_UDP_SIZE + ROCE_MAX_PACKET) / sizeof(uint32_t))

/* By n: x to the power of 32n, and of -32n. */
static uint32_t onward[NB_LENGTHS], backward[NB_LENGTHS];

static uint32_t
times_x(uint32_t value)
{
	return value >> 1 ^ (POLYNOMIAL & -(value & 1));
}

static uint32_t
over_x(uint32_t value)
{
	return (value & ONE) != 0 ? (value ^ POLYNOMIAL) << 1 | 1 : value << 1;
}

RTE_INIT(fill_powers)
{
	uint32_t power = ONE, inverse = ONE;

	for (size_t n = 0; n < NB_LENGTHS; n++) {
		onward[n] = power;
		backward[n] = inverse;
		for (int bit = 0; bit < 32; bit++) {
			power = times_x(power);
			inverse = over_x(inverse);
		}
	}
}

static uint32_t
multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a != 0; a <<= 1, b = times_x(b))
		product ^= b & -(a >> 31);
	return product;
}

/* The ID starts the packet's second word, which the register takes in little-endian order. */
uint32_t
roce_ip_id_effect(uint16_t id_change, uint32_t length)
{
	return multiply(rte_bswap16(id_change), onward[length / sizeof(uint32_t) - 1]);
}

int32_t
roce_ip_id_solve(uint32_t icrc_change, uint32_t length)
{
	const uint32_t word = multiply(icrc_change, backward[length / sizeof(uint32_t) - 1]);

	return word <= UINT16_MAX ? rte_bswap16((uint16_t)word) : -1;
}
