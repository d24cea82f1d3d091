/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and removes the flow rules for a QP number. */

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_flow.h>

#include "base/log.h"
#include "link/ethernet/port_parts.h"
#include "link/ethernet/steering.h"
#include "rdma_config.h"

#define NB_IP_VERSIONS 2

struct roce_steering_rules {
	LIST_ENTRY(roce_steering_rules) link;
	uint32_t qp_num;
	uint16_t queue;
	struct rte_flow *flows[NB_IP_VERSIONS];
};

static void
destroy(const struct roce_port *port, struct rte_flow **flows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct rte_flow_error error;

		if (flows[i] != NULL && rte_flow_destroy(port->id, flows[i], &error) != 0)
			ROCE_LOG(WARNING, port->host->name, "cannot remove a steering rule: %s",
				 rte_strerror(rte_errno));
		flows[i] = NULL;
	}
}

#ifdef RDMA_HAVE_FLOW_ITEM_IB_BTH

#define DETOUR_GROUP 1U

static const enum rte_flow_item_type versions[NB_IP_VERSIONS] = {
	RTE_FLOW_ITEM_TYPE_IPV4,
	RTE_FLOW_ITEM_TYPE_IPV6,
};

/*
 * For one QP's frames, or with NULL for all RoCE. An Ethernet item with no specification matches
 * frames with and without a VLAN tag.
 */
static struct rte_flow *
create_rule(const struct roce_port *port, struct rte_flow_attr attr, enum rte_flow_item_type ip,
	    const struct roce_steering_rules *qp, struct rte_flow_action action,
	    struct rte_flow_error *error)
{
	const uint32_t qp_num = qp != NULL ? qp->qp_num : 0;
	const struct rte_flow_item_udp udp = {.hdr.dst_port = RTE_BE16(ROCE_UDP_PORT)};
	const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = RTE_BE16(UINT16_MAX)};
	const struct rte_flow_item_ib_bth bth = {
		.hdr.dst_qp = {(uint8_t)(qp_num >> 16), (uint8_t)(qp_num >> 8), (uint8_t)qp_num},
	};
	const struct rte_flow_item_ib_bth bth_mask = {.hdr.dst_qp = {0xff, 0xff, 0xff}};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH},
		{.type = ip},
		{.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
		{.type = qp != NULL ? RTE_FLOW_ITEM_TYPE_IB_BTH : RTE_FLOW_ITEM_TYPE_END,
		 .spec = &bth,
		 .mask = &bth_mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {action, {.type = RTE_FLOW_ACTION_TYPE_END}};

	attr.ingress = 1;
	return rte_flow_create(port->id, &attr, pattern, actions, error);
}

static bool
create_qp_rules(struct roce_port *port, struct roce_steering_rules *qp,
		struct rte_flow_error *error)
{
	const struct rte_flow_action_queue target = {.index = qp->queue};

	for (size_t i = 0; i < NB_IP_VERSIONS; i++) {
		qp->flows[i] = create_rule(
			port, (struct rte_flow_attr){.group = port->rules.group}, versions[i], qp,
			(struct rte_flow_action){RTE_FLOW_ACTION_TYPE_QUEUE, &target}, error);
		if (qp->flows[i] == NULL)
			return false;
		port->rules.has_worked = true;
	}
	return true;
}

/* A frame that matches nothing in that group would be lost, so the way out comes first. */
static bool
create_detour(struct roce_port *port, struct rte_flow_error *error)
{
	const struct rte_flow_action_jump jump = {.group = DETOUR_GROUP};
	uint16_t queues[ROCE_MAX_QUEUES];
	const struct rte_flow_action_rss spread = {
		.types = RTE_ETH_RSS_UDP, .queue_num = port->nb_queues, .queue = queues};
	struct rte_flow **next = port->rules.detour;

	for (uint16_t queue = 0; queue < port->nb_queues; queue++)
		queues[queue] = queue;
	for (size_t i = 0; i < NB_IP_VERSIONS; i++, next += 2) {
		next[1] = create_rule(
			port, (struct rte_flow_attr){.group = DETOUR_GROUP, .priority = 1},
			versions[i], NULL,
			(struct rte_flow_action){RTE_FLOW_ACTION_TYPE_RSS, &spread}, error);
		if (next[1] != NULL)
			next[0] = create_rule(
				port, (struct rte_flow_attr){0}, versions[i], NULL,
				(struct rte_flow_action){RTE_FLOW_ACTION_TYPE_JUMP, &jump}, error);
		if (next[0] == NULL)
			return false;
	}
	return true;
}

/* mlx5 matches a QP number in any group but the first. */
static bool
try_detour(struct roce_port *port, struct roce_steering_rules *qp, struct rte_flow_error *error)
{
	port->rules.group = DETOUR_GROUP;
	if (create_qp_rules(port, qp, error) && create_detour(port, error))
		return true;
	destroy(port, port->rules.detour, RTE_DIM(port->rules.detour));
	destroy(port, qp->flows, NB_IP_VERSIONS);
	return false;
}

static void
install(struct roce_port *port, struct roce_steering_rules *qp)
{
	struct rte_flow_error error = {0};

	if (port->rules.is_refused || create_qp_rules(port, qp, &error) ||
	    (!port->rules.has_worked && try_detour(port, qp, &error)))
		return;
	port->rules.is_refused = true;
	ROCE_LOG(INFO, port->host->name,
		 "the port refuses a steering rule (%s); frames will be passed between lcores",
		 error.message != NULL ? error.message : rte_strerror(rte_errno));
}

#else /* No rule can match a QP number before DPDK 23.07. */

static void
install(struct roce_port *port, struct roce_steering_rules *qp __rte_unused)
{
	port->rules.is_refused = true;
}

#endif

struct roce_steering_rules *
roce_steering_add(struct roce_port *port, uint32_t qp_num, uint32_t queue)
{
	struct roce_steering_rules *rules = NULL;

	if (port->nb_queues <= 1 || queue >= port->nb_queues)
		return NULL;
	pthread_mutex_lock(&port->lock);
	if (port->is_attached && !port->rules.is_refused)
		rules = calloc(1, sizeof(*rules));
	if (rules != NULL) {
		rules->qp_num = qp_num;
		rules->queue = (uint16_t)queue;
		LIST_INSERT_HEAD(&port->rules.of_qps, rules, link);
		if (roce_port_is_present(port))
			install(port, rules);
	}
	pthread_mutex_unlock(&port->lock);
	return rules;
}

void
roce_steering_remove(struct roce_port *port, struct roce_steering_rules *rules)
{
	if (rules == NULL)
		return;
	pthread_mutex_lock(&port->lock);
	LIST_REMOVE(rules, link);
	/* A port that was closed took its rules along, and one that is being reset will. */
	if (roce_port_is_present(port))
		destroy(port, rules->flows, NB_IP_VERSIONS);
	pthread_mutex_unlock(&port->lock);
	free(rules);
}

/* Which handles a port's own reset has left valid is not known, so none is used. */
void
roce_steering_flush(struct roce_port *port)
{
	struct roce_steering_rules *rules;
	struct rte_flow_error error;

	if (port->rules.has_worked)
		(void)rte_flow_flush(port->id, &error);
	LIST_FOREACH(rules, &port->rules.of_qps, link)
		memset(rules->flows, 0, sizeof(rules->flows));
	port->rules = (struct roce_port_rules){.of_qps = port->rules.of_qps};
}

void
roce_steering_restore(struct roce_port *port)
{
	struct roce_steering_rules *rules;

	LIST_FOREACH(rules, &port->rules.of_qps, link)
		install(port, rules);
}
