/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes shared receive queues, and posts receives. */

#include <rte_errno.h>
#include <rte_malloc.h>

#include <rte_rdmadev_pmd_burst.h>
#include <rte_rdmadev_pmd_io.h>

#include "base/log.h"
#include "ops/cq.h"
#include "ops/srq.h"

static __rte_always_inline bool
has_one_buffer(const struct rte_rdma_recv_wr *wr)
{
	uint64_t options;

	memcpy(&options, (const char *)wr + offsetof(struct rte_rdma_recv_wr, reserved0),
	       sizeof(options));
	return options == 0;
}

uint16_t
roce_rq_post(struct roce_rq *rq, const struct rte_rdma_pd *pd, const struct rte_rdma_recv_wr *wrs,
	     uint16_t nb_wrs)
{
	struct rte_rdma_pmd_span span = {0};

	for (uint16_t count = 0; count < nb_wrs; count++) {
		const struct rte_rdma_recv_wr *wr = &wrs[count];
		uint32_t length = wr->length;
		int error = 0;

		if (unlikely(roce_rq_room(rq) == 0))
			error = ENOSPC;
		else if (unlikely(!has_one_buffer(wr) ||
				  !rte_rdma_pmd_span_covers(&span, pd, wr->addr, length,
							    ROCE_MAX_MESSAGE)))
			error = rte_rdma_pmd_recv_check(pd, rq->max_sges, wr, &length);
		if (unlikely(error != 0)) {
			rte_errno = error;
			return count;
		}
		roce_rq_push(rq, wr, length);
	}
	return nb_wrs;
}

static uint16_t
queue(struct rte_rdma_srq *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (unlikely(base->has_pool)) {
		rte_errno = EINVAL;
		return 0;
	}
	return roce_rq_post(roce_srq_of(base), base->pd, wrs, nb_wrs);
}

static void
submit(struct rte_rdma_srq *base)
{
	if (unlikely(rte_rdma_pmd_forked))
		rte_rdma_pmd_refuse_child();
	else
		roce_rq_publish(roce_srq_of(base));
}

int
roce_dev_srq_create(struct rte_rdma_srq *base, const struct rte_rdma_srq_conf *conf)
{
	uint32_t depth = conf->pool != NULL ? 0 : conf->depth;
	size_t size = roce_rq_memory_size(depth, base->max_sges);
	void *memory = NULL;

	if (size != 0) {
		memory = rte_malloc_socket("roce_srq", size, 0, base->worker->conf.socket_id);
		if (memory == NULL)
			return ROCE_REFUSE(ENOMEM, base->worker->dev->name,
					   "no memory for an SRQ of %zu bytes", size);
	}
	roce_rq_init(roce_srq_of(base), depth, base->max_sges, conf->pool, memory);
	base->fp = (struct rte_rdma_srq_fp){.queue = queue, .submit = submit};
	return 0;
}

struct ending {
	struct rte_rdma_srq *srq;
	struct roce_cq_shortage shortage;
};

static int
empty(void *arg)
{
	struct ending *ending = arg;
	struct rte_rdma_srq *base = ending->srq;
	struct roce_cq *cq = base->flush_cq != NULL ? roce_cq_of(base->flush_cq) : NULL;

	if (cq != NULL && !roce_cq_fits(cq, roce_rq_count(roce_srq_of(base)), &ending->shortage))
		return -ENOBUFS;
	roce_rq_discard(roce_srq_of(base), cq);
	rte_rdma_pmd_event_withdraw(base->worker, &base->events);
	return 0;
}

int
roce_dev_srq_destroy(struct rte_rdma_srq *base)
{
	struct ending ending = {.srq = base};
	int ret = roce_cq_call_growing(base->worker, empty, &ending, &ending.shortage);

	if (ret == 0)
		rte_free(roce_srq_of(base)->ring);
	return ret;
}

struct arming {
	struct roce_rq *rq;
	uint32_t limit;
};

static int
set_limit(void *arg)
{
	const struct arming *arming = arg;

	arming->rq->limit = arming->limit;
	return 0;
}

int
roce_dev_srq_arm(struct rte_rdma_srq *base, uint32_t limit)
{
	struct arming arming = {roce_srq_of(base), limit};

	return rte_rdma_pmd_worker_call(base->worker, set_limit, &arming);
}
