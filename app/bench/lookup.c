/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The time that rte_rdma_pd_translate() takes with few regions and with many, in interleaved
 * pairs:
 *
 *   dpdk-bench-rdma-lookup --no-huge --no-pci -l 0 --vdev rdma_roce0,ip=192.0.2.1/24
 */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_random.h>

#include <rte_rdmadev.h>

#include "check.h"

#define REGION_SIZE ((size_t)4096) /* The smallest, which takes the deepest lookup. */
#define FEW 10U
#define MANY 10000U
#define NB_ADDRS 16384U
#define NB_ROUNDS 1024U
#define NB_PAIRS 9

struct workload {
	struct rte_rdma_pd *pd;
	const char *addrs[NB_ADDRS];
	double ns[NB_PAIRS];
};

/* Look up random bytes of `nb_used` of the regions, which lie a page apart. */
static void
prepare(struct workload *load, unsigned int nb_regions, unsigned int nb_used)
{
	const struct rte_rdma_pd_conf conf = {.flags = RTE_RDMA_PD_F_NO_AUTO_MAP};
	char *space = mmap(NULL, 2 * REGION_SIZE * nb_regions, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	load->pd = rte_rdma_pd_create(0, &conf);
	check(load->pd != NULL && space != MAP_FAILED, "make a domain on RDMA device 0");
	for (unsigned int i = 0; i < nb_regions; i++)
		check(rte_rdma_pd_map(load->pd, space + 2 * REGION_SIZE * i, REGION_SIZE) == 0,
		      "map a region");
	for (unsigned int i = 0; i < NB_ADDRS; i++) {
		uint64_t region = rte_rand_max(nb_used) * (nb_regions / nb_used);

		load->addrs[i] = space + 2 * REGION_SIZE * region + rte_rand_max(REGION_SIZE);
	}
}

static void
prepare_heap(struct workload *load)
{
	const size_t size = 1 << 20;
	const char *block = rte_malloc(NULL, size, 0);

	load->pd = rte_rdma_pd_default(0);
	check(load->pd != NULL && block != NULL, "use DPDK's heap on RDMA device 0");
	for (unsigned int i = 0; i < NB_ADDRS; i++)
		load->addrs[i] = block + rte_rand_max(size);
}

static double
measure(const struct workload *load)
{
	uint64_t start = rte_rdtsc_precise();
	size_t nb_found = 0;
	uint32_t lkey;

	for (unsigned int round = 0; round < NB_ROUNDS; round++)
		for (unsigned int i = 0; i < NB_ADDRS; i++)
			nb_found += rte_rdma_pd_translate(load->pd, load->addrs[i], 1, &lkey);
	check(nb_found == (size_t)NB_ROUNDS * NB_ADDRS, "find every key");
	return (double)(rte_rdtsc_precise() - start) * 1e9 / (double)rte_get_tsc_hz() /
	       (double)nb_found;
}

static int
compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double
median(double *values)
{
	qsort(values, NB_PAIRS, sizeof(*values), compare);
	return values[NB_PAIRS / 2];
}

int
main(int argc, char **argv)
{
	static const char *const names[] = {"10 regions", "10,000 regions, 10 in use",
					    "10,000 regions, all in use", "DPDK's heap"};
	static struct workload loads[RTE_DIM(names)];
	double ratios[RTE_DIM(names)][NB_PAIRS];

	check(rte_eal_init(argc, argv) >= 0, "start EAL");
	prepare(&loads[0], FEW, FEW);
	prepare(&loads[1], MANY, FEW);
	prepare(&loads[2], MANY, MANY);
	prepare_heap(&loads[3]);
	for (int pair = 0; pair < NB_PAIRS; pair++) {
		for (size_t i = 0; i < RTE_DIM(loads); i++) {
			loads[i].ns[pair] = measure(&loads[i]);
			ratios[i][pair] = loads[i].ns[pair] / loads[0].ns[pair];
		}
	}
	printf("%-28s %8s %8s  (medians of %d)\n", "address to key", "ns", "ratio", NB_PAIRS);
	for (size_t i = 0; i < RTE_DIM(loads); i++)
		printf("%-28s %8.2f %8.2f\n", names[i], median(loads[i].ns), median(ratios[i]));
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
