/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SHM_SHM_H
#define ROCE_LINK_SHM_SHM_H

/*
 * The link to the user's other processes. A station that first sends to a block of numbers makes
 * a ring, and hands it in at that block's door. The connection stays open: a byte on it wakes the
 * reader, and its end tells of a death.
 */

#include "link/local/member.h"
#include "link/shm/ring.h"

struct roce_inlet;
struct roce_outlet;

struct roce_inlets {
	LIST_HEAD(, roce_inlet) all;
	int bells; /* A list of errands, which wakes the station. */
	bool is_asleep;
};

struct roce_outlets {
	SLIST_HEAD(, roce_outlet) written; /* In this poll. */
	SLIST_HEAD(, roce_outlet) parted; /* Their readers have gone, which has yet to be told. */
	LIST_HEAD(, roce_outlet) awaited; /* Their lanes may have waiters. */
	struct roce_outlet *crowded; /* By frames from the network, which wait for it to drain. */
	struct roce_patience patience;
	struct roce_outlet *by_block[ROCE_NB_BLOCKS];
};

/* The porter's lock guards them. */
struct roce_blocks {
	STAILQ_HEAD(, roce_block) all;
	struct roce_block *current;
	uint32_t count;
};

struct roce_shm {
	struct roce_link base;
	struct roce_member *member;
	struct roce_notice news; /* Of the list of errands that the station runs. */
	uint64_t looked_at_ns; /* At that list, unprompted. */
	struct roce_inlets inlets;
	struct roce_blocks blocks;
	struct roce_outlets outlets;
};

/* Its medium is a struct roce_member. */
extern const struct roce_link_ops roce_shm_ops;

static inline struct roce_shm *
roce_shm_of(struct roce_link *link)
{
	return container_of(link, struct roce_shm, base);
}

static inline int
roce_shm_errands(const struct roce_shm *shm)
{
	return shm->news.errand.fd;
}

static inline struct roce_door_name
roce_block_door(uint16_t block)
{
	return roce_owner_door((struct roce_owner){ROCE_OWNER_BLOCK, block}, false);
}

/* blocks.c, on any thread. These return 0 or -errno. */
int roce_blocks_open(struct roce_shm *shm);
void roce_blocks_close(struct roce_shm *shm);
/* The next QP number to try, given how many are in use. */
int roce_blocks_propose(struct roce_shm *shm, uint32_t nb_in_use, uint32_t *qp_num);
/* Own the block of a number that was chosen. -EADDRINUSE if another device does. */
int roce_blocks_cover(struct roce_shm *shm, uint32_t qp_num);

/* inlet.c */
void roce_inlets_take_letter(struct roce_shm *shm, struct roce_letter *letter);
/* Take a few bursts from each ring; or all that they hold. Returns how many packets. */
int roce_inlets_read(struct roce_shm *shm, bool takes_all);
/* Ask for the bell. Returns false if there is something to read. */
bool roce_inlets_sleep(struct roce_shm *shm);
void roce_inlets_close(struct roce_shm *shm);

/* outlet.c */
uint16_t roce_outlets_room(struct roce_link *link, const struct roce_route *route, bool is_urgent);
void roce_outlets_await_room(struct roce_link *link, const struct roce_route *route,
			     struct roce_waiter *waiter);
void roce_outlets_wake_all(struct roce_link *link);
void roce_outlets_send(struct roce_link *link, const struct roce_route *route,
		       const struct roce_packet *packets, uint16_t count);
unsigned int roce_outlets_faults(struct roce_link *link, const struct roce_route *route,
				 uint64_t patience_ns);
int roce_outlets_flush(struct roce_link *link);
/* Pass on a frame from the network. Returns false if the block has no owner. */
bool roce_outlets_relay(struct roce_shm *shm, uint16_t block, const uint8_t *frame,
			uint32_t length);
/* As roce_inbox_holds_up(), for the rings that those go to. */
bool roce_outlets_hold_up(struct roce_shm *shm);
/* Call roce_host_hooks::part for those that have parted. */
void roce_outlets_tell_partings(struct roce_shm *shm);
void roce_outlets_close(struct roce_shm *shm);

#endif /* ROCE_LINK_SHM_SHM_H */
