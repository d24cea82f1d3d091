/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_SENDER_H
#define ROCE_LINK_SOCKET_SENDER_H

/* A station's socket for sending, and what the kernel and the network have to say of its packets.
 */

#include "link/local/interface.h"
#include "link/socket/udp.h"

struct roce_sender {
	struct roce_notice socket;
	uint16_t port;
	bool segments; /* The kernel cuts messages into packets. */
	bool is_ipv6;
	/* What the kernel held when the socket was last found to be full. */
	int held_bytes;
	uint64_t held_since_ns;
	/* The last error. */
	int error;
	uint64_t error_at_ns;
	struct rte_rdma_addr error_peer;
};

/* Returns 0 or -errno. roce_notice_close() closes it either way. */
int roce_sender_open(struct roce_sender *sender, struct roce_porter *porter,
		     struct roce_station *station, bool is_ipv6);

/* A send has met EAGAIN or ENOBUFS. Returns whether there is room to wait for. */
bool roce_sender_awaits_room(struct roce_sender *sender, int error);

/* Read what has come back, once the notice is due. Returns the work done. */
int roce_sender_listen(struct roce_sender *sender);

/* A packet that starts with these bytes has met with an errno. */
void roce_sender_take_error(struct roce_sender *sender, const union roce_endpoint *dest,
			    const uint8_t *bth, uint32_t length, int error);

/* As in roce_link_ops. */
unsigned int roce_sender_faults(const struct roce_sender *sender, const struct roce_route *route);

#endif /* ROCE_LINK_SOCKET_SENDER_H */
