/* SPDX-License-Identifier: BSD-3-Clause */

/* The initiator's end of runs between two processes. */

#include <rte_cycles.h>

#include "base/clock.h"
#include "modes/modes.h"
#include "modes/plan_list.h"
#include "modes/protocol.h"
#include "run/footprint.h"
#include "run/run.h"
#include "run/side_setup.h"
#include "run/watch.h"

struct client {
	struct channel channel;
	struct side side;
	struct watch watch;
	bool asked_to_stop;
	uint64_t give_up_tsc;
};

static bool
is_sending(void *arg)
{
	struct client *client = arg;

	return !channel_has_news(&client->channel) && watch_look(&client->watch) == WATCH_RUNNING;
}

static bool
listener_is_sending(struct client *client)
{
	return !channel_has_news(&client->channel) &&
	       watch_look(&client->watch) == WATCH_FINISHED && rte_rdtsc() < client->give_up_tsc;
}

static bool
has_nothing_to_say(void *arg)
{
	struct client *client = arg;

	return listener_is_sending(client) && interrupted() == client->asked_to_stop;
}

/* The other direction gets as long again as ours took, and then --timeout. */
static void
receive_to_the_end(struct client *client)
{
	uint64_t now = rte_rdtsc();

	client->give_up_tsc =
		now + (now - client->watch.start) + ns_to_cycles(client->channel.timeout_ns);
	while (listener_is_sending(client)) {
		client->asked_to_stop = interrupted();
		if (client->asked_to_stop)
			client->give_up_tsc = rte_rdtsc() + INTERRUPT_GRACE_S * rte_get_tsc_hz();
		protocol_send_finished(&client->channel, client->asked_to_stop);
		run_sides(&client->watch.side, 1, has_nothing_to_say, client);
	}
}

static void
swap_results(struct client *client, struct result *result)
{
	enum news news = NEWS_FINISHED;
	struct result peer;
	int status = STATUS_OK;

	if (side_has_lost_peer(&client->side)) {
		channel_abandon(&client->channel);
		return;
	}
	protocol_send_result(&client->channel, result);
	while (status == STATUS_OK && news != NEWS_RESULT)
		status = protocol_receive_news(&client->channel, &news, &peer);
	if (status == STATUS_OK)
		result_add_peer(result, &peer, client->side.plan);
	else
		result->errors++;
}

static int
measure(struct client *client, struct report *report)
{
	const struct plan *plan = client->side.plan;

	report->carrier = carrier_to(client->side.host->dev_id, &client->channel.peer_addr);
	client->watch = watch_begin(&client->side, true);
	run_sides(&client->watch.side, 1, is_sending, client);
	if (plan->bidirectional)
		receive_to_the_end(client);

	struct result result = watch_end(&client->watch);

	swap_results(client, &result);

	int status = result_judge(&result, plan);

	carrier_confirm(&report->carrier);
	report_result(report, plan, &result);
	return status;
}

static int
initiate(struct client *client, const struct plan *plan, struct report *report)
{
	struct channel *channel = &client->channel;
	struct side *side = &client->side;
	int status = footprint_check(plan, true, false);

	*side = (struct side){0};
	if (status == STATUS_OK)
		status = side_create(side, channel->host, plan, END_INITIATOR);
	if (status == STATUS_OK)
		status = protocol_send_plan(channel, plan);
	for (uint32_t i = 0; i < protocol_side_parts(side) && status == STATUS_OK; i++)
		status = protocol_send_side(channel, side, i);
	for (uint32_t i = 0; i < protocol_side_parts(side) && status == STATUS_OK; i++)
		status = protocol_receive_side(channel, side, i);
	if (status == STATUS_OK && plan->bidirectional)
		status = protocol_send_ready(channel);
	if (status == STATUS_OK)
		status = measure(client, report);
	else
		protocol_refuse(channel, last_error());
	side_destroy(side);
	return status;
}

int
client_run(const struct options *options, struct host *host, struct report *report)
{
	const struct rte_rdma_addr addr = address_for_device(&options->peer, host->dev_id);
	struct client client = {0};
	struct channel *channel = &client.channel;
	struct plan_list list;
	int status = plan_list_make(&list, options, host->nb_workers, host->info.max_mtu);

	if (status == STATUS_OK)
		status = plan_list_check_device(&list, &host->info);
	if (status != STATUS_OK)
		return status;
	status = channel_connect(channel, host, &addr, (uint16_t)options->port, options->loss > 0);
	channel->timeout_ns = plan_timeout_ns(options);
	if (status == STATUS_OK) {
		host->addr = channel->own_addr;
		report->peer = "another process";
		rte_rdma_addr_format(&host->addr, report->client, sizeof(report->client));
		/* By default there are enough QPs for the listener's lcores too. */
		status = plan_list_make(&list, options,
					RTE_MAX(host->nb_workers, channel->peer_nb_lcores),
					channel->mtu);
	}
	for (unsigned int i = 0; i < list.count && status == STATUS_OK && !interrupted(); i++)
		status = initiate(&client, &list.plans[i], report);
	channel_close(channel);
	protocol_part();
	return status;
}
