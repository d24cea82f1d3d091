/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_DIAG_DIAG_H
#define ROCE_DIAG_DIAG_H

/* The driver's operations that tell what it has seen. */

#include "engine/dev.h"

/* stats.c */
void roce_counters_add(struct roce_counters *total, const struct roce_counters *counters);
void roce_stats_get(struct rte_rdma_dev *base, struct rte_rdma_stats *stats);
unsigned int roce_xstats_get(struct rte_rdma_dev *base, struct rte_rdma_xstat *xstats,
			     unsigned int nb_xstats);
unsigned int roce_worker_xstats_get(struct rte_rdma_worker *base, struct rte_rdma_xstat *xstats,
				    unsigned int nb_xstats);
int64_t roce_dev_qp_silence_ms(struct rte_rdma_qp *base);
void roce_dev_qp_stats_get(struct rte_rdma_qp *base, struct rte_rdma_qp_stats *stats);
unsigned int roce_dev_qp_xstats_get(struct rte_rdma_qp *base, struct rte_rdma_xstat *xstats,
				    unsigned int nb_xstats);

/* explain.c */
void roce_dev_qp_explain(struct rte_rdma_qp *base, struct rte_rdma_pmd_explanation *explanation);
void roce_dev_qp_dump(const struct rte_rdma_qp *base, FILE *file);

/* capture.c. The first is for roce_host_hooks; the second for a device with no workers left. */
void roce_capture_write(struct roce_host *host, struct rte_mbuf *const *frames, uint16_t nb_frames,
			bool outgoing);
void roce_capture_close(struct roce_dev *dev);

#endif /* ROCE_DIAG_DIAG_H */
