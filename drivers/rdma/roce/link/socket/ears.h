/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_EARS_H
#define ROCE_LINK_SOCKET_EARS_H

/*
 * A station's sockets for multicast, one bound to each group. Its socket for all the rest would not
 * do: Linux may pass a group's datagram through the filter that steers among those.
 */

#include "link/station.h"

struct roce_ear {
	LIST_ENTRY(roce_ear) link;
	struct rte_rdma_addr group;
	int fd;
	uint32_t nb_joins;
	uint32_t nb_dropped; /* As last heard from the kernel. */
};

struct roce_ears {
	struct roce_station *station;
	LIST_HEAD(, roce_ear) all;
	int list; /* An epoll descriptor, while there are any. */
	struct roce_ear *in_use; /* The last that was found ready, until it closes; or NULL. */
};

/* As roce_socket_join() and roce_socket_leave(). */
int roce_ears_join(struct roce_ears *ears, const struct rte_rdma_addr *group, uint32_t interface);
void roce_ears_leave(struct roce_ears *ears, const struct rte_rdma_addr *group);
void roce_ears_close(struct roce_ears *ears);

/* There are some. Returns one that has datagrams, or NULL. They take turns. */
struct roce_ear *roce_ears_find_ready(struct roce_ears *ears);

#endif /* ROCE_LINK_SOCKET_EARS_H */
