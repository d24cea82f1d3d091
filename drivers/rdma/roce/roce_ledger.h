/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LEDGER_H
#define ROCE_LEDGER_H

/*
 * Incidents by QP. Most QPs never have one, and a million QPs cannot each afford the counters. So a
 * worker has a few sets, and a QP takes one at its first incident: a free one, or else one in turn.
 */

#include "transport/qp.h"

#define ROCE_LEDGER_BITS 9
#define ROCE_LEDGER_SIZE (1U << ROCE_LEDGER_BITS)

struct roce_dev_qp;

/* What the device itself has kept from arriving. These are not counted by QP. They wrap. */
struct roce_own_losses {
	uint32_t stalled;
	uint32_t worker_full;
	uint32_t no_mbuf;
	uint32_t injected;
};

struct roce_ledger {
	struct roce_dev_qp *owners[ROCE_LEDGER_SIZE];
	uint64_t counts[ROCE_LEDGER_SIZE][ROCE_NB_INCIDENTS];
	struct roce_own_losses losses_before[ROCE_LEDGER_SIZE]; /* The QP's present retries. */
	uint32_t nb_owners;
	uint32_t next_slot;
};

/* These run as the QP's worker. */

/* For roce_env::note. */
__rte_cold void roce_ledger_note(struct roce_qp *transport, enum roce_incident incident,
				 uint32_t count);
uint64_t roce_ledger_count(const struct roce_dev_qp *qp, enum roce_incident incident);
/* Those since an RC QP began to retry. */
struct roce_own_losses roce_ledger_own_losses(const struct roce_dev_qp *qp);
void roce_ledger_forget(struct roce_dev_qp *qp);

const char *roce_incident_name(enum roce_incident incident);

#endif /* ROCE_LEDGER_H */
