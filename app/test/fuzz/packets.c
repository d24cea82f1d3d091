/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Frames into live QPs of every kind, between requests of their own. Memory that no key lets the
 * peer change must not change, and each request must come back once.
 */

#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "device.h"
#include "engine/qp.h"

#define FIRST_QP_NUM 2U
#define NB_QPS 6U
#define REGION_SIZE 20000U /* Over a part of a read. */
#define GUARDED 0xa5
#define MTU 256U

enum region {
	OPEN,
	LISTED, /* Two pieces. */
	READ_ONLY,
	FOREIGN, /* Of another domain. */
	LOCAL,
	NB_REGIONS,
};

enum step {
	PACKET,
	PACKET_AGAIN, /* With the next PSN, as in a row. */
	FRAME,
	POLL,
	REQUEST,
	RECEIVE,
	TIME,
	COMPLETIONS, /* With a high detail, after a report or an offer. */
	NB_STEPS,
};

static struct rte_rdma_mr *regions[NB_REGIONS];
static void *memories[NB_REGIONS], *short_piece; /* On libc's heap, where ASan guards them. */
static struct rte_mempool *pool;

static struct run {
	struct rte_rdma_qp *qps[NB_QPS];
	struct rte_rdma_srq *srq;
	struct rte_rdma_mw *window;
	struct rte_rdma_ah *ah;
	uint64_t nb_posted;
	uint8_t packet[DEVICE_MAX_FRAME];
	size_t length;
} run;

/* Peers know region N as address 0 with key (N + 1) << 8. */
static void
make_regions(void)
{
	const uint32_t all =
		RTE_RDMA_ACCESS_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC | RTE_RDMA_ACCESS_BIND;

	short_piece = malloc(100);
	for (uint32_t i = 0; i < NB_REGIONS; i++) {
		struct rte_rdma_mr_conf conf = {
			.addr = memories[i] = malloc(REGION_SIZE),
			.length = REGION_SIZE,
			.access = i == READ_ONLY ? RTE_RDMA_ACCESS_REMOTE_READ :
				  i == LOCAL	 ? RTE_RDMA_ACCESS_LOCAL_WRITE :
						   all,
			.rkey = (i + 1) << 8,
			.flags = i != LOCAL ? RTE_RDMA_MR_F_REMOTE_ADDR : 0,
		};
		const struct rte_rdma_range pieces[] = {{short_piece, 100},
							{conf.addr, REGION_SIZE}};

		memset(conf.addr, GUARDED, REGION_SIZE);
		if (i == LISTED)
			conf = (struct rte_rdma_mr_conf){
				NULL, 0,	 all & ~RTE_RDMA_ACCESS_BIND, conf.rkey, 0, pieces,
				2,    conf.flags};
		regions[i] = rte_rdma_mr_create(
			i == FOREIGN ? rte_rdma_pd_create(device.id, NULL) : device.pd, &conf);
		REQUIRE(regions[i] != NULL);
	}
	pool = rte_pktmbuf_pool_create("receives", 7, 0, 0, RTE_PKTMBUF_HEADROOM + 200, 0);
	REQUIRE(pool != NULL);
}

/* The odd ones have an IPv6 peer. All PSNs start at 0. */
static void
make_queues(void)
{
	static const uint8_t types[NB_QPS] = {[3] = RTE_RDMA_QP_UC, [4] = RTE_RDMA_QP_UD};

	run.srq = rte_rdma_srq_create(
		device.worker, &(struct rte_rdma_srq_conf){.flush_cq = device.cq, .depth = 4});
	run.window = rte_rdma_mw_create(device.pd,
					&(struct rte_rdma_mw_conf){.type = RTE_RDMA_MW_TYPE_2});
	for (uint32_t i = 0; i < NB_QPS; i++) {
		const struct rte_rdma_qp_conf conf = {
			.send_cq = device.cq,
			.srq = i == 1 ? run.srq : NULL,
			.recv_pool = i == 2 ? pool : NULL,
			.type = types[i],
			.flags = RTE_RDMA_QP_F_SIGNAL_ALL | (i == 5 ? RTE_RDMA_QP_F_LAZY_ACK : 0),
			.send_depth = 8,
			.recv_depth = 8,
			.qp_num = FIRST_QP_NUM + i,
			.max_rd_atomic = 4,
		};
		struct rte_rdma_qp_attr attr = {
			.mask = RTE_RDMA_QP_ATTR_SEND_PSN,
			.path = {.dest = device.flows[i % 2].source,
				 .mac = {2, 0, 0, 0, 0, 2},
				 .flags = RTE_RDMA_PATH_F_MAC},
			.dest_qp_num = FIRST_QP_NUM,
			.mtu = MTU,
		};

		if (conf.type == RTE_RDMA_QP_UD)
			run.ah = rte_rdma_ah_create(device.pd, &attr.path);
		else
			attr.mask |= RTE_RDMA_QP_ATTR_PATH | RTE_RDMA_QP_ATTR_DEST_QP_NUM |
				     RTE_RDMA_QP_ATTR_RECV_PSN | RTE_RDMA_QP_ATTR_MTU;
		run.qps[i] = rte_rdma_qp_create(device.worker, &conf);
		REQUIRE(rte_rdma_qp_establish(run.qps[i], NULL, &attr) == 0);
	}
}

static void
give_packet(bool is_marked)
{
	struct roce_flow flow = device.flows[run.packet[7] % 2];

	flow.traffic_class = is_marked ? ROCE_ECN_CONGESTED : 0;
	device_give_payload(&flow, run.packet, run.length);
}

/* The input has the headers and a payload's length. Its P_Key and QP number are made to fit. */
static void
read_packet(struct input *input)
{
	const uint8_t opcode = input_byte(input);
	const size_t headers =
		RTE_MAX((size_t)roce_opcodes[opcode].header_length, (size_t)ROCE_BTH_SIZE);

	run.length = headers + input_word(input) % (2 * MTU + 8);
	memset(run.packet, opcode, run.length);
	input_bytes(input, run.packet + 1, headers - 1);
	if (opcode == ROCE_REPORT)
		input_bytes(input, run.packet + headers, RTE_MIN(run.length - headers, (size_t)4));
	roce_put16(run.packet + 2, ROCE_DEFAULT_PKEY);
	roce_put32(run.packet + 4, FIRST_QP_NUM + run.packet[7] % NB_QPS);
	/* The one key that is not the same in each run. */
	if (headers >= ROCE_BTH_SIZE + 4 && roce_get32(run.packet + headers - 4) == 1)
		roce_put32(run.packet + headers - 4, rte_rdma_mw_rkey(run.window));
	if (headers >= ROCE_BTH_SIZE + 12 && roce_get32(run.packet + ROCE_BTH_SIZE + 8) == 1)
		roce_put32(run.packet + ROCE_BTH_SIZE + 8, rte_rdma_mw_rkey(run.window));
}

/* Chance would never find its address. */
static void
give_offer(uint8_t index)
{
	const struct roce_packet offer = {
		.opcode = ROCE_WRITE_ONLY,
		.dest_qp_num = FIRST_QP_NUM + index,
		.psn = ROCE_24_BITS,
		.va = ROCE_OFFER_ADDRESS,
	};

	run.length = roce_packet_write(&offer, run.packet);
	give_packet(false);
}

/* Of packets that are under way. The QP takes reports only once a NAK has made it offer to. */
static void
give_report(struct input *input, uint8_t index)
{
	const struct roce_requester *requester =
		&roce_dev_qp_of(run.qps[index])->transport.requester;
	const uint8_t choice = input_byte(input);
	const struct roce_packet report = {
		.opcode = requester->has_offered ? ROCE_REPORT : ROCE_ACKNOWLEDGE,
		.dest_qp_num = FIRST_QP_NUM + index,
		.psn = requester->acked_seq + choice % 4,
		.solicited = choice >= 0xc0,
		.syndrome = ROCE_NAK_SEQUENCE,
	};

	run.length = roce_packet_write(&report, run.packet);
	if (report.opcode == ROCE_REPORT) {
		input_bytes(input, run.packet + run.length, sizeof(uint32_t));
		run.length += sizeof(uint32_t);
	}
	give_packet(false);
	device_poll();
}

static void
give_frame(struct input *input)
{
	const size_t length = input_byte(input);
	uint8_t frame[UINT8_MAX];

	input_bytes(input, frame, length);
	device_mend_frame(frame, length);
	device_give_frame(frame, length);
}

/* Each ends with the region, so that a byte too many is out of bounds. */
static struct rte_rdma_sge
read_buffer(struct input *input)
{
	const uint32_t length = input_word(input) % REGION_SIZE;

	return (struct rte_rdma_sge){RTE_PTR_ADD(memories[LOCAL], REGION_SIZE - length), length,
				     rte_rdma_mr_lkey(regions[LOCAL])};
}

static void
post_request(struct input *input, uint8_t index)
{
	const struct rte_rdma_sge buffer = read_buffer(input);
	const struct rte_rdma_bind bind = {
		.mw = run.window,
		.mr = regions[OPEN],
		.length = buffer.length,
		.access = RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ,
		.rkey = rte_rdma_rkey_next(rte_rdma_mw_rkey(run.window)),
		.flags = RTE_RDMA_BIND_F_ZERO_BASED,
	};
	struct rte_rdma_send_wr wr = {
		.addr = buffer.addr, .length = buffer.length, .lkey = buffer.lkey};

	wr.opcode = input_byte(input);
	wr.flags = input_byte(input) & ~RTE_RDMA_WR_F_MBUF;
	if (wr.opcode == RTE_RDMA_OP_BIND)
		wr = (struct rte_rdma_send_wr){.opcode = wr.opcode, .bind = &bind};
	if (index == 4) {
		wr.ah = run.ah;
		wr.remote_qp_num = FIRST_QP_NUM;
	}
	run.nb_posted += rte_rdma_post_send(run.qps[index], &wr, 1);
}

static void
post_receive(struct input *input, uint8_t index)
{
	static void *plain;
	const struct rte_rdma_sge buffer = read_buffer(input);
	struct rte_rdma_recv_wr wr = {
		.addr = buffer.addr, .length = buffer.length, .lkey = buffer.lkey};

	/* Only DPDK's memory takes the straight path. */
	if (plain == NULL)
		plain = rte_malloc(NULL, MTU, 0);
	if (wr.length == MTU)
		wr = (struct rte_rdma_recv_wr){.addr = plain, .length = MTU};
	run.nb_posted += index == 1 ? rte_rdma_srq_queue(run.srq, &wr, 1) :
				      rte_rdma_post_recv(run.qps[index], &wr, 1);
	rte_rdma_srq_submit(run.srq);
}

static void
take_completions(void)
{
	struct rte_rdma_completion completion;

	while (rte_rdma_cq_poll(device.cq, &completion, 1) == 1) {
		const bool was_posted = completion.opcode < RTE_RDMA_OP_RECV ||
					completion.qp_num != FIRST_QP_NUM + 2;

		REQUIRE(run.nb_posted >= was_posted);
		run.nb_posted -= was_posted;
		rte_pktmbuf_free(completion.mbuf);
	}
}

static void
take_step(struct input *input)
{
	const uint8_t choice = input_byte(input);
	const uint8_t detail = choice / NB_STEPS;

	switch (choice % NB_STEPS) {
	case PACKET:
		read_packet(input);
		give_packet(detail == 1);
		break;
	case PACKET_AGAIN:
		for (uint8_t i = 0; i <= detail; i++) {
			roce_put32(run.packet + ROCE_BTH_PSN_OFFSET,
				   roce_get32(run.packet + ROCE_BTH_PSN_OFFSET) + 1);
			give_packet(false);
		}
		break;
	case FRAME:
		give_frame(input);
		break;
	case POLL:
		device_poll();
		break;
	case REQUEST:
		post_request(input, detail % NB_QPS);
		break;
	case RECEIVE:
		post_receive(input, detail % NB_QPS);
		break;
	case TIME:
		device_pass_time(detail);
		break;
	default:
		if (detail >= 24)
			give_offer(detail % NB_QPS);
		else if (detail >= 8)
			give_report(input, detail % NB_QPS);
		take_completions();
	}
}

static bool
is_unchanged(enum region region)
{
	const uint8_t *bytes = memories[region];

	return bytes[0] == GUARDED && memcmp(bytes, bytes + 1, REGION_SIZE - 1) == 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	device_begin();
	if (pool == NULL)
		make_regions();
	run = (struct run){0};
	make_queues();
	while (input.left != 0)
		take_step(&input);
	device_poll();
	for (uint32_t i = 0; i < NB_QPS; i++)
		REQUIRE(rte_rdma_qp_destroy(run.qps[i]) == 0);
	REQUIRE(rte_rdma_mw_destroy(run.window) == 0 && rte_rdma_ah_destroy(run.ah) == 0 &&
		rte_rdma_srq_destroy(run.srq) == 0);
	take_completions();
	REQUIRE(run.nb_posted == 0 && rte_mempool_full(pool));
	REQUIRE(roce_worker_of(device.worker)->env.stash.nb_taken == 0);
	REQUIRE(is_unchanged(READ_ONLY) && is_unchanged(FOREIGN));
	device_end();
	return 0;
}
