/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads the counters of devices, workers and QPs. */

#include "diag/diag.h"
#include "engine/qp.h"

#define COUNTER(name) {#name, offsetof(struct roce_counters, name)},

static const struct {
	const char *name;
	size_t offset;
} counter_table[] = {ROCE_COUNTERS(COUNTER)};

static uint64_t
counter_value(const struct roce_counters *counters, size_t index)
{
	return __atomic_load_n((const uint64_t *)RTE_PTR_ADD(counters, counter_table[index].offset),
			       __ATOMIC_RELAXED);
}

void
roce_counters_add(struct roce_counters *total, const struct roce_counters *counters)
{
	for (size_t i = 0; i < RTE_DIM(counter_table); i++)
		*(uint64_t *)RTE_PTR_ADD(total, counter_table[i].offset) +=
			counter_value(counters, i);
}

static struct roce_counters
add_up(struct roce_dev *dev)
{
	struct roce_counters total;

	roce_port_count_drops(&dev->port);
	rte_spinlock_lock(&dev->host.lock);
	total = dev->host.past_counters;
	roce_counters_add(&total, &dev->host.own_counters);
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++) {
		if (dev->host.stations[index] != NULL)
			roce_counters_add(&total, dev->host.stations[index]->counters);
	}
	rte_spinlock_unlock(&dev->host.lock);
	return total;
}

void
roce_stats_get(struct rte_rdma_dev *base, struct rte_rdma_stats *stats)
{
	static const char drop_prefix[] = "drop_";
	struct roce_counters total = add_up(roce_dev_of(base));

	*stats = (struct rte_rdma_stats){
		.tx_packets = total.tx_packets,
		.tx_bytes = total.tx_bytes,
		.rx_packets = total.rx_packets,
		.rx_bytes = total.rx_bytes,
		.retransmits = total.retransmits,
		.errors = total.completion_errors,
	};
	for (size_t i = 0; i < RTE_DIM(counter_table); i++) {
		if (strncmp(counter_table[i].name, drop_prefix, sizeof(drop_prefix) - 1) == 0)
			stats->dropped += counter_value(&total, i);
	}
}

/* Takes xstats as far as there is room, and counts them all. */
struct listing {
	struct rte_rdma_xstat *xstats;
	unsigned int room;
	unsigned int count;
};

static void
list(struct listing *listing, const char *name, uint64_t value)
{
	if (listing->count < listing->room)
		listing->xstats[listing->count] = (struct rte_rdma_xstat){name, value};
	listing->count++;
}

static unsigned int
list_counters(struct listing *listing, const struct roce_counters *counters)
{
	for (size_t i = 0; i < RTE_DIM(counter_table); i++)
		list(listing, counter_table[i].name, counter_value(counters, i));
	return listing->count;
}

unsigned int
roce_xstats_get(struct rte_rdma_dev *base, struct rte_rdma_xstat *xstats, unsigned int nb_xstats)
{
	struct roce_counters total = add_up(roce_dev_of(base));
	struct listing listing = {xstats, nb_xstats, 0};

	return list_counters(&listing, &total);
}

unsigned int
roce_worker_xstats_get(struct rte_rdma_worker *base, struct rte_rdma_xstat *xstats,
		       unsigned int nb_xstats)
{
	const struct roce_worker *worker = roce_worker_of(base);
	struct listing listing = {xstats, nb_xstats, 0};

	list(&listing, "busy_ns", __atomic_load_n(&worker->busy_ns, __ATOMIC_RELAXED));
	return list_counters(&listing, &worker->env.counters);
}

int64_t
roce_dev_qp_silence_ms(struct rte_rdma_qp *base)
{
	const struct roce_dev_qp *qp = roce_dev_qp_of(base);
	const uint64_t now_ns = roce_dev_now_ns(roce_dev_of(base->worker->dev));

	if (base->type == RTE_RDMA_QP_UD || qp->heard_at_ns == 0)
		return -1;
	return (int64_t)((now_ns - RTE_MIN(now_ns, qp->heard_at_ns)) / (NS_PER_S / MS_PER_S));
}

void
roce_dev_qp_stats_get(struct rte_rdma_qp *base, struct rte_rdma_qp_stats *stats)
{
	const struct roce_qp *transport = &roce_dev_qp_of(base)->transport;

	*stats = roce_qp_stats(transport);
	stats->queued_sends = roce_sq_count(&transport->sq);
}

/* These are 0 on a QP that is not RC, or not ready to send. */
static void
list_speed(struct listing *listing, const struct roce_qp *qp)
{
	static const char *const limits[] = {
		[ROCE_LIMIT_APPLICATION] = "limited_by_application",
		[ROCE_LIMIT_PATH] = "limited_by_path",
		[ROCE_LIMIT_RECEIVES] = "limited_by_receives",
		[ROCE_LIMIT_READ_DEPTH] = "limited_by_read_depth",
		[ROCE_LIMIT_RATE] = "limited_by_rate",
		[ROCE_LIMIT_PORT] = "limited_by_port",
	};
	const struct roce_path *path = qp->state == RTE_RDMA_QP_RTS ? qp->stake.path : NULL;

	list(listing, "sent_packets", qp->requester.nb_sent);
	list(listing, "resent_packets", qp->requester.nb_resent);
	list(listing, "round_trip_ns", path != NULL ? path->rtt_ns : 0);
	list(listing, "least_round_trip_ns", path != NULL ? roce_path_least_rtt_ns(path) : 0);
	list(listing, "window", path != NULL ? path->window : 0);
	for (unsigned int limit = 0; limit < RTE_DIM(limits); limit++)
		list(listing, limits[limit], path != NULL && roce_qp_limit(qp) == limit);
}

unsigned int
roce_dev_qp_xstats_get(struct rte_rdma_qp *base, struct rte_rdma_xstat *xstats,
		       unsigned int nb_xstats)
{
	const struct roce_dev_qp *qp = roce_dev_qp_of(base);
	const struct rte_rdma_qp_stats stats = roce_qp_stats(&qp->transport);
	struct listing listing = {xstats, nb_xstats, 0};

	list(&listing, "retransmits", stats.retransmits);
	list(&listing, "uc_lost_packets", stats.lost_packets);
	list(&listing, "uc_lost_messages", stats.lost_messages);
	list(&listing, "incomplete", qp->ledger_ticket.was_lost);
	for (int incident = 0; incident < ROCE_NB_INCIDENTS; incident++)
		list(&listing, roce_incident_name(incident), roce_qp_incidents(qp, incident));
	list_speed(&listing, &qp->transport);
	return listing.count;
}
