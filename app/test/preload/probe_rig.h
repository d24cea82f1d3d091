/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PROBE_RIG_H
#define PROBE_RIG_H

/* What the cases of libibverbs share: one object of each kind, and two QPs. */

#include "probe.h"

#define DEPTH 16
#define LONG_LIST 100
#define HALF (4 << 20)
#define ALL_RIGHTS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

extern uint8_t memory[2 * HALF];
extern struct ibv_context *context;
extern struct ibv_pd *pd;
extern struct ibv_mr *mr;
extern struct ibv_comp_channel *channel;
extern struct ibv_cq *cq;
extern struct ibv_srq *srq;
extern struct ibv_qp *a, *b;

struct ibv_context *open_device(void);
void set_up(void);
/* An extended RC QP of DEPTH requests, or a classic one of LONG_LIST. */
struct ibv_qp *make_qp(struct ibv_srq *shared);
struct ibv_qp *make_qp_on(enum ibv_qp_type type, struct ibv_cq *send_cq, struct ibv_cq *recv_cq);
void start_qp(struct ibv_qp *qp, const struct ibv_qp *peer);
/* Make `a` and `b` in one of those ways, and connect them. */
void join(void);
void join_as(enum ibv_qp_type type);

struct ibv_sge piece_at(size_t offset, uint32_t length);
/* To `a`. */
int post(enum ibv_wr_opcode opcode, struct ibv_sge piece, uint64_t remote_addr, uint32_t rkey);
void post_receive(struct ibv_qp *qp, struct ibv_sge piece);
struct ibv_wc next_completion(void);
struct ibv_wc next_completion_in(struct ibv_cq *queue);
bool next_event_is(enum ibv_event_type type, const void *object);

int count_entries(const char *path);

#endif /* PROBE_RIG_H */
