/* SPDX-License-Identifier: BSD-3-Clause */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "link.h"

#define BUFFER_SIZE (1U << 20)
#define PATIENCE_MS 20000U

static void
await_link(int16_t dev_id)
{
	struct rte_rdma_info info = {0};

	for (unsigned int ms = 0; !info.link_up; ms++) {
		check(ms < PATIENCE_MS && rte_rdma_info_get(dev_id, &info) == 0,
		      "see the link come up");
		rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
}

static struct end
open_end(int16_t dev_id)
{
	const struct rte_rdma_mr_conf buffer = {.length = BUFFER_SIZE,
						.access = RTE_RDMA_ACCESS_READ_WRITE};
	struct rte_rdma_qp_conf conf = {
		.send_depth = STREAM_DEPTH,
		.recv_depth = STREAM_DEPTH,
		.max_rd_atomic = 4 * BURST,
	};
	struct end end = {.dev_id = dev_id, .worker = rte_rdma_worker_create(dev_id, NULL)};

	check(end.worker != NULL, "make workers on RDMA devices 0 and 1");
	await_link(dev_id);
	end.cq = rte_rdma_cq_create(end.worker, NULL);
	conf.send_cq = end.cq;
	end.qp = rte_rdma_qp_create(end.worker, &conf);
	end.mr = rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &buffer);
	check(end.qp != NULL && end.mr != NULL, "make a QP and a buffer");
	return end;
}

/* With no timeout, a run under callgrind or single steps sends what a fast one does. */
void
link_connect(struct rte_rdma_qp *qp, struct rte_rdma_qp *other)
{
	const struct rte_rdma_qp_attr patient = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT,
						 .timeout_us = 60 * US_PER_S};
	struct rte_rdma_endpoint ours, theirs;

	check(rte_rdma_qp_endpoint_get(qp, &ours) == 0 &&
		      rte_rdma_qp_endpoint_get(other, &theirs) == 0 &&
		      rte_rdma_qp_establish(qp, &theirs, &patient) == 0 &&
		      rte_rdma_qp_establish(other, &ours, &patient) == 0,
	      "connect two QPs");
}

struct link *
link_open(void)
{
	struct link *link = rte_zmalloc(NULL, sizeof(*link), 0);

	check(link != NULL, "allocate a link");
	link->initiator = open_end(0);
	link->target = open_end(1);
	link_connect(link->initiator.qp, link->target.qp);
	return link;
}

void
link_prepare(struct link *link, enum rte_rdma_opcode opcode, uint32_t size)
{
	for (uint32_t i = 0; i < BURST; i++) {
		uint32_t offset = i * size % BUFFER_SIZE;

		link->burst[i] = (struct rte_rdma_send_wr){
			.addr = RTE_PTR_ADD(rte_rdma_mr_addr(link->initiator.mr), offset),
			.length = size,
			.opcode = (uint8_t)opcode,
			.flags = i == BURST - 1 ? RTE_RDMA_WR_F_SIGNAL : 0,
			.remote_addr = rte_rdma_mr_remote_addr(link->target.mr) + offset,
			.rkey = rte_rdma_mr_rkey(link->target.mr),
		};
		link->receives[i] = (struct rte_rdma_recv_wr){
			.addr = RTE_PTR_ADD(rte_rdma_mr_addr(link->target.mr), offset),
			.length = size,
		};
	}
}

uint16_t
link_take_completions(const struct end *end)
{
	struct rte_rdma_completion completions[BURST];
	uint16_t count = rte_rdma_cq_poll(end->cq, completions, BURST);

	for (uint16_t i = 0; i < count; i++)
		check(completions[i].status == RTE_RDMA_SUCCESS, "complete a request");
	return count;
}

void
link_drive(struct link *link, uint32_t depth)
{
	for (; link->nb_posted - link->nb_done + BURST <= depth; link->nb_posted += BURST)
		check(rte_rdma_post_send(link->initiator.qp, link->burst, BURST) == BURST,
		      "post a burst");
	rte_rdma_worker_poll(link->initiator.worker);
	link->nb_done += (uint64_t)link_take_completions(&link->initiator) * BURST;
}

void
link_serve(struct link *link)
{
	for (; link->burst->opcode == RTE_RDMA_OP_SEND && link->nb_receives < STREAM_DEPTH / 2;
	     link->nb_receives += BURST)
		check(rte_rdma_post_recv(link->target.qp, link->receives, BURST) == BURST,
		      "post receives");
	rte_rdma_worker_poll(link->target.worker);
	link->nb_receives -= link_take_completions(&link->target);
}
