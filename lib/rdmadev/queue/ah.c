/* SPDX-License-Identifier: BSD-3-Clause */

/* Address handles, and the way back to the sender of a datagram. */

#include <string.h>

#include <rte_ip.h>

#include "queue/qp_attr.h"

static void
ah_dump(const void *object, FILE *file)
{
	const struct rte_rdma_ah *ah = object;

	fprintf(file, " pd=%p", (void *)ah->pd);
}

RDMA_DESTROYER(ah)
static const struct rdma_kind ah_kind = {
	.name = "address handle",
	.quota = RDMA_QUOTA_AHS,
	.on_libc_heap = true,
	.destroy = ah_destroy_any,
	.dump = ah_dump,
};

struct rte_rdma_ah *
rte_rdma_ah_create(struct rte_rdma_pd *pd, const struct rte_rdma_path *path)
{
	struct rte_rdma_path complete;
	struct rte_rdma_dev *dev;
	struct rte_rdma_ah *ah;
	int ret;

	if (pd == NULL || path == NULL)
		return rdma_fail(
			RDMA_REFUSE(NULL, EINVAL, "an address handle needs a domain and a path"));
	dev = pd->dev;
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_UD, "address handles");
	if (ret == 0)
		ret = rdma_ah_path_check(dev, path);
	if (ret != 0)
		return rdma_fail(ret);
	ah = rdma_object_alloc_in(dev, rdma_context_of(pd), &ah_kind,
				  RTE_MAX(dev->ops->ah_size, sizeof(*ah)), SOCKET_ID_ANY);
	if (ah == NULL)
		return NULL;
	ah->pd = pd;
	complete = rdma_path_with_defaults(path);
	ret = dev->ops->ah_create != NULL ? dev->ops->ah_create(ah, &complete) : 0;
	if (ret != 0)
		return rdma_object_abandon(ah, ret);
	rdma_object_ref(pd);
	rdma_object_track(ah);
	return ah;
}

int
rte_rdma_ah_destroy(struct rte_rdma_ah *ah)
{
	struct rte_rdma_pd *pd;

	if (ah == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the handle is NULL", __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	pd = ah->pd;
	if (pd->dev->ops->ah_destroy != NULL)
		pd->dev->ops->ah_destroy(ah);
	rdma_object_retire(ah);
	rdma_object_unref(pd);
	return 0;
}

/* The one's complement sum of a header with a right checksum is all ones. */
static bool
is_ipv4_header(const struct rte_ipv4_hdr *header)
{
	return header->version_ihl == RTE_IPV4_VHL_DEF &&
	       rte_raw_cksum(header, sizeof(*header)) == UINT16_MAX;
}

/*
 * An IPv6 header fills the 40 bytes. An IPv4 header is in the last 20 and the first 20 are
 * undefined (RoCEv2 annex, A17.4.5.2), so only its checksum can tell it from the end of the other.
 */
int
rte_rdma_path_from_grh(const void *grh, struct rte_rdma_path *path)
{
	struct rte_rdma_path back = {0};
	struct rte_ipv4_hdr ipv4;
	struct rte_ipv6_hdr ipv6;
	uint32_t first_word;

	if (grh == NULL || path == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: grh or path is NULL", __func__);
	memcpy(&ipv4, (const char *)grh + RTE_RDMA_GRH_SIZE - sizeof(ipv4), sizeof(ipv4));
	memcpy(&ipv6, grh, sizeof(ipv6));
	first_word = rte_be_to_cpu_32(ipv6.vtc_flow);
	if (first_word >> 28 == 6 && !is_ipv4_header(&ipv4)) {
		memcpy(&back.dest, &ipv6.src_addr, sizeof(back.dest));
		memcpy(&back.source, &ipv6.dst_addr, sizeof(back.source));
		back.traffic_class = (first_word & RTE_IPV6_HDR_TC_MASK) >> RTE_IPV6_HDR_TC_SHIFT;
		back.flow_label = first_word & RTE_IPV6_HDR_FL_MASK;
	} else if (ipv4.version_ihl == RTE_IPV4_VHL_DEF) {
		back.dest = rte_rdma_addr_from_ipv4(&ipv4.src_addr);
		back.source = rte_rdma_addr_from_ipv4(&ipv4.dst_addr);
		back.traffic_class = ipv4.type_of_service;
	} else {
		return RDMA_REFUSE(NULL, EINVAL, "the datagram starts with no IP header");
	}
	/* A congestion mark was about the way here (RFC 3168, 5). */
	if ((back.traffic_class & RTE_IPV4_HDR_ECN_MASK) == RTE_IPV4_HDR_ECN_CE)
		back.traffic_class &= ~1U;
	if (rdma_addr_is_group(&back.source))
		back.source = (struct rte_rdma_addr){0};
	*path = back;
	return 0;
}
