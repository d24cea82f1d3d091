/* SPDX-License-Identifier: BSD-3-Clause */

/* Asks for the MAC addresses of next hops, keeps them fresh, and holds what waits for them. */

#include <rte_jhash.h>

#include "port/control.h"
#include "port/neighbour.h"
#include "roce_worker.h"

#define MAX_ENTRIES (1U << 20)
#define MAX_STRANGERS 512U /* Hosts that have asked for us, and that we have never sent to. */

#define FIRST_PROBE_GAP_NS UINT64_C(10000000) /* It doubles: seven probes take 1.27 s. */
#define NB_PROBES 7
#define NB_PROBES_OF_DOUBT 3
#define HOLD_DOWN_NS UINT64_C(100000000) /* How long a silent host is taken for dead. */

/* Probes go to every host of the link, and their answers must not outrun our polls. */
#define PROBES_PER_PERIOD 16U
#define PACE_PERIOD_NS UINT64_C(200000)

#define MAX_DEFERRED_BYTES (64U << 20)
#define MAX_DEFERRED_BYTES_EACH (4U << 20)

enum state {
	INCOMPLETE, /* Probing, with no MAC address. */
	RELEASING, /* It has answered, and the deferred packets go first. */
	REACHABLE,
	STALE, /* Old. The next use starts probing; with none it goes. */
	PROBING, /* Old, and still in use while we ask again. */
	FAILED,
};

struct key {
	struct rte_rdma_addr addr;
	uint32_t vlan;
};

struct deferred {
	STAILQ_ENTRY(deferred) link;
	struct roce_route route;
	struct roce_packet packet;
	uint8_t payload[];
};

struct roce_neighbour {
	struct rte_rdma_pmd_hash_node node;
	struct key key;
	uint8_t mac[ROCE_MAC_SIZE];
	uint8_t state;
	uint8_t nb_probes;
	uint8_t gid_index; /* The local address to probe from. */
	bool is_stranger;
	uint32_t deferred_bytes;
	struct roce_timer timer; /* It is stopped while, and only while, the entry is an asker. */
	TAILQ_ENTRY(roce_neighbour) asker_link;
	LIST_ENTRY(roce_neighbour) link;
	LIST_HEAD(, roce_waiter) waiters;
	STAILQ_HEAD(, deferred) deferred;
};

static uint32_t
hash_of(const struct roce_neighbours *neighbours, const struct key *key)
{
	return rte_jhash(key, sizeof(*key), neighbours->hash_seed);
}

static struct roce_neighbour *
find(const struct roce_neighbours *neighbours, const struct key *key)
{
	const uint32_t hash = hash_of(neighbours, key);
	struct rte_rdma_pmd_hash_node *node = NULL;

	while ((node = rte_rdma_pmd_hash_find(&neighbours->index, hash, node)) != NULL) {
		struct roce_neighbour *entry = container_of(node, struct roce_neighbour, node);

		if (memcmp(&entry->key, key, sizeof(*key)) == 0)
			return entry;
	}
	return NULL;
}

static struct key
key_of(const struct roce_worker *worker, const struct roce_route *route)
{
	return (struct key){roce_route_next_hop(route, &worker->settings.addresses), route->vlan};
}

static struct roce_neighbour *
next_hop(const struct roce_worker *worker, const struct roce_route *route)
{
	const struct key key = key_of(worker, route);

	return find(&worker->neighbours, &key);
}

static void
wake_waiters(struct roce_neighbour *entry)
{
	struct roce_waiter *waiter;

	while ((waiter = LIST_FIRST(&entry->waiters)) != NULL) {
		roce_waiter_leave(waiter);
		waiter->wake(waiter);
	}
}

static void
free_oldest_deferred(struct roce_neighbours *neighbours, struct roce_neighbour *entry)
{
	struct deferred *oldest = STAILQ_FIRST(&entry->deferred);
	const uint32_t size = sizeof(*oldest) + oldest->packet.length;

	STAILQ_REMOVE_HEAD(&entry->deferred, link);
	entry->deferred_bytes -= size;
	neighbours->deferred_bytes -= size;
	free(oldest);
}

/* Returns how many. */
static uint32_t
drop_deferred(struct roce_neighbours *neighbours, struct roce_neighbour *entry)
{
	uint32_t count = 0;

	for (; !STAILQ_EMPTY(&entry->deferred); count++)
		free_oldest_deferred(neighbours, entry);
	return count;
}

static void
forget(struct roce_neighbours *neighbours, struct roce_neighbour *entry)
{
	neighbours->nb_strangers -= entry->is_stranger;
	rte_rdma_pmd_hash_remove(&neighbours->index, &entry->node);
	LIST_REMOVE(entry, link);
	free(entry);
}

static void
enter(struct roce_worker *worker, struct roce_neighbour *entry, enum state state, uint64_t for_ns)
{
	entry->state = state;
	roce_timer_start(&worker->wheel, &entry->timer, worker->now_ns + for_ns);
}

static struct roce_neighbour_queue *
queue_of(struct roce_neighbours *neighbours, const struct roce_neighbour *entry)
{
	return &neighbours->askers[entry->nb_probes != 0];
}

static void
probe(struct roce_worker *worker, struct roce_neighbour *entry)
{
	const struct roce_gid *source = &worker->settings.addresses.gids[entry->gid_index];
	const bool is_ipv4 = rte_rdma_addr_is_ipv4(&entry->key.addr) != 0;
	const uint64_t gap_ns = FIRST_PROBE_GAP_NS << entry->nb_probes++;

	/* The hash has a secret seed, so hosts that began to ask together soon part. */
	enter(worker, entry, entry->state, gap_ns + gap_ns * (entry->node.hash >> 24) / 2048);
	if (entry->nb_probes == NB_PROBES_OF_DOUBT)
		wake_waiters(entry);
	/* The address may have been removed since, or replaced. */
	if (!roce_gid_in_use(source) || source->gid.vlan != entry->key.vlan ||
	    (rte_rdma_addr_is_ipv4(&source->gid.addr) != 0) != is_ipv4)
		return;
	worker->env.counters.neighbour_probes++;
	if (is_ipv4)
		roce_arp_probe(worker, &source->gid, &entry->key.addr);
	else
		roce_icmp_probe(worker, &source->gid, &entry->key.addr);
}

static void
serve_askers(struct roce_worker *worker)
{
	struct roce_neighbours *neighbours = &worker->neighbours;

	for (size_t i = 0; i < RTE_DIM(neighbours->askers); i++) {
		struct roce_neighbour *entry;

		while (neighbours->nb_asked < PROBES_PER_PERIOD &&
		       (entry = TAILQ_FIRST(&neighbours->askers[i])) != NULL) {
			TAILQ_REMOVE(&neighbours->askers[i], entry, asker_link);
			neighbours->nb_asked++;
			probe(worker, entry);
		}
	}
	if (neighbours->nb_asked != 0 && !roce_timer_running(&neighbours->pace))
		roce_timer_start(&worker->wheel, &neighbours->pace,
				 worker->now_ns + PACE_PERIOD_NS);
}

static void
end_period(struct roce_worker *worker, struct roce_timer *timer __rte_unused)
{
	worker->neighbours.nb_asked = 0;
	serve_askers(worker);
}

static void
ask(struct roce_worker *worker, struct roce_neighbour *entry, enum state state)
{
	entry->state = state;
	roce_timer_stop(&entry->timer);
	TAILQ_INSERT_TAIL(queue_of(&worker->neighbours, entry), entry, asker_link);
	serve_askers(worker);
}

/* The entry has its MAC address. Each turn sends as many deferred packets as there is room for. */
static void
release(struct roce_worker *worker, struct roce_neighbour *entry)
{
	struct deferred *oldest;

	while ((oldest = STAILQ_FIRST(&entry->deferred)) != NULL) {
		if (roce_tx_room(worker, &oldest->route) == 0) {
			enter(worker, entry, RELEASING, 0);
			return;
		}
		roce_prefix_set_dest_mac(&oldest->route.prefix, entry->mac);
		if (roce_route_has_address(&oldest->route, &worker->settings.addresses))
			roce_tx_packets(worker, &oldest->route, &oldest->packet, 1);
		else
			worker->env.counters.drop_no_address++;
		free_oldest_deferred(&worker->neighbours, entry);
	}
	enter(worker, entry, REACHABLE, worker->dev->neighbour_ns);
	wake_waiters(entry);
}

static void
expire(struct roce_worker *worker, struct roce_timer *timer)
{
	struct roce_neighbour *entry = container_of(timer, struct roce_neighbour, timer);

	if (entry->state == STALE || entry->state == FAILED) {
		forget(&worker->neighbours, entry);
	} else if (entry->state == RELEASING) {
		release(worker, entry);
	} else if (entry->state == REACHABLE) {
		enter(worker, entry, STALE, worker->dev->neighbour_ns);
		roce_worker_doubt_routes(worker);
	} else if (entry->nb_probes < NB_PROBES) {
		ask(worker, entry, entry->state);
	} else {
		worker->env.counters.neighbour_failures++;
		worker->env.counters.drop_no_neighbour += drop_deferred(&worker->neighbours, entry);
		enter(worker, entry, FAILED, HOLD_DOWN_NS);
		roce_worker_doubt_routes(worker);
		wake_waiters(entry);
	}
}

/* DPDK's heap is closed to a worker, as a thread that holds it may be waiting for this poll. */
static struct roce_neighbour *
add(struct roce_neighbours *neighbours, const struct key *key)
{
	struct roce_neighbour *entry =
		neighbours->index.count < MAX_ENTRIES ? malloc(sizeof(*entry)) : NULL;

	if (entry == NULL)
		return NULL;
	*entry = (struct roce_neighbour){.timer.fire = expire, .key = *key};
	STAILQ_INIT(&entry->deferred);
	LIST_INSERT_HEAD(&neighbours->entries, entry, link);
	rte_rdma_pmd_hash_insert(&neighbours->index, &entry->node, hash_of(neighbours, key));
	return entry;
}

void
roce_neighbours_init(struct roce_neighbours *neighbours)
{
	*neighbours = (struct roce_neighbours){.pace.fire = end_period};
	for (size_t i = 0; i < RTE_DIM(neighbours->askers); i++)
		TAILQ_INIT(&neighbours->askers[i]);
	rte_rdma_pmd_random(&neighbours->hash_seed, sizeof(neighbours->hash_seed));
}

void
roce_neighbours_free(struct roce_neighbours *neighbours)
{
	for (struct roce_neighbour *entry = LIST_FIRST(&neighbours->entries), *next; entry != NULL;
	     entry = next) {
		next = LIST_NEXT(entry, link);
		drop_deferred(neighbours, entry);
		free(entry);
	}
	rte_rdma_pmd_hash_free(&neighbours->index);
}

void
roce_neighbours_wake_all(struct roce_neighbours *neighbours)
{
	struct roce_neighbour *entry;

	LIST_FOREACH(entry, &neighbours->entries, link)
		wake_waiters(entry);
}

enum roce_route_state
roce_route_resolve(struct roce_worker *worker, struct roce_route *route)
{
	const struct key key = key_of(worker, route);
	struct roce_neighbour *entry;

	if (!roce_route_has_address(route, &worker->settings.addresses))
		return ROCE_ROUTE_NO_ADDRESS;
	if (route->is_local || route->fixed_mac) {
		route->epoch = worker->route_epoch;
		return ROCE_ROUTE_READY;
	}
	entry = find(&worker->neighbours, &key);
	if (entry == NULL) {
		entry = add(&worker->neighbours, &key);
		if (entry == NULL)
			return ROCE_ROUTE_NO_NEIGHBOUR;
		entry->gid_index = route->gid_index;
		ask(worker, entry, INCOMPLETE);
	}
	entry->gid_index = route->gid_index;
	worker->neighbours.nb_strangers -= entry->is_stranger;
	entry->is_stranger = false;
	if (entry->state == STALE)
		ask(worker, entry, PROBING);
	if (entry->state == INCOMPLETE || entry->state == RELEASING)
		return ROCE_ROUTE_PENDING;
	if (entry->state == FAILED)
		return ROCE_ROUTE_NO_NEIGHBOUR;
	roce_prefix_set_dest_mac(&route->prefix, entry->mac);
	route->epoch = worker->route_epoch;
	return ROCE_ROUTE_READY;
}

void
roce_route_wait(struct roce_worker *worker, const struct roce_route *route,
		struct roce_waiter *waiter)
{
	struct roce_neighbour *entry = next_hop(worker, route);

	LIST_INSERT_HEAD(&entry->waiters, waiter, link);
}

bool
roce_route_is_overdue(const struct roce_worker *worker, const struct roce_route *route)
{
	return next_hop(worker, route)->nb_probes >= NB_PROBES_OF_DOUBT;
}

uint16_t
roce_route_defer(struct roce_worker *worker, const struct roce_route *route,
		 const struct roce_packet *packets, uint16_t count)
{
	struct roce_neighbour *entry = next_hop(worker, route);

	for (; count != 0; count--, packets++) {
		const uint32_t size = sizeof(struct deferred) + packets->length;
		struct deferred *copy = NULL;

		if (entry->deferred_bytes + size <= MAX_DEFERRED_BYTES_EACH &&
		    worker->neighbours.deferred_bytes + size <= MAX_DEFERRED_BYTES)
			copy = malloc(size);
		if (copy == NULL)
			break;
		*copy = (struct deferred){.route = *route, .packet = *packets};
		copy->packet.payload = copy->payload;
		if (packets->length != 0)
			memcpy(copy->payload, packets->payload, packets->length);
		STAILQ_INSERT_TAIL(&entry->deferred, copy, link);
		entry->deferred_bytes += size;
		worker->neighbours.deferred_bytes += size;
	}
	return count;
}

void
roce_route_doubt(struct roce_worker *worker, const struct roce_route *route)
{
	struct roce_neighbour *entry = next_hop(worker, route);

	/* Many QPs may time out together; an answer settles it for a while. */
	if (route->fixed_mac || entry == NULL || entry->state != REACHABLE ||
	    entry->timer.due_ns + HOLD_DOWN_NS > worker->now_ns + worker->dev->neighbour_ns)
		return;
	entry->gid_index = route->gid_index;
	ask(worker, entry, PROBING);
}

bool
roce_route_is_silent(const struct roce_worker *worker, const struct roce_route *route)
{
	const struct roce_neighbour *entry = next_hop(worker, route);

	if (route->is_local || route->fixed_mac)
		return false;
	/* One that has failed is soon forgotten. */
	return entry == NULL || entry->nb_probes >= NB_PROBES_OF_DOUBT;
}

void
roce_neighbour_learn(struct roce_worker *worker, const struct rte_rdma_addr *addr, uint16_t vlan,
		     const uint8_t *mac, enum roce_neighbour_news news)
{
	struct roce_neighbours *neighbours = &worker->neighbours;
	const struct key key = {*addr, vlan};
	struct roce_neighbour *entry = find(neighbours, &key);

	if (entry == NULL) {
		if (news == ROCE_NEIGHBOUR_ASKS && neighbours->nb_strangers < MAX_STRANGERS)
			entry = add(neighbours, &key);
		if (entry == NULL)
			return;
		entry->is_stranger = true;
		neighbours->nb_strangers++;
	} else {
		if (entry->state != INCOMPLETE && entry->state != FAILED &&
		    memcmp(entry->mac, mac, ROCE_MAC_SIZE) != 0) {
			if (news == ROCE_NEIGHBOUR_SUGGESTS)
				return;
			roce_worker_doubt_routes(worker);
		}
		if (!roce_timer_running(&entry->timer))
			TAILQ_REMOVE(queue_of(neighbours, entry), entry, asker_link);
	}
	memcpy(entry->mac, mac, ROCE_MAC_SIZE);
	entry->nb_probes = 0;
	release(worker, entry);
}
