/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_CONNECT_ERROR_H
#define TESTRDMA_BASE_CONNECT_ERROR_H

/* The wording of a failed connect. */

#include <errno.h>
#include <stdbool.h>

#include <rte_errno.h>
#include <rte_rdmadev.h>

#define REJECT_INVALID_GID 12 /* IBA 12.6.7.2 */

static inline bool
was_translated(struct rte_rdma_qp *qp)
{
	struct rte_rdma_conn *conn = rte_rdma_qp_conn(qp);
	struct rte_rdma_conn_info info = {0};

	return conn != NULL && rte_rdma_conn_info_get(conn, &info) == 0 &&
	       info.reject_reason == REJECT_INVALID_GID;
}

/* Say in a user's words why connecting a QP failed. */
static inline const char *
connect_error_text(struct rte_rdma_qp *qp, int error)
{
	if (error == -EPROTO && was_translated(qp))
		return "NAT on the way changes the addresses, which RoCE cannot bear; use a "
		       "routed network, or a tunnel such as WireGuard";
	switch (-error) {
	case ENETUNREACH:
		return "no local address or gateway leads there";
	case ENETDOWN:
		return "the link is down";
	case EHOSTUNREACH:
		return "nothing answers at that address";
	case ECONNREFUSED:
		return "nobody listens on that port";
	case ECONNABORTED:
		return "the listener rejected the request";
	case ETIMEDOUT:
		return "the host gave no answer in time";
	default:
		return rte_strerror(-error);
	}
}

#endif /* TESTRDMA_BASE_CONNECT_ERROR_H */
