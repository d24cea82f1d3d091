/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_SOCKET_H
#define ROCE_LINK_SOCKET_SOCKET_H

/* The link on the kernel's UDP sockets, which does the routes and the neighbours. */

#include "link/socket/group.h"

/* Its medium is a struct roce_group. It needs the shared-memory link beside it. */
extern const struct roce_link_ops roce_socket_ops;

/* As the station: get a group's datagrams, until as many leaves. Returns 0 or -errno. */
int roce_socket_join(struct roce_link *link, const struct rte_rdma_addr *group);
void roce_socket_leave(struct roce_link *link, const struct rte_rdma_addr *group);

#endif /* ROCE_LINK_SOCKET_SOCKET_H */
