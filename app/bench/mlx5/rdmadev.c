/* SPDX-License-Identifier: BSD-3-Clause */

/* Our API. No request carries a key, so the lookup counts. */

#include <rte_malloc.h>

#include <rte_rdmadev.h>

#include "contender.h"

static struct rte_rdma_worker *worker;
static struct rte_rdma_cq *sender_cq, *receiver_cq;
static struct rte_rdma_qp *sender, *receiver;
static struct rte_rdma_mr *target;
static char *buffers;
static struct rte_rdma_send_wr writes[MAX_BURST], sends[MAX_BURST];
static struct rte_rdma_recv_wr recvs[MAX_BURST];
static struct rte_rdma_completion completions[MAX_BURST];

static void
face(struct rte_rdma_qp *qp, struct rte_rdma_qp *peer)
{
	struct rte_rdma_endpoint endpoint;

	check(rte_rdma_qp_endpoint_get(peer, &endpoint) == 0 &&
		      rte_rdma_qp_establish(qp, &endpoint, NULL) == 0,
	      "connect a QP");
}

static void
prepare_requests(int16_t dev_id)
{
	char *destinations = buffers + MAX_BURST * MESSAGE_SIZE;
	const struct rte_rdma_mr_conf conf = {
		.addr = destinations,
		.length = MAX_BURST * MESSAGE_SIZE,
		.access = RTE_RDMA_ACCESS_READ_WRITE,
	};

	target = rte_rdma_mr_create(rte_rdma_pd_default(dev_id), &conf);
	check(target != NULL, "expose a buffer");
	for (unsigned int i = 0; i < MAX_BURST; i++) {
		sends[i] = (struct rte_rdma_send_wr){
			.user = i,
			.addr = buffers + i * MESSAGE_SIZE,
			.length = MESSAGE_SIZE,
			.flags = RTE_RDMA_WR_F_SIGNAL,
		};
		writes[i] = sends[i];
		writes[i].opcode = RTE_RDMA_OP_WRITE;
		writes[i].remote_addr = rte_rdma_mr_remote_addr(target) + i * MESSAGE_SIZE;
		writes[i].rkey = rte_rdma_mr_rkey(target);
		recvs[i] = (struct rte_rdma_recv_wr){
			.user = i,
			.addr = destinations + i * MESSAGE_SIZE,
			.length = MESSAGE_SIZE,
		};
	}
}

static void
open_device(const char *name)
{
	int dev_id = rte_rdma_get_dev_id_by_name(name);

	check(dev_id >= 0, "find an RDMA device");
	worker = rte_rdma_worker_create((int16_t)dev_id, NULL);
	check(worker != NULL && rte_rdma_worker_acquire(worker) == 0, "take a worker");
	sender_cq = rte_rdma_cq_create(worker, NULL);
	receiver_cq = rte_rdma_cq_create(worker, NULL);
	check(sender_cq != NULL && receiver_cq != NULL, "create CQs");
	sender = rte_rdma_qp_create(worker, &(struct rte_rdma_qp_conf){.send_cq = sender_cq});
	receiver = rte_rdma_qp_create(worker, &(struct rte_rdma_qp_conf){.send_cq = receiver_cq});
	buffers = rte_zmalloc(NULL, MESSAGE_SIZE * 2 * MAX_BURST, 0);
	check(sender != NULL && receiver != NULL && buffers != NULL, "create QPs");
	face(sender, receiver);
	face(receiver, sender);
	prepare_requests((int16_t)dev_id);
}

static void
close_device(void)
{
	check(rte_rdma_qp_destroy(sender) == 0 && rte_rdma_qp_destroy(receiver) == 0 &&
		      rte_rdma_mr_destroy(target) == 0,
	      "destroy the QPs");
	rte_rdma_worker_release(worker);
	rte_free(buffers);
}

MEASURED bool
measured_post_write(unsigned int count)
{
	return rte_rdma_post_send(sender, writes, (uint16_t)count) == (uint16_t)count;
}

static bool
post_send(unsigned int count)
{
	return rte_rdma_post_send(sender, sends, (uint16_t)count) == count;
}

MEASURED bool
measured_post_recv(unsigned int count)
{
	return rte_rdma_post_recv(receiver, recvs, (uint16_t)count) == (uint16_t)count;
}

MEASURED bool
measured_poll_send(unsigned int count)
{
	return rte_rdma_cq_poll(sender_cq, completions, (uint16_t)count) == (uint16_t)count;
}

MEASURED bool
measured_poll_recv(unsigned int count)
{
	return rte_rdma_cq_poll(receiver_cq, completions, (uint16_t)count) == (uint16_t)count;
}

MEASURED bool
measured_poll_empty(void)
{
	return rte_rdma_cq_poll(sender_cq, completions, 1) == 0;
}

const struct contender rdmadev_contender = {
	.open = open_device,
	.close = close_device,
	.post_write = measured_post_write,
	.post_send = post_send,
	.post_recv = measured_post_recv,
	.poll_send = measured_poll_send,
	.poll_recv = measured_poll_recv,
	.poll_empty = measured_poll_empty,
};
