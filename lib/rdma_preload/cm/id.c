/* SPDX-License-Identifier: BSD-3-Clause */

/* IDs, and the device that they share. */

#include <sys/random.h>

#include "cm/cm.h"

#define PSN_MASK 0xffffffU
#define MAX_ACK_TIMEOUT 31

struct preload_cm_device preload_cm_device;
struct preload_ids preload_ids;

static int
open_device(struct preload_cm_device *device)
{
	const struct rte_rdma_pd_conf pd_conf = {.flags = RTE_RDMA_PD_F_NO_AUTO_MAP};
	const struct rte_rdma_cq_conf cq_conf = {.depth = 1};

	preload_engine.take_cm_event = preload_cm_take_event;
	preload_engine.run_cm_timers = preload_cm_run_timers;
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

struct preload_id *
preload_id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space space)
{
	struct preload_id *id = calloc(1, sizeof(*id));

	if (id == NULL)
		return NULL;
	if (getrandom(&id->recv_psn, sizeof(id->recv_psn), 0) < 0)
		return preload_discard(id, errno);
	id->recv_psn &= PSN_MASK;
	id->is_synchronous = channel == NULL;
	id->cm = (struct rdma_cm_id){
		.channel = channel != NULL ? channel : preload_cm_channel_open(),
		.context = context,
		.ps = space,
		.qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC,
	};
	if (id->cm.channel == NULL)
		return preload_discard(id, errno);
	LIST_INSERT_HEAD(&preload_ids, id, link);
	return id;
}

int
rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
	       enum rdma_port_space ps)
{
	struct preload_id *made;

	if (preload_is_dpdk_thread())
		return preload_result(ENODEV);
	if (ps != RDMA_PS_TCP && ps != RDMA_PS_UDP)
		return preload_result(EOPNOTSUPP);
	PRELOAD_LOCK(-1);
	made = preload_id_alloc(channel, context, ps);
	if (made == NULL)
		return -1;
	*id = &made->cm;
	return 0;
}

void
preload_id_free(struct preload_id *id)
{
	preload_id_hang_up(id);
	LIST_REMOVE(id, link);
	if (id->is_synchronous)
		rdma_destroy_event_channel(id->cm.channel);
	free(id);
}

static int
silence(struct preload_id *id)
{
	PRELOAD_LOCK(EPERM);
	preload_id_move_events(id, NULL);
	preload_id_hang_up(id);
	if (preload_engine.worker != NULL)
		preload_progress();
	return 0;
}

int
rdma_destroy_id(struct rdma_cm_id *id)
{
	struct preload_id *ours = PRELOAD_OF(id, id);
	int error = silence(ours);

	if (error != 0)
		return preload_result(error);
	preload_id_drop_event(ours);
	preload_id_await_acks(ours);
	PRELOAD_LOCK(-1);
	/* The program may have used it while it had an event. */
	preload_id_move_events(ours, NULL);
	preload_id_free(ours);
	return 0;
}

/* Whatever the program still has open would be closed by the kernel, which tells the peers. */
RTE_FINI(preload_hang_up_all)
{
	struct preload_id *id;

	if (preload_cm_device.pd == NULL || preload_is_inside())
		return;
	PRELOAD_LOCK();
	LIST_FOREACH(id, &preload_ids, link)
		preload_id_hang_up(id);
	preload_progress();
}

int
preload_id_change_channel(struct preload_id *id, struct rdma_event_channel *channel)
{
	struct rdma_event_channel *from = id->cm.channel, *to;
	const bool was_synchronous = id->is_synchronous;

	PRELOAD_LOCK(EPERM);
	to = channel != NULL ? channel : preload_cm_channel_open();
	if (to == NULL)
		return errno;
	if (to == from)
		return 0;
	/* The IDs of its waiting requests take after it as they move. */
	id->is_synchronous = channel == NULL;
	preload_id_move_events(id, to);
	id->cm.channel = to;
	if (was_synchronous) {
		preload_id_drop_event(id);
		rdma_destroy_event_channel(from);
	}
	return 0;
}

int
rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct preload_id *ours = PRELOAD_OF(id, id);
	int error = ours->is_synchronous && channel == NULL ?
			    EINVAL :
			    preload_id_change_channel(ours, channel);

	if (error == 0)
		preload_id_await_acks(ours);
	return preload_result(error);
}

static int
set_option(struct preload_id *id, int name, const void *value, size_t size)
{
	const bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
	const uint8_t *byte = value;

	if (name < RDMA_OPTION_ID_TOS || name > RDMA_OPTION_ID_ACK_TIMEOUT)
		return EOPNOTSUPP;
	if (value == NULL || size != (is_flag ? sizeof(int) : sizeof(*byte)))
		return EINVAL;
	if (name == RDMA_OPTION_ID_TOS)
		id->traffic_class = *byte;
	else if (name == RDMA_OPTION_ID_REUSEADDR)
		id->reuses_address = *(const int *)value != 0;
	else if (name == RDMA_OPTION_ID_AFONLY)
		id->keeps_to_family = *(const int *)value != 0;
	else if (*byte <= MAX_ACK_TIMEOUT && !preload_id_is_ud(id))
		id->ack_timeout = *byte;
	else
		return EINVAL;
	return 0;
}

int
rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	PRELOAD_LOCK(-1);
	if (level != RDMA_OPTION_ID)
		return preload_result(EOPNOTSUPP);
	return preload_result(set_option(PRELOAD_OF(id, id), optname, optval, optlen));
}
