/* SPDX-License-Identifier: BSD-3-Clause */

/* MAC filters and receive modes, as rules of the last priority. */

#include <string.h>

#include <rte_errno.h>

#include "net_rdma.h"

struct rule_set {
	struct rte_rdma_flow_conf everything; /* What each rule is made from. */
	unsigned int count;
	struct net_rdma_rule rules[NET_RDMA_MAX_FILTERS];
};

static const struct rte_ether_addr ANY = {{0}};
static const struct rte_ether_addr GROUP_BIT = {{RTE_ETHER_GROUP_ADDR}};
static const struct rte_ether_addr ALL_BITS = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static struct rte_rdma_flow *
find(const struct net_rdma_rule *rules, unsigned int count, const struct rte_rdma_flow_conf *conf)
{
	for (unsigned int i = 0; i < count; i++)
		if (memcmp(&rules[i].conf, conf, sizeof(*conf)) == 0)
			return rules[i].flow;
	return NULL;
}

static void
add(struct rule_set *set, const struct rte_ether_addr *value, const struct rte_ether_addr *mask)
{
	struct net_rdma_rule rule = {.conf = set->everything};

	memcpy(rule.conf.value.dest_mac, value, sizeof(*value));
	memcpy(rule.conf.mask.dest_mac, mask, sizeof(*mask));
	for (unsigned int i = 0; i < set->count; i++)
		if (memcmp(&set->rules[i].conf, &rule.conf, sizeof(rule.conf)) == 0)
			return;
	set->rules[set->count++] = rule;
}

static void
add_each(struct rule_set *set, const struct rte_ether_addr *macs, size_t count, bool all_multicast)
{
	for (size_t i = 0; i < count; i++)
		if (!rte_is_zero_ether_addr(&macs[i]) &&
		    !(all_multicast && rte_is_multicast_ether_addr(&macs[i])))
			add(set, &macs[i], &ALL_BITS);
}

/* No two rules overlap, as a NIC might give a frame to both. */
static void
plan(struct rule_set *set, const struct net_rdma_port *port, const struct net_rdma_filters *filters)
{
	set->count = 0;
	if (!port->running || port->data->nb_rx_queues == 0 || filters->isolated)
		return;
	set->everything = (struct rte_rdma_flow_conf){
		.rss_qp = filters->spread ? port->rss.qp : NULL,
		.wq = filters->spread ? NULL : port->rx[0].wq,
		.priority = port->info.nb_flow_priorities - 1,
		.flags = port->rule_flags,
	};
	if (filters->promiscuous) {
		add(set, &ANY, &ANY);
		return;
	}
	add_each(set, filters->macs, RTE_DIM(filters->macs), filters->all_multicast);
	add_each(set, filters->groups, RTE_DIM(filters->groups), filters->all_multicast);
	if (filters->all_multicast)
		add(set, &GROUP_BIT, &GROUP_BIT);
	else
		add(set, &ALL_BITS, &ALL_BITS);
}

static void
destroy_except(const struct net_rdma_rule *rules, unsigned int count,
	       const struct net_rdma_rule *kept, unsigned int nb_kept)
{
	for (unsigned int i = 0; i < count; i++)
		if (find(kept, nb_kept, &rules[i].conf) == NULL)
			rte_rdma_flow_destroy(rules[i].flow);
}

/* New rules come before old ones go, so a frame that both filters pass is not lost. */
int
net_rdma_filters_set(struct net_rdma_port *port, const struct net_rdma_filters *filters)
{
	struct rule_set set;

	plan(&set, port, filters);
	for (unsigned int i = 0; i < set.count; i++) {
		struct net_rdma_rule *rule = &set.rules[i];

		rule->flow = find(port->filter_rules, port->nb_filter_rules, &rule->conf);
		if (rule->flow == NULL)
			rule->flow = rte_rdma_flow_create(&rule->conf);
		if (rule->flow == NULL) {
			const int error = rte_errno;

			destroy_except(set.rules, i, port->filter_rules, port->nb_filter_rules);
			return -error;
		}
	}
	destroy_except(port->filter_rules, port->nb_filter_rules, set.rules, set.count);
	memcpy(port->filter_rules, set.rules, set.count * sizeof(set.rules[0]));
	port->nb_filter_rules = set.count;
	port->filters = *filters;
	return 0;
}

static int
set_promiscuous(struct net_rdma_port *port, bool on)
{
	struct net_rdma_filters filters = port->filters;

	filters.promiscuous = on;
	return net_rdma_filters_set(port, &filters);
}

int
net_rdma_promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_promiscuous(net_rdma_port_of(dev), true);
}

int
net_rdma_promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_promiscuous(net_rdma_port_of(dev), false);
}

static int
set_all_multicast(struct net_rdma_port *port, bool on)
{
	struct net_rdma_filters filters = port->filters;

	filters.all_multicast = on;
	return net_rdma_filters_set(port, &filters);
}

int
net_rdma_allmulticast_enable(struct rte_eth_dev *dev)
{
	return set_all_multicast(net_rdma_port_of(dev), true);
}

int
net_rdma_allmulticast_disable(struct rte_eth_dev *dev)
{
	return set_all_multicast(net_rdma_port_of(dev), false);
}

static int
set_mac(struct net_rdma_port *port, uint32_t index, const struct rte_ether_addr *mac)
{
	struct net_rdma_filters filters = port->filters;

	filters.macs[index] = *mac;
	return net_rdma_filters_set(port, &filters);
}

int
net_rdma_mac_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		 uint32_t pool __rte_unused)
{
	return set_mac(net_rdma_port_of(dev), index, mac);
}

int
net_rdma_mac_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return set_mac(net_rdma_port_of(dev), 0, mac);
}

/* It makes no rule, so it cannot fail. */
void
net_rdma_mac_remove(struct rte_eth_dev *dev, uint32_t index)
{
	set_mac(net_rdma_port_of(dev), index, &ANY);
}

int
net_rdma_groups_set(struct rte_eth_dev *dev, struct rte_ether_addr *groups, uint32_t count)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct net_rdma_filters filters = port->filters;

	if (count > RTE_DIM(filters.groups))
		return NET_RDMA_REFUSE(ENOSPC, dev->data->name,
				       "%u multicast groups; the most is %zu", count,
				       RTE_DIM(filters.groups));
	memset(filters.groups, 0, sizeof(filters.groups));
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&groups[i]))
			return NET_RDMA_REFUSE(EINVAL, dev->data->name,
					       RTE_ETHER_ADDR_PRT_FMT " is no multicast address",
					       RTE_ETHER_ADDR_BYTES(&groups[i]));
		filters.groups[i] = groups[i];
	}
	return net_rdma_filters_set(port, &filters);
}
