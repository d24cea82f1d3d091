/* SPDX-License-Identifier: BSD-3-Clause */

/* Sizes, times, rates and fractions as people type them. */

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../../../lib/common/number.h"
#include "base/parse.h"

#define MAX_DURATION_S 1e8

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

bool
parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	return number_parse(text, NUMBER_FRACTIONAL_SIZE, min, max, value);
}

static const char *
scan_range(const char *text, uint64_t max, uint64_t *first, uint64_t *last)
{
	text = number_scan(text, NUMBER_FRACTIONAL_SIZE, max, first);
	if (text == NULL)
		return NULL;
	if (*text == '-' || *text == ':')
		return number_scan(text + 1, NUMBER_FRACTIONAL_SIZE, max, last);
	if (strncmp(text, "..", 2) == 0)
		return number_scan(text + 2, NUMBER_FRACTIONAL_SIZE, max, last);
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

	seconds *= factor_of(number_skip_spaces(unit), units);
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
	const char *unit = number_skip_spaces(end);

	/* MB/s and MBps are bytes. */
	if (unit[0] == '\0' || (unit[1] == 'B' && tolower((unsigned char)unit[2]) != 'i'))
		return false;
	rate *= factor_of((const char[]){unit[0], '\0'}, multiples) * factor_of(unit + 1, bits);
	if (!(rate >= 1 && rate <= UINT32_MAX))
		return false;
	*kbps = (uint64_t)(rate + 0.5);
	return true;
}
