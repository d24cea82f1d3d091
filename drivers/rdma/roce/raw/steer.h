/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_STEER_H
#define ROCE_RAW_STEER_H

/* Finds each frame's rule, its hash and its WQ. */

#include "port/tx.h"
#include "raw/raw.h"

struct roce_steering {
	struct roce_wq *wq; /* NULL if the frame is left to the engine. */
	uint32_t hash;
	uint16_t packet_type;
	uint16_t hash_flag; /* RTE_MBUF_F_RX_RSS_HASH, if it was hashed. */
};

void roce_steer(struct roce_worker *worker, const struct roce_rule *rules,
		struct rte_mbuf *const *frames, uint16_t nb_frames,
		struct roce_steering *steerings);

#endif /* ROCE_RAW_STEER_H */
