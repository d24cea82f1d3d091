/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_RX_H
#define ROCE_LINK_SOCKET_RX_H

/* Reads a station's socket on port 4791, and makes frames of what comes. */

#include "link/socket/ears.h"
#include "link/socket/group.h"

#define ROCE_RX_DATAGRAMS 16U

struct roce_socket_rx {
	struct roce_station *station;
	struct roce_group *group;
	struct roce_notice socket;
	bool is_quiet; /* The porter watches it, so that polls make no system call. */
	uint64_t heard_at_ns;
	uint32_t nb_dropped;
	struct roce_ears ears;
	bool is_ears_turn;
	uint16_t last_id;
	uint16_t nb_read, nb_opened; /* Of the messages. */
	struct roce_datagram datagram; /* The last one opened. */
	struct roce_rx_buffers *buffers;
};

/* Returns 0 or -errno. Close it either way. */
int roce_socket_rx_open(struct roce_socket_rx *rx, struct roce_station *station,
			struct roce_group *group);
void roce_socket_rx_close(struct roce_socket_rx *rx);

/* Before the first poll: wait a moment for the station's block to be steered to this socket. */
void roce_socket_rx_await_steering(struct roce_socket_rx *rx);

/* Returns how many packets it took. */
int roce_socket_rx_poll(struct roce_socket_rx *rx);

/* Are there packets that have been read, and not yet taken? */
static inline bool
roce_socket_rx_has_more(const struct roce_socket_rx *rx)
{
	return rx->datagram.length != 0 || rx->nb_opened != rx->nb_read;
}

#endif /* ROCE_LINK_SOCKET_RX_H */
