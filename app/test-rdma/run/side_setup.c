/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying a side's memory, lanes and QPs. */

#include <string.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "run/frame_setup.h"
#include "run/side_setup.h"

#define MAX_INLINE 64

/* Ctrl-C lets a run with no more QPs than this start, and so give a result. */
#define QPS_MADE_AT_ONCE 4096

static int
create_region(struct side *side)
{
	struct rte_rdma_mr_conf conf = {
		.length = region_length(side->plan, side->role),
		.access = RTE_RDMA_ACCESS_READ_WRITE,
	};

	if (side->plan->test->opcode == RTE_RDMA_OP_FETCH_ADD)
		conf.access |= RTE_RDMA_ACCESS_REMOTE_ATOMIC;

	int error = region_create(&side->region, side->host, conf);
	uint8_t *pattern = side->region.bytes;

	if (error != 0)
		return side_cannot_make(side, "the buffers", error);
	pattern_fill(pattern, side->plan->seed);
	region_repeat(&side->region, PATTERN_PERIOD, pattern_length(side->plan));
	side->offer = (struct offer){
		.addr = side->host->addr,
		.pattern_addr = (uintptr_t)pattern,
		.slots_addr = (uintptr_t)pattern + pattern_length(side->plan),
		.nb_slots = side->needs.nb_slots,
		.rkey = rte_rdma_mr_rkey(side->region.mr),
	};
	memcpy(&side->offer.mac, side->host->info.mac, RTE_ETHER_ADDR_LEN);
	return STATUS_OK;
}

static int
create_lane(struct side *side, uint32_t index)
{
	const struct plan *plan = side->plan;
	const struct host *host = side->host;
	uint32_t nb_flows = (side->nb_flows + host->nb_workers - 1 - index) / host->nb_workers;
	size_t flow_size = sizeof(struct flow) + plan->burst * (sizeof(struct rte_rdma_send_wr) +
								sizeof(struct rte_rdma_recv_wr));
	struct lane *lane = side_allocate_near(side, index, sizeof(*lane));

	if (lane == NULL)
		return side_cannot_make(side, "a lane", ENOMEM);
	side->lanes[index] = lane;
	lane->flows = side_allocate_near(side, index, RTE_MAX(nb_flows, 1U) * flow_size);
	if (lane->flows == NULL)
		return side_cannot_make(side, "the requests", ENOMEM);
	lane->plan = *plan;
	lane->role = side->role;
	lane->worker = host->workers[index];
	lane->nb_flows = nb_flows;
	lane->nb_slots = side->needs.nb_slots;
	lane->recv_depth = side->needs.receives ? plan->depth + plan->burst : 0;
	lane->max_inline = RTE_MIN(host->info.max_inline, (uint32_t)MAX_INLINE);
	lane->stride = plan_stride(plan);
	lane->pattern = side->region.bytes;

	struct rte_rdma_send_wr *send_wrs = (void *)(lane->flows + nb_flows);
	struct rte_rdma_recv_wr *recv_wrs = (void *)(send_wrs + (size_t)nb_flows * plan->burst);

	for (size_t i = 0; i < nb_flows; i++) {
		lane->flows[i].send_wrs = send_wrs + i * plan->burst;
		lane->flows[i].recv_wrs = recv_wrs + i * plan->burst;
	}

	uint64_t per_flow = side->needs.send_depth / plan->burst + lane->recv_depth;
	uint64_t depth = nb_flows * per_flow + COMPLETION_BURST;
	const struct rte_rdma_cq_conf conf = {
		.depth = (uint32_t)RTE_MIN(depth, (uint64_t)host->info.max_cq_depth),
	};

	lane->cq = rte_rdma_cq_create(lane->worker, &conf);
	return lane->cq == NULL ? side_cannot_make(side, "a CQ", rte_errno) : STATUS_OK;
}

static uint64_t
quota_of(const struct plan *plan, uint32_t index)
{
	if (plan->iterations == 0)
		return UINT64_MAX;
	return plan->iterations / plan->qps + (index < plan->iterations % plan->qps ? 1 : 0);
}

static int
create_flow(struct side *side, uint32_t index)
{
	struct lane *lane = lane_of(side, index);
	struct flow *flow = flow_at(side, index);
	const struct rte_rdma_qp_conf conf = {
		.user = flow,
		.send_cq = lane->cq,
		.flags = side->plan->test->kind == TEST_LATENCY ? RTE_RDMA_QP_F_LAZY_ACK : 0,
		.send_depth = RTE_MAX(side->needs.send_depth, 1U),
		.recv_depth = RTE_MAX(lane->recv_depth, 1U),
		.max_send_sges = 1,
		.max_recv_sges = 1,
		.max_inline = side->plan->test->kind == TEST_LATENCY ? lane->max_inline : 1,
		.max_rd_atomic =
			plan_fetches(side->plan) ?
				RTE_MIN(side->plan->depth, side->host->info.max_rd_atomic) :
				1,
	};

	if (index >= QPS_MADE_AT_ONCE && interrupted())
		return side_cannot_make(side, "the QPs", EINTR);
	flow->index = index;
	flow->quota = quota_of(side->plan, index);
	flow->slots = lane->pattern + pattern_length(side->plan) +
		      (uint64_t)index * lane->nb_slots * lane->stride;
	flow->qp = rte_rdma_qp_create(lane->worker, &conf);
	return flow->qp == NULL ? side_cannot_make(side, "a QP", rte_errno) : STATUS_OK;
}

static int
create_listener(struct side *side)
{
	const struct rte_rdma_listen_conf conf = {
		.workers = side->host->workers,
		.nb_workers = (uint16_t)side->host->nb_workers,
		.backlog = side->needs.listening_qps,
	};

	side->listener = rte_rdma_listen(side->host->workers[0], &conf);
	if (side->listener == NULL)
		return side_cannot_make(side, "a listener", rte_errno);
	side->offer.port = rte_rdma_listener_port(side->listener);
	return STATUS_OK;
}

int
side_create(struct side *side, const struct host *host, const struct plan *plan,
	    const struct role *role)
{
	*side = (struct side){.host = host, .plan = plan, .role = role, .needs = role->needs(plan)};

	bool listens = side->needs.listening_qps != 0;
	int status = create_region(side);
	uint32_t nb_qps = plan->test->kind == TEST_FRAMES ? 0 : plan->qps;

	side->nb_flows = listens ? side->needs.listening_qps * host->nb_workers : nb_qps;
	side->nb_endpoints = plan->test->kind == TEST_CONNECTIONS ? 0 : nb_qps;
	for (uint32_t i = 0; i < host->nb_workers && status == STATUS_OK; i++)
		status = create_lane(side, i);
	for (uint32_t i = 0; i < side->nb_flows && status == STATUS_OK; i++) {
		status = create_flow(side, i);
		/* Very many QPs take long enough for the peer to give up on us. */
		host_poll(host);
	}
	if (status == STATUS_OK && plan_has_frames(plan))
		status = frames_create(side);
	return status == STATUS_OK && listens ? create_listener(side) : status;
}

static void
destroy_lane(const struct host *host, struct lane *lane)
{
	for (uint32_t i = 0; i < lane->nb_flows && lane->flows[i].qp != NULL; i++) {
		rte_rdma_qp_destroy(lane->flows[i].qp);
		host_poll(host);
	}
	if (lane->cq != NULL)
		rte_rdma_cq_destroy(lane->cq);
	rte_free(lane->flows);
	rte_free(lane);
}

void
side_destroy(struct side *side)
{
	frames_destroy(side);
	if (side->listener != NULL)
		rte_rdma_listener_destroy(side->listener);
	for (unsigned int i = 0; i < RTE_DIM(side->lanes) && side->lanes[i] != NULL; i++)
		destroy_lane(side->host, side->lanes[i]);
	region_destroy(&side->region);
}
