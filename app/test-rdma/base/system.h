/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_SYSTEM_H
#define TESTRDMA_BASE_SYSTEM_H

/* What Linux says of the machine. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HUGEPAGES "/sys/kernel/mm/hugepages"

/* Read the rest of the first line that starts with @p key, without its spaces and colon. */
bool read_setting(const char *path, const char *key, char *text, size_t size);

/* Free bytes in the hugepages under a folder of sysfs. */
unsigned long long free_hugepage_bytes(const char *folder);

/* Memory that can be taken without swapping, hugepages included. */
uint64_t available_memory_bytes(void);

#endif /* TESTRDMA_BASE_SYSTEM_H */
