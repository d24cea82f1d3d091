/* SPDX-License-Identifier: BSD-3-Clause */

/* Rebuilds each packet's frame in an mbuf, and passes on those of other processes. */

#include <poll.h>
#include <stdlib.h>

#include "link/frames.h"
#include "link/inbox.h"
#include "link/shm/shm.h"
#include "link/socket/rx.h"
#include "wire/cm_message.h"

#define BURSTS_AT_ONCE 4
#define STEERING_TRIES 200 /* A millisecond apart. */
/* After this long with traffic in shared memory alone, the socket is left to the porter. */
#define QUIET_NS UINT64_C(100000000)

struct roce_rx_buffers {
	struct mmsghdr messages[ROCE_RX_DATAGRAMS];
	struct iovec pieces[ROCE_RX_DATAGRAMS];
	union roce_endpoint sources[ROCE_RX_DATAGRAMS];
	struct roce_udp_control controls[ROCE_RX_DATAGRAMS];
	uint8_t bytes[ROCE_RX_DATAGRAMS][UINT16_MAX + 1];
};

static void
offer_buffer(struct roce_rx_buffers *buffers, unsigned int i)
{
	buffers->pieces[i] = (struct iovec){buffers->bytes[i], sizeof(buffers->bytes[i])};
	buffers->messages[i].msg_hdr = (struct msghdr){
		.msg_name = &buffers->sources[i],
		.msg_namelen = sizeof(buffers->sources[i]),
		.msg_iov = &buffers->pieces[i],
		.msg_iovlen = 1,
		.msg_control = &buffers->controls[i],
		.msg_controllen = sizeof(buffers->controls[i]),
	};
}

int
roce_socket_rx_open(struct roce_socket_rx *rx, struct roce_station *station,
		    struct roce_group *group)
{
	int fd, ret;

	*rx = (struct roce_socket_rx){station, group, .ears.station = station,
				      .buffers = malloc(sizeof(*rx->buffers))};
	if (rx->buffers == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < ROCE_RX_DATAGRAMS; i++)
		offer_buffer(rx->buffers, i);
	fd = roce_group_add_socket(group, station->index);
	if (fd < 0)
		return fd;
	ret = roce_notice_open(&rx->socket, &group->member->porter, station, fd);
	return ret != 0 ? ret : station->host->hooks->watch(station, fd, true);
}

void
roce_socket_rx_close(struct roce_socket_rx *rx)
{
	free(rx->buffers);
	roce_ears_close(&rx->ears);
	if (rx->socket.porter == NULL)
		return;
	roce_notice_close(&rx->socket);
	roce_group_remove_socket(rx->group, rx->station->index);
}

static struct roce_shm *
shm_of(const struct roce_socket_rx *rx)
{
	return roce_shm_of(rx->station->links[ROCE_LINK_SHM]);
}

/* The groups' sockets get every other read. */
static __rte_noinline int
next_with_ears(struct roce_socket_rx *rx)
{
	rx->heard_at_ns = rx->station->now_ns; /* The porter does not watch those. */
	rx->is_ears_turn = !rx->is_ears_turn;
	rx->ears.in_use = rx->is_ears_turn ? roce_ears_find_ready(&rx->ears) : NULL;
	return rx->ears.in_use != NULL ? rx->ears.in_use->fd : rx->socket.errand.fd;
}

static void
read_socket(struct roce_socket_rx *rx)
{
	const uint64_t now_ns = rx->station->now_ns;
	const int fd =
		likely(LIST_EMPTY(&rx->ears.all)) ? rx->socket.errand.fd : next_with_ears(rx);
	const int count = recvmmsg(fd, rx->buffers->messages, ROCE_RX_DATAGRAMS, 0, NULL);

	rx->nb_opened = 0;
	rx->nb_read = (uint16_t)RTE_MAX(count, 0);
	if (count > 0) {
		rx->heard_at_ns = now_ns;
	} else if (now_ns - rx->heard_at_ns > QUIET_NS && !LIST_EMPTY(&shm_of(rx)->inlets.all)) {
		rx->is_quiet = true;
		roce_notice_renew(&rx->socket);
	}
}

static bool
is_multicast(const struct roce_datagram *datagram)
{
	return roce_mac_is_multicast(datagram->flow.dest_mac);
}

static __rte_noinline void
count_drops(struct roce_socket_rx *rx)
{
	uint32_t *nb_seen = &rx->nb_dropped;

	if (is_multicast(&rx->datagram)) {
		if (rx->ears.in_use == NULL)
			return;
		nb_seen = &rx->ears.in_use->nb_dropped;
	}
	rx->station->counters->drop_socket_full += rx->datagram.nb_dropped - *nb_seen;
	*nb_seen = rx->datagram.nb_dropped;
}

/* Returns false if the datagram is not RoCE. */
static bool
open_next(struct roce_socket_rx *rx)
{
	struct mmsghdr *message = &rx->buffers->messages[rx->nb_opened];
	struct roce_datagram *datagram = &rx->datagram;

	roce_udp_describe(&message->msg_hdr, message->msg_len, datagram);
	offer_buffer(rx->buffers, rx->nb_opened++);
	if (unlikely(datagram->nb_dropped != 0))
		count_drops(rx);
	if (likely(!roce_group_take_probe(rx->group, rx->station->index, datagram)))
		return true;
	datagram->length = 0;
	return false;
}

/* Or the first packets would come by way of a porter, and later ones would overtake them. */
void
roce_socket_rx_await_steering(struct roce_socket_rx *rx)
{
	struct pollfd socket = {.fd = rx->socket.errand.fd, .events = POLLIN};
	const struct roce_datagram *datagram = &rx->datagram;
	bool is_steered = false;

	for (int left = STEERING_TRIES;
	     left != 0 && !is_steered &&
	     roce_probe_send(socket.fd, ROCE_INDEX_GUESS, rx->station->block);
	     left--) {
		poll(&socket, 1, 1);
		for (read_socket(rx); rx->nb_opened != rx->nb_read;) {
			if (open_next(rx))
				rx->station->counters->drop_unknown_qp++;
			else if (roce_block_of_qp(roce_bth_qp_num(datagram->bytes)) ==
				 rx->station->block)
				is_steered = true;
		}
		rx->datagram.length = 0;
	}
}

/* Returns false if it has no other owner. */
static __rte_noinline bool
pass_on(struct roce_socket_rx *rx, const uint8_t *frame, uint32_t length)
{
	const uint32_t offset = rx->datagram.prefix.bth_offset;
	struct roce_cm_message message;
	struct roce_owner owner = roce_owner_of(frame + offset, length - offset, &message);

	owner.interface = roce_addresses_interface_of(&rx->station->settings.addresses,
						      &rx->datagram.flow.dest);
	if (owner.kind == ROCE_OWNER_RC_PORT || owner.kind == ROCE_OWNER_UD_PORT)
		return roce_member_post(owner, ROCE_LINK_NETWORK, frame, length) != -ECONNREFUSED;
	if (owner.kind != ROCE_OWNER_BLOCK || roce_host_owns(rx->station->host, owner.number) ||
	    !roce_outlets_relay(shm_of(rx), owner.number, frame, length))
		return false;
	roce_group_doubt(rx->group);
	return true;
}

struct burst {
	struct rte_mbuf *frames[ROCE_BURST];
	uint16_t count;
	bool is_intact;
};

static void
hand_over(struct roce_station *station, struct burst *burst)
{
	const struct roce_origin origin = {.link = ROCE_LINK_NETWORK,
					   .is_intact = burst->is_intact};

	if (burst->count == 0)
		return;
	roce_capture(station->host, burst->frames, burst->count, false);
	station->host->hooks->take(station, origin, burst->frames, burst->count);
	burst->count = 0;
}

/* There is a spare mbuf. Returns false if the burst has to be handed over before the next. */
static __rte_always_inline bool
take_packet(struct roce_socket_rx *rx, uint32_t length, struct burst *burst)
{
	struct roce_station *station = rx->station;
	uint8_t *frame = roce_frames_next_bytes(station);
	const uint32_t qp_num = roce_bth_qp_num(rx->datagram.bytes);
	const enum roce_udp_verdict verdict =
		roce_udp_rebuild(&rx->datagram, length, &rx->last_id, station->host->icrc, frame);

	length += rx->datagram.prefix.bth_offset;
	station->counters->rx_solved_ids += verdict == ROCE_UDP_SOLVED;
	if (unlikely(qp_num == ROCE_GSI_QP_NUM ||
		     !roce_host_owns(station->host, roce_block_of_qp(qp_num))) &&
	    !is_multicast(&rx->datagram) && pass_on(rx, frame, length))
		return shm_of(rx)->outlets.crowded == NULL;
	burst->frames[burst->count++] = roce_frames_claim_next(station, length);
	/* Whether a wrong ICRC matters is for its QP to say. */
	burst->is_intact = verdict != ROCE_UDP_BAD_ICRC;
	return burst->is_intact;
}

static int
take_burst(struct roce_socket_rx *rx)
{
	struct roce_datagram *datagram = &rx->datagram;
	struct roce_station *station = rx->station;
	const uint16_t room = roce_frames_room(station, ROCE_BURST);
	bool goes_on = true;
	struct burst burst;
	int count = 0;

	burst.count = 0;
	burst.is_intact = true;
	while (count < room && goes_on && roce_socket_rx_has_more(rx)) {
		uint32_t length;

		if (datagram->length == 0 && !open_next(rx))
			continue;
		length = RTE_MIN(datagram->length, datagram->segment);
		if (likely(roce_packet_length_ok(length)))
			goes_on = take_packet(rx, length, &burst);
		else if (length < ROCE_BTH_SIZE + ROCE_ICRC_SIZE)
			station->counters->drop_truncated++;
		else
			station->counters->drop_bad_header++;
		datagram->bytes += length;
		datagram->length -= length;
		count++;
	}
	hand_over(station, &burst);
	return count;
}

int
roce_socket_rx_poll(struct roce_socket_rx *rx)
{
	int count = 0;

	if (rx->is_quiet && !roce_notice_is_due(&rx->socket))
		return 0;
	rx->is_quiet = false;
	if (!roce_socket_rx_has_more(rx))
		read_socket(rx);
	for (int left = BURSTS_AT_ONCE; left != 0 && roce_socket_rx_has_more(rx); left--) {
		if (roce_inbox_holds_up(rx->station) || roce_outlets_hold_up(shm_of(rx)))
			break;
		count += take_burst(rx);
	}
	return count;
}
