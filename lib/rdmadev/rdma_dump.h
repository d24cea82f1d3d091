/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_DUMP_H
#define RDMA_DUMP_H

/*
 * The fields of an object's line in a dump. These run with the device's lock held. The object may
 * be half destroyed and its parents gone, so they follow no pointer.
 */

#include <stdio.h>

#include <rte_rdmadev_pmd.h>

void rdma_dump_ah(const void *object, FILE *file);
void rdma_dump_context(const void *object, FILE *file);
void rdma_dump_cq(const void *object, FILE *file);
void rdma_dump_flow(const void *object, FILE *file);
void rdma_dump_listener(const void *object, FILE *file);
void rdma_dump_mr(const void *object, FILE *file);
void rdma_dump_mw(const void *object, FILE *file);
void rdma_dump_pd(const void *object, FILE *file);
void rdma_dump_qp(const void *object, FILE *file);
void rdma_dump_raw_qp(const void *object, FILE *file);
void rdma_dump_rss_qp(const void *object, FILE *file);
void rdma_dump_rss_table(const void *object, FILE *file);
void rdma_dump_srq(const void *object, FILE *file);
void rdma_dump_worker(const void *object, FILE *file);
void rdma_dump_wq(const void *object, FILE *file);

/*
 * The dump, for the caller to free; or NULL, logged. Objects outside these lines get empty ones, so
 * that the device is not locked for long.
 */
char *rdma_dump_text(struct rte_rdma_dev *dev, uint32_t first_line, uint32_t nb_lines);

#endif /* RDMA_DUMP_H */
