/* SPDX-License-Identifier: BSD-3-Clause */

/* raw-fwd on a lone device: it forwards what others send. */

#include "modes/modes.h"
#include "modes/plan_list.h"
#include "run/frames.h"
#include "run/run.h"
#include "run/side_setup.h"
#include "run/watch.h"

static bool
goes_on(void *watch)
{
	return watch_look(watch) == WATCH_RUNNING;
}

static int
measure(struct side *side, struct plan *plan, struct report *report)
{
	struct watch watch = watch_begin(side, true);
	uint64_t nb_bytes = 0;

	run_sides(&side, 1, goes_on, &watch);

	struct result result = watch_end(&watch);

	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		nb_bytes += side->lanes[i]->frames->nb_bytes;
	plan->size = result.messages == 0 ? 0 : (uint32_t)(nb_bytes / result.messages);
	report->carrier = carrier_to(side->host->dev_id, NULL);
	report->peer = "whoever sends to it";
	report_result(report, plan, &result);
	return result_judge(&result, plan);
}

int
forward_run(const struct options *options, struct host *host, struct report *report)
{
	struct plan_list list;
	int status = plan_list_make(&list, options, host->nb_workers, 0);

	if (options->nb_tests > 1 || options->nb_sizes != 0 || options->verify)
		return usage_error("on one device raw-fwd forwards what arrives: it takes no other "
				   "test, --size or --verify");
	if (status == STATUS_OK)
		status = plan_list_check_device(&list, &host->info);
	if (status != STATUS_OK)
		return status;

	struct plan *plan = &list.plans[0];
	struct test forwarding = *plan->test;
	struct side side;

	forwarding.reliable = &(const struct roles){{&frame_forwarder, &frame_forwarder}};
	plan->test = &forwarding;
	status = side_create(&side, host, plan, END_INITIATOR);
	if (status == STATUS_OK)
		status = measure(&side, plan, report);
	side_destroy(&side);
	return status;
}
