/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_WAY_H
#define ROCE_RAW_WAY_H

#include "raw/shortcut.h"

struct roce_rss_entries;

/*
 * A worker's last shortcut, and where it leads. What it points to may have been freed, unless the
 * device's steering_version has been seen to equal `version` in the present poll.
 */
struct roce_way {
	struct roce_shortcut shortcut;
	const struct roce_rss_entries *entries; /* NULL if none is open. */
	uint64_t version;
};

#endif /* ROCE_RAW_WAY_H */
