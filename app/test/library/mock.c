/* SPDX-License-Identifier: BSD-3-Clause */

#include <dlfcn.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_memory.h>

#include <rte_rdmadev_pmd.h>

#include "mock.h"

struct mock_state mock;

static int nb_good_allocations = -1;
static bool allocation_failed;
static bool fails_libc;
static uint64_t qp_nums_taken;
static struct rte_rdma_range regions[1 << 16]; /* By key. */

void
mock_fail_allocation(int nb_good, bool of_libc)
{
	fails_libc = of_libc;
	nb_good_allocations = nb_good;
	allocation_failed = false;
}

bool
mock_allocation_failed(void)
{
	return allocation_failed;
}

static bool
fails_now(void)
{
	if (nb_good_allocations < 0 || nb_good_allocations-- != 0)
		return false;
	allocation_failed = true;
	return true;
}

/* These two stand in front of EAL's and libc's, for the library's shared object. */
void *
rte_zmalloc_socket(const char *type, size_t size, unsigned int align, int socket)
{
	__typeof__(rte_zmalloc_socket) *real = dlsym(RTLD_NEXT, __func__);

	return fails_now() ? NULL : real(type, size, align, socket);
}

void *
aligned_alloc(size_t alignment, size_t size)
{
	void *memory;

	if (fails_libc && fails_now())
		return NULL;
	return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

bool
mock_is_dpdk_memory(const void *addr)
{
	const struct rte_memseg *page = rte_mem_virt2memseg(addr, NULL);

	return page != NULL && page->addr != NULL;
}

void
mock_raise(struct rte_rdma_cq *cq, enum rte_rdma_event_type type, int32_t status)
{
	rte_rdma_pmd_event_raise(cq->worker, &cq->events, type, status);
}

static int
worker_create(struct rte_rdma_worker *worker __rte_unused)
{
	return mock.error;
}

bool
mock_key_covers(uint32_t lkey, const void *addr, size_t length)
{
	const struct rte_rdma_range *region = &regions[lkey % RTE_DIM(regions)];

	return addr >= region->addr && RTE_PTR_DIFF(addr, region->addr) + length <= region->length;
}

static int
mr_register(struct rte_rdma_mr *mr)
{
	static uint32_t last_key;

	if (mock.error != 0)
		return mock.error;
	if (mr->length > RTE_MIN(mock.refuses_above, mock.bytes_left)) {
		mock.nb_refusals++;
		return -ENOMEM;
	}
	mock.bytes_left -= mr->length;
	mr->lkey = ++last_key;
	regions[mr->lkey % RTE_DIM(regions)] = (struct rte_rdma_range){mr->addr, mr->length};
	mr->rkey = ~mr->lkey;
	mock.nb_registered++;
	mock.longest_region = RTE_MAX(mock.longest_region, mr->length);
	return 0;
}

static void
mr_deregister(struct rte_rdma_mr *mr)
{
	regions[mr->lkey % RTE_DIM(regions)].length = 0;
	mock.nb_registered--;
}

static int
ah_create(struct rte_rdma_ah *ah __rte_unused, const struct rte_rdma_path *path __rte_unused)
{
	return mock.error;
}

static int
cq_create(struct rte_rdma_cq *cq __rte_unused, const struct rte_rdma_cq_conf *conf __rte_unused)
{
	return mock.error;
}

static int
srq_create(struct rte_rdma_srq *srq __rte_unused, const struct rte_rdma_srq_conf *conf __rte_unused)
{
	return mock.error;
}

static int
srq_arm(struct rte_rdma_srq *srq __rte_unused, uint32_t limit __rte_unused)
{
	return 0;
}

static bool
picks_numbers(const struct rte_rdma_qp *qp)
{
	return (qp->worker->dev->info.capabilities & RTE_RDMA_CAPA_CHOOSE_NUMBERS) == 0;
}

/* The lowest free number, so that a destroyed QP's comes back at once. */
static int
qp_create(struct rte_rdma_qp *qp, const struct rte_rdma_qp_conf *conf __rte_unused)
{
	if (mock.error == 0 && picks_numbers(qp)) {
		qp->qp_num = rte_bsf64(~(qp_nums_taken | 3));
		qp_nums_taken |= UINT64_C(1) << qp->qp_num;
	}
	return mock.error;
}

static int
qp_destroy(struct rte_rdma_qp *qp)
{
	if (picks_numbers(qp))
		qp_nums_taken &= ~(UINT64_C(1) << qp->qp_num);
	return 0;
}

static int
qp_modify(struct rte_rdma_qp *qp __rte_unused, enum rte_rdma_qp_state from __rte_unused,
	  const struct rte_rdma_qp_attr *attr __rte_unused)
{
	return -ENOTSUP;
}

static const struct rte_rdma_dev_ops ops = {
	.worker_create = worker_create,
	.mr_register = mr_register,
	.mr_deregister = mr_deregister,
	.ah_create = ah_create,
	.cq_create = cq_create,
	.srq_create = srq_create,
	.srq_arm = srq_arm,
	.qp_create = qp_create,
	.qp_destroy = qp_destroy,
	.qp_modify = qp_modify,
};

int
mock_probe(uint64_t capabilities, uint32_t max_objects, uint64_t max_mr_size)
{
	struct rte_rdma_dev *dev = rte_rdma_pmd_allocate("rdma_mock", SOCKET_ID_ANY, 0);
	int ret;

	if (dev == NULL)
		return -rte_errno;
	mock = (struct mock_state){.refuses_above = UINT64_MAX, .bytes_left = UINT64_MAX};
	dev->ops = &ops;
	dev->info = (struct rte_rdma_info){
		.capabilities =
			capabilities | RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_UD | RTE_RDMA_CAPA_SRQ,
		.max_mr_size = max_mr_size,
		.max_workers = max_objects,
		.max_pds = max_objects,
		.max_mrs = max_objects,
		.max_cqs = max_objects,
		.max_qps = max_objects,
		.max_srqs = max_objects,
		.max_ahs = max_objects,
	};
	ret = rte_rdma_pmd_publish(dev);
	if (ret == 0)
		return dev->dev_id;
	rte_rdma_pmd_release(dev);
	return ret;
}
