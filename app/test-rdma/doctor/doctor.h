/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DOCTOR_DOCTOR_H
#define TESTRDMA_DOCTOR_DOCTOR_H

/* --doctor: what keeps RDMA from working here, or from working well, and the cure of each. */

#include "modes/options.h"

/* Check the machine, then start EAL with these arguments and check the devices. */
int doctor_run(int nb_eal_args, char **argv, const struct options *options);

#endif /* TESTRDMA_DOCTOR_DOCTOR_H */
