/* SPDX-License-Identifier: BSD-3-Clause */

#include "roce_qp.h"
#include "roce_trace.h"

const char *
roce_incident_name(enum roce_incident incident)
{
#define NAME(name) #name,
	static const char *const names[] = {ROCE_INCIDENTS(NAME)};

	return names[incident];
}

static struct roce_ledger *
ledger_of(const struct roce_dev_qp *qp)
{
	return &roce_worker_of(qp->base.worker)->ledger;
}

static bool
has_slot(const struct roce_dev_qp *qp)
{
	return ledger_of(qp)->owners[qp->ledger_slot] == qp;
}

static void
take_slot(struct roce_dev_qp *qp)
{
	struct roce_ledger *ledger = ledger_of(qp);
	uint32_t slot;

	do
		slot = ledger->next_slot++ % ROCE_LEDGER_SIZE;
	while (ledger->owners[slot] != NULL && ledger->nb_owners != ROCE_LEDGER_SIZE);
	if (ledger->owners[slot] != NULL)
		ledger->owners[slot]->lost_ledger_slot = true;
	else
		ledger->nb_owners++;
	ledger->owners[slot] = qp;
	memset(ledger->counts[slot], 0, sizeof(ledger->counts[slot]));
	qp->ledger_slot = slot;
}

void
roce_ledger_note(struct roce_qp *transport, enum roce_incident incident, uint32_t count)
{
	struct roce_dev_qp *qp = container_of(transport, struct roce_dev_qp, transport);

	if (!has_slot(qp))
		take_slot(qp);
	ledger_of(qp)->counts[qp->ledger_slot][incident] += count;
	roce_trace_incident(qp->base.worker->dev->dev_id, qp->base.qp_num,
			    roce_incident_name(incident), count);
}

uint64_t
roce_ledger_count(const struct roce_dev_qp *qp, enum roce_incident incident)
{
	return has_slot(qp) ? ledger_of(qp)->counts[qp->ledger_slot][incident] : 0;
}

void
roce_ledger_forget(struct roce_dev_qp *qp)
{
	if (has_slot(qp)) {
		ledger_of(qp)->owners[qp->ledger_slot] = NULL;
		ledger_of(qp)->nb_owners--;
	}
	qp->lost_ledger_slot = false;
}
