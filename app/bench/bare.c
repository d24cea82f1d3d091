/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What port 0 carries with no protocol on it: the limit for the software driver. Each frame is
 * copied from a buffer of 1 MiB and into one, as any RDMA engine must. Never make this slower.
 *
 *   dpdk-bench-rdma-bare [EAL options] -- tx|rx|ping|pong|call|answer FRAME_BYTES SECONDS
 *
 * tx and ping run for that time, and ping then prints JSON. rx and pong run from their first frame
 * until the link falls silent, and rx prints JSON. call and answer are as ping and pong, with the
 * load of calls.h; FRAME_BYTES is then that of the longest message.
 */

#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "calls.h"
#include "check.h"
#include "samples.h"

#define BURST 32U
#define SPAN (1U << 20)
#define NB_DESCRIPTORS 1024
#define PATIENCE_S 10U
#define SILENCES_PER_S 10U

static struct rte_mempool *pool;
static char *buffer;
static unsigned int frame_size;

static char *
next_slot(void)
{
	static unsigned int at;

	at += RTE_CACHE_LINE_ROUNDUP(frame_size);
	if (at + frame_size > SPAN)
		at = 0;
	return buffer + at;
}

static void
send_frames(unsigned int count)
{
	struct rte_mbuf *frames[BURST];
	unsigned int sent;

	if (rte_pktmbuf_alloc_bulk(pool, frames, count) != 0)
		return;
	for (unsigned int i = 0; i < count; i++) {
		frames[i]->data_len = (uint16_t)frame_size;
		frames[i]->pkt_len = frame_size;
		memcpy(rte_pktmbuf_mtod(frames[i], void *), next_slot(), frame_size);
	}
	sent = rte_eth_tx_burst(0, 0, frames, (uint16_t)count);
	rte_pktmbuf_free_bulk(frames + sent, count - sent);
}

static unsigned int
receive_frames(void)
{
	struct rte_mbuf *frames[BURST];
	unsigned int count = rte_eth_rx_burst(0, 0, frames, BURST);

	for (unsigned int i = 0; i < count; i++)
		memcpy(next_slot(), rte_pktmbuf_mtod(frames[i], void *),
		       RTE_MIN(frame_size, frames[i]->data_len));
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

/* Messages of the mixed sizes, with as many bytes of headers as the longest has. */
static void
send_messages(unsigned int count)
{
	struct rte_mbuf *frames[BURST];
	static uint32_t nb_sent;

	check(rte_pktmbuf_alloc_bulk(pool, frames, count) == 0, "allocate mbufs");
	for (unsigned int i = 0; i < count; i++) {
		const uint32_t size = frame_size - LONGEST_MESSAGE + next_message_size(&nb_sent);

		frames[i]->data_len = (uint16_t)size;
		frames[i]->pkt_len = size;
		memcpy(rte_pktmbuf_mtod(frames[i], void *), next_slot(), size);
	}
	check(rte_eth_tx_burst(0, 0, frames, (uint16_t)count) == count, "find room in the port");
}

static void
open_port(void)
{
	static const uint8_t header[] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 2,
					 0,    0,    0,	   0,	 1,    0x88, 0xb5};
	const uint16_t room = frame_size > 1900 ? 4480 : RTE_MBUF_DEFAULT_BUF_SIZE;
	struct rte_eth_link link = {0};

	check(frame_size >= sizeof(header) && frame_size + RTE_PKTMBUF_HEADROOM <= room,
	      "send frames of that size");
	pool = rte_pktmbuf_pool_create("bare", 8191, 256, 0, room, 0);
	buffer = rte_malloc(NULL, SPAN, RTE_CACHE_LINE_SIZE);
	check(pool != NULL && buffer != NULL, "allocate memory");
	for (unsigned int at = 0; at < SPAN; at += RTE_CACHE_LINE_SIZE)
		memcpy(buffer + at, header, sizeof(header));
	check(rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
		      rte_eth_rx_queue_setup(0, 0, NB_DESCRIPTORS, 0, NULL, pool) == 0 &&
		      rte_eth_tx_queue_setup(0, 0, NB_DESCRIPTORS, 0, NULL) == 0 &&
		      rte_eth_dev_start(0) == 0,
	      "start port 0");
	fputs("listening\n", stderr);
	for (unsigned int ms = 0; link.link_status != RTE_ETH_LINK_UP; ms++) {
		check(ms < PATIENCE_S * MS_PER_S && rte_eth_link_get_nowait(0, &link) == 0,
		      "see the link come up");
		rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
}

/* Returns frames a second. */
static double
serve(bool answers)
{
	uint64_t deadline = rte_rdtsc() + PATIENCE_S * rte_get_tsc_hz();
	const uint64_t silence = rte_get_tsc_hz() / SILENCES_PER_S;
	uint64_t first = 0, last = 0, nb_frames = 0;

	for (uint64_t now; (now = rte_rdtsc()) < deadline;) {
		unsigned int count = receive_frames();

		if (count == 0)
			continue;
		if (answers)
			send_frames(1);
		first = first != 0 ? first : now;
		last = now;
		deadline = now + silence;
		nb_frames += count;
	}
	check(last != first, "hear from the other end");
	return (double)nb_frames * (double)rte_get_tsc_hz() / (double)(last - first);
}

static void
ping(uint64_t end)
{
	struct samples samples = samples_create();

	for (uint64_t start; (start = rte_rdtsc()) < end && !samples_full(&samples);) {
		send_frames(1);
		while (receive_frames() == 0 && rte_rdtsc() < start + rte_get_tsc_hz() / 100)
			;
		samples_add(&samples, rte_rdtsc() - start);
	}
	samples_print_half_trips(&samples);
}

/* Send a message for each that comes: the caller until `end`, and the other until a silence. */
static void
converse(bool calls, uint64_t end)
{
	const uint64_t begin = rte_rdtsc(), hz = rte_get_tsc_hz();
	uint64_t nb_replies = 0;

	/* A memif client gives its server room for the answers only when it polls. */
	if (calls)
		receive_frames();
	for (unsigned int i = 0; calls && i < NB_CALLERS; i += BURST)
		send_messages(BURST);
	for (uint64_t now, deadline = calls ? end : begin + PATIENCE_S * hz;
	     (now = rte_rdtsc()) < deadline;) {
		const unsigned int count = receive_frames();

		if (count == 0)
			continue;
		send_messages(count);
		nb_replies += count;
		deadline = calls ? end : now + hz / SILENCES_PER_S;
	}
	check(nb_replies != 0, "hear from the other end");
	if (calls)
		printf("{\"mmsg_per_s\": %.4f}\n",
		       (double)nb_replies * (double)hz / (double)(end - begin) / 1e6);
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	const char *mode;
	uint64_t end;

	check(used >= 0 && argc - used == 4, "run without a mode, a frame size and a time");
	mode = argv[used + 1];
	frame_size = (unsigned int)strtoul(argv[used + 2], NULL, 10);
	open_port();
	end = rte_rdtsc() + (uint64_t)(strtod(argv[used + 3], NULL) * (double)rte_get_tsc_hz());
	if (strcmp(mode, "rx") == 0) {
		printf("{\"mmsg_per_s\": %.4f}\n", serve(false) / 1e6);
		return 0;
	}
	if (strcmp(mode, "pong") == 0) {
		serve(true);
		return 0;
	}
	if (strcmp(mode, "answer") == 0) {
		converse(false, end);
		return 0;
	}
	if (strcmp(mode, "ping") == 0)
		ping(end);
	else if (strcmp(mode, "call") == 0)
		converse(true, end);
	else
		while (rte_rdtsc() < end)
			send_frames(BURST);
	/* memif takes its rings from under a peer that is still polling. */
	rte_delay_us_sleep(2 * US_PER_S / SILENCES_PER_S);
	return 0;
}
