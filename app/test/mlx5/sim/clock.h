/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_CLOCK_H
#define SIM_CLOCK_H

/* The NIC's free-running counter. */

#include <stdint.h>

#define CLOCK_KHZ 156250
#define CLOCK_MASK INT64_MAX
#define CLOCK_REGISTER 0x40 /* In its page. */

uint64_t clock_ticks(void);

/* Gives a descriptor of the register's page. Returns 0 or an errno. */
int clock_mmap(int *fd);

#endif /* SIM_CLOCK_H */
