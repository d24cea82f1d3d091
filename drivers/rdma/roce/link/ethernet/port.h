/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_PORT_H
#define ROCE_LINK_ETHERNET_PORT_H

/* Claiming an Ethernet port, setting it up, and giving it back; or watching a shared one. */

#include <rte_ethdev.h>

#include <rte_rdmadev_pmd.h>

#include "link/ethernet/chore.h"
#include "link/ethernet/kind.h"
#include "link/station.h"

#define ROCE_OUTBOX_SIZE 511U
#define ROCE_MAX_QUEUES 64U
#define ROCE_MAX_LINK_MTU 9600U
#define ROCE_MAX_MBPS 4000000U /* Rates are kept as 32 bits of kbit/s. */

/* From the device arguments. Zero stands for a default that depends on the port. */
struct roce_port_conf {
	char port[RTE_ETH_NAME_MAX_LEN];
	uint32_t mtu;
	uint32_t nb_queues;
	uint32_t nb_mbufs;
	uint32_t neighbour_ms;
	uint32_t shared;
	uint32_t answers;
};

/* A pair of the port's queues. One station at a time uses it; see share.h. */
struct roce_port_queue {
	struct roce_station *owner;
	struct rte_ring *outbox; /* Frames from stations that own no queue. */
	uint32_t nb_relayed; /* How many of those the port has taken. It wraps. */
	int interrupt_fd; /* An epoll descriptor for the receive interrupt, or -1. */
	uint16_t id;
} __rte_cache_aligned;

struct roce_port {
	struct roce_host *host;
	uint64_t neighbour_ns; /* How long a MAC address is trusted. */
	uint64_t polling; /* The stations, by index, that share out the queues or were lent one. */
	uint16_t id;
	uint16_t nb_queues; /* 0 with no port, or a shared one. */
	uint32_t nb_widenings;
	bool present; /* Found, and not closed by anyone since. */
	bool is_shared; /* The application runs it, and lends us queues. */
	bool answers; /* To ARP, solicitations and echo. */
	bool was_widened; /* It is promiscuous for those widenings alone. */
	bool steers; /* Until the port refuses a steering rule. */
	uint64_t owner_id;
	struct roce_port_kind kind;
	struct roce_chore link_check;
	struct roce_port_queue queues[ROCE_MAX_QUEUES];
};

/* Also sets the host's pool, MTU, socket and, if it has none, MAC address. Returns 0 or a negative
 * errno, logged. */
int roce_port_open(struct roce_port *port, struct roce_host *host,
		   const struct roce_port_conf *conf);

/* Start raising link events, once the device is published. */
void roce_port_watch_link(struct roce_port *port);

/* Read the link now, and raise an event if it has changed. */
void roce_port_check_link(struct roce_port *port);

/* Receive frames for any MAC address until as many narrowings. One thread at a time. */
int roce_port_widen(struct roce_port *port);
void roce_port_narrow(struct roce_port *port);

void roce_port_close(struct roce_port *port);

#endif /* ROCE_LINK_ETHERNET_PORT_H */
