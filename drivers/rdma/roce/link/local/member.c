/* SPDX-License-Identifier: BSD-3-Clause */

/* Holds a device's CM ports, and carries single frames between owners. */

#include <stdlib.h>
#include <sys/eventfd.h>

#include "link/local/fds.h"
#include "link/local/member.h"

struct roce_owned_port {
	struct roce_door door;
	struct roce_member *member;
	struct roce_owner name;
	uint32_t nb_claims; /* Listeners on different addresses share it. */
	uint64_t stations;
	LIST_ENTRY(roce_owned_port) link;
};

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

const char *
roce_owner_door(enum roce_owner_kind kind)
{
	return kind == ROCE_OWNER_BLOCK ? "block" : kind == ROCE_OWNER_RC_PORT ? "rc" : "ud";
}

static uint64_t
door_number(struct roce_owner owner)
{
	return (owner.kind != ROCE_OWNER_BLOCK ? (uint64_t)owner.interface << 16 : 0) |
	       owner.number;
}

void
roce_member_set_block(struct roce_member *member, uint16_t block, struct roce_station *station)
{
	__atomic_store_n(&member->block_owners[block], station != NULL ? station->index + 1 : 0,
			 __ATOMIC_RELAXED);
	if (member->changes >= 0)
		eventfd_write(member->changes, 1);
}

int
roce_member_post(struct roce_owner owner, enum roce_link_id link, const uint8_t *frame,
		 uint32_t length)
{
	const int connection = roce_door_call(roce_owner_door(owner.kind), door_number(owner));
	uint8_t letter[ROCE_MAX_LETTER];
	int ret;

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
static void
hand_to_one_of(struct roce_member *member, uint64_t stations, struct roce_origin origin,
	       struct rte_mbuf *mbuf)
{
	if (mbuf == NULL)
		return;
	for (unsigned int i = 0; i < ROCE_MAX_STATIONS; i++) {
		const uint32_t index = member->next_station++ % ROCE_MAX_STATIONS;

		if (member->stations[index] != NULL && (stations & RTE_BIT64(index)) != 0) {
			roce_station_hand_in(member->stations[index], origin, mbuf);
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

	hand_to_one_of(member, tag != 0 ? RTE_BIT64(tag - 1) : UINT64_MAX,
		       (struct roce_origin){ROCE_LINK_NETWORK},
		       copy_frame(member->host, frame, length));
}

static void
take_request(struct roce_door *door, struct roce_letter *letter)
{
	const struct roce_owned_port *port = container_of(door, struct roce_owned_port, door);
	struct roce_origin origin;
	struct rte_mbuf *mbuf = roce_member_unpack(port->member, letter, &origin);

	hand_to_one_of(port->member, port->stations, origin, mbuf);
}

static struct roce_owned_port *
find_port(const struct roce_member *member, struct roce_owner name)
{
	struct roce_owned_port *port;

	LIST_FOREACH(port, &member->ports, link) {
		if (port->name.kind == name.kind && port->name.number == name.number)
			break;
	}
	return port;
}

static int
open_port(struct roce_member *member, struct roce_owner name, uint64_t stations)
{
	struct roce_owned_port *port = malloc(sizeof(*port));
	int ret;

	if (port == NULL)
		return -ENOMEM;
	*port = (struct roce_owned_port){
		.member = member, .name = name, .nb_claims = 1, .stations = stations};
	ret = roce_door_open(&port->door, member->porter.list, roce_owner_door(name.kind),
			     door_number(name), take_request);
	if (ret == 0)
		LIST_INSERT_HEAD(&member->ports, port, link);
	else
		free(port);
	return ret;
}

int
roce_member_claim_port(struct roce_member *member, struct roce_owner name, uint64_t stations,
		       bool must_be_new)
{
	struct roce_owned_port *port;
	int ret;

	pthread_mutex_lock(&member->porter.lock);
	ret = open_port(member, name, stations);
	port = ret == -EADDRINUSE && !must_be_new ? find_port(member, name) : NULL;
	if (port != NULL) {
		port->nb_claims++;
		port->stations |= stations;
		ret = 0;
	}
	pthread_mutex_unlock(&member->porter.lock);
	return ret;
}

void
roce_member_release_port(struct roce_member *member, struct roce_owner name)
{
	struct roce_owned_port *port;

	pthread_mutex_lock(&member->porter.lock);
	port = find_port(member, name);
	if (--port->nb_claims == 0) {
		/* Those who have called already are told that it is closed. */
		roce_door_answer(&port->door);
		roce_door_close(&port->door);
		LIST_REMOVE(port, link);
		free(port);
	}
	pthread_mutex_unlock(&member->porter.lock);
}
