/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The connection rate. Each of the connector's QPs connects, disconnects and is reset, again and
 * again. A connection counts when it has ended; its latency is that of connecting. The bytes to
 * verify are the private data, in each direction.
 */

#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "base/connect_error.h"
#include "device/door.h"
#include "run/lane.h"
#include "tests/roles.h"

#define EVENT_BURST 32

/* The request says where in the pattern its bytes are, and the answer repeats them. */
struct private_data {
	rte_be32_t offset;
	uint8_t bytes[RTE_RDMA_CONNECT_DATA_MAX - sizeof(rte_be32_t)];
};

static struct private_data
private_data_at(const struct lane *lane, uint32_t offset)
{
	struct private_data data = {.offset = rte_cpu_to_be_32(offset)};

	memcpy(data.bytes, lane->pattern + offset, sizeof(data.bytes));
	return data;
}

static void
verify_private_data(struct lane *lane, const struct rte_rdma_conn_info *info, uint32_t offset)
{
	struct private_data expected = private_data_at(lane, offset);

	if (memcmp(info->private_data, &expected, sizeof(expected)) != 0)
		lane_error(lane, "mismatch in the private data of a connection");
	lane->nb_verified++;
}

static bool
reset_qp(struct lane *lane, struct flow *flow)
{
	const struct rte_rdma_qp_attr attr = {.state = RTE_RDMA_QP_RESET};
	int error = rte_rdma_qp_modify(flow->qp, &attr);

	if (error != 0)
		lane_fail(lane, "cannot reset a QP: %s", rte_strerror(-error));
	return error == 0;
}

static void
fail_to_connect(struct lane *lane, const struct flow *flow, int error)
{
	lane_fail(lane, "cannot connect: %s", connect_error_text(flow->qp, error));
}

static void
begin_connection(struct lane *lane, struct flow *flow)
{
	if (lane->stopping || flow->nb_done == flow->quota)
		return;

	struct private_data data =
		private_data_at(lane, pattern_offset(flow->index, flow->nb_done));
	const struct rte_rdma_qp_attr mtu = {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = lane->plan.mtu};
	const struct rte_rdma_conn_conf conf = {
		.user = flow,
		.addr = lane->peer.addr,
		.port = lane->peer.port,
		.attr = lane->plan.mtu != 0 ? &mtu : NULL,
		.private_data = &data,
		.private_data_len = sizeof(data),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};

	flow->start_tsc = rte_rdtsc();
	lane->nb_started++;

	int error = rte_rdma_connect(flow->qp, &conf);

	if (error != 0)
		fail_to_connect(lane, flow, error);
}

static void
end_connection(struct lane *lane, struct flow *flow)
{
	struct rte_rdma_conn_info info = {0};

	histogram_add(&lane->latency, rte_rdtsc() - flow->start_tsc);
	if (lane->plan.verify) {
		rte_rdma_conn_info_get(rte_rdma_qp_conn(flow->qp), &info);
		verify_private_data(lane, &info, pattern_offset(flow->index, flow->nb_done));
	}

	int error = rte_rdma_disconnect(flow->qp, RTE_RDMA_CONN_F_ASYNC);

	if (error != 0)
		lane_fail(lane, "cannot disconnect: %s", rte_strerror(-error));
}

static struct needs
connector_needs(const struct plan *plan __rte_unused)
{
	return (struct needs){0};
}

static void
connector_start(struct lane *lane)
{
	for (uint32_t i = 0; i < lane->nb_flows; i++)
		begin_connection(lane, &lane->flows[i]);
}

static unsigned int
connector_step(struct lane *lane)
{
	struct rte_rdma_event events[EVENT_BURST];
	uint16_t count = rte_rdma_event_poll(lane->worker, events, EVENT_BURST);

	for (uint16_t i = 0; i < count; i++) {
		struct flow *flow = events[i].user;

		/* The channel to the peer shares a worker with us, and has no user pointer. */
		if (flow == NULL)
			continue;
		if (events[i].type == RTE_RDMA_EVENT_CONNECTED) {
			end_connection(lane, flow);
		} else if (events[i].type == RTE_RDMA_EVENT_CONNECT_FAILED) {
			fail_to_connect(lane, flow, events[i].status);
		} else if (events[i].type == RTE_RDMA_EVENT_DISCONNECTED && reset_qp(lane, flow)) {
			flow->nb_done++;
			lane_count_done(lane, 1);
			begin_connection(lane, flow);
		}
	}
	return count;
}

static const struct role connector = {connector_needs, connector_start, connector_step};

static struct needs
acceptor_needs(const struct plan *plan)
{
	/* Any lane may get every request, while as many connections have yet to report their end.
	 */
	return (struct needs){.listening_qps = 2 * plan->qps};
}

/* lane->flow_list holds the QPs that are free. */
static void
free_flow(struct lane *lane, struct flow *flow)
{
	flow->next = lane->flow_list;
	lane->flow_list = flow;
}

static void
acceptor_start(struct lane *lane)
{
	for (uint32_t i = 0; i < lane->nb_flows; i++)
		free_flow(lane, &lane->flows[i]);
}

static void
accept_request(struct lane *lane, struct rte_rdma_conn *request)
{
	struct flow *flow = lane->flow_list;
	struct rte_rdma_conn_info info = {0};
	struct private_data data;

	if (flow == NULL) {
		rte_rdma_reject(request, NULL, 0);
		lane_fail(lane, "more connection requests than the test has QPs");
		return;
	}
	lane->flow_list = flow->next;
	rte_rdma_conn_info_get(request, &info);
	memcpy(&data, info.private_data, sizeof(data));
	if (lane->plan.verify)
		verify_private_data(lane, &info, rte_be_to_cpu_32(data.offset) % PATTERN_PERIOD);

	const struct rte_rdma_conn_conf conf = {
		.user = flow,
		.private_data = &data,
		.private_data_len = sizeof(data),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};
	int error = rte_rdma_accept(request, flow->qp, &conf);

	if (error != 0)
		lane_fail(lane, "cannot accept: %s", rte_strerror(-error));
}

static unsigned int
acceptor_step(struct lane *lane)
{
	struct rte_rdma_event events[EVENT_BURST];
	uint16_t count = rte_rdma_event_poll(lane->worker, events, EVENT_BURST);

	for (uint16_t i = 0; i < count; i++) {
		struct flow *flow = events[i].user;
		/* If the RTU is lost, the connector can be gone before the accept has finished. */
		bool ended = events[i].type == RTE_RDMA_EVENT_DISCONNECTED ||
			     events[i].type == RTE_RDMA_EVENT_CONNECT_FAILED;
		bool is_request = events[i].type == RTE_RDMA_EVENT_CONNECT_REQUEST;

		/* The test's own listener has no user pointer. */
		if (is_request && events[i].user != NULL)
			door_keep(events[i].user, events[i].object);
		else if (is_request)
			accept_request(lane, events[i].object);
		else if (ended && flow != NULL && reset_qp(lane, flow))
			free_flow(lane, flow);
	}
	return count;
}

static const struct role acceptor = {acceptor_needs, acceptor_start, acceptor_step};

const struct roles connection_roles = {{&connector, &acceptor}};
