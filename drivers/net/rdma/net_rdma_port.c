/* SPDX-License-Identifier: BSD-3-Clause */

/* The port's life, from its configuration to its closing. */

#include <rte_version.h>

#include "net_rdma.h"

#define MIN_MBUF_ROOM 64
#define MAX_DEPTH 32768U
#define DEFAULT_DEPTH 512U

static int
describe(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct net_rdma_port *port = net_rdma_port_of(dev);
	const uint16_t max_depth =
		(uint16_t)RTE_MIN(rte_align32prevpow2(port->info.max_queue_depth), MAX_DEPTH);

	info->max_rx_queues = (uint16_t)RTE_MIN(port->info.max_workers / 2, NET_RDMA_MAX_QUEUES);
	info->max_tx_queues = info->max_rx_queues;
	info->max_mac_addrs = NET_RDMA_MAX_MACS;
	info->min_rx_bufsize = MIN_MBUF_ROOM;
	info->max_mtu = (uint16_t)port->info.link_mtu;
	info->max_rx_pktlen = port->info.link_mtu + NET_RDMA_OVERHEAD;
	info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH |
				RTE_ETH_RX_OFFLOAD_SCATTER;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |
				RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	info->reta_size = net_rdma_reta_size(port);
	info->hash_key_size = RTE_RDMA_RSS_KEY_SIZE;
	info->flow_type_rss_offloads = NET_RDMA_RSS_TYPES;
	info->rx_desc_lim.nb_min = 1;
	info->rx_desc_lim.nb_max = max_depth;
	info->tx_desc_lim = info->rx_desc_lim;
	info->tx_desc_lim.nb_seg_max = net_rdma_max_tx_segs(port);
	info->tx_desc_lim.nb_mtu_seg_max = net_rdma_max_tx_segs(port);
	info->default_rxconf.rx_drop_en = 1;
	info->default_rxportconf.ring_size = (uint16_t)RTE_MIN(DEFAULT_DEPTH, max_depth);
	info->default_txportconf.ring_size = info->default_rxportconf.ring_size;
	info->dev_capa = RTE_ETH_DEV_CAPA_FLOW_RULE_KEEP;
	return 0;
}

static const uint32_t PACKET_TYPES[] = {
	RTE_PTYPE_L2_ETHER,
	RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_L4_TCP,
	RTE_PTYPE_L4_UDP,
	RTE_PTYPE_L4_FRAG,
	RTE_PTYPE_UNKNOWN,
};

#if RTE_VERSION >= RTE_VERSION_NUM(24, 3, 0, 0)
static const uint32_t *
list_packet_types(struct rte_eth_dev *dev __rte_unused, size_t *count)
{
	*count = RTE_DIM(PACKET_TYPES) - 1;
	return PACKET_TYPES;
}
#else
static const uint32_t *
list_packet_types(struct rte_eth_dev *dev __rte_unused)
{
	return PACKET_TYPES;
}
#endif

static int
update_link(struct rte_eth_dev *dev, int wait __rte_unused)
{
	const struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_eth_link link = {.link_duplex = RTE_ETH_LINK_FULL_DUPLEX};
	struct rte_rdma_info info;

	if (port->running && rte_rdma_info_get(port->dev_id, &info) == 0 && info.link_up != 0) {
		link.link_status = RTE_ETH_LINK_UP;
		link.link_speed = RTE_ETH_SPEED_NUM_UNKNOWN;
	}
	return rte_eth_linkstatus_set(dev, &link);
}

static int
is_removed(struct rte_eth_dev *dev)
{
	return net_rdma_port_of(dev)->dev_id < 0;
}

static int
configure(struct rte_eth_dev *dev)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	struct net_rdma_port *port = net_rdma_port_of(dev);

	if (is_removed(dev))
		return NET_RDMA_REFUSE(ENODEV, dev->data->name, "its RDMA device is closed");
	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) != 0 ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE || conf->lpbk_mode != 0 ||
	    conf->intr_conf.rxq != 0)
		return NET_RDMA_REFUSE(ENOTSUP, dev->data->name,
				       "it has no DCB, VMDq, loopback or receive interrupts");
	if (!net_rdma_flows_fit(port))
		return NET_RDMA_REFUSE(EBUSY, dev->data->name,
				       "a flow rule names a receive queue beyond the %u wanted",
				       dev->data->nb_rx_queues);
	return net_rdma_rss_configure(port);
}

static int
stop(struct rte_eth_dev *dev)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);

	net_rdma_nic_missed_update(port);
	port->running = false;
	net_rdma_filters_set(port, &port->filters);
	net_rdma_flows_stop(port);
	net_rdma_rss_stop(&port->rss);
	net_rdma_queues_stop(dev);
	update_link(dev, 0);
	return 0;
}

static int
start(struct rte_eth_dev *dev)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	int ret;

	if (is_removed(dev))
		return NET_RDMA_REFUSE(ENODEV, dev->data->name, "its RDMA device is closed");
	net_rdma_nic_missed_update(port);
	port->running = true;
	ret = net_rdma_queues_start(dev);
	if (ret == 0 && dev->data->nb_rx_queues != 0 &&
	    (dev->data->dev_conf.rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0)
		ret = net_rdma_rss_start(port, &port->rss);
	if (ret == 0)
		ret = net_rdma_flows_start(port);
	if (ret == 0)
		ret = net_rdma_filters_set(port, &port->filters);
	if (ret != 0)
		stop(dev);
	return ret;
}

static void
leave_device(struct rte_eth_dev *dev)
{
	stop(dev);
	for (uint16_t id = 0; id < NET_RDMA_MAX_QUEUES; id++) {
		net_rdma_rx_release(dev, id);
		net_rdma_tx_release(dev, id);
	}
	net_rdma_port_of(dev)->dev_id = -1;
}

/* The port stays, as one whose NIC was pulled out does, until the application closes it. */
void
net_rdma_lose_device(int16_t dev_id __rte_unused, void *arg)
{
	struct rte_eth_dev *dev = arg;

	leave_device(dev);
	if (dev->data->dev_conf.intr_conf.rmv != 0)
		rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_RMV, NULL);
}

int
net_rdma_close(struct rte_eth_dev *dev)
{
	if (!is_removed(dev)) {
		rte_rdma_close_callback_unregister(net_rdma_port_of(dev)->dev_id,
						   net_rdma_lose_device, dev);
		leave_device(dev);
	}
	return net_rdma_flows_flush(dev, NULL);
}

const struct eth_dev_ops net_rdma_ops = {
	.dev_infos_get = describe,
	.dev_supported_ptypes_get = list_packet_types,
	.dev_configure = configure,
	.dev_start = start,
	.dev_stop = stop,
	.dev_close = net_rdma_close,
	.is_removed = is_removed,
	.link_update = update_link,
	.mtu_set = net_rdma_mtu_set,
	.rx_queue_setup = net_rdma_rx_setup,
	.rx_queue_release = net_rdma_rx_release,
	.rx_queue_start = net_rdma_rx_start,
	.rx_queue_stop = net_rdma_rx_stop,
	.rxq_info_get = net_rdma_rx_info,
	.tx_queue_setup = net_rdma_tx_setup,
	.tx_queue_release = net_rdma_tx_release,
	.tx_queue_start = net_rdma_tx_start,
	.tx_queue_stop = net_rdma_tx_stop,
	.txq_info_get = net_rdma_tx_info,
	.promiscuous_enable = net_rdma_promiscuous_enable,
	.promiscuous_disable = net_rdma_promiscuous_disable,
	.allmulticast_enable = net_rdma_allmulticast_enable,
	.allmulticast_disable = net_rdma_allmulticast_disable,
	.mac_addr_add = net_rdma_mac_add,
	.mac_addr_set = net_rdma_mac_set,
	.mac_addr_remove = net_rdma_mac_remove,
	.set_mc_addr_list = net_rdma_groups_set,
	.rss_hash_update = net_rdma_hash_update,
	.rss_hash_conf_get = net_rdma_hash_get,
	.reta_update = net_rdma_reta_update,
	.reta_query = net_rdma_reta_query,
	.flow_ops_get = net_rdma_flow_ops_get,
	.stats_get = net_rdma_stats_get,
	.stats_reset = net_rdma_stats_reset,
	.xstats_get = net_rdma_xstats_get,
	.xstats_get_names = net_rdma_xstats_get_names,
};
