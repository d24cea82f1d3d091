/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_DISPATCH_H
#define ROCE_ENGINE_DISPATCH_H

/* Incoming frames: checked, then given to their QP, whichever worker owns it. */

#include "engine/worker.h"

/* For roce_host_hooks::take. */
void roce_dispatch(struct roce_station *station, struct roce_origin origin,
		   struct rte_mbuf **frames, uint16_t nb_frames);

/* For roce_host_hooks::take_bare. */
bool roce_dispatch_bare(struct roce_station *station, const struct roce_bare_burst *bare);

/* Take a burst of what other workers have passed on. Returns how many frames. */
int roce_dispatch_inbox(struct roce_worker *worker);

/* Before a route on the loop is used: tell it which worker has that QP now. */
void roce_dispatch_aim(struct roce_worker *worker, struct roce_route *route, uint32_t qp_num);

#endif /* ROCE_ENGINE_DISPATCH_H */
