/* SPDX-License-Identifier: BSD-3-Clause */

/* Enhanced connection establishment, as on a device and with peers that have no options for it. */

#include "cm/cm.h"

int
rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	const bool is_valid = ece != NULL && ece->vendor_id != 0 && ece->comp_mask == 0;

	return preload_result(is_valid && id->qp == NULL ? 0 : EINVAL);
}

int
rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	if (id->qp != NULL || ece == NULL)
		return preload_result(EINVAL);
	*ece = (struct ibv_ece){0};
	return 0;
}

int
rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return rdma_reject(id, private_data, private_data_len);
}
