/* SPDX-License-Identifier: BSD-3-Clause */

/* Counters. The NIC's are for all its users, so the statistics have only our own errors. */

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "ops/operations.h"

#define COUNTERS_FOLDER "%s/ports/%u/hw_counters/"
#define NIC_PREFIX "nic_"
#define ERRORS_NAME "completion_errors"

/* "lifespan" is a setting. */
static int
is_counter(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && strcmp(entry->d_name, "lifespan") != 0;
}

void
verbs_nic_counters_find(struct verbs_dev *dev)
{
	const int room = sizeof(dev->nic_counters[0]);
	struct dirent **entries = NULL;
	char path[PATH_MAX];
	int count;

	snprintf(path, sizeof(path), COUNTERS_FOLDER, dev->context->device->ibdev_path, dev->port);
	count = scandir(path, &entries, is_counter, alphasort);
	for (int i = 0; i < count; i++) {
		if (dev->nb_nic_counters < VERBS_MAX_NIC_COUNTERS &&
		    snprintf(dev->nic_counters[dev->nb_nic_counters], room, NIC_PREFIX "%s",
			     entries[i]->d_name) < room)
			dev->nb_nic_counters++;
		free(entries[i]);
	}
	free(entries);
}

/* Zero once the device has gone. */
static uint64_t
nic_counter_read(const struct verbs_dev *dev, const char *name)
{
	char text[32] = "";

	verbs_sysfs_read(text, sizeof(text), COUNTERS_FOLDER "%s", dev->context->device->ibdev_path,
			 dev->port, name + strlen(NIC_PREFIX));
	return strtoull(text, NULL, 10);
}

static uint64_t
errors_of(const struct verbs_worker *worker)
{
	return __atomic_load_n(&worker->nb_errors, __ATOMIC_RELAXED);
}

static uint64_t
all_errors(struct verbs_dev *dev)
{
	uint64_t total;

	pthread_mutex_lock(&dev->lock);
	total = dev->past_errors;
	for (unsigned int index = 0; index < VERBS_MAX_WORKERS; index++)
		if (dev->workers[index] != NULL)
			total += errors_of(dev->workers[index]);
	pthread_mutex_unlock(&dev->lock);
	return total;
}

void
verbs_stats_get(struct rte_rdma_dev *base, struct rte_rdma_stats *stats)
{
	*stats = (struct rte_rdma_stats){.errors = all_errors(verbs_dev_of(base))};
}

unsigned int
verbs_xstats_get(struct rte_rdma_dev *base, struct rte_rdma_xstat *xstats, unsigned int nb_xstats)
{
	struct verbs_dev *dev = verbs_dev_of(base);

	if (nb_xstats != 0)
		xstats[0] = (struct rte_rdma_xstat){ERRORS_NAME, all_errors(dev)};
	for (unsigned int i = 0; i < dev->nb_nic_counters && i + 1 < nb_xstats; i++)
		xstats[i + 1] = (struct rte_rdma_xstat){
			dev->nic_counters[i], nic_counter_read(dev, dev->nic_counters[i])};
	return 1 + dev->nb_nic_counters;
}

unsigned int
verbs_worker_xstats_get(struct rte_rdma_worker *base, struct rte_rdma_xstat *xstats,
			unsigned int nb_xstats)
{
	if (nb_xstats != 0)
		xstats[0] = (struct rte_rdma_xstat){ERRORS_NAME, errors_of(verbs_worker_of(base))};
	return 1;
}

int64_t
verbs_qp_silence_ms(struct rte_rdma_qp *base)
{
	const uint64_t heard_at = verbs_qp_of(base)->heard_at;

	/* Other types complete a send with no word from the peer. */
	if (heard_at == 0 || base->type != RTE_RDMA_QP_RC)
		return -1;
	return (int64_t)((rte_get_timer_cycles() - heard_at) / (rte_get_timer_hz() / MS_PER_S));
}

void
verbs_qp_dump(const struct rte_rdma_qp *base, FILE *file)
{
	const struct verbs_qp *qp = container_of(base, const struct verbs_qp, base);

	fprintf(file, " queued_sends=%u queued_recvs=%u", qp->sq.taken - qp->sq.retired,
		qp->own_rq.queue.taken - qp->own_rq.queue.retired);
}
