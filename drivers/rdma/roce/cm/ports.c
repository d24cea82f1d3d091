/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the table of listeners, and finds the one for a request. */

#include <rte_jhash.h>

#include "cm/ports.h"
#include "link/address.h"

/* Below those that connections take for their source. */
#define FIRST_PICKED_PORT 0x8000U

void
roce_cm_ports_init(struct roce_cm_ports *ports)
{
	rte_spinlock_init(&ports->lock);
	rte_rdma_pmd_random(&ports->hash_seed, sizeof(ports->hash_seed));
}

uint16_t
roce_cm_port_after(uint16_t port)
{
	if (port == 0)
		rte_rdma_pmd_random(&port, sizeof(port));
	return FIRST_PICKED_PORT + (port + 1U) % ROCE_CM_NB_PICKED_PORTS;
}

/* The acquire pairs with relink(), which shows a listener once it is whole. */
static struct roce_listener *
follow(struct roce_listener *const *link)
{
	return __atomic_load_n(link, __ATOMIC_ACQUIRE);
}

static void
relink(struct roce_listener **link, struct roce_listener *listener)
{
	__atomic_store_n(link, listener, __ATOMIC_RELEASE);
}

static bool
covers(const struct rte_rdma_listener *listener, const struct rte_rdma_addr *addr)
{
	if (!listener->is_any)
		return roce_addr_equal(&listener->addr, addr);
	return listener->has_both_families ||
	       rte_rdma_addr_is_ipv4(&listener->addr) == rte_rdma_addr_is_ipv4(addr);
}

/* The listener that covers an address, or that the rival covers. That may be NULL. */
static struct rte_rdma_listener *
find(const struct roce_cm_ports *ports, uint8_t qp_type, uint16_t port,
     const struct rte_rdma_addr *addr, const struct rte_rdma_listener *rival)
{
	for (struct roce_listener *entry = follow(&ports->buckets[port % ROCE_CM_NB_BUCKETS]);
	     entry != NULL; entry = follow(&entry->next)) {
		struct rte_rdma_listener *listener = &entry->base;

		if (listener->port == port && listener->qp_type == qp_type &&
		    (covers(listener, addr) || (rival != NULL && covers(rival, &listener->addr))))
			return listener;
	}
	return NULL;
}

/* Try `nb_ports` ports from the listener's on, wrapping among those that may be picked. */
static bool
insert(struct roce_cm_ports *ports, struct roce_listener *entry, unsigned int nb_ports)
{
	struct rte_rdma_listener *listener = &entry->base;

	for (;;) {
		struct roce_listener **bucket =
			&ports->buckets[listener->port % ROCE_CM_NB_BUCKETS];

		if (find(ports, listener->qp_type, listener->port, &listener->addr, listener) ==
		    NULL) {
			entry->next = *bucket;
			relink(bucket, entry);
			return true;
		}
		if (--nb_ports == 0)
			return false;
		listener->port = roce_cm_port_after(listener->port);
	}
}

bool
roce_cm_ports_add(struct roce_cm_ports *ports, struct rte_rdma_listener *listener)
{
	const uint16_t asked = listener->port;
	bool inserted;

	if (asked == 0)
		listener->port = roce_cm_port_after(0);
	rte_spinlock_lock(&ports->lock);
	inserted = insert(ports, container_of(listener, struct roce_listener, base),
			  asked == 0 ? ROCE_CM_NB_PICKED_PORTS : 1);
	rte_spinlock_unlock(&ports->lock);
	return inserted;
}

/* It keeps its own link, for a worker that is just passing through it. */
void
roce_cm_ports_remove(struct roce_cm_ports *ports, struct rte_rdma_listener *listener)
{
	struct roce_listener **link = &ports->buckets[listener->port % ROCE_CM_NB_BUCKETS];

	rte_spinlock_lock(&ports->lock);
	while (&(*link)->base != listener)
		link = &(*link)->next;
	relink(link, (*link)->next);
	rte_spinlock_unlock(&ports->lock);
}

/*
 * A REQ goes by its QP, not its ID: then a second try, and a request that shows an older
 * connection to be stale, reach the worker that knows the first.
 */
static uint32_t
hash_of(const struct roce_cm_ports *ports, const struct roce_cm_message *request,
	const struct roce_cm_origin *origin)
{
	uint32_t words[sizeof(origin->source) / sizeof(uint32_t) + 1];

	words[0] = request->type == ROCE_CM_SIDR_REQ ? request->sender_id : request->qp_num;
	memcpy(&words[1], &origin->source, sizeof(origin->source));
	return rte_jhash_32b(words, RTE_DIM(words), ports->hash_seed);
}

struct rte_rdma_backlog *
roce_cm_steer(const struct roce_cm_ports *ports, const struct roce_cm_message *request,
	      const struct roce_cm_origin *origin)
{
	uint8_t qp_type = request->type == ROCE_CM_SIDR_REQ ? RTE_RDMA_QP_UD : RTE_RDMA_QP_RC;
	int port = roce_cm_request_port(request);
	struct rte_rdma_listener *listener =
		port >= 0 ? find(ports, qp_type, (uint16_t)port, &origin->dest, NULL) : NULL;

	if (listener == NULL)
		return NULL;
	return &listener->backlogs[hash_of(ports, request, origin) % listener->nb_backlogs];
}

uint8_t *
roce_cm_trail(struct roce_cm_ports *ports, const struct roce_cm_message *request,
	      const struct roce_cm_origin *origin)
{
	return &ports->trails[hash_of(ports, request, origin) % ROCE_CM_NB_TRAILS];
}
