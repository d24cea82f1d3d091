/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_PLAN_LIST_H
#define TESTRDMA_MODES_PLAN_LIST_H

/* The runs that the options ask for. */

#include "modes/options.h"
#include "run/plan.h"

#define MAX_PLANS (MAX_TESTS * MAX_SIZES)

struct plan_list {
	unsigned int count;
	struct plan plans[MAX_PLANS];
};

/* For ends of up to @p nb_lcores lcores, and a path MTU of up to @p mtu, or 0 if that is unknown.
 */
int plan_list_make(struct plan_list *list, const struct options *options, unsigned int nb_lcores,
		   uint32_t mtu);

/* --timeout, or its default. */
uint64_t plan_timeout_ns(const struct options *options);

/* Refuse the list if the device cannot carry out one of its plans. */
int plan_list_check_device(const struct plan_list *list, const struct rte_rdma_info *info);

#endif /* TESTRDMA_MODES_PLAN_LIST_H */
