/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_CONNECT_ERROR_H
#define TESTRDMA_BASE_CONNECT_ERROR_H

/* The wording of a failed connect. */

#include <errno.h>

#include <rte_errno.h>

/* Say in a user's words why rte_rdma_connect() failed. */
static inline const char *
connect_error_text(int error)
{
	switch (-error) {
	case ENETUNREACH:
		return "no local address or gateway leads there";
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
