/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_EAL_ARGS_H
#define TESTRDMA_DEVICE_EAL_ARGS_H

/* EAL's arguments, with defaults for what the user left unsaid. */

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_dev.h>

#define VDEV_SIZE 160

struct eal_wishes {
	cpu_set_t cpus; /* Where the program may run. */
	bool both_ends;
	uint64_t memory; /* Bytes of DPDK memory that the tests need, beyond what any run does. */
	uint64_t spare_memory; /* What they may turn out to need. */
	char vdevs[2][VDEV_SIZE]; /* Devices to add, or "". */
};

struct eal_args {
	int argc;
	char **argv;
	bool has_lcores; /* The user gave them. */
	bool has_log_level; /* Likewise. */
};

/* Whether they have a --vdev, -a or -b. @p argv is the program's name and EAL's options. */
bool eal_args_name_devices(int argc, char **argv);

/* The first ports that they name, with -a or --vdev. Returns how many, or -1 if one is no port. */
int eal_args_list_ports(int argc, char **argv, char (*names)[RTE_DEV_NAME_MAX_LEN], int room);

/* What --vdev options have as @p key, where the device's name starts with @p prefix. */
void eal_args_visit_values(int argc, char **argv, const char *prefix, const char *key,
			   void (*visit)(const char *value_or_null));

/* @p argv is as above. Call it once. */
int eal_args_complete(int argc, char **argv, const struct eal_wishes *wishes,
		      struct eal_args *whole);

#endif /* TESTRDMA_DEVICE_EAL_ARGS_H */
