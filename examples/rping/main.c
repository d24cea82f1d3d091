/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer for the rping of rdma-core. In each round the client describes a buffer that holds a
 * string, which the server reads; then a second buffer, into which the server writes the string
 * back. The server answers each description with a send once it has done its part.
 */

#include <stdbool.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_malloc.h>

#include "../common.h"

enum {
	DEFAULT_PORT = 7174,
	DEFAULT_SIZE = 64,
	MIN_SIZE = 26,
	MAX_SIZE = 65535,
	WAIT_MS = 100,
};

/* Every send, either way, has this length. */
struct description {
	rte_be64_t addr;
	rte_be32_t rkey;
	rte_be32_t length;
};

struct options {
	bool server;
	bool client;
	bool has_addr;
	bool validate;
	bool verbose;
	struct rte_rdma_addr addr;
	uint16_t port;
	uint32_t size;
	uint32_t count; /* 0 for no end. */
};

struct session {
	int16_t dev_id;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	struct rte_rdma_mr *ping; /* The string: the client's own, or the server's copy. */
	struct rte_rdma_mr *pong;
	struct description *inbox;
	unsigned int nb_unfinished; /* Requests and receives. */
	uint8_t status; /* Of the first one that failed. */
};

static __rte_noreturn void
usage(void)
{
	rte_exit(EXIT_USAGE, "usage: dpdk-rping [EAL options] -- -s [-a ADDR] [-p PORT] [-v]\n"
			     "       dpdk-rping [EAL options] -- -c -a ADDR [-p PORT] [-C COUNT] "
			     "[-S SIZE] [-vV]\n");
}

static struct options
parse_options(int argc, char **argv)
{
	struct options options = {.port = DEFAULT_PORT, .size = DEFAULT_SIZE};
	int letter;

	while ((letter = getopt(argc, argv, "sca:p:C:S:vV")) != -1) {
		switch (letter) {
		case 's':
			options.server = true;
			break;
		case 'c':
			options.client = true;
			break;
		case 'a':
			options.has_addr = true;
			options.addr = address_option(letter);
			break;
		case 'p':
			options.port = (uint16_t)number_option(letter, 1, UINT16_MAX);
			break;
		case 'C':
			options.count = number_option(letter, 0, INT32_MAX);
			break;
		case 'S':
			options.size = number_option(letter, MIN_SIZE, MAX_SIZE);
			break;
		case 'v':
			options.verbose = true;
			break;
		case 'V':
			options.validate = true;
			break;
		default:
			usage();
		}
	}
	if (optind != argc || options.server == options.client ||
	    (options.client && !options.has_addr))
		usage();
	return options;
}

static struct rte_rdma_mr *
make_buffer(int16_t dev_id, uint32_t access)
{
	const struct rte_rdma_mr_conf conf = {.length = MAX_SIZE + 1, .access = access};

	return need(rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &conf), "make a buffer");
}

/* The server's peer reaches none of its memory, and the client's only what a round needs. */
static struct session
make_session(bool is_client)
{
	const uint32_t local = RTE_RDMA_ACCESS_LOCAL_WRITE;
	const struct rte_rdma_qp_attr init = {.state = RTE_RDMA_QP_INIT};
	int16_t dev_id = first_device();
	struct session session = {.dev_id = dev_id};

	session.worker = need(rte_rdma_worker_create(dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(session.worker), "hold the worker");
	session.cq = need(rte_rdma_cq_create(session.worker, NULL), "make a CQ");

	const struct rte_rdma_qp_conf conf = {
		.send_cq = session.cq,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
	};

	session.qp = need(rte_rdma_qp_create(session.worker, &conf), "make a QP");
	check(rte_rdma_qp_modify(session.qp, &init), "prepare the QP");
	session.ping = make_buffer(dev_id, is_client ? RTE_RDMA_ACCESS_REMOTE_READ : local);
	if (is_client)
		session.pong = make_buffer(dev_id, local | RTE_RDMA_ACCESS_REMOTE_WRITE);
	session.inbox = need(rte_zmalloc(NULL, sizeof(*session.inbox), 0), "make a buffer");
	return session;
}

static void
post_receive(struct session *session)
{
	const struct rte_rdma_recv_wr wr = {
		.addr = session->inbox,
		.length = sizeof(*session->inbox),
	};

	check(rte_rdma_post_recv(session->qp, &wr, 1) == 1 ? 0 : -rte_errno, "post a receive");
	session->nb_unfinished++;
}

static void
post_request(struct session *session, const struct rte_rdma_send_wr *wr)
{
	check(rte_rdma_post_send(session->qp, wr, 1) == 1 ? 0 : -rte_errno, "post a request");
	session->nb_unfinished++;
}

/* Sleep until all that was posted has finished. Returns whether it all succeeded. */
static bool
finish(struct session *session)
{
	struct rte_rdma_completion done;
	struct rte_rdma_event event;

	while (session->nb_unfinished != 0 && interrupted == 0) {
		if (rte_rdma_cq_wait(session->cq, &done, 1, WAIT_MS) == 1) {
			if (done.status == RTE_RDMA_SUCCESS && done.opcode == RTE_RDMA_OP_RECV &&
			    done.length != sizeof(struct description))
				rte_exit(EXIT_FAILURE, "the peer sent %u bytes: it is no rping\n",
					 done.length);
			if (session->status == RTE_RDMA_SUCCESS)
				session->status = done.status;
			session->nb_unfinished--;
		}
		while (rte_rdma_event_poll(session->worker, &event, 1) == 1)
			if (event.type == RTE_RDMA_EVENT_QP_FATAL)
				session->status = (uint8_t)event.status;
	}
	return session->nb_unfinished == 0 && session->status == RTE_RDMA_SUCCESS;
}

/* Send a description and wait for the peer's next. */
static bool
exchange(struct session *session, struct description description)
{
	post_receive(session);
	post_request(session, &(struct rte_rdma_send_wr){
				      .opcode = RTE_RDMA_OP_SEND,
				      .flags = RTE_RDMA_WR_F_INLINE,
				      .addr = &description,
				      .length = sizeof(description),
			      });
	return finish(session);
}

static struct description
describe(const struct rte_rdma_mr *mr, uint32_t length)
{
	return (struct description){
		.addr = rte_cpu_to_be_64((uintptr_t)rte_rdma_mr_addr(mr)),
		.rkey = rte_cpu_to_be_32(rte_rdma_mr_rkey(mr)),
		.length = rte_cpu_to_be_32(length),
	};
}

static void
compose_ping(char *text, uint32_t size, uint32_t round)
{
	uint32_t start = (uint32_t)snprintf(text, size, "rdma-ping-%u: ", round);

	for (uint32_t i = start; i < size - 1; i++)
		text[i] = (char)('A' + (round + i - start) % ('z' - 'A' + 1));
	text[size - 1] = '\0';
}

/* Returns whether it did all its rounds, or was told to stop. */
static bool
run_client(struct session *session, const struct options *options)
{
	const struct rte_rdma_conn_conf peer = {
		.addr = options->addr,
		.port = options->port,
	};
	char *ping = rte_rdma_mr_addr(session->ping), *pong = rte_rdma_mr_addr(session->pong);

	check(rte_rdma_connect(session->qp, &peer), "connect");
	for (uint32_t round = 0; options->count == 0 || round < options->count; round++) {
		compose_ping(ping, options->size, round);
		if (!exchange(session, describe(session->ping, options->size)) ||
		    !exchange(session, describe(session->pong, options->size)))
			return session->status == RTE_RDMA_SUCCESS;
		if (options->validate && memcmp(ping, pong, options->size) != 0)
			rte_exit(EXIT_FAILURE, "round %u: data mismatch\n", round);
		if (options->verbose)
			printf("ping data: %.*s\n", (int)options->size, pong);
	}
	return true;
}

/* Read or write the buffer that the client described last. */
static bool
transfer(struct session *session, uint8_t opcode, uint32_t length)
{
	post_request(session, &(struct rte_rdma_send_wr){
				      .opcode = opcode,
				      .addr = rte_rdma_mr_addr(session->ping),
				      .length = length,
				      .remote_addr = rte_be_to_cpu_64(session->inbox->addr),
				      .rkey = rte_be_to_cpu_32(session->inbox->rkey),
			      });
	return finish(session);
}

static bool
serve_round(struct session *session, const struct options *options)
{
	const struct description go_on = {0};
	uint32_t length = rte_be_to_cpu_32(session->inbox->length);
	char *text = rte_rdma_mr_addr(session->ping);

	if (length > MAX_SIZE)
		rte_exit(EXIT_FAILURE, "the client's ping has %u bytes, over %d\n", length,
			 MAX_SIZE);
	if (!transfer(session, RTE_RDMA_OP_READ, length))
		return false;
	text[length] = '\0';
	if (options->verbose)
		printf("server ping data: %s\n", text);
	return exchange(session, go_on) &&
	       transfer(session, RTE_RDMA_OP_WRITE, RTE_MIN((uint32_t)strlen(text) + 1, length)) &&
	       exchange(session, go_on);
}

/* Returns whether it ended because the client disconnected, or it was told to stop. */
static bool
run_server(struct session *session, const struct options *options)
{
	const struct rte_rdma_listen_conf local = {.addr = options->addr, .port = options->port};
	struct rte_rdma_listener *listener =
		need(rte_rdma_listen(session->worker, &local), "listen");
	struct rte_rdma_conn *request = NULL;

	fprintf(stderr, "listening on port %u\n", options->port);
	while (request == NULL && interrupted == 0)
		request = rte_rdma_listener_wait(listener, WAIT_MS);
	if (request == NULL)
		return true;
	post_receive(session);
	check(rte_rdma_accept(request, session->qp, NULL), "accept");
	rte_rdma_listener_destroy(listener);
	for (bool going = finish(session); going;)
		going = serve_round(session, options);
	return session->status == RTE_RDMA_SUCCESS || session->status == RTE_RDMA_FLUSHED;
}

int
main(int argc, char **argv)
{
	start_example(&argc, &argv);

	const struct options options = parse_options(argc, argv);
	struct session session = make_session(options.client);
	bool ok = options.client ? run_client(&session, &options) : run_server(&session, &options);

	if (!ok && session.status == RTE_RDMA_FLUSHED)
		fprintf(stderr, "the server disconnected\n");
	else if (!ok)
		fprintf(stderr, "a request failed: %s\n", rte_rdma_status_name(session.status));
	rte_rdma_disconnect(session.qp, 0);
	rte_rdma_close(session.dev_id);
	rte_eal_cleanup();
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
