/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_LEDGER_H
#define ROCE_ENGINE_LEDGER_H

/*
 * Incidents by QP. Most QPs never have one, and a million QPs cannot each afford the counters. So a
 * worker has a few sets, and a QP takes one at its first incident: a free one, or else one in turn.
 */

#include "link/station.h"

#define ROCE_LEDGER_BITS 9
#define ROCE_LEDGER_SIZE (1U << ROCE_LEDGER_BITS)

/* A QP's hold on a set. */
struct roce_ledger_ticket {
	uint16_t slot : ROCE_LEDGER_BITS; /* If the ledger agrees. */
	uint16_t was_lost : 1;
};

/* What the device itself has kept from arriving. These are not counted by QP. They wrap. */
struct roce_own_losses {
	uint32_t stalled;
	uint32_t worker_full;
	uint32_t no_mbuf;
	uint32_t injected;
};

struct roce_ledger {
	const struct roce_station *station;
	struct roce_ledger_ticket *owners[ROCE_LEDGER_SIZE];
	uint64_t counts[ROCE_LEDGER_SIZE][ROCE_NB_INCIDENTS];
	struct roce_own_losses losses_before[ROCE_LEDGER_SIZE]; /* The QP's present retries. */
	uint32_t nb_owners;
	uint32_t next_slot;
};

/* These run as the worker. With `begins_retries`, the device's own losses count from now. */
void roce_ledger_note(struct roce_ledger *ledger, struct roce_ledger_ticket *ticket,
		      enum roce_incident incident, uint32_t count, bool begins_retries);
uint64_t roce_ledger_count(const struct roce_ledger *ledger,
			   const struct roce_ledger_ticket *ticket, enum roce_incident incident);
struct roce_own_losses roce_ledger_own_losses(const struct roce_ledger *ledger,
					      const struct roce_ledger_ticket *ticket);
void roce_ledger_forget(struct roce_ledger *ledger, struct roce_ledger_ticket *ticket);

const char *roce_incident_name(enum roce_incident incident);

#endif /* ROCE_ENGINE_LEDGER_H */
