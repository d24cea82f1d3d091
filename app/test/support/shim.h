/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_SUPPORT_SHIM_H
#define TEST_SUPPORT_SHIM_H

/* EAL start-up and ring-linked ports, for the C++ suites. */

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The exit status by which Meson knows a skipped program. */
#define SHIM_EXIT_SKIP 77

/* The main lcore and lcores 1 to 3, all free to move over the CPUs that the process may use. */
#define SHIM_NB_LCORES 4

/*
 * Start EAL: without hugepages if argv has --no-huge, else with them. Every argument but
 * googletest's goes to EAL. Returns 0, or the status to exit with.
 */
int shim_eal_start(int argc, char **argv);

/* Returns 0, or the status to exit with. */
int shim_eal_stop(void);

#define SHIM_LINK_MAX_QUEUES 8

/* Two ports, crossed: what one sends on queue N, the other receives on queue N. */
struct shim_link {
	uint16_t ports[2];
	uint16_t nb_queues;
	struct rte_ring *rx_rings[2][SHIM_LINK_MAX_QUEUES]; /* By port, then by queue. */
};

/* The ports are named net_ring_<name>0 and net_ring_<name>1. Returns 0 or a negative errno. */
int shim_link_create(struct shim_link *link, const char *name, uint16_t nb_queues,
		     unsigned int ring_size);

/* Free the frames that wait in the rings. Their pools must still exist. Returns how many. */
unsigned int shim_link_drain(const struct shim_link *link);

/* Frames left in the rings are not freed: their pools may have gone with the devices. */
void shim_link_destroy(struct shim_link *link);

#ifdef __cplusplus
}
#endif

#endif /* TEST_SUPPORT_SHIM_H */
