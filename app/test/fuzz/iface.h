/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_FUZZ_IFACE_H
#define TEST_FUZZ_IFACE_H

/*
 * A device on the loopback interface of a new network namespace. Each input gets a listener, and
 * an RC, a UC and a UD QP with receives. Their peer is 127.0.0.1, and all PSNs start at 0.
 */

#include "engine/worker.h"
#include "fuzz.h"

#define IFACE_MAX_PACKET 4400U /* Longer than any that is valid. */

extern struct roce_worker *iface_worker;

/* The program ends with status 77 if it may not make a namespace. */
void iface_begin(const char *arguments);
/* Memory that peers may only read is as it was, and each receive and each mbuf is back. */
void iface_end(void);

/* Do the porter's work and the worker's, for a bounded time. */
void iface_poll(void);

/* Make a packet without its ICRC, which is mostly one that means something. Returns its length. */
uint32_t iface_read_packet(struct input *input, uint8_t *packet);

/* Headers for such packets. */
void iface_prefix(struct roce_prefix *prefix, bool is_ipv6, uint16_t udp_source_port);

/* Make a frame of a packet, with the ICRC that is right for this IPv4 ID. Returns its length. */
uint32_t iface_wrap(const struct roce_prefix *prefix, uint16_t id, const uint8_t *packet,
		    uint32_t length, uint8_t *frame);

#endif /* TEST_FUZZ_IFACE_H */
