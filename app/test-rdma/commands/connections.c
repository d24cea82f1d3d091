/* SPDX-License-Identifier: BSD-3-Clause */

/* The ways in which the shell's QPs are connected, and the events that follow. */

#include <rte_errno.h>
#include <rte_time.h>

#include "base/connect_error.h"
#include "base/names.h"
#include "base/status.h"
#include "commands/connections.h"
#include "commands/wait.h"
#include "modes/options.h"

/* The CM gives up before this. */
#define CM_LIMIT_NS (60 * NSEC_PER_SEC)

/* The most that is not for ever, so that a send with no receive to meet it fails, and says so. */
#define RNR_RETRIES 6
#define RNR_DELAY_US 20000

static struct rte_rdma_qp_attr
default_attr(const struct object *object)
{
	if (object->qp_type != RTE_RDMA_QP_RC)
		return (struct rte_rdma_qp_attr){0};
	return (struct rte_rdma_qp_attr){
		.mask = RTE_RDMA_QP_ATTR_RNR_RETRY | RTE_RDMA_QP_ATTR_RNR_DELAY,
		.rnr_retry = RNR_RETRIES,
		.rnr_delay_us = RNR_DELAY_US,
	};
}

static bool
read_attr(const struct arguments *arguments, const struct object *object,
	  struct rte_rdma_qp_attr *attr)
{
	uint64_t mtu = 0, timeout_ns = UINT64_MAX;

	if (!argument_number(arguments, "mtu", 256, 4096, &mtu) ||
	    !argument_time(arguments, "timeout", &timeout_ns))
		return false;
	*attr = default_attr(object);
	attr->mask |= mtu != 0 ? RTE_RDMA_QP_ATTR_MTU : 0;
	if (timeout_ns != UINT64_MAX && object->qp_type == RTE_RDMA_QP_RC)
		attr->mask |= RTE_RDMA_QP_ATTR_TIMEOUT;
	attr->mtu = (uint32_t)mtu;
	attr->timeout_us = (uint32_t)RTE_MIN(timeout_ns / 1000, (uint64_t)UINT32_MAX);
	return true;
}

static bool
read_addr(const struct arguments *arguments, const struct object *object,
	  struct rte_rdma_addr *addr)
{
	struct addresses found;

	if (addresses_of("ADDR", argument(arguments, "ADDR"), &found) != STATUS_OK)
		return false;
	*addr = address_for_device(&found, object->device->id);
	return true;
}

static struct object *
unconnected_qp(const struct arguments *arguments, const char *name)
{
	struct object *object = argument_object(arguments, name, OBJECT_QP);
	struct rte_rdma_qp_attr attr = {0};

	if (object == NULL)
		return NULL;
	rte_rdma_qp_query(object->qp, &attr);
	if (attr.state == RTE_RDMA_QP_INIT && object->listener == NULL)
		return object;
	print_error("%s has been connected or is listening; 'reset' it first", object->name);
	return NULL;
}

static int
check(const struct object *object, const char *action, int error)
{
	if (error == 0)
		return STATUS_OK;
	return failure("%s: cannot %s: %s", object->name, action,
		       connect_error_text(object->qp, error));
}

int
connection_prepare(struct object *object)
{
	const struct rte_rdma_qp_attr attr = {.state = RTE_RDMA_QP_INIT};
	struct rte_rdma_endpoint own = {0};
	int error = rte_rdma_qp_modify(object->qp, &attr);

	if (error == 0)
		error = rte_rdma_qp_endpoint_get(object->qp, &own);
	if (error == 0)
		object_notice(object, "QP %#x, first PSN %#x", own.qp_num, own.psn);
	return check(object, "get ready", error);
}

static int
establish_with(const struct arguments *arguments, struct object *object,
	       const struct rte_rdma_endpoint *peer)
{
	struct rte_rdma_qp_attr attr;

	if (!read_attr(arguments, object, &attr))
		return STATUS_USAGE;
	return check(object, "connect", rte_rdma_qp_establish(object->qp, peer, &attr));
}

int
command_pair(const struct arguments *arguments)
{
	struct object *one = unconnected_qp(arguments, "QP");
	struct object *other = one != NULL ? unconnected_qp(arguments, "PEER_QP") : NULL;
	struct rte_rdma_endpoint ends[2] = {0};

	if (other == NULL)
		return STATUS_USAGE;
	if (one->qp_type != other->qp_type)
		return usage_error("%s and %s are of different types", one->name, other->name);
	rte_rdma_qp_endpoint_get(one->qp, &ends[0]);
	rte_rdma_qp_endpoint_get(other->qp, &ends[1]);

	int status = establish_with(arguments, one, &ends[1]);

	return status == STATUS_OK && other != one ? establish_with(arguments, other, &ends[0]) :
						     status;
}

int
command_establish(const struct arguments *arguments)
{
	struct object *object = unconnected_qp(arguments, "QP");
	struct rte_rdma_endpoint peer = {0};
	uint64_t qp_num = 0, psn = 0;

	if (object == NULL || !read_addr(arguments, object, &peer.addr) ||
	    !argument_number(arguments, "QP_NUM", 2, MAX_QP_NUM, &qp_num) ||
	    !argument_number(arguments, "PSN", 0, MAX_PSN, &psn))
		return STATUS_USAGE;
	peer.qp_num = (uint32_t)qp_num;
	peer.psn = (uint32_t)psn;
	return establish_with(arguments, object, &peer);
}

static struct object *
qp_for_cm(const struct arguments *arguments, uint64_t *port)
{
	struct object *object = unconnected_qp(arguments, "QP");

	if (object == NULL || !argument_number(arguments, "PORT", 1, UINT16_MAX, port))
		return NULL;
	if (object->qp_type == RTE_RDMA_QP_RC)
		return object;
	print_error("the CM does not connect UC QPs; use 'pair' or 'establish'");
	return NULL;
}

int
command_listen(const struct arguments *arguments)
{
	uint64_t port = 0;
	struct object *object = qp_for_cm(arguments, &port);
	const struct rte_rdma_listen_conf conf = {.user = object, .port = (uint16_t)port};

	if (object == NULL)
		return STATUS_USAGE;
	object->listener = rte_rdma_listen(object->device->worker, &conf);
	return check(object, "listen", object->listener == NULL ? -rte_errno : 0);
}

/* The CM's calls are the asynchronous ones, because the other end may be this shell too. */
static int
await_cm(struct object *object, const char *action, int error)
{
	object->awaits_cm = error == 0;
	if (error == 0)
		error = shell_await(&object->awaits_cm, CM_LIMIT_NS) ? object->outcome : -EINTR;
	object->awaits_cm = false;
	/* A peer in this shell gets the last message before the next command. */
	devices_poll();
	devices_poll();
	return check(object, action, error);
}

int
command_connect(const struct arguments *arguments)
{
	uint64_t port = 0;
	struct object *object = qp_for_cm(arguments, &port);
	struct rte_rdma_qp_attr attr;
	struct rte_rdma_conn_conf conf = {
		.user = object,
		.attr = &attr,
		.port = (uint16_t)port,
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};

	if (object == NULL || !read_addr(arguments, object, &conf.addr) ||
	    !read_attr(arguments, object, &attr))
		return STATUS_USAGE;
	return await_cm(object, "connect", rte_rdma_connect(object->qp, &conf));
}

int
command_disconnect(const struct arguments *arguments)
{
	struct object *object = argument_object(arguments, "QP", OBJECT_QP);

	if (object == NULL)
		return STATUS_USAGE;
	if (!object->connected)
		return usage_error("%s has no connection that the CM made", object->name);
	return await_cm(object, "disconnect",
			rte_rdma_disconnect(object->qp, RTE_RDMA_CONN_F_ASYNC));
}

static void
stop_listening(struct object *object)
{
	if (object->listener != NULL)
		rte_rdma_listener_destroy(object->listener);
	object->listener = NULL;
}

int
command_reset(const struct arguments *arguments)
{
	const struct rte_rdma_qp_attr attr = {.state = RTE_RDMA_QP_RESET};
	struct object *object = argument_object(arguments, "QP", OBJECT_QP);

	if (object == NULL)
		return STATUS_USAGE;
	stop_listening(object);
	object->connected = false;
	object->explained = false;

	int status = check(object, "reset", rte_rdma_qp_modify(object->qp, &attr));

	return status == STATUS_OK ? connection_prepare(object) : status;
}

static void
accept_request(struct object *object, struct rte_rdma_conn *request)
{
	const struct rte_rdma_qp_attr attr = default_attr(object);
	const struct rte_rdma_conn_conf conf = {
		.user = object,
		.attr = &attr,
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};

	check(object, "accept", rte_rdma_accept(request, object->qp, &conf));
	stop_listening(object);
}

static void
take_outcome(struct object *object, const struct rte_rdma_event *event)
{
	struct rte_rdma_conn_info info = {0};
	char addr[RTE_RDMA_ADDR_STRLEN];

	object->connected = event->type == RTE_RDMA_EVENT_CONNECTED;
	if (object->connected) {
		rte_rdma_conn_info_get(rte_rdma_qp_conn(object->qp), &info);
		object_notice(object, "connected to QP %#x at %s", info.peer_qp_num,
			      rte_rdma_addr_format(&info.peer_addr, addr, sizeof(addr)));
	} else if (event->type == RTE_RDMA_EVENT_DISCONNECTED) {
		object_notice(object, "disconnected");
	} else if (!object->awaits_cm) {
		check(object, "connect", event->status);
	}
	if (object->awaits_cm)
		object->outcome = event->status;
	object->awaits_cm = false;
}

void
connection_take_event(const struct rte_rdma_event *event)
{
	char why[RTE_RDMA_EXPLANATION_SIZE];
	struct object *object = event->user;

	switch (event->type) {
	case RTE_RDMA_EVENT_CONNECT_REQUEST:
		accept_request(object, event->object);
		break;
	case RTE_RDMA_EVENT_CONNECTED:
	case RTE_RDMA_EVENT_CONNECT_FAILED:
	case RTE_RDMA_EVENT_DISCONNECTED:
		take_outcome(object, event);
		break;
	case RTE_RDMA_EVENT_QP_FATAL:
		if (!object->awaits_request && !object->explained &&
		    rte_rdma_qp_explain(object->qp, why, sizeof(why)) >= 0)
			object_notice(object, "%s", why);
		break;
	default:
		break;
	}
}
