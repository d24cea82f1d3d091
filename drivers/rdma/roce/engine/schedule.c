/* SPDX-License-Identifier: BSD-3-Clause */

/* Serves a worker's active QPs in turn: packets out, completions, and timers. */

#include "engine/schedule.h"
#include "engine/dispatch.h"
#include "engine/qp.h"

/* A poll ends after this many packets or turns. */
#define POLL_BUDGET (2 * (int)ROCE_BURST)

#define MOST_ROUTED_AHEAD 128U

/* A lazy ACK waits for some ten round trips. */
#define ACK_HOLD_NS 20000U
#define SOCKET_ACK_HOLD_NS 200000U

static const struct roce_dev_ah *
ah_at(const struct roce_dev_qp *qp, uint32_t index)
{
	return container_of(roce_sq_at(&qp->transport.sq, index)->ah, struct roce_dev_ah, base);
}

/* Datagrams take the route of their address handle, which other workers may be reading. */
static void
follow_ah(struct roce_dev_qp *qp)
{
	const struct roce_dev_ah *ah = ah_at(qp, qp->transport.sq.sent);

	if (ah->serial == qp->ah_serial)
		return;
	qp->ah_serial = ah->serial;
	qp->route = ah->route;
	if (ah->udp_source_port == 0)
		roce_prefix_set_source_port(&qp->route.prefix,
					    roce_udp_source_port(qp->base.qp_num, ROCE_24_BITS));
}

/* Returns how many datagrams, from the next on, are for one block. */
static uint16_t
aim_at_block(struct roce_dev_qp *qp)
{
	const struct roce_sq *sq = &qp->transport.sq;
	const uint32_t end = RTE_MIN(sq->posted - sq->sent, ROCE_BURST);
	const uint16_t block = roce_block_of_qp(roce_sq_at(sq, sq->sent)->remote_qp_num);
	uint16_t count = 1;

	while (count < end &&
	       roce_block_of_qp(roce_sq_at(sq, sq->sent + count)->remote_qp_num) == block)
		count++;
	qp->route.block = block;
	return count;
}

/* On the loop. Returns how many packets, from the next on, are for one QP. */
static __rte_noinline uint16_t
aim_at_worker(struct roce_worker *worker, struct roce_dev_qp *qp)
{
	const struct roce_sq *sq = &qp->transport.sq;
	uint32_t qp_num = qp->transport.dest_qp_num;
	uint16_t count = ROCE_BURST;

	if (qp->transport.service == ROCE_UD) {
		const uint32_t end = RTE_MIN(sq->posted - sq->sent, ROCE_BURST);

		qp_num = roce_sq_at(sq, sq->sent)->remote_qp_num;
		for (count = 1;
		     count < end && roce_sq_at(sq, sq->sent + count)->remote_qp_num == qp_num;)
			count++;
	}
	roce_dispatch_aim(worker, &qp->route, qp_num);
	return count;
}

/* While one datagram waits for its next hop, ask for those of the datagrams behind it. */
static void
route_ahead(struct roce_worker *worker, struct roce_dev_qp *qp)
{
	const struct roce_sq *sq = &qp->transport.sq;
	const uint32_t end = RTE_MIN(sq->posted - sq->sent, MOST_ROUTED_AHEAD);
	uint32_t ahead = (uint8_t)(qp->routed_ahead - sq->sent);

	for (ahead = ahead <= end ? ahead : 0; ahead < end; ahead++) {
		struct roce_route route = ah_at(qp, sq->sent + ahead)->route;

		roce_route_resolve(&worker->station, &route, NULL);
	}
	qp->routed_ahead = (uint8_t)(sq->sent + end);
}

/*
 * Datagrams for a next hop that is overdue step aside for those behind. The last one of a queue
 * holds up nothing, so it stays, and its completion still says that it has left.
 */
static __rte_noinline uint16_t
step_aside(struct roce_worker *worker, struct roce_dev_qp *qp, enum roce_route_state state)
{
	struct roce_link *link = worker->station.links[qp->route.link];
	const struct roce_sq *sq = &qp->transport.sq;
	struct roce_packet packets[ROCE_BURST];
	uint32_t count = sq->posted - sq->sent - (roce_sq_room(sq) != 0);

	route_ahead(worker, qp);
	if (count == 0 || state != ROCE_ROUTE_OVERDUE)
		return 0;
	count = roce_qp_output(&qp->transport, packets, RTE_MIN(count, ROCE_BURST),
			       worker->station.now_ns);
	ROCE_COUNT(&qp->transport, drop_no_neighbour,
		   link->ops->defer(link, &qp->route, packets,
				    roce_station_inject_loss(&worker->station, packets, count)));
	return count;
}

static void
route_changed(struct roce_waiter *waiter)
{
	struct roce_dev_qp *qp = container_of(waiter, struct roce_dev_qp, waiter);

	qp->place = ROCE_QP_IDLE;
	roce_qp_activate(qp);
}

/* Returns how many packets the QP gave, and sets the place where it now belongs. */
static __rte_always_inline uint16_t
transmit(struct roce_worker *worker, struct roce_dev_qp *qp, enum roce_qp_place *place)
{
	struct roce_packet packets[ROCE_BURST];
	enum roce_route_state state;
	struct roce_link *link;
	uint16_t most = ROCE_BURST;
	uint16_t count;

	if (qp->transport.service == ROCE_UD) {
		follow_ah(qp);
		if (roce_dev_has_iface(worker->dev))
			most = aim_at_block(qp);
	}
	if (unlikely(roce_route_is_local(&qp->route)))
		most = aim_at_worker(worker, qp);
	state = roce_route_check(&worker->station, &qp->route);
	if (unlikely(roce_route_state_waits(state))) {
		count = qp->transport.service == ROCE_UD ? step_aside(worker, qp, state) : 0;
		*place = count != 0 ? ROCE_QP_ACTIVE : ROCE_QP_AWAITS_ROUTE;
		return count;
	}
	link = worker->station.links[qp->route.link];
	count = likely(state == ROCE_ROUTE_READY) ? link->ops->room(link, &qp->route, false) :
						    ROCE_BURST;
	if (unlikely(count == 0)) {
		*place = link->ops->await_room != NULL ? ROCE_QP_AWAITS_ROUTE : ROCE_QP_ACTIVE;
		return 0;
	}
	count = roce_qp_output(&qp->transport, packets, RTE_MIN(count, most),
			       worker->station.now_ns);
	/* With no way to the peer the packets are lost, and the transport deals with that. */
	if (likely(state == ROCE_ROUTE_READY))
		link->ops->send(link, &qp->route, packets,
				roce_station_inject_loss(&worker->station, packets, count));
	else if (state == ROCE_ROUTE_NO_NEIGHBOUR)
		ROCE_COUNT(&qp->transport, drop_no_neighbour, count);
	else
		ROCE_COUNT(&qp->transport, drop_no_address, count);
	if ((count != 0 || qp->transport.requester.window_pending) &&
	    roce_qp_has_output(&qp->transport))
		*place = ROCE_QP_ACTIVE;
	return count;
}

static void
put(struct roce_worker *worker, struct roce_dev_qp *qp, enum roce_qp_place place)
{
	/* Its own turn may have woken it. */
	roce_qp_unlist(qp);
	qp->place = place;
	if (likely(place == ROCE_QP_ACTIVE)) {
		TAILQ_INSERT_TAIL(&worker->active, qp, link);
	} else if (place == ROCE_QP_AWAITS_CQ) {
		TAILQ_INSERT_TAIL(&worker->waiting, qp, link);
	} else {
		qp->waiter.wake = route_changed;
		if (!roce_route_await(&worker->station, &qp->route, &qp->waiter))
			route_changed(&qp->waiter);
	}
}

static uint64_t
end_of_hold(const struct roce_worker *worker, const struct roce_dev_qp *qp)
{
	const bool is_on_socket =
		qp->route.link == ROCE_LINK_NETWORK && roce_dev_has_iface(worker->dev);

	return worker->station.now_ns + (is_on_socket ? SOCKET_ACK_HOLD_NS : ACK_HOLD_NS);
}

/* Returns the work done. */
static __rte_always_inline int
serve(struct roce_worker *worker, struct roce_dev_qp *qp, bool may_hold_ack)
{
	struct roce_qp *transport = &qp->transport;
	uint32_t retired = transport->sq.retired + transport->own_rq.tail;
	const bool holds_ack =
		unlikely(may_hold_ack) && roce_qp_hold_ack(transport, end_of_hold(worker, qp));
	enum roce_qp_place place = ROCE_QP_IDLE;
	uint64_t deadline_ns;
	int work = 0;

	roce_qp_unlist(qp);
	if (roce_qp_has_output(transport))
		work = transmit(worker, qp, &place);
	/* No list waits for both the CQ and the route. */
	if (unlikely(!roce_qp_retire(transport)))
		place = place == ROCE_QP_IDLE ? ROCE_QP_AWAITS_CQ : ROCE_QP_ACTIVE;
	if (place != ROCE_QP_IDLE)
		put(worker, qp, place);
	/* Each ACK moves the deadline on. The timer stays, and catches up when it fires. */
	deadline_ns = roce_qp_deadline(transport);
	if (deadline_ns < (roce_timer_running(&qp->timer) ? qp->timer.due_ns : ROCE_NEVER))
		roce_timer_start(&worker->station.wheel, &qp->timer, deadline_ns);
	return work + holds_ack + (retired != transport->sq.retired + transport->own_rq.tail);
}

/* Turn the list, keeping its circular order. */
static void
put_first(struct roce_qp_list *list, struct roce_dev_qp *qp)
{
	struct roce_dev_qp *first = TAILQ_FIRST(list);
	struct roce_dev_qp **before = qp->link.tqe_prev;

	if (first == NULL || qp == first)
		return;
	*list->tqh_last = first;
	first->link.tqe_prev = list->tqh_last;
	*before = NULL;
	list->tqh_last = before;
	list->tqh_first = qp;
	qp->link.tqe_prev = &list->tqh_first;
}

/*
 * Once a QP has found no room in the port, the others only get the rest of their work done, and
 * the next room is that QP's. Otherwise a port that takes frames slowly would favour a few.
 */
int
roce_schedule_run(struct roce_worker *worker)
{
	struct roce_dev_qp *first_stuck = NULL;
	struct roce_dev_qp *next_in_line = NULL;
	int budget = POLL_BUDGET;
	int total = 0;

	do {
		struct roce_dev_qp *qp = TAILQ_FIRST(&worker->active);
		int work;

		if (qp == NULL || qp == first_stuck)
			break;
		work = serve(worker, qp,
			     (qp->base.flags & RTE_RDMA_QP_F_LAZY_ACK) != 0 &&
				     !worker->station.is_intermittent);
		if (unlikely(qp->place == ROCE_QP_ACTIVE && work == 0)) {
			if (first_stuck == NULL)
				first_stuck = qp;
			if (next_in_line == NULL && !qp->transport.requester.window_pending)
				next_in_line = qp;
		}
		total += work;
		budget -= RTE_MAX(work, 1);
	} while (budget > 0);
	/* Turns that led to nothing still leave QPs unserved, so the worker is not idle. */
	total += budget <= 0 && first_stuck == NULL && total == 0;
	if (unlikely(next_in_line != NULL))
		put_first(&worker->active, next_in_line);
	return total;
}

void
roce_schedule_resume(struct roce_worker *worker)
{
	while (!TAILQ_EMPTY(&worker->waiting))
		roce_qp_activate(TAILQ_FIRST(&worker->waiting));
}

void
roce_schedule_release_ack(struct roce_worker *worker)
{
	struct roce_qp *transport = roce_env_release_ack(&worker->env);

	serve(worker, container_of(transport, struct roce_dev_qp, transport), false);
}

void
roce_schedule_expire(struct roce_timer *timer)
{
	struct roce_dev_qp *qp = container_of(timer, struct roce_dev_qp, timer);
	struct roce_worker *worker = roce_worker_of(qp->base.worker);
	const uint64_t nb_timeouts = worker->env.counters.timeouts;

	roce_qp_expire(&qp->transport, worker->station.now_ns);
	if (worker->env.counters.timeouts != nb_timeouts)
		roce_route_doubt(&worker->station, &qp->route);
	roce_qp_activate(qp);
}
