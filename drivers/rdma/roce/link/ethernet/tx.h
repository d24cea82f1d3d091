/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_TX_H
#define ROCE_LINK_ETHERNET_TX_H

/* A station's frames on their way to the port. */

#include "link/ethernet/share.h"

#define ROCE_TX_QUEUE (4 * ROCE_BURST) /* Data fills half; the rest is for urgent frames. */

struct roce_tx {
	struct roce_share *share;
	uint16_t nb_frames;
	bool is_full; /* Somebody has found no room in this poll, and is next in line. */
	uint32_t relayed_seen; /* Of roce_port_queue::nb_relayed. */
	uint32_t pulse_seen; /* That of the queue's owner, when it became blocked. */
	uint64_t blocked_at_ns; /* Since when the port has taken nothing, or 0. */
	struct rte_mbuf *frames[ROCE_TX_QUEUE];
};

/* As roce_link_ops::room and ::send. */
uint16_t roce_tx_room(struct roce_tx *tx, bool is_urgent);
void roce_tx_send(struct roce_tx *tx, const struct roce_route *route,
		  const struct roce_packet *packets, uint16_t count);

/* For other protocols: where to write a frame of up to the link's MTU, or NULL, counted. */
uint8_t *roce_tx_frame_begin(struct roce_tx *tx);
void roce_tx_frame_end(struct roce_tx *tx, uint32_t length);

/* Hand the port what it takes, other stations' frames too. Returns how many. */
int roce_tx_flush(struct roce_tx *tx);

/* Count the frames that wait as lost, and free them. */
void roce_tx_drop_all(struct roce_tx *tx);

#endif /* ROCE_LINK_ETHERNET_TX_H */
