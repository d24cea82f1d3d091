/* SPDX-License-Identifier: BSD-3-Clause */

/* Prints the port's MTU and GID table, and again after each asynchronous event. */

#include <arpa/inet.h>

#include "probe.h"

#define MAX_GIDS 64

static void
print_port(struct ibv_context *context)
{
	struct ibv_gid_entry gids[MAX_GIDS];
	const ssize_t nb_gids = ibv_query_gid_table(context, gids, MAX_GIDS, 0);
	char text[INET6_ADDRSTRLEN];
	struct ibv_port_attr port;

	CHECK(nb_gids >= 0 && ibv_query_port(context, 1, &port) == 0);
	printf("mtu %d:", 128 << port.active_mtu);
	for (ssize_t i = 0; i < nb_gids; i++)
		printf(" %s", inet_ntop(AF_INET6, &gids[i].gid, text, sizeof(text)));
	putchar('\n');
	fflush(stdout);
}

void
probe_watch_port(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices != NULL ? ibv_open_device(devices[0]) : NULL;

	CHECK(context != NULL);
	for (;;) {
		struct ibv_async_event event;

		print_port(context);
		CHECK(ibv_get_async_event(context, &event) == 0);
		ibv_ack_async_event(&event);
	}
}
