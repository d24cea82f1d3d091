/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_NUMBER_H
#define RDMA_NUMBER_H

/* Whole numbers as people type them. It needs only libc, so that any part can include it. */

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each form takes those before it too. Spaces may surround a number and precede its unit. */
enum number_form {
	NUMBER_PLAIN, /* 100 or 0x64. */
	NUMBER_SIZE, /* 4k, 4KB or 4KiB, which all mean 4096; likewise M and G. */
	NUMBER_FRACTIONAL_SIZE, /* 1.5k, if that is whole. */
};

#define NUMBER_MAX_SCALE 1000000000

static inline const char *
number_skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Read the ".5" of 1.5k, if there is one, as a fraction. */
static inline const char *
number_scan_decimals(const char *text, uint64_t *decimals, uint64_t *scale)
{
	if (text[0] != '.' || !isdigit((unsigned char)text[1]))
		return text;
	for (text++; isdigit((unsigned char)*text) && *scale < NUMBER_MAX_SCALE; text++) {
		*decimals = 10 * *decimals + (uint64_t)(*text - '0');
		*scale *= 10;
	}
	return text;
}

/* Read a unit, if there is one, as a power of two. */
static inline const char *
number_scan_unit(const char *text, unsigned int *shift)
{
	static const char multiples[] = {'k', 'm', 'g'};
	const char *multiple = memchr(multiples, tolower((unsigned char)*text), sizeof(multiples));

	if (multiple != NULL) {
		*shift = 10 * (unsigned int)(multiple - multiples + 1);
		text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
	}
	return tolower((unsigned char)*text) == 'b' ? text + 1 : text;
}

/* Read a number of up to @p max from the start of the text. Returns what follows it, or NULL. */
static inline const char *
number_scan(const char *text, enum number_form form, uint64_t max, uint64_t *value)
{
	const char *at = number_skip_spaces(text);
	const bool is_hex = strncasecmp(at, "0x", 2) == 0;
	uint64_t whole, decimals = 0, scale = 1;
	unsigned int shift = 0;
	char *end;

	if (!isdigit((unsigned char)*at))
		return NULL;
	errno = 0;
	whole = strtoull(at, &end, is_hex ? 16 : 10);
	if (errno != 0)
		return NULL;
	at = end;
	if (form == NUMBER_FRACTIONAL_SIZE && !is_hex)
		at = number_scan_decimals(at, &decimals, &scale);
	if (form != NUMBER_PLAIN)
		at = number_scan_unit(number_skip_spaces(at), &shift);
	/* 1.000 may mean a thousand. */
	if (whole > max >> shift || (decimals << shift) % scale != 0 || (scale > 1 && shift == 0))
		return NULL;
	*value = (whole << shift) + (decimals << shift) / scale;
	return *value <= max ? number_skip_spaces(at) : NULL;
}

/* Whether the whole text is a number from @p min to @p max. Only then is *value set. */
static inline bool
number_parse(const char *text, enum number_form form, uint64_t min, uint64_t max, uint64_t *value)
{
	uint64_t found;
	const char *rest = number_scan(text, form, max, &found);

	if (rest == NULL || *rest != '\0' || found < min)
		return false;
	*value = found;
	return true;
}

#endif /* RDMA_NUMBER_H */
