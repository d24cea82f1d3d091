/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_FANOUT_H
#define RDMA_FANOUT_H

/*
 * Giving each AF_PACKET port a fanout group of its own. net_af_packet names the group by its
 * process ID XOR its interface's index. Where another program has that name, the port either does
 * not start or gets only a share of its frames. No argument changes that, so a program defines
 * setsockopt() itself, and lets the kernel pick the name.
 */

#include <linux/if_packet.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FANOUT_FLAGS_SHIFT 16
#define FANOUT_NAME_MASK 0xffff

static inline int
fanout_real_setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	return (int)syscall(SYS_setsockopt, fd, level, name, value, size);
}

static inline bool
fanout_is_asked(int level, int name, socklen_t size)
{
	return level == SOL_PACKET && name == PACKET_FANOUT && size == sizeof(int);
}

/* A port's queues ask for the same group, one after the other. */
static inline int
fanout_join(int fd, int wanted)
{
	static int last_wanted, granted;
	int fresh = (wanted & ~FANOUT_NAME_MASK) | PACKET_FANOUT_FLAG_UNIQUEID
							   << FANOUT_FLAGS_SHIFT;
	socklen_t size = sizeof(int);

	if (wanted == last_wanted)
		return fanout_real_setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &granted, size);
	if (fanout_real_setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &fresh, size) != 0 ||
	    getsockopt(fd, SOL_PACKET, PACKET_FANOUT, &granted, &size) != 0)
		return -1;
	granted = (wanted & ~FANOUT_NAME_MASK) | (granted & FANOUT_NAME_MASK);
	last_wanted = wanted;
	return 0;
}

#endif /* RDMA_FANOUT_H */
