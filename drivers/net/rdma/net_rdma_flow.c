/* SPDX-License-Identifier: BSD-3-Clause */

/* rte_flow. Its rules have every priority but the filters', and last across a stop. */

#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>

#include "net_rdma.h"

struct rte_flow {
	TAILQ_ENTRY(rte_flow) link;
	struct net_rdma_rule rule;
	bool spreads;
	struct net_rdma_rss target; /* Unless it spreads, only the first entry counts. */
};

static int
parse_attributes(const struct net_rdma_port *port, const struct rte_flow_attr *attr,
		 struct rte_flow *flow, struct rte_flow_error *error)
{
	if (attr->ingress == 0 || attr->egress != 0 || attr->transfer != 0)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_INGRESS, attr,
					  "only ingress rules are supported");
	if (attr->group != 0)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr,
					  "only group 0 is supported");
	if (attr->priority >= port->info.nb_flow_priorities - 1)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
					  "the device has fewer priorities");
	flow->rule.conf.priority = attr->priority;
	flow->rule.conf.flags = port->rule_flags;
	return 0;
}

/* Returns what is not supported, or NULL. */
static const char *
take_rss(const struct net_rdma_port *port, const struct rte_flow_action_rss *action,
	 struct net_rdma_rss *rss)
{
	const uint8_t *key = action->key_len != 0 ? action->key : NULL;

	if (action->func != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    action->func != RTE_ETH_HASH_FUNCTION_TOEPLITZ)
		return "the only hash function is Toeplitz";
	if (action->level > 1 || (action->types & ~NET_RDMA_RSS_TYPES) != 0)
		return "only the outer IP addresses and TCP or UDP ports can be hashed";
	if (action->queue == NULL || action->queue_num == 0 ||
	    action->queue_num > net_rdma_reta_size(port))
		return "RSS needs a list of queues, no longer than the RSS table";
	if (net_rdma_key_fault(key, action->key_len) != NULL)
		return net_rdma_key_fault(key, action->key_len);
	memcpy(rss->key, key != NULL ? key : rte_rdma_rss_default_key, sizeof(rss->key));
	rss->types = action->types != 0 ? action->types : NET_RDMA_RSS_TYPES;
	rss->nb_entries = rte_is_power_of_2(action->queue_num) ? (uint16_t)action->queue_num :
								 net_rdma_reta_size(port);
	for (uint16_t i = 0; i < rss->nb_entries; i++)
		rss->entries[i] = action->queue[i % action->queue_num];
	return NULL;
}

static const char *
take_action(const struct net_rdma_port *port, const struct rte_flow_action *action,
	    struct rte_flow *flow)
{
	if (flow->target.nb_entries != 0 || action->conf == NULL ||
	    (action->type != RTE_FLOW_ACTION_TYPE_QUEUE &&
	     action->type != RTE_FLOW_ACTION_TYPE_RSS))
		return "a rule has one action, queue or rss";
	flow->spreads = action->type == RTE_FLOW_ACTION_TYPE_RSS;
	if (flow->spreads)
		return take_rss(port, action->conf, &flow->target);
	flow->target.nb_entries = 1;
	flow->target.entries[0] = ((const struct rte_flow_action_queue *)action->conf)->index;
	return NULL;
}

static bool
fits(const struct net_rdma_port *port, const struct rte_flow *flow)
{
	for (uint16_t i = 0; i < flow->target.nb_entries; i++)
		if (flow->target.entries[i] >= port->data->nb_rx_queues)
			return false;
	return true;
}

static int
parse_actions(const struct net_rdma_port *port, const struct rte_flow_action *action,
	      struct rte_flow *flow, struct rte_flow_error *error)
{
	for (; action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		const char *fault = action->type != RTE_FLOW_ACTION_TYPE_VOID ?
					    take_action(port, action, flow) :
					    NULL;

		if (fault != NULL)
			return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION,
						  action, fault);
		if (!fits(port, flow))
			return rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_ACTION_CONF,
						  action, "the port has no such receive queue");
	}
	if (flow->target.nb_entries == 0)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action,
					  "a rule needs an action, queue or rss");
	return 0;
}

static int
refuse(struct rte_flow_error *error, int code, const char *reason)
{
	return rte_flow_error_set(error, code, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, reason);
}

static int
parse(const struct net_rdma_port *port, const struct rte_flow_attr *attr,
      const struct rte_flow_item *items, const struct rte_flow_action *actions,
      struct rte_flow *flow, struct rte_flow_error *error)
{
	int ret;

	memset(flow, 0, sizeof(*flow));
	if (attr == NULL || items == NULL || actions == NULL)
		return refuse(error, EINVAL, "a rule needs attributes, a pattern and actions");
	if (port->dev_id < 0)
		return refuse(error, ENODEV, "the RDMA device is closed");
	ret = parse_attributes(port, attr, flow, error);
	if (ret == 0)
		ret = net_rdma_pattern_parse(items, &flow->rule.conf, error);
	return ret == 0 ? parse_actions(port, actions, flow, error) : ret;
}

/* After a failure, stop() undoes what was done. */
static int
start(const struct net_rdma_port *port, struct rte_flow *flow)
{
	int ret = flow->spreads ? net_rdma_rss_start(port, &flow->target) : 0;

	if (ret != 0)
		return ret;
	flow->rule.conf.rss_qp = flow->target.qp;
	flow->rule.conf.wq = flow->spreads ? NULL : port->rx[flow->target.entries[0]].wq;
	flow->rule.flow = rte_rdma_flow_create(&flow->rule.conf);
	return flow->rule.flow != NULL ? 0 : -rte_errno;
}

static void
stop(struct rte_flow *flow)
{
	if (flow->rule.flow != NULL)
		rte_rdma_flow_destroy(flow->rule.flow);
	flow->rule.flow = NULL;
	net_rdma_rss_stop(&flow->target);
}

static int
validate(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	 const struct rte_flow_item items[], const struct rte_flow_action actions[],
	 struct rte_flow_error *error)
{
	struct rte_flow flow;

	return parse(net_rdma_port_of(dev), attr, items, actions, &flow, error);
}

static struct rte_flow *
create(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
       const struct rte_flow_item items[], const struct rte_flow_action actions[],
       struct rte_flow_error *error)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_flow *flow = malloc(sizeof(*flow));
	int ret;

	if (flow == NULL) {
		refuse(error, ENOMEM, "out of memory");
		return NULL;
	}
	ret = parse(port, attr, items, actions, flow, error);
	if (ret == 0 && port->running) {
		ret = start(port, flow);
		if (ret != 0) {
			stop(flow);
			refuse(error, -ret, "the RDMA device refused the rule");
		}
	}
	if (ret != 0) {
		free(flow);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&port->flows, flow, link);
	return flow;
}

static int
destroy(struct rte_eth_dev *dev, struct rte_flow *flow, struct rte_flow_error *error)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_flow *known = TAILQ_FIRST(&port->flows);

	while (known != NULL && known != flow)
		known = TAILQ_NEXT(known, link);
	if (known == NULL)
		return rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_HANDLE, flow,
					  "the port has no such rule");
	TAILQ_REMOVE(&port->flows, flow, link);
	stop(flow);
	free(flow);
	return 0;
}

int
net_rdma_flows_flush(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_flow *next;

	for (struct rte_flow *flow = TAILQ_FIRST(&port->flows); flow != NULL; flow = next) {
		next = TAILQ_NEXT(flow, link);
		stop(flow);
		free(flow);
	}
	TAILQ_INIT(&port->flows);
	return 0;
}

static int
isolate(struct rte_eth_dev *dev, int on, struct rte_flow_error *error)
{
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct net_rdma_filters filters = port->filters;
	int ret;

	filters.isolated = on != 0;
	ret = net_rdma_filters_set(port, &filters);
	return ret == 0 ? 0 : refuse(error, -ret, "the RDMA device refused the MAC filters");
}

int
net_rdma_flow_ops_get(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops)
{
	static const struct rte_flow_ops flow_ops = {
		.validate = validate,
		.create = create,
		.destroy = destroy,
		.flush = net_rdma_flows_flush,
		.isolate = isolate,
	};

	*ops = &flow_ops;
	return 0;
}

int
net_rdma_flows_start(struct net_rdma_port *port)
{
	int ret = 0;

	for (struct rte_flow *flow = TAILQ_FIRST(&port->flows); flow != NULL && ret == 0;
	     flow = TAILQ_NEXT(flow, link))
		ret = start(port, flow);
	return ret;
}

void
net_rdma_flows_stop(struct net_rdma_port *port)
{
	struct rte_flow *flow;

	TAILQ_FOREACH(flow, &port->flows, link)
		stop(flow);
}

bool
net_rdma_flows_fit(const struct net_rdma_port *port)
{
	const struct rte_flow *flow;

	TAILQ_FOREACH(flow, &port->flows, link)
		if (!fits(port, flow))
			return false;
	return true;
}
