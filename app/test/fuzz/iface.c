/* SPDX-License-Identifier: BSD-3-Clause */

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_bus_vdev.h>

#include "iface.h"
#include "link/shm/shm.h"
#include "wire/cm_message.h"

#define SKIPPED 77
#define PORT 1
#define FIRST_QP_NUM 2U
#define NB_QPS 3U /* By type. */
#define ABSENT_QP_NUM (1U << ROCE_BLOCK_QP_BITS)
#define NB_RECEIVES 8U
#define MTU 256U
#define REGION_SIZE 1000U
#define GUARDED 0xa5
#define MOST_POLLS 20

/* Peers know region N as address 0 with key (N + 1) << 8. */
enum region {
	OPEN,
	READ_ONLY,
	NB_REGIONS,
};

struct roce_worker *iface_worker;

static struct rte_rdma_worker *worker;
static struct rte_rdma_cq *cq;
static struct rte_rdma_mr *regions[NB_REGIONS];
static struct rte_rdma_listener *listener;
static struct rte_rdma_qp *qps[NB_QPS];
static uint32_t next_psns[NB_QPS];

static void
enter_namespace(void)
{
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int fd;

	if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
		perror("cannot make a network namespace");
		exit(SKIPPED);
	}
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	REQUIRE(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 && close(fd) == 0);
}

/* The regions are on libc's heap, where ASan guards them. */
static void
plug(const char *arguments)
{
	static void *memories[NB_REGIONS];
	int16_t id;

	enter_namespace();
	fuzz_eal_start();
	REQUIRE(rte_vdev_init("rdma_roce0", arguments) == 0);
	id = (int16_t)rte_rdma_get_dev_id_by_name("rdma_roce0");
	worker = rte_rdma_worker_create(id, NULL);
	cq = rte_rdma_cq_create(worker, NULL);
	REQUIRE(cq != NULL);
	iface_worker = roce_worker_of(worker);
	for (uint32_t i = 0; i < NB_REGIONS; i++) {
		const struct rte_rdma_mr_conf conf = {
			.addr = memories[i] = malloc(REGION_SIZE),
			.length = REGION_SIZE,
			.access = i == OPEN ? RTE_RDMA_ACCESS_READ_WRITE |
						      RTE_RDMA_ACCESS_REMOTE_ATOMIC :
					      RTE_RDMA_ACCESS_REMOTE_READ,
			.rkey = (i + 1) << 8,
			.flags = RTE_RDMA_MR_F_REMOTE_ADDR,
		};

		memset(conf.addr, GUARDED, REGION_SIZE);
		regions[i] = rte_rdma_mr_create(rte_rdma_pd_default(id), &conf);
		REQUIRE(regions[i] != NULL);
	}
}

static void
add_qp(uint32_t type)
{
	const struct rte_rdma_qp_conf conf = {.send_cq = cq,
					      .type = type,
					      .send_depth = 1,
					      .recv_depth = NB_RECEIVES,
					      .qp_num = FIRST_QP_NUM + type};
	const struct rte_rdma_recv_wr wr = {.addr = rte_rdma_mr_addr(regions[OPEN]),
					    .length = REGION_SIZE,
					    .lkey = rte_rdma_mr_lkey(regions[OPEN])};
	struct rte_rdma_endpoint peer = {.qp_num = ABSENT_QP_NUM, .mtu = MTU};

	next_psns[type] = 0;
	qps[type] = rte_rdma_qp_create(worker, &conf);
	REQUIRE(rte_rdma_addr_parse("127.0.0.1", &peer.addr) == 0);
	REQUIRE(rte_rdma_qp_establish(qps[type], type != RTE_RDMA_QP_UD ? &peer : NULL, NULL) == 0);
	for (uint32_t i = 0; i < NB_RECEIVES; i++)
		REQUIRE(rte_rdma_post_recv(qps[type], &wr, 1) == 1);
}

void
iface_begin(const char *arguments)
{
	if (worker == NULL)
		plug(arguments);
	REQUIRE(rte_rdma_worker_acquire(worker) == 0);
	listener = rte_rdma_listen(worker, &(struct rte_rdma_listen_conf){.port = PORT});
	REQUIRE(listener != NULL);
	for (uint32_t type = 0; type < NB_QPS; type++)
		add_qp(type);
	iface_poll();
}

/* It does not wait for the porter's thread, nor for its notices. */
static int
poll_once(void)
{
	struct roce_shm *shm = roce_shm_of(iface_worker->station.links[ROCE_LINK_SHM]);
	struct roce_porter *porter = &shm->member->porter;
	int work = 0;

	pthread_mutex_lock(&porter->lock);
	while (roce_errands_run_one(porter->list))
		work++;
	pthread_mutex_unlock(&porter->lock);
	return work + rte_rdma_worker_poll(worker);
}

void
iface_poll(void)
{
	for (int left = MOST_POLLS; left != 0 && poll_once() != 0;)
		left--;
}

void
iface_end(void)
{
	const uint8_t *guarded = rte_rdma_mr_addr(regions[READ_ONLY]);
	struct rte_rdma_completion completion;
	uint32_t count = 0;

	iface_poll();
	REQUIRE(rte_rdma_listener_destroy(listener) == 0);
	for (uint32_t i = 0; i < NB_QPS; i++)
		REQUIRE(rte_rdma_qp_destroy(qps[i]) == 0);
	for (int left = 100 * MOST_POLLS; poll_once() != 0;)
		REQUIRE(--left != 0);
	for (; rte_rdma_cq_poll(cq, &completion, 1) == 1; count++)
		REQUIRE(completion.length <= REGION_SIZE);
	REQUIRE(count == NB_QPS * NB_RECEIVES);
	for (uint32_t i = 0; i < REGION_SIZE; i++)
		REQUIRE(guarded[i] == GUARDED);
	REQUIRE(rte_rdma_worker_release(worker) == 0);
	REQUIRE(rte_mempool_full(iface_worker->dev->host.pool));
}

static uint32_t
write_cm_message(struct input *input, uint8_t *bytes)
{
	const uint8_t numbers = input_byte(input);
	struct roce_cm_message message = {
		.type = ROCE_CM_REQ + input_byte(input) % 9,
		.sender_id = numbers,
		.receiver_id = numbers % 3 * (1U << (ROCE_BLOCK_ID_BITS - 1)),
		.qp_num = ABSENT_QP_NUM,
		.mtu = MTU,
	};
	struct roce_packet packet;

	message.service_id =
		(message.type >= ROCE_CM_SIDR_REQ ? ROCE_CM_SERVICE_UD : ROCE_CM_SERVICE_RC) +
		PORT + numbers % 2;
	REQUIRE(rte_rdma_addr_parse("127.0.0.1", &message.ip.dest) == 0);
	message.ip.source = message.path.sender_gid = message.path.receiver_gid = message.ip.dest;
	message.ip.source.bytes[sizeof(message.ip.source) - 1] += numbers / 128;
	packet = roce_cm_packet(&message, bytes + ROCE_MAD_OFFSET);
	return roce_packet_write(&packet, bytes) + ROCE_MAD_SIZE;
}

/* Its opcode, keys and PSN suit its QP. */
static uint32_t
write_request(struct input *input, uint32_t type, uint8_t *bytes)
{
	static const uint8_t services[NB_QPS] = {ROCE_RC, ROCE_UC, ROCE_UD};
	const uint8_t choice = input_byte(input);
	const uint32_t length = choice % 2 == 0 ? MTU : input_byte(input) & ~3U;
	const struct roce_packet packet = {
		.opcode = services[type] | (type == RTE_RDMA_QP_UD ? ROCE_SEND_ONLY : choice / 11),
		.dest_qp_num = FIRST_QP_NUM + type,
		.psn = next_psns[type]++,
		.qkey = 0x01234567,
	};
	uint32_t offset;

	if (roce_opcodes[packet.opcode].header_length == 0)
		return ROCE_BTH_SIZE;
	offset = roce_packet_write(&packet, bytes);
	if (offset >= ROCE_BTH_SIZE + 16) {
		roce_put32(bytes + ROCE_BTH_SIZE + 4, input_byte(input) * 4);
		roce_put32(bytes + ROCE_BTH_SIZE + 8, (input_byte(input) % NB_REGIONS + 1) << 8);
		roce_put32(bytes + ROCE_BTH_SIZE + 12, length);
	}
	return offset + length;
}

uint32_t
iface_read_packet(struct input *input, uint8_t *packet)
{
	const uint8_t choice = input_byte(input);
	uint32_t length;

	memset(packet, 0, IFACE_MAX_PACKET);
	length = choice % 4 < NB_QPS ? write_request(input, choice % 4, packet) :
				       write_cm_message(input, packet);
	if (choice / 4 % 8 == 0)
		length = input_word(input) % IFACE_MAX_PACKET;
	for (int left = choice / 32 - 4; left > 0; left--) {
		const uint8_t at = input_byte(input);

		packet[at < 128 ? at % 32 : at - 96] ^= input_byte(input);
	}
	return length;
}

void
iface_prefix(struct roce_prefix *prefix, bool is_ipv6, uint16_t udp_source_port)
{
	struct roce_flow flow = {.udp_source_port = udp_source_port, .hop_limit = 64};

	REQUIRE(rte_rdma_addr_parse(is_ipv6 ? "::1" : "127.0.0.1", &flow.source) == 0);
	flow.dest = flow.source;
	roce_prefix_init(prefix, &flow);
}

/* A length that no packet can have gets no ICRC, and headers for the shortest. */
uint32_t
iface_wrap(const struct roce_prefix *prefix, uint16_t id, const uint8_t *packet, uint32_t length,
	   uint8_t *frame)
{
	const bool is_possible = roce_packet_length_ok(length + ROCE_ICRC_SIZE);
	const uint32_t icrc =
		roce_frame_wrap(prefix, id, packet, is_possible ? length : ROCE_BTH_SIZE,
				iface_worker->dev->host.icrc, frame);

	memcpy(frame + prefix->bth_offset, packet, length);
	roce_icrc_store(frame + prefix->bth_offset + length, icrc);
	return prefix->bth_offset + length + (is_possible ? ROCE_ICRC_SIZE : 0);
}
