/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_PORT_PARTS_H
#define ROCE_LINK_ETHERNET_PORT_PARTS_H

/* What the files behind port.h ask of each other. An int is 0 or a negative errno. */

#include "link/ethernet/port.h"

static inline bool
roce_port_is_present(const struct roce_port *port)
{
	return __atomic_load_n(&port->present, __ATOMIC_RELAXED);
}

/* port_size.c: choose the rings, and make a pool to match. `info` is NULL with no port. Logged. */
int roce_port_make_pool(struct roce_port *port, const struct roce_port_conf *conf,
			const struct rte_eth_dev_info *info);

/* port_start.c, with the lock held once the port is watched. */
int roce_port_start(struct roce_port *port);
int roce_port_stop(struct roce_port *port);

/* port_filter.c, likewise: have a started port pass the host's frames, logged; and undo that. */
int roce_port_open_filter(struct roce_port *port);
void roce_port_close_filter(struct roce_port *port);

/* port_watch.c */
int roce_port_attach(struct roce_port *port);
/* Returns whether the port is still there, for the caller to stop. */
bool roce_port_detach(struct roce_port *port);
/* Keep the stations off the port, and let them back. With the lock held. */
void roce_port_suspend(struct roce_port *port);
void roce_port_resume(struct roce_port *port);
/* The port is gone for good. Returns false if that was known. */
bool roce_port_lose(struct roce_port *port);

/* port_medic.c */
int roce_port_medic_start(struct roce_port *port, struct rte_rdma_dev *dev);
void roce_port_medic_stop(struct roce_port *port);

#endif /* ROCE_LINK_ETHERNET_PORT_PARTS_H */
