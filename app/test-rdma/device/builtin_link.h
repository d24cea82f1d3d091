/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_BUILTIN_LINK_H
#define TESTRDMA_DEVICE_BUILTIN_LINK_H

/* The built-in link: two software devices on two ring ports whose rings are crossed. */

#include <stdbool.h>

#define LINK_MAX_QUEUES 16

/* Call builtin_link_destroy() whether or not this succeeds. */
int builtin_link_create(unsigned int nb_queues);
bool builtin_link_exists(void);

/* The devices must have no workers left. */
void builtin_link_destroy(void);

#endif /* TESTRDMA_DEVICE_BUILTIN_LINK_H */
