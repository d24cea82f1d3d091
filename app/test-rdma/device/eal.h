/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_EAL_H
#define TESTRDMA_DEVICE_EAL_H

/* Starting EAL quietly, with every device that was named or with the cause. */

#include <stdbool.h>

#include "device/eal_args.h"

/* @p argv is the program's name and EAL's options. A device that fails is a usage error. */
int eal_start(int argc, char **argv, const struct eal_wishes *wishes);
void eal_stop(void);

/* Show each warning that an RDMA driver logged during the start. */
void eal_show_warnings(void (*show)(const char *line));

/* Whether the command line had a --vdev, -a or -b. */
bool eal_has_named_devices(void);

#endif /* TESTRDMA_DEVICE_EAL_H */
