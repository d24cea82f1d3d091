/* SPDX-License-Identifier: BSD-3-Clause */

/* The /rdmadev commands of rte_telemetry; doc/howto/troubleshooting.md lists them. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include "diag/diag.h"
#include "queue/qp_attr.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

#define MAX_XSTATS RTE_TEL_MAX_DICT_ENTRIES
#define MAX_PAGE_LINES 256U

#define refuse rte_rdma_pmd_inspect_refuse

static void
add_addr(struct rte_tel_data *reply, const char *name, const struct rte_rdma_addr *addr)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	rte_tel_data_add_dict_string(reply, name, rte_rdma_addr_format(addr, text, sizeof(text)));
}

static int
add_xstats(struct rte_tel_data *reply, const struct rte_rdma_xstat *xstats, int count)
{
	for (int i = 0; i < count && i < MAX_XSTATS; i++)
		rte_tel_data_add_dict_uint(reply, xstats[i].name, xstats[i].value);
	return RTE_MIN(count, 0);
}

static int
show_info(struct rte_rdma_dev *dev, const char *rest __rte_unused, struct rte_tel_data *reply)
{
	char text[RTE_TEL_MAX_STRING_LEN];
	struct rte_ether_addr mac;
	struct rte_rdma_info info;
	int ret = rte_rdma_info_get(dev->dev_id, &info);

	if (ret != 0)
		return ret;
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_int(reply, "dev_id", dev->dev_id);
	rte_tel_data_add_dict_string(reply, "name", info.name);
	rte_tel_data_add_dict_string(reply, "driver_name", info.driver_name);
	rte_tel_data_add_dict_int(reply, "socket_id", info.socket_id);
	rte_tel_data_add_dict_int(reply, "link_up", info.link_up);
	memcpy(&mac, info.mac, sizeof(mac));
	rte_ether_format_addr(text, sizeof(text), &mac);
	rte_tel_data_add_dict_string(reply, "mac", text);
	rte_tel_data_add_dict_uint(reply, "link_mtu", info.link_mtu);
	rte_tel_data_add_dict_uint(reply, "max_mtu", info.max_mtu);
	snprintf(text, sizeof(text), "%#" PRIx64, info.capabilities);
	return rte_tel_data_add_dict_string(reply, "capabilities", text);
}

static int
show_stats(struct rte_rdma_dev *dev, const char *rest __rte_unused, struct rte_tel_data *reply)
{
	struct rte_rdma_stats stats = {0};
	int ret = rte_rdma_stats_get(dev->dev_id, &stats);
	const struct rte_rdma_xstat named[] = {
		{"tx_packets", stats.tx_packets},   {"tx_bytes", stats.tx_bytes},
		{"rx_packets", stats.rx_packets},   {"rx_bytes", stats.rx_bytes},
		{"retransmits", stats.retransmits}, {"dropped", stats.dropped},
		{"errors", stats.errors},
	};

	rte_tel_data_start_dict(reply);
	return ret != 0 ? ret : add_xstats(reply, named, RTE_DIM(named));
}

static int
show_xstats(struct rte_rdma_dev *dev, const char *rest __rte_unused, struct rte_tel_data *reply)
{
	struct rte_rdma_xstat xstats[MAX_XSTATS];

	rte_tel_data_start_dict(reply);
	return add_xstats(reply, xstats, rte_rdma_xstats_get(dev->dev_id, xstats, MAX_XSTATS));
}

static int
list_workers(struct rte_rdma_dev *dev, const char *rest __rte_unused, struct rte_tel_data *reply)
{
	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	for (uint32_t index = 0; index < dev->info.max_workers; index++)
		if (rdma_inspect_worker(dev, index) != NULL)
			rte_tel_data_add_array_int(reply, (int)index);
	return 0;
}

static int
show_worker(struct rte_rdma_dev *dev, const char *rest, struct rte_tel_data *reply)
{
	struct rte_rdma_xstat xstats[MAX_XSTATS];
	struct rte_rdma_worker *worker;
	uint32_t index;

	if (!rdma_inspect_number(rest, &index))
		return refuse(reply, "'%s' is no worker index; give DEVICE,INDEX", rest);
	worker = rdma_inspect_worker(dev, index);
	if (worker == NULL)
		return refuse(reply, "%s has no worker %u", dev->name, index);
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_string(reply, "state", rdma_worker_state_name(worker->priv));
	rte_tel_data_add_dict_int(reply, "socket_id", worker->conf.socket_id);
	return add_xstats(reply, xstats, rte_rdma_worker_xstats_get(worker, xstats, MAX_XSTATS));
}

/* The lowest QP numbers from `first` on, in order. */
struct page {
	uint32_t first;
	uint32_t count;
	uint32_t numbers[RTE_TEL_MAX_ARRAY_ENTRIES];
};

static void
page_add(const void *object, void *arg)
{
	const struct rte_rdma_qp *qp = object;
	struct page *page = arg;
	uint32_t at = page->count;

	if (rdma_header_of(object)->kind != &rdma_qp_kind || qp->qp_num < page->first)
		return;
	for (; at != 0 && page->numbers[at - 1] > qp->qp_num; at--)
		if (at < RTE_DIM(page->numbers))
			page->numbers[at] = page->numbers[at - 1];
	if (at < RTE_DIM(page->numbers))
		page->numbers[at] = qp->qp_num;
	page->count += page->count < RTE_DIM(page->numbers);
}

static int
list_qps(struct rte_rdma_dev *dev, const char *rest, struct rte_tel_data *reply)
{
	struct page page = {0};

	if (rest[0] != '\0' && !rdma_inspect_number(rest, &page.first))
		return refuse(reply, "'%s' is no QP number", rest);
	rdma_dev_lock(dev);
	rdma_objects_each(dev, page_add, &page);
	rdma_dev_unlock(dev);
	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	for (uint32_t i = 0; i < page.count; i++)
		rte_tel_data_add_array_int(reply, (int)page.numbers[i]);
	return 0;
}

/* What a worker copies out, so that building the reply costs it nothing. */
struct qp_snapshot {
	struct rte_rdma_qp qp;
	struct rte_rdma_xstat xstats[MAX_XSTATS];
	unsigned int nb_xstats;
	int64_t silence_ms;
	char explanation[RTE_RDMA_EXPLANATION_SIZE];
};

static void
snapshot_counters(struct rte_rdma_qp *qp, void *arg)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;
	struct qp_snapshot *snapshot = arg;

	snapshot->qp = *qp;
	snapshot->silence_ms = rdma_qp_silence_ms(qp);
	if (ops->qp_xstats_get != NULL)
		snapshot->nb_xstats = ops->qp_xstats_get(qp, snapshot->xstats, MAX_XSTATS);
}

static void
snapshot_explanation(struct rte_rdma_qp *qp, void *arg)
{
	struct qp_snapshot *snapshot = arg;

	rdma_qp_explain(qp, snapshot->explanation, sizeof(snapshot->explanation));
}

/* Returns false if it has answered with the reason why there is no snapshot. */
static bool
snapshot_take(struct rte_rdma_dev *dev, const char *number,
	      void (*fn)(struct rte_rdma_qp *qp, void *arg), struct qp_snapshot *snapshot,
	      struct rte_tel_data *reply)
{
	uint32_t qp_num;
	int ret;

	if (!rdma_inspect_number(number, &qp_num)) {
		refuse(reply, "'%s' is no QP number; give DEVICE,QP_NUM", number);
		return false;
	}
	ret = rdma_inspect_qp(dev, qp_num, fn, snapshot);
	if (ret == -ENOENT)
		refuse(reply, "%s has no QP %#x", dev->name, qp_num);
	else if (ret != 0)
		refuse(reply, "the QP's worker is not being polled; try /rdmadev/dump");
	return ret == 0;
}

static int
show_qp(struct rte_rdma_dev *dev, const char *rest, struct rte_tel_data *reply)
{
	struct qp_snapshot snapshot = {0};
	const struct rte_rdma_qp *qp = &snapshot.qp;

	if (!snapshot_take(dev, rest, snapshot_counters, &snapshot, reply))
		return 0;
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_uint(reply, "qp_num", qp->qp_num);
	rte_tel_data_add_dict_uint(reply, "worker", qp->worker->index);
	rte_tel_data_add_dict_string(reply, "type", rdma_qp_type_name(qp->type));
	rte_tel_data_add_dict_string(reply, "state", rdma_qp_state_name(qp->state));
	if (qp->failure != RTE_RDMA_SUCCESS)
		rte_tel_data_add_dict_string(reply, "failure", rte_rdma_status_name(qp->failure));
	if (qp->type != RTE_RDMA_QP_UD && !rdma_addr_is_any(&qp->attr.path.dest)) {
		add_addr(reply, "dest", &qp->attr.path.dest);
		rte_tel_data_add_dict_uint(reply, "dest_qp_num", qp->attr.dest_qp_num);
		rte_tel_data_add_dict_uint(reply, "mtu", qp->attr.mtu);
	}
	if (snapshot.silence_ms >= 0)
		rte_tel_data_add_dict_uint(reply, "last_heard_ms_ago", snapshot.silence_ms);
	return add_xstats(reply, snapshot.xstats, (int)snapshot.nb_xstats);
}

static int
explain_qp(struct rte_rdma_dev *dev, const char *rest, struct rte_tel_data *reply)
{
	struct qp_snapshot snapshot = {0};

	if (!snapshot_take(dev, rest, snapshot_explanation, &snapshot, reply))
		return 0;
	return rte_tel_data_string(reply, snapshot.explanation);
}

/* A reply is short, so it has the whole lines that fit, and then says where to go on. */
static void
reply_with_lines(const char *text, uint32_t first, struct rte_tel_data *reply)
{
	char page[RTE_TEL_MAX_SINGLE_STRING_LEN];
	const size_t room = sizeof(page) - RTE_TEL_MAX_STRING_LEN;
	size_t used = 0;

	page[0] = '\0';
	for (uint32_t line = 0; *text != '\0'; line++) {
		const size_t length = strcspn(text, "\n") + 1;

		if (line >= first && (used + length > room || line - first == MAX_PAGE_LINES)) {
			snprintf(page + used, sizeof(page) - used, "more from line %u\n", line);
			break;
		}
		if (line >= first)
			used += snprintf(page + used, sizeof(page) - used, "%.*s", (int)length,
					 text);
		text += length;
	}
	rte_tel_data_string(reply, page);
}

static int
show_dump(struct rte_rdma_dev *dev, const char *rest, struct rte_tel_data *reply)
{
	uint32_t first = 0;
	char *text;

	if (rest[0] != '\0' && !rdma_inspect_number(rest, &first))
		return refuse(reply, "'%s' is no line number", rest);
	text = rdma_dump_text(dev, first, MAX_PAGE_LINES);
	if (text == NULL)
		return refuse(reply, "no memory for a dump");
	reply_with_lines(text, first, reply);
	free(text);
	return 0;
}

static const struct {
	const char *name;
	rte_rdma_pmd_inspector_t fn;
	const char *help;
} commands[] = {
	{"/rdmadev/info", show_info, "Describes an RDMA device. Parameters: device ID or name"},
	{"/rdmadev/stats", show_stats, "Returns its statistics. Parameters: device"},
	{"/rdmadev/xstats", show_xstats, "Returns its named counters. Parameters: device"},
	{"/rdmadev/workers", list_workers, "Lists its workers. Parameters: device"},
	{"/rdmadev/worker", show_worker,
	 "Returns a worker's state and counters. Parameters: device, index"},
	{"/rdmadev/qps", list_qps,
	 "Lists up to 512 QP numbers. Parameters: device, optionally the lowest"},
	{"/rdmadev/qp", show_qp,
	 "Returns a QP's state and counters. Parameters: device, QP number"},
	{"/rdmadev/explain", explain_qp, "Says why a QP has failed. Parameters: device, QP number"},
	{"/rdmadev/dump", show_dump,
	 "Describes all objects. Parameters: device, optionally the first line"},
};

static int
run_command(const char *name, const char *params, struct rte_tel_data *reply)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return rte_rdma_pmd_inspect(params, commands[i].fn, reply);
	return -EINVAL;
}

static int
list_devices(const char *name __rte_unused, const char *params __rte_unused,
	     struct rte_tel_data *reply)
{
	int16_t dev_id;

	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	RTE_RDMA_FOREACH_DEV(dev_id)
		rte_tel_data_add_array_int(reply, dev_id);
	return 0;
}

RTE_INIT(rdma_telemetry_register)
{
	rte_telemetry_register_cmd("/rdmadev/list", list_devices,
				   "Lists the IDs of the RDMA devices. No parameters");
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, run_command, commands[i].help);
}
