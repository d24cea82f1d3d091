/* SPDX-License-Identifier: BSD-3-Clause */

/* Setting up, starting and stopping queues. */

#include <rte_errno.h>

#include "net_rdma.h"

#define MAX_TX_SEGS 16U
#define TX_CHECKSUMS \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM)

static int
set_up(struct net_rdma_port *port, struct net_rdma_queue *queue, uint16_t depth,
       unsigned int socket_id, bool deferred, void **handle)
{
	const struct rte_rdma_worker_conf conf = {
		.flags = RTE_RDMA_WORKER_F_INTERMITTENT | RTE_RDMA_WORKER_F_SOCKET,
		.socket_id = (int32_t)socket_id,
		.max_conns = 1,
	};

	if (port->dev_id < 0)
		return NET_RDMA_REFUSE(ENODEV, port->data->name, "its RDMA device is closed");
	queue->worker = rte_rdma_worker_create(port->dev_id, &conf);
	if (queue->worker == NULL)
		return -rte_errno;
	queue->depth = depth;
	queue->deferred = deferred;
	*handle = queue;
	return 0;
}

int
net_rdma_rx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket_id,
		  const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	port->rx[id].pool = pool;
	return set_up(port, &port->rx[id], depth, socket_id, conf->rx_deferred_start != 0,
		      &dev->data->rx_queues[id]);
}

int
net_rdma_tx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket_id,
		  const struct rte_eth_txconf *conf)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	return set_up(port, &port->tx[id], depth, socket_id, conf->tx_deferred_start != 0,
		      &dev->data->tx_queues[id]);
}

static void
release(struct net_rdma_queue *queue)
{
	if (queue->worker != NULL)
		rte_rdma_worker_destroy(queue->worker);
	queue->worker = NULL;
}

void
net_rdma_rx_release(struct rte_eth_dev *dev, uint16_t id)
{
	release(&net_rdma_port_of(dev)->rx[id]);
}

void
net_rdma_tx_release(struct rte_eth_dev *dev, uint16_t id)
{
	release(&net_rdma_port_of(dev)->tx[id]);
}

static void
set_started(struct net_rdma_queue *queue, uint8_t *state, bool started)
{
	/* Orders the queue's set-up before its use by a thread that is polling it already. */
	__atomic_store_n(&queue->started, started, __ATOMIC_RELEASE);
	*state = started ? RTE_ETH_QUEUE_STATE_STARTED : RTE_ETH_QUEUE_STATE_STOPPED;
}

/* A stopped queue keeps its WQ, since tables and rules name it. What gets there is thrown away. */
static int
switch_rx(struct rte_eth_dev *dev, uint16_t id, bool started)
{
	struct net_rdma_queue *queue = &net_rdma_port_of(dev)->rx[id];
	int ret = queue->wq != NULL ? net_rdma_rx_discard(queue) : -ENODEV;

	if (ret == 0)
		set_started(queue, &dev->data->rx_queue_state[id], started);
	return ret;
}

int
net_rdma_rx_start(struct rte_eth_dev *dev, uint16_t id)
{
	return switch_rx(dev, id, true);
}

int
net_rdma_rx_stop(struct rte_eth_dev *dev, uint16_t id)
{
	return switch_rx(dev, id, false);
}

uint16_t
net_rdma_max_tx_segs(const struct net_rdma_port *port)
{
	return (uint16_t)RTE_MIN(port->info.max_sges, MAX_TX_SEGS);
}

int
net_rdma_tx_start(struct rte_eth_dev *dev, uint16_t id)
{
	const uint64_t offloads = dev->data->dev_conf.txmode.offloads;
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct net_rdma_queue *queue = &port->tx[id];
	const struct rte_rdma_raw_qp_conf conf = {
		.depth = queue->depth,
		.max_segs = (offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0 ?
				    net_rdma_max_tx_segs(port) :
				    1,
		.flags = (offloads & TX_CHECKSUMS) != 0 ? RTE_RDMA_RAW_QP_F_CHECKSUM : 0,
	};

	if (queue->worker == NULL)
		return -ENODEV;
	queue->qp = rte_rdma_raw_qp_create(queue->worker, &conf);
	if (queue->qp == NULL)
		return -rte_errno;
	set_started(queue, &dev->data->tx_queue_state[id], true);
	return 0;
}

int
net_rdma_tx_stop(struct rte_eth_dev *dev, uint16_t id)
{
	struct net_rdma_queue *queue = &net_rdma_port_of(dev)->tx[id];
	struct rte_rdma_raw_qp *qp = queue->qp;

	set_started(queue, &dev->data->tx_queue_state[id], false);
	net_rdma_stats_keep(queue);
	queue->qp = NULL;
	return qp != NULL ? rte_rdma_raw_qp_destroy(qp) : 0;
}

static uint32_t
segments_for(const struct net_rdma_queue *queue, uint16_t mtu)
{
	const uint32_t room = rte_pktmbuf_data_room_size(queue->pool) - RTE_PKTMBUF_HEADROOM;

	return (mtu + NET_RDMA_OVERHEAD + room - 1) / room;
}

static void
limit_frames(const struct net_rdma_port *port, struct net_rdma_queue *queue, uint16_t mtu)
{
	__atomic_store_n(&queue->longest_frame,
			 mtu < port->info.link_mtu ? mtu + NET_RDMA_OVERHEAD : 0, __ATOMIC_RELAXED);
}

int
net_rdma_mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	for (uint16_t id = 0; port->running && id < dev->data->nb_rx_queues; id++)
		if (segments_for(&port->rx[id], mtu) > port->rx[id].max_segs)
			return NET_RDMA_REFUSE(
				EBUSY, dev->data->name,
				"stop it first: an MTU of %u takes more mbufs a frame", mtu);
	for (uint16_t id = 0; id < dev->data->nb_rx_queues; id++)
		limit_frames(port, &port->rx[id], mtu);
	return 0;
}

static int
open_wq(struct rte_eth_dev *dev, uint16_t id)
{
	const uint64_t offloads = dev->data->dev_conf.rxmode.offloads;
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct net_rdma_queue *queue = &port->rx[id];
	const struct rte_rdma_wq_conf conf = {
		.pool = queue->pool,
		.depth = queue->depth,
		.max_segs = segments_for(queue, dev->data->mtu),
		.flags = ((offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0 ? RTE_RDMA_WQ_F_HASH : 0) |
			 ((offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0 ? RTE_RDMA_WQ_F_CHECKSUM :
									  0),
		.port_id = dev->data->port_id,
	};

	if (conf.max_segs > 1 && (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) == 0)
		return NET_RDMA_REFUSE(EINVAL, dev->data->name,
				       "an MTU of %u needs the scatter offload, or larger mbufs on "
				       "receive queue %u",
				       dev->data->mtu, id);
	queue->wq = rte_rdma_wq_create(queue->worker, &conf);
	if (queue->wq == NULL)
		return -rte_errno;
	queue->max_segs = conf.max_segs;
	dev->data->scattered_rx |= conf.max_segs > 1;
	limit_frames(port, queue, dev->data->mtu);
	set_started(queue, &dev->data->rx_queue_state[id], !queue->deferred);
	return 0;
}

static int
check_set_up(const struct rte_eth_dev *dev, const struct net_rdma_queue *queues, uint16_t count,
	     const char *kind)
{
	for (uint16_t id = 0; id < count; id++)
		if (queues[id].worker == NULL)
			return NET_RDMA_REFUSE(EINVAL, dev->data->name, "%s queue %u is not set up",
					       kind, id);
	return 0;
}

/* After a failure, net_rdma_queues_stop() undoes what was done. */
int
net_rdma_queues_start(struct rte_eth_dev *dev)
{
	const struct net_rdma_port *port = net_rdma_port_of(dev);
	int ret = check_set_up(dev, port->rx, dev->data->nb_rx_queues, "receive");

	if (ret == 0)
		ret = check_set_up(dev, port->tx, dev->data->nb_tx_queues, "transmit");
	dev->data->scattered_rx = 0;
	for (uint16_t id = 0; ret == 0 && id < dev->data->nb_rx_queues; id++)
		ret = open_wq(dev, id);
	for (uint16_t id = 0; ret == 0 && id < dev->data->nb_tx_queues; id++)
		if (!port->tx[id].deferred)
			ret = net_rdma_tx_start(dev, id);
	return ret;
}

void
net_rdma_queues_stop(struct rte_eth_dev *dev)
{
	for (uint16_t id = 0; id < dev->data->nb_rx_queues; id++) {
		struct net_rdma_queue *queue = &net_rdma_port_of(dev)->rx[id];

		set_started(queue, &dev->data->rx_queue_state[id], false);
		net_rdma_stats_keep(queue);
		if (queue->wq != NULL)
			rte_rdma_wq_destroy(queue->wq);
		queue->wq = NULL;
	}
	for (uint16_t id = 0; id < dev->data->nb_tx_queues; id++)
		net_rdma_tx_stop(dev, id);
}

void
net_rdma_rx_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info)
{
	const struct net_rdma_queue *queue = &net_rdma_port_of(dev)->rx[id];

	info->mp = queue->pool;
	info->nb_desc = queue->depth;
	info->scattered_rx = dev->data->scattered_rx;
	info->conf.rx_drop_en = 1;
	info->conf.rx_deferred_start = queue->deferred;
	info->conf.offloads = dev->data->dev_conf.rxmode.offloads;
}

void
net_rdma_tx_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info)
{
	const struct net_rdma_queue *queue = &net_rdma_port_of(dev)->tx[id];

	info->nb_desc = queue->depth;
	info->conf.tx_deferred_start = queue->deferred;
	info->conf.offloads = dev->data->dev_conf.txmode.offloads;
}
