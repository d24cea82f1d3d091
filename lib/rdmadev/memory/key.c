/* SPDX-License-Identifier: BSD-3-Clause */

/* The keys that workers check in software: giving them out, and what they lead to. */

#include <rte_rdmadev_pmd_key.h>

#include "core/table.h"
#include "memory/memory.h"
#include "memory/mw.h"

static const struct rte_rdma_range nowhere;

static uint32_t
key_number(uint32_t key)
{
	return key >> RTE_RDMA_PMD_KEY_SHIFT;
}

int
rdma_key_reserve(struct rte_rdma_dev *dev, uint32_t *key)
{
	const uint32_t chosen = *key;

	for (uint32_t i = 0; i < RDMA_KEY_NUMBERS; i++) {
		int ret;

		*key = chosen != 0 ? chosen : rdma_keys_next(dev->priv->keys);
		ret = rdma_table_reserve(dev, &dev->mrs, key_number(*key), true);
		if (ret != -EEXIST)
			return ret;
		if (chosen != 0)
			return RDMA_REFUSE(dev, EEXIST, "another key has the upper 24 bits of %#x",
					   chosen);
	}
	return RDMA_REFUSE(dev, ENOSPC, "every key is taken");
}

void
rdma_key_point(struct rte_rdma_dev *dev, uint32_t key, const void *from, void *to)
{
	rdma_table_replace(dev, &dev->mrs, key_number(key), from, to);
}

void
rdma_key_release(struct rte_rdma_dev *dev, uint32_t key, const void *entry)
{
	rdma_table_remove(dev, &dev->mrs, key_number(key), entry);
}

static struct rte_rdma_range
locate_in_list(const struct rte_rdma_mr *mr, uint64_t offset, uint64_t most)
{
	const struct rte_rdma_pmd_buffer *buffer = mr->buffers;

	for (uint32_t count = mr->nb_buffers; count > 1; count -= count / 2)
		if (buffer[count / 2].offset <= offset)
			buffer += count / 2;
	offset -= buffer->offset;
	return (struct rte_rdma_range){buffer->addr + offset,
				       RTE_MIN(most, buffer->length - offset)};
}

/* What has been vetted ends with the page of the last byte asked for. */
static struct rte_rdma_range
vet(const struct rte_rdma_pd *pd, struct rte_rdma_range piece, uint64_t length)
{
	const uintptr_t start = (uintptr_t)piece.addr;

	if (pd->may_touch == NULL)
		return piece;
	length = RTE_MIN(length, piece.length);
	if (!pd->may_touch(pd->may_touch_arg, piece.addr, length))
		return nowhere;
	piece.length =
		RTE_MIN(piece.length,
			RTE_ALIGN_CEIL(start + length, 1UL << RTE_RDMA_PMD_MAP_PAGE_SHIFT) - start);
	return piece;
}

/* The first piece of a range in the region. The key allows `most` bytes from its start. */
static struct rte_rdma_range
locate(const struct rte_rdma_mr *mr, uint64_t offset, uint64_t length, uint64_t most)
{
	uint64_t addr = (uintptr_t)mr->addr + offset;
	struct rte_rdma_range range = {(void *)(uintptr_t)addr, length};
	uint32_t lkey = 0;

	if (mr->nb_buffers != 0)
		return vet(mr->pd, locate_in_list(mr, offset, most), length);
	if ((mr->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0)
		return rte_rdma_pmd_pd_covers(mr->pd, range.addr, length) ? range : nowhere;
	if (mr->automatic) {
		most = RTE_MIN(most, rte_rdma_pmd_pd_translate(mr->pd, addr, &lkey));
		if (most < length || lkey != mr->lkey)
			return nowhere;
	}
	range.length = most;
	return vet(mr->pd, range, length);
}

static struct rte_rdma_range
resolve_window(const struct rte_rdma_qp *qp, const struct rte_rdma_mw *mw, uint32_t key,
	       uint64_t addr, uint64_t length, uint32_t right)
{
	struct rdma_mw_view view;
	const struct rte_rdma_pmd_binding *binding = &view.binding;
	uint64_t offset;

	if (!rdma_mw_read(mw, &view) || view.rkey != key || binding->mr == NULL ||
	    (binding->access & right) == 0 ||
	    (mw->type == RTE_RDMA_MW_TYPE_2 && binding->binder != qp))
		return nowhere;
	offset = addr - binding->remote_addr;
	if (!rte_rdma_pmd_range_holds(binding->length, offset, length) ||
	    __atomic_load_n(&binding->mr->revoked, __ATOMIC_RELAXED))
		return nowhere;
	return locate(binding->mr, binding->offset + offset, length, binding->length - offset);
}

/* `mr` may be NULL. */
static struct rte_rdma_range
resolve_region(const struct rte_rdma_mr *mr, uint64_t addr, uint64_t length, uint32_t right)
{
	bool is_remote = (right & RTE_RDMA_PMD_REMOTE_RIGHTS) != 0;
	uint64_t offset;

	if (mr == NULL || (mr->access & right) != right || (!is_remote && mr->addr == NULL))
		return nowhere;
	offset = addr - (is_remote ? mr->remote_addr : (uintptr_t)mr->addr);
	return rte_rdma_pmd_range_holds(mr->length, offset, length) ?
		       locate(mr, offset, length, mr->length - offset) :
		       nowhere;
}

struct rte_rdma_range
rte_rdma_pmd_key_resolve_any(const struct rte_rdma_qp *qp, uint32_t key, uint64_t addr,
			     uint64_t length, uint32_t right)
{
	void *entry = rte_rdma_pmd_key_entry(qp->pd->dev, key);
	const struct rte_rdma_mw *mw = rdma_mw_of_entry(entry, qp->pd);

	if (mw != NULL)
		return resolve_window(qp, mw, key, addr, length, right);
	return resolve_region(rte_rdma_pmd_key_region(entry, qp->pd, key), addr, length, right);
}

struct rte_rdma_range
rte_rdma_pmd_key_resolve_recv(const struct rte_rdma_qp *qp, uint32_t key, uint64_t addr,
			      uint64_t length)
{
	const struct rte_rdma_pd *pd = qp->srq != NULL ? qp->srq->pd : qp->pd;
	void *entry = rte_rdma_pmd_key_entry(pd->dev, key);

	return resolve_region(rte_rdma_pmd_key_region(entry, pd, key), addr, length,
			      RTE_RDMA_ACCESS_LOCAL_WRITE);
}
