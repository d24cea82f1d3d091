/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes a NIC through a reset or a removal. That needs a thread: drivers announce both on the
 * interrupt thread, and wait for that thread while they stop.
 */

#include <sched.h>
#include <time.h>

#include <ethdev_driver.h>
#include <rte_errno.h>
#include <rte_string_fns.h>

#include "base/log.h"
#include "link/ethernet/port_parts.h"
#include "link/ethernet/steering.h"

#define RETRY_GAP_NS 250000000L

enum call {
	CALL_RESET = 1 << 0, /* We must reset it. */
	CALL_RECOVERY = 1 << 1, /* It has begun or ended a reset of its own. */
	CALL_REMOVAL = 1 << 2,
	CALL_RELEASE = 1 << 3, /* The kernel waits for us to let go of the device. */
	CALL_QUIT = 1 << 4,
};

static const enum rte_eth_event_type events[] = {
	RTE_ETH_EVENT_INTR_RESET,	RTE_ETH_EVENT_INTR_RMV,	       RTE_ETH_EVENT_ERR_RECOVERING,
	RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED,
};

/*
 * One callback for device events serves all medics, and is never unregistered: some releases of
 * DPDK would unregister the application's with it.
 */
static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, roce_port_medic) medics;
	bool has_callback;
} on_duty = {PTHREAD_MUTEX_INITIALIZER};

static void
call(struct roce_port_medic *medic, uint32_t why)
{
	__atomic_fetch_or(&medic->calls, why, __ATOMIC_SEQ_CST);
	sem_post(&medic->bell);
}

static int
take_port_event(uint16_t id, enum rte_eth_event_type type, void *arg, void *ret __rte_unused)
{
	struct roce_port *port = arg;

	if (id != port->id)
		return 0;
	if (type == RTE_ETH_EVENT_INTR_RESET) {
		call(&port->medic, CALL_RESET);
	} else if (type == RTE_ETH_EVENT_INTR_RMV || type == RTE_ETH_EVENT_RECOVERY_FAILED) {
		call(&port->medic, CALL_REMOVAL);
	} else {
		__atomic_store_n(&port->medic.port_is_recovering,
				 type == RTE_ETH_EVENT_ERR_RECOVERING, __ATOMIC_SEQ_CST);
		call(&port->medic, CALL_RECOVERY);
	}
	return 0;
}

/* vfio-pci raises it before an unplug. With uio, EAL's monitor does after it. */
static void
take_device_event(const char *name, enum rte_dev_event_type type, void *arg __rte_unused)
{
	struct roce_port_medic *medic;

	pthread_mutex_lock(&on_duty.lock);
	LIST_FOREACH(medic, &on_duty.medics, link) {
		if (type == RTE_DEV_EVENT_REMOVE && strcmp(name, medic->device_name) == 0)
			call(medic, CALL_REMOVAL | CALL_RELEASE);
	}
	pthread_mutex_unlock(&on_duty.lock);
}

/* The medic is listed even after a failure. */
static int
go_on_duty(struct roce_port_medic *medic)
{
	int ret = 0;

	pthread_mutex_lock(&on_duty.lock);
	LIST_INSERT_HEAD(&on_duty.medics, medic, link);
	if (!on_duty.has_callback)
		ret = rte_dev_event_callback_register(NULL, take_device_event, NULL);
	on_duty.has_callback = ret == 0;
	pthread_mutex_unlock(&on_duty.lock);
	return ret;
}

static bool
is_called(const struct roce_port_medic *medic, uint32_t why)
{
	return (__atomic_load_n(&medic->calls, __ATOMIC_SEQ_CST) & why) != 0;
}

/* Returns false if the device closes while a thread is stuck in a poll. */
static bool
await_stations(const struct roce_port_medic *medic)
{
	while (rte_rdma_pmd_synchronize(medic->dev) != 0) {
		if (is_called(medic, CALL_QUIT))
			return false;
	}
	return true;
}

static void
take_out_of_service(struct roce_port *port, const char *why)
{
	pthread_mutex_lock(&port->lock);
	if (roce_port_is_present(port)) {
		ROCE_LOG(WARNING, port->host->name, "port %u %s", port->id, why);
		roce_port_suspend(port);
	}
	pthread_mutex_unlock(&port->lock);
	roce_port_check_link(port);
}

static int
reset(struct roce_port *port)
{
	int ret;

	roce_steering_flush(port);
	/* What a dead port cannot do, its reset does. */
	(void)roce_port_stop(port);
	ret = rte_eth_dev_reset(port->id);
	/* Whatever it has asked for until now, it has had. */
	__atomic_fetch_and(&port->medic.calls, ~(uint32_t)CALL_RESET, __ATOMIC_SEQ_CST);
	return ret == 0 || ret == -ENOTSUP ? roce_port_start(port) : ret;
}

static int
put_back_in_service(struct roce_port *port, bool needs_reset)
{
	int ret = 0;

	pthread_mutex_lock(&port->lock);
	if (port->is_attached && !roce_port_is_present(port)) {
		ret = needs_reset ? reset(port) : 0;
		if (ret == 0)
			ret = roce_port_open_filter(port);
		if (ret == 0) {
			roce_steering_flush(port);
			roce_steering_restore(port);
			roce_port_resume(port);
			ROCE_LOG(NOTICE, port->host->name, "port %u is running again", port->id);
		} else if (rte_eth_dev_is_removed(port->id) != 0) {
			call(&port->medic, CALL_REMOVAL);
		}
	}
	pthread_mutex_unlock(&port->lock);
	roce_port_check_link(port);
	return ret;
}

/* A VF cannot come back before its host's port has, however long that takes. */
static void
recover(struct roce_port *port, bool needs_reset)
{
	const struct roce_port_medic *medic = &port->medic;
	bool has_told = false;

	take_out_of_service(port, needs_reset ? "needs a reset" : "is resetting itself");
	if (!await_stations(medic))
		return;
	while (!is_called(medic, CALL_QUIT | CALL_REMOVAL) &&
	       !__atomic_load_n(&medic->port_is_recovering, __ATOMIC_SEQ_CST)) {
		const int ret = put_back_in_service(port, needs_reset);

		if (ret == 0)
			return;
		if (!has_told)
			ROCE_LOG(WARNING, port->host->name,
				 "cannot restart port %u yet (%s); trying on", port->id,
				 rte_strerror(-ret));
		has_told = needs_reset = true;
		nanosleep(&(struct timespec){.tv_nsec = RETRY_GAP_NS}, NULL);
	}
}

static bool
is_attached(struct roce_port *port)
{
	bool attached;

	pthread_mutex_lock(&port->lock);
	attached = port->is_attached;
	pthread_mutex_unlock(&port->lock);
	return attached;
}

/* Stopping it gives us our mbufs back. */
static void
bury(struct roce_port *port, bool releases)
{
	const uint16_t id = port->id;

	if (!is_attached(port))
		return;
	/* First, as the application may report what follows, and exit, before we run again. */
	ROCE_LOG(ERR, port->host->name, "port %u has been removed, or has failed for good", id);
	if (!roce_port_lose(port) || !await_stations(&port->medic))
		return;
	(void)roce_port_stop(port);
	if (releases && rte_dev_remove(rte_eth_devices[id].device) != 0)
		ROCE_LOG(WARNING, port->host->name, "cannot release %s", port->medic.device_name);
}

static void
serve(void *arg)
{
	struct roce_port *port = arg;
	struct roce_port_medic *medic = &port->medic;

	for (;;) {
		uint32_t calls;

		sem_wait(&medic->bell);
		calls = __atomic_fetch_and(&medic->calls, CALL_QUIT, __ATOMIC_SEQ_CST);
		if ((calls & CALL_REMOVAL) != 0)
			bury(port, (calls & CALL_RELEASE) != 0);
		if ((calls & CALL_QUIT) != 0)
			return;
		if ((calls & (CALL_RESET | CALL_RECOVERY)) != 0)
			recover(port, (calls & CALL_RESET) != 0);
	}
}

static bool
is_under_uio(const struct roce_port *port)
{
	const struct rte_intr_handle *handle = rte_eth_devices[port->id].intr_handle;

	return handle != NULL && (rte_intr_type_get(handle) == RTE_INTR_HANDLE_UIO ||
				  rte_intr_type_get(handle) == RTE_INTR_HANDLE_UIO_INTX);
}

int
roce_port_medic_start(struct roce_port *port, struct rte_rdma_dev *dev)
{
	struct roce_port_medic *medic = &port->medic;
	int ret;

	rte_strlcpy(medic->device_name, rte_dev_name(rte_eth_devices[port->id].device),
		    sizeof(medic->device_name));
	sem_init(&medic->bell, 0, 0);
	medic->dev = dev;
	ret = port->host->hooks->start_thread(port->host, &medic->thread, serve, port);
	if (ret != 0) {
		medic->dev = NULL;
		return ret;
	}
	medic->has_monitor = is_under_uio(port) && rte_dev_event_monitor_start() == 0;
	ret = go_on_duty(medic);
	/* Those for our port alone could not be unregistered after the port has gone. */
	for (size_t i = 0; ret == 0 && i < RTE_DIM(events); i++)
		ret = rte_eth_dev_callback_register(RTE_ETH_ALL, events[i], take_port_event, port);
	return ret;
}

void
roce_port_medic_stop(struct roce_port *port)
{
	struct roce_port_medic *medic = &port->medic;

	if (medic->dev == NULL)
		return;
	/* A callback that is running stays registered. */
	for (size_t i = 0; i < RTE_DIM(events); i++) {
		/* For all ports at once, only the last one's refusal would be told. */
		while (rte_eth_dev_is_valid_port(port->id) &&
		       rte_eth_dev_callback_unregister(port->id, events[i], take_port_event,
						       port) == -EAGAIN)
			sched_yield();
		rte_eth_dev_callback_unregister(RTE_ETH_ALL, events[i], take_port_event, port);
	}
	pthread_mutex_lock(&on_duty.lock);
	LIST_REMOVE(medic, link);
	pthread_mutex_unlock(&on_duty.lock);
	if (medic->has_monitor)
		rte_dev_event_monitor_stop();
	call(medic, CALL_QUIT);
	pthread_join(medic->thread, NULL);
	sem_destroy(&medic->bell);
	medic->dev = NULL;
}
