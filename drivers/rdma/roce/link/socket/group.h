/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_GROUP_H
#define ROCE_LINK_SOCKET_GROUP_H

/* A device's sockets on port 4791, as part of the group that all the user's devices form. */

#include "link/local/interface.h"
#include "link/socket/steward.h"
#include "link/socket/udp.h"

/* A connection to one of the stewards. */
struct roce_line {
	struct roce_errand errand;
	struct roce_group *group;
};

struct roce_group {
	struct roce_member *member;
	const struct roce_interface *interface;
	/* Stations write these two atomically. */
	uint16_t indexes[ROCE_FRONT + 1];
	uint32_t nb_changes;
	/* The porter's lock guards the rest. */
	uint16_t nb_sockets;
	uint16_t last_id;
	uint32_t nb_dropped;
	time_t doubted_at;
	struct roce_errand front;
	struct roce_errand changes; /* roce_member::changes */
	struct roce_line lines[ROCE_NB_STEWARDS];
	struct roce_steward steward; /* Open if this device is one. */
};

/* Returns 0, -EADDRINUSE if others have the port, or -errno. */
int roce_group_join(struct roce_group *group, struct roce_member *member,
		    const struct roce_interface *interface);
/* Harmless for one that is zeroed, or has failed to join. */
void roce_group_leave(struct roce_group *group);

/* Returns a station's socket, or -errno. */
int roce_group_add_socket(struct roce_group *group, unsigned int station);
/* After that has been closed. */
void roce_group_remove_socket(struct roce_group *group, unsigned int station);

/* As a station, or as the porter for ROCE_FRONT. Returns whether the datagram was a probe. */
bool roce_group_take_probe(struct roce_group *group, unsigned int station,
			   const struct roce_datagram *datagram);
/* Likewise: a packet for a QP has come to the wrong socket. */
void roce_group_doubt(struct roce_group *group);

/* As the porter: show a frame to every member. Returns 0 or -errno. */
int roce_group_broadcast(struct roce_group *group, const uint8_t *frame, uint32_t length);

/* front.c: the porter's errand. */
void roce_front_read(struct roce_errand *front);

#endif /* ROCE_LINK_SOCKET_GROUP_H */
