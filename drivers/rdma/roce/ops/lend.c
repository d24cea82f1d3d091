/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls of an application that keeps its port, and lends the device a share of it. */

#include <rte_errno.h>

#include <ethdev_driver.h>

#include "base/log.h"
#include "engine/poll.h"
#include "link/ethernet/sort.h"
#include "link/pool.h"
#include "rte_pmd_rdma_roce.h"

#define LONGEST_HEADERS 128U /* Up to the end of UDP's, with tags and IP options. */

struct loan {
	struct roce_worker *worker;
	uint16_t queue_id;
};

/* Returns 0 or a negative errno, logged. */
static int
check_shared(const struct rte_rdma_worker *worker)
{
	struct roce_dev *dev;
	int ret;

	if (worker == NULL)
		return ROCE_REFUSE(EINVAL, "rdma_roce", "the worker is NULL");
	if (likely(worker->dev->ops->worker_poll == roce_worker_poll &&
		   roce_dev_of(worker->dev)->port.is_shared))
		return 0;
	ret = roce_dev_find(worker->dev->dev_id, &dev);
	return ret != 0 ? ret :
			  ROCE_REFUSE(ENOTSUP, dev->base.name, "it has no port with shared=1");
}

static int
accept_loan(void *arg)
{
	const struct loan *loan = arg;
	const struct roce_worker *worker = loan->worker;
	struct roce_share *share = &roce_worker_ethernet(worker)->share;

	if (share->queues != 0)
		return ROCE_REFUSE(EBUSY, worker->dev->base.name, "worker %u has queue %u already",
				   worker->base.index, share->port->queues[worker->base.index].id);
	if (!roce_share_take_loan(share, loan->queue_id))
		return ROCE_REFUSE(EBUSY, worker->dev->base.name, "another worker has queue %u",
				   loan->queue_id);
	return 0;
}

/* Other workers may be using an outbox at any time, so it stays until the device closes. */
static int
make_outbox(struct roce_dev *dev, unsigned int slot)
{
	struct rte_ring *ring = roce_frame_ring_create(ROCE_OUTBOX_SIZE, dev->base.info.socket_id);
	struct rte_ring *none = NULL;

	if (ring == NULL)
		return ROCE_REFUSE(ENOMEM, dev->base.name, "no memory for a queue's outbox");
	if (!__atomic_compare_exchange_n(&dev->port.queues[slot].outbox, &none, ring, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		roce_frame_ring_free(ring);
	return 0;
}

/* Such a queue frees a whole batch into the pool of its first mbuf, and we have our own pool. */
static bool
frees_into_one_pool(const struct rte_eth_dev_data *data, uint16_t queue_id)
{
	uint64_t offloads = data->dev_conf.txmode.offloads;
	struct rte_eth_txq_info queue;

	if (rte_eth_tx_queue_info_get(data->port_id, queue_id, &queue) == 0)
		offloads |= queue.conf.offloads;
	return (offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
}

int
rte_pmd_rdma_roce_queue_lend(struct rte_rdma_worker *worker, uint16_t queue_id)
{
	const struct rte_eth_dev_data *data;
	struct roce_dev *dev;
	int ret = check_shared(worker);

	if (ret != 0)
		return ret;
	dev = roce_dev_of(worker->dev);
	if (!__atomic_load_n(&dev->port.present, __ATOMIC_RELAXED))
		return ROCE_REFUSE(ENODEV, dev->base.name, "its port has been removed");
	data = rte_eth_devices[dev->port.id].data;
	if (!data->dev_started)
		return ROCE_REFUSE(EINVAL, dev->base.name, "port %u is not started", dev->port.id);
	if (queue_id >= data->nb_tx_queues || data->tx_queues[queue_id] == NULL)
		return ROCE_REFUSE(EINVAL, dev->base.name, "port %u has no transmit queue %u",
				   dev->port.id, queue_id);
	if (frees_into_one_pool(data, queue_id))
		return ROCE_REFUSE(
			EINVAL, dev->base.name,
			"queue %u of port %u has the offload MBUF_FAST_FREE; turn it off", queue_id,
			dev->port.id);
	ret = roce_port_check_loan(&dev->port, queue_id);
	if (ret == 0)
		ret = make_outbox(dev, worker->index);
	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(worker, accept_loan,
					       &(struct loan){roce_worker_of(worker), queue_id});
	if (ret == 0)
		roce_port_check_link(&dev->port);
	return ret;
}

static int
end_loan(void *arg)
{
	struct roce_worker *worker = arg;
	struct roce_ethernet *ethernet = roce_worker_ethernet(worker);

	if (ethernet->share.queues == 0)
		return ROCE_REFUSE(ENOENT, worker->dev->base.name, "worker %u has no queue",
				   worker->base.index);
	roce_tx_flush(&ethernet->tx);
	roce_share_end_loan(&ethernet->share);
	return 0;
}

int
rte_pmd_rdma_roce_queue_take_back(struct rte_rdma_worker *worker)
{
	int ret = check_shared(worker);

	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(worker, end_loan, roce_worker_of(worker));
	if (ret == 0)
		roce_port_check_link(&roce_dev_of(worker->dev)->port);
	return ret;
}

static void
overhear(struct roce_worker *worker, struct rte_mbuf *frame)
{
	struct rte_mbuf *whole = frame;

	if (frame->nb_segs != 1)
		whole = rte_pktmbuf_copy(frame, worker->dev->host.pool, 0, UINT32_MAX);
	if (whole != NULL)
		roce_ethernet_overhear(roce_worker_ethernet(worker), whole);
	if (whole != frame)
		rte_pktmbuf_free(whole);
}

static bool
is_for_engine(struct roce_worker *worker, struct rte_mbuf *frame)
{
	const uint32_t length = RTE_MIN(frame->pkt_len, LONGEST_HEADERS);
	struct rte_rdma_pmd_headers headers;
	uint8_t gathered[LONGEST_HEADERS];
	/* A port that splits headers from payloads may cut a frame anywhere. */
	const uint8_t *bytes = rte_pktmbuf_read(frame, 0, length, gathered);

	if (unlikely(length < RTE_ETHER_HDR_LEN || bytes == NULL))
		return false;
	headers = rte_rdma_pmd_headers_parse(bytes, length);
	if (unlikely(roce_frame_may_be_control(&headers)))
		overhear(worker, frame);
	return roce_frame_is_ours(&worker->station, bytes, &headers);
}

uint16_t
rte_pmd_rdma_roce_input(struct rte_rdma_worker *worker, struct rte_mbuf **frames,
			uint16_t nb_frames)
{
	struct rte_mbuf *ours[ROCE_BURST];
	struct roce_worker *self;
	uint16_t nb_ours = 0;
	uint16_t nb_left = 0;
	int ret = check_shared(worker);

	if (unlikely(ret != 0)) {
		rte_errno = -ret;
		return nb_frames;
	}
	if (nb_frames == 0 || unlikely(!rte_rdma_pmd_worker_enter(worker, __func__)))
		return nb_frames;
	self = roce_worker_of(worker);
	roce_worker_refresh(self);
	roce_share_begin(&roce_worker_ethernet(self)->share, true);
	for (uint16_t i = 0; i < nb_frames; i++) {
		if (!is_for_engine(self, frames[i])) {
			frames[nb_left++] = frames[i];
			continue;
		}
		ours[nb_ours++] = frames[i];
		if (nb_ours == ROCE_BURST) {
			roce_ethernet_take(roce_worker_ethernet(self), ours, nb_ours);
			nb_ours = 0;
		}
	}
	if (nb_ours != 0)
		roce_ethernet_take(roce_worker_ethernet(self), ours, nb_ours);
	rte_rdma_pmd_worker_leave(worker);
	return nb_left;
}
