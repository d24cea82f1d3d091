/* SPDX-License-Identifier: BSD-3-Clause */

/* An ID's addresses and ports. They are the device's own, and never the kernel's. */

#include <unistd.h>

#include "cm/cm.h"

#define FIRST_PICKED_PORT 32768U
#define NB_PICKED_PORTS 28232U /* Linux's range. */
#define SHARE_SIZE 64U
#define NB_SHARES (NB_PICKED_PORTS / SHARE_SIZE)
#define HOP_LIMIT 64
#define SELECTOR_EXACTLY 2

/* The IDs that have a port, by its low bits. */
static struct preload_ids bound_ids[4096];

static int
check_family(const struct sockaddr *addr)
{
	if (addr == NULL)
		return EINVAL;
	if (addr->sa_family == AF_IB)
		return EOPNOTSUPP;
	return addr->sa_family == AF_INET || addr->sa_family == AF_INET6 ? 0 : EINVAL;
}

static bool
is_loopback(const struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_is_ipv4(addr) != 0 ?
		       addr->bytes[sizeof(*addr) - sizeof(struct in_addr)] == IN_LOOPBACKNET :
		       memcmp(addr, &in6addr_loopback, sizeof(*addr)) == 0;
}

/* "This host" is the device's first address of that family. */
static void
make_local(struct rte_rdma_addr *addr)
{
	struct rte_rdma_gid gid;

	for (uint32_t i = 0; i < preload_engine.info.max_gids && preload_gid_find(addr) < 0; i++)
		if (preload_gid_get(i, &gid) &&
		    rte_rdma_addr_is_ipv4(&gid.addr) == rte_rdma_addr_is_ipv4(addr))
			*addr = gid.addr;
}

static bool
overlap(const struct preload_id *id, const struct rte_rdma_addr *addr,
	const struct preload_id *other)
{
	const struct rte_rdma_addr theirs = preload_addr_of_socket(&other->cm.route.addr.src_addr);

	if (rte_rdma_addr_is_ipv4(addr) != rte_rdma_addr_is_ipv4(&theirs))
		return (preload_addr_is_any(addr) && !id->keeps_to_family) ||
		       (preload_addr_is_any(&theirs) && !other->keeps_to_family);
	return preload_addr_is_any(addr) || preload_addr_is_any(&theirs) ||
	       memcmp(addr, &theirs, sizeof(*addr)) == 0;
}

static bool
port_is_taken(const struct preload_id *id, const struct rte_rdma_addr *addr, uint16_t port)
{
	const struct preload_id *other;

	LIST_FOREACH(other, &bound_ids[port % RTE_DIM(bound_ids)], port_link) {
		if (other != id && other->cm.ps == id->cm.ps &&
		    preload_port_of_socket(&other->cm.route.addr.src_addr) == port &&
		    !(id->reuses_address && other->reuses_address) && overlap(id, addr, other))
			return true;
	}
	return false;
}

int
preload_id_keep_port(struct preload_id *id)
{
	const struct sockaddr *bound = &id->cm.route.addr.src_addr;
	const struct rte_rdma_addr addr = preload_addr_of_socket(bound);
	const bool reused = id->reuses_address;

	id->reuses_address = false;
	if (!port_is_taken(id, &addr, preload_port_of_socket(bound)))
		return 0;
	id->reuses_address = reused;
	return EADDRINUSE;
}

/* The sysctl net.ipv6.bindv6only, which a new socket starts with. */
static bool
ipv6_keeps_to_itself(void)
{
	const int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(int);
	int is_on = 0;

	if (fd < 0)
		return false;
	getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &is_on, &size);
	close(fd);
	return is_on != 0;
}

/* The first of some ports that are this process's to pick, among the user's; or 0. */
static uint32_t
claim_share(uint32_t random)
{
	static uint32_t first;
	int error = EADDRINUSE;

	for (uint32_t i = 0; first == 0 && error == EADDRINUSE && i < NB_SHARES; i++) {
		const uint32_t port = FIRST_PICKED_PORT + (random + i) % NB_SHARES * SHARE_SIZE;

		error = preload_claim_name("%u/ports/%u", geteuid(), port);
		if (error == 0)
			first = port;
	}
	return first;
}

/* Returns 0 if none is free. The device sees another process's port only at rdma_listen(). */
static uint16_t
pick_port(const struct preload_id *id, const struct rte_rdma_addr *addr, bool may_listen)
{
	const uint32_t share = may_listen ? claim_share(id->recv_psn) : 0;

	for (uint32_t i = 0; share != 0 && i < SHARE_SIZE; i++) {
		const uint16_t port = share + (id->recv_psn + i) % SHARE_SIZE;

		if (!port_is_taken(id, addr, port))
			return port;
	}
	for (uint32_t i = 0; i < NB_PICKED_PORTS; i++) {
		/* The PSN is random. */
		const uint16_t port = FIRST_PICKED_PORT + (id->recv_psn + i) % NB_PICKED_PORTS;

		if (!port_is_taken(id, addr, port))
			return port;
	}
	return 0;
}

void
preload_id_locate(struct preload_id *id, const struct rte_rdma_addr *local, uint16_t local_port,
		  const struct rte_rdma_addr *peer, uint16_t peer_port)
{
	struct rdma_addr *ends = &id->cm.route.addr;

	preload_addr_to_socket(local, local_port, &ends->src_storage);
	if (preload_addr_is_any(local))
		return;
	id->cm.verbs = preload_cm_device.verbs;
	id->cm.pd = id->cm.pd != NULL ? id->cm.pd : preload_cm_device.pd;
	id->cm.port_num = PRELOAD_PORT;
	ends->addr.ibaddr.pkey = PRELOAD_PKEY;
	memcpy(&ends->addr.ibaddr.sgid, local, sizeof(*local));
	if (peer == NULL)
		return;
	preload_addr_to_socket(peer, peer_port, &ends->dst_storage);
	memcpy(&ends->addr.ibaddr.dgid, peer, sizeof(*peer));
}

static int
bind_id(struct preload_id *id, const struct sockaddr *addr, bool may_listen)
{
	struct rte_rdma_addr local = preload_addr_of_socket(addr);
	uint16_t port = preload_port_of_socket(addr);

	if (id->state != PRELOAD_ID_IDLE)
		return EINVAL;
	if (is_loopback(&local))
		make_local(&local);
	if (!preload_addr_is_any(&local) && preload_gid_find(&local) < 0)
		return EADDRNOTAVAIL;
	if (rte_rdma_addr_is_ipv4(&local) != 0)
		id->keeps_to_family = true;
	else if (!id->has_chosen_family && may_listen)
		id->keeps_to_family = ipv6_keeps_to_itself();
	if (port == 0)
		port = pick_port(id, &local, may_listen);
	if (port == 0 || port_is_taken(id, &local, port))
		return EADDRINUSE;
	preload_id_locate(id, &local, port, NULL, 0);
	id->has_port = true;
	LIST_INSERT_HEAD(&bound_ids[port % RTE_DIM(bound_ids)], id, port_link);
	id->state = PRELOAD_ID_BOUND;
	return 0;
}

int
preload_id_bind(struct preload_id *id, const struct sockaddr *addr)
{
	return bind_id(id, addr, true);
}

int
rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	int error = check_family(addr);

	if (error == 0)
		error = preload_cm_start();
	if (error != 0)
		return preload_result(error);
	PRELOAD_LOCK(-1);
	return preload_result(preload_id_bind(PRELOAD_OF(id, id), addr));
}

/* A device with the kernel's addresses leaves the routes to the kernel. */
static bool
kernel_has_no_route(const struct rte_rdma_addr *source, const struct rte_rdma_addr *dest)
{
	struct sockaddr_storage from, to;
	bool has_none;
	int fd;

	if (preload_engine.has_port || preload_engine.ifindex == 0 || preload_gid_find(dest) >= 0 ||
	    preload_addr_is_multicast(dest))
		return false;
	preload_addr_to_socket(source, 0, &from);
	preload_addr_to_socket(dest, PRELOAD_ROCE_UDP_PORT, &to);
	fd = socket(to.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	has_none = bind(fd, (struct sockaddr *)&from, sizeof(from)) == 0 &&
		   connect(fd, (struct sockaddr *)&to, sizeof(to)) != 0 &&
		   (errno == ENETUNREACH || errno == EHOSTUNREACH);
	close(fd);
	return has_none;
}

/* Any other has the routes, and tells by whether it makes a handle. */
static bool
leads_to(const struct rte_rdma_addr *source, const struct rte_rdma_addr *dest)
{
	const struct rte_rdma_path path = {.dest = *dest, .source = *source};
	struct rte_rdma_ah *ah = rte_rdma_ah_create(preload_cm_device.carrier_pd, &path);

	if (ah != NULL)
		rte_rdma_ah_destroy(ah);
	return ah != NULL;
}

/* Of the addresses that lead there, the one that is most like it. */
static bool
choose_source(const struct rte_rdma_addr *dest, struct rte_rdma_addr *source)
{
	struct rte_rdma_gid gid;
	int best = -1;

	for (uint32_t i = 0; i < preload_engine.info.max_gids; i++) {
		int nb_alike = 0;

		if (!preload_gid_get(i, &gid) ||
		    rte_rdma_addr_is_ipv4(&gid.addr) != rte_rdma_addr_is_ipv4(dest) ||
		    !leads_to(&gid.addr, dest))
			continue;
		while (nb_alike < (int)sizeof(*dest) &&
		       gid.addr.bytes[nb_alike] == dest->bytes[nb_alike])
			nb_alike++;
		if (nb_alike > best) {
			best = nb_alike;
			*source = gid.addr;
		}
	}
	return best >= 0;
}

static int
raise_or_fail(struct preload_id *id, enum rdma_cm_event_type type, int status)
{
	return preload_id_raise(id, type, status) != NULL ? 0 : ENOMEM;
}

static int
resolve_addr(struct preload_id *id, const struct sockaddr *from, const struct sockaddr *to)
{
	const struct sockaddr_storage any = {.ss_family = to->sa_family};
	const struct sockaddr *bound = &id->cm.route.addr.src_addr;
	struct rte_rdma_addr source, dest = preload_addr_of_socket(to);
	int error = 0;

	PRELOAD_LOCK(EPERM);
	if (preload_addr_is_multicast(&dest) && preload_check_multicast() != 0)
		return EOPNOTSUPP;
	if (id->state == PRELOAD_ID_IDLE)
		error = bind_id(id, from != NULL ? from : (const struct sockaddr *)&any, false);
	if (error != 0 || id->state != PRELOAD_ID_BOUND)
		return error != 0 ? error : EINVAL;
	if (preload_addr_is_any(&dest) || is_loopback(&dest))
		make_local(&dest);
	source = preload_addr_of_socket(bound);
	if ((preload_addr_is_any(&source) ? !choose_source(&dest, &source) :
					    !leads_to(&source, &dest)) ||
	    kernel_has_no_route(&source, &dest))
		return raise_or_fail(id, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
	preload_id_locate(id, &source, preload_port_of_socket(bound), &dest,
			  preload_port_of_socket(to));
	id->state = PRELOAD_ID_HAS_ADDRESS;
	return raise_or_fail(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
}

/* The peer's MAC address is asked for later, with the first packet. */
int
rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		  int timeout_ms __rte_unused)
{
	int error = check_family(dst_addr);

	if (src_addr != NULL && src_addr->sa_family == AF_UNSPEC)
		src_addr = NULL;
	if (error == 0 && src_addr != NULL)
		error = check_family(src_addr);
	if (error == 0)
		error = preload_cm_start();
	if (error == 0)
		error = resolve_addr(PRELOAD_OF(id, id), src_addr, dst_addr);
	return preload_id_conclude(PRELOAD_OF(id, id), error);
}

void
preload_id_describe_route(struct preload_id *id)
{
	const uint32_t mtu = id->terms.mtu != 0 ? id->terms.mtu : preload_engine.info.max_mtu;

	id->path = (struct ibv_sa_path_rec){
		.dgid = id->cm.route.addr.addr.ibaddr.dgid,
		.sgid = id->cm.route.addr.addr.ibaddr.sgid,
		.flow_label = htonl(id->terms.flow_label),
		.hop_limit = HOP_LIMIT,
		.traffic_class = id->traffic_class,
		.reversible = 1,
		.numb_path = 1,
		.pkey = PRELOAD_PKEY,
		.mtu_selector = SELECTOR_EXACTLY,
		.mtu = preload_mtu_to_verbs(mtu),
	};
	id->cm.route.path_rec = &id->path;
	id->cm.route.num_paths = 1;
}

static int
resolve_route(struct preload_id *id)
{
	PRELOAD_LOCK(EPERM);
	if (id->state != PRELOAD_ID_HAS_ADDRESS)
		return EINVAL;
	preload_id_describe_route(id);
	id->state = PRELOAD_ID_HAS_ROUTE;
	return raise_or_fail(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

int
rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms __rte_unused)
{
	return preload_id_conclude(PRELOAD_OF(id, id), resolve_route(PRELOAD_OF(id, id)));
}

__be16
rdma_get_src_port(struct rdma_cm_id *id)
{
	return id->route.addr.src_sin.sin_port;
}

__be16
rdma_get_dst_port(struct rdma_cm_id *id)
{
	return id->route.addr.dst_sin.sin_port;
}
