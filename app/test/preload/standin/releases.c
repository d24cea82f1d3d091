/* SPDX-License-Identifier: BSD-3-Clause */

/* Calls from releases of rdma-core that the headers here may not know. */

#include <dlfcn.h>

#include <rdma/rdma_cma.h>

#include "standin.h"

#define RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define SIZE 4096

static void *
find(const char *name, const char *version)
{
	void *function = dlvsym(RTLD_DEFAULT, name, version);

	CHECK(function != NULL);
	return function;
}

void
recent_calls(void)
{
	int (*query_speed)(struct ibv_context *, uint32_t, uint64_t *) =
		find("ibv_query_port_speed", "IBVERBS_1.16");
	char *(*alloc_buf)(struct ibv_pd *, size_t, void **) =
		find("ibv_alloc_buf", "IBVERBS_1.17");
	struct ibv_mr *(*reg_buf)(struct ibv_pd *, void *, void *, size_t, int) =
		find("ibv_reg_buf_mr", "IBVERBS_1.17");
	void (*free_buf)(void *) = find("ibv_free_buf", "IBVERBS_1.17");
	void *(*create_counter)(struct ibv_context *, void *) =
		find("ibv_create_comp_cntr", "IBVERBS_1.18");
	int (*query_counters)(struct ibv_context *, void *, size_t) =
		find("_ibv_query_comp_cntr_caps", "IBVERBS_1.18");
	static struct loop loop;
	struct ibv_mr *mr;
	uint64_t speed;
	void *buffer;
	char *bytes;

	loop_open(&loop, the_device());
	CHECK(query_speed(loop.context, 1, &speed) == 0 && speed == 100);
	CHECK(query_speed(loop.context, 2, &speed) == EINVAL);
	CHECK((bytes = alloc_buf(loop.pd, SIZE, &buffer)) != NULL);
	memset(bytes, 0, SIZE);
	CHECK(reg_buf(loop.pd, buffer, bytes + 8, SIZE, RIGHTS) == NULL && errno == EINVAL);
	CHECK(reg_buf(loop.pd, buffer, bytes - 8, 16, RIGHTS) == NULL && errno == EINVAL);
	CHECK((mr = reg_buf(loop.pd, buffer, bytes + 8, SIZE - 8, RIGHTS)) != NULL);
	loop_write(&loop, mr);
	CHECK(ibv_dereg_mr(mr) == 0);
	free_buf(buffer);
	CHECK(create_counter(loop.context, &speed) == NULL && errno == EOPNOTSUPP);
	CHECK(query_counters(loop.context, &speed, sizeof(speed)) == EOPNOTSUPP);
}

static enum ibv_wc_status
read_from_nowhere(struct loop *loop, uint32_t rkey)
{
	struct ibv_sge piece = {(uintptr_t)loop->words, sizeof(uint64_t), loop->mr->lkey};
	struct ibv_send_wr *bad, wr = {.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_RDMA_READ};
	struct ibv_wc wc;

	wr.wr.rdma.rkey = rkey;
	CHECK(ibv_post_send(loop->qp, &wr, &bad) == 0);
	while (ibv_poll_cq(loop->cq, 1, &wc) == 0)
		;
	return wc.status;
}

/* As UCX 1.22 does for a fence. */
void
keyless_flush(void)
{
	static struct loop loop;

	loop_open(&loop, the_device());
	CHECK(read_from_nowhere(&loop, 0xff) == IBV_WC_SUCCESS);
	loop_write(&loop, loop.mr);
	CHECK(read_from_nowhere(&loop, 0xfe) != IBV_WC_SUCCESS);
}

static void
unknown_cm_call(void)
{
	__typeof__(&rdma_notify) notify =
		dlsym(dlmopen(LM_ID_BASE, "librdmacm.so.1", RTLD_NOW), "rdma_notify");
	struct rdma_cm_id *id;

	CHECK(notify != NULL && rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) == 0);
	CHECK(notify(id, IBV_EVENT_COMM_EST) == -1 && rdma_destroy_id(id) == 0);
}

/* These handles lead to the real libraries, as a call that the layer lacks would. */
void
unknown_calls(void)
{
	void *provider = dlopen("libmlx5.so.1", RTLD_NOW);
	__typeof__(ibv_alloc_pd) *alloc_pd = dlsym(provider, "ibv_alloc_pd");
	__typeof__(ibv_resize_cq) *resize_cq = dlsym(provider, "ibv_resize_cq");
	int (*ask_provider)(struct ibv_context *, void *) = dlsym(provider, "mlx5dv_query_device");
	static uint64_t answer[256];
	static struct loop loop;

	CHECK(alloc_pd != NULL && resize_cq != NULL && ask_provider != NULL);
	loop_open(&loop, the_device());
	CHECK(alloc_pd(loop.context) == NULL && errno == EOPNOTSUPP);
	CHECK(resize_cq(loop.cq, 16) == EOPNOTSUPP);
	CHECK(ask_provider(loop.context, answer) == EOPNOTSUPP);
	unknown_cm_call();
	loop_write(&loop, loop.mr);
}
