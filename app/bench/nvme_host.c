/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An NVMe over Fabrics host that keeps random 4 KiB reads in flight on one queue, and prints their
 * rate. Each 4 KiB of the disk must start with its own number, which every read checks.
 * usage: dpdk-bench-rdma-nvme-host [EAL options] -- ADDRESS SECONDS [hang|flush|flood]
 * The last word is for tests. It promises Keep Alives and sends none; flushes in place of reading;
 * or fills a worker's slots from an I/O queue that has had no Connect and takes no responses.
 */

#include <inttypes.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_random.h>

#include "common.h"
#include "nvme-target/target.h"

enum {
	DEPTH = 64,
	READ_SIZE = 4096,
	BLOCKS_PER_READ = READ_SIZE >> BLOCK_SHIFT,
	PATIENCE_MS = 60000,
	KEEP_ALIVE_MS = 1000,
	FLOOD_SIZE = 256,
};

struct memory {
	union {
		struct nvme_connect_data connect;
		struct nvme_namespace_identity identity;
		rte_le64_t number;
	} buffers[DEPTH];
	struct nvme_response responses[2][DEPTH];
};

static struct rte_rdma_worker *worker;
static struct rte_rdma_cq *cq;
static struct rte_rdma_mr *mr;
static struct memory *memory;
static uint64_t wanted[DEPTH];
static bool flushes;
static const char *habit = "";

static bool
has_habit(const char *name)
{
	return strcmp(habit, name) == 0;
}

static void
await_in(struct rte_rdma_qp *qp, struct nvme_response *response)
{
	const struct rte_rdma_recv_wr wr = {
		.user = response - &memory->responses[0][0],
		.addr = response,
		.length = sizeof(*response),
	};

	check(rte_rdma_post_recv(qp, &wr, 1) == 1 ? 0 : -rte_errno, "post a receive");
}

/* The command's ID is the index of its buffer. */
static void
submit(struct rte_rdma_qp *qp, struct nvme_command command, uint16_t id, uint32_t length)
{
	const struct rte_rdma_send_wr wr = {
		.addr = &command, .length = sizeof(command), .flags = RTE_RDMA_WR_F_INLINE};

	command.id = rte_cpu_to_le_16(id);
	command.sgl_addr = rte_cpu_to_le_64((uintptr_t)&memory->buffers[id]);
	command.sgl =
		rte_cpu_to_le_64((uint64_t)NVME_SGL_KEYED << NVME_SGL_TYPE_SHIFT |
				 (uint64_t)rte_rdma_mr_rkey(mr) << NVME_SGL_KEY_SHIFT | length);
	check(rte_rdma_post_send(qp, &wr, 1) == 1 ? 0 : -rte_errno, "post a command");
}

/* Take up to `room` responses, at least one. Returns how many. */
static int
collect(struct rte_rdma_qp *qp, struct nvme_response *responses, uint16_t room)
{
	struct rte_rdma_completion done[DEPTH];
	struct rte_rdma_event event;
	int count;

	while ((count = rte_rdma_cq_wait(cq, done, room, PATIENCE_MS)) == 0 || count == -EINTR)
		rte_rdma_event_poll(worker, &event, 1);
	check(count, "get a response");
	for (int i = 0; i < count; i++) {
		struct nvme_response *response =
			&memory->responses[done[i].user / DEPTH][done[i].user % DEPTH];

		if (done[i].status != RTE_RDMA_SUCCESS)
			rte_exit(EXIT_FAILURE, "lost the target: %s\n",
				 rte_rdma_status_name(done[i].status));
		if (response->status != 0)
			rte_exit(EXIT_FAILURE, "a command failed with status %#x\n",
				 rte_le_to_cpu_16(response->status) >> 1);
		responses[i] = *response;
		await_in(qp, response);
	}
	return count;
}

static uint64_t
perform(struct rte_rdma_qp *qp, struct nvme_command command, uint32_t length)
{
	struct nvme_response response = {0};

	submit(qp, command, 0, length);
	collect(qp, &response, 1);
	return rte_le_to_cpu_64(response.result);
}

static __rte_noreturn void
flood(struct rte_rdma_qp *qp)
{
	struct rte_rdma_event event = {0};

	for (unsigned int i = 0; i < FLOOD_SIZE; i++)
		submit(qp, (struct nvme_command){0}, 0, 0);
	fprintf(stderr, "flooding\n");
	while (event.type != RTE_RDMA_EVENT_DISCONNECTED) {
		check(rte_rdma_worker_wait(worker, PATIENCE_MS), "wait for the target");
		rte_rdma_event_poll(worker, &event, 1);
	}
	rte_exit(EXIT_FAILURE, "the target has disconnected\n");
}

/* Connecting the admin queue sets *controller_id. */
static struct rte_rdma_qp *
connect_queue(struct rte_rdma_conn_conf target, uint16_t id, uint16_t *controller_id)
{
	const struct nvme_rdma_request request = {
		.qid = rte_cpu_to_le_16(id),
		.hrqsize = RTE_LE16(DEPTH + 1),
		.hsqsize = RTE_LE16(DEPTH),
	};
	const struct nvme_command connect = {
		.opcode = NVME_FABRICS,
		.fctype = NVME_CONNECT,
		.cdw10 = rte_cpu_to_le_32((uint32_t)id << 16),
		.cdw11 = RTE_LE32(DEPTH),
		.cdw12 = rte_cpu_to_le_32(id == 0 && has_habit("hang") ? KEEP_ALIVE_MS : 0),
	};
	struct rte_rdma_qp *qp = need(
		rte_rdma_qp_create(worker, &(struct rte_rdma_qp_conf){.send_cq = cq}), "make a QP");

	target.private_data = &request;
	target.private_data_len = sizeof(request);
	check(rte_rdma_connect(qp, &target), "connect");
	if (id != 0 && has_habit("flood"))
		flood(qp);
	for (unsigned int i = 0; i < DEPTH; i++)
		await_in(qp, &memory->responses[id][i]);
	memory->buffers[0].connect = (struct nvme_connect_data){
		.cntlid = rte_cpu_to_le_16(*controller_id),
		.subnqn = DEFAULT_NQN,
		.hostnqn = DEFAULT_NQN "-host",
	};
	*controller_id = (uint16_t)perform(qp, connect, sizeof(struct nvme_connect_data));
	return qp;
}

static void
start_read(struct rte_rdma_qp *qp, uint16_t id, uint64_t nb_places)
{
	const uint64_t first = rte_rand_max(nb_places) * BLOCKS_PER_READ;
	const struct nvme_command read = {
		.opcode = flushes ? NVME_FLUSH : NVME_READ,
		.nsid = RTE_LE32(NSID),
		.cdw10 = rte_cpu_to_le_32((uint32_t)first),
		.cdw11 = rte_cpu_to_le_32(first >> 32),
		.cdw12 = RTE_LE32(BLOCKS_PER_READ - 1),
	};

	wanted[id] = first / BLOCKS_PER_READ;
	submit(qp, read, id, READ_SIZE);
}

static void
measure(struct rte_rdma_qp *qp, uint64_t nb_places, double seconds)
{
	const double hz = (double)rte_get_timer_hz();
	const uint64_t start = rte_get_timer_cycles();
	uint64_t nb_started = 0, nb_done = 0;
	double elapsed = 0;

	while (nb_started < DEPTH)
		start_read(qp, nb_started++, nb_places);
	while (nb_done != nb_started) {
		struct nvme_response responses[DEPTH];
		const int count = collect(qp, responses, DEPTH);

		elapsed = (double)(rte_get_timer_cycles() - start) / hz;
		for (int i = 0; i < count; i++, nb_done++) {
			const uint16_t id = rte_le_to_cpu_16(responses[i].id) % DEPTH;

			if (!flushes && rte_le_to_cpu_64(memory->buffers[id].number) != wanted[id])
				rte_exit(EXIT_FAILURE, "place %" PRIu64 " has other data\n",
					 wanted[id]);
			if (elapsed < seconds && interrupted == 0) {
				start_read(qp, id, nb_places);
				nb_started++;
			}
		}
	}
	printf("{\"reads\": %" PRIu64 ", \"mmsg_per_s\": %.4f}\n", nb_done,
	       (double)nb_done / elapsed / 1e6);
}

int
main(int argc, char **argv)
{
	const struct rte_rdma_mr_conf conf = {.length = sizeof(*memory),
					      .access = RTE_RDMA_ACCESS_READ_WRITE};
	const struct nvme_command enable = {.opcode = NVME_FABRICS,
					    .fctype = NVME_PROPERTY_SET,
					    .cdw11 = RTE_LE32(NVME_CC),
					    .cdw12 = RTE_LE32(NVME_CC_ENABLE)};
	const struct nvme_command identify = {.opcode = NVME_IDENTIFY, .nsid = RTE_LE32(NSID)};
	struct rte_rdma_conn_conf target = {.port = NVME_PORT, .timeout_ms = PATIENCE_MS};
	uint16_t controller_id = NVME_ANY_CONTROLLER;
	struct rte_rdma_qp *admin, *io;
	uint64_t nb_places;
	int16_t dev_id;

	start_example(&argc, &argv);
	if (argc < 3 || rte_rdma_addr_parse(argv[1], &target.addr) != 0)
		rte_exit(EXIT_USAGE, "expected the target's address, and a number of seconds\n");
	if (argc > 3)
		habit = argv[3];
	flushes = has_habit("flush");
	dev_id = first_device();
	worker = need(rte_rdma_worker_create(dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(worker), "hold the worker");
	cq = need(rte_rdma_cq_create(worker, NULL), "make a CQ");
	mr = need(rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &conf), "make buffers");
	memory = rte_rdma_mr_addr(mr);
	admin = connect_queue(target, 0, &controller_id);
	perform(admin, enable, 0);
	perform(admin, identify, sizeof(struct nvme_namespace_identity));
	nb_places = rte_le_to_cpu_64(memory->buffers[0].identity.nsze) / BLOCKS_PER_READ;
	fprintf(stderr, "identified\n");
	io = connect_queue(target, 1, &controller_id);
	fprintf(stderr, "reading\n");
	measure(io, nb_places, strtod(argv[2], NULL));
	rte_rdma_disconnect(io, 0);
	rte_rdma_disconnect(admin, 0);
	rte_rdma_close(dev_id);
	rte_eal_cleanup();
	return EXIT_SUCCESS;
}
