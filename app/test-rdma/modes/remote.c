/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs between two processes: the client is the initiator and the listener the target. */

#include <inttypes.h>

#include <rte_cycles.h>

#include "modes/modes.h"
#include "modes/plan_list.h"
#include "modes/protocol.h"
#include "run/footprint.h"
#include "run/run.h"
#include "run/side_setup.h"

/*
 * memif can crash a process that is polling the port when its peer leaves. So each end stays a
 * moment after its last poll, which gives the other time to make its own.
 */
#define PARTING_US 200000

static void
part(struct channel *channel)
{
	channel_close(channel);
	rte_delay_us_sleep(PARTING_US);
}

static bool
has_lost_peer(const struct side *side)
{
	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		if (side->lanes[i]->peer_lost)
			return true;
	return false;
}

static void
add_peer_result(struct channel *channel, const struct side *side, struct result *result)
{
	struct result peer = {0};

	if (has_lost_peer(side)) {
		channel_abandon(channel);
		return;
	}
	if (protocol_swap_results(channel, result, &peer) != STATUS_OK) {
		result->errors++;
		return;
	}
	if (peer.errors != 0)
		print_error("%s: errors at the peer: %" PRIu64, side->plan->test->name,
			    peer.errors);
	result_add(result, &peer);
}

/* Both ends print the same result. */
static int
measure(struct channel *channel, struct side *side, struct report *report)
{
	bool initiates = side->role == side->plan->test->initiator;
	uint64_t retransmits_before = host_retransmits(side->host);

	report->carrier = carrier_to(side->host->dev_id, &channel->peer_addr);
	run_sides(initiates ? side : NULL, initiates ? NULL : side, channel);

	struct result result = result_of_side(side);

	/* Only the client knows how far the run has come, and it is still running. */
	if (!initiates && interrupted()) {
		protocol_refuse(channel, "it was interrupted");
		return result.errors == 0 ? STATUS_OK : STATUS_FAILED;
	}
	result.retransmits = host_retransmits(side->host) - retransmits_before;
	add_peer_result(channel, side, &result);

	int status = result_judge(&result, side->plan);

	carrier_confirm(&report->carrier);
	report->peer = "another process";
	report_result(report, side->plan, &result);
	return status;
}

static int
initiate(struct channel *channel, const struct plan *plan, struct report *report)
{
	struct side side = {0};
	int status = footprint_check(plan, plan->test->initiator, NULL);

	if (status == STATUS_OK)
		status = side_create(&side, channel->host, plan, plan->test->initiator);
	if (status == STATUS_OK)
		status = protocol_send_plan(channel, plan);
	if (status == STATUS_OK)
		status = protocol_send_side(channel, &side);
	if (status == STATUS_OK)
		status = protocol_receive_side(channel, &side);
	if (status == STATUS_OK)
		status = measure(channel, &side, report);
	else
		protocol_refuse(channel, last_error());
	side_destroy(&side);
	return status;
}

int
client_run(const struct options *options, struct host *host, struct report *report)
{
	struct channel channel;
	struct plan_list list;
	int status = plan_list_make(&list, options, host->nb_workers);

	if (status == STATUS_OK)
		status = plan_list_check_device(&list, &host->info);
	if (status != STATUS_OK)
		return status;
	status = channel_connect(&channel, host, &options->listener_addr, (uint16_t)options->port,
				 options->loss > 0);
	channel.timeout_ns = plan_timeout_ns(options);
	/* By default there are enough QPs for the listener's lcores too. */
	if (status == STATUS_OK && channel.peer_nb_lcores > host->nb_workers)
		status = plan_list_make(&list, options, channel.peer_nb_lcores);
	for (unsigned int i = 0; i < list.count && status == STATUS_OK && !interrupted(); i++)
		status = initiate(&channel, &list.plans[i], report);
	part(&channel);
	return status;
}

static int
answer(struct channel *channel, const struct plan *plan, struct report *report)
{
	struct side side = {0};
	int status = plan_check(plan);

	if (status == STATUS_OK)
		status = plan_check_device(plan, &channel->host->info);
	if (status == STATUS_OK)
		status = footprint_check(plan, NULL, plan->test->target);
	if (status == STATUS_OK)
		status = side_create(&side, channel->host, plan, plan->test->target);
	if (status == STATUS_OK)
		status = protocol_receive_side(channel, &side);
	if (status == STATUS_OK)
		status = protocol_send_side(channel, &side);
	if (status == STATUS_OK)
		status = measure(channel, &side, report);
	else
		protocol_refuse(channel, last_error());
	side_destroy(&side);
	/* A plan that this end cannot take is no mistake on its own command line. */
	return status == STATUS_OK ? STATUS_OK : STATUS_FAILED;
}

int
listener_run(const struct options *options, struct host *host, struct report *report)
{
	struct channel channel;
	struct plan plan;
	int status = channel_accept(&channel, host, (uint16_t)options->port, options->loss > 0);

	channel.timeout_ns = plan_timeout_ns(options);
	while (status == STATUS_OK && !interrupted()) {
		status = protocol_receive_plan(&channel, &plan);
		if (status != STATUS_OK || plan.test == NULL)
			break;
		status = answer(&channel, &plan, report);
	}
	part(&channel);
	return status;
}
