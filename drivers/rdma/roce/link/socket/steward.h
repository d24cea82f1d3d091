/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_STEWARD_H
#define ROCE_LINK_SOCKET_STEWARD_H

/*
 * Has the kernel give each packet to the socket of the station that owns its QP.
 *
 * All sockets on port 4791 are one group, with one filter that answers with a socket's index. The
 * kernel tells nobody those indexes, and changes one whenever a socket closes. So one device, the
 * steward, sends a probe to each index after every change. Each member reports which probes came
 * to its sockets, and the steward writes the filter from the reports. Until then packets may come
 * to the wrong socket, and are passed on. When the steward goes, another member takes its door.
 *
 * Two members do all this side by side, so that it goes on while a debugger has stopped one.
 */

#include "link/local/member.h"

#define ROCE_NB_STEWARDS 2

/* A member's socket that its porter reads. It gets requests, and what has no station's socket. */
#define ROCE_FRONT ROCE_MAX_STATIONS

/* An index is that of a probe, or one of these. */
#define ROCE_NO_SOCKET 0xffffU
#define ROCE_INDEX_GUESS 0x8000U /* With the one that it has if no other member ever came. */

struct roce_report {
	uint32_t nb_changes; /* Moves when the member wants new probes. */
	uint16_t indexes[ROCE_FRONT + 1]; /* By station. */
	uint16_t ports[ROCE_STEERED_PORTS];
	uint8_t block_owners[ROCE_NB_BLOCKS];
};

/* The porter's lock guards it. */
struct roce_steward {
	struct roce_door door;
	int front;
	void (*on_change)(struct roce_steward *steward); /* Members or sockets came or went. */
	struct roce_errand timer;
	unsigned int nb_rounds_due; /* Of probes. */
	uint32_t nb_sockets; /* At the last round. */
	LIST_HEAD(, roce_ward) wards;
};

/* Returns 0, -EADDRINUSE if another has the seat, or -errno. */
int roce_steward_open(struct roce_steward *steward, unsigned int seat, int list, int front,
		      void (*on_change)(struct roce_steward *steward));
/* Harmless for one that is zeroed, or has failed to open. */
void roce_steward_close(struct roce_steward *steward);

/*
 * A connection to send reports on, as roce_door_call(). A frame that is sent on it, and is shorter
 * than a report, comes back on every member's.
 */
int roce_steward_call(unsigned int seat);

/*
 * Send a probe to the socket with an index; or, with ROCE_INDEX_GUESS, to where packets for a block
 * go. Returns false if it cannot leave.
 */
bool roce_probe_send(int fd, uint16_t index, uint16_t block);
/* That index, if a datagram from this source is a probe; or else -1. */
int roce_probe_read(const struct rte_rdma_addr *source, const uint8_t *bytes, uint32_t length);

#endif /* ROCE_LINK_SOCKET_STEWARD_H */
