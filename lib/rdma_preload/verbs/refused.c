/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device cannot do. With these here, the real library never sees our objects. */

#include "verbs/verbs.h"

int
ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	PRELOAD_PASS(qp->context, ibv_attach_mcast, qp, gid, lid);
	return errno = EOPNOTSUPP;
}

int
ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	PRELOAD_PASS(qp->context, ibv_detach_mcast, qp, gid, lid);
	return errno = EOPNOTSUPP;
}

int
ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	PRELOAD_PASS(qp->context, ibv_query_ece, qp, ece);
	return errno = EOPNOTSUPP;
}

int
ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	PRELOAD_PASS(qp->context, ibv_set_ece, qp, ece);
	return errno = EOPNOTSUPP;
}

int
ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
			    uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	PRELOAD_PASS(context, ibv_resolve_eth_l2_from_gid, context, attr, eth_mac, vid);
	return -(errno = EOPNOTSUPP);
}

struct ibv_mr *
ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		  int access)
{
	PRELOAD_PASS(pd->context, ibv_reg_dmabuf_mr, pd, offset, length, iova, fd, access);
	return preload_fail(EOPNOTSUPP);
}

struct ibv_context *
ibv_import_device(int cmd_fd)
{
	PRELOAD_PASS_IF(preload_is_dpdk_thread(), ibv_import_device, cmd_fd);
	return preload_fail(EOPNOTSUPP);
}

struct ibv_pd *
ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	PRELOAD_PASS(context, ibv_import_pd, context, pd_handle);
	return preload_fail(EOPNOTSUPP);
}

struct ibv_mr *
ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	PRELOAD_PASS(pd->context, ibv_import_mr, pd, mr_handle);
	return preload_fail(EOPNOTSUPP);
}

struct ibv_dm *
ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	PRELOAD_PASS(context, ibv_import_dm, context, dm_handle);
	return preload_fail(EOPNOTSUPP);
}

void
ibv_unimport_pd(struct ibv_pd *pd)
{
	PRELOAD_PASS(pd->context, ibv_unimport_pd, pd);
}

void
ibv_unimport_mr(struct ibv_mr *mr)
{
	PRELOAD_PASS(mr->context, ibv_unimport_mr, mr);
}

void
ibv_unimport_dm(struct ibv_dm *dm)
{
	PRELOAD_PASS(dm->context, ibv_unimport_dm, dm);
}

/*
 * The ABI of libibverbs 1.0. The real library would wrap our objects for it. Its programs find no
 * device, and so have nothing to give to the other calls.
 */
void *preload_old_pointer_call(void);
int preload_old_status_call(void);

void *
preload_old_pointer_call(void)
{
	return preload_fail(EOPNOTSUPP);
}

int
preload_old_status_call(void)
{
	return errno = EOPNOTSUPP;
}

#define OLD(kind, name) __asm__(".symver preload_old_" #kind "_call, ibv_" #name "@IBVERBS_1.0")

OLD(pointer, alloc_pd);
OLD(pointer, create_ah);
OLD(pointer, create_cq);
OLD(pointer, create_qp);
OLD(pointer, create_srq);
OLD(pointer, get_device_guid);
OLD(pointer, get_device_list);
OLD(pointer, get_device_name);
OLD(pointer, open_device);
OLD(pointer, reg_mr);
OLD(status, ack_async_event);
OLD(status, ack_cq_events);
OLD(status, attach_mcast);
OLD(status, close_device);
OLD(status, dealloc_pd);
OLD(status, dereg_mr);
OLD(status, destroy_ah);
OLD(status, destroy_cq);
OLD(status, destroy_qp);
OLD(status, destroy_srq);
OLD(status, detach_mcast);
OLD(status, free_device_list);
OLD(status, get_async_event);
OLD(status, get_cq_event);
OLD(status, modify_qp);
OLD(status, modify_srq);
OLD(status, query_device);
OLD(status, query_gid);
OLD(status, query_pkey);
OLD(status, query_port);
OLD(status, query_qp);
OLD(status, query_srq);
OLD(status, resize_cq);
