/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes requests in at a port's door. An accept outlives its listener, so a port that has had
 * requests keeps a second door after it closes, for their repeats. That keeps nobody from the port.
 */

#include <stdlib.h>
#include <sys/timerfd.h>

#include "link/local/cm_port.h"
#include "link/local/fds.h"

#define LINGER_S 10
#define MAX_CLOSED 16

struct roce_owned_port {
	struct roce_door door;
	struct roce_member *member;
	struct roce_owner name;
	uint32_t nb_claims; /* Listeners on different addresses share it. */
	uint64_t stations;
	bool was_called;
	struct roce_errand timer; /* Once it is closed. */
	LIST_ENTRY(roce_owned_port) link;
};

static void
take_request(struct roce_door *door, struct roce_letter *letter)
{
	struct roce_owned_port *port = container_of(door, struct roce_owned_port, door);
	struct roce_origin origin;
	struct rte_mbuf *mbuf = roce_member_unpack(port->member, letter, &origin);

	port->was_called = true;
	roce_member_hand_in(port->member, port->stations, origin, mbuf);
}

static bool
is_named(const struct roce_owned_port *port, struct roce_owner name)
{
	return port->name.kind == name.kind && port->name.number == name.number;
}

static struct roce_owned_port *
find_open(const struct roce_owned_ports *ports, struct roce_owner name)
{
	struct roce_owned_port *port;

	LIST_FOREACH(port, &ports->open, link) {
		if (is_named(port, name))
			break;
	}
	return port;
}

static void
forget(struct roce_owned_port *port)
{
	roce_errand_close(&port->timer, port->member->porter.list);
	roce_door_close(&port->door);
	LIST_REMOVE(port, link);
	free(port);
}

static int
add(struct roce_owned_ports *ports, struct roce_owner name, uint64_t stations, bool is_closed)
{
	struct roce_owned_port *port = malloc(sizeof(*port));
	int ret;

	if (port == NULL)
		return -ENOMEM;
	*port = (struct roce_owned_port){
		.member = ports->member, .name = name, .nb_claims = 1, .stations = stations};
	ret = roce_door_open(&port->door, ports->member->porter.list,
			     roce_owner_door(name, is_closed), take_request);
	if (ret == 0 && !is_closed && !ports->member->has_network)
		roce_door_mark(&port->door, roce_owner_door(name, false));
	if (ret != 0)
		free(port);
	else if (is_closed)
		LIST_INSERT_HEAD(&ports->closed, port, link);
	else
		LIST_INSERT_HEAD(&ports->open, port, link);
	return ret;
}

static void
publish(const struct roce_owned_ports *ports)
{
	struct roce_member *member = ports->member;
	const struct roce_owned_port *port;
	unsigned int count = 0;

	memset(member->ports, 0, sizeof(member->ports));
	LIST_FOREACH(port, &ports->open, link) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow LIST_REMOVE(). */
		member->ports[count++] = port->name.number;
		if (count == RTE_DIM(member->ports))
			break;
	}
	roce_member_announce(member);
}

int
roce_ports_claim(struct roce_owned_ports *ports, struct roce_owner name, uint64_t stations,
		 bool must_be_new)
{
	struct roce_owned_port *port;
	int ret;

	pthread_mutex_lock(&ports->member->porter.lock);
	ret = add(ports, name, stations, false);
	if (ret == 0)
		publish(ports);
	port = ret == -EADDRINUSE && !must_be_new ? find_open(ports, name) : NULL;
	if (port != NULL) {
		port->nb_claims++;
		port->stations |= stations;
		ret = 0;
	}
	pthread_mutex_unlock(&ports->member->porter.lock);
	return ret;
}

/* Those past the newest few, and any of this name. */
static void
forget_closed(struct roce_owned_ports *ports, unsigned int nb_kept, struct roce_owner name)
{
	unsigned int count = 0;

	for (struct roce_owned_port *port = LIST_FIRST(&ports->closed), *next; port != NULL;
	     port = next) {
		next = LIST_NEXT(port, link);
		if (count++ >= nb_kept || is_named(port, name))
			forget(port);
	}
}

static void
stop_lingering(struct roce_errand *timer)
{
	forget(container_of(timer, struct roce_owned_port, timer));
}

static void
linger(struct roce_owned_ports *ports, const struct roce_owned_port *open)
{
	static const struct itimerspec later = {.it_value.tv_sec = LINGER_S};
	struct roce_owned_port *port;

	forget_closed(ports, MAX_CLOSED - 1, open->name);
	if (add(ports, open->name, open->stations, true) != 0)
		return;
	port = LIST_FIRST(&ports->closed);
	if (roce_errand_open(&port->timer, ports->member->porter.list,
			     roce_fd_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)), EPOLLIN,
			     stop_lingering) == 0)
		timerfd_settime(port->timer.fd, 0, &later, NULL);
	else
		forget(port);
}

void
roce_ports_release(struct roce_owned_ports *ports, struct roce_owner name)
{
	struct roce_owned_port *port;

	pthread_mutex_lock(&ports->member->porter.lock);
	port = find_open(ports, name);
	if (--port->nb_claims == 0) {
		roce_door_answer(&port->door);
		if (port->was_called)
			linger(ports, port);
		forget(port);
		publish(ports);
	}
	pthread_mutex_unlock(&ports->member->porter.lock);
}

void
roce_ports_free(struct roce_owned_ports *ports)
{
	pthread_mutex_lock(&ports->member->porter.lock);
	forget_closed(ports, 0, (struct roce_owner){ROCE_OWNER_NONE});
	pthread_mutex_unlock(&ports->member->porter.lock);
}
