/* SPDX-License-Identifier: BSD-3-Clause */

/* Two software devices on crossed rings. */

#include <stdio.h>
#include <string.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_rdmadev.h>
#include <rte_ring.h>

#include "base/status.h"
#include "device/builtin_link.h"

#define RING_SIZE 1024

static struct link_end {
	struct rte_ring *rx_rings[LINK_MAX_QUEUES];
	struct rte_device *port;
	struct rte_device *device;
} ends[2];

static int
create_rings(unsigned int end, unsigned int nb_queues)
{
	char name[RTE_RING_NAMESIZE];

	for (unsigned int i = 0; i < nb_queues; i++) {
		snprintf(name, sizeof(name), "link%u_rx%u", end, i);
		ends[end].rx_rings[i] = rte_ring_create(name, RING_SIZE, (int)rte_socket_id(),
							RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (ends[end].rx_rings[i] == NULL)
			return failure("cannot make the built-in link: %s",
				       rte_strerror(rte_errno));
	}
	return STATUS_OK;
}

static int
create_device(unsigned int end, unsigned int nb_queues)
{
	struct rte_eth_dev_info port_info = {0};
	struct rte_rdma_info info = {0};
	char name[32], args[64];

	snprintf(name, sizeof(name), "link%u", end);

	int port = rte_eth_from_rings(name, ends[end].rx_rings, nb_queues, ends[1 - end].rx_rings,
				      nb_queues, rte_socket_id());

	if (port < 0 || rte_eth_dev_info_get((uint16_t)port, &port_info) != 0)
		return failure("cannot make the built-in link: %s", rte_strerror(rte_errno));
	ends[end].port = port_info.device;
	snprintf(name, sizeof(name), "rdma_roce%u", end);
	snprintf(args, sizeof(args), "port=%d,ip=192.0.2.%u/24,queues=%u", port, end + 1,
		 nb_queues);

	int error = rte_eal_hotplug_add("vdev", name, args);

	if (error != 0)
		return failure("cannot start %s on the built-in link: %s", name,
			       rte_strerror(-error));
	rte_rdma_info_get((int16_t)rte_rdma_get_dev_id_by_name(name), &info);
	ends[end].device = info.device;
	return STATUS_OK;
}

int
builtin_link_create(unsigned int nb_queues)
{
	int status = STATUS_OK;

	for (unsigned int end = 0; end < RTE_DIM(ends) && status == STATUS_OK; end++)
		status = create_rings(end, nb_queues);
	for (unsigned int end = 0; end < RTE_DIM(ends) && status == STATUS_OK; end++)
		status = create_device(end, nb_queues);
	return status;
}

bool
builtin_link_exists(void)
{
	return ends[0].device != NULL;
}

static void
drop_frames(struct link_end *end)
{
	void *frame;

	for (unsigned int i = 0; i < LINK_MAX_QUEUES && end->rx_rings[i] != NULL; i++)
		while (rte_ring_dequeue(end->rx_rings[i], &frame) == 0)
			rte_pktmbuf_free(frame);
}

void
builtin_link_destroy(void)
{
	/* A frame on its way belongs to the pool of the device that sent it. */
	for (unsigned int end = 0; end < RTE_DIM(ends); end++)
		drop_frames(&ends[end]);
	for (unsigned int end = 0; end < RTE_DIM(ends); end++) {
		if (ends[end].device != NULL)
			rte_dev_remove(ends[end].device);
		if (ends[end].port != NULL)
			rte_dev_remove(ends[end].port);
	}
	for (unsigned int end = 0; end < RTE_DIM(ends); end++)
		for (unsigned int i = 0; i < LINK_MAX_QUEUES; i++)
			rte_ring_free(ends[end].rx_rings[i]);
	memset(ends, 0, sizeof(ends));
}
