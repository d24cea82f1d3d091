/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_STEERING_H
#define ROCE_LINK_ETHERNET_STEERING_H

/*
 * Flow rules that bring a QP's frames in on its station's queue. They only save the hop between
 * stations, so a port that has none, or runs out, loses nothing else.
 */

#include "link/ethernet/port.h"

/* On a control thread. NULL stands for no rules. */
struct roce_steering_rules *roce_steering_add(struct roce_port *port, uint32_t qp_num,
					      uint32_t queue);
void roce_steering_remove(struct roce_port *port, struct roce_steering_rules *rules);

/* With the port's lock held: take every rule off the port, and put them back after a reset. */
void roce_steering_flush(struct roce_port *port);
void roce_steering_restore(struct roce_port *port);

#endif /* ROCE_LINK_ETHERNET_STEERING_H */
