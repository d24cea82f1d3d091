/* SPDX-License-Identifier: BSD-3-Clause */

/* An RC requester's timers, and going back to the oldest packet not acknowledged (IBA 9.7.6). */

#include "transport/roles.h"

#define MOST_DOUBLINGS 20
#define MOST_PROBES 7
/* From 67 ms, eight timeouts then take 8.5 s, and the last resend comes after 6.4 s. */
#define LONGEST_DEFAULT_TIMEOUT_NS (UINT64_C(1) << 31)
#define NB_FIRST_OFFERS 4
#define LONGEST_PAUSE_NS UINT64_C(6000000000)

static uint64_t
after(uint64_t now_ns, uint64_t delay_ns)
{
	return delay_ns == 0 ? ROCE_NEVER : now_ns + delay_ns;
}

static __rte_always_inline uint64_t
timeout_ns(const struct roce_qp *qp)
{
	const struct roce_requester *requester = &qp->requester;
	const uint64_t set_ns = requester->timeout_us * ROCE_NS_PER_US;
	uint64_t backed_off_ns;

	if (!requester->adapts_timeout)
		return set_ns;
	backed_off_ns = RTE_MAX(set_ns, UINT64_C(4) * qp->stake.path->overdue_ns)
			<< (requester->retry_count - requester->retries_left);
	return RTE_MAX(set_ns, RTE_MIN(backed_off_ns, LONGEST_DEFAULT_TIMEOUT_NS));
}

/* QPs that lost together must not come back together, so up to a quarter is added by chance. */
static __rte_noinline uint64_t
path_gap_ns(const struct roce_qp *qp, uint64_t now_ns)
{
	const uint64_t gap_ns = qp->stake.path->early_retry_ns;
	const uint64_t seed =
		((uint64_t)qp->qp_num << 40 ^ (uint64_t)qp->dest_qp_num << 16) + now_ns;

	if (qp->requester.retry_count == 0 || qp->requester.timeout_us == 0)
		return 0;
	return gap_ns + (gap_ns * (seed * UINT64_C(0x9e3779b97f4a7c15) >> 56) >> 10);
}

/*
 * On a path that loses nothing, an answer is late only because the peer is, and a resend would not
 * help. So early retries begin with the path's first loss.
 */
static __rte_always_inline void
restart_early_timer(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	uint64_t gap_ns = requester->early_retry_us * ROCE_NS_PER_US;

	if (unlikely(qp->stake.path->early_retry_ns != 0) && gap_ns == 0)
		gap_ns = path_gap_ns(qp, now_ns);
	requester->early_at_ns = after(now_ns, gap_ns << requester->nb_early_retries);
}

void
roce_retry_restart_timers(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (requester->acked_seq == requester->fresh_seq) {
		roce_retry_stop_timers(requester);
		return;
	}
	requester->rnr_wait = false;
	restart_early_timer(qp, now_ns);
	requester->timeout_at_ns = after(now_ns, timeout_ns(qp));
}

/* They must not put off the end of a gap that never fills, so the timeout runs on. */
void
roce_retry_note_arrivals(struct roce_qp *qp, uint64_t now_ns)
{
	qp->requester.nb_early_retries = 0;
	restart_early_timer(qp, now_ns);
}

void
roce_retry_begin_waiting(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->requester.adapts_timeout && qp->requester.timeout_at_ns == ROCE_NEVER)
		qp->requester.timeout_at_ns = after(now_ns, timeout_ns(qp));
}

void
roce_retry_go_back(struct roce_qp *qp)
{
	struct roce_requester *requester = &qp->requester;

	qp->sq.sent = qp->sq.acked;
	requester->sent_packets = requester->acked_packets;
	requester->next_seq = requester->acked_seq;
	requester->repeated_seq = requester->fresh_seq;
	requester->fetches = 0;
	requester->timed_in_flight = 0;
	requester->awaits_report = false;
	roce_repair_drop(qp);
	roce_stake_settle(&qp->stake, 0);
}

static void
use_retry(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (requester->retries_left == 0) {
		roce_requester_fail(qp, RTE_RDMA_RETRY_EXCEEDED);
		return;
	}
	requester->retries_left--;
	requester->is_asking = false;
	roce_retry_go_back(qp);
	roce_retry_restart_timers(qp, now_ns);
}

/* An offer or its answer may be lost too, but a standard peer should not get one for ever. */
static void
consider_offer(struct roce_requester *requester)
{
	const uint8_t nb_gaps = requester->nb_gaps++;
	const uint32_t to_echo =
		(uint32_t)roce_psn_ahead(requester->echoed_psn, requester->acked_seq);

	if (!requester->gets_reports && to_echo > 2 * ROCE_MAX_WINDOW &&
	    (nb_gaps < NB_FIRST_OFFERS || rte_is_power_of_2(nb_gaps)))
		requester->offer_due = true;
}

void
roce_retry_lost_request(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->requester.recovering)
		return;
	qp->requester.recovering = true;
	qp->requester.lacks_receives = false;
	qp->requester.nb_early_retries = 0;
	consider_offer(&qp->requester);
	roce_path_note_loss(qp->stake.path, ROCE_LOSS_RUN, 1, now_ns);
	use_retry(qp, now_ns);
}

void
roce_retry_lost_response(struct roce_qp *qp, uint64_t now_ns)
{
	qp->evidence.was_answered = true;
	qp->requester.doubts_loss = true;
	ROCE_COUNT(qp, lost_responses, !qp->requester.recovering);
	roce_retry_lost_request(qp, now_ns);
}

void
roce_retry_not_ready(struct roce_qp *qp, uint8_t timer, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (requester->rnr_wait)
		return;
	if (requester->rnr_retries_left == 0) {
		roce_requester_fail(qp, RTE_RDMA_RNR_RETRY_EXCEEDED);
		return;
	}
	if (requester->rnr_retry != RTE_RDMA_RNR_RETRY_FOREVER)
		requester->rnr_retries_left--;
	requester->retries_left = requester->retry_count;
	requester->nb_early_retries = 0;
	/* Linux follows an RNR NAK with a sequence NAK for the same packet. */
	requester->recovering = true;
	requester->window = ROCE_PROBE_WINDOW;
	requester->lacks_receives = true;
	requester->is_asking = false;
	requester->rnr_wait = true;
	requester->early_at_ns = ROCE_NEVER;
	requester->timeout_at_ns = now_ns + rte_rdma_pmd_rnr_timer_to_us(timer) * ROCE_NS_PER_US;
	roce_retry_go_back(qp);
	roce_stake_take_answer(&qp->stake, 0, now_ns);
}

void
roce_qp_make_probe(struct roce_qp *qp, struct roce_packet *probe)
{
	roce_retry_make_offer(qp, probe);
	probe->va = 0;
	qp->env->counters.peer_probes++;
}

void
roce_retry_make_offer(struct roce_qp *qp, struct roce_packet *offer)
{
	*offer = (struct roce_packet){
		.opcode = ROCE_WRITE_ONLY,
		.dest_qp_num = qp->dest_qp_num,
		.psn = qp->requester.acked_seq - 1,
		.ack_request = true,
		.va = ROCE_OFFER_ADDRESS,
	};
	qp->requester.nb_probes += qp->requester.nb_probes != MOST_PROBES;
}

/* The peer may only be slow, so little is sent until it answers. */
static void
suspect_peer(struct roce_requester *requester)
{
	requester->window = ROCE_PROBE_WINDOW;
	requester->lacks_receives = false;
	requester->was_overdue = true;
}

/* A recovery goes on: old responses may still be coming, and would each use a retry. */
static void
retry_early(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	ROCE_COUNT(qp, early_retries, 1);
	requester->nb_early_retries += requester->nb_early_retries != MOST_DOUBLINGS;
	restart_early_timer(qp, now_ns);
	/* Asking what is missing takes a round trip more than sending a few packets again. */
	if (requester->gets_reports &&
	    requester->next_seq - requester->acked_seq > ROCE_PROBE_WINDOW) {
		requester->offer_due = true;
		requester->timed_in_flight = 0;
		return;
	}
	suspect_peer(requester);
	roce_retry_go_back(qp);
}

/*
 * The peer cannot answer what has not left. A default timeout counts all the same if the QP waits
 * behind others on a path where nobody is answered, or a crowd would take hours to fail.
 */
static bool
timeout_counts(const struct roce_qp *qp, uint64_t now_ns)
{
	/* Several short silences must not add up to use its last retry. */
	const uint64_t least_ns =
		qp->requester.retries_left > 1 ? timeout_ns(qp) : LONGEST_PAUSE_NS;

	return qp->requester.is_asking ||
	       (qp->requester.adapts_timeout && qp->stake.is_queued && !qp->is_held &&
		now_ns - qp->stake.path->answered_at_ns >= least_ns);
}

/* Those before it may all have dead peers on a live host. */
bool
roce_retry_is_last_chance(const struct roce_qp *qp, uint64_t now_ns)
{
	return qp->requester.adapts_timeout && qp->requester.retries_left == 0 &&
	       !qp->requester.is_asking &&
	       now_ns - qp->stake.path->answered_at_ns >= LONGEST_PAUSE_NS;
}

void
roce_retry_expire(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (now_ns >= requester->timeout_at_ns) {
		if (requester->rnr_wait || !timeout_counts(qp, now_ns)) {
			roce_retry_restart_timers(qp, now_ns);
		} else {
			ROCE_COUNT(qp, timeouts, 1);
			requester->recovering = false;
			if (requester->is_asking)
				suspect_peer(requester);
			if (requester->is_asking && requester->adapts_timeout)
				roce_path_expect_loss(qp->stake.path, now_ns);
			use_retry(qp, now_ns);
		}
		if (roce_retry_is_last_chance(qp, now_ns))
			roce_stake_leave_queue(&qp->stake);
		if (qp->stake.is_queued)
			roce_retry_begin_waiting(qp, now_ns);
	} else if (now_ns >= requester->early_at_ns) {
		if (requester->is_asking)
			retry_early(qp, now_ns);
		else
			requester->early_at_ns = ROCE_NEVER;
	}
}
