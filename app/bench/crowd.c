/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What a crowd costs the software driver, on one core and a ring port, with default settings.
 *
 *   dpdk-bench-rdma-crowd [EAL options] -- peers COUNT | connections COUNT [IDLE_SECONDS]
 */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_arp.h>
#include <rte_bus_vdev.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_eth_ring.h>
#include <rte_mbuf.h>

#include <rte_rdmadev.h>

#include "heap.h"

#define RING_SIZE 1024U
#define BURST 32U
#define FIRST_PEER 0x0a010000U /* 10.1.0.0 */
#define PORT 7471

struct end {
	int16_t dev_id;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
};

static struct rte_ring *rings[2];

static double
now_s(void)
{
	return (double)rte_rdtsc() / (double)rte_get_tsc_hz();
}

/* End 0 has 10.0.0.1 and sends into ring 1. */
static struct end
open_end(int index)
{
	char name[32];
	char args[64];
	struct end end;
	int port;

	snprintf(name, sizeof(name), "rdma_roce%d", index);
	port = rte_eth_from_rings(index == 0 ? "a" : "b", &rings[index], 1, &rings[1 - index], 1,
				  rte_socket_id());
	snprintf(args, sizeof(args), "port=%d,ip=10.0.0.%d/8", port, 1 + index);
	check(port >= 0 && rte_vdev_init(name, args) == 0, "make a device");
	end.dev_id = (int16_t)rte_rdma_get_dev_id_by_name(name);
	end.worker = rte_rdma_worker_create(end.dev_id, NULL);
	check(end.worker != NULL && rte_rdma_worker_acquire(end.worker) == 0, "hold a worker");
	end.cq = rte_rdma_cq_create(end.worker, NULL);
	check(end.cq != NULL, "make a CQ");
	return end;
}

static struct rte_rdma_qp *
make_qp(const struct end *end)
{
	const struct rte_rdma_qp_conf conf = {
		.send_cq = end->cq, .send_depth = 1, .recv_depth = 1, .max_rd_atomic = 1};
	struct rte_rdma_qp *qp = rte_rdma_qp_create(end->worker, &conf);

	check(qp != NULL, "make a QP");
	return qp;
}

static uint64_t
counter(const struct end *end, const char *name)
{
	struct rte_rdma_xstat xstats[128];
	int count = rte_rdma_worker_xstats_get(end->worker, xstats, RTE_DIM(xstats));

	for (int i = 0; i < RTE_MIN(count, (int)RTE_DIM(xstats)); i++) {
		if (strcmp(xstats[i].name, name) == 0)
			return xstats[i].value;
	}
	rte_exit(EXIT_FAILURE, "no counter %s\n", name);
}

/* Be every host of the link: answer ARP, and mark in `reached` who got a RoCE frame first. */
static unsigned int
play_hosts(bool *reached)
{
	struct rte_mbuf *frames[BURST];
	unsigned int count = rte_ring_dequeue_burst(rings[1], (void **)frames, BURST, NULL);
	unsigned int nb_new = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *);
		struct rte_arp_hdr *arp = (struct rte_arp_hdr *)(ether + 1);
		const struct rte_arp_ipv4 asked = arp->arp_data;
		struct rte_ether_addr mac = {{0x02, 0xaa}};
		uint32_t host;

		if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP)) {
			memcpy(&host, &ether->dst_addr.addr_bytes[2], sizeof(host));
			host = rte_be_to_cpu_32(host) - FIRST_PEER;
			nb_new += !reached[host];
			reached[host] = true;
			rte_pktmbuf_free(frames[i]);
			continue;
		}
		memcpy(&mac.addr_bytes[2], &asked.arp_tip, sizeof(asked.arp_tip));
		ether->dst_addr = asked.arp_sha;
		ether->src_addr = mac;
		arp->arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
		arp->arp_data =
			(struct rte_arp_ipv4){mac, asked.arp_tip, asked.arp_sha, asked.arp_sip};
		if (rte_ring_enqueue(rings[0], frames[i]) != 0)
			rte_pktmbuf_free(frames[i]);
	}
	return nb_new;
}

/* One UC QP to each peer, and one send on each, all at once. UC needs no ACK from the hosts. */
static void
reach_peers(unsigned int nb_peers)
{
	const struct end end = open_end(0);
	const struct rte_rdma_qp_conf conf = {
		.type = RTE_RDMA_QP_UC, .send_cq = end.cq, .send_depth = 1, .recv_depth = 1};
	bool *reached = calloc(nb_peers, sizeof(*reached));
	size_t bytes;
	double start;

	check(reached != NULL, "count the peers");
	for (unsigned int i = 0; i < nb_peers; i++) {
		const rte_be32_t ipv4 = rte_cpu_to_be_32(FIRST_PEER + i);
		struct rte_rdma_qp *qp = rte_rdma_qp_create(end.worker, &conf);
		struct rte_rdma_endpoint peer;

		check(qp != NULL && rte_rdma_qp_endpoint_get(qp, &peer) == 0, "make a QP");
		peer.addr = rte_rdma_addr_from_ipv4(&ipv4);
		check(rte_rdma_qp_establish(qp, &peer, NULL) == 0 &&
			      rte_rdma_post_send(qp, &(struct rte_rdma_send_wr){0}, 1) == 1,
		      "post a send");
	}
	bytes = bytes_in_use();
	start = now_s();
	for (unsigned int nb_reached = 0; nb_reached < nb_peers;) {
		check(now_s() < start + 30, "reach every peer in 30 s");
		rte_rdma_worker_poll(end.worker);
		nb_reached += play_hosts(reached);
	}
	printf("{\"us_each\": %.2f, \"bytes_each\": %.0f, \"probes_each\": %.3f}\n",
	       (now_s() - start) * US_PER_S / nb_peers, (double)(bytes_in_use() - bytes) / nb_peers,
	       (double)counter(&end, "neighbour_probes") / nb_peers);
	free(reached);
}

/* Accept what is asked. Returns how many connections are new. */
static unsigned int
serve(const struct end *end)
{
	const struct rte_rdma_conn_conf conf = {.flags = RTE_RDMA_CONN_F_ASYNC};
	unsigned int nb_connected = 0;
	struct rte_rdma_event event;

	rte_rdma_worker_poll(end->worker);
	while (rte_rdma_event_poll(end->worker, &event, 1) == 1) {
		if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
			check(rte_rdma_accept(event.object, make_qp(end), &conf) == 0, "accept");
		else
			check(event.type == RTE_RDMA_EVENT_CONNECTED, "keep every connection");
		nb_connected += event.type == RTE_RDMA_EVENT_CONNECTED;
	}
	return nb_connected;
}

/* Each client calls as soon as it has its QP. Then all stay idle, and only the probes flow. */
static void
connect_crowd(unsigned int nb_clients, unsigned int idle_s)
{
	const struct end ends[] = {open_end(0), open_end(1)};
	struct rte_rdma_conn_conf conf = {.port = PORT, .flags = RTE_RDMA_CONN_F_ASYNC};
	const size_t bytes = bytes_in_use();
	double start = now_s();
	uint64_t busy_ns;

	rte_rdma_addr_parse("10.0.0.2", &conf.addr);
	check(rte_rdma_listen(ends[1].worker, &(struct rte_rdma_listen_conf){.port = PORT}) != NULL,
	      "listen");
	for (unsigned int nb_called = 0, nb_ends = 0; nb_ends < 2 * nb_clients;) {
		for (unsigned int i = 0; i < BURST / 4 && nb_called < nb_clients; i++, nb_called++)
			check(rte_rdma_connect(make_qp(&ends[0]), &conf) == 0, "connect");
		nb_ends += serve(&ends[0]) + serve(&ends[1]);
	}
	printf("{\"us_each\": %.2f, \"bytes_each\": %.0f",
	       (now_s() - start) * US_PER_S / nb_clients,
	       (double)(bytes_in_use() - bytes) / (2 * nb_clients));
	busy_ns = counter(&ends[1], "busy_ns");
	for (start = now_s(); now_s() < start + idle_s;)
		check(serve(&ends[0]) + serve(&ends[1]) == 0, "stay idle");
	if (idle_s != 0)
		printf(", \"busy_percent\": %.3f, \"probes_per_s\": %" PRIu64,
		       (double)(counter(&ends[1], "busy_ns") - busy_ns) * 100 / NS_PER_S / idle_s,
		       (counter(&ends[0], "peer_probes") + counter(&ends[1], "peer_probes")) /
			       idle_s);
	printf("}\n");
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	unsigned int count;

	check(used >= 0 && used + 2 < argc, "run without a mode and a count");
	count = (unsigned int)strtoul(argv[used + 2], NULL, 10);
	rings[0] = rte_ring_create("to_a", RING_SIZE, SOCKET_ID_ANY, 0);
	rings[1] = rte_ring_create("to_b", RING_SIZE, SOCKET_ID_ANY, 0);
	check(count != 0 && rings[0] != NULL && rings[1] != NULL, "make the link");
	if (strcmp(argv[used + 1], "peers") == 0)
		reach_peers(count);
	else
		connect_crowd(count, used + 3 < argc ? strtoul(argv[used + 3], NULL, 10) : 0);
	/* Closing would take longer than measuring. */
	return 0;
}
