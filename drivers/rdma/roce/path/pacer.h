/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PATH_PACER_H
#define ROCE_PATH_PACER_H

/*
 * Spaces a QP's packets out, to the lower of its own limit and the rate that DCQCN allows (Zhu et
 * al., "Congestion Control for Large-Scale RDMA Deployments", SIGCOMM 2015).
 */

#include <stdbool.h>
#include <stdint.h>

#define ROCE_NS_PER_US UINT64_C(1000)

/* A device's parameters. */
struct roce_dcqcn {
	uint32_t enabled;
	uint32_t link_mbps; /* It follows the port, so it is read atomically. */
	uint32_t cnp_gap_us; /* The least time between two CNPs that a QP sends. */
	uint32_t period_us; /* After so long with no CNP, alpha decays and the rate rises. */
	uint32_t bytes; /* The rate rises after so many, too. */
	uint32_t gain; /* The paper's 1 / g. */
	uint32_t ai_mbps; /* Additive increase. */
	uint32_t hai_mbps; /* Hyper increase. */
	uint32_t min_mbps;
};

extern const struct roce_dcqcn roce_dcqcn_defaults;

/* Zeroed, it holds nothing back. */
struct roce_pacer {
	uint32_t limit_kbps; /* The application's, or 0. */
	uint32_t rate_kbps; /* DCQCN's, or 0 while there is no congestion to remember. */
	uint64_t free_at_ns; /* When all that was sent has been paid for. */
	uint32_t target_kbps;
	uint32_t stepped_at_us; /* The last cut, or the last period's end. It wraps. */
	uint32_t bytes; /* Since the last cut, or the last rise that they earned. */
	uint16_t alpha; /* Of 65536. */
	uint8_t time_stage; /* Rises since the last cut, by each cause. */
	uint8_t byte_stage;
};

static inline bool
roce_pacer_is_on(const struct roce_pacer *pacer)
{
	return (pacer->limit_kbps | pacer->rate_kbps) != 0;
}

void roce_pacer_set_limit(struct roce_pacer *pacer, uint32_t limit_kbps);

/* A CNP has come. Returns whether it cut the rate. */
bool roce_pacer_cut(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint64_t now_ns);

/* How many bytes may go now. A packet may overdraw any allowance but 0, which lasts until
 * free_at_ns. */
uint32_t roce_pacer_allowance(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn,
			      uint64_t now_ns);

/* Pay for what went on the last allowance. */
void roce_pacer_charge(struct roce_pacer *pacer, const struct roce_dcqcn *dcqcn, uint32_t nb_bytes);

#endif /* ROCE_PATH_PACER_H */
