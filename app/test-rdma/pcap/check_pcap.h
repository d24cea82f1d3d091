/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_PCAP_CHECK_PCAP_H
#define TESTRDMA_PCAP_CHECK_PCAP_H

/* --check-pcap: reads a capture without a device. */

/* Describe each RoCEv2 frame of a capture, and judge its ICRC. It needs no EAL. */
int check_pcap_run(const char *path);

#endif /* TESTRDMA_PCAP_CHECK_PCAP_H */
