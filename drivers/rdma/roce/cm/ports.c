/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's listeners. Control threads change their table under its lock; workers read it. */

#include <rte_jhash.h>
#include <rte_malloc.h>

#include "cm/ports.h"
#include "roce_log.h"
#include "roce_worker.h"

#define NB_BUCKETS 256U
#define NB_TRAILS 16384U
/* Below those that connections take for their source. */
#define FIRST_PICKED_PORT 0x8000U
#define NB_PICKED_PORTS 0x4000U

struct roce_cm_dev {
	rte_spinlock_t lock;
	uint32_t hash_seed;
	struct roce_listener *buckets[NB_BUCKETS];
	/* By a request's hash: the index, plus 1, of the last worker that admitted one. */
	uint8_t trails[NB_TRAILS];
};

int
roce_cm_dev_init(struct roce_dev *dev)
{
	dev->cm = rte_zmalloc("roce_cm_ports", sizeof(*dev->cm), 0);
	if (dev->cm == NULL)
		return ROCE_REFUSE(ENOMEM, dev->base.name, "no memory for the table of listeners");
	rte_spinlock_init(&dev->cm->lock);
	rte_rdma_pmd_random(&dev->cm->hash_seed, sizeof(dev->cm->hash_seed));
	return 0;
}

void
roce_cm_dev_free(struct roce_dev *dev)
{
	rte_free(dev->cm);
	dev->cm = NULL;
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

/* A zero address, the listener's or this one, matches every other. */
static struct rte_rdma_listener *
find(const struct roce_cm_dev *ports, uint8_t qp_type, uint16_t port,
     const struct rte_rdma_addr *addr)
{
	for (struct roce_listener *entry = follow(&ports->buckets[port % NB_BUCKETS]);
	     entry != NULL; entry = follow(&entry->next)) {
		struct rte_rdma_listener *listener = &entry->base;

		if (listener->port == port && listener->qp_type == qp_type &&
		    (roce_addr_is_any(&listener->addr) || roce_addr_is_any(addr) ||
		     roce_addr_equal(&listener->addr, addr)))
			return listener;
	}
	return NULL;
}

/* Try `nb_ports` ports from the listener's on, wrapping among those that may be picked. */
static bool
insert(struct roce_cm_dev *ports, struct roce_listener *entry, unsigned int nb_ports)
{
	struct rte_rdma_listener *listener = &entry->base;

	for (; nb_ports != 0; nb_ports--) {
		struct roce_listener **bucket = &ports->buckets[listener->port % NB_BUCKETS];

		if (find(ports, listener->qp_type, listener->port, &listener->addr) == NULL) {
			entry->next = *bucket;
			relink(bucket, entry);
			return true;
		}
		listener->port = FIRST_PICKED_PORT + (listener->port + 1U) % NB_PICKED_PORTS;
	}
	return false;
}

int
roce_cm_listen(struct rte_rdma_listener *listener)
{
	struct roce_dev *dev = roce_dev_of(listener->dev);
	const uint16_t asked = listener->port;
	char text[RTE_RDMA_ADDR_STRLEN];
	struct roce_settings settings;
	bool inserted;

	roce_settings_get(dev, &settings);
	if (!roce_addr_is_any(&listener->addr) &&
	    roce_addresses_find(&settings.addresses, &listener->addr) < 0)
		return ROCE_REFUSE(EADDRNOTAVAIL, dev->base.name,
				   "cannot listen on %s: it is no address of this device",
				   rte_rdma_addr_format(&listener->addr, text, sizeof(text)));
	if (asked == 0) {
		rte_rdma_pmd_random(&listener->port, sizeof(listener->port));
		listener->port = FIRST_PICKED_PORT + listener->port % NB_PICKED_PORTS;
	}
	rte_spinlock_lock(&dev->cm->lock);
	inserted = insert(dev->cm, container_of(listener, struct roce_listener, base),
			  asked == 0 ? NB_PICKED_PORTS : 1);
	rte_spinlock_unlock(&dev->cm->lock);
	if (inserted)
		return 0;
	if (asked == 0)
		return ROCE_REFUSE(EADDRINUSE, dev->base.name, "no port is left to pick");
	return ROCE_REFUSE(EADDRINUSE, dev->base.name, "port %u has a listener already", asked);
}

/* It keeps its own link, for a worker that is just passing through it. */
void
roce_cm_listener_stop(struct rte_rdma_listener *listener)
{
	struct roce_cm_dev *ports = roce_dev_of(listener->dev)->cm;
	struct roce_listener **link = &ports->buckets[listener->port % NB_BUCKETS];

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
hash_of(const struct roce_dev *dev, const struct roce_cm_message *request,
	const struct roce_cm_origin *origin)
{
	uint32_t words[sizeof(origin->source) / sizeof(uint32_t) + 1];

	words[0] = request->type == ROCE_CM_SIDR_REQ ? request->sender_id : request->qp_num;
	memcpy(&words[1], &origin->source, sizeof(origin->source));
	return rte_jhash_32b(words, RTE_DIM(words), dev->cm->hash_seed);
}

struct rte_rdma_backlog *
roce_cm_steer(const struct roce_dev *dev, const struct roce_cm_message *request,
	      const struct roce_cm_origin *origin)
{
	uint8_t qp_type = request->type == ROCE_CM_SIDR_REQ ? RTE_RDMA_QP_UD : RTE_RDMA_QP_RC;
	int port = roce_cm_request_port(request);
	struct rte_rdma_listener *listener =
		port >= 0 ? find(dev->cm, qp_type, (uint16_t)port, &origin->dest) : NULL;

	if (listener == NULL)
		return NULL;
	return &listener->backlogs[hash_of(dev, request, origin) % listener->nb_backlogs];
}

void
roce_cm_trail_leave(const struct roce_worker *worker, const struct roce_cm_message *request,
		    const struct roce_cm_origin *origin)
{
	uint8_t *trail =
		&worker->dev->cm->trails[hash_of(worker->dev, request, origin) % NB_TRAILS];

	__atomic_store_n(trail, (uint8_t)(worker->base.index + 1), __ATOMIC_RELAXED);
}

struct roce_worker *
roce_cm_trail_follow(const struct roce_dev *dev, const struct roce_cm_message *request,
		     const struct roce_cm_origin *origin)
{
	uint8_t trail = __atomic_load_n(&dev->cm->trails[hash_of(dev, request, origin) % NB_TRAILS],
					__ATOMIC_RELAXED);

	return trail != 0 ? roce_worker_at(dev, trail - 1U) : NULL;
}
