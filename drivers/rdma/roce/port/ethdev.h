/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_ETHDEV_H
#define ROCE_PORT_ETHDEV_H

/* Claiming an Ethernet port, setting it up, and giving it back; or watching a shared one. */

#include <rte_ethdev.h>

#include "port/chore.h"
#include "port/kind.h"
#include "roce_args.h"

#define ROCE_OUTBOX_SIZE 511U

struct roce_dev;
struct roce_worker;

/* A pair of the port's queues. One worker at a time uses it; see share.h. */
struct roce_port_queue {
	struct roce_worker *owner;
	struct rte_ring *outbox; /* Frames from workers that own no queue. */
	uint32_t nb_relayed; /* How many of those the port has taken. It wraps. */
	int interrupt_fd; /* An epoll descriptor for the receive interrupt, or -1. */
	uint16_t id;
} __rte_cache_aligned;

struct roce_port {
	struct rte_mempool *pool;
	uint64_t polling; /* The workers, by index, that share out the queues or were lent one. */
	uint16_t id;
	uint16_t nb_queues; /* 0 with no port, or a shared one. */
	uint32_t mtu; /* Of the link: the longest IP packet. */
	uint32_t nb_shortages; /* Moves when a worker finds no mbuf: all return their spares. */
	uint32_t nb_widenings;
	bool present; /* Found, and not closed by anyone since. */
	bool is_shared; /* The application runs it; see lend.c. */
	bool was_widened; /* It is promiscuous for those widenings alone. */
	bool link_up;
	bool tells_speed; /* For congestion control, as link_mbps= was not given. */
	bool steers; /* Until the port refuses a steering rule. */
	uint64_t owner_id;
	struct roce_port_kind kind;
	struct roce_chore link_check;
	struct roce_port_queue queues[ROCE_MAX_QUEUES];
};

/* Also sets the device's MAC address. Returns 0 or a negative errno, logged. */
int roce_port_open(struct roce_dev *dev, const struct roce_args *args);

/* Start raising link events, once the device is published. */
void roce_port_watch_link(struct roce_dev *dev);

/* Read the link now, and raise an event if it has changed. */
void roce_port_check_link(struct roce_dev *dev);

/* Receive frames for any MAC address until as many narrowings. One thread at a time. */
int roce_port_widen(struct roce_dev *dev);
void roce_port_narrow(struct roce_dev *dev);

void roce_port_close(struct roce_dev *dev);

/* The largest path MTU whose packets fit the link, with either IP version. */
uint32_t roce_port_path_mtu(const struct roce_port *port);

#endif /* ROCE_PORT_ETHDEV_H */
