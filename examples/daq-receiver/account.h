/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef DAQ_RECEIVER_ACCOUNT_H
#define DAQ_RECEIVER_ACCOUNT_H

/* Tells on standard output what became of each block number, in exactly one line. */

#include <inttypes.h>
#include <stdbool.h>

#include "../common.h"

struct account {
	uint32_t block_size;
	uint64_t last; /* The number that ends the run. */
	uint64_t next; /* The number that is due. */
	uint64_t span; /* Blocks just before it that have no line yet: all saved, or all missing. */
	bool span_is_saved;
	uint64_t nb_saved;
	uint64_t nb_damaged;
	uint64_t nb_missing;
	uint64_t nb_unfinished;
	/* The block that is arriving: the end of its last range, and its holes as text. */
	uint32_t reach;
	FILE *holes;
	char *holes_text;
	size_t holes_length;
};

static inline void
account_open(struct account *account, uint32_t block_size, uint64_t last)
{
	*account = (struct account){.block_size = block_size, .last = last};
	account->holes = need(open_memstream(&account->holes_text, &account->holes_length),
			      "keep the account");
}

static inline void
tell_span(struct account *account)
{
	const char *verdict = account->span_is_saved ? "saved" : "missing";
	const uint64_t first = account->next - account->span;

	if (account->span == 1)
		printf("%s %" PRIu64 "\n", verdict, first);
	else if (account->span != 0)
		printf("%s %" PRIu64 "-%" PRIu64 "\n", verdict, first, account->next - 1);
	account->span = 0;
}

static inline void
extend_span(struct account *account, bool is_saved, uint64_t count)
{
	if (count == 0)
		return;
	if (is_saved != account->span_is_saved)
		tell_span(account);
	account->span_is_saved = is_saved;
	account->span += count;
	account->next += count;
}

static inline void
note_hole_until(struct account *account, uint32_t end)
{
	fprintf(account->holes, " %u+%u", account->reach, end - account->reach);
}

static inline void
tell_holes(struct account *account, const char *verdict, uint64_t number)
{
	if (account->reach != account->block_size)
		note_hole_until(account, account->block_size);
	fflush(account->holes);
	tell_span(account);
	printf("%s %" PRIu64 "%s%.*s\n", verdict, number, account->holes_length != 0 ? " lost" : "",
	       (int)account->holes_length, account->holes_text);
	rewind(account->holes);
	account->reach = 0;
}

/* The block's number never came, so only its place in the ring is known. */
static inline void
account_unfinished(struct account *account, uint64_t slot)
{
	account->nb_unfinished++;
	tell_holes(account, "unfinished slot", slot);
}

/* A block is written upwards, so a step back is the sender's next visit to the slot. */
static inline void
account_range(struct account *account, uint64_t slot, uint32_t offset, uint32_t length)
{
	if (offset < account->reach)
		account_unfinished(account, slot);
	if (offset != 0)
		note_hole_until(account, offset);
	account->reach = offset + length;
}

static inline void
account_missing(struct account *account, uint64_t count)
{
	account->nb_missing += count;
	extend_span(account, false, count);
}

static inline bool
account_is_complete(const struct account *account)
{
	return account->next > account->last;
}

/* Make the block that has this immediate data the one that is due. The 32 bits may wrap. */
static inline void
account_skip_to(struct account *account, uint32_t imm)
{
	uint64_t nb_skipped = (uint32_t)(imm - account->next);

	if (nb_skipped > INT32_MAX && account->next != 0) {
		tell_span(account);
		printf("restart\n");
		account->next = 0;
		nb_skipped = imm;
	}
	account_missing(account, RTE_MIN(nb_skipped, account->last + 1 - account->next));
}

/* The block's number came with a write that was dropped. */
static inline void
account_dropped(struct account *account, uint32_t imm)
{
	account_skip_to(account, imm);
	if (!account_is_complete(account))
		account_missing(account, 1);
}

static inline void
account_saved(struct account *account)
{
	account->nb_saved++;
	extend_span(account, true, 1);
	account->reach = 0;
}

static inline void
account_damaged(struct account *account)
{
	account->nb_damaged++;
	tell_holes(account, "damaged", account->next);
	account->next++;
}

/* Returns whether blocks came, and all were saved. */
static inline bool
account_close(struct account *account)
{
	tell_span(account);
	fclose(account->holes);
	free(account->holes_text);
	fprintf(stderr, "%" PRIu64 " blocks saved, %" PRIu64 " damaged, %" PRIu64 " missing\n",
		account->nb_saved, account->nb_damaged, account->nb_missing);
	return account->nb_saved != 0 &&
	       account->nb_damaged + account->nb_missing + account->nb_unfinished == 0;
}

#endif /* DAQ_RECEIVER_ACCOUNT_H */
