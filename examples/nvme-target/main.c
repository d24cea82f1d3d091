/* SPDX-License-Identifier: BSD-3-Clause */

/* An NVMe over Fabrics target that serves one file, with a worker on each lcore. */

#include <string.h>

#include <rte_common.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "../common.h"
#include "target.h"

static struct server *servers[RTE_MAX_LCORE];

/* Returns the file's path. */
static const char *
parse_options(int argc, char **argv, struct rte_rdma_listen_conf *local)
{
	int letter;

	optind = 0;
	while ((letter = getopt(argc, argv, "a:p:n:")) != -1 && letter != '?') {
		if (letter == 'a')
			local->addr = address_option(letter);
		else if (letter == 'p')
			local->port = (uint16_t)number_option(letter, 1, UINT16_MAX);
		else
			subsystem_nqn = optarg;
	}
	if (letter == '?' || optind != argc - 1)
		rte_exit(EXIT_USAGE, "usage: dpdk-nvme-target [EAL options] -- [-a ADDR] [-p PORT] "
				     "[-n NQN] FILE\n");
	if (strncmp(subsystem_nqn, "nqn.", 4) != 0 || strlen(subsystem_nqn) > NVME_NQN_MAX)
		rte_exit(EXIT_USAGE, "-n '%s': expected up to %d bytes, like %s\n", subsystem_nqn,
			 NVME_NQN_MAX, DEFAULT_NQN);
	return argv[optind];
}

static int
serve(void *arg __rte_unused)
{
	struct server *server = servers[rte_lcore_id()];

	check(rte_rdma_worker_acquire(server_worker(server)), "hold a worker");
	while (__atomic_load_n(&interrupted, __ATOMIC_RELAXED) == 0)
		server_poll(server);
	server_finish(server);
	return rte_rdma_worker_release(server_worker(server));
}

int
main(int argc, char **argv)
{
	struct rte_rdma_worker *workers[RTE_MAX_LCORE] = {NULL};
	struct rte_rdma_listen_conf local = {.workers = workers, .port = NVME_PORT};
	unsigned int lcore;
	int16_t dev_id;

	start_example(&argc, &argv);
	disk_open(parse_options(argc, argv, &local));
	dev_id = first_device();
	RTE_LCORE_FOREACH(lcore) {
		servers[lcore] = server_create(dev_id, (int)rte_lcore_to_socket_id(lcore));
		workers[local.nb_workers++] = server_worker(servers[lcore]);
	}
	need(rte_rdma_listen(workers[0], &local), "listen");
	fprintf(stderr, "listening on port %u as %s\n", local.port, subsystem_nqn);
	rte_eal_mp_remote_launch(serve, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();
	rte_rdma_close(dev_id);
	rte_eal_cleanup();
	return disk_sync() == NVME_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
