/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_INTERFACE_H
#define ROCE_LINK_LOCAL_INTERFACE_H

/* Gives a host the addresses, MTU and link of a kernel interface, and follows their changes. */

#include <net/if.h>

#include "link/local/porter.h"

struct roce_interface {
	char name[IF_NAMESIZE];
	struct roce_addresses chosen; /* If it has any, no others are taken. */
	struct roce_host *host;
	struct roce_porter *porter;
	struct roce_errand news;
	uint32_t hash; /* As roce_addresses::interface. */
	bool is_loopback;
	bool is_watched;
	uint32_t index; /* Atomic; 0 while the interface does not exist. */
	uint8_t mac[ROCE_MAC_SIZE]; /* Under the host's lock. */
};

/* The first three fields are set. Returns 0 or a negative errno, logged. */
int roce_interface_read(struct roce_interface *interface);

/* Returns 0 or -errno. From here on roce_host_hooks::interface_changed may be called. */
int roce_interface_watch(struct roce_interface *interface, struct roce_porter *porter);
void roce_interface_unwatch(struct roce_interface *interface);

#endif /* ROCE_LINK_LOCAL_INTERFACE_H */
