/* SPDX-License-Identifier: BSD-3-Clause */

/* Device arguments. The first byte chooses the driver. */

#include <rte_bus_vdev.h>

#include "fuzz.h"
#include "ops/args.h"

int roce_logtype;

/* Its parser alone: a whole probe would spend the time on making pools. */
static void
try_roce(const char *text)
{
	struct roce_args args;

	if (roce_args_parse("rdma_roce0", text, &args) != 0)
		return;
	if (roce_gid_in_use(&args.addresses.gids[0]))
		REQUIRE(roce_addr_is_unicast(&args.addresses.gids[0].gid.addr));
	else
		REQUIRE(args.iface[0] != '\0');
	REQUIRE(args.link.nb_queues - 1 < ROCE_MAX_QUEUES && args.link.mtu <= ROCE_MAX_LINK_MTU);
	REQUIRE(args.congestion.dcqcn.period_us != 0 && args.congestion.dcqcn.gain != 0);
	REQUIRE(memchr(args.link.port, '\0', sizeof(args.link.port)) != NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = {NULL, "rdma_verbs0", "net_rdma0"};
	struct input input = {data, size};
	const char *name = names[input_byte(&input) % RTE_DIM(names)];
	char *text = strndup((const char *)input.next, input.left);

	fuzz_eal_start();
	if (name == NULL)
		try_roce(text);
	else if (rte_vdev_init(name, text) == 0)
		REQUIRE(rte_vdev_uninit(name) == 0);
	free(text);
	return 0;
}
