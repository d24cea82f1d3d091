/* SPDX-License-Identifier: BSD-3-Clause */

/* Names the owners' doors, and carries single frames between them. */

#include <sys/eventfd.h>

#include "link/inbox.h"
#include "link/local/fds.h"
#include "link/local/member.h"

int
roce_member_start(struct roce_member *member, struct roce_host *host, bool has_network)
{
	*member = (struct roce_member){.host = host, .has_network = has_network, .changes = -1};
	host->block_owners = member->block_owners;
	return roce_porter_start(&member->porter, host);
}

void
roce_member_stop(struct roce_member *member)
{
	roce_porter_stop(&member->porter);
}

struct roce_door_name
roce_owner_door(struct roce_owner owner, bool is_closed)
{
	const uint64_t port = (uint64_t)owner.interface << 16 | owner.number;

	if (owner.kind == ROCE_OWNER_BLOCK)
		return (struct roce_door_name){"block", owner.number};
	if (owner.kind == ROCE_OWNER_RC_PORT)
		return (struct roce_door_name){is_closed ? "rc-closed" : "rc", port};
	return (struct roce_door_name){is_closed ? "ud-closed" : "ud", port};
}

void
roce_member_announce(const struct roce_member *member)
{
	if (member->changes >= 0)
		eventfd_write(member->changes, 1);
}

void
roce_member_set_block(struct roce_member *member, uint16_t block, struct roce_station *station)
{
	__atomic_store_n(&member->block_owners[block], station != NULL ? station->index + 1 : 0,
			 __ATOMIC_RELAXED);
	roce_member_announce(member);
}

int
roce_member_post(struct roce_owner owner, enum roce_link_id link, const uint8_t *frame,
		 uint32_t length)
{
	int connection = roce_door_call(roce_owner_door(owner, false));
	uint8_t letter[ROCE_MAX_LETTER];
	int ret;

	if (connection == -ECONNREFUSED && owner.kind != ROCE_OWNER_BLOCK)
		connection = roce_door_call(roce_owner_door(owner, true));
	if (connection < 0)
		return connection;
	letter[0] = link;
	memcpy(letter + 1, frame, length);
	ret = roce_letter_send(connection, letter, length + 1, -1);
	roce_fd_close(connection);
	return ret;
}

static struct rte_mbuf *
copy_frame(struct roce_host *host, const uint8_t *frame, uint32_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(host->pool);

	if (mbuf == NULL)
		ROCE_HOST_COUNT(host, drop_worker_full);
	else
		memcpy(rte_pktmbuf_append(mbuf, (uint16_t)length), frame, length);
	return mbuf;
}

struct rte_mbuf *
roce_member_unpack(struct roce_member *member, const struct roce_letter *letter,
		   struct roce_origin *origin)
{
	*origin = (struct roce_origin){letter->bytes[0]};
	if (origin->link == ROCE_LINK_SHM ||
	    (origin->link == ROCE_LINK_NETWORK && member->has_network))
		return copy_frame(member->host, letter->bytes + 1, letter->length - 1);
	ROCE_HOST_COUNT(member->host, drop_not_for_us);
	return NULL;
}

/* They take turns, so that a repeat gets past one that is not being polled. */
void
roce_member_hand_in(struct roce_member *member, uint64_t stations, struct roce_origin origin,
		    struct rte_mbuf *mbuf)
{
	if (mbuf == NULL)
		return;
	for (unsigned int i = 0; i < ROCE_MAX_STATIONS; i++) {
		const uint32_t index = member->next_station++ % ROCE_MAX_STATIONS;

		if (member->stations[index] != NULL && (stations & RTE_BIT64(index)) != 0) {
			roce_inbox_hand_in(member->stations[index], origin, mbuf);
			return;
		}
	}
	ROCE_HOST_COUNT(member->host, drop_unknown_qp);
	rte_pktmbuf_free(mbuf);
}

void
roce_member_take(struct roce_member *member, struct roce_owner owner, const uint8_t *frame,
		 uint32_t length)
{
	const uint8_t tag = owner.kind == ROCE_OWNER_BLOCK ? member->block_owners[owner.number] : 0;

	roce_member_hand_in(member, tag != 0 ? RTE_BIT64(tag - 1) : UINT64_MAX,
			    (struct roce_origin){ROCE_LINK_NETWORK},
			    copy_frame(member->host, frame, length));
}
