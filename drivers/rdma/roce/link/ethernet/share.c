/* SPDX-License-Identifier: BSD-3-Clause */

/* Moves a port's queues between stations, and gets frames to the station that has one. */

#include <rte_bitops.h>
#include <rte_interrupts.h>

#include "link/ethernet/share.h"

#define RELAY_BURST (4 * ROCE_BURST)
#define LONGEST_STAY 8U /* Visits in a row to one queue. */

void
roce_share_init(struct roce_share *share, struct roce_port *port, struct roce_station *station)
{
	*share = (struct roce_share){
		.port = port,
		.station = station,
		.tx_queue = port->nb_queues != 0 ? station->index % port->nb_queues : ROCE_NO_QUEUE,
		.visits = station->is_intermittent && port->nb_queues != 0,
	};
}

/* Queues whose own station is away are dealt round among those that are here. */
static uint64_t
queues_due(const struct roce_port *port, uint64_t polling, unsigned int index)
{
	unsigned int rank = (unsigned int)__builtin_popcountll(polling & (RTE_BIT64(index) - 1));
	unsigned int nb_polling = (unsigned int)__builtin_popcountll(polling);
	unsigned int nb_dealt = 0;
	uint64_t due = 0;

	if (!__atomic_load_n(&port->present, __ATOMIC_SEQ_CST))
		return 0;
	for (unsigned int queue = 0; queue < port->nb_queues; queue++) {
		if ((polling & RTE_BIT64(queue)) != 0 ? queue == index :
							nb_dealt++ % nb_polling == rank)
			due |= RTE_BIT64(queue);
	}
	return due;
}

/* Returns whether the interrupt had fired. */
static bool
disarm(struct roce_port *port, uint16_t queue)
{
	struct rte_epoll_event event;

	if (!__atomic_load_n(&port->present, __ATOMIC_RELAXED))
		return false;
	__atomic_store_n(&port->queues[queue].is_armed, false, __ATOMIC_RELAXED);
	(void)rte_eth_dev_rx_intr_disable(port->id, queue);
	return rte_epoll_wait(port->queues[queue].interrupt_fd, &event, 1, 0) > 0;
}

static void
disarm_all(struct roce_share *share)
{
	while (share->armed != 0) {
		const uint16_t queue = (uint16_t)rte_bsf64(share->armed);
		struct roce_station *word = roce_share_enter(share, queue);

		if (word == NULL)
			continue;
		share->armed &= ~RTE_BIT64(queue);
		/* The frame may lag behind its interrupt, so look again soon. */
		if (disarm(share->port, queue))
			share->station->busy_at_ns = share->station->now_ns;
		roce_share_exit(share, queue, word);
	}
}

static bool
arm(struct roce_share *share, uint16_t queue)
{
	struct roce_port *port = share->port;
	int fd = port->queues[queue].interrupt_fd;
	struct roce_station *word;
	int ret;

	if (fd < 0 || ((share->watched & RTE_BIT64(queue)) == 0 &&
		       share->port->host->hooks->watch(share->station, fd, true) != 0))
		return false;
	share->watched |= RTE_BIT64(queue);
	word = roce_share_enter(share, queue);
	if (word == NULL)
		return false;
	share->armed |= RTE_BIT64(queue);
	__atomic_store_n(&port->queues[queue].is_armed, true, __ATOMIC_RELAXED);
	ret = rte_eth_dev_rx_intr_enable(port->id, queue);
	roce_share_exit(share, queue, word);
	/* A port whose descriptor is always live, as TAP's is, has nothing to enable. */
	return ret == 0 || ret == -ENOTSUP;
}

void
roce_share_forget(struct roce_share *share, uint16_t index)
{
	const struct roce_port *port = share->port;

	if ((share->watched & RTE_BIT64(index)) != 0)
		port->host->hooks->watch(share->station, port->queues[index].interrupt_fd, false);
	share->watched &= ~RTE_BIT64(index);
	share->armed &= ~RTE_BIT64(index);
	share->queues &= ~RTE_BIT64(index);
	share->settled = false;
}

static void
give_up(struct roce_share *share, uint64_t queues)
{
	for (; queues != 0; queues &= queues - 1) {
		const uint16_t queue = (uint16_t)rte_bsf64(queues);

		if (roce_share_enter(share, queue) != NULL) {
			roce_share_forget(share, queue);
			roce_share_exit(share, queue, NULL);
		}
	}
}

/* One that was taken from a sleeper is still armed, and iavf then hands frames over in fours. */
static void
take_over(struct roce_share *share, unsigned int queue)
{
	share->queues |= RTE_BIT64(queue);
	share->station->backlog = rte_ring_count(share->station->inbox);
	if (unlikely(__atomic_load_n(&share->port->queues[queue].is_armed, __ATOMIC_RELAXED))) {
		share->armed |= RTE_BIT64(queue);
		disarm_all(share);
	}
}

static void
claim(struct roce_share *share, uint64_t queues)
{
	for (; queues != 0; queues &= queues - 1) {
		unsigned int queue = rte_bsf64(queues);
		struct roce_station *owner = NULL;

		if (__atomic_compare_exchange_n(&share->port->queues[queue].owner, &owner,
						share->station, false, __ATOMIC_SEQ_CST,
						__ATOMIC_ACQUIRE))
			take_over(share, queue);
		else
			share->port->host->hooks->wake(roce_owner_of_word(owner));
	}
}

/* Its own, if it has that or none; else its first. */
static uint16_t
tx_queue_of(const struct roce_share *share)
{
	const uint16_t nb_queues = share->port->nb_queues;
	const uint64_t owned = share->queues;
	uint16_t own;

	if (nb_queues == 0)
		return ROCE_NO_QUEUE;
	own = share->station->index % nb_queues;
	return owned == 0 || (owned & RTE_BIT64(own)) != 0 ? own : (uint16_t)rte_bsf64(owned);
}

/* A lent queue takes the place in roce_port::queues of its station's index. */
bool
roce_share_take_loan(struct roce_share *share, uint16_t queue_id)
{
	struct roce_port *port = share->port;
	const unsigned int slot = share->station->index;
	bool is_free = true;

	rte_spinlock_lock(&port->host->lock);
	for (uint64_t lent = port->polling; lent != 0; lent &= lent - 1)
		is_free &= port->queues[rte_bsf64(lent)].id != queue_id;
	if (is_free) {
		port->queues[slot].id = queue_id;
		__atomic_fetch_or(&port->polling, RTE_BIT64(slot), __ATOMIC_SEQ_CST);
	}
	rte_spinlock_unlock(&port->host->lock);
	if (is_free) {
		__atomic_store_n(&port->queues[slot].owner, share->station, __ATOMIC_SEQ_CST);
		share->queues = RTE_BIT64(slot);
		share->settled = false;
	}
	return is_free;
}

void
roce_share_end_loan(struct roce_share *share)
{
	struct roce_port *port = share->port;

	if (!port->is_shared || share->queues == 0)
		return;
	rte_spinlock_lock(&port->host->lock);
	__atomic_fetch_and(&port->polling, ~share->queues, __ATOMIC_SEQ_CST);
	rte_spinlock_unlock(&port->host->lock);
	__atomic_store_n(&port->queues[share->station->index].owner, NULL, __ATOMIC_RELEASE);
	share->queues = 0;
	share->settled = false;
}

/* The application's loans never move. */
static void
follow_loans(struct roce_share *share, uint64_t lent)
{
	share->polling = lent;
	lent = share->queues != 0 ? share->queues : lent;
	share->tx_queue = lent != 0 ? (uint16_t)rte_bsf64(lent) : ROCE_NO_QUEUE;
	share->settled = true;
}

static void
set_posture(struct roce_share *share, enum roce_posture posture)
{
	__atomic_store_n(&share->posture, posture, __ATOMIC_RELAXED);
}

void
roce_share_update(struct roce_share *share)
{
	struct roce_port *port = share->port;
	uint64_t self = RTE_BIT64(share->station->index);
	uint64_t polling = __atomic_load_n(&port->polling, __ATOMIC_SEQ_CST);
	uint64_t due;

	if (port->is_shared) {
		follow_loans(share, polling);
		return;
	}
	set_posture(share, ROCE_AWAKE);
	disarm_all(share);
	if ((polling & self) == 0)
		polling = __atomic_or_fetch(&port->polling, self, __ATOMIC_SEQ_CST);
	due = queues_due(port, polling, share->station->index);
	if ((share->queues & ~due) != 0) {
		give_up(share, share->queues & ~due);
		roce_station_wake_others(share->station, polling);
	}
	claim(share, due & ~share->queues);
	share->polling = polling;
	share->tx_queue = tx_queue_of(share);
	share->settled = share->queues == due;
}

static uint16_t
relay(struct roce_share *share, uint16_t queue)
{
	struct roce_port *port = share->port;
	struct rte_ring *outbox = port->queues[queue].outbox;
	struct rte_mbuf *frames[RELAY_BURST];
	struct roce_station *word;
	uint16_t count;

	if (likely(rte_ring_empty(outbox)))
		return 0;
	word = roce_share_enter(share, queue);
	if (word == NULL)
		return 0;
	count = (uint16_t)rte_ring_dequeue_burst_start(outbox, (void **)frames, RELAY_BURST, NULL);
	count = rte_eth_tx_burst(port->id, port->queues[queue].id, frames, count);
	rte_ring_dequeue_finish(outbox, count);
	__atomic_store_n(&port->queues[queue].nb_relayed, port->queues[queue].nb_relayed + count,
			 __ATOMIC_RELAXED);
	roce_share_exit(share, queue, word);
	return count;
}

int
roce_share_relay(struct roce_share *share)
{
	int count = 0;

	for (uint64_t left = share->queues; left != 0; left &= left - 1)
		count += relay(share, (uint16_t)rte_bsf64(left));
	return count;
}

uint16_t
roce_share_hand_over(struct roce_share *share, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct roce_port *port = share->port;
	const uint16_t index = share->tx_queue;
	struct roce_port_queue *queue;
	struct roce_station *owner;
	uint16_t count;

	if (unlikely(index == ROCE_NO_QUEUE))
		return 0;
	queue = &port->queues[index];
	/* Frames that wait in the outbox may be earlier ones of ours, and nobody may starve. */
	if (likely((share->queues >> index & 1) != 0 && rte_ring_empty(queue->outbox))) {
		count = roce_share_transmit(share, index, frames, nb_frames);
		if (likely((share->queues >> index & 1) != 0))
			return count;
	}
	count = (uint16_t)rte_ring_enqueue_burst(queue->outbox, (void **)frames, nb_frames, NULL);
	/* The frames before the owner; a new owner claims the queue, then looks in the outbox. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	owner = roce_owner_of_word(__atomic_load_n(&queue->owner, __ATOMIC_ACQUIRE));
	if (owner != NULL && owner != share->station)
		share->port->host->hooks->wake(owner);
	return count;
}

bool
roce_share_has_relay(const struct roce_share *share)
{
	for (uint64_t left = share->queues; left != 0; left &= left - 1) {
		if (!rte_ring_empty(share->port->queues[rte_bsf64(left)].outbox))
			return true;
	}
	return false;
}

static bool
try_visit(struct roce_share *share, uint16_t index)
{
	struct roce_port *port = share->port;
	struct roce_port_queue *queue = &port->queues[index];
	struct roce_station *nobody = NULL;

	if (__atomic_load_n(&port->polling, __ATOMIC_RELAXED) != 0 ||
	    !__atomic_load_n(&port->present, __ATOMIC_RELAXED) ||
	    __atomic_load_n(&queue->owner, __ATOMIC_RELAXED) != NULL ||
	    !__atomic_compare_exchange_n(&queue->owner, &nobody, share->station, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		return false;
	share->queues = 0;
	take_over(share, index);
	return true;
}

void
roce_share_visit(struct roce_share *share, bool to_send)
{
	const uint16_t nb_queues = share->port->nb_queues;

	if (nb_queues <= 1) {
		try_visit(share, 0);
		return;
	}
	share->tx_queue = tx_queue_of(share);
	/* Even a station that always has something to send must get round to the other queues. */
	if (to_send && ++share->nb_sending_visits % LONGEST_STAY != 0) {
		try_visit(share, share->tx_queue);
		return;
	}
	share->visited = (share->visited + 1U) % nb_queues;
	try_visit(share, share->visited);
}

/* Whoever met our visit has left frames in the outbox, and may not be back. */
static bool
leave_and_look(struct roce_share *share, uint16_t index)
{
	struct roce_port_queue *queue = &share->port->queues[index];

	if (share->queues != 0) {
		give_up(share, share->queues);
		/* The release before the look; pairs with roce_share_hand_over(). */
		rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
	return !rte_ring_empty(queue->outbox);
}

static void
settle(struct roce_share *share, uint16_t index)
{
	bool moved = true;

	for (unsigned int round = 0; leave_and_look(share, index) && moved &&
				     round < LONGEST_STAY && try_visit(share, index);
	     round++)
		moved = roce_share_relay(share) != 0;
}

void
roce_share_end_visit(struct roce_share *share)
{
	uint16_t visited =
		share->queues != 0 ? (uint16_t)rte_bsf64(share->queues) : share->tx_queue;

	settle(share, visited);
	if (visited != share->tx_queue)
		settle(share, share->tx_queue);
}

/* `polling` is who remains. */
static void
step_down(struct roce_share *share, uint64_t polling)
{
	disarm_all(share);
	give_up(share, share->queues);
	share->settled = false;
	/* With nobody left, a sleeper that has no queue must take over. */
	roce_station_wake_others(share->station, polling != 0 ? polling : UINT64_MAX);
}

void
roce_share_leave(struct roce_share *share)
{
	uint64_t self = RTE_BIT64(share->station->index);
	uint64_t polling;

	if (share->port->is_shared)
		return;
	set_posture(share, ROCE_AWAKE);
	polling = __atomic_fetch_and(&share->port->polling, ~self, __ATOMIC_SEQ_CST);
	if ((polling & self) != 0 || share->queues != 0)
		step_down(share, polling & ~self);
}

enum roce_rest
roce_share_rest(struct roce_share *share)
{
	struct roce_port *port = share->port;
	uint64_t self = RTE_BIT64(share->station->index);
	uint64_t polling = __atomic_load_n(&port->polling, __ATOMIC_SEQ_CST);
	bool armed = true;

	if (port->is_shared)
		return ROCE_REST_FREE;
	if (!__atomic_load_n(&port->present, __ATOMIC_SEQ_CST)) {
		if (share->queues != 0)
			step_down(share, polling);
		return ROCE_REST_FREE;
	}
	while ((polling & ~self) != 0) {
		if (__atomic_compare_exchange_n(&port->polling, &polling, polling & ~self, false,
						__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
			if ((polling & self) != 0 || share->queues != 0)
				step_down(share, polling & ~self);
			set_posture(share, ROCE_ASLEEP);
			return ROCE_REST_FREE;
		}
	}
	roce_share_update(share);
	if (!share->settled || share->polling != self)
		return ROCE_REST_NOT_YET;
	share->settled = false;
	for (uint64_t left = share->queues; left != 0; left &= left - 1)
		armed &= arm(share, (uint16_t)rte_bsf64(left));
	set_posture(share, armed ? ROCE_ASLEEP_ON_WATCH : ROCE_ASLEEP);
	return armed ? ROCE_REST_ON_DESCRIPTORS : ROCE_REST_ON_TIMER;
}
