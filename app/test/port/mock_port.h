/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_MOCK_PORT_H
#define TEST_PORT_MOCK_PORT_H

/*
 * An Ethernet port with what a NIC has and net_ring lacks: interrupts, a link, flow rules, limits
 * and failures. The test is at the other end of its rings, or a second port is; see mock_cable.c.
 */

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mock_hold;
struct rte_eth_dev;
struct rte_mbuf;
struct rte_mempool;
struct rte_ring;

#define MOCK_NAME "net_mock0"
#define MOCK_MAX_QUEUES 4
#define MOCK_MAX_RULES 16
#define MOCK_MAX_ADDRESSES 8

enum mock_step {
	MOCK_NO_STEP,
	MOCK_CONFIGURE,
	MOCK_RX_SETUP,
	MOCK_TX_SETUP,
	MOCK_START,
};

struct mock_conf {
	bool rx_interrupts;
	bool starts_only_without_interrupts; /* As a NIC under uio_pci_generic. */
	bool link_down;
	bool frees_late; /* See mock_hold.h. */
	uint16_t max_rules; /* Further flow rules are refused. */
	uint16_t max_mtu; /* 0 for 9000. */
	enum mock_step fails_at;

	/* The habits of particular NICs. */
	bool fills_rings; /* It takes mbufs at the start, copies into whole KiB of them, and
			     overflows. */
	bool filters; /* By MAC address. */
	bool lacks_modes; /* Promiscuous and all-multicast, as ena, gve and some VFs do. */
	bool has_address_lists; /* For unicast and multicast. */
	bool omits_crc; /* From its longest frame, as gve does. */
	bool writes_back_in_fours; /* Unless its interrupt has been disabled, as iavf does. */
	bool has_one_vector; /* It sets up no interrupts, and does not say so. */
	bool matches_qps_after_a_jump; /* As mlx5 does. */
	bool can_be_removed;
	uint16_t forced_ring_size;
	uint32_t top_mbps;
	uint32_t link_delay_ms; /* After each start. */
	uint32_t reset_ms;
	uint32_t reset_every; /* Frames sent. */
	const char *name; /* NULL for MOCK_NAME. */
};

enum mock_fate {
	MOCK_TO_QUEUE,
	MOCK_JUMP,
	MOCK_SPREAD,
};

/* "RoCE frames of this IP version for this QP go to that queue." The other fates are for all QPs.
 */
struct mock_rule {
	bool in_use;
	bool is_ipv6;
	uint16_t queue;
	uint32_t qp_num;
	uint32_t group, priority;
	enum mock_fate fate;
};

struct mock_queue {
	struct mock_port *port;
	struct rte_ring *rx, *tx;
	struct mock_hold *hold;
	struct rte_mbuf **stock; /* What its receive descriptors hold. */
	uint16_t nb_rx_descriptors, nb_tx_descriptors;
	int interrupt_fd;
	/* The rest is atomic. */
	bool armed;
	bool writes_back_each;
	bool in_rx, in_tx;
	uint64_t nb_interrupts;
};

struct mock_port {
	struct mock_conf conf;
	struct rte_eth_dev *dev; /* NULL once closed. */
	uint16_t id;
	struct rte_mempool *pool; /* What the receive queues were given. */
	struct mock_queue queues[MOCK_MAX_QUEUES];
	struct mock_rule rules[MOCK_MAX_RULES];
	unsigned int nb_rule_requests;
	bool promiscuous, all_multicast;
	uint8_t addresses[MOCK_MAX_ADDRESSES][6]; /* One more unicast address, then groups. */
	struct mock_port *far_end; /* Of its cable, or NULL. */
	/* The rest is atomic. */
	bool started;
	bool is_dead; /* It loses every frame, until a reset. */
	unsigned int nb_resets;
	unsigned int nb_resets_to_refuse;
	uint64_t started_at_tsc;
	uint64_t nb_sent, nb_missed, nb_errors, nb_chained;
	uint16_t tx_limit; /* Most frames taken from a burst. */
	unsigned int nb_misuses; /* Two threads in one queue, a burst while stopped, and such. */
};

extern const uint8_t mock_mac[6];

/* One at a time, named MOCK_NAME. Returns 0 or a negative errno. */
int mock_port_create(struct mock_port *port, const struct mock_conf *conf);

/* Unplug the port, if the test has not. Its rings must be empty. */
void mock_port_destroy(struct mock_port *port);

/* A frame has been put in a receive ring. An armed queue interrupts, and is then masked. */
void mock_port_notify(struct mock_port *port, uint16_t index);

void mock_port_set_link(struct mock_port *port, bool up);

/* Raise an enum rte_eth_event_type. After all but RECOVERY_SUCCESS the port is dead. */
void mock_port_raise(struct mock_port *port, int event);

#define MOCK_LOST (-2)

/* Where the rules send a QP's frames, -1 for any queue, or MOCK_LOST. */
int mock_port_steer(const struct mock_port *port, bool is_ipv6, uint32_t qp_num);

#ifdef __cplusplus
}
#endif

#endif /* TEST_PORT_MOCK_PORT_H */
