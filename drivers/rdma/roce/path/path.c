/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sizes a path's window and timers from its round trips and losses. The window is the lower of two
 * bounds. The target is what the path holds and some more, as in BBR. The ceiling falls at a loss
 * by as much as a queue is seen to stand, as in H-TCP, so that random loss leaves it alone.
 */

#include <rte_common.h>

#include "path/path.h"

#define US 1000U
#define MS 1000000U

#define FIRST_WINDOW 16U
#define LEAST_WINDOW 2U
#define FIRST_CEILING 192U
#define LOSSLESS_WINDOW 256U
/* What may queue beyond what a short path holds. The most fits a receive ring of 512. */
#define LEAST_SLACK 16U
#define MOST_SLACK 256U

/* Parts of the round trip or of the window, in 256ths. */
#define WHOLE 256U
#define NO_QUEUE 16U
#define FULL_CUT 77U /* CUBIC's. */
#define RUN_CUT 32U
#define HEAVY_LOSS 51U
/* Many small windows that each gained a packet in a round trip would overflow a queue at once. */
#define LEAST_GROWTH_PACKETS 16U

#define LONGEST_RTT_NS (2000U * MS)
#define UNMEASURED_RTT_NS MS
#define ACK_DELAY_NS (250U * US) /* A lazy ACK and a timer's tick. */
#define MOST_OVERDUE_NS (700U * MS)
#define MOST_BACKOFF 12
#define PERIOD_NS (UINT64_C(10000) * MS)
#define LEAST_TIMING_GAP_NS (20U * US)
#define ROUNDS_PER_DRAIN 32U
#define LEAST_DRAIN_GAP_NS (UINT64_C(100) * MS)

#define LEAST_REORDER_NS (32U * US)
#define MOST_REORDER_NS (4U * MS)

/* Timers and sleepers come this late, so a finer pace would only cost speed. */
#define PACE_GRAIN_NS (250U * US)
#define LEAST_BURST 16U
#define LONG_BURST 64U
#define MOST_ACK_INTERVAL 32U

static uint32_t
clamp(uint64_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : (uint32_t)RTE_MIN(value, (uint64_t)most);
}

static uint32_t
full_window(const struct roce_path *path)
{
	if (path->is_lossless)
		return LOSSLESS_WINDOW;
	return clamp(RTE_MIN(path->target, path->ceiling), LEAST_WINDOW, ROCE_MAX_WINDOW);
}

static void
derive(struct roce_path *path, uint64_t now_ns)
{
	const uint32_t rtt_ns = path->rtt_ns != 0 ? path->rtt_ns : UNMEASURED_RTT_NS;
	const uint32_t window = full_window(path);
	/* Half as fast again as the window needs. A pause of the peer must not slow it for long. */
	const uint32_t pace_ns =
		RTE_MIN(path->rtt_ns, path->last_rtt_ns) / (window + window / 2) + 1;
	const uint32_t in_grain = PACE_GRAIN_NS / pace_ns;
	const uint64_t overdue_ns =
		(uint64_t)rtt_ns + ACK_DELAY_NS +
		RTE_MAX(UINT64_C(4) * path->rtt_spread_ns, rtt_ns / UINT64_C(2));

	path->window = path->drain_window != 0 ? path->drain_window : window;
	path->shared_window = path->is_lossless ? UINT32_MAX : path->window;
	path->burst =
		clamp(RTE_MAX(in_grain, clamp(window / 2, LEAST_BURST, LONG_BURST)), 0, window);
	path->pace_ns = path->burst < window && !path->is_lossless ? pace_ns : 0;
	path->ack_interval =
		clamp(RTE_MIN(window / 4, RTE_MAX(4 * in_grain, 4U)), 1, MOST_ACK_INTERVAL);
	path->overdue_ns = clamp(overdue_ns << path->backoff, 0, MOST_OVERDUE_NS);
	path->early_retry_ns = now_ns < path->lossy_until_ns ? path->overdue_ns : 0;
}

void
roce_path_init(struct roce_path *path, bool is_lossless)
{
	*path = (struct roce_path){
		.target = FIRST_WINDOW,
		.ceiling = ROCE_MAX_WINDOW,
		.is_lossless = is_lossless,
		.least_rtt_ns = {UINT32_MAX, UINT32_MAX},
		.base_rtt_ns = UINT32_MAX,
		.reorder_ns = LEAST_REORDER_NS,
	};
	TAILQ_INIT(&path->queue);
	derive(path, 0);
}

uint32_t
roce_path_least_rtt_ns(const struct roce_path *path)
{
	return path->rtt_ns != 0 ? RTE_MIN(path->least_rtt_ns[0], path->least_rtt_ns[1]) : 0;
}

static bool
met_no_queue(const struct roce_path *path, uint32_t empty_rtt_ns)
{
	return path->last_rtt_ns - empty_rtt_ns <= path->last_rtt_ns / WHOLE * NO_QUEUE;
}

/*
 * The part of the round trip that is spent in a queue. A host that wakes late only ever adds to a
 * round trip, and unevenly, while a queue stands. So the lower of two counts, less the spread.
 */
static uint32_t
queue_part(const struct roce_path *path)
{
	const uint64_t rtt_ns = RTE_MIN(path->last_rtt_ns, path->previous_rtt_ns);
	const uint64_t free_ns = (uint64_t)roce_path_least_rtt_ns(path) + path->rtt_spread_ns;

	return rtt_ns > free_ns ? (uint32_t)((rtt_ns - free_ns) * WHOLE / rtt_ns) : 0;
}

/* RFC 6298, and a least value that follows a change of route within two periods. */
static void
record_rtt(struct roce_path *path, uint32_t rtt_ns, uint64_t now_ns)
{
	const uint32_t error_ns = RTE_MAX(rtt_ns, path->rtt_ns) - RTE_MIN(rtt_ns, path->rtt_ns);

	if (path->rtt_ns == 0) {
		path->rtt_spread_ns = rtt_ns / 2;
		path->rtt_ns = rtt_ns;
	} else {
		path->rtt_spread_ns += error_ns / 4 - path->rtt_spread_ns / 4;
		path->rtt_ns += rtt_ns / 8 - path->rtt_ns / 8;
	}
	if (now_ns - path->period_began_ns >= PERIOD_NS) {
		path->period_began_ns = now_ns;
		path->least_rtt_ns[1] = path->least_rtt_ns[0];
		path->least_rtt_ns[0] = rtt_ns;
	}
	path->least_rtt_ns[0] = RTE_MIN(path->least_rtt_ns[0], rtt_ns);
	path->base_rtt_ns = RTE_MIN(path->base_rtt_ns, rtt_ns);
	path->previous_rtt_ns = path->last_rtt_ns;
	path->last_rtt_ns = rtt_ns;
	path->backoff = 0;
}

/*
 * Answers that come in batches, as from a peer that shares its core, stall a window that has no
 * slack for them. It falls slowly, as one late answer proves little.
 */
static void
move_target(struct roce_path *path, uint32_t held, bool was_used)
{
	const uint32_t slack = clamp(UINT64_C(2) * RTE_MAX(path->peak_batch, path->batch),
				     LEAST_SLACK, MOST_SLACK);
	const uint32_t window = full_window(path);
	uint32_t target = held + RTE_MAX(held / 2, slack);

	if (was_used && met_no_queue(path, path->base_rtt_ns))
		target = RTE_MAX(target, window + window / 2);
	path->target = clamp(target, was_used ? path->target - path->target / 8 : path->target,
			     RTE_MIN(2 * path->target, ROCE_MAX_WINDOW));
}

static void
raise_ceiling(struct roce_path *path)
{
	const bool has_queue = !met_no_queue(path, roce_path_least_rtt_ns(path));

	path->growth += path->ceiling;
	if (path->growth >= LEAST_GROWTH_PACKETS) {
		path->growth = 0;
		path->ceiling += path->ceiling / (has_queue ? 64 : 8) + 1;
	}
}

/*
 * A queue that others keep full would push the target to nothing. So our own part of it is drained
 * now and then, and what is left counts as the length of the path.
 */
static void
consider_drain(struct roce_path *path, uint32_t held, uint64_t now_ns)
{
	if (path->nb_full_rounds < ROUNDS_PER_DRAIN) {
		path->nb_full_rounds += path->last_rtt_ns / 2 > path->base_rtt_ns ? 4 : 1;
	} else if (now_ns - path->drained_at_ns >= LEAST_DRAIN_GAP_NS) {
		path->nb_full_rounds = 0;
		path->drain_window = clamp(held - held / 4, LEAST_WINDOW, full_window(path));
		path->next_timing_ns = 0;
	}
}

static void
end_round(struct roce_path *path, uint32_t in_flight, uint64_t now_ns)
{
	const uint32_t held =
		(uint32_t)((uint64_t)in_flight * path->base_rtt_ns / path->last_rtt_ns);
	const bool was_used = path->peak_in_flight >= full_window(path) / 2;

	move_target(path, held, was_used);
	if (was_used && path->target <= path->ceiling)
		consider_drain(path, held, now_ns);
	else if (was_used && !(path->was_cut && now_ns < path->spell_ends_ns))
		raise_ceiling(path);
	path->peak_in_flight = 0;
	path->round_began_ns = now_ns;
}

void
roce_path_begin_timing(struct roce_path *path, uint64_t now_ns)
{
	path->next_timing_ns =
		now_ns + RTE_MAX(roce_path_least_rtt_ns(path) / 4, LEAST_TIMING_GAP_NS);
	/* The packets behind this one do not delay it. */
	if (path->drain_window != 0) {
		path->drain_window = 0;
		path->drained_at_ns = now_ns;
		derive(path, now_ns);
	}
}

void
roce_path_end_timing(struct roce_path *path, uint64_t sent_at_ns, uint32_t in_flight,
		     uint64_t now_ns)
{
	record_rtt(path, clamp(now_ns - sent_at_ns, 1, LONGEST_RTT_NS), now_ns);
	if (sent_at_ns == path->drained_at_ns) {
		path->base_rtt_ns = path->last_rtt_ns;
		path->round_began_ns = now_ns;
	} else if (sent_at_ns >= path->round_began_ns && !path->is_lossless) {
		end_round(path, in_flight, now_ns);
	}
	derive(path, now_ns);
}

void
roce_path_expect_loss(struct roce_path *path, uint64_t now_ns)
{
	path->lossy_until_ns = now_ns + PERIOD_NS;
	derive(path, now_ns);
}

/*
 * The cut is twice the queue. A sender that came late has never seen the queue empty, and would
 * otherwise leave all the yielding to the others.
 */
static uint32_t
cut_for(const struct roce_path *path, enum roce_loss_sign sign)
{
	const uint32_t queue = queue_part(path);

	if (sign == ROCE_LOSS_MARK ||
	    path->nb_lost > RTE_MAX(full_window(path) * HEAVY_LOSS / WHOLE, 3U))
		return FULL_CUT;
	return clamp(queue < NO_QUEUE ? 0 : 2 * queue, sign == ROCE_LOSS_SCATTERED ? 0 : RUN_CUT,
		     FULL_CUT);
}

void
roce_path_note_loss(struct roce_path *path, enum roce_loss_sign sign, uint32_t nb_packets,
		    uint64_t now_ns)
{
	const uint32_t rtt_ns = RTE_MAX(path->rtt_ns, path->last_rtt_ns);
	/* A small window that delay restrains already is seldom the cause, so it gets some grace.
	 */
	const uint32_t window = RTE_MAX(full_window(path), RTE_MIN(path->ceiling, FIRST_CEILING));
	uint32_t cut;

	if (now_ns >= path->spell_ends_ns) {
		path->spell_ends_ns =
			now_ns + rtt_ns + rtt_ns / 4 + roce_path_reorder_wait_ns(path);
		path->nb_lost = 0;
		path->was_cut = false;
		roce_path_shorten_reorder_wait(path);
	}
	if (sign != ROCE_LOSS_TIMEOUT)
		path->backoff = 0;
	path->nb_lost += nb_packets;
	cut = path->was_cut ? 0 : cut_for(path, sign);
	if (cut != 0) {
		path->was_cut = true;
		path->growth = 0;
		path->ceiling = RTE_MAX(window * (WHOLE - cut) / WHOLE, LEAST_WINDOW);
	}
	if (sign == ROCE_LOSS_MARK)
		derive(path, now_ns);
	else
		roce_path_expect_loss(path, now_ns);
}

/* The answer to a resend cannot be timed. If the path has grown longer, the next must be. */
void
roce_path_note_haste(struct roce_path *path, uint64_t now_ns)
{
	path->backoff += path->backoff != MOST_BACKOFF;
	derive(path, now_ns);
}

void
roce_path_note_reordering(struct roce_path *path)
{
	path->reorder_ns = RTE_MIN(2 * roce_path_reorder_wait_ns(path), MOST_REORDER_NS);
}

void
roce_path_shorten_reorder_wait(struct roce_path *path)
{
	path->reorder_ns = RTE_MAX(path->reorder_ns - path->reorder_ns / 16, LEAST_REORDER_NS);
}

uint32_t
roce_path_reorder_wait_ns(const struct roce_path *path)
{
	return RTE_MAX(path->reorder_ns, roce_path_least_rtt_ns(path) / 16);
}
