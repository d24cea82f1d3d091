/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_NAMES_H
#define TESTRDMA_BASE_NAMES_H

/* Host names, wherever an address is taken. */

#include <rte_rdmadev.h>

struct addresses {
	struct rte_rdma_addr best; /* By the system's order of preference. */
	struct rte_rdma_addr other; /* The best of the other IP version, or the same again. */
};

/* Read an address or look a name up. An error starts with @p what, such as an option. */
int addresses_of(const char *what, const char *text, struct addresses *found);

/* The best one, unless the device has no address of its IP version. */
struct rte_rdma_addr address_for_device(const struct addresses *found, int16_t dev_id);

#endif /* TESTRDMA_BASE_NAMES_H */
