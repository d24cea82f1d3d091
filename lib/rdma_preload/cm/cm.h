/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_CM_H
#define PRELOAD_CM_H

/*
 * librdmacm. There a connection belongs to an ID, and knows its QP only by number. So each ID
 * connects through a small QP of its own, the carrier, on behalf of the program's.
 */

#include <rdma/rdma_verbs.h>

#include "verbs/verbs.h"

enum preload_id_state {
	PRELOAD_ID_IDLE,
	PRELOAD_ID_BOUND,
	PRELOAD_ID_LISTENING,
	PRELOAD_ID_HAS_ADDRESS,
	PRELOAD_ID_HAS_ROUTE,
	PRELOAD_ID_REQUESTED,
	PRELOAD_ID_CONNECTING,
	PRELOAD_ID_ACCEPTING,
	PRELOAD_ID_CONNECTED,
	PRELOAD_ID_DISCONNECTING,
	PRELOAD_ID_ENDED,
};

struct preload_cm_channel {
	struct rdma_event_channel cm;
	struct preload_queue events;
	STAILQ_ENTRY(preload_cm_channel) spare_link;
	const struct preload_engine *engine; /* A forked child has another. */
};

/* It outlives its ID for as long as the program has requests from it to answer. */
struct preload_listener {
	struct rte_rdma_listener *rte;
	struct preload_id *id; /* NULL once that has been destroyed. */
	unsigned int nb_users;
};

/* A group that an ID has joined. */
struct preload_group {
	LIST_ENTRY(preload_group) link;
	struct rte_rdma_addr addr;
	bool is_send_only;
};

struct preload_id {
	struct rdma_cm_id cm;
	LIST_ENTRY(preload_id) link;
	enum preload_id_state state;
	bool is_synchronous; /* Its channel is its own, and its calls wait for their events. */
	bool has_port;
	LIST_ENTRY(preload_id) port_link;
	bool reuses_address;
	bool has_chosen_family; /* The program has set RDMA_OPTION_ID_AFONLY. */
	bool keeps_to_family;
	uint8_t traffic_class;
	uint8_t ack_timeout; /* 0 until an option or the peer sets it. */
	uint8_t retry_count;
	uint8_t initiator_depth;
	uint8_t responder_resources;
	uint32_t qp_num; /* As the peer was told. */
	uint32_t recv_psn;
	uint32_t nb_events_taken;
	uint32_t nb_events_acked;
	struct preload_listener *listener; /* Its own, or that of its unanswered request. */
	struct rte_rdma_conn *request;
	struct rte_rdma_qp *carrier;
	struct rte_rdma_conn_info terms; /* Known once terms.mtu is not 0. */
	struct ibv_sa_path_rec path;
	/* For calling again while nobody listens. */
	struct rdma_conn_param call;
	uint8_t call_data[RTE_RDMA_UD_CONNECT_DATA_MAX];
	uint8_t nb_recalls;
	uint64_t recall_at; /* In timer cycles; 0 unless it waits for that. */
	LIST_ENTRY(preload_id) recall_link;
	uint64_t timewait_ends_at; /* In timer cycles; 0 unless it waits for that. */
	TAILQ_ENTRY(preload_id) timewait_link;
	LIST_HEAD(, preload_group) groups;
	bool makes_qps; /* rdma_get_request() gives each ID a QP with qp_attr. */
	struct ibv_qp_init_attr qp_attr;
};

struct preload_cm_event {
	struct rdma_cm_event cm;
	struct preload_notice notice;
	struct preload_id *owner; /* Which waits for the acknowledgement: a request's listener. */
	const struct preload_group *group; /* Of a join, while it is queued. */
	uint8_t private_data[RTE_SIZEOF_FIELD(struct rte_rdma_conn_info, private_data)];
};

/* What all IDs share. It is made once, and stays. */
struct preload_cm_device {
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	struct rte_rdma_pd *carrier_pd;
	struct rte_rdma_cq *carrier_cq;
};

extern struct preload_cm_device preload_cm_device;
extern LIST_HEAD(preload_ids, preload_id) preload_ids;
extern TAILQ_HEAD(preload_timewaits, preload_id) preload_timewaits; /* Oldest first. */

static inline bool
preload_id_is_ud(const struct preload_id *id)
{
	return id->cm.qp_type == IBV_QPT_UD;
}

static inline struct rte_rdma_path
preload_id_path(const struct preload_id *id)
{
	return (struct rte_rdma_path){
		.dest = preload_addr_of_socket(&id->cm.route.addr.dst_addr),
		.source = preload_addr_of_socket(&id->cm.route.addr.src_addr),
		.flow_label = id->terms.flow_label,
		.traffic_class = id->traffic_class,
	};
}

static inline struct preload_queue *
preload_cm_queue_of(struct rdma_event_channel *channel)
{
	return &PRELOAD_OF(cm_channel, channel)->events;
}

static inline struct preload_cm_event *
preload_cm_event_of(struct preload_notice *notice)
{
	return container_of(notice, struct preload_cm_event, notice);
}

/* These without the lock. */

/* Start the engine and fill in preload_cm_device, unless that has been done. */
int preload_cm_start(void);
/* End a call that leads to an event: a synchronous ID waits for it. Returns 0 or -1. */
int preload_id_conclude(struct preload_id *id, int error);
/* Acknowledge cm.event, if there is one. */
void preload_id_drop_event(struct preload_id *id);
void preload_cm_count_ack(struct preload_cm_event *event);
void preload_id_await_acks(struct preload_id *id);

/* The rest with the lock. */

struct rdma_event_channel *preload_cm_channel_open(void);
void preload_cm_channel_close(struct rdma_event_channel *channel);

struct preload_id *preload_id_alloc(struct rdma_event_channel *channel, void *context,
				    enum rdma_port_space space);
/* It has no events. Tell its peer, and free it. */
void preload_id_free(struct preload_id *id);
/* Give an ID its device and its addresses. */
void preload_id_locate(struct preload_id *id, const struct rte_rdma_addr *local,
		       uint16_t local_port, const struct rte_rdma_addr *peer, uint16_t peer_port);
void preload_id_describe_route(struct preload_id *id);
int preload_id_bind(struct preload_id *id, const struct sockaddr *addr);
/* A bound ID is about to listen, and can share its port no longer. Returns 0 or EADDRINUSE. */
int preload_id_keep_port(struct preload_id *id);
/* Returns 0, or EOPNOTSUPP after saying why. */
int preload_check_multicast(void);
/* The program takes the event of a join: attach the ID's QP, if it has one. */
int preload_id_attach(struct preload_id *id, const struct preload_group *group);
void preload_id_forget_groups(struct preload_id *id);

/* Queue an event, for the caller to add to. Returns NULL if there is no memory. */
struct preload_cm_event *preload_id_raise(struct preload_id *id, enum rdma_cm_event_type type,
					  int status);
/* The same, with what the peer has said in id->terms. */
struct preload_cm_event *preload_id_raise_told(struct preload_id *id, enum rdma_cm_event_type type,
					       int status);
/* Give it another channel, or for NULL one of its own. */
int preload_id_change_channel(struct preload_id *id, struct rdma_event_channel *channel);
/* Move its events to another channel, or for NULL drop them. */
void preload_id_move_events(struct preload_id *id, struct rdma_event_channel *to);

/* Repeat the connects that are due, and end the time-waits. */
void preload_cm_run_timers(void);
void preload_id_cancel_recall(struct preload_id *id);
void preload_id_cancel_timewait(struct preload_id *id);
void preload_id_take_outcome(struct preload_id *id, const struct rte_rdma_event *event);
void preload_listener_take_request(struct preload_listener *listener,
				   struct rte_rdma_conn *request);
/* Its request has been answered, or it listens no more. */
void preload_id_leave_listener(struct preload_id *id);
/* Note the terms of a request or a reply. */
void preload_id_learn(struct preload_id *id, struct rte_rdma_conn *conn);
/* Reject, disconnect or give up, without waiting. */
void preload_id_hang_up(struct preload_id *id);
/* The program takes the peer's reply: set its QP up, if the ID has one, and let the peer go on. */
int preload_id_establish(struct preload_id *id);

/* Take the ID's QP, if it has one, from INIT to RTS; or to ERR. */
int preload_id_start_qp(struct preload_id *id);
void preload_id_stop_qp(struct preload_id *id);

#endif /* PRELOAD_CM_H */
