/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the set of those descriptors, and closes them in a child. */

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "link/local/fds.h"

#define MAX_FDS (1 << 20) /* Linux's default for fs.nr_open. */

static uint64_t adopted[MAX_FDS / 64];

static void
close_all(void)
{
	for (int word = 0; word < MAX_FDS / 64; word++) {
		for (; adopted[word] != 0; adopted[word] &= adopted[word] - 1)
			close(word * 64 + (int)rte_bsf64(adopted[word]));
	}
}

static void
watch_forks(void)
{
	pthread_atfork(NULL, NULL, close_all);
}

int
roce_fd_adopt(int result)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (result < 0)
		return -errno;
	if (result >= MAX_FDS) {
		close(result);
		return -EMFILE;
	}
	pthread_once(&once, watch_forks);
	__atomic_fetch_or(&adopted[result / 64], RTE_BIT64(result % 64), __ATOMIC_RELAXED);
	return result;
}

void
roce_fd_close(int fd)
{
	if (fd < 0)
		return;
	__atomic_fetch_and(&adopted[fd / 64], ~RTE_BIT64(fd % 64), __ATOMIC_RELAXED);
	close(fd);
}
