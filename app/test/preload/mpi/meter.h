/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef METER_H
#define METER_H

/* Counting what this process's libraries send, write and read through dpdk0. */

#include <stdint.h>

/* The bytes since the last call. */
uint64_t meter_take(void);

#endif /* METER_H */
