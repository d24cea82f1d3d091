/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_TESTS_ROLES_H
#define TESTRDMA_TESTS_ROLES_H

/* The roles of the RDMA tests. */

#include "run/test.h"

extern const struct role streamer, sink; /* bandwidth.c */
extern const struct role pinger, echoer; /* latency.c */
extern const struct role connector, acceptor; /* conn_rate.c */

#endif /* TESTRDMA_TESTS_ROLES_H */
