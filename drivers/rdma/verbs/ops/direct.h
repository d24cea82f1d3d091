/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_DIRECT_H
#define VERBS_DIRECT_H

/*
 * QPs whose messages the device itself puts in their buffers. A ConnectX otherwise leaves a short
 * one in its CQE, and a poll copies it out with no look at the key, which may be dead by then.
 */

#include <infiniband/verbs.h>

/* As ibv_create_qp(). */
struct ibv_qp *verbs_direct_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);

#endif /* VERBS_DIRECT_H */
