/* SPDX-License-Identifier: BSD-3-Clause */

/* One QP and one region for a peer, such as an FPGA, that has no connection manager. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "base/console.h"
#include "device/drops.h"
#include "modes/by_hand.h"
#include "modes/modes.h"

#define DEFAULT_REGION_SIZE (1 << 20)
#define RECEIVE_DEPTH 256

struct server {
	const struct options *options;
	const struct host *host;
	uint32_t size;
	struct carrier carrier;
	struct hand_end end;
	uint64_t messages; /* Sends, and writes with immediate data: the others are not seen. */
	uint64_t bytes;
	uint64_t gaps; /* Messages before which something may be missing. */
	struct rte_rdma_stats stats_before; /* The shell may have used the device already. */
	struct drops drops_before;
};

static int
open_end(struct server *server)
{
	const struct serve_options *serve = &server->options->serve;
	const struct rte_rdma_qp_conf qp_conf = {
		.type = serve->unreliable ? RTE_RDMA_QP_UC : RTE_RDMA_QP_RC,
		.recv_depth = RECEIVE_DEPTH,
	};
	struct rte_rdma_mr_conf mr_conf = {
		.length = server->size,
		.access = RTE_RDMA_ACCESS_READ_WRITE,
		.rkey = (uint32_t)serve->rkey,
		.remote_addr = serve->remote_addr,
		.flags = serve->has_remote_addr ? RTE_RDMA_MR_F_REMOTE_ADDR : 0,
	};

	if ((server->host->info.capabilities & RTE_RDMA_CAPA_ATOMIC) != 0)
		mr_conf.access |= RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	return hand_end_open(&server->end, server->options, server->host, mr_conf, qp_conf,
			     (struct rte_rdma_qp_attr){0});
}

/* Every send lands at the start of the region, where the peer can read it back. */
static int
post_receives(const struct server *server, unsigned int count)
{
	const struct rte_rdma_recv_wr wr = {
		.addr = server->end.region.bytes,
		.length = server->size,
	};

	while (count-- > 0)
		if (rte_rdma_post_recv(server->end.qp, &wr, 1) != 1)
			return failure("serve: cannot post a receive: %s", rte_strerror(rte_errno));
	return STATUS_OK;
}

static void
print_parameters(const struct server *server)
{
	uint64_t region = rte_rdma_mr_remote_addr(server->end.region.mr);
	uint32_t rkey = rte_rdma_mr_rkey(server->end.region.mr);
	char addr[RTE_RDMA_ADDR_STRLEN], mac[RTE_ETHER_ADDR_FMT_SIZE], link[CARRIER_TEXT_SIZE];
	struct rte_rdma_endpoint own = {0};
	struct rte_rdma_qp_attr attr = {0};
	struct rte_ether_addr ether;

	rte_rdma_qp_endpoint_get(server->end.qp, &own);
	rte_rdma_qp_query(server->end.qp, &attr);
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
		rte_rdma_qp_stats_get(server->end.qp, &tally.qp);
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
	rte_rdma_qp_explain(server->end.qp, why, sizeof(why));
	return failure("serve: not all that was sent has arrived (%s). %s",
		       has_dropped ? drops_format(&tally->drops, false, drops) :
				     "gaps in the sequence numbers",
		       why);
}

static int
take_messages(struct server *server)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	uint16_t count = rte_rdma_cq_poll(server->end.cq, completions, COMPLETION_BURST);
	bool sees_gaps = (server->host->info.capabilities & RTE_RDMA_CAPA_QP_STATS) != 0;

	for (uint16_t i = 0; i < count; i++) {
		if (completions[i].status != RTE_RDMA_SUCCESS)
			return hand_end_fail(&server->end, "serve: the QP failed");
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
		.carrier = carrier_to(host->dev_id, &options->peer.best),
	};
	int status = open_end(&server);

	if (status == STATUS_OK)
		status = post_receives(&server, RECEIVE_DEPTH);
	if (status == STATUS_OK) {
		rte_rdma_stats_get(host->dev_id, &server.stats_before);
		server.drops_before = drops_since(host->dev_id, NULL);
		print_parameters(&server);
		status = serve_peer(&server);
	}
	hand_end_close(&server.end);
	return status;
}
