/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Reads the porter's socket, which gets connection requests and whatever has no socket of its
 * own, and sends each packet on to its owner. No station has to be polled for that.
 */

#include "link/socket/group.h"
#include "wire/cm_message.h"

#define DATAGRAMS_AT_ONCE 32

/* A request names both ends in its body too. The ICRC covers the headers, so NAT breaks it. */
static bool
was_translated(const struct roce_cm_message *request, const struct roce_flow *flow)
{
	return request->ip.known_version && (!roce_addr_equal(&request->ip.source, &flow->source) ||
					     !roce_addr_equal(&request->ip.dest, &flow->dest));
}

/* A request, and where it came from. */
struct request {
	struct roce_cm_message message;
	const struct roce_flow *flow;
};

static struct roce_flow
way_back(const struct roce_flow *flow)
{
	return (struct roce_flow){
		.source = flow->dest,
		.dest = flow->source,
		.udp_source_port = ROCE_UDP_PORT,
		.hop_limit = ROCE_DEFAULT_HOP_LIMIT,
	};
}

static void
answer(struct roce_group *group, const struct roce_flow *came, uint16_t udp_port,
       struct iovec piece)
{
	const struct roce_flow flow = way_back(came);
	struct roce_udp_control control;
	union roce_endpoint dest;
	struct msghdr message = {&dest, sizeof(dest), &piece, 1, &control};

	roce_udp_address(&message, &flow,
			 __atomic_load_n(&group->interface->index, __ATOMIC_RELAXED));
	dest.ipv4.sin_port = htons(udp_port);
	sendmsg(group->front.fd, &message, 0);
}

static void
refuse(struct roce_group *group, const struct request *request, struct roce_cm_message refusal,
       uint16_t udp_port)
{
	const struct roce_flow flow = way_back(request->flow);
	uint8_t mad[ROCE_MAD_SIZE], frame[ROCE_MAX_FRAME];
	struct iovec piece;
	struct roce_prefix prefix;
	struct roce_packet packet;

	refusal.transaction_id = request->message.transaction_id;
	refusal.receiver_id = request->message.sender_id;
	refusal.service_id = request->message.service_id;
	packet = roce_cm_packet(&refusal, mad);
	roce_prefix_init(&prefix, &flow);
	piece.iov_len = roce_frame_start(&prefix, &packet, frame) - prefix.bth_offset;
	piece.iov_base = frame + prefix.bth_offset;
	roce_frame_seal(&prefix, &packet, group->member->host->icrc, frame);
	answer(group, request->flow, udp_port, piece);
}

static void
take_request(struct roce_group *group, struct roce_owner port, const struct request *request,
	     enum roce_udp_verdict verdict, const uint8_t *frame, uint32_t length)
{
	static const struct roce_cm_message translated = {.type = ROCE_CM_REJ,
							  .reason = ROCE_CM_REJ_INVALID_GID};
	static const struct roce_cm_message closed[] = {
		[ROCE_OWNER_RC_PORT] = {.type = ROCE_CM_REJ,
					.reason = ROCE_CM_REJ_INVALID_SERVICE_ID},
		[ROCE_OWNER_UD_PORT] = {.type = ROCE_CM_SIDR_REP,
					.reason = ROCE_CM_SIDR_UNSUPPORTED},
	};
	struct roce_host *host = group->member->host;
	int ret;

	rte_spinlock_lock(&host->lock);
	port.interface =
		roce_addresses_interface_of(&host->settings.addresses, &request->flow->dest);
	rte_spinlock_unlock(&host->lock);
	/* Only an answer to the port that the request came from passes a translator. */
	if (verdict == ROCE_UDP_BAD_ICRC && was_translated(&request->message, request->flow)) {
		ROCE_HOST_COUNT(host, drop_translated);
		refuse(group, request, translated, request->flow->udp_source_port);
		return;
	}
	if (verdict == ROCE_UDP_BAD_ICRC) {
		ROCE_HOST_COUNT(host, drop_bad_icrc);
		return;
	}
	ret = roce_member_post(port, ROCE_LINK_NETWORK, frame, length);
	if (ret == -ECONNREFUSED) {
		ROCE_HOST_COUNT(host, cm_refusals);
		refuse(group, request, closed[port.kind], ROCE_UDP_PORT);
	} else if (ret != 0) {
		ROCE_HOST_COUNT(host, drop_cm_backlog);
	}
}

/*
 * What has no owner is counted, or answered, by one of our stations. Returns whether it was for a
 * block that no process has.
 */
static bool
send_on(struct roce_group *group, struct roce_owner owner, const uint8_t *frame, uint32_t length)
{
	struct roce_member *member = group->member;
	const bool is_for_another =
		owner.kind == ROCE_OWNER_BLOCK && member->block_owners[owner.number] == 0;
	int ret = -ECONNREFUSED;

	if (owner.kind == ROCE_OWNER_ANY_LISTENER)
		ret = roce_group_broadcast(group, frame, length);
	else if (is_for_another)
		ret = roce_member_post(owner, ROCE_LINK_NETWORK, frame, length);
	if (ret == -EAGAIN)
		ROCE_HOST_COUNT(member->host, drop_worker_full);
	else if (ret != 0)
		roce_member_take(member, owner, frame, length);
	return is_for_another && ret == -ECONNREFUSED;
}

/* The kernel would say "port unreachable" if we did not have the port. The BTH says it for us. */
static void
bounce(struct roce_group *group, const struct roce_datagram *datagram)
{
	uint8_t bth[ROCE_BTH_SIZE];

	memcpy(bth, datagram->bytes, sizeof(bth));
	if ((bth[0] & ROCE_SERVICE_MASK) == ROCE_RC)
		answer(group, &datagram->flow, datagram->flow.udp_source_port,
		       (struct iovec){bth, sizeof(bth)});
}

static void
take_packet(struct roce_group *group, struct roce_datagram *datagram)
{
	struct roce_host *host = group->member->host;
	const uint32_t length = datagram->prefix.bth_offset + datagram->length;
	struct request request = {.flow = &datagram->flow};
	const struct roce_owner owner =
		roce_owner_of(datagram->bytes, datagram->length, &request.message);
	uint8_t frame[ROCE_MAX_FRAME];
	const enum roce_udp_verdict verdict =
		roce_udp_rebuild(datagram, datagram->length, &group->last_id, host->icrc, frame);

	if (verdict == ROCE_UDP_SOLVED)
		ROCE_HOST_COUNT(host, rx_solved_ids);
	if (roce_bth_qp_num(datagram->bytes) != ROCE_GSI_QP_NUM)
		roce_group_doubt(group);
	if (owner.kind == ROCE_OWNER_RC_PORT || owner.kind == ROCE_OWNER_UD_PORT)
		take_request(group, owner, &request, verdict, frame, length);
	else if (send_on(group, owner, frame, length) && verdict != ROCE_UDP_BAD_ICRC)
		bounce(group, datagram);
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
		take_packet(group, &datagram);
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
