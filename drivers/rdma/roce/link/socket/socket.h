/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_SOCKET_H
#define ROCE_LINK_SOCKET_SOCKET_H

/* The link on the kernel's UDP sockets, which does the routes and the neighbours. */

#include "link/socket/group.h"

/* Its medium is a struct roce_group. It needs the shared-memory link beside it. */
extern const struct roce_link_ops roce_socket_ops;

#endif /* ROCE_LINK_SOCKET_SOCKET_H */
