/* SPDX-License-Identifier: BSD-3-Clause */

/* Sorting a device's drop counters by what they mean to a peer. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "device/drops.h"

#define MAX_XSTATS 256

/* Any link has other traffic, and --loss is the user's own doing. */
static const char *const harmless[] = {"drop_not_roce", "drop_not_for_us", "drop_bad_control",
				       "drop_injected", NULL};
static const char *const mendable[] = {"drop_out_of_sequence", "drop_no_receive", "rx_duplicates",
				       NULL};
static const char *const other_reasons[] = {"mtu_mismatches", "rx_duplicates", NULL};
/* A probe draws one frame in answer. */
static const char *const idle_frames[] = {"rx_duplicates", "neighbour_probes", "neighbour_replies",
					  "echo_replies", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

static uint64_t
value_in(const struct drops *drops, const char *name)
{
	for (unsigned int i = 0; drops != NULL && i < drops->count; i++)
		if (strcmp(drops->reasons[i].name, name) == 0)
			return drops->reasons[i].value;
	return 0;
}

uint64_t
device_counter(int16_t dev_id, const char *name)
{
	struct rte_rdma_xstat xstats[MAX_XSTATS];
	int count = RTE_MIN(rte_rdma_xstats_get(dev_id, xstats, MAX_XSTATS), MAX_XSTATS);

	for (int i = 0; i < count; i++)
		if (strcmp(xstats[i].name, name) == 0)
			return xstats[i].value;
	return 0;
}

struct drops
drops_since(int16_t dev_id, const struct drops *before)
{
	struct rte_rdma_xstat xstats[MAX_XSTATS];
	int count = RTE_MIN(rte_rdma_xstats_get(dev_id, xstats, MAX_XSTATS), MAX_XSTATS);
	struct drops drops = {0};

	for (int i = 0; i < count && drops.count < MAX_DROP_REASONS; i++) {
		struct rte_rdma_xstat xstat = xstats[i];

		if (is_among(xstat.name, idle_frames))
			drops.nb_idle_frames += xstat.value;
		xstat.value -= value_in(before, xstat.name);
		if (xstat.value != 0 && (strncmp(xstat.name, "drop_", strlen("drop_")) == 0 ||
					 is_among(xstat.name, other_reasons)))
			drops.reasons[drops.count++] = xstat;
	}
	drops.nb_idle_frames -= before != NULL ? before->nb_idle_frames : 0;
	return drops;
}

bool
drops_lose_data(const struct drops *drops, bool are_mended)
{
	for (unsigned int i = 0; i < drops->count; i++) {
		const char *name = drops->reasons[i].name;

		if (!is_among(name, harmless) && !(are_mended && is_among(name, mendable)))
			return true;
	}
	return false;
}

const char *
drops_format(const struct drops *drops, bool json, char text[DROPS_TEXT_SIZE])
{
	text[0] = '\0';
	for (unsigned int i = 0; i < drops->count; i++) {
		size_t used = strlen(text);

		snprintf(text + used, DROPS_TEXT_SIZE - used,
			 json ? "%s\"%s\": %" PRIu64 : "%s%s %" PRIu64, i == 0 ? "" : ", ",
			 drops->reasons[i].name, drops->reasons[i].value);
	}
	return text;
}
