/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Giving each AF_PACKET port a fanout group of its own. net_af_packet names the group by its
 * process ID XOR its interface's index. Where another program has that name, the port either does
 * not start or gets only a share of its frames. No argument changes that, so we stand between the
 * port and setsockopt(), and let the kernel pick the name.
 */

#include <dlfcn.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "engine/engine.h"

#define FLAGS_SHIFT 16
#define NAME_MASK 0xffff

static int
real_setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	static __typeof__(setsockopt) *next;
	__typeof__(setsockopt) *function = __atomic_load_n(&next, __ATOMIC_RELAXED);

	if (function == NULL) {
		function = (__typeof__(setsockopt) *)dlsym(RTLD_NEXT, "setsockopt");
		__atomic_store_n(&next, function, __ATOMIC_RELAXED);
	}
	return function(fd, level, name, value, size);
}

/* A port's queues ask for the same group, one after the other. */
static int
join_group(int fd, int wanted)
{
	static int last_wanted, granted;
	int fresh = (wanted & ~NAME_MASK) | PACKET_FANOUT_FLAG_UNIQUEID << FLAGS_SHIFT;
	socklen_t size = sizeof(int);

	if (wanted == last_wanted)
		return real_setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &granted, size);
	if (real_setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &fresh, size) != 0 ||
	    getsockopt(fd, SOL_PACKET, PACKET_FANOUT, &granted, &size) != 0)
		return -1;
	granted = (wanted & ~NAME_MASK) | (granted & NAME_MASK);
	last_wanted = wanted;
	return 0;
}

int
setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	if (level == SOL_PACKET && optname == PACKET_FANOUT && optlen == sizeof(int) &&
	    preload_is_dpdk_thread())
		return join_group(fd, *(const int *)optval);
	return real_setsockopt(fd, level, optname, optval, optlen);
}
