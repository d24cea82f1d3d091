/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying a side's memory, lanes and QPs. */

#include <string.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "run/frame_setup.h"
#include "run/receives.h"
#include "run/side_setup.h"

/* Ctrl-C lets a run with no more QPs than this start, and so give a result. */
#define QPS_MADE_AT_ONCE 4096

static int
create_region(struct side *side)
{
	struct rte_rdma_mr_conf conf = {
		.length = region_length(side->plan, side->end),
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
create_queues(const struct side *side, struct lane *lane)
{
	const struct rte_rdma_info *info = &side->host->info;
	/* What an unreliable end says about messages has completions too. */
	uint32_t cq_mod = plan_is_reliable(side->plan) ? lane->cq_mod : 1;
	uint64_t per_flow = (side->needs.send_depth + cq_mod - 1) / cq_mod + lane->recv_depth;
	uint64_t depth = lane->nb_flows * per_flow + COMPLETION_BURST;
	const struct rte_rdma_cq_conf cq = {
		.depth = (uint32_t)RTE_MIN(depth, (uint64_t)info->max_cq_depth),
	};

	lane->cq_depth = cq.depth;
	lane->cq = rte_rdma_cq_create(lane->worker, &cq);
	if (lane->cq == NULL)
		return side_cannot_make(side, "a CQ", rte_errno);
	if (!side->plan->srq || lane->recv_depth == 0 || lane->nb_flows == 0)
		return STATUS_OK;

	const struct rte_rdma_srq_conf srq = {
		.depth = lane_srq_depth(lane, info->max_queue_depth),
		.max_sges = 1,
	};

	lane->srq = rte_rdma_srq_create(lane->worker, &srq);
	return lane->srq == NULL ? side_cannot_make(side, "an SRQ", rte_errno) : STATUS_OK;
}

static int
create_lane(struct side *side, uint32_t index)
{
	const struct plan *plan = side->plan;
	const struct host *host = side->host;
	uint32_t nb_flows = (side->nb_flows + host->nb_workers - 1 - index) / host->nb_workers;
	size_t flow_size =
		sizeof(struct flow) + side->needs.own_size +
		plan->burst * (sizeof(struct rte_rdma_send_wr) + sizeof(struct rte_rdma_recv_wr));
	struct lane *lane = side_allocate_near(side, index, sizeof(*lane));

	if (lane == NULL)
		return side_cannot_make(side, "a lane", ENOMEM);
	side->lanes[index] = lane;
	lane->flows = side_allocate_near(side, index, RTE_MAX(nb_flows, 1U) * flow_size);
	if (lane->flows == NULL)
		return side_cannot_make(side, "the requests", ENOMEM);
	lane->plan = *plan;
	lane->role = plan_role(plan, side->end);
	lane->initiates = side_initiates(side);
	lane->worker = host->workers[index];
	lane->nb_flows = nb_flows;
	lane->nb_slots = side->needs.nb_slots;
	lane->recv_depth = side->needs.recv_depth;
	lane->recv_low = lane->recv_depth - plan->burst;
	lane->cq_mod = plan_cq_mod(plan);
	if (plan->inlining != INLINE_NEVER && plan->size <= host->info.max_inline)
		lane->request_flags = RTE_RDMA_WR_F_INLINE;
	lane->stride = plan_stride(plan);
	lane->pattern = side->region.bytes;

	struct rte_rdma_send_wr *send_wrs = (void *)(lane->flows + nb_flows);
	struct rte_rdma_recv_wr *recv_wrs = (void *)(send_wrs + (size_t)nb_flows * plan->burst);

	for (size_t i = 0; i < nb_flows; i++) {
		lane->flows[i].send_wrs = send_wrs + i * plan->burst;
		lane->flows[i].recv_wrs = recv_wrs + i * plan->burst;
	}
	lane->own = recv_wrs + (size_t)nb_flows * plan->burst;
	return create_queues(side, lane);
}

static int
create_flow(struct side *side, uint32_t index)
{
	struct lane *lane = lane_of(side, index);
	struct flow *flow = flow_at(side, index);
	const struct rte_rdma_qp_conf conf = {
		.user = flow,
		.send_cq = lane->cq,
		.srq = lane->srq,
		.type = side->plan->transport,
		.flags = side->plan->lazy_ack ? RTE_RDMA_QP_F_LAZY_ACK : 0,
		.send_depth = RTE_MAX(side->needs.send_depth, 1U),
		.recv_depth = RTE_MAX(lane->recv_depth, 1U),
		.max_send_sges = 1,
		.max_recv_sges = 1,
		.max_inline = lane->request_flags != 0 ? RTE_MAX(side->plan->size, 1U) : 1,
		.max_rd_atomic =
			plan_fetches(side->plan) ?
				RTE_MIN(side->plan->depth, side->host->info.max_rd_atomic) :
				1,
	};

	if (index >= QPS_MADE_AT_ONCE && interrupted())
		return side_cannot_make(side, "the QPs", EINTR);
	flow->index = index;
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
side_create(struct side *side, const struct host *host, const struct plan *plan, enum end end)
{
	*side = (struct side){
		.host = host, .plan = plan, .end = end, .needs = plan_needs(plan, end)};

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
	if (lane->srq != NULL)
		rte_rdma_srq_destroy(lane->srq);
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
	if (side->ah != NULL)
		rte_rdma_ah_destroy(side->ah);
	region_destroy(&side->region);
}
