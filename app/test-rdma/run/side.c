/* SPDX-License-Identifier: BSD-3-Clause */

/* A side's layout, and connecting its QPs to the peer's. */

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "base/connect_error.h"
#include "run/receives.h"
#include "run/side.h"

uint64_t
pattern_length(const struct plan *plan)
{
	RTE_BUILD_BUG_ON(STREAM_SPAN < PATTERN_PERIOD);
	return plan_stride(plan) + STREAM_SPAN;
}

uint64_t
region_length(const struct plan *plan, enum end end)
{
	return pattern_length(plan) +
	       (uint64_t)plan->qps * plan_needs(plan, end).nb_slots * plan_stride(plan);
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

bool
side_has_lost_peer(const struct side *side)
{
	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		if (side->lanes[i]->peer_lost)
			return true;
	return false;
}

int
side_take_offer(struct side *side, const struct offer *peer)
{
	enum end peer_end = side->end == END_TARGET ? END_INITIATOR : END_TARGET;

	if (peer->nb_slots != plan_needs(side->plan, peer_end).nb_slots)
		return failure("the peer's buffers do not fit the test");
	if (side->plan->transport == RTE_RDMA_QP_UD) {
		const struct rte_rdma_path path = {.dest = peer->addr, .source = side->offer.addr};

		side->ah = rte_rdma_ah_create(rte_rdma_pd_default(side->host->dev_id), &path);
		if (side->ah == NULL)
			return side_cannot_make(side, "an address handle", rte_errno);
	}
	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		side->lanes[i]->peer = *peer;
		side->lanes[i]->ah = side->ah;
	}
	return STATUS_OK;
}

struct rte_rdma_endpoint
side_endpoint(const struct side *side, uint32_t index)
{
	struct rte_rdma_endpoint endpoint = {0};

	rte_rdma_qp_endpoint_get(flow_at(side, index)->qp, &endpoint);
	endpoint.addr = side->offer.addr;
	if (side->plan->mtu != 0)
		endpoint.mtu = side->plan->mtu;
	return endpoint;
}

int
side_connect(struct side *side, uint32_t index, const struct rte_rdma_endpoint *peer)
{
	bool has_path = side->plan->transport != RTE_RDMA_QP_UD;
	struct rte_rdma_qp_attr attr = {.mask = has_path ? RTE_RDMA_QP_ATTR_PATH : 0,
					.path.source = side->offer.addr};
	struct flow *flow = flow_at(side, index);
	char text[RTE_RDMA_ADDR_STRLEN];

	if (side->plan->rate_kbps != 0) {
		attr.mask |= RTE_RDMA_QP_ATTR_RATE_LIMIT;
		attr.rate_limit_kbps = side->plan->rate_kbps;
	}

	int error = rte_rdma_qp_establish(flow->qp, has_path ? peer : NULL, &attr);

	if (error != 0)
		return failure("%s: cannot connect a QP to %s: %s", side->host->info.name,
			       rte_rdma_addr_format(&peer->addr, text, sizeof(text)),
			       connect_error_text(flow->qp, error));
	flow->peer_qp_num = peer->qp_num;
	if (side->needs.recv_depth != 0)
		flow_start_receives(lane_of(side, index), flow, side->host->info.max_queue_depth);
	return STATUS_OK;
}
