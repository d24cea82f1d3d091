/* SPDX-License-Identifier: BSD-3-Clause */

/* The device that all IDs share. */

#include "cm/cm.h"

struct preload_cm_device preload_cm_device;

static int
open_device(struct preload_cm_device *device)
{
	const struct rte_rdma_pd_conf pd_conf = {.flags = RTE_RDMA_PD_F_NO_AUTO_MAP};
	const struct rte_rdma_cq_conf cq_conf = {.depth = 1};

	if (device->carrier_pd == NULL)
		device->carrier_pd = rte_rdma_pd_create(preload_engine.dev_id, &pd_conf);
	if (device->carrier_cq == NULL)
		device->carrier_cq = rte_rdma_cq_create(preload_engine.worker, &cq_conf);
	if (device->carrier_pd == NULL || device->carrier_cq == NULL)
		return preload_creation_error();
	if (device->verbs == NULL)
		device->verbs = ibv_open_device(preload_device);
	if (device->verbs != NULL)
		device->pd = ibv_alloc_pd(device->verbs);
	return device->pd != NULL ? 0 : errno;
}

int
preload_cm_start(void)
{
	int error = preload_start();

	if (error != 0)
		return error;
	PRELOAD_LOCK(EPERM);
	return preload_cm_device.pd != NULL ? 0 : open_device(&preload_cm_device);
}

struct ibv_context **
rdma_get_devices(int *num_devices)
{
	int error = preload_cm_start();
	struct ibv_context **list = error == 0 ? calloc(2, sizeof(*list)) : preload_fail(error);

	if (list != NULL)
		list[0] = preload_cm_device.verbs;
	if (num_devices != NULL)
		*num_devices = list != NULL;
	return list;
}

void
rdma_free_devices(struct ibv_context **list)
{
	free(list);
}
