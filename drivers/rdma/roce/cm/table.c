/* SPDX-License-Identifier: BSD-3-Clause */

/* The slots of an engine, and finding them. */

#include <rte_bitops.h>
#include <rte_jhash.h>

#include "cm/roles.h"
#include "link/address.h"

/* So many ended connections can be in time-wait before the oldest has to give up its slot. */
#define ENOUGH_SPARE 1024U

#define FOREACH_ALIKE(conn, cm, index, key_hash) \
	for ((conn) = next_alike(cm, index, key_hash, NULL); (conn) != NULL; \
	     (conn) = next_alike(cm, index, (conn)->nodes[index].hash, conn))

void
roce_cm_init(struct roce_cm *cm, const struct roce_cm_conf *conf)
{
	*cm = (struct roce_cm){.conf = *conf};
	TAILQ_INIT(&cm->spare);
	TAILQ_INIT(&cm->closing);
	cm->hash_seed = conf->hooks->random(cm);
	cm->next_port = (uint16_t)conf->hooks->random(cm);
}

void
roce_cm_free(struct roce_cm *cm)
{
	for (unsigned int index = 0; index < ROCE_CM_NB_INDEXES; index++)
		rte_rdma_pmd_hash_free(&cm->indexes[index]);
}

static void
add_spare(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	TAILQ_INSERT_TAIL(&cm->spare, conn, spare_link);
	cm->nb_spare++;
}

/* With every spare slot still closing, the oldest of those stops repeating its DREQ. */
static struct roce_cm_conn *
evict_oldest(struct roce_cm *cm)
{
	struct roce_cm_queue *queue = cm->nb_spare == 0 ? &cm->closing : &cm->spare;
	struct roce_cm_conn *conn = TAILQ_FIRST(queue);

	if (conn == NULL)
		return NULL;
	TAILQ_REMOVE(queue, conn, spare_link);
	cm->nb_spare -= queue == &cm->spare;
	for (unsigned int index = 0; index < ROCE_CM_NB_INDEXES; index++)
		roce_cm_unindex(cm, conn, index);
	memset(conn, 0, sizeof(*conn));
	cm->conf.hooks->schedule(cm, conn);
	return conn;
}

static struct roce_cm_conn *
find_slot(struct roce_cm *cm)
{
	struct roce_cm_conn *conn = NULL;

	if (cm->nb_spare < ENOUGH_SPARE && cm->nb_slots < cm->conf.max_slots)
		conn = cm->conf.hooks->new_slot(cm);
	if (conn == NULL)
		return evict_oldest(cm);
	cm->nb_slots++;
	return conn;
}

struct roce_cm_conn *
roce_cm_take_slot(struct roce_cm *cm)
{
	struct roce_cm_conn *conn = roce_cm_room(cm) != 0 ? find_slot(cm) : NULL;

	if (conn == NULL)
		return NULL;
	conn->owned = true;
	cm->nb_owned++;
	return conn;
}

struct roce_cm_conn *
roce_cm_borrow_slot(struct roce_cm *cm)
{
	struct roce_cm_conn *conn = find_slot(cm);

	if (conn != NULL)
		add_spare(cm, conn);
	return conn;
}

void
roce_cm_disown(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	conn->owned = false;
	cm->nb_owned--;
	if (conn->state == ROCE_CM_DREQ_SENT)
		TAILQ_INSERT_TAIL(&cm->closing, conn, spare_link);
	else
		add_spare(cm, conn);
}

void
roce_cm_make_spare(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	TAILQ_REMOVE(&cm->closing, conn, spare_link);
	add_spare(cm, conn);
}

/* Local IDs are random already. A peer chooses the other keys, so their hash has a secret. */
static uint32_t
hash_of(const struct roce_cm *cm, enum roce_cm_index index, const struct rte_rdma_addr *peer,
	uint32_t number)
{
	uint32_t words[sizeof(*peer) / sizeof(uint32_t) + 1] = {number};

	if (index == ROCE_CM_BY_LOCAL_ID)
		return number >> rte_bsf32(~cm->conf.tag_mask);
	memcpy(&words[1], peer, sizeof(*peer));
	return rte_jhash_32b(words, RTE_DIM(words), cm->hash_seed);
}

static struct roce_cm_conn *
next_alike(const struct roce_cm *cm, enum roce_cm_index index, uint32_t hash,
	   const struct roce_cm_conn *after)
{
	struct rte_rdma_pmd_hash_node *node = rte_rdma_pmd_hash_find(
		&cm->indexes[index], hash, after != NULL ? &after->nodes[index] : NULL);

	return node != NULL ? container_of(node - index, struct roce_cm_conn, nodes[0]) : NULL;
}

void
roce_cm_unindex(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_index index)
{
	if ((conn->indexes & 1U << index) != 0)
		rte_rdma_pmd_hash_remove(&cm->indexes[index], &conn->nodes[index]);
	conn->indexes &= ~(1U << index);
}

void
roce_cm_index(struct roce_cm *cm, struct roce_cm_conn *conn, enum roce_cm_index index)
{
	const uint32_t numbers[] = {
		[ROCE_CM_BY_LOCAL_ID] = conn->local_id,
		[ROCE_CM_BY_REMOTE_ID] = conn->remote_id,
		[ROCE_CM_BY_REMOTE_QP] = conn->info.peer_qp_num,
	};

	roce_cm_unindex(cm, conn, index);
	rte_rdma_pmd_hash_insert(&cm->indexes[index], &conn->nodes[index],
				 hash_of(cm, index, &conn->info.peer_addr, numbers[index]));
	conn->indexes |= 1U << index;
}

struct roce_cm_conn *
roce_cm_find_id(const struct roce_cm *cm, uint32_t id)
{
	struct roce_cm_conn *conn;

	FOREACH_ALIKE(conn, cm, ROCE_CM_BY_LOCAL_ID, hash_of(cm, ROCE_CM_BY_LOCAL_ID, NULL, id)) {
		if (conn->local_id == id)
			break;
	}
	return conn;
}

void
roce_cm_assign_id(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	uint32_t id;

	do
		id = (cm->conf.hooks->random(cm) & ~cm->conf.tag_mask) | cm->conf.tag;
	while (id == 0 || roce_cm_find_id(cm, id) != NULL);
	conn->local_id = id;
	roce_cm_index(cm, conn, ROCE_CM_BY_LOCAL_ID);
}

static bool
is_forgotten(const struct roce_cm_conn *conn, uint64_t now_ns)
{
	return conn->state == ROCE_CM_TIME_WAIT && now_ns >= conn->give_up_at_ns;
}

/* The newest that the sender started under its ID. */
static struct roce_cm_conn *
find_remote(const struct roce_cm *cm, const struct roce_cm_message *message,
	    const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_cm_conn *conn;

	FOREACH_ALIKE(conn, cm, ROCE_CM_BY_REMOTE_ID,
		      hash_of(cm, ROCE_CM_BY_REMOTE_ID, &origin->source, message->sender_id)) {
		if (conn->remote_id == message->sender_id &&
		    conn->is_lookup == (message->type == ROCE_CM_SIDR_REQ) &&
		    roce_addr_equal(&conn->info.peer_addr, &origin->source) &&
		    roce_addr_equal(&conn->info.local_addr, &origin->dest))
			break;
	}
	return conn != NULL && !is_forgotten(conn, now_ns) ? conn : NULL;
}

struct roce_cm_conn *
roce_cm_find(const struct roce_cm *cm, const struct roce_cm_message *message,
	     const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_cm_conn *conn;

	if (roce_cm_is_unaddressed(message))
		return find_remote(cm, message, origin, now_ns);
	conn = roce_cm_find_id(cm, message->receiver_id);
	return conn != NULL && !is_forgotten(conn, now_ns) ? conn : NULL;
}

/* A peer that has restarted may use an ID again, but hardly with the same PSN. */
struct roce_cm_conn *
roce_cm_find_original(const struct roce_cm *cm, const struct roce_cm_message *request,
		      const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_cm_conn *conn = find_remote(cm, request, origin, now_ns);

	return conn != NULL && conn->terms.starting_psn == request->starting_psn ? conn : NULL;
}

struct roce_cm_conn *
roce_cm_find_qp(const struct roce_cm *cm, const struct roce_cm_message *message,
		const struct roce_cm_origin *origin)
{
	struct roce_cm_conn *conn;

	FOREACH_ALIKE(conn, cm, ROCE_CM_BY_REMOTE_QP,
		      hash_of(cm, ROCE_CM_BY_REMOTE_QP, &origin->source, message->qp_num)) {
		if (conn->info.peer_qp_num == message->qp_num && conn->peer_guid == message->guid &&
		    roce_addr_equal(&conn->info.peer_addr, &origin->source))
			break;
	}
	return conn;
}

struct roce_cm_conn *
roce_cm_find_peer(const struct roce_cm *cm, const struct rte_rdma_addr *peer, uint32_t qp_num)
{
	struct roce_cm_conn *conn;

	FOREACH_ALIKE(conn, cm, ROCE_CM_BY_REMOTE_QP,
		      hash_of(cm, ROCE_CM_BY_REMOTE_QP, peer, qp_num)) {
		if (conn->info.peer_qp_num == qp_num &&
		    roce_addr_equal(&conn->info.peer_addr, peer))
			break;
	}
	return conn;
}
