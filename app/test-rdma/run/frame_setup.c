/* SPDX-License-Identifier: BSD-3-Clause */

/* The pools, queues and rules that frames pass through. */

#include <stdio.h>
#include <string.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "run/frame_setup.h"
#include "run/frames.h"

#define POOL_CACHE 128
#define SEND_DEPTH 256
#define MIN_WQ_DEPTH 256U
#define TYPICAL_MBUF_SIZE 4608

static const struct frame_terms beside_rdma = {
	.size = 128, .nb_wqs = 4, .depth = 32, .burst = 8, .verify = true};

bool
plan_has_frames(const struct plan *plan)
{
	return plan->test->kind == TEST_FRAMES || plan->with_frames;
}

static struct frame_terms
frame_terms_of(const struct plan *plan)
{
	if (plan->test->kind != TEST_FRAMES)
		return beside_rdma;
	return (struct frame_terms){
		.size = plan->size,
		.nb_wqs = plan->qps,
		.depth = plan->depth,
		.burst = plan->burst,
		.verify = plan->verify,
	};
}

/* One WQ may get every frame in flight, and a NIC refills its queues late. */
static uint32_t
wq_depth(const struct frame_terms *terms)
{
	return RTE_MAX(rte_align32pow2(2 * terms->depth), MIN_WQ_DEPTH);
}

static uint32_t
pool_size(const struct frame_terms *terms, uint32_t nb_lanes)
{
	return (RTE_MAX(terms->nb_wqs, nb_lanes) + 1) * wq_depth(terms) +
	       nb_lanes * 2 * (SEND_DEPTH + POOL_CACHE);
}

uint64_t
frames_memory(const struct plan *plan)
{
	const struct frame_terms terms = frame_terms_of(plan);

	return plan_has_frames(plan) ? UINT64_C(2) * pool_size(&terms, 1) * TYPICAL_MBUF_SIZE : 0;
}

/* Ports keep mbufs after a run, so a pool lasts as long as the program, and is used again. */
static struct rte_mempool *
find_pool(const struct host *host, const struct frame_terms *terms)
{
	uint32_t size = pool_size(terms, host->nb_workers);
	uint32_t room = RTE_MAX(host->info.link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN,
				(uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "frames%d_%u", host->dev_id, size);

	struct rte_mempool *pool = rte_mempool_lookup(name);

	if (pool != NULL)
		return pool;
	return rte_pktmbuf_pool_create(name, size, POOL_CACHE, 0,
				       (uint16_t)(RTE_PKTMBUF_HEADROOM + room), SOCKET_ID_ANY);
}

static enum frame_job
job_of(const struct side *side)
{
	if (plan_role(side->plan, side->end) == &frame_forwarder)
		return FRAMES_FORWARD;
	return side->end == END_INITIATOR ? FRAMES_SEND : FRAMES_RETURN;
}

static uint64_t
share_of(uint64_t total, const struct frame_lane *frames)
{
	return total / frames->nb_lanes + (frames->index < total % frames->nb_lanes ? 1 : 0);
}

static int
create_share(struct side *side, uint32_t index, struct rte_mempool *pool)
{
	const struct rte_rdma_raw_qp_conf qp = {.depth = SEND_DEPTH};
	const struct plan *plan = side->plan;
	struct lane *lane = side->lanes[index];
	struct frame_lane *frames = side_allocate_near(side, index, sizeof(*frames));

	if (frames == NULL)
		return side_cannot_make(side, "a lane", ENOMEM);
	lane->frames = frames;
	frames->terms = frame_terms_of(plan);
	frames->job = job_of(side);
	frames->index = index;
	frames->nb_lanes = side->host->nb_workers;
	frames->pool = pool;
	frames->mac = side->offer.mac;
	frames->window = RTE_MAX((uint32_t)share_of(frames->terms.depth, frames), 1U);
	frames->quota = plan->test->kind == TEST_FRAMES && plan->iterations != 0 ?
				share_of(plan->iterations, frames) :
				UINT64_MAX;
	frames->qp = rte_rdma_raw_qp_create(lane->worker, &qp);
	if (frames->qp == NULL)
		return side_cannot_make(side, "a raw QP", rte_errno);

	const struct rte_rdma_wq_conf wq = {
		.pool = pool,
		.depth = wq_depth(&frames->terms),
		.flags = frames->terms.verify ? RTE_RDMA_WQ_F_HASH : 0,
	};
	uint64_t nb_wqs = frames->job == FRAMES_SEND ? 1 : share_of(frames->terms.nb_wqs, frames);

	for (; frames->nb_wqs < nb_wqs; frames->nb_wqs++) {
		frames->wqs[frames->nb_wqs] = rte_rdma_wq_create(lane->worker, &wq);
		if (frames->wqs[frames->nb_wqs] == NULL)
			return side_cannot_make(side, "a WQ", rte_errno);
	}
	return STATUS_OK;
}

static struct rte_rdma_flow_conf
udp_rule(const struct frame_lane *frames, uint16_t port, uint16_t port_mask)
{
	struct rte_rdma_flow_conf rule = {
		.value = {.ether_type = RTE_ETHER_TYPE_IPV4,
			  .protocol = IPPROTO_UDP,
			  .dest_port = port},
		.mask = {.ether_type = UINT16_MAX, .protocol = UINT8_MAX, .dest_port = port_mask},
	};

	memcpy(rule.value.dest_mac, &frames->mac, RTE_ETHER_ADDR_LEN);
	memset(rule.mask.dest_mac, 0xff, RTE_ETHER_ADDR_LEN);
	return rule;
}

static int
bring_home(const struct side *side, struct frame_lane *frames)
{
	struct rte_rdma_flow_conf rule =
		udp_rule(frames, FRAME_LANE_PORT(frames->index), (uint16_t)-FRAME_FLOWS);

	rule.wq = frames->wqs[0];
	frames->rule = rte_rdma_flow_create(&rule);
	return frames->rule == NULL ? side_cannot_make(side, "a flow rule", rte_errno) : STATUS_OK;
}

static int
spread(const struct side *side, struct frame_lane *first)
{
	struct rte_rdma_flow_conf rule = {0};
	struct rte_rdma_wq *wqs[FRAME_TABLE_SIZE];

	for (uint32_t entry = 0; entry < FRAME_TABLE_SIZE; entry++) {
		uint32_t wq = entry % first->terms.nb_wqs;

		wqs[entry] = side->lanes[wq % first->nb_lanes]->frames->wqs[wq / first->nb_lanes];
	}
	first->table = rte_rdma_rss_table_create(wqs, FRAME_TABLE_SIZE);
	if (first->table == NULL)
		return side_cannot_make(side, "an RSS table", rte_errno);
	first->rss_qp =
		rte_rdma_rss_qp_create(&(struct rte_rdma_rss_qp_conf){.table = first->table});
	if (first->rss_qp == NULL)
		return side_cannot_make(side, "an RSS QP", rte_errno);
	if (first->job == FRAMES_RETURN)
		rule = udp_rule(first, FRAME_TARGET_PORT, UINT16_MAX);
	rule.rss_qp = first->rss_qp;
	first->rule = rte_rdma_flow_create(&rule);
	return first->rule == NULL ? side_cannot_make(side, "a flow rule", rte_errno) : STATUS_OK;
}

int
frames_create(struct side *side)
{
	const struct frame_terms terms = frame_terms_of(side->plan);
	struct rte_mempool *pool = find_pool(side->host, &terms);
	int status = pool == NULL ? side_cannot_make(side, "the mbufs", rte_errno) : STATUS_OK;
	bool sends = job_of(side) == FRAMES_SEND;

	if (status == STATUS_OK && sends && side->host->nb_workers > FRAME_MAX_LANES)
		status = usage_error("at most %d lcores can send frames", FRAME_MAX_LANES);
	for (uint32_t i = 0; i < side->host->nb_workers && status == STATUS_OK; i++) {
		status = create_share(side, i, pool);
		if (status == STATUS_OK && sends)
			status = bring_home(side, side->lanes[i]->frames);
	}
	return status == STATUS_OK && !sends ? spread(side, side->lanes[0]->frames) : status;
}

static void
destroy_share(struct frame_lane *frames)
{
	if (frames->rule != NULL)
		rte_rdma_flow_destroy(frames->rule);
	if (frames->rss_qp != NULL)
		rte_rdma_rss_qp_destroy(frames->rss_qp);
	if (frames->table != NULL)
		rte_rdma_rss_table_destroy(frames->table);
	for (uint32_t i = 0; i < frames->nb_wqs; i++)
		rte_rdma_wq_destroy(frames->wqs[i]);
	if (frames->qp != NULL)
		rte_rdma_raw_qp_destroy(frames->qp);
	rte_pktmbuf_free_bulk(frames->unsent, frames->nb_unsent);
	rte_free(frames);
}

void
frames_destroy(struct side *side)
{
	for (unsigned int i = 0; i < RTE_DIM(side->lanes) && side->lanes[i] != NULL; i++)
		if (side->lanes[i]->frames != NULL)
			destroy_share(side->lanes[i]->frames);
}
