/* SPDX-License-Identifier: BSD-3-Clause */

/* Unpacks what is written to /dev/infiniband/rdma_cm, and runs the command. */

#include <infiniband/sa.h>

#include "cm.h"

#define MAX_BACKLOG 1024U

union request {
	struct rdma_ucm_create_id create;
	struct rdma_ucm_destroy_id destroy;
	struct rdma_ucm_bind_ip bind;
	struct rdma_ucm_resolve_ip resolve;
	struct rdma_ucm_resolve_route route;
	struct rdma_ucm_query query;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_accept accept;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_disconnect disconnect;
	struct rdma_ucm_init_qp_attr qp_attr;
	struct rdma_ucm_get_event event;
	struct rdma_ucm_set_option option;
};

#define ID_IN(command) (offsetof(struct rdma_ucm_##command, id) + 1)

/* One more than the offset of the ID in each command that has one. */
static const size_t id_places[] = {
	[RDMA_USER_CM_CMD_DESTROY_ID] = ID_IN(destroy_id),
	[RDMA_USER_CM_CMD_BIND_IP] = ID_IN(bind_ip),
	[RDMA_USER_CM_CMD_RESOLVE_IP] = ID_IN(resolve_ip),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ID_IN(resolve_route),
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = ID_IN(query),
	[RDMA_USER_CM_CMD_CONNECT] = ID_IN(connect),
	[RDMA_USER_CM_CMD_LISTEN] = ID_IN(listen),
	[RDMA_USER_CM_CMD_ACCEPT] = ID_IN(accept),
	[RDMA_USER_CM_CMD_REJECT] = ID_IN(reject),
	[RDMA_USER_CM_CMD_DISCONNECT] = ID_IN(disconnect),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = ID_IN(init_qp_attr),
	[RDMA_USER_CM_CMD_SET_OPTION] = ID_IN(set_option),
};

static int
respond(uint64_t address, size_t room, const void *response, size_t size)
{
	memcpy(pointer_of(address), response, MIN(room, size));
	return 0;
}

static int
create_id(struct file *channel, const struct rdma_ucm_create_id *request, size_t room)
{
	struct cm_id *id;

	/* Refusing RDMA_PS_IB also keeps librdmacm to the commands for IP addresses. */
	if (request->ps != RDMA_PS_TCP && request->ps != RDMA_PS_UDP)
		return EINVAL;
	id = cm_id_create(channel, request->ps);
	id->user_handle = request->uid;
	return respond(request->response, room, &id->number, sizeof(id->number));
}

static int
get_event(struct file *channel, const struct rdma_ucm_get_event *request, size_t room)
{
	struct rdma_ucm_event_resp event;
	ssize_t size = file_read(channel, &event, sizeof(event));

	return size < 0 ? (int)-size : respond(request->response, room, &event, sizeof(event));
}

static int
start_listening(struct cm_id *id, uint32_t backlog)
{
	int error = id->state == CM_IDLE ? cm_bind(id, &(struct sockaddr_in6){AF_INET}) : 0;

	if (error != 0 || (id->state != CM_BOUND && id->state != CM_LISTENING))
		return error != 0 ? error : EINVAL;
	id->state = CM_LISTENING;
	id->backlog = backlog != 0 ? MIN(backlog, MAX_BACKLOG) : MAX_BACKLOG;
	return 0;
}

/* With a path of NULL, the default one. */
static int
resolve_route(struct cm_id *id, const struct ibv_path_record *path)
{
	const char *default_tos = getenv("MLX5_SIM_ROCE_TOS");

	if (id->state != CM_ADDR_RESOLVED)
		return EINVAL;
	if (path != NULL)
		id->path = (struct cm_path){
			.mtu = path->mtu & 0x3f,
			.traffic_class = path->tclass,
			.hop_limit = (uint8_t)be32toh(path->flowlabel_hoplimit),
			.service_level = be16toh(path->qosclass_sl) & 0xf,
			.ack_timeout = MIN((path->packetlifetime & 0x3f) + 1, 31),
			.flow_label = be32toh(path->flowlabel_hoplimit) >> 8 & 0xfffff,
		};
	else if (id->path.traffic_class == 0 && default_tos != NULL)
		id->path.traffic_class = (uint8_t)strtoul(default_tos, NULL, 0);
	id->state = CM_ROUTE_RESOLVED;
	cm_id_tell(id, CM_EVENT_ROUTE_RESOLVED, 0);
	return 0;
}

static int
set_option(struct cm_id *id, const struct rdma_ucm_set_option *option)
{
	const void *value = pointer_of(option->optval);
	bool is_byte = option->level == RDMA_OPTION_ID && option->optlen == 1;
	bool is_int = option->level == RDMA_OPTION_ID && option->optlen == sizeof(int);

	if (option->level == RDMA_OPTION_IB && option->optlen == sizeof(struct ibv_path_data))
		return resolve_route(id, &((const struct ibv_path_data *)value)->path);
	if (is_byte && option->optname == RDMA_OPTION_ID_TOS)
		id->path.traffic_class = *(const uint8_t *)value;
	else if (is_byte && option->optname == RDMA_OPTION_ID_ACK_TIMEOUT && !cm_is_datagram(id))
		id->path.ack_timeout = *(const uint8_t *)value;
	else if (is_int && option->optname == RDMA_OPTION_ID_AFONLY && id->state <= CM_BOUND)
		id->ipv6_only = *(const int *)value != 0;
	else
		return EINVAL;
	return 0;
}

static int
run_on_id(struct cm_id *id, uint32_t command, const union request *request, size_t room)
{
	struct rdma_ucm_query_route_resp route = {0};
	struct ib_uverbs_qp_attr attr = {0};
	int error;

	switch (command) {
	case RDMA_USER_CM_CMD_DESTROY_ID:
		respond(request->destroy.response, room, &id->nb_events_read, sizeof(uint32_t));
		cm_id_destroy(id);
		return 0;
	case RDMA_USER_CM_CMD_BIND_IP:
		return cm_bind(id, &request->bind.addr);
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		return cm_resolve(id, &request->resolve.src_addr, &request->resolve.dst_addr);
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
		return resolve_route(id, NULL);
	case RDMA_USER_CM_CMD_QUERY_ROUTE:
		cm_describe_route(id, &route);
		return respond(request->query.response, room, &route, sizeof(route));
	case RDMA_USER_CM_CMD_CONNECT:
		return cm_connect(id, &request->connect.conn_param);
	case RDMA_USER_CM_CMD_LISTEN:
		return start_listening(id, request->listen.backlog);
	case RDMA_USER_CM_CMD_ACCEPT:
		return cm_accept(id, &request->accept);
	case RDMA_USER_CM_CMD_REJECT:
		return cm_reject(id, &request->reject);
	case RDMA_USER_CM_CMD_DISCONNECT:
		return cm_disconnect(id);
	case RDMA_USER_CM_CMD_INIT_QP_ATTR:
		error = cm_qp_attributes(id, request->qp_attr.qp_state, &attr);
		return error != 0 ? error :
				    respond(request->qp_attr.response, room, &attr, sizeof(attr));
	default:
		return set_option(id, &request->option);
	}
}

static int
cm_write(struct file *channel, const void *bytes, size_t size)
{
	const struct rdma_ucm_cmd_hdr *header = bytes;
	union request request;
	struct cm_id *id;
	uint32_t number;

	if (size < sizeof(*header))
		return EINVAL;
	memset(&request, 0, sizeof(request));
	memcpy(&request, header + 1, MIN(size - sizeof(*header), sizeof(request)));
	if (header->cmd == RDMA_USER_CM_CMD_CREATE_ID)
		return create_id(channel, &request.create, header->out);
	if (header->cmd == RDMA_USER_CM_CMD_GET_EVENT)
		return get_event(channel, &request.event, header->out);
	if (header->cmd >= DIM(id_places) || id_places[header->cmd] == 0)
		return ENOSYS;
	memcpy(&number, (uint8_t *)&request + id_places[header->cmd] - 1, sizeof(number));
	id = cm_id_find(number);
	if (id == NULL || id->channel != channel)
		return ENOENT;
	return run_on_id(id, header->cmd, &request, header->out);
}

static struct cm_id *
any_id_of(const struct file *channel)
{
	struct cm_id *id;

	LIST_FOREACH(id, &cm_ids, link)
		if (id->channel == channel)
			break;
	return id;
}

static void
cm_close(struct file *channel)
{
	struct cm_id *id;

	while ((id = any_id_of(channel)) != NULL)
		cm_id_destroy(id);
}

const struct file_ops cm_ops = {.write = cm_write, .close = cm_close};
