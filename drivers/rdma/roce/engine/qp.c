/* SPDX-License-Identifier: BSD-3-Clause */

/* What a worker does with a QP besides moving its packets. */

#include "engine/qp.h"
#include "engine/trace.h"

#define DSCP_SHIFT 2
#define EPHEMERAL_PORTS 0xc000U

uint16_t
roce_udp_source_port(uint32_t qp_num, uint32_t other_qp_num)
{
	uint64_t pair =
		(uint64_t)RTE_MIN(qp_num, other_qp_num) << 24 | RTE_MAX(qp_num, other_qp_num);

	return (uint16_t)(EPHEMERAL_PORTS | (pair * UINT64_C(0x9e3779b97f4a7c15)) >> 50);
}

static void
invite_marks(struct roce_dev_qp *qp)
{
	const uint8_t traffic_class = roce_prefix_traffic_class(&qp->route.prefix);

	if (qp->transport.env->dcqcn->enabled != 0 && (traffic_class & ROCE_ECN_MASK) == 0)
		roce_prefix_set_traffic_class(&qp->route.prefix, traffic_class | ROCE_ECN_CAPABLE);
}

void
roce_qp_take_congestion(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);
	const struct roce_congestion *congestion = &worker->dev->congestion;
	struct roce_route route;
	struct roce_packet cnp;

	ROCE_COUNT(&qp->transport, rx_marked, 1);
	if (qp->transport.service == ROCE_UD ||
	    roce_route_check(&worker->station, &qp->route) != ROCE_ROUTE_READY ||
	    !roce_qp_take_mark(&qp->transport, &cnp, worker->station.now_ns))
		return;
	route = qp->route;
	roce_prefix_set_traffic_class(
		&route.prefix, (uint8_t)(congestion->cnp_dscp << DSCP_SHIFT | ROCE_ECN_CAPABLE));
	roce_prefix_set_priority(&route.prefix, (uint8_t)congestion->cnp_priority);
	roce_station_send_urgent(&worker->station, &route, &cnp);
}

void
roce_qp_set_state(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	struct roce_stake *stake = &qp->transport.stake;

	roce_qp_modify(&qp->transport, attr);
	if (attr->state == RTE_RDMA_QP_RESET && stake->path != NULL) {
		roce_paths_leave(&roce_worker_of(qp->base.worker)->paths, stake->path);
		stake->path = NULL;
	}
	qp->base.attr = *attr;
	qp->base.state = (uint8_t)attr->state;
}

static int
take_route(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr, struct roce_route route)
{
	route.block = roce_block_of_qp(attr->dest_qp_num);
	route.can_wait = qp->base.type == RTE_RDMA_QP_UC;
	if (qp->base.type == RTE_RDMA_QP_RC) {
		qp->transport.stake.path = roce_paths_join(&roce_worker_of(qp->base.worker)->paths,
							   &attr->path, &route);
		if (qp->transport.stake.path == NULL)
			return -ENOMEM;
	}
	qp->route = route;
	if (attr->path.udp_source_port == 0)
		roce_prefix_set_source_port(
			&qp->route.prefix,
			roce_udp_source_port(qp->base.qp_num, attr->dest_qp_num));
	invite_marks(qp);
	return 0;
}

int
roce_qp_apply(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr,
	      const struct roce_route *route)
{
	if (roce_qp_gets_route(qp, qp->base.state, attr->state) &&
	    take_route(qp, attr, *route) != 0)
		return -ENOMEM;
	roce_qp_set_state(qp, attr);
	if (attr->state == RTE_RDMA_QP_ERR || qp->transport.is_held)
		roce_qp_activate(qp);
	return 0;
}

void
roce_qp_wake(struct roce_qp *transport)
{
	roce_qp_activate(container_of(transport, struct roce_dev_qp, transport));
}

bool
roce_qp_probe_peer(struct roce_dev_qp *qp)
{
	struct roce_station *station = &roce_worker_of(qp->base.worker)->station;
	enum roce_route_state state;
	struct roce_packet probe;
	struct roce_link *link;

	if (qp->base.state == RTE_RDMA_QP_ERR)
		return true;
	state = roce_route_check(station, &qp->route);
	link = station->links[qp->route.link];
	if (state == ROCE_ROUTE_PENDING ||
	    (state == ROCE_ROUTE_READY && link->ops->room(link, &qp->route, false) == 0))
		return false;
	roce_qp_make_probe(&qp->transport, &probe);
	if (state == ROCE_ROUTE_READY)
		roce_station_send_urgent(station, &qp->route, &probe);
	else if (state == ROCE_ROUTE_OVERDUE)
		link->ops->defer(link, &qp->route, &probe, 1);
	return true;
}

static uint8_t
own_faults(const struct roce_dev_qp *qp)
{
	const struct roce_requester *requester = &qp->transport.requester;
	const struct roce_own_losses losses = roce_ledger_own_losses(
		&roce_worker_of(qp->base.worker)->ledger, &qp->ledger_ticket);

	/* It is not retrying, so those losses were not its own. */
	if (requester->retries_left == requester->retry_count)
		return 0;
	return (losses.stalled != 0 && !roce_route_is_local(&qp->route) ? ROCE_FAULT_STALLED : 0) |
	       (losses.worker_full != 0 ? ROCE_FAULT_WORKER_FULL : 0) |
	       (losses.no_mbuf != 0 ? ROCE_FAULT_POOL_EMPTY : 0) |
	       (losses.injected != 0 ? ROCE_FAULT_LOSS_INJECTED : 0);
}

void
roce_qp_investigate(struct roce_dev_qp *qp)
{
	const struct roce_worker *worker = roce_worker_of(qp->base.worker);
	struct roce_link *link = worker->station.links[qp->route.link];
	uint16_t faults = own_faults(qp);

	roce_qp_gather_evidence(&qp->transport, qp->base.attr.send_psn);
	if (!roce_route_has_address(&qp->route, &worker->station.settings.addresses))
		faults |= ROCE_FAULT_NO_ADDRESS;
	if (link != NULL && link->ops->faults != NULL)
		faults |= link->ops->faults(link, &qp->route,
					    qp->base.attr.timeout_us * ROCE_NS_PER_US);
	qp->transport.evidence.faults = faults;
}

void
roce_qp_note(struct roce_qp *transport, enum roce_incident incident, uint32_t count)
{
	struct roce_dev_qp *qp = container_of(transport, struct roce_dev_qp, transport);

	roce_ledger_note(
		&roce_worker_of(qp->base.worker)->ledger, &qp->ledger_ticket, incident, count,
		incident == ROCE_INCIDENT_timeouts &&
			transport->requester.retries_left == transport->requester.retry_count);
	roce_trace_incident(qp->base.worker->dev->dev_id, qp->base.qp_num,
			    roce_incident_name(incident), count);
}
