/* SPDX-License-Identifier: BSD-3-Clause */

/* Joining and leaving groups. The device joins one when a QP is attached to it. */

#include "cm/cm.h"

int
preload_check_multicast(void)
{
	if ((preload_engine.info.capabilities & RTE_RDMA_CAPA_MULTICAST) != 0)
		return 0;
	return preload_complain(EOPNOTSUPP, "multicast needs a network; name one with --iface");
}

static int
read_group(const struct sockaddr *addr, struct rte_rdma_addr *group)
{
	if (addr == NULL || (addr->sa_family != AF_INET && addr->sa_family != AF_INET6))
		return EINVAL;
	*group = preload_addr_of_socket(addr);
	return 0;
}

static int
join(struct preload_id *id, const struct sockaddr *addr, bool is_send_only, void *context)
{
	struct preload_cm_event *event;
	struct preload_group *group;

	PRELOAD_LOCK(EPERM);

	struct rte_rdma_path path = preload_id_path(id);

	if (read_group(addr, &path.dest) != 0 || !preload_addr_is_multicast(&path.dest) ||
	    !preload_id_is_ud(id) || id->cm.verbs == NULL ||
	    (id->state != PRELOAD_ID_BOUND && id->state != PRELOAD_ID_HAS_ADDRESS) ||
	    rte_rdma_addr_is_ipv4(&path.dest) != rte_rdma_addr_is_ipv4(&path.source))
		return EINVAL;
	if (preload_check_multicast() != 0)
		return EOPNOTSUPP;
	if (preload_gid_find(&path.source) < 0)
		return EADDRNOTAVAIL;
	group = malloc(sizeof(*group));
	event = group != NULL ? preload_id_raise(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0) : NULL;
	if (event == NULL) {
		free(group);
		return ENOMEM;
	}
	*group = (struct preload_group){.addr = path.dest, .is_send_only = is_send_only};
	LIST_INSERT_HEAD(&id->groups, group, link);
	event->group = group;
	event->cm.param.ud = (struct rdma_ud_param){context, .qp_num = RTE_RDMA_MULTICAST_QP_NUM,
						    .qkey = RDMA_UDP_QKEY};
	preload_path_to_verbs(&path, &event->cm.param.ud.ah_attr);
	return 0;
}

int
rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
	struct preload_id *ours = PRELOAD_OF(id, id);

	return preload_id_conclude(ours, join(ours, addr, false, context));
}

int
rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
		       void *context)
{
	const uint32_t needed = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;
	struct preload_id *ours = PRELOAD_OF(id, id);

	if ((mc_join_attr->comp_mask & ~needed) != 0)
		return preload_result(EOPNOTSUPP);
	if (mc_join_attr->comp_mask != needed ||
	    mc_join_attr->join_flags > RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER)
		return preload_result(EINVAL);
	return preload_id_conclude(
		ours, join(ours, mc_join_attr->addr,
			   mc_join_attr->join_flags != RDMA_MC_JOIN_FLAG_FULLMEMBER, context));
}

static int
change_qp(int (*call)(struct ibv_qp *, const union ibv_gid *, uint16_t), struct preload_id *id,
	  const struct preload_group *group)
{
	union ibv_gid gid;

	memcpy(&gid, &group->addr, sizeof(gid));
	return id->cm.qp != NULL && !group->is_send_only ? call(id->cm.qp, &gid, 0) : 0;
}

int
preload_id_attach(struct preload_id *id, const struct preload_group *group)
{
	return change_qp(ibv_attach_mcast, id, group);
}

/* Returns whether the program had yet to take the event of the join. */
static bool
cancel_join(struct preload_id *id, const struct preload_group *group)
{
	struct preload_queue *queue = preload_cm_queue_of(id->cm.channel);

	PRELOAD_QUEUE_FOREACH(notice, queue)
	{
		if (preload_cm_event_of(notice)->group == group) {
			preload_queue_remove(queue, notice);
			free(preload_cm_event_of(notice));
			return true;
		}
	}
	return false;
}

int
rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct preload_id *ours = PRELOAD_OF(id, id);
	struct preload_group *group;
	struct rte_rdma_addr wanted;

	if (read_group(addr, &wanted) != 0)
		return preload_result(EINVAL);
	PRELOAD_LOCK(-1);
	LIST_FOREACH(group, &ours->groups, link)
		if (memcmp(&group->addr, &wanted, sizeof(wanted)) == 0)
			break;
	if (group == NULL)
		return preload_result(EADDRNOTAVAIL);
	if (!cancel_join(ours, group))
		change_qp(ibv_detach_mcast, ours, group);
	LIST_REMOVE(group, link);
	free(group);
	return 0;
}

void
preload_id_forget_groups(struct preload_id *id)
{
	for (struct preload_group *group = LIST_FIRST(&id->groups), *next; group != NULL;
	     group = next) {
		next = LIST_NEXT(group, link);
		free(group);
	}
}
