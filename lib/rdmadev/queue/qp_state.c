/* SPDX-License-Identifier: BSD-3-Clause */

/* Moving a QP between states: step by step, in one call, and by draining. */

#include "base/trace.h"
#include "queue/qp_attr.h"
#include "worker/worker.h"

#define ATTR(name) RTE_RDMA_QP_ATTR_##name

/* What may be set on the way to each state, if the type of QP has it. */
#define MASK_INIT (ATTR(ACCESS) | ATTR(QKEY))
#define MASK_PEER (ATTR(PATH) | ATTR(DEST_QP_NUM) | ATTR(RECV_PSN))
#define MASK_RTR (MASK_INIT | MASK_PEER | ATTR(MTU) | ATTR(MAX_DEST_RD_ATOMIC) | ATTR(RNR_DELAY))
#define MASK_RTS (MASK_INIT | ATTR(RNR_DELAY) | ATTR(EARLY_RETRY) | ATTR(RATE_LIMIT))
#define MASK_FIRST_RTS \
	(MASK_RTS | ATTR(SEND_PSN) | ATTR(MAX_RD_ATOMIC) | ATTR(TIMEOUT) | ATTR(RETRY_COUNT) | \
	 ATTR(RNR_RETRY))

static const struct {
	uint8_t from, to;
	uint32_t allowed;
} steps[] = {
	{RTE_RDMA_QP_RESET, RTE_RDMA_QP_INIT, MASK_INIT},
	{RTE_RDMA_QP_INIT, RTE_RDMA_QP_INIT, MASK_INIT},
	{RTE_RDMA_QP_INIT, RTE_RDMA_QP_RTR, MASK_RTR},
	{RTE_RDMA_QP_RTR, RTE_RDMA_QP_RTS, MASK_FIRST_RTS},
	{RTE_RDMA_QP_RTS, RTE_RDMA_QP_RTS, MASK_RTS},
};

static bool
step_exists(uint32_t from, uint32_t to, uint32_t *allowed)
{
	*allowed = 0;
	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		if (steps[i].from == from && steps[i].to == to) {
			*allowed = steps[i].allowed;
			return true;
		}
	}
	return to == RTE_RDMA_QP_RESET || to == RTE_RDMA_QP_ERR;
}

/* A connected QP cannot become ready to receive without knowing its peer. */
static int
peer_check(const struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *wanted)
{
	uint32_t missing = MASK_PEER & ~wanted->mask;

	if (qp->type == RTE_RDMA_QP_UD)
		return 0;
	if (missing != 0)
		return RDMA_REFUSE(
			qp->worker->dev, EINVAL,
			"QP %#x needs path, dest_qp_num and recv_psn; the mask lacks %#x",
			qp->qp_num, missing);
	return rdma_path_check(qp->worker->dev, &wanted->path);
}

static int
step_check(const struct rte_rdma_qp *qp, uint32_t from, const struct rte_rdma_qp_attr *wanted)
{
	const struct rte_rdma_dev *dev = qp->worker->dev;
	uint32_t allowed;
	int ret;

	if (!step_exists(from, wanted->state, &allowed))
		return RDMA_REFUSE(dev, EINVAL, "QP %#x cannot go from %s to %s (%u)", qp->qp_num,
				   rdma_qp_state_name(from), rdma_qp_state_name(wanted->state),
				   wanted->state);
	if ((wanted->mask & ~allowed) != 0)
		return RDMA_REFUSE(dev, EINVAL, "mask bits %#x cannot be set from %s to %s",
				   wanted->mask & ~allowed, rdma_qp_state_name(from),
				   rdma_qp_state_name(wanted->state));
	ret = rdma_qp_attr_check(qp, wanted);
	if (ret == 0 && wanted->state == RTE_RDMA_QP_RTR)
		ret = peer_check(qp, wanted);
	return ret;
}

static int
apply(struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *present,
      const struct rte_rdma_qp_attr *wanted)
{
	struct rte_rdma_dev *dev = qp->worker->dev;
	struct rte_rdma_qp_attr complete = *present;
	int ret;

	if (wanted->state == RTE_RDMA_QP_RESET)
		rdma_qp_attr_defaults(qp, &complete);
	rdma_qp_attr_merge(&complete, wanted);
	complete.state = wanted->state;
	ret = dev->ops->qp_modify(qp, present->state, &complete);
	rdma_trace_qp_modify(dev->dev_id, qp->qp_num, rdma_qp_state_name(present->state),
			     rdma_qp_state_name(wanted->state), ret);
	return ret;
}

/* With the QP claimed. */
static int
modify(struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *wanted)
{
	struct rte_rdma_qp_attr present;
	int ret = rdma_qp_attr_read(qp, &present);

	if (ret == 0)
		ret = step_check(qp, present.state, wanted);
	return ret != 0 ? ret : apply(qp, &present, wanted);
}

static int
attr_copy_in(const struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *ours,
	     const struct rte_rdma_qp_attr *attr, size_t size)
{
	return rdma_copy_in(qp->worker->dev, "rte_rdma_qp_attr", ours, sizeof(*ours), attr, size);
}

int
rte_rdma_qp_modify_sized(struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr, size_t size)
{
	struct rte_rdma_qp_attr wanted;
	int ret;

	if (qp == NULL || attr == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_qp_modify: the QP or attr is NULL");
	ret = attr_copy_in(qp, &wanted, attr, size);
	if (ret == 0)
		ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = modify(qp, &wanted);
	rdma_object_unclaim(qp);
	return ret;
}

int
rte_rdma_qp_query_sized(struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr, size_t size)
{
	struct rte_rdma_qp_attr present;
	int ret;

	if (qp == NULL || attr == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_qp_query: the QP or attr is NULL");
	ret = rdma_qp_attr_read(qp, &present);
	if (ret == 0)
		rdma_copy_out(attr, size, &present, sizeof(present));
	return ret;
}

static int
first_address(struct rte_rdma_dev *dev, struct rte_rdma_addr *addr)
{
	for (uint32_t i = 0; i < dev->info.max_gids; i++) {
		struct rte_rdma_gid gid;

		if (rte_rdma_gid_get(dev->dev_id, i, &gid) == 0) {
			*addr = gid.addr;
			return 0;
		}
	}
	return RDMA_REFUSE(dev, EADDRNOTAVAIL, "the device has no address");
}

int
rte_rdma_qp_endpoint_get(struct rte_rdma_qp *qp, struct rte_rdma_endpoint *endpoint)
{
	struct rte_rdma_qp_attr attr;
	int ret;

	if (qp == NULL || endpoint == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP or endpoint is NULL", __func__);
	ret = rdma_qp_attr_read(qp, &attr);
	if (ret == 0 && rdma_addr_is_any(&attr.path.source))
		ret = first_address(qp->worker->dev, &attr.path.source);
	if (ret != 0)
		return ret;
	*endpoint = (struct rte_rdma_endpoint){
		.addr = attr.path.source,
		.qp_num = qp->qp_num,
		.psn = attr.send_psn,
		.mtu = attr.mtu,
		.max_rd_atomic = attr.max_dest_rd_atomic,
	};
	return 0;
}

/* Fill in what the caller's mask leaves to the peer. */
static int
peer_adopt(const struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *present,
	   const struct rte_rdma_endpoint *peer, struct rte_rdma_qp_attr *wanted)
{
	struct rte_rdma_qp_attr given = {
		.mask = MASK_PEER,
		.dest_qp_num = peer->qp_num,
		.recv_psn = peer->psn,
		.mtu = RTE_MIN(present->mtu, peer->mtu),
		.max_rd_atomic = RTE_MIN(present->max_rd_atomic, peer->max_rd_atomic),
	};

	if (qp->type == RTE_RDMA_QP_UD)
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "a UD QP has no peer; pass NULL");
	if (peer->mtu != 0)
		given.mask |= ATTR(MTU);
	if (peer->max_rd_atomic != 0 && qp->type == RTE_RDMA_QP_RC)
		given.mask |= ATTR(MAX_RD_ATOMIC);
	given.mask &= ~wanted->mask;
	rdma_qp_attr_merge(wanted, &given);
	if (rdma_addr_is_any(&wanted->path.dest))
		wanted->path.dest = peer->addr;
	return 0;
}

/* With the QP claimed. Between them, the steps to RTS allow every attribute. */
static int
establish(struct rte_rdma_qp *qp, const struct rte_rdma_endpoint *peer,
	  struct rte_rdma_qp_attr *wanted)
{
	struct rte_rdma_qp_attr present;
	int ret = rdma_qp_attr_read(qp, &present);

	if (ret != 0)
		return ret;
	if (present.state > RTE_RDMA_QP_INIT)
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "QP %#x is in %s, not RESET or INIT",
				   qp->qp_num, rdma_qp_state_name(present.state));
	wanted->state = RTE_RDMA_QP_RTS;
	if (peer != NULL)
		ret = peer_adopt(qp, &present, peer, wanted);
	if (ret == 0)
		ret = rdma_qp_attr_check(qp, wanted);
	if (ret == 0)
		ret = peer_check(qp, wanted);
	return ret != 0 ? ret : apply(qp, &present, wanted);
}

int
rte_rdma_qp_establish_sized(struct rte_rdma_qp *qp, const struct rte_rdma_endpoint *peer,
			    const struct rte_rdma_qp_attr *attr, size_t size)
{
	struct rte_rdma_qp_attr wanted;
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_qp_establish: the QP is NULL");
	ret = attr_copy_in(qp, &wanted, attr, size);
	if (ret == 0)
		ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = establish(qp, peer, &wanted);
	rdma_object_unclaim(qp);
	return ret;
}

static int
sends_done(void *arg)
{
	return rdma_qp_has_sent(arg) ? 0 : -EINPROGRESS;
}

int
rte_rdma_qp_drain(struct rte_rdma_qp *qp, int timeout_ms)
{
	const struct rte_rdma_qp_attr to_error = {.state = RTE_RDMA_QP_ERR};
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = rte_rdma_pmd_worker_await(qp->worker, sends_done, qp, timeout_ms);
	if (ret == 0 || ret == -ETIME)
		ret = modify(qp, &to_error);
	rdma_object_unclaim(qp);
	return ret;
}
