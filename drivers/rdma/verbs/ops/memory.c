/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys protection domains, regions and address handles. */

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_memory.h>

#include "ops/operations.h"

__thread struct ibv_pd *verbs_pd_to_adopt;

int
verbs_pd_create(struct rte_rdma_pd *base)
{
	struct verbs_pd *pd = container_of(base, struct verbs_pd, base);
	struct verbs_dev *dev = verbs_dev_of(base->dev);

	pd->adopted = verbs_pd_to_adopt != NULL;
	pd->pd = pd->adopted ? verbs_pd_to_adopt : ibv_alloc_pd(dev->context);
	return pd->pd != NULL ? 0 : verbs_fail(dev, "allocate a protection domain", errno);
}

void
verbs_pd_destroy(struct rte_rdma_pd *base)
{
	struct verbs_pd *pd = container_of(base, struct verbs_pd, base);

	verbs_retired_mrs_release(verbs_dev_of(base->dev), base);
	if (!pd->adopted)
		ibv_dealloc_pd(pd->pd);
}

static bool
has_hole(const struct rte_rdma_mr *mr)
{
	uint8_t *first = RTE_PTR_ALIGN_FLOOR(mr->addr, getpagesize());

	return msync(first, RTE_PTR_DIFF(mr->addr, first) + mr->length, MS_ASYNC) != 0;
}

/*
 * DPDK's drivers for mlx NICs call ibv_fork_init(), needed or not, and libibverbs then keeps what
 * is registered from children. One would crash on calling us, or on what shares a region's pages.
 */
static void
keep_for_children(const struct rte_rdma_mr *mr)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(mr->addr);
	size_t page_size = list != NULL ? list->page_sz : (size_t)getpagesize();
	uint8_t *first = RTE_PTR_ALIGN_FLOOR(mr->addr, page_size);

	if (verbs_dev_of(mr->pd->dev)->forks_safely)
		madvise(first,
			RTE_ALIGN_CEIL(RTE_PTR_DIFF(mr->addr, first) + mr->length, page_size),
			MADV_DOFORK);
}

static int
refuse_registration(const struct rte_rdma_mr *base, int error)
{
	const struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	struct rlimit limit;

	if (base->dmabuf != NULL)
		return VERBS_REFUSE(error, dev->base.name,
				    "the NIC cannot take the dma-buf: %s; a device's memory needs "
				    "PCI peer-to-peer between the two",
				    strerror(error));
	/* After ibv_fork_init(), that is how libibverbs reports unmapped memory. */
	if (error == ENOMEM && has_hole(base))
		error = EFAULT;

	if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	    limit.rlim_cur != RLIM_INFINITY)
		return VERBS_REFUSE(ENOMEM, dev->base.name,
				    "cannot register %" PRIu64
				    " more bytes under a memlock limit of %ju; "
				    "raise it (ulimit -l, LimitMEMLOCK=) or grant CAP_IPC_LOCK",
				    base->length, (uintmax_t)limit.rlim_cur);
	if (error == EFAULT)
		return VERBS_REFUSE(
			EFAULT, dev->base.name,
			"cannot register %" PRIu64 " bytes at %p: not all are mapped and can be %s",
			base->length, base->addr,
			(base->access & RTE_RDMA_ACCESS_LOCAL_WRITE) != 0 ? "written" : "read");
	return verbs_fail(dev, "register memory", error);
}

/*
 * PCIe may reorder the writes to a region whose data is announced by completions, which never pass
 * them. Not so where peers write, directly or through a window: programs poll the last byte there.
 * libibverbs drops the flag for a kernel that lacks it, and a device that lacks it ignores it.
 */
static unsigned int
ordering_for(unsigned int access)
{
	const unsigned int polled =
		IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;

	return (access & polled) == 0 ? IBV_ACCESS_RELAXED_ORDERING : 0;
}

static struct ibv_mr *
register_at(const struct rte_rdma_mr *mr, uint64_t iova, unsigned int access)
{
	struct ibv_pd *pd = verbs_pd_of(mr->pd);

	access |= ordering_for(access);
	if (mr->dmabuf != NULL)
		return ibv_reg_dmabuf_mr(pd, mr->dmabuf->offset, mr->length, iova, mr->dmabuf->fd,
					 (int)access);
	return ibv_reg_mr_iova2(pd, mr->addr, mr->length, iova, access);
}

int
verbs_mr_register(struct rte_rdma_mr *base)
{
	struct verbs_mr *mr = container_of(base, struct verbs_mr, base);
	unsigned int access = verbs_access(base->access);
	int error;

	mr->mr = register_at(base, base->remote_addr, access);
	if (mr->mr == NULL)
		return refuse_registration(base, errno);
	mr->local_mr = mr->mr;
	if (base->remote_addr != (uintptr_t)base->addr)
		mr->local_mr =
			register_at(base, (uintptr_t)base->addr, access & IBV_ACCESS_LOCAL_WRITE);
	if (mr->local_mr == NULL) {
		error = errno;
		ibv_dereg_mr(mr->mr);
		return refuse_registration(base, error);
	}
	if (base->dmabuf == NULL)
		keep_for_children(base);
	base->lkey = mr->local_mr->lkey;
	base->rkey = mr->mr->rkey;
	return 0;
}

void
verbs_mr_deregister(struct rte_rdma_mr *base)
{
	struct verbs_mr *mr = container_of(base, struct verbs_mr, base);
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	int error;

	if (base->merged) {
		verbs_mr_retire(dev, mr);
		return;
	}
	if (mr->local_mr != mr->mr)
		ibv_dereg_mr(mr->local_mr);
	error = ibv_dereg_mr(mr->mr);
	if (error != 0)
		verbs_fail(dev, "deregister memory", error);
}

int
verbs_ah_create(struct rte_rdma_ah *base, const struct rte_rdma_path *path)
{
	struct verbs_ah *ah = container_of(base, struct verbs_ah, base);
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	struct ibv_ah_attr attr;
	int ret = verbs_route(dev, path, &attr);

	if (ret != 0)
		return ret;
	ah->ah = ibv_create_ah(verbs_pd_of(base->pd), &attr);
	if (ah->ah == NULL)
		return verbs_fail(dev, "create an address handle", errno);
	ret = dev->path->ah_adopt != NULL ? dev->path->ah_adopt(ah) : 0;
	if (ret != 0)
		ibv_destroy_ah(ah->ah);
	return ret;
}

void
verbs_ah_destroy(struct rte_rdma_ah *base)
{
	ibv_destroy_ah(container_of(base, struct verbs_ah, base)->ah);
}
