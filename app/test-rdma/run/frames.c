/* SPDX-License-Identifier: BSD-3-Clause */

/* Sending frames, turning them round, and checking them. */

#include <inttypes.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_mbuf.h>
#include <rte_thash.h>

#include "run/frames.h"

/* Set aside for benchmarks by RFC 2544. */
#define SENDER_IP RTE_IPV4(198U, 18, 0, 1)
#define TARGET_IP RTE_IPV4(198U, 19, 0, 1)

/* As long as a request waits for a silent peer. */
#define PATIENCE_S 4

static void
swap_macs(struct rte_ether_hdr *ether)
{
	const struct rte_ether_addr source = ether->src_addr;

	ether->src_addr = ether->dst_addr;
	ether->dst_addr = source;
}

/* The checksum is a sum, so it holds. */
static void
swap_ends(struct frame_head *head)
{
	rte_be32_t source = head->ip.src_addr;
	rte_be16_t source_port = head->udp.src_port;

	swap_macs((struct rte_ether_hdr *)head);
	head->ip.src_addr = head->ip.dst_addr;
	head->ip.dst_addr = source;
	head->udp.src_port = head->udp.dst_port;
	head->udp.dst_port = source_port;
}

void
frames_start(struct lane *lane)
{
	struct frame_lane *frames = lane->frames;
	uint16_t ip_length = (uint16_t)(frames->terms.size - RTE_ETHER_HDR_LEN);
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(ip_length),
		.time_to_live = IPDEFTTL,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = RTE_BE32(SENDER_IP),
		.dst_addr = RTE_BE32(TARGET_IP),
	};

	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	frames->head = (struct frame_head){
		.ether.dst_addr = lane->peer.mac,
		.ether.src_addr = frames->mac,
		.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.ip = ip,
		.udp.dst_port = RTE_BE16(FRAME_TARGET_PORT),
		.udp.dgram_len = rte_cpu_to_be_16((uint16_t)(ip_length - sizeof(ip))),
	};
	for (uint32_t flow = 0; flow < FRAME_FLOWS; flow++)
		frames->expected[flow] = flow;
}

static void
compose_head(const struct frame_lane *frames, uint64_t number, struct frame_head *head)
{
	*head = frames->head;
	head->udp.src_port =
		rte_cpu_to_be_16((uint16_t)(FRAME_LANE_PORT(frames->index) + number % FRAME_FLOWS));
	head->number = rte_cpu_to_be_64(number);
}

static const uint8_t *
payload_of(const struct lane *lane, uint64_t number)
{
	return lane->pattern + pattern_offset(lane->frames->index, number);
}

static void
compose_burst(struct lane *lane, struct frame_lane *frames)
{
	uint64_t room = frames->window - (frames->nb_started - frames->nb_done);
	uint64_t left = RTE_MIN(frames->quota - frames->nb_started, (uint64_t)frames->terms.burst);
	uint16_t count = (uint16_t)RTE_MIN(room, left);
	uint32_t size = frames->terms.size;

	if (count == 0)
		return;
	if (rte_pktmbuf_alloc_bulk(frames->pool, frames->unsent, count) != 0) {
		if (frames->nb_started == frames->nb_done)
			lane_fail(lane, "no mbufs are left for frames");
		return;
	}
	for (uint16_t i = 0; i < count; i++) {
		struct frame_head *head = (void *)rte_pktmbuf_append(frames->unsent[i], size);
		uint64_t number = frames->nb_started++;

		compose_head(frames, number, head);
		if (frames->terms.verify)
			memcpy(head + 1, payload_of(lane, number), size - sizeof(*head));
	}
	frames->nb_unsent = count;
}

static void
verify_returned(struct lane *lane, struct frame_lane *frames, const struct rte_mbuf *frame)
{
	const struct frame_head *head = rte_pktmbuf_mtod(frame, const struct frame_head *);
	uint64_t *expected = &frames->expected[rte_be_to_cpu_16(head->udp.dst_port) % FRAME_FLOWS];
	uint64_t number = rte_be_to_cpu_64(head->number);
	uint32_t size = frames->terms.size;
	struct frame_head sent;

	compose_head(frames, number, &sent);
	swap_ends(&sent);
	if (frame->data_len != size)
		lane_error(lane, "mismatch: a frame came back with %u bytes, not %u",
			   frame->data_len, size);
	else if (memcmp(head, &sent, sizeof(sent)) != 0 ||
		 memcmp(head + 1, payload_of(lane, number), size - sizeof(sent)) != 0)
		lane_error(lane, "mismatch: frame %" PRIu64 " came back changed", number);
	else if (number != *expected)
		lane_error(lane, "frame %" PRIu64 " came back in place of %" PRIu64, number,
			   *expected);
	*expected = number + FRAME_FLOWS;
}

static void
await_returns(struct lane *lane, struct frame_lane *frames)
{
	uint64_t nb_out = frames->nb_started - frames->nb_done, now = rte_rdtsc();

	if (frames->give_up_tsc == 0) {
		frames->give_up_tsc = now + PATIENCE_S * rte_get_tsc_hz();
	} else if (now > frames->give_up_tsc && nb_out != 0) {
		lane_fail(lane, "%" PRIu64 " frames never came back", nb_out);
		lane->nb_errors += nb_out - 1;
	}
}

static unsigned int
take_returns(struct lane *lane, struct frame_lane *frames)
{
	struct rte_mbuf *burst[FRAME_MAX_BURST];
	uint16_t count = rte_rdma_wq_recv(frames->wqs[0], burst, FRAME_MAX_BURST);

	if (count == 0) {
		await_returns(lane, frames);
		return 0;
	}
	for (uint16_t i = 0; frames->terms.verify && i < count; i++)
		verify_returned(lane, frames, burst[i]);
	rte_pktmbuf_free_bulk(burst, count);
	frames->give_up_tsc = 0;
	frames->nb_done += count;
	if (frames->nb_done > frames->nb_started) {
		lane_fail(lane, "more frames came back than were sent");
		frames->nb_done = frames->nb_started;
	}
	return count;
}

/* DPDK's own Toeplitz hash says which WQ a frame belongs on. */
static void
verify_spread(struct lane *lane, const struct rte_mbuf *frame, uint32_t wq)
{
	const struct frame_head *head = rte_pktmbuf_mtod(frame, const struct frame_head *);
	uint32_t key[RTE_RDMA_RSS_KEY_SIZE / sizeof(uint32_t)];
	uint32_t tuple[] = {
		rte_be_to_cpu_32(head->ip.src_addr),
		rte_be_to_cpu_32(head->ip.dst_addr),
		(uint32_t)rte_be_to_cpu_16(head->udp.src_port) << 16 | FRAME_TARGET_PORT,
	};

	/* It reads the key by words. */
	memcpy(key, rte_rdma_rss_default_key, sizeof(key));

	uint32_t hash = rte_softrss(tuple, RTE_DIM(tuple), (const uint8_t *)key);
	uint32_t due = hash % FRAME_TABLE_SIZE % lane->frames->terms.nb_wqs;

	if ((frame->ol_flags & RTE_MBUF_F_RX_RSS_HASH) == 0 || frame->hash.rss != hash || wq != due)
		lane_error(lane, "mismatch: a frame has hash %#x on WQ %u, not %#x on WQ %u",
			   frame->hash.rss, wq, hash, due);
}

static unsigned int
turn_round(struct lane *lane, struct frame_lane *frames)
{
	uint32_t wq = frames->next_wq;
	uint16_t count = rte_rdma_wq_recv(frames->wqs[wq], frames->unsent, frames->terms.burst);

	frames->next_wq = wq + 1 < frames->nb_wqs ? wq + 1 : 0;
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames->unsent[i];

		if (frames->terms.verify)
			verify_spread(lane, frame, wq * frames->nb_lanes + frames->index);
		if (frames->job == FRAMES_RETURN)
			swap_ends(rte_pktmbuf_mtod(frame, struct frame_head *));
		else
			swap_macs(rte_pktmbuf_mtod(frame, struct rte_ether_hdr *));
		frames->nb_bytes += frame->pkt_len;
	}
	frames->nb_unsent = count;
	frames->nb_done += count;
	return count;
}

static unsigned int
send_unsent(struct frame_lane *frames)
{
	uint16_t count = rte_rdma_raw_qp_send(frames->qp, frames->unsent, frames->nb_unsent);

	frames->nb_unsent -= count;
	if (frames->nb_unsent != 0)
		memmove(frames->unsent, frames->unsent + count, frames->nb_unsent * sizeof(void *));
	return count;
}

unsigned int
frames_step(struct lane *lane)
{
	struct frame_lane *frames = lane->frames;
	unsigned int work = 0;

	if (frames->job == FRAMES_SEND) {
		work = take_returns(lane, frames);
		if (frames->nb_unsent == 0 && !lane->stopping)
			compose_burst(lane, frames);
	} else if (frames->nb_unsent == 0 && frames->nb_wqs != 0) {
		work = turn_round(lane, frames);
	}
	return work + send_unsent(frames);
}

bool
frames_finish(struct lane *lane)
{
	struct frame_lane *frames = lane->frames;

	frames->quota = frames->nb_started;
	return frames->job != FRAMES_SEND || frames->nb_done == frames->nb_started;
}

/* In raw-fwd the frames are the messages, so its roles only keep the lane's counts. */

static struct needs
needs_nothing(const struct plan *plan __rte_unused)
{
	return (struct needs){0};
}

static unsigned int
count_sent(struct lane *lane)
{
	const struct frame_lane *frames = lane->frames;

	lane->nb_started = frames->nb_started;
	lane->nb_verified = frames->terms.verify ? frames->nb_done : 0;
	lane_count_done(lane, frames->nb_done - lane->nb_done);
	return 0;
}

static unsigned int
count_returned(struct lane *lane)
{
	lane->nb_verified = lane->frames->terms.verify ? lane->frames->nb_done : 0;
	return 0;
}

/* RSS decides each lane's share of --iterations, so they count together. */
static uint64_t nb_forwarded;

static unsigned int
count_forwarded(struct lane *lane)
{
	uint64_t count = lane->frames->nb_done - lane->nb_done, limit = lane->plan.iterations;

	lane_count_done(lane, count);
	if (limit != 0 && count != 0)
		__atomic_add_fetch(&nb_forwarded, count, __ATOMIC_RELAXED);

	bool ends = lane->stopping ||
		    (limit != 0 && __atomic_load_n(&nb_forwarded, __ATOMIC_RELAXED) >= limit);

	lane->nb_started = ends ? lane->nb_done : UINT64_MAX;
	return 0;
}

const struct role frame_sender = {.needs = needs_nothing, .step = count_sent};
const struct role frame_returner = {.needs = needs_nothing, .step = count_returned};
const struct role frame_forwarder = {.needs = needs_nothing, .step = count_forwarded};
