/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_UC_HISTORY_H
#define ROCE_TRANSPORT_UC_HISTORY_H

/*
 * Places a UC packet in its sender's stream. A PSN from the past is either a late or repeated
 * packet, which must be dropped, or a sender that has started again, which must be heard. It is
 * the sender if the stream passed that PSN longer ago than a packet lives, or if the packet
 * differs from the one that had it.
 */

#include "transport/qp.h"

enum roce_uc_position {
	ROCE_UC_ONWARD, /* The packet that is due, or one after a loss. */
	ROCE_UC_STALE,
	ROCE_UC_JUMP, /* Nothing says how much came before it. */
};

/* `seq` is the packet's, widened against expected_seq. Unless it is stale, it is recorded. */
enum roce_uc_position roce_uc_locate(struct roce_uc_history *history,
				     const struct roce_packet *packet, uint32_t seq,
				     uint32_t expected_seq, uint64_t now_ns);

#endif /* ROCE_TRANSPORT_UC_HISTORY_H */
