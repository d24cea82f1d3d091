/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeps RC requests that come early until their turn. A standard peer gets a NAK if the gap stays
 * open for a moment. One that has sent the offer gets reports of what is here, and fills the gaps.
 */

#include <assert.h>
#include <string.h>

#include "transport/roles.h"

/* A peer that fills no gap for so long has stopped, and must not keep the stash. */
#define LONGEST_REPORTED_GAP_NS UINT64_C(1000000000)

static_assert(sizeof(struct roce_early) <= sizeof(struct roce_kept), "it takes one block");

static void
start_waiting(struct roce_qp *qp, uint64_t now_ns)
{
	qp->early->give_up_at_ns =
		now_ns + (qp->responder.takes_reports ? LONGEST_REPORTED_GAP_NS :
							roce_path_reorder_wait_ns(qp->stake.path));
}

void
roce_reorder_drop(struct roce_qp *qp)
{
	if (qp->early == NULL)
		return;
	roce_qp_advance_shelf(qp, &qp->early->shelf, qp->early->shelf.end_seq);
	roce_stash_return(&qp->env->stash, qp->early);
	qp->early = NULL;
}

void
roce_reorder_give_up(struct roce_qp *qp)
{
	roce_reorder_drop(qp);
	roce_path_shorten_reorder_wait(qp->stake.path);
	roce_responder_ask_again(&qp->responder, ROCE_NAK_SEQUENCE);
}

void
roce_reorder_keep(struct roce_qp *qp, const struct roce_packet *packet, uint32_t seq,
		  uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	struct roce_stash *stash = &qp->env->stash;
	const uint32_t nb_psns = packet->opcode == ROCE_READ_REQUEST ?
					 roce_nb_packets(packet->dma_length, qp->mtu_shift) :
					 1;
	bool opens_or_fills_gap;

	if (qp->early == NULL && !responder->gap_reported) {
		qp->early = roce_stash_take(stash);
		if (qp->early != NULL) {
			roce_shelf_init(&qp->early->shelf, responder->expected_seq);
			start_waiting(qp, now_ns);
		}
	}
	if (qp->early != NULL) {
		opens_or_fills_gap = seq != qp->early->shelf.end_seq;
		if (responder->takes_reports && (opens_or_fills_gap || packet->ack_request))
			roce_responder_owe_report(responder);
		if (roce_shelf_put(stash, &qp->early->shelf, packet, seq, nb_psns)) {
			ROCE_COUNT(qp, rx_early, 1);
			return;
		}
	}
	ROCE_COUNT(qp, drop_out_of_sequence, 1);
	/* With nothing here to report, only a NAK tells of the gap. */
	if (!responder->gap_reported &&
	    (qp->early == NULL || roce_shelf_is_empty(&qp->early->shelf)))
		roce_reorder_give_up(qp);
}

void
roce_reorder_catch_up(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_stash *stash = &qp->env->stash;

	/* A refusal drops all that is kept. */
	while (qp->early != NULL) {
		struct roce_kept *kept;

		roce_qp_advance_shelf(qp, &qp->early->shelf, qp->responder.expected_seq);
		kept = roce_shelf_take(stash, &qp->early->shelf);
		if (kept == NULL)
			break;
		roce_responder_take(qp, &kept->packet, now_ns);
		roce_stash_return(stash, kept);
	}
	if (qp->early == NULL)
		return;
	if (qp->responder.takes_reports)
		roce_responder_owe_report(&qp->responder);
	if (roce_shelf_is_empty(&qp->early->shelf))
		roce_reorder_drop(qp);
	else
		start_waiting(qp, now_ns);
}

uint32_t
roce_reorder_write_marks(const struct roce_qp *qp, uint8_t *marks)
{
	const struct roce_shelf *shelf;
	uint32_t nb_marks;

	if (qp->early == NULL)
		return 0;
	shelf = &qp->early->shelf;
	nb_marks = RTE_MIN(shelf->end_seq - shelf->first_seq, roce_qp_mtu(qp) * CHAR_BIT);
	for (uint32_t i = 0; i < nb_marks; i += 64) {
		const uint32_t seq = shelf->first_seq + i;
		const uint64_t low = shelf->marks[seq % ROCE_MAX_WINDOW / 64];
		const uint64_t high = shelf->marks[(seq + 64) % ROCE_MAX_WINDOW / 64];
		const rte_le64_t word =
			rte_cpu_to_le_64(low >> seq % 64 | high << 1 << (63 - seq % 64));

		memcpy(marks + i / CHAR_BIT, &word, sizeof(word));
	}
	return (nb_marks + CHAR_BIT - 1) / CHAR_BIT;
}
