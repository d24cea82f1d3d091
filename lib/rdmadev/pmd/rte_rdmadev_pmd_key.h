/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_KEY_H
#define RTE_RDMADEV_PMD_KEY_H

/*
 * Keys checked in software, for a driver with no mr_register: what a key lets a QP touch, and
 * binding windows. All of it runs as the QP's worker, takes no lock and never waits.
 */

#include <rte_rdmadev_pmd_lookup.h>

/* In the table of keys, a window's address has this bit set and a region's has not. */
#define RTE_RDMA_PMD_WINDOW_TAG ((uintptr_t)1)

#define RTE_RDMA_PMD_REMOTE_RIGHTS \
	(RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ | RTE_RDMA_ACCESS_REMOTE_ATOMIC)

static __rte_always_inline void *
rte_rdma_pmd_key_entry(const struct rte_rdma_dev *dev, uint32_t key)
{
	return rte_rdma_pmd_table_find(&dev->mrs, key >> RTE_RDMA_PMD_KEY_SHIFT);
}

/* The region that an entry is, if the key is its own and of that domain; else NULL. */
static __rte_always_inline struct rte_rdma_mr *
rte_rdma_pmd_key_region(void *entry, const struct rte_rdma_pd *pd, uint32_t key)
{
	struct rte_rdma_mr *mr;

	if (unlikely(entry == NULL || ((uintptr_t)entry & RTE_RDMA_PMD_WINDOW_TAG) != 0))
		return NULL;
	mr = entry;
	return likely(mr->rkey == key && mr->pd == pd) ? mr : NULL;
}

static __rte_always_inline bool
rte_rdma_pmd_range_holds(uint64_t size, uint64_t offset, uint64_t length)
{
	return offset <= size && length <= size - offset;
}

/* rte_rdma_pmd_key_resolve() for every kind of key. */
__rte_internal struct rte_rdma_range rte_rdma_pmd_key_resolve_any(const struct rte_rdma_qp *qp,
								  uint32_t key, uint64_t addr,
								  uint64_t length, uint32_t right);

/*
 * If the key gives the QP an RTE_RDMA_ACCESS_* right (0: local reading) to all of a range that is
 * not empty, return its first piece in our memory; else a NULL address. Only a list region has
 * more than one piece. A piece may go on past the range, as far as the key gives that right. The
 * answer holds until the poll ends.
 */
static __rte_always_inline struct rte_rdma_range
rte_rdma_pmd_key_resolve(const struct rte_rdma_qp *qp, uint32_t key, uint64_t addr, uint64_t length,
			 uint32_t right)
{
	const struct rte_rdma_mr *mr =
		rte_rdma_pmd_key_region(rte_rdma_pmd_key_entry(qp->pd->dev, key), qp->pd, key);
	uint64_t offset;

	if (unlikely(mr == NULL || mr->addr == NULL || mr->automatic || qp->pd->may_touch != NULL))
		return rte_rdma_pmd_key_resolve_any(qp, key, addr, length, right);
	offset = addr - ((right & RTE_RDMA_PMD_REMOTE_RIGHTS) != 0 ? mr->remote_addr :
								     (uintptr_t)mr->addr);
	if (unlikely((mr->access & right) != right ||
		     !rte_rdma_pmd_range_holds(mr->length, offset, length)))
		return (struct rte_rdma_range){NULL, 0};
	return (struct rte_rdma_range){mr->addr + offset, mr->length - offset};
}

/* The same for a receive, whose keys are of its queue's domain: an SRQ may have its own. */
__rte_internal struct rte_rdma_range rte_rdma_pmd_key_resolve_recv(const struct rte_rdma_qp *qp,
								   uint32_t key, uint64_t addr,
								   uint64_t length);

/* A checked struct rte_rdma_bind, by keys: its objects may be gone when its turn comes. */
struct rte_rdma_pmd_bind {
	uint64_t offset;
	uint64_t length;
	uint32_t rkey;
	uint32_t mr_key;
	uint32_t access;
	uint32_t flags;
};

enum rte_rdma_pmd_mw_result {
	RTE_RDMA_PMD_MW_DONE,
	/* Another worker may be inside the last binding: complete after a grace period. */
	RTE_RDMA_PMD_MW_NEEDS_GRACE,
	RTE_RDMA_PMD_MW_BUSY, /* Another worker is changing the window; try in a later poll. */
	RTE_RDMA_PMD_MW_REFUSED,
};

__rte_internal enum rte_rdma_pmd_mw_result
rte_rdma_pmd_mw_bind(struct rte_rdma_qp *qp, const struct rte_rdma_pmd_bind *bind);

/* One by the QP's peer never needs a grace period. */
__rte_internal enum rte_rdma_pmd_mw_result rte_rdma_pmd_mw_invalidate(const struct rte_rdma_qp *qp,
								      uint32_t rkey, bool by_peer);

/*
 * Unbind the type 2 windows that are bound through a QP: at its reset or destruction, and as
 * qp_unbind_windows. It may wait a moment for another thread. Returns 0.
 */
__rte_internal int rte_rdma_pmd_mw_unbind_all(struct rte_rdma_qp *qp);

#endif /* RTE_RDMADEV_PMD_KEY_H */
