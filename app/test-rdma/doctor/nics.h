/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DOCTOR_NICS_H
#define TESTRDMA_DOCTOR_NICS_H

/* The traps of particular NICs. Sysfs shows them, so they are found even if EAL then fails. */

/* @p port is a device's port=. One that is not on PCI, or NULL, is passed over. */
void check_pci_port(const char *port);

/* @p name is that of a kernel's RDMA device, or NULL for each. */
void check_rdma_nic(const char *name);

#endif /* TESTRDMA_DOCTOR_NICS_H */
