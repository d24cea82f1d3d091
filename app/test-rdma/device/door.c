/* SPDX-License-Identifier: BSD-3-Clause */

/* Listening for clients. */

#include <stdio.h>

#include <rte_errno.h>

#include "base/console.h"
#include "base/interfaces.h"
#include "base/status.h"
#include "device/carrier.h"
#include "device/door.h"

static void
announce(const struct host *host, uint16_t port, const char *remark)
{
	const struct carrier carrier = carrier_to(host->dev_id, NULL);
	char text[RTE_RDMA_ADDR_STRLEN];
	const char *reach = "";

	if (carrier.link == LINK_SHM)
		reach = ", for this user on this host only; to serve a network, give --iface NAME";
	else if (carrier.link == LINK_SOCKET && interface_is_idle(carrier.iface))
		reach = ", but the interface is down or has no carrier";
	console_begin();
	fprintf(stderr, "listening on %s port %u%s%s\n",
		rte_rdma_addr_format(&host->addr, text, sizeof(text)), port, remark, reach);
	console_end();
}

int
door_open(struct door *door, const struct host *host, uint16_t port, const char *remark)
{
	const struct rte_rdma_listen_conf conf = {
		.user = door,
		.port = port,
		.backlog = DOOR_BACKLOG,
	};

	*door = (struct door){0};
	if ((host->info.capabilities & RTE_RDMA_CAPA_CM) == 0)
		return usage_error("%s cannot connect by address", host->info.name);
	door->listener = rte_rdma_listen(host->workers[0], &conf);
	if (door->listener == NULL)
		return failure("cannot listen on port %u: %s", port, rte_strerror(rte_errno));
	announce(host, port, remark);
	return STATUS_OK;
}

void
door_close(struct door *door)
{
	if (door->listener != NULL)
		rte_rdma_listener_destroy(door->listener);
	*door = (struct door){0};
}

struct rte_rdma_conn *
door_wait(struct door *door, int timeout_ms)
{
	if (door->nb_kept != 0)
		return door->kept[--door->nb_kept];
	return door->listener != NULL ? rte_rdma_listener_wait(door->listener, timeout_ms) : NULL;
}
