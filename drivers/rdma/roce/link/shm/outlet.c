/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes to the rings that a station has made, one for each block that it sends to. */

#include <stdlib.h>

#include "link/frames.h"
#include "link/inbox.h"
#include "link/lane.h"
#include "link/local/fds.h"
#include "link/shm/shm.h"
#include "wire/codec.h"

/* What a packet may take of a ring, and what is kept back for a flow and for urgent packets. */
#define LONGEST RTE_ALIGN_CEIL(ROCE_MAX_FRAME + 16, ROCE_RING_LINE)
#define RESERVE (4 * LONGEST)

struct roce_outlet {
	struct roce_ring_end writer;
	uint8_t flow[ROCE_IPV6_SIZE]; /* The IP header last written. */
	bool is_written;
	uint16_t block;
	int file; /* The ring's, until it has been handed over; then -1. */
	bool is_awaited;
	bool is_given_up; /* As in roce_station::given_up. */
	struct roce_lane lane;
	LIST_ENTRY(roce_outlet) awaited_link;
	SLIST_ENTRY(roce_outlet) written_link;
	SLIST_ENTRY(roce_outlet) parted_link;
	struct roce_shm *shm;
	struct roce_errand hang_up;
};

static void
stop_awaiting(struct roce_outlet *outlet)
{
	if (outlet->is_awaited)
		LIST_REMOVE(outlet, awaited_link);
	outlet->is_awaited = false;
}

static void
close_outlet(struct roce_outlet *outlet)
{
	if (outlet->shm->outlets.crowded == outlet)
		outlet->shm->outlets.crowded = NULL;
	roce_lane_wake_all(&outlet->lane);
	stop_awaiting(outlet);
	roce_errand_close(&outlet->hang_up, roce_shm_errands(outlet->shm));
	roce_ring_unmap(&outlet->writer);
	roce_fd_close(outlet->file);
	free(outlet);
}

static void
hear_hang_up(struct roce_errand *errand)
{
	struct roce_outlet *outlet = container_of(errand, struct roce_outlet, hang_up);

	roce_errand_close(errand, roce_shm_errands(outlet->shm));
	SLIST_INSERT_HEAD(&outlet->shm->outlets.parted, outlet, parted_link);
}

/* Linux limits the descriptors that a user has in flight, and a crowd can reach that. */
static __rte_noinline int
hand_over(struct roce_outlet *outlet)
{
	const uint32_t version = ROCE_RING_VERSION;
	const int ret =
		roce_letter_send(outlet->hang_up.fd, &version, sizeof(version), outlet->file);

	if (ret == 0) {
		roce_fd_close(outlet->file);
		outlet->file = -1;
	}
	return ret;
}

static __rte_always_inline uint32_t
room_in(struct roce_outlet *outlet, uint32_t wanted)
{
	if (unlikely(outlet->file >= 0) && hand_over(outlet) != 0)
		return 0;
	return roce_ring_room(&outlet->writer, wanted);
}

/* The ring takes records at once, though its reader has yet to answer the door. */
static __rte_noinline struct roce_outlet *
open_outlet(struct roce_shm *shm, uint16_t block)
{
	const int connection = roce_door_call(roce_block_door(block));
	struct roce_outlet *outlet = connection >= 0 ? calloc(1, sizeof(*outlet)) : NULL;

	if (outlet == NULL) {
		roce_fd_close(connection);
		return NULL;
	}
	outlet->shm = shm;
	outlet->block = block;
	outlet->file = -1;
	roce_lane_init(&outlet->lane);
	if (roce_errand_open(&outlet->hang_up, roce_shm_errands(shm), connection, EPOLLRDHUP,
			     hear_hang_up) == 0)
		outlet->file = roce_ring_create(&outlet->writer);
	if (outlet->file >= 0)
		shm->outlets.by_block[block] = outlet;
	else
		close_outlet(outlet);
	return shm->outlets.by_block[block];
}

static __rte_always_inline struct roce_outlet *
reach(struct roce_shm *shm, uint16_t block)
{
	struct roce_outlet *outlet = shm->outlets.by_block[block];

	return likely(outlet != NULL) ? outlet : open_outlet(shm, block);
}

static bool
is_full_for(const struct roce_outlet *outlet, uint64_t time_ns)
{
	return roce_lane_is_full_for(&outlet->lane, time_ns, outlet->shm->base.station->now_ns);
}

/* Where nobody reads there is always room, and the packets are dropped. */
uint16_t
roce_outlets_room(struct roce_link *link, const struct roce_route *route, bool is_urgent)
{
	struct roce_outlet *outlet = reach(roce_shm_of(link), route->block);
	uint32_t room;

	if (unlikely(outlet == NULL))
		return ROCE_BURST;
	room = room_in(outlet, ROCE_BURST * LONGEST + RESERVE);
	if (likely(room >= LONGEST + RESERVE)) {
		roce_lane_note_room(&outlet->lane, true, 0);
		return (uint16_t)RTE_MIN((room - RESERVE) / LONGEST, ROCE_BURST);
	}
	roce_lane_note_room(&outlet->lane, false, link->station->now_ns);
	if (is_full_for(outlet, ROCE_LANE_STALL_NS) && !route->can_wait)
		return ROCE_BURST;
	return is_urgent && room >= 2 * LONGEST;
}

void
roce_outlets_await_room(struct roce_link *link, const struct roce_route *route,
			struct roce_waiter *waiter)
{
	struct roce_outlets *outlets = &roce_shm_of(link)->outlets;
	struct roce_outlet *outlet = outlets->by_block[route->block];

	roce_lane_join(&outlet->lane, route, waiter);
	if (!outlet->is_awaited)
		LIST_INSERT_HEAD(&outlets->awaited, outlet, awaited_link);
	outlet->is_awaited = true;
}

void
roce_outlets_wake_all(struct roce_link *link)
{
	struct roce_outlet *outlet;

	LIST_FOREACH(outlet, &roce_shm_of(link)->outlets.awaited, awaited_link)
		roce_lane_wake_all(&outlet->lane);
}

static __rte_noinline int
call_waiters(struct roce_shm *shm)
{
	const uint64_t now_ns = shm->base.station->now_ns;
	int count = 0;

	for (struct roce_outlet *outlet = LIST_FIRST(&shm->outlets.awaited), *next; outlet != NULL;
	     outlet = next) {
		next = LIST_NEXT(outlet, awaited_link);
		roce_lane_note_room(&outlet->lane,
				    room_in(outlet, LONGEST + RESERVE) >= LONGEST + RESERVE,
				    now_ns);
		count += roce_lane_call(&outlet->lane, now_ns);
		if (!roce_lane_has_waiters(&outlet->lane))
			stop_awaiting(outlet);
	}
	return count;
}

static __rte_always_inline void
publish(struct roce_outlet *outlet, union roce_heading heading)
{
	roce_ring_publish(&outlet->writer, heading);
	if (!outlet->is_written)
		SLIST_INSERT_HEAD(&outlet->shm->outlets.written, outlet, written_link);
	outlet->is_written = true;
}

static void
write_one(struct roce_outlet *outlet, enum roce_record_kind kind, const uint8_t *item,
	  uint32_t length)
{
	memcpy(roce_ring_items(&outlet->writer), item, length);
	publish(outlet, (union roce_heading){.kind = kind, .count = 1, .length = length});
}

/* Returns how many packets, from the first, went into one record. */
static __rte_always_inline uint16_t
write_alike(struct roce_outlet *outlet, const struct roce_packet *packets, uint16_t count,
	    uint64_t *nb_bytes)
{
	const struct roce_opcode opcode = roce_opcodes[packets->opcode];
	const uint64_t start = roce_packet_make_start(packets);
	const uint32_t payload_length = packets->length;
	const uint32_t length = opcode.header_length + roce_padded(payload_length);
	const uint32_t stride = roce_item_stride(length);
	uint8_t *const first = roce_ring_items(&outlet->writer);
	uint16_t end = 0;

	do {
		uint8_t *item = first + (size_t)end * stride;

		roce_packet_write_from(start, &packets[end], opcode.traits, item);
		roce_packet_write_payload(packets[end].payload, payload_length,
					  item + opcode.header_length);
	} while (++end < count && (end + 1) * stride <= ROCE_MAX_RECORD &&
		 roce_packet_is_like(&packets[end], packets));
	publish(outlet,
		(union roce_heading){.kind = ROCE_RECORD_PACKETS, .count = end, .length = length});
	*nb_bytes += (uint64_t)end * length;
	return end;
}

void
roce_outlets_send(struct roce_link *link, const struct roce_route *route,
		  const struct roce_packet *packets, uint16_t count)
{
	struct roce_outlet *outlet = roce_shm_of(link)->outlets.by_block[route->block];
	struct roce_counters *counters = link->station->counters;
	const struct roce_prefix *prefix = &route->prefix;
	uint64_t nb_bytes = (uint64_t)count * (prefix->bth_offset + ROCE_ICRC_SIZE);

	if (unlikely(outlet == NULL)) {
		counters->drop_no_neighbour += count;
		return;
	}
	if (unlikely(is_full_for(outlet, ROCE_LANE_STALL_NS))) {
		counters->drop_tx_stalled += count;
		return;
	}
	if (unlikely(!roce_prefix_has_ip(prefix, outlet->flow))) {
		memcpy(outlet->flow, prefix->bytes + prefix->ip_offset, sizeof(outlet->flow));
		write_one(outlet, ROCE_RECORD_FLOW, outlet->flow, sizeof(outlet->flow));
	}
	for (uint16_t i = 0; i < count;)
		i += write_alike(outlet, packets + i, count - i, &nb_bytes);
	counters->tx_packets += count;
	counters->tx_shm += count;
	counters->tx_bytes += nb_bytes;
	if (unlikely(roce_is_capturing(link->station->host)))
		roce_frames_capture(link->station, prefix, packets, count);
}

static bool
has_drained(struct roce_outlet *outlet)
{
	return room_in(outlet, ROCE_RING_SIZE / 2) >= ROCE_RING_SIZE / 2;
}

/* The frame is here already, so it may use the reserve. */
bool
roce_outlets_relay(struct roce_shm *shm, uint16_t block, const uint8_t *frame, uint32_t length)
{
	struct roce_station *station = shm->base.station;
	struct roce_outlet *outlet = reach(shm, block);
	uint32_t room;

	if (outlet == NULL)
		return false;
	room = room_in(outlet, LONGEST + RESERVE);
	if (outlet->is_given_up) {
		outlet->is_given_up = !has_drained(outlet);
	} else if (room < LONGEST + RESERVE) {
		shm->outlets.crowded = outlet;
		shm->outlets.patience = (struct roce_patience){station->now_ns};
	}
	if (room < (outlet->is_given_up ? LONGEST + RESERVE : LONGEST)) {
		station->counters->drop_worker_full++;
	} else {
		station->counters->rx_forwarded++;
		write_one(outlet, ROCE_RECORD_FRAME, frame, length);
	}
	return true;
}

bool
roce_outlets_hold_up(struct roce_shm *shm)
{
	struct roce_outlets *outlets = &shm->outlets;

	if (likely(outlets->crowded == NULL))
		return false;
	if (!has_drained(outlets->crowded)) {
		if (roce_patience_lasts(&outlets->patience, shm->base.station->now_ns))
			return true;
		outlets->crowded->is_given_up = true;
	}
	outlets->crowded = NULL;
	return false;
}

unsigned int
roce_outlets_faults(struct roce_link *link, const struct roce_route *route, uint64_t patience_ns)
{
	const struct roce_outlet *outlet = reach(roce_shm_of(link), route->block);

	if (outlet == NULL)
		return ROCE_FAULT_REFUSED;
	return is_full_for(outlet, patience_ns) ? ROCE_FAULT_STALLED : 0;
}

int
roce_outlets_flush(struct roce_link *link)
{
	struct roce_outlets *outlets = &roce_shm_of(link)->outlets;
	const int work =
		unlikely(!LIST_EMPTY(&outlets->awaited)) ? call_waiters(roce_shm_of(link)) : 0;
	struct roce_outlet *outlet;

	if (SLIST_EMPTY(&outlets->written))
		return work;
	/* Pairs with roce_inlets_sleep(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	SLIST_FOREACH(outlet, &outlets->written, written_link) {
		uint32_t *is_asleep = &outlet->writer.ring->is_asleep;

		outlet->is_written = false;
		if (unlikely(__atomic_load_n(is_asleep, __ATOMIC_RELAXED) != 0) &&
		    __atomic_exchange_n(is_asleep, 0, __ATOMIC_RELAXED) != 0)
			roce_letter_send(outlet->hang_up.fd, "", 1, -1);
	}
	SLIST_INIT(&outlets->written);
	return work;
}

void
roce_outlets_tell_partings(struct roce_shm *shm)
{
	struct roce_station *station = shm->base.station;
	struct roce_outlets *outlets = &shm->outlets;

	while (!SLIST_EMPTY(&outlets->parted)) {
		struct roce_outlet *outlet = SLIST_FIRST(&outlets->parted);
		const uint16_t block = outlet->block;

		roce_outlets_flush(&shm->base);
		SLIST_REMOVE_HEAD(&outlets->parted, parted_link);
		outlets->by_block[block] = NULL;
		close_outlet(outlet);
		station->host->hooks->part(station, block);
	}
}

void
roce_outlets_close(struct roce_shm *shm)
{
	for (unsigned int block = 0; block < ROCE_NB_BLOCKS; block++) {
		if (shm->outlets.by_block[block] != NULL)
			close_outlet(shm->outlets.by_block[block]);
	}
}
