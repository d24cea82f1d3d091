/* SPDX-License-Identifier: BSD-3-Clause */

/* The addresses and ports of IDs. A port belongs to one process at a time. */

#include "cm.h"

#define FIRST_EPHEMERAL_PORT 32768
#define NB_EPHEMERAL_PORTS 28232

static bool
is_any(const struct cm_end *end)
{
	return IN6_IS_ADDR_UNSPECIFIED(&end->address);
}

bool
cm_is_on_device(const struct cm_id *id)
{
	return !is_any(&id->local);
}

static struct cm_end
end_of(const struct sockaddr_in6 *address)
{
	struct cm_end end = {address->sin6_family, ntohs(address->sin6_port), address->sin6_addr};
	struct sockaddr_in ipv4;

	memcpy(&ipv4, address, sizeof(ipv4));
	if (end.family != AF_INET6)
		end.address = in6addr_any;
	if (end.family == AF_INET && ipv4.sin_addr.s_addr != INADDR_ANY) {
		end.address.s6_addr16[5] = UINT16_MAX;
		end.address.s6_addr32[3] = ipv4.sin_addr.s_addr;
	}
	return end;
}

static struct sockaddr_in6
socket_address_of(const struct cm_end *end)
{
	struct sockaddr_in ipv4 = {AF_INET, htons(end->port), {end->address.s6_addr32[3]}};
	struct sockaddr_in6 address = {end->family, htons(end->port)};

	if (end->family == AF_INET)
		memcpy(&address, &ipv4, sizeof(ipv4));
	else
		address.sin6_addr = end->address;
	return address;
}

static uint32_t
name_of(uint16_t port_space, uint16_t port)
{
	return (uint32_t)port_space << 16 | port;
}

static bool
holds(const struct cm_id *id, uint16_t port_space, uint16_t port)
{
	return id->holds_port && id->port_space == port_space && id->local.port == port;
}

static bool
is_held_here(uint16_t port_space, uint16_t port)
{
	const struct cm_id *id;

	LIST_FOREACH(id, &cm_ids, link)
		if (holds(id, port_space, port))
			return true;
	return false;
}

static bool
hears(const struct cm_id *id, sa_family_t family)
{
	return id->local.family == family || (id->local.family == AF_INET6 && !id->ipv6_only);
}

static int
claim_port(const struct cm_id *id, const struct cm_end *end)
{
	const struct cm_id *other;

	LIST_FOREACH(other, &cm_ids, link) {
		if (!holds(other, id->port_space, end->port) ||
		    (!hears(other, end->family) && (end->family == AF_INET || id->ipv6_only)))
			continue;
		if (is_any(end) || is_any(&other->local))
			return EADDRNOTAVAIL;
		if (IN6_ARE_ADDR_EQUAL(&end->address, &other->local.address))
			return EADDRINUSE;
	}
	return fabric_claim(name_of(id->port_space, end->port)) ? 0 : EADDRINUSE;
}

static int
claim_any_port(const struct cm_id *id, struct cm_end *end)
{
	static unsigned int turn;

	for (unsigned int i = 0; i < NB_EPHEMERAL_PORTS; i++) {
		end->port = FIRST_EPHEMERAL_PORT + turn++ % NB_EPHEMERAL_PORTS;
		if (!is_held_here(id->port_space, end->port) && claim_port(id, end) == 0)
			return 0;
	}
	return EADDRNOTAVAIL;
}

int
cm_bind(struct cm_id *id, const struct sockaddr_in6 *address)
{
	struct cm_end end = end_of(address);
	int error;

	if (end.family != AF_INET && end.family != AF_INET6)
		return EAFNOSUPPORT;
	if (id->state != CM_IDLE)
		return EINVAL;
	if (!is_any(&end) && (sim.removed || port_gid_index(&end.address) < 0))
		return EADDRNOTAVAIL;
	error = end.port != 0 ? claim_port(id, &end) : claim_any_port(id, &end);
	if (error != 0)
		return error;
	id->local = end;
	id->holds_port = true;
	id->state = CM_BOUND;
	return 0;
}

void
cm_unbind(struct cm_id *id)
{
	if (!id->holds_port)
		return;
	id->holds_port = false;
	if (!is_held_here(id->port_space, id->local.port))
		fabric_unclaim(name_of(id->port_space, id->local.port));
}

int
cm_resolve(struct cm_id *id, const struct sockaddr_in6 *source, const struct sockaddr_in6 *dest)
{
	struct sockaddr_in6 any = {.sin6_family = dest->sin6_family};
	int error =
		id->state == CM_IDLE ? cm_bind(id, source->sin6_family != 0 ? source : &any) : 0;
	const struct in6_addr *own = port_gid(dest->sin6_family == AF_INET ? 0 : 1);

	if (error != 0)
		return error;
	if (id->state != CM_BOUND || id->local.family != dest->sin6_family)
		return EINVAL;
	id->remote = end_of(dest);
	if (is_any(&id->remote))
		id->remote.address = *own;
	if (sim.removed || !IN6_ARE_ADDR_EQUAL(&id->remote.address, own)) {
		/* Only 127.0.0.0/8 is on the link, and nobody else answers there. */
		bool on_link =
			id->remote.family == AF_INET && id->remote.address.s6_addr[12] == 127;

		cm_id_tell(id, CM_EVENT_ADDR_ERROR, on_link ? -ETIMEDOUT : -ENETUNREACH);
		return 0;
	}
	id->local.address = *own;
	id->state = CM_ADDR_RESOLVED;
	cm_id_tell(id, CM_EVENT_ADDR_RESOLVED, 0);
	return 0;
}

void
cm_describe_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route)
{
	struct ib_user_path_rec *path = &route->ib_route[0];

	route->src_addr = socket_address_of(&id->local);
	route->dst_addr = socket_address_of(&id->remote);
	route->ibdev_index = UINT32_MAX; /* Only netlink gives devices one. */
	if (!cm_is_on_device(id))
		return;
	route->node_guid = htobe64(NODE_GUID);
	route->port_num = PORT_NUM;
	route->num_paths = id->state >= CM_ROUTE_RESOLVED;
	*path = (struct ib_user_path_rec){
		.flow_label = htobe32(id->path.flow_label),
		.reversible = 1,
		.mtu = id->path.mtu,
		.pkey = UINT16_MAX,
		.hop_limit = id->path.hop_limit,
		.traffic_class = id->path.traffic_class,
		.sl = id->path.service_level,
	};
	memcpy(path->sgid, &id->local.address, sizeof(path->sgid));
	memcpy(path->dgid, &id->remote.address, sizeof(path->dgid));
}

struct cm_id *
cm_listener_for(uint16_t port_space, const struct cm_end *end)
{
	struct cm_id *id;

	LIST_FOREACH(id, &cm_ids, link)
		if (id->state == CM_LISTENING && holds(id, port_space, end->port) &&
		    (is_any(&id->local) ? hears(id, end->family) :
					  IN6_ARE_ADDR_EQUAL(&id->local.address, &end->address)))
			break;
	return id;
}

unsigned int
cm_node_for(uint16_t port_space, uint16_t port)
{
	unsigned int holder = fabric_other_holder(name_of(port_space, port));

	return holder != 0 ? holder : fabric_node();
}
