/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_KIND_H
#define ROCE_LINK_ETHERNET_KIND_H

/* What is particular to each of DPDK's ports, and that ethdev does not tell. */

#include <rte_ethdev.h>

struct roce_port_kind {
	bool is_virtual; /* It has no descriptor rings, link training or resets. */
	bool has_no_filter; /* Where it lacks a promiscuous mode, it passes everything. */
	bool has_twin_rx_rings; /* It fills two of the size that it is given. */
	bool spreads_without_rss; /* It deals flows to its queues unasked, and RSS may stall it. */
	bool is_memory_link; /* It has no MTU of its own. */
	bool ignores_mtu; /* It must not be told ours, and reports a limit that it does not have. */
	bool frees_at_once; /* It keeps no mbuf beyond the burst that sends it. */
	bool stops_on_interrupt_thread;
	bool ends_with_its_peer; /* Its link is a connection to one process. */
	bool is_unusable; /* For the reason in `advice`. */
	uint32_t interface_mtu; /* Of a kernel interface that the port can change, or 0. */
	uint32_t max_mtu; /* If not 0, longer packets would be lost; `advice` says what to raise. */
	uint32_t min_room; /* For data, in an mbuf. */
	char advice[192];
};

/* `mtu` is the one that the user has asked for, or 0. */
void roce_port_kind_read(struct roce_port_kind *kind, const struct rte_eth_dev_info *info,
			 uint32_t mtu);

#endif /* ROCE_LINK_ETHERNET_KIND_H */
