/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_MOCK_DRIVER_H
#define TEST_PORT_MOCK_DRIVER_H

/* What the mock port's source files share. */

#include <bus_vdev_driver.h>
#include <ethdev_driver.h>
#include <rte_flow_driver.h>

#include "mock_port.h"

extern const struct rte_flow_ops mock_flow_ops;

/* mock_port.c: the parts of mock_port_create() and mock_port_destroy(), for a cable's ports. */
int mock_port_init(struct mock_port *port, const struct mock_conf *conf);
void mock_port_free(struct mock_port *port);
int mock_port_probe(struct mock_port *port, struct rte_vdev_device *vdev, uint8_t mac_offset);
int mock_port_remove(struct rte_vdev_device *vdev);

/* mock_wire.c */
uint16_t mock_rx_burst(void *arg, struct rte_mbuf **frames, uint16_t room);
uint16_t mock_tx_burst(void *arg, struct rte_mbuf **frames, uint16_t nb_frames);
bool mock_link_is_up(const struct mock_port *port);
int mock_rings_fill(struct mock_port *port);
void mock_rings_empty(struct mock_port *port);

/* What frames on a cable are kept in. */
extern struct rte_mempool *mock_wire_pool;

/* The private data, which ethdev frees, points to the test's struct. */
static inline struct mock_port *
mock_of(const struct rte_eth_dev *dev)
{
	return *(struct mock_port **)dev->data->dev_private;
}

#endif /* TEST_PORT_MOCK_DRIVER_H */
