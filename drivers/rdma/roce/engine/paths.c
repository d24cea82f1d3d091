/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds the path that a QP shares with the worker's other QPs to its peer. */

#include <search.h>
#include <stdlib.h>

#include "engine/paths.h"

/* Another class of traffic has queues of its own, and so has each process of this host. */
struct key {
	struct rte_rdma_addr dest;
	uint16_t block;
	uint8_t link;
	uint8_t gid_index;
	uint8_t traffic_class;
	uint8_t priority;
};

struct known_path {
	struct key key;
	uint32_t nb_users;
	struct roce_path path;
};

static int
compare(const void *key, const void *other)
{
	return memcmp(key, other, sizeof(struct key));
}

/* DPDK's heap is closed to a worker, as a thread that holds it may be waiting for this poll. */
struct roce_path *
roce_paths_join(struct roce_paths *paths, const struct rte_rdma_path *way,
		const struct roce_route *route)
{
	const struct key key = {
		.dest = way->dest,
		.block = route->link == ROCE_LINK_SHM ? route->block : 0,
		.link = route->link,
		.gid_index = route->gid_index,
		.traffic_class = way->traffic_class,
		.priority = way->priority,
	};
	struct known_path **found = tfind(&key, &paths->tree, compare);
	struct known_path *known = found != NULL ? *found : malloc(sizeof(*known));

	if (known == NULL)
		return NULL;
	if (found == NULL) {
		*known = (struct known_path){.key = key};
		roce_path_init(&known->path, route->link != ROCE_LINK_NETWORK);
		if (tsearch(known, &paths->tree, compare) == NULL) {
			free(known);
			return NULL;
		}
	}
	known->nb_users++;
	return &known->path;
}

void
roce_paths_leave(struct roce_paths *paths, struct roce_path *path)
{
	struct known_path *known = container_of(path, struct known_path, path);

	if (--known->nb_users != 0)
		return;
	tdelete(known, &paths->tree, compare);
	free(known);
}
