/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_BY_HAND_H
#define TESTRDMA_MODES_BY_HAND_H

/* One end of a connection with no CM, whose numbers the options give. */

#include "device/host.h"
#include "device/region.h"
#include "modes/options.h"

struct hand_end {
	struct region region;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
};

/*
 * Make a region and a QP, and bring the QP to RTS. The options complete @p qp_conf and @p attr.
 * Call hand_end_close() either way.
 */
int hand_end_open(struct hand_end *end, const struct options *options, const struct host *host,
		  struct rte_rdma_mr_conf mr_conf, struct rte_rdma_qp_conf qp_conf,
		  struct rte_rdma_qp_attr attr);
void hand_end_close(struct hand_end *end);

/* Print "WHAT: " and the QP's explanation as an error. */
int hand_end_fail(const struct hand_end *end, const char *what);

#endif /* TESTRDMA_MODES_BY_HAND_H */
