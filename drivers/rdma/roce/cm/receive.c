/* SPDX-License-Identifier: BSD-3-Clause */

/* Which connection a message is for, and whether it may speak to it. */

#include "cm/roles.h"
#include "link/address.h"

#define MULTICAST_QP_NUM ROCE_24_BITS

static bool
names_impossible_qp(const struct roce_cm_message *message)
{
	bool names_qp =
		message->type == ROCE_CM_REP ||
		(message->type == ROCE_CM_REQ && message->transport == ROCE_CM_TRANSPORT_RC) ||
		(message->type == ROCE_CM_SIDR_REP && message->reason == ROCE_CM_SIDR_OK);

	return names_qp &&
	       (message->qp_num <= ROCE_GSI_QP_NUM || message->qp_num == MULTICAST_QP_NUM);
}

/* Until a REP has been taken, the end that connects cannot be sure of the peer's ID. */
static bool
ids_match(const struct roce_cm_conn *conn, const struct roce_cm_message *message)
{
	bool had_rep = conn->info.peer_qp_num != 0;

	if (conn->is_lookup || message->type == ROCE_CM_SIDR_REP)
		return conn->is_lookup && message->type == ROCE_CM_SIDR_REP;
	return (!conn->is_passive && !had_rep && message->type != ROCE_CM_DREQ) ||
	       message->sender_id == conn->remote_id;
}

static void
count_idle_message(struct roce_cm *cm, bool is_duplicate)
{
	if (is_duplicate)
		cm->conf.counters->cm_duplicates++;
	else
		cm->conf.counters->drop_cm_unexpected++;
}

static void
dispatch(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *message,
	 const struct roce_cm_origin *origin, uint64_t now_ns)
{
	switch (message->type) {
	case ROCE_CM_MRA:
		roce_cm_take_mra(cm, conn, message, now_ns);
		break;
	case ROCE_CM_REJ:
		roce_cm_take_rej(cm, conn, message, now_ns);
		break;
	case ROCE_CM_REP:
		if (conn->is_passive)
			count_idle_message(cm, false);
		else
			roce_cm_take_rep(cm, conn, message, origin, now_ns);
		break;
	case ROCE_CM_RTU:
		if (conn->state == ROCE_CM_REP_SENT)
			roce_cm_heard(cm, conn, now_ns);
		else
			count_idle_message(cm, conn->is_passive && conn->attr.dest_qp_num != 0);
		break;
	case ROCE_CM_DREQ:
		roce_cm_take_dreq(cm, conn, message, origin, now_ns);
		break;
	case ROCE_CM_DREP:
		if (conn->state == ROCE_CM_DREQ_SENT)
			roce_cm_end(cm, conn, 0, now_ns);
		else
			count_idle_message(cm, conn->state == ROCE_CM_TIME_WAIT);
		break;
	default:
		roce_cm_take_sidr_rep(cm, conn, message, now_ns);
	}
}

struct roce_cm_conn *
roce_cm_receive(struct roce_cm *cm, const struct roce_cm_message *message,
		const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_counters *counters = cm->conf.counters;
	struct roce_cm_conn *conn;

	if (names_impossible_qp(message)) {
		counters->drop_cm_malformed++;
		return NULL;
	}
	if (roce_cm_is_request(message))
		return roce_cm_take_request(cm, message, origin, now_ns);
	conn = roce_cm_find(cm, message, origin, now_ns);
	if (conn != NULL && (!roce_addr_equal(&conn->info.peer_addr, &origin->source) ||
			     !roce_addr_equal(&conn->info.local_addr, &origin->dest))) {
		counters->drop_wrong_source++;
	} else if (conn != NULL && ids_match(conn, message)) {
		dispatch(cm, conn, message, origin, now_ns);
	} else if (message->type == ROCE_CM_DREQ) {
		/* Our DREP was lost, or we have restarted. Either way the peer may stop asking. */
		counters->cm_duplicates++;
		roce_cm_answer_dreq(cm, message, origin);
	} else {
		counters->drop_cm_unknown_id++;
	}
	return NULL;
}
