/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_INBOX_H
#define ROCE_LINK_INBOX_H

/*
 * Passing frames to the station that they are for. Whoever has filled an inbox takes no more frames
 * from its links until that has drained. Frames for others wait behind them, so it soon gives up on
 * an inbox that does not drain, and then drops what does not fit.
 */

#include "link/station.h"

/* Returns 0 or -ENOMEM. */
int roce_inbox_create(struct roce_station *station, int socket_id);

/* Give a frame to another station. Returns whether it kept the mbuf. */
bool roce_inbox_pass(struct roce_station *station, struct roce_station *target,
		     struct roce_origin origin, struct rte_mbuf *mbuf);
/* After each burst of those, with the set of its targets. */
void roce_inbox_announce(struct roce_station *station, uint64_t targets);

/* From a thread that is no station: give it a frame that has just come, and wake it. */
void roce_inbox_hand_in(struct roce_station *station, struct roce_origin origin,
			struct rte_mbuf *mbuf);

/* How many frames a sender should make for it now. They leave room for those that cannot wait. */
uint32_t roce_inbox_room(const struct roce_station *target);

bool roce_inbox_review(struct roce_station *station);

/* Should the station leave frames in its links for now? */
static inline bool
roce_inbox_holds_up(struct roce_station *station)
{
	return unlikely(station->crowded != 0) && roce_inbox_review(station);
}

/* The frames in a link cannot wait any longer. */
static inline void
roce_inbox_give_up(struct roce_station *station)
{
	station->given_up = station->crowded;
}

/* Call it again and again during a wait that others suffer from. Returns whether to go on. */
bool roce_patience_lasts(struct roce_patience *patience, uint64_t now_ns);

/* Of a frame in an inbox. */
static inline struct roce_origin
roce_origin_of(const struct rte_mbuf *mbuf)
{
	struct roce_origin origin;

	memcpy(&origin, &mbuf->hash.usr, sizeof(origin));
	return origin;
}

#endif /* ROCE_LINK_INBOX_H */
