/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An application that runs port 0 itself and lends a queue to a device with shared=1. It sends
 * every ordinary UDP frame back on that queue, and lets one client write and read a region.
 */

#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_pmd_rdma_roce.h>

#include "common.h"

#define PORT_ID 0
#define CM_PORT 7500
#define NB_DESCRIPTORS 256
#define NB_MBUFS 2047
#define BURST 32
#define REGION_SIZE (4U << 20)

/* The private data of the accept. */
struct offer {
	uint64_t addr;
	uint64_t rkey;
};

static void
start_port(struct rte_mempool *pool)
{
	uint16_t nb_rx = NB_DESCRIPTORS, nb_tx = NB_DESCRIPTORS;

	check(rte_eth_dev_configure(PORT_ID, 1, 1, &(struct rte_eth_conf){0}),
	      "configure the port");
	check(rte_eth_dev_adjust_nb_rx_tx_desc(PORT_ID, &nb_rx, &nb_tx), "size its rings");
	check(rte_eth_rx_queue_setup(PORT_ID, 0, nb_rx, SOCKET_ID_ANY, NULL, pool), "receive");
	check(rte_eth_tx_queue_setup(PORT_ID, 0, nb_tx, SOCKET_ID_ANY, NULL), "transmit");
	check(rte_eth_dev_start(PORT_ID), "start the port");
}

static void
reflect(struct rte_mbuf *frame)
{
	struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	const struct rte_ether_addr sender = header->src_addr;

	header->src_addr = header->dst_addr;
	header->dst_addr = sender;
	if (header->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    rte_eth_tx_burst(PORT_ID, 0, &frame, 1) == 0)
		rte_pktmbuf_free(frame);
}

/* A call that waited would keep this thread from giving the engine the client's answer. */
static void
accept_client(struct rte_rdma_worker *worker, struct rte_rdma_conn *request,
	      const struct rte_rdma_mr *mr)
{
	const struct offer offer = {rte_rdma_mr_remote_addr(mr), rte_rdma_mr_rkey(mr)};
	const struct rte_rdma_conn_conf answer = {.private_data = &offer,
						  .private_data_len = sizeof(offer),
						  .flags = RTE_RDMA_CONN_F_ASYNC};
	const struct rte_rdma_qp_conf conf = {
		.send_cq = need(rte_rdma_cq_create(worker, NULL), "make a CQ")};

	check(rte_rdma_accept(request, need(rte_rdma_qp_create(worker, &conf), "make a QP"),
			      &answer),
	      "accept");
}

static void
serve(struct rte_rdma_worker *worker, const struct rte_rdma_mr *mr)
{
	struct rte_rdma_event event = {0};

	need(rte_rdma_listen(worker, &(struct rte_rdma_listen_conf){.port = CM_PORT}), "listen");
	puts("listening");
	while (event.type != RTE_RDMA_EVENT_DISCONNECTED && !interrupted) {
		struct rte_mbuf *frames[BURST];
		uint16_t count = rte_eth_rx_burst(PORT_ID, 0, frames, BURST);

		count = rte_pmd_rdma_roce_input(worker, frames, count);
		for (uint16_t i = 0; i < count; i++)
			reflect(frames[i]);
		rte_rdma_worker_poll(worker);
		if (rte_rdma_event_poll(worker, &event, 1) == 1 &&
		    event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
			accept_client(worker, event.object, mr);
	}
}

int
main(int argc, char **argv)
{
	struct rte_rdma_mr_conf region = {.length = REGION_SIZE,
					  .access = RTE_RDMA_ACCESS_READ_WRITE};
	struct rte_rdma_worker *worker;
	struct rte_mempool *pool;
	int16_t dev_id;

	start_example(&argc, &argv);
	dev_id = first_device();
	pool = need(rte_pktmbuf_pool_create("lender", NB_MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					    SOCKET_ID_ANY),
		    "make a pool");
	start_port(pool);
	worker = need(rte_rdma_worker_create(dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(worker), "hold the worker");
	check(rte_pmd_rdma_roce_queue_lend(worker, 0), "lend the queue");
	region.addr = need(rte_malloc(NULL, REGION_SIZE, 0), "allocate the region");
	serve(worker, need(rte_rdma_mr_create(rte_rdma_pd_default(dev_id), &region), "register"));

	/* The device goes first, while the port's ring still holds its mbufs. */
	check(rte_pmd_rdma_roce_queue_take_back(worker), "take the queue back");
	check(rte_rdma_close(dev_id), "close the device");
	check(rte_eth_dev_stop(PORT_ID), "stop the port");
	check(rte_eth_dev_close(PORT_ID), "close the port");
	printf("%u mbufs are missing\n", rte_mempool_in_use_count(pool));
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
