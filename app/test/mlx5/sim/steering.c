/* SPDX-License-Identifier: BSD-3-Clause */

/* The flow tables of Linux's mlx5 driver, which come before the kernel's own receive queues. */

#include "flow.h"

#define NB_PRIORITIES 16

/* A priority has a table for copies, then one for the rest. Groups come after all of them. */
#define GROUP_TABLE (2 * NB_PRIORITIES)

struct flow {
	struct object base;
	TAILQ_ENTRY(flow) link;
	unsigned int table;
	struct flow_request request;
};

/* The oldest first. */
static TAILQ_HEAD(, flow) tables[GROUP_TABLE + 1];

static bool
matches(const struct match *match, const struct fields *fields)
{
	for (size_t i = 0; i < sizeof(*fields); i++)
		if ((((const uint8_t *)fields)[i] & ((const uint8_t *)&match->mask)[i]) !=
		    ((const uint8_t *)&match->value)[i])
			return false;
	return true;
}

static void
release(struct object *object)
{
	struct flow *flow = (struct flow *)object;

	TAILQ_REMOVE(&tables[flow->table], flow, link);
	flow->request.used->nb_users--;
}

static unsigned int
table_for(const struct flow_request *request)
{
	if (request->action == FLOW_COPY)
		return 2 * request->priority;
	return request->names_group ? GROUP_TABLE : 2 * request->priority + 1;
}

int
flow_add(struct context *context, const struct flow_request *request, uint32_t *handle)
{
	struct flow *flow;

	if (request->priority >= (sim.raw.has_few_priorities ? NB_PRIORITIES / 2 : NB_PRIORITIES))
		return ENOMEM;
	if (!matches(&request->match, &request->match.value))
		return REFUSE(EINVAL, BAD_REQUEST, "a flow's value has bits outside its mask");
	flow = object_create(context, OBJECT_FLOW, sizeof(*flow), NULL);
	if (flow == NULL)
		return ENOMEM;
	flow->base.release = release;
	flow->table = table_for(request);
	flow->request = *request;
	request->used->nb_users++;
	if (TAILQ_EMPTY(&tables[flow->table]))
		TAILQ_INIT(&tables[flow->table]);
	TAILQ_INSERT_TAIL(&tables[flow->table], flow, link);
	*handle = flow->base.handle;
	return 0;
}

static bool
shares_entry(const struct flow *flow, const struct flow *other)
{
	return !flow->base.context->dead &&
	       memcmp(&flow->request.match, &other->request.match, sizeof(struct match)) == 0;
}

/* Flows with one match in one table are one entry, which gives a copy to each of its QPs. */
static void
deliver_by_entry(const struct flow *first, const struct frame *frame)
{
	for (const struct flow *flow = first; flow != NULL; flow = TAILQ_NEXT(flow, link)) {
		const struct flow *twin = first;

		if (flow->request.action == FLOW_PASS || !shares_entry(flow, first))
			continue;
		while (twin->request.used != flow->request.used || !shares_entry(twin, first))
			twin = TAILQ_NEXT(twin, link);
		if (twin == flow)
			ethernet_deliver(flow->request.used, frame);
	}
}

static const struct flow *
first_match(size_t table, const struct frame *frame)
{
	const struct flow *flow;

	TAILQ_FOREACH(flow, &tables[table], link)
		if (!flow->base.context->dead && matches(&flow->request.match, &frame->fields))
			break;
	return flow;
}

void
flow_steer(const struct frame *frame)
{
	for (size_t table = 0; table < DIM(tables); table++) {
		const struct flow *flow = first_match(table, frame);

		if (flow == NULL)
			continue;
		deliver_by_entry(flow, frame);
		if (flow->request.action == FLOW_TAKE)
			return;
		if (flow->request.action == FLOW_PASS)
			break;
	}
	sim.counters.frames_to_kernel++;
}
