/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The requester's record of gaps, which exists only while there are some. It keeps responses that
 * come early. A packet is lost once a later one has arrived and a moment has passed, as in RACK
 * (RFC 8985). It is then sent again alone if the peer reports, and else the QP goes back.
 */

#include <assert.h>
#include <string.h>

#include "transport/roles.h"

#define MOST_RESENDS 240U
#define LEAST_RUN 3U

/* How far the packets of one direction have been seen to arrive, and been looked at. */
struct trail {
	uint32_t end_seq;
	uint32_t ripening_seq; /* end_seq as it was a moment before ripe_at_ns. */
	uint32_t ripe_seq; /* What is missing before it is lost. */
	uint32_t scanned_seq; /* What is lost before it has a resend. */
	uint64_t ripe_at_ns;
};

/* A lost request, or a run of lost responses within one part of a read. */
struct resend {
	uint32_t seq;
	uint32_t sent_at_us; /* It wraps. */
	uint8_t nb_psns;
	uint8_t charge; /* What it adds to the packets in flight. */
	bool is_response;
	bool is_due;
};

struct roce_repair {
	struct roce_shelf shelf; /* Responses. */
	struct trail answers; /* The peer has carried out and answered all before its end. */
	struct trail requests; /* The peer keeps the one just before its end. */
	uint32_t report_seq; /* Of the first mark. */
	uint32_t charge;
	uint16_t nb_resends;
	bool has_news; /* Since the last review. */
	bool has_due;
	bool has_run; /* The review has found several packets lost in a row. */
	uint8_t marks[ROCE_MAX_WINDOW / CHAR_BIT];
	struct resend resends[MOST_RESENDS];
};

static_assert(sizeof(struct roce_repair) <= sizeof(struct roce_kept), "it takes one block");

static uint32_t
later(uint32_t seq, uint32_t other)
{
	return roce_seq_before(seq, other) ? other : seq;
}

static struct trail
trail_from(uint32_t seq)
{
	return (struct trail){seq, seq, seq, seq, ROCE_NEVER};
}

static struct roce_repair *
open_repair(struct roce_qp *qp)
{
	const uint32_t seq = qp->requester.acked_seq;
	struct roce_repair *repair = qp->repair;

	if (repair == NULL) {
		repair = qp->repair = roce_stash_take(&qp->env->stash);
		if (repair == NULL)
			return NULL;
		memset(repair, 0, offsetof(struct roce_repair, resends));
		roce_shelf_init(&repair->shelf, seq);
		repair->answers = repair->requests = trail_from(seq);
		repair->report_seq = seq;
	}
	repair->has_news = true;
	return repair;
}

void
roce_repair_drop(struct roce_qp *qp)
{
	if (qp->repair == NULL)
		return;
	roce_qp_advance_shelf(qp, &qp->repair->shelf, qp->repair->shelf.end_seq);
	roce_stash_return(&qp->env->stash, qp->repair);
	qp->repair = NULL;
}

/* Packets before it have left the path. A read that the peer keeps has yet to fill it. */
static uint32_t
flown_seq(const struct roce_qp *qp)
{
	const uint32_t seq = later(qp->requester.acked_seq, qp->repair->answers.end_seq);

	return qp->requester.fetches == 0 ? later(seq, qp->repair->requests.end_seq) : seq;
}

uint32_t
roce_repair_in_flight(const struct roce_qp *qp)
{
	return qp->requester.next_seq - flown_seq(qp) + qp->repair->charge;
}

static bool
has_arrived(const struct roce_qp *qp, uint32_t seq, bool is_response)
{
	const struct roce_repair *repair = qp->repair;
	const uint32_t mark = seq - repair->report_seq;

	if (roce_seq_before(seq, qp->requester.acked_seq))
		return true;
	if (is_response)
		return roce_shelf_has(&repair->shelf, seq);
	return roce_seq_before(seq, later(repair->answers.end_seq, repair->report_seq)) ||
	       (mark < ROCE_MAX_WINDOW &&
		(repair->marks[mark / CHAR_BIT] >> mark % CHAR_BIT & 1) != 0);
}

/* The peer has shown that packets up to `end` have arrived or are lost. */
static void
extend(struct roce_qp *qp, struct trail *trail, uint32_t end, uint64_t now_ns)
{
	if (roce_seq_before(qp->requester.next_seq, end))
		end = qp->requester.next_seq;
	if (!roce_seq_before(trail->end_seq, end))
		return;
	trail->end_seq = end;
	roce_retry_note_arrivals(qp, now_ns);
}

/* A timed packet that waited behind a gap says nothing of the round trip. */
static void
take_news(struct roce_qp *qp, bool is_of_response, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const struct roce_repair *repair = qp->repair;

	if (requester->fetches != 0 &&
	    roce_seq_before(repair->answers.end_seq, repair->requests.end_seq))
		requester->timed_in_flight = 0;
	if (requester->timed_in_flight != 0 &&
	    roce_seq_before(requester->timed_seq, flown_seq(qp))) {
		if (has_arrived(qp, requester->timed_seq,
				is_of_response || requester->fetches != 0))
			roce_requester_end_timing(qp, now_ns);
		requester->timed_in_flight = 0;
	}
	roce_stake_take_answer(&qp->stake, roce_repair_in_flight(qp), now_ns);
}

bool
roce_repair_note_answer(struct roce_qp *qp, const struct roce_packet *response, uint32_t end,
			uint64_t now_ns)
{
	struct roce_repair *repair = open_repair(qp);

	if (repair == NULL)
		return false;
	if (response != NULL &&
	    roce_shelf_put(&qp->env->stash, &repair->shelf, response, end - 1, 1))
		ROCE_COUNT(qp, rx_early, 1);
	else if (response != NULL)
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
	extend(qp, &repair->answers, end, now_ns);
	take_news(qp, true, now_ns);
	return true;
}

/* All that was sent before the offer, and is not in its answer, is lost. */
static void
start_over(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_repair *repair = qp->repair;

	extend(qp, &repair->requests, qp->requester.offer_seq, now_ns);
	repair->answers.scanned_seq = repair->requests.scanned_seq = qp->requester.acked_seq;
	repair->nb_resends = 0;
	repair->charge = 0;
}

bool
roce_repair_take_report(struct roce_qp *qp, const struct roce_packet *report, uint32_t seq,
			uint64_t now_ns)
{
	const uint32_t length = RTE_MIN(report->length, ROCE_MAX_WINDOW / CHAR_BIT);
	const bool ends_wait = report->solicited && qp->requester.awaits_report;
	struct roce_repair *repair;

	if (qp->repair == NULL && length == 0 && seq == qp->requester.acked_seq && !ends_wait)
		return true;
	repair = open_repair(qp);
	if (repair == NULL)
		return false;
	/* It may be older than the reads that were repeated on going back, and then lacks no
	 * response. */
	if (ends_wait && roce_seq_before(qp->requester.offer_seq, seq))
		extend(qp, &repair->answers, qp->requester.offer_seq, now_ns);
	else if (ends_wait || qp->requester.repeated_seq - seq > ROCE_MAX_WINDOW)
		extend(qp, &repair->answers, seq, now_ns);
	if (roce_seq_before(repair->report_seq, seq) || ends_wait) {
		repair->report_seq = seq;
		memset(repair->marks, 0, sizeof(repair->marks));
	}
	/* Reports overtake each other too. */
	for (uint32_t i = 0; i < length && repair->report_seq == seq; i++)
		repair->marks[i] |= report->payload[i];
	if (length != 0)
		extend(qp, &repair->requests,
		       seq + (length - 1) * CHAR_BIT + rte_fls_u32(report->payload[length - 1]),
		       now_ns);
	if (ends_wait) {
		qp->requester.awaits_report = false;
		start_over(qp, now_ns);
	}
	take_news(qp, false, now_ns);
	return true;
}

/* A resend that is answered sooner than it can be was not needed. */
static void
note_if_only_late(struct roce_qp *qp, const struct resend *resend, uint64_t now_ns)
{
	const uint32_t age_us = (uint32_t)(now_ns / ROCE_NS_PER_US) - resend->sent_at_us;

	if (!resend->is_due && age_us * ROCE_NS_PER_US < roce_path_least_rtt_ns(qp->stake.path) / 2)
		roce_path_note_reordering(qp->stake.path);
}

/* Strike out the resends that have arrived. One that is overdue while the peer answers is lost. */
static uint32_t
review_resends(struct roce_qp *qp, uint64_t now_ns)
{
	const uint32_t overdue_us = qp->stake.path->overdue_ns / ROCE_NS_PER_US;
	const uint32_t now_us = (uint32_t)(now_ns / ROCE_NS_PER_US);
	struct roce_repair *repair = qp->repair;
	uint32_t nb_left = 0, nb_lost = 0;

	repair->charge = 0;
	for (uint32_t i = 0; i < repair->nb_resends; i++) {
		struct resend resend = repair->resends[i];

		for (; resend.nb_psns != 0 && has_arrived(qp, resend.seq, resend.is_response);
		     resend.seq++)
			resend.nb_psns = resend.is_response ? resend.nb_psns - 1 : 0;
		if (resend.nb_psns == 0) {
			note_if_only_late(qp, &resend, now_ns);
			continue;
		}
		if (!resend.is_due && now_us - resend.sent_at_us > overdue_us) {
			resend.is_due = true;
			nb_lost++;
		}
		resend.charge = resend.is_due ? 0 : RTE_MIN(resend.charge, resend.nb_psns);
		repair->charge += resend.charge;
		repair->has_due |= resend.is_due;
		repair->resends[nb_left++] = resend;
	}
	repair->nb_resends = nb_left;
	return nb_lost;
}

void
roce_repair_catch_up(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	struct roce_stash *stash = &qp->env->stash;

	/* A bad response fails the QP, and that drops all that is kept. */
	while (qp->repair != NULL) {
		struct roce_repair *repair = qp->repair;
		struct roce_kept *kept;

		if (roce_seq_before(requester->acked_seq, repair->answers.end_seq)) {
			/* The last of those may be a response that lacks its request. */
			const uint32_t end = repair->answers.end_seq;

			roce_completer_acknowledge(
				qp, end - roce_shelf_has(&repair->shelf, end - 1), now_ns);
		}
		roce_qp_advance_shelf(qp, &repair->shelf, requester->acked_seq);
		kept = roce_shelf_take(stash, &repair->shelf);
		if (kept == NULL)
			break;
		roce_completer_take_fetched(qp, &kept->packet, now_ns);
		roce_stash_return(stash, kept);
	}
	if (qp->repair == NULL)
		return;
	qp->repair->has_news = true;
	if (roce_seq_before(requester->acked_seq,
			    later(qp->repair->answers.end_seq, qp->repair->requests.end_seq)))
		return;
	review_resends(qp, now_ns);
	roce_repair_drop(qp);
	roce_stake_settle(&qp->stake, roce_requester_in_flight(qp));
}

/* A request, and the seq of its first packet. It moves forward only. */
struct cursor {
	uint32_t index;
	uint32_t seq;
};

static struct cursor
first_cursor(const struct roce_qp *qp)
{
	return (struct cursor){qp->sq.acked, qp->requester.acked_seq - qp->requester.acked_packets};
}

static const struct roce_wqe *
seek(const struct roce_qp *qp, struct cursor *cursor, uint32_t seq)
{
	for (;; cursor->index++) {
		const struct roce_wqe *wqe = roce_sq_at(&qp->sq, cursor->index);
		const uint32_t nb_packets =
			roce_wqe_is_local(wqe) ? 0 :
						 roce_nb_packets(wqe->work.length, qp->mtu_shift);

		if (seq - cursor->seq < nb_packets)
			return wqe;
		cursor->seq += nb_packets;
	}
}

/* How many PSNs from `seq`, which has not arrived, one resend is for; 0 if it needs none. */
static uint32_t
extent_of_loss(const struct roce_qp *qp, struct cursor *cursor, uint32_t seq, bool is_response)
{
	const struct roce_wqe *wqe = seek(qp, cursor, seq);
	const uint32_t packet = seq - cursor->seq;
	uint32_t count = 1, most;

	if (!roce_wqe_fetches(wqe))
		return !is_response;
	most = roce_rest_of_part(qp, &wqe->work, packet);
	if (!is_response)
		return (packet & wqe->work.part_mask) == 0 ? most : 0;
	while (count < most && seq + count != qp->repair->answers.ripe_seq &&
	       !has_arrived(qp, seq + count, true))
		count++;
	return count;
}

/* Add resends for what has newly turned out lost. Returns how many packets that is. */
static uint32_t
scan(struct roce_qp *qp, struct trail *trail, bool is_response, uint64_t now_ns)
{
	struct roce_repair *repair = qp->repair;
	struct cursor cursor = first_cursor(qp);
	uint32_t seq = later(trail->scanned_seq, qp->requester.acked_seq);
	uint32_t nb_lost = 0, run = 0;

	if (now_ns >= trail->ripe_at_ns) {
		trail->ripe_seq = trail->ripening_seq;
		trail->ripe_at_ns = ROCE_NEVER;
	}
	while (roce_seq_before(seq, trail->ripe_seq) && repair->nb_resends != MOST_RESENDS) {
		const uint32_t count = has_arrived(qp, seq, is_response) ?
					       0 :
					       extent_of_loss(qp, &cursor, seq, is_response);

		if (count != 0) {
			repair->resends[repair->nb_resends++] =
				(struct resend){.seq = seq,
						.nb_psns = count,
						.is_response = is_response,
						.is_due = true};
			repair->has_due = true;
			nb_lost += is_response ? count : 1;
		}
		run = count == 0 ? 0 : run + (is_response ? count : 1);
		repair->has_run |= run >= LEAST_RUN;
		seq += RTE_MAX(count, 1U);
	}
	/* The wait begins at a gap, so that a trail with no new gap needs no timer. */
	while (roce_seq_before(seq, trail->end_seq) && has_arrived(qp, seq, is_response))
		seq++;
	trail->scanned_seq = seq;
	if (trail->ripe_at_ns == ROCE_NEVER &&
	    roce_seq_before(later(seq, trail->ripe_seq), trail->end_seq)) {
		trail->ripening_seq = trail->end_seq;
		trail->ripe_at_ns = now_ns + roce_path_reorder_wait_ns(qp->stake.path);
	}
	return nb_lost;
}

static void
review(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_repair *repair = qp->repair;
	uint32_t nb_lost, nb_responses;

	repair->has_news = false;
	repair->has_run = false;
	nb_lost = review_resends(qp, now_ns) + scan(qp, &repair->requests, false, now_ns);
	nb_responses = scan(qp, &repair->answers, true, now_ns);
	if (nb_responses != 0 && !qp->requester.gets_reports) {
		roce_retry_lost_response(qp, now_ns);
		return;
	}
	ROCE_COUNT(qp, lost_responses, nb_responses != 0);
	if (nb_lost + nb_responses != 0)
		roce_path_note_loss(qp->stake.path,
				    repair->has_run ? ROCE_LOSS_RUN : ROCE_LOSS_SCATTERED,
				    nb_lost + nb_responses, now_ns);
	roce_stake_settle(&qp->stake, roce_repair_in_flight(qp));
}

void
roce_repair_review(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->repair->has_news || now_ns >= roce_repair_deadline(qp))
		review(qp, now_ns);
}

uint64_t
roce_repair_deadline(const struct roce_qp *qp)
{
	return RTE_MIN(qp->repair->answers.ripe_at_ns, qp->repair->requests.ripe_at_ns);
}

bool
roce_repair_has_output(const struct roce_qp *qp)
{
	return qp->repair->has_news || (qp->repair->has_due && !qp->stake.is_queued);
}

bool
roce_repair_has_due(const struct roce_qp *qp)
{
	return qp->repair->has_due;
}

uint16_t
roce_repair_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
		   uint32_t allowance, uint32_t *nb_charged, uint64_t now_ns)
{
	struct roce_repair *repair = qp->repair;
	const uint32_t flown = flown_seq(qp);
	struct cursor cursor = first_cursor(qp);
	uint32_t nb_fetches = 0;
	uint16_t count = 0;

	/* The responder has room for no more repeats than the read depth. */
	for (uint32_t i = 0; i < repair->nb_resends; i++)
		nb_fetches += repair->resends[i].is_response && !repair->resends[i].is_due;
	repair->has_due = false;
	for (uint32_t i = 0; i < repair->nb_resends; i++) {
		struct resend *resend = &repair->resends[i];
		/* The others still count as in flight. */
		const bool needs_room = roce_seq_before(resend->seq, flown);
		const struct roce_wqe *wqe;

		if (!resend->is_due)
			continue;
		if (count == room || (needs_room && *nb_charged >= allowance) ||
		    (resend->is_response && nb_fetches >= qp->requester.max_fetches)) {
			repair->has_due = true;
			continue;
		}
		if (roce_seq_before(resend->seq, cursor.seq))
			cursor = first_cursor(qp);
		wqe = seek(qp, &cursor, resend->seq);
		if (!roce_requester_describe(qp, wqe, resend->seq - cursor.seq, resend->nb_psns,
					     resend->seq, &packets[count])) {
			/* Its key is gone. Sending in order fails the right request. */
			roce_retry_go_back(qp);
			*nb_charged = 0;
			return count;
		}
		count++;
		if (roce_scratch_is_spent(qp->env))
			room = count;
		roce_requester_count_resend(qp, resend->nb_psns);
		nb_fetches += resend->is_response;
		resend->is_due = false;
		resend->sent_at_us = (uint32_t)(now_ns / ROCE_NS_PER_US);
		resend->charge = needs_room ? resend->nb_psns : 0;
		repair->charge += resend->charge;
		*nb_charged += resend->charge;
	}
	return count;
}
