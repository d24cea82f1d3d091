/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_INTERFACE_H
#define VERBS_INTERFACE_H

/*
 * All that a data path takes from this driver: the one beside it, and those of other drivers.
 *
 * A data path fills in a struct verbs_data_path, and passes it to verbs_probe(). It may read the
 * objects in these headers, and call their inline functions and those marked __rte_internal, which
 * version.map lists. Connections, steering and the making of objects are not its concern.
 */

#include "base/fast_poll.h"
#include "base/fast_post.h"
#include "raw/queues.h"

struct rte_vdev_device;

/* The probe of a driver with that data path. */
__rte_internal int verbs_probe(struct rte_vdev_device *vdev, const struct verbs_data_path *path);

#endif /* VERBS_INTERFACE_H */
