/* SPDX-License-Identifier: BSD-3-Clause */

/* Ranks the reasons for an unreliable QP's drops, and words each. */

#include <inttypes.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "diag/drops.h"

/* drop_out_of_sequence is left out: it only follows from one of these. */
static const char *const reasons[ROCE_NB_INCIDENTS] = {
	[ROCE_INCIDENT_drop_access_denied] =
		"a write had a wrong rkey or address, or its region or this QP lacks the right",
	[ROCE_INCIDENT_mtu_mismatches] = "the path MTUs differ",
	[ROCE_INCIDENT_drop_no_receive] = "no receive was posted, or the CQ was full",
	[ROCE_INCIDENT_drop_too_long] = "a message was longer than its receive",
	[ROCE_INCIDENT_drop_bad_receive] = "a receive had a bad key",
	[ROCE_INCIDENT_drop_invalid_request] =
		"a packet's length or opcode did not fit its message",
	[ROCE_INCIDENT_drop_bad_opcode] = "the sender used another transport or an unknown opcode",
	[ROCE_INCIDENT_drop_bad_icrc] = "packets had a wrong ICRC",
	[ROCE_INCIDENT_drop_bad_pkey] = "packets had a wrong P_Key",
	[ROCE_INCIDENT_drop_bad_qkey] = "datagrams had a wrong Q_Key",
	[ROCE_INCIDENT_drop_qp_state] = "packets came while the QP was not ready",
	[ROCE_INCIDENT_drop_wrong_source] =
		"packets came from another address or VLAN than the path's",
	[ROCE_INCIDENT_drop_not_for_us] = "packets were for an address that is not ours",
	[ROCE_INCIDENT_rx_duplicates] = "packets came late or twice",
	[ROCE_INCIDENT_uc_sequence_jumps] =
		"the sender restarted, was joined late, or did not start at recv_psn",
	[ROCE_INCIDENT_drop_no_neighbour] = "nobody answered for a destination's address",
	[ROCE_INCIDENT_drop_no_address] = "the QP's own address was removed",
};

struct finding {
	const char *counter;
	const char *reason;
	uint64_t count;
};

static int
most_first(const void *one, const void *other)
{
	const struct finding *a = one, *b = other;

	return a->count != b->count ? (a->count < b->count) - (a->count > b->count) :
				      strcmp(a->counter, b->counter);
}

/* Returns how many there are. */
static size_t
find(const struct roce_dev_qp *qp, struct finding findings[ROCE_NB_INCIDENTS + 1])
{
	size_t nb_findings = 0;

	for (enum roce_incident incident = 0; incident < ROCE_NB_INCIDENTS; incident++) {
		uint64_t count = roce_qp_incidents(qp, incident);

		/* A packet of another MTU counts as both. */
		if (incident == ROCE_INCIDENT_drop_invalid_request)
			count -= roce_qp_incidents(qp, ROCE_INCIDENT_mtu_mismatches);
		if (count != 0 && reasons[incident] != NULL)
			findings[nb_findings++] = (struct finding){roce_incident_name(incident),
								   reasons[incident], count};
	}
	if (qp->transport.lost_packets != 0)
		findings[nb_findings++] = (struct finding){
			"lost_packets", "packets did not reach the QP", qp->transport.lost_packets};
	qsort(findings, nb_findings, sizeof(*findings), most_first);
	return nb_findings;
}

/* Whole or not at all. */
static void
append(char *text, size_t size, const char *separator, const char *words)
{
	const size_t used = strlen(text);

	if (used + strlen(separator) + strlen(words) < size)
		snprintf(text + used, size - used, "%s%s", used != 0 ? separator : "", words);
}

/* No QP can be named for a frame that the port never handed over. */
static void
tell_of_port(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation)
{
	struct roce_dev *dev = roce_worker_of(qp->base.worker)->dev;
	const uint64_t nb_missed =
		__atomic_load_n(&dev->host.own_counters.drop_port_full, __ATOMIC_RELAXED);
	char fact[64];

	roce_port_suspect_drops(&dev->port);
	if (nb_missed == 0 || (qp->transport.service == ROCE_UC && qp->transport.lost_packets == 0))
		return;
	snprintf(fact, sizeof(fact), "The whole device's drop_port_full: %" PRIu64 ".", nb_missed);
	append(explanation->facts, sizeof(explanation->facts), " ", fact);
	if (qp->base.failure == RTE_RDMA_SUCCESS)
		append(explanation->cause, sizeof(explanation->cause), "; ",
		       "the port's receive ring has overflowed: poll more often, or raise rxd=");
}

void
roce_drops_explain(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation)
{
	struct finding findings[ROCE_NB_INCIDENTS + 1];
	const size_t nb_findings = find(qp, findings);
	char *facts = explanation->facts;

	if (qp->ledger_ticket.was_lost)
		append(facts, sizeof(explanation->facts), " ",
		       "It has had more trouble than is recalled; see the device's counters.");
	for (size_t i = 0; i < nb_findings; i++) {
		char fact[64];

		snprintf(fact, sizeof(fact), "%s: %" PRIu64 ".", findings[i].counter,
			 findings[i].count);
		append(facts, sizeof(explanation->facts), " ", fact);
		if (qp->base.failure == RTE_RDMA_SUCCESS)
			append(explanation->cause, sizeof(explanation->cause), "; ",
			       findings[i].reason);
	}
	tell_of_port(qp, explanation);
}
