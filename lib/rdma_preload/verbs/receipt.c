/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Remembering where a datagram's header lands. RoCE has no service level, so a ConnectX gives the
 * packet's type in that field of a completion, and UCX relies on it.
 */

#include "verbs/verbs.h"

#define SL_IPV6 1
#define SL_IPV4 2

/* A free one has the index of the next in wr_id. */
struct preload_receipt {
	uint64_t wr_id;
	const uint8_t *header;
};

bool
preload_receipt_issue(struct preload_receipts *receipts, struct rte_rdma_recv_wr *wr)
{
	const uint32_t index = receipts->next_free;
	const void *header = wr->addr;

	if (index == receipts->size) {
		const uint32_t size = 2 * receipts->size + 1;
		struct preload_receipt *larger = reallocarray(receipts->all, size, sizeof(*larger));

		if (larger == NULL)
			return false;
		receipts->all = larger;
		for (; receipts->size != size; receipts->size++)
			larger[receipts->size].wr_id = receipts->size + 1;
	}
	for (uint8_t i = wr->nb_sges; i != 0; i--)
		if (wr->sges[i - 1].length != 0)
			header = wr->sges[i - 1].addr;
	receipts->next_free = (uint32_t)receipts->all[index].wr_id;
	receipts->all[index] = (struct preload_receipt){wr->user, header};
	wr->user = index;
	return true;
}

void
preload_receipt_void(struct preload_receipts *receipts, uint64_t user)
{
	receipts->all[user].wr_id = receipts->next_free;
	receipts->next_free = (uint32_t)user;
}

/* The program may have freed the buffer by now. An IPv4 header has zeros in front. */
__attribute__((no_sanitize("address"))) static uint8_t
service_level_of(const uint8_t *header)
{
	return preload_unmapped_may_touch(NULL, header, 1) && *header >> 4 == 6 ? SL_IPV6 : SL_IPV4;
}

void
preload_receipt_redeem(struct preload_receipts *receipts, struct ibv_wc *wc)
{
	const struct preload_receipt receipt = receipts->all[wc->wr_id];

	preload_receipt_void(receipts, wc->wr_id);
	wc->wr_id = receipt.wr_id;
	if ((wc->wc_flags & IBV_WC_GRH) != 0)
		wc->sl = service_level_of(receipt.header);
}
