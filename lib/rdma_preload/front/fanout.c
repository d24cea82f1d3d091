/* SPDX-License-Identifier: BSD-3-Clause */

/* The setsockopt() that DPDK's AF_PACKET ports call. The program's own calls pass through. */

#include "../../common/fanout.h"
#include "front/front.h"

int
setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	if (fanout_is_asked(level, optname, optlen) && preload_is_driver_calling())
		return fanout_join(fd, *(const int *)optval);
	return fanout_real_setsockopt(fd, level, optname, optval, optlen);
}
