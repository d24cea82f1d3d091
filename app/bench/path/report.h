/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_PATH_REPORT_H
#define BENCH_PATH_REPORT_H

/* The end of a JSON object: what the library says of device 0, and of one QP, which may be NULL. */

#include <inttypes.h>
#include <stdio.h>

#include <rte_common.h>

#include <rte_rdmadev.h>

static inline void
finish_report(struct rte_rdma_qp *qp)
{
	char text[RTE_RDMA_EXPLANATION_SIZE] = "";
	struct rte_rdma_xstat xstats[256];
	const int count = rte_rdma_xstats_get(0, xstats, RTE_DIM(xstats));

	printf(", \"counters\": {");
	for (int i = 0; i < RTE_MIN(count, (int)RTE_DIM(xstats)); i++)
		printf("%s\"%s\": %" PRIu64, i == 0 ? "" : ", ", xstats[i].name, xstats[i].value);
	if (qp != NULL)
		rte_rdma_qp_explain(qp, text, sizeof(text));
	printf("}, \"explanation\": \"");
	for (const char *at = text; *at != '\0'; at++)
		printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
	printf("\"}\n");
}

#endif /* BENCH_PATH_REPORT_H */
