/* SPDX-License-Identifier: BSD-3-Clause */

/* Seals packets for the headers that the kernel will give them, and sends them in batches. */

#include <stdlib.h>

#include "link/frames.h"
#include "link/socket/tx.h"
#include "wire/ip_id.h"

#define BUFFER_SIZE (256U << 10)
#define RESERVE 16U /* Packets that only urgent ones may use. */
/* The kernel's limits for one message. */
#define MAX_SEGMENTS 64U
#define MAX_MESSAGE (UINT16_MAX - ROCE_IPV6_SIZE - ROCE_UDP_SIZE)

/* Packets of one size, but for a shorter last one, that go to one process. */
struct train {
	struct roce_prefix prefix; /* With the socket's own port. */
	uint16_t block;
	uint16_t size;
	uint16_t count;
	struct iovec piece;
	union roce_endpoint dest;
	struct roce_udp_control control;
};

struct roce_tx_buffers {
	struct mmsghdr messages[ROCE_TX_MESSAGES];
	struct train trains[ROCE_TX_MESSAGES];
	uint8_t bytes[ROCE_PREFIX_SIZE + BUFFER_SIZE + ROCE_PREFIX_SIZE];
};

int
roce_socket_tx_open(struct roce_socket_tx *tx, struct roce_station *station,
		    struct roce_porter *porter, const struct roce_interface *interface)
{
	int ret;

	*tx = (struct roce_socket_tx){station, interface,
				      .buffers = calloc(1, sizeof(*tx->buffers))};
	if (tx->buffers == NULL)
		return -ENOMEM;
	ret = roce_sender_open(&tx->senders[0], porter, station, false);
	if (ret == 0)
		ret = roce_sender_open(&tx->senders[1], porter, station, true);
	return ret == -EAFNOSUPPORT ? 0 : ret;
}

void
roce_socket_tx_close(struct roce_socket_tx *tx)
{
	for (uint16_t i = tx->nb_sent; i < tx->nb_messages; i++)
		tx->station->counters->drop_tx_full += tx->buffers->trains[i].count;
	for (size_t i = 0; i < RTE_DIM(tx->senders); i++)
		roce_notice_close(&tx->senders[i].socket);
	free(tx->buffers);
}

/* How many more packets of its size it takes. */
static uint32_t
room_in(const struct train *train)
{
	return RTE_MIN(MAX_SEGMENTS, MAX_MESSAGE / train->size) - train->count;
}

uint16_t
roce_socket_tx_room(const struct roce_socket_tx *tx, bool is_urgent)
{
	uint32_t room = RTE_MIN((BUFFER_SIZE - tx->length) / ROCE_MAX_PACKET,
				ROCE_TX_MESSAGES - tx->nb_messages);

	if (!is_urgent)
		room -= RTE_MIN(room, RESERVE);
	/* The kernel's work is by the train, so a poll that fills one leaves no stub behind it. */
	if (!is_urgent && tx->nb_messages != 0 &&
	    tx->buffers->trains[tx->nb_messages - 1].count >= ROCE_BURST)
		room = RTE_MIN(room, room_in(&tx->buffers->trains[tx->nb_messages - 1]));
	return (uint16_t)RTE_MIN(room, ROCE_BURST);
}

static bool
takes(const struct roce_socket_tx *tx, const struct train *train, uint32_t size)
{
	return size <= train->size && train->piece.iov_len == (size_t)train->count * train->size &&
	       train->count < MAX_SEGMENTS && train->piece.iov_len + train->size <= MAX_MESSAGE &&
	       tx->senders[train->prefix.is_ipv6].segments;
}

/* The last train, if it goes the route's way and the kernel has not been offered it yet. */
static struct train *
train_along(const struct roce_socket_tx *tx, const struct roce_route *route)
{
	struct train *train;

	if (tx->nb_messages == 0)
		return NULL;
	train = &tx->buffers->trains[tx->nb_messages - 1];
	if (tx->buffers->messages[tx->nb_messages - 1].msg_hdr.msg_iov != NULL ||
	    train->block != route->block ||
	    !roce_prefix_has_ip(&route->prefix, train->prefix.bytes + train->prefix.ip_offset))
		return NULL;
	return train;
}

static struct train *
start_train(struct roce_socket_tx *tx, const struct roce_route *route, uint32_t size)
{
	struct train *train = &tx->buffers->trains[tx->nb_messages];

	tx->buffers->messages[tx->nb_messages++].msg_hdr.msg_iov = NULL;
	train->prefix = route->prefix;
	roce_prefix_set_source_port(&train->prefix, tx->senders[route->prefix.is_ipv6].port);
	train->block = route->block;
	train->size = (uint16_t)size;
	train->count = 0;
	train->piece = (struct iovec){tx->buffers->bytes + ROCE_PREFIX_SIZE + tx->length};
	return train;
}

/* The ICRC needs the headers in front of the packet, so they borrow the last one's tail. */
static __rte_always_inline uint32_t
append(struct roce_socket_tx *tx, struct train *train, const struct roce_packet *packet)
{
	uint8_t *bth = tx->buffers->bytes + ROCE_PREFIX_SIZE + tx->length;
	const struct roce_prefix *prefix = &train->prefix;
	uint8_t *frame = bth - prefix->bth_offset;
	uint8_t borrowed[ROCE_PREFIX_SIZE];
	uint32_t length;

	memcpy(borrowed, bth - sizeof(borrowed), sizeof(borrowed));
	length = roce_frame_start(prefix, packet, frame);
	roce_frame_set_id(prefix, train->count++, frame);
	roce_frame_seal(prefix, packet, tx->station->host->icrc, frame);
	if (unlikely(roce_is_capturing(tx->station->host)))
		roce_frames_capture_bytes(tx->station, frame, length);
	memcpy(bth - sizeof(borrowed), borrowed, sizeof(borrowed));
	train->piece.iov_len += length - prefix->bth_offset;
	tx->length += length - prefix->bth_offset;
	return length;
}

void
roce_socket_tx_send(struct roce_socket_tx *tx, const struct roce_route *route,
		    const struct roce_packet *packets, uint16_t count)
{
	struct roce_counters *counters = tx->station->counters;
	struct train *train = train_along(tx, route);
	/* A veth hands a train whole to a member on Ethernet, and no resend would show that. */
	const bool go_apart =
		roce_route_is_multicast(route) ||
		(count > 1 && roce_black_holes_see(&tx->black_holes, packets, tx->station->now_ns));

	for (const struct roce_packet *packet = packets; packet < packets + count; packet++) {
		const uint32_t size = roce_opcodes[packet->opcode].header_length +
				      roce_padded(packet->length) + ROCE_ICRC_SIZE;

		if (train == NULL || go_apart || !takes(tx, train, size))
			train = start_train(tx, route, size);
		counters->tx_bytes += append(tx, train, packet);
	}
	counters->tx_packets += count;
}

static void
address(struct roce_socket_tx *tx, struct train *train, struct msghdr *message)
{
	struct roce_flow flow;

	*message = (struct msghdr){
		.msg_name = &train->dest,
		.msg_iov = &train->piece,
		.msg_iovlen = 1,
		.msg_control = &train->control,
	};
	roce_flow_read(train->prefix.bytes + train->prefix.ip_offset, &flow);
	roce_udp_address(message, &flow, __atomic_load_n(&tx->interface->index, __ATOMIC_RELAXED));
	if (train->count > 1)
		roce_udp_segment(message, train->size);
}

/* A packet that goes alone gets the ID 0. Returns how many left. */
static uint16_t
send_apart(struct roce_socket_tx *tx, struct roce_sender *sender, const struct train *train)
{
	struct train one = *train;
	struct msghdr message;
	uint16_t nb_sent = 0;

	one.count = 1;
	address(tx, &one, &message);
	for (size_t at = 0; at < train->piece.iov_len; at += train->size) {
		const uint32_t size = RTE_MIN(train->size, (uint32_t)(train->piece.iov_len - at));
		uint8_t *bth = RTE_PTR_ADD(train->piece.iov_base, at);
		uint8_t *icrc = bth + size - ROCE_ICRC_SIZE;
		const uint32_t effect = roce_ip_id_effect(nb_sent, ROCE_IPV4_SIZE + ROCE_UDP_SIZE +
									   size - ROCE_ICRC_SIZE);

		if (!train->prefix.is_ipv6)
			roce_icrc_store(icrc, roce_icrc_load(icrc) ^ effect);
		one.piece = (struct iovec){bth, size};
		if (sendmsg(sender->socket.errand.fd, &message, 0) < 0)
			break;
		nb_sent++;
	}
	return nb_sent;
}

static void
give_up(struct roce_socket_tx *tx, struct roce_sender *sender, const struct train *train, int error)
{
	struct roce_counters *counters = tx->station->counters;
	uint16_t nb_lost = train->count;

	/* It is the way there that will not cut it up, if the packets pass one by one. */
	if (train->count > 1 && (error == EIO || error == EINVAL)) {
		nb_lost -= send_apart(tx, sender, train);
		sender->segments &= nb_lost == train->count;
	}
	if (error == ENOBUFS) {
		counters->drop_tx_full += nb_lost;
	} else if (nb_lost != 0) {
		counters->drop_tx_refused += nb_lost;
		roce_sender_take_error(sender, &train->dest, train->piece.iov_base, train->size,
				       error);
	}
}

static bool
has_to_wait(struct roce_sender *sender, int error)
{
	return (error == EAGAIN || error == ENOBUFS) && roce_sender_awaits_room(sender, error);
}

/* Returns false if the socket or the interface's queue is full. */
static bool
send_some(struct roce_socket_tx *tx)
{
	struct mmsghdr *messages = &tx->buffers->messages[tx->nb_sent];
	const struct train *trains = &tx->buffers->trains[tx->nb_sent];
	struct roce_sender *sender = &tx->senders[trains->prefix.is_ipv6];
	const int fd = sender->socket.errand.fd;
	unsigned int count = 1;
	int nb_sent, error = 0;

	while (tx->nb_sent + count < tx->nb_messages &&
	       trains[count].prefix.is_ipv6 == trains->prefix.is_ipv6)
		count++;
	nb_sent = sendmmsg(fd, messages, count, 0);
	if (nb_sent < 0) {
		if (has_to_wait(sender, errno))
			return false;
		/*
		 * Word about an earlier packet fails the next send, whoever that is for. Or the
		 * queue has emptied since it refused this one.
		 */
		nb_sent = sendmmsg(fd, messages, count, 0);
		error = errno;
	}
	if (nb_sent < 0 && has_to_wait(sender, error))
		return false;
	sender->held_since_ns = 0;
	if (nb_sent < 0)
		give_up(tx, sender, trains, error);
	tx->nb_sent += RTE_MAX(nb_sent, 1);
	return true;
}

int
roce_socket_tx_flush(struct roce_socket_tx *tx)
{
	const uint16_t first = tx->nb_sent;
	int count;

	if (tx->nb_messages == 0)
		return 0;
	for (uint16_t i = first; i < tx->nb_messages; i++) {
		if (tx->buffers->messages[i].msg_hdr.msg_iov == NULL)
			address(tx, &tx->buffers->trains[i], &tx->buffers->messages[i].msg_hdr);
	}
	while (tx->nb_sent < tx->nb_messages && send_some(tx))
		continue;
	count = tx->nb_sent - first;
	if (count != 0)
		tx->blocked_at_ns = 0;
	else if (tx->blocked_at_ns == 0)
		tx->blocked_at_ns = tx->station->now_ns;
	if (tx->nb_sent == tx->nb_messages) {
		tx->nb_sent = 0;
		tx->nb_messages = 0;
		tx->length = 0;
	}
	return count;
}
