/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The listener: it lets clients in and runs all their lanes together. Whenever a session has a step
 * to take, the main lcore takes the workers back, and keeps the lanes going itself meanwhile.
 */

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/door.h"
#include "modes/modes.h"
#include "modes/plan_list.h"
#include "modes/protocol.h"
#include "modes/session.h"
#include "run/run.h"

#define IDLE_SLICE_MS 100

struct listener {
	const struct options *options;
	struct commons commons;
	struct door door;
	struct rte_rdma_conn *request; /* Taken from the door, and not yet answered. */
	int status; /* Of the last client. */
	unsigned int nb_sessions;
	struct session *sessions[MAX_CLIENTS];
};

static void
step_runs(void *arg)
{
	const struct listener *listener = arg;

	for (unsigned int i = 0; i < listener->nb_sessions; i++)
		if (listener->sessions[i]->state == SESSION_RUNS)
			run_step(&listener->sessions[i]->side);
}

static void
answer_request(struct listener *listener, struct rte_rdma_conn *request)
{
	const struct options *options = listener->options;
	char reason[RTE_RDMA_REJECT_DATA_MAX];

	if (options->nb_clients != 0 && listener->nb_sessions == options->nb_clients) {
		snprintf(reason, sizeof(reason), "it is serving all of its --clients %u",
			 listener->nb_sessions);
		channel_reject(request, reason);
		return;
	}

	struct session *session = malloc(sizeof(*session));

	if (session == NULL) {
		channel_reject(request, "it is out of memory");
	} else if (session_open(session, &listener->commons, request, options->loss > 0,
				plan_timeout_ns(options)) != STATUS_OK) {
		session_close(session);
		free(session);
	} else {
		listener->sessions[listener->nb_sessions++] = session;
		if (options->nb_clients == 0)
			door_close(&listener->door);
	}
}

/* Returns whether any session moved. */
static bool
step_sessions(struct listener *listener)
{
	bool moved = false;

	for (unsigned int i = listener->nb_sessions; i-- > 0;) {
		struct session *session = listener->sessions[i];

		if (!session_is_ready(session))
			continue;
		session_step(session);
		moved = true;
		if (session->state != SESSION_OVER)
			continue;
		listener->sessions[i] = listener->sessions[--listener->nb_sessions];
		listener->status = session->status;
		session_close(session);
		free(session);
	}
	return moved;
}

static bool
needs_no_attention(void *arg)
{
	struct listener *listener = arg;

	for (unsigned int i = 0; i < listener->nb_sessions; i++)
		if (session_is_ready(listener->sessions[i]))
			return false;
	listener->request = door_wait(&listener->door, 0);
	return listener->request == NULL;
}

/* Until something may have happened. */
static void
wait_or_run(struct listener *listener, bool has_moved)
{
	struct side *sides[MAX_CLIENTS];
	unsigned int nb_sides = 0;

	for (unsigned int i = 0; i < listener->nb_sessions; i++)
		if (listener->sessions[i]->state == SESSION_RUNS)
			sides[nb_sides++] = &listener->sessions[i]->side;
	if (nb_sides != 0) {
		run_sides(sides, nb_sides, needs_no_attention, listener);
		return;
	}
	host_poll(listener->commons.host);
	listener->request =
		door_wait(&listener->door, listener->nb_sessions == 0 ? IDLE_SLICE_MS : 0);
	if (!has_moved)
		sched_yield();
}

static void
serve_clients(struct listener *listener)
{
	while (listener->door.listener != NULL || listener->nb_sessions != 0) {
		bool moved = step_sessions(listener);

		if (listener->request != NULL)
			answer_request(listener, listener->request);
		listener->request = NULL;
		if (interrupted())
			door_close(&listener->door);
		wait_or_run(listener, moved);
	}
}

int
listener_run(const struct options *options, struct host *host, struct report *report)
{
	struct listener listener = {
		.options = options,
		.commons = {.host = host, .report = report, .memory_limit = options->memory},
	};
	bool stays = options->nb_clients != 0;
	char remark[80] = "";

	if (stays &&
	    strncmp(carrier_to(host->dev_id, NULL).port, "net_memif", strlen("net_memif")) == 0)
		return usage_error("--clients does not go with memif, which has one peer, and "
				   "unmaps its rings under us when that leaves");
	if (stays)
		snprintf(remark, sizeof(remark),
			 " (%" PRIu64 " clients at once, in %" PRIu64 " MiB)", options->nb_clients,
			 options->memory >> 20);
	report->has_many_clients = stays;
	report->peer = stays ? "its clients" : "another process";

	int status = door_open(&listener.door, host, (uint16_t)options->port, remark);

	host->after_poll = step_runs;
	host->after_poll_arg = &listener;
	serve_clients(&listener);
	host->after_poll = NULL;
	protocol_part();
	/* One that stays has told each client of its failures. */
	return status != STATUS_OK || stays ? status : listener.status;
}
