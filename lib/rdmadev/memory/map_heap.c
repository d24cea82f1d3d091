/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeps a domain's map in step with DPDK's memory. The callback runs under DPDK's hotplug lock, on
 * any thread that allocates or frees, so nothing here uses DPDK's heap or waits for a worker.
 */

#include <rte_memory.h>

#include "memory/map.h"
#include "memory/memory.h"

#define CALLBACK_NAME "rdmadev"

static const struct rdma_span everything = {0, RDMA_MAP_ADDR_LIMIT};

static int
add_unless_excluded(struct rte_rdma_pd *pd, const void *addr, size_t length)
{
	struct rdma_span rest = rdma_span_within(addr, length);
	int ret = 0;

	/* The excluded spans are in the order of their starts. */
	for (uint32_t i = 0; ret == 0 && i < pd->nb_excluded; i++) {
		struct rdma_span before = {rest.start, RTE_MIN(rest.end, pd->excluded[i].start)};

		ret = rdma_map_add(pd, before, false);
		rest.start = RTE_MAX(rest.start, pd->excluded[i].end);
	}
	return ret == 0 ? rdma_map_add(pd, rest, false) : ret;
}

static void
on_memory_event(enum rte_mem_event event, const void *addr, size_t length, void *arg)
{
	struct rte_rdma_pd *pd = arg;
	int saved_errno = rte_errno;

	if (rte_rdma_pmd_forked)
		return;
	pthread_mutex_lock(&pd->map_lock);
	if (event == RTE_MEM_EVENT_FREE) {
		rdma_map_remove(pd, rdma_span_around(addr, length), false);
		rdma_mrs_revoke_freed(pd, addr, length);
	} else if (pd->maps_heap && add_unless_excluded(pd, addr, length) != 0) {
		RDMA_LOG(ERR, pd->dev, "buffers in the %zu new bytes at %p will be refused", length,
			 addr);
	}
	pthread_mutex_unlock(&pd->map_lock);
	rte_errno = saved_errno;
}

static int
on_existing_memory(const struct rte_memseg_list *list, const struct rte_memseg *first,
		   size_t length, void *arg)
{
	struct rte_rdma_pd *pd = arg;

	/* Memory that can go with no event would keep its key: it has to be mapped by hand. */
	if (list->external && !(list->heap && pd->follows_events))
		return 0;
	return add_unless_excluded(pd, first->addr, length);
}

/* Under the lock, so that each page is either found by the walk or announced later. */
static int
map_heap(struct rte_rdma_pd *pd)
{
	int ret = rte_memseg_contig_walk_thread_unsafe(on_existing_memory, pd);

	pd->maps_heap = ret == 0;
	if (ret != 0)
		rdma_map_remove(pd, everything, false);
	return ret;
}

int
rdma_follow_start(struct rte_rdma_pd *pd)
{
	int ret = 0;

	rdma_map_lock(pd);
	/* Even with no automatic map, for the regions that are exposed. */
	pd->follows_events =
		rte_mem_event_callback_register(CALLBACK_NAME, on_memory_event, pd) == 0;
	/* With --no-huge and --legacy-mem, memory never changes. */
	if (!pd->follows_events && rte_errno != ENOTSUP)
		ret = RDMA_REFUSE(pd->dev, rte_errno, "cannot follow DPDK's memory: %s",
				  rte_strerror(rte_errno));
	if (ret == 0 && (pd->flags & RTE_RDMA_PD_F_NO_AUTO_MAP) == 0)
		ret = map_heap(pd);
	rdma_map_unlock(pd);
	if (ret != 0)
		rdma_follow_stop(pd);
	return ret;
}

void
rdma_follow_stop(struct rte_rdma_pd *pd)
{
	/* Not under our lock: attaching an external heap raises events that may be waiting for it.
	 */
	if (pd->follows_events)
		rte_mem_event_callback_unregister(CALLBACK_NAME, pd);
	rdma_map_lock(pd);
	rdma_map_remove(pd, everything, false);
	rdma_map_unlock(pd);
}

void
rdma_follow_refill(struct rte_rdma_pd *pd)
{
	if (pd->maps_heap)
		rte_memseg_contig_walk_thread_unsafe(on_existing_memory, pd);
}

static int
swap_hooks(struct rte_rdma_pd *pd, const struct rte_rdma_pd_hooks *hooks)
{
	int ret;

	if (!LIST_EMPTY(&pd->areas))
		return RDMA_REFUSE(pd->dev, EBUSY, "the domain has memory that was mapped by hand");
	if (hooks->get_key == NULL) {
		rdma_map_remove(pd, everything, false);
		pd->maps_heap = false;
		pd->hooks = *hooks;
		return 0;
	}
	if (pd->hooks.get_key != NULL)
		return RDMA_REFUSE(pd->dev, EBUSY, "the domain has hooks already");
	if (rdma_mrs_check_heap_may_be_mapped(pd) != 0)
		return -EPERM;
	pd->hooks = *hooks;
	ret = map_heap(pd);
	if (ret != 0)
		pd->hooks = (struct rte_rdma_pd_hooks){0};
	return ret;
}

int
rte_rdma_pd_hooks_set_sized(struct rte_rdma_pd *pd, const struct rte_rdma_pd_hooks *hooks,
			    size_t size)
{
	struct rte_rdma_pd_hooks ours;
	int ret;

	if (pd == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_pd_hooks_set: the domain is NULL");
	ret = rdma_process_check();
	if (ret == 0)
		ret = rdma_copy_in(pd->dev, "rte_rdma_pd_hooks", &ours, sizeof(ours), hooks, size);
	if (ret != 0)
		return ret;
	if (hooks != NULL && ours.get_key == NULL)
		return RDMA_REFUSE(pd->dev, EINVAL, "the hook get_key is NULL");
	if ((pd->flags & RTE_RDMA_PD_F_NO_AUTO_MAP) == 0)
		return RDMA_REFUSE(pd->dev, EINVAL,
				   "hooks need a domain made with RTE_RDMA_PD_F_NO_AUTO_MAP");
	rdma_map_lock(pd);
	ret = swap_hooks(pd, &ours);
	rdma_map_unlock(pd);
	return ret;
}
