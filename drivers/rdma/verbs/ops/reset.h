/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RESET_H
#define VERBS_RESET_H

/* Resetting a QP, on a device that may have no use for one that was reset. */

#include "base/qp.h"

/* Ours is empty. It may get a new number. Returns 0 or a negative errno, logged. */
int verbs_qp_reset(struct verbs_qp *qp);

#endif /* VERBS_RESET_H */
