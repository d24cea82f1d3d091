/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_PATHS_H
#define ROCE_ENGINE_PATHS_H

/* A worker's paths, by where they lead. Each lasts as long as a QP has it. */

#include "link/address.h"
#include "path/path.h"

/* Zeroed, it has none. */
struct roce_paths {
	void *tree;
};

/* The path that a route made from `way` takes. Returns NULL if there is no memory. */
struct roce_path *roce_paths_join(struct roce_paths *paths, const struct rte_rdma_path *way,
				  const struct roce_route *route);
void roce_paths_leave(struct roce_paths *paths, struct roce_path *path);

#endif /* ROCE_ENGINE_PATHS_H */
