/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LINK_H
#define ROCE_LINK_LINK_H

/*
 * What carries packets. A link moves bursts to and from routes, and a route says which link it
 * takes. Each thread that serves the device has a station, with its own end of every link.
 */

#include <sys/queue.h>

#include <rte_mbuf.h>

#include "link/address.h"
#include "wire/burst.h"
#include "wire/owner.h"

struct roce_station;

struct roce_link {
	const struct roce_link_ops *ops;
	struct roce_station *station;
};

/* How a frame came. */
struct roce_origin {
	uint8_t link; /* enum roce_link_id */
	bool is_copy; /* Another station has dealt with it, and shows it to all. */
	bool is_intact; /* The link answers for its ICRC. */
	bool is_new; /* In an inbox: no station has counted or captured it yet. */
};

/* Packets of one flow that came with no frame, and are alike up to their PSNs. */
struct roce_bare_burst {
	const struct roce_prefix *prefix;
	const uint8_t *first; /* The sender can still change these bytes. */
	uint32_t length; /* Of each, from its BTH to its pad. */
	uint32_t stride;
	uint16_t count;
};

/* Word that a packet has not reached its peer. */
struct roce_refusal {
	struct rte_rdma_addr peer;
	uint32_t qp_num; /* The peer's. */
	uint32_t id; /* With QP1, our communication ID. */
	int32_t status; /* A negative errno. -ECONNREFUSED proves that nobody is there. */
	uint16_t reason; /* As in a REJ, or 0. */
	bool is_from_kernel; /* Then -ECONNREFUSED says that no process there has RoCE's port. */
};

enum roce_route_state {
	ROCE_ROUTE_READY,
	ROCE_ROUTE_PENDING, /* The next hop is being resolved. */
	ROCE_ROUTE_OVERDUE, /* Likewise, for longer than a live host needs. */
	ROCE_ROUTE_NO_NEIGHBOUR, /* It did not answer. */
	ROCE_ROUTE_NO_ADDRESS, /* The local address has been removed. */
};

static inline bool
roce_route_state_waits(enum roce_route_state state)
{
	return state == ROCE_ROUTE_PENDING || state == ROCE_ROUTE_OVERDUE;
}

/* Something that waits for the state of a route to change. LIST_REMOVE() ends that. */
struct roce_waiter {
	LIST_ENTRY(roce_waiter) link;
	/* It no longer waits, and should look at its route again. It must not do that here. */
	void (*wake)(struct roce_waiter *waiter);
};

/* What is seen to stand in the way of a route. */
enum roce_link_fault {
	ROCE_FAULT_LINK_DOWN = 1 << 0,
	ROCE_FAULT_STALLED = 1 << 1,
	ROCE_FAULT_NEXT_HOP_SILENT = 1 << 2,
	ROCE_FAULT_REFUSED = 1 << 3, /* Nobody is there to take the packets. */
	/* Bits 4 to 7 are the engine's. */
	ROCE_FAULT_PORT_OVERRUN = 1 << 8, /* Our own port has lately missed frames. */
};

/* How a station may sleep, from the most restful on. */
enum roce_rest {
	ROCE_REST_FREE, /* Nothing depends on it. */
	ROCE_REST_ON_DESCRIPTORS, /* Those that the link has had watched. */
	ROCE_REST_ON_TIMER, /* Nothing announces what it waits for. */
	ROCE_REST_NOT_YET,
};

/* These run on the station's thread. Those marked as optional may be NULL. */
struct roce_link_ops {
	size_t size; /* Of a station's end, which starts with struct roce_link. */
	/*
	 * Optional, and on any thread: set up a zeroed end. `medium` is what all ends share.
	 * Returns 0 or -errno.
	 */
	int (*attach)(struct roce_link *link, void *medium);
	/* Optional: the station's settings have changed. */
	void (*renew)(struct roce_link *link);
	/* Give up all that the end holds. */
	void (*detach)(struct roce_link *link);

	/*
	 * Optional: fill in what the route's frames need, or start to find it out. The waiter, if
	 * not NULL, is enlisted if the state is one that waits.
	 */
	enum roce_route_state (*resolve)(struct roce_link *link, struct roce_route *route,
					 struct roce_waiter *waiter);
	/* Optional: the peer has gone silent, so check the route, while still using it. */
	void (*doubt)(struct roce_link *link, const struct roce_route *route);
	/* Optional: enum roce_link_fault bits. A stall counts once it has lasted `patience_ns`. */
	unsigned int (*faults)(struct roce_link *link, const struct roce_route *route,
			       uint64_t patience_ns);

	/* How many packets, up to a burst, send() would take. Urgent ones may use a reserve. */
	uint16_t (*room)(struct roce_link *link, const struct roce_route *route, bool is_urgent);
	/*
	 * Optional, where one route may have room while another has none: room() has returned 0, so
	 * wake the waiter when it is worth asking again.
	 */
	void (*await_room)(struct roce_link *link, const struct roce_route *route,
			   struct roce_waiter *waiter);
	/* Queue packets that there is room for. Their payloads are not used afterwards. */
	void (*send)(struct roce_link *link, const struct roce_route *route,
		     const struct roce_packet *packets, uint16_t count);
	/* Keep packets for a route that is overdue, to send if it resolves. Returns those lost. */
	uint16_t (*defer)(struct roce_link *link, const struct roce_route *route,
			  const struct roce_packet *packets, uint16_t count);
	/*
	 * Optional: send a packet to the owner of a CM port, where that is not as any other packet.
	 * Returns 0, -ECONNREFUSED if it has none, or -errno.
	 */
	int (*post)(struct roce_link *link, const struct roce_route *route, struct roce_owner port,
		    const struct roce_packet *packet);

	/* Begin a poll: give what has come to roce_host_hooks::take. Returns the work done. */
	int (*receive)(struct roce_link *link, bool will_send);
	/* A frame that it has brought is no RoCE for our MAC address. The mbuf stays the caller's.
	 */
	void (*take_other)(struct roce_link *link, struct roce_origin origin,
			   const struct rte_mbuf *mbuf, const struct roce_frame *frame,
			   enum roce_frame_kind kind);
	/* Optional: end a poll, and push out what is queued. Returns the work done. */
	int (*flush)(struct roce_link *link);

	/* No poll may follow for a long time. */
	void (*pause)(struct roce_link *link);
	/* Get ready for a sleep, which the next receive() ends. */
	enum roce_rest (*rest)(struct roce_link *link);
};

/* link/loop.c: from a device to itself. */
extern const struct roce_link_ops roce_loop_ops;

#endif /* ROCE_LINK_LINK_H */
