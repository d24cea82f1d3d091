/* SPDX-License-Identifier: BSD-3-Clause */

/* Flow rules. */

#include <netinet/in.h>
#include <string.h>

#include <rte_ether.h>

#include <rte_rdmadev_pmd_raw.h>

#include "core/device.h"

static void
flow_dump(const void *object, FILE *file)
{
	const struct rte_rdma_flow_conf *conf = &((const struct rte_rdma_flow *)object)->conf;

	fprintf(file, " priority=%u %s=%p", conf->priority, conf->wq != NULL ? "wq" : "rss_qp",
		conf->wq != NULL ? (void *)conf->wq : (void *)conf->rss_qp);
}

RDMA_DESTROYER(flow)
static const struct rdma_kind flow_kind = {
	.name = "flow rule",
	.quota = RDMA_QUOTA_FLOWS,
	.close_turn = RDMA_CLOSE_TRAFFIC,
	.destroy = flow_destroy_any,
	.dump = flow_dump,
};

static void
apply_mask(struct rte_rdma_flow_fields *value, struct rte_rdma_flow_fields *mask)
{
	if (value->ether_type == RTE_ETHER_TYPE_IPV4) {
		memset(&mask->source, 0, RTE_RDMA_ADDR_IPV4_OFFSET);
		memset(&mask->dest, 0, RTE_RDMA_ADDR_IPV4_OFFSET);
	}
	mask->vlan &= RTE_ETHER_MAX_VLAN_ID;
	for (size_t i = 0; i < sizeof(*value); i++)
		((uint8_t *)value)[i] &= ((const uint8_t *)mask)[i];
}

/* Returns what is wrong, or NULL. */
static const char *
fields_fault(const struct rte_rdma_flow_fields *value, const struct rte_rdma_flow_fields *mask)
{
	const bool is_ip =
		mask->ether_type == UINT16_MAX && (value->ether_type == RTE_ETHER_TYPE_IPV4 ||
						   value->ether_type == RTE_ETHER_TYPE_IPV6);
	const bool has_ports = mask->protocol == UINT8_MAX &&
			       (value->protocol == IPPROTO_TCP || value->protocol == IPPROTO_UDP);

	if (!rdma_is_zero(value->reserved, sizeof(value->reserved)) ||
	    !rdma_is_zero(mask->reserved, sizeof(mask->reserved)))
		return "a reserved field is set";
	if (mask->vlan != 0 &&
	    (value->vlan > RTE_ETHER_MAX_VLAN_ID || (mask->vlan & RTE_ETHER_MAX_VLAN_ID) == 0))
		return "a VLAN ID has 12 bits";
	if (!is_ip && (mask->protocol != 0 || !rdma_is_zero(&mask->source, sizeof(mask->source)) ||
		       !rdma_is_zero(&mask->dest, sizeof(mask->dest))))
		return "IP fields need all of ether_type to match IPv4 or IPv6";
	if (!has_ports && (mask->source_port | mask->dest_port) != 0)
		return "ports need all of protocol to match TCP or UDP";
	return NULL;
}

static void *
target_of(const struct rte_rdma_flow_conf *conf)
{
	return conf->wq != NULL ? (void *)conf->wq : (void *)conf->rss_qp;
}

static int
conf_complete(struct rte_rdma_flow_conf *conf)
{
	const struct rte_rdma_dev *dev;
	const char *fault;

	if ((conf->wq == NULL) == (conf->rss_qp == NULL))
		return RDMA_REFUSE(NULL, EINVAL, "a flow rule needs either a WQ or an RSS QP");
	dev = rdma_header_of(target_of(conf))->dev;
	if ((conf->flags & ~RTE_RDMA_FLOW_F_EXCLUSIVE) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown flow flags %#x", conf->flags);
	if (conf->priority >= dev->info.nb_flow_priorities)
		return RDMA_REFUSE(dev, EINVAL, "the rule's priority is %u; the last is %u",
				   conf->priority, dev->info.nb_flow_priorities - 1);
	fault = fields_fault(&conf->value, &conf->mask);
	if (fault != NULL)
		return RDMA_REFUSE(dev, EINVAL, "in the flow rule, %s", fault);
	apply_mask(&conf->value, &conf->mask);
	return 0;
}

struct rte_rdma_flow *
rte_rdma_flow_create_sized(const struct rte_rdma_flow_conf *conf, size_t size)
{
	struct rte_rdma_flow_conf ours;
	struct rte_rdma_flow *flow;
	struct rte_rdma_dev *dev;
	int ret = rdma_copy_in(NULL, "rte_rdma_flow_conf", &ours, sizeof(ours), conf, size);

	if (ret == 0)
		ret = conf_complete(&ours);
	if (ret != 0)
		return rdma_fail(ret);
	dev = rdma_header_of(target_of(&ours))->dev;
	flow = rdma_object_alloc(dev, &flow_kind, RTE_MAX(dev->ops->raw->flow_size, sizeof(*flow)),
				 dev->info.socket_id);
	if (flow == NULL)
		return NULL;
	*flow = (struct rte_rdma_flow){.dev = dev, .conf = ours};
	pthread_mutex_lock(&dev->priv->steering_lock);
	ret = dev->ops->raw->flow_create(flow);
	if (ret == 0 && ours.rss_qp != NULL)
		LIST_INSERT_HEAD(&ours.rss_qp->flows, flow, link);
	pthread_mutex_unlock(&dev->priv->steering_lock);
	if (ret != 0)
		return rdma_object_abandon(flow, ret);
	rdma_object_ref(target_of(&ours));
	rdma_object_track(flow);
	return flow;
}

int
rte_rdma_flow_destroy(struct rte_rdma_flow *flow)
{
	void *target;

	if (flow == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the rule is NULL", __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	target = target_of(&flow->conf);
	pthread_mutex_lock(&flow->dev->priv->steering_lock);
	if (flow->conf.rss_qp != NULL)
		LIST_REMOVE(flow, link);
	flow->dev->ops->raw->flow_destroy(flow);
	pthread_mutex_unlock(&flow->dev->priv->steering_lock);
	rdma_object_retire_and_wait(flow);
	rdma_object_unref(target);
	return 0;
}
