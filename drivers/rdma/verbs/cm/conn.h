/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_CM_CONN_H
#define VERBS_CM_CONN_H

/*
 * A connection has two halves. Its worker has the application's handle, and the device's CM thread
 * has the librdmacm ID. The worker gives orders and the thread sends news; neither waits for the
 * other.
 */

#include <rdma/rdma_cma.h>

#include <rte_rdmadev_pmd_cm.h>

#include "cm/manager.h"

enum verbs_order {
	VERBS_ORDER_CONNECT = 1U << 0,
	VERBS_ORDER_ACCEPT = 1U << 1,
	VERBS_ORDER_PROCEED = 1U << 2, /* The two answers to VERBS_NEWS_READY. */
	VERBS_ORDER_ABORT = 1U << 3,
	VERBS_ORDER_DISCONNECT = 1U << 4,
	VERBS_ORDER_GIVE_UP = 1U << 5, /* The peer is gone, or the QP can no longer tell. */
	VERBS_ORDER_RELEASE = 1U << 6, /* The last. It rejects an unanswered request. */
};

enum verbs_news {
	VERBS_NEWS_REQUEST = 1U << 0,
	VERBS_NEWS_ABANDONED = 1U << 1,
	/*
	 * The device's QP is in RTS. The peer hears of it only when the worker has, or else a
	 * message could arrive that the application cannot yet answer.
	 */
	VERBS_NEWS_READY = 1U << 2,
	VERBS_NEWS_CONNECTED = 1U << 3,
	VERBS_NEWS_FAILED = 1U << 4,
	VERBS_NEWS_DISCONNECTED = 1U << 5,
};

enum verbs_conn_phase {
	VERBS_CONN_NEW,
	VERBS_CONN_WAITING, /* A request for which no backlog has room. */
	VERBS_CONN_OFFERED, /* A request that a worker has been told of. */
	VERBS_CONN_RESOLVING,
	VERBS_CONN_ASKING,
	VERBS_CONN_PAUSED, /* Before asking again. */
	VERBS_CONN_READY,
	VERBS_CONN_REPLIED,
	VERBS_CONN_OPEN,
	VERBS_CONN_CLOSING,
	VERBS_CONN_ENDED,
};

struct verbs_conn {
	/* The worker's. */
	struct rte_rdma_conn base;
	struct rte_rdma_conn_info shown;
	struct verbs_notice notice;
	bool is_opening; /* Control calls read it. */

	/* Set before the first order, and the CM's from then on. */
	struct verbs_qp *qp; /* NULL once the thread must not touch it. */
	struct rte_rdma_qp_attr attr; /* The worker reads it at VERBS_NEWS_READY. */
	uint32_t timeout_ms;
	uint32_t peer_timeout_ms;
	bool peer_takes_probes; /* The worker reads it from VERBS_NEWS_CONNECTED on. */
	uint32_t scope_id; /* The interface of a link-local address. */
	uint32_t qp_num;
	bool has_srq;
	uint8_t rnr_retry_for_peer;
	uint8_t data_length;
	uint8_t data[RTE_RDMA_ACCEPT_DATA_MAX];

	/* These do not change. */
	struct verbs_cm *cm;
	bool is_passive;
	bool is_lookup;
	uint32_t asked_mtu; /* Of a request; 0 if it names none. */

	/* Under the CM's lock. */
	struct rdma_cm_id *id; /* Or NULL. */
	enum verbs_conn_phase phase;
	bool owes_rtu;
	bool knows_route;
	struct ibv_sa_path_rec route; /* The kernel's choice, if its MTU is to be lowered. */
	uint64_t give_up_ms;
	struct verbs_timer wake;
	struct rte_rdma_conn_info learned;
	struct verbs_listener *listener; /* While it is offered and unanswered, and that listens. */
	uint16_t backlog_index;
	struct rte_rdma_pmd_ticket ticket;
	LIST_ENTRY(verbs_conn) offered_link;
	TAILQ_ENTRY(verbs_conn) link; /* Among its worker's, if it has one; or spare. */

	/* The worker or the listener's end, whichever comes first, swaps this for NULL. */
	struct rte_rdma_backlog *offered_to;

	/* Under the CM's mail_lock. */
	uint32_t orders;
	TAILQ_ENTRY(verbs_conn) order_link;
	struct rte_rdma_conn_info told;
	int32_t told_status;
};

TAILQ_HEAD(verbs_conn_list, verbs_conn);

struct verbs_listener {
	struct rte_rdma_listener base;
	/* Under the CM's lock. */
	struct rdma_cm_id *id; /* Its context is NULL, unlike that of a connection's. */
	LIST_ENTRY(verbs_listener) link;
	struct rte_rdma_pmd_lobby lobby;
	LIST_HEAD(, verbs_conn) offered;
	uint32_t next_backlog;
	uint32_t nb_offered[VERBS_MAX_WORKERS]; /* For each backlog. */
};

struct verbs_cm {
	struct verbs_dev *dev;
	struct rdma_event_channel *channel;
	pthread_t thread;
	int wake_fd;

	pthread_mutex_t lock; /* No worker takes it, and its holder waits for no worker. */
	bool stopping;
	struct verbs_timers timers; /* In milliseconds. */
	struct verbs_conn_list conns[VERBS_MAX_WORKERS];
	struct verbs_conn_list spare; /* Not freed, so that a handle that has ended is refused. */
	LIST_HEAD(, verbs_listener) listeners;

	rte_spinlock_t mail_lock;
	struct verbs_conn_list ordered;
};

static inline struct verbs_conn *
verbs_conn_of(struct rte_rdma_conn *base)
{
	return container_of(base, struct verbs_conn, base);
}

/* conn.c */

/* From any thread. */
void verbs_conn_order(struct verbs_conn *conn, enum verbs_order order);

/* The rest of this section needs the CM's lock. */
uint64_t verbs_cm_now_ms(void);
struct verbs_conn *verbs_conn_alloc(struct verbs_cm *cm);
void verbs_conn_discard(struct verbs_conn *conn);
void verbs_conn_tell(struct verbs_conn *conn, enum verbs_news news, int32_t status);
void verbs_conn_wake_at(struct verbs_conn *conn, uint64_t when_ms);
uint32_t verbs_conn_take_orders(struct verbs_conn *conn);
/* Destroy the ID, if any. The kernel tells the peer whatever the state calls for. */
void verbs_conn_hang_up(struct verbs_conn *conn);
/* It has been answered, or is being discarded. */
void verbs_request_leave(struct verbs_conn *request);

/* exchange.c: the steps of a connection, with the CM's lock held. */
void verbs_conn_obey(struct verbs_conn *conn, uint32_t orders);
void verbs_conn_take_event(struct verbs_conn *conn, const struct rdma_cm_event *event);
void verbs_conn_expire(struct verbs_conn *conn);

/* id.c: librdmacm's IDs. Those that return an int give 0 or a negative errno. */
bool verbs_id_is_on_port(const struct verbs_dev *dev, const struct rdma_cm_id *id);
int verbs_conn_resolve_addr(struct verbs_conn *conn);
int verbs_conn_resolve_route(struct verbs_conn *conn);
/* The route is resolved. Returns false if it was only to learn from, and takes a new ID. */
bool verbs_conn_take_route(struct verbs_conn *conn);
void verbs_conn_note_ends(struct verbs_conn *conn);
/* Keep what the peer's request or reply says. */
void verbs_conn_note_offer(struct verbs_conn *conn, const struct rdma_cm_event *event);
struct rdma_conn_param verbs_conn_offer(const struct verbs_conn *conn);

/* qp.c: the device's QP, with the CM's lock held. */

/* The path MTU in bytes; 0 if the transport has none; or a negative errno if the peer gave up. */
int verbs_conn_path_mtu(const struct verbs_conn *conn);
/* Take it to RTS on the agreed terms, which go into conn->attr. Returns 0 or a negative errno. */
int verbs_conn_start_qp(struct verbs_conn *conn);
bool verbs_conn_has_received(const struct verbs_conn *conn);
void verbs_conn_stop_qp(struct verbs_conn *conn);

/* listen.c. The first two are operations; the rest need the CM's lock. */
int verbs_listen(struct rte_rdma_listener *base);
void verbs_listener_stop(struct rte_rdma_listener *base);
void verbs_listener_take_event(struct verbs_cm *cm, const struct rdma_cm_event *event);
/* Hand waiting requests to the backlogs that have room. */
void verbs_listeners_offer(struct verbs_cm *cm);
void verbs_request_check(struct verbs_conn *request);

/* worker.c */

/* With the CM's lock held, before anything is sent to that worker. */
void verbs_conn_assign(struct verbs_conn *conn, struct rte_rdma_worker *worker);
/* The rest runs as the worker. This one returns false if it has its max_conns. */
bool verbs_conn_admit(struct verbs_conn *conn);
void verbs_conn_bind(struct verbs_conn *conn, const struct rte_rdma_conn_call *call);
/* End the handle of one that was admitted. The memory is then the CM thread's. */
void verbs_conn_release(struct verbs_conn *conn);

/* watch.c, as the worker. */
void verbs_watch_start(struct verbs_conn *conn);
void verbs_watch_stop(struct verbs_qp *qp);

#endif /* VERBS_CM_CONN_H */
