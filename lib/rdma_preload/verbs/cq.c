/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion queues. */

#include "verbs/verbs.h"

#define BURST 32
/* RoCE has no service level. A ConnectX and Soft-RoCE give the packet's type there. */
#define SL_IPV6 1
#define SL_IPV4 2

struct ibv_cq *
ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
	      struct ibv_comp_channel *channel, int comp_vector)
{
	struct rte_rdma_cq_conf conf = {.depth = (uint32_t)cqe};
	struct preload_cq *cq;

	PRELOAD_PASS(context, ibv_create_cq, context, cqe, cq_context, channel, comp_vector);
	if (cqe < 1 || cqe > PRELOAD_MAX_CQE || comp_vector != 0 ||
	    (channel != NULL && channel->context != context))
		return preload_fail(EINVAL);
	PRELOAD_LOCK_OPEN(context, NULL);
	conf.context = preload_context_of(context)->owner;
	conf.user = cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return NULL;
	cq->rte = rte_rdma_cq_create(preload_engine.worker, &conf);
	if (cq->rte == NULL)
		return preload_discard(cq, preload_creation_error());
	cq->verbs = (struct ibv_cq){context, channel, cq_context, .cqe = cqe};
	pthread_mutex_init(&cq->verbs.mutex, NULL);
	pthread_cond_init(&cq->verbs.cond, NULL);
	pthread_mutex_init(&cq->poll_lock, NULL);
	if (channel != NULL)
		channel->refcnt++;
	return preload_object_publish(context, cq);
}

static int
retire(struct preload_cq *cq)
{
	struct preload_channel *channel = PRELOAD_OF(channel, cq->verbs.channel);
	int ret;

	PRELOAD_LOCK(EPERM);
	ret = preload_is_open(cq->verbs.context) ? rte_rdma_cq_destroy(cq->rte) : 0;
	if (ret != 0)
		return -ret;
	preload_events_withdraw(cq->verbs.context, cq);
	if (channel == NULL)
		return 0;
	if (cq->nb_notices != 0)
		preload_queue_remove(&channel->events, &cq->notice);
	channel->verbs.refcnt--;
	return 0;
}

int
ibv_destroy_cq(struct ibv_cq *cq)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	int error;

	PRELOAD_PASS(cq->context, ibv_destroy_cq, cq);
	error = retire(ours);
	if (error != 0)
		return errno = error;
	preload_await_acks(&cq->mutex, &cq->cond, &cq->comp_events_completed,
			   ours->nb_notices_taken);
	preload_await_acks(&cq->mutex, &cq->cond, &cq->async_events_completed,
			   ours->nb_events_taken);
	free(ours->stash);
	preload_object_release(cq->context, ours);
	return 0;
}

/* Move all completions to the start of the stash. Those that find no memory stay where they are. */
static void
stash_all(struct preload_cq *cq)
{
	uint16_t count;

	cq->stash_end -= cq->stash_first;
	if (cq->stash_first != 0)
		memmove(cq->stash, cq->stash + cq->stash_first, cq->stash_end * sizeof(*cq->stash));
	cq->stash_first = 0;
	do {
		if (cq->stash_size - cq->stash_end < BURST) {
			const uint32_t size = 2 * cq->stash_size + BURST;
			void *larger = reallocarray(cq->stash, size, sizeof(*cq->stash));

			if (larger == NULL)
				return;
			cq->stash = larger;
			cq->stash_size = size;
		}
		count = rte_rdma_cq_poll(cq->rte, cq->stash + cq->stash_end, BURST);
		cq->stash_end += count;
	} while (count == BURST);
}

bool
preload_cq_holds(struct preload_cq *cq, uint32_t qp_num, uint8_t status)
{
	stash_all(cq);
	for (uint32_t i = 0; i < cq->stash_end; i++)
		if (cq->stash[i].qp_num == qp_num && cq->stash[i].status == status)
			return true;
	return false;
}

void
preload_cq_purge(struct preload_cq *cq, uint32_t qp_num)
{
	uint32_t nb_kept = 0;

	stash_all(cq);
	for (uint32_t i = 0; i < cq->stash_end; i++)
		if (cq->stash[i].qp_num != qp_num)
			cq->stash[nb_kept++] = cq->stash[i];
	cq->stash_end = nb_kept;
}

int
ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	int error = EINVAL;

	PRELOAD_PASS(cq->context, ibv_resize_cq, cq, cqe);
	PRELOAD_LOCK_OPEN(cq->context, EPERM);
	stash_all(ours);
	if (cqe >= (int)ours->stash_end && cqe <= PRELOAD_MAX_CQE)
		error = -rte_rdma_cq_resize(ours->rte, (uint32_t)cqe);
	if (error != 0)
		return errno = error;
	cq->cqe = cqe;
	return 0;
}

static enum ibv_wc_status
status_of(uint8_t status)
{
	static const uint8_t statuses[] = {
		[RTE_RDMA_SUCCESS] = IBV_WC_SUCCESS,
		[RTE_RDMA_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[RTE_RDMA_LOCAL_LENGTH_ERROR] = IBV_WC_LOC_LEN_ERR,
		[RTE_RDMA_LOCAL_PROTECTION_ERROR] = IBV_WC_LOC_PROT_ERR,
		[RTE_RDMA_REMOTE_ACCESS_ERROR] = IBV_WC_REM_ACCESS_ERR,
		[RTE_RDMA_REMOTE_INVALID_REQUEST] = IBV_WC_REM_INV_REQ_ERR,
		[RTE_RDMA_REMOTE_OPERATION_ERROR] = IBV_WC_REM_OP_ERR,
		[RTE_RDMA_RETRY_EXCEEDED] = IBV_WC_RETRY_EXC_ERR,
		[RTE_RDMA_RNR_RETRY_EXCEEDED] = IBV_WC_RNR_RETRY_EXC_ERR,
		[RTE_RDMA_BAD_RESPONSE] = IBV_WC_BAD_RESP_ERR,
		[RTE_RDMA_MTU_MISMATCH] = IBV_WC_LOC_QP_OP_ERR,
		[RTE_RDMA_WINDOW_ERROR] = IBV_WC_MW_BIND_ERR,
	};

	return status < RTE_DIM(statuses) ? statuses[status] : IBV_WC_GENERAL_ERR;
}

static void
convert(const struct rte_rdma_completion *from, struct ibv_wc *to)
{
	static const uint8_t opcodes[UINT8_MAX + 1] = {
		[RTE_RDMA_OP_SEND] = IBV_WC_SEND,
		[RTE_RDMA_OP_WRITE] = IBV_WC_RDMA_WRITE,
		[RTE_RDMA_OP_READ] = IBV_WC_RDMA_READ,
		[RTE_RDMA_OP_FETCH_ADD] = IBV_WC_FETCH_ADD,
		[RTE_RDMA_OP_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
		[RTE_RDMA_OP_BIND] = IBV_WC_BIND_MW,
		[RTE_RDMA_OP_INVALIDATE] = IBV_WC_LOCAL_INV,
		[RTE_RDMA_OP_RECV] = IBV_WC_RECV,
		[RTE_RDMA_OP_RECV_WRITE] = IBV_WC_RECV_RDMA_WITH_IMM,
	};

	*to = (struct ibv_wc){
		.wr_id = from->user,
		.status = status_of(from->status),
		.opcode = opcodes[from->opcode],
		.vendor_err = from->status,
		.byte_len = from->length,
		.qp_num = from->qp_num,
		.src_qp = from->source_qp_num,
	};
	if ((from->flags & RTE_RDMA_COMPLETION_F_GRH) != 0) {
		to->wc_flags |= IBV_WC_GRH;
		to->sl = (from->flags & RTE_RDMA_COMPLETION_F_IPV6) != 0 ? SL_IPV6 : SL_IPV4;
	}
	if ((from->flags & RTE_RDMA_COMPLETION_F_IMM) != 0) {
		to->wc_flags |= IBV_WC_WITH_IMM;
		to->imm_data = htonl(from->imm);
	} else if ((from->flags & RTE_RDMA_COMPLETION_F_INVALIDATED) != 0) {
		to->wc_flags |= IBV_WC_WITH_INV;
		to->invalidated_rkey = from->invalidated_rkey;
	}
}

static int
take(struct preload_cq *cq, int room, struct ibv_wc *wcs)
{
	struct rte_rdma_completion burst[BURST];
	uint16_t nb_polled = BURST;
	int count = 0;

	while (count < room && cq->stash_first != cq->stash_end)
		convert(&cq->stash[cq->stash_first++], &wcs[count++]);
	while (count < room && nb_polled == BURST) {
		nb_polled =
			rte_rdma_cq_poll(cq->rte, burst, (uint16_t)RTE_MIN(room - count, BURST));
		for (uint16_t i = 0; i < nb_polled; i++)
			convert(&burst[i], &wcs[count++]);
	}
	return count;
}

static int
poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wcs)
{
	int count;

	PRELOAD_LOCK_OPEN(cq->context, -EPERM);
	count = take(PRELOAD_OF(cq, cq), room, wcs);
	if (count == room)
		return count;
	preload_progress();
	return count + take(PRELOAD_OF(cq, cq), room - count, wcs + count);
}

static int
req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);

	PRELOAD_LOCK_OPEN(cq->context, EPERM);
	ours->wants_any |= solicited_only == 0;
	return -rte_rdma_cq_arm(ours->rte, solicited_only != 0 ? RTE_RDMA_ARM_F_SOLICITED : 0);
}

void
preload_cq_ops(struct verbs_context *ops)
{
	ops->context.ops.poll_cq = poll_cq;
	ops->context.ops.req_notify_cq = req_notify_cq;
}
