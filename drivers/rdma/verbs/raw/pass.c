/* SPDX-License-Identifier: BSD-3-Clause */

/* Flows that send frames on to the kernel. Verbs has no such action, and mlx5dv has. */

#include <assert.h>

#include <rte_ether.h>

#include "raw/host.h"

#ifdef VERBS_HAVE_LIBMLX5

#include <infiniband/mlx5dv.h>

#define MATCH_OUTER_HEADERS 1U
#define HAS_CUSTOMER_TAG 0x80U

struct verbs_pass {
	struct verbs_pass *next;
	struct mlx5dv_flow_matcher *matcher;
	struct ibv_flow *flow;
};

/* The NIC's fte_match_set_lyr_2_4. An IPv4 address is in the last bytes, as in ours. */
struct headers {
	uint8_t source_mac[RTE_ETHER_ADDR_LEN];
	rte_be16_t ether_type;
	uint8_t dest_mac[RTE_ETHER_ADDR_LEN];
	rte_be16_t tag;
	uint8_t protocol;
	uint8_t traffic_class;
	uint8_t flags;
	uint8_t unused[13];
	struct rte_rdma_addr source;
	struct rte_rdma_addr dest;
};

static_assert(sizeof(struct headers) == 64, "the NIC's layout");

union parameters {
	struct mlx5dv_flow_match_parameters dv;
	uint8_t room[sizeof(struct mlx5dv_flow_match_parameters) + sizeof(struct headers)];
};

static void
fill(union parameters *parameters, const struct rte_rdma_flow_fields *fields, bool is_tagged)
{
	struct headers headers = {
		.ether_type = rte_cpu_to_be_16(fields->ether_type),
		.tag = rte_cpu_to_be_16(fields->vlan),
		.protocol = fields->protocol,
		.flags = is_tagged ? HAS_CUSTOMER_TAG : 0,
		.source = fields->source,
		.dest = fields->dest,
	};

	memcpy(headers.source_mac, fields->source_mac, sizeof(headers.source_mac));
	memcpy(headers.dest_mac, fields->dest_mac, sizeof(headers.dest_mac));
	parameters->dv.match_sz = sizeof(headers);
	memcpy(parameters->dv.match_buf, &headers, sizeof(headers));
}

static int
create(struct verbs_pass *pass, const struct verbs_dev *dev, struct rte_rdma_flow_conf match,
       uint32_t priority)
{
	struct mlx5dv_flow_action_attr action = {.type = MLX5DV_FLOW_ACTION_DEFAULT_MISS};
	union parameters value, mask;
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = (uint16_t)priority,
		.match_criteria_enable = MATCH_OUTER_HEADERS,
		.match_mask = &mask.dv,
	};

	/* Linux ignores the priority of a flow that names a group. The other bits tell enough. */
	if ((match.value.dest_mac[0] & RTE_ETHER_GROUP_ADDR) != 0) {
		match.value.dest_mac[0] &= ~RTE_ETHER_GROUP_ADDR;
		match.mask.dest_mac[0] &= ~RTE_ETHER_GROUP_ADDR;
	}
	fill(&value, &match.value, match.mask.vlan != 0);
	fill(&mask, &match.mask, match.mask.vlan != 0);
	pass->matcher = mlx5dv_create_flow_matcher(dev->context, &attr);
	if (pass->matcher != NULL)
		pass->flow = mlx5dv_create_flow(pass->matcher, &value.dv, 1, &action);
	if (pass->flow != NULL)
		return 0;
	return errno != 0 ? errno : EINVAL;
}

int
verbs_pass_add(struct verbs_pass **list, const struct verbs_dev *dev,
	       const struct rte_rdma_flow_conf *match, uint32_t priority)
{
	struct verbs_pass *pass;
	int error;

	if (!mlx5dv_is_supported(dev->context->device))
		return EOPNOTSUPP;
	pass = calloc(1, sizeof(*pass));
	if (pass == NULL)
		return ENOMEM;
	error = create(pass, dev, *match, priority);
	if (error != 0) {
		verbs_passes_destroy(pass);
		return error;
	}
	pass->next = *list;
	*list = pass;
	return 0;
}

void
verbs_passes_destroy(struct verbs_pass *list)
{
	for (struct verbs_pass *next; list != NULL; list = next) {
		next = list->next;
		if (list->flow != NULL)
			ibv_destroy_flow(list->flow);
		if (list->matcher != NULL)
			mlx5dv_destroy_flow_matcher(list->matcher);
		free(list);
	}
}

#else

int
verbs_pass_add(struct verbs_pass **list __rte_unused, const struct verbs_dev *dev __rte_unused,
	       const struct rte_rdma_flow_conf *match __rte_unused, uint32_t priority __rte_unused)
{
	return EOPNOTSUPP;
}

void
verbs_passes_destroy(struct verbs_pass *list __rte_unused)
{
}

#endif
