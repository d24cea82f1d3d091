/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The parameter exchange of dpdk-testrdma, at either end, and the start of the run that follows.
 * This stands in for channel.c and door.c: the input is the peer's messages, each behind its count
 * of words.
 */

#include <rte_bus_vdev.h>
#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_mempool.h>

#include "device/channel.h"
#include "device/door.h"
#include "fuzz.h"
#include "modes/modes.h"
#include "tests/table.h"

/* Far below libFuzzer's own limit, which a listener that took more for a peer would reach. */
#define LISTENER_MEMORY (64U << 20)

static struct input input;

static int
open_channel(struct channel *channel, struct host *host)
{
	*channel = (struct channel){.host = host, .own_addr = host->addr, .peer_addr = host->addr};
	channel->peer_nb_lcores = input_byte(&input) % 4;
	return STATUS_OK;
}

int
channel_connect(struct channel *channel, struct host *host,
		const struct rte_rdma_addr *addr __rte_unused, uint16_t port __rte_unused,
		bool lossy __rte_unused)
{
	return open_channel(channel, host);
}

int
channel_accept(struct channel *channel, struct host *host,
	       struct rte_rdma_conn *request __rte_unused, bool lossy __rte_unused)
{
	return open_channel(channel, host);
}

void
channel_reject(struct rte_rdma_conn *request __rte_unused, const char *reason __rte_unused)
{
}

/* Nobody looks behind these handles. */
int
door_open(struct door *door, const struct host *host __rte_unused, uint16_t port __rte_unused,
	  const char *remark __rte_unused)
{
	door->listener = (void *)door;
	return STATUS_OK;
}

void
door_close(struct door *door)
{
	door->listener = NULL;
}

struct rte_rdma_conn *
door_wait(struct door *door, int timeout_ms __rte_unused)
{
	return (void *)door->listener;
}

void
channel_close(struct channel *channel __rte_unused)
{
}

/* So each run ends at its first look. */
bool
channel_has_news(struct channel *channel __rte_unused)
{
	return true;
}

bool
channel_can_send(struct channel *channel __rte_unused)
{
	return true;
}

void
channel_mind_deadline(struct channel *channel __rte_unused, uint64_t *deadline __rte_unused)
{
}

bool
channel_send(struct channel *channel, const void *message __rte_unused, uint32_t length)
{
	REQUIRE(length <= CHANNEL_MESSAGE_SIZE);
	return channel->state == CHANNEL_OPEN;
}

bool
channel_receive(struct channel *channel, void *message, uint32_t *length)
{
	if (input.left == 0) {
		channel->state = CHANNEL_CLOSED;
		return false;
	}
	*length = input_byte(&input) * sizeof(uint64_t) % (CHANNEL_MESSAGE_SIZE + sizeof(uint64_t));
	input_bytes(&input, message, *length);
	return true;
}

void
channel_abandon(struct channel *channel)
{
	channel->state = CHANNEL_LOST;
}

int
channel_failure(const struct channel *channel __rte_unused)
{
	return failure("the input has ended");
}

/* In place of EAL's, with which each end waits before it leaves. */
void
rte_delay_us_sleep(unsigned int us __rte_unused)
{
}

static void
find_frame_pool(struct rte_mempool *pool, void *found)
{
	if (strncmp(pool->name, "roce", strlen("roce")) != 0)
		*(struct rte_mempool **)found = pool;
}

/* The tool keeps them until it ends. */
static void
free_frame_pools(void)
{
	struct rte_mempool *pool;

	do {
		pool = NULL;
		rte_mempool_walk(find_frame_pool, &pool);
		REQUIRE(pool == NULL || rte_mempool_full(pool));
		rte_mempool_free(pool);
	} while (pool != NULL);
}

static unsigned int
count_blocks(void)
{
	struct rte_malloc_socket_stats heap;

	REQUIRE(rte_malloc_get_socket_stats((int)rte_socket_id(), &heap) == 0);
	return heap.alloc_count;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const unsigned int lcore;
	static struct host host;
	struct options options = {.nb_tests = 1,
				  .sizes = {64},
				  .nb_sizes = 1,
				  .depth = 2,
				  .iterations = 4,
				  .memory = LISTENER_MEMORY};
	struct report report = {.driver = "rdma_roce"};
	unsigned int nb_blocks;
	uint8_t choice;

	if (host.nb_workers == 0) {
		fuzz_eal_start();
		REQUIRE(rte_vdev_init("net_null0", "no-rx=1") == 0);
		REQUIRE(rte_vdev_init("rdma_roce0", "port=net_null0,ip=192.0.2.1/24") == 0);
		REQUIRE(host_open(&host, 0, &lcore, 1) == STATUS_OK);
	}
	input = (struct input){data, size};
	choice = input_byte(&input);
	report.json = (choice & 2) != 0;
	options.verify = (choice & 4) != 0;
	options.tests[0] = &all_tests[choice / 8 % nb_all_tests];
	nb_blocks = count_blocks();
	if ((choice & 1) != 0)
		client_run(&options, &host, &report);
	else
		listener_run(&options, &host, &report);
	host_poll(&host);
	free_frame_pools();
	/* The tables of keys and of QP numbers are made at their first use. */
	REQUIRE(count_blocks() <= nb_blocks + 2);
	return 0;
}
