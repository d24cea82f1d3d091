/* SPDX-License-Identifier: BSD-3-Clause */

/* Sets a station up with its links, and does for it what is the same on every link. */

#include <errno.h>

#include <rte_malloc.h>

#include "link/inbox.h"
#include "link/pool.h"

static void
seed_loss(struct roce_station *station)
{
	station->loss_state = station->settings.loss.seed ^ (uint64_t)station->index << 56;
}

static int
add_link(struct roce_station *station, enum roce_link_id id, int socket_id)
{
	const struct roce_medium *medium = &station->host->media[id];
	struct roce_link *link = rte_zmalloc_socket("roce_link", medium->ops->size, 0, socket_id);
	int ret;

	if (link == NULL)
		return -ENOMEM;
	*link = (struct roce_link){medium->ops, station};
	ret = medium->ops->attach != NULL ? medium->ops->attach(link, medium->shared) : 0;
	if (ret == 0)
		station->links[id] = link;
	else
		rte_free(link);
	return ret;
}

int
roce_station_init(struct roce_station *station, int socket_id)
{
	struct roce_host *host = station->host;
	int ret;

	station->route_epoch = 1;
	roce_wheel_init(&station->wheel, station->now_ns);
	roce_host_settings_get(host, &station->settings);
	seed_loss(station);
	ret = roce_inbox_create(station, socket_id);
	for (unsigned int id = 0; id < ROCE_NB_LINKS && ret == 0; id++) {
		if (host->media[id].ops != NULL)
			ret = add_link(station, id, socket_id);
	}
	if (ret != 0) {
		roce_station_detach(station);
		roce_station_free(station);
		return ret;
	}
	rte_spinlock_lock(&host->lock);
	__atomic_store_n(&host->stations[station->index], station, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&host->lock);
	return 0;
}

void
roce_station_detach(struct roce_station *station)
{
	ROCE_FOREACH_LINK(link, station)
		link->ops->detach(link);
}

void
roce_station_free(struct roce_station *station)
{
	for (unsigned int id = 0; id < ROCE_NB_LINKS; id++)
		rte_free(station->links[id]);
	roce_frame_ring_free(station->inbox);
}

void
roce_station_wake_others(struct roce_station *station, uint64_t set)
{
	for (set &= ~RTE_BIT64(station->index); set != 0; set &= set - 1) {
		struct roce_station *other = roce_station_at(station->host, rte_bsf64(set));

		if (other != NULL)
			station->host->hooks->wake(other);
	}
}

/* Stations read the version without the lock, and take it when that has moved. */
void
roce_host_publish_and_unlock(struct roce_host *host)
{
	__atomic_store_n(&host->settings.version, host->settings.version + 1, __ATOMIC_RELAXED);
	rte_spinlock_unlock(&host->lock);
}

void
roce_host_settings_get(struct roce_host *host, struct roce_settings *settings)
{
	rte_spinlock_lock(&host->lock);
	*settings = host->settings;
	rte_spinlock_unlock(&host->lock);
}

void
roce_station_renew_settings(struct roce_station *station)
{
	const uint32_t loss_version = station->settings.loss.version;

	roce_host_settings_get(station->host, &station->settings);
	if (station->settings.loss.version != loss_version)
		seed_loss(station);
	roce_station_doubt_routes(station);
	ROCE_FOREACH_LINK(link, station) {
		if (link->ops->renew != NULL)
			link->ops->renew(link);
	}
}

enum roce_route_state
roce_route_resolve(struct roce_station *station, struct roce_route *route,
		   struct roce_waiter *waiter)
{
	struct roce_link *link = station->links[route->link];
	enum roce_route_state state = ROCE_ROUTE_READY;

	if (!roce_route_has_address(route, &station->settings.addresses))
		return ROCE_ROUTE_NO_ADDRESS;
	if (link->ops->resolve != NULL)
		state = link->ops->resolve(link, route, waiter);
	if (state == ROCE_ROUTE_READY)
		route->epoch = station->route_epoch;
	return state;
}

bool
roce_route_await(struct roce_station *station, struct roce_route *route, struct roce_waiter *waiter)
{
	const enum roce_route_state state = roce_route_resolve(station, route, waiter);
	struct roce_link *link = station->links[route->link];

	if (state != ROCE_ROUTE_READY || link->ops->await_room == NULL)
		return roce_route_state_waits(state);
	link->ops->await_room(link, route, waiter);
	route->is_pressing = false;
	return true;
}

void
roce_route_doubt(struct roce_station *station, const struct roce_route *route)
{
	struct roce_link *link = station->links[route->link];

	if (link->ops->doubt != NULL)
		link->ops->doubt(link, route);
}

/* SplitMix64: rte_rand() has one state for an lcore, so a seed would not fix what is dropped. */
static bool
loses_next(struct roce_station *station)
{
	uint64_t mix = station->loss_state += UINT64_C(0x9e3779b97f4a7c15);

	mix = (mix ^ (mix >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	mix = (mix ^ (mix >> 27)) * UINT64_C(0x94d049bb133111eb);
	return (mix ^ (mix >> 31)) >> 32 < station->settings.loss.threshold;
}

uint16_t
roce_station_lose_some(struct roce_station *station, struct roce_packet *packets, uint16_t count)
{
	uint16_t nb_left = 0;

	for (uint16_t i = 0; i < count; i++) {
		if (loses_next(station))
			station->counters->drop_injected++;
		else if (nb_left++ != i)
			packets[nb_left - 1] = packets[i];
	}
	return nb_left;
}

void
roce_station_send_urgent(struct roce_station *station, const struct roce_route *route,
			 const struct roce_packet *packet)
{
	struct roce_link *link = station->links[route->link];
	struct roce_packet copy = *packet;

	if (link->ops->room(link, route, true) == 0)
		station->counters->drop_tx_full++;
	else if (roce_station_inject_loss(station, &copy, 1) != 0)
		link->ops->send(link, route, &copy, 1);
}
