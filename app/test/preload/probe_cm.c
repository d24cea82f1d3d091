/* SPDX-License-Identifier: BSD-3-Clause */

#include <arpa/inet.h>
#include <dirent.h>

#include <rdma/rsocket.h>

#include "probe.h"

#define RPING_PORT 7174
#define NB_LISTENERS 64
#define REJECTED_BY_CONSUMER 28
#define NO_SUCH_SERVICE 8

static struct rdma_event_channel *server_events, *client_events;
static struct rdma_cm_id *listener;

struct sockaddr *
address_of(const char *text, uint16_t port)
{
	static union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} addr;

	addr.ipv6 = (struct sockaddr_in6){AF_INET6, htons(port)};
	if (inet_pton(AF_INET, text, &addr.ipv4.sin_addr) == 1)
		addr.any.sa_family = AF_INET;
	else
		CHECK(inet_pton(AF_INET6, text, &addr.ipv6.sin6_addr) == 1);
	return &addr.any;
}

struct rdma_cm_event
expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	static uint8_t data[UINT8_MAX];
	struct rdma_cm_event *event, copy;

	CHECK(rdma_get_cm_event(channel, &event) == 0);
	copy = *event;
	if (copy.param.conn.private_data_len != 0)
		memcpy(data, copy.param.conn.private_data, copy.param.conn.private_data_len);
	copy.param.conn.private_data = data;
	CHECK(rdma_ack_cm_event(event) == 0);
	if (copy.event != type)
		fail(__FILE__, __LINE__, rdma_event_str(copy.event));
	return copy;
}

static struct rdma_cm_id *
make_id(struct rdma_event_channel **channel)
{
	struct rdma_cm_id *id;

	if (*channel == NULL)
		CHECK((*channel = rdma_create_event_channel()) != NULL);
	CHECK(rdma_create_id(*channel, &id, NULL, RDMA_PS_TCP) == 0);
	return id;
}

static uint16_t
start_listening(void)
{
	listener = make_id(&server_events);
	CHECK(rdma_listen(listener, 0) == 0);
	return ntohs(rdma_get_src_port(listener));
}

static void
add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};

	CHECK(rdma_create_qp(id, NULL, &attr) == 0);
}

static struct rdma_cm_id *
call(const char *address, uint16_t port, struct rdma_conn_param *param)
{
	struct rdma_cm_id *id = make_id(&client_events);
	uint8_t traffic_class = 0x20;

	CHECK(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class, 1) == 0);
	CHECK(rdma_resolve_addr(id, NULL, address_of(address, port), 1000) == 0);
	expect(client_events, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(rdma_resolve_route(id, 1000) == 0);
	expect(client_events, RDMA_CM_EVENT_ROUTE_RESOLVED);
	add_qp(id);
	CHECK(rdma_connect(id, param) == 0);
	return id;
}

static struct ibv_qp_attr
attr_of(const struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr made;
	struct ibv_qp_attr attr;

	CHECK(ibv_query_qp(id->qp, &attr, IBV_QP_STATE, &made) == 0);
	return attr;
}

void
probe_cm_terms(void)
{
	struct rdma_conn_param asked = {
		"hello", 6, 3, 2, 0, .retry_count = 4, .rnr_retry_count = 5};
	struct rdma_conn_param granted = {"welcome", 8, 2, 1, 0, .rnr_retry_count = 6};
	struct rdma_cm_id *client = call("127.0.0.1", start_listening(), &asked);
	struct rdma_cm_event event = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST);
	const struct rdma_conn_param *told = &event.param.conn;
	struct rdma_cm_id *server = event.id;

	CHECK(event.listen_id == listener && strcmp(told->private_data, "hello") == 0);
	CHECK(told->responder_resources == 2 && told->initiator_depth == 3);
	CHECK(told->qp_num == client->qp->qp_num);
	CHECK(rdma_get_dst_port(server) == rdma_get_src_port(client));
	/* A request that has been taken outlives its listener. */
	CHECK(rdma_destroy_id(listener) == 0);
	add_qp(server);
	CHECK(rdma_accept(server, &granted) == 0);
	event = expect(client_events, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(event.id == client && strcmp(told->private_data, "welcome") == 0);
	expect(server_events, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(attr_of(client).max_rd_atomic == 2 && attr_of(server).max_rd_atomic == 1);
	CHECK(attr_of(client).rnr_retry == 6 && attr_of(server).rnr_retry == 5);
	CHECK(attr_of(client).retry_cnt == 4 && attr_of(server).retry_cnt == 4);
	CHECK(attr_of(server).ah_attr.grh.traffic_class == 0x20);

	/* The connection outlives its QP, and the peer's QP stops only when it says so. */
	rdma_destroy_qp(client);
	CHECK(rdma_disconnect(client) == 0);
	expect(client_events, RDMA_CM_EVENT_DISCONNECTED);
	expect(server_events, RDMA_CM_EVENT_DISCONNECTED);
	CHECK(attr_of(server).qp_state == IBV_QPS_RTS);
	CHECK(rdma_disconnect(server) == 0 && attr_of(server).qp_state == IBV_QPS_ERR);
	/* Some programs keep a QP until they are told that it may be used again. */
	CHECK(expect(server_events, RDMA_CM_EVENT_TIMEWAIT_EXIT).id == server);
	CHECK(expect(client_events, RDMA_CM_EVENT_TIMEWAIT_EXIT).id == client);
	rdma_destroy_ep(server);
	rdma_destroy_ep(client);
}

static struct rdma_cm_event
expect_rejection(struct rdma_cm_id *client, int reason)
{
	const struct rdma_cm_event event = expect(client_events, RDMA_CM_EVENT_REJECTED);

	CHECK(event.status == reason && attr_of(client).qp_state == IBV_QPS_ERR);
	rdma_destroy_ep(client);
	return event;
}

void
probe_cm_failures(void)
{
	const uint16_t port = start_listening();
	struct rdma_cm_id *client = call("127.0.0.1", port, NULL);
	struct rdma_cm_id *other = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST).id;

	CHECK(rdma_reject(other, "busy", 5) == 0 && rdma_destroy_id(other) == 0);
	CHECK(strcmp(expect_rejection(client, REJECTED_BY_CONSUMER).param.conn.private_data,
		     "busy") == 0);

	other = make_id(&client_events);
	CHECK(rdma_bind_addr(other, address_of("127.0.0.1", port)) != 0 && errno == EADDRINUSE);
	CHECK(rdma_bind_addr(other, address_of("192.0.2.1", 0)) != 0 && errno == EADDRNOTAVAIL);
	CHECK(rdma_resolve_addr(other, NULL, address_of("192.0.2.1", port), 1000) == 0);
	CHECK(expect(client_events, RDMA_CM_EVENT_ADDR_ERROR).status == -ENETUNREACH);
	CHECK(rdma_destroy_id(other) == 0);

	/* A request that nobody has taken ends with its listener. */
	client = call("127.0.0.1", port, NULL);
	while (!is_readable(server_events->fd))
		usleep(1000);
	CHECK(rdma_destroy_id(listener) == 0 && !is_readable(server_events->fd));
	expect_rejection(client, REJECTED_BY_CONSUMER);
	expect_rejection(call("127.0.0.1", port, NULL), NO_SUCH_SERVICE);
}

void
probe_cm_early_request(void)
{
	struct rdma_cm_id *client;

	listener = make_id(&server_events);
	CHECK(rdma_bind_addr(listener, address_of("0.0.0.0", RPING_PORT)) == 0);
	client = call("127.0.0.1", RPING_PORT, NULL);
	usleep(2000);
	CHECK(rdma_listen(listener, 1) == 0);
	CHECK(rdma_destroy_id(expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST).id) == 0);
	expect_rejection(client, REJECTED_BY_CONSUMER);
}

/* Move the listener while a request waits on its channel. Returns the caller. */
static struct rdma_cm_id *
migrate_with_request(struct rdma_event_channel *to)
{
	struct rdma_cm_id *client = call("127.0.0.1", ntohs(rdma_get_src_port(listener)), NULL);

	while (!is_readable(listener->channel->fd))
		usleep(1000);
	CHECK(rdma_migrate_id(listener, to) == 0);
	return client;
}

void
probe_cm_requests_follow_their_listener(void)
{
	struct rdma_cm_id *client, *server;

	start_listening();
	client = migrate_with_request(NULL);
	CHECK(rdma_get_request(listener, &server) == 0);
	CHECK(server->channel != listener->channel && server->channel != server_events);
	CHECK(rdma_destroy_id(server) == 0);
	expect_rejection(client, REJECTED_BY_CONSUMER);

	client = migrate_with_request(server_events);
	server = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST).id;
	CHECK(server->channel == server_events);
	add_qp(server);
	CHECK(rdma_accept(server, NULL) == 0);
	expect(client_events, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(expect(server_events, RDMA_CM_EVENT_ESTABLISHED).id == server);
	rdma_destroy_ep(server);
	rdma_destroy_ep(client);
}

void
probe_cm_refusals(void)
{
	struct rdma_cm_id *id = make_id(&client_events), *other;

	REFUSED(rdma_create_id(client_events, &other, NULL, RDMA_PS_IB) != 0);
	REFUSED(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, id, 1) != 0);
	REFUSED(rdma_bind_addr(id, (struct sockaddr *)&(struct sockaddr_storage){AF_IB}) != 0);
	REFUSED(rsocket(AF_INET, SOCK_STREAM, 0) < 0);
}

static struct rdma_cm_id *
make_id_with(int option, int value)
{
	struct rdma_cm_id *id = make_id(&server_events);

	CHECK(rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value)) == 0);
	return id;
}

static void
expect_call_at(const char *address, const struct rdma_cm_id *taker)
{
	struct rdma_cm_id *client = call(address, RPING_PORT, NULL);
	const struct rdma_cm_event event = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST);

	CHECK(event.listen_id == taker && rdma_destroy_id(event.id) == 0);
	expect_rejection(client, REJECTED_BY_CONSUMER);
}

void
probe_cm_both_wildcards(void)
{
	struct rdma_cm_id *four = make_id(&server_events);
	struct rdma_cm_id *six = make_id_with(RDMA_OPTION_ID_AFONLY, 1);
	struct rdma_cm_id *both = make_id_with(RDMA_OPTION_ID_AFONLY, 0);

	CHECK(rdma_bind_addr(four, address_of("0.0.0.0", RPING_PORT)) == 0);
	CHECK(rdma_bind_addr(both, address_of("::", RPING_PORT)) != 0 && errno == EADDRINUSE);
	CHECK(rdma_bind_addr(six, address_of("::", RPING_PORT)) == 0);
	CHECK(rdma_listen(four, 0) == 0 && rdma_listen(six, 0) == 0);
	CHECK(rdma_set_option(six, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &(int){0}, sizeof(int)) !=
	      0);
	expect_call_at("127.0.0.1", four);
	expect_call_at("127.0.1.1", four);
	expect_call_at("::1", six);
	CHECK(rdma_destroy_id(four) == 0);
	expect_rejection(call("127.0.0.1", RPING_PORT, NULL), NO_SUCH_SERVICE);
	CHECK(rdma_destroy_id(six) == 0);
	CHECK(rdma_bind_addr(both, address_of("::", RPING_PORT)) == 0 && rdma_listen(both, 0) == 0);
	expect_call_at("127.0.0.1", both);
	expect_call_at("::1", both);
}

/* IDs can share a port until one of them listens. */
void
probe_cm_shared_port(void)
{
	struct rdma_cm_id *ids[3];

	for (int i = 0; i < 3; i++)
		ids[i] = make_id_with(RDMA_OPTION_ID_REUSEADDR, 1);
	CHECK(rdma_bind_addr(ids[0], address_of("127.0.0.1", RPING_PORT)) == 0);
	CHECK(rdma_bind_addr(ids[1], address_of("127.0.0.1", RPING_PORT)) == 0);
	CHECK(rdma_listen(ids[0], 0) != 0 && errno == EADDRINUSE);
	CHECK(rdma_destroy_id(ids[1]) == 0 && rdma_listen(ids[0], 0) == 0);
	CHECK(rdma_bind_addr(ids[2], address_of("127.0.0.1", RPING_PORT)) != 0 &&
	      errno == EADDRINUSE);
}

static int
count_descriptors(void)
{
	DIR *fds = opendir("/proc/self/fd");
	int count = 0;

	CHECK(fds != NULL);
	while (readdir(fds) != NULL)
		count++;
	closedir(fds);
	return count;
}

/* librdmacm takes three: the ID's channel, and one for each of its CQs. Workers come first. */
void
probe_cm_endpoint_descriptors(void)
{
	const int nb_first = 16;
	struct rdma_cm_id *endpoints[26];
	struct rdma_addrinfo *peer;
	int before = 0;

	CHECK(rdma_getaddrinfo("127.0.0.1", "7174", NULL, &peer) == 0);
	for (int i = 0; i < nb_first + 10; i++) {
		struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1}};

		if (i == nb_first)
			before = count_descriptors();
		CHECK(rdma_create_ep(&endpoints[i], peer, NULL, &attr) == 0);
	}
	CHECK(count_descriptors() == before + 3 * 10);
	for (int i = 0; i < nb_first + 10; i++)
		rdma_destroy_ep(endpoints[i]);
	CHECK(count_descriptors() == before - 3 * nb_first);
	rdma_freeaddrinfo(peer);
}

void
probe_cm_srq_and_ece(void)
{
	struct rdma_cm_id *client = make_id(&client_events);
	struct ibv_srq_init_attr attr = {.attr = {4, 1}};
	struct ibv_ece ece = {.vendor_id = 1, .options = 2};
	struct rdma_cm_event request;
	struct ibv_pd *pd;

	CHECK(rdma_resolve_addr(client, NULL, address_of("127.0.0.1", start_listening()), 1) == 0);
	expect(client_events, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(rdma_resolve_route(client, 1) == 0);
	expect(client_events, RDMA_CM_EVENT_ROUTE_RESOLVED);
	CHECK(rdma_set_local_ece(client, &ece) == 0);
	CHECK((pd = ibv_alloc_pd(client->verbs)) != NULL);
	CHECK(rdma_create_srq(client, pd, &attr) == 0 && client->pd == pd);
	add_qp(client);
	CHECK(rdma_connect(client, NULL) == 0);
	request = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST);
	CHECK(request.param.conn.srq == 1);
	CHECK(rdma_get_remote_ece(request.id, &ece) == 0 && ece.options == 0);
	CHECK(rdma_reject_ece(request.id, NULL, 0) == 0 && rdma_destroy_id(request.id) == 0);
	expect_rejection(client, REJECTED_BY_CONSUMER);
	CHECK(ibv_dealloc_pd(pd) == 0);
}

/* Over 8192 ends of connections in one process. */
void
probe_cm_crowd(void)
{
	const uint16_t port = start_listening();

	for (uint32_t i = 0; i < 4200; i++) {
		struct rdma_conn_param param = {.qp_num = 2 + 2 * i};
		struct rdma_cm_id *client = make_id(&client_events), *server;

		CHECK(rdma_resolve_addr(client, NULL, address_of("127.0.0.1", port), 1000) == 0);
		expect(client_events, RDMA_CM_EVENT_ADDR_RESOLVED);
		CHECK(rdma_resolve_route(client, 1000) == 0);
		expect(client_events, RDMA_CM_EVENT_ROUTE_RESOLVED);
		CHECK(rdma_connect(client, &param) == 0);
		server = expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST).id;
		param.qp_num++;
		CHECK(rdma_accept(server, &param) == 0);
		expect(client_events, RDMA_CM_EVENT_CONNECT_RESPONSE);
		CHECK(rdma_establish(client) == 0);
		expect(server_events, RDMA_CM_EVENT_ESTABLISHED);
	}
}

/* It waits for a message first, as a synchronous program does. */
void
probe_outlive_peer(const char *address)
{
	struct rdma_cm_id *id = call(address, RPING_PORT, NULL);
	struct ibv_recv_wr *bad;
	struct ibv_wc wc;

	expect(client_events, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(ibv_post_recv(id->qp, &(struct ibv_recv_wr){0}, &bad) == 0);
	puts("connected");
	fflush(stdout);
	CHECK(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_WR_FLUSH_ERR);
	printf("status %d\n", expect(client_events, RDMA_CM_EVENT_DISCONNECTED).status);
	exit(0);
}

void
probe_idle(void)
{
	start_listening();
	puts("idle");
	fflush(stdout);
	expect(server_events, RDMA_CM_EVENT_CONNECT_REQUEST);
}

void
probe_many_listeners(void)
{
	for (int i = 1; i < NB_LISTENERS; i++)
		start_listening();
	probe_idle();
}

void
probe_exit_connected(const char *address)
{
	call(address, RPING_PORT, NULL);
	expect(client_events, RDMA_CM_EVENT_ESTABLISHED);
	exit(0);
}
