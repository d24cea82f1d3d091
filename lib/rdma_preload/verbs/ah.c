/* SPDX-License-Identifier: BSD-3-Clause */

/* Address handles. */

#include "verbs/verbs.h"

struct ibv_ah *
ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct rte_rdma_path path;
	struct preload_ah *ah;
	int error;

	PRELOAD_LOCK_OPEN(pd->context, NULL);
	error = preload_path_of_verbs(attr, &path);
	if (error != 0)
		return preload_fail(error);
	ah = malloc(sizeof(*ah));
	if (ah == NULL)
		return NULL;
	ah->verbs = (struct ibv_ah){.context = pd->context, .pd = pd};
	ah->rte = rte_rdma_ah_create(PRELOAD_OF(pd, pd)->rte, &path);
	if (ah->rte == NULL)
		return preload_discard(ah, preload_creation_error());
	return preload_object_publish(pd->context, ah);
}

void
preload_pd_reap(struct preload_pd *pd)
{
	const bool is_open = preload_is_open(pd->verbs.context);

	for (const struct preload_qp *qp = is_open ? LIST_FIRST(&pd->ud_qps) : NULL; qp != NULL;
	     qp = LIST_NEXT(qp, ud_link))
		if (preload_qp_queued_sends(qp) != 0)
			return;
	while (!SLIST_EMPTY(&pd->dead_ahs)) {
		struct preload_ah *ah = SLIST_FIRST(&pd->dead_ahs);

		SLIST_REMOVE_HEAD(&pd->dead_ahs, link);
		if (is_open)
			rte_rdma_ah_destroy(ah->rte);
		preload_object_release(ah->verbs.context, ah);
	}
}

/* NICs copy a handle into the request, so programs get away with destroying it early. */
int
ibv_destroy_ah(struct ibv_ah *ah)
{
	struct preload_pd *pd = PRELOAD_OF(pd, ah->pd);

	PRELOAD_LOCK(EPERM);
	if (!preload_is_open(ah->context)) {
		preload_object_release(ah->context, ah);
		return 0;
	}
	SLIST_INSERT_HEAD(&pd->dead_ahs, PRELOAD_OF(ah, ah), link);
	preload_pd_reap(pd);
	return 0;
}

int
ibv_init_ah_from_wc(struct ibv_context *context __rte_unused, uint8_t port_num, struct ibv_wc *wc,
		    struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
	struct rte_rdma_path path;

	if (port_num != PRELOAD_PORT || (wc->wc_flags & IBV_WC_GRH) == 0 ||
	    rte_rdma_path_from_grh(grh, &path) != 0)
		return preload_result(EINVAL);
	return preload_result(preload_path_to_verbs(&path, ah_attr));
}

struct ibv_ah *
ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port_num)
{
	struct ibv_ah_attr attr;

	if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr) != 0)
		return NULL;
	return ibv_create_ah(pd, &attr);
}
