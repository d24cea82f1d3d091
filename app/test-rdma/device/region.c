/* SPDX-License-Identifier: BSD-3-Clause */

/* Making a run's memory, in DPDK's heap or beside it. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include "base/status.h"
#include "base/system.h"
#include "device/region.h"

#define BYTES_PER_POLL (UINT64_C(2) << 20)

/*
 * Gigabytes take seconds to touch or to give back, and the peer would take us for dead. A short
 * region makes no poll, which would drop frames that wait for a forwarder's queues.
 */
static void
keep_answering(const struct region *region)
{
	if (region->length > REGION_MAX_IN_HEAP)
		host_poll(region->host);
}

static uint64_t
step_at(const struct region *region, uint64_t offset)
{
	return RTE_MIN(region->length - offset, BYTES_PER_POLL);
}

/* Take the page faults now, not during the run. */
static int
touch(const struct region *region)
{
	for (uint64_t at = 0; at < region->length; at += BYTES_PER_POLL) {
		if (at > REGION_MAX_IN_HEAP && interrupted())
			return EINTR;
		memset(region->bytes + at, 0, step_at(region, at));
		keep_answering(region);
	}
	return 0;
}

static int
create_in_heap(struct region *region, struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf)
{
	region->mr = rte_rdma_mr_alloc(pd, conf);
	if (region->mr == NULL)
		return rte_errno;
	region->bytes = rte_rdma_mr_addr(region->mr);
	return touch(region);
}

static int
create_outside_heap(struct region *region, struct rte_rdma_pd *pd, struct rte_rdma_mr_conf *conf)
{
	conf->addr = mmap(NULL, region->length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	if (conf->addr == MAP_FAILED)
		return errno;
	region->bytes = conf->addr;
	region->is_outside_heap = true;
	madvise(region->bytes, region->length, MADV_HUGEPAGE);

	int error = touch(region);

	if (error == 0)
		error = -rte_rdma_pd_map(pd, region->bytes, region->length);
	if (error != 0)
		return error;
	region->mr = rte_rdma_mr_create(pd, conf);
	if (region->mr != NULL)
		return 0;
	error = rte_errno;
	rte_rdma_pd_unmap(pd, region->bytes, region->length);
	return error;
}

int
region_create(struct region *region, const struct host *host, struct rte_rdma_mr_conf conf)
{
	struct rte_rdma_pd *pd = rte_rdma_pd_default(host->dev_id);

	*region = (struct region){.host = host, .length = conf.length};
	if (pd == NULL)
		return rte_errno;

	bool has_hugepages = rte_eal_has_hugepages() != 0;
	bool may_fit = conf.length <= REGION_MAX_IN_HEAP ||
		       (has_hugepages && conf.length < free_hugepage_bytes(HUGEPAGES));
	int error = may_fit ? create_in_heap(region, pd, &conf) : ENOMEM;

	if (error != ENOMEM)
		return error;
	if (has_hugepages)
		print_error("too few hugepages for %" PRIu64
			    " MiB of buffers: using ordinary pages",
			    conf.length >> 20);
	return create_outside_heap(region, pd, &conf);
}

void
region_destroy(struct region *region)
{
	if (region->mr != NULL)
		rte_rdma_mr_destroy(region->mr);
	if (!region->is_outside_heap)
		return;
	if (region->mr != NULL)
		rte_rdma_pd_unmap(rte_rdma_pd_default(region->host->dev_id), region->bytes,
				  region->length);
	for (uint64_t at = 0; at < region->length; at += BYTES_PER_POLL) {
		munmap(region->bytes + at, step_at(region, at));
		keep_answering(region);
	}
}

void
region_repeat(const struct region *region, uint64_t period, uint64_t length)
{
	for (uint64_t at = period; at < length; at += period) {
		memcpy(region->bytes + at, region->bytes, RTE_MIN(length - at, period));
		keep_answering(region);
	}
}
