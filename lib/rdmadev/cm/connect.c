/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls that open and close connections. */

#include <stdio.h>
#include <string.h>

#include <rte_bitops.h>

#include "cm/cm.h"
#include "queue/qp_attr.h"

#define DEFAULT_TIMEOUT_MS 5000
#define LINK_TRAINING_MS 15000
#define DEFAULT_PEER_TIMEOUT_MS 60000
#define MIN_PEER_TIMEOUT_MS 100U
#define REJECT_NO_RESOURCES 3 /* IBA 12.6.7.2 */
#define REJECT_INVALID_GID 12

/* Each end of the CM's exchange names its own QP, and the first PSN that it will receive. */
#define SET_BY_PEER (RTE_RDMA_QP_ATTR_DEST_QP_NUM | RTE_RDMA_QP_ATTR_SEND_PSN)

/* What the checks need to know, read as the worker. */
struct snapshot {
	const struct rte_rdma_qp *qp;
	const struct rte_rdma_conn *request;
	struct rte_rdma_qp_attr attr;
	enum rdma_conn_phase phase; /* Of the QP's connection. */
	bool request_is_unanswered;
	const struct rte_rdma_listener *listener;
	uint8_t request_type;
	struct rte_rdma_addr request_addr; /* Where it came to. */
};

static int
read_snapshot(void *arg)
{
	struct snapshot *snapshot = arg;
	const struct rte_rdma_conn *request = snapshot->request;
	const struct rte_rdma_qp *qp = snapshot->qp;

	if (qp != NULL) {
		snapshot->attr = qp->attr;
		snapshot->attr.state = qp->state;
		snapshot->attr.mask = 0;
		snapshot->phase = qp->conn != NULL ? qp->conn->phase : RDMA_CONN_UNBOUND;
	}
	snapshot->request_is_unanswered = request != NULL && request->phase == RDMA_CONN_REQUESTED;
	if (snapshot->request_is_unanswered) {
		snapshot->listener = request->backlog->listener;
		snapshot->request_type = request->backlog->listener->qp_type;
		snapshot->request_addr = request->info->local_addr;
	}
	return 0;
}

static int
take_snapshot(struct rte_rdma_worker *worker, struct snapshot *snapshot)
{
	int ret = rte_rdma_pmd_worker_call(worker, read_snapshot, snapshot);

	if (ret == 0 && snapshot->request != NULL && !snapshot->request_is_unanswered)
		return RDMA_REFUSE(worker->dev, EINVAL, "that is no unanswered request");
	return ret;
}

static int
check_data(const struct rte_rdma_dev *dev, const void *data, uint16_t length, uint16_t limit)
{
	if (length > limit)
		return RDMA_REFUSE(dev, EMSGSIZE, "%u bytes of private data; the most is %u",
				   length, limit);
	if (length != 0 && data == NULL)
		return RDMA_REFUSE(dev, EINVAL, "private_data is NULL, with a length of %u",
				   length);
	return 0;
}

static int
check_flags(const struct rte_rdma_dev *dev, uint32_t flags)
{
	if ((flags & ~RTE_RDMA_CONN_F_ASYNC) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown connection flags in %#x", flags);
	return 0;
}

static uint16_t
data_limit(const struct rte_rdma_qp *qp, bool accepting)
{
	if (qp->type == RTE_RDMA_QP_UD)
		return accepting ? RTE_RDMA_UD_REPLY_DATA_MAX : RTE_RDMA_UD_CONNECT_DATA_MAX;
	return accepting ? RTE_RDMA_ACCEPT_DATA_MAX : RTE_RDMA_CONNECT_DATA_MAX;
}

static int
check_numbers(const struct rte_rdma_dev *dev, const struct rte_rdma_conn_conf *conf, bool accepting)
{
	uint32_t proxied = conf->proxy_qp_num;
	int ret = 0;

	if (proxied != 0 && (proxied < RDMA_QP_NUM_MIN || proxied > RDMA_QP_NUM_MAX))
		return RDMA_REFUSE(dev, EINVAL, "proxy_qp_num is %#x; it must be %#x to %#x",
				   proxied, RDMA_QP_NUM_MIN, RDMA_QP_NUM_MAX);
	if (conf->local_port != 0 && accepting)
		return RDMA_REFUSE(dev, EINVAL,
				   "an accept has the listener's port, not local_port");
	if (proxied != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CM_PROXY, "connecting for another QP");
	if (ret == 0 && conf->local_port != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS,
				       "a local port by hand");
	return ret;
}

/* A program connects as soon as it has started, and a NIC's link takes longer. */
static uint32_t
default_timeout_ms(const struct rte_rdma_dev *dev)
{
	struct rte_rdma_info info = {0};

	rte_rdma_info_get(dev->dev_id, &info);
	return DEFAULT_TIMEOUT_MS + (info.link_up != 0 ? 0 : LINK_TRAINING_MS);
}

static int
take_conf(struct rte_rdma_conn_call *call, const struct rte_rdma_conn_conf *theirs, size_t size,
	  bool accepting)
{
	const struct rte_rdma_dev *dev = call->qp->worker->dev;
	struct rte_rdma_conn_conf *conf = &call->conf;
	int ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CM, "connecting by address");

	if (ret == 0)
		ret = rdma_copy_in(dev, "rte_rdma_conn_conf", conf, sizeof(*conf), theirs, size);
	if (ret == 0)
		ret = check_flags(dev, conf->flags);
	if (ret == 0)
		ret = check_numbers(dev, conf, accepting);
	if (ret != 0)
		return ret;
	if (!rdma_is_zero(conf->reserved, sizeof(conf->reserved)) || conf->reserved1 != 0)
		return RDMA_REFUSE(dev, EINVAL, "rte_rdma_conn_conf::reserved is not zero");
	if (call->qp->type == RTE_RDMA_QP_UC)
		return RDMA_REFUSE(dev, EINVAL, "QP %#x is UC; only RC and UD connect by address",
				   call->qp->qp_num);
	if (conf->timeout_ms == 0)
		conf->timeout_ms = default_timeout_ms(dev);
	if (conf->peer_timeout_ms == 0)
		conf->peer_timeout_ms = DEFAULT_PEER_TIMEOUT_MS;
	if (conf->peer_timeout_ms < MIN_PEER_TIMEOUT_MS)
		return RDMA_REFUSE(dev, EINVAL, "peer_timeout_ms is %u; the least is %u ms",
				   conf->peer_timeout_ms, MIN_PEER_TIMEOUT_MS);
	return check_data(dev, conf->private_data, conf->private_data_len,
			  data_limit(call->qp, accepting));
}

/* A bound above what the QP can do binds nothing. */
static void
relax_bounds(const struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr)
{
	if (rte_is_power_of_2(attr->mtu))
		attr->mtu = RTE_MIN(attr->mtu, qp->worker->dev->info.max_mtu);
	attr->max_rd_atomic = RTE_MIN(attr->max_rd_atomic, qp->max_rd_atomic);
	attr->max_dest_rd_atomic = RTE_MIN(attr->max_dest_rd_atomic, qp->max_rd_atomic);
}

static int
take_attr(struct rte_rdma_conn_call *call, const struct snapshot *snapshot, size_t size)
{
	/* A request gives the destination itself. */
	const struct rte_rdma_addr peer =
		snapshot->request == NULL ? call->conf.addr : (struct rte_rdma_addr){0};
	const struct rte_rdma_qp *qp = call->qp;
	const struct rte_rdma_dev *dev = qp->worker->dev;
	struct rte_rdma_qp_attr wanted, checked;
	int ret = rdma_copy_in(dev, "rte_rdma_qp_attr", &wanted, sizeof(wanted), call->conf.attr,
			       size);

	if (ret != 0)
		return ret;
	if (qp->type == RTE_RDMA_QP_RC && (wanted.mask & SET_BY_PEER) != 0)
		return RDMA_REFUSE(dev, EINVAL, "the peer chooses dest_qp_num and send_psn");
	wanted.path.dest = peer;
	relax_bounds(call->qp, &wanted);
	/* A UD QP has no path, but its lookup takes one. The connect checks that later. */
	checked = wanted;
	if (qp->type == RTE_RDMA_QP_UD && snapshot->request == NULL)
		checked.mask &= ~RTE_RDMA_QP_ATTR_PATH;
	ret = rdma_qp_attr_check(qp, &checked);
	if (ret != 0)
		return ret;
	call->conf.attr = NULL;
	call->attr = snapshot->attr;
	/* The QP's own first PSN is unpredictable, and it will not use it. */
	call->attr.recv_psn = snapshot->attr.send_psn;
	call->attr.path = (struct rte_rdma_path){.dest = peer, .hop_limit = RDMA_DEFAULT_HOP_LIMIT};
	rdma_qp_attr_merge(&call->attr, &wanted);
	return 0;
}

static int
check_qp_is_free(const struct snapshot *snapshot)
{
	const struct rte_rdma_qp *qp = snapshot->qp;
	bool shared = snapshot->request != NULL && qp->type == RTE_RDMA_QP_UD;
	uint32_t last_state = shared ? RTE_RDMA_QP_RTS : RTE_RDMA_QP_INIT;

	if (snapshot->phase == RDMA_CONN_OPENING)
		return RDMA_REFUSE(qp->worker->dev, EBUSY, "QP %#x is being connected", qp->qp_num);
	if (snapshot->attr.state > last_state)
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "QP %#x is in %s; reset it first",
				   qp->qp_num, rdma_qp_state_name(snapshot->attr.state));
	return 0;
}

static const char *
failure_text(int status, uint16_t reject_reason)
{
	switch (-status) {
	case ENETUNREACH:
		return "no local address leads there any more";
	case EHOSTUNREACH:
		return "nothing answers at that address";
	case ECONNREFUSED:
		return "nobody listens on that port";
	case ECONNABORTED:
		return "the peer's application rejected the request";
	case EPROTO:
		if (reject_reason == REJECT_INVALID_GID)
			return "the peer saw other addresses than were sent; RoCE cannot cross NAT";
		return reject_reason == REJECT_NO_RESOURCES ?
			       "the peer has as many connections as it can take" :
			       "the peer's connection manager rejected the request";
	case ECONNRESET:
		return "the peer gave up";
	case ETIMEDOUT:
		return "the peer gave no answer in time";
	default:
		return rte_strerror(-status);
	}
}

/* The blocking part of a call. `action` reads on with the peer's address. */
static int
finish(struct rte_rdma_qp *qp, enum rdma_conn_phase phase, const char *action)
{
	struct rte_rdma_conn *conn = rte_rdma_qp_conn(qp);
	int status = rdma_conn_await(conn, phase);
	struct rte_rdma_conn_info info = {0};
	char peer[RTE_RDMA_ADDR_STRLEN];
	char reason[32] = "";

	if (status == 0 || status == -ETIME)
		return status == 0 ? 0 : -ETIMEDOUT;
	rte_rdma_conn_info_get(conn, &info);
	if (info.reject_reason != 0)
		snprintf(reason, sizeof(reason), " (reason %u)", info.reject_reason);
	RDMA_LOG(ERR, qp->worker->dev, "QP %#x: %s %s port %u: %s%s", qp->qp_num, action,
		 rte_rdma_addr_format(&info.peer_addr, peer, sizeof(peer)), info.peer_port,
		 failure_text(status, info.reject_reason), reason);
	return status;
}

/* -ETIMEDOUT is kept for a call that has taken effect, as the caller must then act otherwise. */
static int
unstarted(int error)
{
	return error == -ETIMEDOUT ? -EAGAIN : error;
}

static bool
blocks(uint32_t flags)
{
	return (flags & RTE_RDMA_CONN_F_ASYNC) == 0;
}

static int
check_fits_request(const struct rte_rdma_conn_call *call, const struct snapshot *snapshot)
{
	const struct rte_rdma_addr *source = &call->attr.path.source;
	const struct rte_rdma_dev *dev = call->qp->worker->dev;
	char text[RTE_RDMA_ADDR_STRLEN];

	if (call->qp->type != snapshot->request_type)
		return RDMA_REFUSE(dev, EINVAL, "QP %#x is not of the listener's type",
				   call->qp->qp_num);
	if (!rdma_addr_is_any(source) &&
	    memcmp(source, &snapshot->request_addr, sizeof(*source)) != 0)
		return RDMA_REFUSE(
			dev, EINVAL, "the request came to %s, not to the path's source",
			rte_rdma_addr_format(&snapshot->request_addr, text, sizeof(text)));
	return rdma_context_check_same(call->qp, snapshot->listener);
}

static int
open_claimed(struct rte_rdma_conn_call *call, struct rte_rdma_conn *request, size_t attr_size)
{
	struct rte_rdma_qp *qp = call->qp;
	const struct rte_rdma_dev *dev = qp->worker->dev;
	struct snapshot snapshot = {.qp = qp, .request = request};
	const bool accepts = request != NULL;
	int ret;

	if (!accepts && call->conf.port == 0)
		return RDMA_REFUSE(dev, EINVAL, "the peer's port is 0");
	ret = take_snapshot(qp->worker, &snapshot);
	if (ret == 0)
		ret = check_qp_is_free(&snapshot);
	if (ret == 0)
		ret = take_attr(call, &snapshot, attr_size);
	if (ret == 0)
		ret = accepts ? check_fits_request(call, &snapshot) :
				rdma_path_check(dev, &call->attr.path);
	if (ret == 0)
		ret = accepts ? dev->ops->cm->accept(request, call) : dev->ops->cm->connect(call);
	if (ret == 0 && blocks(call->conf.flags))
		return finish(qp, RDMA_CONN_OPENING,
			      accepts ? "cannot accept from" : "cannot connect to");
	return unstarted(ret);
}

/* Accept the request; or, if it is NULL, connect. */
static int
open_conn(struct rte_rdma_qp *qp, struct rte_rdma_conn *request,
	  const struct rte_rdma_conn_conf *conf, size_t size, size_t attr_size)
{
	struct rte_rdma_conn_call call = {.qp = qp};
	int ret = take_conf(&call, conf, size, request != NULL);

	if (ret == 0)
		ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = open_claimed(&call, request, attr_size);
	rdma_object_unclaim(qp);
	return ret;
}

int
rte_rdma_connect_sized(struct rte_rdma_qp *qp, const struct rte_rdma_conn_conf *conf, size_t size,
		       size_t attr_size)
{
	if (qp == NULL || conf == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP or conf is NULL", __func__);
	return open_conn(qp, NULL, conf, size, attr_size);
}

int
rte_rdma_accept_sized(struct rte_rdma_conn *request, struct rte_rdma_qp *qp,
		      const struct rte_rdma_conn_conf *conf, size_t size, size_t attr_size)
{
	if (request == NULL || qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the request or the QP is NULL", __func__);
	if (qp->worker != request->worker)
		return RDMA_REFUSE(qp->worker->dev, EINVAL, "QP %#x is not on the request's worker",
				   qp->qp_num);
	return open_conn(qp, request, conf, size, attr_size);
}

int
rte_rdma_reject(struct rte_rdma_conn *request, const void *private_data, uint16_t length)
{
	struct snapshot snapshot = {.request = request};
	const struct rte_rdma_dev *dev;
	int ret;

	if (request == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the request is NULL", __func__);
	dev = request->worker->dev;
	ret = take_snapshot(request->worker, &snapshot);
	if (ret == 0)
		ret = check_data(dev, private_data, length,
				 snapshot.request_type == RTE_RDMA_QP_UD ?
					 RTE_RDMA_UD_REPLY_DATA_MAX :
					 RTE_RDMA_REJECT_DATA_MAX);
	return ret == 0 ? dev->ops->cm->reject(request, private_data, length) : ret;
}

int
rte_rdma_confirm(struct rte_rdma_qp *qp)
{
	struct snapshot snapshot = {.qp = qp};
	const struct rte_rdma_dev *dev;
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	dev = qp->worker->dev;
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CM_PROXY, "confirming a connection");
	if (ret == 0)
		ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = take_snapshot(qp->worker, &snapshot);
	if (ret == 0 && snapshot.phase != RDMA_CONN_OPEN)
		ret = RDMA_REFUSE(dev, ENOTCONN, "QP %#x has no connection to confirm", qp->qp_num);
	if (ret == 0)
		ret = dev->ops->cm->confirm(rte_rdma_qp_conn(qp));
	rdma_object_unclaim(qp);
	return ret;
}

static int
disconnect_claimed(struct rte_rdma_qp *qp, uint32_t flags)
{
	const struct rte_rdma_dev *dev = qp->worker->dev;
	struct snapshot snapshot = {.qp = qp};
	int ret = take_snapshot(qp->worker, &snapshot);

	if (ret != 0 || snapshot.phase == RDMA_CONN_CLOSED)
		return unstarted(ret);
	if (qp->type != RTE_RDMA_QP_RC ||
	    (snapshot.phase != RDMA_CONN_OPEN && snapshot.phase != RDMA_CONN_CLOSING))
		return RDMA_REFUSE(dev, ENOTCONN, "QP %#x has no connection to end", qp->qp_num);
	ret = dev->ops->cm->disconnect(rte_rdma_qp_conn(qp), flags);
	if (ret == 0 && blocks(flags))
		return finish(qp, RDMA_CONN_CLOSING, "disconnecting from");
	return unstarted(ret);
}

int
rte_rdma_disconnect(struct rte_rdma_qp *qp, uint32_t flags)
{
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	ret = rdma_dev_require(qp->worker->dev, RTE_RDMA_CAPA_CM, "disconnecting");
	if (ret == 0)
		ret = check_flags(qp->worker->dev, flags);
	if (ret == 0)
		ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = disconnect_claimed(qp, flags);
	rdma_object_unclaim(qp);
	return ret;
}
