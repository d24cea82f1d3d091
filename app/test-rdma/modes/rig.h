/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_RIG_H
#define TESTRDMA_MODES_RIG_H

/* The rig is what tests run on: devices, the lcores of each end, and the diagnostics asked for. */

#include <sched.h>
#include <stdbool.h>

#include "device/host.h"
#include "modes/options.h"

struct rig {
	struct host hosts[2]; /* This process's end; or the initiator's, then the target's. */
	unsigned int nb_hosts;
	bool forwards; /* raw-fwd has a lone device, and so no other end. */
	bool made_builtin_link;
	bool loses;
	bool captures;
	bool churning;
};

/* Call rig_close() whether or not this succeeds. @p cpus is where other threads may run. */
int rig_open(struct rig *rig, const struct options *options, const cpu_set_t *cpus);

/* Refuse to run while something that the user named would stay unused. */
int rig_check_all_used(const struct rig *rig, const struct options *options);

/* Fails if the capture could not be written. */
int rig_close(struct rig *rig);

/* Do what the options ask for. Main lcore only. */
int rig_run(struct rig *rig, const struct options *options);

/* Make the built-in link if the user named no device. The caller then owes builtin_link_destroy().
 */
int rig_provide_devices(bool *made_link);

#endif /* TESTRDMA_MODES_RIG_H */
