/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Two mock ports on a cable, as a plug-in for any program: --vdev net_cable0 --vdev net_cable1.
 * They have every habit that does no harm by itself, and take link_delay_ms=, reset_ms= and
 * reset_every=. The program fails if a port was misused, had to split a frame, or was to be reset
 * and never was.
 */

#include <stdio.h>
#include <stdlib.h>

#include <rte_kvargs.h>

#include "mock_driver.h"

#define NB_WIRE_MBUFS 8191

static struct mock_port ends[2];
static unsigned int nb_ends;

static uint32_t
number_in(const struct rte_kvargs *args, const char *key)
{
	const char *value = rte_kvargs_get(args, key);

	return value != NULL ? (uint32_t)strtoul(value, NULL, 10) : 0;
}

static int
probe(struct rte_vdev_device *vdev)
{
	struct rte_kvargs *args = rte_kvargs_parse(rte_vdev_device_args(vdev), NULL);
	const struct mock_conf conf = {
		.rx_interrupts = true,
		.frees_late = true,
		.fills_rings = true,
		.filters = true,
		.lacks_modes = true,
		.has_address_lists = true,
		.omits_crc = true,
		.writes_back_in_fours = true,
		.forced_ring_size = 1024,
		.link_delay_ms = number_in(args, "link_delay_ms"),
		.reset_ms = number_in(args, "reset_ms"),
		.reset_every = number_in(args, "reset_every"),
	};
	const unsigned int end = nb_ends++;

	rte_kvargs_free(args);
	if (end == 0)
		mock_wire_pool = rte_pktmbuf_pool_create("mock_wire", NB_WIRE_MBUFS, 0, 0,
							 RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	if (end >= RTE_DIM(ends) || mock_wire_pool == NULL ||
	    mock_port_init(&ends[end], &conf) != 0)
		return -ENOMEM;
	ends[end].far_end = &ends[1 - end];
	return mock_port_probe(&ends[end], vdev, (uint8_t)end);
}

static struct rte_vdev_driver cable_driver = {.probe = probe, .remove = mock_port_remove};

RTE_PMD_REGISTER_VDEV(net_cable, cable_driver);

RTE_FINI(judge_ports)
{
	for (size_t end = 0; end < RTE_DIM(ends); end++) {
		const struct mock_port *port = &ends[end];

		if (port->nb_misuses == 0 && port->nb_chained == 0 &&
		    (port->conf.reset_every == 0 || port->nb_resets != 0))
			continue;
		fprintf(stderr, "net_cable%zu: %u misuses, %llu frames in pieces, %u resets\n", end,
			port->nb_misuses, (unsigned long long)port->nb_chained, port->nb_resets);
		_Exit(EXIT_FAILURE);
	}
}
