/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives the connection manager its hooks, its slots and its timers. */

#include "engine/conn.h"
#include "wire/bytes.h"

/* Beyond max_conns, so that a full worker still finishes disconnects and knows duplicates. */
#define SPARE_SLOTS 128U
/* Over sockets a dead process's host refuses a probe. A second probe still comes within 10 s. */
#define SOCKET_REST_NS UINT64_C(5000000000)

static struct roce_worker *
worker_of(struct roce_cm *cm)
{
	return container_of(cm, struct roce_worker, conns.cm);
}

static struct roce_dev_conn *
conn_of(struct roce_cm_conn *conn)
{
	return container_of(conn, struct roce_dev_conn, cm);
}

bool
roce_conn_route_init(const struct roce_worker *worker, const struct rte_rdma_path *path,
		     struct roce_route *route)
{
	if (roce_route_init(route, &worker->station.settings.addresses, path) != 0)
		return false;
	if (path->udp_source_port == 0)
		roce_prefix_set_source_port(
			&route->prefix, roce_udp_source_port(ROCE_GSI_QP_NUM, worker->base.index));
	return true;
}

static struct roce_packet
make_packet(struct roce_worker *worker, const struct roce_cm_message *message, uint8_t *mad)
{
	struct roce_packet packet = roce_cm_packet(message, mad);

	packet.psn = worker->conns.next_psn++;
	return packet;
}

static void
transmit(struct roce_worker *worker, struct roce_route route, const struct roce_cm_message *message)
{
	uint8_t mad[ROCE_MAD_SIZE];
	const struct roce_packet packet = make_packet(worker, message, mad);

	route.block = roce_block_of_id(message->receiver_id);
	roce_station_send_urgent(&worker->station, &route, &packet);
}

static void
post_to_port(struct roce_worker *worker, struct roce_dev_conn *conn,
	     const struct roce_cm_message *message)
{
	struct roce_station *station = &worker->station;
	struct roce_link *link = station->links[conn->route.link];
	const struct roce_owner port = {
		conn->cm.is_lookup ? ROCE_OWNER_UD_PORT : ROCE_OWNER_RC_PORT,
		conn->cm.info.peer_port,
		roce_addresses_interface_of(&station->settings.addresses, &conn->cm.info.peer_addr),
	};
	uint8_t mad[ROCE_MAD_SIZE];
	struct roce_packet packet = make_packet(worker, message, mad);
	int ret;

	if (roce_station_inject_loss(station, &packet, 1) == 0)
		return;
	ret = link->ops->post(link, &conn->route, port, &packet);
	station->counters->drop_tx_full += ret != 0 && ret != -ECONNREFUSED;
	conn->is_refused = ret == -ECONNREFUSED;
	if (conn->is_refused)
		roce_timer_start(&station->wheel, &conn->route_timer, station->now_ns);
}

static void
unblock(struct roce_dev_conn *conn)
{
	if (conn->blocked && !roce_timer_running(&conn->route_timer))
		LIST_REMOVE(&conn->waiter, link);
	conn->blocked = false;
	conn->is_refused = false;
	roce_timer_stop(&conn->route_timer);
}

static void
send_to_peer(struct roce_cm *cm, struct roce_cm_conn *cm_conn,
	     const struct roce_cm_message *message)
{
	struct roce_dev_conn *conn = conn_of(cm_conn);
	struct roce_worker *worker = worker_of(cm);
	enum roce_route_state state = roce_route_check(&worker->station, &conn->route);

	unblock(conn);
	if (state == ROCE_ROUTE_READY) {
		if (message->receiver_id == 0 && !cm_conn->is_passive &&
		    worker->station.links[conn->route.link]->ops->post != NULL)
			post_to_port(worker, conn, message);
		else
			transmit(worker, conn->route, message);
		return;
	}
	conn->blocked = true;
	/* A hook must not call the engine, so the bad news waits for the timer. */
	if (roce_route_state_waits(state))
		roce_route_resolve(&worker->station, &conn->route, &conn->waiter);
	else
		roce_timer_start(&worker->station.wheel, &conn->route_timer,
				 worker->station.now_ns);
}

static int32_t
why_unanswered(const struct roce_worker *worker)
{
	const struct roce_dev *dev = worker->dev;

	return roce_dev_has_iface(dev) || dev->port.kind.is_virtual ||
			       __atomic_load_n(&dev->host.link_up, __ATOMIC_RELAXED) ?
		       -EHOSTUNREACH :
		       -ENETDOWN;
}

static void
look_at_route(struct roce_timer *timer)
{
	struct roce_dev_conn *conn = container_of(timer, struct roce_dev_conn, route_timer);
	struct roce_worker *worker = roce_worker_of(conn->base.worker);
	struct roce_cm *cm = &worker->conns.cm;
	enum roce_route_state state = ROCE_ROUTE_READY;

	if (conn->is_refused) {
		const struct roce_refusal refusal = {
			.peer = conn->cm.info.peer_addr,
			.qp_num = ROCE_GSI_QP_NUM,
			.id = conn->cm.local_id,
			.status = -ECONNREFUSED,
			.reason = conn->cm.is_lookup ? ROCE_CM_SIDR_UNSUPPORTED :
						       ROCE_CM_REJ_INVALID_SERVICE_ID,
		};

		if (conn->cm.state == ROCE_CM_REQ_SENT)
			roce_conns_take_refusal(&worker->station, &refusal);
		return;
	}
	/* One that has ended has nothing to resend, and must not keep the probes going. */
	if (conn->cm.state != ROCE_CM_TIME_WAIT)
		state = roce_route_check(&worker->station, &conn->route);
	if (roce_route_state_waits(state)) {
		roce_route_resolve(&worker->station, &conn->route, &conn->waiter);
		return;
	}
	conn->blocked = false;
	if (state == ROCE_ROUTE_READY) {
		roce_cm_resend(cm, &conn->cm);
	} else if (state == ROCE_ROUTE_NO_NEIGHBOUR) {
		worker->env.counters.drop_no_neighbour++;
		roce_cm_unreachable(cm, &conn->cm, why_unanswered(worker), worker->station.now_ns);
	} else {
		worker->env.counters.drop_no_address++;
		roce_cm_unreachable(cm, &conn->cm, -ENETUNREACH, worker->station.now_ns);
	}
}

/* The wheel spreads the work over polls, however many connections wait. */
static void
route_changed(struct roce_waiter *waiter)
{
	struct roce_dev_conn *conn = container_of(waiter, struct roce_dev_conn, waiter);
	struct roce_worker *worker = roce_worker_of(conn->base.worker);

	roce_timer_start(&worker->station.wheel, &conn->route_timer, worker->station.now_ns);
}

static void
answer(struct roce_cm *cm, const struct roce_cm_origin *origin,
       const struct roce_cm_message *message)
{
	struct rte_rdma_path path = roce_cm_return_path(origin);
	struct roce_worker *worker = worker_of(cm);
	struct roce_route route;

	if (roce_conn_route_init(worker, &path, &route))
		transmit(worker, route, message);
	else
		worker->env.counters.drop_no_address++;
}

static void
schedule(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	uint64_t deadline_ns = roce_cm_deadline(conn);

	if (deadline_ns == ROCE_NEVER)
		roce_timer_stop(&conn_of(conn)->timer);
	else
		roce_timer_start(&worker_of(cm)->station.wheel, &conn_of(conn)->timer, deadline_ns);
}

static void
expire(struct roce_timer *timer)
{
	struct roce_dev_conn *conn = container_of(timer, struct roce_dev_conn, timer);
	struct roce_worker *worker = roce_worker_of(conn->base.worker);
	const uint64_t nb_retries = worker->env.counters.cm_retries;

	/* With a timeout shorter than the probes, the host is no less unreachable. */
	if (conn->blocked && worker->station.now_ns >= conn->cm.give_up_at_ns)
		roce_cm_unreachable(&worker->conns.cm, &conn->cm, why_unanswered(worker),
				    worker->station.now_ns);
	roce_cm_expire(&worker->conns.cm, &conn->cm, worker->station.now_ns);
	if (worker->env.counters.cm_retries != nb_retries)
		roce_route_doubt(&worker->station, &conn->route);
}

static uint32_t
random_bits(struct roce_cm *cm __rte_unused)
{
	uint32_t bits;

	rte_rdma_pmd_random(&bits, sizeof(bits));
	return bits;
}

/* DPDK's heap is closed to a worker, as a thread that holds it may be waiting for this poll. */
static struct roce_cm_conn *
new_slot(struct roce_cm *cm)
{
	struct roce_conns *conns = &worker_of(cm)->conns;
	struct roce_dev_conn *conn = calloc(1, sizeof(*conn));

	if (conn == NULL)
		return NULL;
	conn->timer.fire = expire;
	conn->route_timer.fire = look_at_route;
	conn->waiter.wake = route_changed;
	conn->older = conns->newest;
	conns->newest = conn;
	return &conn->cm;
}

static bool
start_qp(struct roce_cm *cm, struct roce_cm_conn *cm_conn)
{
	struct roce_dev_conn *conn = conn_of(cm_conn);
	struct roce_dev_qp *qp = roce_dev_qp_of(conn->base.qp);
	struct rte_rdma_qp_attr attr = cm_conn->attr;

	if (qp->base.state > (cm_conn->is_lookup ? RTE_RDMA_QP_RTS : RTE_RDMA_QP_INIT))
		return false;
	/* The application may have changed the QP while it was in INIT; a datagram has no path. */
	if (cm_conn->is_lookup)
		attr = qp->base.attr;
	attr.access = qp->base.attr.access;
	attr.state = RTE_RDMA_QP_RTS;
	if (roce_qp_apply(qp, &attr, &conn->route) != 0)
		return false;
	if (!cm_conn->is_lookup)
		qp->heard_at_ns = worker_of(cm)->station.now_ns;
	qp->tell_cm = cm_conn->is_passive && !cm_conn->is_lookup;
	return true;
}

static void
stop_qp(struct roce_cm *cm __rte_unused, struct roce_cm_conn *conn)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(conn_of(conn)->base.qp);
	struct rte_rdma_qp_attr attr = qp->base.attr;

	attr.state = RTE_RDMA_QP_ERR;
	if (qp->base.state != RTE_RDMA_QP_ERR)
		roce_qp_apply(qp, &attr, NULL);
}

static void
report(struct roce_cm *cm __rte_unused, struct roce_cm_conn *conn, enum rte_rdma_event_type outcome,
       int32_t status)
{
	struct rte_rdma_conn *base = &conn_of(conn)->base;

	roce_dev_qp_of(base->qp)->tell_cm = false;
	rte_rdma_pmd_conn_report(base, outcome, status);
}

static bool
retract(struct roce_cm *cm __rte_unused, struct roce_cm_conn *request)
{
	return rte_rdma_pmd_conn_retract(&conn_of(request)->base);
}

static const struct roce_cm_hooks hooks = {
	.send = send_to_peer,
	.answer = answer,
	.schedule = schedule,
	.random = random_bits,
	.new_slot = new_slot,
	.heard_at_ns = roce_conn_heard_at_ns,
	.probe = roce_conn_probe,
	.start_qp = start_qp,
	.stop_qp = stop_qp,
	.report = report,
	.retract = retract,
};

struct roce_dev_conn *
roce_conn_adopt(struct roce_worker *worker, struct roce_cm_conn *cm_conn)
{
	struct roce_dev_conn *conn = conn_of(cm_conn);

	unblock(conn);
	conn->base = (struct rte_rdma_conn){.worker = &worker->base, .info = &cm_conn->info};
	return conn;
}

void
roce_conn_qp_heard(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);

	qp->tell_cm = false;
	roce_cm_heard(&worker->conns.cm, &roce_dev_conn_of(qp->base.conn)->cm,
		      worker->station.now_ns);
}

void
roce_conn_qp_unanswered(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);

	roce_cm_lose_peer(&worker->conns.cm, &roce_dev_conn_of(qp->base.conn)->cm, -ETIMEDOUT,
			  worker->station.now_ns);
}

void
roce_conn_qp_detach(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);
	struct roce_dev_conn *conn = roce_dev_conn_of(qp->base.conn);

	rte_rdma_pmd_conn_unbind(&conn->base);
	roce_cm_release(&worker->conns.cm, &conn->cm, worker->station.now_ns);
}

/* The modified EUI-64 of a MAC address, as Linux makes it. */
static uint64_t
guid_of(const uint8_t *mac)
{
	const uint8_t bytes[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

	return roce_get64(bytes);
}

void
roce_conns_init(struct roce_worker *worker)
{
	const bool has_block = roce_dev_has_iface(worker->dev);
	const uint32_t tag_mask =
		has_block ? UINT32_MAX << ROCE_BLOCK_ID_BITS : ROCE_MAX_STATIONS - 1;
	/* With more than half the IDs in use, picking one would take many tries. */
	const uint32_t max_slots = UINT32_MAX >> __builtin_popcount(tag_mask) >> 1;
	const uint32_t max_owned = RTE_MIN(worker->base.conf.max_conns, max_slots - SPARE_SLOTS);
	const struct roce_cm_conf conf = {
		.hooks = &hooks,
		.counters = &worker->env.counters,
		.max_owned = max_owned,
		.max_slots = max_owned + SPARE_SLOTS,
		.max_mtu = worker->dev->base.info.max_mtu,
		.tag_mask = tag_mask,
		.tag = has_block ? (uint32_t)worker->station.block << ROCE_BLOCK_ID_BITS :
				   worker->base.index,
		.guid = guid_of(worker->dev->base.info.mac),
		.max_rest_ns = worker->dev->iface.member.has_network ? SOCKET_REST_NS : 0,
	};

	roce_conns_review_init(worker);
	roce_cm_init(&worker->conns.cm, &conf);
}

void
roce_conns_free(struct roce_worker *worker)
{
	struct roce_conns *conns = &worker->conns;

	while (conns->newest != NULL) {
		struct roce_dev_conn *conn = conns->newest;

		conns->newest = conn->older;
		free(conn);
	}
	roce_cm_free(&conns->cm);
}
