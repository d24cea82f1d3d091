/* SPDX-License-Identifier: BSD-3-Clause */

/* Claims an Ethernet port within its limits, and gives it back. */

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "../../../../common/port_name.h"
#include "base/log.h"
#include "link/ethernet/port_parts.h"
#include "link/ethernet/steering.h"
#include "link/pool.h"

#define MEMORY_LINK_MTU 4200U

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
	return ROCE_REFUSE(
		ENODEV, name,
		"port=%s: no such port (its -a or --vdev must come first); free ports: %s", wanted,
		list[0] != '\0' ? list : "none");
}

static int
find_port(const char *name, const char *wanted, uint16_t *id)
{
	char *end;
	unsigned long number = strtoul(wanted, &end, 10);

	if (port_find_by_name(wanted, id))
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

/* As ethdev reckons it. Not every driver's longest frame includes the CRC. */
static uint32_t
largest_mtu(const struct rte_eth_dev_info *info)
{
	if (info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu)
		return info->max_mtu;
	return RTE_MIN((uint32_t)info->max_mtu,
		       info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

static int
check_limits(struct roce_port *port, const struct roce_port_conf *conf,
	     const struct rte_eth_dev_info *info)
{
	const struct roce_port_kind *kind = &port->kind;
	uint32_t max_queues = RTE_MIN(info->max_rx_queues, info->max_tx_queues);
	uint32_t max_mtu = largest_mtu(info);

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

static void
choose_mac(struct roce_port *port)
{
	uint8_t *mac = port->host->settings.addresses.mac;
	struct rte_ether_addr own = {0};
	struct rte_ether_addr chosen;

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
bring_up(struct roce_port *port, const struct roce_port_conf *conf)
{
	int ret = port->is_shared ? 0 : roce_port_start(port);

	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot start it: %s",
				   conf->port,
				   ret == -EBUSY ? "it is running already" : rte_strerror(-ret));
	ret = roce_port_attach(port);
	if (ret != 0)
		return ROCE_REFUSE(-ret, port->host->name, "port=%s: cannot watch it: %s",
				   conf->port, rte_strerror(-ret));
	return 0;
}

/* Until it is configured, a port says 1500 whatever it can do. */
static uint32_t
default_mtu(const struct roce_port *port, const struct rte_eth_dev_info *info, uint32_t ports_own)
{
	const struct roce_port_kind *kind = &port->kind;
	uint32_t mtu = kind->is_memory_link && !port->is_shared ? MEMORY_LINK_MTU : ports_own;

	if (!kind->ignores_mtu)
		mtu = RTE_MIN(mtu, largest_mtu(info));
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
		port->host->mtu = default_mtu(port, &info, mtu);
	/* A NIC's buffers depend on the MTU in use. */
	if (!port->kind.is_virtual)
		roce_port_kind_read(&port->kind, &info, port->host->mtu);
	port->nb_queues = port->is_shared ? 0 : (uint16_t)conf->nb_queues;
	if (rte_eth_dev_socket_id(port->id) >= 0)
		port->host->socket_id = rte_eth_dev_socket_id(port->id);
	ret = check_limits(port, conf, &info);
	if (ret == 0)
		ret = roce_port_make_pool(port, conf, &info);
	if (ret == 0)
		ret = make_outboxes(port);
	return ret == 0 ? bring_up(port, conf) : ret;
}

int
roce_port_open(struct roce_port *port, struct roce_host *host, const struct roce_port_conf *conf)
{
	int ret;

	*port = (struct roce_port){
		.id = RTE_MAX_ETHPORTS,
		.host = host,
		.neighbour_ns = (uint64_t)conf->neighbour_ms * (NS_PER_S / MS_PER_S),
		.link_wait_ms = conf->link_wait_ms,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.is_shared = conf->shared != 0,
		.answers = conf->answers != 0,
	};
	host->mtu = conf->mtu != 0 ? conf->mtu : MEMORY_LINK_MTU;
	host->link_up = true;
	host->borrows_mbufs = port->is_shared;
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++)
		port->queues[queue].interrupt_fd = -1;
	ret = conf->port[0] != '\0' ? open_ethdev(port, conf) :
				      roce_port_make_pool(port, conf, NULL);
	if (ret == 0)
		choose_mac(port);
	if (ret == 0 && port->nb_queues != 0)
		ret = roce_port_open_filter(port);
	if (ret != 0)
		roce_port_close(port);
	return ret;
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
stop_now(void *arg)
{
	struct roce_port *port = arg;

	roce_steering_flush(port);
	roce_port_close_filter(port);
	if (roce_port_stop(port) != 0)
		ROCE_LOG(WARNING, port->host->name, "cannot stop port %u", port->id);
}

static void
stop(struct roce_port *port)
{
	/* When its peer leaves, memif frees the same things on that thread, with no lock. */
	if (port->kind.stops_on_interrupt_thread)
		roce_chore_call(stop_now, port);
	else
		stop_now(port);
}

void
roce_port_close(struct roce_port *port)
{
	if (roce_port_detach(port) && !port->is_shared)
		stop(port);
	if (port->owner_id != RTE_ETH_DEV_NO_OWNER)
		disown(port);
	for (unsigned int queue = 0; queue < ROCE_MAX_QUEUES; queue++) {
		roce_frame_ring_free(port->queues[queue].outbox);
		if (port->queues[queue].interrupt_fd >= 0)
			close(port->queues[queue].interrupt_fd);
	}
	roce_pool_release(port->host->pool);
}
