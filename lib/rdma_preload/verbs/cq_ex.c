/* SPDX-License-Identifier: BSD-3-Clause */

/* Extended CQs: an iterator over the classic poll. */

#include "verbs/verbs.h"

#define KNOWN_FLAGS (IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)

static int
next_poll(struct ibv_cq_ex *ex)
{
	struct preload_cq *cq = PRELOAD_OF(cq, ex);
	int count = ibv_poll_cq(&cq->verbs, 1, &cq->current);

	if (count <= 0)
		return count == 0 ? ENOENT : -count;
	ex->status = cq->current.status;
	ex->wr_id = cq->current.wr_id;
	return 0;
}

static void
end_poll(struct ibv_cq_ex *ex)
{
	pthread_mutex_unlock(&PRELOAD_OF(cq, ex)->poll_lock);
}

static int
start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int error;

	if (attr != NULL && attr->comp_mask != 0)
		return EINVAL;
	pthread_mutex_lock(&PRELOAD_OF(cq, ex)->poll_lock);
	error = next_poll(ex);
	if (error != 0)
		end_poll(ex);
	return error;
}

#define READER(type, field) \
	static type read_##field(struct ibv_cq_ex *ex) \
	{ \
		return PRELOAD_OF(cq, ex)->current.field; \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

static struct ibv_cq_ex *
create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	const uint32_t flags =
		(attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? attr->flags : 0;
	struct ibv_cq_ex *ex;

	if ((attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS) != 0 ||
	    (attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 || (flags & ~KNOWN_FLAGS) != 0)
		return preload_fail(EOPNOTSUPP);
	ex = (struct ibv_cq_ex *)ibv_create_cq(context, (int)attr->cqe, attr->cq_context,
					       attr->channel, (int)attr->comp_vector);
	if (ex == NULL)
		return NULL;
	PRELOAD_OF(cq, ex)->ignores_overrun = (flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0;
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	return ex;
}

void
preload_cq_ex_ops(struct verbs_context *ops)
{
	ops->create_cq_ex = create_cq_ex;
}
