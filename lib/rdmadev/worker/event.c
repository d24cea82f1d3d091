/* SPDX-License-Identifier: BSD-3-Clause */

/* Events are pending bits in their objects, so raising one needs no room and loses nothing. */

#include "base/trace.h"
#include "worker/worker.h"

void
rte_rdma_pmd_event_raise(struct rte_rdma_worker *worker, struct rte_rdma_event_source *source,
			 enum rte_rdma_event_type type, int32_t status)
{
	rdma_trace_event(worker->dev->dev_id, type, source->object, status);
	if (source->pending == 0) {
		TAILQ_INSERT_TAIL(&worker->priv->events, source, link);
		source->status = 0;
	}
	source->pending |= 1U << type;
	if (status != 0 || type == source->status_type) {
		source->status_type = type;
		source->status = status;
	}
}

void
rte_rdma_pmd_qp_failed(struct rte_rdma_qp *qp, enum rte_rdma_status status)
{
	qp->failure = status;
	rte_rdma_pmd_event_raise(qp->worker, &qp->events, RTE_RDMA_EVENT_QP_FATAL, status);
}

void
rte_rdma_pmd_event_withdraw(struct rte_rdma_worker *worker, struct rte_rdma_event_source *source)
{
	if (source->pending != 0)
		TAILQ_REMOVE(&worker->priv->events, source, link);
	source->pending = 0;
}

void
rte_rdma_pmd_event_broadcast(struct rte_rdma_dev *dev, enum rte_rdma_event_type type,
			     int32_t status)
{
	struct rdma_worker_private *priv;

	rdma_trace_event(dev->dev_id, type, NULL, status);
	rdma_dev_lock(dev);
	LIST_FOREACH(priv, &dev->priv->workers, link) {
		if (type == RTE_RDMA_EVENT_LINK_CHANGE)
			__atomic_store_n(&priv->link_status, status, __ATOMIC_RELAXED);
		/* Orders the status before the bit; pairs with take_broadcast(). */
		__atomic_fetch_or(&priv->broadcasts, 1U << type, __ATOMIC_RELEASE);
		rte_rdma_pmd_worker_wake(priv->worker);
	}
	rdma_dev_unlock(dev);
}

bool
rdma_worker_has_events(const struct rdma_worker_private *priv)
{
	return !TAILQ_EMPTY(&priv->events) || !TAILQ_EMPTY(&priv->closed) ||
	       !rte_ring_empty(priv->async.ring) ||
	       __atomic_load_n(&priv->broadcasts, __ATOMIC_RELAXED) != 0;
}

static bool
take_answer(struct rdma_worker_private *priv, struct rte_rdma_event *event)
{
	struct rdma_command *call = rdma_command_receive(&priv->async);

	if (call == NULL)
		return false;
	*event = (struct rte_rdma_event){
		.type = RTE_RDMA_EVENT_ASYNC_DONE,
		.status = call->result,
		.user = call->arg,
	};
	rdma_command_free(call);
	return true;
}

static bool
take_broadcast(struct rdma_worker_private *priv, struct rte_rdma_event *event)
{
	uint32_t pending = __atomic_load_n(&priv->broadcasts, __ATOMIC_RELAXED);

	if (pending == 0)
		return false;
	*event = (struct rte_rdma_event){.type = rte_bsf32(pending)};
	__atomic_fetch_and(&priv->broadcasts, ~(1U << event->type), __ATOMIC_ACQUIRE);
	if (event->type == RTE_RDMA_EVENT_LINK_CHANGE)
		event->status = __atomic_load_n(&priv->link_status, __ATOMIC_RELAXED);
	return true;
}

/* A source's types come in ascending order, which is that of a connection's life. */
static bool
take_raised(struct rdma_worker_private *priv, struct rte_rdma_event *event)
{
	struct rte_rdma_event_source *source = TAILQ_FIRST(&priv->events);
	uint32_t type;

	if (source == NULL)
		return false;
	type = rte_bsf32(source->pending);
	*event = (struct rte_rdma_event){
		.type = type,
		.status = type == source->status_type ? source->status : 0,
		.object = source->object,
		.user = source->user,
	};
	source->pending &= ~(1U << type);
	if (source->pending == 0)
		TAILQ_REMOVE(&priv->events, source, link);
	return true;
}

uint16_t
rte_rdma_event_poll(struct rte_rdma_worker *worker, struct rte_rdma_event *events,
		    uint16_t nb_events)
{
	int ret = rdma_worker_check_holder(worker, __func__);
	uint16_t count = 0;

	if (ret == 0 && events == NULL && nb_events != 0)
		ret = RDMA_REFUSE(worker->dev, EINVAL, "events is NULL");
	if (unlikely(ret != 0)) {
		rte_errno = -ret;
		return 0;
	}
	while (count < nb_events && (take_answer(worker->priv, &events[count]) ||
				     take_broadcast(worker->priv, &events[count])))
		count++;
	/* Handling any event may destroy any object, so an event that names one comes alone. */
	if (count != 0 || nb_events == 0)
		return count;
	/* The end of a close waits for the rest, so that it is its QP's last event. */
	return take_raised(worker->priv, events) || rdma_closed_take(worker->priv, events);
}

const char *
rte_rdma_event_name(uint32_t type)
{
	static const char *const names[] = {
		[RTE_RDMA_EVENT_ASYNC_DONE] = "asynchronous call done",
		[RTE_RDMA_EVENT_CONNECT_REQUEST] = "connect request",
		[RTE_RDMA_EVENT_CONNECTED] = "connected",
		[RTE_RDMA_EVENT_CONNECT_FAILED] = "connect failed",
		[RTE_RDMA_EVENT_DISCONNECTED] = "disconnected",
		[RTE_RDMA_EVENT_QP_FATAL] = "QP fatal",
		[RTE_RDMA_EVENT_CQ_OVERRUN] = "CQ overrun",
		[RTE_RDMA_EVENT_CQ_NOTIFY] = "CQ notify",
		[RTE_RDMA_EVENT_SRQ_LOW] = "SRQ low",
		[RTE_RDMA_EVENT_LINK_CHANGE] = "link change",
		[RTE_RDMA_EVENT_ADDR_CHANGE] = "address change",
		[RTE_RDMA_EVENT_QP_CLOSED] = "QP closed",
	};

	RTE_BUILD_BUG_ON(RTE_DIM(names) >
			 8 * RTE_SIZEOF_FIELD(struct rte_rdma_event_source, pending));
	return type < RTE_DIM(names) ? names[type] : "unknown event";
}
