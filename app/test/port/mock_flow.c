/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <string.h>

#include "mock_driver.h"
#include "rdma_config.h"

#ifdef RDMA_HAVE_FLOW_ITEM_IB_BTH

static bool
matches_all(const struct rte_flow_item *item, enum rte_flow_item_type type)
{
	return item->type == type && item->spec == NULL;
}

/* The item compares these bytes of its header, and no others. */
static bool
matches_only(const struct rte_flow_item *item, enum rte_flow_item_type type, const uint8_t *mask,
	     size_t size)
{
	return item->type == type && item->spec != NULL && item->last == NULL &&
	       item->mask != NULL && memcmp(item->mask, mask, size) == 0;
}

/* Headers are read as the bytes on the wire, so a field in the wrong order shows. */
static bool
parse_pattern(const struct rte_flow_item *items, struct mock_rule *rule)
{
	static const uint8_t udp_mask[8] = {[2] = 0xff, 0xff};
	static const uint8_t bth_mask[12] = {[5] = 0xff, 0xff, 0xff};
	const uint8_t *udp, *bth;

	if (!matches_all(&items[0], RTE_FLOW_ITEM_TYPE_ETH))
		return false;
	rule->is_ipv6 = matches_all(&items[1], RTE_FLOW_ITEM_TYPE_IPV6);
	if ((!rule->is_ipv6 && !matches_all(&items[1], RTE_FLOW_ITEM_TYPE_IPV4)) ||
	    !matches_only(&items[2], RTE_FLOW_ITEM_TYPE_UDP, udp_mask, sizeof(udp_mask)))
		return false;
	udp = items[2].spec;
	if ((udp[2] << 8 | udp[3]) != RTE_ROCEV2_DEFAULT_PORT)
		return false;
	if (rule->fate != MOCK_TO_QUEUE)
		return items[3].type == RTE_FLOW_ITEM_TYPE_END;
	if (!matches_only(&items[3], RTE_FLOW_ITEM_TYPE_IB_BTH, bth_mask, sizeof(bth_mask)) ||
	    items[4].type != RTE_FLOW_ITEM_TYPE_END)
		return false;
	bth = items[3].spec;
	rule->qp_num = bth[5] << 16 | bth[6] << 8 | bth[7];
	return true;
}

#else

static bool
parse_pattern(const struct rte_flow_item *items __rte_unused, struct mock_rule *rule __rte_unused)
{
	return false;
}

#endif

static bool
parse_actions(const struct rte_eth_dev *dev, const struct rte_flow_action *actions,
	      struct mock_rule *rule)
{
	if (actions[1].type != RTE_FLOW_ACTION_TYPE_END)
		return false;
	if (actions[0].type == RTE_FLOW_ACTION_TYPE_JUMP) {
		rule->fate = MOCK_JUMP;
		return ((const struct rte_flow_action_jump *)actions[0].conf)->group == 1;
	}
	if (actions[0].type == RTE_FLOW_ACTION_TYPE_RSS) {
		rule->fate = MOCK_SPREAD;
		return ((const struct rte_flow_action_rss *)actions[0].conf)->queue_num ==
		       dev->data->nb_rx_queues;
	}
	if (actions[0].type != RTE_FLOW_ACTION_TYPE_QUEUE)
		return false;
	rule->queue = ((const struct rte_flow_action_queue *)actions[0].conf)->index;
	return rule->queue < dev->data->nb_rx_queues;
}

static struct rte_flow *
create_rule(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	    const struct rte_flow_item *items, const struct rte_flow_action *actions,
	    struct rte_flow_error *error)
{
	struct mock_port *port = mock_of(dev);
	struct mock_rule rule = {.in_use = true, .group = attr->group, .priority = attr->priority};

	port->nb_rule_requests++;
	if (!attr->ingress || attr->egress || !parse_actions(dev, actions, &rule) ||
	    !parse_pattern(items, &rule) || mock_port_steer(port, rule.is_ipv6, rule.qp_num) >= 0) {
		__atomic_fetch_add(&port->nb_misuses, 1, __ATOMIC_RELAXED);
		rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM, NULL, "a wrong rule");
		return NULL;
	}
	if (port->conf.matches_qps_after_a_jump && rule.fate == MOCK_TO_QUEUE && rule.group == 0) {
		rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM, NULL, "not in group 0");
		return NULL;
	}
	for (unsigned int i = 0; i < port->conf.max_rules; i++) {
		if (!port->rules[i].in_use) {
			port->rules[i] = rule;
			return (struct rte_flow *)&port->rules[i];
		}
	}
	rte_flow_error_set(error, ENOSPC, RTE_FLOW_ERROR_TYPE_HANDLE, NULL, "no room");
	return NULL;
}

static int
destroy_rule(struct rte_eth_dev *dev, struct rte_flow *flow,
	     struct rte_flow_error *error __rte_unused)
{
	struct mock_port *port = mock_of(dev);
	struct mock_rule *rule = (struct mock_rule *)flow;

	if (!rule->in_use)
		__atomic_fetch_add(&port->nb_misuses, 1, __ATOMIC_RELAXED);
	rule->in_use = false;
	return 0;
}

static int
flush_rules(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	memset(mock_of(dev)->rules, 0, sizeof(mock_of(dev)->rules));
	return 0;
}

const struct rte_flow_ops mock_flow_ops = {
	.create = create_rule,
	.destroy = destroy_rule,
	.flush = flush_rules,
};

static const struct mock_rule *
best_rule(const struct mock_port *port, uint32_t group, bool is_ipv6, uint32_t qp_num)
{
	const struct mock_rule *best = NULL;

	for (unsigned int i = 0; i < MOCK_MAX_RULES; i++) {
		const struct mock_rule *rule = &port->rules[i];

		if (rule->in_use && rule->group == group && rule->is_ipv6 == is_ipv6 &&
		    (rule->fate != MOCK_TO_QUEUE || rule->qp_num == qp_num) &&
		    (best == NULL || rule->priority < best->priority))
			best = rule;
	}
	return best;
}

int
mock_port_steer(const struct mock_port *port, bool is_ipv6, uint32_t qp_num)
{
	const struct mock_rule *rule = best_rule(port, 0, is_ipv6, qp_num);

	if (rule != NULL && rule->fate == MOCK_JUMP) {
		rule = best_rule(port, 1, is_ipv6, qp_num);
		if (rule == NULL)
			return MOCK_LOST;
	}
	return rule != NULL && rule->fate == MOCK_TO_QUEUE ? rule->queue : -1;
}
