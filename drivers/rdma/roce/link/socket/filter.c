/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds a packet's owner as wire/owner.c does, and looks its socket up. */

#include <sys/socket.h>

#include "link/socket/filter.h"
#include "wire/cm_message.h"
#include "wire/owner.h"

/* In a datagram. */
#define QP_NUM 4
#define CM_TYPE (ROCE_MAD_OFFSET + 16)
#define CM_BODY (ROCE_MAD_OFFSET + 24)
#define CM_RECEIVER_ID (CM_BODY + 4)
#define CM_PORT (CM_BODY + 14) /* The end of a request's service ID. */

/* A key is a block, a port behind those, or this. */
#define NO_KEY UINT32_MAX
#define END_STEPS (2 * ROCE_FILTER_FRONTS + 3)

#define LOAD(size, offset) BPF_STMT(BPF_LD | (size) | BPF_ABS, offset)
#define APPLY(operation, value) BPF_STMT(BPF_ALU | (operation) | BPF_K, value)
/* For the step `at`. */
#define BRANCH(at, value, if_equal, otherwise) \
	[at] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, (if_equal)-1 - (at), (otherwise)-1 - (at))
#define GO(at, to) BRANCH(at, 0, to, to)

enum label {
	PROBE = 3,
	PACKET = PROBE + 2,
	CM = PACKET + 3,
	REQUEST = CM + 4,
	SIDR_REP = REQUEST + 3,
	REPLY = SIDR_REP + 2,
	UNADDRESSED = REPLY + 4,
	LOOK_UP,
};

static const struct sock_filter find_key[LOOK_UP] = {
	LOAD(BPF_W, QP_NUM),
	APPLY(BPF_AND, ROCE_24_BITS),
	BRANCH(2, 0, PROBE, PACKET),

	[PROBE] = LOAD(BPF_W, ROCE_BTH_PSN_OFFSET),
	BPF_STMT(BPF_RET | BPF_A, 0),

	BRANCH(PACKET, ROCE_GSI_QP_NUM, CM, PACKET + 1),
	APPLY(BPF_RSH, ROCE_BLOCK_QP_BITS),
	GO(PACKET + 2, LOOK_UP),

	[CM] = LOAD(BPF_H, CM_TYPE),
	BRANCH(CM + 1, ROCE_CM_REQ, REQUEST, CM + 2),
	BRANCH(CM + 2, ROCE_CM_SIDR_REQ, REQUEST, CM + 3),
	BRANCH(CM + 3, ROCE_CM_SIDR_REP, SIDR_REP, REPLY),

	[REQUEST] = LOAD(BPF_H, CM_PORT),
	APPLY(BPF_ADD, ROCE_NB_BLOCKS),
	GO(REQUEST + 2, LOOK_UP),

	[SIDR_REP] = LOAD(BPF_W, CM_BODY),
	GO(SIDR_REP + 1, REPLY + 1),

	[REPLY] = LOAD(BPF_W, CM_RECEIVER_ID),
	BRANCH(REPLY + 1, 0, UNADDRESSED, REPLY + 2),
	APPLY(BPF_RSH, ROCE_BLOCK_ID_BITS),
	GO(REPLY + 3, LOOK_UP),

	[UNADDRESSED] = BPF_STMT(BPF_LD | BPF_IMM, NO_KEY),
};

void
roce_filter_start(struct roce_filter *filter)
{
	memcpy(filter->steps, find_key, sizeof(find_key));
	filter->nb_steps = RTE_DIM(find_key);
	filter->nb_fronts = 0;
}

static void
add(struct roce_filter *filter, uint16_t code, uint32_t value)
{
	filter->steps[filter->nb_steps++] =
		(struct sock_filter){.code = code, .jf = BPF_CLASS(code) == BPF_JMP, .k = value};
}

static void
add_case(struct roce_filter *filter, uint32_t key, uint16_t index)
{
	add(filter, BPF_JMP | BPF_JEQ | BPF_K, key);
	add(filter, BPF_RET | BPF_K, index);
}

static void
add_key(struct roce_filter *filter, uint32_t key, uint16_t index)
{
	if (filter->nb_steps + 2U + END_STEPS <= RTE_DIM(filter->steps))
		add_case(filter, key, index);
}

void
roce_filter_add_block(struct roce_filter *filter, uint16_t block, uint16_t index)
{
	add_key(filter, block, index);
}

void
roce_filter_add_port(struct roce_filter *filter, uint16_t port, uint16_t index)
{
	add_key(filter, ROCE_NB_BLOCKS + port, index);
}

void
roce_filter_add_front(struct roce_filter *filter, uint16_t index)
{
	if (filter->nb_fronts < RTE_DIM(filter->fronts))
		filter->fronts[filter->nb_fronts++] = index;
}

void
roce_filter_attach(struct roce_filter *filter, int fd)
{
	struct sock_fprog program = {.filter = filter->steps};

	add(filter, BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM);
	add(filter, BPF_ALU | BPF_MOD | BPF_K, RTE_MAX(filter->nb_fronts, 1));
	for (uint16_t i = 0; i < filter->nb_fronts; i++)
		add_case(filter, i, filter->fronts[i]);
	add(filter, BPF_RET | BPF_K, 0);
	program.len = filter->nb_steps;
	setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program));
}
