/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_SESSION_H
#define TESTRDMA_MODES_SESSION_H

/*
 * A listener's dealings with one client. A session moves a step at a time, and only when that takes
 * no waiting, so a client that is slow or dead holds up no other.
 */

#include "device/channel.h"
#include "run/report.h"
#include "run/watch.h"

/* What the sessions of a listener share. */
struct commons {
	struct host *host;
	struct report *report;
	uint64_t memory_limit; /* 0 for none but the machine's. */
	uint64_t memory_in_use;
	unsigned int nb_sides; /* Runs that are being set up or are under way. */
	unsigned int nb_starts; /* Of runs, so far. */
	bool takes_events; /* One of them does, and a second would take some of its. */
	bool takes_frames; /* Likewise. */
};

enum session_state {
	SESSION_AWAITS_PLAN,
	SESSION_AWAITS_SIDE,
	SESSION_SENDS_SIDE,
	SESSION_AWAITS_READY,
	SESSION_RUNS,
	SESSION_SENDS_RESULT,
	SESSION_AWAITS_RESULT,
	SESSION_REFUSES,
	SESSION_LEAVES,
	SESSION_OVER,
};

struct session {
	struct commons *commons;
	enum session_state state;
	int status;
	uint64_t deadline;
	struct channel channel;
	char client[RTE_RDMA_ADDR_STRLEN];
	char refusal[ERROR_TEXT_SIZE];

	/* Of the present run. */
	struct plan plan;
	struct side side;
	uint64_t memory; /* 0 until the plan has been admitted. */
	uint32_t part; /* Of the side that is on its way. */
	struct watch watch;
	struct carrier carrier;
	unsigned int lone_start; /* commons->nb_starts, if no other run was there at its start. */
	bool client_finished;
	bool has_peer_result;
	struct result result;
	struct result peer_result;
};

/* Answer a request. Call session_close() whether or not this succeeds. */
int session_open(struct session *session, struct commons *commons, struct rte_rdma_conn *request,
		 bool lossy, uint64_t timeout_ns);
void session_close(struct session *session);

/* Whether it has a step to take. The main lcore may ask while the others run. */
bool session_is_ready(struct session *session);

/* The main lcore must hold all the workers. */
void session_step(struct session *session);

#endif /* TESTRDMA_MODES_SESSION_H */
