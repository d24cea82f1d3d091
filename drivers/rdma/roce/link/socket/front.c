/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Reads the porter's socket, which gets connection management and whatever has no socket of its
 * own, and sends each packet on to its owner. No station has to be polled for that.
 */

#include "link/socket/group.h"
#include "wire/cm_message.h"

#define DATAGRAMS_AT_ONCE 32

static bool
has_address(struct roce_host *host, const struct rte_rdma_addr *addr)
{
	bool found;

	rte_spinlock_lock(&host->lock);
	found = roce_addresses_find(&host->settings.addresses, addr) >= 0;
	rte_spinlock_unlock(&host->lock);
	return found;
}

/* A request names both ends in its body too. The ICRC covers the headers, so NAT breaks it. */
static bool
was_translated(const struct roce_cm_message *request, const struct roce_flow *flow)
{
	return request->ip.known_version && (!roce_addr_equal(&request->ip.source, &flow->source) ||
					     !roce_addr_equal(&request->ip.dest, &flow->dest));
}

/* The answer goes to the port that the request came from, as only that passes the translator. */
static void
refuse_translated(struct roce_group *group, const struct roce_cm_message *request,
		  const struct roce_flow *came, const struct msghdr *message)
{
	const struct roce_flow flow = {.source = came->dest, .dest = came->source};
	const struct roce_cm_message refusal = {
		.type = ROCE_CM_REJ,
		.transaction_id = request->transaction_id,
		.receiver_id = request->sender_id,
		.subject = ROCE_CM_ABOUT_REQ,
		.reason = ROCE_CM_REJ_INVALID_GID,
	};
	uint8_t mad[ROCE_MAD_SIZE], frame[ROCE_MAX_FRAME];
	const struct roce_packet packet = roce_cm_packet(&refusal, mad);
	struct roce_prefix prefix;
	uint32_t length;

	roce_prefix_init(&prefix, &flow);
	length = roce_frame_start(&prefix, &packet, frame);
	roce_frame_seal(&prefix, &packet, group->member->host->icrc, frame);
	sendto(group->front.fd, frame + prefix.bth_offset, length - prefix.bth_offset, 0,
	       message->msg_name, message->msg_namelen);
}

static void
send_on(struct roce_group *group, struct roce_owner owner, const uint8_t *frame, uint32_t length)
{
	struct roce_member *member = group->member;
	const bool is_ours =
		owner.kind == ROCE_OWNER_NONE ||
		(owner.kind == ROCE_OWNER_BLOCK && member->block_owners[owner.number] != 0);
	int ret = -ECONNREFUSED;

	if (owner.kind == ROCE_OWNER_ANY_LISTENER)
		ret = roce_letter_send(group->to_steward.fd, frame, length, -1);
	else if (!is_ours)
		ret = roce_member_post(owner, ROCE_LINK_NETWORK, frame, length);
	/* What has no owner is counted, or refused, by one of our stations. */
	if (ret == -EAGAIN)
		ROCE_HOST_COUNT(member->host, drop_worker_full);
	else if (ret != 0)
		roce_member_take(member, owner, frame, length);
}

static void
take_packet(struct roce_group *group, struct roce_datagram *datagram, const struct msghdr *message)
{
	struct roce_host *host = group->member->host;
	const uint32_t length = datagram->length;
	uint8_t frame[ROCE_MAX_FRAME];
	struct roce_cm_message request;
	const struct roce_owner owner = roce_owner_of(datagram->bytes, length, &request);
	const bool is_request =
		owner.kind == ROCE_OWNER_RC_PORT || owner.kind == ROCE_OWNER_UD_PORT;
	const enum roce_udp_verdict verdict =
		roce_udp_rebuild(datagram, length, &group->last_id, host->icrc, frame);

	if (verdict == ROCE_UDP_SOLVED)
		ROCE_HOST_COUNT(host, rx_solved_ids);
	if (verdict == ROCE_UDP_BAD_ICRC && is_request &&
	    was_translated(&request, &datagram->flow) && has_address(host, &datagram->flow.dest)) {
		ROCE_HOST_COUNT(host, drop_translated);
		refuse_translated(group, &request, &datagram->flow, message);
		return;
	}
	if (roce_bth_qp_num(datagram->bytes) != ROCE_GSI_QP_NUM)
		roce_group_doubt(group);
	send_on(group, owner, frame, datagram->prefix.bth_offset + length);
}

static bool
read_one(struct roce_group *group)
{
	struct roce_host *host = group->member->host;
	uint8_t bytes[ROCE_MAX_PACKET + 1];
	struct roce_udp_control control;
	union roce_endpoint source;
	struct iovec piece = {bytes, sizeof(bytes)};
	struct msghdr message = {&source, sizeof(source), &piece, 1, &control, sizeof(control)};
	const ssize_t length = recvmsg(group->front.fd, &message, 0);
	struct roce_datagram datagram;

	if (length < 0)
		return false;
	roce_udp_describe(&message, (uint32_t)length, &datagram);
	if (datagram.nb_dropped != 0) {
		__atomic_fetch_add(&host->own_counters.drop_socket_full,
				   datagram.nb_dropped - group->nb_dropped, __ATOMIC_RELAXED);
		group->nb_dropped = datagram.nb_dropped;
	}
	if (roce_packet_length_ok(datagram.length))
		take_packet(group, &datagram, &message);
	else if (length >= ROCE_BTH_SIZE + ROCE_ICRC_SIZE)
		ROCE_HOST_COUNT(host, drop_bad_header);
	else if (!roce_group_take_probe(group, ROCE_FRONT, &datagram))
		ROCE_HOST_COUNT(host, drop_truncated);
	return true;
}

void
roce_front_read(struct roce_errand *front)
{
	for (int left = DATAGRAMS_AT_ONCE;
	     left != 0 && read_one(container_of(front, struct roce_group, front));)
		left--;
}
