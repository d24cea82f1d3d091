/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_DEVARGS_H
#define RDMA_DEVARGS_H

/* Device arguments as people type them, so that every driver takes and refuses the same. */

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>
#include <rte_kvargs.h>

#include "../../lib/common/number.h"

/* Each takes the text at fault. The driver's valid keys follow the first two. */
#define DEVARGS_MALFORMED "%s: expected up to " RTE_STR(RTE_KVARGS_MAX) " KEY=VALUE pairs of "
#define DEVARGS_UNKNOWN "%s: unknown argument; the valid ones are "
/* The key, its value, and what would do. */
#define DEVARGS_EXPECTED "%s=%s: expected %s"

static inline char *
devargs_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/*
 * As rte_kvargs_parse(), but keys come in lower case and with '_' for '-', nothing has spaces
 * around it, and a missing value is empty. @p text may be NULL.
 */
static inline struct rte_kvargs *
devargs_split(const char *text)
{
	struct rte_kvargs *list = rte_kvargs_parse(text != NULL ? text : "", NULL);

	for (unsigned int i = 0; list != NULL && i < list->count; i++) {
		struct rte_kvargs_pair *pair = &list->pairs[i];

		pair->key = devargs_trim(pair->key);
		for (char *at = pair->key; *at != '\0'; at++)
			*at = *at == '-' ? '_' : (char)tolower((unsigned char)*at);
		pair->value =
			pair->value != NULL ? devargs_trim(pair->value) : strchr(pair->key, '\0');
	}
	return list;
}

enum devargs_kind {
	DEVARGS_NUMBER, /* 100 or 0x64. */
	DEVARGS_SIZE, /* Also 4k, 4KB and 4KiB, which all mean 4096. */
	DEVARGS_SWITCH, /* Also on, off, yes, no, true and false. */
};

static inline bool
devargs_read_switch(const char *text, uint32_t *number)
{
	static const char *const words[] = {"off", "on", "no", "yes", "false", "true"};

	for (uint32_t i = 0; i < RTE_DIM(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*number = i % 2;
			return true;
		}
	}
	return false;
}

static inline bool
devargs_read(const char *text, enum devargs_kind kind, uint32_t min, uint32_t max, uint32_t *number)
{
	uint64_t value;

	if (!number_parse(text, kind == DEVARGS_SIZE ? NUMBER_SIZE : NUMBER_PLAIN, min, max,
			  &value))
		return kind == DEVARGS_SWITCH && devargs_read_switch(text, number);
	*number = (uint32_t)value;
	return true;
}

#endif /* RDMA_DEVARGS_H */
