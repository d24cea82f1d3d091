/* SPDX-License-Identifier: BSD-3-Clause */

/* Sets up the device's QP as the kernel's CM has agreed. librdmacm knows only the QP's number. */

#include <rte_rdmadev_pmd_ib.h>

#include "cm/conn.h"

#define MAX_ACK_TIMEOUT 22 /* 17 s: whatever a peer asks, its death is noticed. */
#define PSN_MASK 0xffffffU

struct step {
	struct ibv_qp_attr attr;
	int mask;
};

/* The kernel has attributes only while the exchange lasts. */
static int
read_step(const struct verbs_conn *conn, enum ibv_qp_state state, struct step *step)
{
	*step = (struct step){.attr.qp_state = state};
	if (rdma_init_qp_attr(conn->id, &step->attr, &step->mask) == 0)
		return 0;
	return errno == EINVAL ? -ECONNRESET : -errno;
}

static uint32_t
mtu_of(const struct step *rtr)
{
	return 256U << (RTE_MAX(rtr->attr.path_mtu, IBV_MTU_256) - IBV_MTU_256);
}

int
verbs_conn_path_mtu(const struct verbs_conn *conn)
{
	struct step rtr;
	int ret;

	if (conn->is_lookup || conn->cm->dev->is_iwarp)
		return 0;
	ret = read_step(conn, IBV_QPS_RTR, &rtr);
	return ret != 0 ? ret : (int)mtu_of(&rtr);
}

static uint32_t
timeout_us_of(uint8_t exponent)
{
	return (uint32_t)(((UINT64_C(4096) << exponent) + 999) / 1000);
}

static void
agree_on_path(struct verbs_conn *conn, struct ibv_ah_attr *route)
{
	struct rte_rdma_path *path = &conn->attr.path;

	/* On InfiniBand the subnet manager chooses all this. */
	if ((conn->attr.mask & RTE_RDMA_QP_ATTR_PATH) != 0 && conn->cm->dev->is_ethernet) {
		route->grh.hop_limit = path->hop_limit;
		if (path->flow_label != 0)
			route->grh.flow_label = path->flow_label;
		if (path->traffic_class != 0)
			route->grh.traffic_class = path->traffic_class;
		if (path->priority != 0)
			route->sl = path->priority;
	}
	path->flow_label = route->grh.flow_label;
	path->traffic_class = route->grh.traffic_class;
	path->hop_limit = route->grh.hop_limit;
	path->priority = route->sl;
}

static void
agree_on_receiving(struct verbs_conn *conn, struct step *rtr)
{
	struct rte_rdma_qp_attr *ours = &conn->attr;

	agree_on_path(conn, &rtr->attr.ah_attr);
	ours->mtu = mtu_of(rtr);
	ours->dest_qp_num = rtr->attr.dest_qp_num;
	ours->recv_psn = rtr->attr.rq_psn & PSN_MASK;
	ours->max_dest_rd_atomic = RTE_MIN(ours->max_dest_rd_atomic, rtr->attr.max_dest_rd_atomic);
	rtr->attr.rq_psn = ours->recv_psn;
	rtr->attr.max_dest_rd_atomic = ours->max_dest_rd_atomic;
	rtr->attr.min_rnr_timer = rte_rdma_pmd_rnr_timer_from_us(ours->rnr_delay_us);
	rtr->attr.qp_access_flags = verbs_access(ours->access);
	if ((conn->cm->dev->base.info.capabilities & RTE_RDMA_CAPA_ATOMIC) == 0)
		rtr->attr.qp_access_flags &= ~(unsigned int)IBV_ACCESS_REMOTE_ATOMIC;
	rtr->mask |= IBV_QP_ACCESS_FLAGS;
}

/*
 * The device fails a probe as it fails any request, and its timeout cannot be changed later. So
 * the retries must outlast the silence that a peer is allowed.
 */
static uint32_t
timeout_for_probes_us(const struct verbs_conn *conn)
{
	const uint64_t silence_us = conn->peer_timeout_ms * UINT64_C(1000) / 3;
	const uint64_t each_us = silence_us / RTE_MAX(conn->attr.retry_count, 1);

	if (!conn->peer_takes_probes || conn->peer_timeout_ms == RTE_RDMA_PEER_TIMEOUT_NEVER)
		return 0;
	return timeout_us_of(
		rte_rdma_pmd_ack_timeout_from_us((uint32_t)RTE_MIN(each_us, (uint64_t)INT32_MAX)));
}

static void
agree_on_sending(struct verbs_conn *conn, struct ibv_qp_attr *rts)
{
	struct rte_rdma_qp_attr *ours = &conn->attr;
	const uint32_t asked_us = timeout_us_of(RTE_MIN(rts->timeout, MAX_ACK_TIMEOUT));

	ours->send_psn = rts->sq_psn & PSN_MASK;
	ours->max_rd_atomic = RTE_MIN(ours->max_rd_atomic, rts->max_rd_atomic);
	if ((ours->mask & RTE_RDMA_QP_ATTR_RETRY_COUNT) == 0)
		ours->retry_count = rts->retry_cnt;
	/* A slow peer gets the time that it needs; a hasty one cannot make us give up early. */
	if ((ours->mask & RTE_RDMA_QP_ATTR_TIMEOUT) == 0) {
		ours->timeout_us = RTE_MAX(ours->timeout_us, asked_us);
		ours->timeout_us = RTE_MAX(ours->timeout_us, timeout_for_probes_us(conn));
	}
	if ((ours->mask & RTE_RDMA_QP_ATTR_RNR_RETRY) == 0)
		ours->rnr_retry = rts->rnr_retry;
	rts->sq_psn = ours->send_psn;
	rts->max_rd_atomic = ours->max_rd_atomic;
	rts->timeout = rte_rdma_pmd_ack_timeout_from_us(ours->timeout_us);
	rts->retry_cnt = ours->retry_count;
	rts->rnr_retry = ours->rnr_retry;
}

static int
start_rc(struct verbs_conn *conn)
{
	const struct verbs_dev *dev = conn->cm->dev;
	struct step init, rtr, rts;
	int ret = read_step(conn, IBV_QPS_INIT, &init);

	if (ret == 0)
		ret = read_step(conn, IBV_QPS_RTR, &rtr);
	if (ret == 0)
		ret = read_step(conn, IBV_QPS_RTS, &rts);
	if (ret != 0)
		return ret;
	if ((conn->attr.mask & RTE_RDMA_QP_ATTR_MTU) != 0 && mtu_of(&rtr) > conn->attr.mtu)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "QP %#x: the path's MTU of %u cannot be lowered", conn->qp_num,
				    mtu_of(&rtr));
	agree_on_receiving(conn, &rtr);
	agree_on_sending(conn, &rts.attr);
	/* The QP went to INIT before its partition was known. */
	rtr.attr.pkey_index = init.attr.pkey_index;
	rtr.mask |= IBV_QP_PKEY_INDEX;
	ret = ibv_modify_qp(conn->qp->qp, &rtr.attr, rtr.mask);
	if (ret == ETIMEDOUT || ret == EHOSTUNREACH)
		return -EHOSTUNREACH;
	if (ret == 0)
		ret = ibv_modify_qp(conn->qp->qp, &rts.attr, rts.mask);
	return ret == 0 ? 0 : verbs_fail(dev, "connect a QP", ret);
}

int
verbs_conn_start_qp(struct verbs_conn *conn)
{
	struct verbs_qp *qp = conn->qp;
	int ret;

	if (qp == NULL)
		return -EINVAL;
	conn->attr.state = RTE_RDMA_QP_RTS;
	if (conn->is_lookup)
		return verbs_qp_advance(qp, qp->device_state, &conn->attr);
	conn->attr.path.source = conn->learned.local_addr;
	conn->attr.path.dest = conn->learned.peer_addr;
	/* On iWARP the kernel moves the QP, when it hands it the TCP connection. */
	ret = conn->cm->dev->is_iwarp ? 0 : start_rc(conn);
	if (ret == 0)
		qp->device_state = RTE_RDMA_QP_RTS;
	return ret;
}

bool
verbs_conn_has_received(const struct verbs_conn *conn)
{
	struct ibv_qp_init_attr made;
	struct ibv_qp_attr attr;

	if (conn->qp == NULL || conn->cm->dev->is_iwarp)
		return false;
	/* On irdma the PSN never moves, and MANA has no query. There it takes a completion. */
	if (__atomic_load_n(&conn->qp->heard_at, __ATOMIC_RELAXED) != 0)
		return true;
	return ibv_query_qp(conn->qp->qp, &attr, IBV_QP_STATE | IBV_QP_RQ_PSN, &made) == 0 &&
	       attr.qp_state == IBV_QPS_RTS && (attr.rq_psn & PSN_MASK) != conn->attr.recv_psn;
}

void
verbs_conn_stop_qp(struct verbs_conn *conn)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	if (conn->qp == NULL)
		return;
	/* Comes before the flushes that it explains; pairs with verbs_qp_fail(). */
	__atomic_store_n(&conn->qp->stopped_by_cm, true, __ATOMIC_SEQ_CST);
	ibv_modify_qp(conn->qp->qp, &attr, IBV_QP_STATE);
	conn->qp = NULL;
}

void
verbs_cm_withhold_qp(struct verbs_qp *qp)
{
	struct rte_rdma_conn *base = rte_rdma_qp_conn(&qp->base);
	struct verbs_conn *conn;

	if (base == NULL)
		return;
	conn = verbs_conn_of(base);
	pthread_mutex_lock(&conn->cm->lock);
	conn->qp = NULL;
	pthread_mutex_unlock(&conn->cm->lock);
}
