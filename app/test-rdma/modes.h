/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_H
#define TESTRDMA_MODES_H

/* What the program does with its devices, by enum mode. */

#include <sched.h>

#include "host.h"
#include "options.h"
#include "report.h"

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

/* Take commands. @p cpus is where threads other than lcores may run. */
int shell_run(const struct options *options, const cpu_set_t *cpus);

/* Check the machine, then start EAL with these arguments and check the devices. */
int doctor_run(int nb_eal_args, char **argv);

/* Decode a capture. It needs no EAL. */
int check_pcap_run(const char *path);

#endif /* TESTRDMA_MODES_H */
