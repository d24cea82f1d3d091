/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_CM_H
#define ROCE_CM_H

/* What the rest of the driver calls in the connection manager. */

#include "wire/frame.h"

struct roce_dev;
struct roce_dev_qp;
struct roce_worker;
struct rte_mbuf;
struct rte_rdma_cm_ops;

extern const struct rte_rdma_cm_ops roce_cm_ops;

/* On a control thread. The first of each pair returns 0 or a negative errno. */
int roce_cm_dev_init(struct roce_dev *dev);
void roce_cm_dev_free(struct roce_dev *dev);
int roce_cm_worker_init(struct roce_worker *worker);
void roce_cm_worker_free(struct roce_worker *worker);

/* The rest runs as the worker. */

/*
 * Take a packet for QP1. Its ICRC, P_Key and destination address have been checked, and its
 * opcode is known. Returns the worker that the frame should go to instead, or NULL if it has been
 * dealt with. The mbuf stays the caller's.
 */
struct roce_worker *roce_cm_input(struct roce_worker *worker, const struct rte_mbuf *mbuf,
				  const struct roce_frame *frame, const struct roce_packet *packet);

/* The addresses or the port have changed: look for connections that this has cut off. */
void roce_cm_review(struct roce_worker *worker);

/* A packet has come for a QP that had tell_cm set. */
void roce_cm_qp_heard(struct roce_dev_qp *qp);

/* A QP that has a connection has run out of retries. */
void roce_cm_qp_unanswered(struct roce_dev_qp *qp);

/* A QP that has a connection is being reset or destroyed. */
void roce_cm_qp_detach(struct roce_dev_qp *qp);

#endif /* ROCE_CM_H */
