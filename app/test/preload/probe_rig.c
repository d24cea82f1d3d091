/* SPDX-License-Identifier: BSD-3-Clause */

#include <dirent.h>

#include "probe_rig.h"

_Alignas(8) uint8_t memory[2 * HALF];
struct ibv_context *context;
struct ibv_pd *pd;
struct ibv_mr *mr;
struct ibv_comp_channel *channel;
struct ibv_cq *cq;
struct ibv_srq *srq;
struct ibv_qp *a, *b;

struct ibv_context *
open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *opened = ibv_open_device(list[0]);

	ibv_free_device_list(list);
	return opened;
}

void
set_up(void)
{
	CHECK((context = open_device()) != NULL);
	CHECK((pd = ibv_alloc_pd(context)) != NULL);
	CHECK((mr = ibv_reg_mr(pd, memory, sizeof(memory), ALL_RIGHTS)) != NULL);
	CHECK((channel = ibv_create_comp_channel(context)) != NULL);
	CHECK((cq = ibv_create_cq(context, 4 * DEPTH, &cq, channel, 0)) != NULL);
}

struct ibv_qp *
make_qp(struct ibv_srq *shared)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = shared,
		.cap = {DEPTH, DEPTH, 1, 1},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_BIND_MW,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

	CHECK(qp != NULL);
	return qp;
}

void
start_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	const bool is_rc = qp->qp_type == IBV_QPT_RC, is_ud = qp->qp_type == IBV_QPT_UD;
	const int on_peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int on_retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.qp_access_flags = ALL_RIGHTS,
		.ah_attr = {.is_global = 1, .port_num = 1},
		.max_rd_atomic = DEPTH,
		.max_dest_rd_atomic = DEPTH,
		.min_rnr_timer = 12,
		.port_num = 1,
		.rnr_retry = 7,
	};

	CHECK(ibv_query_gid(context, 1, 0, &attr.ah_attr.grh.dgid) == 0);
	CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT) == EINVAL);
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
				    (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)) == 0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(
		      qp, &attr,
		      IBV_QP_STATE | (is_ud ? 0 : on_peer) |
			      (is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0)) == 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN |
				    (is_rc ? on_retries | IBV_QP_MAX_QP_RD_ATOMIC : 0)) == 0);
}

void
join(void)
{
	a = make_qp(NULL);
	b = make_qp(srq);
	start_qp(a, b);
	start_qp(b, a);
}

int
post(enum ibv_wr_opcode opcode, struct ibv_sge piece, uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_send_wr *bad, wr = {.sg_list = &piece, .num_sge = 1, .opcode = opcode};

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (__typeof__(wr.wr.atomic)){remote_addr, 1, 0, rkey};
	else
		wr.wr.rdma = (__typeof__(wr.wr.rdma)){remote_addr, rkey};
	return ibv_post_send(a, &wr, &bad);
}

struct ibv_sge
piece_at(size_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)&memory[offset], length, mr->lkey};
}

struct ibv_wc
next_completion_in(struct ibv_cq *queue)
{
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(queue, 1, &wc)) == 0)
		;
	CHECK(count == 1);
	return wc;
}

bool
next_event_is(enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	CHECK(ibv_get_async_event(context, &event) == 0);
	ibv_ack_async_event(&event);
	return event.event_type == type && event.element.qp == object;
}

struct ibv_wc
next_completion(void)
{
	return next_completion_in(cq);
}

struct ibv_qp *
make_qp_on(enum ibv_qp_type type, struct ibv_cq *send_cq, struct ibv_cq *recv_cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.cap = {LONG_LIST, LONG_LIST, 2, 2},
		.qp_type = type,
		.sq_sig_all = 1,
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	CHECK(qp != NULL);
	return qp;
}

void
join_as(enum ibv_qp_type type)
{
	a = make_qp_on(type, cq, cq);
	b = make_qp_on(type, cq, cq);
	start_qp(a, b);
	start_qp(b, a);
}

void
post_receive(struct ibv_qp *qp, struct ibv_sge piece)
{
	struct ibv_recv_wr *bad, wr = {.sg_list = &piece, .num_sge = 1};

	CHECK(ibv_post_recv(qp, &wr, &bad) == 0);
}

int
count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	CHECK(folder != NULL);
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}
