/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <ethdev_vdev.h>
#include <rte_ring.h>

#include "mock_driver.h"
#include "mock_hold.h"
#include "mock_port.h"

#define RING_SIZE 1024
#define DEFAULT_MAX_MTU 9000
#define FRAMING (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN)

const uint8_t mock_mac[6] = {0x02, 0x4d, 0x4f, 0x43, 0x4b, 0x01};

static struct mock_port *being_plugged;

static void
enter(struct mock_queue *queue, bool *inside)
{
	if (__atomic_exchange_n(inside, true, __ATOMIC_ACQUIRE) ||
	    !__atomic_load_n(&queue->port->started, __ATOMIC_RELAXED))
		__atomic_fetch_add(&queue->port->nb_misuses, 1, __ATOMIC_RELAXED);
}

static uint16_t
rx_burst(void *arg, struct rte_mbuf **frames, uint16_t room)
{
	struct mock_queue *queue = arg;
	uint16_t nb_frames;

	enter(queue, &queue->in_rx);
	nb_frames = rte_ring_dequeue_burst(queue->rx, (void **)frames, room, NULL);
	for (uint16_t i = 0; i < nb_frames; i++)
		frames[i]->port = queue->port->id;
	__atomic_store_n(&queue->in_rx, false, __ATOMIC_RELEASE);
	return nb_frames;
}

static uint16_t
tx_burst(void *arg, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct mock_queue *queue = arg;
	uint16_t limit = __atomic_load_n(&queue->port->tx_limit, __ATOMIC_RELAXED);

	enter(queue, &queue->in_tx);
	nb_frames = RTE_MIN(nb_frames, limit);
	nb_frames = RTE_MIN(nb_frames, (uint16_t)rte_ring_free_count(queue->tx));
	if (queue->port->conf.frees_late)
		mock_hold_keep(queue->hold, frames, nb_frames);
	nb_frames = rte_ring_enqueue_burst(queue->tx, (void **)frames, nb_frames, NULL);
	__atomic_store_n(&queue->in_tx, false, __ATOMIC_RELEASE);
	return nb_frames;
}

static int
step(const struct rte_eth_dev *dev, enum mock_step which)
{
	return mock_of(dev)->conf.fails_at == which ? -EIO : 0;
}

static int
get_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	info->max_rx_queues = MOCK_MAX_QUEUES;
	info->max_tx_queues = MOCK_MAX_QUEUES;
	info->max_mac_addrs = 1;
	info->max_mtu = mock_of(dev)->conf.max_mtu;
	info->max_rx_pktlen = info->max_mtu + FRAMING;
	return 0;
}

static int
configure(struct rte_eth_dev *dev)
{
	return step(dev, MOCK_CONFIGURE);
}

static int
set_up_rx(struct rte_eth_dev *dev, uint16_t queue, uint16_t nb_descriptors __rte_unused,
	  unsigned int socket_id __rte_unused, const struct rte_eth_rxconf *conf __rte_unused,
	  struct rte_mempool *pool)
{
	mock_of(dev)->pool = pool;
	dev->data->rx_queues[queue] = &mock_of(dev)->queues[queue];
	return step(dev, MOCK_RX_SETUP);
}

static int
set_up_tx(struct rte_eth_dev *dev, uint16_t queue, uint16_t nb_descriptors __rte_unused,
	  unsigned int socket_id __rte_unused, const struct rte_eth_txconf *conf __rte_unused)
{
	dev->data->tx_queues[queue] = &mock_of(dev)->queues[queue];
	return step(dev, MOCK_TX_SETUP);
}

/* An eventfd for each queue, as VFIO gives a NIC. */
static int
install_interrupts(struct rte_eth_dev *dev)
{
	struct rte_intr_handle *handle = dev->intr_handle;
	uint16_t nb_queues = dev->data->nb_rx_queues;

	if (handle == NULL || mock_of(dev)->conf.starts_only_without_interrupts)
		return -ENOTSUP;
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
		set_queue_states(dev, RTE_ETH_QUEUE_STATE_STARTED);
	return ret;
}

static int
stop(struct rte_eth_dev *dev)
{
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STOPPED);
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++)
		mock_hold_release(mock_of(dev)->queues[i].hold);
	if (dev->intr_handle != NULL) {
		rte_intr_free_epoll_fd(dev->intr_handle);
		rte_intr_vec_list_free(dev->intr_handle);
	}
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
	return arm(dev, queue, true);
}

static int
disable_interrupt(struct rte_eth_dev *dev, uint16_t queue)
{
	return arm(dev, queue, false);
}

static int
update_link(struct rte_eth_dev *dev, int wait __rte_unused)
{
	bool down = __atomic_load_n(&mock_of(dev)->conf.link_down, __ATOMIC_RELAXED);
	const struct rte_eth_link link = {.link_status = !down};

	return rte_eth_linkstatus_set(dev, &link);
}

static int
set_mtu(struct rte_eth_dev *dev __rte_unused, uint16_t mtu __rte_unused)
{
	return 0;
}

static int
enable_promiscuous(struct rte_eth_dev *dev)
{
	mock_of(dev)->promiscuous = true;
	return 0;
}

static int
disable_promiscuous(struct rte_eth_dev *dev)
{
	mock_of(dev)->promiscuous = false;
	return 0;
}

static int
enable_all_multicast(struct rte_eth_dev *dev)
{
	mock_of(dev)->all_multicast = true;
	return 0;
}

static int
disable_all_multicast(struct rte_eth_dev *dev)
{
	mock_of(dev)->all_multicast = false;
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

static int
probe(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_vdev_allocate(vdev, sizeof(being_plugged));

	if (dev == NULL)
		return -ENOMEM;
	dev->data->mac_addrs = rte_malloc(NULL, sizeof(mock_mac), 0);
	if (dev->data->mac_addrs == NULL) {
		rte_eth_dev_release_port(dev);
		return -ENOMEM;
	}
	memcpy(dev->data->mac_addrs, mock_mac, sizeof(mock_mac));
	*(struct mock_port **)dev->data->dev_private = being_plugged;
	if (being_plugged->conf.rx_interrupts)
		dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = rx_burst;
	dev->tx_pkt_burst = tx_burst;
	being_plugged->dev = dev;
	being_plugged->id = dev->data->port_id;
	update_link(dev, 0);
	rte_eth_dev_probing_finish(dev);
	return 0;
}

/* As most drivers do, it closes and releases the port whether or not that was stopped. */
static int
remove_port(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));

	if (dev == NULL)
		return 0;
	close_port(dev);
	return rte_eth_dev_release_port(dev);
}

static struct rte_vdev_driver driver = {.probe = probe, .remove = remove_port};

RTE_PMD_REGISTER_VDEV(net_mock, driver);

static struct rte_ring *
create_ring(const char *direction, unsigned int queue)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "mock_%s%u", direction, queue);
	return rte_ring_create(name, RING_SIZE, SOCKET_ID_ANY, RING_F_EXACT_SZ);
}

int
mock_port_create(struct mock_port *port, const struct mock_conf *conf)
{
	int ret = 0;

	*port = (struct mock_port){.conf = *conf, .tx_limit = UINT16_MAX};
	if (conf->max_mtu == 0)
		port->conf.max_mtu = DEFAULT_MAX_MTU;
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++) {
		struct mock_queue *queue = &port->queues[i];

		queue->port = port;
		queue->rx = create_ring("rx", i);
		queue->tx = create_ring("tx", i);
		queue->interrupt_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		queue->hold = calloc(1, sizeof(*queue->hold));
		if (queue->rx == NULL || queue->tx == NULL || queue->hold == NULL ||
		    queue->interrupt_fd < 0)
			ret = -ENOMEM;
	}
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
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++) {
		rte_ring_free(port->queues[i].rx);
		rte_ring_free(port->queues[i].tx);
		free(port->queues[i].hold);
		close(port->queues[i].interrupt_fd);
	}
}

void
mock_port_notify(struct mock_port *port, uint16_t queue)
{
	if (!__atomic_exchange_n(&port->queues[queue].armed, false, __ATOMIC_SEQ_CST))
		return;
	__atomic_fetch_add(&port->queues[queue].nb_interrupts, 1, __ATOMIC_RELAXED);
	eventfd_write(port->queues[queue].interrupt_fd, 1);
}

void
mock_port_set_link(struct mock_port *port, bool up)
{
	__atomic_store_n(&port->conf.link_down, !up, __ATOMIC_RELAXED);
}
