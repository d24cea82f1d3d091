/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_OWNER_H
#define ROCE_WIRE_OWNER_H

/*
 * Tells whom a packet is for, among processes that share an address. They divide the QP numbers
 * and communication IDs into blocks, by their top bits, and each CM port has one owner.
 */

#include <stdint.h>

#define ROCE_NB_BLOCKS 1024U
#define ROCE_BLOCK_QP_BITS 14
#define ROCE_BLOCK_ID_BITS 22

static inline uint16_t
roce_block_of_qp(uint32_t qp_num)
{
	return (qp_num >> ROCE_BLOCK_QP_BITS) % ROCE_NB_BLOCKS;
}

static inline uint16_t
roce_block_of_id(uint32_t id)
{
	return (uint16_t)(id >> ROCE_BLOCK_ID_BITS);
}

enum roce_owner_kind {
	ROCE_OWNER_NONE, /* The packet is malformed. */
	ROCE_OWNER_BLOCK,
	ROCE_OWNER_RC_PORT,
	ROCE_OWNER_UD_PORT,
	ROCE_OWNER_ANY_LISTENER, /* A request is being withdrawn, with no word of its port. */
};

struct roce_owner {
	uint16_t kind; /* enum roce_owner_kind */
	uint16_t number;
	uint32_t interface; /* Each has its own ports. The caller sets it; see link/address.h. */
};

struct roce_cm_message;

/* `length` runs to the end of the ICRC. `message` is filled in for the last three kinds. */
struct roce_owner roce_owner_of(const uint8_t *bth, uint32_t length,
				struct roce_cm_message *message);

#endif /* ROCE_WIRE_OWNER_H */
