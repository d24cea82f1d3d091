/* SPDX-License-Identifier: BSD-3-Clause */

/* Turns a ConnectX's scatter-to-CQE off for a QP. */

#include <stdlib.h>

#include "ops/direct.h"

#ifdef VERBS_HAVE_LIBMLX5

#include <infiniband/mlx5dv.h>

struct ibv_qp *
verbs_direct_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct mlx5dv_qp_init_attr direct = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE,
	};
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};

	if (!mlx5dv_is_supported(pd->context->device))
		return ibv_create_qp(pd, attr);
	return mlx5dv_create_qp(pd->context, &extended, &direct);
}

#else

#include <rte_common.h>

/* libibverbs may still load libmlx5, which can then be told only for the whole process. */
RTE_INIT(turn_scatter_off)
{
	setenv("MLX5_SCATTER_TO_CQE", "0", 1);
}

struct ibv_qp *
verbs_direct_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	return ibv_create_qp(pd, attr);
}

#endif
