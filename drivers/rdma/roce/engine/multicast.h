/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_MULTICAST_H
#define ROCE_ENGINE_MULTICAST_H

/* Datagrams for groups. */

#include "engine/worker.h"

/* For roce_host_hooks::take_multicast. */
void roce_multicast_input(struct roce_station *station, struct roce_origin origin,
			  const struct rte_mbuf *mbuf, const struct roce_frame *frame);

#endif /* ROCE_ENGINE_MULTICAST_H */
