/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A forwarder on many cores. RSS spreads the frames for the device's MAC address over a queue on
 * each worker lcore, which sends them back. The main lcore watches the load of each entry of the
 * RSS table, and moves entries from busy queues to idle ones.
 */

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_lcore.h>
#include <rte_mbuf.h>

#include "../common.h"

enum {
	TABLE_SIZE = 128,
	BURST = 32,
	QUEUE_DEPTH = 512,
	POOL_CACHE = 128,
	DEFAULT_PERIOD_MS = 1000,
};

struct queue {
	unsigned int lcore;
	struct rte_rdma_worker *worker;
	struct rte_rdma_wq *wq;
	struct rte_rdma_raw_qp *qp;
	struct rte_mbuf *unsent[BURST];
	uint16_t nb_unsent;
	uint64_t hits[TABLE_SIZE]; /* Frames by table entry. The main lcore reads them. */
} __rte_cache_aligned;

static struct queue queues[RTE_MAX_LCORE];
static unsigned int nb_queues;
static unsigned int queue_of_entry[TABLE_SIZE];

static void
turn_round(struct queue *queue, struct rte_mbuf *frame)
{
	struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	const struct rte_ether_addr sender = header->src_addr;
	bool hashed = (frame->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0;
	uint64_t *hits = &queue->hits[hashed ? frame->hash.rss % TABLE_SIZE : 0];

	__atomic_store_n(hits, *hits + 1, __ATOMIC_RELAXED);
	header->src_addr = header->dst_addr;
	header->dst_addr = sender;
}

static int
forward(struct rte_rdma_worker *worker __rte_unused, void *arg)
{
	struct queue *queue = arg;

	if (queue->nb_unsent == 0) {
		queue->nb_unsent = rte_rdma_wq_recv(queue->wq, queue->unsent, BURST);
		for (uint16_t i = 0; i < queue->nb_unsent; i++)
			turn_round(queue, queue->unsent[i]);
	}

	uint16_t nb_sent = rte_rdma_raw_qp_send(queue->qp, queue->unsent, queue->nb_unsent);

	queue->nb_unsent -= nb_sent;
	memmove(queue->unsent, queue->unsent + nb_sent, queue->nb_unsent * sizeof(void *));
	return 0;
}

/* The frames of each entry since the last call. */
static void
measure(uint64_t load[TABLE_SIZE])
{
	static uint64_t counted[TABLE_SIZE];

	for (unsigned int entry = 0; entry < TABLE_SIZE; entry++) {
		uint64_t total = 0;

		for (unsigned int i = 0; i < nb_queues; i++)
			total += __atomic_load_n(&queues[i].hits[entry], __ATOMIC_RELAXED);
		load[entry] = total - counted[entry];
		counted[entry] = total;
	}
}

/* Give the idlest queue an entry of the busiest. Returns whether that was worth doing. */
static bool
move_an_entry(const uint64_t load[TABLE_SIZE])
{
	uint64_t sums[RTE_MAX_LCORE] = {0}, moved = 0;
	unsigned int busiest = 0, idlest = 0, chosen = 0;

	for (unsigned int entry = 0; entry < TABLE_SIZE; entry++)
		sums[queue_of_entry[entry]] += load[entry];
	for (unsigned int i = 0; i < nb_queues; i++) {
		busiest = sums[i] > sums[busiest] ? i : busiest;
		idlest = sums[i] < sums[idlest] ? i : idlest;
	}

	uint64_t gap = sums[busiest] - sums[idlest];

	/* A move can reorder a flow's frames, so a small gap is left alone. */
	if (gap <= sums[busiest] / 8)
		return false;
	for (unsigned int entry = 0; entry < TABLE_SIZE; entry++) {
		if (queue_of_entry[entry] == busiest && load[entry] > moved &&
		    load[entry] <= gap / 2) {
			moved = load[entry];
			chosen = entry;
		}
	}
	if (moved != 0)
		queue_of_entry[chosen] = idlest;
	return moved != 0;
}

static void
list_wqs(struct rte_rdma_wq *wqs[TABLE_SIZE])
{
	for (unsigned int entry = 0; entry < TABLE_SIZE; entry++)
		wqs[entry] = queues[queue_of_entry[entry]].wq;
}

static int
rebalance(struct rte_rdma_rss_table *table)
{
	struct rte_rdma_wq *wqs[TABLE_SIZE];
	uint64_t load[TABLE_SIZE];
	unsigned int nb_moves = 0;

	measure(load);
	while (nb_moves < TABLE_SIZE && move_an_entry(load))
		nb_moves++;
	if (nb_moves == 0)
		return 0;
	list_wqs(wqs);

	int error = rte_rdma_rss_table_modify(table, wqs, TABLE_SIZE);

	if (error == 0)
		printf("entries moved: %u\n", nb_moves);
	return error;
}

static void
make_queue(int16_t dev_id, const struct rte_rdma_info *info, unsigned int lcore)
{
	const struct rte_rdma_worker_conf near_lcore = {
		.flags = RTE_RDMA_WORKER_F_SOCKET,
		.socket_id = (int32_t)rte_lcore_to_socket_id(lcore),
	};
	const struct rte_rdma_raw_qp_conf qp = {.depth = QUEUE_DEPTH};
	struct rte_rdma_wq_conf wq = {.depth = QUEUE_DEPTH, .flags = RTE_RDMA_WQ_F_HASH};
	uint32_t room = RTE_MAX(info->link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN,
				(uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
	struct queue *queue = &queues[nb_queues++];
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "frames%u", lcore);
	wq.pool = need(rte_pktmbuf_pool_create(name, 4 * QUEUE_DEPTH - 1, POOL_CACHE, 0,
					       (uint16_t)(RTE_PKTMBUF_HEADROOM + room),
					       near_lcore.socket_id),
		       "make a pool");
	queue->worker = need(rte_rdma_worker_create(dev_id, &near_lcore), "make a worker");
	queue->wq = need(rte_rdma_wq_create(queue->worker, &wq), "make a WQ");
	queue->qp = need(rte_rdma_raw_qp_create(queue->worker, &qp), "make a raw QP");
	queue->lcore = lcore;
}

static struct rte_rdma_rss_table *
start_spreading(const uint8_t *mac, uint32_t rule_flags)
{
	struct rte_rdma_wq *wqs[TABLE_SIZE];
	struct rte_rdma_rss_qp_conf rss = {0};
	struct rte_rdma_flow_conf rule = {.flags = rule_flags};

	for (unsigned int entry = 0; entry < TABLE_SIZE; entry++)
		queue_of_entry[entry] = entry % nb_queues;
	list_wqs(wqs);
	rss.table = need(rte_rdma_rss_table_create(wqs, TABLE_SIZE), "make a table");
	rule.rss_qp = need(rte_rdma_rss_qp_create(&rss), "make an RSS QP");
	memcpy(rule.value.dest_mac, mac, RTE_ETHER_ADDR_LEN);
	memset(rule.mask.dest_mac, 0xff, RTE_ETHER_ADDR_LEN);
	need(rte_rdma_flow_create(&rule), "make a rule");
	return rss.table;
}

static void
stop_queue(unsigned int index)
{
	struct queue *queue = &queues[index];
	struct rte_rdma_raw_stats received, sent;

	check(rte_rdma_worker_stop(queue->worker, NULL), "stop a worker");
	rte_pktmbuf_free_bulk(queue->unsent, queue->nb_unsent);
	check(rte_rdma_wq_stats_get(queue->wq, &received), "read counters");
	check(rte_rdma_raw_qp_stats_get(queue->qp, &sent), "read counters");
	printf("queue %u: %" PRIu64 " received, %" PRIu64 " sent, %" PRIu64 " missed\n", index,
	       received.packets, sent.packets, received.missed);
}

int
main(int argc, char **argv)
{
	uint32_t period_ms = DEFAULT_PERIOD_MS, rule_flags = 0;
	char mac[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr address;
	struct rte_rdma_info info;
	unsigned int lcore;
	int letter, error = 0;

	start_example(&argc, &argv);
	while ((letter = getopt(argc, argv, "t:x")) == 't' || letter == 'x') {
		if (letter == 't')
			period_ms = number_option(letter, 1, 60000);
		else /* On a NIC, take the kernel's frames too. */
			rule_flags = RTE_RDMA_FLOW_F_EXCLUSIVE;
	}
	if (letter != -1 || optind != argc)
		rte_exit(EXIT_USAGE,
			 "usage: dpdk-rss-fwd [EAL options] [-- [-t MILLISECONDS] [-x]]\n");
	if (rte_lcore_count() < 2)
		rte_exit(EXIT_USAGE, "it needs an lcore for each queue and one more: try -l 0-2\n");

	int16_t dev_id = first_device();

	check(rte_rdma_info_get(dev_id, &info), "describe the device");
	if ((info.capabilities & RTE_RDMA_CAPA_RAW) == 0)
		rte_exit(EXIT_USAGE, "%s does not carry raw frames\n", info.name);
	RTE_LCORE_FOREACH_WORKER(lcore)
		make_queue(dev_id, &info, lcore);

	struct rte_rdma_rss_table *table = start_spreading(info.mac, rule_flags);

	for (struct queue *queue = queues; queue < queues + nb_queues; queue++)
		check(rte_rdma_worker_launch(queue->worker, queue->lcore, forward, queue),
		      "launch");
	memcpy(address.addr_bytes, info.mac, RTE_ETHER_ADDR_LEN);
	rte_ether_format_addr(mac, sizeof(mac), &address);
	fprintf(stderr, "forwarding for %s on %u queues\n", mac, nb_queues);
	for (uint64_t ms = 1; interrupted == 0 && error == 0; ms++) {
		usleep(1000);
		if (ms % period_ms == 0)
			error = rebalance(table);
	}
	for (unsigned int i = 0; i < nb_queues; i++)
		stop_queue(i);
	check(error, "change the table");
	rte_rdma_close(dev_id);
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
