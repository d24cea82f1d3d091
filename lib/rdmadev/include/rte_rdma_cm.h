/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_CM_H
#define RTE_RDMA_CM_H

/**
 * @file
 * Connecting QPs by address and port, as librdmacm does. Needs RTE_RDMA_CAPA_CM.
 *
 * The application makes the QP, and may post receives in state INIT; connecting takes it to
 * RTS. A connection then belongs to its QP until the QP is reset or destroyed, and a reset QP
 * can be connected again, so a server can accept without allocating. On UD QPs the same calls
 * look up the QP number and Q_Key behind a port; there is nothing to disconnect.
 *
 * Connecting, accepting and disconnecting give -ETIMEDOUT only once they have taken effect. If the
 * worker's holder keeps them from starting, they give -EAGAIN, and may be tried again.
 */

#include <stddef.h>
#include <stdint.h>

#include <rte_rdma_dev.h>
#include <rte_rdma_queue.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_rdma_worker;

/** A port that takes connection requests. */
struct rte_rdma_listener;
/** A connection, or a peer's request for one. */
struct rte_rdma_conn;

/** @name Most bytes of private data
 * The peer gets the whole field, padded with zeros.
 * @{ */
#define RTE_RDMA_CONNECT_DATA_MAX 56 /**< rte_rdma_connect() on RC. */
#define RTE_RDMA_ACCEPT_DATA_MAX 196 /**< rte_rdma_accept() on RC. */
#define RTE_RDMA_REJECT_DATA_MAX 148 /**< rte_rdma_reject() on RC. */
#define RTE_RDMA_UD_CONNECT_DATA_MAX 180 /**< rte_rdma_connect() on UD. */
#define RTE_RDMA_UD_REPLY_DATA_MAX 136 /**< rte_rdma_accept() and rte_rdma_reject() on UD. */
/** @} */

/** In rte_rdma_listen_conf::flags: the address 0.0.0.0 stands for IPv4 alone, and :: for IPv6. */
#define RTE_RDMA_LISTEN_F_ONE_FAMILY (1U << 0)

/** How to listen. */
struct rte_rdma_listen_conf {
	void *user; /**< Comes back in RTE_RDMA_EVENT_CONNECT_REQUEST. */
	/** Workers of the same device to spread requests over, in place of the listener's own. */
	struct rte_rdma_worker *const *workers;
	struct rte_rdma_addr addr; /**< A local address, or zero for all. */
	uint16_t port; /**< The port; 0 picks a free one. */
	uint16_t nb_workers; /**< Length of workers. */
	uint32_t qp_type; /**< RTE_RDMA_QP_RC or RTE_RDMA_QP_UD; each has its own ports. */
	/**
	 * Most unanswered requests that the application is shown on each worker. Default 128.
	 * Further ones wait for room, and their senders' addresses take turns.
	 */
	uint32_t backlog;
	uint32_t flags; /**< RTE_RDMA_LISTEN_F_* bits. */
	struct rte_rdma_context *context; /**< Its owner, whose QPs alone may accept; or NULL. */
};

/** See rte_rdma_listen(). */
struct rte_rdma_listener *rte_rdma_listen_sized(struct rte_rdma_worker *worker,
						const struct rte_rdma_listen_conf *conf,
						size_t size);

/**
 * Listen. Each request raises RTE_RDMA_EVENT_CONNECT_REQUEST on one of the workers.
 *
 * @return The listener, or NULL; EADDRINUSE, or EADDRNOTAVAIL if the address is not local.
 */
static inline struct rte_rdma_listener *
rte_rdma_listen(struct rte_rdma_worker *worker, const struct rte_rdma_listen_conf *conf)
{
	return rte_rdma_listen_sized(worker, conf, sizeof(*conf));
}

/** @return The port that a listener has. */
uint16_t rte_rdma_listener_port(const struct rte_rdma_listener *listener);

/**
 * Wait for a request and take it, in place of its event.
 *
 * @param listener The listener.
 * @param timeout_ms Longest wait; negative for no limit.
 * @return The request, to accept or reject; or NULL, with ETIMEDOUT.
 */
struct rte_rdma_conn *rte_rdma_listener_wait(struct rte_rdma_listener *listener, int timeout_ms);

/**
 * Stop listening. Unanswered requests are rejected and their handles end; connections go on.
 *
 * @return 0 or a common error.
 */
int rte_rdma_listener_destroy(struct rte_rdma_listener *listener);

/** Return at once, and report the outcome as an event. */
#define RTE_RDMA_CONN_F_ASYNC (1U << 0)

/** For rte_rdma_conn_conf::peer_timeout_ms: send no probes. */
#define RTE_RDMA_PEER_TIMEOUT_NEVER 0xffffffffU

/** How to connect or accept. */
struct rte_rdma_conn_conf {
	void *user; /**< Comes back in the connection's events. */
	const void *private_data; /**< For the peer's application; copied. */
	/**
	 * Attributes, by their mask, in place of those chosen: MTU and read depths as upper
	 * bounds, timeouts, retries, access, the first PSN to receive (the peer picks the other),
	 * and the path apart from its destination. May be NULL.
	 */
	const struct rte_rdma_qp_attr *attr;
	struct rte_rdma_addr addr; /**< Connect: the peer's address. */
	uint16_t port; /**< Connect: its port. */
	uint16_t private_data_len; /**< Bytes of private_data. */
	uint32_t timeout_ms; /**< When to give up. Default 5000; 20000 if the link is down. */
	uint32_t flags; /**< RTE_RDMA_CONN_F_* bits. */
	/**
	 * If not 0, the QP number that the peer is told in place of this QP's. The application
	 * takes that QP through its states itself, by the terms in rte_rdma_conn_info, and this one
	 * only carries the connection. A connect on RC must then be followed by rte_rdma_confirm().
	 * Needs RTE_RDMA_CAPA_CM_PROXY.
	 */
	uint32_t proxy_qp_num;
	/** Connect: the port that the peer sees, or 0. Needs RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS. */
	uint16_t local_port;
	uint16_t reserved[3]; /**< Zero. */
	/**
	 * RC: a peer that has gone is found within this time, with no traffic of the application's.
	 * The QP then goes to ERR, and RTE_RDMA_EVENT_DISCONNECTED gives the reason. A peer that is
	 * silent for less than a third of it is safe. Default 60000, and at least 100; or
	 * RTE_RDMA_PEER_TIMEOUT_NEVER.
	 */
	uint32_t peer_timeout_ms;
	uint32_t reserved1; /**< Zero. */
};

/** See rte_rdma_connect(). */
int rte_rdma_connect_sized(struct rte_rdma_qp *qp, const struct rte_rdma_conn_conf *conf,
			   size_t size, size_t attr_size);

/** See rte_rdma_accept(). */
int rte_rdma_accept_sized(struct rte_rdma_conn *request, struct rte_rdma_qp *qp,
			  const struct rte_rdma_conn_conf *conf, size_t size, size_t attr_size);

/**
 * Refuse a request. Its handle ends.
 *
 * @return 0, or -EMSGSIZE for too much private data.
 */
int rte_rdma_reject(struct rte_rdma_conn *request, const void *private_data, uint16_t length);

/**
 * After a connect with rte_rdma_conn_conf::proxy_qp_num has succeeded, say that the other QP is
 * ready. Only then does the peer's accept succeed. On any other connection it does nothing.
 *
 * @return 0, a common error, or -ENOTCONN if the QP is not connected.
 */
int rte_rdma_confirm(struct rte_rdma_qp *qp);

/**
 * End a connection: the QP goes to ERR at once, and so does the peer's when it hears.
 *
 * @param qp The QP.
 * @param flags RTE_RDMA_CONN_F_ASYNC or 0.
 * @return 0, also if the peer ended it first; -ENOTCONN if there never was one; or -ETIMEDOUT
 *   if the peer did not answer, which ends the connection all the same.
 */
int rte_rdma_disconnect(struct rte_rdma_qp *qp, uint32_t flags);

/** @return The QP's connection, failed or ended ones included; or NULL, with rte_errno ENOENT. */
struct rte_rdma_conn *rte_rdma_qp_conn(const struct rte_rdma_qp *qp);

/** What is known of a connection or a request. */
struct rte_rdma_conn_info {
	struct rte_rdma_worker *worker; /**< Its worker; accept with a QP of that one. */
	struct rte_rdma_addr local_addr; /**< Our address. */
	struct rte_rdma_addr peer_addr; /**< The peer's. */
	uint16_t local_port; /**< Our port. */
	uint16_t peer_port; /**< The peer's. */
	uint32_t peer_qp_num; /**< The peer's QP number, once known. */
	uint32_t peer_qkey; /**< UD: its Q_Key. */
	uint16_t reject_reason; /**< After a rejection: the InfiniBand reason, or SIDR status. */
	uint16_t private_data_len; /**< Bytes of private_data. */
	uint8_t private_data[200]; /**< From the peer's request, acceptance or rejection. */
	/** @name Terms
	 * From the peer's request or acceptance on RC. Zero without RTE_RDMA_CAPA_CM_PROXY.
	 * @{ */
	uint32_t send_psn; /**< The first packet sequence number that it expects of us. */
	uint32_t mtu; /**< The path MTU. */
	uint32_t timeout_us; /**< How long to wait for its acknowledgements. */
	uint32_t flow_label; /**< Request: of its path. */
	uint8_t traffic_class; /**< Request: likewise. */
	uint8_t retry_count; /**< Request: for both ends. */
	uint8_t rnr_retry; /**< What it asks our QP to use. */
	uint8_t max_rd_atomic; /**< Most reads and atomics that it takes from us. */
	uint8_t max_dest_rd_atomic; /**< Most that it has in flight to us. */
	uint8_t peer_has_srq; /**< 1 if its QP has an SRQ. */
	/** @} */
	uint16_t reserved; /**< Zero. */
};

/** See rte_rdma_conn_info_get(). */
int rte_rdma_conn_info_get_sized(struct rte_rdma_conn *conn, struct rte_rdma_conn_info *info,
				 size_t size);

/** Describe a connection or a request. @return 0 or a common error. */
static inline int
rte_rdma_conn_info_get(struct rte_rdma_conn *conn, struct rte_rdma_conn_info *info)
{
	return rte_rdma_conn_info_get_sized(conn, info, sizeof(*info));
}

/**
 * Connect a QP that is in state RESET or INIT. After a failure that the network or the peer
 * caused, the QP is in ERR with its receives flushed; reset it to try again.
 *
 * @return 0, a common error, or:
 *   - -ENETUNREACH: no local address or gateway leads there.
 *   - -ENETDOWN: the link of the device's NIC is down.
 *   - -EHOSTUNREACH: nothing answers at that address.
 *   - -ECONNREFUSED: nobody listens on that port.
 *   - -ECONNABORTED: the peer's application rejected the request.
 *   - -EPROTO: the peer's CM rejected it; see rte_rdma_conn_info::reject_reason.
 *   - -ETIMEDOUT: the host is there, and gave no answer in time.
 *   - -EMSGSIZE: too much private data.
 */
static inline int
rte_rdma_connect(struct rte_rdma_qp *qp, const struct rte_rdma_conn_conf *conf)
{
	return rte_rdma_connect_sized(qp, conf, sizeof(*conf), sizeof(*conf->attr));
}

/**
 * Accept a request with a QP of the request's worker, in state RESET or INIT (UD: any state up
 * to RTS). @p conf may be NULL. After -EMSGSIZE, or a common error but -ETIMEDOUT, the request
 * is still unanswered; otherwise its handle has ended, or become the QP's connection.
 *
 * On UD, an accept withdraws the unread event of the QP's previous one.
 *
 * @return 0, a common error, -EMSGSIZE, -ECONNRESET if the peer gave up, or -ETIMEDOUT.
 */
static inline int
rte_rdma_accept(struct rte_rdma_conn *request, struct rte_rdma_qp *qp,
		const struct rte_rdma_conn_conf *conf)
{
	return rte_rdma_accept_sized(request, qp, conf, sizeof(*conf), sizeof(*conf->attr));
}

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_CM_H */
