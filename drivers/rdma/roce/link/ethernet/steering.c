/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and removes the flow rules for a QP number. */

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_flow.h>

#include "base/log.h"
#include "link/ethernet/steering.h"
#include "rdma_config.h"

#define NB_IP_VERSIONS 2

struct roce_steering_rules {
	struct rte_flow *flows[NB_IP_VERSIONS];
};

#ifdef RDMA_HAVE_FLOW_ITEM_IB_BTH

/* An Ethernet item with no specification matches frames with and without a VLAN tag. */
static struct rte_flow *
create_rule(uint16_t port_id, enum rte_flow_item_type ip, uint32_t qp_num, uint16_t queue,
	    struct rte_flow_error *error)
{
	const struct rte_flow_attr attr = {.ingress = 1};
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
		{.type = RTE_FLOW_ITEM_TYPE_IB_BTH, .spec = &bth, .mask = &bth_mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action_queue target = {.index = queue};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &target},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};

	return rte_flow_create(port_id, &attr, pattern, actions, error);
}

static bool
steers_to(const struct roce_port *port, uint32_t queue)
{
	return port->nb_queues > 1 && queue < port->nb_queues &&
	       __atomic_load_n(&port->steers, __ATOMIC_RELAXED) &&
	       __atomic_load_n(&port->present, __ATOMIC_RELAXED);
}

struct roce_steering_rules *
roce_steering_add(struct roce_port *port, uint32_t qp_num, uint32_t queue)
{
	static const enum rte_flow_item_type versions[NB_IP_VERSIONS] = {
		RTE_FLOW_ITEM_TYPE_IPV4,
		RTE_FLOW_ITEM_TYPE_IPV6,
	};
	struct roce_steering_rules *rules =
		steers_to(port, queue) ? calloc(1, sizeof(*rules)) : NULL;

	if (rules == NULL)
		return NULL;
	for (size_t i = 0; i < RTE_DIM(versions) && steers_to(port, queue); i++) {
		struct rte_flow_error error = {0};

		rules->flows[i] =
			create_rule(port->id, versions[i], qp_num, (uint16_t)queue, &error);
		if (rules->flows[i] != NULL)
			continue;
		__atomic_store_n(&port->steers, false, __ATOMIC_RELAXED);
		ROCE_LOG(INFO, port->host->name,
			 "the port refuses a steering rule (%s); frames will be passed between "
			 "lcores",
			 error.message != NULL ? error.message : rte_strerror(rte_errno));
	}
	return rules;
}

#else /* No rule can match a QP number before DPDK 23.07. */

struct roce_steering_rules *
roce_steering_add(struct roce_port *port __rte_unused, uint32_t qp_num __rte_unused,
		  uint32_t queue __rte_unused)
{
	return NULL;
}

#endif

void
roce_steering_remove(struct roce_port *port, struct roce_steering_rules *rules)
{
	for (size_t i = 0; rules != NULL && i < NB_IP_VERSIONS; i++) {
		struct rte_flow_error error;

		/* A port that was closed took its rules along. */
		if (rules->flows[i] != NULL && __atomic_load_n(&port->present, __ATOMIC_RELAXED) &&
		    rte_flow_destroy(port->id, rules->flows[i], &error) != 0)
			ROCE_LOG(WARNING, port->host->name, "cannot remove a steering rule: %s",
				 rte_strerror(rte_errno));
	}
	free(rules);
}
