/* SPDX-License-Identifier: BSD-3-Clause */

/* Deals a worker's sets of counters out to the QPs that have incidents. */

#include "engine/ledger.h"

const char *
roce_incident_name(enum roce_incident incident)
{
#define NAME(name) #name,
	static const char *const names[] = {ROCE_INCIDENTS(NAME)};

	return names[incident];
}

static bool
has_slot(const struct roce_ledger *ledger, const struct roce_ledger_ticket *ticket)
{
	return ledger->owners[ticket->slot] == ticket;
}

static struct roce_own_losses
own_losses(const struct roce_station *station)
{
	const struct roce_counters *counters = station->counters;
	struct roce_own_losses losses = {
		.stalled = (uint32_t)counters->drop_tx_stalled,
		.no_mbuf = (uint32_t)counters->tx_no_mbuf,
		.injected = (uint32_t)counters->drop_injected,
	};

	/* Any worker may have been the one to pass a frame on. */
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++) {
		const struct roce_station *other = roce_station_at(station->host, index);

		if (other != NULL)
			losses.worker_full += (uint32_t)__atomic_load_n(
				&other->counters->drop_worker_full, __ATOMIC_RELAXED);
	}
	return losses;
}

static void
take_slot(struct roce_ledger *ledger, struct roce_ledger_ticket *ticket)
{
	uint32_t slot;

	do
		slot = ledger->next_slot++ % ROCE_LEDGER_SIZE;
	while (ledger->owners[slot] != NULL && ledger->nb_owners != ROCE_LEDGER_SIZE);
	if (ledger->owners[slot] != NULL)
		ledger->owners[slot]->was_lost = true;
	else
		ledger->nb_owners++;
	ledger->owners[slot] = ticket;
	memset(ledger->counts[slot], 0, sizeof(ledger->counts[slot]));
	ticket->slot = slot;
}

void
roce_ledger_note(struct roce_ledger *ledger, struct roce_ledger_ticket *ticket,
		 enum roce_incident incident, uint32_t count, bool begins_retries)
{
	const bool is_new = !has_slot(ledger, ticket);

	if (is_new)
		take_slot(ledger, ticket);
	if (is_new || begins_retries)
		ledger->losses_before[ticket->slot] = own_losses(ledger->station);
	ledger->counts[ticket->slot][incident] += count;
}

uint64_t
roce_ledger_count(const struct roce_ledger *ledger, const struct roce_ledger_ticket *ticket,
		  enum roce_incident incident)
{
	return has_slot(ledger, ticket) ? ledger->counts[ticket->slot][incident] : 0;
}

struct roce_own_losses
roce_ledger_own_losses(const struct roce_ledger *ledger, const struct roce_ledger_ticket *ticket)
{
	const struct roce_own_losses now = own_losses(ledger->station);
	const struct roce_own_losses before =
		has_slot(ledger, ticket) ? ledger->losses_before[ticket->slot] : now;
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
roce_ledger_forget(struct roce_ledger *ledger, struct roce_ledger_ticket *ticket)
{
	if (has_slot(ledger, ticket)) {
		ledger->owners[ticket->slot] = NULL;
		ledger->nb_owners--;
	}
	ticket->was_lost = false;
}
