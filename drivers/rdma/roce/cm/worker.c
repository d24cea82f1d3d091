/* SPDX-License-Identifier: BSD-3-Clause */

#include <assert.h>

#include <rte_bitops.h>
#include <rte_malloc.h>

#include "cm/worker.h"
#include "wire/bytes.h"

/* Beyond max_conns, so that a full worker still finishes disconnects and knows duplicates. */
#define SPARE_SLOTS 128U

static_assert(ROCE_MAX_WORKERS == ROCE_CM_TAG_MASK + 1, "an ID's tag is its worker's index");

static struct roce_worker *
worker_of(struct roce_cm *cm)
{
	return container_of(cm, struct roce_cm_worker, engine)->worker;
}

static struct roce_dev_conn *
conn_of(struct roce_cm_conn *conn)
{
	return container_of(conn, struct roce_dev_conn, engine);
}

bool
roce_cm_route_init(const struct roce_worker *worker, const struct rte_rdma_path *path,
		   struct roce_route *route)
{
	if (roce_route_init(route, &worker->settings.addresses, path) != 0)
		return false;
	if (path->udp_source_port == 0)
		roce_prefix_set_source_port(
			&route->prefix, roce_udp_source_port(ROCE_GSI_QP_NUM, worker->base.index));
	return true;
}

static void
transmit(struct roce_worker *worker, const struct roce_route *route,
	 const struct roce_cm_message *message)
{
	uint8_t mad[ROCE_MAD_SIZE];
	const struct roce_packet packet = {
		.opcode = ROCE_UD | ROCE_SEND_ONLY,
		.dest_qp_num = ROCE_GSI_QP_NUM,
		.source_qp_num = ROCE_GSI_QP_NUM,
		.qkey = ROCE_GSI_QKEY,
		.psn = worker->cm->next_psn++,
		.payload = mad,
		.length = sizeof(mad),
	};

	roce_cm_message_write(message, mad);
	roce_tx_control_packet(worker, route, &packet);
}

static void
unblock(struct roce_dev_conn *conn)
{
	if (conn->blocked)
		LIST_REMOVE(conn, blocked_link);
	conn->blocked = false;
	roce_timer_stop(&conn->route_timer);
}

static void
send_to_peer(struct roce_cm *cm, struct roce_cm_conn *engine_conn,
	     const struct roce_cm_message *message)
{
	struct roce_dev_conn *conn = conn_of(engine_conn);
	struct roce_worker *worker = worker_of(cm);
	enum roce_route_state state = roce_route_check(worker, &conn->route);

	unblock(conn);
	if (state == ROCE_ROUTE_READY) {
		transmit(worker, &conn->route, message);
		return;
	}
	conn->blocked = true;
	LIST_INSERT_HEAD(&worker->cm->blocked, conn, blocked_link);
	/* A hook must not call the engine, so the bad news waits for the timer. */
	if (state != ROCE_ROUTE_PENDING)
		roce_timer_start(&worker->wheel, &conn->route_timer, worker->now_ns);
}

static void
look_at_route(struct roce_worker *worker, struct roce_timer *timer)
{
	struct roce_dev_conn *conn = container_of(timer, struct roce_dev_conn, route_timer);
	struct roce_cm *cm = &worker->cm->engine;
	enum roce_route_state state = ROCE_ROUTE_READY;

	/* One that has ended has nothing to resend, and must not keep the probes going. */
	if (conn->engine.state != ROCE_CM_TIME_WAIT)
		state = roce_route_check(worker, &conn->route);
	if (state == ROCE_ROUTE_PENDING)
		return;
	unblock(conn);
	if (state == ROCE_ROUTE_READY) {
		roce_cm_resend(cm, &conn->engine);
	} else if (state == ROCE_ROUTE_NO_NEIGHBOUR) {
		worker->env.counters.drop_no_neighbour++;
		roce_cm_unreachable(cm, &conn->engine, -EHOSTUNREACH, worker->now_ns);
	} else {
		worker->env.counters.drop_no_address++;
		roce_cm_unreachable(cm, &conn->engine, -ENETUNREACH, worker->now_ns);
	}
}

/* The wheel spreads the work over polls, however many connections wait. */
void
roce_cm_routes_changed(struct roce_worker *worker)
{
	struct roce_dev_conn *conn;

	LIST_FOREACH(conn, &worker->cm->blocked, blocked_link)
		roce_timer_start(&worker->wheel, &conn->route_timer, worker->now_ns);
}

static void
answer(struct roce_cm *cm, const struct roce_cm_origin *origin,
       const struct roce_cm_message *message)
{
	struct rte_rdma_path path = roce_cm_return_path(origin);
	struct roce_worker *worker = worker_of(cm);
	struct roce_route route;

	if (roce_cm_route_init(worker, &path, &route))
		transmit(worker, &route, message);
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
		roce_timer_start(&worker_of(cm)->wheel, &conn_of(conn)->timer, deadline_ns);
}

static void
expire(struct roce_worker *worker, struct roce_timer *timer)
{
	struct roce_dev_conn *conn = container_of(timer, struct roce_dev_conn, timer);
	const uint64_t nb_retries = worker->env.counters.cm_retries;

	/* With a timeout shorter than the probes, the host is no less unreachable. */
	if (conn->blocked && worker->now_ns >= conn->engine.give_up_at_ns)
		roce_cm_unreachable(&worker->cm->engine, &conn->engine, -EHOSTUNREACH,
				    worker->now_ns);
	roce_cm_expire(&worker->cm->engine, &conn->engine, worker->now_ns);
	if (worker->env.counters.cm_retries != nb_retries)
		roce_route_doubt(worker, &conn->route);
}

static uint32_t
random_bits(struct roce_cm *cm __rte_unused)
{
	uint32_t bits;

	rte_rdma_pmd_random(&bits, sizeof(bits));
	return bits;
}

static bool
start_qp(struct roce_cm *cm __rte_unused, struct roce_cm_conn *engine_conn)
{
	struct roce_dev_conn *conn = conn_of(engine_conn);
	struct roce_dev_qp *qp = roce_dev_qp_of(conn->base.qp);
	struct rte_rdma_qp_attr attr = engine_conn->attr;

	if (qp->base.state > (engine_conn->is_lookup ? RTE_RDMA_QP_RTS : RTE_RDMA_QP_INIT))
		return false;
	/* The application may have changed the QP while it was in INIT; a datagram has no path. */
	if (engine_conn->is_lookup)
		attr = qp->base.attr;
	attr.access = qp->base.attr.access;
	attr.state = RTE_RDMA_QP_RTS;
	roce_qp_apply(qp, &attr, &conn->route);
	qp->tell_cm = engine_conn->is_passive && !engine_conn->is_lookup;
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
	.start_qp = start_qp,
	.stop_qp = stop_qp,
	.report = report,
	.retract = retract,
};

struct roce_dev_conn *
roce_cm_adopt(struct roce_worker *worker, struct roce_cm_conn *engine_conn)
{
	struct roce_dev_conn *conn = conn_of(engine_conn);

	unblock(conn);
	conn->base = (struct rte_rdma_conn){.worker = &worker->base, .info = &engine_conn->info};
	return conn;
}

void
roce_cm_qp_heard(struct roce_dev_qp *qp)
{
	qp->tell_cm = false;
	roce_cm_heard(&roce_worker_of(qp->base.worker)->cm->engine,
		      &roce_dev_conn_of(qp->base.conn)->engine);
}

void
roce_cm_qp_detach(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);
	struct roce_dev_conn *conn = roce_dev_conn_of(qp->base.conn);

	rte_rdma_pmd_conn_unbind(&conn->base);
	roce_cm_release(&worker->cm->engine, &conn->engine, worker->now_ns);
}

/* The modified EUI-64 of a MAC address, as Linux makes it. */
static uint64_t
guid_of(const uint8_t *mac)
{
	const uint8_t bytes[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

	return roce_get64(bytes);
}

int
roce_cm_worker_init(struct roce_worker *worker)
{
	size_t nb_slots = (size_t)worker->base.conf.max_conns + SPARE_SLOTS;
	struct roce_cm_conf conf = {
		.hooks = &hooks,
		.counters = &worker->env.counters,
		.nb_buckets = (uint32_t)rte_align64prevpow2(nb_slots),
		.max_owned = worker->base.conf.max_conns,
		.max_mtu = worker->dev->base.info.max_mtu,
		.tag = worker->base.index,
		.guid = guid_of(worker->settings.addresses.mac),
	};
	struct roce_cm_worker *cm;

	/* Beyond this, picking an unused ID would take many tries. */
	if (nb_slots > UINT32_MAX / (ROCE_CM_TAG_MASK + 1) / 2)
		return -ENOMEM;
	cm = rte_zmalloc_socket("roce_cm",
				sizeof(*cm) + nb_slots * sizeof(cm->conns[0]) +
					sizeof(*conf.buckets) * conf.nb_buckets *
						ROCE_CM_NB_INDEXES,
				0, worker->base.conf.socket_id);
	if (cm == NULL)
		return -ENOMEM;
	cm->worker = worker;
	conf.buckets = (struct roce_cm_bucket *)&cm->conns[nb_slots];
	roce_cm_init(&cm->engine, &conf);
	for (size_t i = 0; i < nb_slots; i++) {
		cm->conns[i].timer.fire = expire;
		cm->conns[i].route_timer.fire = look_at_route;
		roce_cm_add_slot(&cm->engine, &cm->conns[i].engine);
	}
	worker->cm = cm;
	return 0;
}

void
roce_cm_worker_free(struct roce_worker *worker)
{
	rte_free(worker->cm);
	worker->cm = NULL;
}
