/* SPDX-License-Identifier: BSD-3-Clause */

/* A side's layout, and connecting its QPs to the peer's. */

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "base/connect_error.h"
#include "run/side.h"

/* Long enough for a peer on a busy machine; early retries repair losses much sooner. */

uint64_t
pattern_length(const struct plan *plan)
{
	RTE_BUILD_BUG_ON(STREAM_SPAN < PATTERN_PERIOD);
	return plan_stride(plan) + STREAM_SPAN;
}

uint64_t
region_length(const struct plan *plan, const struct role *role)
{
	return pattern_length(plan) +
	       (uint64_t)plan->qps * role->needs(plan).nb_slots * plan_stride(plan);
}

int
side_cannot_make(const struct side *side, const char *what, int error)
{
	const char *cure = rte_eal_has_hugepages() != 0 ?
				   "; reserve more hugepages, or lower --size, --qps or --depth" :
				   "; give EAL more with -m, or lower --size, --qps or --depth";

	if (error == EINTR)
		return failure("interrupted while making %s", what);
	return failure("%s: cannot make %s: %s%s", side->host->info.name, what, rte_strerror(error),
		       error == ENOMEM ? cure : "");
}

void *
side_allocate_near(const struct side *side, uint32_t worker_index, size_t size)
{
	int socket = (int)rte_lcore_to_socket_id(side->host->lcores[worker_index]);
	void *memory = rte_zmalloc_socket(NULL, size, RTE_CACHE_LINE_SIZE, socket);

	return memory != NULL ? memory : rte_zmalloc(NULL, size, RTE_CACHE_LINE_SIZE);
}

int
side_take_offer(struct side *side, const struct offer *peer)
{
	const struct test *test = side->plan->test;
	const struct role *peer_role = side->role == test->target ? test->initiator : test->target;

	if (peer->nb_slots != peer_role->needs(side->plan).nb_slots)
		return failure("the peer's buffers do not fit the test");
	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		side->lanes[i]->peer = *peer;
	return STATUS_OK;
}

struct rte_rdma_endpoint
side_endpoint(const struct side *side, uint32_t index)
{
	struct rte_rdma_endpoint endpoint = {0};

	rte_rdma_qp_endpoint_get(flow_at(side, index)->qp, &endpoint);
	endpoint.addr = side->host->addr;
	if (side->plan->mtu != 0)
		endpoint.mtu = side->plan->mtu;
	return endpoint;
}

int
side_connect(struct side *side, uint32_t index, const struct rte_rdma_endpoint *peer)
{
	struct rte_rdma_qp_attr attr = {.mask = RTE_RDMA_QP_ATTR_PATH,
					.path.source = side->host->addr};
	struct flow *flow = flow_at(side, index);
	char text[RTE_RDMA_ADDR_STRLEN];

	if (side->plan->rate_kbps != 0) {
		attr.mask |= RTE_RDMA_QP_ATTR_RATE_LIMIT;
		attr.rate_limit_kbps = side->plan->rate_kbps;
	}

	int error = rte_rdma_qp_establish(flow->qp, peer, &attr);

	if (error != 0)
		return failure("%s: cannot connect a QP to %s: %s", side->host->info.name,
			       rte_rdma_addr_format(&peer->addr, text, sizeof(text)),
			       connect_error_text(flow->qp, error));
	if (side->needs.receives)
		flow_start_receives(lane_of(side, index), flow);
	return STATUS_OK;
}
