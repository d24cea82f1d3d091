/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The capturer writes each frame of an Ethernet port, from the mbuf that it arrived in, into a ring
 * in the saver's memory. The saver appends them to a pcap file.
 *
 * Each end tells the other its position, a count of bytes, in the immediate data of an empty send.
 * RC keeps order, so the capturer's position follows the writes that it covers. The saver's is the
 * flow control: the capturer stays within one ring of it.
 */

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include <pcap.h>
#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "../common.h"

enum {
	DEFAULT_PORT = 7481,
	DEFAULT_RING_KIB = 4096,
	MIN_RING_KIB = 16,
	MAX_FRAME = 9728,
	MAX_SEGMENTS = 4,
	BURST = 32,
	DEPTH = 256,
	RX_DEPTH = 1024,
	NB_MBUFS = 2047,
	POSITION_LAST = 1, /* A flag: records are aligned, so the low bits are free. */
};

/* In front of each frame in the ring. */
struct record {
	rte_be32_t seconds;
	rte_be32_t nanoseconds;
	rte_be32_t length;
};

/*
 * The private data of the acceptance. The memory is one record longer than the size, a power of
 * two, so that a record that starts near the end needs no second write.
 */
struct ring {
	rte_be64_t addr;
	rte_be32_t rkey;
	rte_be32_t size;
};

struct end {
	int16_t dev_id;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	uint32_t position;
	uint32_t told;
	uint32_t peer_position;
	uint64_t next_reminder;
	uint64_t nb_frames;
	uint8_t status; /* Of the first request that failed. */
};

static uint32_t
record_size(uint32_t frame_length)
{
	return RTE_ALIGN_CEIL((uint32_t)sizeof(struct record) + frame_length, 8);
}

static void
post_receive(struct end *end)
{
	const struct rte_rdma_recv_wr wr = {0};

	check(rte_rdma_post_recv(end->qp, &wr, 1) == 1 ? 0 : -rte_errno, "post a receive");
}

static struct end
make_end(void)
{
	const struct rte_rdma_qp_attr init = {.state = RTE_RDMA_QP_INIT};
	struct rte_rdma_qp_conf conf = {
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
		.send_depth = DEPTH,
		.recv_depth = DEPTH,
		.max_send_sges = MAX_SEGMENTS,
	};
	struct end end = {.dev_id = first_device()};

	end.worker = need(rte_rdma_worker_create(end.dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(end.worker), "hold the worker");
	end.cq = conf.send_cq = need(rte_rdma_cq_create(end.worker, NULL), "make a CQ");
	end.qp = need(rte_rdma_qp_create(end.worker, &conf), "make a QP");
	check(rte_rdma_qp_modify(end.qp, &init), "prepare the QP");
	for (unsigned int i = 0; i < DEPTH; i++)
		post_receive(&end);
	return end;
}

/* Tell our position and learn the peer's. Returns whether the connection lives. */
static bool
exchange_positions(struct end *end)
{
	const struct rte_rdma_send_wr tell = {.flags = RTE_RDMA_WR_F_IMM, .imm = end->position};
	struct rte_rdma_completion done;

	/* Only a request finds out that the peer has died, so there is one each second. */
	if ((end->position != end->told || rte_rdtsc() > end->next_reminder) &&
	    rte_rdma_post_send(end->qp, &tell, 1) == 1) {
		end->told = end->position;
		end->next_reminder = rte_rdtsc() + rte_get_tsc_hz();
	}
	rte_rdma_worker_poll(end->worker);
	while (end->status == RTE_RDMA_SUCCESS && rte_rdma_cq_poll(end->cq, &done, 1) == 1) {
		end->status = done.status;
		if (done.status == RTE_RDMA_SUCCESS && done.opcode == RTE_RDMA_OP_RECV) {
			end->peer_position = done.imm;
			post_receive(end);
		}
	}
	return end->status == RTE_RDMA_SUCCESS;
}

/* What the saver has yet to save. */
static uint32_t
backlog(const struct end *end)
{
	return end->peer_position - end->position;
}

static void
save_record(struct end *end, const uint8_t *at, pcap_dumper_t *file)
{
	struct record record;

	memcpy(&record, at, sizeof(record));

	uint32_t length = rte_be_to_cpu_32(record.length);
	const struct pcap_pkthdr header = {
		.ts.tv_sec = rte_be_to_cpu_32(record.seconds),
		.ts.tv_usec = rte_be_to_cpu_32(record.nanoseconds),
		.caplen = length,
		.len = length,
	};

	if (length > MAX_FRAME || record_size(length) > backlog(end))
		rte_exit(EXIT_FAILURE, "the peer is no dpdk-capture-to-remote\n");
	pcap_dump((u_char *)file, &header, at + sizeof(record));
	end->position += record_size(length);
	end->nb_frames++;
}

/* Returns whether the capture came to its end. */
static bool
save_all(struct end *end, const uint8_t *ring, uint32_t size, pcap_dumper_t *file)
{
	while (exchange_positions(end) && interrupted == 0) {
		if (backlog(end) == 0)
			continue;
		if (backlog(end) > size + POSITION_LAST)
			rte_exit(EXIT_FAILURE, "the peer is no dpdk-capture-to-remote\n");
		for (unsigned int i = 0; i < BURST && backlog(end) > POSITION_LAST; i++)
			save_record(end, ring + end->position % size, file);
		if (backlog(end) > POSITION_LAST && ferror(pcap_dump_file(file)) == 0)
			continue;
		if (pcap_dump_flush(file) != 0 || ferror(pcap_dump_file(file)) != 0)
			check(errno != 0 ? -errno : -EIO, "write the file");
		end->position = end->peer_position;
	}
	return (end->position & POSITION_LAST) != 0;
}

static bool
run_saver(struct end *end, uint16_t port, uint32_t size, const char *path)
{
	const struct rte_rdma_mr_conf conf = {
		.length = size + record_size(MAX_FRAME),
		.access = RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_WRITE,
	};
	struct rte_rdma_mr *mr =
		need(rte_rdma_mr_alloc(rte_rdma_pd_default(end->dev_id), &conf), "make the ring");
	const struct ring ring = {
		.addr = rte_cpu_to_be_64(rte_rdma_mr_remote_addr(mr)),
		.rkey = rte_cpu_to_be_32(rte_rdma_mr_rkey(mr)),
		.size = rte_cpu_to_be_32(size),
	};
	const struct rte_rdma_conn_conf welcome = {.private_data = &ring,
						   .private_data_len = sizeof(ring)};
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, MAX_FRAME,
							      PCAP_TSTAMP_PRECISION_NANO);
	pcap_dumper_t *file = pcap_dump_open(need(format, "start libpcap"), path);
	struct rte_rdma_conn *request = NULL;
	bool complete = true;

	if (file == NULL)
		rte_exit(EXIT_USAGE, "-w %s\n", pcap_geterr(format));

	struct rte_rdma_listener *listener =
		need(rte_rdma_listen(end->worker, &(struct rte_rdma_listen_conf){.port = port}),
		     "listen");

	fprintf(stderr, "listening on port %u\n", port);
	while (request == NULL && interrupted == 0)
		request = rte_rdma_listener_wait(listener, 100);
	if (request != NULL) {
		check(rte_rdma_accept(request, end->qp, &welcome), "accept");
		rte_rdma_listener_destroy(listener);
		complete = save_all(end, rte_rdma_mr_addr(mr), size, file);
	}
	pcap_dump_close(file);
	pcap_close(format);
	fprintf(stderr, "%" PRIu64 " frames saved\n", end->nb_frames);
	return complete || interrupted != 0;
}

/* Start the first Ethernet port that no RDMA device has claimed. */
static uint16_t
start_port(void)
{
	uint16_t port = (uint16_t)rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER);

	if (port == RTE_MAX_ETHPORTS)
		rte_exit(EXIT_USAGE,
			 "no free Ethernet port to capture from: add one with --vdev\n");

	struct rte_mempool *pool =
		need(rte_pktmbuf_pool_create("frames", NB_MBUFS, BURST, 0,
					     RTE_PKTMBUF_HEADROOM + MAX_FRAME, SOCKET_ID_ANY),
		     "make a pool");

	check(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}), "configure the port");
	check(rte_eth_rx_queue_setup(port, 0, RX_DEPTH, SOCKET_ID_ANY, NULL, pool), "make a queue");
	check(rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL), "make a queue");
	check(rte_eth_dev_start(port), "start the port");
	/* Virtual ports that filter nothing may not know this mode. */
	rte_eth_promiscuous_enable(port);
	return port;
}

/* Write a frame once the ring and the send queue have room. The device frees its mbuf. */
static void
write_frame(struct end *end, const struct ring *ring, struct rte_mbuf *frame,
	    const struct timespec *now)
{
	const struct record record = {
		.seconds = rte_cpu_to_be_32((uint32_t)now->tv_sec),
		.nanoseconds = rte_cpu_to_be_32((uint32_t)now->tv_nsec),
		.length = rte_cpu_to_be_32(frame->pkt_len),
	};
	uint32_t size = rte_be_to_cpu_32(ring->size);
	uint32_t next = end->position + record_size(frame->pkt_len);
	const struct rte_rdma_send_wr wr = {
		.opcode = RTE_RDMA_OP_WRITE,
		.flags = RTE_RDMA_WR_F_MBUF,
		.mbuf = frame,
		.remote_addr = rte_be_to_cpu_64(ring->addr) + end->position % size,
		.rkey = rte_be_to_cpu_32(ring->rkey),
	};

	memcpy(rte_pktmbuf_prepend(frame, sizeof(record)), &record, sizeof(record));
	do {
		if (next - end->peer_position > size)
			continue;
		if (rte_rdma_post_send(end->qp, &wr, 1) == 1) {
			end->position = next;
			end->nb_frames++;
			return;
		}
		check(rte_errno == ENOSPC ? 0 : -rte_errno, "write a frame");
	} while (exchange_positions(end));
	rte_pktmbuf_free(frame);
}

static bool
fits(const struct rte_mbuf *frame)
{
	return frame->pkt_len <= MAX_FRAME && frame->nb_segs <= MAX_SEGMENTS &&
	       rte_pktmbuf_headroom(frame) >= sizeof(struct record);
}

static bool
run_capturer(struct end *end, const struct rte_rdma_conn_conf *saver, uint64_t nb_left)
{
	uint16_t port = start_port();
	struct rte_rdma_conn_info info;
	struct rte_eth_stats stats = {0};
	uint64_t nb_skipped = 0;
	struct ring ring;

	check(rte_rdma_connect(end->qp, saver), "connect");
	check(rte_rdma_conn_info_get(rte_rdma_qp_conn(end->qp), &info), "find the ring");
	memcpy(&ring, info.private_data, sizeof(ring));
	if (rte_be_to_cpu_32(ring.size) < MIN_RING_KIB * 1024)
		rte_exit(EXIT_FAILURE, "the peer is no dpdk-capture-to-remote\n");
	fprintf(stderr, "capturing from port %u\n", port);
	while (exchange_positions(end) && nb_left != 0 && interrupted == 0) {
		struct rte_mbuf *frames[BURST];
		uint16_t nb_frames = rte_eth_rx_burst(port, 0, frames, BURST);
		uint16_t nb_wanted = (uint16_t)RTE_MIN((uint64_t)nb_frames, nb_left);
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		for (uint16_t i = 0; i < nb_wanted; i++) {
			if (fits(frames[i])) {
				write_frame(end, &ring, frames[i], &now);
			} else {
				rte_pktmbuf_free(frames[i]);
				nb_skipped++;
			}
		}
		rte_pktmbuf_free_bulk(frames + nb_wanted, nb_frames - nb_wanted);
		nb_left -= nb_wanted;
	}
	end->position |= POSITION_LAST;
	while (end->peer_position != end->position && exchange_positions(end))
		continue;
	rte_eth_stats_get(port, &stats);
	fprintf(stderr,
		"%" PRIu64 " frames written, %" PRIu64 " too long, %" PRIu64
		" missed by the port\n",
		end->nb_frames, nb_skipped, stats.imissed);
	rte_eth_dev_stop(port);
	rte_eth_dev_close(port);
	return end->peer_position == end->position;
}

int
main(int argc, char **argv)
{
	struct rte_rdma_conn_conf saver = {.port = DEFAULT_PORT};
	uint32_t ring_kib = DEFAULT_RING_KIB;
	uint64_t count = UINT64_MAX;
	const char *path = NULL;
	bool captures = false;
	int letter;

	start_example(&argc, &argv);
	while ((letter = getopt(argc, argv, "w:r:a:p:C:")) != -1 && letter != '?') {
		captures = captures || letter == 'a';
		if (letter == 'w')
			path = optarg;
		else if (letter == 'r')
			ring_kib = number_option(letter, MIN_RING_KIB, 1 << 20);
		else if (letter == 'a')
			saver.addr = address_option(letter);
		else if (letter == 'p')
			saver.port = (uint16_t)number_option(letter, 1, UINT16_MAX);
		else
			count = number_option(letter, 1, UINT32_MAX);
	}
	if (letter == '?' || optind != argc || captures == (path != NULL))
		rte_exit(EXIT_USAGE, "usage: dpdk-capture-to-remote [EAL options] -- -w FILE [-p "
				     "PORT] [-r KIB]\n"
				     "       dpdk-capture-to-remote [EAL options] -- -a ADDR [-p "
				     "PORT] [-C COUNT]\n");
	if (!rte_is_power_of_2(ring_kib))
		rte_exit(EXIT_USAGE, "-r '%u': expected a power of two\n", ring_kib);
	signal(SIGPIPE, SIG_IGN);

	struct end end = make_end();
	bool ok = captures ? run_capturer(&end, &saver, count) :
			     run_saver(&end, saver.port, ring_kib * 1024, path);

	if (!ok)
		fprintf(stderr, "the capture is cut short: %s\n",
			end.status == RTE_RDMA_FLUSHED ? "the peer disconnected" :
							 rte_rdma_status_name(end.status));
	rte_rdma_disconnect(end.qp, 0);
	rte_rdma_close(end.dev_id);
	rte_eal_cleanup();
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
