/* SPDX-License-Identifier: BSD-3-Clause */

/* The application's own verbs objects in, and ours out. */

#include <rte_errno.h>

#include "data_path/data_path.h"
#include "ops/operations.h"
#include "rte_pmd_rdma_verbs.h"

#define NAME "rdma_verbs"

/* Sets rte_errno if not. */
static bool
is_ours(const struct rte_rdma_dev *dev, int error_if_null)
{
	if (dev == NULL)
		rte_errno = -VERBS_REFUSE(error_if_null, NAME, "no such device or object");
	else if (dev->ops->qp_create != verbs_qp_create)
		rte_errno = -VERBS_REFUSE(ENOTSUP, dev->name, "not a device of " NAME);
	return dev != NULL && dev->ops->qp_create == verbs_qp_create;
}

int
rte_pmd_rdma_verbs_adopt_context(const char *name, struct ibv_context *context, uint8_t port_num)
{
	if (context == NULL)
		return VERBS_REFUSE(EINVAL, NAME, "the context to adopt is NULL");
	return verbs_dev_start(name, NULL, &verbs_own_data_path, context, port_num, false);
}

struct ibv_context *
rte_pmd_rdma_verbs_context(int16_t dev_id)
{
	struct rte_rdma_dev *dev = rte_rdma_pmd_get_dev(dev_id);

	return is_ours(dev, ENODEV) ? verbs_dev_of(dev)->context : NULL;
}

struct rte_rdma_pd *
rte_pmd_rdma_verbs_adopt_pd_sized(int16_t dev_id, struct ibv_pd *pd,
				  const struct rte_rdma_pd_conf *conf, size_t size)
{
	struct ibv_context *context = rte_pmd_rdma_verbs_context(dev_id);
	struct rte_rdma_pd *ours;

	if (context == NULL)
		return NULL;
	if (pd == NULL || pd->context != context) {
		rte_errno = -VERBS_REFUSE(EINVAL, NAME,
					  "the domain to adopt is not of the device's context");
		return NULL;
	}
	verbs_pd_to_adopt = pd;
	ours = rte_rdma_pd_create_sized(dev_id, conf, size);
	verbs_pd_to_adopt = NULL;
	return ours;
}

struct ibv_pd *
rte_pmd_rdma_verbs_pd(const struct rte_rdma_pd *pd)
{
	return is_ours(pd != NULL ? pd->dev : NULL, EINVAL) ? verbs_pd_of(pd) : NULL;
}

struct ibv_mr *
rte_pmd_rdma_verbs_mr(const struct rte_rdma_mr *mr)
{
	if (!is_ours(mr != NULL && !mr->revoked ? mr->pd->dev : NULL, EINVAL))
		return NULL;
	return container_of(mr, const struct verbs_mr, base)->mr;
}

struct ibv_qp *
rte_pmd_rdma_verbs_qp(const struct rte_rdma_qp *qp)
{
	if (!is_ours(qp != NULL ? qp->pd->dev : NULL, EINVAL))
		return NULL;
	return container_of(qp, const struct verbs_qp, base)->qp;
}
