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

static struct roce_own_losses
own_losses(const struct roce_dev_qp *qp)
{
	const struct roce_worker *worker = roce_worker_of(qp->base.worker);
	const struct roce_counters *counters = &worker->env.counters;
	struct roce_own_losses losses = {
		.stalled = (uint32_t)counters->drop_tx_stalled,
		.no_mbuf = (uint32_t)counters->tx_no_mbuf,
		.injected = (uint32_t)counters->drop_injected,
	};

	/* Any worker may have been the one to pass a frame on. */
	for (unsigned int index = 0; index < ROCE_MAX_WORKERS; index++) {
		const struct roce_worker *other = roce_worker_at(worker->dev, index);

		if (other != NULL)
			losses.worker_full += (uint32_t)__atomic_load_n(
				&other->env.counters.drop_worker_full, __ATOMIC_RELAXED);
	}
	return losses;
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
	const bool is_new = !has_slot(qp);

	if (is_new)
		take_slot(qp);
	if (is_new || (incident == ROCE_INCIDENT_timeouts &&
		       transport->requester.retries_left == transport->requester.retry_count))
		ledger_of(qp)->losses_before[qp->ledger_slot] = own_losses(qp);
	ledger_of(qp)->counts[qp->ledger_slot][incident] += count;
	roce_trace_incident(qp->base.worker->dev->dev_id, qp->base.qp_num,
			    roce_incident_name(incident), count);
}

uint64_t
roce_ledger_count(const struct roce_dev_qp *qp, enum roce_incident incident)
{
	return has_slot(qp) ? ledger_of(qp)->counts[qp->ledger_slot][incident] : 0;
}

struct roce_own_losses
roce_ledger_own_losses(const struct roce_dev_qp *qp)
{
	const struct roce_own_losses now = own_losses(qp);
	const struct roce_own_losses before =
		has_slot(qp) ? ledger_of(qp)->losses_before[qp->ledger_slot] : now;
	/* A worker that is destroyed takes its count along. */
	const int32_t worker_full = (int32_t)(now.worker_full - before.worker_full);

	return (struct roce_own_losses){
		.stalled = now.stalled - before.stalled,
		.worker_full = (uint32_t)RTE_MAX(worker_full, 0),
		.no_mbuf = now.no_mbuf - before.no_mbuf,
		.injected = now.injected - before.injected,
	};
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
