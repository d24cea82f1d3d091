/* SPDX-License-Identifier: BSD-3-Clause */

#include <ctype.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <ethdev_driver.h>
#include <rte_errno.h>
#include <rte_string_fns.h>

#include "port/ethdev.h"
#include "port/pool.h"
#include "port/tx.h"
#include "roce_dev.h"
#include "roce_log.h"

#define MEMORY_LINK_MTU 4200U
#define NB_DESCRIPTORS 512U
#define BASE_MBUFS 2047U
#define MBUFS_PER_LCORE 256U /* Its cache, and a worker's spares. */

/* The most that a path MTU's packet adds: IPv6, UDP, a BTH, a RETH, immediate data, the ICRC. */
#define PACKET_OVERHEAD (ROCE_IPV6_SIZE + ROCE_UDP_SIZE + ROCE_BTH_SIZE + 20 + ROCE_ICRC_SIZE)

uint32_t
roce_port_path_mtu(const struct roce_port *port)
{
	return RTE_MIN(rte_align32prevpow2(port->mtu - PACKET_OVERHEAD), ROCE_MAX_MTU);
}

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
claim(struct roce_dev *dev, const char *wanted)
{
	struct roce_port *port = &dev->port;
	struct rte_eth_dev_owner owner;
	int ret = find_port(dev->base.name, wanted, &port->id);

	if (ret != 0 || port->is_shared)
		return ret;
	if (rte_eth_dev_owner_get(port->id, &owner) == 0 && owner.id != RTE_ETH_DEV_NO_OWNER)
		return ROCE_REFUSE(EBUSY, dev->base.name, "port=%s: it belongs to %s", wanted,
				   owner.name);
	rte_strlcpy(owner.name, dev->base.name, sizeof(owner.name));
	ret = rte_eth_dev_owner_new(&owner.id);
	if (ret == 0)
		ret = rte_eth_dev_owner_set(port->id, &owner);
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "port=%s: cannot claim it: %s", wanted,
				   rte_strerror(-ret));
	port->owner_id = owner.id;
	return 0;
}

static int
check_limits(struct roce_dev *dev, const struct roce_args *args,
	     const struct rte_eth_dev_info *info)
{
	const struct roce_port_kind *kind = &dev->port.kind;
	uint32_t max_queues = RTE_MIN(info->max_rx_queues, info->max_tx_queues);
	uint32_t max_mtu = RTE_MIN((uint32_t)info->max_mtu,
				   info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	if (args->nb_queues > max_queues)
		return ROCE_REFUSE(EINVAL, dev->base.name, "queues=%u: port %s takes 1 to %u",
				   args->nb_queues, args->port, max_queues);
	if (kind->is_unusable)
		return ROCE_REFUSE(EINVAL, dev->base.name, "port=%s: %s", args->port, kind->advice);
	if (kind->max_mtu != 0 && args->mtu > kind->max_mtu)
		return ROCE_REFUSE(EINVAL, dev->base.name, "mtu=%u: port %s takes at most %u: %s",
				   args->mtu, args->port, kind->max_mtu, kind->advice);
	if (args->mtu > max_mtu && !kind->ignores_mtu)
		return ROCE_REFUSE(EINVAL, dev->base.name, "mtu=%u: port %s takes at most %u",
				   args->mtu, args->port, max_mtu);
	if (dev->port.mtu < ROCE_MIN_MTU + PACKET_OVERHEAD)
		return ROCE_REFUSE(EINVAL, dev->base.name,
				   "port=%s: its MTU of %u is too small; %s", args->port,
				   dev->port.mtu,
				   kind->advice[0] != '\0' ? kind->advice : "set mtu=");
	return 0;
}

static int
make_pool(struct roce_dev *dev, const struct roce_args *args)
{
	struct roce_port *port = &dev->port;
	uint32_t nb_mbufs = args->nb_mbufs;

	if (nb_mbufs == 0)
		nb_mbufs = BASE_MBUFS +
			   (port->is_shared ? 2U : port->nb_queues) * 2 * NB_DESCRIPTORS +
			   rte_lcore_count() * MBUFS_PER_LCORE;
	port->pool =
		roce_pool_create(nb_mbufs, port->mtu, port->is_shared ? 0 : port->kind.min_room,
				 dev->base.info.socket_id);
	if (port->pool == NULL)
		return ROCE_REFUSE(
			ENOMEM, dev->base.name,
			"cannot make %u mbufs (%s); give EAL more memory or lower mbufs=", nb_mbufs,
			rte_strerror(rte_errno));
	return 0;
}

static int
set_up_queues(struct roce_dev *dev)
{
	struct roce_port *port = &dev->port;
	unsigned int socket_id = (unsigned int)dev->base.info.socket_id;
	uint16_t nb_rx = NB_DESCRIPTORS;
	uint16_t nb_tx = NB_DESCRIPTORS;
	int ret = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &nb_rx, &nb_tx);

	for (uint16_t queue = 0; ret == 0 && queue < port->nb_queues; queue++) {
		ret = rte_eth_rx_queue_setup(port->id, queue, nb_rx, socket_id, NULL, port->pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, queue, nb_tx, socket_id, NULL);
	}
	return ret;
}

static int
start(struct roce_dev *dev, const struct rte_eth_dev_info *info, bool interrupts)
{
	struct roce_port *port = &dev->port;
	struct rte_eth_conf conf = {
		.rxmode.mtu = port->kind.ignores_mtu ? RTE_ETHER_MTU : port->mtu,
		.intr_conf.rxq = interrupts,
	};
	uint16_t old_mtu = (uint16_t)RTE_MIN(port->kind.interface_mtu, (uint32_t)UINT16_MAX);
	int ret;

	if (port->nb_queues > 1 && (info->flow_type_rss_offloads & RTE_ETH_RSS_UDP) != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RTE_ETH_RSS_UDP;
	}
	/* An interface that takes more than we send is lowered only on request. */
	if (old_mtu == 0 || old_mtu >= port->mtu)
		(void)rte_eth_dev_get_mtu(port->id, &old_mtu);
	ret = rte_eth_dev_configure(port->id, port->nb_queues, port->nb_queues, &conf);
	/* Ports on a kernel interface take their MTU only this way. */
	if (ret == 0 && conf.rxmode.mtu != old_mtu && !port->kind.ignores_mtu) {
		ret = rte_eth_dev_set_mtu(port->id, (uint16_t)port->mtu);
		ret = ret == -ENOTSUP ? 0 : ret;
	}
	if (ret == 0)
		ret = set_up_queues(dev);
	return ret == 0 ? rte_eth_dev_start(port->id) : ret;
}

/* A descriptor for each queue, because a queue's owner changes. Failing that, workers poll. */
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

/* Asking a port with no interrupt handle would have ethdev log an error. */
static bool
may_have_interrupts(const struct roce_port *port)
{
	return rte_eth_devices[port->id].intr_handle != NULL;
}

static int
choose_mac(struct roce_dev *dev, const struct roce_args *args)
{
	uint8_t *mac = dev->settings.addresses.mac;
	struct rte_ether_addr own = {0};
	struct rte_ether_addr chosen;
	int ret;

	memcpy(&chosen, args->addresses.mac, sizeof(chosen));
	if (dev->port.present)
		(void)rte_eth_macaddr_get(dev->port.id, &own);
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
	if (dev->port.nb_queues == 0)
		return 0;
	/* For neighbour discovery. A port that cannot filter passes everything. */
	(void)rte_eth_allmulticast_enable(dev->port.id);
	ret = rte_is_same_ether_addr(&chosen, &own) ? 0 : rte_eth_promiscuous_enable(dev->port.id);
	if (ret != 0 && ret != -ENOTSUP)
		return ROCE_REFUSE(-ret, dev->base.name,
				   "mac=: port %s cannot receive for another address: %s",
				   args->port, rte_strerror(-ret));
	return 0;
}

int
roce_port_widen(struct roce_dev *dev)
{
	struct roce_port *port = &dev->port;

	if (__atomic_load_n(&port->present, __ATOMIC_RELAXED) &&
	    rte_eth_promiscuous_get(port->id) == 0) {
		int ret = rte_eth_promiscuous_enable(port->id);

		/* A port that cannot filter passes everything. */
		if (ret != 0 && ret != -ENOTSUP)
			return ROCE_REFUSE(-ret, dev->base.name,
					   "port %u cannot receive for other MAC addresses: %s",
					   port->id, rte_strerror(-ret));
		port->was_widened = ret == 0;
	}
	port->nb_widenings++;
	return 0;
}

void
roce_port_narrow(struct roce_dev *dev)
{
	struct roce_port *port = &dev->port;

	if (--port->nb_widenings != 0 || !port->was_widened)
		return;
	port->was_widened = false;
	if (__atomic_load_n(&port->present, __ATOMIC_RELAXED))
		(void)rte_eth_promiscuous_disable(port->id);
}

static void
set_link(struct roce_dev *dev, bool up)
{
	if (__atomic_exchange_n(&dev->port.link_up, up, __ATOMIC_RELAXED) != up)
		rte_rdma_pmd_event_broadcast(&dev->base, RTE_RDMA_EVENT_LINK_CHANGE, up);
}

static bool
read_link(struct roce_dev *dev)
{
	const struct roce_port *port = &dev->port;
	struct rte_eth_link link;

	/* Until it lends a queue, the application may be setting the port up. */
	if (port->is_shared && __atomic_load_n(&port->polling, __ATOMIC_RELAXED) == 0)
		return false;
	if (rte_eth_link_get_nowait(port->id, &link) != 0 || link.link_status != RTE_ETH_LINK_UP)
		return false;
	if (port->tells_speed && link.link_speed != 0 && link.link_speed <= ROCE_MAX_MBPS)
		__atomic_store_n(&dev->congestion.dcqcn.link_mbps, link.link_speed,
				 __ATOMIC_RELAXED);
	return true;
}

/* On the interrupt thread. Few virtual ports have a link interrupt. */
static void
check_link(void *arg)
{
	struct roce_dev *dev = arg;

	set_link(dev, __atomic_load_n(&dev->port.present, __ATOMIC_RELAXED) && read_link(dev));
}

void
roce_port_check_link(struct roce_dev *dev)
{
	roce_chore_call(check_link, dev);
}

/* EAL's clean-up removes devices in the order of their probes, so the port goes before us. */
static int
lose_port(uint16_t id, enum rte_eth_event_type type __rte_unused, void *arg, void *ret __rte_unused)
{
	struct roce_dev *dev = arg;

	if (id != dev->port.id || !__atomic_exchange_n(&dev->port.present, false, __ATOMIC_SEQ_CST))
		return 0;
	roce_chore_stop(&dev->port.link_check);
	/* Each worker sees the change and gives up its queues. */
	__atomic_store_n(&dev->port.polling, 0, __ATOMIC_SEQ_CST);
	set_link(dev, false);
	return 0;
}

static int
make_outboxes(struct roce_dev *dev)
{
	for (uint16_t queue = 0; queue < dev->port.nb_queues; queue++) {
		dev->port.queues[queue].id = queue;
		dev->port.queues[queue].outbox =
			roce_frame_ring_create(ROCE_OUTBOX_SIZE, dev->base.info.socket_id);
		if (dev->port.queues[queue].outbox == NULL)
			return ROCE_REFUSE(ENOMEM, dev->base.name, "out of memory for queue %u",
					   queue);
	}
	return 0;
}

static int
watch_removal(struct roce_dev *dev, const struct roce_args *args)
{
	/* One for our port alone could not be unregistered after the port has gone. */
	int ret = rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, lose_port, dev);

	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "port=%s: cannot watch it: %s", args->port,
				   rte_strerror(-ret));
	dev->port.present = true;
	dev->port.link_up = read_link(dev);
	return 0;
}

static int
bring_up(struct roce_dev *dev, const struct roce_args *args, const struct rte_eth_dev_info *info)
{
	struct roce_port *port = &dev->port;
	bool interrupts = may_have_interrupts(port);
	int ret = start(dev, info, interrupts);

	if (ret != 0 && ret != -EBUSY && interrupts) {
		interrupts = false;
		ret = start(dev, info, interrupts);
	}
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "port=%s: cannot start it: %s", args->port,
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
open_ethdev(struct roce_dev *dev, const struct roce_args *args)
{
	struct roce_port *port = &dev->port;
	struct rte_eth_dev_info info;
	uint16_t mtu = 0;
	int ret = claim(dev, args->port);

	if (ret != 0)
		return ret;
	ret = rte_eth_dev_info_get(port->id, &info);
	if (ret == 0)
		ret = rte_eth_dev_get_mtu(port->id, &mtu);
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "port=%s: cannot query it: %s", args->port,
				   rte_strerror(-ret));
	roce_port_kind_read(&port->kind, &info, args->mtu);
	if (args->mtu == 0)
		port->mtu = default_mtu(port, mtu);
	port->nb_queues = port->is_shared ? 0 : (uint16_t)args->nb_queues;
	if (rte_eth_dev_socket_id(port->id) >= 0)
		dev->base.info.socket_id = rte_eth_dev_socket_id(port->id);
	ret = check_limits(dev, args, &info);
	if (ret == 0)
		ret = make_pool(dev, args);
	if (ret == 0)
		ret = make_outboxes(dev);
	if (ret == 0 && !port->is_shared)
		ret = bring_up(dev, args, &info);
	return ret == 0 ? watch_removal(dev, args) : ret;
}

int
roce_port_open(struct roce_dev *dev, const struct roce_args *args)
{
	struct roce_port *port = &dev->port;
	int ret;

	*port = (struct roce_port){
		.id = RTE_MAX_ETHPORTS,
		.mtu = args->mtu != 0 ? args->mtu : MEMORY_LINK_MTU,
		.is_shared = args->shared != 0,
		.link_up = true,
		.tells_speed = args->link_mbps == 0,
	};
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++)
		port->queues[queue].interrupt_fd = -1;
	ret = args->port[0] != '\0' ? open_ethdev(dev, args) : make_pool(dev, args);
	if (ret == 0)
		ret = choose_mac(dev, args);
	if (ret != 0)
		roce_port_close(dev);
	return ret;
}

void
roce_port_watch_link(struct roce_dev *dev)
{
	if (dev->port.present && roce_chore_start(&dev->port.link_check, check_link, dev) != 0)
		ROCE_LOG(WARNING, dev->base.name, "cannot watch the link of port %u", dev->port.id);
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
	struct roce_dev *dev = arg;
	struct roce_port *port = &dev->port;

	for (uint16_t queue = 0; queue < port->nb_queues; queue++) {
		int fd = port->queues[queue].interrupt_fd;

		drain(port, queue);
		if (fd >= 0)
			(void)rte_eth_dev_rx_intr_ctl_q(port->id, queue, fd, RTE_INTR_EVENT_DEL,
							NULL);
	}
	if (rte_eth_dev_stop(port->id) != 0)
		ROCE_LOG(WARNING, dev->base.name, "cannot stop port %u", port->id);
}

/* The port may have gone, and another have its ID. */
static void
disown(struct roce_dev *dev)
{
	const struct roce_port *port = &dev->port;
	struct rte_eth_dev_owner owner;

	if (rte_eth_dev_is_valid_port(port->id) && rte_eth_dev_owner_get(port->id, &owner) == 0 &&
	    owner.id == port->owner_id)
		(void)rte_eth_dev_owner_unset(port->id, owner.id);
}

static void
stop(struct roce_dev *dev)
{
	roce_chore_stop(&dev->port.link_check);
	/* When its peer leaves, memif frees the same things on that thread, with no lock. */
	if (dev->port.kind.stops_on_interrupt_thread)
		roce_chore_call(stop_now, dev);
	else if (!dev->port.is_shared)
		stop_now(dev);
}

void
roce_port_close(struct roce_dev *dev)
{
	struct roce_port *port = &dev->port;

	if (__atomic_exchange_n(&port->present, false, __ATOMIC_SEQ_CST))
		stop(dev);
	rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, lose_port, dev);
	if (port->owner_id != RTE_ETH_DEV_NO_OWNER)
		disown(dev);
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++) {
		roce_frame_ring_free(port->queues[queue].outbox);
		if (port->queues[queue].interrupt_fd >= 0)
			close(port->queues[queue].interrupt_fd);
	}
	roce_pool_release(port->pool);
}
