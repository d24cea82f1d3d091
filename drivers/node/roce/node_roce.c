/* SPDX-License-Identifier: BSD-3-Clause */

/* Graph nodes that give a worker its frames, and poll it. */

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_graph.h>
#include <rte_graph_worker.h>
#include <rte_log.h>
#include <rte_pmd_rdma_roce.h>
#include <rte_rdmadev.h>

#include "rte_node_roce.h"

RTE_LOG_REGISTER(node_roce_logtype, pmd.node.roce, NOTICE);

#define REFUSE(error, format, ...) \
	(rte_log(RTE_LOG_ERR, node_roce_logtype, "node_roce: " format "\n", ##__VA_ARGS__), \
	 -(error))

static struct rte_rdma_worker *
worker_of(const struct rte_node *node)
{
	struct rte_rdma_worker *worker;

	memcpy(&worker, node->ctx, sizeof(worker));
	return worker;
}

static uint16_t
input_process(struct rte_graph *graph, struct rte_node *node, void **frames, uint16_t nb_frames)
{
	struct rte_rdma_worker *worker = worker_of(node);

	if (worker != NULL)
		node->idx = rte_pmd_rdma_roce_input(worker, (struct rte_mbuf **)frames, nb_frames);
	if (node->idx != 0)
		rte_node_next_stream_move(graph, node, 0);
	return nb_frames;
}

static uint16_t
poll_process(struct rte_graph *graph __rte_unused, struct rte_node *node, void **objs __rte_unused,
	     uint16_t nb_objs __rte_unused)
{
	struct rte_rdma_worker *worker = worker_of(node);
	int work = worker != NULL ? rte_rdma_worker_poll(worker) : 0;

	return work <= 0 ? 0 : (uint16_t)RTE_MIN(work, UINT16_MAX);
}

/* The clones get their edges from rte_node_roce_insert(). */
static struct rte_node_register input_node = {
	.name = "roce_input",
	.process = input_process,
};

static struct rte_node_register poll_node = {
	.name = "roce_poll",
	.flags = RTE_NODE_SOURCE_F,
	.process = poll_process,
};

RTE_NODE_REGISTER(input_node);
RTE_NODE_REGISTER(poll_node);

/* The name that rte_node_clone() gives. Returns 0 or -ENAMETOOLONG. */
static int
name_clone(char name[RTE_NODE_NAMESIZE], const struct rte_node_register *parent, const char *from)
{
	int length = snprintf(name, RTE_NODE_NAMESIZE, "%s-%s", parent->name, from);

	return length < RTE_NODE_NAMESIZE ? 0 : -ENAMETOOLONG;
}

static bool
edge_set(rte_node_t id, rte_edge_t edge, const char *next)
{
	return id != RTE_NODE_ID_INVALID && rte_node_edge_update(id, edge, &next, 1) == 1;
}

/* Returns the edge's index, -ENOENT or -ENOMEM. */
static int
edge_find(rte_node_t id, const char *next)
{
	int edge = id != RTE_NODE_ID_INVALID ? rte_node_edge_count(id) : 0;

	if (edge == 0)
		return -ENOENT;

	char **next_nodes = calloc(edge, sizeof(*next_nodes));

	if (next_nodes == NULL)
		return -ENOMEM;
	rte_node_edge_get(id, next_nodes);
	while (--edge >= 0 && strcmp(next_nodes[edge], next) != 0)
		continue;
	free(next_nodes);
	return edge >= 0 ? edge : -ENOENT;
}

int
rte_node_roce_insert(const char *from, const char *to)
{
	char input_name[RTE_NODE_NAMESIZE];

	if (from == NULL || to == NULL)
		return REFUSE(EINVAL, "%s: a name is NULL", __func__);
	if (name_clone(input_name, &input_node, from) != 0)
		return REFUSE(ENAMETOOLONG, "the name %s is too long to extend", from);
	if (rte_node_from_name(input_name) != RTE_NODE_ID_INVALID)
		return REFUSE(EEXIST, "%s exists already", input_name);

	rte_node_t from_id = rte_node_from_name(from);
	int edge = edge_find(from_id, to);

	if (edge == -ENOENT)
		return REFUSE(ENOENT, "there is no node %s with an edge to %s", from, to);
	/* A source node must have an edge, used or not. */
	if (edge < 0 || !edge_set(rte_node_clone(input_node.id, from), 0, to) ||
	    !edge_set(rte_node_clone(poll_node.id, from), 0, input_name) ||
	    !edge_set(from_id, (rte_edge_t)edge, input_name))
		return REFUSE(ENOMEM, "no memory for the nodes of %s", from);
	return 0;
}

static struct rte_node *
clone_in(const char *graph, const struct rte_node_register *parent, const char *from)
{
	char name[RTE_NODE_NAMESIZE];

	return name_clone(name, parent, from) == 0 ? rte_graph_node_get_by_name(graph, name) : NULL;
}

int
rte_node_roce_bind(const char *graph, const char *from, struct rte_rdma_worker *worker)
{
	if (graph == NULL || from == NULL)
		return REFUSE(EINVAL, "%s: a name is NULL", __func__);

	struct rte_node *input = clone_in(graph, &input_node, from);
	struct rte_node *poll = clone_in(graph, &poll_node, from);

	if (input == NULL || poll == NULL)
		return REFUSE(ENOENT, "there is no graph %s with the node %s-%s", graph,
			      input == NULL ? input_node.name : poll_node.name, from);
	memcpy(input->ctx, &worker, sizeof(worker));
	memcpy(poll->ctx, &worker, sizeof(worker));
	return 0;
}
