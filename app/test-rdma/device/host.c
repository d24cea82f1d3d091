/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's workers, one for each lcore of an end. */

#include <sched.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include "base/status.h"
#include "device/carrier.h"
#include "device/host.h"

#define LINGER_MS 100

static int
find_first_address(struct host *host)
{
	struct rte_rdma_gid gid;

	for (uint32_t i = 0; i < host->info.max_gids; i++) {
		if (rte_rdma_gid_get(host->dev_id, i, &gid) == 0) {
			host->addr = gid.addr;
			return STATUS_OK;
		}
	}

	const struct carrier carrier = carrier_to(host->dev_id, NULL);

	if (carrier.iface[0] != '\0')
		return usage_error("interface %s has no address; 'ip address' shows which have one",
				   carrier.iface);
	return usage_error("%s has no address: give it one, as in ip=192.0.2.1/24",
			   host->info.name);
}

static int
add_worker(struct host *host, unsigned int lcore)
{
	const struct rte_rdma_worker_conf conf = {
		.flags = RTE_RDMA_WORKER_F_SOCKET,
		.socket_id = (int32_t)rte_lcore_to_socket_id(lcore),
	};
	struct rte_rdma_worker *worker = rte_rdma_worker_create(host->dev_id, &conf);

	if (worker == NULL)
		return failure("%s: cannot make a worker for lcore %u: %s", host->info.name, lcore,
			       rte_strerror(rte_errno));
	rte_rdma_worker_acquire(worker);
	host->lcores[host->nb_workers] = lcore;
	host->workers[host->nb_workers++] = worker;
	return STATUS_OK;
}

int
host_open(struct host *host, int16_t dev_id, const unsigned int *lcores, unsigned int nb_lcores)
{
	*host = (struct host){.dev_id = dev_id};
	rte_rdma_info_get(dev_id, &host->info);

	int status = find_first_address(host);

	for (unsigned int i = 0; i < nb_lcores && status == STATUS_OK; i++)
		status = add_worker(host, lcores[i]);
	if (status != STATUS_OK)
		host_close(host);
	return status;
}

void
host_close(struct host *host)
{
	while (host->nb_workers > 0)
		rte_rdma_worker_destroy(host->workers[--host->nb_workers]);
}

unsigned int
host_poll(const struct host *host)
{
	unsigned int work = 0;

	for (unsigned int i = 0; i < host->nb_workers; i++)
		work += (unsigned int)rte_rdma_worker_poll(host->workers[i]);
	if (host->after_poll != NULL)
		host->after_poll(host->after_poll_arg);
	return work;
}

void
host_linger(const struct host *host)
{
	uint64_t end = rte_rdtsc() + rte_get_tsc_hz() * LINGER_MS / MS_PER_S;

	while (rte_rdtsc() < end) {
		host_poll(host);
		sched_yield();
	}
}
