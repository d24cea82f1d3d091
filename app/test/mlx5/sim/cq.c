/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion queues, and the CQEs in them. */

#include "clock.h"
#include "nic.h"

#define KNOWN_FLAGS (IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN | IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
#define SOLICITED_BIT 2
#define HASH_OFFSET 12
#define HASH_TYPE_OFFSET 16

static void
release(struct object *object)
{
	struct cq *cq = (struct cq *)object;

	LIST_REMOVE(cq, uar_link);
	cq->uar->base.nb_users--;
	if (cq->channel != NULL) {
		file_retract(cq->channel, &cq->nb_notifications_read);
		file_release(cq->channel);
	}
}

static int
create(const struct command *command, const struct ib_uverbs_ex_create_cq *request)
{
	const struct mlx5_ib_create_cq *layout = command->driver_in;
	struct ib_uverbs_create_cq_resp *response = command->out;
	struct mlx5_ib_create_cq_resp *driver_response = command->driver_out;
	struct uar *uar = object_find(command->context, OBJECT_UAR, layout->uar_page_index);
	struct file *channel = file_of(request->comp_channel);
	struct cq *cq;

	if (layout->cqe_comp_en != 0 || (request->flags & ~KNOWN_FLAGS) != 0)
		return EOPNOTSUPP;
	if (uar == NULL || request->cqe >= MAX_CQ_DEPTH || request->comp_vector != 0 ||
	    (layout->cqe_size != 64 && layout->cqe_size != 128) ||
	    (request->comp_channel >= 0 && channel == NULL))
		return EINVAL;
	cq = object_create(command->context, OBJECT_CQ, sizeof(*cq), NULL);
	if (cq == NULL)
		return ENOMEM;
	cq->base.user_handle = request->user_handle;
	cq->base.release = release;
	cq->uar = uar;
	uar->base.nb_users++;
	LIST_INSERT_HEAD(&uar->cqs, cq, uar_link);
	cq->ring = pointer_of(layout->buf_addr);
	cq->nb_entries = round_up_to_power_of_2(request->cqe + 1);
	cq->entry_size = layout->cqe_size;
	cq->record = pointer_of(layout->db_addr);
	cq->ignores_overrun = (request->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0;
	cq->channel = channel != NULL ? file_hold(channel) : NULL;
	/* The first request to arm may store 0, which would not show. */
	cq->record[ARM_RECORD] = cq->arm_record_seen = UINT32_MAX;
	response->cq_handle = driver_response->cqn = cq->base.handle;
	response->cqe = cq->nb_entries - 1;
	return 0;
}

int
cq_create(const struct command *command)
{
	const struct ib_uverbs_create_cq *request = command->in;
	struct ib_uverbs_ex_create_cq extended = {request->user_handle, request->cqe,
						  request->comp_vector, request->comp_channel};

	return create(command, &extended);
}

int
cq_create_ex(const struct command *command)
{
	struct ib_uverbs_ex_create_cq_resp *response = command->out;

	response->response_length = sizeof(*response);
	return create(command, command->in);
}

int
cq_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_cq *request = command->in;
	struct ib_uverbs_destroy_cq_resp *response = command->out;
	const struct cq *cq = object_find(command->context, OBJECT_CQ, request->cq_handle);

	if (cq == NULL)
		return EINVAL;
	uar_scan();
	response->comp_events_reported = cq->nb_notifications_read;
	return object_destroy(command->context, OBJECT_CQ, request->cq_handle,
			      &response->async_events_reported);
}

bool
cq_can_carry(const struct cq *cq, uint64_t length)
{
	return length != 0 && length <= cq->entry_size / 2;
}

static bool
has_room(struct cq *cq)
{
	uint32_t nb_consumed = be32toh(LOAD(&cq->record[CONSUMER_RECORD]));

	if (!cq->overrun && !cq->ignores_overrun &&
	    ((cq->nb_produced - nb_consumed) & MASK_24) >= cq->nb_entries) {
		sim_violation(MLX5_SIM_OVERRUN, "CQ %u of %u entries has produced %u, consumed %u",
			      cq->base.handle, cq->nb_entries, cq->nb_produced & MASK_24,
			      nb_consumed);
		cq->overrun = true;
		object_raise(&cq->base, IBV_EVENT_CQ_ERR);
	}
	return !cq->overrun;
}

/* Returns the bit that says where the payload is. */
static uint8_t
place_payload(struct mlx5_cqe64 *cqe, uint8_t *entry, const struct completion *completion)
{
	if (completion->length <= 32) {
		memcpy(cqe, completion->payload, completion->length);
		sim.counters.scattered_32++;
		return MLX5_INLINE_SCATTER_32;
	}
	memcpy(entry, completion->payload, completion->length);
	sim.counters.scattered_64++;
	return MLX5_INLINE_SCATTER_64;
}

static void
report_frame(struct mlx5_cqe64 *cqe, const struct frame_report *frame)
{
	uint32_t hash = htobe32(frame->hash);

	memcpy((uint8_t *)cqe + HASH_OFFSET, &hash, sizeof(hash));
	((uint8_t *)cqe)[HASH_TYPE_OFFSET] = frame->hash_type;
	cqe->hds_ip_ext = frame->verdicts;
	cqe->l4_hdr_type_etc = frame->header_types;
	cqe->sop_drop_qpn = 0; /* The flow's tag takes the place of the QP's number. */
}

void
cq_push(struct cq *cq, struct qp *qp, const struct completion *completion)
{
	uint8_t *entry = cq->ring + (size_t)(cq->nb_produced % cq->nb_entries) * cq->entry_size;
	uint8_t *place = entry + cq->entry_size - sizeof(struct mlx5_cqe64);
	uint8_t op_own =
		(uint8_t)(completion->opcode << 4 | (cq->nb_produced / cq->nb_entries & 1));
	union {
		struct mlx5_cqe64 good;
		struct mlx5_err_cqe error;
	} cqe;

	if (!has_room(cq)) {
		qp_fail(qp, IBV_EVENT_QP_FATAL);
		return;
	}
	memset(&cqe, 0, sizeof(cqe));
	cqe.good.srqn_uidx = htobe32(qp->user_index);
	cqe.good.sop_drop_qpn = htobe32((uint32_t)completion->send_opcode << 24 | qp->num);
	cqe.good.wqe_counter = htobe16(completion->wqe_index);
	if (completion->syndrome != 0) {
		cqe.error.syndrome = completion->syndrome;
	} else {
		cqe.good.flags_rqpn = htobe32(completion->flags_and_source);
		cqe.good.imm_inval_pkey = completion->immediate;
		cqe.good.byte_cnt = htobe32(completion->length);
		cqe.good.timestamp = htobe64(clock_ticks());
		op_own |= completion->solicited ? SOLICITED_BIT : 0;
		if (completion->frame != NULL)
			report_frame(&cqe.good, completion->frame);
		if (completion->payload != NULL)
			op_own |= place_payload(&cqe.good, entry, completion);
	}
	memcpy(place, &cqe, offsetof(struct mlx5_cqe64, op_own));
	/* Hands over the CQE and the data before it; pairs with the poller's owner check. */
	STORE(place + offsetof(struct mlx5_cqe64, op_own), op_own);
	cq->nb_produced++;
	sim.counters.cqes++;
	cq_notify(cq, completion->solicited || completion->syndrome != 0);
}
