/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_TESTS_ROLES_H
#define TESTRDMA_TESTS_ROLES_H

/* The roles of the RDMA tests. */

#include "run/test.h"

/* bandwidth.c */
extern const struct role sink;
extern const struct roles stream_roles;

/* latency.c */
extern const struct roles echo_roles, fetch_roles;

/* unreliable.c */
extern const struct roles lossy_stream_roles, lossy_echo_roles;

/* conn_rate.c */
extern const struct roles connection_roles;

#endif /* TESTRDMA_TESTS_ROLES_H */
