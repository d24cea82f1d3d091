/* SPDX-License-Identifier: BSD-3-Clause */

/* Tells the host how its port is doing: its link, its drops, and whether it is there. */

#include <bus_driver.h>
#include <ethdev_driver.h>
#include <rte_cycles.h>

#include "base/log.h"
#include "link/ethernet/port_parts.h"

#define ROUNDS_THAT_DROPS_COUNT (5000 / ROCE_CHORE_PERIOD_MS)

/* Each station looks at its queues and its routes again. */
static void
rouse_stations(struct roce_port *port)
{
	struct roce_host *host = port->host;

	rte_spinlock_lock(&host->lock);
	roce_host_publish_and_unlock(host);
	rte_spinlock_lock(&host->lock);
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++) {
		if (host->stations[index] != NULL)
			host->hooks->wake(host->stations[index]);
	}
	rte_spinlock_unlock(&host->lock);
}

static void
expect_link(struct roce_port *port)
{
	port->hold_ends_tsc =
		rte_get_tsc_cycles() + rte_get_tsc_hz() / MS_PER_S * port->link_wait_ms;
	__atomic_store_n(&port->holds_traffic, port->link_wait_ms != 0, __ATOMIC_RELAXED);
}

static void
set_link(struct roce_port *port, bool up)
{
	struct roce_host *host = port->host;

	if (__atomic_exchange_n(&host->link_up, up, __ATOMIC_RELAXED) == up)
		return;
	/* A cable may be plugged in again, but the process that has left a ring is gone. */
	if (!up && port->kind.ends_with_its_peer && !port->is_shared) {
		rte_spinlock_lock(&host->lock);
		host->settings.nb_partings++;
		roce_host_publish_and_unlock(host);
	}
	host->hooks->link_changed(host);
}

static bool
read_link(struct roce_port *port)
{
	struct rte_eth_link link;

	/* Until it lends a queue, the application may be setting the port up. */
	if (port->is_shared && __atomic_load_n(&port->polling, __ATOMIC_RELAXED) == 0)
		return false;
	if (rte_eth_link_get_nowait(port->id, &link) != 0 || link.link_status != RTE_ETH_LINK_UP)
		return false;
	if (port->host->link_mbps != NULL && link.link_speed != 0 &&
	    link.link_speed <= ROCE_MAX_MBPS)
		__atomic_store_n(port->host->link_mbps, link.link_speed, __ATOMIC_RELAXED);
	return true;
}

/* A reset, or the application, may have cleared the port's counter. */
static void
count_growth(uint64_t *ours, uint64_t *before, uint64_t now)
{
	__atomic_fetch_add(ours, now >= *before ? now - *before : now, __ATOMIC_RELAXED);
	*before = now;
}

static void
read_drops(struct roce_port *port, struct roce_counters *counters)
{
	struct rte_eth_stats stats;

	/* When its peer leaves, memif frees what its counters are in. It drops nothing. */
	if (port->is_shared || port->kind.is_memory_link ||
	    rte_eth_stats_get(port->id, &stats) != 0)
		return;
	count_growth(&counters->drop_port_full, &port->counted.missed, stats.imissed);
	count_growth(&counters->drop_port_error, &port->counted.errors, stats.ierrors);
	count_growth(&counters->rx_no_mbuf, &port->counted.no_mbuf, stats.rx_nombuf);
}

/* Only on demand: it costs some NICs a message to their host, and a port may be closing. */
void
roce_port_count_drops(struct roce_port *port)
{
	if (port->nb_queues == 0 || pthread_mutex_trylock(&port->lock) != 0)
		return;
	if (roce_port_is_present(port))
		read_drops(port, &port->host->own_counters);
	pthread_mutex_unlock(&port->lock);
}

static void
check_overruns(struct roce_port *port)
{
	struct roce_counters *counters = &port->host->own_counters;
	uint8_t nb_rounds = port->nb_rounds_dropping - (port->nb_rounds_dropping != 0);

	if (__atomic_exchange_n(&port->wants_drops_read, false, __ATOMIC_RELAXED)) {
		const uint64_t before = port->nb_overruns_checked;

		if (roce_port_is_present(port))
			read_drops(port, counters);
		port->nb_overruns_checked = counters->drop_port_full + counters->rx_no_mbuf;
		nb_rounds = port->nb_overruns_checked != before ? ROUNDS_THAT_DROPS_COUNT : 0;
	}
	__atomic_store_n(&port->nb_rounds_dropping, nb_rounds, __ATOMIC_RELAXED);
}

/* On the interrupt thread, which the holder of the lock may be waiting for. */
static void
check(void *arg)
{
	struct roce_port *port = arg;
	bool is_up = false, ends_hold = false;

	if (pthread_mutex_trylock(&port->lock) == 0) {
		is_up = roce_port_is_present(port) && read_link(port);
		check_overruns(port);
		ends_hold = port->holds_traffic &&
			    (is_up || rte_get_tsc_cycles() >= port->hold_ends_tsc);
		if (ends_hold)
			__atomic_store_n(&port->holds_traffic, false, __ATOMIC_RELAXED);
		pthread_mutex_unlock(&port->lock);
	} else if (roce_port_is_present(port)) {
		return;
	}
	set_link(port, is_up);
	if (ends_hold)
		rouse_stations(port);
}

void
roce_port_check_link(struct roce_port *port)
{
	roce_chore_call(check, port);
}

/* Each station sees the change to `polling`, and gives up or claims its queues. */
static void
set_present(struct roce_port *port, bool present)
{
	__atomic_store_n(&port->present, present, __ATOMIC_SEQ_CST);
	__atomic_store_n(&port->polling, 0, __ATOMIC_SEQ_CST);
	rouse_stations(port);
}

void
roce_port_suspend(struct roce_port *port)
{
	expect_link(port);
	set_present(port, false);
}

void
roce_port_resume(struct roce_port *port)
{
	struct roce_counters of_the_reset = {0};

	/* Its counters may or may not have been cleared. */
	read_drops(port, &of_the_reset);
	/* The link's time counts from the start, unless the reset alone has used it up. */
	if (port->holds_traffic)
		expect_link(port);
	set_present(port, true);
}

bool
roce_port_lose(struct roce_port *port)
{
	bool was_attached;

	roce_chore_stop(&port->link_check);
	pthread_mutex_lock(&port->lock);
	was_attached = port->is_attached;
	if (was_attached) {
		port->is_attached = false;
		__atomic_store_n(&port->holds_traffic, false, __ATOMIC_RELAXED);
		rte_spinlock_lock(&port->host->lock);
		port->host->settings.is_unplugged = true;
		rte_spinlock_unlock(&port->host->lock);
		set_present(port, false);
	}
	pthread_mutex_unlock(&port->lock);
	if (was_attached)
		set_link(port, false);
	return was_attached;
}

/* EAL's clean-up removes a bus's devices in the order of their probes: a virtual port before us. */
static int
take_destruction(uint16_t id, enum rte_eth_event_type type __rte_unused, void *arg,
		 void *ret __rte_unused)
{
	struct roce_port *port = arg;

	if (id == port->id)
		roce_port_lose(port);
	return 0;
}

/*
 * EAL cleans buses up in the order of their registration, and frees a NIC's device even if its
 * driver refuses to remove a running port, as vmxnet3 does. We would then stop a port that is half
 * gone, so the NIC's bus must come after ours.
 */
static void
put_bus_last(const struct roce_port *port)
{
	const struct rte_device *device = rte_eth_devices[port->id].device;
	struct rte_bus *bus = device != NULL ? rte_bus_find_by_device(device) : NULL;

	if (bus != NULL && bus != rte_bus_find_by_name("vdev")) {
		rte_bus_unregister(bus);
		rte_bus_register(bus);
	}
}

int
roce_port_attach(struct roce_port *port)
{
	struct roce_counters before_us = {0};

	port->is_attached = port->present = true;
	port->host->link_up = read_link(port);
	if (!port->host->link_up && !port->is_shared && !port->kind.is_virtual)
		expect_link(port);
	read_drops(port, &before_us);
	if (!port->is_shared)
		put_bus_last(port);
	/* One for our port alone could not be unregistered after the port has gone. */
	return rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, take_destruction,
					     port);
}

void
roce_port_watch(struct roce_port *port, struct rte_rdma_dev *dev)
{
	if (!port->is_attached)
		return;
	if (roce_chore_start(&port->link_check, check, port) != 0) {
		port->holds_traffic = false;
		ROCE_LOG(WARNING, port->host->name, "cannot watch the link of port %u", port->id);
	}
	if (!port->is_shared && !port->kind.is_virtual && roce_port_medic_start(port, dev) != 0)
		ROCE_LOG(WARNING, port->host->name, "cannot watch port %u for resets", port->id);
}

bool
roce_port_detach(struct roce_port *port)
{
	bool was_attached;

	roce_port_medic_stop(port);
	roce_chore_stop(&port->link_check);
	rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, take_destruction, port);
	was_attached = port->is_attached;
	port->is_attached = port->present = false;
	return was_attached;
}
