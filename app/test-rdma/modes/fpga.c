/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sends as a detector's FPGA does: UC writes go round a ring of blocks at the peer, and the last
 * write of each block carries the block's number. Each 64-bit word holds its offset in the stream.
 */

#include <inttypes.h>
#include <stdio.h>

#include <rte_byteorder.h>
#include <rte_errno.h>

#include "base/clock.h"
#include "base/console.h"
#include "device/drops.h"
#include "modes/by_hand.h"
#include "modes/modes.h"

#define DEFAULT_BLOCK_SIZE (64 << 10)
#define DEFAULT_NB_BLOCKS 256
#define DEFAULT_DURATION_NS UINT64_C(1000000000)
#define BYTES_IN_FLIGHT (1 << 20)
#define MAX_IN_FLIGHT 64

struct fpga {
	const struct options *options;
	const struct host *host;
	struct hand_end end;
	uint32_t block_size;
	uint32_t write_size;
	uint64_t nb_blocks;
	uint32_t depth;
	uint64_t nb_posted; /* Writes. */
	uint64_t nb_completed;
	uint64_t posted_bytes;
	uint64_t sent_bytes;
};

static int
post_write(struct fpga *fpga)
{
	const struct serve_options *peer = &fpga->options->serve;
	const uint64_t block = fpga->posted_bytes / fpga->block_size;
	const uint32_t offset = fpga->posted_bytes % fpga->block_size;
	const uint32_t length = RTE_MIN(fpga->write_size, fpga->block_size - offset);
	rte_le64_t *words = RTE_PTR_ADD(fpga->end.region.bytes,
					fpga->nb_posted % fpga->depth * fpga->write_size);
	const struct rte_rdma_send_wr wr = {
		.user = length,
		.opcode = RTE_RDMA_OP_WRITE,
		.flags = offset + length == fpga->block_size ? RTE_RDMA_WR_F_IMM : 0,
		.imm = (uint32_t)block,
		.addr = words,
		.length = length,
		.remote_addr =
			peer->remote_addr + block % fpga->nb_blocks * fpga->block_size + offset,
		.rkey = (uint32_t)peer->rkey,
	};
	const uint64_t first = fpga->posted_bytes;

	for (size_t i = 0; i < length / sizeof(*words); i++)
		words[i] = rte_cpu_to_le_64(first + i * sizeof(*words));
	if (rte_rdma_post_send(fpga->end.qp, &wr, 1) != 1)
		return failure("fpga: cannot post a write: %s", rte_strerror(rte_errno));
	fpga->nb_posted++;
	fpga->posted_bytes += length;
	return STATUS_OK;
}

static int
take_completions(struct fpga *fpga)
{
	struct rte_rdma_completion completions[MAX_IN_FLIGHT];
	const uint16_t count = rte_rdma_cq_poll(fpga->end.cq, completions, MAX_IN_FLIGHT);

	for (uint16_t i = 0; i < count; i++) {
		if (completions[i].status != RTE_RDMA_SUCCESS)
			return hand_end_fail(&fpga->end, "fpga: the QP failed");
		fpga->sent_bytes += completions[i].user;
	}
	fpga->nb_completed += count;
	return STATUS_OK;
}

/* A limit lets the block under way finish. */
static bool
has_more_to_post(const struct fpga *fpga, uint64_t elapsed_ns)
{
	const struct options *options = fpga->options;

	if (fpga->posted_bytes % fpga->block_size != 0)
		return true;
	if (options->iterations != 0 &&
	    fpga->posted_bytes / fpga->block_size == options->iterations)
		return false;
	if (options->duration_ns != 0)
		return elapsed_ns < options->duration_ns;
	return options->iterations != 0 || elapsed_ns < DEFAULT_DURATION_NS;
}

static void
print_result(const struct fpga *fpga, const struct carrier *carrier, uint64_t elapsed_ns)
{
	const uint64_t nb_blocks = fpga->sent_bytes / fpga->block_size;
	const double seconds = (double)elapsed_ns / 1e9;
	const double gbit_per_s = 8 * (double)fpga->sent_bytes / (double)RTE_MAX(elapsed_ns, 1U);
	char link[CARRIER_TEXT_SIZE];

	console_begin();
	if (fpga->options->json) {
		printf("{\"test\": \"fpga\", \"blocks\": %" PRIu64 ", \"size\": %u, "
		       "\"seconds\": %.3f, \"gbit_per_s\": %.3f",
		       nb_blocks, fpga->block_size, seconds, gbit_per_s);
		report_json_carrier(carrier);
		printf("}\n");
	} else {
		printf("sent %" PRIu64 " blocks of %u bytes in %.3f s, %.3f Gb/s; %s over %s\n",
		       nb_blocks, fpga->block_size, seconds, gbit_per_s, carrier->device,
		       carrier_describe(carrier, link, sizeof(link)));
	}
	console_end();
}

static int
send_blocks(struct fpga *fpga)
{
	const int16_t dev_id = fpga->host->dev_id;
	const struct drops drops_before = drops_since(dev_id, NULL);
	struct carrier carrier = carrier_to(dev_id, &fpga->options->peer.best);
	const uint64_t start = rte_rdtsc();
	unsigned int nb_idle_rounds = 0;
	uint64_t elapsed_ns = 0;
	int status = STATUS_OK;

	while (status == STATUS_OK && !interrupted()) {
		const uint64_t nb_in_flight = fpga->nb_posted - fpga->nb_completed;

		if (nb_in_flight < fpga->depth && has_more_to_post(fpga, elapsed_ns)) {
			status = post_write(fpga);
			continue;
		}
		if (nb_in_flight == 0)
			break;
		yield_when_idle(&nb_idle_rounds, host_poll(fpga->host));
		status = take_completions(fpga);
		elapsed_ns = cycles_to_ns(rte_rdtsc() - start);
	}
	host_linger(fpga->host);
	carrier_confirm(&carrier);
	print_result(fpga, &carrier, elapsed_ns);

	const struct drops drops = drops_since(dev_id, &drops_before);
	char reasons[DROPS_TEXT_SIZE], what[DROPS_TEXT_SIZE + 64];

	if (status != STATUS_OK || !drops_lose_data(&drops, false))
		return status;
	snprintf(what, sizeof(what), "fpga: the device dropped frames (%s)",
		 drops_format(&drops, false, reasons));
	return hand_end_fail(&fpga->end, what);
}

int
fpga_run(const struct options *options, struct host *host)
{
	const struct serve_options *given = &options->serve;
	struct fpga fpga = {
		.options = options,
		.host = host,
		.block_size = options->nb_sizes != 0 ? options->sizes[0] : DEFAULT_BLOCK_SIZE,
		.nb_blocks = given->nb_blocks != 0 ? given->nb_blocks : DEFAULT_NB_BLOCKS,
	};

	if ((fpga.block_size | given->write_size) % sizeof(uint64_t) != 0)
		return usage_error("--size and --write-size: fpga takes multiples of 8");
	if (given->write_size > fpga.block_size)
		return usage_error("--write-size %" PRIu64
				   ": a block has only %u bytes; see --size",
				   given->write_size, fpga.block_size);
	fpga.write_size = given->write_size != 0 ? (uint32_t)given->write_size : fpga.block_size;
	fpga.depth = RTE_MIN(BYTES_IN_FLIGHT / fpga.write_size + 1, (uint32_t)MAX_IN_FLIGHT);

	int status = hand_end_open(
		&fpga.end, options, host,
		(struct rte_rdma_mr_conf){.length = (uint64_t)fpga.depth * fpga.write_size},
		(struct rte_rdma_qp_conf){.type = RTE_RDMA_QP_UC,
					  .flags = RTE_RDMA_QP_F_SIGNAL_ALL},
		(struct rte_rdma_qp_attr){.mask = RTE_RDMA_QP_ATTR_SEND_PSN,
					  .send_psn = (uint32_t)given->psn});

	if (status == STATUS_OK)
		status = send_blocks(&fpga);
	hand_end_close(&fpga.end);
	return status;
}
