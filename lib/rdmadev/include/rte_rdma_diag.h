/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_DIAG_H
#define RTE_RDMA_DIAG_H

/**
 * @file
 * Diagnosis: statistics, named counters, explanations and dumps. Telemetry shows the same.
 */

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_rdma_qp;
struct rte_rdma_worker;

/** Totals over all workers, past ones included, since the last reset. */
struct rte_rdma_stats {
	uint64_t tx_packets; /**< Frames sent. */
	uint64_t tx_bytes; /**< Their bytes, headers included. */
	uint64_t rx_packets; /**< Frames received. */
	uint64_t rx_bytes; /**< Their bytes, headers included. */
	uint64_t retransmits; /**< Request packets sent again. */
	uint64_t dropped; /**< Frames dropped; the xstats named `drop_*` say why. */
	uint64_t errors; /**< Completions with an error other than a flush. */
};

/** See rte_rdma_stats_get(). */
int rte_rdma_stats_get_sized(int16_t dev_id, struct rte_rdma_stats *stats, size_t size);

/** Read a device's statistics. @return 0 or a common error. */
static inline int
rte_rdma_stats_get(int16_t dev_id, struct rte_rdma_stats *stats)
{
	return rte_rdma_stats_get_sized(dev_id, stats, sizeof(*stats));
}

/** A named counter. Its size is fixed. */
struct rte_rdma_xstat {
	const char *name; /**< Valid until the device is closed. */
	uint64_t value; /**< Since the last reset. */
};

/**
 * Read up to @p nb_xstats of the driver's named counters.
 *
 * @return How many the device has, which may be more; or a common error.
 */
int rte_rdma_xstats_get(int16_t dev_id, struct rte_rdma_xstat *xstats, unsigned int nb_xstats);

/** Set the statistics and the named counters to zero. @return 0 or a common error. */
int rte_rdma_stats_reset(int16_t dev_id);

/**
 * Read a worker's named counters, as rte_rdma_xstats_get() does: `polls`, `busy_polls` (those that
 * found work), `age_ns`, and its share of the driver's. They count from its creation, whatever
 * rte_rdma_stats_reset() does. This call does not wait for the worker.
 */
int rte_rdma_worker_xstats_get(struct rte_rdma_worker *worker, struct rte_rdma_xstat *xstats,
			       unsigned int nb_xstats);

/** A QP's counters since its last reset. */
struct rte_rdma_qp_stats {
	uint64_t retransmits; /**< RC request packets sent again. */
	uint64_t lost_packets; /**< UC packets that never arrived, by their sequence numbers. */
	/**
	 * UC messages not delivered. UC does not number messages, so a run of missing packets
	 * counts as the fewest messages that explain it.
	 */
	uint64_t lost_messages;
	/** Requests that take up room in the send queue now, unsignalled ones included. */
	uint64_t queued_sends;
};

/** See rte_rdma_qp_stats_get(). */
int rte_rdma_qp_stats_get_sized(struct rte_rdma_qp *qp, struct rte_rdma_qp_stats *stats,
				size_t size);

/** Read a QP's counters. @return 0, or -ENOTSUP without RTE_RDMA_CAPA_QP_STATS. */
static inline int
rte_rdma_qp_stats_get(struct rte_rdma_qp *qp, struct rte_rdma_qp_stats *stats)
{
	return rte_rdma_qp_stats_get_sized(qp, stats, sizeof(*stats));
}

/**
 * Read a QP's named counters since it was last in state RESET, as rte_rdma_xstats_get() does.
 * Needs RTE_RDMA_CAPA_QP_STATS.
 */
int rte_rdma_qp_xstats_get(struct rte_rdma_qp *qp, struct rte_rdma_xstat *xstats,
			   unsigned int nb_xstats);

/** Room for any explanation and its terminator. */
#define RTE_RDMA_EXPLANATION_SIZE 1024

/**
 * Say, in one line for people, why a QP has failed: the status, the peer, what the driver saw, and
 * the likeliest cause. Of a QP that has not failed it says how far it has come. A reset forgets
 * the failure. The wording may change in any release.
 *
 * rte_rdma_qp_lookup() finds the QP of a failed completion.
 *
 * @param qp The QP.
 * @param[out] text The line, cut to fit.
 * @param size Room in @p text.
 * @return The enum rte_rdma_status that the QP failed with, 0 if there is none, or a common error.
 */
int rte_rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size);

/**
 * Describe a device, its addresses and all its objects, a line each, and its counters that are not
 * zero. It waits for no worker, so an object that is changing may be shown half changed. The
 * wording may change in any release.
 *
 * @return 0, -EIO if @p file cannot be written, or a common error.
 */
int rte_rdma_dump(int16_t dev_id, FILE *file);

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_DIAG_H */
