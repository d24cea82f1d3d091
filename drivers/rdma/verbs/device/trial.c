/* SPDX-License-Identifier: BSD-3-Clause */

/* Tries what verbs has no query for, and what a device may claim and its provider lack. */

#include "device/device.h"

#define MAX_INLINE 1024U
#define MAX_STAGED_INLINE 256U
#define ABSURD_INLINE (1U << 16)
#define READ_WRITE (RTE_RDMA_ACCESS_REMOTE_READ | RTE_RDMA_ACCESS_REMOTE_WRITE)

/* A ConnectX gives its depth in blocks of 64 bytes. A send of the default size needs five. */
#define CONNECTX_BLOCKS_PER_SEND 8U

struct trial {
	struct verbs_dev *dev;
	struct ibv_cq *cq;
	int shortage; /* An errno that leaves the outcome in doubt, or 0. */
};

static bool
succeeded(struct trial *trial, int error)
{
	if (verbs_is_shortage(error))
		trial->shortage = error;
	return error == 0;
}

/* The caller has cleared errno, which some providers do not set. */
static int
error_of(const void *made)
{
	if (made != NULL)
		return 0;
	return errno != 0 ? errno : EINVAL;
}

/* `cap` becomes what the provider grants. */
static struct ibv_qp *
create_qp(const struct trial *trial, enum ibv_qp_type type, struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = trial->cq,
		.recv_cq = trial->cq,
		.cap = *cap,
		.qp_type = type,
	};
	struct ibv_qp *qp;

	errno = 0;
	qp = ibv_create_qp(trial->dev->cq_pd, &attr);
	*cap = attr.cap;
	return qp;
}

/* These four return 0 or an errno. */

static int
try_qp(const struct trial *trial, enum ibv_qp_type type, struct ibv_qp_cap *cap)
{
	struct ibv_qp *qp = create_qp(trial, type, cap);
	int error = error_of(qp);

	if (qp != NULL)
		ibv_destroy_qp(qp);
	return error;
}

static int
try_type(const struct trial *trial, int type)
{
	return try_qp(trial, type, &(struct ibv_qp_cap){1, 1, 1, 1});
}

static int
try_window(const struct trial *trial, int type)
{
	struct ibv_mw *mw;

	errno = 0;
	mw = ibv_alloc_mw(trial->dev->cq_pd, type);
	if (mw != NULL)
		ibv_dealloc_mw(mw);
	return error_of(mw);
}

static int
try_srq(const struct trial *trial, int depth)
{
	struct ibv_srq *srq;

	errno = 0;
	srq = ibv_create_srq(trial->dev->cq_pd, &(struct ibv_srq_init_attr){.attr = {depth, 1}});
	if (srq != NULL)
		ibv_destroy_srq(srq);
	return error_of(srq);
}

static void
try_objects(struct trial *trial)
{
	static const struct {
		uint64_t capability;
		int (*try)(const struct trial *trial, int arg);
		int arg;
	} objects[] = {
		{RTE_RDMA_CAPA_RC, try_type, IBV_QPT_RC},
		{RTE_RDMA_CAPA_UC, try_type, IBV_QPT_UC},
		{RTE_RDMA_CAPA_UD, try_type, IBV_QPT_UD},
		{RTE_RDMA_CAPA_MW_TYPE_1, try_window, IBV_MW_TYPE_1},
		{RTE_RDMA_CAPA_MW_TYPE_2, try_window, IBV_MW_TYPE_2},
		{RTE_RDMA_CAPA_SRQ, try_srq, 1},
	};
	struct rte_rdma_info *info = &trial->dev->base.info;

	for (size_t i = 0; i < RTE_DIM(objects); i++) {
		int error;

		if ((info->capabilities & objects[i].capability) == 0)
			continue;
		error = objects[i].try(trial, objects[i].arg);
		if (succeeded(trial, error))
			continue;
		info->capabilities &= ~objects[i].capability;
		if (objects[i].capability == RTE_RDMA_CAPA_RC && trial->shortage == 0)
			VERBS_LOG(WARNING, trial->dev->base.name, "%s makes no RC QPs: %s",
				  ibv_get_device_name(trial->dev->context->device),
				  strerror(abs(error)));
	}
	if ((info->capabilities & (RTE_RDMA_CAPA_MW_TYPE_1 | RTE_RDMA_CAPA_MW_TYPE_2)) == 0)
		info->max_mws = 0;
	if ((info->capabilities & RTE_RDMA_CAPA_UD) == 0)
		info->capabilities &= ~RTE_RDMA_CAPA_MULTICAST;
	if ((info->capabilities & RTE_RDMA_CAPA_SRQ) == 0)
		info->max_srqs = 0;
}

/*
 * Most providers refuse too much, some with ENOMEM, and some grant less. One that grants any amount
 * has not looked, and would send from the buffer with no key.
 */
static uint32_t
find_max_inline(const struct trial *trial)
{
	struct ibv_qp_cap cap = {1, 1, 1, 1, ABSURD_INLINE};
	uint32_t size = MAX_INLINE;

	if (try_qp(trial, IBV_QPT_RC, &cap) == 0)
		return cap.max_inline_data < ABSURD_INLINE ? RTE_MIN(cap.max_inline_data, size) : 0;
	while (size != 0 && try_qp(trial, IBV_QPT_RC, &(struct ibv_qp_cap){1, 1, 1, 1, size}) != 0)
		size /= 2;
	return size;
}

/* Depth, pieces and inline data share one ring. This depth fits with the default of the others. */
static void
fit_connectx_ring(const struct trial *trial, uint32_t nb_blocks)
{
	struct rte_rdma_info *info = &trial->dev->base.info;

	info->max_queue_depth =
		RTE_MIN(info->max_queue_depth, nb_blocks / CONNECTX_BLOCKS_PER_SEND);
}

/* With no rights. */
static int
move_to_init(const struct trial *trial, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = trial->dev->port};

	return ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

/* A device that ignores a denial owns up to it when asked. */
static void
try_denial(struct trial *trial, struct ibv_qp *qp)
{
	struct ibv_qp_init_attr made;
	struct ibv_qp_attr attr = {0};

	if (!succeeded(trial, ibv_query_qp(qp, &attr, IBV_QP_ACCESS_FLAGS, &made)))
		return;
	if ((attr.qp_access_flags & IBV_ACCESS_REMOTE_READ) != 0)
		trial->dev->undeniable_access |= RTE_RDMA_ACCESS_REMOTE_READ;
	if ((attr.qp_access_flags & IBV_ACCESS_REMOTE_WRITE) != 0)
		trial->dev->undeniable_access |= RTE_RDMA_ACCESS_REMOTE_WRITE;
}

static void
try_states(struct trial *trial)
{
	struct ibv_qp *qp = create_qp(trial, IBV_QPT_RC, &(struct ibv_qp_cap){1, 1, 1, 1});
	struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};

	if (!succeeded(trial, error_of(qp)))
		return;
	if (succeeded(trial, move_to_init(trial, qp))) {
		try_denial(trial, qp);
		trial->dev->reset_spends_qps =
			!succeeded(trial, ibv_modify_qp(qp, &reset, IBV_QP_STATE)) ||
			!succeeded(trial, move_to_init(trial, qp));
	}
	ibv_destroy_qp(qp);
}

int
verbs_trials_run(struct verbs_dev *dev, const struct ibv_device_attr *attr)
{
	struct trial trial = {dev, ibv_create_cq(dev->context, 2, NULL, NULL, 0)};

	if (trial.cq == NULL)
		return verbs_fail(dev, "create a CQ", errno);
	/* The kernel gives an iWARP QP its rights along with the connection. */
	if (dev->is_iwarp)
		dev->undeniable_access = READ_WRITE;
	try_objects(&trial);
	if ((dev->base.info.capabilities & RTE_RDMA_CAPA_RC) != 0) {
		dev->base.info.max_inline = find_max_inline(&trial);
		dev->lacks_inline = dev->base.info.max_inline == 0;
		if (dev->lacks_inline)
			dev->base.info.max_inline = MAX_STAGED_INLINE;
		try_states(&trial);
	}
	if (attr->vendor_id == VERBS_CONNECTX_VENDOR_ID)
		fit_connectx_ring(&trial, (uint32_t)attr->max_qp_wr);
	ibv_destroy_cq(trial.cq);
	return trial.shortage != 0 ? verbs_fail(dev, "try its queues", trial.shortage) : 0;
}

int
verbs_access_check(const struct verbs_dev *dev, uint32_t access)
{
	const uint32_t ignored = dev->undeniable_access & ~access;

	if (ignored == 0)
		return 0;
	return VERBS_REFUSE(ENOTSUP, dev->base.name,
			    "a QP of this device always allows remote %s; limit its regions",
			    (ignored & RTE_RDMA_ACCESS_REMOTE_WRITE) != 0 ? "writes" : "reads");
}
