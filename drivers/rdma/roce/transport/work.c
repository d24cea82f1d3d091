/* SPDX-License-Identifier: BSD-3-Clause */

/* Moves bytes between packets and the pieces of a request's buffer. */

#include <string.h>

#include <rte_mbuf.h>

#include "transport/qp.h"
#include "transport/work.h"

/* The rest of the piece that holds the byte at this offset, which is inside the buffer. */
static struct rte_rdma_sge
piece_at(const struct roce_work *work, uint32_t offset)
{
	struct rte_rdma_sge piece = {work->addr, work->length, work->lkey};

	if (work->layout == ROCE_LIST) {
		const struct rte_rdma_sge *sge = work->sges;

		for (; offset >= sge->length; sge++)
			offset -= sge->length;
		piece = *sge;
	} else if (work->layout == ROCE_CHAIN) {
		const struct rte_mbuf *segment = work->mbuf;

		for (; offset >= segment->data_len; segment = segment->next)
			offset -= segment->data_len;
		piece = (struct rte_rdma_sge){rte_pktmbuf_mtod(segment, void *), segment->data_len};
	}
	piece.addr = (uint8_t *)piece.addr + offset;
	piece.length -= offset;
	return piece;
}

/* Buffers with no key were checked against the memory map when they were posted. */
static uint8_t *
reach(const struct roce_qp *qp, const struct roce_work *work, const struct rte_rdma_sge *piece,
      uint32_t right)
{
	uintptr_t addr = (uintptr_t)piece->addr;

	if (piece->lkey == 0)
		return piece->addr;
	if (work == &qp->responder.recv)
		return qp->env->resolve_recv(qp, piece->lkey, addr, piece->length).addr;
	return qp->env->resolve(qp, piece->lkey, addr, piece->length, right).addr;
}

const uint8_t *
roce_work_gather(const struct roce_qp *qp, const struct roce_work *work, uint32_t offset,
		 uint32_t length)
{
	uint8_t *scratch = qp->env->scratch;

	if (length == 0)
		return (const uint8_t *)
			work; /* Never read; anything but NULL or the scratch area. */
	for (uint32_t done = 0; done < length;) {
		struct rte_rdma_sge piece = piece_at(work, offset + done);
		const uint8_t *data = reach(qp, work, &piece, 0);
		uint32_t part = RTE_MIN(piece.length, length - done);

		if (data == NULL || part == length)
			return data;
		memcpy(scratch + done, data, part);
		done += part;
	}
	return scratch;
}

bool
roce_work_scatter(const struct roce_qp *qp, const struct roce_work *work, uint32_t offset,
		  const uint8_t *data, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		struct rte_rdma_sge piece = piece_at(work, offset + done);
		uint8_t *target = reach(qp, work, &piece, RTE_RDMA_ACCESS_LOCAL_WRITE);
		uint32_t part = RTE_MIN(piece.length, length - done);

		if (target == NULL)
			return false;
		memcpy(target, data + done, part);
		done += part;
	}
	return true;
}
