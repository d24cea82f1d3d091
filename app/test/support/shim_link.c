/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <stdio.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_ring.h>

#include "shim.h"

static int
create_rings(struct shim_link *link, const char *name, unsigned int ring_size)
{
	char ring_name[RTE_RING_NAMESIZE];

	for (unsigned int end = 0; end < 2; end++) {
		for (unsigned int queue = 0; queue < link->nb_queues; queue++) {
			snprintf(ring_name, sizeof(ring_name), "%s%u_%u", name, end, queue);
			link->rx_rings[end][queue] = rte_ring_create(
				ring_name, ring_size, SOCKET_ID_ANY, RING_F_EXACT_SZ);
			if (link->rx_rings[end][queue] == NULL)
				return -rte_errno;
		}
	}
	return 0;
}

static int
create_ports(struct shim_link *link, const char *name)
{
	char port_name[RTE_RING_NAMESIZE];

	for (unsigned int end = 0; end < 2; end++) {
		int port;

		snprintf(port_name, sizeof(port_name), "%s%u", name, end);
		port = rte_eth_from_rings(port_name, link->rx_rings[end], link->nb_queues,
					  link->rx_rings[1 - end], link->nb_queues, 0);
		if (port < 0)
			return -rte_errno;
		link->ports[end] = (uint16_t)port;
	}
	return 0;
}

int
shim_link_create(struct shim_link *link, const char *name, uint16_t nb_queues,
		 unsigned int ring_size)
{
	int ret;

	if (nb_queues > SHIM_LINK_MAX_QUEUES)
		return -EINVAL;
	*link = (struct shim_link){
		.ports = {RTE_MAX_ETHPORTS, RTE_MAX_ETHPORTS},
		.nb_queues = nb_queues,
	};
	ret = create_rings(link, name, ring_size);
	if (ret == 0)
		ret = create_ports(link, name);
	if (ret != 0)
		shim_link_destroy(link);
	return ret;
}

unsigned int
shim_link_drain(const struct shim_link *link)
{
	unsigned int count = 0;
	void *frame;

	for (unsigned int end = 0; end < 2; end++) {
		for (unsigned int queue = 0; queue < link->nb_queues; queue++) {
			for (; rte_ring_dequeue(link->rx_rings[end][queue], &frame) == 0; count++)
				rte_pktmbuf_free(frame);
		}
	}
	return count;
}

void
shim_link_destroy(struct shim_link *link)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	for (unsigned int end = 0; end < 2; end++) {
		if (rte_eth_dev_is_valid_port(link->ports[end]) &&
		    rte_eth_dev_get_name_by_port(link->ports[end], name) == 0)
			rte_eal_hotplug_remove("vdev", name);
		link->ports[end] = RTE_MAX_ETHPORTS;
	}
	for (unsigned int end = 0; end < 2; end++) {
		for (unsigned int queue = 0; queue < link->nb_queues; queue++)
			rte_ring_free(link->rx_rings[end][queue]);
	}
	link->nb_queues = 0;
}
