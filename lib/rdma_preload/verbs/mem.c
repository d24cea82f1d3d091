/* SPDX-License-Identifier: BSD-3-Clause */

/* Protection domains, regions and windows. */

#include <assert.h>
#include <search.h>

#include "verbs/verbs.h"

#define RIGHTS (IBV_ACCESS_LOCAL_WRITE | PRELOAD_ACCESS_REMOTE | IBV_ACCESS_MW_BIND)
#define HINTS (IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)

static_assert(IBV_ACCESS_LOCAL_WRITE == RTE_RDMA_ACCESS_LOCAL_WRITE &&
		      IBV_ACCESS_REMOTE_WRITE == RTE_RDMA_ACCESS_REMOTE_WRITE &&
		      IBV_ACCESS_REMOTE_READ == RTE_RDMA_ACCESS_REMOTE_READ &&
		      IBV_ACCESS_REMOTE_ATOMIC == RTE_RDMA_ACCESS_REMOTE_ATOMIC &&
		      IBV_ACCESS_MW_BIND == RTE_RDMA_ACCESS_BIND,
	      "rights pass unchanged");

struct ibv_pd *
ibv_alloc_pd(struct ibv_context *context)
{
	/* With no map, key 0 reaches nothing. */
	struct rte_rdma_pd_conf conf = {
		.flags = RTE_RDMA_PD_F_NO_AUTO_MAP,
		.may_touch = preload_unmapped_may_touch,
	};
	struct preload_pd *pd;

	PRELOAD_LOCK_OPEN(context, NULL);
	pd = calloc(1, sizeof(*pd));
	if (pd == NULL)
		return NULL;
	conf.context = preload_context_of(context)->owner;
	pd->rte = rte_rdma_pd_create(preload_engine.dev_id, &conf);
	if (pd->rte == NULL)
		return preload_discard(pd, preload_creation_error());
	pd->verbs.context = context;
	pthread_rwlock_init(&pd->shifted_lock, NULL);
	return preload_object_publish(context, pd);
}

static void
leave_alone(void *mr __rte_unused)
{
}

int
ibv_dealloc_pd(struct ibv_pd *pd)
{
	int ret;

	PRELOAD_LOCK(EPERM);
	preload_pd_reap(PRELOAD_OF(pd, pd));
	ret = preload_is_open(pd->context) ? rte_rdma_pd_destroy(PRELOAD_OF(pd, pd)->rte) : 0;
	if (ret != 0)
		return errno = -ret;
	tdestroy(PRELOAD_OF(pd, pd)->shifted_mrs, leave_alone);
	preload_object_release(pd->context, pd);
	return 0;
}

static int
compare_lkeys(const void *one, const void *other)
{
	const uint32_t a = ((const struct ibv_mr *)one)->lkey;
	const uint32_t b = ((const struct ibv_mr *)other)->lkey;

	return (a > b) - (a < b);
}

/* Verbs names a local buffer by its iova, and the device by its address. */
void *
preload_pd_locate(struct preload_pd *pd, const struct ibv_sge *sge)
{
	const struct ibv_mr key = {.lkey = sge->lkey};
	uintptr_t addr = sge->addr;
	struct preload_mr **found;

	pthread_rwlock_rdlock(&pd->shifted_lock);
	found = tfind(&key, &pd->shifted_mrs, compare_lkeys);
	if (found != NULL)
		addr += (uintptr_t)(*found)->verbs.addr - (*found)->iova;
	pthread_rwlock_unlock(&pd->shifted_lock);
	return (void *)addr;
}

/* Enter a region in its domain's tree, or remove it, if it belongs there. */
static bool
list_shifted(struct preload_mr *mr, bool is_listed)
{
	struct preload_pd *pd = PRELOAD_OF(pd, mr->verbs.pd);
	bool done;

	if (mr->iova == (uintptr_t)mr->verbs.addr)
		return true;
	pthread_rwlock_wrlock(&pd->shifted_lock);
	done = (is_listed ? tsearch : tdelete)(mr, &pd->shifted_mrs, compare_lkeys) != NULL;
	if (done)
		__atomic_fetch_add(&pd->nb_shifted, is_listed ? 1 : -1, __ATOMIC_RELAXED);
	pthread_rwlock_unlock(&pd->shifted_lock);
	return done;
}

static bool
note_keys(struct preload_mr *mr)
{
	mr->verbs.lkey = rte_rdma_mr_lkey(mr->rte);
	mr->verbs.rkey = rte_rdma_mr_rkey(mr->rte);
	return list_shifted(mr, true);
}

static int
describe(const struct preload_mr *mr, struct rte_rdma_mr_conf *conf)
{
	static char unused;

	if ((mr->access & IBV_ACCESS_ON_DEMAND) != 0)
		return EOPNOTSUPP;
	if ((mr->access & ~(RIGHTS | HINTS | IBV_ACCESS_ZERO_BASED)) != 0)
		return EINVAL;
	*conf = (struct rte_rdma_mr_conf){
		.addr = mr->verbs.addr,
		.length = mr->verbs.length,
		.access = mr->access & RIGHTS,
		.rkey = mr->verbs.rkey,
		.remote_addr = mr->iova,
		.flags = RTE_RDMA_MR_F_REMOTE_ADDR,
	};
	/* The device has no empty regions. A byte that nobody may touch does as well. */
	if (mr->verbs.length == 0) {
		if ((mr->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
		    (mr->access & IBV_ACCESS_LOCAL_WRITE) == 0)
			return EINVAL;
		*conf = (struct rte_rdma_mr_conf){.addr = &unused, .length = 1, .rkey = conf->rkey};
	}
	return 0;
}

struct ibv_mr *
ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access)
{
	struct rte_rdma_mr_conf conf;
	struct preload_mr *mr;
	int error;

	PRELOAD_LOCK_OPEN(pd->context, NULL);
	mr = malloc(sizeof(*mr));
	if (mr == NULL)
		return NULL;
	*mr = (struct preload_mr){
		.verbs = {.context = pd->context, .pd = pd, .addr = addr, .length = length},
		.iova = (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova,
		.access = access,
	};
	error = describe(mr, &conf);
	if (error != 0)
		return preload_discard(mr, error);
	preload_unmapped_watch();
	mr->rte = rte_rdma_mr_create(PRELOAD_OF(pd, pd)->rte, &conf);
	if (mr->rte == NULL)
		return preload_discard(mr, preload_creation_error());
	if (note_keys(mr))
		return preload_object_publish(pd->context, mr);
	rte_rdma_mr_destroy(mr->rte);
	return preload_discard(mr, ENOMEM);
}

struct ibv_mr *
ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned int)access);
}

struct ibv_mr *
ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

static int
reregister(struct preload_mr *mr, const struct preload_mr *wanted)
{
	struct rte_rdma_mr_conf conf;
	int error = describe(wanted, &conf);

	if (error == 0)
		error = -rte_rdma_mr_modify(mr->rte, PRELOAD_OF(pd, wanted->verbs.pd)->rte, &conf);
	if (error != 0)
		return errno = error, IBV_REREG_MR_ERR_INPUT;
	list_shifted(mr, false);
	*mr = *wanted;
	return note_keys(mr) ? 0 : IBV_REREG_MR_ERR_CMD;
}

/* The keys stay. */
int
ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct preload_mr wanted;

	PRELOAD_LOCK_OPEN(mr->context, IBV_REREG_MR_ERR_INPUT);
	wanted = *PRELOAD_OF(mr, mr);
	if ((flags & IBV_REREG_MR_CHANGE_PD) != 0)
		wanted.verbs.pd = pd;
	if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0)
		wanted.access = (unsigned int)access;
	if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
		wanted.verbs.addr = addr;
		wanted.verbs.length = length;
		wanted.iova = (uintptr_t)addr;
	}
	if ((wanted.access & IBV_ACCESS_ZERO_BASED) != 0)
		wanted.iova = 0;
	if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0 || wanted.verbs.pd == NULL ||
	    wanted.verbs.pd->context != mr->context ||
	    ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0 && length == 0))
		return errno = EINVAL, IBV_REREG_MR_ERR_INPUT;
	return reregister(PRELOAD_OF(mr, mr), &wanted);
}

int
ibv_dereg_mr(struct ibv_mr *mr)
{
	PRELOAD_LOCK(EPERM);
	if (preload_is_open(mr->context)) {
		const int ret = rte_rdma_mr_destroy(PRELOAD_OF(mr, mr)->rte);

		if (ret != 0)
			return errno = -ret;
		list_shifted(PRELOAD_OF(mr, mr), false);
	}
	preload_object_release(mr->context, mr);
	return 0;
}

static struct ibv_mw *
alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	const struct rte_rdma_mw_conf conf = {.type = type};
	struct preload_mw *mw;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return preload_fail(EINVAL);
	PRELOAD_LOCK_OPEN(pd->context, NULL);
	mw = malloc(sizeof(*mw));
	if (mw == NULL)
		return NULL;
	mw->rte = rte_rdma_mw_create(PRELOAD_OF(pd, pd)->rte, &conf);
	if (mw->rte == NULL)
		return preload_discard(mw, preload_creation_error());
	mw->verbs = (struct ibv_mw){pd->context, pd, rte_rdma_mw_rkey(mw->rte), .type = type};
	return preload_object_publish(pd->context, mw);
}

static int
dealloc_mw(struct ibv_mw *mw)
{
	int ret;

	PRELOAD_LOCK(EPERM);
	ret = preload_is_open(mw->context) ? rte_rdma_mw_destroy(PRELOAD_OF(mw, mw)->rte) : 0;
	if (ret != 0)
		return errno = -ret;
	preload_object_release(mw->context, mw);
	return 0;
}

static int
bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *refused,
		wr = {
			.wr_id = bind->wr_id,
			.opcode = IBV_WR_BIND_MW,
			.send_flags = bind->send_flags,
			.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info},
		};
	int error = ibv_post_send(qp, &wr, &refused);

	if (error == 0)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

void
preload_mem_ops(struct verbs_context *ops)
{
	ops->context.ops.alloc_mw = alloc_mw;
	ops->context.ops.dealloc_mw = dealloc_mw;
	ops->context.ops.bind_mw = bind_mw;
}
