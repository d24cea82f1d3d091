/* SPDX-License-Identifier: BSD-3-Clause */

#include "port/congestion.h"

#define DSCP_SHIFT 2

void
roce_congestion_invite_marks(struct roce_dev_qp *qp)
{
	const uint8_t traffic_class = roce_prefix_traffic_class(&qp->route.prefix);

	if (qp->transport.env->dcqcn->enabled != 0 && (traffic_class & ROCE_ECN_MASK) == 0)
		roce_prefix_set_traffic_class(&qp->route.prefix, traffic_class | ROCE_ECN_CAPABLE);
}

void
roce_congestion_take_mark(struct roce_worker *worker, struct roce_dev_qp *qp)
{
	const struct roce_congestion *congestion = &worker->dev->congestion;
	struct roce_route route;
	struct roce_packet cnp;

	ROCE_COUNT(&qp->transport, rx_marked, 1);
	if (qp->transport.service == ROCE_UD ||
	    roce_route_check(worker, &qp->route) != ROCE_ROUTE_READY ||
	    !roce_qp_take_mark(&qp->transport, &cnp, worker->now_ns))
		return;
	route = qp->route;
	roce_prefix_set_traffic_class(
		&route.prefix, (uint8_t)(congestion->cnp_dscp << DSCP_SHIFT | ROCE_ECN_CAPABLE));
	roce_prefix_set_priority(&route.prefix, (uint8_t)congestion->cnp_priority);
	roce_tx_control_packet(worker, &route, &cnp);
}
