/* SPDX-License-Identifier: BSD-3-Clause */

/* Turns errors, ICMP messages and refusals into word about the connection that they concern. */

#include <sys/ioctl.h>
#include <time.h>

#include <linux/errqueue.h>
#include <linux/sockios.h>

#include "link/socket/sender.h"
#include "wire/cm_message.h"

#define MESSAGES_AT_ONCE 32
#define ERROR_LIFE_NS UINT64_C(5000000000)
#define CLOG_NS UINT64_C(10000000)
#define QUEUE_CLOG_NS UINT64_C(200000000) /* A train leaves as one: 64 KiB at 3 Mb/s. */
#define CM_PACKET_SIZE (ROCE_MAD_OFFSET + ROCE_MAD_SIZE + ROCE_ICRC_SIZE)

int
roce_sender_open(struct roce_sender *sender, struct roce_porter *porter,
		 struct roce_station *station, bool is_ipv6)
{
	sender->is_ipv6 = is_ipv6;
	return roce_notice_open(&sender->socket, porter, station,
				roce_udp_open_sender(is_ipv6, &sender->port, &sender->segments));
}

/*
 * Packets that wait for a silent neighbour count against their socket, for seconds. So a full
 * socket from which nothing leaves is left to them.
 *
 * ENOBUFS is from the interface's queue. Unless packets of ours are in that, it may as well be a
 * filter's verdict or a train longer than the queue, which no wait would change.
 */
bool
roce_sender_awaits_room(struct roce_sender *sender, int error)
{
	struct roce_notice *socket = &sender->socket;
	const uint64_t now_ns = socket->station->now_ns;
	int held_bytes = 0, fd;

	ioctl(socket->errand.fd, SIOCOUTQ, &held_bytes);
	if (error == ENOBUFS && held_bytes == 0)
		return false;
	if (held_bytes != sender->held_bytes || sender->held_since_ns == 0) {
		sender->held_bytes = held_bytes;
		sender->held_since_ns = now_ns;
	}
	if (now_ns - sender->held_since_ns < (error == ENOBUFS ? QUEUE_CLOG_NS : CLOG_NS))
		return true;
	sender->held_since_ns = 0;
	fd = roce_udp_open_successor(socket->errand.fd, sender->is_ipv6, sender->port);
	if (fd >= 0)
		roce_notice_replace(socket, fd);
	return true;
}

/* Whoever did not see the packet cannot name its connection ID, and hardly its QP. */
static void
take_refusal(struct roce_sender *sender, const union roce_endpoint *dest, const uint8_t *bth,
	     uint32_t length, struct roce_refusal refusal)
{
	struct roce_station *station = sender->socket.station;
	struct roce_cm_message message;
	uint16_t port;

	roce_endpoint_read(dest, &refusal.peer, &port);
	sender->error = -refusal.status;
	sender->error_at_ns = station->now_ns;
	sender->error_peer = refusal.peer;
	if (length < ROCE_BTH_PSN_OFFSET)
		return;
	refusal.qp_num = roce_bth_qp_num(bth);
	if (refusal.qp_num == ROCE_GSI_QP_NUM) {
		if (length < CM_PACKET_SIZE ||
		    roce_cm_message_parse(bth + ROCE_MAD_OFFSET, ROCE_MAD_SIZE, &message) !=
			    ROCE_CM_MESSAGE_OK)
			return;
		refusal.id = message.sender_id;
	}
	station->host->hooks->refused(station, &refusal);
}

void
roce_sender_take_error(struct roce_sender *sender, const union roce_endpoint *dest,
		       const uint8_t *bth, uint32_t length, int error)
{
	take_refusal(sender, dest, bth, length,
		     (struct roce_refusal){.status = -error, .is_from_kernel = true});
}

static int
error_in(struct msghdr *message)
{
	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header != NULL;
	     header = CMSG_NXTHDR(message, header)) {
		struct sock_extended_err details;

		if (header->cmsg_type != (header->cmsg_level == SOL_IP ? IP_RECVERR : IPV6_RECVERR))
			continue;
		memcpy(&details, CMSG_DATA(header), sizeof(details));
		return (int)details.ee_errno;
	}
	return EIO;
}

/* Only a front answers to this port: of a process that has gone, or of translated headers. */
static void
take_answer(struct roce_sender *sender, const union roce_endpoint *source, const uint8_t *bth,
	    uint32_t length)
{
	struct roce_station *station = sender->socket.station;
	struct roce_refusal refusal = {.status = -EPROTO, .reason = ROCE_CM_REJ_INVALID_GID};
	struct roce_cm_message message;
	uint16_t port;

	roce_endpoint_read(source, &refusal.peer, &port);
	if (port == ROCE_UDP_PORT && length == ROCE_BTH_SIZE) {
		take_refusal(sender, source, bth, length,
			     (struct roce_refusal){.status = -ECONNREFUSED});
		return;
	}
	if (port != ROCE_UDP_PORT || length != CM_PACKET_SIZE ||
	    roce_cm_message_parse(bth + ROCE_MAD_OFFSET, ROCE_MAD_SIZE, &message) !=
		    ROCE_CM_MESSAGE_OK ||
	    message.type != ROCE_CM_REJ || message.reason != refusal.reason) {
		station->counters->drop_not_roce++;
		return;
	}
	station->counters->drop_translated++;
	refusal.qp_num = ROCE_GSI_QP_NUM;
	refusal.id = message.receiver_id;
	station->host->hooks->refused(station, &refusal);
}

static bool
read_one(struct roce_sender *sender, int flags)
{
	uint8_t bytes[CM_PACKET_SIZE + 1];
	struct roce_udp_control control;
	union roce_endpoint peer = {0};
	struct iovec piece = {bytes, sizeof(bytes)};
	struct msghdr message = {&peer, sizeof(peer), &piece, 1, &control, sizeof(control)};
	const ssize_t length = recvmsg(sender->socket.errand.fd, &message, flags);

	if (length < 0)
		return false;
	if (flags == MSG_ERRQUEUE)
		roce_sender_take_error(sender, &peer, bytes, (uint32_t)length, error_in(&message));
	else
		take_answer(sender, &peer, bytes, (uint32_t)length);
	return true;
}

int
roce_sender_listen(struct roce_sender *sender)
{
	int count = 0;

	while (read_one(sender, MSG_ERRQUEUE) || read_one(sender, 0)) {
		if (++count == MESSAGES_AT_ONCE)
			return count;
	}
	roce_notice_renew(&sender->socket);
	return count;
}

unsigned int
roce_sender_faults(const struct roce_sender *sender, const struct roce_route *route)
{
	struct rte_rdma_addr dest;

	roce_prefix_dest(&route->prefix, &dest);
	if (sender->error == 0 || sender->error == EMSGSIZE ||
	    sender->socket.station->now_ns - sender->error_at_ns > ERROR_LIFE_NS ||
	    !roce_addr_equal(&dest, &sender->error_peer))
		return 0;
	return sender->error == ECONNREFUSED ? ROCE_FAULT_REFUSED : ROCE_FAULT_NEXT_HOP_SILENT;
}
