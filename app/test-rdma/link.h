/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_LINK_H
#define TESTRDMA_LINK_H

/* The built-in link: two software devices on two ring ports whose rings are crossed. */

#include <stdbool.h>

#define LINK_MAX_QUEUES 16

/* Call link_destroy() whether or not this succeeds. */
int link_create(unsigned int nb_queues);
bool link_exists(void);

/* The devices must have no workers left. */
void link_destroy(void);

#endif /* TESTRDMA_LINK_H */
