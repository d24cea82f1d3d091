/* SPDX-License-Identifier: BSD-3-Clause */

/* The target's end of one client's runs. */

#include <stdio.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "modes/protocol.h"
#include "modes/session.h"
#include "run/footprint.h"
#include "run/frame_setup.h"
#include "run/side_setup.h"

#define MIB (double)(1 << 20)

static void
enter(struct session *session, enum session_state state)
{
	session->state = state;
	session->part = 0;
	if (state == SESSION_LEAVES)
		session->channel.timeout_ns = (uint64_t)INTERRUPT_GRACE_S * NS_PER_S;
}

static int
admit(struct session *session)
{
	const struct plan *plan = &session->plan;
	struct commons *commons = session->commons;
	double needed = footprint_of_end(plan, END_TARGET, commons->host->nb_workers);
	bool takes_events = plan->test->kind == TEST_CONNECTIONS;

	if (commons->memory_limit != 0 &&
	    needed > (double)(commons->memory_limit - commons->memory_in_use))
		return failure("%s with --qps %u, --size %u and --depth %u needs %.0f MiB; the "
			       "listener's --memory is %.0f MiB, of which other runs have %.0f",
			       plan->test->name, plan->qps, plan->size, plan->depth, needed / MIB,
			       (double)commons->memory_limit / MIB,
			       (double)commons->memory_in_use / MIB);
	if ((takes_events && commons->takes_events) ||
	    (plan_has_frames(plan) && commons->takes_frames))
		return failure("only one client at a time can run %s",
			       takes_events ? "conn-rate" : "raw-fwd or --with-frames");
	if (footprint_check(plan, false, true) != STATUS_OK)
		return STATUS_FAILED;
	session->memory = (uint64_t)needed;
	commons->memory_in_use += session->memory;
	commons->nb_sides++;
	commons->takes_events |= takes_events;
	commons->takes_frames |= plan_has_frames(plan);
	return STATUS_OK;
}

static void
release_run(struct session *session)
{
	struct commons *commons = session->commons;

	if (session->memory == 0)
		return;
	side_destroy(&session->side);
	commons->memory_in_use -= session->memory;
	commons->nb_sides--;
	commons->takes_events &= session->plan.test->kind != TEST_CONNECTIONS;
	commons->takes_frames &= !plan_has_frames(&session->plan);
	session->memory = 0;
}

static void
refuse(struct session *session, const char *reason)
{
	strlcpy(session->refusal, reason, sizeof(session->refusal));
	enter(session, SESSION_REFUSES);
	release_run(session);
}

/* A plan that this end cannot take is no mistake on its own command line. */
static void
fail(struct session *session)
{
	session->status = STATUS_FAILED;
	refuse(session, last_error());
}

static void
take_plan(struct session *session)
{
	struct host *host = session->commons->host;
	struct plan *plan = &session->plan;
	int status = protocol_receive_plan(&session->channel, plan);

	if (status == STATUS_OK && plan->test == NULL) {
		enter(session, SESSION_OVER);
		return;
	}
	if (status == STATUS_OK)
		status = plan_check(plan);
	if (status == STATUS_OK)
		status = plan_check_device(plan, &host->info);
	if (status == STATUS_OK)
		status = admit(session);
	host->addr = session->channel.own_addr;
	if (status == STATUS_OK)
		status = side_create(&session->side, host, plan, END_TARGET);
	if (status == STATUS_OK)
		enter(session, SESSION_AWAITS_SIDE);
	else
		fail(session);
}

static void
take_side(struct session *session)
{
	if (protocol_receive_side(&session->channel, &session->side, session->part) != STATUS_OK)
		fail(session);
	else if (++session->part == protocol_side_parts(&session->side))
		enter(session, SESSION_SENDS_SIDE);
}

static void
begin_run(struct session *session)
{
	struct commons *commons = session->commons;

	commons->nb_starts++;
	session->lone_start = commons->nb_sides == 1 ? commons->nb_starts : 0;
	session->carrier = carrier_to(commons->host->dev_id, &session->channel.peer_addr);
	session->watch = watch_begin(&session->side, false);
	session->client_finished = session->has_peer_result = false;
	enter(session, SESSION_RUNS);
}

static void
send_side(struct session *session)
{
	bool is_last = session->part + 1 == protocol_side_parts(&session->side);

	if (protocol_send_side(&session->channel, &session->side, session->part++) != STATUS_OK)
		fail(session);
	else if (is_last && session->plan.bidirectional)
		enter(session, SESSION_AWAITS_READY);
	else if (is_last)
		begin_run(session);
}

static void
take_ready(struct session *session)
{
	if (protocol_receive_ready(&session->channel) != STATUS_OK)
		fail(session);
	else
		begin_run(session);
}

/* Both ends print the same result. */
static void
conclude(struct session *session)
{
	struct report *report = session->commons->report;

	if (session->has_peer_result)
		result_add_peer(&session->result, &session->peer_result, &session->plan);
	session->status = result_judge(&session->result, &session->plan);
	/* The device counts all clients' packets together. */
	if (session->lone_start == session->commons->nb_starts)
		carrier_confirm(&session->carrier);
	report->carrier = session->carrier;
	strlcpy(report->client, session->client, sizeof(report->client));
	report_result(report, &session->plan, &session->result);
	enter(session, session->status == STATUS_OK ? SESSION_AWAITS_PLAN : SESSION_LEAVES);
	release_run(session);
}

static int
take_news(struct session *session)
{
	enum news news = NEWS_FINISHED;
	int status = protocol_receive_news(&session->channel, &news, &session->peer_result);

	session->client_finished = true;
	session->has_peer_result = status == STATUS_OK && news == NEWS_RESULT;
	if (news == NEWS_STOP)
		watch_stop(&session->watch);
	return status;
}

static bool
run_has_ended(struct session *session)
{
	enum verdict verdict = watch_look(&session->watch);

	return verdict == WATCH_BROKEN || (verdict == WATCH_FINISHED && session->client_finished);
}

static void
attend_run(struct session *session)
{
	int status = STATUS_OK;

	if (!side_has_lost_peer(&session->side) && channel_has_news(&session->channel))
		status = take_news(session);
	if (status == STATUS_OK && !session->has_peer_result && !run_has_ended(session))
		return;
	session->result = watch_end(&session->watch);
	session->result.errors += status != STATUS_OK;
	if (side_has_lost_peer(&session->side))
		channel_abandon(&session->channel);
	if (status != STATUS_OK || side_has_lost_peer(&session->side))
		conclude(session);
	else
		enter(session, SESSION_SENDS_RESULT);
}

static void
send_result(struct session *session)
{
	protocol_send_result(&session->channel, &session->result);
	if (session->has_peer_result)
		conclude(session);
	else
		enter(session, SESSION_AWAITS_RESULT);
}

static void
take_result(struct session *session)
{
	int status = take_news(session);

	session->result.errors += status != STATUS_OK;
	if (status != STATUS_OK || session->has_peer_result)
		conclude(session);
}

static void
send_refusal(struct session *session)
{
	protocol_refuse(&session->channel, session->refusal);
	enter(session, SESSION_LEAVES);
}

/* The client reads why once it has said all that it had to, and then disconnects. */
static void
ignore_message(struct session *session)
{
	uint8_t message[CHANNEL_MESSAGE_SIZE];
	uint32_t length;

	if (!channel_receive(&session->channel, message, &length))
		enter(session, SESSION_OVER);
}

static const struct {
	bool (*is_ready)(struct channel *channel);
	void (*step)(struct session *session);
} states[] = {
	[SESSION_AWAITS_PLAN] = {channel_has_news, take_plan},
	[SESSION_AWAITS_SIDE] = {channel_has_news, take_side},
	[SESSION_SENDS_SIDE] = {channel_can_send, send_side},
	[SESSION_AWAITS_READY] = {channel_has_news, take_ready},
	[SESSION_RUNS] = {channel_has_news, attend_run},
	[SESSION_SENDS_RESULT] = {channel_can_send, send_result},
	[SESSION_AWAITS_RESULT] = {channel_has_news, take_result},
	[SESSION_REFUSES] = {channel_can_send, send_refusal},
	[SESSION_LEAVES] = {channel_has_news, ignore_message},
};

/* Only the client knows how far a run has come, and it is still running. */
static bool
must_stop(const struct session *session)
{
	return interrupted() && session->state <= SESSION_RUNS;
}

bool
session_is_ready(struct session *session)
{
	if (session->state == SESSION_OVER)
		return false;
	if (must_stop(session))
		return true;
	if (session->state == SESSION_RUNS)
		return session->side.lanes[0]->started &&
		       (channel_has_news(&session->channel) || run_has_ended(session));
	/* Time that went into other clients' steps is not this client's fault. */
	if (states[session->state].is_ready(&session->channel))
		return true;
	channel_mind_deadline(&session->channel, &session->deadline);
	return false;
}

void
session_step(struct session *session)
{
	char place[sizeof("dpdk-testrdma: client ") + RTE_RDMA_ADDR_STRLEN];

	snprintf(place, sizeof(place), "dpdk-testrdma: client %s", session->client);
	set_error_place(session->commons->report->has_many_clients ? place : NULL);
	if (session->state != SESSION_LEAVES)
		session->deadline = 0;
	if (must_stop(session)) {
		if (session->state == SESSION_RUNS && watch_end(&session->watch).errors != 0)
			session->status = STATUS_FAILED;
		refuse(session, "it was interrupted");
	} else {
		states[session->state].step(session);
	}
	set_error_place(NULL);
}

int
session_open(struct session *session, struct commons *commons, struct rte_rdma_conn *request,
	     bool lossy, uint64_t timeout_ns)
{
	*session = (struct session){.commons = commons};

	int status = channel_accept(&session->channel, commons->host, request, lossy);

	session->channel.timeout_ns = timeout_ns;
	rte_rdma_addr_format(&session->channel.peer_addr, session->client, sizeof(session->client));
	return status;
}

void
session_close(struct session *session)
{
	channel_close(&session->channel);
}
