/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sends raw frames, with one doorbell and one completion for a burst. The ring holds the largest
 * WQE for each frame, so room is never counted in blocks.
 */

#include "mlx5_doorbell.h"
#include "mlx5_raw.h"

#define MAX_PIECES UINT8_MAX

_Static_assert(offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start) + VERBS_RAW_MIN_FRAME ==
		       sizeof(struct mlx5_wqe_eth_seg),
	       "the inline header fills the Ethernet segment");

static __rte_always_inline mlx5_rdma_segment
ethernet_segment(const struct mlx5_rdma_raw_qp *qp, const struct rte_mbuf *frame)
{
	const uint64_t asked = verbs_raw_qp_checksums(&qp->base, frame);
	const uint32_t flags = ((asked & RTE_MBUF_F_TX_IP_CKSUM) != 0 ? MLX5_ETH_WQE_L3_CSUM : 0) |
			       ((asked & RTE_MBUF_F_TX_L4_MASK) != 0 ? MLX5_ETH_WQE_L4_CSUM : 0);

	return (mlx5_rdma_segment){0, flags, 0,
				   qp->inlines_header ? RTE_BE16(VERBS_RAW_MIN_FRAME) : 0};
}

/* Copy the frame's start into the WQE's first block, and take it off the pieces. */
static __rte_always_inline void
add_header(struct mlx5_rdma_wqe *wqe, struct ibv_sge *piece)
{
	uint8_t *to =
		RTE_PTR_ADD(&wqe->start[1], offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start));

	wqe->nb_segments++;
	for (uint32_t left = VERBS_RAW_MIN_FRAME; left != 0; piece++) {
		const uint32_t part = RTE_MIN(left, piece->length);

		memcpy(to, (const void *)(uintptr_t)piece->addr, part);
		piece->addr += part;
		piece->length -= part;
		to += part;
		left -= part;
	}
}

static __rte_always_inline mlx5_rdma_segment *
write_wqe(struct mlx5_rdma_raw_qp *qp, const struct rte_mbuf *frame, struct ibv_sge *pieces,
	  uint32_t nb_pieces)
{
	struct mlx5_rdma_wqe wqe = mlx5_rdma_wqe_open(&qp->sq);

	wqe.start[wqe.nb_segments++] = ethernet_segment(qp, frame);
	if (qp->inlines_header)
		add_header(&wqe, pieces);
	for (uint32_t i = 0; i < nb_pieces; i++)
		if (likely(pieces[i].length != 0))
			mlx5_rdma_wqe_add(&wqe, mlx5_rdma_data_segment_of(&pieces[i]));
	return mlx5_rdma_wqe_finish(
		&wqe, (verbs_code){MLX5_OPCODE_SEND, qp->qp_num << MLX5_RDMA_CONTROL_SHIFT});
}

/* These return the WQE, or NULL if the frame was dropped. */

static __rte_noinline mlx5_rdma_segment *
write_any(struct mlx5_rdma_raw_qp *qp, struct rte_mbuf *frame)
{
	struct ibv_sge pieces[MAX_PIECES];
	const uint32_t nb_pieces = verbs_raw_qp_take(&qp->base, frame, pieces);

	return nb_pieces != 0 ? write_wqe(qp, frame, pieces, nb_pieces) : NULL;
}

static __rte_always_inline mlx5_rdma_segment *
write_frame(struct mlx5_rdma_raw_qp *qp, struct rte_mbuf *frame)
{
	const struct rte_rdma_raw_qp *base = &qp->base.base;
	struct ibv_sge piece = {rte_pktmbuf_mtod(frame, uintptr_t), frame->data_len};

	if (unlikely(piece.length != frame->pkt_len || frame->nb_segs != 1 ||
		     piece.length < VERBS_RAW_MIN_FRAME || piece.length > base->max_frame_size ||
		     qp->base.ring.failed ||
		     rte_rdma_pmd_pd_translate(base->pd, piece.addr, &piece.lkey) < piece.length))
		return write_any(qp, frame);
	verbs_raw_qp_record(&qp->base, frame, piece.lkey);
	return write_wqe(qp, frame, &piece, 1);
}

/* The index of the frame that an entry is about. */
static uint32_t
index_at(const struct mlx5_rdma_raw_qp *qp, const struct mlx5_cqe64 *cqe)
{
	const struct verbs_raw_ring *ring = &qp->base.ring;
	const uint16_t position = rte_be_to_cpu_16(cqe->wqe_counter);
	uint32_t index = ring->retired;

	while (ring->positions[index & ring->mask] != position && index + 1 != ring->posted)
		index++;
	return index;
}

static void
reap(struct mlx5_rdma_raw_qp *qp)
{
	struct mlx5_rdma_cq *cq = &qp->cq;
	const struct mlx5_cqe64 *last = NULL;
	bool failed = false;
	uint32_t index;

	while (!failed) {
		const uint8_t kind = mlx5_rdma_cq_next_kind(cq);

		if (!mlx5_rdma_kind_is_new(kind))
			break;
		failed = kind >> MLX5_RDMA_CQE_OPCODE_SHIFT != MLX5_CQE_REQ;
		last = cq->next;
		mlx5_rdma_cq_step(cq);
	}
	if (last == NULL)
		return;
	mlx5_rdma_read_barrier();
	index = index_at(qp, last);
	mlx5_rdma_cq_publish(cq);
	verbs_raw_qp_retire(&qp->base, failed ? index : index + 1);
	if (unlikely(failed))
		verbs_raw_qp_take_error(&qp->base);
}

uint16_t
mlx5_rdma_raw_send(struct rte_rdma_raw_qp *base, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct mlx5_rdma_raw_qp *qp = mlx5_rdma_raw_qp_of(verbs_raw_qp_of(base));
	struct verbs_raw_ring *ring = &qp->base.ring;
	mlx5_rdma_segment *last = NULL;
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (ring->posted != ring->retired)
		reap(qp);
	count = (uint16_t)RTE_MIN((uint32_t)nb_frames, verbs_raw_ring_room(ring));
	for (uint16_t i = 0; i < count; i++) {
		mlx5_rdma_segment *wqe;

		ring->positions[ring->posted & ring->mask] = qp->sq.position;
		wqe = write_frame(qp, frames[i]);
		last = likely(wqe != NULL) ? wqe : last;
	}
	if (last == NULL)
		return count;
	/* No poll of the worker looks after a raw QP, so each burst asks for its own CQE. */
	mlx5_rdma_wqe_signal(last);
	mlx5_rdma_sq_ring(&qp->sq, ring->worker, last, mlx5_rdma_segments_of(last), count == 1);
	return count;
}
