/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_CONGESTION_H
#define ROCE_PORT_CONGESTION_H

/* ECN on the wire: asking switches for marks, and answering marks with CNPs. */

#include "roce_qp.h"

/* Make the frames of a connected QP ECN-capable, unless its traffic class has chosen. */
void roce_congestion_invite_marks(struct roce_dev_qp *qp);

/* A frame from the QP's peer has met congestion. */
void roce_congestion_take_mark(struct roce_worker *worker, struct roce_dev_qp *qp);

#endif /* ROCE_PORT_CONGESTION_H */
