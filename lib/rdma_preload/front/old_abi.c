/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The ABI of libibverbs 1.0. The real library would wrap our objects for it. Its programs find no
 * device, and so have nothing to give to the other calls.
 */

#include <errno.h>
#include <stddef.h>

void *preload_old_pointer_call(void);
int preload_old_status_call(void);

void *
preload_old_pointer_call(void)
{
	errno = EOPNOTSUPP;
	return NULL;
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
