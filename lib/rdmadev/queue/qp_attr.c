/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking and merging a QP's attributes. */

#include <assert.h>
#include <string.h>

#include <rte_bitops.h>

#include <rte_rdmadev_pmd_multicast.h>

#include "queue/qp_attr.h"

#define ACCESS_REMOTE \
	(RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ | RTE_RDMA_ACCESS_REMOTE_ATOMIC)
#define MIN_MTU 256U
#define MAX_RETRIES 7U
#define MAX_FLOW_LABEL 0xfffffU
#define MAX_PRIORITY 7U

static_assert(sizeof(struct rte_rdma_path) == 64, "the size is ABI");
static_assert(sizeof(struct rte_rdma_endpoint) == 64, "the size is ABI");

#define ON_RC (1U << RTE_RDMA_QP_RC)
#define ON_CONNECTED (ON_RC | 1U << RTE_RDMA_QP_UC)
#define ON_UD (1U << RTE_RDMA_QP_UD)

#define FIELD(bit, member, types) \
	{ \
		RTE_RDMA_QP_ATTR_##bit, types, offsetof(struct rte_rdma_qp_attr, member), \
			RTE_SIZEOF_FIELD(struct rte_rdma_qp_attr, member) \
	}

static const struct {
	uint32_t bit;
	uint8_t types;
	uint8_t offset;
	uint8_t size;
} fields[] = {
	FIELD(ACCESS, access, ON_CONNECTED),
	FIELD(QKEY, qkey, ON_UD),
	FIELD(PATH, path, ON_CONNECTED),
	FIELD(DEST_QP_NUM, dest_qp_num, ON_CONNECTED),
	FIELD(RECV_PSN, recv_psn, ON_CONNECTED),
	FIELD(MTU, mtu, ON_CONNECTED),
	FIELD(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, ON_RC),
	FIELD(RNR_DELAY, rnr_delay_us, ON_RC),
	FIELD(SEND_PSN, send_psn, ON_CONNECTED | ON_UD),
	FIELD(MAX_RD_ATOMIC, max_rd_atomic, ON_RC),
	FIELD(TIMEOUT, timeout_us, ON_RC),
	FIELD(RETRY_COUNT, retry_count, ON_RC),
	FIELD(RNR_RETRY, rnr_retry, ON_RC),
	FIELD(EARLY_RETRY, early_retry_us, ON_RC),
	FIELD(RATE_LIMIT, rate_limit_kbps, ON_CONNECTED | ON_UD),
};

void
rdma_qp_attr_defaults(const struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr)
{
	*attr = (struct rte_rdma_qp_attr){
		.access = ACCESS_REMOTE,
		.qkey = 0x01234567,
		.mtu = qp->worker->dev->info.max_mtu,
		.timeout_us = 67109, /* 4.096 us * 2^14 */
		.rnr_delay_us = 640,
		.max_rd_atomic = qp->max_rd_atomic,
		.max_dest_rd_atomic = qp->max_rd_atomic,
		.retry_count = MAX_RETRIES,
		.rnr_retry = RTE_RDMA_RNR_RETRY_FOREVER,
	};
	rte_rdma_pmd_random(&attr->send_psn, sizeof(attr->send_psn));
	attr->send_psn &= RDMA_PSN_MAX;
}

/* The mask bits that mean something on this type of QP. */
static uint32_t
mask_of_type(enum rte_rdma_qp_type type)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < RTE_DIM(fields); i++)
		if ((fields[i].types & 1U << type) != 0)
			mask |= fields[i].bit;
	return mask;
}

static int
path_check_fields(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path)
{
	char source[RTE_RDMA_ADDR_STRLEN], dest[RTE_RDMA_ADDR_STRLEN];

	if ((path->flags & ~RTE_RDMA_PATH_F_MAC) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown path flags in %#x", path->flags);
	if (!rdma_is_zero(path->reserved, sizeof(path->reserved)))
		return RDMA_REFUSE(dev, EINVAL, "the path's reserved bytes are not zero");
	if (path->flow_label > MAX_FLOW_LABEL)
		return RDMA_REFUSE(dev, EINVAL, "flow_label %#x has over 20 bits",
				   path->flow_label);
	if (path->priority > MAX_PRIORITY)
		return RDMA_REFUSE(dev, EINVAL, "priority is %u; the most is %u", path->priority,
				   MAX_PRIORITY);
	if (!rdma_addr_is_any(&path->source) && !rdma_addr_is_any(&path->dest) &&
	    rte_rdma_addr_is_ipv4(&path->source) != rte_rdma_addr_is_ipv4(&path->dest))
		return RDMA_REFUSE(dev, EINVAL, "the path from %s to %s mixes IPv4 and IPv6",
				   rte_rdma_addr_format(&path->source, source, sizeof(source)),
				   rte_rdma_addr_format(&path->dest, dest, sizeof(dest)));
	if ((path->flags & RTE_RDMA_PATH_F_MAC) != 0)
		return rdma_dev_require(dev, RTE_RDMA_CAPA_CHOOSE_MAC, "a MAC address set by hand");
	return 0;
}

static int
path_check_unicast(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path)
{
	char dest[RTE_RDMA_ADDR_STRLEN];

	if (rdma_addr_is_group(&path->dest))
		return RDMA_REFUSE(dev, EINVAL, "the destination %s is not unicast",
				   rte_rdma_addr_format(&path->dest, dest, sizeof(dest)));
	return path_check_fields(dev, path);
}

int
rdma_path_check(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path)
{
	if (rdma_addr_is_any(&path->dest))
		return RDMA_REFUSE(dev, EINVAL, "the path has no destination");
	return path_check_unicast(dev, path);
}

int
rdma_ah_path_check(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path)
{
	if (!rte_rdma_pmd_addr_is_multicast(&path->dest))
		return rdma_path_check(dev, path);
	if (rdma_dev_require(dev, RTE_RDMA_CAPA_MULTICAST, "multicast") != 0)
		return -ENOTSUP;
	return path_check_fields(dev, path);
}

struct rte_rdma_path
rdma_path_with_defaults(const struct rte_rdma_path *path)
{
	struct rte_rdma_path complete = *path;

	if (complete.hop_limit == 0)
		complete.hop_limit = RDMA_DEFAULT_HOP_LIMIT;
	if (rdma_addr_is_any(&complete.source))
		complete.source = (struct rte_rdma_addr){0};
	return complete;
}

static int
check_ranges(const struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	const struct rte_rdma_dev *dev = qp->worker->dev;
	const uint32_t max_rd_atomic = qp->max_rd_atomic;
	const struct {
		uint32_t bit;
		const char *name;
		uint32_t value, min, max;
	} ranges[] = {
		{RTE_RDMA_QP_ATTR_DEST_QP_NUM, "dest_qp_num", attr->dest_qp_num, RDMA_QP_NUM_MIN,
		 RDMA_QP_NUM_MAX},
		{RTE_RDMA_QP_ATTR_RECV_PSN, "recv_psn", attr->recv_psn, 0, RDMA_PSN_MAX},
		{RTE_RDMA_QP_ATTR_SEND_PSN, "send_psn", attr->send_psn, 0, RDMA_PSN_MAX},
		{RTE_RDMA_QP_ATTR_MTU, "mtu", attr->mtu, MIN_MTU, dev->info.max_mtu},
		{RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, 0,
		 max_rd_atomic},
		{RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic",
		 attr->max_dest_rd_atomic, 0, max_rd_atomic},
		{RTE_RDMA_QP_ATTR_RETRY_COUNT, "retry_count", attr->retry_count, 0, MAX_RETRIES},
		{RTE_RDMA_QP_ATTR_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, MAX_RETRIES},
	};

	for (size_t i = 0; i < RTE_DIM(ranges); i++)
		if ((attr->mask & ranges[i].bit) != 0 &&
		    (ranges[i].value < ranges[i].min || ranges[i].value > ranges[i].max))
			return RDMA_REFUSE(dev, EINVAL, "%s is %u; it must be %u to %u",
					   ranges[i].name, ranges[i].value, ranges[i].min,
					   ranges[i].max);
	return 0;
}

int
rdma_qp_attr_check(const struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	const struct rte_rdma_dev *dev = qp->worker->dev;
	uint32_t foreign = attr->mask & ~mask_of_type(qp->type);
	int ret;

	if (foreign != 0)
		return RDMA_REFUSE(dev, EINVAL, "mask bits %#x mean nothing on this type of QP",
				   foreign);
	if ((attr->mask & RTE_RDMA_QP_ATTR_ACCESS) != 0 && (attr->access & ~ACCESS_REMOTE) != 0)
		return RDMA_REFUSE(dev, EINVAL, "access %#x has bits that are no remote rights",
				   attr->access);
	if ((attr->mask & RTE_RDMA_QP_ATTR_MTU) != 0 && !rte_is_power_of_2(attr->mtu))
		return RDMA_REFUSE(dev, EINVAL, "mtu is %u; it must be a power of 2, %u to %u",
				   attr->mtu, MIN_MTU, dev->info.max_mtu);
	ret = check_ranges(qp, attr);
	if (ret == 0 && (attr->mask & RTE_RDMA_QP_ATTR_PATH) != 0)
		ret = path_check_unicast(dev, &attr->path);
	if (ret == 0 && (attr->mask & RTE_RDMA_QP_ATTR_EARLY_RETRY) != 0 &&
	    attr->early_retry_us != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_EARLY_RETRY, "early retries");
	if (ret == 0 && (attr->mask & RTE_RDMA_QP_ATTR_RATE_LIMIT) != 0 &&
	    attr->rate_limit_kbps != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_RATE_LIMIT, "a rate limit");
	return ret;
}

void
rdma_qp_attr_merge(struct rte_rdma_qp_attr *to, const struct rte_rdma_qp_attr *from)
{
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		if ((from->mask & fields[i].bit) != 0)
			memcpy((char *)to + fields[i].offset, (const char *)from + fields[i].offset,
			       fields[i].size);
	if ((from->mask & RTE_RDMA_QP_ATTR_PATH) != 0)
		to->path = rdma_path_with_defaults(&from->path);
	to->mask |= from->mask;
}

struct attr_read {
	const struct rte_rdma_qp *qp;
	struct rte_rdma_qp_attr *attr;
};

static int
attr_read(void *arg)
{
	const struct attr_read *read = arg;

	*read->attr = read->qp->attr;
	read->attr->state = read->qp->state;
	read->attr->mask = 0;
	return 0;
}

int
rdma_qp_attr_read(struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr)
{
	struct attr_read read = {.qp = qp, .attr = attr};

	return rte_rdma_pmd_worker_call(qp->worker, attr_read, &read);
}
