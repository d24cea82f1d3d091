/* SPDX-License-Identifier: BSD-3-Clause */

/* One QP and one region for a peer, such as an FPGA, that has no connection manager. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "base/connect_error.h"
#include "base/console.h"
#include "device/drops.h"
#include "device/region.h"
#include "modes/modes.h"

#define DEFAULT_REGION_SIZE (1 << 20)
#define RECEIVE_DEPTH 256

struct server {
	const struct options *options;
	const struct host *host;
	uint32_t size;
	struct carrier carrier;
	struct region region;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	uint64_t messages; /* Sends, and writes with immediate data: the others are not seen. */
	uint64_t bytes;
	uint64_t gaps; /* Messages before which something may be missing. */
	struct rte_rdma_stats stats_before; /* The shell may have used the device already. */
	struct drops drops_before;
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

	int error = region_create(&server->region, host, mr_conf);

	if (error != 0)
		return failure("serve: cannot make the region: %s", rte_strerror(error));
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
	region_destroy(&server->region);
}

/* Every send lands at the start of the region, where the peer can read it back. */
static int
post_receives(const struct server *server, unsigned int count)
{
	const struct rte_rdma_recv_wr wr = {
		.addr = server->region.bytes,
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
				   connect_error_text(server->qp, error));
	return post_receives(server, RECEIVE_DEPTH);
}

static void
print_parameters(const struct server *server)
{
	uint64_t region = (uintptr_t)server->region.bytes;
	uint32_t rkey = rte_rdma_mr_rkey(server->region.mr);
	char addr[RTE_RDMA_ADDR_STRLEN], mac[RTE_ETHER_ADDR_FMT_SIZE], link[CARRIER_TEXT_SIZE];
	struct rte_rdma_endpoint own = {0};
	struct rte_rdma_qp_attr attr = {0};
	struct rte_ether_addr ether;

	rte_rdma_qp_endpoint_get(server->qp, &own);
	rte_rdma_qp_query(server->qp, &attr);
	rte_rdma_addr_format(&own.addr, addr, sizeof(addr));
	memcpy(ether.addr_bytes, server->host->info.mac, sizeof(ether.addr_bytes));
	rte_ether_format_addr(mac, sizeof(mac), &ether);
	console_begin();
	if (server->options->json) {
		printf("{\"test\": \"serve\", \"driver\": \"%s\", \"ip\": \"%s\", \"mac\": \"%s\", "
		       "\"qp_num\": %u, \"mtu\": %u, \"addr\": %" PRIu64 ", \"rkey\": %u, "
		       "\"size\": %u",
		       server->host->info.driver_name, addr, mac, own.qp_num, attr.mtu, region,
		       rkey, server->size);
		report_json_carrier(&server->carrier);
		printf("}\n");
	} else {
		printf("serving on %s (%s): QP %#x, MTU %u, address %#" PRIx64 ", key %#x, "
		       "%u bytes; %s over %s\n",
		       addr, mac, own.qp_num, attr.mtu, region, rkey, server->size,
		       server->carrier.device,
		       carrier_describe(&server->carrier, link, sizeof(link)));
	}
	console_end();
}

struct tally {
	uint64_t frames;
	uint64_t dropped;
	struct drops drops;
	struct rte_rdma_qp_stats qp;
};

static struct tally
take_tally(const struct server *server)
{
	struct tally tally = {.drops = drops_since(server->host->dev_id, &server->drops_before)};
	struct rte_rdma_stats stats = {0};

	rte_rdma_stats_get(server->host->dev_id, &stats);
	tally.frames = stats.rx_packets - server->stats_before.rx_packets;
	tally.dropped = stats.dropped - server->stats_before.dropped;
	if ((server->host->info.capabilities & RTE_RDMA_CAPA_QP_STATS) != 0)
		rte_rdma_qp_stats_get(server->qp, &tally.qp);
	return tally;
}

static void
print_json_tally(const struct server *server, const struct tally *tally, double seconds)
{
	char drops[DROPS_TEXT_SIZE];

	printf("{\"test\": \"serve\", \"seconds\": %.3f, \"frames\": %" PRIu64
	       ", \"dropped\": %" PRIu64 ", \"messages\": %" PRIu64 ", \"bytes\": %" PRIu64
	       ", \"reasons\": {%s}, \"lost_packets\": %" PRIu64 ", \"gaps\": %" PRIu64,
	       seconds, tally->frames, tally->dropped, server->messages, server->bytes,
	       drops_format(&tally->drops, true, drops), tally->qp.lost_packets, server->gaps);
	report_json_carrier(&server->carrier);
	printf("}\n");
}

static void
print_tally(const struct server *server, const struct tally *tally, FILE *stream, double seconds)
{
	char drops[DROPS_TEXT_SIZE];

	fprintf(stream,
		"%5.0f s  serve: %" PRIu64 " frames, %" PRIu64 " dropped, %" PRIu64
		" messages of %" PRIu64 " bytes in all",
		seconds, tally->frames, tally->dropped, server->messages, server->bytes);
	if (tally->drops.count != 0)
		fprintf(stream, "; %s", drops_format(&tally->drops, false, drops));
	if (tally->qp.lost_packets != 0 || server->gaps != 0)
		fprintf(stream,
			"; %" PRIu64 " packets never came, %" PRIu64 " messages follow a gap",
			tally->qp.lost_packets, server->gaps);
	fprintf(stream, "\n");
}

/* A reliable peer sends again what is missing, unless it has never got a packet through. */
static bool
mends_gaps(const struct server *server, const struct tally *tally)
{
	return !server->options->serve.unreliable &&
	       tally->frames > tally->dropped + tally->drops.nb_idle_frames;
}

static int
judge(const struct server *server, const struct tally *tally)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "", drops[DROPS_TEXT_SIZE];
	bool has_dropped = drops_lose_data(&tally->drops, mends_gaps(server, tally));

	if (!has_dropped && tally->qp.lost_packets == 0 && server->gaps == 0)
		return STATUS_OK;
	rte_rdma_qp_explain(server->qp, why, sizeof(why));
	return failure("serve: not all that was sent has arrived (%s). %s",
		       has_dropped ? drops_format(&tally->drops, false, drops) :
				     "gaps in the sequence numbers",
		       why);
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
	bool sees_gaps = (server->host->info.capabilities & RTE_RDMA_CAPA_QP_STATS) != 0;

	for (uint16_t i = 0; i < count; i++) {
		if (completions[i].status != RTE_RDMA_SUCCESS)
			return explain_failure(server);
		server->messages++;
		server->bytes += completions[i].length;
		server->gaps +=
			sees_gaps && (completions[i].flags & RTE_RDMA_COMPLETION_F_GAP) != 0;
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
	struct tally tally;
	int status = STATUS_OK;

	while (status == STATUS_OK && !has_served_enough(server, seconds)) {
		yield_when_idle(&nb_idle_rounds, host_poll(server->host));
		status = take_messages(server);
		seconds = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
		if (seconds >= next_line) {
			tally = take_tally(server);
			if (!console_has_prompt())
				print_tally(server, &tally, stderr, seconds);
			next_line = seconds + 1;
		}
	}
	/* The last acknowledgement may not have left yet. */
	host_linger(server->host);
	carrier_confirm(&server->carrier);
	tally = take_tally(server);
	console_begin();
	if (server->options->json)
		print_json_tally(server, &tally, seconds);
	else
		print_tally(server, &tally, stdout, seconds);
	console_end();
	return status == STATUS_OK ? judge(server, &tally) : status;
}

int
serve_run(const struct options *options, struct host *host)
{
	struct server server = {
		.options = options,
		.host = host,
		.size = options->nb_sizes != 0 ? options->sizes[0] : DEFAULT_REGION_SIZE,
		.carrier = carrier_to(host->dev_id, &options->serve.peer),
	};
	int status = check_capabilities(options, &host->info);

	if (status == STATUS_OK)
		status = create_objects(&server);
	if (status == STATUS_OK)
		status = connect_to_peer(&server);
	if (status == STATUS_OK) {
		rte_rdma_stats_get(host->dev_id, &server.stats_before);
		server.drops_before = drops_since(host->dev_id, NULL);
		print_parameters(&server);
		status = serve_peer(&server);
	}
	destroy_objects(&server);
	return status;
}
