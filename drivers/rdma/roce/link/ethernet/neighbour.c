/* SPDX-License-Identifier: BSD-3-Clause */

/* Asks for the MAC addresses of next hops, keeps them fresh, and holds what waits for them. */

#include <rte_jhash.h>

#include "link/ethernet/neighbour.h"

#define MAX_ENTRIES (1U << 20)
#define MAX_STRANGERS 512U /* Hosts that have asked for us, and that we have never sent to. */

#define FIRST_PROBE_GAP_NS UINT64_C(10000000) /* It doubles: seven probes take 1.27 s. */
#define NB_PROBES 7
#define NB_PROBES_OF_DOUBT 3
#define HOLD_DOWN_NS UINT64_C(100000000) /* How long a silent host is taken for dead. */
#define MIN_STALE_NS UINT64_C(12000000) /* A connection's probe comes back within 10 ms. */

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
	struct roce_neighbours *table;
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
	struct roce_waiter_list waiters;
	STAILQ_HEAD(, deferred) deferred;
};

static uint32_t
hash_of(const struct roce_neighbours *table, const struct key *key)
{
	return rte_jhash(key, sizeof(*key), table->hash_seed);
}

static struct roce_neighbour *
find(const struct roce_neighbours *table, const struct key *key)
{
	const uint32_t hash = hash_of(table, key);
	struct rte_rdma_pmd_hash_node *node = NULL;

	while ((node = rte_rdma_pmd_hash_find(&table->index, hash, node)) != NULL) {
		struct roce_neighbour *entry = container_of(node, struct roce_neighbour, node);

		if (memcmp(&entry->key, key, sizeof(*key)) == 0)
			return entry;
	}
	return NULL;
}

static struct key
key_of(const struct roce_neighbours *table, const struct roce_route *route)
{
	return (struct key){roce_route_next_hop(route, &table->station->settings.addresses),
			    route->vlan};
}

static struct roce_neighbour *
next_hop(const struct roce_neighbours *table, const struct roce_route *route)
{
	const struct key key = key_of(table, route);

	return find(table, &key);
}

static void
wake_waiters(struct roce_waiter_list *waiters)
{
	struct roce_waiter *waiter;

	while ((waiter = LIST_FIRST(waiters)) != NULL) {
		LIST_REMOVE(waiter, link);
		waiter->wake(waiter);
	}
}

static bool
is_held(const struct roce_neighbours *table)
{
	return __atomic_load_n(&table->tx->share->port->holds_traffic, __ATOMIC_RELAXED);
}

static void
free_oldest_deferred(struct roce_neighbours *table, struct roce_neighbour *entry)
{
	struct deferred *oldest = STAILQ_FIRST(&entry->deferred);
	const uint32_t size = sizeof(*oldest) + oldest->packet.length;

	STAILQ_REMOVE_HEAD(&entry->deferred, link);
	entry->deferred_bytes -= size;
	table->deferred_bytes -= size;
	free(oldest);
}

/* Returns how many. */
static uint32_t
drop_deferred(struct roce_neighbours *table, struct roce_neighbour *entry)
{
	uint32_t count = 0;

	for (; !STAILQ_EMPTY(&entry->deferred); count++)
		free_oldest_deferred(table, entry);
	return count;
}

static void
forget(struct roce_neighbours *table, struct roce_neighbour *entry)
{
	table->nb_strangers -= entry->is_stranger;
	rte_rdma_pmd_hash_remove(&table->index, &entry->node);
	LIST_REMOVE(entry, link);
	free(entry);
}

static void
enter(struct roce_neighbours *table, struct roce_neighbour *entry, enum state state,
      uint64_t for_ns)
{
	entry->state = state;
	roce_timer_start(&table->station->wheel, &entry->timer, table->station->now_ns + for_ns);
}

static struct roce_neighbour_queue *
queue_of(struct roce_neighbours *table, const struct roce_neighbour *entry)
{
	return &table->askers[entry->nb_probes != 0];
}

static void
probe(struct roce_neighbours *table, struct roce_neighbour *entry)
{
	const struct roce_gid *source = &table->station->settings.addresses.gids[entry->gid_index];
	const bool is_ipv4 = rte_rdma_addr_is_ipv4(&entry->key.addr) != 0;
	const uint64_t gap_ns = FIRST_PROBE_GAP_NS << entry->nb_probes++;

	/* The hash has a secret seed, so hosts that began to ask together soon part. */
	enter(table, entry, entry->state, gap_ns + gap_ns * (entry->node.hash >> 24) / 2048);
	if (entry->nb_probes == NB_PROBES_OF_DOUBT)
		wake_waiters(&entry->waiters);
	/* The address may have been removed since, or replaced. */
	if (!roce_gid_in_use(source) || source->gid.vlan != entry->key.vlan ||
	    (rte_rdma_addr_is_ipv4(&source->gid.addr) != 0) != is_ipv4)
		return;
	table->station->counters->neighbour_probes++;
	if (is_ipv4)
		roce_arp_probe(table->tx, &source->gid, &entry->key.addr);
	else
		roce_icmp_probe(table->tx, &source->gid, &entry->key.addr);
}

static void
serve_askers(struct roce_neighbours *table)
{
	if (table->station->now_ns >= table->period_ends_ns) {
		table->period_ends_ns = table->station->now_ns + PACE_PERIOD_NS;
		table->nb_asked = 0;
	}
	for (size_t i = 0; i < RTE_DIM(table->askers); i++) {
		struct roce_neighbour *entry;

		while (table->nb_asked < PROBES_PER_PERIOD &&
		       (entry = TAILQ_FIRST(&table->askers[i])) != NULL) {
			TAILQ_REMOVE(&table->askers[i], entry, asker_link);
			table->nb_asked++;
			probe(table, entry);
		}
		if (!TAILQ_EMPTY(&table->askers[i]))
			roce_timer_start(&table->station->wheel, &table->pace,
					 table->period_ends_ns);
	}
}

static void
end_period(struct roce_timer *timer)
{
	serve_askers(container_of(timer, struct roce_neighbours, pace));
}

static void
ask(struct roce_neighbours *table, struct roce_neighbour *entry, enum state state)
{
	entry->state = state;
	roce_timer_stop(&entry->timer);
	TAILQ_INSERT_TAIL(queue_of(table, entry), entry, asker_link);
	serve_askers(table);
}

/* The entry has its MAC address. Each turn sends up to a burst of deferred packets. */
static void
release(struct roce_neighbours *table, struct roce_neighbour *entry)
{
	struct deferred *oldest;

	for (unsigned int count = 0; (oldest = STAILQ_FIRST(&entry->deferred)) != NULL; count++) {
		if (count == ROCE_BURST || roce_tx_room(table->tx, false) == 0) {
			enter(table, entry, RELEASING, 0);
			return;
		}
		roce_prefix_set_dest_mac(&oldest->route.prefix, entry->mac);
		if (roce_route_has_address(&oldest->route, &table->station->settings.addresses))
			roce_tx_send(table->tx, &oldest->route, &oldest->packet, 1);
		else
			table->station->counters->drop_no_address++;
		free_oldest_deferred(table, entry);
	}
	enter(table, entry, REACHABLE, table->trust_ns);
	wake_waiters(&entry->waiters);
}

static void
expire(struct roce_timer *timer)
{
	struct roce_neighbour *entry = container_of(timer, struct roce_neighbour, timer);
	struct roce_neighbours *table = entry->table;

	if (entry->state == STALE || entry->state == FAILED) {
		forget(table, entry);
	} else if (entry->state == RELEASING) {
		release(table, entry);
	} else if (entry->state == REACHABLE) {
		enter(table, entry, STALE, RTE_MAX(table->trust_ns, MIN_STALE_NS));
		roce_station_doubt_routes(table->station);
	} else if (is_held(table)) {
		/* Its silence is our port's. */
		entry->nb_probes = 0;
		enter(table, entry, entry->state, FIRST_PROBE_GAP_NS);
	} else if (entry->nb_probes < NB_PROBES) {
		ask(table, entry, entry->state);
	} else {
		table->station->counters->neighbour_failures++;
		table->station->counters->drop_no_neighbour += drop_deferred(table, entry);
		enter(table, entry, FAILED, HOLD_DOWN_NS);
		roce_station_doubt_routes(table->station);
		wake_waiters(&entry->waiters);
	}
}

/* DPDK's heap is closed to a station, as a thread that holds it may be waiting for this poll. */
static struct roce_neighbour *
add(struct roce_neighbours *table, const struct key *key)
{
	struct roce_neighbour *entry =
		table->index.count < MAX_ENTRIES ? malloc(sizeof(*entry)) : NULL;

	if (entry == NULL)
		return NULL;
	*entry = (struct roce_neighbour){.table = table, .timer.fire = expire, .key = *key};
	STAILQ_INIT(&entry->deferred);
	LIST_INSERT_HEAD(&table->entries, entry, link);
	rte_rdma_pmd_hash_insert(&table->index, &entry->node, hash_of(table, key));
	return entry;
}

void
roce_neighbours_init(struct roce_neighbours *table, struct roce_tx *tx)
{
	*table = (struct roce_neighbours){
		.station = tx->share->station,
		.tx = tx,
		.trust_ns = tx->share->port->neighbour_ns,
		.pace.fire = end_period,
	};
	for (size_t i = 0; i < RTE_DIM(table->askers); i++)
		TAILQ_INIT(&table->askers[i]);
	rte_rdma_pmd_random(&table->hash_seed, sizeof(table->hash_seed));
}

void
roce_neighbours_free(struct roce_neighbours *table)
{
	for (struct roce_neighbour *entry = LIST_FIRST(&table->entries), *next; entry != NULL;
	     entry = next) {
		next = LIST_NEXT(entry, link);
		drop_deferred(table, entry);
		free(entry);
	}
	rte_rdma_pmd_hash_free(&table->index);
}

void
roce_neighbours_wake_all(struct roce_neighbours *table)
{
	struct roce_neighbour *entry;

	wake_waiters(&table->held);
	LIST_FOREACH(entry, &table->entries, link)
		wake_waiters(&entry->waiters);
}

static enum roce_route_state
look_up(struct roce_neighbours *table, struct roce_route *route, struct roce_waiter *waiter)
{
	const struct key key = key_of(table, route);
	struct roce_neighbour *entry = find(table, &key);

	if (entry == NULL) {
		entry = add(table, &key);
		if (entry == NULL)
			return ROCE_ROUTE_NO_NEIGHBOUR;
		entry->gid_index = route->gid_index;
		ask(table, entry, INCOMPLETE);
	}
	entry->gid_index = route->gid_index;
	table->nb_strangers -= entry->is_stranger;
	entry->is_stranger = false;
	if (entry->state == STALE)
		ask(table, entry, PROBING);
	if (entry->state == INCOMPLETE || entry->state == RELEASING) {
		if (waiter != NULL)
			LIST_INSERT_HEAD(&entry->waiters, waiter, link);
		return entry->nb_probes < NB_PROBES_OF_DOUBT ? ROCE_ROUTE_PENDING :
							       ROCE_ROUTE_OVERDUE;
	}
	if (entry->state == FAILED)
		return ROCE_ROUTE_NO_NEIGHBOUR;
	roce_prefix_set_dest_mac(&route->prefix, entry->mac);
	return ROCE_ROUTE_READY;
}

enum roce_route_state
roce_neighbours_resolve(struct roce_neighbours *table, struct roce_route *route,
			struct roce_waiter *waiter)
{
	if (unlikely(is_held(table))) {
		if (waiter != NULL)
			LIST_INSERT_HEAD(&table->held, waiter, link);
		return ROCE_ROUTE_PENDING;
	}
	return route->fixed_mac ? ROCE_ROUTE_READY : look_up(table, route, waiter);
}

uint16_t
roce_neighbours_defer(struct roce_neighbours *table, const struct roce_route *route,
		      const struct roce_packet *packets, uint16_t count)
{
	struct roce_neighbour *entry = next_hop(table, route);

	for (; count != 0; count--, packets++) {
		const uint32_t size = sizeof(struct deferred) + packets->length;
		struct deferred *copy = NULL;

		if (entry->deferred_bytes + size <= MAX_DEFERRED_BYTES_EACH &&
		    table->deferred_bytes + size <= MAX_DEFERRED_BYTES)
			copy = malloc(size);
		if (copy == NULL)
			break;
		*copy = (struct deferred){.route = *route, .packet = *packets};
		copy->packet.payload = copy->payload;
		if (packets->length != 0)
			memcpy(copy->payload, packets->payload, packets->length);
		STAILQ_INSERT_TAIL(&entry->deferred, copy, link);
		entry->deferred_bytes += size;
		table->deferred_bytes += size;
	}
	return count;
}

void
roce_neighbours_doubt(struct roce_neighbours *table, const struct roce_route *route)
{
	struct roce_neighbour *entry = route->fixed_mac ? NULL : next_hop(table, route);

	roce_port_suspect_drops(table->tx->share->port);
	/* Many QPs may time out together; an answer settles it for a while. */
	if (entry == NULL || entry->state != REACHABLE ||
	    entry->timer.due_ns + HOLD_DOWN_NS > table->station->now_ns + table->trust_ns)
		return;
	entry->gid_index = route->gid_index;
	ask(table, entry, PROBING);
}

bool
roce_neighbours_is_silent(const struct roce_neighbours *table, const struct roce_route *route)
{
	const struct roce_neighbour *entry = next_hop(table, route);

	/* One that has failed is soon forgotten. */
	return entry == NULL || entry->nb_probes >= NB_PROBES_OF_DOUBT;
}

void
roce_neighbours_learn(struct roce_neighbours *table, const struct roce_news *news, uint16_t vlan)
{
	const struct key key = {news->addr, vlan};
	struct roce_neighbour *entry = find(table, &key);

	if (entry == NULL) {
		if (news->kind == ROCE_NEIGHBOUR_ASKS && table->nb_strangers < MAX_STRANGERS)
			entry = add(table, &key);
		if (entry == NULL)
			return;
		entry->is_stranger = true;
		table->nb_strangers++;
	} else {
		if (entry->state != INCOMPLETE && entry->state != FAILED &&
		    memcmp(entry->mac, news->mac, ROCE_MAC_SIZE) != 0) {
			if (news->kind == ROCE_NEIGHBOUR_SUGGESTS)
				return;
			roce_station_doubt_routes(table->station);
		}
		if (!roce_timer_running(&entry->timer))
			TAILQ_REMOVE(queue_of(table, entry), entry, asker_link);
	}
	memcpy(entry->mac, news->mac, ROCE_MAC_SIZE);
	entry->nb_probes = 0;
	release(table, entry);
}
