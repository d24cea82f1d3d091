/* SPDX-License-Identifier: BSD-3-Clause */

/* Sizes a port's rings by its speed, and the pool by the rings. */

#include <ethdev_driver.h>
#include <rte_errno.h>

#include "base/log.h"
#include "link/ethernet/port_parts.h"
#include "link/pool.h"

#define USUAL_DESCRIPTORS 512U
#define MOST_DESCRIPTORS 4096U
#define FEWEST_DESCRIPTORS 64U /* Drivers free and refill 32 at a time. */
#define MBPS_PER_DESCRIPTOR 16U /* Half a millisecond of 1 KiB frames. */
#define BASE_MBUFS 2047U
#define MBUFS_PER_LCORE 256U /* Its cache, and a station's spares. */
#define FEWEST_WORKING_MBUFS 128U /* A burst on its way, and the spares behind it. */

static uint32_t
top_speed(uint32_t speed_flags)
{
	static const uint32_t speeds[] = {400000, 200000, 100000, 56000, 50000,
					  40000,  25000,  20000,  10000};

	for (size_t i = 0; i < RTE_DIM(speeds); i++) {
		if ((speed_flags & rte_eth_speed_bitflag(speeds[i], RTE_ETH_LINK_FULL_DUPLEX)) != 0)
			return speeds[i];
	}
	return 0;
}

/* Most links come up only after the start, for which the rings must exist. */
static uint32_t
expected_mbps(const struct roce_port *port, const struct rte_eth_dev_info *info)
{
	struct rte_eth_link link;

	if (port->kind.is_virtual)
		return 0;
	if (!port->is_shared && rte_eth_link_get_nowait(port->id, &link) == 0 &&
	    link.link_status == RTE_ETH_LINK_UP && link.link_speed != 0 &&
	    link.link_speed <= ROCE_MAX_MBPS)
		return link.link_speed;
	return top_speed(info->speed_capa);
}

static uint32_t
descriptors_for(uint32_t mbps)
{
	return RTE_MIN(rte_align32pow2(RTE_MAX(mbps / MBPS_PER_DESCRIPTOR, USUAL_DESCRIPTORS)),
		       MOST_DESCRIPTORS);
}

/* The sizes that the user gave stand, as far as the port has them. */
static void
set_rings(struct roce_port *port, const struct roce_port_conf *conf, uint32_t size)
{
	const uint32_t nb_tx = size > USUAL_DESCRIPTORS ? size / 2 : size;

	port->nb_rx_descriptors =
		(uint16_t)(conf->nb_rx_descriptors != 0 ? conf->nb_rx_descriptors : size);
	port->nb_tx_descriptors =
		(uint16_t)(conf->nb_tx_descriptors != 0 ? conf->nb_tx_descriptors : nb_tx);
	(void)rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->nb_rx_descriptors,
					       &port->nb_tx_descriptors);
}

/* A NIC keeps its receive rings full, and a sent mbuf until its descriptor is needed again. */
static uint32_t
mbufs_in_rings(const struct roce_port *port)
{
	return port->nb_queues * ((port->nb_rx_descriptors << port->kind.has_twin_rx_rings) +
				  (uint32_t)port->nb_tx_descriptors);
}

static uint32_t
mbufs_beside_rings(uint32_t nb_mbufs)
{
	return FEWEST_WORKING_MBUFS + rte_lcore_count() * roce_pool_most_cached(nb_mbufs);
}

static uint32_t
ample_mbufs(uint32_t nb_in_rings)
{
	return BASE_MBUFS + nb_in_rings + rte_lcore_count() * MBUFS_PER_LCORE;
}

static int
fit_rings_to_pool(struct roce_port *port, const struct roce_port_conf *conf, uint32_t size)
{
	while (mbufs_in_rings(port) + mbufs_beside_rings(conf->nb_mbufs) > conf->nb_mbufs) {
		if (size == FEWEST_DESCRIPTORS)
			return ROCE_REFUSE(EINVAL, port->host->name,
					   "mbufs=%u: the rings of port %s keep %u; give at least "
					   "mbufs=%u, or leave it out",
					   conf->nb_mbufs, conf->port, mbufs_in_rings(port),
					   mbufs_in_rings(port) + mbufs_beside_rings(UINT32_MAX));
		size /= 2;
		set_rings(port, conf, size);
	}
	return 0;
}

static int
choose_rings(struct roce_port *port, const struct roce_port_conf *conf, uint32_t mbps)
{
	const uint32_t size = descriptors_for(mbps / port->nb_queues);
	int ret = 0;

	set_rings(port, conf, size);
	if (conf->nb_mbufs != 0 && !port->kind.is_virtual)
		ret = fit_rings_to_pool(port, conf, size);
	if (ret == 0 &&
	    ((conf->nb_rx_descriptors != 0 && conf->nb_rx_descriptors != port->nb_rx_descriptors) ||
	     (conf->nb_tx_descriptors != 0 && conf->nb_tx_descriptors != port->nb_tx_descriptors)))
		ROCE_LOG(WARNING, port->host->name, "port %s takes rxd=%u,txd=%u instead",
			 conf->port, port->nb_rx_descriptors, port->nb_tx_descriptors);
	return ret;
}

/* The application has yet to set its rings up, and may lend a queue to each lcore. */
static uint32_t
mbufs_in_loans(const struct roce_port *port, const struct rte_eth_dev_info *info)
{
	const uint32_t nb_queues = RTE_MIN(rte_lcore_count(), (uint32_t)info->max_tx_queues);
	const uint32_t size = RTE_MAX(descriptors_for(expected_mbps(port, info)),
				      2 * USUAL_DESCRIPTORS); /* As in DPDK's examples. */

	return (port->kind.is_virtual ? 2 : RTE_MAX(nb_queues, 2U)) * size;
}

int
roce_port_make_pool(struct roce_port *port, const struct roce_port_conf *conf,
		    const struct rte_eth_dev_info *info)
{
	const int ret =
		port->nb_queues != 0 ? choose_rings(port, conf, expected_mbps(port, info)) : 0;
	uint32_t nb_mbufs = conf->nb_mbufs;

	if (ret != 0)
		return ret;
	if (nb_mbufs == 0)
		nb_mbufs = ample_mbufs(port->is_shared ? mbufs_in_loans(port, info) :
							 mbufs_in_rings(port));
	port->host->pool =
		roce_pool_create(nb_mbufs, port->host->mtu,
				 port->is_shared ? 0 : port->kind.min_room, port->host->socket_id);
	if (port->host->pool == NULL)
		return ROCE_REFUSE(ENOMEM, port->host->name,
				   "cannot make %u mbufs (%s); give EAL more memory, or lower %s",
				   nb_mbufs, rte_strerror(rte_errno),
				   conf->nb_mbufs != 0 || port->nb_queues == 0 ?
					   "mbufs=" :
					   "queues=, rxd= or txd=");
	return 0;
}

/* Few drivers do not tell. */
static uint32_t
ring_size_of(const struct roce_port *port, uint16_t queue_id)
{
	struct rte_eth_txq_info queue;

	return rte_eth_tx_queue_info_get(port->id, queue_id, &queue) == 0 ? queue.nb_desc : 0;
}

int
roce_port_check_loan(struct roce_port *port, uint16_t queue_id)
{
	const uint32_t nb_mbufs = port->host->pool->size;
	uint32_t nb_kept = ring_size_of(port, queue_id);

	if (port->kind.is_virtual)
		return 0;
	for (uint64_t lent = __atomic_load_n(&port->polling, __ATOMIC_ACQUIRE); lent != 0;
	     lent &= lent - 1) {
		const uint16_t other = port->queues[rte_bsf64(lent)].id;

		nb_kept += other != queue_id ? ring_size_of(port, other) : 0;
	}
	if (nb_kept + mbufs_beside_rings(nb_mbufs) <= nb_mbufs)
		return 0;
	return ROCE_REFUSE(ENOBUFS, port->host->name,
			   "with queue %u, the lent rings would keep %u of the device's %u mbufs; "
			   "give it mbufs=%u",
			   queue_id, nb_kept, nb_mbufs, ample_mbufs(nb_kept));
}
