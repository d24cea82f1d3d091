/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finds out that the peer of an established connection has gone. After a quarter to a half of the
 * peer timeout in silence it is probed, and seven probes about a sixteenth apart must go
 * unanswered. Probes are counted rather than timed, so that a pause of our own is not held against
 * the peer.
 */

#include <errno.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "cm/roles.h"

#define NB_PROBES 7
#define PROBE_GAPS_PER_TIMEOUT 17 /* And chance adds up to an eighth of each. */
#define RETRY_NS UINT64_C(5000000) /* For a probe that could not leave. */
/* Looks fall on a grid, so that a worker with many connections still gets some sleep. */
#define GRID_STEPS_PER_TIMEOUT 2048

static void
look_at(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t time_ns)
{
	const uint64_t step_ns =
		rte_align64prevpow2(conn->peer_timeout_ns / GRID_STEPS_PER_TIMEOUT);

	conn->resend_at_ns = RTE_ALIGN_CEIL(time_ns, step_ns);
	cm->conf.hooks->schedule(cm, conn);
}

/* The end that probes first is heard by the other, which then need not. */
static void
rest(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t heard_at_ns)
{
	uint64_t least_ns = conn->peer_timeout_ns / 4;

	if (cm->conf.max_rest_ns != 0)
		least_ns = RTE_MIN(least_ns, cm->conf.max_rest_ns / 2);
	conn->heard_at_ns = heard_at_ns;
	conn->nb_probes = 0;
	look_at(cm, conn, heard_at_ns + roce_cm_jitter(cm, least_ns, least_ns));
}

void
roce_cm_establish(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	conn->state = ROCE_CM_ESTABLISHED;
	conn->info.reject_reason = 0;
	conn->failure = 0;
	conn->resend_at_ns = ROCE_NEVER;
	conn->give_up_at_ns = ROCE_NEVER;
	if (conn->peer_timeout_ns != ROCE_NEVER)
		rest(cm, conn, now_ns);
	else
		cm->conf.hooks->schedule(cm, conn);
}

void
roce_cm_lose_peer(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns)
{
	if (conn->state != ROCE_CM_ESTABLISHED || conn->failure != 0)
		return;
	conn->failure = status;
	conn->resend_at_ns = now_ns;
	cm->conf.hooks->schedule(cm, conn);
}

void
roce_cm_peer_gone(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns)
{
	if (conn->state == ROCE_CM_ESTABLISHED)
		roce_cm_lose_peer(cm, conn, status, now_ns);
	else if (conn->state != ROCE_CM_TIME_WAIT)
		roce_cm_end(cm, conn, status, now_ns);
}

void
roce_cm_look_at_peer(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	const uint64_t heard_at_ns = cm->conf.hooks->heard_at_ns(cm, conn);

	if (conn->failure != 0) {
		roce_cm_end_lost(cm, conn, conn->failure, now_ns);
	} else if (heard_at_ns > conn->heard_at_ns) {
		rest(cm, conn, RTE_MIN(heard_at_ns, now_ns));
	} else if (conn->nb_probes == NB_PROBES) {
		roce_cm_end_lost(cm, conn, -ETIMEDOUT, now_ns);
	} else if (cm->conf.hooks->probe(cm, conn)) {
		const uint64_t gap_ns = conn->peer_timeout_ns / PROBE_GAPS_PER_TIMEOUT;

		conn->nb_probes++;
		look_at(cm, conn, now_ns + roce_cm_jitter(cm, gap_ns, gap_ns / 8));
	} else {
		conn->resend_at_ns = now_ns + roce_cm_jitter(cm, RETRY_NS, RETRY_NS);
		cm->conf.hooks->schedule(cm, conn);
	}
}
