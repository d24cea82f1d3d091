/* SPDX-License-Identifier: BSD-3-Clause */

/* Computes the constants of the ICRC kernels that multiply without carries. */

#include "icrc_weights.h"

/* P, reflected, with all 33 terms. */
#define POLYNOMIAL UINT64_C(0x1db710641)

uint64_t roce_icrc_barrett[2];

static uint32_t
times_x(uint32_t value)
{
	return (value >> 1) ^ ((value & 1) != 0 ? (uint32_t)(POLYNOMIAL >> 1) : 0);
}

uint32_t
roce_icrc_weight(size_t distance)
{
	uint32_t value = UINT32_C(1) << 31;

	for (size_t power = 33; power < 8 * distance; power++)
		value = times_x(value);
	return value;
}

RTE_INIT(barrett_init)
{
	uint32_t remainder = 1; /* x^31 */

	/* Long division: the quotient gains a term whenever P is subtracted. */
	for (unsigned int term = 0; term < 64; term++) {
		roce_icrc_barrett[0] |= (uint64_t)(remainder & 1) << term;
		remainder = times_x(remainder);
	}
	roce_icrc_barrett[1] = POLYNOMIAL;
}
