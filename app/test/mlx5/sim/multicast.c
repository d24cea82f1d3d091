/* SPDX-License-Identifier: BSD-3-Clause */

/* Multicast groups. A datagram reaches the members in its sender's process. */

#include "nic.h"

struct attachment {
	LIST_ENTRY(attachment) link;
	struct qp *qp;
	struct in6_addr group;
};

static LIST_HEAD(, attachment) attachments;

static struct attachment *
find(const struct qp *qp, const void *group)
{
	struct attachment *entry;

	LIST_FOREACH(entry, &attachments, link)
		if (entry->qp == qp && memcmp(&entry->group, group, sizeof(entry->group)) == 0)
			break;
	return entry;
}

/* As in Linux, it is a use of the QP, and doing it twice is doing it once. */
int
multicast_attach(const struct command *command)
{
	const struct ib_uverbs_attach_mcast *request = command->in;
	struct qp *qp = object_find(command->context, OBJECT_QP, request->qp_handle);
	struct attachment *entry;

	if (qp == NULL || qp->type != IBV_QPT_UD || !port_is_group(request->gid))
		return EINVAL;
	if (find(qp, request->gid) != NULL)
		return 0;
	entry = sim_alloc(sizeof(*entry));
	entry->qp = qp;
	memcpy(&entry->group, request->gid, sizeof(entry->group));
	LIST_INSERT_HEAD(&attachments, entry, link);
	qp->base.nb_users++;
	return 0;
}

static void
detach(struct attachment *entry)
{
	entry->qp->base.nb_users--;
	LIST_REMOVE(entry, link);
	free(entry);
}

int
multicast_detach(const struct command *command)
{
	const struct ib_uverbs_detach_mcast *request = command->in;
	const struct qp *qp = object_find(command->context, OBJECT_QP, request->qp_handle);
	struct attachment *entry = find(qp, request->gid);

	if (entry == NULL)
		return EINVAL;
	detach(entry);
	return 0;
}

void
multicast_forget(const struct qp *qp)
{
	for (struct attachment *entry = LIST_FIRST(&attachments), *next; entry != NULL;
	     entry = next) {
		next = LIST_NEXT(entry, link);
		if (entry->qp == qp)
			detach(entry);
	}
}

void
multicast_send(struct piece *datagram)
{
	const struct attachment *entry;

	LIST_FOREACH(entry, &attachments, link) {
		datagram->dest_qp = entry->qp->num;
		if (IN6_ARE_ADDR_EQUAL(&entry->group, &datagram->route.dest))
			responder_take_datagram(datagram);
	}
}
