/* SPDX-License-Identifier: BSD-3-Clause */

#include <stdio.h>

#include <rte_errno.h>
#include <rte_hash.h>
#include <rte_jhash.h>
#include <rte_malloc.h>

#include "port/control.h"
#include "port/neighbour.h"
#include "roce_worker.h"

#define NB_ENTRIES 1024U
#define FIRST_PROBE_GAP_NS UINT64_C(10000000) /* It doubles: seven probes take 1.27 s. */
#define NB_PROBES 7
#define NB_PROBES_OF_DOUBT 3
#define HOLD_DOWN_NS UINT64_C(100000000) /* How long a silent host is taken for dead. */

enum state {
	FREE,
	INCOMPLETE, /* Probing, with no MAC address. */
	REACHABLE,
	STALE, /* Old. The next use starts probing; with none it goes. */
	PROBING, /* Old, and still in use while we ask again. */
	FAILED,
};

struct key {
	struct rte_rdma_addr addr;
	uint32_t vlan;
};

struct roce_neighbour {
	struct roce_timer timer;
	struct key key;
	uint8_t mac[ROCE_MAC_SIZE];
	uint8_t state;
	uint8_t nb_probes;
	uint8_t gid_index; /* The local address to probe from. */
};

int
roce_neighbours_init(struct roce_neighbours *neighbours, int socket_id)
{
	static unsigned int nb_made;
	char name[RTE_HASH_NAMESIZE];
	struct rte_hash_parameters parameters = {
		.name = name,
		.entries = NB_ENTRIES,
		.key_len = sizeof(struct key),
		.hash_func = rte_jhash,
		.socket_id = socket_id,
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};

	snprintf(name, sizeof(name), "roce%u", __atomic_fetch_add(&nb_made, 1, __ATOMIC_RELAXED));
	rte_rdma_pmd_random(&parameters.hash_func_init_val, sizeof(parameters.hash_func_init_val));
	neighbours->index = rte_hash_create(&parameters);
	neighbours->entries = rte_calloc_socket("roce_neighbours", NB_ENTRIES,
						sizeof(*neighbours->entries), 0, socket_id);
	if (neighbours->index != NULL && neighbours->entries != NULL)
		return 0;
	roce_neighbours_free(neighbours);
	return -ENOMEM;
}

void
roce_neighbours_free(struct roce_neighbours *neighbours)
{
	rte_hash_free(neighbours->index);
	rte_free(neighbours->entries);
	*neighbours = (struct roce_neighbours){0};
}

static struct roce_neighbour *
find(const struct roce_neighbours *neighbours, const struct key *key)
{
	int32_t position = rte_hash_lookup(neighbours->index, key);

	return position >= 0 ? &neighbours->entries[position] : NULL;
}

static void
forget(struct roce_worker *worker, struct roce_neighbour *entry)
{
	rte_hash_del_key(worker->neighbours.index, &entry->key);
	roce_timer_stop(&entry->timer);
	entry->state = FREE;
}

static void
enter(struct roce_worker *worker, struct roce_neighbour *entry, enum state state, uint64_t for_ns)
{
	entry->state = state;
	roce_timer_start(&worker->wheel, &entry->timer, worker->now_ns + for_ns);
}

static void
probe(struct roce_worker *worker, struct roce_neighbour *entry, enum state state)
{
	const struct roce_gid *source = &worker->settings.addresses.gids[entry->gid_index];
	bool is_ipv4 = rte_rdma_addr_is_ipv4(&entry->key.addr) != 0;

	enter(worker, entry, state, FIRST_PROBE_GAP_NS << entry->nb_probes++);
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
expire(struct roce_worker *worker, struct roce_timer *timer)
{
	struct roce_neighbour *entry = container_of(timer, struct roce_neighbour, timer);

	if (entry->state == STALE || entry->state == FAILED) {
		forget(worker, entry);
	} else if (entry->state == REACHABLE) {
		enter(worker, entry, STALE, worker->dev->neighbour_ns);
		roce_worker_routes_changed(worker);
	} else if (entry->nb_probes < NB_PROBES) {
		probe(worker, entry, entry->state);
	} else {
		worker->env.counters.neighbour_failures++;
		enter(worker, entry, FAILED, HOLD_DOWN_NS);
		roce_worker_routes_changed(worker);
	}
}

static struct roce_neighbour *
add(struct roce_neighbours *neighbours, const struct key *key)
{
	int32_t position = rte_hash_add_key(neighbours->index, key);

	if (position < 0)
		return NULL;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): entries is never NULL. */
	neighbours->entries[position] = (struct roce_neighbour){.timer.fire = expire, .key = *key};
	return &neighbours->entries[position];
}

/*
 * Make room in a full table. Entries that someone waits for stay; each soon changes, and has the
 * others try again. Routes keep the MAC address of an evicted one until the next change.
 */
static bool
evict(struct roce_worker *worker)
{
	struct roce_neighbours *neighbours = &worker->neighbours;

	for (unsigned int tried = 0; tried < NB_ENTRIES; tried++) {
		struct roce_neighbour *entry =
			&neighbours->entries[neighbours->next_victim++ % NB_ENTRIES];

		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): entries is never NULL. */
		if (entry->state != FREE && entry->state != INCOMPLETE) {
			forget(worker, entry);
			return true;
		}
	}
	return false;
}

enum roce_route_state
roce_route_resolve(struct roce_worker *worker, struct roce_route *route)
{
	struct key key = {roce_route_next_hop(route, &worker->settings.addresses), route->vlan};
	struct roce_neighbour *entry;

	if (!roce_route_has_address(route, &worker->settings.addresses))
		return ROCE_ROUTE_NO_ADDRESS;
	if (route->is_local || route->fixed_mac) {
		route->epoch = worker->route_epoch;
		return ROCE_ROUTE_READY;
	}
	entry = find(&worker->neighbours, &key);
	if (entry == NULL)
		entry = add(&worker->neighbours, &key);
	if (entry == NULL && evict(worker))
		entry = add(&worker->neighbours, &key);
	if (entry == NULL)
		return ROCE_ROUTE_PENDING;
	entry->gid_index = route->gid_index;
	if (entry->state == FREE || entry->state == STALE)
		probe(worker, entry, entry->state == FREE ? INCOMPLETE : PROBING);
	if (entry->state == INCOMPLETE)
		return ROCE_ROUTE_PENDING;
	if (entry->state == FAILED)
		return ROCE_ROUTE_NO_NEIGHBOUR;
	roce_prefix_set_dest_mac(&route->prefix, entry->mac);
	route->epoch = worker->route_epoch;
	return ROCE_ROUTE_READY;
}

void
roce_route_doubt(struct roce_worker *worker, const struct roce_route *route)
{
	struct key key = {roce_route_next_hop(route, &worker->settings.addresses), route->vlan};
	struct roce_neighbour *entry = find(&worker->neighbours, &key);

	/* Many QPs may time out together; an answer settles it for a while. */
	if (route->fixed_mac || entry == NULL || entry->state != REACHABLE ||
	    entry->timer.due_ns + HOLD_DOWN_NS > worker->now_ns + worker->dev->neighbour_ns)
		return;
	entry->gid_index = route->gid_index;
	probe(worker, entry, PROBING);
}

bool
roce_route_is_silent(const struct roce_worker *worker, const struct roce_route *route)
{
	struct key key = {roce_route_next_hop(route, &worker->settings.addresses), route->vlan};
	const struct roce_neighbour *entry = find(&worker->neighbours, &key);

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
	struct key key = {*addr, vlan};
	struct roce_neighbour *entry = find(neighbours, &key);
	bool known;
	bool changed;

	/* Hosts that we never talk to may fill half the table at most. */
	if (entry == NULL && news == ROCE_NEIGHBOUR_ASKS &&
	    (uint32_t)rte_hash_count(neighbours->index) < NB_ENTRIES / 2)
		entry = add(neighbours, &key);
	if (entry == NULL)
		return;
	known = entry->state != INCOMPLETE && entry->state != FAILED;
	changed = !known || memcmp(entry->mac, mac, ROCE_MAC_SIZE) != 0;
	if (known && changed && news == ROCE_NEIGHBOUR_SUGGESTS)
		return;
	memcpy(entry->mac, mac, ROCE_MAC_SIZE);
	entry->nb_probes = 0;
	enter(worker, entry, REACHABLE, worker->dev->neighbour_ns);
	if (changed)
		roce_worker_routes_changed(worker);
}
