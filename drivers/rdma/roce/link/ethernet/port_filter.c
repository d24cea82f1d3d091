/* SPDX-License-Identifier: BSD-3-Clause */

/* Has a port's address filter pass the frames that the device needs. */

#include <rte_errno.h>

#include "base/log.h"
#include "link/ethernet/port_parts.h"

static struct rte_ether_addr
host_mac(const struct roce_port *port)
{
	struct rte_ether_addr mac;

	memcpy(&mac, port->host->settings.addresses.mac, sizeof(mac));
	return mac;
}

/* On a NIC, a mode that is not supported is a filter that stays shut. */
static int
unless_unfiltered(const struct roce_port *port, int ret)
{
	return ret == -ENOTSUP && port->kind.has_no_filter ? 0 : ret;
}

static int
pass_own_mac(struct roce_port *port)
{
	struct rte_ether_addr mac = host_mac(port);
	struct rte_ether_addr ports = {0};
	char text[RTE_ETHER_ADDR_FMT_SIZE];
	int ret;

	(void)rte_eth_macaddr_get(port->id, &ports);
	if (rte_is_same_ether_addr(&mac, &ports))
		return 0;
	ret = unless_unfiltered(port, rte_eth_promiscuous_enable(port->id));
	/* Some VFs accept the mode from an untrusting host, and get nothing by it. */
	if (!port->kind.has_no_filter && rte_eth_dev_mac_addr_add(port->id, &mac, 0) == 0) {
		port->has_added_mac = true;
		return 0;
	}
	if (ret == 0)
		return 0;
	rte_ether_format_addr(text, sizeof(text), &ports);
	return ROCE_REFUSE(-ret, port->host->name,
			   "mac=: the port receives only for its own address, %s: %s", text,
			   rte_strerror(-ret));
}

/* Those that QPs have joined, and where IGMP's queries go. Returns how many. */
static uint32_t
list_joined_groups(struct roce_host *host, struct rte_ether_addr *groups)
{
	uint32_t count = 0;

	rte_spinlock_lock(&host->lock);
	for (unsigned int bucket = 0; bucket < ROCE_MEMBERSHIP_BUCKETS; bucket++) {
		for (const struct roce_membership *next = NULL;
		     (next = roce_memberships_next_group(host, bucket, next)) != NULL;)
			roce_multicast_mac(&next->base.group, groups[count++].addr_bytes);
	}
	rte_spinlock_unlock(&host->lock);
	if (count != 0)
		groups[count++] = (struct rte_ether_addr){{0x01, 0x00, 0x5e, 0, 0, 1}};
	return count;
}

/* Where neighbour solicitations go (RFC 4291, 2.7.1; RFC 2464, 7). Returns how many. */
static uint32_t
list_groups(struct roce_port *port, struct rte_ether_addr *groups)
{
	struct roce_settings settings;
	uint32_t count = 0;

	roce_host_settings_get(port->host, &settings);
	for (unsigned int index = 0; index < ROCE_MAX_GIDS; index++) {
		const struct roce_gid *entry = &settings.addresses.gids[index];
		const uint8_t *bytes = (const uint8_t *)&entry->gid.addr;

		if (roce_gid_in_use(entry) && !rte_rdma_addr_is_ipv4(&entry->gid.addr))
			groups[count++] = (struct rte_ether_addr){
				{0x33, 0x33, 0xff, bytes[13], bytes[14], bytes[15]}};
	}
	if (count != 0)
		groups[count++] = (struct rte_ether_addr){{0x33, 0x33, 0, 0, 0, 1}};
	return count;
}

/* No refusal: a cloud's network, where such ports are, answers solicitations itself. */
static void
pass_listed_groups(struct roce_port *port)
{
	struct rte_ether_addr groups[ROCE_MAX_GIDS + RTE_RDMA_MAX_MEMBERSHIPS + 2];
	uint32_t nb_groups = list_groups(port, groups);

	nb_groups += list_joined_groups(port->host, groups + nb_groups);
	if (nb_groups == 0 || rte_eth_dev_set_mc_addr_list(port->id, groups, nb_groups) == 0)
		return;
	if (rte_eth_promiscuous_enable(port->id) == 0) {
		port->was_widened = false;
		return;
	}
	ROCE_LOG(WARNING, port->host->name,
		 "the port has no multicast filter to open; unless its network answers neighbour "
		 "solicitations, IPv6 peers need a static neighbour entry for this device, and QPs "
		 "get nothing from their groups");
}

int
roce_port_open_filter(struct roce_port *port)
{
	const int ret = pass_own_mac(port);

	if (ret != 0)
		return ret;
	port->lists_groups = unless_unfiltered(port, rte_eth_allmulticast_enable(port->id)) != 0;
	if (port->lists_groups)
		pass_listed_groups(port);
	/* Rules may have come and gone during a reset. */
	if (port->was_widened && port->nb_widenings != 0)
		(void)rte_eth_promiscuous_enable(port->id);
	else if (port->was_widened)
		port->was_widened = rte_eth_promiscuous_disable(port->id) != 0;
	return 0;
}

void
roce_port_close_filter(struct roce_port *port)
{
	struct rte_ether_addr mac = host_mac(port);

	if (port->has_added_mac)
		(void)rte_eth_dev_mac_addr_remove(port->id, &mac);
	port->has_added_mac = false;
}

void
roce_port_follow_addresses(struct roce_port *port)
{
	if (port->nb_queues == 0)
		return;
	pthread_mutex_lock(&port->lock);
	if (port->lists_groups && roce_port_is_present(port))
		pass_listed_groups(port);
	pthread_mutex_unlock(&port->lock);
}

static int
widen(struct roce_port *port, bool is_needed)
{
	int ret;

	if (!port->is_attached || rte_eth_promiscuous_get(port->id) != 0)
		return 0;
	/* The end of a reset will see to it. */
	ret = roce_port_is_present(port) ? rte_eth_promiscuous_enable(port->id) : 0;
	port->was_widened = ret == 0;
	if (unless_unfiltered(port, ret) == 0 || (ret == -ENOTSUP && !is_needed))
		return 0;
	return ROCE_REFUSE(-ret, port->host->name,
			   "port %u cannot receive for other MAC addresses: %s", port->id,
			   rte_strerror(-ret));
}

int
roce_port_widen(struct roce_port *port, bool is_needed)
{
	int ret;

	pthread_mutex_lock(&port->lock);
	ret = widen(port, is_needed);
	port->nb_widenings += ret == 0;
	pthread_mutex_unlock(&port->lock);
	return ret;
}

void
roce_port_narrow(struct roce_port *port)
{
	pthread_mutex_lock(&port->lock);
	if (--port->nb_widenings == 0 && port->was_widened && roce_port_is_present(port)) {
		port->was_widened = false;
		(void)rte_eth_promiscuous_disable(port->id);
	}
	pthread_mutex_unlock(&port->lock);
}
