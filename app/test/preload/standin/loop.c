/* SPDX-License-Identifier: BSD-3-Clause */

#include "standin.h"

#define RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

struct ibv_device *
the_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_device *device;

	CHECK(list != NULL && (device = list[0]) != NULL);
	ibv_free_device_list(list);
	return device;
}

static void
connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.qp_access_flags = RIGHTS | IBV_ACCESS_REMOTE_READ,
		.ah_attr = {.is_global = 1, .port_num = 1},
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.port_num = 1,
	};

	CHECK(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid) == 0);
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS) ==
	      0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER) == 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

void
loop_open(struct loop *loop, struct ibv_device *device)
{
	struct ibv_qp_init_attr attr = {
		.cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};

	CHECK((loop->context = ibv_open_device(device)) != NULL);
	CHECK((loop->pd = ibv_alloc_pd(loop->context)) != NULL);
	CHECK((loop->mr = ibv_reg_mr(loop->pd, loop->words, sizeof(loop->words), RIGHTS)) != NULL);
	CHECK((loop->cq = ibv_create_cq(loop->context, 2, NULL, NULL, 0)) != NULL);
	attr.send_cq = attr.recv_cq = loop->cq;
	CHECK((loop->qp = ibv_create_qp(loop->pd, &attr)) != NULL);
	connect_to_itself(loop->qp);
	loop_write(loop, loop->mr);
}

void
loop_write(struct loop *loop, const struct ibv_mr *mr)
{
	uint64_t *words = mr->addr;
	struct ibv_send_wr *bad,
		wr = {
			.sg_list = &(struct ibv_sge){(uintptr_t)words, sizeof(*words), mr->lkey},
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_WRITE,
			.wr.rdma = {(uintptr_t)&words[1], mr->rkey},
		};
	struct ibv_wc wc;
	int nb_polled;

	words[0] = words[1] + 1;
	CHECK(ibv_post_send(loop->qp, &wr, &bad) == 0);
	while ((nb_polled = ibv_poll_cq(loop->cq, 1, &wc)) == 0)
		;
	CHECK(nb_polled == 1 && wc.status == IBV_WC_SUCCESS && words[1] == words[0]);
}
