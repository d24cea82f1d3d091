/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_RULE_H
#define RTE_RDMADEV_PMD_RULE_H

/* Matches a frame against a flow rule, in software. */

#include <rte_rdmadev_pmd_frame.h>

/* Which of a rule's fields count. */
#define RTE_RDMA_PMD_RULE_F_MACS (1U << 0)
#define RTE_RDMA_PMD_RULE_F_TYPES (1U << 1) /* The VLAN or the EtherType. */
#define RTE_RDMA_PMD_RULE_F_IP (1U << 2)

static inline bool
rte_rdma_pmd_has_bits(const void *bytes, size_t size)
{
	static const struct rte_rdma_flow_fields none;

	return memcmp(bytes, &none, size) != 0;
}

static inline uint32_t
rte_rdma_pmd_rule_flags(const struct rte_rdma_flow_fields *mask)
{
	const size_t ip_offset = offsetof(struct rte_rdma_flow_fields, source);

	return (rte_rdma_pmd_has_bits(mask, offsetof(struct rte_rdma_flow_fields, vlan)) ?
			RTE_RDMA_PMD_RULE_F_MACS :
			0) |
	       ((mask->vlan | mask->ether_type) != 0 ? RTE_RDMA_PMD_RULE_F_TYPES : 0) |
	       (rte_rdma_pmd_has_bits((const char *)mask + ip_offset, sizeof(*mask) - ip_offset) ?
			RTE_RDMA_PMD_RULE_F_IP :
			0);
}

/* `size` is a constant, and whole 32-bit words. */
static __rte_always_inline bool
rte_rdma_pmd_bytes_match(const void *bytes, const void *value, const void *mask, size_t size)
{
	uint32_t differences = 0;

	for (size_t offset = 0; offset < size; offset += sizeof(uint32_t)) {
		uint32_t found, wanted, counted;

		memcpy(&found, (const char *)bytes + offset, sizeof(found));
		memcpy(&wanted, (const char *)value + offset, sizeof(wanted));
		memcpy(&counted, (const char *)mask + offset, sizeof(counted));
		differences |= (found & counted) ^ wanted;
	}
	return differences == 0;
}

static __rte_always_inline bool
rte_rdma_pmd_addresses_match(const struct rte_rdma_flow_conf *conf,
			     const struct rte_rdma_pmd_headers *headers)
{
	const uint8_t *ip = headers->ip;

	if (!rte_rdma_pmd_is_ipv4(headers))
		return rte_rdma_pmd_bytes_match(ip + offsetof(struct rte_ipv6_hdr, src_addr),
						&conf->value.source, &conf->mask.source,
						sizeof(conf->mask.source)) &&
		       rte_rdma_pmd_bytes_match(ip + offsetof(struct rte_ipv6_hdr, dst_addr),
						&conf->value.dest, &conf->mask.dest,
						sizeof(conf->mask.dest));
	return rte_rdma_pmd_bytes_match(ip + offsetof(struct rte_ipv4_hdr, src_addr),
					conf->value.source.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
					conf->mask.source.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
					sizeof(rte_be32_t)) &&
	       rte_rdma_pmd_bytes_match(ip + offsetof(struct rte_ipv4_hdr, dst_addr),
					conf->value.dest.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
					conf->mask.dest.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
					sizeof(rte_be32_t));
}

static __rte_always_inline bool
rte_rdma_pmd_ip_matches(const struct rte_rdma_flow_conf *conf,
			const struct rte_rdma_pmd_headers *headers)
{
	if (headers->ip == NULL ||
	    (headers->protocol & conf->mask.protocol) != conf->value.protocol ||
	    !rte_rdma_pmd_addresses_match(conf, headers))
		return false;
	if ((conf->mask.source_port | conf->mask.dest_port) == 0)
		return true;
	return headers->ports != NULL &&
	       (rte_rdma_pmd_be16_at(headers->ports) & conf->mask.source_port) ==
		       conf->value.source_port &&
	       (rte_rdma_pmd_be16_at(headers->ports + sizeof(rte_be16_t)) & conf->mask.dest_port) ==
		       conf->value.dest_port;
}

static __rte_always_inline bool
rte_rdma_pmd_rule_matches(const struct rte_rdma_flow_conf *conf, uint32_t flags,
			  const uint8_t *frame, const struct rte_rdma_pmd_headers *headers)
{
	if (flags == 0)
		return true;
	if ((flags & RTE_RDMA_PMD_RULE_F_MACS) != 0 &&
	    !rte_rdma_pmd_bytes_match(frame, &conf->value, &conf->mask,
				      offsetof(struct rte_rdma_flow_fields, vlan)))
		return false;
	if ((flags & RTE_RDMA_PMD_RULE_F_TYPES) != 0 &&
	    ((headers->ether_type & conf->mask.ether_type) != conf->value.ether_type ||
	     (conf->mask.vlan != 0 &&
	      (headers->vlan == 0 || (headers->vlan & conf->mask.vlan) != conf->value.vlan))))
		return false;
	return (flags & RTE_RDMA_PMD_RULE_F_IP) == 0 || rte_rdma_pmd_ip_matches(conf, headers);
}

#endif /* RTE_RDMADEV_PMD_RULE_H */
