/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DOCTOR_MACHINE_H
#define TESTRDMA_DOCTOR_MACHINE_H

/* The doctor's checks that need no EAL. */

void check_machine(void);

#endif /* TESTRDMA_DOCTOR_MACHINE_H */
