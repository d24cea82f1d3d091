/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * NVMe on RDMA. A command arrives in a slot of its worker's SRQ. The target reads the command's
 * data from the host or writes it there, and sends the response, whose completion frees the slot.
 */

#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "../common.h"
#include "target.h"

enum {
	NB_SLOTS = 256, /* However many hosts there are. */
	NB_ADMIN_SLOTS = 32, /* More, on an SRQ of their own, so that I/O holds up no Keep Alive. */
	MAX_CONNECTIONS = 1024,
	BURST = 32,
	REVIEW_MS = 100,
	GRACE_MS = 1000,
	OVERRUN_MS = 2000,
	CONNECT_MS = 60000,
};

struct connection {
	struct queue queue;
	struct rte_rdma_qp *qp;
	uint64_t connect_by;
	uint64_t overrun_until;
	uint16_t nb_slots;
	uint16_t sq_head;
	bool has_answered; /* The host has taken a response since the last review. */
	bool is_ending;
	LIST_ENTRY(connection) link;
};

struct slot {
	struct connection *connection; /* NULL if that has gone while the slot waits for a sync. */
	struct slot *next; /* Among those that wait for one sync. */
	struct task task;
};

struct server {
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_srq *io_srq, *admin_srq;
	struct slot *syncing, *unsynced; /* The sync that runs is for these; the next, for those. */
	LIST_HEAD(, connection) connections;
	uint64_t review_at;
	uint64_t nb_accepted;
	uint64_t nb_commands;
	bool can_invalidate;
	bool is_finishing;
	struct slot slots[NB_SLOTS + NB_ADMIN_SLOTS];
};

static uint64_t
from_now(uint64_t ms)
{
	return rte_get_timer_cycles() + rte_get_timer_hz() * ms / MS_PER_S;
}

/* For a request's user value. One that does not end a step of its slot has 0. */
static uint64_t
number_of(const struct server *server, const struct slot *slot)
{
	return slot - server->slots + 1;
}

static void
offer(struct server *server, struct slot *slot)
{
	struct rte_rdma_srq *srq =
		slot < server->slots + NB_SLOTS ? server->io_srq : server->admin_srq;
	const struct rte_rdma_recv_wr wr = {
		.user = number_of(server, slot),
		.addr = &slot->task.command,
		.length = sizeof(slot->task.command),
	};

	if (slot->connection != NULL)
		slot->connection->nb_slots--;
	slot->connection = NULL;
	check(rte_rdma_srq_queue(srq, &wr, 1) == 1 ? 0 : -rte_errno, "post a receive");
}

static void
end(struct connection *connection, int grace_ms)
{
	connection->is_ending = true;
	controller_leave(&connection->queue);
	check(rte_rdma_qp_close(connection->qp, grace_ms), "close a connection");
}

/* A send queue has room for two requests from every slot, so it is never full. */
static void
post(const struct slot *slot, const struct rte_rdma_send_wr *wr)
{
	check(rte_rdma_post_send(slot->connection->qp, wr, 1) == 1 ? 0 : -rte_errno,
	      "post a request");
}

static uint32_t
key_of(const struct nvme_command *command)
{
	return (uint32_t)(rte_le_to_cpu_64(command->sgl) >> NVME_SGL_KEY_SHIFT);
}

static uint8_t
sgl_type_of(const struct nvme_command *command)
{
	return (uint8_t)(rte_le_to_cpu_64(command->sgl) >> NVME_SGL_TYPE_SHIFT);
}

static struct rte_rdma_send_wr
transfer(struct task *task, uint8_t opcode)
{
	return (struct rte_rdma_send_wr){
		.opcode = opcode,
		.addr = task->data,
		.length = task->length,
		.remote_addr = rte_le_to_cpu_64(task->command.sgl_addr),
		.rkey = key_of(&task->command),
	};
}

static void
respond(struct server *server, struct slot *slot, enum nvme_status status)
{
	const bool is_final = status != NVME_SUCCESS && status != NVME_CONTROLLER_BUSY;
	struct task *task = &slot->task;
	struct nvme_response response = {
		.result = rte_cpu_to_le_64(task->result),
		.sq_head = rte_cpu_to_le_16(slot->connection->sq_head),
		.sq_id = rte_cpu_to_le_16(slot->connection->queue.id),
		.id = task->command.id,
		.status = rte_cpu_to_le_16((status | (is_final ? NVME_DO_NOT_RETRY : 0)) << 1),
	};
	struct rte_rdma_send_wr wr = transfer(task, RTE_RDMA_OP_WRITE);

	if (task->returns_data && task->length != 0)
		post(slot, &wr);
	wr = (struct rte_rdma_send_wr){
		.user = number_of(server, slot),
		.addr = &response,
		.length = sizeof(response),
		.flags = RTE_RDMA_WR_F_INLINE | RTE_RDMA_WR_F_SIGNAL,
	};
	/* That spares the host a request of its own, which it makes otherwise. */
	if (server->can_invalidate && sgl_type_of(&task->command) == NVME_SGL_KEYED_INVALIDATE) {
		wr.flags |= RTE_RDMA_WR_F_INVALIDATE;
		wr.rkey = key_of(&task->command);
	}
	post(slot, &wr);
}

static int
sync_disk(void *arg __rte_unused)
{
	return disk_sync();
}

/* A sync may take seconds, and this worker's peers need answers meanwhile. */
static void
start_sync(struct server *server)
{
	server->syncing = server->unsynced;
	server->unsynced = NULL;
	check(rte_rdma_async_call(server->worker, sync_disk, NULL), "start a flush");
}

static void
finish_sync(struct server *server, enum nvme_status status)
{
	for (struct slot *slot = server->syncing; slot != NULL; slot = slot->next) {
		if (slot->connection != NULL)
			respond(server, slot, status);
		else
			offer(server, slot);
	}
	server->syncing = NULL;
}

static void
execute(struct server *server, struct slot *slot)
{
	const enum nvme_status status = controller_execute(&slot->connection->queue, &slot->task);

	if (slot->task.reply == REPLY_NOW) {
		respond(server, slot, status);
	} else if (slot->task.reply == REPLY_NEVER) {
		offer(server, slot);
	} else {
		slot->next = server->unsynced;
		server->unsynced = slot;
	}
}

static void
start(struct server *server, struct slot *slot)
{
	struct task *task = &slot->task;
	const struct nvme_command *command = &task->command;
	const uint8_t kind = command->opcode == NVME_FABRICS ? command->fctype : command->opcode;
	const uint8_t type = sgl_type_of(command);

	server->nb_commands++;
	slot->connection->sq_head = (slot->connection->sq_head + 1) % slot->connection->queue.size;
	task->length = rte_le_to_cpu_64(command->sgl) % (1U << NVME_SGL_KEY_SHIFT);
	task->reply = REPLY_NOW;
	task->result = 0;
	task->returns_data = false;
	if (task->length != 0 && type != NVME_SGL_KEYED && type != NVME_SGL_KEYED_INVALIDATE) {
		respond(server, slot, NVME_INVALID_SGL_TYPE);
	} else if (task->length > MAX_TRANSFER) {
		respond(server, slot, NVME_INVALID_FIELD);
	} else if (task->length != 0 && (kind & NVME_FROM_HOST) != 0) {
		struct rte_rdma_send_wr wr = transfer(task, RTE_RDMA_OP_READ);

		wr.user = number_of(server, slot);
		wr.flags = RTE_RDMA_WR_F_SIGNAL;
		post(slot, &wr);
	} else {
		execute(server, slot);
	}
}

static void
take_completion(struct server *server, const struct rte_rdma_completion *done)
{
	struct connection *connection = done->qp_user;
	const bool is_receive = done->opcode >= RTE_RDMA_OP_RECV;
	struct slot *slot;

	if (done->status != RTE_RDMA_SUCCESS || controller_has_dropped(&connection->queue) ||
	    (is_receive &&
	     (done->opcode != RTE_RDMA_OP_RECV || done->length != sizeof(struct nvme_command))))
		end(connection, 0);
	if (done->user == 0)
		return;
	slot = &server->slots[done->user - 1];
	slot->connection = connection;
	connection->nb_slots += is_receive;
	connection->has_answered |= done->opcode == RTE_RDMA_OP_SEND;
	if (connection->is_ending || done->opcode == RTE_RDMA_OP_SEND)
		offer(server, slot);
	else if (is_receive)
		start(server, slot);
	else
		execute(server, slot);
}

static bool
accept_as(struct server *server, struct rte_rdma_conn *request, struct queue queue)
{
	const struct nvme_rdma_answer answer = {.crqsize_or_status = rte_cpu_to_le_16(queue.size)};
	struct connection *connection = calloc(1, sizeof(*connection));
	const struct rte_rdma_qp_conf conf = {
		.user = connection,
		.send_cq = server->cq,
		.srq = queue.id == 0 ? server->admin_srq : server->io_srq,
		.send_depth = 2 * NB_SLOTS,
		.max_send_sges = 1,
		.max_inline = sizeof(struct nvme_response),
	};
	const struct rte_rdma_conn_conf welcome = {
		.user = connection,
		.private_data = &answer,
		.private_data_len = sizeof(answer),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};
	struct rte_rdma_qp *qp =
		connection != NULL ? rte_rdma_qp_create(server->worker, &conf) : NULL;

	if (qp == NULL) {
		free(connection);
		return false;
	}
	*connection = (struct connection){
		.queue = queue,
		.qp = qp,
		.connect_by = from_now(CONNECT_MS),
		.overrun_until = from_now(OVERRUN_MS),
	};
	LIST_INSERT_HEAD(&server->connections, connection, link);
	if (rte_rdma_accept(request, qp, &welcome) != 0) {
		end(connection, 0);
		return false;
	}
	server->nb_accepted++;
	return true;
}

static void
admit(struct server *server, struct rte_rdma_conn *request)
{
	struct nvme_rdma_answer refusal = {0};
	struct nvme_rdma_request asked;
	struct rte_rdma_conn_info info;
	struct queue queue = {0};

	check(rte_rdma_conn_info_get(request, &info), "read a request");
	memcpy(&asked, info.private_data, sizeof(asked));
	queue.id = rte_le_to_cpu_16(asked.qid);
	queue.size = rte_le_to_cpu_16(asked.hsqsize) + 1;
	if (asked.recfmt != 0)
		refusal.crqsize_or_status = RTE_LE16(NVME_RDMA_INVALID_RECFMT);
	else if (queue.id > MAX_IO_QUEUES)
		refusal.crqsize_or_status = RTE_LE16(NVME_RDMA_INVALID_QID);
	else if (queue.size < 2 || queue.size > MAX_QUEUE_SIZE)
		refusal.crqsize_or_status = RTE_LE16(NVME_RDMA_INVALID_HSQSIZE);
	else if (server->is_finishing || !accept_as(server, request, queue))
		refusal.crqsize_or_status = RTE_LE16(NVME_RDMA_NO_RESOURCES);
	if (refusal.crqsize_or_status != 0)
		rte_rdma_reject(request, &refusal, sizeof(refusal));
}

/* No completion or event can name the connection any more. */
static void
release(struct server *server, struct connection *connection)
{
	for (unsigned int i = 0; i < RTE_DIM(server->slots); i++)
		if (server->slots[i].connection == connection)
			server->slots[i].connection = NULL;
	check(rte_rdma_qp_destroy(connection->qp), "destroy a QP");
	LIST_REMOVE(connection, link);
	free(connection);
}

static void
take_event(struct server *server, const struct rte_rdma_event *event)
{
	switch (event->type) {
	case RTE_RDMA_EVENT_CONNECT_REQUEST:
		admit(server, event->object);
		break;
	case RTE_RDMA_EVENT_CONNECT_FAILED:
	case RTE_RDMA_EVENT_DISCONNECTED:
	case RTE_RDMA_EVENT_QP_FATAL:
		end(event->user, 0);
		break;
	case RTE_RDMA_EVENT_QP_CLOSED:
		release(server, event->user);
		break;
	case RTE_RDMA_EVENT_ASYNC_DONE:
		finish_sync(server, event->status);
		break;
	default:
		break;
	}
}

/* A late ACK lets a host hold more slots than its queue has entries, but not for long. */
static bool
is_abusive(struct connection *connection)
{
	const bool is_connected = connection->queue.controller != NULL;
	const uint64_t now = rte_get_timer_cycles();

	if (connection->has_answered ||
	    connection->nb_slots <= (is_connected ? connection->queue.size : 1))
		connection->overrun_until = from_now(OVERRUN_MS);
	connection->has_answered = false;
	return now > connection->overrun_until || (!is_connected && now > connection->connect_by);
}

/* A queue with no traffic has to be dropped too. */
static void
review(struct server *server)
{
	struct connection *connection;

	server->review_at = from_now(REVIEW_MS);
	LIST_FOREACH(connection, &server->connections, link)
		if (controller_has_dropped(&connection->queue) ||
		    (!connection->is_ending && is_abusive(connection)))
			end(connection, 0);
}

static void
submit_offers(struct server *server)
{
	rte_rdma_srq_submit(server->io_srq);
	rte_rdma_srq_submit(server->admin_srq);
}

void
server_poll(struct server *server)
{
	struct rte_rdma_completion done[BURST];
	const int count = rte_rdma_cq_wait(server->cq, done, BURST, REVIEW_MS);
	struct rte_rdma_event event;

	for (int i = 0; i < count; i++)
		take_completion(server, &done[i]);
	while (rte_rdma_event_poll(server->worker, &event, 1) == 1)
		take_event(server, &event);
	if (server->syncing == NULL && server->unsynced != NULL)
		start_sync(server);
	submit_offers(server);
	if (rte_get_timer_cycles() >= server->review_at)
		review(server);
}

void
server_finish(struct server *server)
{
	struct connection *connection;

	server->is_finishing = true;
	LIST_FOREACH(connection, &server->connections, link)
		end(connection, GRACE_MS);
	while (!LIST_EMPTY(&server->connections) || server->syncing != NULL)
		server_poll(server);
	printf("lcore %u: %" PRIu64 " queues, %" PRIu64 " commands\n", rte_lcore_id(),
	       server->nb_accepted, server->nb_commands);
}

struct server *
server_create(int16_t dev_id, int socket_id)
{
	const struct rte_rdma_worker_conf worker = {
		.flags = RTE_RDMA_WORKER_F_SOCKET,
		.socket_id = socket_id,
		.max_conns = MAX_CONNECTIONS,
	};
	const struct rte_rdma_srq_conf srq = {.depth = NB_SLOTS, .max_sges = 1};
	struct server *server = rte_zmalloc_socket(NULL, sizeof(*server), 0, socket_id);
	struct rte_rdma_info info;

	if (server == NULL)
		rte_exit(EXIT_FAILURE,
			 "each lcore needs %zu MiB; give EAL more memory or fewer lcores\n",
			 sizeof(*server) >> 20);
	check(rte_rdma_info_get(dev_id, &info), "read the device's capabilities");
	server->can_invalidate = (info.capabilities & RTE_RDMA_CAPA_MW_TYPE_2) != 0;
	server->worker = need(rte_rdma_worker_create(dev_id, &worker), "make a worker");
	server->cq = need(rte_rdma_cq_create(server->worker, NULL), "make a CQ");
	server->io_srq = need(rte_rdma_srq_create(server->worker, &srq), "make an SRQ");
	server->admin_srq = need(rte_rdma_srq_create(server->worker, &srq), "make an SRQ");
	check(rte_rdma_worker_acquire(server->worker), "hold a worker");
	for (unsigned int i = 0; i < RTE_DIM(server->slots); i++)
		offer(server, &server->slots[i]);
	submit_offers(server);
	rte_rdma_worker_release(server->worker);
	return server;
}

struct rte_rdma_worker *
server_worker(const struct server *server)
{
	return server->worker;
}
