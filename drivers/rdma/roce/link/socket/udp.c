/* SPDX-License-Identifier: BSD-3-Clause */

/* Opens sockets, and turns flows into control messages and back. */

#include <errno.h>
#include <limits.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>

#include "link/address.h"
#include "link/local/fds.h"
#include "link/socket/udp.h"
#include "wire/ip_id.h"

#define SEND_BUFFER_SIZE (4 << 20) /* The kernel lowers it to net.core.wmem_max. */
#define FORCED_BUFFER_SIZE (16 << 20)

static bool
set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int
open_udp(bool is_ipv6)
{
	return roce_fd_adopt(
		socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static socklen_t
write_endpoint(union roce_endpoint *endpoint, bool is_ipv6, uint16_t port)
{
	memset(endpoint, 0, sizeof(*endpoint));
	endpoint->ipv4.sin_family = is_ipv6 ? AF_INET6 : AF_INET;
	endpoint->ipv4.sin_port = htons(port);
	return is_ipv6 ? sizeof(endpoint->ipv6) : sizeof(endpoint->ipv4);
}

static int
bind_or_close(int fd, bool is_set_up, bool is_ipv6, uint16_t port)
{
	union roce_endpoint any;
	int error;

	if (is_set_up && bind(fd, &any.any, write_endpoint(&any, is_ipv6, port)) == 0)
		return fd;
	error = errno;
	roce_fd_close(fd);
	return -error;
}

/*
 * The kernel lowers the request to net.core.rmem_max, which only the administrator may pass. It
 * reports twice what it has granted, and takes memory only for packets that wait.
 */
static bool
widen_receive_buffer(int fd)
{
	socklen_t length = sizeof(int);
	int size;

	if (!set(fd, SOL_SOCKET, SO_RCVBUF, INT_MAX) ||
	    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &length) != 0)
		return false;
	if (size / 2 < FORCED_BUFFER_SIZE)
		set(fd, SOL_SOCKET, SO_RCVBUFFORCE, FORCED_BUFFER_SIZE);
	return true;
}

static bool
set_up_receiver(int fd, bool has_ipv6, bool coalesces)
{
	set(fd, SOL_UDP, UDP_GRO, coalesces);
	set(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
	set(fd, SOL_IP, IP_MULTICAST_ALL, 0);
	if (!set(fd, SOL_SOCKET, SO_REUSEPORT, 1) ||
	    !set(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) || !widen_receive_buffer(fd) ||
	    !set(fd, SOL_IP, IP_PKTINFO, 1) || !set(fd, SOL_IP, IP_RECVTOS, 1) ||
	    !set(fd, SOL_IP, IP_RECVTTL, 1))
		return false;
	if (!has_ipv6)
		return true;
	set(fd, SOL_IPV6, IPV6_MULTICAST_ALL, 0);
	/* NICs send no UDP checksum, even on IPv6. */
	return set(fd, SOL_IPV6, IPV6_V6ONLY, 0) && set(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1) &&
	       set(fd, SOL_IPV6, IPV6_RECVTCLASS, 1) && set(fd, SOL_IPV6, IPV6_RECVHOPLIMIT, 1) &&
	       set(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1);
}

/* One socket takes both IP versions, unless the kernel has been told to do without IPv6. */
int
roce_udp_open_receiver(bool coalesces)
{
	int fd = open_udp(true);
	const bool has_ipv6 = fd != -EAFNOSUPPORT;

	if (!has_ipv6)
		fd = open_udp(false);
	if (fd < 0)
		return fd;
	return bind_or_close(fd, set_up_receiver(fd, has_ipv6, coalesces), has_ipv6, ROCE_UDP_PORT);
}

int
roce_udp_open_member(const struct rte_rdma_addr *group, uint32_t interface)
{
	const bool is_ipv6 = !rte_rdma_addr_is_ipv4(group);
	const int fd = open_udp(is_ipv6);
	struct roce_udp_control control;
	union roce_endpoint end;
	struct msghdr message = {.msg_name = &end, .msg_control = &control};
	int error;

	if (fd < 0)
		return fd;
	roce_udp_address(&message, &(struct roce_flow){.dest = *group}, interface);
	/* Before Linux 5.7 this needs a privilege. It matters if two interfaces have the group. */
	set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface);
	if (set_up_receiver(fd, is_ipv6, true) && bind(fd, &end.any, message.msg_namelen) == 0 &&
	    rte_rdma_pmd_kernel_join(fd, group, interface) == 0)
		return fd;
	error = errno;
	roce_fd_close(fd);
	return -error;
}

static int
open_sender(bool is_ipv6, uint16_t port)
{
	const int fd = open_udp(is_ipv6);
	bool is_set_up;

	if (fd < 0)
		return fd;
	is_set_up = is_ipv6 ? set(fd, SOL_IPV6, IPV6_V6ONLY, 1) &&
				      set(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO) &&
				      set(fd, SOL_IPV6, IPV6_RECVERR, 1) :
			      set(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) &&
				      set(fd, SOL_IP, IP_RECVERR, 1);
	is_set_up = is_set_up && set(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_SIZE) &&
		    set(fd, SOL_SOCKET, SO_REUSEPORT, port != 0);
	return bind_or_close(fd, is_set_up, is_ipv6, port);
}

int
roce_udp_open_sender(bool is_ipv6, uint16_t *port, bool *segments)
{
	const int fd = open_sender(is_ipv6, 0);
	union roce_endpoint bound = {0};
	socklen_t size = sizeof(bound);

	if (fd < 0)
		return fd;
	*segments = set(fd, SOL_UDP, UDP_SEGMENT, 0);
	getsockname(fd, &bound.any, &size);
	*port = ntohs(bound.ipv4.sin_port);
	return fd;
}

int
roce_udp_open_successor(int old, bool is_ipv6, uint16_t port)
{
	return set(old, SOL_SOCKET, SO_REUSEPORT, 1) ? open_sender(is_ipv6, port) : -errno;
}

/* A line starts as in "12: 00000000:12B7". */
static uint32_t
count_in(const char *path)
{
	FILE *table = fopen(path, "re");
	uint32_t count = 0;
	char line[256];

	if (table == NULL)
		return 0;
	while (fgets(line, sizeof(line), table) != NULL) {
		const char *colon = strchr(line, ':');

		colon = colon != NULL ? colon + 1 + strspn(colon + 1, " 0") : "";
		count += *colon == ':' && strtoul(colon + 1, NULL, 16) == ROCE_UDP_PORT;
	}
	fclose(table);
	return count;
}

uint32_t
roce_udp_count_receivers(void)
{
	return count_in("/proc/thread-self/net/udp6") + count_in("/proc/thread-self/net/udp");
}

static void
add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *header = RTE_PTR_ADD(message->msg_control, message->msg_controllen);

	memset(header, 0, CMSG_SPACE(size));
	*header = (struct cmsghdr){CMSG_LEN(size), level, type};
	memcpy(CMSG_DATA(header), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

void
roce_udp_address(struct msghdr *message, const struct roce_flow *flow, uint32_t interface)
{
	const bool is_ipv6 = !rte_rdma_addr_is_ipv4(&flow->dest);
	const bool is_multicast = rte_rdma_pmd_addr_is_multicast(&flow->dest);
	const int traffic_class = flow->traffic_class, hop_limit = flow->hop_limit;
	const int level = is_ipv6 ? SOL_IPV6 : SOL_IP;
	union roce_endpoint *dest = message->msg_name;

	message->msg_namelen = write_endpoint(dest, is_ipv6, ROCE_UDP_PORT);
	message->msg_controllen = 0;
	if (is_ipv6) {
		struct in6_pktinfo info = {0};

		memcpy(&dest->ipv6.sin6_addr, &flow->dest, sizeof(flow->dest));
		memcpy(&info.ipi6_addr, &flow->source, sizeof(flow->source));
		if (is_multicast || IN6_IS_ADDR_LINKLOCAL(&dest->ipv6.sin6_addr) ||
		    IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr))
			dest->ipv6.sin6_scope_id = info.ipi6_ifindex = interface;
		add_control(message, level, IPV6_PKTINFO, &info, sizeof(info));
	} else {
		struct in_pktinfo info = {.ipi_ifindex = is_multicast ? (int)interface : 0};

		memcpy(&dest->ipv4.sin_addr, flow->dest.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
		       sizeof(struct in_addr));
		memcpy(&info.ipi_spec_dst, flow->source.bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
		       sizeof(struct in_addr));
		add_control(message, level, IP_PKTINFO, &info, sizeof(info));
	}
	add_control(message, level, is_ipv6 ? IPV6_TCLASS : IP_TOS, &traffic_class, sizeof(int));
	add_control(message, level, is_ipv6 ? IPV6_HOPLIMIT : IP_TTL, &hop_limit, sizeof(int));
}

/* Connecting a UDP socket looks the route up, and sends nothing. */
int
roce_udp_find_route(const struct roce_flow *flow, uint32_t interface, struct rte_rdma_addr *source)
{
	const int fd = open_udp(!rte_rdma_addr_is_ipv4(&flow->dest));
	struct roce_udp_control control;
	union roce_endpoint end;
	struct msghdr message = {.msg_name = &end, .msg_control = &control};
	uint16_t port;
	int ret = 0;

	if (fd < 0)
		return fd;
	roce_udp_address(&message, flow, interface);
	if (connect(fd, &end.any, message.msg_namelen) == 0 &&
	    getsockname(fd, &end.any, &message.msg_namelen) == 0)
		roce_endpoint_read(&end, source, &port);
	else
		ret = -errno;
	roce_fd_close(fd);
	return ret;
}

void
roce_udp_segment(struct msghdr *message, uint16_t size)
{
	add_control(message, SOL_UDP, UDP_SEGMENT, &size, sizeof(size));
}

void
roce_endpoint_read(const union roce_endpoint *endpoint, struct rte_rdma_addr *addr, uint16_t *port)
{
	if (endpoint->any.sa_family == AF_INET6)
		memcpy(addr, &endpoint->ipv6.sin6_addr, sizeof(*addr));
	else
		*addr = rte_rdma_addr_from_ipv4((const uint8_t *)&endpoint->ipv4.sin_addr);
	*port = ntohs(endpoint->ipv4.sin_port);
}

static void
read_control(const struct cmsghdr *header, struct roce_datagram *datagram)
{
	const uint8_t *value = CMSG_DATA(header);
	struct roce_flow *flow = &datagram->flow;
	uint32_t number = value[0];

	if (header->cmsg_len == CMSG_LEN(sizeof(number)))
		memcpy(&number, value, sizeof(number));
	switch (header->cmsg_level << 16 | header->cmsg_type) {
	case SOL_IP << 16 | IP_PKTINFO:
		flow->dest = rte_rdma_addr_from_ipv4(value + offsetof(struct in_pktinfo, ipi_addr));
		break;
	case SOL_IPV6 << 16 | IPV6_PKTINFO:
		memcpy(&flow->dest, value, sizeof(flow->dest));
		break;
	case SOL_IP << 16 | IP_TOS:
	case SOL_IPV6 << 16 | IPV6_TCLASS:
		flow->traffic_class = (uint8_t)number;
		break;
	case SOL_IP << 16 | IP_TTL:
	case SOL_IPV6 << 16 | IPV6_HOPLIMIT:
		flow->hop_limit = (uint8_t)number;
		break;
	case SOL_UDP << 16 | UDP_GRO:
		datagram->segment = number;
		break;
	case SOL_SOCKET << 16 | SO_RXQ_OVFL:
		datagram->nb_dropped = number;
		break;
	default:
		break;
	}
}

void
roce_udp_describe(struct msghdr *message, uint32_t length, struct roce_datagram *datagram)
{
	struct roce_flow *flow = &datagram->flow;

	*datagram = (struct roce_datagram){.bytes = message->msg_iov->iov_base, .length = length};
	roce_endpoint_read(message->msg_name, &flow->source, &flow->udp_source_port);
	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header != NULL;
	     header = CMSG_NXTHDR(message, header))
		read_control(header, datagram);
	if (datagram->segment == 0)
		datagram->segment = length;
	if (rte_rdma_pmd_addr_is_multicast(&flow->dest))
		roce_multicast_mac(&flow->dest, flow->dest_mac);
	roce_prefix_init(&datagram->prefix, flow);
}

enum roce_udp_verdict
roce_udp_rebuild(struct roce_datagram *datagram, uint32_t length, uint16_t *last_id,
		 const struct roce_icrc *icrc, uint8_t *frame)
{
	const struct roce_prefix *prefix = &datagram->prefix;
	const uint32_t covered = length - ROCE_ICRC_SIZE;
	const uint32_t received = roce_icrc_load(datagram->bytes + covered);
	const uint16_t onward_id = *last_id + 1;
	uint16_t id = datagram->next_id++;
	const uint32_t difference =
		roce_frame_wrap(prefix, id, datagram->bytes, covered, icrc, frame) ^ received;
	int32_t id_change;

	roce_icrc_store(frame + prefix->bth_offset + covered, received);
	if (likely(difference == 0)) {
		*last_id = id;
		return ROCE_UDP_INTACT;
	}
	if (prefix->is_ipv6)
		return ROCE_UDP_BAD_ICRC;
	id_change = roce_ip_id_solve(difference, ROCE_IPV4_SIZE + ROCE_UDP_SIZE + covered);
	if (id_change < 0)
		return ROCE_UDP_BAD_ICRC;
	id ^= (uint16_t)id_change;
	roce_frame_set_id(prefix, id, frame);
	*last_id = id;
	datagram->next_id = id + 1;
	return id == onward_id || id == 0 ? ROCE_UDP_INTACT : ROCE_UDP_SOLVED;
}
