/* SPDX-License-Identifier: BSD-3-Clause */

/* The program's calls that make, change and destroy an ID. */

#include "cm/cm.h"

#define MAX_ACK_TIMEOUT 31

static void
take_event(const struct rte_rdma_event *event)
{
	if (event->type == RTE_RDMA_EVENT_CONNECT_REQUEST)
		preload_listener_take_request(event->user, event->object);
	else
		preload_id_take_outcome(event->user, event);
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
	preload_engine.take_cm_event = take_event;
	preload_engine.run_cm_timers = preload_cm_run_timers;
	made = preload_id_alloc(channel, context, ps);
	if (made == NULL)
		return -1;
	*id = &made->cm;
	return 0;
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

/* In the states in which Linux allows it. */
static int
set_flag(struct preload_id *id, int name, bool is_on)
{
	const struct sockaddr *bound = &id->cm.route.addr.src_addr;

	if (name == RDMA_OPTION_ID_REUSEADDR) {
		if (id->state == PRELOAD_ID_LISTENING || (!is_on && id->state != PRELOAD_ID_IDLE))
			return EINVAL;
		id->reuses_address = is_on;
		return 0;
	}
	if (id->state > PRELOAD_ID_BOUND)
		return EINVAL;
	id->has_chosen_family = true;
	id->keeps_to_family = is_on || bound->sa_family == AF_INET;
	return 0;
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
	if (is_flag)
		return set_flag(id, name, *(const int *)value != 0);
	if (name == RDMA_OPTION_ID_TOS)
		id->traffic_class = *byte;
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
