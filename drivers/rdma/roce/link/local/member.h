/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_MEMBER_H
#define ROCE_LINK_LOCAL_MEMBER_H

/*
 * A device as one of those that share the kernel's addresses. It owns a block of numbers or a CM
 * port by holding the door of that name, and a single frame reaches any owner as a letter.
 */

#include "link/local/door.h"
#include "wire/owner.h"

#define ROCE_STEERED_PORTS 16

/* The porter's lock guards it. */
struct roce_member {
	struct roce_host *host;
	struct roce_porter porter;
	bool has_network;
	int changes; /* An eventfd that is told of changes to the blocks and ports, or -1. */
	uint32_t next_station;
	struct roce_station *stations[ROCE_MAX_STATIONS];
	uint8_t block_owners[ROCE_NB_BLOCKS]; /* See roce_host::block_owners. */
	uint16_t ports[ROCE_STEERED_PORTS]; /* Some of its CM ports, and zeros. */
};

/* Returns 0 or -errno. */
int roce_member_start(struct roce_member *member, struct roce_host *host, bool has_network);
void roce_member_stop(struct roce_member *member);

/* A port has a second door for a while after it has closed. */
struct roce_door_name roce_owner_door(struct roce_owner owner, bool is_closed);

/* With the lock: a block's door has been opened for a station, or closed if that is NULL. */
void roce_member_set_block(struct roce_member *member, uint16_t block,
			   struct roce_station *station);

/* With the lock: the blocks or the ports have changed. */
void roce_member_announce(const struct roce_member *member);

/* On any thread: send a frame that has come by that link. Returns as roce_door_call(). */
int roce_member_post(struct roce_owner owner, enum roce_link_id link, const uint8_t *frame,
		     uint32_t length);

/* The frame in such a letter as an mbuf, and how it came; or NULL, counted. */
struct rte_mbuf *roce_member_unpack(struct roce_member *member, const struct roce_letter *letter,
				    struct roce_origin *origin);

/* With the lock: put such an mbuf, unless it is NULL, in the inbox of one of a set of stations. */
void roce_member_hand_in(struct roce_member *member, uint64_t stations, struct roce_origin origin,
			 struct rte_mbuf *mbuf);

/* With the lock: put a frame from the network in the inbox of its block's station, or of any. */
void roce_member_take(struct roce_member *member, struct roce_owner owner, const uint8_t *frame,
		      uint32_t length);

#endif /* ROCE_LINK_LOCAL_MEMBER_H */
