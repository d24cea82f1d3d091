/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One end of RC transfers of 64 KiB messages, with default attributes, asleep while it is idle.
 *
 *   dpdk-bench-rdma-end [EAL options] -- write|read|target DEPTH [bystander]
 *
 * It prints a line of JSON when it is ready, and for each command on its standard input:
 *
 *   connect ADDRESS   one more QP, through the CM
 *   make, join CARD   the same by hand: make a QP and print its card, then take the peer's
 *   start, stop       keep DEPTH requests posted on each QP, or post no more
 *   pause MS          the bystander, a second worker with no QPs, goes unpolled for so long
 *   report            the bytes that have come from each peer, and the counters
 *
 * Completions would measure many slow QPs too coarsely. So each KiB of a message starts with a
 * stamp, and a report counts the stamps that have arrived.
 */

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>

#include "../check.h"
#include "clock.h"
#include "report.h"

#define PORT 7471
#define MESSAGE_KIB 64U
#define MAX_FLOWS 1024U
#define BURST 32U
#define NOT_READ_YET UINT32_MAX
#define COMMAND_CHECK_NS 2000000U
#define BYSTANDER_GAP_US 100U

struct kib {
	uint32_t stamp; /* Of a write: how often this place has been written. */
	uint8_t rest[1020];
};

struct place {
	uint64_t addr;
	uint32_t rkey;
};

struct card {
	struct rte_rdma_endpoint endpoint;
	struct place place;
};

struct flow {
	struct rte_rdma_qp *qp;
	struct kib *memory; /* A message for each request in flight. */
	struct place ours, theirs;
	struct rte_rdma_addr peer;
	uint64_t nb_posted, nb_done;
	bool has_failed;
};

static struct {
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	bool reads;
	bool is_posting;
	uint32_t depth;
	uint32_t pause_ms; /* Atomic. */
	uint32_t nb_flows;
	struct flow flows[MAX_FLOWS];
} end;

static struct flow *
make_flow(void)
{
	struct flow *flow = &end.flows[end.nb_flows++];
	const struct rte_rdma_qp_conf qp_conf = {
		.user = flow, .send_cq = end.cq, .flags = RTE_RDMA_QP_F_SIGNAL_ALL};
	const struct rte_rdma_mr_conf mr_conf = {
		.length = sizeof(struct kib) * MESSAGE_KIB * end.depth,
		.access = RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_WRITE |
			  RTE_RDMA_ACCESS_REMOTE_READ};
	struct rte_rdma_mr *mr = rte_rdma_mr_alloc(rte_rdma_pd_default(0), &mr_conf);

	check(end.nb_flows <= MAX_FLOWS && mr != NULL, "have so many QPs");
	flow->qp = rte_rdma_qp_create(end.worker, &qp_conf);
	check(flow->qp != NULL, "make a QP");
	flow->memory = rte_rdma_mr_addr(mr);
	flow->ours = (struct place){rte_rdma_mr_remote_addr(mr), rte_rdma_mr_rkey(mr)};
	return flow;
}

static void
learn_peer(struct flow *flow, struct rte_rdma_conn *conn)
{
	struct rte_rdma_conn_info info;

	check(rte_rdma_conn_info_get(conn, &info) == 0, "describe a connection");
	flow->peer = info.peer_addr;
	memcpy(&flow->theirs, info.private_data, sizeof(flow->theirs));
}

static void
connect_to(const char *address)
{
	struct rte_rdma_conn_conf conf = {.port = PORT};
	struct flow *flow = make_flow();

	check(rte_rdma_addr_parse(address, &conf.addr) == 0 &&
		      rte_rdma_connect(flow->qp, &conf) == 0,
	      "connect");
	learn_peer(flow, rte_rdma_qp_conn(flow->qp));
}

static void
accept_request(struct rte_rdma_conn *request)
{
	struct flow *flow = make_flow();
	const struct rte_rdma_conn_conf conf = {.private_data = &flow->ours,
						.private_data_len = sizeof(flow->ours),
						.flags = RTE_RDMA_CONN_F_ASYNC};

	learn_peer(flow, request);
	check(rte_rdma_accept(request, flow->qp, &conf) == 0, "accept");
}

static void
print_new_card(void)
{
	const struct flow *flow = make_flow();
	struct card card = {.place = flow->ours};

	check(rte_rdma_qp_endpoint_get(flow->qp, &card.endpoint) == 0, "describe a QP");
	printf("{\"card\": \"");
	for (size_t i = 0; i < sizeof(card); i++)
		printf("%02x", ((const uint8_t *)&card)[i]);
	printf("\"}\n");
}

static void
join(const char *hex)
{
	struct card card;

	check(end.nb_flows != 0 && strlen(hex) == 2 * sizeof(card), "read the card");
	for (size_t i = 0; i < sizeof(card); i++)
		((uint8_t *)&card)[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);

	struct flow *flow = &end.flows[end.nb_flows - 1];

	flow->peer = card.endpoint.addr;
	flow->theirs = card.place;
	check(rte_rdma_qp_establish(flow->qp, &card.endpoint, NULL) == 0, "establish a QP");
}

static struct kib *
message_of(const struct flow *flow, uint64_t number)
{
	return &flow->memory[number % end.depth * MESSAGE_KIB];
}

static void
fill_queue(struct flow *flow)
{
	while (end.is_posting && !flow->has_failed && flow->nb_posted - flow->nb_done < end.depth) {
		struct kib *message = message_of(flow, flow->nb_posted);
		const struct rte_rdma_send_wr wr = {
			.opcode = end.reads ? RTE_RDMA_OP_READ : RTE_RDMA_OP_WRITE,
			.addr = message,
			.length = MESSAGE_KIB * sizeof(*message),
			.remote_addr =
				flow->theirs.addr + (message - flow->memory) * sizeof(*message),
			.rkey = flow->theirs.rkey};

		for (unsigned int i = 0; i < MESSAGE_KIB; i++)
			message[i].stamp = end.reads ? NOT_READ_YET : message[i].stamp + 1;
		check(rte_rdma_post_send(flow->qp, &wr, 1) == 1, "post");
		flow->nb_posted++;
	}
}

static uint64_t
kib_arrived(const struct flow *flow)
{
	uint64_t count = flow->nb_posted * MESSAGE_KIB;

	for (uint32_t i = 0; i < end.depth * MESSAGE_KIB; i++) {
		if (end.reads)
			count -= flow->memory[i].stamp == NOT_READ_YET;
		else
			count += flow->memory[i].stamp;
	}
	return count;
}

static void
report(void)
{
	struct rte_rdma_qp *notable = end.flows[0].qp;
	unsigned int nb_failed = 0, nb_busy = 0;

	printf("{\"ns\": %" PRIu64 ", \"arrived\": [", monotonic_ns());
	for (uint32_t i = 0; i < end.nb_flows; i++) {
		const struct flow *flow = &end.flows[i];
		char peer[RTE_RDMA_ADDR_STRLEN];

		rte_rdma_addr_format(&flow->peer, peer, sizeof(peer));
		printf("%s[\"%s\", %" PRIu64 "]", i == 0 ? "" : ", ", peer,
		       kib_arrived(flow) * sizeof(struct kib));
		nb_failed += flow->has_failed;
		nb_busy += !flow->has_failed && flow->nb_done != flow->nb_posted;
		notable = flow->has_failed ? flow->qp : notable;
	}
	printf("], \"failed\": %u, \"busy\": %u", nb_failed, nb_busy);
	finish_report(notable);
}

static void
set_posting(bool is_posting)
{
	end.is_posting = is_posting;
	for (uint32_t i = 0; i < end.nb_flows; i++)
		fill_queue(&end.flows[i]);
}

/* Returns false at the end of the input. */
static bool
obey(void)
{
	char line[256], word[16] = "", argument[sizeof(line)] = "";

	if (fgets(line, sizeof(line), stdin) == NULL)
		return false;
	sscanf(line, "%15s %255s", word, argument);
	if (strcmp(word, "report") == 0) {
		report();
		return true;
	}
	if (strcmp(word, "make") == 0) {
		print_new_card();
		return true;
	}
	if (strcmp(word, "connect") == 0)
		connect_to(argument);
	else if (strcmp(word, "join") == 0)
		join(argument);
	else if (strcmp(word, "pause") == 0)
		__atomic_store_n(&end.pause_ms, strtoul(argument, NULL, 10), __ATOMIC_RELAXED);
	else if (strcmp(word, "start") == 0 || strcmp(word, "stop") == 0)
		set_posting(strcmp(word, "start") == 0);
	else
		check(false, "understand the command");
	puts("{}");
	return true;
}

/* Returns whether there was work. */
static bool
step(void)
{
	const int work = rte_rdma_worker_poll(end.worker);
	struct rte_rdma_completion done[BURST];
	const uint16_t count = rte_rdma_cq_poll(end.cq, done, BURST);
	struct rte_rdma_event event;

	for (uint16_t i = 0; i < count; i++) {
		struct flow *flow = done[i].qp_user;

		flow->has_failed |= done[i].status != RTE_RDMA_SUCCESS;
		flow->nb_done++;
		fill_queue(flow);
	}
	while (rte_rdma_event_poll(end.worker, &event, 1) == 1) {
		if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
			accept_request(event.object);
	}
	return work != 0 || count != 0;
}

static void
serve(void)
{
	struct pollfd fds[] = {{STDIN_FILENO, POLLIN}, {rte_rdma_worker_fd(end.worker), POLLIN}};
	uint64_t check_at_ns = 0;

	for (;;) {
		const bool may_sleep = !step() && rte_rdma_worker_sleep_prepare(end.worker) == 0;

		if (!may_sleep && monotonic_ns() < check_at_ns)
			continue;
		poll(fds, RTE_DIM(fds), may_sleep ? -1 : 0);
		check_at_ns = monotonic_ns() + COMMAND_CHECK_NS;
		if (fds[0].revents == 0)
			continue;
		step();
		if (!obey())
			return;
	}
}

/* It never says that it sleeps, so the device counts on it as on any thread that polls. */
static void *
stand_by(void *worker)
{
	check(rte_rdma_worker_acquire(worker) == 0, "hold the bystander");
	for (;;) {
		if (rte_rdma_worker_poll(worker) == 0)
			usleep(BYSTANDER_GAP_US +
			       __atomic_exchange_n(&end.pause_ms, 0, __ATOMIC_RELAXED) * 1000);
	}
	return NULL;
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	pthread_t bystander;

	check(used >= 0 && argc - used >= 3, "run without a role and a depth");
	end.reads = strcmp(argv[used + 1], "read") == 0;
	end.depth = (uint32_t)strtoul(argv[used + 2], NULL, 10);
	if (argc - used > 3)
		check(pthread_create(&bystander, NULL, stand_by, rte_rdma_worker_create(0, NULL)) ==
			      0,
		      "start the bystander");
	end.worker = rte_rdma_worker_create(0, NULL);
	check(end.worker != NULL && rte_rdma_worker_acquire(end.worker) == 0, "hold a worker");
	end.cq = rte_rdma_cq_create(end.worker, NULL);
	check(end.depth != 0 && end.cq != NULL, "make a CQ");
	check(rte_rdma_listen(end.worker, &(struct rte_rdma_listen_conf){.port = PORT}) != NULL,
	      "listen");
	setlinebuf(stdout);
	puts("{}");
	serve();
	/* The bystander still runs. */
	_exit(0);
}
