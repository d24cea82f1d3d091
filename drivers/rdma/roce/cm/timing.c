/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Resending and giving up (12.9.8.5). The application's timeout bounds each exchange. The first
 * resend comes well before the response time is over, because Linux's is 4.3 s and would leave a
 * default timeout room for one.
 */

#include <errno.h>

#include <rte_common.h>

#include "cm/roles.h"

#define FIRST_GAP_DIVISOR 8 /* Of the response time. */
#define MIN_TRIES 8 /* Within a timeout. */
#define MIN_SERVICE_TIME 18 /* 1.07 s */
#define TIME_WAIT_SERVICE_TIMES 4

static uint64_t
longest_gap_ns(const struct roce_cm_conn *conn)
{
	uint64_t response_ns = roce_cm_time_ns(conn->response_time);

	return RTE_MIN(response_ns, conn->timeout_ns / MIN_TRIES);
}

uint64_t
roce_cm_jitter(struct roce_cm *cm, uint64_t least_ns, uint64_t spread_ns)
{
	return least_ns + (uint64_t)((__uint128_t)spread_ns * cm->conf.hooks->random(cm) >> 32);
}

/* Senders that lost their messages together must not come back together. */
void
roce_cm_resend_later(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	const uint64_t longest_ns = longest_gap_ns(conn);
	const uint64_t gap_ns = RTE_MIN(conn->gap_ns, longest_ns);

	conn->resend_at_ns = now_ns + roce_cm_jitter(cm, gap_ns - gap_ns / 4, gap_ns / 4);
	conn->gap_ns = RTE_MIN(2 * conn->gap_ns, longest_ns);
	cm->conf.hooks->schedule(cm, conn);
}

void
roce_cm_begin_exchange(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_state state,
		       uint64_t now_ns)
{
	/* Waiting for a lower MTU and then for the RTU is one accept. */
	if (conn->state != ROCE_CM_MTU_WAIT)
		conn->give_up_at_ns = now_ns + conn->timeout_ns;
	conn->state = state;
	conn->failure = state == ROCE_CM_MTU_WAIT ? -ECONNRESET : -ETIMEDOUT;
	conn->gap_ns = roce_cm_time_ns(conn->response_time) / FIRST_GAP_DIVISOR;
	roce_cm_resend_later(cm, conn, now_ns);
	roce_cm_resend(cm, conn);
}

void
roce_cm_resend(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	if (conn->state == ROCE_CM_REQ_SENT)
		roce_cm_send(cm, conn, ROCE_CM_REQ);
	else if (conn->state == ROCE_CM_MTU_WAIT)
		roce_cm_send_verdict(cm, conn, ROCE_CM_ABOUT_REQ);
	else if (conn->state == ROCE_CM_REP_SENT)
		roce_cm_send(cm, conn, ROCE_CM_REP);
	else if (conn->state == ROCE_CM_ESTABLISHED && !conn->is_passive && !conn->holds_rtu)
		roce_cm_send(cm, conn, ROCE_CM_RTU);
	else if (conn->state == ROCE_CM_DREQ_SENT)
		roce_cm_send(cm, conn, ROCE_CM_DREQ);
}

/*
 * Linux asks for 69 s. A REJ or an RTU that is lost meanwhile comes again only if we ask again,
 * so the pause ends halfway to our own deadline at the latest.
 */
void
roce_cm_take_mra(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *mra,
		 uint64_t now_ns)
{
	uint64_t half_left_ns = (conn->give_up_at_ns - RTE_MIN(now_ns, conn->give_up_at_ns)) / 2;
	uint64_t asked_ns = roce_cm_time_ns(mra->service_time);
	uint64_t resume_at_ns = now_ns + RTE_MIN(asked_ns, half_left_ns);

	if (!(conn->state == ROCE_CM_REQ_SENT && mra->subject == ROCE_CM_ABOUT_REQ) &&
	    !(conn->state == ROCE_CM_REP_SENT && mra->subject == ROCE_CM_ABOUT_REP)) {
		cm->conf.counters->drop_cm_unexpected++;
		return;
	}
	conn->remote_id = mra->sender_id;
	conn->failure = -ETIMEDOUT;
	conn->info.reject_reason = 0;
	conn->resend_at_ns = RTE_MAX(conn->resend_at_ns, resume_at_ns);
	cm->conf.hooks->schedule(cm, conn);
}

uint8_t
roce_cm_service_time(const struct roce_cm_conn *conn)
{
	return RTE_MAX(conn->response_time, MIN_SERVICE_TIME);
}

void
roce_cm_hold_request(struct roce_cm *cm, struct roce_cm_conn *request, uint64_t now_ns)
{
	request->state = ROCE_CM_REQ_RECEIVED;
	request->resend_at_ns = ROCE_NEVER;
	request->give_up_at_ns =
		now_ns + (ROCE_CM_MAX_RETRIES + 1) * roce_cm_time_ns(roce_cm_service_time(request));
	cm->conf.hooks->schedule(cm, request);
}

/* Long enough for a peer that has had an MRA, and lost our last word, to ask again. */
void
roce_cm_enter_time_wait(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	conn->state = ROCE_CM_TIME_WAIT;
	conn->give_up_at_ns =
		now_ns + TIME_WAIT_SERVICE_TIMES * roce_cm_time_ns(roce_cm_service_time(conn));
	roce_cm_unindex(cm, conn, ROCE_CM_BY_REMOTE_QP);
	cm->conf.hooks->schedule(cm, conn);
}

void
roce_cm_expire(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	if (now_ns < roce_cm_deadline(conn))
		return;
	if (conn->state == ROCE_CM_ESTABLISHED) {
		roce_cm_look_at_peer(cm, conn, now_ns);
		return;
	}
	if (now_ns < conn->give_up_at_ns) {
		cm->conf.counters->cm_retries++;
		roce_cm_resend_later(cm, conn, now_ns);
		roce_cm_resend(cm, conn);
		return;
	}
	cm->conf.counters->cm_timeouts++;
	if (conn->state == ROCE_CM_DREQ_SENT)
		roce_cm_end(cm, conn, conn->failure, now_ns);
	else
		roce_cm_abort(cm, conn, ROCE_CM_REJ_TIMEOUT, conn->failure, now_ns);
}
