/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes raw QPs, and keeps their frames until the device has sent them. */

#include "base/memory.h"
#include "raw/queues.h"

static bool
list_pieces(const struct verbs_raw_qp *qp, const struct rte_mbuf *frame, struct verbs_list *list)
{
	uint32_t length = 0;

	if (unlikely(qp->ring.failed) || !rte_rdma_pmd_frame_is_sendable(&qp->base, frame))
		return false;
	for (const struct rte_mbuf *segment = frame; segment != NULL; segment = segment->next) {
		if (verbs_list_add(list, qp->base.pd, rte_pktmbuf_mtod(segment, const void *),
				   segment->data_len, 0) != 0)
			return false;
		length += segment->data_len;
	}
	return length == frame->pkt_len && length >= VERBS_RAW_MIN_FRAME;
}

uint32_t
verbs_raw_qp_take(struct verbs_raw_qp *qp, struct rte_mbuf *frame, struct ibv_sge *pieces)
{
	struct verbs_list list = {pieces, 0, qp->max_pieces};
	uint32_t lkey;

	if (unlikely(!list_pieces(qp, frame, &list))) {
		qp->base.stats.errors++;
		rte_pktmbuf_free(frame);
		return 0;
	}
	lkey = pieces[0].lkey;
	for (uint32_t i = 1; i < list.count; i++)
		if (pieces[i].lkey != lkey)
			lkey = VERBS_RAW_SEVERAL_KEYS;
	verbs_raw_qp_record(qp, frame, lkey);
	return list.count;
}

void
verbs_raw_qp_retire(struct verbs_raw_qp *qp, uint32_t end)
{
	struct verbs_raw_ring *ring = &qp->ring;

	while (ring->retired != end) {
		struct rte_mbuf **frames = &ring->mbufs[ring->retired & ring->mask];
		uint32_t count = RTE_MIN(end - ring->retired, (~ring->retired & ring->mask) + 1);

		rte_pktmbuf_free_bulk(frames, count);
		memset(frames, 0, count * sizeof(void *));
		ring->retired += count;
	}
}

int
verbs_raw_qp_start(const struct verbs_dev *dev, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = dev->port};
	int error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT);

	while (error == 0 && attr.qp_state++ != IBV_QPS_RTS)
		error = ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	return error;
}

void
verbs_raw_qp_take_error(struct verbs_raw_qp *qp)
{
	struct verbs_raw_ring *ring = &qp->ring;
	const struct verbs_dev *dev = ring->worker->dev;
	int error;

	/* The kernel must tell the NIC the present state, and only so does it learn of an error. */
	ibv_query_qp(qp->qp, &(struct ibv_qp_attr){0}, IBV_QP_STATE, &(struct ibv_qp_init_attr){0});
	error = ibv_modify_qp(qp->qp, &(struct ibv_qp_attr){IBV_QPS_RESET}, IBV_QP_STATE);
	dev->path->raw->raw_qp_restart(ring);
	qp->base.stats.errors += ring->posted - ring->retired;
	verbs_raw_qp_retire(qp, ring->posted);
	if (error == 0)
		error = verbs_raw_qp_start(dev, qp->qp);
	if (error != 0)
		verbs_fail(dev, "restart a raw QP", error);
	ring->failed = error != 0;
}

static int
create_device_qp(struct verbs_dev *dev, struct verbs_raw_qp *qp)
{
	const uint64_t send_ops = dev->path->raw->send_ops;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = qp->ring.cq,
		.recv_cq = qp->ring.cq,
		.cap = {.max_send_wr = qp->base.conf.depth, .max_send_sge = qp->max_pieces},
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | (send_ops != 0 ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = qp->ring.parent != NULL ? qp->ring.parent : verbs_pd_of(qp->base.pd),
		.send_ops_flags = send_ops,
	};
	int error;

	qp->qp = ibv_create_qp_ex(dev->context, &attr);
	if (qp->qp == NULL)
		return verbs_fail(dev, "create a raw QP", errno);
	error = verbs_raw_qp_start(dev, qp->qp);
	return error == 0 ? 0 : verbs_fail(dev, "start a raw QP", error);
}

static void
free_parts(struct verbs_raw_qp *qp)
{
	if (qp->qp != NULL)
		ibv_destroy_qp(qp->qp);
	verbs_raw_ring_close(&qp->ring);
}

int
verbs_raw_qp_create(struct rte_rdma_raw_qp *base)
{
	struct verbs_dev *dev = verbs_dev_of(base->worker->dev);
	const struct verbs_raw_path *path = dev->path->raw;
	struct verbs_raw_qp *qp = verbs_raw_qp_of(base);
	int ret;

	if ((base->conf.flags & RTE_RDMA_RAW_QP_F_CHECKSUM) != 0 && !dev->fills_checksums)
		return VERBS_REFUSE(ENOTSUP, dev->base.name, "the device fills in no checksums");
	base->fp = path->raw_qp_fp;
	/* One mbuf may straddle two regions. */
	qp->max_pieces = RTE_MIN(base->conf.max_segs + 1, dev->max_hw_sges);
	ret = verbs_raw_ring_open(&qp->ring, base->worker, base->pd, base->conf.depth,
				  base->conf.depth);
	if (ret == 0)
		ret = create_device_qp(dev, qp);
	if (ret == 0 && path->raw_qp_adopt != NULL)
		ret = path->raw_qp_adopt(qp);
	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(base->worker, verbs_raw_ring_adopt, &qp->ring);
	if (ret != 0)
		free_parts(qp);
	return ret;
}

int
verbs_raw_qp_destroy(struct rte_rdma_raw_qp *base)
{
	struct verbs_raw_qp *qp = verbs_raw_qp_of(base);
	int ret = rte_rdma_pmd_worker_call(base->worker, verbs_raw_ring_release, &qp->ring);

	if (ret == 0)
		free_parts(qp);
	return ret;
}
