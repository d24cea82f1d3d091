/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_IB_H
#define RTE_RDMADEV_PMD_IB_H

/* InfiniBand's encodings of times, and address arithmetic, for all drivers. */

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_rdma_dev.h>

#define RTE_RDMA_PMD_TIMER_MAX 31

/* An RNR NAK's timer: 10 and 20 us, then 1.5 and 2 times the last power of two; 0 stands for 32. */
static inline uint32_t
rte_rdma_pmd_rnr_timer_to_us(uint8_t timer)
{
	unsigned int step = timer == 0 ? RTE_RDMA_PMD_TIMER_MAX + 1 : timer;

	if (step == 1)
		return 10;
	return (step % 2 == 0 ? 10U : 15U) << (step / 2);
}

/* The shortest timer that waits at least that long, or else the longest. */
static inline uint8_t
rte_rdma_pmd_rnr_timer_from_us(uint32_t delay_us)
{
	for (uint8_t timer = 1; timer <= RTE_RDMA_PMD_TIMER_MAX; timer++)
		if (rte_rdma_pmd_rnr_timer_to_us(timer) >= delay_us)
			return timer;
	return 0;
}

/* The same for the ACK timeout, which is 4.096 us doubled that many times; 0 is for ever. */
static inline uint8_t
rte_rdma_pmd_ack_timeout_from_us(uint32_t timeout_us)
{
	uint8_t exponent = timeout_us != 0;

	/* A time that was rounded up to whole microseconds keeps its exponent. */
	while ((UINT64_C(4096) << exponent) + 999 < timeout_us * UINT64_C(1000))
		exponent++;
	return exponent;
}

/* Is the address within the entry's prefix? */
static inline bool
rte_rdma_pmd_gid_on_link(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *addr)
{
	bool is_ipv4 = rte_rdma_addr_is_ipv4(&gid->addr) != 0;
	unsigned int bits = gid->prefix_len + (is_ipv4 ? 96 : 0);
	unsigned int whole = bits / CHAR_BIT;
	unsigned int rest = bits % CHAR_BIT;

	return is_ipv4 == (rte_rdma_addr_is_ipv4(addr) != 0) &&
	       memcmp(&gid->addr, addr, whole) == 0 &&
	       (rest == 0 ||
		(gid->addr.bytes[whole] ^ addr->bytes[whole]) >> (CHAR_BIT - rest) == 0);
}

#endif /* RTE_RDMADEV_PMD_IB_H */
