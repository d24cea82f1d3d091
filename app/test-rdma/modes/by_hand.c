/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and connecting the objects of serve and fpga. */

#include <inttypes.h>
#include <string.h>

#include <rte_errno.h>

#include "base/connect_error.h"
#include "base/status.h"
#include "modes/by_hand.h"

static int
check_capabilities(const struct options *options, const struct rte_rdma_info *info,
		   const struct rte_rdma_mr_conf *mr_conf, const struct rte_rdma_qp_conf *qp_conf)
{
	const struct serve_options *serve = &options->serve;
	const struct {
		const char *option;
		bool given;
		uint64_t capability;
	} wishes[] = {
		{"--qp-num", serve->qp_num != 0, RTE_RDMA_CAPA_CHOOSE_NUMBERS},
		{"--rkey", mr_conf->rkey != 0, RTE_RDMA_CAPA_CHOOSE_NUMBERS},
		{"--remote-addr", (mr_conf->flags & RTE_RDMA_MR_F_REMOTE_ADDR) != 0,
		 RTE_RDMA_CAPA_MR_REMOTE_ADDR},
		{"--peer-mac", !rte_is_zero_ether_addr(&serve->peer_mac), RTE_RDMA_CAPA_CHOOSE_MAC},
		{"UC", qp_conf->type == RTE_RDMA_QP_UC, RTE_RDMA_CAPA_UC},
		{"--skip-icrc", serve->skip_icrc, RTE_RDMA_CAPA_SKIP_ICRC},
		{"--rate", options->rate_kbps != 0, RTE_RDMA_CAPA_RATE_LIMIT},
	};

	for (size_t i = 0; i < RTE_DIM(wishes); i++)
		if (wishes[i].given && (info->capabilities & wishes[i].capability) == 0)
			return usage_error("%s: %s cannot do that", wishes[i].option, info->name);
	if (options->mtu > info->max_mtu)
		return usage_error("--mtu %" PRIu64 ": %s takes at most %u", options->mtu,
				   info->name, info->max_mtu);
	return STATUS_OK;
}

static int
connect_to_peer(struct rte_rdma_qp *qp, const struct options *options, const struct host *host,
		struct rte_rdma_qp_attr attr)
{
	const struct serve_options *serve = &options->serve;
	const struct rte_rdma_endpoint peer = {
		.addr = address_for_device(&options->peer, host->dev_id),
		.qp_num = (uint32_t)serve->peer_qp_num,
		.psn = (uint32_t)serve->peer_psn,
		.mtu = (uint32_t)options->mtu,
	};
	char text[RTE_RDMA_ADDR_STRLEN];

	if (!rte_is_zero_ether_addr(&serve->peer_mac)) {
		attr.mask |= RTE_RDMA_QP_ATTR_PATH;
		attr.path.flags = RTE_RDMA_PATH_F_MAC;
		memcpy(attr.path.mac, serve->peer_mac.addr_bytes, sizeof(attr.path.mac));
	}
	if (options->rate_kbps != 0) {
		attr.mask |= RTE_RDMA_QP_ATTR_RATE_LIMIT;
		attr.rate_limit_kbps = (uint32_t)options->rate_kbps;
	}

	int error = rte_rdma_qp_establish(qp, &peer, &attr);

	if (error != 0)
		return usage_error("--peer %s: %s",
				   rte_rdma_addr_format(&peer.addr, text, sizeof(text)),
				   connect_error_text(qp, error));
	return STATUS_OK;
}

int
hand_end_open(struct hand_end *end, const struct options *options, const struct host *host,
	      struct rte_rdma_mr_conf mr_conf, struct rte_rdma_qp_conf qp_conf,
	      struct rte_rdma_qp_attr attr)
{
	*end = (struct hand_end){0};
	if (check_capabilities(options, &host->info, &mr_conf, &qp_conf) != STATUS_OK)
		return STATUS_USAGE;

	int error = region_create(&end->region, host, mr_conf);

	if (error != 0)
		return failure("cannot make the region: %s", rte_strerror(error));
	end->cq = rte_rdma_cq_create(host->workers[0], NULL);
	if (end->cq == NULL)
		return failure("cannot make a CQ: %s", rte_strerror(rte_errno));
	qp_conf.send_cq = end->cq;
	qp_conf.qp_num = (uint32_t)options->serve.qp_num;
	qp_conf.flags |= options->serve.skip_icrc ? RTE_RDMA_QP_F_SKIP_ICRC : 0;
	end->qp = rte_rdma_qp_create(host->workers[0], &qp_conf);
	if (end->qp == NULL)
		return failure("cannot make the QP: %s", rte_strerror(rte_errno));
	return connect_to_peer(end->qp, options, host, attr);
}

void
hand_end_close(struct hand_end *end)
{
	if (end->qp != NULL)
		rte_rdma_qp_destroy(end->qp);
	if (end->cq != NULL)
		rte_rdma_cq_destroy(end->cq);
	region_destroy(&end->region);
}

int
hand_end_fail(const struct hand_end *end, const char *what)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";

	rte_rdma_qp_explain(end->qp, why, sizeof(why));
	return failure("%s: %s", what, why);
}
