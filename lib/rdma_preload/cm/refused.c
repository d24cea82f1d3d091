/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls of librdmacm that the device cannot serve. */

#include <rdma/rsocket.h>

#include "cm/cm.h"

#define REFUSED(function, ...) \
	int function(__VA_ARGS__) \
	{ \
		return preload_result(EOPNOTSUPP); \
	}

#pragma GCC diagnostic ignored "-Wunused-parameter"

REFUSED(rdma_join_multicast, struct rdma_cm_id *id, struct sockaddr *addr, void *context)
REFUSED(rdma_join_multicast_ex, struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
	void *context)
REFUSED(rdma_leave_multicast, struct rdma_cm_id *id, struct sockaddr *addr)
REFUSED(rdma_set_local_ece, struct rdma_cm_id *id, struct ibv_ece *ece)
REFUSED(rdma_get_remote_ece, struct rdma_cm_id *id, struct ibv_ece *ece)
REFUSED(rdma_reject_ece, struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
/* The real one would look inside our IDs. With no rsocket, its kin take only plain descriptors. */
REFUSED(rsocket, int domain, int type, int protocol)
