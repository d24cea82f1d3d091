/* SPDX-License-Identifier: BSD-3-Clause */

/* Ends the connections whose peers a link has shown to be out of reach. */

#include "engine/conn.h"

#define REVIEWS_PER_TICK 128
#define FRESH_NS UINT64_C(1000000000)

/* Returns 0 if nothing proves that the route has lost its peer for good. */
static int32_t
proof_of_loss(const struct roce_worker *worker, const struct roce_route *route)
{
	if (!roce_route_has_address(route, &worker->station.settings.addresses))
		return -ENETUNREACH;
	if (route->link != ROCE_LINK_NETWORK)
		return 0;
	if (worker->station.settings.is_unplugged)
		return -ENODEV;
	return worker->conns.peer_has_parted && !route->takes_gateway ? -ECONNRESET : 0;
}

static bool
has_parted(const struct roce_conns *conns, const struct roce_dev_conn *conn)
{
	const uint16_t block = roce_block_of_id(conn->cm.remote_id);

	return (conn->route.link == ROCE_LINK_SHM ||
		roce_addr_is_loopback(&conn->cm.info.peer_addr)) &&
	       conn->cm.remote_id != 0 &&
	       (conns->parted_blocks[block / 64] & RTE_BIT64(block % 64)) != 0;
}

/*
 * Linux sends a host about one ICMP error a second, so one has to do for all connections. A peer
 * that was lately heard may be a new process, and gets its own probe.
 */
static bool
is_to_closed_host(struct roce_worker *worker, struct roce_dev_conn *conn)
{
	struct roce_cm *cm = &worker->conns.cm;

	return conn->cm.state == ROCE_CM_ESTABLISHED && conn->base.qp != NULL &&
	       conn->route.link == ROCE_LINK_NETWORK &&
	       roce_addr_equal(&conn->cm.info.peer_addr, &worker->conns.closed_host) &&
	       roce_conn_heard_at_ns(cm, &conn->cm) < worker->station.now_ns - FRESH_NS;
}

static void
review_some(struct roce_timer *timer)
{
	struct roce_worker *worker = container_of(timer, struct roce_worker, conns.review_timer);
	struct roce_conns *conns = &worker->conns;

	for (int budget = REVIEWS_PER_TICK; budget > 0 && conns->to_review != NULL; budget--) {
		struct roce_dev_conn *conn = conns->to_review;
		const int32_t status = proof_of_loss(worker, &conn->route);

		conns->to_review = conn->older;
		if (has_parted(conns, conn) || is_to_closed_host(worker, conn))
			roce_cm_peer_gone(&conns->cm, &conn->cm, -ECONNRESET,
					  worker->station.now_ns);
		else if (status != 0)
			roce_cm_lose_peer(&conns->cm, &conn->cm, status, worker->station.now_ns);
	}
	if (conns->to_review != NULL) {
		roce_timer_start(&worker->station.wheel, timer, worker->station.now_ns);
	} else {
		memset(conns->parted_blocks, 0, sizeof(conns->parted_blocks));
		conns->closed_host = (struct rte_rdma_addr){0};
	}
}

void
roce_conns_review_init(struct roce_worker *worker)
{
	worker->conns.review_timer.fire = review_some;
	worker->conns.nb_partings_seen = worker->station.settings.nb_partings;
}

void
roce_conns_review(struct roce_worker *worker)
{
	struct roce_conns *conns = &worker->conns;
	const uint32_t nb_partings = worker->station.settings.nb_partings;

	conns->peer_has_parted = nb_partings != conns->nb_partings_seen ||
				 (conns->peer_has_parted && conns->to_review != NULL);
	conns->nb_partings_seen = nb_partings;
	conns->cm.conf.max_mtu = __atomic_load_n(&worker->dev->base.info.max_mtu, __ATOMIC_RELAXED);
	conns->to_review = conns->newest;
	review_some(&conns->review_timer);
}

void
roce_conns_part(struct roce_station *station, uint16_t block)
{
	struct roce_worker *worker = roce_worker_with(station);

	worker->conns.parted_blocks[block / 64] |= RTE_BIT64(block % 64);
	roce_conns_review(worker);
}

/* Only a request fails for a way that is blocked. A connection has its timeouts for that. */
void
roce_conns_take_refusal(struct roce_station *station, const struct roce_refusal *refusal)
{
	struct roce_worker *worker = roce_worker_with(station);
	struct roce_cm *cm = &worker->conns.cm;
	struct roce_cm_conn *conn = refusal->qp_num == ROCE_GSI_QP_NUM ?
					    roce_cm_find_id(cm, refusal->id) :
					    roce_cm_find_peer(cm, &refusal->peer, refusal->qp_num);

	if (conn == NULL || !roce_addr_equal(&conn->info.peer_addr, &refusal->peer))
		return;
	if (conn->state == ROCE_CM_REQ_SENT) {
		conn->info.reject_reason = refusal->reason;
		roce_cm_unreachable(cm, conn, refusal->status, station->now_ns);
	} else if (refusal->status == -ECONNREFUSED) {
		roce_cm_peer_gone(cm, conn, -ECONNRESET, station->now_ns);
	}
	if (refusal->status == -ECONNREFUSED && refusal->is_from_kernel) {
		worker->conns.closed_host = refusal->peer;
		roce_conns_review(worker);
	}
}
