/* SPDX-License-Identifier: BSD-3-Clause */

/* ibv_wr_*(): requests are built up as classic ones, and posted together at the end. */

#include "verbs/verbs.h"

/* A request, and behind it its pieces or its inline data. Slots move, so pointers come last. */
struct slot {
	struct ibv_send_wr wr;
	struct ibv_sge pieces[];
};

static size_t
slot_size(const struct preload_qp *qp)
{
	const struct ibv_qp_cap *cap = &qp->attr.cap;

	return sizeof(struct slot) +
	       sizeof(struct ibv_sge) * RTE_MAX(cap->max_send_sge,
						2 + cap->max_inline_data / sizeof(struct ibv_sge));
}

static struct slot *
slot_at(const struct preload_qp *qp, uint32_t index)
{
	return (struct slot *)(void *)(qp->batch.slots + index * slot_size(qp));
}

/* The first error stays, for ibv_wr_complete(). */
static struct slot *
spoil(struct ibv_qp_ex *ex, int error)
{
	struct preload_batch *batch = &PRELOAD_OF(qp, ex)->batch;

	if (batch->error == 0)
		batch->error = error;
	return NULL;
}

static struct slot *
last_slot(struct ibv_qp_ex *ex)
{
	const struct preload_qp *qp = PRELOAD_OF(qp, ex);

	if (qp->batch.error != 0 || qp->batch.count == 0)
		return spoil(ex, EINVAL);
	return slot_at(qp, qp->batch.count - 1);
}

static void
add(struct ibv_qp_ex *ex, const struct ibv_send_wr *wr)
{
	struct preload_qp *qp = PRELOAD_OF(qp, ex);
	struct preload_batch *batch = &qp->batch;
	struct slot *slot;

	if ((ex->wr_flags & ~PRELOAD_SEND_FLAGS) != 0)
		spoil(ex, EOPNOTSUPP);
	if (batch->count == batch->size) {
		const uint32_t size = RTE_MIN(2 * batch->size + 1, qp->attr.cap.max_send_wr);
		void *larger =
			size > batch->size ? reallocarray(batch->slots, size, slot_size(qp)) : NULL;

		if (larger == NULL) {
			spoil(ex, ENOMEM);
			return;
		}
		batch->slots = larger;
		batch->size = size;
	}
	slot = slot_at(qp, batch->count++);
	slot->wr = *wr;
	slot->wr.wr_id = ex->wr_id;
	slot->wr.send_flags = ex->wr_flags & ~IBV_SEND_INLINE;
}

#define ADD(ex, operation, ...) add(ex, &(struct ibv_send_wr){.opcode = (operation), __VA_ARGS__})

static void
wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr, uint64_t compare,
		  uint64_t swap)
{
	ADD(ex, IBV_WR_ATOMIC_CMP_AND_SWP, .wr.atomic = {remote_addr, compare, swap, rkey});
}

static void
wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr, uint64_t addend)
{
	ADD(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, .wr.atomic = {remote_addr, addend, 0, rkey});
}

static void
wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
	   const struct ibv_mw_bind_info *info)
{
	ADD(ex, IBV_WR_BIND_MW, .bind_mw = {mw, rkey, *info});
}

static void
wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	ADD(ex, IBV_WR_LOCAL_INV, .invalidate_rkey = rkey);
}

static void
wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	ADD(ex, IBV_WR_RDMA_READ, .wr.rdma = {remote_addr, rkey});
}

static void
wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	ADD(ex, IBV_WR_RDMA_WRITE, .wr.rdma = {remote_addr, rkey});
}

static void
wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr, __be32 imm)
{
	ADD(ex, IBV_WR_RDMA_WRITE_WITH_IMM, .imm_data = imm, .wr.rdma = {remote_addr, rkey});
}

static void
wr_send(struct ibv_qp_ex *ex)
{
	ADD(ex, IBV_WR_SEND);
}

static void
wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	ADD(ex, IBV_WR_SEND_WITH_IMM, .imm_data = imm);
}

static void
wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	ADD(ex, IBV_WR_SEND_WITH_INV, .invalidate_rkey = rkey);
}

static void
wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t remote_qpn, uint32_t remote_qkey)
{
	struct slot *slot = last_slot(ex);

	if (slot == NULL)
		return;
	slot->wr.wr.ud.ah = ah;
	slot->wr.wr.ud.remote_qpn = remote_qpn;
	slot->wr.wr.ud.remote_qkey = remote_qkey;
}

static void
wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *pieces)
{
	struct slot *slot = count <= PRELOAD_OF(qp, ex)->attr.cap.max_send_sge ? last_slot(ex) :
										 spoil(ex, ENOMEM);

	if (slot == NULL)
		return;
	for (size_t i = 0; i < count; i++)
		slot->pieces[i] = pieces[i];
	slot->wr.num_sge = (int)count;
}

static void
wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){addr, length, lkey});
}

/* The data follows the first piece. */
static void
wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_data_buf *buffers)
{
	struct slot *slot = last_slot(ex);
	size_t length = 0;

	if (slot == NULL)
		return;
	for (size_t i = 0; i < count; length += buffers[i++].length) {
		if (buffers[i].length > PRELOAD_OF(qp, ex)->attr.cap.max_inline_data - length) {
			spoil(ex, ENOMEM);
			return;
		}
		if (buffers[i].length != 0)
			memcpy((uint8_t *)&slot->pieces[1] + length, buffers[i].addr,
			       buffers[i].length);
	}
	slot->pieces[0] = (struct ibv_sge){.length = (uint32_t)length};
	slot->wr.num_sge = 1;
	slot->wr.send_flags |= IBV_SEND_INLINE;
}

static void
wr_set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){addr, length});
}

static void
wr_start(struct ibv_qp_ex *ex)
{
	struct preload_batch *batch = &PRELOAD_OF(qp, ex)->batch;

	pthread_mutex_lock(&batch->lock);
	batch->count = 0;
	batch->error = 0;
}

static void
wr_abort(struct ibv_qp_ex *ex)
{
	pthread_mutex_unlock(&PRELOAD_OF(qp, ex)->batch.lock);
}

static int
post(struct preload_qp *qp)
{
	const uint32_t count = qp->batch.count;

	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = slot_at(qp, i);

		slot->wr.next = i + 1 < count ? &slot_at(qp, i + 1)->wr : NULL;
		slot->wr.sg_list = slot->pieces;
		if ((slot->wr.send_flags & IBV_SEND_INLINE) != 0)
			slot->pieces[0].addr = (uintptr_t)&slot->pieces[1];
	}
	return preload_post_batch(qp, &slot_at(qp, 0)->wr, count);
}

static int
wr_complete(struct ibv_qp_ex *ex)
{
	struct preload_qp *qp = PRELOAD_OF(qp, ex);
	int error = qp->batch.error == 0 && qp->batch.count != 0 ? post(qp) : qp->batch.error;

	wr_abort(ex);
	return error;
}

/* No QP can be made with the operations that stay NULL. */
void
preload_wr_ops(struct ibv_qp_ex *ops)
{
	pthread_mutex_init(&PRELOAD_OF(qp, ops)->batch.lock, NULL);
	ops->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ops->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ops->wr_bind_mw = wr_bind_mw;
	ops->wr_local_inv = wr_local_inv;
	ops->wr_rdma_read = wr_rdma_read;
	ops->wr_rdma_write = wr_rdma_write;
	ops->wr_rdma_write_imm = wr_rdma_write_imm;
	ops->wr_send = wr_send;
	ops->wr_send_imm = wr_send_imm;
	ops->wr_send_inv = wr_send_inv;
	ops->wr_set_ud_addr = wr_set_ud_addr;
	ops->wr_set_inline_data = wr_set_inline_data;
	ops->wr_set_inline_data_list = wr_set_inline_data_list;
	ops->wr_set_sge = wr_set_sge;
	ops->wr_set_sge_list = wr_set_sge_list;
	ops->wr_start = wr_start;
	ops->wr_complete = wr_complete;
	ops->wr_abort = wr_abort;
}
