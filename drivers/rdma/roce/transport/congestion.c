/* SPDX-License-Identifier: BSD-3-Clause */

/* A QP's part in congestion control (Annex A17.9): marks, notifications, and output at a rate. */

#include "transport/roles.h"
#include "wire/frame.h"

/* Rates count untagged IPv4 frames, with no FCS. */
#define FRAME_OVERHEAD (ROCE_ETHERNET_SIZE + ROCE_IPV4_SIZE + ROCE_UDP_SIZE + ROCE_ICRC_SIZE)
#define CNP_RESERVED_SIZE 16U
#define LONG_RTT_NS 1000000U

/* DCQCN recovers within a millisecond, so on a longer path only the window can heed a mark. */
static void
tell_path(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->stake.in_flight != 0 && roce_path_least_rtt_ns(qp->stake.path) >= LONG_RTT_NS)
		roce_path_note_loss(qp->stake.path, ROCE_LOSS_MARK, 0, now_ns);
}

bool
roce_qp_take_mark(struct roce_qp *qp, struct roce_packet *cnp, uint64_t now_ns)
{
	static const uint8_t reserved[CNP_RESERVED_SIZE];
	const struct roce_dcqcn *dcqcn = qp->env->dcqcn;
	const uint32_t now_us = (uint32_t)(now_ns / ROCE_NS_PER_US);

	if (dcqcn->enabled == 0 || qp->service == ROCE_UD ||
	    now_us - qp->responder.notified_at_us < dcqcn->cnp_gap_us)
		return false;
	qp->responder.notified_at_us = now_us;
	ROCE_COUNT(qp, tx_cnps, 1);
	if (qp->requester.fetches != 0)
		tell_path(qp, now_ns);
	*cnp = (struct roce_packet){
		.payload = reserved,
		.length = sizeof(reserved),
		.dest_qp_num = qp->dest_qp_num,
		.opcode = ROCE_CNP,
	};
	return true;
}

void
roce_qp_take_cnp(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_env *env = qp->env;

	ROCE_COUNT(qp, rx_cnps, 1);
	/* A UD QP has many peers and one rate, so any host could slow down all the others. */
	if (env->dcqcn->enabled == 0 || qp->service == ROCE_UD)
		return;
	ROCE_COUNT(qp, rate_cuts, roce_pacer_cut(&qp->pacer, env->dcqcn, now_ns));
	tell_path(qp, now_ns);
}

/* ACKs and NAKs are not held, unless they have to follow a response that is. */
static uint16_t
hold(struct roce_qp *qp, struct roce_packet *packets)
{
	uint16_t count = qp->responder.nb_responses == 0 ? roce_response_output(qp, packets, 1) : 0;

	qp->requester.window_pending = false;
	roce_stake_leave_queue(&qp->stake);
	qp->is_held = roce_qp_has_output(qp);
	return count;
}

uint16_t
roce_paced_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint64_t now_ns)
{
	const uint32_t allowance = roce_pacer_allowance(&qp->pacer, qp->env->dcqcn, now_ns);
	const uint32_t longest = qp->service == ROCE_UD ? ROCE_MAX_MTU : roce_qp_mtu(qp);
	/* With room for one packet, responses would always take it from requests. */
	const uint32_t fewest =
		roce_requester_has_output(qp) && qp->responder.nb_responses != 0 ? 2 : 1;
	uint32_t nb_bytes = 0;
	uint16_t count;

	if (allowance == 0)
		return hold(qp, packets);
	qp->is_held = false;
	room = (uint16_t)RTE_MIN((uint32_t)room, allowance / longest + fewest);
	count = roce_unpaced_output(qp, packets, room, now_ns);
	for (uint16_t i = 0; i < count; i++) {
		if (packets[i].opcode != ROCE_ACKNOWLEDGE && packets[i].opcode != ROCE_REPORT)
			nb_bytes += FRAME_OVERHEAD + roce_opcodes[packets[i].opcode].header_length +
				    roce_padded(packets[i].length);
	}
	roce_pacer_charge(&qp->pacer, qp->env->dcqcn, nb_bytes);
	return count;
}
