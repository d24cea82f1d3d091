/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_IMPLIED_H
#define TESTRDMA_MODES_IMPLIED_H

/* The device that the options stand for, when EAL's name none, or only ports. */

#include "device/eal_args.h"
#include "modes/options.h"

/* Fill in the wishes' vdevs. @p argv is the program's name and EAL's options. */
int imply_device(const struct options *options, int argc, char **argv, struct eal_wishes *wishes);

#endif /* TESTRDMA_MODES_IMPLIED_H */
