/* SPDX-License-Identifier: BSD-3-Clause */

/* The arithmetic of a QP's rate: its limit, and DCQCN. */

#include <rte_common.h>

#include "path/pacer.h"

#define KBPS_PER_MBPS UINT64_C(1000)
#define NS_PER_BYTE_AT_1_KBPS UINT64_C(8000000)
#define ALPHA_ONE UINT16_MAX
#define FAST_RECOVERY_STAGES 5U
/* A QP that has been silent for so many periods starts afresh, which bounds catching up. */
#define MOST_PERIODS 1024U
/* Time that went unused is made up for this far back: timers and polls come late. */
#define CREDIT_NS UINT64_C(64000)

/*
 * The times and the gain are the paper's, and the rises are those of ConnectX NICs. With the
 * paper's 40 Mb/s, 32 flows swing so far that they leave a tenth of a 25 Gb/s link idle.
 */
const struct roce_dcqcn roce_dcqcn_defaults = {
	.enabled = 1,
	.link_mbps = 100000,
	.cnp_gap_us = 50,
	.period_us = 55,
	.bytes = 2U << 20,
	.gain = 256,
	.ai_mbps = 5,
	.hai_mbps = 50,
	.min_mbps = 10,
};

static uint32_t
top_kbps(const struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn)
{
	uint32_t link_kbps = __atomic_load_n(&dcqcn->link_mbps, __ATOMIC_RELAXED) * KBPS_PER_MBPS;

	return pacer->limit_kbps != 0 ? RTE_MIN(pacer->limit_kbps, link_kbps) : link_kbps;
}

static uint32_t
present_kbps(const struct roce_pacer *pacer)
{
	/* Zero wraps to the most. */
	return RTE_MIN(pacer->limit_kbps - 1, pacer->rate_kbps - 1) + 1;
}

static void
rise(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint8_t *stage)
{
	uint64_t target = pacer->target_kbps;
	uint32_t least;

	*stage += *stage != UINT8_MAX;
	least = RTE_MIN(pacer->time_stage, pacer->byte_stage);
	if (least > FAST_RECOVERY_STAGES)
		target += KBPS_PER_MBPS * dcqcn->hai_mbps * (least - FAST_RECOVERY_STAGES);
	else if (pacer->time_stage > FAST_RECOVERY_STAGES ||
		 pacer->byte_stage > FAST_RECOVERY_STAGES)
		target += KBPS_PER_MBPS * dcqcn->ai_mbps;
	pacer->target_kbps = (uint32_t)RTE_MIN(target, (uint64_t)top_kbps(pacer, dcqcn));
	pacer->rate_kbps = (uint32_t)(((uint64_t)pacer->rate_kbps + pacer->target_kbps + 1) / 2);
}

/* No timer runs: the periods that have ended are taken when the rate is next needed. */
static void
catch_up(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint32_t now_us)
{
	uint32_t nb_periods = (now_us - pacer->stepped_at_us) / dcqcn->period_us;

	if (pacer->rate_kbps == 0 || nb_periods == 0)
		return;
	pacer->stepped_at_us += nb_periods * dcqcn->period_us;
	for (uint32_t left = nb_periods <= MOST_PERIODS ? nb_periods : 0; left != 0; left--) {
		pacer->alpha -= (pacer->alpha + dcqcn->gain - 1) / dcqcn->gain;
		rise(pacer, dcqcn, &pacer->time_stage);
	}
	if (nb_periods > MOST_PERIODS ||
	    (pacer->alpha == 0 && pacer->rate_kbps >= top_kbps(pacer, dcqcn)))
		pacer->rate_kbps = 0;
}

void
roce_pacer_set_limit(struct roce_pacer *pacer, uint32_t limit_kbps)
{
	/* A debt from a low limit could last for seconds. */
	if (limit_kbps != pacer->limit_kbps)
		pacer->free_at_ns = 0;
	pacer->limit_kbps = limit_kbps;
}

bool
roce_pacer_cut(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint64_t now_ns)
{
	const uint32_t now_us = (uint32_t)(now_ns / ROCE_NS_PER_US);
	uint32_t rate;

	catch_up(pacer, dcqcn, now_us);
	if (pacer->rate_kbps == 0) {
		pacer->rate_kbps = top_kbps(pacer, dcqcn);
		pacer->alpha = ALPHA_ONE;
		pacer->free_at_ns = RTE_MAX(pacer->free_at_ns, now_ns);
	} else if (pacer->time_stage == 0 && now_us - pacer->stepped_at_us < dcqcn->period_us / 2) {
		/* NICs can send a CNP every few microseconds, before a cut has had any effect. */
		return false;
	}
	rate = present_kbps(pacer);
	pacer->target_kbps = rate;
	rate -= (uint32_t)((uint64_t)rate * pacer->alpha / (2 * (ALPHA_ONE + 1U)));
	pacer->rate_kbps = RTE_MAX(rate, (uint32_t)(dcqcn->min_mbps * KBPS_PER_MBPS));
	pacer->alpha += (ALPHA_ONE - pacer->alpha) / dcqcn->gain;
	pacer->stepped_at_us = now_us;
	pacer->bytes = 0;
	pacer->time_stage = 0;
	pacer->byte_stage = 0;
	return true;
}

uint32_t
roce_pacer_allowance(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint64_t now_ns)
{
	catch_up(pacer, dcqcn, (uint32_t)(now_ns / ROCE_NS_PER_US));
	if (!roce_pacer_is_on(pacer))
		return UINT32_MAX;
	if (now_ns < pacer->free_at_ns)
		return 0;
	pacer->free_at_ns = now_ns - RTE_MIN(now_ns - pacer->free_at_ns, CREDIT_NS);
	return (uint32_t)((now_ns - pacer->free_at_ns) * present_kbps(pacer) /
			  NS_PER_BYTE_AT_1_KBPS) +
	       1;
}

void
roce_pacer_charge(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint32_t nb_bytes)
{
	const uint32_t kbps = present_kbps(pacer);

	if (kbps == 0)
		return;
	pacer->free_at_ns += (nb_bytes * NS_PER_BYTE_AT_1_KBPS + kbps - 1) / kbps;
	if (pacer->rate_kbps == 0)
		return;
	pacer->bytes += nb_bytes;
	if (pacer->bytes >= dcqcn->bytes) {
		pacer->bytes = 0;
		rise(pacer, dcqcn, &pacer->byte_stage);
	}
}
