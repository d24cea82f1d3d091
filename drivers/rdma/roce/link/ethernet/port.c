/* SPDX-License-Identifier: BSD-3-Clause */

/* Sets an Ethernet port up, watches its link, and stops it. */

#include <ctype.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <ethdev_driver.h>
#include <rte_errno.h>
#include <rte_string_fns.h>

#include "base/log.h"
#include "link/ethernet/port.h"
#include "link/pool.h"

#define MEMORY_LINK_MTU 4200U
#define NB_DESCRIPTORS 512U
#define BASE_MBUFS 2047U
#define MBUFS_PER_LCORE 256U /* Its cache, and a station's spares. */

static int
refuse_missing_port(const char *name, const char *wanted)
{
	char list[256] = "";
	char port_name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id) {
		if (rte_eth_dev_get_name_by_port(id, port_name) != 0)
			continue;
		rte_strlcat(list, list[0] != '\0' ? ", " : "", sizeof(list));
		rte_strlcat(list, port_name, sizeof(list));
	}
	return ROCE_REFUSE(ENODEV, name,
			   "port=%s: no such port (its --vdev must come first); free ports: %s",
			   wanted, list[0] != '\0' ? list : "none");
}

static int
find_port(const char *name, const char *wanted, uint16_t *id)
{
	char *end;
	unsigned long number = strtoul(wanted, &end, 10);

	if (rte_eth_dev_get_port_by_name(wanted, id) == 0)
		return 0;
	if (!isdigit((unsigned char)wanted[0]) || *end != '\0' || number >= RTE_MAX_ETHPORTS ||
	    !rte_eth_dev_is_valid_port((uint16_t)number))
		return refuse_missing_port(name, wanted);
	*id = (uint16_t)number;
	return 0;
}

/* An owned port is hidden from RTE_ETH_FOREACH_DEV, so that applications leave it alone. */
static int
claim(struct roce_port *port, const char *wanted)
{
	struct rte_eth_dev_owner owner;
	int ret = find_port(port->host->name, wanted, &port->id);

	if (ret != 0 || port->is_shared)
		return ret;
	if (rte_eth_dev_owner_get(port->id, &owner) == 0 && owner.id != RTE_ETH_DEV_NO_OWNER)
		return ROCE_REFUSE(EBUSY, port->host->name, "port=%s: it belongs to %s", wanted,
				   owner.name);
	rte_strlcpy(owner.name, port->host->name, sizeof(owner.name));
	ret = rte_eth_dev_owner_new(&owner.id);
	if (ret == 0)
		ret = rte_eth_dev_owner_set(port->id, &owner);
	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot claim it: %s", wanted,
				   rte_strerror(-ret));
	port->owner_id = owner.id;
	return 0;
}

static int
check_limits(struct roce_port *port, const struct roce_port_conf *conf,
	     const struct rte_eth_dev_info *info)
{
	const struct roce_port_kind *kind = &port->kind;
	uint32_t max_queues = RTE_MIN(info->max_rx_queues, info->max_tx_queues);
	uint32_t max_mtu = RTE_MIN((uint32_t)info->max_mtu,
				   info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	if (conf->nb_queues > max_queues)
		return ROCE_REFUSE(EINVAL, port->host->name, "queues=%u: port %s takes 1 to %u",
				   conf->nb_queues, conf->port, max_queues);
	if (kind->is_unusable)
		return ROCE_REFUSE(EINVAL, port->host->name, "port=%s: %s", conf->port,
				   kind->advice);
	if (kind->max_mtu != 0 && conf->mtu > kind->max_mtu)
		return ROCE_REFUSE(EINVAL, port->host->name, "mtu=%u: port %s takes at most %u: %s",
				   conf->mtu, conf->port, kind->max_mtu, kind->advice);
	if (conf->mtu > max_mtu && !kind->ignores_mtu)
		return ROCE_REFUSE(EINVAL, port->host->name, "mtu=%u: port %s takes at most %u",
				   conf->mtu, conf->port, max_mtu);
	if (port->host->mtu < ROCE_MIN_MTU + ROCE_PACKET_OVERHEAD)
		return ROCE_REFUSE(EINVAL, port->host->name,
				   "port=%s: its MTU of %u is too small; %s", conf->port,
				   port->host->mtu,
				   kind->advice[0] != '\0' ? kind->advice : "set mtu=");
	return 0;
}

static int
make_pool(struct roce_port *port, const struct roce_port_conf *conf)
{
	uint32_t nb_mbufs = conf->nb_mbufs;

	if (nb_mbufs == 0)
		nb_mbufs = BASE_MBUFS +
			   (port->is_shared ? 2U : port->nb_queues) * 2 * NB_DESCRIPTORS +
			   rte_lcore_count() * MBUFS_PER_LCORE;
	port->host->pool =
		roce_pool_create(nb_mbufs, port->host->mtu,
				 port->is_shared ? 0 : port->kind.min_room, port->host->socket_id);
	if (port->host->pool == NULL)
		return ROCE_REFUSE(
			ENOMEM, port->host->name,
			"cannot make %u mbufs (%s); give EAL more memory or lower mbufs=", nb_mbufs,
			rte_strerror(rte_errno));
	return 0;
}

static int
set_up_queues(struct roce_port *port)
{
	unsigned int socket_id = (unsigned int)port->host->socket_id;
	uint16_t nb_rx = NB_DESCRIPTORS;
	uint16_t nb_tx = NB_DESCRIPTORS;
	int ret = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &nb_rx, &nb_tx);

	for (uint16_t queue = 0; ret == 0 && queue < port->nb_queues; queue++) {
		ret = rte_eth_rx_queue_setup(port->id, queue, nb_rx, socket_id, NULL,
					     port->host->pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, queue, nb_tx, socket_id, NULL);
	}
	return ret;
}

static int
start(struct roce_port *port, const struct rte_eth_dev_info *info, bool interrupts)
{
	struct rte_eth_conf setup = {
		.rxmode.mtu = port->kind.ignores_mtu ? RTE_ETHER_MTU : port->host->mtu,
		.intr_conf.rxq = interrupts,
	};
	uint16_t old_mtu = (uint16_t)RTE_MIN(port->kind.interface_mtu, (uint32_t)UINT16_MAX);
	int ret;

	if (port->nb_queues > 1 && (info->flow_type_rss_offloads & RTE_ETH_RSS_UDP) != 0) {
		setup.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		setup.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RTE_ETH_RSS_UDP;
	}
	/* An interface that takes more than we send is lowered only on request. */
	if (old_mtu == 0 || old_mtu >= port->host->mtu)
		(void)rte_eth_dev_get_mtu(port->id, &old_mtu);
	ret = rte_eth_dev_configure(port->id, port->nb_queues, port->nb_queues, &setup);
	/* Ports on a kernel interface take their MTU only this way. */
	if (ret == 0 && setup.rxmode.mtu != old_mtu && !port->kind.ignores_mtu) {
		ret = rte_eth_dev_set_mtu(port->id, (uint16_t)port->host->mtu);
		ret = ret == -ENOTSUP ? 0 : ret;
	}
	if (ret == 0)
		ret = set_up_queues(port);
	return ret == 0 ? rte_eth_dev_start(port->id) : ret;
}

/* A descriptor for each queue, because a queue's owner changes. Failing that, stations poll. */
static void
open_interrupts(struct roce_port *port)
{
	for (uint16_t queue = 0; queue < port->nb_queues; queue++) {
		int fd = epoll_create1(EPOLL_CLOEXEC);

		if (fd >= 0 &&
		    rte_eth_dev_rx_intr_ctl_q(port->id, queue, fd, RTE_INTR_EVENT_ADD, NULL) == 0)
			port->queues[queue].interrupt_fd = fd;
		else if (fd >= 0)
			close(fd);
	}
}

static int
choose_mac(struct roce_port *port, const struct roce_port_conf *conf)
{
	uint8_t *mac = port->host->settings.addresses.mac;
	struct rte_ether_addr own = {0};
	struct rte_ether_addr chosen;
	int ret;

	memcpy(&chosen, mac, sizeof(chosen));
	if (port->present)
		(void)rte_eth_macaddr_get(port->id, &own);
	if (rte_is_zero_ether_addr(&chosen))
		chosen = own;
	if (rte_is_zero_ether_addr(&chosen)) {
		/* Unicast and locally administered. rte_eth_random_addr() may repeat across
		 * processes. */
		rte_rdma_pmd_random(&chosen, sizeof(chosen));
		chosen.addr_bytes[0] &= (uint8_t)~RTE_ETHER_GROUP_ADDR;
		chosen.addr_bytes[0] |= RTE_ETHER_LOCAL_ADMIN_ADDR;
	}
	memcpy(mac, &chosen, sizeof(chosen));
	if (port->nb_queues == 0)
		return 0;
	/* For neighbour discovery. A port that cannot filter passes everything. */
	(void)rte_eth_allmulticast_enable(port->id);
	ret = rte_is_same_ether_addr(&chosen, &own) ? 0 : rte_eth_promiscuous_enable(port->id);
	if (ret != 0 && ret != -ENOTSUP)
		return ROCE_REFUSE(-ret, port->host->name,
				   "mac=: port %s cannot receive for another address: %s",
				   conf->port, rte_strerror(-ret));
	return 0;
}

int
roce_port_widen(struct roce_port *port)
{
	if (__atomic_load_n(&port->present, __ATOMIC_RELAXED) &&
	    rte_eth_promiscuous_get(port->id) == 0) {
		int ret = rte_eth_promiscuous_enable(port->id);

		/* A port that cannot filter passes everything. */
		if (ret != 0 && ret != -ENOTSUP)
			return ROCE_REFUSE(-ret, port->host->name,
					   "port %u cannot receive for other MAC addresses: %s",
					   port->id, rte_strerror(-ret));
		port->was_widened = ret == 0;
	}
	port->nb_widenings++;
	return 0;
}

void
roce_port_narrow(struct roce_port *port)
{
	if (--port->nb_widenings != 0 || !port->was_widened)
		return;
	port->was_widened = false;
	if (__atomic_load_n(&port->present, __ATOMIC_RELAXED))
		(void)rte_eth_promiscuous_disable(port->id);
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

/* On the interrupt thread. Few virtual ports have a link interrupt. */
static void
check_link(void *arg)
{
	struct roce_port *port = arg;

	set_link(port, __atomic_load_n(&port->present, __ATOMIC_RELAXED) && read_link(port));
}

void
roce_port_check_link(struct roce_port *port)
{
	roce_chore_call(check_link, port);
}

/* EAL's clean-up removes devices in the order of their probes, so the port goes before us. */
static int
lose_port(uint16_t id, enum rte_eth_event_type type __rte_unused, void *arg, void *ret __rte_unused)
{
	struct roce_port *port = arg;

	if (id != port->id || !__atomic_exchange_n(&port->present, false, __ATOMIC_SEQ_CST))
		return 0;
	roce_chore_stop(&port->link_check);
	/* Each station sees the change and gives up its queues. */
	__atomic_store_n(&port->polling, 0, __ATOMIC_SEQ_CST);
	rte_spinlock_lock(&port->host->lock);
	port->host->settings.is_unplugged = true;
	roce_host_publish_and_unlock(port->host);
	set_link(port, false);
	return 0;
}

static int
make_outboxes(struct roce_port *port)
{
	for (uint16_t queue = 0; queue < port->nb_queues; queue++) {
		port->queues[queue].id = queue;
		port->queues[queue].outbox =
			roce_frame_ring_create(ROCE_OUTBOX_SIZE, port->host->socket_id);
		if (port->queues[queue].outbox == NULL)
			return ROCE_REFUSE(ENOMEM, port->host->name, "out of memory for queue %u",
					   queue);
	}
	return 0;
}

static int
watch_removal(struct roce_port *port, const struct roce_port_conf *conf)
{
	/* One for our port alone could not be unregistered after the port has gone. */
	int ret =
		rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, lose_port, port);

	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot watch it: %s",
				   conf->port, rte_strerror(-ret));
	port->present = true;
	port->host->link_up = read_link(port);
	return 0;
}

static int
bring_up(struct roce_port *port, const struct roce_port_conf *conf,
	 const struct rte_eth_dev_info *info)
{
	/* Asking a port with no interrupt handle would have ethdev log an error. */
	bool interrupts = rte_eth_devices[port->id].intr_handle != NULL;
	int ret = start(port, info, interrupts);

	if (ret != 0 && ret != -EBUSY && interrupts) {
		interrupts = false;
		ret = start(port, info, interrupts);
	}
	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot start it: %s",
				   conf->port,
				   ret == -EBUSY ? "it is running already" : rte_strerror(-ret));
	port->present = true;
	port->steers = true;
	if (interrupts)
		open_interrupts(port);
	return 0;
}

static uint32_t
default_mtu(const struct roce_port *port, uint32_t ports_own)
{
	const struct roce_port_kind *kind = &port->kind;
	uint32_t mtu = kind->is_memory_link && !port->is_shared ? MEMORY_LINK_MTU : ports_own;

	if (kind->interface_mtu != 0)
		mtu = RTE_MIN(mtu, kind->interface_mtu);
	if (kind->max_mtu != 0)
		mtu = RTE_MIN(mtu, kind->max_mtu);
	return RTE_MIN(mtu, ROCE_MAX_LINK_MTU);
}

static int
open_ethdev(struct roce_port *port, const struct roce_port_conf *conf)
{
	struct rte_eth_dev_info info;
	uint16_t mtu = 0;
	int ret = claim(port, conf->port);

	if (ret != 0)
		return ret;
	ret = rte_eth_dev_info_get(port->id, &info);
	if (ret == 0)
		ret = rte_eth_dev_get_mtu(port->id, &mtu);
	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot query it: %s",
				   conf->port, rte_strerror(-ret));
	roce_port_kind_read(&port->kind, &info, conf->mtu);
	if (conf->mtu == 0)
		port->host->mtu = default_mtu(port, mtu);
	port->nb_queues = port->is_shared ? 0 : (uint16_t)conf->nb_queues;
	if (rte_eth_dev_socket_id(port->id) >= 0)
		port->host->socket_id = rte_eth_dev_socket_id(port->id);
	ret = check_limits(port, conf, &info);
	if (ret == 0)
		ret = make_pool(port, conf);
	if (ret == 0)
		ret = make_outboxes(port);
	if (ret == 0 && !port->is_shared)
		ret = bring_up(port, conf, &info);
	return ret == 0 ? watch_removal(port, conf) : ret;
}

int
roce_port_open(struct roce_port *port, struct roce_host *host, const struct roce_port_conf *conf)
{
	int ret;

	*port = (struct roce_port){
		.id = RTE_MAX_ETHPORTS,
		.host = host,
		.neighbour_ns = (uint64_t)conf->neighbour_ms * (NS_PER_S / MS_PER_S),
		.is_shared = conf->shared != 0,
		.answers = conf->answers != 0,
	};
	host->mtu = conf->mtu != 0 ? conf->mtu : MEMORY_LINK_MTU;
	host->link_up = true;
	host->borrows_mbufs = port->is_shared;
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++)
		port->queues[queue].interrupt_fd = -1;
	ret = conf->port[0] != '\0' ? open_ethdev(port, conf) : make_pool(port, conf);
	if (ret == 0)
		ret = choose_mac(port, conf);
	if (ret != 0)
		roce_port_close(port);
	return ret;
}

void
roce_port_watch_link(struct roce_port *port)
{
	if (port->present && roce_chore_start(&port->link_check, check_link, port) != 0)
		ROCE_LOG(WARNING, port->host->name, "cannot watch the link of port %u", port->id);
}

/* On a ring port these are the other end's mbufs, which it needs back to free its pool. */
static void
drain(const struct roce_port *port, uint16_t queue)
{
	struct rte_mbuf *frames[ROCE_BURST];
	uint16_t count = ROCE_BURST;

	for (unsigned int round = 0; count != 0 && round < UINT16_MAX / ROCE_BURST; round++) {
		count = rte_eth_rx_burst(port->id, queue, frames, ROCE_BURST);
		rte_pktmbuf_free_bulk(frames, count);
	}
}

static void
stop_now(void *arg)
{
	struct roce_port *port = arg;

	for (uint16_t queue = 0; queue < port->nb_queues; queue++) {
		int fd = port->queues[queue].interrupt_fd;

		drain(port, queue);
		if (fd >= 0)
			(void)rte_eth_dev_rx_intr_ctl_q(port->id, queue, fd, RTE_INTR_EVENT_DEL,
							NULL);
	}
	if (rte_eth_dev_stop(port->id) != 0)
		ROCE_LOG(WARNING, port->host->name, "cannot stop port %u", port->id);
}

/* The port may have gone, and another have its ID. */
static void
disown(struct roce_port *port)
{
	struct rte_eth_dev_owner owner;

	if (rte_eth_dev_is_valid_port(port->id) && rte_eth_dev_owner_get(port->id, &owner) == 0 &&
	    owner.id == port->owner_id)
		(void)rte_eth_dev_owner_unset(port->id, owner.id);
}

static void
stop(struct roce_port *port)
{
	roce_chore_stop(&port->link_check);
	/* When its peer leaves, memif frees the same things on that thread, with no lock. */
	if (port->kind.stops_on_interrupt_thread)
		roce_chore_call(stop_now, port);
	else if (!port->is_shared)
		stop_now(port);
}

void
roce_port_close(struct roce_port *port)
{
	if (__atomic_exchange_n(&port->present, false, __ATOMIC_SEQ_CST))
		stop(port);
	rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, lose_port, port);
	if (port->owner_id != RTE_ETH_DEV_NO_OWNER)
		disown(port);
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++) {
		roce_frame_ring_free(port->queues[queue].outbox);
		if (port->queues[queue].interrupt_fd >= 0)
			close(port->queues[queue].interrupt_fd);
	}
	roce_pool_release(port->host->pool);
}
