/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef NET_RDMA_H
#define NET_RDMA_H

/*
 * An Ethernet port made of an RDMA device's raw queues. The port remembers every setting, and has
 * WQs, raw QPs, tables and rules only while it runs.
 */

#include <stdbool.h>
#include <sys/queue.h>

#include <ethdev_driver.h>
#include <rte_flow_driver.h>

#include <rte_rdmadev.h>

#define NET_RDMA_MAX_QUEUES 64U
#define NET_RDMA_MAX_RETA_SIZE 512U
#define NET_RDMA_MAX_MACS 32U
#define NET_RDMA_MAX_GROUPS 64U
#define NET_RDMA_MAX_FILTERS (NET_RDMA_MAX_MACS + NET_RDMA_MAX_GROUPS + 1)
/* What a frame may have beyond the MTU. */
#define NET_RDMA_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define NET_RDMA_RSS_TYPES (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

extern int net_rdma_logtype;

/* Log the cause, and give the negative errno. */
#define NET_RDMA_REFUSE(error, name, format, ...) \
	(rte_log(RTE_LOG_ERR, net_rdma_logtype, "%s: " format "\n", name, ##__VA_ARGS__), -(error))

/* A receive or a transmit queue. Each has a worker, so that each may have a thread. */
struct net_rdma_queue {
	struct rte_rdma_worker *worker; /* NULL unless it is set up. */
	struct rte_rdma_wq *wq;
	struct rte_rdma_raw_qp *qp;
	bool started;
	bool deferred;
	bool lags; /* The last receive burst was full. */
	uint16_t depth;
	uint32_t longest_frame; /* Longer ones are dropped here; 0 if the link brings none. */
	struct rte_mempool *pool;
	uint32_t max_segs;
	/* The queue's counters are those of its WQ or QP plus these two, modulo 2^64. */
	struct rte_rdma_raw_stats corrections; /* By the thread that polls it. */
	struct rte_rdma_raw_stats offset; /* By control calls. */
} __rte_cache_aligned;

/* A hash over some of the receive queues. */
struct net_rdma_rss {
	uint64_t types; /* RTE_ETH_RSS_* bits. */
	uint8_t key[RTE_RDMA_RSS_KEY_SIZE];
	uint16_t nb_entries;
	uint16_t entries[NET_RDMA_MAX_RETA_SIZE];
	struct rte_rdma_rss_table *table;
	struct rte_rdma_rss_qp *qp;
};

/* The frames that the port takes without rte_flow. */
struct net_rdma_filters {
	struct rte_ether_addr macs[NET_RDMA_MAX_MACS]; /* Zero where unused. */
	struct rte_ether_addr groups[NET_RDMA_MAX_GROUPS]; /* Likewise. */
	bool promiscuous;
	bool all_multicast;
	bool isolated;
	bool spread; /* By RSS; else all go to queue 0. */
};

struct net_rdma_rule {
	struct rte_rdma_flow_conf conf;
	struct rte_rdma_flow *flow;
};

struct net_rdma_port {
	struct net_rdma_queue rx[NET_RDMA_MAX_QUEUES];
	struct net_rdma_queue tx[NET_RDMA_MAX_QUEUES];
	struct rte_eth_dev_data *data;
	struct rte_rdma_info info; /* As at the probe. Its pointers die with the device. */
	int16_t dev_id; /* -1 once the device is closed. */
	bool running;
	uint32_t rule_flags; /* RTE_RDMA_FLOW_F_* bits. */
	/* A NIC counts the frames that found a queue full for all queues at once. */
	struct {
		int xstat; /* Its place among the device's, or -1. */
		uint64_t last_read;
		uint64_t total;
	} nic_missed;
	uint16_t nb_spread_queues; /* How many the RSS table was dealt round. */
	struct net_rdma_rss rss;
	struct net_rdma_filters filters;
	unsigned int nb_filter_rules;
	struct net_rdma_rule filter_rules[NET_RDMA_MAX_FILTERS];
	TAILQ_HEAD(, rte_flow) flows;
};

static inline struct net_rdma_port *
net_rdma_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static inline uint16_t
net_rdma_reta_size(const struct net_rdma_port *port)
{
	return (uint16_t)RTE_MIN(port->info.max_rss_table_size, NET_RDMA_MAX_RETA_SIZE);
}

/* net_rdma_port.c */
extern const struct eth_dev_ops net_rdma_ops;
/* An rte_rdma_close_callback_t for an rte_eth_dev. */
void net_rdma_lose_device(int16_t dev_id, void *arg);
int net_rdma_close(struct rte_eth_dev *dev);

/* net_rdma_number.c */
struct rte_vdev_device;
/*
 * Allocate a port, and then probe its RDMA device if that comes later on the command line. After a
 * failure too, the caller releases a port that @p dev was given.
 */
int net_rdma_number_take(struct rte_vdev_device *vdev, const char *rdma_name,
			 struct rte_eth_dev **dev);
/* Say what to change if the port is behind the one that its device has claimed. */
void net_rdma_number_explain(const struct rte_eth_dev_data *data, const char *rdma_name);

/* net_rdma_burst.c */
uint16_t net_rdma_rx_burst(void *arg, struct rte_mbuf **frames, uint16_t room);
uint16_t net_rdma_tx_burst(void *arg, struct rte_mbuf **frames, uint16_t nb_frames);
/* Free the frames that wait in a receive queue, and count them as missed. */
int net_rdma_rx_discard(struct net_rdma_queue *queue);

/* net_rdma_queue.c */
int net_rdma_rx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket_id,
		      const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
int net_rdma_tx_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t depth, unsigned int socket_id,
		      const struct rte_eth_txconf *conf);
void net_rdma_rx_release(struct rte_eth_dev *dev, uint16_t id);
void net_rdma_tx_release(struct rte_eth_dev *dev, uint16_t id);
int net_rdma_rx_start(struct rte_eth_dev *dev, uint16_t id);
int net_rdma_rx_stop(struct rte_eth_dev *dev, uint16_t id);
int net_rdma_tx_start(struct rte_eth_dev *dev, uint16_t id);
int net_rdma_tx_stop(struct rte_eth_dev *dev, uint16_t id);
void net_rdma_rx_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info);
void net_rdma_tx_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info);
int net_rdma_mtu_set(struct rte_eth_dev *dev, uint16_t mtu);
int net_rdma_queues_start(struct rte_eth_dev *dev);
void net_rdma_queues_stop(struct rte_eth_dev *dev);
uint16_t net_rdma_max_tx_segs(const struct net_rdma_port *port);

/* net_rdma_rss.c */
/* Returns what is wrong with a key, or NULL. */
const char *net_rdma_key_fault(const uint8_t *key, uint32_t size);
int net_rdma_rss_start(const struct net_rdma_port *port, struct net_rdma_rss *rss);
void net_rdma_rss_stop(struct net_rdma_rss *rss);
int net_rdma_rss_configure(struct net_rdma_port *port);
int net_rdma_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int net_rdma_hash_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int net_rdma_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			 uint16_t size);
int net_rdma_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			uint16_t size);

/* net_rdma_filter.c */
/* Adopt these filters, with rules for them if the port runs and with none if not. */
int net_rdma_filters_set(struct net_rdma_port *port, const struct net_rdma_filters *filters);
int net_rdma_promiscuous_enable(struct rte_eth_dev *dev);
int net_rdma_promiscuous_disable(struct rte_eth_dev *dev);
int net_rdma_allmulticast_enable(struct rte_eth_dev *dev);
int net_rdma_allmulticast_disable(struct rte_eth_dev *dev);
int net_rdma_mac_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		     uint32_t pool);
int net_rdma_mac_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac);
void net_rdma_mac_remove(struct rte_eth_dev *dev, uint32_t index);
int net_rdma_groups_set(struct rte_eth_dev *dev, struct rte_ether_addr *groups, uint32_t count);

/* net_rdma_flow.c */
int net_rdma_flow_ops_get(struct rte_eth_dev *dev, const struct rte_flow_ops **ops);
int net_rdma_flows_start(struct net_rdma_port *port);
void net_rdma_flows_stop(struct net_rdma_port *port);
int net_rdma_flows_flush(struct rte_eth_dev *dev, struct rte_flow_error *error);
/* Do the rules name only queues that the port has? */
bool net_rdma_flows_fit(const struct net_rdma_port *port);

/* net_rdma_pattern.c: fill in a rule's value and mask. */
int net_rdma_pattern_parse(const struct rte_flow_item *items, struct rte_rdma_flow_conf *conf,
			   struct rte_flow_error *error);

/* net_rdma_stats.c */
void net_rdma_nic_missed_find(struct net_rdma_port *port);
/* Before the port starts or stops. */
void net_rdma_nic_missed_update(struct net_rdma_port *port);
/* Before a queue's WQ or QP goes. */
void net_rdma_stats_keep(struct net_rdma_queue *queue);
int net_rdma_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
int net_rdma_stats_reset(struct rte_eth_dev *dev);
int net_rdma_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int room);
int net_rdma_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			      unsigned int room);

#endif /* NET_RDMA_H */
