/* SPDX-License-Identifier: BSD-3-Clause */

/* One QP and one region for a peer, such as an FPGA, that has no connection manager. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "connect_error.h"
#include "console.h"
#include "modes.h"

#define DEFAULT_REGION_SIZE (1 << 20)
#define RECEIVE_DEPTH 256

struct server {
	const struct options *options;
	const struct host *host;
	uint32_t size;
	struct rte_rdma_mr *mr;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	uint64_t messages; /* Sends, and writes with immediate data: the others are not seen. */
	uint64_t bytes;
};

static int
check_capabilities(const struct options *options, const struct rte_rdma_info *info)
{
	const struct serve_options *serve = &options->serve;
	const struct {
		const char *option;
		bool given;
		uint64_t capability;
	} wishes[] = {
		{"--qp-num", serve->qp_num != 0, RTE_RDMA_CAPA_CHOOSE_NUMBERS},
		{"--rkey", serve->rkey != 0, RTE_RDMA_CAPA_CHOOSE_NUMBERS},
		{"--peer-mac", !rte_is_zero_ether_addr(&serve->peer_mac), RTE_RDMA_CAPA_CHOOSE_MAC},
		{"--uc", serve->unreliable, RTE_RDMA_CAPA_UC},
		{"--skip-icrc", serve->skip_icrc, RTE_RDMA_CAPA_SKIP_ICRC},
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
create_objects(struct server *server)
{
	const struct serve_options *serve = &server->options->serve;
	const struct host *host = server->host;
	struct rte_rdma_mr_conf mr_conf = {
		.length = server->size,
		.access = RTE_RDMA_ACCESS_READ_WRITE,
		.rkey = (uint32_t)serve->rkey,
	};

	if ((host->info.capabilities & RTE_RDMA_CAPA_ATOMIC) != 0)
		mr_conf.access |= RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	server->mr = rte_rdma_mr_alloc(rte_rdma_pd_default(host->dev_id), &mr_conf);
	if (server->mr == NULL)
		return failure("serve: cannot make the region: %s", rte_strerror(rte_errno));
	server->cq = rte_rdma_cq_create(host->workers[0], NULL);
	if (server->cq == NULL)
		return failure("serve: cannot make a CQ: %s", rte_strerror(rte_errno));

	const struct rte_rdma_qp_conf qp_conf = {
		.send_cq = server->cq,
		.type = serve->unreliable ? RTE_RDMA_QP_UC : RTE_RDMA_QP_RC,
		.flags = serve->skip_icrc ? RTE_RDMA_QP_F_SKIP_ICRC : 0,
		.recv_depth = RECEIVE_DEPTH,
		.qp_num = (uint32_t)serve->qp_num,
	};

	server->qp = rte_rdma_qp_create(host->workers[0], &qp_conf);
	if (server->qp == NULL)
		return failure("serve: cannot make the QP: %s", rte_strerror(rte_errno));
	return STATUS_OK;
}

static void
destroy_objects(struct server *server)
{
	if (server->qp != NULL)
		rte_rdma_qp_destroy(server->qp);
	if (server->cq != NULL)
		rte_rdma_cq_destroy(server->cq);
	if (server->mr != NULL)
		rte_rdma_mr_destroy(server->mr);
}

/* Every send lands at the start of the region, where the peer can read it back. */
static int
post_receives(const struct server *server, unsigned int count)
{
	const struct rte_rdma_recv_wr wr = {
		.addr = rte_rdma_mr_addr(server->mr),
		.length = server->size,
	};

	while (count-- > 0)
		if (rte_rdma_post_recv(server->qp, &wr, 1) != 1)
			return failure("serve: cannot post a receive: %s", rte_strerror(rte_errno));
	return STATUS_OK;
}

static int
connect_to_peer(const struct server *server)
{
	const struct serve_options *serve = &server->options->serve;
	const struct rte_rdma_endpoint peer = {
		.addr = serve->peer,
		.qp_num = (uint32_t)serve->peer_qp_num,
		.psn = (uint32_t)serve->peer_psn,
		.mtu = (uint32_t)server->options->mtu,
	};
	struct rte_rdma_qp_attr attr = {0};
	char text[RTE_RDMA_ADDR_STRLEN];

	if (!rte_is_zero_ether_addr(&serve->peer_mac)) {
		attr.mask = RTE_RDMA_QP_ATTR_PATH;
		attr.path.flags = RTE_RDMA_PATH_F_MAC;
		memcpy(attr.path.mac, serve->peer_mac.addr_bytes, sizeof(attr.path.mac));
	}

	int error = rte_rdma_qp_establish(server->qp, &peer, &attr);

	if (error != 0)
		return usage_error("--peer %s: %s",
				   rte_rdma_addr_format(&peer.addr, text, sizeof(text)),
				   connect_error_text(error));
	return post_receives(server, RECEIVE_DEPTH);
}

static void
print_parameters(const struct server *server)
{
	uint64_t region = (uintptr_t)rte_rdma_mr_addr(server->mr);
	uint32_t rkey = rte_rdma_mr_rkey(server->mr);
	char addr[RTE_RDMA_ADDR_STRLEN], mac[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_rdma_endpoint own = {0};
	struct rte_rdma_qp_attr attr = {0};
	struct rte_ether_addr ether;

	rte_rdma_qp_endpoint_get(server->qp, &own);
	rte_rdma_qp_query(server->qp, &attr);
	rte_rdma_addr_format(&own.addr, addr, sizeof(addr));
	memcpy(ether.addr_bytes, server->host->info.mac, sizeof(ether.addr_bytes));
	rte_ether_format_addr(mac, sizeof(mac), &ether);
	console_begin();
	if (server->options->json)
		printf("{\"test\": \"serve\", \"driver\": \"%s\", \"ip\": \"%s\", \"mac\": \"%s\", "
		       "\"qp_num\": %u, \"mtu\": %u, \"addr\": %" PRIu64 ", \"rkey\": %u, "
		       "\"size\": %u}\n",
		       server->host->info.driver_name, addr, mac, own.qp_num, attr.mtu, region,
		       rkey, server->size);
	else
		printf("serving on %s (%s): QP %#x, MTU %u, address %#" PRIx64 ", key %#x, "
		       "%u bytes\n",
		       addr, mac, own.qp_num, attr.mtu, region, rkey, server->size);
	console_end();
}

static void
print_counts(const struct server *server, FILE *stream, bool json, double seconds)
{
	struct rte_rdma_stats stats = {0};

	rte_rdma_stats_get(server->host->dev_id, &stats);
	if (json)
		fprintf(stream,
			"{\"test\": \"serve\", \"seconds\": %.3f, \"frames\": %" PRIu64
			", \"dropped\": %" PRIu64 ", \"messages\": %" PRIu64 ", \"bytes\": %" PRIu64
			"}\n",
			seconds, stats.rx_packets, stats.dropped, server->messages, server->bytes);
	else
		fprintf(stream,
			"%5.0f s  serve: %" PRIu64 " frames, %" PRIu64 " dropped, %" PRIu64
			" messages of %" PRIu64 " bytes in all\n",
			seconds, stats.rx_packets, stats.dropped, server->messages, server->bytes);
}

static int
explain_failure(const struct server *server)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";

	rte_rdma_qp_explain(server->qp, why, sizeof(why));
	return failure("serve: the QP failed: %s", why);
}

static int
take_messages(struct server *server)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	uint16_t count = rte_rdma_cq_poll(server->cq, completions, COMPLETION_BURST);

	for (uint16_t i = 0; i < count; i++) {
		if (completions[i].status != RTE_RDMA_SUCCESS)
			return explain_failure(server);
		server->messages++;
		server->bytes += completions[i].length;
	}
	return post_receives(server, count);
}

static bool
has_served_enough(const struct server *server, double seconds)
{
	const struct options *options = server->options;

	return interrupted() ||
	       (options->iterations != 0 && server->messages >= options->iterations) ||
	       (options->duration_ns != 0 && seconds * 1e9 >= (double)options->duration_ns);
}

static int
serve_peer(struct server *server)
{
	uint64_t start = rte_rdtsc();
	double seconds = 0, next_line = 1;
	unsigned int nb_idle_rounds = 0;
	int status = STATUS_OK;

	while (status == STATUS_OK && !has_served_enough(server, seconds)) {
		yield_when_idle(&nb_idle_rounds, host_poll(server->host));
		status = take_messages(server);
		seconds = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
		if (seconds >= next_line) {
			if (!console_has_prompt())
				print_counts(server, stderr, false, seconds);
			next_line = seconds + 1;
		}
	}
	/* The last acknowledgement may not have left yet. */
	host_linger(server->host);
	console_begin();
	print_counts(server, stdout, server->options->json, seconds);
	console_end();
	return status;
}

int
serve_run(const struct options *options, struct host *host)
{
	struct server server = {
		.options = options,
		.host = host,
		.size = options->nb_sizes != 0 ? options->sizes[0] : DEFAULT_REGION_SIZE,
	};
	int status = check_capabilities(options, &host->info);

	if (status == STATUS_OK)
		status = create_objects(&server);
	if (status == STATUS_OK)
		status = connect_to_peer(&server);
	if (status == STATUS_OK) {
		print_parameters(&server);
		status = serve_peer(&server);
	}
	destroy_objects(&server);
	return status;
}
