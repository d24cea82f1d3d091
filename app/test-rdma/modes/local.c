/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs with both ends in this process. */

#include "modes/modes.h"
#include "modes/plan_list.h"
#include "run/footprint.h"
#include "run/run.h"
#include "run/side_setup.h"

static int
connect_sides(struct side *side, const struct side *peer)
{
	int status = side_take_offer(side, &peer->offer);

	for (uint32_t i = 0; i < side->nb_endpoints && status == STATUS_OK; i++) {
		struct rte_rdma_endpoint endpoint = side_endpoint(peer, i);

		status = side_connect(side, i, &endpoint);
	}
	return status;
}

static uint64_t
retransmits(const struct host *one, const struct host *other)
{
	return host_retransmits(one) + (one->dev_id != other->dev_id ? host_retransmits(other) : 0);
}

static int
measure(struct side *initiator, struct side *target, struct report *report)
{
	uint64_t retransmits_before = retransmits(initiator->host, target->host);

	run_sides(initiator, target, NULL);

	struct result result = result_of_side(initiator);
	struct result at_target = result_of_side(target);

	result_add(&result, &at_target);
	result.retransmits = retransmits(initiator->host, target->host) - retransmits_before;

	int status = result_judge(&result, initiator->plan);

	carrier_confirm(&report->carrier);
	report_result(report, initiator->plan, &result);
	return status;
}

static int
run_plan(const struct plan *plan, const struct host *initiator_host, const struct host *target_host,
	 struct report *report)
{
	struct side initiator = {0}, target = {0};
	int status = footprint_check(plan, plan->test->initiator, plan->test->target);

	if (status == STATUS_OK)
		status = side_create(&initiator, initiator_host, plan, plan->test->initiator);
	if (status == STATUS_OK)
		status = side_create(&target, target_host, plan, plan->test->target);
	if (status == STATUS_OK)
		status = connect_sides(&target, &initiator);
	if (status == STATUS_OK)
		status = connect_sides(&initiator, &target);
	if (status == STATUS_OK)
		status = measure(&initiator, &target, report);
	side_destroy(&target);
	side_destroy(&initiator);
	return status;
}

int
local_run(const struct options *options, struct host *initiator, struct host *target,
	  struct report *report)
{
	struct plan_list list;
	int status = plan_list_make(&list, options, initiator->nb_workers);

	if (status == STATUS_OK)
		status = plan_list_check_device(&list, &initiator->info);
	if (status == STATUS_OK)
		status = plan_list_check_device(&list, &target->info);
	report->carrier = carrier_to(initiator->dev_id, &target->addr);
	report->peer = report->peer_device = target->info.name;
	/* However soon it is stopped, the first run gives a result. */
	for (unsigned int i = 0; i < list.count && status == STATUS_OK; i++) {
		status = run_plan(&list.plans[i], initiator, target, report);
		if (interrupted())
			break;
	}
	return status;
}
