/* SPDX-License-Identifier: BSD-3-Clause */

/* Contexts: the owners of tenants' objects, and their limits. */

#include <inttypes.h>

#include <rte_memory.h>

#include "core/device.h"

static const struct {
	enum rdma_quota quota;
	size_t offset;
} fields[] = {
	{RDMA_QUOTA_PDS, offsetof(struct rte_rdma_quota, pds)},
	{RDMA_QUOTA_MRS, offsetof(struct rte_rdma_quota, mrs)},
	{RDMA_QUOTA_MWS, offsetof(struct rte_rdma_quota, mws)},
	{RDMA_QUOTA_AHS, offsetof(struct rte_rdma_quota, ahs)},
	{RDMA_QUOTA_CQS, offsetof(struct rte_rdma_quota, cqs)},
	{RDMA_QUOTA_SRQS, offsetof(struct rte_rdma_quota, srqs)},
	{RDMA_QUOTA_QPS, offsetof(struct rte_rdma_quota, qps)},
	{RDMA_QUOTA_LISTENERS, offsetof(struct rte_rdma_quota, listeners)},
};

static uint32_t *
field_of(struct rte_rdma_quota *amounts, size_t index)
{
	return RTE_PTR_ADD(amounts, fields[index].offset);
}

static void
context_dump(const void *object, FILE *file)
{
	const struct rte_rdma_context *context = object;

	fprintf(file, " mr_bytes=%" PRIu64, context->mr_bytes);
}

RDMA_DESTROYER(context)
static const struct rdma_kind context_kind = {
	.name = "context",
	.is_context = true,
	.on_libc_heap = true,
	/* It may own objects on workers that are newer than itself. */
	.close_turn = RDMA_CLOSE_TRAFFIC,
	.destroy = context_destroy_any,
	.dump = context_dump,
};

struct rte_rdma_context *
rte_rdma_context_create_sized(int16_t dev_id, const struct rte_rdma_quota *limits, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_context *context;
	struct rte_rdma_quota ours;
	int ret;

	if (dev == NULL)
		return NULL;
	ret = rdma_copy_in(dev, "rte_rdma_quota", &ours, sizeof(ours), limits, size);
	if (ret != 0)
		return rdma_fail(ret);
	context = rdma_object_alloc(dev, &context_kind, sizeof(*context), SOCKET_ID_ANY);
	if (context == NULL)
		return NULL;
	context->dev = dev;
	TAILQ_INIT(&context->tracked);
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		context->limits[fields[i].quota] = *field_of(&ours, i);
	context->max_mr_bytes = ours.mr_bytes != 0 ? ours.mr_bytes : UINT64_MAX;
	rdma_object_track(context);
	return context;
}

int
rte_rdma_context_destroy(struct rte_rdma_context *context)
{
	int ret;

	if (context == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the context is NULL", __func__);
	ret = rdma_object_claim(context);
	if (ret != 0)
		return ret;
	ret = rdma_objects_destroy(context->dev, &context->tracked);
	if (ret == 0)
		rdma_object_retire(context);
	else
		rdma_object_unclaim(context);
	return ret;
}

int
rte_rdma_context_usage_get_sized(const struct rte_rdma_context *context,
				 struct rte_rdma_quota *usage, size_t size)
{
	struct rte_rdma_quota ours = {0};

	if (context == NULL || usage == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_context_usage_get: an argument is NULL");
	if (rdma_process_check() != 0)
		return -EPERM;
	rdma_dev_lock(context->dev);
	ours.mr_bytes = context->mr_bytes;
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		*field_of(&ours, i) = context->nb_objects[fields[i].quota];
	rdma_dev_unlock(context->dev);
	rdma_copy_out(usage, size, &ours, sizeof(ours));
	return 0;
}

int
rdma_context_check_same(const void *object, const void *other)
{
	if (object == NULL || other == NULL || rdma_context_of(object) == rdma_context_of(other))
		return 0;
	return RDMA_REFUSE(rdma_header_of(object)->dev, EPERM,
			   "the %s and the %s belong to different contexts",
			   rdma_header_of(object)->kind->name, rdma_header_of(other)->kind->name);
}

int
rdma_context_charge(struct rte_rdma_context *context, uint64_t from, uint64_t to)
{
	uint64_t others;
	bool fits;

	if (context == NULL)
		return 0;
	rdma_dev_lock(context->dev);
	others = context->mr_bytes - from;
	fits = to <= context->max_mr_bytes - others;
	if (fits)
		context->mr_bytes = others + to;
	rdma_dev_unlock(context->dev);
	if (fits)
		return 0;
	return RDMA_REFUSE(context->dev, EDQUOT,
			   "a region of %" PRIu64 " bytes beside %" PRIu64
			   " exceeds the context's limit of %" PRIu64,
			   to, others, context->max_mr_bytes);
}
