/* SPDX-License-Identifier: BSD-3-Clause */

/* shared_port [EAL options]: run port 0, and receive dpdk-helloworld's greeting beside it. */

#include <stdio.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_pmd_rdma_roce.h>
#include <rte_rdmadev.h>

enum {
	PORT_ID = 0,
	QUEUE_ID = 0,
	BURST = 32,
	CM_PORT = 7471,
	TEXT_SIZE = 64
};

static void
need(bool ok, const char *what)
{
	if (!ok)
		rte_exit(1, "cannot %s\n", what);
}

static void
start_port(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"frames", 2047, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	need(pool != NULL && rte_eth_dev_configure(PORT_ID, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
		     rte_eth_rx_queue_setup(PORT_ID, QUEUE_ID, 0, SOCKET_ID_ANY, NULL, pool) == 0 &&
		     rte_eth_tx_queue_setup(PORT_ID, QUEUE_ID, 0, SOCKET_ID_ANY, NULL) == 0 &&
		     rte_eth_dev_start(PORT_ID) == 0,
	     "start the port");
}

/* The application's own work goes here. */
static void
forward(struct rte_mbuf **frames, uint16_t count)
{
	rte_pktmbuf_free_bulk(frames, count);
}

static void
accept_client(struct rte_rdma_conn *request, struct rte_rdma_qp *qp)
{
	/* An accept that waited would keep this thread from receiving the client's answer. */
	const struct rte_rdma_conn_conf conf = {.flags = RTE_RDMA_CONN_F_ASYNC};

	need(rte_rdma_accept(request, qp, &conf) == 0, "accept");
}

int
main(int argc, char **argv)
{
	struct rte_rdma_event event = {0};
	struct rte_rdma_completion done;

	need(rte_eal_init(argc, argv) >= 0, "start EAL");
	start_port();

	struct rte_rdma_worker *worker = rte_rdma_worker_create(0, NULL);
	need(worker != NULL && rte_rdma_worker_acquire(worker) == 0, "make a worker");
	need(rte_pmd_rdma_roce_queue_lend(worker, QUEUE_ID) == 0, "lend the queue");

	struct rte_rdma_cq *cq = rte_rdma_cq_create(worker, NULL);
	struct rte_rdma_qp_conf qp_conf = {.send_cq = cq};
	struct rte_rdma_qp *qp = rte_rdma_qp_create(worker, &qp_conf);
	char *text = rte_zmalloc(NULL, TEXT_SIZE, 0);
	struct rte_rdma_recv_wr wr = {.addr = text, .length = TEXT_SIZE};
	struct rte_rdma_listen_conf local = {.port = CM_PORT};
	need(qp != NULL && text != NULL, "make a QP");
	need(rte_rdma_listen(worker, &local) != NULL, "listen");
	fprintf(stderr, "listening on port %d\n", CM_PORT);

	while (event.type != RTE_RDMA_EVENT_DISCONNECTED) {
		struct rte_mbuf *frames[BURST];
		uint16_t count = rte_eth_rx_burst(PORT_ID, QUEUE_ID, frames, BURST);

		count = rte_pmd_rdma_roce_input(worker, frames, count);
		forward(frames, count);
		rte_rdma_worker_poll(worker);

		if (rte_rdma_cq_poll(cq, &done, 1) == 1)
			printf("%s: %.*s\n", rte_rdma_status_name(done.status), TEXT_SIZE, text);
		if (rte_rdma_event_poll(worker, &event, 1) == 1 &&
		    event.type == RTE_RDMA_EVENT_CONNECT_REQUEST) {
			accept_client(event.object, qp);
			need(rte_rdma_post_recv(qp, &wr, 1) == 1, "post a receive");
		}
	}

	need(rte_pmd_rdma_roce_queue_take_back(worker) == 0, "take the queue back");
	need(rte_rdma_close(0) == 0 && rte_eth_dev_stop(PORT_ID) == 0, "stop");
	return rte_eal_cleanup() == 0 ? 0 : 1;
}
