/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <ethdev_vdev.h>
#include <rte_cycles.h>
#include <rte_ring.h>
#include <rte_string_fns.h>

#include "mock_driver.h"
#include "mock_hold.h"
#include "mock_port.h"

#define RING_SIZE 1024
#define NB_MACS 2
#define DEFAULT_MAX_MTU 9000
#define FRAMING (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN)

const uint8_t mock_mac[6] = {0x02, 0x4d, 0x4f, 0x43, 0x4b, 0x01};

static struct mock_port *being_plugged;

static int
step(const struct rte_eth_dev *dev, enum mock_step which)
{
	return mock_of(dev)->conf.fails_at == which ? -EIO : 0;
}

static int
get_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct mock_conf *conf = &mock_of(dev)->conf;

	info->max_rx_queues = MOCK_MAX_QUEUES;
	info->max_tx_queues = MOCK_MAX_QUEUES;
	info->max_mac_addrs = NB_MACS;
	info->max_mtu = conf->max_mtu;
	info->max_rx_pktlen = info->max_mtu + FRAMING - (conf->omits_crc ? RTE_ETHER_CRC_LEN : 0);
	info->speed_capa =
		conf->top_mbps != 0 ?
			RTE_ETH_LINK_SPEED_1G |
				rte_eth_speed_bitflag(conf->top_mbps, RTE_ETH_LINK_FULL_DUPLEX) :
			0;
	info->rx_desc_lim.nb_max = MOCK_LARGEST_HOLD;
	if (conf->forced_ring_size != 0)
		info->rx_desc_lim.nb_min = info->rx_desc_lim.nb_max = conf->forced_ring_size;
	info->tx_desc_lim = info->rx_desc_lim;
	return 0;
}

static int
configure(struct rte_eth_dev *dev)
{
	return step(dev, MOCK_CONFIGURE);
}

static int
set_up_rx(struct rte_eth_dev *dev, uint16_t queue, uint16_t nb_descriptors,
	  unsigned int socket_id __rte_unused, const struct rte_eth_rxconf *conf __rte_unused,
	  struct rte_mempool *pool)
{
	mock_of(dev)->pool = pool;
	mock_of(dev)->queues[queue].nb_rx_descriptors = nb_descriptors;
	dev->data->rx_queues[queue] = &mock_of(dev)->queues[queue];
	return step(dev, MOCK_RX_SETUP);
}

static int
set_up_tx(struct rte_eth_dev *dev, uint16_t queue, uint16_t nb_descriptors,
	  unsigned int socket_id __rte_unused, const struct rte_eth_txconf *conf __rte_unused)
{
	mock_of(dev)->queues[queue].nb_tx_descriptors = nb_descriptors;
	mock_of(dev)->queues[queue].hold->size = nb_descriptors;
	dev->data->tx_queues[queue] = &mock_of(dev)->queues[queue];
	return step(dev, MOCK_TX_SETUP);
}

static void
get_rx_info(struct rte_eth_dev *dev, uint16_t queue, struct rte_eth_rxq_info *info)
{
	info->nb_desc = mock_of(dev)->queues[queue].nb_rx_descriptors;
}

static void
get_tx_info(struct rte_eth_dev *dev, uint16_t queue, struct rte_eth_txq_info *info)
{
	info->nb_desc = mock_of(dev)->queues[queue].nb_tx_descriptors;
}

/* An eventfd for each queue, as VFIO gives a NIC. */
static int
install_interrupts(struct rte_eth_dev *dev)
{
	struct rte_intr_handle *handle = dev->intr_handle;
	uint16_t nb_queues = dev->data->nb_rx_queues;

	if (handle == NULL || mock_of(dev)->conf.starts_only_without_interrupts)
		return -ENOTSUP;
	if (mock_of(dev)->conf.has_one_vector)
		return 0;
	if (rte_intr_type_set(handle, RTE_INTR_HANDLE_VDEV) != 0 ||
	    rte_intr_efd_counter_size_set(handle, sizeof(eventfd_t)) != 0 ||
	    rte_intr_nb_efd_set(handle, nb_queues) != 0 ||
	    rte_intr_vec_list_alloc(handle, NULL, nb_queues) != 0)
		return -ENOMEM;
	for (int i = 0; i < nb_queues; i++) {
		if (rte_intr_vec_list_index_set(handle, i, RTE_INTR_VEC_RXTX_OFFSET + i) != 0 ||
		    rte_intr_efds_index_set(handle, i, mock_of(dev)->queues[i].interrupt_fd) != 0)
			return -EINVAL;
	}
	return 0;
}

static void
set_queue_states(struct rte_eth_dev *dev, uint8_t state)
{
	memset(dev->data->rx_queue_state, state, dev->data->nb_rx_queues);
	memset(dev->data->tx_queue_state, state, dev->data->nb_tx_queues);
	__atomic_store_n(&mock_of(dev)->started, state == RTE_ETH_QUEUE_STATE_STARTED,
			 __ATOMIC_RELAXED);
}

static int
start(struct rte_eth_dev *dev)
{
	int ret = step(dev, MOCK_START);

	if (ret == 0 && dev->data->dev_conf.intr_conf.rxq != 0)
		ret = install_interrupts(dev);
	if (ret == 0)
		ret = mock_rings_fill(mock_of(dev));
	if (ret != 0)
		return ret;
	__atomic_store_n(&mock_of(dev)->started_at_tsc, rte_get_tsc_cycles(), __ATOMIC_RELAXED);
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STARTED);
	return 0;
}

static int
stop(struct rte_eth_dev *dev)
{
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STOPPED);
	mock_rings_empty(mock_of(dev));
	if (dev->intr_handle != NULL) {
		rte_intr_free_epoll_fd(dev->intr_handle);
		rte_intr_vec_list_free(dev->intr_handle);
	}
	return 0;
}

/* It forgets all that it was told. */
static int
reset(struct rte_eth_dev *dev)
{
	struct mock_port *port = mock_of(dev);

	rte_delay_us_sleep(port->conf.reset_ms * 1000);
	if (__atomic_load_n(&port->nb_resets_to_refuse, __ATOMIC_RELAXED) != 0) {
		__atomic_fetch_sub(&port->nb_resets_to_refuse, 1, __ATOMIC_RELAXED);
		return -EAGAIN;
	}
	port->promiscuous = port->all_multicast = false;
	memset(port->addresses, 0, sizeof(port->addresses));
	memset(&dev->data->mac_addrs[1], 0, sizeof(*dev->data->mac_addrs));
	memset(port->rules, 0, sizeof(port->rules));
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++)
		port->queues[i].armed = false;
	port->nb_missed = 0;
	dev->data->dev_configured = 0;
	__atomic_store_n(&port->is_dead, false, __ATOMIC_RELAXED);
	__atomic_fetch_add(&port->nb_resets, 1, __ATOMIC_RELAXED);
	return 0;
}

static int
arm(struct rte_eth_dev *dev, uint16_t queue, bool armed)
{
	if (dev->data->dev_conf.intr_conf.rxq == 0)
		return -ENOTSUP;
	__atomic_store_n(&mock_of(dev)->queues[queue].armed, armed, __ATOMIC_SEQ_CST);
	return 0;
}

static int
enable_interrupt(struct rte_eth_dev *dev, uint16_t queue)
{
	struct mock_port *port = mock_of(dev);

	if (port->conf.writes_back_in_fours && dev->data->dev_conf.intr_conf.rxq != 0)
		__atomic_store_n(&port->queues[queue].writes_back_each, false, __ATOMIC_RELAXED);
	return arm(dev, queue, true);
}

static int
disable_interrupt(struct rte_eth_dev *dev, uint16_t queue)
{
	__atomic_store_n(&mock_of(dev)->queues[queue].writes_back_each, true, __ATOMIC_RELAXED);
	return arm(dev, queue, false);
}

static int
update_link(struct rte_eth_dev *dev, int wait __rte_unused)
{
	const struct rte_eth_link link = {.link_status = mock_link_is_up(mock_of(dev))};

	return rte_eth_linkstatus_set(dev, &link);
}

static int
set_mtu(struct rte_eth_dev *dev __rte_unused, uint16_t mtu __rte_unused)
{
	return 0;
}

static int
set_mode(const struct rte_eth_dev *dev, bool *mode, bool on)
{
	if (mock_of(dev)->conf.lacks_modes)
		return -ENOTSUP;
	*mode = on;
	return 0;
}

static int
enable_promiscuous(struct rte_eth_dev *dev)
{
	return set_mode(dev, &mock_of(dev)->promiscuous, true);
}

static int
disable_promiscuous(struct rte_eth_dev *dev)
{
	return set_mode(dev, &mock_of(dev)->promiscuous, false);
}

static int
enable_all_multicast(struct rte_eth_dev *dev)
{
	return set_mode(dev, &mock_of(dev)->all_multicast, true);
}

static int
disable_all_multicast(struct rte_eth_dev *dev)
{
	return set_mode(dev, &mock_of(dev)->all_multicast, false);
}

static int
add_mac(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
	uint32_t pool __rte_unused)
{
	if (index == 0)
		return 0;
	if (!mock_of(dev)->conf.has_address_lists)
		return -ENOTSUP;
	memcpy(mock_of(dev)->addresses[0], mac, sizeof(*mac));
	return 0;
}

static void
remove_mac(struct rte_eth_dev *dev, uint32_t index __rte_unused)
{
	memset(mock_of(dev)->addresses[0], 0, RTE_ETHER_ADDR_LEN);
}

static int
set_groups(struct rte_eth_dev *dev, struct rte_ether_addr *groups, uint32_t nb_groups)
{
	struct mock_port *port = mock_of(dev);

	if (!port->conf.has_address_lists || nb_groups >= MOCK_MAX_ADDRESSES)
		return -ENOTSUP;
	for (uint32_t i = 1; i < MOCK_MAX_ADDRESSES; i++)
		memcpy(port->addresses[i],
		       i <= nb_groups ? &groups[i - 1] : &(struct rte_ether_addr){0},
		       RTE_ETHER_ADDR_LEN);
	return 0;
}

static int
get_stats(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	stats->imissed = __atomic_load_n(&mock_of(dev)->nb_missed, __ATOMIC_RELAXED);
	stats->ierrors = __atomic_load_n(&mock_of(dev)->nb_errors, __ATOMIC_RELAXED);
	return 0;
}

static int
get_flow_ops(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops)
{
	*ops = &mock_flow_ops;
	return 0;
}

static int
close_port(struct rte_eth_dev *dev)
{
	stop(dev);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
	memset(mock_of(dev)->rules, 0, sizeof(mock_of(dev)->rules));
	mock_of(dev)->dev = NULL;
	return 0;
}

static const struct eth_dev_ops ops = {
	.dev_infos_get = get_info,
	.dev_configure = configure,
	.rx_queue_setup = set_up_rx,
	.tx_queue_setup = set_up_tx,
	.dev_start = start,
	.dev_stop = stop,
	.dev_reset = reset,
	.rxq_info_get = get_rx_info,
	.txq_info_get = get_tx_info,
	.stats_get = get_stats,
	.mac_addr_add = add_mac,
	.mac_addr_remove = remove_mac,
	.set_mc_addr_list = set_groups,
	.dev_close = close_port,
	.rx_queue_intr_enable = enable_interrupt,
	.rx_queue_intr_disable = disable_interrupt,
	.link_update = update_link,
	.mtu_set = set_mtu,
	.promiscuous_enable = enable_promiscuous,
	.promiscuous_disable = disable_promiscuous,
	.allmulticast_enable = enable_all_multicast,
	.allmulticast_disable = disable_all_multicast,
	.flow_ops_get = get_flow_ops,
};

int
mock_port_probe(struct mock_port *port, struct rte_vdev_device *vdev, uint8_t mac_offset)
{
	struct rte_eth_dev *dev = rte_eth_vdev_allocate(vdev, sizeof(void *));

	if (dev == NULL)
		return -ENOMEM;
	dev->data->mac_addrs = rte_calloc(NULL, NB_MACS, sizeof(mock_mac), 0);
	if (dev->data->mac_addrs == NULL) {
		rte_eth_dev_release_port(dev);
		return -ENOMEM;
	}
	memcpy(dev->data->mac_addrs, mock_mac, sizeof(mock_mac));
	dev->data->mac_addrs->addr_bytes[5] += mac_offset;
	if (port->conf.can_be_removed)
		dev->data->dev_flags |= RTE_ETH_DEV_INTR_RMV;
	*(struct mock_port **)dev->data->dev_private = port;
	if (port->conf.rx_interrupts)
		dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	if (port->conf.name != NULL)
		rte_strlcpy(dev->data->name, port->conf.name, sizeof(dev->data->name));
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = mock_rx_burst;
	dev->tx_pkt_burst = mock_tx_burst;
	port->dev = dev;
	port->id = dev->data->port_id;
	update_link(dev, 0);
	rte_eth_dev_probing_finish(dev);
	return 0;
}

static int
probe(struct rte_vdev_device *vdev)
{
	return being_plugged != NULL ? mock_port_probe(being_plugged, vdev, 0) : -EINVAL;
}

/* As most drivers do, it closes and releases the port whether or not that was stopped. */
int
mock_port_remove(struct rte_vdev_device *vdev)
{
	const uint16_t id = rte_eth_find_next_of(0, &vdev->device);

	if (id == RTE_MAX_ETHPORTS)
		return 0;
	close_port(&rte_eth_devices[id]);
	return rte_eth_dev_release_port(&rte_eth_devices[id]);
}

static struct rte_vdev_driver driver = {.probe = probe, .remove = mock_port_remove};

RTE_PMD_REGISTER_VDEV(net_mock, driver);

static struct rte_ring *
create_ring(void)
{
	static unsigned int nb_made;
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "mock%u", nb_made++);
	return rte_ring_create(name, RING_SIZE, SOCKET_ID_ANY, RING_F_EXACT_SZ);
}

int
mock_port_init(struct mock_port *port, const struct mock_conf *conf)
{
	int ret = 0;

	*port = (struct mock_port){.conf = *conf, .tx_limit = UINT16_MAX};
	if (conf->max_mtu == 0)
		port->conf.max_mtu = DEFAULT_MAX_MTU;
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++) {
		struct mock_queue *queue = &port->queues[i];

		queue->port = port;
		queue->rx = create_ring();
		queue->tx = create_ring();
		queue->interrupt_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		queue->hold = calloc(1, sizeof(*queue->hold));
		if (queue->rx == NULL || queue->tx == NULL || queue->hold == NULL ||
		    queue->interrupt_fd < 0)
			ret = -ENOMEM;
	}
	return ret;
}

int
mock_port_create(struct mock_port *port, const struct mock_conf *conf)
{
	int ret = mock_port_init(port, conf);

	being_plugged = port;
	if (ret == 0)
		ret = rte_eal_hotplug_add("vdev", MOCK_NAME, "");
	being_plugged = NULL;
	if (ret != 0)
		mock_port_destroy(port);
	return ret;
}

void
mock_port_destroy(struct mock_port *port)
{
	if (port->dev != NULL)
		rte_eal_hotplug_remove("vdev", MOCK_NAME);
	mock_port_free(port);
}

void
mock_port_free(struct mock_port *port)
{
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++) {
		rte_ring_free(port->queues[i].rx);
		rte_ring_free(port->queues[i].tx);
		free(port->queues[i].hold);
		close(port->queues[i].interrupt_fd);
	}
}

void
mock_port_set_link(struct mock_port *port, bool up)
{
	__atomic_store_n(&port->conf.link_down, !up, __ATOMIC_RELAXED);
}

void
mock_port_raise(struct mock_port *port, int event)
{
	__atomic_store_n(&port->is_dead, event != RTE_ETH_EVENT_RECOVERY_SUCCESS, __ATOMIC_RELAXED);
	if (event != RTE_ETH_EVENT_INTR_RMV || port->dev->data->dev_conf.intr_conf.rmv != 0)
		rte_eth_dev_callback_process(port->dev, event, NULL);
}
