/* SPDX-License-Identifier: BSD-3-Clause */

/* CM messages to a worker that listens, connects, accepts, rejects and disconnects meanwhile. */

#include <rte_common.h>

#include "device.h"
#include "wire/cm_message.h"

#define PORT 1
#define NB_QPS 4U
#define DETH_SIZE 8U

enum step {
	MESSAGE, /* One that fits what has been said so far, and then has some bytes changed. */
	CONNECT,
	ANSWER,
	DISCONNECT,
	RESET,
	TIME,
	NB_STEPS,
};

/* The last QP is for datagrams. */
static struct rte_rdma_qp *qps[NB_QPS];
static struct roce_cm_message last_heard;
static uint32_t last_sender_id;

static void
hear(const struct roce_packet *packet)
{
	/* A changed header can reach a connected QP, which answers for itself. */
	REQUIRE((packet->opcode & ROCE_SERVICE_MASK) == ROCE_RC ||
		roce_cm_message_parse(packet->payload, packet->length, &last_heard) ==
			ROCE_CM_MESSAGE_OK);
}

static void
give_message(struct input *input, uint8_t detail)
{
	const struct roce_flow *flow = &device.flows[detail % 2];
	const uint16_t type = ROCE_CM_REQ + input_byte(input) % 9;
	const uint8_t numbers = input_byte(input);
	struct roce_cm_message message = {
		.transaction_id = last_heard.transaction_id,
		.type = type,
		.sender_id = numbers % 4 != 0 ? numbers % 4 : last_sender_id,
		.receiver_id = last_heard.sender_id,
		.service_id =
			(type >= ROCE_CM_SIDR_REQ ? ROCE_CM_SERVICE_UD : ROCE_CM_SERVICE_RC) + PORT,
		.qp_num = 2 + numbers / 4 % NB_QPS,
		.mtu = 256U << numbers / 16 % 5,
		.path = {.sender_gid = flow->source, .receiver_gid = flow->dest},
		.ip = {.source = flow->source, .dest = flow->dest},
	};
	const struct roce_packet packet = {.opcode = ROCE_UD | ROCE_SEND_ONLY,
					   .dest_qp_num = ROCE_GSI_QP_NUM,
					   .qkey = ROCE_GSI_QKEY,
					   .source_qp_num = ROCE_GSI_QP_NUM};
	uint8_t bytes[ROCE_BTH_SIZE + DETH_SIZE + ROCE_MAD_SIZE];

	last_sender_id = message.sender_id;
	message.reason = input_byte(input);
	roce_cm_message_write(&message, bytes + roce_packet_write(&packet, bytes));
	for (int left = detail / 2 % 8; left != 0; left--) {
		const size_t at = input_word(input) % sizeof(bytes);

		bytes[at] ^= input_byte(input);
	}
	device_give_payload(flow, bytes, detail < 40 ? sizeof(bytes) : input_byte(input));
}

/* A request that is passed over stays until its listener goes. */
static void
answer(struct rte_rdma_qp *qp, uint8_t how)
{
	const struct rte_rdma_qp_attr narrow = {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = 256};
	const struct rte_rdma_conn_conf conf = {.attr = how == 1 ? &narrow : NULL,
						.flags = RTE_RDMA_CONN_F_ASYNC};
	struct rte_rdma_conn_info info;
	struct rte_rdma_event event;

	do {
		if (rte_rdma_event_poll(device.worker, &event, 1) == 0)
			return;
	} while (event.type != RTE_RDMA_EVENT_CONNECT_REQUEST);
	REQUIRE(rte_rdma_conn_info_get(event.object, &info) == 0 && info.local_port == PORT);
	if (how != 3 && (how == 2 || rte_rdma_accept(event.object, qp, &conf) != 0))
		REQUIRE(rte_rdma_reject(event.object, info.private_data, 8) == 0);
}

static void
connect_to_peer(struct rte_rdma_qp *qp, const struct roce_flow *flow)
{
	const struct rte_rdma_qp_attr attr = {
		.mask = RTE_RDMA_QP_ATTR_PATH,
		.path = {.mac = {2, 0, 0, 0, 0, 2}, .flags = RTE_RDMA_PATH_F_MAC},
	};
	const struct rte_rdma_conn_conf conf = {
		.attr = &attr, .addr = flow->source, .port = PORT, .flags = RTE_RDMA_CONN_F_ASYNC};

	(void)rte_rdma_connect(qp, &conf);
}

static void
take_step(struct input *input)
{
	const uint8_t choice = input_byte(input);
	const uint8_t detail = choice / NB_STEPS;
	struct rte_rdma_qp *qp = qps[detail % NB_QPS];

	switch (choice % NB_STEPS) {
	case MESSAGE:
		give_message(input, detail);
		break;
	case CONNECT:
		connect_to_peer(qp, &device.flows[detail / NB_QPS % 2]);
		break;
	case ANSWER:
		answer(qp, detail / NB_QPS % 4);
		break;
	case DISCONNECT:
		(void)rte_rdma_disconnect(qp, RTE_RDMA_CONN_F_ASYNC);
		break;
	case RESET:
		REQUIRE(rte_rdma_qp_modify(qp, &(struct rte_rdma_qp_attr){
						       .state = detail / NB_QPS % 2 == 0 ?
									RTE_RDMA_QP_RESET :
									RTE_RDMA_QP_ERR}) == 0);
		break;
	default:
		device_pass_time(detail);
	}
	device_poll();
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	struct rte_rdma_listener *listeners[2];

	device.on_packet = hear;
	device_begin();
	last_heard = (struct roce_cm_message){0};
	last_sender_id = 0;
	for (uint32_t i = 0; i < RTE_DIM(listeners); i++)
		listeners[i] = rte_rdma_listen(
			device.worker, &(struct rte_rdma_listen_conf){.port = PORT,
								      .qp_type = i * RTE_RDMA_QP_UD,
								      .backlog = 2});
	for (uint32_t i = 0; i < NB_QPS; i++)
		qps[i] = rte_rdma_qp_create(
			device.worker,
			&(struct rte_rdma_qp_conf){.send_cq = device.cq,
						   .type = i == NB_QPS - 1 ? RTE_RDMA_QP_UD :
									     RTE_RDMA_QP_RC,
						   .send_depth = 1,
						   .recv_depth = 1,
						   .qp_num = 2 + i});
	while (input.left != 0)
		take_step(&input);
	for (uint32_t i = 0; i < NB_QPS; i++)
		REQUIRE(rte_rdma_qp_destroy(qps[i]) == 0);
	for (uint32_t i = 0; i < RTE_DIM(listeners); i++)
		REQUIRE(rte_rdma_listener_destroy(listeners[i]) == 0);
	device_end();
	return 0;
}
