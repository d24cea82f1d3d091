/* SPDX-License-Identifier: BSD-3-Clause */

/* Receive-side scaling. */

#include <string.h>

#include <rte_errno.h>

#include "net_rdma.h"

static const struct {
	uint64_t types;
	uint32_t field;
} FIELDS[] = {
	{RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER,
	 RTE_RDMA_RSS_IPV4},
	{RTE_ETH_RSS_NONFRAG_IPV4_TCP, RTE_RDMA_RSS_IPV4_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV4_UDP, RTE_RDMA_RSS_IPV4_UDP},
	{RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER |
		 RTE_ETH_RSS_IPV6_EX,
	 RTE_RDMA_RSS_IPV6},
	{RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX, RTE_RDMA_RSS_IPV6_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX, RTE_RDMA_RSS_IPV6_UDP},
};

static struct rte_rdma_rss_qp_conf
conf_of(const struct net_rdma_rss *rss)
{
	struct rte_rdma_rss_qp_conf conf = {
		.table = rss->table, .key = rss->key, .key_size = sizeof(rss->key)};

	for (size_t i = 0; i < RTE_DIM(FIELDS); i++)
		if ((rss->types & FIELDS[i].types) != 0)
			conf.fields |= FIELDS[i].field;
	return conf;
}

static void
list_wqs(const struct net_rdma_port *port, const struct net_rdma_rss *rss, struct rte_rdma_wq **wqs)
{
	for (uint16_t i = 0; i < rss->nb_entries; i++)
		wqs[i] = port->rx[rss->entries[i]].wq;
}

/* ethdev has the length ignored by drivers with 40-byte keys, so programs leave it out. */
const char *
net_rdma_key_fault(const uint8_t *key, uint32_t size)
{
	return key != NULL && size != 0 && size != RTE_RDMA_RSS_KEY_SIZE ?
		       "an RSS key must have " RTE_STR(RTE_RDMA_RSS_KEY_SIZE) " bytes" :
		       NULL;
}

/* After a failure, net_rdma_rss_stop() undoes what was done. */
int
net_rdma_rss_start(const struct net_rdma_port *port, struct net_rdma_rss *rss)
{
	struct rte_rdma_wq *wqs[NET_RDMA_MAX_RETA_SIZE] = {0};
	struct rte_rdma_rss_qp_conf conf;

	list_wqs(port, rss, wqs);
	rss->table = rte_rdma_rss_table_create(wqs, rss->nb_entries);
	if (rss->table == NULL)
		return -rte_errno;
	conf = conf_of(rss);
	rss->qp = rte_rdma_rss_qp_create(&conf);
	return rss->qp != NULL ? 0 : -rte_errno;
}

void
net_rdma_rss_stop(struct net_rdma_rss *rss)
{
	if (rss->qp != NULL)
		rte_rdma_rss_qp_destroy(rss->qp);
	if (rss->table != NULL)
		rte_rdma_rss_table_destroy(rss->table);
	rss->qp = NULL;
	rss->table = NULL;
}

int
net_rdma_rss_configure(struct net_rdma_port *port)
{
	struct rte_eth_conf *conf = &port->data->dev_conf;
	const struct rte_eth_rss_conf *wanted = &conf->rx_adv_conf.rss_conf;
	const uint16_t nb_queues = RTE_MAX(port->data->nb_rx_queues, 1);
	const bool is_on = (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0;
	const char *fault = net_rdma_key_fault(wanted->rss_key, wanted->rss_key_len);
	struct net_rdma_rss *rss = &port->rss;

	if (fault != NULL)
		return NET_RDMA_REFUSE(EINVAL, port->data->name, "%s", fault);
	if (is_on)
		conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	rss->types = is_on ? wanted->rss_hf : 0;
	port->filters.spread = rss->types != 0;
	memcpy(rss->key, wanted->rss_key != NULL ? wanted->rss_key : rte_rdma_rss_default_key,
	       sizeof(rss->key));
	/* The application's table stays for as long as it makes sense. */
	if (port->nb_spread_queues != nb_queues) {
		port->nb_spread_queues = nb_queues;
		rss->nb_entries = net_rdma_reta_size(port);
		for (uint16_t i = 0; i < rss->nb_entries; i++)
			rss->entries[i] = i % nb_queues;
	}
	return 0;
}

static int
modify_qp(const struct net_rdma_rss *rss)
{
	const struct rte_rdma_rss_qp_conf conf = conf_of(rss);

	/* With no types the filters pass it by. */
	return rss->qp != NULL && rss->types != 0 ? rte_rdma_rss_qp_modify(rss->qp, &conf) : 0;
}

int
net_rdma_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	const char *fault = net_rdma_key_fault(conf->rss_key, conf->rss_key_len);
	struct net_rdma_filters filters = port->filters;
	struct net_rdma_rss rss = port->rss;
	int ret;

	if (fault != NULL)
		return NET_RDMA_REFUSE(EINVAL, dev->data->name, "%s", fault);
	if (conf->rss_key != NULL)
		memcpy(rss.key, conf->rss_key, sizeof(rss.key));
	rss.types = conf->rss_hf;
	filters.spread = rss.types != 0;
	ret = modify_qp(&rss);
	if (ret != 0)
		return ret;
	ret = net_rdma_filters_set(port, &filters);
	if (ret == 0)
		port->rss = rss;
	else
		modify_qp(&port->rss);
	return ret;
}

int
net_rdma_hash_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct net_rdma_rss *rss = &net_rdma_port_of(dev)->rss;

	if (conf->rss_key != NULL && conf->rss_key_len != 0 && conf->rss_key_len < sizeof(rss->key))
		return NET_RDMA_REFUSE(EINVAL, dev->data->name, "the RSS key has %zu bytes, not %u",
				       sizeof(rss->key), conf->rss_key_len);
	if (conf->rss_key != NULL)
		memcpy(conf->rss_key, rss->key, sizeof(rss->key));
	conf->rss_key_len = sizeof(rss->key);
	conf->rss_hf = rss->types;
	return 0;
}

/* Returns NULL if the caller left that entry out. */
static uint16_t *
entry_at(struct rte_eth_rss_reta_entry64 *groups, uint16_t index)
{
	struct rte_eth_rss_reta_entry64 *group = &groups[index / RTE_ETH_RETA_GROUP_SIZE];

	index %= RTE_ETH_RETA_GROUP_SIZE;
	return (group->mask >> index & 1) != 0 ? &group->reta[index] : NULL;
}

static int
check_size(const struct net_rdma_port *port, uint16_t size)
{
	if (size != net_rdma_reta_size(port))
		return NET_RDMA_REFUSE(EINVAL, port->data->name,
				       "its RSS table has %u entries, not %u",
				       net_rdma_reta_size(port), size);
	return 0;
}

/* ethdev has checked that the entries name queues. */
int
net_rdma_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
		     uint16_t size)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_rdma_wq *wqs[NET_RDMA_MAX_RETA_SIZE] = {0};
	struct net_rdma_rss rss = port->rss;
	int ret = check_size(port, size);

	if (ret != 0)
		return ret;
	for (uint16_t i = 0; i < size; i++)
		if (entry_at(groups, i) != NULL)
			rss.entries[i] = *entry_at(groups, i);
	if (rss.table != NULL) {
		list_wqs(port, &rss, wqs);
		ret = rte_rdma_rss_table_modify(rss.table, wqs, size);
	}
	if (ret == 0)
		port->rss = rss;
	return ret;
}

int
net_rdma_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	const struct net_rdma_port *port = net_rdma_port_of(dev);
	int ret = check_size(port, size);

	for (uint16_t i = 0; ret == 0 && i < size; i++)
		if (entry_at(groups, i) != NULL)
			*entry_at(groups, i) = port->rss.entries[i];
	return ret;
}
