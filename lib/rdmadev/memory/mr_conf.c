/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking what a region is to be. */

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "memory/memory.h"

#define ACCESS_ALL \
	(RTE_RDMA_ACCESS_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC | RTE_RDMA_ACCESS_BIND)
#define ACCESS_REMOTE_CHANGE (RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC)
#define FLAGS_ALL (RTE_RDMA_MR_F_REMOTE_ADDR | RTE_RDMA_MR_F_ALL_MEMORY | RTE_RDMA_MR_F_DMABUF)

static bool
names_dmabuf(const struct rte_rdma_mr_conf *conf)
{
	return (conf->flags & RTE_RDMA_MR_F_DMABUF) != 0;
}

int
rdma_mr_conf_read(const struct rte_rdma_dev *dev, struct rte_rdma_mr_conf *ours,
		  const struct rte_rdma_mr_conf *conf, size_t size)
{
	int ret = rdma_copy_in(dev, "rte_rdma_mr_conf", ours, sizeof(*ours), conf, size);

	if (ret == 0 && (ours->flags & ~FLAGS_ALL) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown region flags in %#x", ours->flags);
	if (ret == 0 && ours->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "rte_rdma_mr_conf::reserved is not zero");
	if (ret == 0 && !names_dmabuf(ours) && (ours->dmabuf_fd != 0 || ours->dmabuf_offset != 0))
		return RDMA_REFUSE(dev, EINVAL,
				   "dmabuf_fd and dmabuf_offset need RTE_RDMA_MR_F_DMABUF");
	return ret;
}

static unsigned int
count_shapes(const struct rte_rdma_mr_conf *conf)
{
	return (conf->addr != NULL || (conf->length != 0 && !names_dmabuf(conf))) +
	       names_dmabuf(conf) + (conf->buffers != NULL || conf->nb_buffers != 0) +
	       ((conf->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0);
}

bool
rdma_mr_conf_names_memory(const struct rte_rdma_mr_conf *conf)
{
	return count_shapes(conf) != 0;
}

static int
length_check(const struct rte_rdma_dev *dev, uint64_t length)
{
	if (length == 0 || length > dev->info.max_mr_size)
		return RDMA_REFUSE(dev, EINVAL,
				   "a range of %" PRIu64 " bytes; 1 to %" PRIu64 " fit", length,
				   dev->info.max_mr_size);
	return 0;
}

/* `before` is how many bytes the region has ahead of this range. */
static int
range_check(const struct rte_rdma_dev *dev, const void *addr, uint64_t length, uint64_t before)
{
	if (length_check(dev, length) != 0)
		return -EINVAL;
	if (length > dev->info.max_mr_size - before)
		return RDMA_REFUSE(dev, EINVAL, "the buffers add up to more than %" PRIu64 " bytes",
				   dev->info.max_mr_size);
	if (length > UINTPTR_MAX - (uintptr_t)addr)
		return RDMA_REFUSE(dev, EINVAL, "%" PRIu64 " bytes at %p wrap around", length,
				   addr);
	return addr == NULL ? RDMA_REFUSE(dev, EINVAL, "the region's addr is NULL") : 0;
}

static int
set_list(struct rte_rdma_mr *mr, const struct rte_rdma_range *buffers, uint32_t nb_buffers)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;
	int ret = rdma_dev_require(dev, RTE_RDMA_CAPA_MR_LIST, "regions of several buffers");

	if (ret != 0)
		return ret;
	if (buffers == NULL || nb_buffers == 0 || nb_buffers > dev->info.max_mr_buffers)
		return RDMA_REFUSE(dev, EINVAL, "a list of %u buffers at %p; 1 to %u fit",
				   nb_buffers, buffers, dev->info.max_mr_buffers);
	mr->buffers = calloc(nb_buffers, sizeof(*mr->buffers));
	if (mr->buffers == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for a list of %u buffers", nb_buffers);
	for (uint32_t i = 0; ret == 0 && i < nb_buffers; i++) {
		ret = range_check(dev, buffers[i].addr, buffers[i].length, mr->length);
		mr->buffers[i] = (struct rte_rdma_pmd_buffer){buffers[i].addr, buffers[i].length,
							      mr->length};
		mr->length += buffers[i].length;
	}
	mr->nb_buffers = nb_buffers;
	return ret;
}

static int
set_dmabuf(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;
	int ret = rdma_dev_require(dev, RTE_RDMA_CAPA_MR_DMABUF, "regions from a dma-buf");

	if (ret == 0)
		ret = length_check(dev, conf->length);
	if (ret == 0)
		ret = rdma_dmabuf_attach(mr, conf);
	mr->flags = RTE_RDMA_MR_F_DMABUF;
	mr->length = conf->length;
	mr->remote_addr = (uintptr_t)mr->addr;
	return ret;
}

int
rdma_mr_set_memory(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;

	if (count_shapes(conf) > 1)
		return RDMA_REFUSE(dev, EINVAL,
				   "a region is one of a range, a list, all memory and a dma-buf");
	if (names_dmabuf(conf))
		return set_dmabuf(mr, conf);
	if ((conf->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0) {
		mr->flags = RTE_RDMA_MR_F_ALL_MEMORY;
		mr->length = UINT64_MAX;
		return rdma_dev_require(dev, RTE_RDMA_CAPA_MR_ALL_MEMORY, "one key for all memory");
	}
	if (conf->buffers != NULL || conf->nb_buffers != 0)
		return set_list(mr, conf->buffers, conf->nb_buffers);
	mr->addr = conf->addr;
	mr->length = conf->length;
	mr->remote_addr = (uintptr_t)conf->addr;
	return range_check(dev, conf->addr, conf->length, 0);
}

static int
set_remote_addr(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;
	int ret;

	if ((conf->flags & RTE_RDMA_MR_F_REMOTE_ADDR) == 0)
		return conf->remote_addr == 0 ?
			       0 :
			       RDMA_REFUSE(dev, EINVAL,
					   "remote_addr needs RTE_RDMA_MR_F_REMOTE_ADDR");
	if ((mr->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0)
		return RDMA_REFUSE(dev, EINVAL, "all memory goes by its virtual addresses only");
	if (mr->length - 1 > UINT64_MAX - conf->remote_addr)
		return RDMA_REFUSE(dev, EINVAL,
				   "%" PRIu64 " bytes at the remote address %#" PRIx64
				   " wrap around",
				   mr->length, conf->remote_addr);
	mr->flags |= RTE_RDMA_MR_F_REMOTE_ADDR;
	mr->remote_addr = conf->remote_addr;
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_MR_REMOTE_ADDR, "a remote address by choice");
	if (ret == 0 && (mr->remote_addr - (uintptr_t)mr->addr) % (uint64_t)getpagesize() != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_MR_ANY_OFFSET,
				       "a remote address at another offset in its page");
	return ret;
}

static int
access_check(const struct rte_rdma_dev *dev, uint32_t access)
{
	int ret = 0;

	if ((access & ~ACCESS_ALL) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown access rights in %#x", access);
	if ((access & ACCESS_REMOTE_CHANGE) != 0 && (access & RTE_RDMA_ACCESS_LOCAL_WRITE) == 0)
		return RDMA_REFUSE(dev, EINVAL, "access %#x lets peers write but lacks LOCAL_WRITE",
				   access);
	if ((access & RTE_RDMA_ACCESS_REMOTE_ATOMIC) != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_ATOMIC, "atomics");
	if (ret == 0 && (access & RTE_RDMA_ACCESS_BIND) != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_MW_TYPE_1 | RTE_RDMA_CAPA_MW_TYPE_2,
				       "memory windows");
	return ret;
}

int
rdma_mr_set_terms(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;
	int ret = access_check(dev, conf->access);

	if (ret == 0 && (mr->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0 &&
	    rdma_context_of(mr->pd) != NULL && mr->pd->maps_heap)
		ret = RDMA_REFUSE(dev, EPERM, "a key to all memory would reach other contexts");
	if (ret == 0)
		ret = set_remote_addr(mr, conf);
	if (ret == 0 && conf->rkey != 0)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CHOOSE_NUMBERS, "keys chosen by hand");
	mr->access = conf->access;
	mr->rkey = conf->rkey;
	return ret;
}
