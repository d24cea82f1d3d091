/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading settings from /proc and /sys. */

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

bool
read_setting(const char *path, const char *key, char *text, size_t size)
{
	FILE *file = fopen(path, "r");
	char *line = NULL;
	size_t room = 0;
	bool found = false;

	if (file == NULL)
		return false;
	while (!found && getline(&line, &room, file) > 0)
		found = strncmp(line, key, strlen(key)) == 0;
	if (found) {
		const char *value = line + strlen(key) + strspn(line + strlen(key), " \t:");

		snprintf(text, size, "%.*s", (int)strcspn(value, "\n"), value);
	}
	free(line);
	fclose(file);
	return found;
}

unsigned long long
free_hugepage_bytes(const char *folder)
{
	unsigned long long bytes = 0;
	char pattern[PATH_MAX], count[32];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/hugepages-*kB/free_hugepages", folder);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *page_kb = strrchr(found.gl_pathv[i], '-') + 1;

		if (read_setting(found.gl_pathv[i], "", count, sizeof(count)))
			bytes += strtoull(count, NULL, 10) * strtoull(page_kb, NULL, 10) << 10;
	}
	globfree(&found);
	return bytes;
}

uint64_t
available_memory_bytes(void)
{
	char kib[32];

	if (!read_setting("/proc/meminfo", "MemAvailable", kib, sizeof(kib)))
		return UINT64_MAX;
	return (strtoull(kib, NULL, 10) << 10) + free_hugepage_bytes(HUGEPAGES);
}
