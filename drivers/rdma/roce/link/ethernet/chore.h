/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_CHORE_H
#define ROCE_LINK_ETHERNET_CHORE_H

/*
 * Work on EAL's interrupt thread.
 *
 * An rte_eal_alarm would do, but once one has been set, rte_eal_cleanup() wakes that thread just
 * before it unmaps DPDK's memory. The thread then reads its sources, and a memif server leaves
 * one in that memory: about one exit in ten crashed. Our one source is never removed.
 */

#include <stdbool.h>
#include <sys/queue.h>

#define ROCE_CHORE_PERIOD_MS 100

struct roce_chore {
	LIST_ENTRY(roce_chore) link;
	void (*run)(void *arg);
	void *arg;
	bool listed;
	bool once;
};

/* Have @p run called at least once a period. Returns 0 or a negative errno. */
int roce_chore_start(struct roce_chore *chore, void (*run)(void *arg), void *arg);

/* On return it is not running. A zeroed or stopped chore may be stopped too. */
void roce_chore_stop(struct roce_chore *chore);

/* Call @p run there once, and wait until the thread has taken in any source that it removed. */
void roce_chore_call(void (*run)(void *arg), void *arg);

#endif /* ROCE_LINK_ETHERNET_CHORE_H */
