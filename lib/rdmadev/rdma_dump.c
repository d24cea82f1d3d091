/* SPDX-License-Identifier: BSD-3-Clause */

#include <inttypes.h>
#include <stdlib.h>

#include <rte_ether.h>

#include <rte_rdmadev_pmd_cm.h>
#include <rte_rdmadev_pmd_raw.h>

#include "rdma_addr.h"
#include "rdma_context.h"
#include "rdma_dev.h"
#include "rdma_dump.h"
#include "rdma_log.h"
#include "rdma_qp_attr.h"
#include "rdma_worker.h"

static void
put_addr(FILE *file, const char *name, const struct rte_rdma_addr *addr)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	fprintf(file, " %s=%s", name,
		rdma_addr_is_any(addr) ? "any" : rte_rdma_addr_format(addr, text, sizeof(text)));
}

static void
put_worker_of(const void *object, const struct rte_rdma_worker *worker, FILE *file)
{
	const struct rdma_worker_private *priv;

	LIST_FOREACH(priv, &rdma_header_of(object)->dev->priv->workers, link)
		if (priv->worker == worker)
			fprintf(file, " worker=%u", worker->index);
}

void
rdma_dump_worker(const void *object, FILE *file)
{
	const struct rte_rdma_worker *worker = object;

	fprintf(file,
		" index=%u state=%s socket=%d flags=%#x polls=%" PRIu64 " busy_polls=%" PRIu64,
		worker->index, rdma_worker_state_name(worker->priv), worker->conf.socket_id,
		worker->conf.flags, __atomic_load_n(&worker->priv->nb_polls, __ATOMIC_RELAXED),
		__atomic_load_n(&worker->priv->nb_busy_polls, __ATOMIC_RELAXED));
}

void
rdma_dump_context(const void *object, FILE *file)
{
	const struct rte_rdma_context *context = object;

	fprintf(file, " mr_bytes=%" PRIu64, context->mr_bytes);
}

void
rdma_dump_pd(const void *object, FILE *file)
{
	const struct rte_rdma_pd *pd = object;

	fprintf(file, " default=%d flags=%#x mapped_extents=%u", pd == pd->dev->priv->default_pd,
		pd->flags, pd->nb_extents);
}

void
rdma_dump_mr(const void *object, FILE *file)
{
	const struct rte_rdma_mr *mr = object;

	fprintf(file,
		" pd=%p addr=%p length=%" PRIu64 " remote_addr=%#" PRIx64
		" access=%#x flags=%#x lkey=%#x rkey=%#x windows=%u",
		(void *)mr->pd, (void *)mr->addr, mr->length, mr->remote_addr, mr->access,
		mr->flags, mr->lkey, mr->rkey, __atomic_load_n(&mr->nb_windows, __ATOMIC_RELAXED));
}

void
rdma_dump_mw(const void *object, FILE *file)
{
	const struct rte_rdma_mw *mw = object;

	fprintf(file, " pd=%p type=%u rkey=%#x", (void *)mw->pd, mw->type,
		__atomic_load_n(&mw->rkey, __ATOMIC_RELAXED));
}

void
rdma_dump_ah(const void *object, FILE *file)
{
	const struct rte_rdma_ah *ah = object;

	fprintf(file, " pd=%p", (void *)ah->pd);
}

void
rdma_dump_cq(const void *object, FILE *file)
{
	const struct rte_rdma_cq *cq = object;

	put_worker_of(cq, cq->worker, file);
	fprintf(file, " depth=%u", cq->depth);
}

void
rdma_dump_srq(const void *object, FILE *file)
{
	const struct rte_rdma_srq *srq = object;

	put_worker_of(srq, srq->worker, file);
	fprintf(file, " pd=%p depth=%u has_pool=%d", (void *)srq->pd, srq->depth, srq->has_pool);
}

void
rdma_dump_qp(const void *object, FILE *file)
{
	const struct rte_rdma_dev_ops *ops = rdma_header_of(object)->dev->ops;
	const struct rte_rdma_qp *qp = object;

	put_worker_of(qp, qp->worker, file);
	fprintf(file, " qp_num=%#x type=%s state=%s", qp->qp_num, rdma_qp_type_name(qp->type),
		rdma_qp_state_name(qp->state));
	if (qp->failure != RTE_RDMA_SUCCESS)
		fprintf(file, " failure='%s'", rte_rdma_status_name(qp->failure));
	if (qp->type == RTE_RDMA_QP_UD) {
		fprintf(file, " qkey=%#x", qp->attr.qkey);
	} else if (!rdma_addr_is_any(&qp->attr.path.dest)) {
		put_addr(file, "dest", &qp->attr.path.dest);
		fprintf(file, " dest_qp_num=%#x mtu=%u by_cm=%d", qp->attr.dest_qp_num,
			qp->attr.mtu, qp->conn != NULL);
	}
	fprintf(file, " pd=%p send_cq=%p recv_cq=%p", (void *)qp->pd, (void *)qp->send_cq,
		(void *)qp->recv_cq);
	if (qp->srq != NULL)
		fprintf(file, " srq=%p", (void *)qp->srq);
	if (ops->qp_dump != NULL)
		ops->qp_dump(qp, file);
}

void
rdma_dump_listener(const void *object, FILE *file)
{
	const struct rte_rdma_listener *listener = object;

	put_addr(file, "addr", &listener->addr);
	fprintf(file, " port=%u type=%s workers=%u", listener->port,
		rdma_qp_type_name(listener->qp_type), listener->nb_backlogs);
}

static void
put_raw_stats(const struct rte_rdma_raw_stats *stats, FILE *file)
{
	fprintf(file, " packets=%" PRIu64 " missed=%" PRIu64 " no_mbuf=%" PRIu64 " errors=%" PRIu64,
		stats->packets, stats->missed, stats->no_mbuf, stats->errors);
}

void
rdma_dump_wq(const void *object, FILE *file)
{
	const struct rte_rdma_wq *wq = object;

	put_worker_of(wq, wq->worker, file);
	fprintf(file, " depth=%u", wq->conf.depth);
	put_raw_stats(&wq->stats, file);
}

void
rdma_dump_raw_qp(const void *object, FILE *file)
{
	const struct rte_rdma_raw_qp *qp = object;

	put_worker_of(qp, qp->worker, file);
	fprintf(file, " depth=%u", qp->conf.depth);
	put_raw_stats(&qp->stats, file);
}

void
rdma_dump_rss_table(const void *object, FILE *file)
{
	const struct rte_rdma_rss_table *table = object;

	fprintf(file, " size=%u", table->size);
}

void
rdma_dump_rss_qp(const void *object, FILE *file)
{
	const struct rte_rdma_rss_qp *qp = object;

	fprintf(file, " table=%p fields=%#x", (void *)qp->table, qp->fields);
}

void
rdma_dump_flow(const void *object, FILE *file)
{
	const struct rte_rdma_flow_conf *conf = &((const struct rte_rdma_flow *)object)->conf;

	fprintf(file, " priority=%u %s=%p", conf->priority, conf->wq != NULL ? "wq" : "rss_qp",
		conf->wq != NULL ? (void *)conf->wq : (void *)conf->rss_qp);
}

struct listing {
	FILE *file;
	uint32_t line;
	uint32_t first_line;
	uint32_t nb_lines;
};

static void
put_object(const void *object, void *arg)
{
	const struct rdma_header *header = rdma_header_of(object);
	struct listing *listing = arg;
	const uint32_t line = listing->line++;
	FILE *file = listing->file;

	if (line < listing->first_line || line - listing->first_line >= listing->nb_lines) {
		fputc('\n', file);
		return;
	}
	fprintf(file, "%s%s %p:", header->context != NULL ? "    " : "  ", header->kind->name,
		object);
	header->kind->dump(object, file);
	fputc('\n', file);
}

/* Returns how many lines. */
static uint32_t
put_device(const struct rte_rdma_dev *dev, FILE *file)
{
	struct rte_rdma_info info = dev->info;
	struct rte_rdma_gid gid;
	uint32_t nb_lines = 1;

	rte_rdma_info_get(dev->dev_id, &info);
	fprintf(file,
		"device %s: id=%d driver=%s socket=%d link=%s mac=" RTE_ETHER_ADDR_PRT_FMT
		" link_mtu=%u max_mtu=%u capabilities=%#" PRIx64 "\n",
		info.name, dev->dev_id, info.driver_name, info.socket_id,
		info.link_up ? "up" : "down", info.mac[0], info.mac[1], info.mac[2], info.mac[3],
		info.mac[4], info.mac[5], info.link_mtu, info.max_mtu, info.capabilities);
	for (uint32_t index = 0; index < info.max_gids; index++) {
		if (rte_rdma_gid_get(dev->dev_id, index, &gid) != 0)
			continue;
		fprintf(file, "  GID %u:", index);
		put_addr(file, "addr", &gid.addr);
		fprintf(file, "/%u vlan=%u\n", gid.prefix_len, gid.vlan);
		nb_lines++;
	}
	return nb_lines;
}

static bool
put_counters(const struct rte_rdma_dev *dev, FILE *file)
{
	int count = rte_rdma_xstats_get(dev->dev_id, NULL, 0);
	struct rte_rdma_xstat *xstats;

	if (count <= 0)
		return true;
	xstats = calloc(count, sizeof(*xstats));
	if (xstats == NULL)
		return false;
	rte_rdma_xstats_get(dev->dev_id, xstats, count);
	for (int i = 0; i < count; i++)
		if (xstats[i].value != 0)
			fprintf(file, "  counter %s: %" PRIu64 "\n", xstats[i].name,
				xstats[i].value);
	free(xstats);
	return true;
}

/* It goes to memory first, as the caller's file may block and the lock is the innermost one. */
char *
rdma_dump_text(struct rte_rdma_dev *dev, uint32_t first_line, uint32_t nb_lines)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (file != NULL) {
		struct listing listing = {file, put_device(dev, file), first_line, nb_lines};
		bool whole;

		rdma_dev_lock(dev);
		rdma_objects_each(dev, put_object, &listing);
		rdma_dev_unlock(dev);
		whole = put_counters(dev, file) && ferror(file) == 0;
		if (fclose(file) == 0 && whole && text != NULL)
			return text;
	}
	free(text);
	RDMA_LOG(ERR, dev, "no memory for a dump");
	return NULL;
}

int
rte_rdma_dump(int16_t dev_id, FILE *file)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	char *text;
	int ret = 0;

	if (dev == NULL)
		return -rte_errno;
	if (file == NULL)
		return RDMA_REFUSE(dev, EINVAL, "file is NULL");
	text = rdma_dump_text(dev, 0, UINT32_MAX);
	if (text == NULL)
		return -ENOMEM;
	if (fputs(text, file) < 0 || fflush(file) != 0)
		ret = RDMA_REFUSE(dev, EIO, "cannot write the dump: %s", rte_strerror(errno));
	free(text);
	return ret;
}
