/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes a link of a station's sockets. */

#include "link/socket/socket.h"
#include "link/frames.h"
#include "link/shm/shm.h"
#include "link/socket/rx.h"
#include "link/socket/tx.h"

#define MARK_LIFE_NS UINT64_C(100000000)

struct sockets {
	struct roce_link base;
	struct roce_socket_rx rx;
	struct roce_socket_tx tx;
	/* By block. With shm=0, shared memory is still the only way to an owner with no socket. */
	bool lacks_socket[ROCE_NB_BLOCKS];
	uint64_t asked_at_ns[ROCE_NB_BLOCKS];
};

static struct sockets *
sockets_of(struct roce_link *link)
{
	return container_of(link, struct sockets, base);
}

static void
detach(struct roce_link *link)
{
	roce_socket_tx_close(&sockets_of(link)->tx);
	roce_socket_rx_close(&sockets_of(link)->rx);
}

static int
attach(struct roce_link *link, void *medium)
{
	struct sockets *sockets = sockets_of(link);
	struct roce_group *group = medium;
	int ret = roce_socket_rx_open(&sockets->rx, link->station, group);

	if (ret == 0)
		ret = roce_socket_tx_open(&sockets->tx, link->station, &group->member->porter,
					  group->interface);
	if (ret == 0)
		roce_socket_rx_await_steering(&sockets->rx);
	else
		detach(link);
	return ret;
}

int
roce_socket_join(struct roce_link *link, const struct rte_rdma_addr *group)
{
	struct roce_socket_rx *rx = &sockets_of(link)->rx;

	rx->is_quiet = false;
	return roce_ears_join(&rx->ears, group,
			      __atomic_load_n(&rx->group->interface->index, __ATOMIC_RELAXED));
}

void
roce_socket_leave(struct roce_link *link, const struct rte_rdma_addr *group)
{
	roce_ears_leave(&sockets_of(link)->rx.ears, group);
}

static unsigned int
faults(struct roce_link *link, const struct roce_route *route, uint64_t patience_ns)
{
	const struct roce_socket_tx *tx = &sockets_of(link)->tx;
	unsigned int found = roce_sender_faults(&tx->senders[route->prefix.is_ipv6], route);

	if (!__atomic_load_n(&link->station->host->link_up, __ATOMIC_RELAXED))
		found |= ROCE_FAULT_LINK_DOWN;
	if (tx->blocked_at_ns != 0 && link->station->now_ns - tx->blocked_at_ns > patience_ns)
		found |= ROCE_FAULT_STALLED;
	return found;
}

/* Only iface=lo does without. */
static bool
may_lack_socket(const struct roce_link *link, const struct roce_route *route)
{
	struct rte_rdma_addr dest;

	if (likely(link->station->settings.addresses.link_on_host == ROCE_LINK_SHM))
		return false;
	roce_prefix_dest(&route->prefix, &dest);
	return roce_addr_is_loopback(&dest);
}

static uint16_t
room(struct roce_link *link, const struct roce_route *route, bool is_urgent)
{
	struct sockets *sockets = sockets_of(link);
	struct roce_station *station = link->station;
	const uint16_t block = route->block;

	if (unlikely(may_lack_socket(link, route))) {
		if (station->now_ns - sockets->asked_at_ns[block] > MARK_LIFE_NS) {
			sockets->asked_at_ns[block] = station->now_ns;
			sockets->lacks_socket[block] = roce_door_is_marked(roce_block_door(block));
		}
		if (sockets->lacks_socket[block])
			return roce_outlets_room(station->links[ROCE_LINK_SHM], route, is_urgent);
	}
	return roce_socket_tx_room(&sockets->tx, is_urgent);
}

static void
send_packets(struct roce_link *link, const struct roce_route *route,
	     const struct roce_packet *packets, uint16_t count)
{
	if (unlikely(sockets_of(link)->lacks_socket[route->block]) && may_lack_socket(link, route))
		roce_outlets_send(link->station->links[ROCE_LINK_SHM], route, packets, count);
	else
		roce_socket_tx_send(&sockets_of(link)->tx, route, packets, count);
}

static int
post(struct roce_link *link, const struct roce_route *route, struct roce_owner port,
     const struct roce_packet *packet)
{
	struct roce_link *shm = link->station->links[ROCE_LINK_SHM];

	if (may_lack_socket(link, route) && roce_door_is_marked(roce_owner_door(port, false)))
		return shm->ops->post(shm, route, port, packet);
	if (roce_socket_tx_room(&sockets_of(link)->tx, true) == 0)
		return -EAGAIN;
	roce_socket_tx_send(&sockets_of(link)->tx, route, packet, 1);
	return 0;
}

/* What a peer sent before it went comes first. */
static int
receive(struct roce_link *link, bool will_send __rte_unused)
{
	struct sockets *sockets = sockets_of(link);
	int work = roce_socket_rx_poll(&sockets->rx);

	for (size_t i = 0; i < RTE_DIM(sockets->tx.senders); i++) {
		if (roce_notice_is_due(&sockets->tx.senders[i].socket))
			work += roce_sender_listen(&sockets->tx.senders[i]);
	}
	return work;
}

static int
flush(struct roce_link *link)
{
	return roce_socket_tx_flush(&sockets_of(link)->tx);
}

static void
pause_sockets(struct roce_link *link)
{
	flush(link);
}

static enum roce_rest
rest(struct roce_link *link)
{
	struct sockets *sockets = sockets_of(link);
	const struct roce_sender *senders = sockets->tx.senders;

	sockets->rx.is_quiet = false;
	if (flush(link) != 0 || roce_socket_rx_has_more(&sockets->rx) ||
	    roce_notice_is_due(&senders[0].socket) || roce_notice_is_due(&senders[1].socket))
		return ROCE_REST_NOT_YET;
	/* Nothing announces room in a socket. */
	return sockets->tx.nb_messages != 0 ? ROCE_REST_ON_TIMER : ROCE_REST_FREE;
}

const struct roce_link_ops roce_socket_ops = {
	.size = sizeof(struct sockets),
	.attach = attach,
	.detach = detach,
	.faults = faults,
	.room = room,
	.send = send_packets,
	.post = post,
	.receive = receive,
	.take_other = roce_multicast_or_drop,
	.flush = flush,
	.pause = pause_sockets,
	.rest = rest,
};
