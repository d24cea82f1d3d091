/* SPDX-License-Identifier: BSD-3-Clause */

/* The library's calls, each carried to the worker and applied to its engine. */

#include <rte_rdmadev_pmd_lookup.h>

#include "base/log.h"
#include "engine/conn.h"
#include "engine/poll.h"
#include "ops/iface.h"
#include "ops/ops.h"

struct opening {
	const struct rte_rdma_conn_call *call;
	struct roce_dev_conn *request;
	struct rte_rdma_qp_attr attr;
	struct roce_route route;
};

static int
start_listening(struct rte_rdma_listener *listener)
{
	struct roce_dev *dev = roce_dev_of(listener->dev);
	const uint16_t asked = listener->port;
	char text[RTE_RDMA_ADDR_STRLEN];
	struct roce_settings settings;
	int ret;

	roce_host_settings_get(&dev->host, &settings);
	roce_addresses_fold_loopback(&settings.addresses, &listener->addr);
	if (!listener->is_any && roce_addresses_find(&settings.addresses, &listener->addr) < 0)
		return ROCE_REFUSE(EADDRNOTAVAIL, dev->base.name,
				   "cannot listen on %s: it is no address of this device",
				   rte_rdma_addr_format(&listener->addr, text, sizeof(text)));
	ret = roce_dev_has_iface(dev) ? roce_iface_claim_port(listener) : 0;
	if (ret != 0 || roce_cm_ports_add(&dev->cm_ports, listener))
		return ret;
	if (roce_dev_has_iface(dev))
		roce_iface_release_port(listener);
	if (asked == 0)
		return ROCE_REFUSE(EADDRINUSE, dev->base.name, "no port is left to pick");
	return ROCE_REFUSE(EADDRINUSE, dev->base.name, "port %u has a listener already", asked);
}

static void
stop_listening(struct rte_rdma_listener *listener)
{
	struct roce_dev *dev = roce_dev_of(listener->dev);

	roce_cm_ports_remove(&dev->cm_ports, listener);
	if (roce_dev_has_iface(dev))
		roce_iface_release_port(listener);
}

static struct roce_worker *
enter(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);

	roce_worker_refresh(worker);
	return worker;
}

/* In INIT the QP takes receives. A UD QP that already serves others stays where it is. */
static struct roce_cm_offer
prepare_qp(const struct opening *opening)
{
	const struct rte_rdma_conn_call *call = opening->call;
	struct rte_rdma_qp *qp = call->qp;
	const uint32_t qp_num = call->conf.proxy_qp_num != 0 ? call->conf.proxy_qp_num : qp->qp_num;
	const struct rte_rdma_qp *talker = rte_rdma_pmd_qp_find(qp->worker->dev, qp_num);
	struct rte_rdma_qp_attr attr = opening->attr;

	attr.state = RTE_MAX(qp->state, RTE_RDMA_QP_INIT);
	if (qp->type == RTE_RDMA_QP_UD)
		attr.path = qp->attr.path;
	if (qp->state == RTE_RDMA_QP_RTS)
		attr.send_psn = qp->attr.send_psn;
	if (qp->state != RTE_RDMA_QP_ERR)
		roce_qp_apply(roce_dev_qp_of(qp), &attr, NULL);
	return (struct roce_cm_offer){
		.attr = &opening->attr,
		.data = call->conf.private_data,
		.data_length = call->conf.private_data_len,
		.has_srq = talker != NULL && talker->srq != NULL,
		.qp_num = qp_num,
		.timeout_ms = call->conf.timeout_ms,
		.peer_timeout_ms = call->conf.peer_timeout_ms,
		.local_port = call->conf.local_port,
		.holds_rtu = call->conf.proxy_qp_num != 0,
	};
}

static int
start_connect(void *arg)
{
	struct opening *opening = arg;
	const struct rte_rdma_conn_call *call = opening->call;
	struct roce_worker *worker = enter(call->qp->worker);
	struct roce_cm *cm = &worker->conns.cm;
	struct roce_cm_offer offer;
	struct roce_dev_conn *conn;
	struct roce_cm_conn *slot;

	if (!roce_conn_route_init(worker, &opening->attr.path, &opening->route))
		return -ENETUNREACH;
	slot = roce_cm_take_slot(cm);
	if (slot == NULL)
		return roce_cm_room(cm) == 0 ? -ENOSPC : -ENOMEM;
	conn = roce_conn_adopt(worker, slot);
	conn->route = opening->route;
	opening->attr.path.source =
		worker->station.settings.addresses.gids[conn->route.gid_index].gid.addr;
	offer = prepare_qp(opening);
	rte_rdma_pmd_conn_bind(&conn->base, call);
	roce_cm_connect(cm, slot, call->conf.port, call->qp->type == RTE_RDMA_QP_UD, &offer,
			worker->station.now_ns);
	return 0;
}

static int
connect_qp(const struct rte_rdma_conn_call *call)
{
	struct opening opening = {.call = call, .attr = call->attr};
	struct rte_rdma_worker *worker = call->qp->worker;
	int ret;

	roce_iface_complete_path(roce_dev_of(worker->dev), &opening.attr.path);
	ret = roce_dev_route(roce_dev_of(worker->dev), &opening.attr.path, &opening.route);
	if (ret != 0)
		return ret;
	ret = rte_rdma_pmd_worker_call(worker, start_connect, &opening);
	if (ret == -ENOSPC)
		return ROCE_REFUSE(ENOSPC, worker->dev->name,
				   "worker %u has its max_conns of %u connections", worker->index,
				   worker->conf.max_conns);
	if (ret == -ENOMEM)
		return ROCE_REFUSE(ENOMEM, worker->dev->name, "no memory for a connection");
	if (ret == -ENETUNREACH)
		return ROCE_REFUSE(ENETUNREACH, worker->dev->name,
				   "the addresses changed during the call");
	return ret;
}

static int
start_accept(void *arg)
{
	struct opening *opening = arg;
	const struct rte_rdma_conn_call *call = opening->call;
	struct roce_worker *worker = enter(call->qp->worker);
	struct roce_dev_conn *conn = opening->request;
	struct roce_cm_offer offer;

	if (!rte_rdma_pmd_conn_is_request(&conn->base))
		return -EINVAL;
	opening->attr.path = roce_cm_accepted_path(&conn->cm, &call->attr);
	/* If the address has gone, the old route says so. */
	if ((call->attr.mask & RTE_RDMA_QP_ATTR_PATH) != 0 &&
	    roce_conn_route_init(worker, &opening->attr.path, &opening->route))
		conn->route = opening->route;
	if (call->qp->conn != NULL)
		roce_conn_qp_detach(roce_dev_qp_of(call->qp));
	offer = prepare_qp(opening);
	rte_rdma_pmd_conn_bind(&conn->base, call);
	roce_cm_accept(&worker->conns.cm, &conn->cm, &offer, worker->station.now_ns);
	return 0;
}

/* Another thread may have destroyed the listener since the library looked. */
static int
answer_request(struct rte_rdma_conn *request, rte_rdma_pmd_call_t fn, void *arg)
{
	struct rte_rdma_worker *worker = request->worker;
	int ret = rte_rdma_pmd_worker_call(worker, fn, arg);

	if (ret == -EINVAL)
		ROCE_LOG(ERR, worker->dev->name, "the request ended during the call");
	return ret;
}

static int
accept_request(struct rte_rdma_conn *request, const struct rte_rdma_conn_call *call)
{
	struct opening opening = {
		.call = call,
		.request = roce_dev_conn_of(request),
		.attr = call->attr,
	};

	return answer_request(request, start_accept, &opening);
}

struct rejection {
	struct rte_rdma_conn *request;
	const void *data;
	uint16_t length;
};

static int
apply_reject(void *arg)
{
	const struct rejection *rejection = arg;
	struct roce_worker *worker = enter(rejection->request->worker);

	if (!rte_rdma_pmd_conn_is_request(rejection->request))
		return -EINVAL;
	rte_rdma_pmd_conn_unbind(rejection->request);
	roce_cm_reject(&worker->conns.cm, &roce_dev_conn_of(rejection->request)->cm,
		       rejection->data, rejection->length, worker->station.now_ns);
	return 0;
}

static int
reject_request(struct rte_rdma_conn *request, const void *private_data, uint16_t length)
{
	struct rejection rejection = {request, private_data, length};

	return answer_request(request, apply_reject, &rejection);
}

static void
dismiss_request(struct rte_rdma_conn *request)
{
	apply_reject(&(struct rejection){.request = request});
}

static int
apply_confirm(void *arg)
{
	struct rte_rdma_conn *conn = arg;

	roce_cm_confirm(&enter(conn->worker)->conns.cm, &roce_dev_conn_of(conn)->cm);
	return 0;
}

static int
confirm_conn(struct rte_rdma_conn *conn)
{
	return rte_rdma_pmd_worker_call(conn->worker, apply_confirm, conn);
}

struct closing {
	struct rte_rdma_conn *conn;
	uint32_t flags;
};

static int
start_disconnect(void *arg)
{
	const struct closing *closing = arg;
	struct roce_worker *worker = enter(closing->conn->worker);

	if (rte_rdma_pmd_conn_closing(closing->conn, closing->flags))
		roce_cm_disconnect(&worker->conns.cm, &roce_dev_conn_of(closing->conn)->cm,
				   worker->station.now_ns);
	return 0;
}

static int
disconnect_conn(struct rte_rdma_conn *conn, uint32_t flags)
{
	struct closing closing = {conn, flags};

	return rte_rdma_pmd_worker_call(conn->worker, start_disconnect, &closing);
}

const struct rte_rdma_cm_ops roce_cm_ops = {
	.listener_size = sizeof(struct roce_listener),
	.listen = start_listening,
	.listener_stop = stop_listening,
	.connect = connect_qp,
	.accept = accept_request,
	.reject = reject_request,
	.confirm = confirm_conn,
	.disconnect = disconnect_conn,
	.dismiss = dismiss_request,
};
