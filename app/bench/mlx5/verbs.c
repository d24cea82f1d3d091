/* SPDX-License-Identifier: BSD-3-Clause */

/* Plain libibverbs at its best: in a thread domain, with its requests filled in beforehand. */

#include <errno.h>

#include <infiniband/verbs.h>

#include "contender.h"

#define PORT 1

static struct ibv_context *context;
static struct ibv_mr *region;
static struct ibv_cq_ex *sender_cq, *receiver_cq;
static struct ibv_qp *sender, *receiver;
static struct ibv_qp_ex *sender_ex;
static char buffers[2 * MAX_BURST][MESSAGE_SIZE];
static struct ibv_sge pieces[2 * MAX_BURST];
/* Each is one chain; a burst starts as far from its end as it is long. */
static struct ibv_send_wr writes[MAX_BURST], sends[MAX_BURST];
static struct ibv_recv_wr recvs[MAX_BURST];
static struct ibv_wc completions[MAX_BURST];

static struct ibv_qp *
make_qp(struct ibv_pd *pd, struct ibv_cq_ex **cq)
{
	struct ibv_cq_init_attr_ex cq_attr = {
		.cqe = 2 * QUEUE_DEPTH,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	struct ibv_qp_init_attr_ex attr = {
		.cap = {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE,
	};
	struct ibv_qp *qp;

	*cq = ibv_create_cq_ex(context, &cq_attr);
	check(*cq != NULL, "create a CQ");
	attr.send_cq = ibv_cq_ex_to_cq(*cq);
	attr.recv_cq = attr.send_cq;
	qp = ibv_create_qp_ex(context, &attr);
	check(qp != NULL, "create a QP");
	return qp;
}

static void
face(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = {.grh.hop_limit = 1, .is_global = 1, .port_num = PORT},
		.port_num = PORT,
	};

	check(ibv_query_gid(context, PORT, 0, &attr.ah_attr.grh.dgid) == 0, "read a GID");
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]) == 0,
		      "connect a QP");
}

static void
prepare_requests(void)
{
	for (unsigned int i = 0; i < 2 * MAX_BURST; i++)
		pieces[i] = (struct ibv_sge){(uintptr_t)buffers[i], MESSAGE_SIZE, region->lkey};
	for (unsigned int i = 0; i < MAX_BURST; i++) {
		bool is_last = i == MAX_BURST - 1;

		sends[i] = (struct ibv_send_wr){
			.wr_id = i,
			.next = is_last ? NULL : &sends[i + 1],
			.sg_list = &pieces[i],
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.rdma = {pieces[MAX_BURST + i].addr, region->rkey},
		};
		writes[i] = sends[i];
		writes[i].next = is_last ? NULL : &writes[i + 1];
		writes[i].opcode = IBV_WR_RDMA_WRITE;
		recvs[i] = (struct ibv_recv_wr){i, is_last ? NULL : &recvs[i + 1],
						&pieces[MAX_BURST + i], 1};
	}
}

static void
open_device(const char *name __rte_unused)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_parent_domain_init_attr domain = {0};
	struct ibv_pd *pd;

	context = devices != NULL && devices[0] != NULL ? ibv_open_device(devices[0]) : NULL;
	check(context != NULL, "open a verbs device");
	ibv_free_device_list(devices);
	domain.pd = ibv_alloc_pd(context);
	domain.td = ibv_alloc_td(context, &(struct ibv_td_init_attr){0});
	check(domain.pd != NULL && domain.td != NULL, "allocate domains");
	pd = ibv_alloc_parent_domain(context, &domain);
	region = ibv_reg_mr(domain.pd, buffers, sizeof(buffers),
			    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	check(pd != NULL && region != NULL, "register memory");
	sender = make_qp(pd, &sender_cq);
	receiver = make_qp(pd, &receiver_cq);
	sender_ex = ibv_qp_to_qp_ex(sender);
	face(sender, receiver);
	face(receiver, sender);
	prepare_requests();
}

static void
close_device(void)
{
	check(ibv_destroy_qp(sender) == 0 && ibv_destroy_qp(receiver) == 0, "destroy the QPs");
}

MEASURED bool
measured_post_write(unsigned int count)
{
	struct ibv_send_wr *refused;

	return ibv_post_send(sender, &writes[MAX_BURST - count], &refused) == 0;
}

static bool
post_send(unsigned int count)
{
	struct ibv_send_wr *refused;

	return ibv_post_send(sender, &sends[MAX_BURST - count], &refused) == 0;
}

MEASURED bool
measured_post_recv(unsigned int count)
{
	struct ibv_recv_wr *refused;

	return ibv_post_recv(receiver, &recvs[MAX_BURST - count], &refused) == 0;
}

MEASURED bool
measured_poll_send(unsigned int count)
{
	return ibv_poll_cq(ibv_cq_ex_to_cq(sender_cq), (int)count, completions) == (int)count;
}

MEASURED bool
measured_poll_recv(unsigned int count)
{
	return ibv_poll_cq(ibv_cq_ex_to_cq(receiver_cq), (int)count, completions) == (int)count;
}

MEASURED bool
measured_poll_empty(void)
{
	return ibv_poll_cq(ibv_cq_ex_to_cq(sender_cq), 1, completions) == 0;
}

MEASURED bool
measured_post_write_ex(unsigned int count)
{
	struct ibv_qp_ex *qp = sender_ex;

	ibv_wr_start(qp);
	for (unsigned int i = 0; i < count; i++) {
		qp->wr_id = i;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, region->rkey, (uintptr_t)buffers[MAX_BURST + i]);
		ibv_wr_set_sge(qp, region->lkey, (uintptr_t)buffers[i], MESSAGE_SIZE);
	}
	return ibv_wr_complete(qp) == 0;
}

static __rte_always_inline bool
poll_ex(struct ibv_cq_ex *cq, unsigned int count)
{
	unsigned int found = 0;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
		return false;
	do {
		completions[found].wr_id = cq->wr_id;
		completions[found].status = cq->status;
		completions[found].opcode = ibv_wc_read_opcode(cq);
		completions[found].byte_len = ibv_wc_read_byte_len(cq);
	} while (++found < count && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return found == count;
}

MEASURED bool
measured_poll_send_ex(unsigned int count)
{
	return poll_ex(sender_cq, count);
}

MEASURED bool
measured_poll_recv_ex(unsigned int count)
{
	return poll_ex(receiver_cq, count);
}

MEASURED bool
measured_poll_empty_ex(void)
{
	return ibv_start_poll(sender_cq, &(struct ibv_poll_cq_attr){0}) == ENOENT;
}

const struct contender classic_contender = {
	.open = open_device,
	.close = close_device,
	.post_write = measured_post_write,
	.post_send = post_send,
	.post_recv = measured_post_recv,
	.poll_send = measured_poll_send,
	.poll_recv = measured_poll_recv,
	.poll_empty = measured_poll_empty,
};

const struct contender extended_contender = {
	.open = open_device,
	.close = close_device,
	.post_write = measured_post_write_ex,
	.post_send = post_send,
	.post_recv = measured_post_recv,
	.poll_send = measured_poll_send_ex,
	.poll_recv = measured_poll_recv_ex,
	.poll_empty = measured_poll_empty_ex,
};
