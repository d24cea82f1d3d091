/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_CM_H
#define RTE_RDMADEV_PMD_CM_H

/*
 * The driver interface for connections.
 *
 * A driver starts a connect, accept or disconnect, and later reports how it ended. The library
 * turns that into an event or into the return of a blocking call, and keeps each listener's
 * unanswered requests. Connections are the driver's memory, because a worker makes them.
 */

#include <rte_rdmadev_pmd.h>
#include <rte_rdmadev_pmd_hash.h>

#define RTE_RDMA_PMD_LOBBY_SIZE 131072U

/* A request's place in a lobby. */
struct rte_rdma_pmd_ticket {
	struct rdma_party *party; /* NULL unless it waits. */
	TAILQ_ENTRY(rte_rdma_pmd_ticket) link;
};

/* Requests that wait for room in a backlog, for one thread at a time. Empty, it holds no memory. */
struct rte_rdma_pmd_lobby {
	struct rte_rdma_pmd_hash parties;
	TAILQ_HEAD(, rdma_party) turns;
	uint32_t nb_tickets;
	uint32_t hash_seed;
};

__rte_internal void rte_rdma_pmd_lobby_init(struct rte_rdma_pmd_lobby *lobby);

/*
 * `room` is how many more requests the caller could keep. A source may have no more waiting than
 * there is room left, so it never keeps others out. Returns false if the request is turned away.
 */
__rte_internal bool rte_rdma_pmd_lobby_enter(struct rte_rdma_pmd_lobby *lobby,
					     struct rte_rdma_pmd_ticket *ticket,
					     const struct rte_rdma_addr *source, uint32_t room);
__rte_internal void rte_rdma_pmd_lobby_leave(struct rte_rdma_pmd_lobby *lobby,
					     struct rte_rdma_pmd_ticket *ticket);

/* Take out the oldest request of the source whose turn it is. Returns NULL if none waits. */
__rte_internal struct rte_rdma_pmd_ticket *
rte_rdma_pmd_lobby_next(struct rte_rdma_pmd_lobby *lobby);

/* What a listener has on one of its workers. It belongs to that worker. */
struct rte_rdma_backlog {
	struct rte_rdma_listener *listener;
	struct rte_rdma_worker *worker;
	/* The rest is the library's. */
	TAILQ_HEAD(, rte_rdma_conn) requests; /* Oldest first. */
	uint32_t nb_requests;
	struct rte_rdma_pmd_lobby lobby;
} __rte_cache_aligned;

struct rte_rdma_listener {
	struct rte_rdma_dev *dev;
	void *user;
	struct rte_rdma_addr addr; /* Or 0.0.0.0 or ::, for all of that family. */
	bool is_any; /* It is one of those. */
	bool has_both_families; /* It is ::, and stands for IPv4 too. */
	uint16_t port;
	uint8_t qp_type;
	uint16_t nb_backlogs;
	uint32_t max_requests; /* In each backlog. */
	struct rte_rdma_backlog *backlogs;
	/* The rest is the library's. */
	bool stopped;
	uint32_t next_backlog;
};

/* A connection as the application sees it: rte_rdma_conn::phase. */
enum rdma_conn_phase {
	RDMA_CONN_UNBOUND,
	RDMA_CONN_REQUESTED,
	RDMA_CONN_OPENING,
	RDMA_CONN_FAILED,
	RDMA_CONN_OPEN,
	RDMA_CONN_CLOSING,
	RDMA_CONN_CLOSED,
};

/* It belongs to its worker. The driver zeroes it and sets the first two fields. */
struct rte_rdma_conn {
	struct rte_rdma_worker *worker;
	const struct rte_rdma_conn_info *info; /* The driver's; its `worker` is not used. */
	/* The rest is the library's. */
	struct rte_rdma_qp *qp;
	struct rte_rdma_backlog *backlog; /* While it is an unanswered request. */
	TAILQ_ENTRY(rte_rdma_conn) link;
	struct rte_rdma_pmd_ticket ticket;
	struct rte_rdma_event_source events;
	uint32_t timeout_ms;
	int32_t status; /* Of the last step that ended. */
	uint8_t phase;
	bool awaited; /* A blocking call takes the next outcome, in place of an event. */
};

/* A connect or an accept, checked and complete. */
struct rte_rdma_conn_call {
	struct rte_rdma_qp *qp;
	struct rte_rdma_conn_conf conf; /* With its timeouts, and without its attr. */
	/*
	 * What the QP has, with what the caller set, as the mask says. recv_psn is always given.
	 * For a connect, so is the path.
	 */
	struct rte_rdma_qp_attr attr;
};

/* But for the last, these run on the calling thread, like the other control operations. */
struct rte_rdma_cm_ops {
	size_t listener_size; /* Of the driver's listener; 0 if it adds nothing. */

	/* Take the port, or pick one and set it. Requests may come from then on. */
	int (*listen)(struct rte_rdma_listener *listener);
	/* A poll that starts after this adds no request. The listener lasts for a grace period. */
	void (*listener_stop)(struct rte_rdma_listener *listener);

	/*
	 * These two call rte_rdma_pmd_conn_bind() if they succeed. The driver then reports
	 * CONNECTED with the QP in RTS, or CONNECT_FAILED with it in ERR, within the timeout. A UD
	 * QP that accepts may have a connection already: the driver unbinds that one.
	 */
	int (*connect)(const struct rte_rdma_conn_call *call);
	int (*accept)(struct rte_rdma_conn *request, const struct rte_rdma_conn_call *call);
	/* It calls rte_rdma_pmd_conn_unbind() if it succeeds. */
	int (*reject)(struct rte_rdma_conn *request, const void *private_data, uint16_t length);
	/* With RTE_RDMA_CAPA_CM_PROXY. The connection may have ended since the library looked. */
	int (*confirm)(struct rte_rdma_conn *conn);
	/*
	 * If rte_rdma_pmd_conn_closing() says so, move the QP to ERR and tell the peer. The driver
	 * then reports DISCONNECTED within the timeout of the connect or accept. A close calls it
	 * as the worker.
	 */
	int (*disconnect)(struct rte_rdma_conn *conn, uint32_t flags);

	/* As the worker: reject and unbind a request whose listener is being destroyed. */
	void (*dismiss)(struct rte_rdma_conn *request);
};

/* The rest runs as the connection's worker. */

static inline bool
rte_rdma_pmd_conn_is_request(const struct rte_rdma_conn *conn)
{
	return conn->backlog != NULL;
}

/*
 * Hand a new request to the application, now or once the backlog has room. Returns false, with the
 * request unbound, if it cannot wait; `room` is as for rte_rdma_pmd_lobby_enter().
 */
__rte_internal bool rte_rdma_pmd_conn_request(struct rte_rdma_conn *request,
					      struct rte_rdma_backlog *backlog, uint32_t room);

/*
 * The peer has given up. Returns true, with the request unbound, if the application has not seen
 * it. Otherwise it must still be answered.
 */
__rte_internal bool rte_rdma_pmd_conn_retract(struct rte_rdma_conn *request);

/* Make a new connection, or a request, that of the call's QP. */
__rte_internal void rte_rdma_pmd_conn_bind(struct rte_rdma_conn *conn,
					   const struct rte_rdma_conn_call *call);

/* Start a disconnect. Returns false if the connection is ending or has ended. */
__rte_internal bool rte_rdma_pmd_conn_closing(struct rte_rdma_conn *conn, uint32_t flags);

/* `outcome` is RTE_RDMA_EVENT_CONNECTED, _CONNECT_FAILED or _DISCONNECTED. */
__rte_internal void rte_rdma_pmd_conn_report(struct rte_rdma_conn *conn,
					     enum rte_rdma_event_type outcome, int32_t status);

/* End the application's handle, and withdraw its events. The driver may then reuse the memory. */
__rte_internal void rte_rdma_pmd_conn_unbind(struct rte_rdma_conn *conn);

/* Keep as much of a peer's private data as fits. */
static inline void
rte_rdma_pmd_conn_data_set(struct rte_rdma_conn_info *info, const void *data, size_t length)
{
	info->private_data_len = (uint16_t)RTE_MIN(length, sizeof(info->private_data));
	memset(info->private_data, 0, sizeof(info->private_data));
	if (length != 0)
		memcpy(info->private_data, data, info->private_data_len);
}

#endif /* RTE_RDMADEV_PMD_CM_H */
