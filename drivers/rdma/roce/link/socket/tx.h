/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_TX_H
#define ROCE_LINK_SOCKET_TX_H

/* Gathers the packets of a poll into few messages, which the kernel cuts up again. */

#include "link/socket/black_hole.h"
#include "link/socket/sender.h"

#define ROCE_TX_MESSAGES 128U

struct roce_socket_tx {
	struct roce_station *station;
	const struct roce_interface *interface;
	struct roce_sender senders[2]; /* For IPv4 and IPv6. */
	uint32_t length; /* Of the bytes in use. */
	uint16_t nb_messages, nb_sent;
	uint64_t blocked_at_ns; /* Since when the kernel has taken nothing, or 0. */
	struct roce_tx_buffers *buffers;
	struct roce_black_holes black_holes;
};

/* Returns 0 or -errno. Close it either way. */
int roce_socket_tx_open(struct roce_socket_tx *tx, struct roce_station *station,
			struct roce_porter *porter, const struct roce_interface *interface);
void roce_socket_tx_close(struct roce_socket_tx *tx);

/* As in roce_link_ops. */
uint16_t roce_socket_tx_room(const struct roce_socket_tx *tx, bool is_urgent);
void roce_socket_tx_send(struct roce_socket_tx *tx, const struct roce_route *route,
			 const struct roce_packet *packets, uint16_t count);
int roce_socket_tx_flush(struct roce_socket_tx *tx);

#endif /* ROCE_LINK_SOCKET_TX_H */
