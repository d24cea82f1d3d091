/* SPDX-License-Identifier: BSD-3-Clause */

/* The mock port's data path: what becomes of a frame between the wire and the rings. */

#include <stdlib.h>
#include <sys/eventfd.h>

#include <rte_cycles.h>
#include <rte_ring.h>

#include "mock_driver.h"
#include "mock_hold.h"

#define BUFFER_STEP 1024U
#define WRITE_BACK_BATCH 4U

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define COUNT(field, count) __atomic_add_fetch(&(field), count, __ATOMIC_RELAXED)

struct rte_mempool *mock_wire_pool;

static bool
has_trained(const struct mock_port *port)
{
	return LOAD(port->started) && rte_get_tsc_cycles() - LOAD(port->started_at_tsc) >=
					      rte_get_tsc_hz() / 1000 * port->conf.link_delay_ms;
}

bool
mock_link_is_up(const struct mock_port *port)
{
	return !LOAD(port->conf.link_down) && (port->conf.link_delay_ms == 0 || has_trained(port));
}

static bool
loses_frames(const struct mock_port *port)
{
	return LOAD(port->is_dead) || (port->conf.link_delay_ms != 0 && !has_trained(port));
}

int
mock_rings_fill(struct mock_port *port)
{
	for (unsigned int i = 0; i < port->dev->data->nb_rx_queues; i++) {
		struct mock_queue *queue = &port->queues[i];

		queue->writes_back_each = !port->conf.writes_back_in_fours ||
					  port->dev->data->dev_conf.intr_conf.rxq == 0;
		if (!port->conf.fills_rings)
			continue;
		queue->stock = calloc(queue->nb_rx_descriptors, sizeof(void *));
		if (queue->stock == NULL || rte_pktmbuf_alloc_bulk(port->pool, queue->stock,
								   queue->nb_rx_descriptors) != 0) {
			mock_rings_empty(port);
			return -ENOMEM;
		}
	}
	return 0;
}

void
mock_rings_empty(struct mock_port *port)
{
	for (unsigned int i = 0; i < MOCK_MAX_QUEUES; i++) {
		struct mock_queue *queue = &port->queues[i];
		void *frame;

		mock_hold_release(queue->hold);
		if (queue->stock != NULL)
			rte_pktmbuf_free_bulk(queue->stock, queue->nb_rx_descriptors);
		free(queue->stock);
		queue->stock = NULL;
		while (rte_ring_dequeue(queue->rx, &frame) == 0)
			rte_pktmbuf_free(frame);
	}
}

static void
enter(struct mock_queue *queue, bool *inside)
{
	if (__atomic_exchange_n(inside, true, __ATOMIC_ACQUIRE) || !LOAD(queue->port->started))
		COUNT(queue->port->nb_misuses, 1);
}

static bool
passes_filter(const struct mock_port *port, const struct rte_mbuf *frame)
{
	const struct rte_ether_addr *dest = rte_pktmbuf_mtod(frame, const struct rte_ether_addr *);

	if (!port->conf.filters || port->promiscuous || rte_is_broadcast_ether_addr(dest) ||
	    rte_is_same_ether_addr(dest, port->dev->data->mac_addrs) ||
	    (rte_is_multicast_ether_addr(dest) && port->all_multicast))
		return true;
	for (unsigned int i = 0; i < MOCK_MAX_ADDRESSES; i++) {
		if (memcmp(port->addresses[i], dest, sizeof(*dest)) == 0)
			return true;
	}
	return false;
}

/* Returns NULL, counted, if the pool is empty. */
static struct rte_mbuf *
copy_into_buffers(struct mock_port *port, const struct rte_mbuf *frame)
{
	const uint32_t size = RTE_ALIGN_FLOOR(
		rte_pktmbuf_data_room_size(port->pool) - RTE_PKTMBUF_HEADROOM, BUFFER_STEP);
	struct rte_mbuf *head = NULL;

	for (uint32_t done = 0; done < frame->pkt_len; done += size) {
		const uint16_t length = (uint16_t)RTE_MIN(size, frame->pkt_len - done);
		struct rte_mbuf *piece = rte_pktmbuf_alloc(port->pool);
		const void *bytes;
		char *to;

		if (piece == NULL) {
			COUNT(port->dev->data->rx_mbuf_alloc_failed, 1);
			rte_pktmbuf_free(head);
			return NULL;
		}
		to = rte_pktmbuf_append(piece, length);
		bytes = rte_pktmbuf_read(frame, done, length, to);
		if (bytes != to)
			memcpy(to, bytes, length);
		if (head == NULL)
			head = piece;
		else
			rte_pktmbuf_chain(head, piece);
	}
	COUNT(port->nb_chained, head != NULL && head->nb_segs > 1);
	return head;
}

/* It takes the frame over. Returns NULL if that is dropped. */
static struct rte_mbuf *
receive(struct mock_port *port, struct rte_mbuf *frame)
{
	struct rte_mbuf *received = NULL;

	if (!loses_frames(port) && passes_filter(port, frame))
		received = port->conf.fills_rings ? copy_into_buffers(port, frame) : frame;
	if (received != frame)
		rte_pktmbuf_free(frame);
	if (received != NULL)
		received->port = port->id;
	return received;
}

uint16_t
mock_rx_burst(void *arg, struct rte_mbuf **frames, uint16_t room)
{
	struct mock_queue *queue = arg;
	unsigned int nb_waiting = RTE_MIN(rte_ring_count(queue->rx), (unsigned int)room);
	uint16_t nb_frames = 0;

	enter(queue, &queue->in_rx);
	if (!LOAD(queue->writes_back_each))
		nb_waiting = RTE_ALIGN_FLOOR(nb_waiting, WRITE_BACK_BATCH);
	nb_waiting = rte_ring_dequeue_burst(queue->rx, (void **)frames, nb_waiting, NULL);
	for (unsigned int i = 0; i < nb_waiting; i++) {
		frames[nb_frames] = receive(queue->port, frames[i]);
		nb_frames += frames[nb_frames] != NULL;
	}
	__atomic_store_n(&queue->in_rx, false, __ATOMIC_RELEASE);
	return nb_frames;
}

void
mock_port_notify(struct mock_port *port, uint16_t index)
{
	struct mock_queue *queue = &port->queues[index];
	void *frame;

	if (port->conf.fills_rings && rte_ring_count(queue->rx) > queue->nb_rx_descriptors &&
	    rte_ring_dequeue(queue->rx, &frame) == 0) {
		rte_pktmbuf_free(frame);
		COUNT(port->nb_missed, 1);
	}
	if (!__atomic_exchange_n(&queue->armed, false, __ATOMIC_SEQ_CST))
		return;
	COUNT(queue->nb_interrupts, 1);
	eventfd_write(queue->interrupt_fd, 1);
}

/* The far end pauses us while its ring is full. Returns how many have left. */
static uint16_t
send_on_cable(struct mock_queue *queue, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct mock_port *far_end = queue->port->far_end;
	uint16_t index, count = 0;

	if (loses_frames(queue->port) || !LOAD(far_end->started))
		return nb_frames;
	index = (queue - queue->port->queues) % RTE_MAX(far_end->dev->data->nb_rx_queues, 1);
	for (; count < nb_frames; count++) {
		struct rte_ring *ring = far_end->queues[index].rx;
		struct rte_mbuf *copy = NULL;

		if (rte_ring_count(ring) < far_end->queues[index].nb_rx_descriptors)
			copy = rte_pktmbuf_copy(frames[count], mock_wire_pool, 0, UINT32_MAX);
		if (copy == NULL || rte_ring_enqueue(ring, copy) != 0) {
			rte_pktmbuf_free(copy);
			break;
		}
		mock_port_notify(far_end, index);
	}
	return count;
}

uint16_t
mock_tx_burst(void *arg, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct mock_queue *queue = arg;
	struct mock_port *port = queue->port;
	const uint32_t period = port->conf.reset_every;

	enter(queue, &queue->in_tx);
	nb_frames = RTE_MIN(nb_frames, LOAD(port->tx_limit));
	nb_frames = port->far_end != NULL ?
			    send_on_cable(queue, frames, nb_frames) :
			    RTE_MIN(nb_frames, (uint16_t)rte_ring_free_count(queue->tx));
	if (port->conf.frees_late)
		mock_hold_keep(queue->hold, frames, nb_frames);
	if (port->far_end != NULL || loses_frames(port))
		rte_pktmbuf_free_bulk(frames, nb_frames);
	else
		nb_frames = rte_ring_enqueue_burst(queue->tx, (void **)frames, nb_frames, NULL);
	if (period != 0 && COUNT(port->nb_sent, nb_frames) % period < nb_frames)
		mock_port_raise(port, RTE_ETH_EVENT_INTR_RESET);
	__atomic_store_n(&queue->in_tx, false, __ATOMIC_RELEASE);
	return nb_frames;
}
