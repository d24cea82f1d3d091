/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_STATION_H
#define ROCE_LINK_STATION_H

/* All that links know of the world: the host that they serve, and one thread's station on it. */

#include <pthread.h>

#include <rte_bitops.h>
#include <rte_ring.h>
#include <rte_spinlock.h>

#include "base/counters.h"
#include "base/timer.h"
#include "link/link.h"
#include "link/multicast.h"

#define ROCE_MAX_STATIONS 64U /* Sets of them are 64-bit masks. */
#define ROCE_SPARES_AHEAD 24U /* How many frames ahead an mbuf is prefetched. */

struct roce_host;

struct roce_loss {
	uint64_t threshold; /* Of 2^32. */
	uint64_t seed;
	uint32_t version;
};

/* What other threads change. Each station has a copy, which it renews when `version` moves. */
struct roce_settings {
	struct roce_addresses addresses;
	struct roce_loss loss;
	uint32_t nb_partings; /* Times that the only host on the network link has left it. */
	bool is_unplugged; /* The network link is gone for good. */
	uint32_t version;
};

struct roce_host_hooks {
	/* Take 1 to ROCE_BURST frames, and their mbufs. */
	void (*take)(struct roce_station *station, struct roce_origin origin,
		     struct rte_mbuf **frames, uint16_t nb_frames);
	/* Returns false, having done nothing, if they have to come as frames. */
	bool (*take_bare)(struct roce_station *station, const struct roce_bare_burst *burst);
	/* Take a RoCE frame that is for a group. The mbuf stays the caller's. */
	void (*take_multicast)(struct roce_station *station, struct roce_origin origin,
			       const struct rte_mbuf *mbuf, const struct roce_frame *frame);
	/* The owner of a block has gone, and all that it sent has been taken. */
	void (*part)(struct roce_station *station, uint16_t block);
	void (*refused)(struct roce_station *station, const struct roce_refusal *refusal);
	/* Only after roce_host::capture was seen to be set. */
	void (*capture)(struct roce_host *host, struct rte_mbuf *const *frames, uint16_t nb_frames,
			bool outgoing);
	/* From any thread, after work for the station has been published. */
	void (*wake)(struct roce_station *station);
	/* Have a readable descriptor wake the station, or stop that. Returns 0 or -errno. */
	int (*watch)(struct roce_station *station, int fd, bool watch);
	/* From any thread: roce_host::link_up has changed. */
	void (*link_changed)(struct roce_host *host);
	/* Likewise: roce_host::mtu may have. */
	void (*interface_changed)(struct roce_host *host, bool has_new_addresses);
	/* Returns 0 or -errno. */
	int (*start_thread)(struct roce_host *host, pthread_t *thread, void (*run)(void *arg),
			    void *arg);
};

struct roce_medium {
	const struct roce_link_ops *ops; /* NULL if the host does without that link. */
	void *shared;
};

struct roce_host {
	const char *name;
	const struct roce_host_hooks *hooks;
	const struct roce_icrc *icrc;
	struct roce_capture *capture; /* NULL while none runs. */
	struct roce_medium media[ROCE_NB_LINKS];
	/* The network link sets these when it opens. */
	struct rte_mempool *pool;
	int socket_id;
	uint32_t mtu; /* The longest IP packet. */
	uint32_t *link_mbps; /* Where it keeps its speed up to date, or NULL. */
	bool link_up;
	bool borrows_mbufs; /* Frames may be the application's, which no inbox may hold. */
	/* Where it shares its addresses: for each block, 1 more than its station's index, or 0. */
	const uint8_t *block_owners;

	uint32_t nb_shortages; /* Moves when a station finds no mbuf: all return their spares. */
	/* By index. A station that finds another here may use it until its own poll ends. */
	struct roce_station *stations[ROCE_MAX_STATIONS];

	rte_spinlock_t lock; /* For changes to those, and for the settings. */
	struct roce_settings settings;
	struct roce_memberships memberships; /* Likewise. */
	struct roce_counters past_counters; /* Of stations that have gone. */
	struct roce_counters own_counters; /* Of its other threads, which add atomically. */
};

#define ROCE_HOST_COUNT(host, name) \
	__atomic_fetch_add(&(host)->own_counters.name, 1, __ATOMIC_RELAXED)

/* Returns 1 more than the index of its station, or 0 if the block is not this host's. */
static inline unsigned int
roce_host_owns(const struct roce_host *host, uint16_t block)
{
	return __atomic_load_n(&host->block_owners[block], __ATOMIC_RELAXED);
}

/* Mbufs that are allocated ahead, so that their lines can be fetched. */
struct roce_spares {
	uint32_t shortages_seen;
	uint16_t count;
	struct rte_mbuf *mbufs[2 * ROCE_BURST + ROCE_SPARES_AHEAD];
};

struct roce_patience {
	uint64_t at_ns;
	uint64_t spent_ns;
};

/* Other threads use the first fields, and only in a jam nb_taken. */
struct roce_station {
	struct roce_host *host;
	struct rte_ring *inbox; /* Frames that came in at other stations. */
	struct roce_counters *counters;
	uint32_t index;
	uint16_t block; /* Where blocks are owned: that of its communication IDs. */

	uint64_t now_ns __rte_cache_aligned; /* Read once a poll. */
	uint64_t busy_at_ns; /* When it last had work. */
	struct roce_link *links[ROCE_NB_LINKS]; /* NULL for one that the host does without. */
	uint32_t route_epoch; /* Never 0, which a new route has. */
	uint32_t backlog; /* Frames of the inbox that must be taken before any more of a link's. */
	uint32_t nb_taken; /* From the inbox, ever. */
	uint64_t
		crowded; /* The stations whose inboxes it has filled, and that have yet to drain. */
	uint64_t given_up; /* Those of them that it no longer waits for. */
	struct roce_patience patience;
	bool is_intermittent; /* No next poll can be counted on. */
	uint64_t loss_state;
	struct roce_spares spares;
	struct roce_settings settings;
	struct roce_wheel wheel;
};

#define ROCE_FOREACH_LINK(link, station) \
	for (struct roce_link *const *at_ = (station)->links, *(link); \
	     at_ < (station)->links + ROCE_NB_LINKS; at_++) \
		if (((link) = *at_) != NULL)

/* Its first fields, now_ns and is_intermittent are set. Returns 0 or -errno. */
int roce_station_init(struct roce_station *station, int socket_id);
/* On its thread, for the last time. */
void roce_station_detach(struct roce_station *station);
/* No other station can still be looking at it. */
void roce_station_free(struct roce_station *station);

/* As any station: the one with that index, or NULL. */
static inline struct roce_station *
roce_station_at(const struct roce_host *host, unsigned int index)
{
	/* Pairs with roce_station_init(), which shows a station once it is whole. */
	return __atomic_load_n(&host->stations[index], __ATOMIC_ACQUIRE);
}

/* Wake those of a set that exist, apart from this one. */
void roce_station_wake_others(struct roce_station *station, uint64_t set);

/* Any thread changes the settings between rte_spinlock_lock() and this. */
void roce_host_publish_and_unlock(struct roce_host *host);
void roce_host_settings_get(struct roce_host *host, struct roce_settings *settings);
void roce_station_renew_settings(struct roce_station *station);

/* inbox.c: give a copy of a frame to each of a set of stations. */
void roce_station_show(struct roce_station *station, uint64_t set, struct roce_origin origin,
		       const struct rte_mbuf *mbuf);

/* The same for every other station. */
static inline void
roce_station_broadcast(struct roce_station *station, struct roce_origin origin,
		       const struct rte_mbuf *mbuf)
{
	origin.is_copy = true;
	roce_station_show(station, ~RTE_BIT64(station->index), origin, mbuf);
}

static inline bool
roce_is_capturing(const struct roce_host *host)
{
	return __atomic_load_n(&host->capture, __ATOMIC_RELAXED) != NULL;
}

static inline void
roce_capture(struct roce_host *host, struct rte_mbuf *const *frames, uint16_t nb_frames,
	     bool outgoing)
{
	if (unlikely(roce_is_capturing(host)))
		host->hooks->capture(host, frames, nb_frames, outgoing);
}

/* A route that was ready may no longer be. */
static inline void
roce_station_doubt_routes(struct roce_station *station)
{
	station->route_epoch += station->route_epoch == UINT32_MAX ? 2 : 1;
}

/* As roce_link_ops::resolve. */
enum roce_route_state roce_route_resolve(struct roce_station *station, struct roce_route *route,
					 struct roce_waiter *waiter);
/*
 * Have a waiter woken when its route, which was not ready or had no room, may take packets. Returns
 * false if nothing would tell.
 */
bool roce_route_await(struct roce_station *station, struct roce_route *route,
		      struct roce_waiter *waiter);
void roce_route_doubt(struct roce_station *station, const struct roce_route *route);

/* Can packets go this way now? */
static inline enum roce_route_state
roce_route_check(struct roce_station *station, struct roce_route *route)
{
	if (likely(route->epoch == station->route_epoch))
		return ROCE_ROUTE_READY;
	return roce_route_resolve(station, route, NULL);
}

/* Drop the packets that injected loss picks. Returns how many are left, at the start. */
uint16_t roce_station_lose_some(struct roce_station *station, struct roce_packet *packets,
				uint16_t count);

static inline uint16_t
roce_station_inject_loss(struct roce_station *station, struct roce_packet *packets, uint16_t count)
{
	if (unlikely(station->settings.loss.threshold != 0))
		return roce_station_lose_some(station, packets, count);
	return count;
}

/* Send one packet that cannot wait, on a route that is ready. With no room it is dropped. */
void roce_station_send_urgent(struct roce_station *station, const struct roce_route *route,
			      const struct roce_packet *packet);

#endif /* ROCE_LINK_STATION_H */
