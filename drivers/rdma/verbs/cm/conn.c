/* SPDX-License-Identifier: BSD-3-Clause */

/* A connection's memory, timer and mail, which both of its halves use. */

#include <sys/eventfd.h>

#include <rte_cycles.h>

#include "cm/conn.h"

uint64_t
verbs_cm_now_ms(void)
{
	return rte_get_timer_cycles() / (rte_get_timer_hz() / MS_PER_S);
}

void
verbs_conn_wake_at(struct verbs_conn *conn, uint64_t when_ms)
{
	verbs_timer_set(&conn->cm->timers, &conn->wake, when_ms);
}

void
verbs_conn_order(struct verbs_conn *conn, enum verbs_order order)
{
	struct verbs_cm *cm = conn->cm;

	rte_spinlock_lock(&cm->mail_lock);
	if (conn->orders == 0)
		TAILQ_INSERT_TAIL(&cm->ordered, conn, order_link);
	conn->orders |= order;
	rte_spinlock_unlock(&cm->mail_lock);
	eventfd_write(cm->wake_fd, 1);
}

void
verbs_conn_tell(struct verbs_conn *conn, enum verbs_news news, int32_t status)
{
	rte_spinlock_lock(&conn->cm->mail_lock);
	conn->told = conn->learned;
	conn->told_status = status;
	rte_spinlock_unlock(&conn->cm->mail_lock);
	verbs_notice_post(&conn->notice, news);
}

uint32_t
verbs_conn_take_orders(struct verbs_conn *conn)
{
	uint32_t orders;

	rte_spinlock_lock(&conn->cm->mail_lock);
	orders = conn->orders;
	if (orders != 0)
		TAILQ_REMOVE(&conn->cm->ordered, conn, order_link);
	conn->orders = 0;
	rte_spinlock_unlock(&conn->cm->mail_lock);
	return orders;
}

struct verbs_conn *
verbs_conn_alloc(struct verbs_cm *cm)
{
	struct verbs_conn *conn = TAILQ_FIRST(&cm->spare);

	if (conn != NULL)
		TAILQ_REMOVE(&cm->spare, conn, link);
	else
		conn = malloc(sizeof(*conn));
	if (conn != NULL)
		*conn = (struct verbs_conn){.cm = cm};
	return conn;
}

void
verbs_conn_hang_up(struct verbs_conn *conn)
{
	if (conn->id == NULL)
		return;
	/* This fails if the peer has given up, and then there is nobody to tell. */
	if (conn->phase == VERBS_CONN_WAITING || conn->phase == VERBS_CONN_OFFERED)
		rdma_reject(conn->id, conn->data, conn->data_length);
	rdma_destroy_id(conn->id);
	conn->id = NULL;
}

void
verbs_request_leave(struct verbs_conn *request)
{
	struct verbs_listener *listener = request->listener;

	if (listener == NULL)
		return;
	listener->nb_offered[request->backlog_index]--;
	LIST_REMOVE(request, offered_link);
	request->listener = NULL;
}

void
verbs_conn_discard(struct verbs_conn *conn)
{
	verbs_conn_take_orders(conn);
	verbs_conn_hang_up(conn);
	verbs_request_leave(conn);
	verbs_timer_cancel(&conn->cm->timers, &conn->wake);
	if (conn->base.worker != NULL)
		TAILQ_REMOVE(&conn->cm->conns[conn->base.worker->index], conn, link);
	TAILQ_INSERT_TAIL(&conn->cm->spare, conn, link);
}
