/* SPDX-License-Identifier: BSD-3-Clause */

/* fpga [EAL options]: take writes from a sender that has no connection manager. */

#include <inttypes.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_rdmadev.h>

static void
need(bool ok, const char *what)
{
	if (!ok)
		rte_exit(1, "cannot %s\n", what);
}

int
main(int argc, char **argv)
{
	need(rte_eal_init(argc, argv) >= 0, "start EAL");
	struct rte_rdma_worker *worker = rte_rdma_worker_create(0, NULL);
	need(worker != NULL && rte_rdma_worker_acquire(worker) == 0, "make a worker");
	struct rte_rdma_cq *cq = rte_rdma_cq_create(worker, NULL);
	need(cq != NULL, "make a CQ");

	/* The QP number, the key and the address are those in the FPGA's registers. */
	struct rte_rdma_qp_conf qp_conf = {.type = RTE_RDMA_QP_UC, .send_cq = cq, .qp_num = 0x77};
	struct rte_rdma_qp *qp = rte_rdma_qp_create(worker, &qp_conf);
	struct rte_rdma_mr_conf ring_conf = {
		.length = 16 << 20,
		.access = RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_WRITE,
		.rkey = 0xabcd00,
		.flags = RTE_RDMA_MR_F_REMOTE_ADDR,
		.remote_addr = 0,
	};
	struct rte_rdma_mr *ring = rte_rdma_mr_alloc(rte_rdma_pd_default(0), &ring_conf);
	need(qp != NULL && ring != NULL, "make the QP and the ring");

	struct rte_rdma_endpoint fpga = {.qp_num = 0x321, .psn = 0, .mtu = 1024};
	need(rte_rdma_addr_parse("192.0.2.2", &fpga.addr) == 0, "read the address");
	need(rte_rdma_qp_establish(qp, &fpga, NULL) == 0, "connect the QP");

	/* Each write with immediate data uses up a receive, which needs no buffer. */
	const struct rte_rdma_recv_wr empty = {0};
	while (rte_rdma_post_recv(qp, &empty, 1) == 1)
		continue;
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("waiting for writes");

	for (;;) {
		struct rte_rdma_completion done;

		rte_rdma_worker_poll(worker);
		if (rte_rdma_cq_poll(cq, &done, 1) == 0)
			continue;
		need(done.status == RTE_RDMA_SUCCESS, "receive");
		/* The data is at rte_rdma_mr_addr(ring), plus done.remote_addr. */
		printf("block %u: %u bytes at %#" PRIx64 "%s\n", done.imm, done.length,
		       done.remote_addr,
		       (done.flags & RTE_RDMA_COMPLETION_F_GAP) != 0 ? ", after a gap" : "");
		need(rte_rdma_post_recv(qp, &empty, 1) == 1, "post a receive");
	}
}
