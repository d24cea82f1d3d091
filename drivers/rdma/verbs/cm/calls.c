/* SPDX-License-Identifier: BSD-3-Clause */

/* The library's calls: what can be refused at once is, and the rest goes to the worker. */

#include <string.h>

#include "cm/conn.h"

struct opening {
	struct verbs_conn *conn;
	const struct rte_rdma_conn_call *call;
};

static int
check_attr(const struct verbs_dev *dev, const struct rte_rdma_conn_call *call)
{
	if (call->qp->type == RTE_RDMA_QP_RC && (call->attr.mask & RTE_RDMA_QP_ATTR_RECV_PSN) != 0)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "the kernel's CM chooses recv_psn; leave it out of the mask");
	return verbs_access_check(dev, call->attr.access);
}

/* So that it takes receives. Until the worker follows, this shows nowhere. */
static int
init_device_qp(const struct rte_rdma_conn_call *call)
{
	struct verbs_qp *qp = verbs_qp_of(call->qp);
	struct rte_rdma_qp_attr attr = call->attr;

	if (qp->device_state != RTE_RDMA_QP_RESET)
		return 0;
	attr.state = RTE_RDMA_QP_INIT;
	return verbs_qp_advance(qp, RTE_RDMA_QP_RESET, &attr);
}

static struct verbs_conn *
make_conn(struct verbs_cm *cm, const struct rte_rdma_conn_call *call, uint32_t scope_id)
{
	struct verbs_conn *conn;

	pthread_mutex_lock(&cm->lock);
	conn = verbs_conn_alloc(cm);
	if (conn != NULL) {
		verbs_conn_assign(conn, call->qp->worker);
		conn->is_lookup = call->qp->type == RTE_RDMA_QP_UD;
		conn->scope_id = scope_id;
		conn->learned.local_addr = call->attr.path.source;
		conn->learned.peer_addr = call->conf.addr;
		conn->learned.peer_port = call->conf.port;
		conn->shown = conn->learned;
	}
	pthread_mutex_unlock(&cm->lock);
	return conn;
}

static int
start_connect(void *arg)
{
	const struct opening *opening = arg;

	if (!verbs_conn_admit(opening->conn))
		return -ENOSPC;
	verbs_conn_bind(opening->conn, opening->call);
	return 0;
}

static int
connect_qp(const struct rte_rdma_conn_call *given)
{
	struct rte_rdma_worker *worker = given->qp->worker;
	struct verbs_dev *dev = verbs_dev_of(worker->dev);
	struct rte_rdma_conn_call call = *given;
	struct opening opening = {.call = &call};
	struct verbs_gid source = {0};
	int ret = check_attr(dev, &call);

	if (ret == 0)
		ret = verbs_source_for(dev, &call.attr.path, &source);
	call.attr.path.source = source.gid.addr;
	if (ret == 0)
		ret = init_device_qp(&call);
	if (ret != 0)
		return ret;
	opening.conn = make_conn(dev->cm, &call, source.ifindex);
	if (opening.conn == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for a connection");
	ret = rte_rdma_pmd_worker_call(worker, start_connect, &opening);
	if (ret != 0)
		verbs_conn_order(opening.conn, VERBS_ORDER_RELEASE);
	if (ret == -ENOSPC)
		VERBS_LOG(ERR, dev->base.name, "worker %u has its max_conns of %u connections",
			  worker->index, worker->conf.max_conns);
	return ret;
}

static int
check_answer(const struct verbs_conn *request, const struct rte_rdma_conn_call *call)
{
	const struct verbs_dev *dev = request->cm->dev;

	if (request->asked_mtu > call->attr.mtu)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "the peer asks for an MTU of %u, and the kernel's CM cannot "
				    "bargain for %u; lower it at the connecting end",
				    request->asked_mtu, call->attr.mtu);
	if (request->is_lookup && call->attr.qkey != RDMA_UDP_QKEY)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "QP %#x has Q_Key %#x; the kernel's CM answers only with %#x",
				    call->qp->qp_num, call->attr.qkey, RDMA_UDP_QKEY);
	return check_attr(dev, call);
}

/* Another thread may have destroyed the listener since the library looked. */
static int
answer_request(struct rte_rdma_conn *request, rte_rdma_pmd_call_t fn, void *arg)
{
	struct rte_rdma_worker *worker = request->worker;
	int ret = rte_rdma_pmd_worker_call(worker, fn, arg);

	if (ret == -EINVAL)
		VERBS_LOG(ERR, worker->dev->name, "the request ended during the call");
	return ret;
}

static int
start_accept(void *arg)
{
	const struct opening *opening = arg;

	if (!rte_rdma_pmd_conn_is_request(&opening->conn->base))
		return -EINVAL;
	verbs_conn_bind(opening->conn, opening->call);
	return 0;
}

static int
accept_request(struct rte_rdma_conn *request, const struct rte_rdma_conn_call *call)
{
	struct opening opening = {verbs_conn_of(request), call};
	int ret = check_answer(opening.conn, call);

	if (ret == 0)
		ret = init_device_qp(call);
	return ret == 0 ? answer_request(request, start_accept, &opening) : ret;
}

struct rejection {
	struct verbs_conn *request;
	const void *data;
	uint16_t length;
};

static int
apply_reject(void *arg)
{
	const struct rejection *rejection = arg;
	struct verbs_conn *request = rejection->request;

	if (!rte_rdma_pmd_conn_is_request(&request->base))
		return -EINVAL;
	request->data_length = (uint8_t)rejection->length;
	if (rejection->length != 0)
		memcpy(request->data, rejection->data, rejection->length);
	verbs_conn_release(request);
	return 0;
}

static int
reject_request(struct rte_rdma_conn *request, const void *private_data, uint16_t length)
{
	struct rejection rejection = {verbs_conn_of(request), private_data, length};

	return answer_request(request, apply_reject, &rejection);
}

static void
dismiss_request(struct rte_rdma_conn *request)
{
	verbs_conn_release(verbs_conn_of(request));
}

struct closing {
	struct rte_rdma_conn *conn;
	uint32_t flags;
	bool started;
};

static int
start_disconnect(void *arg)
{
	struct closing *closing = arg;

	closing->started = rte_rdma_pmd_conn_closing(closing->conn, closing->flags);
	if (closing->started) {
		verbs_watch_stop(verbs_qp_of(closing->conn->qp));
		verbs_qp_stop(verbs_qp_of(closing->conn->qp));
	}
	return 0;
}

static int
disconnect_conn(struct rte_rdma_conn *conn, uint32_t flags)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	struct closing closing = {conn, flags};
	int ret = rte_rdma_pmd_worker_call(conn->worker, start_disconnect, &closing);

	if (!closing.started)
		return ret;
	/* The worker now gives buffers back, so this cannot wait its turn on the CM thread. */
	ibv_modify_qp(verbs_qp_of(conn->qp)->qp, &attr, IBV_QP_STATE);
	verbs_conn_order(verbs_conn_of(conn), VERBS_ORDER_DISCONNECT);
	return 0;
}

const struct rte_rdma_cm_ops verbs_cm_ops = {
	.listener_size = sizeof(struct verbs_listener),
	.listen = verbs_listen,
	.listener_stop = verbs_listener_stop,
	.connect = connect_qp,
	.accept = accept_request,
	.reject = reject_request,
	.disconnect = disconnect_conn,
	.dismiss = dismiss_request,
};
