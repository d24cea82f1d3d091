/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_PORT_H
#define ROCE_LINK_ETHERNET_PORT_H

/* Claiming an Ethernet port, setting it up, and giving it back; or watching a shared one. */

#include <semaphore.h>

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
	uint32_t nb_rx_descriptors;
	uint32_t nb_tx_descriptors;
	uint32_t neighbour_ms;
	uint32_t link_wait_ms;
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
	bool is_armed; /* Its interrupt is enabled, perhaps by an earlier owner. */
} __rte_cache_aligned;

/* The flow rules of a port; see steering.h. */
struct roce_port_rules {
	LIST_HEAD(, roce_steering_rules) of_qps;
	struct rte_flow *detour[4]; /* What leads into `group`, and out of it. */
	uint32_t group;
	bool has_worked;
	bool is_refused;
};

/* The thread that takes a NIC through a reset or a removal. */
struct roce_port_medic {
	struct rte_rdma_dev *dev; /* NULL while there is no thread. */
	LIST_ENTRY(roce_port_medic) link;
	pthread_t thread;
	sem_t bell;
	char device_name[RTE_DEV_NAME_MAX_LEN]; /* Of the port, on its bus. */
	uint32_t calls; /* A bit for each kind that it has yet to answer. */
	bool port_is_recovering; /* By itself. It takes no control calls meanwhile. */
	bool has_monitor; /* It is among the users of EAL's monitor of devices. */
};

struct roce_port {
	struct roce_host *host;
	uint64_t neighbour_ns; /* How long a MAC address is trusted. */
	uint64_t polling; /* The stations, by index, that share out the queues or were lent one. */
	uint16_t id;
	uint16_t nb_queues; /* 0 with no port, or a shared one. */
	uint32_t nb_widenings;
	bool present; /* Stations may use it: it is attached, and not being reset. */
	bool is_attached; /* Found, and not closed or removed by anyone since. */
	bool holds_traffic; /* Its link is expected, so routes wait and use up no retries. */
	bool is_shared; /* The application runs it, and lends us queues. */
	bool answers; /* To ARP, solicitations and echo. */
	bool was_widened; /* It is promiscuous for those widenings alone. */
	bool has_added_mac;
	bool lists_groups; /* It has no mode in which it passes all multicast. */
	bool wants_drops_read;
	uint8_t nb_rounds_dropping; /* Of link_check, for which its last drops still count. */
	uint16_t nb_rx_descriptors, nb_tx_descriptors;
	uint32_t link_wait_ms;
	uint64_t hold_ends_tsc;
	uint64_t owner_id;
	uint64_t nb_overruns_checked;
	struct {
		uint64_t missed, errors, no_mbuf;
	} counted; /* The port's own counters, as last read. */
	pthread_mutex_t lock; /* Ethdev takes one control call at a time. Never as a station. */
	struct roce_port_rules rules;
	struct roce_port_medic medic;
	struct roce_port_kind kind;
	struct roce_chore link_check;
	struct roce_port_queue queues[ROCE_MAX_QUEUES];
};

/* Also sets the host's pool, MTU, socket and, if it has none, MAC address. Returns 0 or a negative
 * errno, logged. */
int roce_port_open(struct roce_port *port, struct roce_host *host,
		   const struct roce_port_conf *conf);

/* Once the device is published: raise link events, and see to resets and removal. */
void roce_port_watch(struct roce_port *port, struct rte_rdma_dev *dev);

/* Read the link now, and raise an event if it has changed. */
void roce_port_check_link(struct roce_port *port);

/* On a control thread: add what the port itself has dropped to the host's counters. */
void roce_port_count_drops(struct roce_port *port);

/* As a station, at a timeout: have that done soon. */
static inline void
roce_port_suspect_drops(struct roce_port *port)
{
	__atomic_store_n(&port->wants_drops_read, true, __ATOMIC_RELAXED);
}

/* Whether it has then been found to miss frames. */
static inline bool
roce_port_is_overrun(const struct roce_port *port)
{
	return __atomic_load_n(&port->nb_rounds_dropping, __ATOMIC_RELAXED) != 0;
}

/*
 * Receive frames for any MAC address until as many narrowings. A port that cannot is an error only
 * if that `is_needed`.
 */
int roce_port_widen(struct roce_port *port, bool is_needed);
void roce_port_narrow(struct roce_port *port);

/* The host's addresses or groups have changed. */
void roce_port_follow_addresses(struct roce_port *port);

/* Returns 0 if the pool can fill that queue of a shared port too, or a negative errno, logged. */
int roce_port_check_loan(struct roce_port *port, uint16_t queue_id);

void roce_port_close(struct roce_port *port);

#endif /* ROCE_LINK_ETHERNET_PORT_H */
