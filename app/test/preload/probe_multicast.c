/* SPDX-License-Identifier: BSD-3-Clause */

/* Joins and leaves, among IDs of one process. The device needs a network. */

#include "probe.h"

#define NB_RECEIVES 4
#define GRH_SIZE sizeof(struct ibv_grh)

struct member {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	uint8_t slots[NB_RECEIVES][GRH_SIZE + 1];
};

static struct rdma_event_channel *channel;
static struct sockaddr *group;

static void
open_member(struct member *member, uint32_t create_flags)
{
	struct ibv_qp_init_attr_ex attr = {
		.cap = {1, NB_RECEIVES, 1, 1, 1},
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_CREATE_FLAGS,
		.create_flags = create_flags,
	};

	CHECK(rdma_create_id(channel, &member->id, NULL, RDMA_PS_UDP) == 0);
	CHECK(rdma_join_multicast(member->id, group, NULL) != 0 && errno == EINVAL);
	CHECK(rdma_resolve_addr(member->id, NULL, group, 1000) == 0);
	expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(rdma_create_qp_ex(member->id, &attr) == 0);
	member->mr = rdma_reg_msgs(member->id, member->slots, sizeof(member->slots));
	CHECK(member->mr != NULL);
	for (int i = 0; i < NB_RECEIVES; i++)
		CHECK(rdma_post_recv(member->id, member->slots[i], member->slots[i],
				     sizeof(member->slots[i]), member->mr) == 0);
}

static void
join(struct member *member, uint32_t flags)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, flags, group};
	struct rdma_cm_event *event;

	CHECK(rdma_join_multicast_ex(member->id, &attr, member) == 0);
	CHECK(rdma_get_cm_event(channel, &event) == 0);
	CHECK(event->event == RDMA_CM_EVENT_MULTICAST_JOIN && event->id == member->id);
	CHECK(event->param.ud.private_data == member && event->param.ud.qp_num == 0xffffff &&
	      event->param.ud.qkey == RDMA_UDP_QKEY);
	CHECK((member->ah = ibv_create_ah(member->id->pd, &event->param.ud.ah_attr)) != NULL);
	CHECK(rdma_ack_cm_event(event) == 0);
}

static void
say(struct member *member, uint8_t letter)
{
	struct ibv_wc wc;

	CHECK(rdma_post_ud_send(member->id, NULL, &letter, 1, NULL,
				IBV_SEND_INLINE | IBV_SEND_SIGNALED, member->ah, 0xffffff) == 0);
	CHECK(rdma_get_send_comp(member->id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
}

static uint8_t
hear(struct member *member)
{
	struct ibv_wc wc;

	CHECK(rdma_get_recv_comp(member->id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	return ((const uint8_t *)(uintptr_t)wc.wr_id)[GRH_SIZE];
}

/* What a member has missed shows in what it hears next. */
void
probe_multicast(const char *group_text)
{
	static struct member plain, blocks_own, send_only;
	struct ibv_device_attr limits;

	group = address_of(group_text, 0);
	CHECK((channel = rdma_create_event_channel()) != NULL);
	open_member(&plain, 0);
	open_member(&blocks_own, IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
	open_member(&send_only, 0);
	CHECK(ibv_query_device(plain.id->verbs, &limits) == 0 && limits.max_mcast_grp > 0);

	CHECK(rdma_join_multicast(plain.id, group, NULL) == 0 && is_readable(channel->fd));
	CHECK(rdma_leave_multicast(plain.id, group) == 0 && !is_readable(channel->fd));
	CHECK(rdma_leave_multicast(plain.id, group) != 0 && errno == EADDRNOTAVAIL);

	join(&plain, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	join(&blocks_own, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	join(&send_only, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
	say(&blocks_own, 'a');
	CHECK(hear(&plain) == 'a');
	say(&plain, 'b');
	CHECK(hear(&plain) == 'b' && hear(&blocks_own) == 'b');
	CHECK(rdma_leave_multicast(plain.id, group) == 0);
	say(&send_only, 'c');
	CHECK(hear(&blocks_own) == 'c');

	join(&plain, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	CHECK(rdma_leave_multicast(send_only.id, group) == 0);
	join(&send_only, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	say(&send_only, 'd');
	CHECK(hear(&plain) == 'd' && hear(&send_only) == 'd');
	puts("passed");
	exit(0);
}
