/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_PORT_H
#define VERBS_PORT_H

/* A port's GIDs as the kernel has them, and the network interfaces that they belong to. */

#include <stdbool.h>

#include <infiniband/verbs.h>

struct verbs_port_gids {
	struct ibv_gid_entry *entries; /* The caller frees it. */
	size_t count;
};

/* Returns 0, or a positive errno and no entries. */
int verbs_port_gids_read(struct ibv_context *context, uint8_t port, struct verbs_port_gids *gids);

bool verbs_port_has_interface(const struct verbs_port_gids *gids, unsigned int ifindex);

#endif /* VERBS_PORT_H */
