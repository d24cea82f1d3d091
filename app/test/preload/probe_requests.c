/* SPDX-License-Identifier: BSD-3-Clause */

/* How requests are taken, and how they end. */

#include "probe_rig.h"

#define GRH_SIZE 40

static struct ibv_ah *
make_ah(struct ibv_pd *owner, int gid_index)
{
	struct ibv_ah_attr way = {.grh.sgid_index = gid_index, .is_global = 1, .port_num = 1};
	struct ibv_ah *ah;

	CHECK(ibv_query_gid(context, 1, gid_index, &way.grh.dgid) == 0);
	CHECK((ah = ibv_create_ah(owner, &way)) != NULL);
	return ah;
}

/* UCX goes by the service level. Each header starts in a piece that follows an empty one. */
static void
receive_each_type(void)
{
	struct ibv_gid_entry gids[8];
	const ssize_t nb_gids = ibv_query_gid_table(context, gids, 8, 0);

	CHECK(nb_gids > 0);
	for (ssize_t i = 0; i < nb_gids; i++) {
		struct ibv_sge pieces[] = {piece_at(HALF, 0), piece_at(i * GRH_SIZE, GRH_SIZE)};
		struct ibv_recv_wr *bad, receive = {70 + i, NULL, pieces, 2};

		CHECK((srq != NULL ? ibv_post_srq_recv(srq, &receive, &bad) :
				     ibv_post_recv(b, &receive, &bad)) == 0);
	}
	for (ssize_t i = 0; i < nb_gids; i++) {
		const bool is_ipv4 = gids[i].gid.raw[10] == 0xff;
		struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_SEND};
		struct ibv_wc wc;

		wr.wr.ud.ah = make_ah(pd, (int)gids[i].gid_index);
		wr.wr.ud.remote_qpn = b->qp_num;
		CHECK(ibv_post_send(a, &wr, &bad) == 0 && next_completion().opcode == IBV_WC_SEND);
		wc = next_completion();
		CHECK(wc.opcode == IBV_WC_RECV && wc.wr_id == (uint64_t)(70 + i) &&
		      wc.sl == (is_ipv4 ? 2 : 1));
		CHECK(ibv_destroy_ah(wr.wr.ud.ah) == 0);
	}
}

void
probe_datagrams_tell_their_type(void)
{
	struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_UD};

	set_up();
	join_as(IBV_QPT_UD);
	receive_each_type();
	post_receive(b, piece_at(0, GRH_SIZE));
	CHECK(ibv_destroy_qp(b) == 0);
	attr.send_cq = attr.recv_cq = cq;
	attr.srq = srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 2}});
	CHECK(srq != NULL && (b = ibv_create_qp(pd, &attr)) != NULL);
	start_qp(b, a);
	receive_each_type();
}

/* It is unsignalled, and lies between a good request and one more of its own kind. */
static void
fails_with(enum ibv_qp_type type, struct ibv_send_wr wr, enum ibv_wc_status status)
{
	const enum ibv_wc_status statuses[] = {IBV_WC_SUCCESS, status, IBV_WC_WR_FLUSH_ERR};
	struct ibv_ah *ah = make_ah(pd, 0);
	struct ibv_send_wr *bad, list[] = {{.opcode = IBV_WR_RDMA_WRITE}, wr, wr};

	join_as(type);
	if (type == IBV_QPT_UD)
		list[0] = (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, b->qp_num}};
	for (uint64_t i = 0; i < 3; i++) {
		list[i].wr_id = 70 + i;
		list[i].next = i < 2 ? &list[i + 1] : NULL;
	}
	CHECK(ibv_post_send(a, list, &bad) == 0);
	for (uint64_t i = 0; i < 3; i++) {
		const struct ibv_wc wc = next_completion();

		CHECK(wc.wr_id == 70 + i && wc.qp_num == a->qp_num && wc.status == statuses[i]);
	}
	CHECK(a->state == IBV_QPS_ERR);
	CHECK(ibv_destroy_qp(a) == 0 && ibv_destroy_qp(b) == 0 && ibv_destroy_ah(ah) == 0);
}

static void
bind_fails(struct ibv_pd *owner, struct ibv_mw_bind_info range)
{
	struct ibv_mw *mw = ibv_alloc_mw(owner, IBV_MW_TYPE_2);

	CHECK(mw != NULL);
	fails_with(IBV_QPT_RC,
		   (struct ibv_send_wr){.opcode = IBV_WR_BIND_MW, .bind_mw = {mw, 1, range}},
		   IBV_WC_MW_BIND_ERR);
	CHECK(ibv_dealloc_mw(mw) == 0);
}

static void
binds_fail(struct ibv_pd *other_pd)
{
	const unsigned int right = IBV_ACCESS_REMOTE_READ;
	const uintptr_t start = (uintptr_t)memory;
	struct ibv_mr *own = ibv_reg_mr(pd, memory, 64, IBV_ACCESS_MW_BIND);
	struct ibv_mr *foreign = ibv_reg_mr(other_pd, memory, 64, IBV_ACCESS_MW_BIND);

	bind_fails(pd, (struct ibv_mw_bind_info){mr, start, 8, right});
	bind_fails(pd, (struct ibv_mw_bind_info){own, start + 60, 8, right});
	bind_fails(pd, (struct ibv_mw_bind_info){own, start, 8, IBV_ACCESS_REMOTE_WRITE});
	bind_fails(pd, (struct ibv_mw_bind_info){foreign, start, 8, right});
	bind_fails(other_pd, (struct ibv_mw_bind_info){own, start, 8, right});
	CHECK(ibv_dereg_mr(own) == 0 && ibv_dereg_mr(foreign) == 0);
}

void
probe_faults_come_as_completions(void)
{
	struct ibv_sge pieces[2];
	struct ibv_send_wr wr = {.sg_list = pieces, .num_sge = 1, .opcode = IBV_WR_SEND};
	struct ibv_ah *ah, *foreign_ah;
	struct ibv_pd *other_pd;

	set_up();
	CHECK((other_pd = ibv_alloc_pd(context)) != NULL);
	binds_fail(other_pd);

	pieces[0] = piece_at(0, 8192);
	wr.wr.ud.ah = ah = make_ah(pd, 0);
	fails_with(IBV_QPT_UD, wr, IBV_WC_LOC_LEN_ERR);
	pieces[0] = piece_at(0, 8);
	wr.wr.ud.ah = foreign_ah = make_ah(other_pd, 0);
	fails_with(IBV_QPT_UD, wr, IBV_WC_LOC_QP_OP_ERR);
	CHECK(ibv_destroy_ah(ah) == 0 && ibv_destroy_ah(foreign_ah) == 0);
	CHECK(ibv_dealloc_pd(other_pd) == 0);

	wr.opcode = IBV_WR_RDMA_READ;
	fails_with(IBV_QPT_UD, wr, IBV_WC_LOC_QP_OP_ERR);
	fails_with(IBV_QPT_UC, wr, IBV_WC_LOC_QP_OP_ERR);
	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	pieces[0].length = 4;
	fails_with(IBV_QPT_RC, wr, IBV_WC_LOC_LEN_ERR);
	wr.opcode = IBV_WR_SEND;
	pieces[0].lkey = 0;
	fails_with(IBV_QPT_RC, wr, IBV_WC_LOC_PROT_ERR);
	pieces[0] = pieces[1] = piece_at(0, UINT32_MAX / 2);
	pieces[0].length += 9;
	wr.num_sge = 2;
	fails_with(IBV_QPT_RC, wr, IBV_WC_LOC_LEN_ERR);

	join();
	post_receive(b, (struct ibv_sge){0, 8, 0});
	CHECK(post(IBV_WR_SEND, piece_at(0, 8), 0, 0) == 0);
	CHECK(next_completion().status == IBV_WC_LOC_PROT_ERR);
	CHECK(next_completion().status == IBV_WC_REM_OP_ERR);
}

/* Each request has two pieces and a byte of its own in each. */
void
probe_lists_stop_at_a_refusal(void)
{
	static struct ibv_sge sources[LONG_LIST + 1][2], sinks[LONG_LIST + 1][2];
	static struct ibv_send_wr sends[LONG_LIST + 1], *bad_send;
	static struct ibv_recv_wr receives[LONG_LIST + 1], *bad_receive;
	const int malformed = 40;

	set_up();
	CHECK(ibv_resize_cq(cq, 2 * LONG_LIST) == 0);
	join_as(IBV_QPT_RC);
	for (size_t i = 0; i <= LONG_LIST; i++) {
		for (size_t j = 0; j < 2; j++) {
			memory[2 * i + j] = (uint8_t)(1 + 2 * i + j);
			sources[i][j] = piece_at(2 * i + j, 1);
			sinks[i][j] = piece_at(HALF + 2 * i + j, 1);
		}
		sends[i] = (struct ibv_send_wr){i, &sends[i + 1], sources[i], 2, IBV_WR_SEND};
		receives[i] = (struct ibv_recv_wr){i, &receives[i + 1], sinks[i], 2};
	}
	sends[LONG_LIST].next = NULL;
	receives[LONG_LIST].next = NULL;

	sends[malformed].num_sge = 3;
	CHECK(ibv_post_send(a, sends, &bad_send) == EINVAL && bad_send == &sends[malformed]);
	sends[malformed].num_sge = 2;
	CHECK(ibv_post_send(a, bad_send, &bad_send) == ENOMEM && bad_send == &sends[LONG_LIST]);
	CHECK(ibv_post_recv(b, receives, &bad_receive) == ENOMEM);
	CHECK(bad_receive == &receives[LONG_LIST]);
	for (uint64_t i = 0, next_ids[2] = {0}; i < 2UL * LONG_LIST; i++) {
		const struct ibv_wc wc = next_completion();

		CHECK(wc.status == IBV_WC_SUCCESS &&
		      wc.wr_id == next_ids[wc.qp_num == a->qp_num]++);
	}
	CHECK(memcmp(memory, &memory[HALF], 2UL * LONG_LIST) == 0);
}

void
probe_binds_give_the_key(void)
{
	struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_BIND_MW};
	struct ibv_mr *region;
	struct ibv_mw *mw;

	set_up();
	join();
	region = ibv_reg_mr(pd, &memory[HALF], 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	CHECK(region != NULL && (mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2)) != NULL);
	wr.bind_mw.mw = mw;
	wr.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){region, (uintptr_t)region->addr, 8,
							 IBV_ACCESS_REMOTE_WRITE};
	CHECK(ibv_post_send(b, &wr, &bad) == 0 && next_completion().status == IBV_WC_SUCCESS);
	CHECK(mw->rkey == wr.bind_mw.rkey);
	memory[0] = 7;
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 1), (uintptr_t)region->addr, mw->rkey) == 0);
	CHECK(next_completion().status == IBV_WC_SUCCESS && memory[HALF] == 7);
	CHECK(ibv_dealloc_mw(mw) == 0 && ibv_dereg_mr(region) == 0);
}

void
probe_empty_regions(void)
{
	struct ibv_mr *empty;

	set_up();
	join();
	CHECK(ibv_dereg_mr(ibv_reg_mr(pd, NULL, 0, ALL_RIGHTS)) == 0);
	CHECK(ibv_reg_mr(pd, memory, 0, IBV_ACCESS_REMOTE_WRITE) == NULL && errno == EINVAL);
	CHECK((empty = ibv_reg_mr(pd, memory, 0, ALL_RIGHTS)) != NULL);
	CHECK(empty->addr == memory && empty->length == 0);
	CHECK(post(IBV_WR_RDMA_WRITE, (struct ibv_sge){(uintptr_t)memory, 0, empty->lkey},
		   (uintptr_t)memory, empty->rkey) == 0);
	CHECK(next_completion().status == IBV_WC_SUCCESS);
	CHECK(post(IBV_WR_RDMA_READ, piece_at(8, 1), (uintptr_t)memory, empty->rkey) == 0);
	CHECK(next_completion().status == IBV_WC_REM_ACCESS_ERR && ibv_dereg_mr(empty) == 0);
}

/* The end of a row waits for more, but neither for ever nor past the QP's end. */
void
probe_rows_of_posts_leave(void)
{
	const size_t length = 20;

	set_up();
	join_as(IBV_QPT_UC);
	for (int round = 1; round <= 2; round++) {
		memset(memory, round, length);
		for (size_t i = 0; i < length; i++)
			CHECK(post(IBV_WR_RDMA_WRITE, piece_at(i, 1), (uintptr_t)&memory[HALF + i],
				   mr->rkey) == 0);
		CHECK(round == 1 || ibv_destroy_qp(a) == 0);
		while (memcmp(memory, &memory[HALF], length) != 0)
			usleep(1000);
	}
}

/* Requests that have waited for a burst are judged like any others. */
void
probe_rows_of_posts_are_checked(void)
{
	const int spoilt = 50;

	set_up();
	CHECK(ibv_resize_cq(cq, 2 * LONG_LIST) == 0);
	join_as(IBV_QPT_RC);
	/* It holds up the rest until there is a receive. */
	CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) == 0);
	for (int i = 1; i < LONG_LIST; i++)
		CHECK(post(IBV_WR_ATOMIC_FETCH_AND_ADD, piece_at(HALF, i == spoilt ? 4 : 8),
			   (uintptr_t)memory, mr->rkey) == 0);
	CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) == ENOMEM);
	post_receive(b, piece_at(0, 0));
	CHECK(next_completion().opcode == IBV_WC_RECV);
	for (int i = 0; i < LONG_LIST; i++)
		CHECK(next_completion().status == (i < spoilt  ? IBV_WC_SUCCESS :
						   i == spoilt ? IBV_WC_LOC_LEN_ERR :
								 IBV_WC_WR_FLUSH_ERR));
	CHECK(memory[0] == spoilt - 1);
}
