/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_CM_ROLES_H
#define ROCE_CM_ROLES_H

/* What the parts of the engine call in each other. */

#include "cm/cm.h"

/* Limits on roce_cm_conn::response_time: 268 ms to 17 s. A peer may ask for anything. */
#define ROCE_CM_MIN_RESPONSE_TIME 16
#define ROCE_CM_MAX_RESPONSE_TIME 22

/* table.c */

/* A zeroed slot that stays unowned. It may be taken again at once. NULL without memory. */
struct roce_cm_conn *roce_cm_borrow_slot(struct roce_cm *cm);
void roce_cm_disown(struct roce_cm *cm, struct roce_cm_conn *conn);
/* An unowned connection has got its DREP, or given up on it. */
void roce_cm_make_spare(struct roce_cm *cm, struct roce_cm_conn *conn);

/* Give a connection a new local ID; its old one is forgotten. */
void roce_cm_assign_id(struct roce_cm *cm, struct roce_cm_conn *conn);
/* File it under its present key, in place of any earlier one. */
void roce_cm_index(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_index index);
void roce_cm_unindex(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_index index);

/* The connection that this request started, if it is a duplicate. */
struct roce_cm_conn *roce_cm_find_original(const struct roce_cm *cm,
					   const struct roce_cm_message *request,
					   const struct roce_cm_origin *origin, uint64_t now_ns);
/* The connection that has the QP which a REQ or a REP names. */
struct roce_cm_conn *roce_cm_find_qp(const struct roce_cm *cm,
				     const struct roce_cm_message *message,
				     const struct roce_cm_origin *origin);

/* compose.c */

/* Send the REQ, REP, RTU or DREQ that its fields describe. On a lookup a REQ is a SIDR_REQ. */
void roce_cm_send(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_type type);
void roce_cm_send_mra(struct roce_cm *cm, struct roce_cm_conn *conn);
/* Send a REJ, or a SIDR_REP, with conn->reason. */
void roce_cm_send_verdict(struct roce_cm *cm, struct roce_cm_conn *conn,
			  enum roce_cm_subject subject);
/* These two need no connection. */
void roce_cm_answer_request(struct roce_cm *cm, const struct roce_cm_message *request,
			    const struct roce_cm_origin *origin, uint16_t reason);
void roce_cm_answer_dreq(struct roce_cm *cm, const struct roce_cm_message *dreq,
			 const struct roce_cm_origin *origin);

/* terms.c */

void roce_cm_take_offer(struct roce_cm_conn *conn, const struct roce_cm_offer *offer);
void roce_cm_set_data(struct roce_cm_conn *conn, const void *data, uint16_t length);
/* Remember who sent a REQ or a REP, and what it asks. */
void roce_cm_note_terms(struct roce_cm_conn *conn, const struct roce_cm_message *message);
/* Turn conn->attr from the offer into the agreement. */
void roce_cm_agree(struct roce_cm_conn *conn);

/* timing.c */

/* A time from `least_ns` up to, and without, `least_ns` + `spread_ns`. */
uint64_t roce_cm_jitter(struct roce_cm *cm, uint64_t least_ns, uint64_t spread_ns);
/* Enter a state that resends its message until conn->timeout_ns is over. */
void roce_cm_begin_exchange(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_state state,
			    uint64_t now_ns);
void roce_cm_resend_later(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);
void roce_cm_take_mra(struct roce_cm *cm, struct roce_cm_conn *conn,
		      const struct roce_cm_message *mra, uint64_t now_ns);
/* What our MRA asks the peer to wait, as an exponent. */
uint8_t roce_cm_service_time(const struct roce_cm_conn *conn);
/* A request has come, or come again: wait as long as its sender may. */
void roce_cm_hold_request(struct roce_cm *cm, struct roce_cm_conn *request, uint64_t now_ns);
void roce_cm_enter_time_wait(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

/* watch.c */

/* Enter the established state, and begin to watch the peer. */
void roce_cm_establish(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);
/* The deadline of an established connection has come. */
void roce_cm_look_at_peer(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

/* active.c */

void roce_cm_take_rep(struct roce_cm *cm, struct roce_cm_conn *conn,
		      const struct roce_cm_message *rep, const struct roce_cm_origin *origin,
		      uint64_t now_ns);
/* A REJ for our REQ. */
void roce_cm_take_refusal(struct roce_cm *cm, struct roce_cm_conn *conn,
			  const struct roce_cm_message *rej, uint64_t now_ns);
void roce_cm_take_sidr_rep(struct roce_cm *cm, struct roce_cm_conn *conn,
			   const struct roce_cm_message *rep, uint64_t now_ns);

/* passive.c */

struct roce_cm_conn *roce_cm_take_request(struct roce_cm *cm, const struct roce_cm_message *request,
					  const struct roce_cm_origin *origin, uint64_t now_ns);

/* ending.c */

/* End a connection in any state, silently, and tell its owner. */
void roce_cm_end(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns);
/* End one that is not yet established, with a REJ. */
void roce_cm_abort(struct roce_cm *cm, struct roce_cm_conn *conn, uint16_t reason, int32_t status,
		   uint64_t now_ns);
/* End an established one for its owner at once, and go on telling the peer. */
void roce_cm_end_lost(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status,
		      uint64_t now_ns);
/* The peer has put its QP to another use. */
void roce_cm_end_stale(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);
void roce_cm_take_dreq(struct roce_cm *cm, struct roce_cm_conn *conn,
		       const struct roce_cm_message *dreq, const struct roce_cm_origin *origin,
		       uint64_t now_ns);
void roce_cm_take_rej(struct roce_cm *cm, struct roce_cm_conn *conn,
		      const struct roce_cm_message *rej, uint64_t now_ns);

#endif /* ROCE_CM_ROLES_H */
