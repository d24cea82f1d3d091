/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_DROPS_H
#define TESTRDMA_DEVICE_DROPS_H

/* Why a device dropped frames, by its named counters. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_rdmadev.h>

#define MAX_DROP_REASONS 64
#define DROPS_TEXT_SIZE 1024

struct drops {
	unsigned int count;
	struct rte_rdma_xstat reasons[MAX_DROP_REASONS];
	uint64_t nb_idle_frames; /* Not dropped, and yet no new request: repeats, ARP and pings. */
};

/* One counter by its name; 0 if the device has no such counter. */
uint64_t device_counter(int16_t dev_id, const char *name);

/* The counters that have risen since @p before, which is NULL for the device's start. */
struct drops drops_since(int16_t dev_id, const struct drops *before);

/*
 * Whether any frame was dropped that may have been the peer's. With @p are_mended, gaps that the
 * peer fills by retransmitting do not count.
 */
bool drops_lose_data(const struct drops *drops, bool are_mended);

/* "drop_bad_icrc 2, drop_unknown_qp 1", or the members of a JSON object. */
const char *drops_format(const struct drops *drops, bool json, char text[DROPS_TEXT_SIZE]);

#endif /* TESTRDMA_DEVICE_DROPS_H */
