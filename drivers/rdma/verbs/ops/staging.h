/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_STAGING_H
#define VERBS_STAGING_H

/* Inline data on a device that has none: it is copied to a registered slot, and sent from there. */

#include "base/qp.h"

/* Takes over the QP's post_send. Returns 0 or a negative errno, logged; free it either way. */
int verbs_staging_init(struct verbs_qp *qp);
void verbs_staging_free(struct verbs_qp *qp);

#endif /* VERBS_STAGING_H */
