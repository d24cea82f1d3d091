/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the device, worker or QP that a telemetry command names. */

#include <stdarg.h>
#include <string.h>

#include <rte_telemetry.h>

#include <rte_rdmadev_pmd_lookup.h>

#include "../../common/number.h"
#include "diag/diag.h"

bool
rdma_inspect_number(const char *text, uint32_t *number)
{
	uint64_t value;

	if (!number_parse(text, NUMBER_PLAIN, 0, UINT32_MAX, &value))
		return false;
	*number = (uint32_t)value;
	return true;
}

int
rte_rdma_pmd_inspect_refuse(struct rte_tel_data *reply, const char *format, ...)
{
	char text[RTE_TEL_MAX_STRING_LEN];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* It may echo the asker, and DPDK makes bad JSON of what is not ASCII. */
	for (char *at = text; *at != '\0'; at++)
		if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
			*at = '?';
	rte_tel_data_start_dict(reply);
	return rte_tel_data_add_dict_string(reply, "error", text);
}

static struct rte_rdma_dev *
dev_named(const char *name)
{
	uint32_t id;
	int found = rdma_inspect_number(name, &id) && id <= INT16_MAX ?
			    (int)id :
			    rte_rdma_get_dev_id_by_name(name);

	return found >= 0 ? rte_rdma_pmd_get_dev((int16_t)found) : NULL;
}

int
rte_rdma_pmd_inspect(const char *params, rte_rdma_pmd_inspector_t fn, struct rte_tel_data *reply)
{
	char name[RTE_DEV_NAME_MAX_LEN + 1];
	struct rte_rdma_dev *dev;
	size_t length;
	int ret;

	if (params == NULL || params[0] == '\0')
		return rte_rdma_pmd_inspect_refuse(reply, "give a device's ID or name");
	length = strcspn(params, ",");
	snprintf(name, sizeof(name), "%.*s", (int)length, params);
	rdma_inspection_begin();
	dev = dev_named(name);
	if (dev != NULL)
		ret = fn(dev, params + length + (params[length] == ','), reply);
	else
		ret = rte_rdma_pmd_inspect_refuse(reply, "there is no RDMA device '%s'", name);
	rdma_inspection_admit();
	return ret;
}

struct rte_rdma_worker *
rdma_inspect_worker(struct rte_rdma_dev *dev, uint32_t index)
{
	struct rdma_worker_private *priv;

	rdma_dev_lock(dev);
	LIST_FOREACH(priv, &dev->priv->workers, link)
		if (priv->worker->index == index)
			break;
	rdma_dev_unlock(dev);
	return priv != NULL ? priv->worker : NULL;
}

struct visit {
	struct rte_rdma_worker *worker;
	uint32_t qp_num;
	void (*fn)(struct rte_rdma_qp *qp, void *arg);
	void *arg;
};

/* The QP may have gone meanwhile, so the worker looks it up again. */
static int
visit_qp(void *arg)
{
	const struct visit *visit = arg;
	struct rte_rdma_qp *qp = rte_rdma_pmd_qp_find(visit->worker->dev, visit->qp_num);

	if (qp == NULL || qp->worker != visit->worker)
		return -ENOENT;
	visit->fn(qp, visit->arg);
	return 0;
}

int
rdma_inspect_qp(struct rte_rdma_dev *dev, uint32_t qp_num,
		void (*fn)(struct rte_rdma_qp *qp, void *arg), void *arg)
{
	struct visit visit = {.qp_num = qp_num, .fn = fn, .arg = arg};
	const struct rte_rdma_qp *qp;

	rdma_dev_lock(dev);
	qp = rte_rdma_pmd_qp_find(dev, qp_num);
	if (qp != NULL)
		visit.worker = qp->worker;
	rdma_dev_unlock(dev);
	return qp != NULL ? rte_rdma_pmd_worker_call(visit.worker, visit_qp, &visit) : -ENOENT;
}
