/* SPDX-License-Identifier: BSD-3-Clause */

/* A DPDK program that also uses verbs, as SPDK does. With an argument, verbs come first. */

#include <unistd.h>

#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_mempool.h>

#include "standin.h"

static void
start_eal(void)
{
	static char options[] = "own-eal --no-huge -m 64 --no-pci --no-shconf --no-telemetry";
	char *words[16];
	int count = 0;

	for (char *word = strtok(options, " "); word != NULL; word = strtok(NULL, " "))
		words[count++] = word;
	CHECK(rte_eal_init(count, words) >= 0);
}

static void
refuse_pool(struct rte_mempool *pool, void *arg __rte_unused)
{
	CHECK(pool == NULL);
}

int
main(int argc, char **argv __rte_unused)
{
	static struct loop loop;
	struct ibv_mr *mr;

	alarm(80);
	if (argc > 1)
		loop_open(&loop, the_device());
	start_eal();
	if (argc == 1)
		loop_open(&loop, the_device());
	CHECK(rte_lcore_id() == rte_get_main_lcore());
	rte_mempool_walk(refuse_pool, NULL);
	mr = ibv_reg_mr(loop.pd, rte_zmalloc(NULL, sizeof(loop.words), 0), sizeof(loop.words),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	CHECK(mr != NULL);
	loop_write(&loop, mr);
	CHECK(ibv_dereg_mr(mr) == 0 && rte_eal_cleanup() == 0);
	loop_write(&loop, loop.mr);
	puts("passed");
	return 0;
}
