/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_FUZZ_DEVICE_H
#define TEST_FUZZ_DEVICE_H

/*
 * A software device on a ring port, whose other end is the fuzzer. Each input gets a new worker,
 * whose clock stands still. Each frame lies in memory of its own size, so that a sanitizer sees a
 * read past its end.
 */

#include <stdbool.h>

#include <rte_rdmadev.h>

#include "fuzz.h"
#include "wire/frame.h"

#define DEVICE_MAX_FRAME 1600U

struct device {
	int16_t id;
	struct rte_rdma_pd *pd;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct roce_flow flows[2]; /* From the peer, by IPv4 and by IPv6. */
	void (*on_packet)(const struct roce_packet *packet); /* Sees those that the device sends. */
};

extern struct device device;

void device_begin(void);
/* The target has destroyed its objects. Every frame must be back. */
void device_end(void);

/* The frame waits for device_poll(), so that frames come in bursts. */
void device_give_frame(const uint8_t *bytes, size_t length);

/* The same for a UDP payload, which gets right headers and a right ICRC. */
void device_give_payload(const struct roce_flow *flow, const uint8_t *bytes, size_t length);

/* Make a frame's IPv4 checksum and its ICRC or ICMP checksum right, as far as it has them. */
void device_mend_frame(uint8_t *bytes, size_t length);

/* Poll until the worker rests, which it must. Each frame that it sends must be well formed. */
void device_poll(void);

/* Let 2^exponent nanoseconds pass, up to a minute, and poll. */
void device_pass_time(uint8_t exponent);

#endif /* TEST_FUZZ_DEVICE_H */
