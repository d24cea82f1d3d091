/* SPDX-License-Identifier: BSD-3-Clause */

/* Starts and stops a port, with receive interrupts where it has them. */

#include <sys/epoll.h>
#include <unistd.h>

#include <ethdev_driver.h>

#include "link/ethernet/port_parts.h"

static int
set_up_queues(struct roce_port *port)
{
	unsigned int socket_id = (unsigned int)port->host->socket_id;
	int ret = 0;

	for (uint16_t queue = 0; ret == 0 && queue < port->nb_queues; queue++) {
		ret = rte_eth_rx_queue_setup(port->id, queue, port->nb_rx_descriptors, socket_id,
					     NULL, port->host->pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, queue, port->nb_tx_descriptors,
						     socket_id, NULL);
	}
	return ret;
}

static int
start(struct roce_port *port, const struct rte_eth_dev_info *info, bool interrupts)
{
	struct rte_eth_conf setup = {
		.rxmode.mtu = port->kind.ignores_mtu ? RTE_ETHER_MTU : port->host->mtu,
		.intr_conf.rxq = interrupts,
		.intr_conf.rmv = (*info->dev_flags & RTE_ETH_DEV_INTR_RMV) != 0,
	};
	uint16_t old_mtu = (uint16_t)RTE_MIN(port->kind.interface_mtu, (uint32_t)UINT16_MAX);
	int ret;

	if (port->nb_queues > 1 && !port->kind.spreads_without_rss &&
	    (info->flow_type_rss_offloads & RTE_ETH_RSS_UDP) != 0) {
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

/* Asking a port that has none would have it, or ethdev, log errors. */
static bool
may_have_interrupts(const struct roce_port *port)
{
	const struct rte_eth_dev *dev = &rte_eth_devices[port->id];

	if (dev->intr_handle == NULL)
		return false;
	switch (rte_intr_type_get(dev->intr_handle)) {
	/* These have one vector, which the link needs. */
	case RTE_INTR_HANDLE_UIO:
	case RTE_INTR_HANDLE_UIO_INTX:
	case RTE_INTR_HANDLE_VFIO_LEGACY:
	case RTE_INTR_HANDLE_VFIO_MSI:
		return false;
	default:
		return port->kind.is_virtual || dev->dev_ops->rx_queue_intr_enable != NULL;
	}
}

/* A driver with too few vectors deals them round, and some leave every queue on the link's. */
static bool
has_a_vector_for_each_queue(const struct roce_port *port)
{
	const struct rte_intr_handle *handle = rte_eth_devices[port->id].intr_handle;

	if (rte_intr_nb_efd_get(handle) < port->nb_queues)
		return false;
	for (int queue = 0; queue < port->nb_queues; queue++) {
		if (rte_intr_vec_list_index_get(handle, queue) != RTE_INTR_VEC_RXTX_OFFSET + queue)
			return false;
	}
	return true;
}

/*
 * A descriptor for each queue, because a queue's owner changes. Failing that, stations poll. The
 * descriptors outlast a reset, as a station may be watching one.
 */
static void
open_interrupts(struct roce_port *port, bool is_first_start)
{
	const bool has_vectors = has_a_vector_for_each_queue(port);

	for (uint16_t queue = 0; queue < port->nb_queues; queue++) {
		int *fd = &port->queues[queue].interrupt_fd;

		if (has_vectors && is_first_start)
			*fd = epoll_create1(EPOLL_CLOEXEC);
		if (has_vectors && *fd >= 0 &&
		    rte_eth_dev_rx_intr_ctl_q(port->id, queue, *fd, RTE_INTR_EVENT_ADD, NULL) !=
			    0 &&
		    is_first_start) {
			close(*fd);
			*fd = -1;
		}
		/* Until this is said, iavf hands frames over only in fours. */
		(void)rte_eth_dev_rx_intr_disable(port->id, queue);
	}
}

int
roce_port_start(struct roce_port *port)
{
	/* After a reset, it is started as it was before. */
	bool interrupts =
		port->is_attached ? port->queues[0].interrupt_fd >= 0 : may_have_interrupts(port);
	struct rte_eth_dev_info info;
	int ret = rte_eth_dev_info_get(port->id, &info);

	if (ret != 0)
		return ret;
	ret = start(port, &info, interrupts);
	if (ret != 0 && ret != -EBUSY && interrupts && !port->is_attached) {
		interrupts = false;
		ret = start(port, &info, interrupts);
	}
	if (ret == 0 && interrupts)
		open_interrupts(port, !port->is_attached);
	return ret;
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

int
roce_port_stop(struct roce_port *port)
{
	struct rte_eth_dev *dev = &rte_eth_devices[port->id];

	if (!dev->data->dev_started)
		return 0;
	for (uint16_t queue = 0; port->kind.is_virtual && queue < port->nb_queues; queue++)
		drain(port, queue);
	if (port->queues[0].interrupt_fd >= 0)
		rte_intr_free_epoll_fd(dev->intr_handle);
	return rte_eth_dev_stop(port->id);
}
