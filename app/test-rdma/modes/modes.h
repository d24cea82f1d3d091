/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_MODES_H
#define TESTRDMA_MODES_MODES_H

/* What a rig can do: one function for each way in which the ends are placed. */

#include "device/host.h"
#include "modes/options.h"
#include "run/report.h"

/* Both ends in this process. */
int local_run(const struct options *options, struct host *initiator, struct host *target,
	      struct report *report);

/* raw-fwd on a lone device. */
int forward_run(const struct options *options, struct host *host, struct report *report);

/* One end each. */
int client_run(const struct options *options, struct host *host, struct report *report);
int listener_run(const struct options *options, struct host *host, struct report *report);

/* A passive target for a peer that is set up by hand. */
int serve_run(const struct options *options, struct host *host);

/* A source of blocks for such a peer. */
int fpga_run(const struct options *options, struct host *host);

#endif /* TESTRDMA_MODES_MODES_H */
