/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads the rings that others have handed to a station. */

#include <stdlib.h>
#include <sys/socket.h>

#include "link/frames.h"
#include "link/inbox.h"
#include "link/shm/shm.h"

#define PACKETS_AT_ONCE (2 * (int)ROCE_BURST)
#define BELLS_AT_ONCE 16

struct roce_inlet {
	struct roce_ring_end reader;
	LIST_ENTRY(roce_inlet) link;
	bool has_flow;
	bool has_ended; /* What the writer left is still to be read. */
	struct roce_prefix prefix;
	struct roce_shm *shm;
	struct roce_errand hang_up; /* On the station's list of errands. */
	struct roce_errand bell; /* The same connection, on the list of bells. */
};

static void
stop_listening(struct roce_inlet *inlet)
{
	roce_errand_release(&inlet->bell, inlet->shm->inlets.bells);
	roce_errand_close(&inlet->hang_up, roce_shm_errands(inlet->shm));
	inlet->has_ended = true;
}

static void
close_inlet(struct roce_inlet *inlet)
{
	stop_listening(inlet);
	roce_ring_unmap(&inlet->reader);
	LIST_REMOVE(inlet, link);
	free(inlet);
}

static void
hear_hang_up(struct roce_errand *errand)
{
	stop_listening(container_of(errand, struct roce_inlet, hang_up));
}

static void
hear_bell(struct roce_errand *errand)
{
	uint8_t stroke;

	if (recv(errand->fd, &stroke, sizeof(stroke), 0) == 0)
		stop_listening(container_of(errand, struct roce_inlet, bell));
}

static bool
open_inlet(struct roce_shm *shm, struct roce_letter *letter)
{
	const uint32_t version = ROCE_RING_VERSION;
	const int connection = letter->connection;
	struct roce_inlet *inlet;

	if (letter->length != sizeof(version) ||
	    memcmp(letter->bytes, &version, sizeof(version)) != 0)
		return false;
	inlet = calloc(1, sizeof(*inlet));
	if (inlet == NULL)
		return false;
	inlet->shm = shm;
	LIST_INSERT_HEAD(&shm->inlets.all, inlet, link);
	letter->connection = -1;
	if (roce_errand_open(&inlet->hang_up, roce_shm_errands(shm), connection, EPOLLRDHUP,
			     hear_hang_up) == 0 &&
	    roce_errand_share(&inlet->bell, shm->inlets.bells, connection, EPOLLIN, hear_bell) ==
		    0 &&
	    roce_ring_map(&inlet->reader, letter->enclosure))
		return true;
	close_inlet(inlet);
	return false;
}

static void
take_frames(struct roce_station *station, struct roce_origin origin, struct rte_mbuf **frames,
	    uint16_t count)
{
	roce_capture(station->host, frames, count, false);
	station->counters->rx_shm += origin.link == ROCE_LINK_SHM ? count : 0;
	station->host->hooks->take(station, origin, frames, count);
}

void
roce_inlets_take_letter(struct roce_shm *shm, struct roce_letter *letter)
{
	struct roce_origin origin;
	struct rte_mbuf *frame;

	if (letter->enclosure >= 0) {
		shm->base.station->counters->drop_bad_ring += !open_inlet(shm, letter);
		return;
	}
	frame = roce_member_unpack(shm->member, letter, &origin);
	if (frame != NULL)
		take_frames(shm->base.station, origin, &frame, 1);
}

enum outcome {
	TAKEN,
	NO_ROOM, /* In the pool or an inbox. The record stays for a later poll. */
	MALFORMED,
};

static enum outcome
take_flow(struct roce_inlet *inlet, union roce_heading heading, const uint8_t *item)
{
	uint8_t ip[ROCE_IPV6_SIZE];
	struct roce_flow flow;

	memcpy(ip, item, sizeof(ip));
	if (heading.count != 1 || heading.length != sizeof(ip) || !roce_flow_read(ip, &flow))
		return MALFORMED;
	roce_prefix_init(&inlet->prefix, &flow);
	inlet->has_flow = true;
	return TAKEN;
}

static enum outcome
take_relayed(struct roce_shm *shm, union roce_heading heading, const uint8_t *item)
{
	struct roce_station *station = shm->base.station;
	struct rte_mbuf *frame;

	if (heading.count != 1 || heading.length > ROCE_MAX_FRAME)
		return MALFORMED;
	if (!shm->member->has_network) {
		station->counters->drop_not_for_us++;
		return TAKEN;
	}
	if (roce_inbox_holds_up(station) || roce_frames_room(station, 1) == 0)
		return NO_ROOM;
	memcpy(roce_frames_next_bytes(station), item, heading.length);
	frame = roce_frames_claim_next(station, heading.length);
	take_frames(station, (struct roce_origin){ROCE_LINK_NETWORK}, &frame, 1);
	return TAKEN;
}

/* Whatever is not plain traffic of a connected QP goes the way of all frames. */
static __rte_noinline enum outcome
take_as_frames(struct roce_station *station, const struct roce_bare_burst *bare)
{
	struct rte_mbuf *frames[ROCE_BURST];

	if (roce_inbox_holds_up(station) || roce_frames_room(station, bare->count) < bare->count)
		return NO_ROOM;
	for (uint16_t i = 0; i < bare->count; i++) {
		uint8_t *bytes = roce_frames_next_bytes(station);
		const uint32_t length = bare->prefix->bth_offset + bare->length + ROCE_ICRC_SIZE;

		roce_icrc_store(bytes + length - ROCE_ICRC_SIZE,
				roce_frame_wrap(bare->prefix, 0,
						bare->first + (size_t)i * bare->stride,
						bare->length, station->host->icrc, bytes));
		frames[i] = roce_frames_claim_next(station, length);
	}
	take_frames(station, (struct roce_origin){.link = ROCE_LINK_SHM, .is_intact = true}, frames,
		    bare->count);
	return TAKEN;
}

static __rte_always_inline enum outcome
take_packets(struct roce_inlet *inlet, union roce_heading heading, const uint8_t *items)
{
	struct roce_station *station = inlet->shm->base.station;
	const struct roce_bare_burst bare = {
		.prefix = &inlet->prefix,
		.first = items,
		.length = heading.length,
		.stride = roce_item_stride(heading.length),
		.count = heading.count,
	};

	if (unlikely(!inlet->has_flow || heading.count - 1U >= ROCE_BURST ||
		     !roce_packet_length_ok(heading.length + ROCE_ICRC_SIZE) ||
		     roce_record_size(heading) > ROCE_MAX_RECORD))
		return MALFORMED;
	if (unlikely(roce_is_capturing(station->host) ||
		     !station->host->hooks->take_bare(station, &bare)))
		return take_as_frames(station, &bare);
	station->counters->rx_shm += bare.count;
	return TAKEN;
}

static int
read_inlet(struct roce_inlet *inlet, int budget)
{
	int count = 0;

	while (count < budget) {
		const union roce_heading heading = roce_ring_peek(&inlet->reader);
		const uint8_t *items = roce_ring_items(&inlet->reader);
		enum outcome outcome = MALFORMED;

		if (heading.word == 0) {
			if (unlikely(inlet->has_ended))
				close_inlet(inlet);
			break;
		}
		if (likely(heading.kind == ROCE_RECORD_PACKETS))
			outcome = take_packets(inlet, heading, items);
		else if (heading.kind == ROCE_RECORD_FLOW)
			outcome = take_flow(inlet, heading, items);
		else if (heading.kind == ROCE_RECORD_FRAME)
			outcome = take_relayed(inlet->shm, heading, items);
		if (unlikely(outcome == MALFORMED)) {
			inlet->shm->base.station->counters->drop_bad_ring++;
			close_inlet(inlet);
		}
		if (unlikely(outcome != TAKEN))
			break;
		roce_ring_consume(&inlet->reader, heading);
		count += heading.count;
	}
	return count;
}

static void
set_asleep(struct roce_inlets *inlets, bool is_asleep)
{
	struct roce_inlet *inlet;

	inlets->is_asleep = is_asleep;
	LIST_FOREACH(inlet, &inlets->all, link)
		__atomic_store_n(&inlet->reader.ring->is_asleep, is_asleep, __ATOMIC_RELAXED);
}

int
roce_inlets_read(struct roce_shm *shm, bool takes_all)
{
	const int budget = takes_all ? (int)(ROCE_RING_SIZE / roce_item_stride(ROCE_BTH_SIZE)) :
				       PACKETS_AT_ONCE;
	struct roce_inlets *inlets = &shm->inlets;
	int count = 0;

	if (unlikely(inlets->is_asleep)) {
		set_asleep(inlets, false);
		for (int left = BELLS_AT_ONCE; left != 0 && roce_errands_run_one(inlets->bells);)
			left--;
	}
	for (struct roce_inlet *inlet = LIST_FIRST(&inlets->all), *next; inlet != NULL;
	     inlet = next) {
		next = LIST_NEXT(inlet, link);
		count += read_inlet(inlet, budget);
	}
	return count;
}

bool
roce_inlets_sleep(struct roce_shm *shm)
{
	struct roce_inlet *inlet;

	set_asleep(&shm->inlets, true);
	/* Pairs with roce_outlets_flush(): it sees the flag, or this sees the record. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	LIST_FOREACH(inlet, &shm->inlets.all, link) {
		if (roce_ring_peek(&inlet->reader).word != 0 || inlet->has_ended)
			return false;
	}
	return true;
}

void
roce_inlets_close(struct roce_shm *shm)
{
	for (struct roce_inlet *inlet = LIST_FIRST(&shm->inlets.all), *next; inlet != NULL;
	     inlet = next) {
		next = LIST_NEXT(inlet, link);
		close_inlet(inlet);
	}
}
