/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the requests that wait for room in a backlog, and lets their senders take turns. */

#include <rte_jhash.h>

#include <rte_rdmadev_pmd_cm.h>

/* The requests of one address. It lasts while it has any. */
struct rdma_party {
	struct rte_rdma_pmd_hash_node node;
	TAILQ_ENTRY(rdma_party) link;
	TAILQ_HEAD(, rte_rdma_pmd_ticket) tickets; /* Oldest first. */
	struct rte_rdma_addr source;
	uint32_t nb_tickets;
};

void
rte_rdma_pmd_lobby_init(struct rte_rdma_pmd_lobby *lobby)
{
	*lobby = (struct rte_rdma_pmd_lobby){0};
	TAILQ_INIT(&lobby->turns);
	rte_rdma_pmd_random(&lobby->hash_seed, sizeof(lobby->hash_seed));
}

static struct rdma_party *
find_party(const struct rte_rdma_pmd_lobby *lobby, const struct rte_rdma_addr *source,
	   uint32_t hash)
{
	struct rte_rdma_pmd_hash_node *node = NULL;

	while ((node = rte_rdma_pmd_hash_find(&lobby->parties, hash, node)) != NULL) {
		struct rdma_party *party = container_of(node, struct rdma_party, node);

		if (memcmp(&party->source, source, sizeof(*source)) == 0)
			return party;
	}
	return NULL;
}

/* An address has no alignment. */
static uint32_t
hash_of(const struct rte_rdma_pmd_lobby *lobby, const struct rte_rdma_addr *source)
{
	uint32_t words[sizeof(*source) / sizeof(uint32_t)];

	memcpy(words, source, sizeof(words));
	return rte_jhash_32b(words, RTE_DIM(words), lobby->hash_seed);
}

bool
rte_rdma_pmd_lobby_enter(struct rte_rdma_pmd_lobby *lobby, struct rte_rdma_pmd_ticket *ticket,
			 const struct rte_rdma_addr *source, uint32_t room)
{
	const uint32_t hash = hash_of(lobby, source);
	struct rdma_party *party = find_party(lobby, source, hash);

	room = RTE_MIN(room, RTE_RDMA_PMD_LOBBY_SIZE - lobby->nb_tickets);
	if ((party != NULL ? party->nb_tickets : 0) >= room)
		return false;
	if (party == NULL) {
		party = calloc(1, sizeof(*party));
		if (party == NULL)
			return false;
		party->source = *source;
		TAILQ_INIT(&party->tickets);
		TAILQ_INSERT_TAIL(&lobby->turns, party, link);
		rte_rdma_pmd_hash_insert(&lobby->parties, &party->node, hash);
	}
	ticket->party = party;
	TAILQ_INSERT_TAIL(&party->tickets, ticket, link);
	party->nb_tickets++;
	lobby->nb_tickets++;
	return true;
}

void
rte_rdma_pmd_lobby_leave(struct rte_rdma_pmd_lobby *lobby, struct rte_rdma_pmd_ticket *ticket)
{
	struct rdma_party *party = ticket->party;

	ticket->party = NULL;
	TAILQ_REMOVE(&party->tickets, ticket, link);
	if (--party->nb_tickets == 0) {
		TAILQ_REMOVE(&lobby->turns, party, link);
		rte_rdma_pmd_hash_remove(&lobby->parties, &party->node);
		free(party);
	}
	if (--lobby->nb_tickets == 0)
		rte_rdma_pmd_hash_free(&lobby->parties);
}

struct rte_rdma_pmd_ticket *
rte_rdma_pmd_lobby_next(struct rte_rdma_pmd_lobby *lobby)
{
	struct rdma_party *party = TAILQ_FIRST(&lobby->turns);
	struct rte_rdma_pmd_ticket *ticket;

	if (party == NULL)
		return NULL;
	TAILQ_REMOVE(&lobby->turns, party, link);
	TAILQ_INSERT_TAIL(&lobby->turns, party, link);
	ticket = TAILQ_FIRST(&party->tickets);
	rte_rdma_pmd_lobby_leave(lobby, ticket);
	return ticket;
}
