/* SPDX-License-Identifier: BSD-3-Clause */

/* Waiting while the shell's devices go on answering. */

#include <poll.h>

#include "base/clock.h"
#include "base/status.h"
#include "commands/objects.h"
#include "commands/wait.h"

#define IDLE_PAUSE_MS 1

static unsigned int nb_interrupts_seen;

bool
shell_pause(int fd)
{
	struct pollfd input = {.fd = fd, .events = POLLIN};

	return poll(&input, 1, devices_poll() != 0 ? 0 : IDLE_PAUSE_MS) > 0;
}

bool
shell_interrupted(void)
{
	return nb_interrupts() != nb_interrupts_seen || terminated();
}

void
shell_forget_interrupts(void)
{
	nb_interrupts_seen = nb_interrupts();
}

bool
shell_await(const bool *busy, uint64_t limit_ns)
{
	uint64_t end = rte_rdtsc() + ns_to_cycles(limit_ns);

	while (*busy && !shell_interrupted() && rte_rdtsc() < end)
		shell_pause(-1);
	return !*busy;
}
