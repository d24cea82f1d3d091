/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DOCTOR_DEVICES_H
#define TESTRDMA_DOCTOR_DEVICES_H

/* The doctor's checks of RDMA devices. */

void check_devices(void);

#endif /* TESTRDMA_DOCTOR_DEVICES_H */
