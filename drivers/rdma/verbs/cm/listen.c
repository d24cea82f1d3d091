/* SPDX-License-Identifier: BSD-3-Clause */

/* Listeners, and their requests until these are answered. */

#include <endian.h>

#include "cm/conn.h"
#include "device/sockaddr.h"

#define KERNEL_BACKLOG 1024 /* Requests that the CM thread has yet to read. */
#define CHECK_PERIOD_MS 100

static struct verbs_listener *
listener_of(struct rte_rdma_listener *base)
{
	return container_of(base, struct verbs_listener, base);
}

/* Returns 0 or a positive errno. */
static int
bind_to(struct verbs_dev *dev, struct rdma_cm_id *id, const struct rte_rdma_addr *addr,
	uint16_t port)
{
	struct sockaddr_storage address;

	verbs_addr_to_socket(addr, port, verbs_interface_of(dev, addr), &address);
	return rdma_bind_addr(id, (struct sockaddr *)&address) == 0 ? 0 : errno;
}

static int
bind_to_all(struct verbs_dev *dev, struct rdma_cm_id *id, const struct rte_rdma_listener *base)
{
	static const struct rte_rdma_addr any_ipv4 = {{[10] = 0xff, [11] = 0xff}};
	int one_family = !base->has_both_families;
	int error;

	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family,
			    sizeof(one_family)) != 0)
		return errno;
	/* On iWARP an IPv6 listener resets IPv4 callers, whatever that option says. */
	error = dev->is_iwarp && base->has_both_families ?
			EAFNOSUPPORT :
			bind_to(dev, id, &base->addr, base->port);
	if (error == EAFNOSUPPORT && base->has_both_families)
		error = bind_to(dev, id, &any_ipv4, base->port);
	return error == EADDRNOTAVAIL ? EADDRINUSE : error;
}

static int
bind_to_one(struct verbs_dev *dev, struct rdma_cm_id *id, const struct rte_rdma_addr *addr,
	    uint16_t port)
{
	int error = bind_to(dev, id, addr, port);

	/* The kernel says that too of a port that is taken on all addresses. */
	if (error == EADDRNOTAVAIL && bind_to(dev, id, addr, 0) == 0)
		return EADDRINUSE;
	if (error == ENODEV || (error == 0 && !verbs_id_is_on_port(dev, id)))
		return EADDRNOTAVAIL;
	return error;
}

static int
open_port(struct verbs_dev *dev, struct verbs_listener *listener)
{
	struct rte_rdma_listener *base = &listener->base;
	char text[RTE_RDMA_ADDR_STRLEN];
	int error = base->is_any ? bind_to_all(dev, listener->id, base) :
				   bind_to_one(dev, listener->id, &base->addr, base->port);

	if (error == 0 && rdma_listen(listener->id, KERNEL_BACKLOG) != 0)
		error = errno;
	if (error == EADDRINUSE)
		return VERBS_REFUSE(EADDRINUSE, dev->base.name, "port %u is in use", base->port);
	if (error == EADDRNOTAVAIL)
		return VERBS_REFUSE(EADDRNOTAVAIL, dev->base.name, "%s is not the port's address",
				    rte_rdma_addr_format(&base->addr, text, sizeof(text)));
	if (error != 0)
		return verbs_fail(dev, "listen", error);
	base->port = be16toh(rdma_get_src_port(listener->id));
	return 0;
}

int
verbs_listen(struct rte_rdma_listener *base)
{
	enum rdma_port_space space = base->qp_type == RTE_RDMA_QP_UD ? RDMA_PS_UDP : RDMA_PS_TCP;
	struct verbs_listener *listener = listener_of(base);
	struct verbs_dev *dev = verbs_dev_of(base->dev);
	struct verbs_cm *cm = dev->cm;
	int ret;

	if (rte_rdma_pmd_forked)
		return -EPERM;
	if (rdma_create_id(cm->channel, &listener->id, NULL, space) != 0)
		return verbs_fail(dev, "create a listener's ID", errno);
	rte_rdma_pmd_lobby_init(&listener->lobby);
	pthread_mutex_lock(&cm->lock);
	ret = open_port(dev, listener);
	if (ret == 0)
		LIST_INSERT_HEAD(&cm->listeners, listener, link);
	else
		rdma_destroy_id(listener->id);
	pthread_mutex_unlock(&cm->lock);
	return ret;
}

static void
close_port(struct verbs_listener *listener)
{
	if (listener->id != NULL)
		rdma_destroy_id(listener->id);
	listener->id = NULL;
}

/* The lobby must not be empty. */
static struct verbs_conn *
next_waiting(struct verbs_listener *listener)
{
	struct rte_rdma_pmd_ticket *ticket = rte_rdma_pmd_lobby_next(&listener->lobby);

	return container_of(ticket, struct verbs_conn, ticket);
}

void
verbs_listener_stop(struct rte_rdma_listener *base)
{
	struct verbs_listener *listener = listener_of(base);
	struct verbs_cm *cm = verbs_dev_of(base->dev)->cm;
	struct verbs_conn *conn;

	pthread_mutex_lock(&cm->lock);
	close_port(listener);
	LIST_REMOVE(listener, link);
	while (listener->lobby.nb_tickets != 0)
		verbs_conn_discard(next_waiting(listener));
	while ((conn = LIST_FIRST(&listener->offered)) != NULL) {
		verbs_request_leave(conn);
		/* The library dismisses those that their workers have taken. */
		if (__atomic_exchange_n(&conn->offered_to, NULL, __ATOMIC_RELAXED) != NULL)
			verbs_conn_hang_up(conn);
	}
	pthread_mutex_unlock(&cm->lock);
}

static void
take_request(struct verbs_cm *cm, struct verbs_listener *listener,
	     const struct rdma_cm_event *event)
{
	struct verbs_conn *request = NULL;

	/* Listening on all addresses brings the requests of all devices. */
	if (verbs_id_is_on_port(cm->dev, event->id))
		request = verbs_conn_alloc(cm);
	if (request == NULL) {
		rdma_reject(event->id, NULL, 0);
		rdma_destroy_id(event->id);
		return;
	}
	event->id->context = request;
	request->id = event->id;
	request->is_passive = true;
	request->is_lookup = listener->base.qp_type == RTE_RDMA_QP_UD;
	request->phase = VERBS_CONN_WAITING;
	verbs_conn_note_ends(request);
	verbs_conn_note_offer(request, event);
	if (!rte_rdma_pmd_lobby_enter(&listener->lobby, &request->ticket,
				      &request->learned.peer_addr, UINT32_MAX))
		verbs_conn_discard(request);
}

void
verbs_listener_take_event(struct verbs_cm *cm, const struct rdma_cm_event *event)
{
	bool is_request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct verbs_listener *listener;

	LIST_FOREACH(listener, &cm->listeners, link) {
		if (listener->id != (is_request ? event->listen_id : event->id))
			continue;
		if (is_request)
			take_request(cm, listener, event);
		else if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
			close_port(listener);
		return;
	}
}

/* The next in turn that has room, so that a stuck worker gets no more than its backlog. */
static int
choose_backlog(struct verbs_listener *listener)
{
	for (uint16_t i = 0; i < listener->base.nb_backlogs; i++) {
		uint32_t index = listener->next_backlog++ % listener->base.nb_backlogs;

		if (listener->nb_offered[index] < listener->base.max_requests)
			return (int)index;
	}
	return -1;
}

static void
offer(struct verbs_listener *listener, struct verbs_conn *request, uint16_t index)
{
	struct rte_rdma_backlog *backlog = &listener->base.backlogs[index];
	int mtu = verbs_conn_path_mtu(request);

	if (mtu < 0) {
		verbs_conn_discard(request);
		return;
	}
	LIST_INSERT_HEAD(&listener->offered, request, offered_link);
	listener->nb_offered[index]++;
	request->listener = listener;
	request->backlog_index = index;
	request->phase = VERBS_CONN_OFFERED;
	request->asked_mtu = (uint32_t)mtu;
	request->offered_to = backlog;
	verbs_conn_assign(request, backlog->worker);
	verbs_conn_wake_at(request, verbs_cm_now_ms() + CHECK_PERIOD_MS);
	verbs_conn_tell(request, VERBS_NEWS_REQUEST, 0);
}

void
verbs_listeners_offer(struct verbs_cm *cm)
{
	struct verbs_listener *listener;

	LIST_FOREACH(listener, &cm->listeners, link) {
		while (listener->lobby.nb_tickets != 0) {
			int index = choose_backlog(listener);

			if (index < 0)
				break;
			offer(listener, next_waiting(listener), (uint16_t)index);
		}
	}
}

/* The kernel raises no event for an ID that has not been accepted, so we ask. */
void
verbs_request_check(struct verbs_conn *request)
{
	if (request->id == NULL || request->asked_mtu == 0)
		return;
	if (verbs_conn_path_mtu(request) >= 0) {
		verbs_conn_wake_at(request, verbs_cm_now_ms() + CHECK_PERIOD_MS);
		return;
	}
	rdma_destroy_id(request->id);
	request->id = NULL;
	verbs_conn_tell(request, VERBS_NEWS_ABANDONED, 0);
}
