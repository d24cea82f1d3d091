/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_ENGINE_LINK_H
#define BENCH_ENGINE_LINK_H

/* A worker on each of RDMA devices 0 and 1, a QP between them, and a stream of messages. */

#include <rte_rdmadev.h>

#include "../check.h"

#define BURST 32U
#define STREAM_DEPTH 512U

struct end {
	int16_t dev_id;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	struct rte_rdma_mr *mr;
};

struct link {
	struct end initiator;
	struct end target;
	struct rte_rdma_send_wr burst[BURST];
	struct rte_rdma_recv_wr receives[BURST];
	uint64_t nb_posted __rte_cache_aligned;
	uint64_t nb_done;
	uint64_t nb_receives __rte_cache_aligned; /* Posted, and not used. */
};

/* Nobody holds the workers. */
struct link *link_open(void);

void link_connect(struct rte_rdma_qp *qp, struct rte_rdma_qp *other);

/* Choose what a burst is. Only its last request is signalled. */
void link_prepare(struct link *link, enum rte_rdma_opcode opcode, uint32_t size);

/* Returns how many there were. Each must be a success. */
uint16_t link_take_completions(const struct end *end);

/* One turn of each end's loop. The initiator posts up to `depth` messages ahead. */
void link_drive(struct link *link, uint32_t depth);
void link_serve(struct link *link);

/* The modes. Each prints JSON, an object a line. */
void count_instructions(void);
void count_forms(void);
void trace_sharing(void);
void weigh_idle_qps(void);
void stream_beside_idle_qps(unsigned int nb_idle);
void call_on_many_qps(void);
void ping_beside_connections(unsigned int per_second);

#endif /* BENCH_ENGINE_LINK_H */
