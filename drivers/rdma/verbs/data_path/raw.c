/* SPDX-License-Identifier: BSD-3-Clause */

/* The data path of raw frames through libibverbs. */

#include "data_path/data_path.h"
#include "raw/steering.h"

#define MAX_CHAIN 64U /* A longer burst takes several posts. */
#define MAX_PIECES 512U /* Of a chain. */

static void
post_wq(struct verbs_wq *wq, uint32_t end)
{
	const uint32_t nb_pieces = wq->base.conf.max_segs;
	const uint32_t longest = RTE_MIN(MAX_CHAIN, MAX_PIECES / nb_pieces);
	struct ibv_recv_wr wrs[MAX_CHAIN], *refused;
	struct ibv_sge pieces[MAX_PIECES];

	while (wq->ring.posted != end) {
		const uint32_t count = RTE_MIN(end - wq->ring.posted, longest);
		struct ibv_sge *piece = pieces;

		for (uint32_t i = 0; i < count; i++) {
			uint32_t entry = verbs_wq_first_entry(wq, wq->ring.posted + i);

			wrs[i] = (struct ibv_recv_wr){0, i + 1 < count ? &wrs[i + 1] : NULL, piece,
						      (int)nb_pieces};
			for (uint32_t segment = 0; segment < nb_pieces; segment++)
				*piece++ = verbs_wq_piece(wq, entry + segment);
		}
		if (unlikely(ibv_post_wq_recv(wq->wq, wrs, &refused) != 0)) {
			wq->ring.posted += (uint32_t)(refused - wrs);
			return;
		}
		wq->ring.posted += count;
	}
}

static uint16_t
take_frames(struct verbs_wq *wq, struct rte_mbuf **frames, uint16_t room)
{
	struct ibv_wc done[MAX_CHAIN];
	uint16_t count = 0;
	int nb_done;

	do {
		nb_done = ibv_poll_cq(wq->ring.cq, RTE_MIN(room - count, (int)MAX_CHAIN), done);
		for (int i = 0; i < nb_done; i++) {
			if (likely(done[i].status == IBV_WC_SUCCESS))
				frames[count++] = verbs_wq_take(wq, done[i].byte_len);
			else if (!verbs_wq_take_error(wq, done[i].status == IBV_WC_LOC_LEN_ERR))
				return count;
		}
	} while (nb_done == MAX_CHAIN);
	return count;
}

static uint16_t
receive(struct rte_rdma_wq *base, struct rte_mbuf **frames, uint16_t room)
{
	struct verbs_wq *wq = verbs_wq_of(base);
	bool hashes;
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	count = take_frames(wq, frames, room);
	if (verbs_raw_ring_room(&wq->ring) != 0)
		verbs_wq_refill(wq);
	hashes = count != 0 && (base->conf.flags & RTE_RDMA_WQ_F_HASH) != 0 &&
		 rte_rdma_pmd_worker_enter(base->worker, "rte_rdma_wq_recv");
	for (uint16_t i = 0; i < count; i++) {
		const struct rte_rdma_pmd_headers headers = verbs_wq_parse(wq, frames[i]);

		if (hashes)
			verbs_hash_recover(wq, frames[i], &headers);
	}
	if (hashes)
		rte_rdma_pmd_worker_leave(base->worker);
	return count;
}

/* A request's ID is its index. Returns whether more may have finished. */
static bool
reap_sends(struct verbs_raw_qp *qp)
{
	struct ibv_wc done[MAX_CHAIN];
	int nb_done = ibv_poll_cq(qp->ring.cq, MAX_CHAIN, done);

	for (int i = 0; i < nb_done; i++) {
		if (unlikely(done[i].status != IBV_WC_SUCCESS)) {
			verbs_raw_qp_retire(qp, (uint32_t)done[i].wr_id);
			verbs_raw_qp_take_error(qp);
			return false;
		}
	}
	if (nb_done > 0)
		verbs_raw_qp_retire(qp, (uint32_t)done[nb_done - 1].wr_id + 1);
	return nb_done == MAX_CHAIN;
}

/* Only a chain's last request is signalled. Returns how many frames it took. */
static uint32_t
send_chain(struct verbs_raw_qp *qp, struct rte_mbuf **frames, uint32_t nb_frames)
{
	struct ibv_send_wr wrs[MAX_CHAIN], *wr = wrs, *refused;
	struct ibv_sge pieces[MAX_PIECES];
	uint32_t nb_pieces = 0;
	uint32_t count = 0;

	for (; count < nb_frames && nb_pieces + qp->max_pieces <= MAX_PIECES; count++) {
		const bool has_checksums = verbs_raw_qp_checksums(qp, frames[count]) != 0;
		const uint32_t nb_own = verbs_raw_qp_take(qp, frames[count], &pieces[nb_pieces]);

		if (unlikely(nb_own == 0))
			continue;
		wr->wr_id = qp->ring.posted - 1;
		wr->next = wr + 1;
		wr->sg_list = &pieces[nb_pieces];
		wr->num_sge = (int)nb_own;
		wr->opcode = IBV_WR_SEND;
		wr->send_flags = has_checksums ? IBV_SEND_IP_CSUM : 0;
		wr++;
		nb_pieces += nb_own;
	}
	if (wr == wrs)
		return count;
	wr[-1].next = NULL;
	wr[-1].send_flags |= IBV_SEND_SIGNALED;
	if (unlikely(ibv_post_send(qp->qp, wrs, &refused) != 0))
		verbs_raw_qp_take_error(qp);
	return count;
}

static uint16_t
send_frames(struct rte_rdma_raw_qp *base, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct verbs_raw_qp *qp = verbs_raw_qp_of(base);
	uint32_t count = 0;
	uint32_t limit;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	while (qp->ring.posted != qp->ring.retired && reap_sends(qp))
		;
	limit = RTE_MIN((uint32_t)nb_frames, verbs_raw_ring_room(&qp->ring));
	while (count < limit)
		count += send_chain(qp, &frames[count], RTE_MIN(limit - count, MAX_CHAIN));
	return (uint16_t)count;
}

static void
discard_completions(struct verbs_raw_ring *ring)
{
	struct ibv_wc done[MAX_CHAIN];

	while (ibv_poll_cq(ring->cq, MAX_CHAIN, done) > 0)
		;
}

const struct verbs_raw_path verbs_own_raw_path = {
	.wq_size = sizeof(struct verbs_wq),
	.raw_qp_size = sizeof(struct verbs_raw_qp),
	.wq_fp = {.recv = receive},
	.raw_qp_fp = {.send = send_frames},
	.wq_post = post_wq,
	.wq_restart = discard_completions,
	.raw_qp_restart = discard_completions,
};
