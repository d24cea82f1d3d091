/* SPDX-License-Identifier: BSD-3-Clause */

/* Why a QP has failed: what the library knows of any QP, around what its driver has seen. */

#include <rte_cycles.h>

#include "diag/diag.h"

static const char *
usual_causes(uint8_t status)
{
	static const char *const causes[] = {
		[RTE_RDMA_LOCAL_LENGTH_ERROR] = "the peer's message is longer than the receive",
		[RTE_RDMA_LOCAL_PROTECTION_ERROR] =
			"a buffer's lkey is wrong or revoked, is of another domain, does not cover "
			"the buffer, or lacks the right to write",
		[RTE_RDMA_REMOTE_ACCESS_ERROR] =
			"the rkey or the remote address is wrong, or the region or the responder's "
			"QP lacks the right, or the region is of another domain",
		[RTE_RDMA_REMOTE_INVALID_REQUEST] =
			"a send is longer than its receive, an atomic is misaligned, there are "
			"more "
			"reads than max_dest_rd_atomic, or the path MTUs differ",
		[RTE_RDMA_REMOTE_OPERATION_ERROR] = "the peer's receive has a bad key",
		[RTE_RDMA_RETRY_EXCEEDED] =
			"the peer is gone or not ready; or the address, dest_qp_num or send_psn is "
			"wrong; or, if only long messages fail, a link has a lower MTU",
		[RTE_RDMA_RNR_RETRY_EXCEEDED] =
			"the peer has no receive posted, or no room in its CQ",
		[RTE_RDMA_BAD_RESPONSE] = "the peer breaks the protocol, or the path MTUs differ",
		[RTE_RDMA_MTU_MISMATCH] = "the peer's QP has another path MTU",
		[RTE_RDMA_WINDOW_ERROR] =
			"the window is bound already or to another QP, its key is stale, or its "
			"region does not allow the bind",
		[RTE_RDMA_DEVICE_ERROR] =
			"the device has failed or was removed; the kernel's log may say more",
	};

	return status < RTE_DIM(causes) ? causes[status] : NULL;
}

static void
describe_peer(const struct rte_rdma_qp *qp, char *text, size_t size)
{
	const struct rte_rdma_qp_attr *attr = &qp->attr;
	char peer[RTE_RDMA_ADDR_STRLEN];
	char retries[48] = "";

	if (qp->type == RTE_RDMA_QP_UD || rdma_addr_is_any(&attr->path.dest))
		return;
	if (qp->type == RTE_RDMA_QP_RC)
		snprintf(retries, sizeof(retries), ", timeout %u us, %u retries", attr->timeout_us,
			 attr->retry_count);
	snprintf(text, size, " The peer is QP %#x at %s; first PSN %#x, path MTU %u%s.",
		 attr->dest_qp_num, rte_rdma_addr_format(&attr->path.dest, peer, sizeof(peer)),
		 attr->send_psn, attr->mtu, retries);
}

int64_t
rdma_qp_silence_ms(struct rte_rdma_qp *qp)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;

	return ops->qp_silence_ms != NULL ? ops->qp_silence_ms(qp) : -1;
}

static const char *
outcome(const struct rte_rdma_qp *qp, const struct rte_rdma_pmd_explanation *seen)
{
	if (qp->failure != RTE_RDMA_SUCCESS)
		return rte_rdma_status_name(qp->failure);
	if (qp->state == RTE_RDMA_QP_ERR)
		return "a call, the end of its connection, or an unreported fault stopped it";
	/* An unreliable QP outlives what it drops. */
	return qp->type != RTE_RDMA_QP_RC && seen->cause[0] != '\0' ? "it may have lost data" :
								      "no failure";
}

void
rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;
	struct rte_rdma_pmd_explanation seen = {0};
	const int64_t silence_ms = rdma_qp_silence_ms(qp);
	char peer[224] = "";
	const char *cause;

	describe_peer(qp, peer, sizeof(peer));
	if (silence_ms >= 0)
		snprintf(peer + strlen(peer), sizeof(peer) - strlen(peer),
			 " It was last heard %.1f s ago.", (double)silence_ms / MS_PER_S);
	if (ops->qp_explain != NULL)
		ops->qp_explain(qp, &seen);
	cause = seen.cause[0] != '\0' ? seen.cause : usual_causes(qp->failure);
	snprintf(text, size, "%s QP %#x is in %s: %s.%s%s%s%s%s%s", rdma_qp_type_name(qp->type),
		 qp->qp_num, rdma_qp_state_name(qp->state), outcome(qp, &seen), peer,
		 seen.facts[0] != '\0' ? " " : "", seen.facts,
		 cause != NULL ? " Likeliest cause: " : "", cause != NULL ? cause : "",
		 cause != NULL ? "." : "");
}

struct request {
	struct rte_rdma_qp *qp;
	char *text;
	size_t size;
};

static int
explain(void *arg)
{
	const struct request *request = arg;

	rdma_qp_explain(request->qp, request->text, request->size);
	return request->qp->failure;
}

int
rte_rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size)
{
	struct request request = {qp, text, size};

	if (qp == NULL || (text == NULL && size != 0))
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP or text is NULL", __func__);
	if (size != 0)
		text[0] = '\0';
	return rte_rdma_pmd_worker_call(qp->worker, explain, &request);
}
