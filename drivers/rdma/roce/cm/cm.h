/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_CM_CM_H
#define ROCE_CM_CM_H

/*
 * The connection protocol (IBA volume 1, 12.9 and 12.11) for the connections of one thread. It
 * does no I/O and reads no clock: it acts through its user's hooks, which must
 * not call back into it.
 *
 * A connection is *owned* from roce_cm_connect(), or from the roce_cm_receive() that returns it,
 * until roce_cm_release(). Its slot then finishes any disconnect and goes on answering duplicates,
 * until it is the oldest such slot and a new connection needs one. So time-wait costs no timer,
 * and never keeps a connection from being made.
 */

#include <stddef.h>
#include <sys/queue.h>

#include <rte_rdmadev.h>
#include <rte_rdmadev_pmd_hash.h>

#include "base/counters.h"
#include "transport/env.h"
#include "wire/cm_message.h"
#include "wire/frame.h"

enum roce_cm_state {
	ROCE_CM_TIME_WAIT, /* Ended, or never used. */
	ROCE_CM_REQ_SENT, /* Or a SIDR_REQ. */
	ROCE_CM_REQ_RECEIVED, /* Likewise. */
	ROCE_CM_MTU_WAIT, /* Accepted, if the peer asks again with a lower MTU. */
	ROCE_CM_REP_SENT,
	ROCE_CM_ESTABLISHED,
	ROCE_CM_DREQ_SENT,
};

enum roce_cm_index {
	ROCE_CM_BY_LOCAL_ID,
	ROCE_CM_BY_REMOTE_ID, /* Those that the peer started. */
	ROCE_CM_BY_REMOTE_QP, /* Those that have yet to start closing. */
	ROCE_CM_NB_INDEXES,
};

/* What a REQ or a REP asks of the QP that it reaches. */
struct roce_cm_terms {
	uint32_t starting_psn;
	uint32_t mtu; /* REQ */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t ack_time;
	uint8_t retry_count; /* REQ */
	uint8_t rnr_retry;
};

struct roce_cm_conn {
	struct rte_rdma_pmd_hash_node nodes[ROCE_CM_NB_INDEXES];
	TAILQ_ENTRY(roce_cm_conn) spare_link; /* While it is not owned. */
	uint8_t state; /* enum roce_cm_state */
	uint8_t indexes; /* A bit for each that it is in. */
	bool owned;
	bool is_passive;
	bool is_lookup; /* SIDR */
	bool has_srq;
	bool holds_rtu; /* Until roce_cm_confirm(). */
	bool is_reported; /* Its owner has been told of its end, and only the peer has not. */
	uint8_t nb_probes; /* Since the peer was last heard. */
	uint8_t response_time; /* An exponent: how long either end waits for the other. */
	uint8_t rnr_retry_for_peer;
	uint16_t reason; /* Of our REJ or SIDR_REP, to repeat it. */
	int32_t failure; /* To report if the time runs out. Once established: of a lost peer. */
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qp_num;
	uint64_t transaction_id;
	uint64_t peer_guid;
	uint64_t timeout_ns; /* The time allowed for an exchange. */
	uint64_t peer_timeout_ns; /* Or ROCE_NEVER. */
	uint64_t heard_at_ns; /* As of the last look. */
	uint64_t gap_ns; /* Between resends. */
	uint64_t resend_at_ns; /* Once established: the next look at the peer. */
	uint64_t give_up_at_ns; /* In time-wait: when it is forgotten. */
	struct roce_cm_terms terms;
	struct rte_rdma_qp_attr attr; /* For the QP: what was offered, then what is agreed. */
	struct rte_rdma_conn_info info;
	uint16_t data_length;
	uint8_t data[RTE_RDMA_ACCEPT_DATA_MAX]; /* Ours. */
};

TAILQ_HEAD(roce_cm_queue, roce_cm_conn);

enum roce_cm_port_state {
	ROCE_CM_PORT_CLOSED,
	ROCE_CM_PORT_OPEN,
};

/* How a message came. */
struct roce_cm_origin {
	struct rte_rdma_addr source;
	struct rte_rdma_addr dest;
	uint8_t source_mac[ROCE_MAC_SIZE];
	bool has_vlan;
	uint8_t port_state; /* For a request: enum roce_cm_port_state. */
};

struct roce_cm;

struct roce_cm_hooks {
	/* Send to a connection's peer, along conn->attr.path. */
	void (*send)(struct roce_cm *cm, struct roce_cm_conn *conn,
		     const struct roce_cm_message *message);
	/* Send back to where a message came from. */
	void (*answer)(struct roce_cm *cm, const struct roce_cm_origin *origin,
		       const struct roce_cm_message *message);
	/* roce_cm_deadline() has changed. */
	void (*schedule)(struct roce_cm *cm, struct roce_cm_conn *conn);
	uint32_t (*random)(struct roce_cm *cm);
	/* A zeroed slot that lasts as long as the engine, or NULL. */
	struct roce_cm_conn *(*new_slot)(struct roce_cm *cm);

	/* The rest is called for owned connections only. */

	/* Take the QP to RTS with conn->attr. Returns false if it is in no state for that. */
	bool (*start_qp)(struct roce_cm *cm, struct roce_cm_conn *conn);
	/* Take it to ERR, unless it is there. */
	void (*stop_qp)(struct roce_cm *cm, struct roce_cm_conn *conn);
	/* `outcome` is RTE_RDMA_EVENT_CONNECTED, _CONNECT_FAILED or _DISCONNECTED. */
	void (*report)(struct roce_cm *cm, struct roce_cm_conn *conn,
		       enum rte_rdma_event_type outcome, int32_t status);
	/* When the QP last had a packet from the peer; or ROCE_NEVER if that cannot be known. */
	uint64_t (*heard_at_ns)(struct roce_cm *cm, struct roce_cm_conn *conn);
	/* Send the peer's QP something that it must answer. Returns false if that has to wait. */
	bool (*probe)(struct roce_cm *cm, struct roce_cm_conn *conn);
	/* The peer no longer waits for an answer. Returns true to release the request. */
	bool (*retract)(struct roce_cm *cm, struct roce_cm_conn *request);
};

struct roce_cm_conf {
	const struct roce_cm_hooks *hooks;
	struct roce_counters *counters;
	uint32_t max_owned;
	uint32_t max_slots; /* More than max_owned. */
	uint32_t max_mtu;
	uint32_t tag_mask; /* The bits of a communication ID that tell its engine. */
	uint32_t tag;
	uint64_t guid;
	/* If not 0, the most silence before a first probe: one may bring proof that the peer died.
	 */
	uint64_t max_rest_ns;
};

struct roce_cm {
	struct roce_cm_conf conf;
	struct rte_rdma_pmd_hash indexes[ROCE_CM_NB_INDEXES];
	uint32_t nb_slots;
	uint32_t nb_owned;
	uint32_t nb_spare;
	uint32_t hash_seed;
	uint16_t next_port;
	struct roce_cm_queue spare; /* Not owned, in time-wait. Oldest first. */
	struct roce_cm_queue closing; /* Not owned, waiting for a DREP. Likewise. */
};

/* One end's part in a connect or an accept. */
struct roce_cm_offer {
	/* Complete. Its mask names what the peer's wishes must not replace. */
	const struct rte_rdma_qp_attr *attr;
	const void *data;
	uint16_t data_length;
	bool has_srq;
	uint32_t qp_num;
	uint32_t timeout_ms;
	uint32_t peer_timeout_ms; /* Or RTE_RDMA_PEER_TIMEOUT_NEVER. */
	uint16_t local_port; /* For a connect; 0 picks one. */
	bool holds_rtu; /* For a connect. */
};

void roce_cm_init(struct roce_cm *cm, const struct roce_cm_conf *conf);

/* The slots are the user's to free. */
void roce_cm_free(struct roce_cm *cm);

/* How many more connections may be owned. */
static inline uint32_t
roce_cm_room(const struct roce_cm *cm)
{
	return cm->conf.max_owned - cm->nb_owned;
}

/* A new owned connection, for roce_cm_connect(); or NULL without room or memory. */
struct roce_cm_conn *roce_cm_take_slot(struct roce_cm *cm);

/* Start connecting, or looking up a UD QP. The offer's path has both its addresses. */
void roce_cm_connect(struct roce_cm *cm, struct roce_cm_conn *conn, uint16_t port, bool is_lookup,
		     const struct roce_cm_offer *offer, uint64_t now_ns);

/* Take a message. Returns the connection if it was a new request, which is yet to be answered. */
struct roce_cm_conn *roce_cm_receive(struct roce_cm *cm, const struct roce_cm_message *message,
				     const struct roce_cm_origin *origin, uint64_t now_ns);

/* The connection that a message other than a request names, or NULL. */
struct roce_cm_conn *roce_cm_find(const struct roce_cm *cm, const struct roce_cm_message *message,
				  const struct roce_cm_origin *origin, uint64_t now_ns);

/* The connection that has this ID of ours; and the one to this QP of a peer. Or NULL. */
struct roce_cm_conn *roce_cm_find_id(const struct roce_cm *cm, uint32_t id);
struct roce_cm_conn *roce_cm_find_peer(const struct roce_cm *cm, const struct rte_rdma_addr *peer,
				       uint32_t qp_num);

/* The way back to where a message came from. */
struct rte_rdma_path roce_cm_return_path(const struct roce_cm_origin *origin);

/* The path that a request will have once it is accepted with these attributes. */
struct rte_rdma_path roce_cm_accepted_path(const struct roce_cm_conn *request,
					   const struct rte_rdma_qp_attr *attr);

void roce_cm_accept(struct roce_cm *cm, struct roce_cm_conn *request,
		    const struct roce_cm_offer *offer, uint64_t now_ns);

/* This releases the request. */
void roce_cm_reject(struct roce_cm *cm, struct roce_cm_conn *request, const void *data,
		    uint16_t length, uint64_t now_ns);

/* Release a request as if it had never come, so that the peer's next try counts as new. */
void roce_cm_ignore(struct roce_cm *cm, struct roce_cm_conn *request, uint64_t now_ns);

/* Send the RTU, if it is being held. */
void roce_cm_confirm(struct roce_cm *cm, struct roce_cm_conn *conn);

/* Does nothing unless the connection is established. */
void roce_cm_disconnect(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

/* Give a connection up in any state, and tell the peer. */
void roce_cm_release(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

/* The peer's QP has sent a packet, which is as good as an RTU. */
void roce_cm_heard(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

/* The last message could not be sent, and now it can. */
void roce_cm_resend(struct roce_cm *cm, struct roce_cm_conn *conn);

/* It never can be: a connect fails with this status. */
void roce_cm_unreachable(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status,
			 uint64_t now_ns);

/*
 * Something proves that the peer is out of reach. An established connection ends with this status
 * at its next expiry, which is at once.
 */
void roce_cm_lose_peer(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status,
		       uint64_t now_ns);

/* The same if the peer is known to have gone. An exchange that is under way ends now. */
void roce_cm_peer_gone(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status,
		       uint64_t now_ns);

/* When roce_cm_expire() is due, or ROCE_NEVER. */
static inline uint64_t
roce_cm_deadline(const struct roce_cm_conn *conn)
{
	if (conn->state == ROCE_CM_TIME_WAIT)
		return ROCE_NEVER;
	return conn->resend_at_ns < conn->give_up_at_ns ? conn->resend_at_ns : conn->give_up_at_ns;
}

/* Harmless before the deadline. */
void roce_cm_expire(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns);

#endif /* ROCE_CM_CM_H */
