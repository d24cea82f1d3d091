/* SPDX-License-Identifier: BSD-3-Clause */

/* A connection's life: what drivers report, and how the application learns of it. */

#include "base/base.h"
#include "base/wait.h"
#include "cm/cm.h"

static void
offer(struct rte_rdma_conn *request)
{
	struct rte_rdma_backlog *backlog = request->backlog;

	request->phase = RDMA_CONN_REQUESTED;
	TAILQ_INSERT_TAIL(&backlog->requests, request, link);
	backlog->nb_requests++;
	request->events.object = request;
	request->events.user = backlog->listener->user;
	/* It is about to be dismissed, and the application must not get its handle meanwhile. */
	if (__atomic_load_n(&backlog->listener->stopped, __ATOMIC_RELAXED))
		return;
	rte_rdma_pmd_event_raise(request->worker, &request->events, RTE_RDMA_EVENT_CONNECT_REQUEST,
				 0);
}

bool
rte_rdma_pmd_conn_request(struct rte_rdma_conn *request, struct rte_rdma_backlog *backlog,
			  uint32_t room)
{
	const bool waits = backlog->nb_requests >= backlog->listener->max_requests;

	if (waits && !rte_rdma_pmd_lobby_enter(&backlog->lobby, &request->ticket,
					       &request->info->peer_addr, room))
		return false;
	request->backlog = backlog;
	if (!waits)
		offer(request);
	return true;
}

static void
leave_backlog(struct rte_rdma_conn *request)
{
	struct rte_rdma_backlog *backlog = request->backlog;
	struct rte_rdma_pmd_ticket *next;

	if (request->ticket.party != NULL) {
		rte_rdma_pmd_lobby_leave(&backlog->lobby, &request->ticket);
		return;
	}
	TAILQ_REMOVE(&backlog->requests, request, link);
	backlog->nb_requests--;
	next = rte_rdma_pmd_lobby_next(&backlog->lobby);
	if (next != NULL)
		offer(container_of(next, struct rte_rdma_conn, ticket));
}

/* rte_rdma_qp_conn() reads it from any thread; the release orders the connection before it. */
static void
set_qp_conn(struct rte_rdma_qp *qp, struct rte_rdma_conn *conn)
{
	__atomic_store_n(&qp->conn, conn, __ATOMIC_RELEASE);
}

void
rte_rdma_pmd_conn_unbind(struct rte_rdma_conn *conn)
{
	rte_rdma_pmd_event_withdraw(conn->worker, &conn->events);
	if (conn->backlog != NULL)
		leave_backlog(conn);
	if (conn->qp != NULL)
		set_qp_conn(conn->qp, NULL);
	conn->backlog = NULL;
	conn->qp = NULL;
	conn->phase = RDMA_CONN_UNBOUND;
}

bool
rte_rdma_pmd_conn_retract(struct rte_rdma_conn *request)
{
	if (request->events.pending == 0 && request->ticket.party == NULL)
		return false;
	rte_rdma_pmd_conn_unbind(request);
	return true;
}

/* A caller that gives up on a stuck worker clears it from outside. */
static void
set_awaited(struct rte_rdma_conn *conn, bool awaited)
{
	__atomic_store_n(&conn->awaited, awaited, __ATOMIC_RELAXED);
}

void
rte_rdma_pmd_conn_bind(struct rte_rdma_conn *conn, const struct rte_rdma_conn_call *call)
{
	rte_rdma_pmd_conn_unbind(conn);
	conn->phase = RDMA_CONN_OPENING;
	conn->qp = call->qp;
	conn->timeout_ms = call->conf.timeout_ms;
	conn->events.object = call->qp;
	conn->events.user = call->conf.user;
	set_awaited(conn, (call->conf.flags & RTE_RDMA_CONN_F_ASYNC) == 0);
	set_qp_conn(call->qp, conn);
}

bool
rte_rdma_pmd_conn_closing(struct rte_rdma_conn *conn, uint32_t flags)
{
	if (conn->phase != RDMA_CONN_OPEN)
		return false;
	conn->phase = RDMA_CONN_CLOSING;
	set_awaited(conn, (flags & RTE_RDMA_CONN_F_ASYNC) == 0);
	return true;
}

void
rte_rdma_pmd_conn_report(struct rte_rdma_conn *conn, enum rte_rdma_event_type outcome,
			 int32_t status)
{
	/* The peer's disconnect must not change what a waiting connect is about to return. */
	if (conn->phase != RDMA_CONN_OPEN)
		conn->status = status;
	if (outcome == RTE_RDMA_EVENT_CONNECTED)
		conn->phase = RDMA_CONN_OPEN;
	else if (outcome == RTE_RDMA_EVENT_CONNECT_FAILED)
		conn->phase = RDMA_CONN_FAILED;
	else
		conn->phase = RDMA_CONN_CLOSED;
	if (!__atomic_exchange_n(&conn->awaited, false, __ATOMIC_RELAXED))
		rte_rdma_pmd_event_raise(conn->worker, &conn->events, outcome, status);
}

struct outcome {
	const struct rte_rdma_conn *conn;
	enum rdma_conn_phase phase;
	int status;
};

static int
take_outcome(void *arg)
{
	struct outcome *outcome = arg;

	outcome->status = outcome->conn->status;
	return outcome->conn->phase == outcome->phase ? -EINPROGRESS : 0;
}

int
rdma_conn_await(struct rte_rdma_conn *conn, enum rdma_conn_phase phase)
{
	struct rte_rdma_worker *worker = conn->worker;
	int64_t limit_ms = (int64_t)conn->timeout_ms + worker->conf.ctrl_timeout_ms;
	struct rdma_wait wait = rdma_wait_begin(limit_ms);
	struct outcome outcome = {.conn = conn, .phase = phase};
	int ret;

	/* The step is under way, so a control ring that is full for a moment must not end it. */
	do
		ret = rte_rdma_pmd_worker_await(worker, take_outcome, &outcome, limit_ms);
	while (ret == -EAGAIN && rdma_wait_more(&wait));
	if (ret == 0)
		return outcome.status;
	set_awaited(conn, false);
	return RDMA_REFUSE(worker->dev, ETIME, "QP %#x: its worker is stuck; an event will follow",
			   conn->qp->qp_num);
}

struct rte_rdma_conn *
rte_rdma_qp_conn(const struct rte_rdma_qp *qp)
{
	struct rte_rdma_conn *conn =
		qp != NULL ? __atomic_load_n(&qp->conn, __ATOMIC_ACQUIRE) : NULL;

	if (conn == NULL)
		rte_errno = ENOENT;
	return conn;
}

struct info_read {
	const struct rte_rdma_conn *conn;
	struct rte_rdma_conn_info info;
};

static int
read_info(void *arg)
{
	struct info_read *read = arg;
	const struct rte_rdma_conn *conn = read->conn;

	if (conn->phase == RDMA_CONN_UNBOUND)
		return -EINVAL;
	read->info = *conn->info;
	read->info.worker = conn->worker;
	return 0;
}

int
rte_rdma_conn_info_get_sized(struct rte_rdma_conn *conn, struct rte_rdma_conn_info *info,
			     size_t size)
{
	struct info_read read = {.conn = conn};
	int ret;

	if (conn == NULL || info == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the connection or info is NULL", __func__);
	ret = rte_rdma_pmd_worker_call(conn->worker, read_info, &read);
	if (ret == -EINVAL)
		return RDMA_REFUSE(conn->worker->dev, EINVAL, "the connection's handle has ended");
	if (ret == 0)
		rdma_copy_out(info, size, &read.info, sizeof(read.info));
	return ret;
}
