/* SPDX-License-Identifier: BSD-3-Clause */

/* RSS tables whose WQs count and drop what they get, to see how real traffic spreads. */

#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_ether.h>
#include <rte_mbuf.h>

#include "base/parse.h"
#include "base/status.h"
#include "commands/objects.h"
#include "commands/rss.h"

#define MAX_WQS 64
#define TABLE_SIZE 128
#define WQ_DEPTH 512
#define BURST 64

struct rss {
	struct rte_mempool *pool;
	struct rte_rdma_wq *wqs[MAX_WQS];
	unsigned int nb_wqs;
	uint32_t entries[TABLE_SIZE];
	struct rte_rdma_rss_table *table;
	struct rte_rdma_rss_qp *qp;
	struct rte_rdma_flow *rule;
};

static int
set_entries(struct rss *rss, const uint32_t *pattern, unsigned int length)
{
	struct rte_rdma_wq *wqs[TABLE_SIZE];
	int error;

	for (unsigned int i = 0; i < TABLE_SIZE; i++)
		wqs[i] = rss->wqs[pattern[i % length]];
	if (rss->table != NULL) {
		error = rte_rdma_rss_table_modify(rss->table, wqs, TABLE_SIZE);
	} else {
		rss->table = rte_rdma_rss_table_create(wqs, TABLE_SIZE);
		error = rss->table == NULL ? -rte_errno : 0;
	}
	for (unsigned int i = 0; i < TABLE_SIZE && error == 0; i++)
		rss->entries[i] = pattern[i % length];
	return error;
}

static bool
create_wqs(struct rss *rss, const struct device *device, unsigned int nb_wqs)
{
	static unsigned int nb_pools;
	uint32_t room = RTE_MAX(device->info.link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN,
				(uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
	char name[RTE_MEMPOOL_NAMESIZE];
	uint32_t pattern[MAX_WQS];

	snprintf(name, sizeof(name), "shell_rss%u", nb_pools++);
	rss->pool = rte_pktmbuf_pool_create(name, (nb_wqs + 1) * WQ_DEPTH, 0, 0,
					    (uint16_t)(RTE_PKTMBUF_HEADROOM + room), SOCKET_ID_ANY);
	if (rss->pool == NULL)
		return false;
	for (; rss->nb_wqs < nb_wqs; rss->nb_wqs++) {
		const struct rte_rdma_wq_conf conf = {.pool = rss->pool, .depth = WQ_DEPTH};

		pattern[rss->nb_wqs] = rss->nb_wqs;
		rss->wqs[rss->nb_wqs] = rte_rdma_wq_create(device->worker, &conf);
		if (rss->wqs[rss->nb_wqs] == NULL)
			return false;
	}
	return nb_wqs != 0 && set_entries(rss, pattern, nb_wqs) == 0;
}

static bool
create_rule(struct rss *rss, uint16_t udp_port)
{
	struct rte_rdma_flow_conf rule = {0};

	if (udp_port != 0) {
		rule.value = (struct rte_rdma_flow_fields){.ether_type = RTE_ETHER_TYPE_IPV4,
							   .protocol = IPPROTO_UDP,
							   .dest_port = udp_port};
		rule.mask = (struct rte_rdma_flow_fields){
			.ether_type = UINT16_MAX, .protocol = UINT8_MAX, .dest_port = UINT16_MAX};
	}
	rss->qp = rte_rdma_rss_qp_create(&(struct rte_rdma_rss_qp_conf){.table = rss->table});
	rule.rss_qp = rss->qp;
	if (rss->qp != NULL)
		rss->rule = rte_rdma_flow_create(&rule);
	return rss->rule != NULL;
}

static unsigned int
rss_poll(struct object *object)
{
	struct rss *rss = object->rss;
	struct rte_mbuf *frames[BURST];
	unsigned int work = 0;

	for (unsigned int i = 0; i < rss->nb_wqs; i++) {
		uint16_t count = rte_rdma_wq_recv(rss->wqs[i], frames, BURST);

		rte_pktmbuf_free_bulk(frames, count);
		work += count;
	}
	return work;
}

static void
rss_destroy(struct object *object)
{
	struct rss *rss = object->rss;

	if (rss->rule != NULL)
		rte_rdma_flow_destroy(rss->rule);
	if (rss->qp != NULL)
		rte_rdma_rss_qp_destroy(rss->qp);
	if (rss->table != NULL)
		rte_rdma_rss_table_destroy(rss->table);
	for (unsigned int i = 0; i < rss->nb_wqs; i++)
		rte_rdma_wq_destroy(rss->wqs[i]);
	rte_mempool_free(rss->pool);
	free(rss);
}

int
command_create_rss(const struct arguments *arguments)
{
	uint64_t nb_wqs = 1, udp_port = 0;
	struct object *object;

	if (!argument_number(arguments, "NB_WQS", 1, MAX_WQS, &nb_wqs) ||
	    !argument_number(arguments, "udp-port", 1, UINT16_MAX, &udp_port))
		return STATUS_USAGE;
	object = object_add(arguments, OBJECT_RSS);
	if (object == NULL)
		return STATUS_USAGE;
	object->rss = calloc(1, sizeof(*object->rss));
	if (object->rss != NULL)
		object->ops = (struct object_ops){.poll = rss_poll, .destroy = rss_destroy};
	rte_errno = ENOMEM;
	if (object->rss == NULL || !create_wqs(object->rss, object->device, (unsigned int)nb_wqs) ||
	    !create_rule(object->rss, (uint16_t)udp_port))
		return object_abandon(object);
	return STATUS_OK;
}

/* Returns the list's length, or 0. */
static unsigned int
read_pattern(const char *text, unsigned int nb_wqs, uint32_t *pattern)
{
	char *copy = strdup(text), *rest = copy;
	unsigned int length = 0;
	uint64_t wq;

	while (rest != NULL) {
		if (length == TABLE_SIZE || !parse_number(strsep(&rest, ","), 0, nb_wqs - 1, &wq)) {
			length = 0;
			break;
		}
		pattern[length++] = (uint32_t)wq;
	}
	free(copy);
	return length;
}

int
command_set_rss(const struct arguments *arguments)
{
	const struct object *object = argument_object(arguments, "RSS", OBJECT_RSS);
	const char *list = argument(arguments, "WQS");
	uint32_t pattern[TABLE_SIZE];

	if (object == NULL)
		return STATUS_USAGE;

	unsigned int length = read_pattern(list, object->rss->nb_wqs, pattern);

	if (length == 0)
		return usage_error(
			"WQS '%s': expected up to %d numbers from 0 to %u, such as 0,0,1", list,
			TABLE_SIZE, object->rss->nb_wqs - 1);

	int error = set_entries(object->rss, pattern, length);

	return error == 0 ? STATUS_OK :
			    failure("cannot change %s: %s", object->name, rte_strerror(-error));
}

int
command_show_rss(const struct arguments *arguments)
{
	const struct object *object = argument_object(arguments, "RSS", OBJECT_RSS);

	if (object == NULL)
		return STATUS_USAGE;
	for (unsigned int i = 0; i < TABLE_SIZE; i += 16) {
		printf("%3u:", i);
		for (unsigned int j = i; j < i + 16; j++)
			printf(" %2u", object->rss->entries[j]);
		printf("\n");
	}
	for (unsigned int i = 0; i < object->rss->nb_wqs; i++) {
		struct rte_rdma_raw_stats stats = {0};

		rte_rdma_wq_stats_get(object->rss->wqs[i], &stats);
		printf("WQ %u: %" PRIu64 " frames, %" PRIu64 " missed\n", i, stats.packets,
		       stats.missed);
	}
	return STATUS_OK;
}
