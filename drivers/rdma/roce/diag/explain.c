/* SPDX-License-Identifier: BSD-3-Clause */

/* Puts into words where a QP stands, and what keeps its requests from being answered. */

#include <inttypes.h>
#include <stdarg.h>

#include <rte_ether.h>

#include <rte_rdmadev_pmd_lookup.h>

#include "diag/diag.h"
#include "diag/drops.h"

/* No link has an MTU below IPv6's least, which leaves this much beside the longest headers. */
#define SAFE_PAYLOAD (1280U - 84U)

static void __rte_format_printf(2, 3)
	add_fact(struct rte_rdma_pmd_explanation *explanation, const char *format, ...)
{
	char *facts = explanation->facts;
	size_t used = strlen(facts);
	va_list args;

	if (used != 0 && used + 1 < sizeof(explanation->facts))
		facts[used++] = ' ';
	va_start(args, format);
	vsnprintf(facts + used, sizeof(explanation->facts) - used, format, args);
	va_end(args);
}

/* A frame starts with it. */
static const struct rte_ether_addr *
next_hop_mac(const struct roce_route *route)
{
	return (const struct rte_ether_addr *)route->prefix.bytes;
}

static bool
has_iface(const struct roce_dev_qp *qp)
{
	return roce_dev_has_iface(roce_worker_of(qp->base.worker)->dev);
}

static bool
was_resolved(const struct roce_dev_qp *qp)
{
	return has_iface(qp) || roce_route_is_local(&qp->route) ||
	       !rte_is_zero_ether_addr(next_hop_mac(&qp->route));
}

static void
tell_route(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation)
{
	const struct roce_route *route = &qp->route;
	const char *whose = route->takes_gateway ? "The gateway's" : "Its";
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), next_hop_mac(route));
	if (route->link == ROCE_LINK_SHM)
		add_fact(explanation, "It is on this host, and packets go through shared memory.");
	else if (has_iface(qp))
		add_fact(explanation, "Packets go through a UDP socket.");
	else if (roce_route_is_local(route))
		add_fact(explanation, "It is on this device.");
	else if (route->fixed_mac)
		add_fact(explanation, "Frames go to the MAC address given, %s.", mac);
	else if (was_resolved(qp))
		add_fact(explanation, "%s MAC address was resolved to %s.", whose, mac);
	else
		add_fact(explanation, "%s MAC address was never resolved.", whose);
}

static uint32_t
nb_acknowledged(const struct roce_dev_qp *qp)
{
	return qp->transport.requester.acked_seq - qp->base.attr.send_psn;
}

static uint32_t
awaited_psn(const struct roce_dev_qp *qp)
{
	return qp->transport.requester.acked_seq & ROCE_24_BITS;
}

static void
tell_progress(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation)
{
	const struct roce_evidence *evidence = &qp->transport.evidence;

	if (evidence->has_refused)
		add_fact(explanation,
			 "The fault is in the peer's request with PSN %#x, which was refused.",
			 qp->transport.responder.expected_seq & ROCE_24_BITS);
	else if (nb_acknowledged(qp) != 0)
		add_fact(explanation, "The peer has acknowledged up to PSN %#x.",
			 (awaited_psn(qp) - 1) & ROCE_24_BITS);
	else if (evidence->was_answered)
		add_fact(explanation, "The peer has answered, and acknowledged nothing.");
	else if (qp->transport.responder.expected_seq != qp->base.attr.recv_psn)
		add_fact(explanation, "The peer has sent requests, and never an answer.");
	else
		add_fact(explanation, "Nothing ever came back.");
	if (!evidence->is_stuck)
		return;
	add_fact(explanation, "The oldest unfinished packet is PSN %#x, with %u bytes of a %s.",
		 awaited_psn(qp), evidence->stuck_length,
		 rte_rdma_opcode_name(evidence->stuck_opcode));
	if (!qp->ledger_ticket.was_lost)
		add_fact(explanation, "Timeouts: %" PRIu64 ".",
			 roce_qp_incidents(qp, ROCE_INCIDENT_timeouts));
}

static void
tell_speed(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation)
{
	static const char *const limits[] = {
		[ROCE_LIMIT_APPLICATION] = "the application: all that it posted is sent",
		[ROCE_LIMIT_PATH] = "the path",
		[ROCE_LIMIT_RECEIVES] = "the peer's receives",
		[ROCE_LIMIT_READ_DEPTH] = "max_rd_atomic, or a fence",
		[ROCE_LIMIT_RATE] = "its rate limit, or congestion marks",
		[ROCE_LIMIT_PORT] = "our port, or the worker's polls",
	};
	const struct roce_requester *requester = &qp->transport.requester;
	const struct roce_path *path = qp->transport.stake.path;

	if (path->rtt_ns != 0 && requester->nb_sent != 0)
		add_fact(explanation,
			 "The round trip is %.1f us, the window is %u packets, and %.1f%% were "
			 "resent.",
			 path->rtt_ns / 1e3, path->window,
			 100 * (double)requester->nb_resent / (double)requester->nb_sent);
	add_fact(explanation, "It is limited by %s.", limits[roce_qp_limit(&qp->transport)]);
}

static const char *
cause_on_iface(const struct roce_dev_qp *qp)
{
	const uint16_t faults = qp->transport.evidence.faults;
	const bool is_on_host = qp->route.link == ROCE_LINK_SHM;

	if ((faults & ROCE_FAULT_REFUSED) != 0)
		return is_on_host ?
			       "no process of this user has the peer's QP number: it has ended, "
			       "it is another user's, or dest_qp_num is wrong" :
			       "the peer's host says that nothing has UDP port 4791: the peer "
			       "has ended, or a firewall rejects it";
	if ((faults & ROCE_FAULT_STALLED) != 0)
		return is_on_host ? "the peer does not read its ring: it is stopped or not polled" :
				    "the kernel takes no more packets from the socket";
	if ((faults & ROCE_FAULT_NEXT_HOP_SILENT) != 0)
		return "the kernel cannot reach the peer's address; try ping, and check the "
		       "firewall";
	return NULL;
}

static const char *
cause_on_the_way(const struct roce_dev_qp *qp)
{
	const uint16_t faults = qp->transport.evidence.faults;

	if ((faults & ROCE_FAULT_NO_ADDRESS) != 0)
		return "the QP's own address has been removed";
	if ((faults & ROCE_FAULT_LINK_DOWN) != 0)
		return "the link is down";
	if (has_iface(qp) && cause_on_iface(qp) != NULL)
		return cause_on_iface(qp);
	if ((faults & ROCE_FAULT_STALLED) != 0)
		return "the port takes no frames";
	if (!was_resolved(qp) && qp->route.takes_gateway)
		return "the gateway does not answer; check its address, the VLAN and the cable";
	if (!was_resolved(qp))
		return "no host has the peer's address; check that, the VLAN and the cable";
	if ((faults & ROCE_FAULT_NEXT_HOP_SILENT) != 0)
		return "the next hop no longer answers for its address: it is down, cut off or not "
		       "polled";
	if (roce_qp_incidents(qp, ROCE_INCIDENT_drop_wrong_source) != 0 && nb_acknowledged(qp) == 0)
		return "the peer sends from another address or VLAN than the path names";
	if (roce_qp_incidents(qp, ROCE_INCIDENT_drop_bad_icrc) != 0 && nb_acknowledged(qp) == 0)
		return "the peer's packets have a wrong ICRC";
	return NULL;
}

static const char *
cause_in_the_device(const struct roce_dev_qp *qp)
{
	const uint16_t faults = qp->transport.evidence.faults;

	if ((faults & ROCE_FAULT_WORKER_FULL) != 0)
		return "this device has been dropping frames for a worker that is not polled, or "
		       "cannot keep up (drop_worker_full)";
	if ((faults & ROCE_FAULT_PORT_OVERRUN) != 0)
		return "this device's port has been dropping what it receives (drop_port_full, "
		       "rx_no_mbuf); poll more often, or raise rxd= or mbufs=";
	if ((faults & ROCE_FAULT_POOL_EMPTY) != 0)
		return "this device has had no mbufs to send with (tx_no_mbuf); raise mbufs=";
	if ((faults & ROCE_FAULT_LOSS_INJECTED) != 0)
		return "this device has been told to drop frames (drop_injected)";
	return NULL;
}

static bool
has_local_peer(const struct roce_dev_qp *qp)
{
	return qp->route.link != ROCE_LINK_NETWORK &&
	       rte_rdma_pmd_qp_find(qp->base.worker->dev, qp->transport.dest_qp_num) != NULL;
}

static bool
may_be_too_long(const struct roce_dev_qp *qp)
{
	const struct roce_evidence *evidence = &qp->transport.evidence;

	return evidence->stuck_length > SAFE_PAYLOAD && !evidence->as_long_passed &&
	       qp->route.link == ROCE_LINK_NETWORK &&
	       !(evidence->was_not_ready && evidence->told_psn == awaited_psn(qp));
}

static void
blame_known_peer(const struct roce_dev_qp *qp, char *text, size_t size)
{
	if (may_be_too_long(qp) && qp->transport.evidence.knows_all)
		snprintf(text, size,
			 "an MTU black hole: short packets pass and none this long has; lower the "
			 "path MTU, or raise the MTU of each link");
	else
		snprintf(text, size, "the peer's QP has failed, is gone or is not being polled%s%s",
			 qp->transport.requester.nb_gaps != 0 ?
				 "; or the path loses too many frames" :
				 "",
			 may_be_too_long(qp) ?
				 "; or an MTU black hole, if no packet this long has passed yet" :
				 "");
}

/* A responder answers a repeated send or write, but may drop a read or atomic from the past. */
static void
blame_silent_peer(const struct roce_dev_qp *qp, char *text, size_t size)
{
	const char *unproven = "";

	if (qp->route.fixed_mac)
		unproven = "the MAC address or the peer's address is wrong; or ";
	else if (qp->route.takes_gateway || (has_iface(qp) && qp->route.link == ROCE_LINK_NETWORK))
		unproven = "the peer's address is wrong, or a route there or back is missing; or ";
	snprintf(text, size,
		 "%sdest_qp_num is wrong, or that QP is not ready or has another peer%s%s",
		 unproven,
		 rte_rdma_pmd_op_has(qp->transport.evidence.stuck_opcode, RTE_RDMA_PMD_OP_FETCHES) ?
			 "; or send_psn is behind the peer's" :
			 "",
		 may_be_too_long(qp) ? "; or an MTU black hole, if a short message passes" : "");
}

static void
tell_cause(const struct roce_dev_qp *qp, char *text, size_t size)
{
	const struct roce_evidence *evidence = &qp->transport.evidence;
	const char *cause = cause_on_the_way(qp);

	if (cause != NULL)
		snprintf(text, size, "%s", cause);
	else if (nb_acknowledged(qp) == 0 && evidence->was_told &&
		 evidence->told_psn != awaited_psn(qp))
		snprintf(text, size, "send_psn is wrong: the peer expects PSN %#x",
			 (unsigned int)evidence->told_psn);
	else if (cause_in_the_device(qp) != NULL)
		snprintf(text, size, "%s", cause_in_the_device(qp));
	/* A connection manager has had its answers, and has agreed on the numbers. */
	else if (nb_acknowledged(qp) != 0 || evidence->was_answered || qp->base.conn != NULL)
		blame_known_peer(qp, text, size);
	else if (has_local_peer(qp))
		snprintf(text, size,
			 "the peer's QP is not ready, has another peer, or is not being polled%s",
			 evidence->stuck_opcode >= RTE_RDMA_OP_READ ?
				 "; or send_psn is behind the peer's" :
				 "");
	else
		blame_silent_peer(qp, text, size);
}

/* A QP that retries for ever, or has no timeout, never fails. */
static bool
is_held_up(const struct roce_dev_qp *qp)
{
	const struct roce_requester *requester = &qp->transport.requester;

	return qp->base.state == RTE_RDMA_QP_RTS && qp->transport.evidence.is_stuck &&
	       (requester->retries_left != requester->retry_count || requester->timeout_us == 0 ||
		qp->transport.evidence.faults != 0);
}

void
roce_dev_qp_explain(struct rte_rdma_qp *base, struct rte_rdma_pmd_explanation *explanation)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(base);

	if (base->type != RTE_RDMA_QP_UD && !roce_addr_is_any(&base->attr.path.dest))
		tell_route(qp, explanation);
	if (base->type != RTE_RDMA_QP_RC) {
		roce_drops_explain(qp, explanation);
		return;
	}
	if (roce_addr_is_any(&base->attr.path.dest))
		return;
	/* It has never been in RTS. */
	if (qp->transport.requester.window == 0 && !qp->transport.evidence.has_refused)
		return;
	if (base->failure == RTE_RDMA_SUCCESS)
		roce_qp_investigate(qp);
	tell_progress(qp, explanation);
	if (base->state == RTE_RDMA_QP_RTS)
		tell_speed(qp, explanation);
	if (base->state == RTE_RDMA_QP_RTS && qp->transport.requester.rnr_wait)
		snprintf(explanation->cause, sizeof(explanation->cause),
			 "the peer has no receive posted, or no room in its CQ");
	else if (base->failure == RTE_RDMA_RETRY_EXCEEDED || is_held_up(qp))
		tell_cause(qp, explanation->cause, sizeof(explanation->cause));
}

void
roce_dev_qp_dump(const struct rte_rdma_qp *base, FILE *file)
{
	const struct roce_qp *qp = &container_of(base, const struct roce_dev_qp, base)->transport;

	fprintf(file, " queued_sends=%u queued_recvs=%u next_psn=%#x", roce_sq_count(&qp->sq),
		roce_rq_count(&qp->own_rq), qp->requester.next_seq & ROCE_24_BITS);
	if (qp->service != ROCE_UD)
		fprintf(file, " expected_psn=%#x", qp->responder.expected_seq & ROCE_24_BITS);
	if (qp->service == ROCE_RC)
		fprintf(file, " unacked_psn=%#x window=%u retransmits=%" PRIu64,
			qp->requester.acked_seq & ROCE_24_BITS,
			qp->stake.path != NULL ? qp->stake.path->window : 0, qp->retransmits);
}
