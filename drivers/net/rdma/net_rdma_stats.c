/* SPDX-License-Identifier: BSD-3-Clause */

/* Counters. They last across stops and changes of configuration. */

#include <stdio.h>
#include <string.h>

#include "net_rdma.h"

#define NIC_MISSED "nic_out_of_buffer"
#define MAX_DEVICE_XSTATS 256

static const struct {
	const char *name;
	size_t offset;
} COUNTERS[] = {
	{"packets", offsetof(struct rte_rdma_raw_stats, packets)},
	{"bytes", offsetof(struct rte_rdma_raw_stats, bytes)},
	{"errors", offsetof(struct rte_rdma_raw_stats, errors)},
	{"no_mbuf", offsetof(struct rte_rdma_raw_stats, no_mbuf)},
	{"missed", offsetof(struct rte_rdma_raw_stats, missed)}, /* Last: only for receiving. */
};

#define NB_RX_COUNTERS RTE_DIM(COUNTERS)
#define NB_TX_COUNTERS (RTE_DIM(COUNTERS) - 1)

static uint64_t *
counter_of(struct rte_rdma_raw_stats *stats, size_t index)
{
	return RTE_PTR_ADD(stats, COUNTERS[index].offset);
}

static void
add(struct rte_rdma_raw_stats *sum, struct rte_rdma_raw_stats *more)
{
	for (size_t i = 0; i < RTE_DIM(COUNTERS); i++)
		*counter_of(sum, i) += __atomic_load_n(counter_of(more, i), __ATOMIC_RELAXED);
}

static struct rte_rdma_raw_stats
read_live(const struct net_rdma_queue *queue)
{
	struct rte_rdma_raw_stats live = {0};

	if (queue->wq != NULL)
		rte_rdma_wq_stats_get(queue->wq, &live);
	else if (queue->qp != NULL)
		rte_rdma_raw_qp_stats_get(queue->qp, &live);
	return live;
}

static struct rte_rdma_raw_stats
read_total(struct net_rdma_queue *queue)
{
	struct rte_rdma_raw_stats total = queue->offset;
	struct rte_rdma_raw_stats live;

	/* Corrections first: each takes back a frame that the WQ has counted before. */
	add(&total, &queue->corrections);
	live = read_live(queue);
	add(&total, &live);
	return total;
}

void
net_rdma_stats_keep(struct net_rdma_queue *queue)
{
	struct rte_rdma_raw_stats live = read_live(queue);

	add(&queue->offset, &live);
}

void
net_rdma_nic_missed_find(struct net_rdma_port *port)
{
	struct rte_rdma_xstat xstats[MAX_DEVICE_XSTATS];
	const int count = rte_rdma_xstats_get(port->dev_id, xstats, RTE_DIM(xstats));

	port->nic_missed.xstat = -1;
	for (int i = 0; i < RTE_MIN(count, MAX_DEVICE_XSTATS); i++)
		if (strcmp(xstats[i].name, NIC_MISSED) == 0)
			port->nic_missed.xstat = i;
}

void
net_rdma_nic_missed_update(struct net_rdma_port *port)
{
	const int index = port->nic_missed.xstat;
	const uint64_t last = port->nic_missed.last_read;
	struct rte_rdma_xstat xstats[MAX_DEVICE_XSTATS];
	uint64_t value;

	if (index < 0 || port->dev_id < 0 ||
	    rte_rdma_xstats_get(port->dev_id, xstats, (unsigned int)index + 1) <= index)
		return;
	value = xstats[index].value;
	/* It starts again when the device's counters are reset. */
	if (port->running)
		port->nic_missed.total += value >= last ? value - last : value;
	port->nic_missed.last_read = value;
}

int
net_rdma_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	net_rdma_nic_missed_update(port);
	stats->imissed = port->nic_missed.total;
	for (unsigned int id = 0; id < NET_RDMA_MAX_QUEUES; id++) {
		const struct rte_rdma_raw_stats rx = read_total(&port->rx[id]);
		const struct rte_rdma_raw_stats tx = read_total(&port->tx[id]);

		stats->ipackets += rx.packets;
		stats->ibytes += rx.bytes;
		stats->imissed += rx.missed;
		stats->ierrors += rx.errors;
		stats->rx_nombuf += rx.no_mbuf;
		stats->opackets += tx.packets;
		stats->obytes += tx.bytes;
		stats->oerrors += tx.errors;
		if (id >= RTE_ETHDEV_QUEUE_STAT_CNTRS)
			continue;
		stats->q_ipackets[id] = rx.packets;
		stats->q_ibytes[id] = rx.bytes;
		stats->q_errors[id] = rx.missed + rx.errors;
		stats->q_opackets[id] = tx.packets;
		stats->q_obytes[id] = tx.bytes;
	}
	return 0;
}

static void
reset(struct net_rdma_queue *queue)
{
	struct rte_rdma_raw_stats total = read_total(queue);

	for (size_t i = 0; i < RTE_DIM(COUNTERS); i++)
		*counter_of(&queue->offset, i) -= *counter_of(&total, i);
}

int
net_rdma_stats_reset(struct rte_eth_dev *dev)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	net_rdma_nic_missed_update(port);
	port->nic_missed.total = 0;
	for (unsigned int id = 0; id < NET_RDMA_MAX_QUEUES; id++) {
		reset(&port->rx[id]);
		reset(&port->tx[id]);
	}
	return 0;
}

/* Which counter of which queue has that place among the extended statistics. */
struct xstat {
	bool is_rx;
	unsigned int queue;
	unsigned int counter;
};

static struct xstat
xstat_at(const struct rte_eth_dev *dev, unsigned int index)
{
	const unsigned int nb_rx = dev->data->nb_rx_queues * NB_RX_COUNTERS;

	if (index < nb_rx)
		return (struct xstat){true, index / NB_RX_COUNTERS, index % NB_RX_COUNTERS};
	index -= nb_rx;
	return (struct xstat){false, index / NB_TX_COUNTERS, index % NB_TX_COUNTERS};
}

static unsigned int
count_xstats(const struct rte_eth_dev *dev)
{
	return dev->data->nb_rx_queues * NB_RX_COUNTERS + dev->data->nb_tx_queues * NB_TX_COUNTERS;
}

int
net_rdma_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int room)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	const unsigned int count = count_xstats(dev);

	for (unsigned int i = 0; xstats != NULL && room >= count && i < count; i++) {
		const struct xstat xstat = xstat_at(dev, i);
		struct rte_rdma_raw_stats total =
			read_total(&(xstat.is_rx ? port->rx : port->tx)[xstat.queue]);

		xstats[i] = (struct rte_eth_xstat){i, *counter_of(&total, xstat.counter)};
	}
	return (int)count;
}

int
net_rdma_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			  unsigned int room)
{
	const unsigned int count = count_xstats(dev);

	for (unsigned int i = 0; names != NULL && room >= count && i < count; i++) {
		const struct xstat xstat = xstat_at(dev, i);

		snprintf(names[i].name, sizeof(names[i].name), "%s_q%u_%s",
			 xstat.is_rx ? "rx" : "tx", xstat.queue, COUNTERS[xstat.counter].name);
	}
	return (int)count;
}
