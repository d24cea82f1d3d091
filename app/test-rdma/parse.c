/* SPDX-License-Identifier: BSD-3-Clause */

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "parse.h"

#define MAX_DURATION_S 1e8
#define MAX_DECIMALS_SCALE 1000000000

struct unit {
	const char *name;
	double factor;
};

bool
is_spelling_of(const char *text, size_t length, const char *name)
{
	for (size_t i = 0; i < length; i++)
		if (name[i] == '\0' ||
		    (text[i] == '_' ? '-' : tolower((unsigned char)text[i])) != name[i])
			return false;
	return name[length] == '\0';
}

static const char *
skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* Read the ".5" of 1.5k, if there is one, as a fraction. */
static const char *
scan_decimals(const char *text, uint64_t *decimals, uint64_t *scale)
{
	*decimals = 0;
	*scale = 1;
	if (text[0] != '.' || !isdigit((unsigned char)text[1]))
		return text;
	for (text++; isdigit((unsigned char)*text) && *scale < MAX_DECIMALS_SCALE; text++) {
		*decimals = 10 * *decimals + (uint64_t)(*text - '0');
		*scale *= 10;
	}
	return text;
}

/* Read a number from the start of the text. Returns what follows it, or NULL. */
static const char *
scan_number(const char *text, uint64_t max, uint64_t *value)
{
	static const char multiples[] = {'k', 'm', 'g'};
	bool is_hex = strncasecmp(skip_spaces(text), "0x", 2) == 0;
	uint64_t decimals = 0, scale = 1;
	unsigned int shift = 0;
	char *end;

	if (!isdigit((unsigned char)*skip_spaces(text)))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, is_hex ? 16 : 10);
	if (errno != 0)
		return NULL;

	const char *rest = skip_spaces(is_hex ? end : scan_decimals(end, &decimals, &scale));
	const char *multiple = memchr(multiples, tolower((unsigned char)*rest), sizeof(multiples));

	if (multiple != NULL) {
		shift = 10 * (unsigned int)(multiple - multiples + 1);
		rest += tolower((unsigned char)rest[1]) == 'i' ? 2 : 1;
	}
	if (tolower((unsigned char)*rest) == 'b')
		rest++;
	/* 1.000 may mean a thousand. */
	if (*value > max >> shift || (decimals << shift) % scale != 0 || (scale > 1 && shift == 0))
		return NULL;
	*value = (*value << shift) + (decimals << shift) / scale;
	return *value <= max ? skip_spaces(rest) : NULL;
}

bool
parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	const char *rest = scan_number(text, max, value);

	return rest != NULL && *rest == '\0' && *value >= min;
}

static const char *
scan_range(const char *text, uint64_t max, uint64_t *first, uint64_t *last)
{
	text = scan_number(text, max, first);
	if (text == NULL)
		return NULL;
	if (*text == '-' || *text == ':')
		return scan_number(text + 1, max, last);
	if (strncmp(text, "..", 2) == 0)
		return scan_number(text + 2, max, last);
	*last = *first;
	return text;
}

unsigned int
parse_sizes(const char *text, uint32_t max, uint32_t *sizes, unsigned int room)
{
	unsigned int count = 0;

	do {
		uint64_t size, last;

		text = scan_range(text, max, &size, &last);
		if (text == NULL || size > last || (*text != ',' && *text != '\0'))
			return 0;
		for (; size < last && count < room; size = size == 0 ? 1 : 2 * size)
			sizes[count++] = (uint32_t)size;
		if (count == room)
			return 0;
		sizes[count++] = (uint32_t)last;
	} while (*text++ == ',');
	return count;
}

bool
parse_fraction(const char *text, double *value)
{
	char *rest;

	*value = strtod(text, &rest);
	if (rest == text)
		return false;
	if (*rest == '%') {
		*value /= 100;
		rest++;
	}
	return *rest == '\0' && *value >= 0 && *value <= 1;
}

/* Returns 0 for a name that is not in the list, which ends with an empty entry. */
static double
factor_of(const char *name, const struct unit *units)
{
	while (units->name != NULL && strcasecmp(name, units->name) != 0)
		units++;
	return units->factor;
}

bool
parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},	  {"sec", 1},
					    {"m", 60}, {"min", 60},  {"h", 3600}, {NULL, 0}};
	char *unit;
	double seconds = strtod(text, &unit);

	seconds *= factor_of(skip_spaces(unit), units);
	if (!(seconds >= 1e-3 && seconds <= MAX_DURATION_S))
		return false;
	*ns = (uint64_t)(seconds * 1e9);
	return true;
}

bool
parse_rate(const char *text, uint64_t *kbps)
{
	static const struct unit multiples[] = {{"k", 1}, {"m", 1e3}, {"g", 1e6}, {NULL, 0}};
	static const struct unit bits[] = {{"", 1},    {"b", 1},     {"bps", 1}, {"b/s", 1},
					   {"bit", 1}, {"bit/s", 1}, {NULL, 0}};
	char *end;
	double rate = strtod(text, &end);
	const char *unit = skip_spaces(end);

	/* MB/s and MBps are bytes. */
	if (unit[0] == '\0' || (unit[1] == 'B' && tolower((unsigned char)unit[2]) != 'i'))
		return false;
	rate *= factor_of((const char[]){unit[0], '\0'}, multiples) * factor_of(unit + 1, bits);
	if (!(rate >= 1 && rate <= UINT32_MAX))
		return false;
	*kbps = (uint64_t)(rate + 0.5);
	return true;
}
