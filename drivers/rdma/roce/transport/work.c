/* SPDX-License-Identifier: BSD-3-Clause */

/* Moves bytes between packets and a buffer that has several pieces. */

#include "transport/reach.h"

/* Where the next byte is: `offset` into a piece of a list, or into a segment of a chain. */
struct walk {
	const struct rte_rdma_sge *sge;
	const struct rte_mbuf *segment;
	uint32_t offset;
};

/* Take the rest of the piece that has the next byte, which lies within the buffer. */
static __rte_always_inline struct rte_rdma_sge
step(struct walk *walk, bool is_list)
{
	struct rte_rdma_sge piece;

	for (;; walk->offset -= piece.length) {
		if (is_list) {
			piece = *walk->sge++;
		} else {
			piece = (struct rte_rdma_sge){rte_pktmbuf_mtod(walk->segment, void *),
						      walk->segment->data_len};
			walk->segment = walk->segment->next;
		}
		if (likely(walk->offset < piece.length))
			break;
	}
	piece.addr = (uint8_t *)piece.addr + walk->offset;
	piece.length -= walk->offset;
	walk->offset = 0;
	return piece;
}

static __rte_always_inline bool
gather(const struct roce_qp *qp, struct walk walk, bool is_list, struct roce_packet *packet)
{
	uint8_t *const scratch = roce_scratch_next(qp->env);
	struct roce_reach reach = {0};
	const uint32_t length = packet->length;

	packet->payload = scratch;
	for (uint32_t done = 0; done < length;) {
		const struct rte_rdma_sge piece = step(&walk, is_list);
		const uint32_t part = RTE_MIN(piece.length, length - done);
		const uint8_t *data = roce_reach_piece(&reach, qp, piece, 0);

		if (data == NULL || part == length) {
			packet->payload = data;
			return data != NULL;
		}
		roce_copy(scratch + done, data, part);
		done += part;
	}
	qp->env->scratch_used += length;
	return true;
}

bool
roce_work_gather_pieces(const struct roce_qp *qp, const struct roce_work *work, uint32_t offset,
			struct roce_packet *packet)
{
	const struct walk walk = {work->sges, work->mbuf, offset};

	return work->layout == ROCE_LIST ? gather(qp, walk, true, packet) :
					   gather(qp, walk, false, packet);
}

bool
roce_work_scatter_any(const struct roce_qp *qp, const struct roce_work *work, uint32_t offset,
		      const uint8_t *data, uint32_t length, uint32_t right)
{
	const struct rte_rdma_sge whole = {work->addr, work->length, work->lkey};
	struct walk walk = {work->layout == ROCE_FLAT ? &whole : work->sges, work->mbuf, offset};
	struct roce_reach reach = {0};

	for (uint32_t done = 0; done < length;) {
		const struct rte_rdma_sge piece = step(&walk, work->layout != ROCE_CHAIN);
		const uint32_t part = RTE_MIN(piece.length, length - done);
		uint8_t *target = roce_reach_piece(&reach, qp, piece, right);

		if (target == NULL)
			return false;
		roce_copy(target, data + done, part);
		done += part;
	}
	return true;
}
