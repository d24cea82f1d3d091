/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_PARSE_H
#define TESTRDMA_BASE_PARSE_H

/* Values as people type them. Each function returns false if the text is not one. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether @p length characters are @p name, in any case and with '_' for '-'. */
bool is_spelling_of(const char *text, size_t length, const char *name);

/* 4096, 0x1000, 4k, 4KiB or 0.5M. Multiples are powers of 1024. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* Numbers and doubling ranges, such as 1,64-4k. Returns how many, or 0. */
unsigned int parse_sizes(const char *text, uint32_t max, uint32_t *sizes, unsigned int room);

/* 0.05 or 5%. */
bool parse_fraction(const char *text, double *value);

#define DURATION_EXAMPLES "a time of 1ms or more, such as 10, 0.5s, 200ms or 5min"

/* 1.5, 1.5s, 1500ms, 2min or 1h. */
bool parse_duration(const char *text, uint64_t *ns);

/* 500M, 2.5Gbps or 10Gbit/s. Multiples are powers of 1000, and there must be one. */
bool parse_rate(const char *text, uint64_t *kbps);

#endif /* TESTRDMA_BASE_PARSE_H */
