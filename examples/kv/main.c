/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A key-value store. A client gets a value by reading the key's bucket from the server's memory,
 * and the server's code takes no part. Changes are messages, which all arrive on one SRQ.
 */

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_hash_crc.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "../common.h"

enum {
	DEFAULT_PORT = 7480,
	DEFAULT_BUCKETS = 4096,
	BUCKET_SLOTS = 8,
	SRQ_DEPTH = 64,
	MAX_READS = 1000,
	WAIT_MS = 100,
};

/* A read can meet a change half done, which the checksum shows. A slot of zeros is free. */
struct slot {
	char value[96];
	char key[28];
	rte_be32_t checksum;
} __rte_aligned(8); /* For rte_hash_crc(). */

struct bucket {
	struct slot slots[BUCKET_SLOTS];
};

/* The private data of an acceptance. */
struct directory {
	rte_be64_t addr;
	rte_be32_t rkey;
	rte_be32_t nb_buckets;
};

/* Both travel as immediate data. */
enum request {
	PUT,
	DELETE
};

enum answer {
	DONE,
	NOT_FOUND,
	FULL,
	MALFORMED
};

static int16_t dev_id;
static struct rte_rdma_worker *worker;
static struct rte_rdma_cq *cq;

static rte_be32_t
checksum_of(const struct slot *slot)
{
	uint32_t crc = rte_hash_crc(slot->key, sizeof(slot->key), 0);

	return rte_cpu_to_be_32(rte_hash_crc(slot->value, sizeof(slot->value), crc));
}

static uint32_t
bucket_of(const struct slot *slot, const struct directory *directory)
{
	return rte_hash_crc(slot->key, sizeof(slot->key), 0) %
	       rte_be_to_cpu_32(directory->nb_buckets);
}

static struct slot *
find(struct bucket *bucket, const struct slot *wanted)
{
	for (unsigned int i = 0; i < BUCKET_SLOTS; i++)
		if (memcmp(bucket->slots[i].key, wanted->key, sizeof(wanted->key)) == 0)
			return &bucket->slots[i];
	return NULL;
}

struct server {
	struct bucket *table;
	struct directory directory;
	struct rte_rdma_srq *srq;
	struct slot *inbox; /* SRQ_DEPTH of them, however many clients there are. */
	uint64_t nb_clients;
	uint64_t nb_requests;
};

static enum answer
apply(struct server *server, uint32_t request, const struct slot *change)
{
	static const struct slot free_slot;
	struct bucket *bucket = &server->table[bucket_of(change, &server->directory)];
	struct slot *slot = find(bucket, change);

	if (request > DELETE || change->key[0] == '\0' || change->checksum != checksum_of(change))
		return MALFORMED;
	if (slot == NULL && request == PUT)
		slot = find(bucket, &free_slot);
	if (slot == NULL)
		return request == PUT ? FULL : NOT_FOUND;
	*slot = request == PUT ? *change : free_slot;
	return DONE;
}

static void
offer_inbox(struct server *server, uint64_t index)
{
	const struct rte_rdma_recv_wr wr = {
		.user = index + 1, /* Sends have 0. */
		.addr = &server->inbox[index],
		.length = sizeof(struct slot),
	};

	check(rte_rdma_srq_queue(server->srq, &wr, 1) == 1 ? 0 : -rte_errno, "post a receive");
	rte_rdma_srq_submit(server->srq);
}

static void
serve_request(struct server *server, const struct rte_rdma_completion *done)
{
	struct rte_rdma_qp *qp = rte_rdma_qp_lookup(dev_id, done->qp_num);
	struct rte_rdma_send_wr reply = {.flags = RTE_RDMA_WR_F_IMM, .imm = MALFORMED};

	if (done->status == RTE_RDMA_SUCCESS && qp != NULL) {
		if (done->length == sizeof(struct slot))
			reply.imm = apply(server, done->imm, &server->inbox[done->user - 1]);
		server->nb_requests++;
		/* A full queue is a client that takes no replies. */
		if (rte_rdma_post_send(qp, &reply, 1) != 1)
			rte_rdma_qp_destroy(qp);
	}
	offer_inbox(server, done->user - 1);
}

static void
admit(struct server *server, struct rte_rdma_conn *request)
{
	const struct rte_rdma_qp_conf conf = {
		.send_cq = cq,
		.srq = server->srq,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
		.send_depth = 16,
	};
	const struct rte_rdma_conn_conf welcome = {
		.private_data = &server->directory,
		.private_data_len = sizeof(server->directory),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};
	struct rte_rdma_qp *qp = rte_rdma_qp_create(worker, &conf);

	if (qp == NULL)
		rte_rdma_reject(request, NULL, 0);
	else if (rte_rdma_accept(request, qp, &welcome) != 0)
		rte_rdma_qp_destroy(qp);
	else
		server->nb_clients++;
}

static void
run_server(uint16_t port, uint32_t nb_buckets)
{
	const struct rte_rdma_mr_conf table = {
		.length = nb_buckets * sizeof(struct bucket),
		.access = RTE_RDMA_ACCESS_REMOTE_READ,
	};
	const struct rte_rdma_srq_conf srq = {.depth = SRQ_DEPTH, .max_sges = 1};
	struct rte_rdma_mr *mr =
		need(rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &table), "make the table");
	struct server server = {
		.table = rte_rdma_mr_addr(mr),
		.directory.addr = rte_cpu_to_be_64(rte_rdma_mr_remote_addr(mr)),
		.directory.rkey = rte_cpu_to_be_32(rte_rdma_mr_rkey(mr)),
		.directory.nb_buckets = rte_cpu_to_be_32(nb_buckets),
		.srq = need(rte_rdma_srq_create(worker, &srq), "make an SRQ"),
		.inbox = need(rte_calloc(NULL, SRQ_DEPTH, sizeof(struct slot), 0), "make buffers"),
	};
	struct rte_rdma_completion done;
	struct rte_rdma_event event;

	for (unsigned int i = 0; i < SRQ_DEPTH; i++)
		offer_inbox(&server, i);
	need(rte_rdma_listen(worker, &(struct rte_rdma_listen_conf){.port = port}), "listen");
	fprintf(stderr, "listening on port %u\n", port);
	while (interrupted == 0) {
		if (rte_rdma_cq_wait(cq, &done, 1, WAIT_MS) == 1 && done.user != 0)
			serve_request(&server, &done);
		while (rte_rdma_event_poll(worker, &event, 1) == 1) {
			if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
				admit(&server, event.object);
			else if (event.type == RTE_RDMA_EVENT_DISCONNECTED ||
				 event.type == RTE_RDMA_EVENT_CONNECT_FAILED ||
				 event.type == RTE_RDMA_EVENT_QP_FATAL)
				rte_rdma_qp_destroy(event.object);
		}
	}
	printf("%" PRIu64 " clients, %" PRIu64 " requests\n", server.nb_clients,
	       server.nb_requests);
}

struct client {
	struct rte_rdma_qp *qp;
	struct directory directory;
	struct slot slot;
	struct bucket bucket;
};

/* Post a request, and return the completion of the operation @p awaited. */
static struct rte_rdma_completion
perform(struct client *client, const struct rte_rdma_send_wr *wr, uint8_t awaited)
{
	struct rte_rdma_completion done;
	struct rte_rdma_event event;

	check(rte_rdma_post_send(client->qp, wr, 1) == 1 ? 0 : -rte_errno, "post a request");
	while (interrupted == 0) {
		if (rte_rdma_cq_wait(cq, &done, 1, WAIT_MS) != 1)
			rte_rdma_event_poll(worker, &event, 1);
		else if (done.status != RTE_RDMA_SUCCESS)
			rte_exit(EXIT_FAILURE, "lost the server: %s\n",
				 rte_rdma_status_name(done.status));
		else if (done.opcode == awaited)
			return done;
	}
	rte_exit(EXIT_FAILURE, "interrupted\n");
}

static bool
is_whole(const struct bucket *bucket)
{
	for (unsigned int i = 0; i < BUCKET_SLOTS; i++)
		if (bucket->slots[i].checksum != checksum_of(&bucket->slots[i]))
			return false;
	return true;
}

static enum answer
get(struct client *client)
{
	const struct rte_rdma_send_wr wr = {
		.opcode = RTE_RDMA_OP_READ,
		.addr = &client->bucket,
		.length = sizeof(struct bucket),
		.remote_addr = rte_be_to_cpu_64(client->directory.addr) +
			       bucket_of(&client->slot, &client->directory) * sizeof(struct bucket),
		.rkey = rte_be_to_cpu_32(client->directory.rkey),
	};
	unsigned int nb_reads = 0;

	do {
		if (nb_reads++ == MAX_READS)
			return MALFORMED;
		perform(client, &wr, RTE_RDMA_OP_READ);
	} while (!is_whole(&client->bucket));

	const struct slot *found = find(&client->bucket, &client->slot);

	if (found == NULL)
		return NOT_FOUND;
	printf("%.*s\n", (int)sizeof(found->value), found->value);
	return DONE;
}

static enum answer
ask(struct client *client, enum request request)
{
	const struct rte_rdma_recv_wr reply = {0};
	const struct rte_rdma_send_wr wr = {
		.flags = RTE_RDMA_WR_F_IMM,
		.imm = request,
		.addr = &client->slot,
		.length = sizeof(client->slot),
	};

	check(rte_rdma_post_recv(client->qp, &reply, 1) == 1 ? 0 : -rte_errno, "post a receive");
	return RTE_MIN(perform(client, &wr, RTE_RDMA_OP_RECV).imm, (uint32_t)MALFORMED);
}

/* Read the command at @p words into @p slot. Returns how many words it has. */
static int
parse_command(char **words, struct slot *slot)
{
	bool is_put = strcmp(words[0], "put") == 0;

	if ((!is_put && strcmp(words[0], "get") != 0 && strcmp(words[0], "del") != 0) ||
	    words[1] == NULL || (is_put && words[2] == NULL))
		rte_exit(EXIT_USAGE, "'%s': expected put KEY VALUE, get KEY or del KEY\n",
			 words[0]);
	*slot = (struct slot){0};
	if (rte_strscpy(slot->key, words[1], sizeof(slot->key)) <= 0)
		rte_exit(EXIT_USAGE, "a key has 1 to %zu bytes\n", sizeof(slot->key) - 1);
	if (is_put && rte_strscpy(slot->value, words[2], sizeof(slot->value)) < 0)
		rte_exit(EXIT_USAGE, "a value has at most %zu bytes\n", sizeof(slot->value) - 1);
	slot->checksum = checksum_of(slot);
	return is_put ? 3 : 2;
}

/* Returns whether every command succeeded. */
static bool
run_client(const struct rte_rdma_conn_conf *server, char **words)
{
	static const char *const complaints[] = {
		[NOT_FOUND] = "not found", [FULL] = "its bucket is full", [MALFORMED] = "garbled"};
	const struct rte_rdma_qp_conf conf = {.send_cq = cq, .flags = RTE_RDMA_QP_F_SIGNAL_ALL};
	struct client *client = need(rte_zmalloc(NULL, sizeof(*client), 0), "make buffers");
	struct rte_rdma_conn_info info;
	bool ok = true;

	/* A mistake in the last command keeps the first from running. */
	for (char **at = words; *at != NULL;)
		at += parse_command(at, &client->slot);
	client->qp = need(rte_rdma_qp_create(worker, &conf), "make a QP");
	/* The library logs the cause in words, such as that the server is full. */
	if (rte_rdma_connect(client->qp, server) != 0)
		rte_exit(EXIT_FAILURE, "cannot connect\n");
	check(rte_rdma_conn_info_get(rte_rdma_qp_conn(client->qp), &info), "read the directory");
	memcpy(&client->directory, info.private_data, sizeof(client->directory));
	if (client->directory.nb_buckets == 0)
		rte_exit(EXIT_FAILURE, "the peer is no dpdk-kv\n");
	while (*words != NULL) {
		int nb_words = parse_command(words, &client->slot);
		enum answer answer = strcmp(words[0], "get") == 0 ?
					     get(client) :
					     ask(client, nb_words == 3 ? PUT : DELETE);

		if (answer != DONE)
			fprintf(stderr, "%s %s: %s\n", words[0], words[1], complaints[answer]);
		ok = ok && answer == DONE;
		words += nb_words;
	}
	rte_rdma_disconnect(client->qp, 0);
	return ok;
}

int
main(int argc, char **argv)
{
	struct rte_rdma_conn_conf server = {.port = DEFAULT_PORT};
	uint32_t nb_buckets = DEFAULT_BUCKETS;
	bool serves = false, connects = false, ok = true;
	int letter;

	start_example(&argc, &argv);
	/* The + keeps a value that starts with - from being read as an option. */
	optind = 0;
	while ((letter = getopt(argc, argv, "+sa:p:b:")) != -1 && letter != '?') {
		serves = serves || letter == 's';
		connects = connects || letter == 'a';
		if (letter == 'a')
			server.addr = address_option(letter);
		else if (letter == 'p')
			server.port = (uint16_t)number_option(letter, 1, UINT16_MAX);
		else if (letter == 'b')
			nb_buckets = number_option(letter, 1, 1 << 24);
	}
	if (letter == '?' || serves == connects || serves != (optind == argc))
		rte_exit(EXIT_USAGE,
			 "usage: dpdk-kv [EAL options] -- -s [-p PORT] [-b BUCKETS]\n"
			 "       dpdk-kv [EAL options] -- -a ADDR [-p PORT] COMMAND...\n");
	dev_id = first_device();
	worker = need(rte_rdma_worker_create(dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(worker), "hold the worker");
	cq = need(rte_rdma_cq_create(worker, NULL), "make a CQ");
	if (serves)
		run_server(server.port, nb_buckets);
	else
		ok = run_client(&server, argv + optind);
	rte_rdma_close(dev_id);
	rte_eal_cleanup();
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
