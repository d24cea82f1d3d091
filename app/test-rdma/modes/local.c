/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs with both ends in this process. */

#include "modes/modes.h"
#include "modes/plan_list.h"
#include "run/footprint.h"
#include "run/run.h"
#include "run/side_setup.h"
#include "run/watch.h"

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

static bool
goes_on(void *arg)
{
	struct watch *watches = arg;
	enum verdict initiator = watch_look(&watches[END_INITIATOR]);
	enum verdict target = watch_look(&watches[END_TARGET]);

	return initiator != WATCH_BROKEN && target != WATCH_BROKEN &&
	       (initiator == WATCH_RUNNING || target == WATCH_RUNNING);
}

static int
measure(struct side *initiator, struct side *target, struct report *report)
{
	struct watch watches[NB_ENDS] = {watch_begin(initiator, true), watch_begin(target, false)};

	/* A lone lcore then starts the target first. */
	run_sides((struct side *const[]){target, initiator}, NB_ENDS, goes_on, watches);

	struct result result = watch_end(&watches[END_INITIATOR]);
	struct result at_target = watch_end(&watches[END_TARGET]);

	/* A device that has only one count has given it twice. */
	if (initiator->host->dev_id == target->host->dev_id &&
	    (target->host->info.capabilities & RTE_RDMA_CAPA_QP_STATS) == 0)
		at_target.retransmits = 0;
	result_add(&result, &at_target);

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
	int status = footprint_check(plan, true, true);

	if (status == STATUS_OK)
		status = side_create(&initiator, initiator_host, plan, END_INITIATOR);
	if (status == STATUS_OK)
		status = side_create(&target, target_host, plan, END_TARGET);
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
	int status = plan_list_make(&list, options, initiator->nb_workers,
				    RTE_MIN(initiator->info.max_mtu, target->info.max_mtu));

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
