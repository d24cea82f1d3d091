/* SPDX-License-Identifier: BSD-3-Clause */

/* Whoever posts has made a protection domain first, so that is where the context is met. */

#include <dlfcn.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "meter.h"

static int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
static uint64_t nb_bytes;

static int
count_and_post(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const int error = post_send(qp, wr, bad);

	for (; wr != NULL && error == 0; wr = wr->next)
		for (int i = 0; i < wr->num_sge; i++)
			__atomic_fetch_add(&nb_bytes, wr->sg_list[i].length, __ATOMIC_RELAXED);
	return error;
}

struct ibv_pd *
ibv_alloc_pd(struct ibv_context *context)
{
	__typeof__(ibv_alloc_pd) *next = (__typeof__(next))dlsym(RTLD_NEXT, "ibv_alloc_pd");

	if (strcmp(context->device->name, "dpdk0") == 0 &&
	    context->ops.post_send != count_and_post) {
		post_send = context->ops.post_send;
		context->ops.post_send = count_and_post;
	}
	return next(context);
}

uint64_t
meter_take(void)
{
	return __atomic_exchange_n(&nb_bytes, 0, __ATOMIC_RELAXED);
}
