/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying queues and memory regions. */

#include <errno.h>
#include <string.h>

#include <rte_errno.h>

#include "peer.h"

struct peer_qp *
objects_find_qp(const struct control_args *args)
{
	const uint64_t index = control_number(args, "qp");

	return index < peer.nb_qps ? &peer.qps[index] : NULL;
}

int
objects_parse_type(const struct control_args *args)
{
	static const char *const types[] = {
		[RTE_RDMA_QP_RC] = "rc", [RTE_RDMA_QP_UC] = "uc", [RTE_RDMA_QP_UD] = "ud"};

	return control_choice(args, "type", types, CONTROL_DIM(types));
}

static int
destroy_qp(const struct peer_qp *entry)
{
	int error = entry->qp != NULL ? rte_rdma_qp_destroy(entry->qp) : 0;

	if (error == 0 && entry->send_cq != NULL)
		error = rte_rdma_cq_destroy(entry->send_cq);
	if (error == 0 && entry->recv_cq != NULL)
		error = rte_rdma_cq_destroy(entry->recv_cq);
	return -error;
}

static int
open_qp(struct peer_qp *entry, const struct control_args *args)
{
	const int type = objects_parse_type(args);
	struct rte_rdma_qp_conf conf = {
		.type = (uint32_t)type,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
		.srq = control_number(args, "srq") != 0 ? peer.srq : NULL,
		.send_depth = CONTROL_QUEUE_DEPTH,
		.recv_depth = CONTROL_QUEUE_DEPTH,
	};
	struct rte_rdma_qp_attr attr = {.state = RTE_RDMA_QP_INIT};

	if (type < 0)
		return EINVAL;
	if (control_number(args, "skip_icrc") != 0)
		conf.flags |= RTE_RDMA_QP_F_SKIP_ICRC;
	if (control_number(args, "blocks") != 0)
		conf.flags |= RTE_RDMA_QP_F_BLOCKS;
	if (control_has(args, "qkey")) {
		attr.mask = RTE_RDMA_QP_ATTR_QKEY;
		attr.qkey = (uint32_t)control_number(args, "qkey");
	}
	entry->type = conf.type;
	entry->uses_srq = conf.srq != NULL;
	entry->send_cq = rte_rdma_cq_create(peer.worker, NULL);
	entry->recv_cq = rte_rdma_cq_create(peer.worker, NULL);
	if (entry->send_cq == NULL || entry->recv_cq == NULL)
		return rte_errno;
	conf.send_cq = entry->send_cq;
	conf.recv_cq = entry->recv_cq;
	entry->qp = rte_rdma_qp_create(peer.worker, &conf);
	return entry->qp != NULL ? -rte_rdma_qp_modify(entry->qp, &attr) : rte_errno;
}

int
objects_create_qp(const struct control_args *args, struct rte_rdma_qp **qp)
{
	struct peer_qp entry = {0};
	const int error = peer.nb_qps < CONTROL_MAX_OBJECTS ? open_qp(&entry, args) : ENOSPC;

	if (error != 0) {
		destroy_qp(&entry);
		return error;
	}
	control_add_number("index", (int64_t)peer.nb_qps);
	control_add_number("number", rte_rdma_qp_num(entry.qp));
	control_end_record();
	peer.qps[peer.nb_qps++] = entry;
	*qp = entry.qp;
	return 0;
}

static int
create_qp(const struct control_args *args)
{
	struct rte_rdma_qp *qp;

	return objects_create_qp(args, &qp);
}

static int
query_qp(const struct control_args *args)
{
	static const char *const states[] = {[RTE_RDMA_QP_INIT] = "init",
					     [RTE_RDMA_QP_RTS] = "rts",
					     [RTE_RDMA_QP_ERR] = "error"};
	const struct peer_qp *entry = objects_find_qp(args);
	struct rte_rdma_qp_stats stats;
	struct rte_rdma_qp_attr attr;
	int error;

	if (entry == NULL)
		return EINVAL;
	error = rte_rdma_qp_query(entry->qp, &attr);
	if (error == 0)
		error = rte_rdma_qp_stats_get(entry->qp, &stats);
	if (error != 0)
		return -error;
	control_add_name("state", attr.state, states, CONTROL_DIM(states));
	control_add_number("mtu", attr.mtu);
	control_add_number("max_rd_atomic", attr.max_rd_atomic);
	control_add_number("max_dest_rd_atomic", attr.max_dest_rd_atomic);
	control_add_number("retransmits", (int64_t)stats.retransmits);
	control_add_number("lost_packets", (int64_t)stats.lost_packets);
	control_add_number("lost_messages", (int64_t)stats.lost_messages);
	control_end_record();
	return 0;
}

static int
create_srq(const struct control_args *args)
{
	const struct rte_rdma_srq_conf conf = {.depth = CONTROL_QUEUE_DEPTH};

	(void)args;
	if (peer.srq != NULL)
		return EEXIST;
	peer.srq = rte_rdma_srq_create(peer.worker, &conf);
	return peer.srq != NULL ? 0 : rte_errno;
}

uint32_t
objects_parse_rights(const struct control_args *args)
{
	const char *rights = control_text(args, "rights");
	uint32_t access = 0;

	if (strchr(rights, 'r') != NULL)
		access |= RTE_RDMA_ACCESS_REMOTE_READ;
	if (strchr(rights, 'w') != NULL)
		access |= RTE_RDMA_ACCESS_REMOTE_WRITE;
	if (strchr(rights, 'a') != NULL)
		access |= RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	return access;
}

static int
expose(const struct control_args *args)
{
	struct rte_rdma_mr_conf conf = {
		.addr = control_range(args),
		.length = control_number(args, "length"),
		.access = RTE_RDMA_ACCESS_LOCAL_WRITE | objects_parse_rights(args),
		.remote_addr = control_number(args, "address"),
		.flags = control_has(args, "address") ? RTE_RDMA_MR_F_REMOTE_ADDR : 0,
	};
	struct rte_rdma_mr *mr;

	if (conf.addr == NULL || peer.nb_mrs == CONTROL_MAX_OBJECTS)
		return EINVAL;
	mr = rte_rdma_mr_create(rte_rdma_pd_default(peer.dev_id), &conf);
	if (mr == NULL)
		return rte_errno;
	peer.mrs[peer.nb_mrs++] = mr;
	control_add_number("address", (int64_t)rte_rdma_mr_remote_addr(mr));
	control_add_number("rkey", rte_rdma_mr_rkey(mr));
	control_end_record();
	return 0;
}

static int
revoke_region(const struct control_args *args)
{
	for (size_t i = 0; i < peer.nb_mrs; i++) {
		struct rte_rdma_mr *mr = peer.mrs[i];

		if (rte_rdma_mr_rkey(mr) == control_number(args, "rkey")) {
			peer.mrs[i] = peer.mrs[--peer.nb_mrs];
			return -rte_rdma_mr_destroy(mr);
		}
	}
	return ENOENT;
}

int
objects_reset(void)
{
	int error = 0;

	while (error == 0 && peer.nb_qps > 0)
		error = destroy_qp(&peer.qps[--peer.nb_qps]);
	while (error == 0 && peer.nb_ahs > 0)
		error = -rte_rdma_ah_destroy(peer.ahs[--peer.nb_ahs]);
	while (error == 0 && peer.nb_mrs > 0)
		error = -rte_rdma_mr_destroy(peer.mrs[--peer.nb_mrs]);
	if (error == 0 && peer.srq != NULL) {
		error = -rte_rdma_srq_destroy(peer.srq);
		peer.srq = NULL;
	}
	return error;
}

const struct control_command object_commands[] = {
	{"create_qp", create_qp}, {"create_srq", create_srq}, {"expose", expose},
	{"query_qp", query_qp},	  {"revoke", revoke_region},  {NULL, NULL},
};
