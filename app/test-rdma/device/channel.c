/* SPDX-License-Identifier: BSD-3-Clause */

/* The RC connection between a client and a listener. */

#include <ctype.h>
#include <sched.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "base/clock.h"
#include "base/connect_error.h"
#include "base/interfaces.h"
#include "base/status.h"
#include "device/carrier.h"
#include "device/channel.h"

/* Eight of these cover a peer that is busy allocating gigabytes. */
#define PROBES_PER_S 4

/* Its last character is the version of protocol.c's messages. */
#define GREETING_MAGIC "dpdk-testrdma 2"

/* The private data, each way. */
struct greeting {
	char magic[sizeof(GREETING_MAGIC)];
	rte_be16_t nb_lcores;
	uint8_t lossy;
	uint8_t reserved;
};

static void
end_channel(struct channel *channel, uint8_t status)
{
	if (channel->state != CHANNEL_OPEN)
		return;
	channel->state = status == RTE_RDMA_FLUSHED ? CHANNEL_CLOSED : CHANNEL_LOST;
	channel->failure = status;
}

static void
post_receive(struct channel *channel)
{
	const struct rte_rdma_recv_wr wr = {
		.addr = channel->incoming,
		.length = CHANNEL_MESSAGE_SIZE,
	};

	if (rte_rdma_post_recv(channel->qp, &wr, 1) != 1)
		end_channel(channel, RTE_RDMA_LOCAL_PROTECTION_ERROR);
}

static void
post_request(struct channel *channel, uint8_t opcode, uint32_t length)
{
	const struct rte_rdma_send_wr wr = {
		.opcode = opcode,
		.addr = channel->outgoing,
		.length = length,
	};

	channel->sending = true;
	channel->next_probe_tsc = rte_rdtsc() + rte_get_tsc_hz() / PROBES_PER_S;
	if (rte_rdma_post_send(channel->qp, &wr, 1) != 1)
		end_channel(channel, RTE_RDMA_LOCAL_PROTECTION_ERROR);
}

/* Not by its event, which a test that polls the worker's would take. */
static bool
is_ready_to_send(struct rte_rdma_qp *qp)
{
	struct rte_rdma_qp_attr attr = {0};

	return rte_rdma_qp_query(qp, &attr) == 0 && attr.state == RTE_RDMA_QP_RTS;
}

static void
take_completions(struct channel *channel)
{
	struct rte_rdma_completion completion;

	if (channel->accepting && is_ready_to_send(channel->qp))
		channel->accepting = channel->sending = false;
	while (rte_rdma_cq_poll(channel->cq, &completion, 1) == 1) {
		if (completion.status != RTE_RDMA_SUCCESS) {
			end_channel(channel, completion.status);
		} else if (completion.opcode == RTE_RDMA_OP_RECV) {
			channel->has_message = true;
			channel->message_length = completion.length;
		} else {
			channel->sending = false;
		}
	}
}

bool
channel_has_news(struct channel *channel)
{
	take_completions(channel);
	/* An empty write needs no key and no receive, and fails if the peer has died. */
	if (channel->state == CHANNEL_OPEN && !channel->sending &&
	    rte_rdtsc() >= channel->next_probe_tsc)
		post_request(channel, RTE_RDMA_OP_WRITE, 0);
	return channel->has_message || channel->state != CHANNEL_OPEN;
}

bool
channel_can_send(struct channel *channel)
{
	take_completions(channel);
	return !channel->sending || channel->state != CHANNEL_OPEN;
}

void
channel_mind_deadline(struct channel *channel, uint64_t *deadline)
{
	uint64_t now = rte_rdtsc();

	if (*deadline == 0)
		*deadline = now + ns_to_cycles(channel->timeout_ns);
	if (interrupted())
		*deadline = RTE_MIN(*deadline, now + INTERRUPT_GRACE_S * rte_get_tsc_hz());
	if (now > *deadline && channel->state == CHANNEL_OPEN)
		channel->state = CHANNEL_STALLED;
}

static void
wait_a_moment(struct channel *channel, uint64_t *deadline)
{
	channel_mind_deadline(channel, deadline);
	host_poll(channel->host);
	sched_yield();
}

static void
finish_sending(struct channel *channel)
{
	uint64_t deadline = 0;

	while (channel->state == CHANNEL_OPEN && !channel_can_send(channel))
		wait_a_moment(channel, &deadline);
}

bool
channel_send(struct channel *channel, const void *message, uint32_t length)
{
	finish_sending(channel);
	if (channel->state != CHANNEL_OPEN)
		return false;
	memcpy(channel->outgoing, message, length);
	post_request(channel, RTE_RDMA_OP_SEND, length);
	host_poll(channel->host);
	return true;
}

bool
channel_receive(struct channel *channel, void *message, uint32_t *length)
{
	uint64_t deadline = 0;

	while (!channel_has_news(channel))
		wait_a_moment(channel, &deadline);
	if (!channel->has_message)
		return false;
	*length = channel->message_length;
	memcpy(message, channel->incoming, *length);
	channel->has_message = false;
	post_receive(channel);
	return true;
}

void
channel_abandon(struct channel *channel)
{
	end_channel(channel, RTE_RDMA_RETRY_EXCEEDED);
}

int
channel_failure(const struct channel *channel)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";
	struct rte_rdma_info info = {0};

	rte_rdma_info_get(channel->host->dev_id, &info);
	if (channel->state == CHANNEL_CLOSED && !info.link_up)
		return failure("the link is down, and the connection has ended");
	if (channel->state == CHANNEL_CLOSED)
		return failure("the peer closed the connection");
	if (channel->state == CHANNEL_STALLED && interrupted())
		return failure("interrupted while waiting for the peer");
	if (channel->state == CHANNEL_STALLED)
		return failure("the peer said nothing for %g s (see --timeout)",
			       (double)channel->timeout_ns / 1e9);
	rte_rdma_qp_explain(channel->qp, why, sizeof(why));
	if (channel->failure == RTE_RDMA_RETRY_EXCEEDED)
		return failure("the peer stopped answering: %s", why);
	return failure("the connection to the peer failed (%s): %s",
		       rte_rdma_status_name(channel->failure), why);
}

static int
create_queues(struct channel *channel, struct host *host, bool lossy)
{
	*channel = (struct channel){.host = host, .state = CHANNEL_CLOSED, .lossy = lossy};
	if ((host->info.capabilities & RTE_RDMA_CAPA_CM) == 0)
		return usage_error("%s cannot connect by address", host->info.name);
	channel->outgoing = rte_malloc(NULL, (size_t)2 * CHANNEL_MESSAGE_SIZE, 0);
	if (channel->outgoing == NULL)
		return failure("out of DPDK memory");
	channel->incoming = channel->outgoing + CHANNEL_MESSAGE_SIZE;
	channel->cq = rte_rdma_cq_create(host->workers[0], &(struct rte_rdma_cq_conf){.depth = 4});

	const struct rte_rdma_qp_conf conf = {
		.send_cq = channel->cq,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
		.send_depth = 2,
		.recv_depth = 2,
	};

	if (channel->cq != NULL)
		channel->qp = rte_rdma_qp_create(host->workers[0], &conf);
	if (channel->qp == NULL)
		return failure("%s: cannot make a QP: %s", host->info.name,
			       rte_strerror(rte_errno));
	return STATUS_OK;
}

static struct greeting
own_greeting(const struct channel *channel)
{
	return (struct greeting){
		.magic = GREETING_MAGIC,
		.nb_lcores = rte_cpu_to_be_16((uint16_t)channel->host->nb_workers),
		.lossy = channel->lossy,
	};
}

static bool
take_greeting(struct channel *channel, struct rte_rdma_conn *conn)
{
	struct rte_rdma_conn_info info = {0};
	struct greeting greeting;

	rte_rdma_conn_info_get(conn, &info);
	memcpy(&greeting, info.private_data, sizeof(greeting));
	if (memcmp(greeting.magic, GREETING_MAGIC, sizeof(greeting.magic)) != 0)
		return false;
	channel->own_addr = info.local_addr;
	channel->peer_addr = info.peer_addr;
	channel->peer_nb_lcores = rte_be_to_cpu_16(greeting.nb_lcores);
	channel->lossy |= greeting.lossy != 0;
	return true;
}

static void
open_channel(struct channel *channel)
{
	channel->state = CHANNEL_OPEN;
	post_receive(channel);
}

/* Like a socket that is bound to an address, a listener is on one interface. */
static const char *
advice(const struct host *host, const struct rte_rdma_addr *addr, int error)
{
	const enum link_kind link = carrier_to(host->dev_id, addr).link;

	if (error == -ENETUNREACH && link == LINK_SHM)
		return "; interface lo reaches this host only";
	if (error == -ETIMEDOUT && link == LINK_SHM)
		return "; the listener may be stopped";
	if (error == -ECONNREFUSED && link == LINK_SHM)
		return "; on this host a listener must be this user's, and has only the addresses "
		       "of its --iface, or else 127.0.0.1 and ::1";
	if (error == -ECONNREFUSED && link == LINK_SOCKET)
		return "; a listener serves a network only with --iface";
	return "";
}

/* Returns false if the listener gave none. */
static bool
read_rejection(struct rte_rdma_qp *qp, char reason[RTE_RDMA_REJECT_DATA_MAX])
{
	struct rte_rdma_conn_info info = {0};
	size_t length = 0;

	rte_rdma_conn_info_get(rte_rdma_qp_conn(qp), &info);
	for (; length + 1 < RTE_RDMA_REJECT_DATA_MAX && isprint(info.private_data[length]);
	     length++)
		reason[length] = (char)info.private_data[length];
	reason[length] = '\0';
	return length != 0;
}

int
channel_connect(struct channel *channel, struct host *host, const struct rte_rdma_addr *addr,
		uint16_t port, bool lossy)
{
	char text[RTE_RDMA_ADDR_STRLEN], reason[RTE_RDMA_REJECT_DATA_MAX];
	struct rte_rdma_qp_attr attr = {0};
	int status = create_queues(channel, host, lossy);

	if (status != STATUS_OK)
		return status;

	const struct greeting greeting = own_greeting(channel);
	const struct rte_rdma_conn_conf conf = {
		.addr = *addr,
		.port = port,
		.private_data = &greeting,
		.private_data_len = sizeof(greeting),
	};
	int error = rte_rdma_connect(channel->qp, &conf);

	rte_rdma_addr_format(addr, text, sizeof(text));
	if (error == -ECONNABORTED && read_rejection(channel->qp, reason))
		return failure("%s port %u turned us away: %s", text, port, reason);
	if (error != 0)
		return failure("cannot connect to %s port %u: %s%s", text, port,
			       connect_error_text(channel->qp, error), advice(host, addr, error));
	open_channel(channel);
	if (!take_greeting(channel, rte_rdma_qp_conn(channel->qp)))
		return failure("%s port %u is not this version of dpdk-testrdma", text, port);
	rte_rdma_qp_query(channel->qp, &attr);
	channel->mtu = attr.mtu;
	return STATUS_OK;
}

void
channel_reject(struct rte_rdma_conn *request, const char *reason)
{
	rte_rdma_reject(request, reason, (uint16_t)strnlen(reason, RTE_RDMA_REJECT_DATA_MAX));
}

static int
accept_request(struct channel *channel, struct rte_rdma_conn *request)
{
	const struct rte_rdma_qp_attr init = {.state = RTE_RDMA_QP_INIT};
	const struct greeting greeting = own_greeting(channel);
	const struct rte_rdma_conn_conf conf = {
		.private_data = &greeting,
		.private_data_len = sizeof(greeting),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};
	int error = rte_rdma_qp_modify(channel->qp, &init);

	if (error != 0) {
		channel_reject(request, rte_strerror(-error));
		return error;
	}
	/* If the accept fails later, it flushes this receive. */
	open_channel(channel);
	channel->accepting = channel->sending = true;
	return rte_rdma_accept(request, channel->qp, &conf);
}

int
channel_accept(struct channel *channel, struct host *host, struct rte_rdma_conn *request,
	       bool lossy)
{
	if (create_queues(channel, host, lossy) != STATUS_OK) {
		channel_reject(request, last_error());
		return STATUS_FAILED;
	}
	if (!take_greeting(channel, request)) {
		channel_reject(request, "it is another version of dpdk-testrdma");
		return failure("rejected a client that is not this version of dpdk-testrdma");
	}

	int error = accept_request(channel, request);

	if (error == 0)
		return STATUS_OK;
	channel_abandon(channel);
	return failure("cannot accept a client: %s", rte_strerror(-error));
}

void
channel_close(struct channel *channel)
{
	finish_sending(channel);
	if (channel->state == CHANNEL_OPEN)
		rte_rdma_disconnect(channel->qp, 0);
	else if (channel->lossy && channel->failure == RTE_RDMA_FLUSHED)
		host_linger(channel->host);
	host_poll(channel->host);
	if (channel->qp != NULL)
		rte_rdma_qp_destroy(channel->qp);
	if (channel->cq != NULL)
		rte_rdma_cq_destroy(channel->cq);
	rte_free(channel->outgoing);
}
