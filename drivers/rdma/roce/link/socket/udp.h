/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_UDP_H
#define ROCE_LINK_SOCKET_UDP_H

/* The kernel's UDP sockets, and what they say of a datagram in place of its headers. */

#include <netinet/in.h>
#include <sys/socket.h>

#include "wire/frame.h"

union roce_endpoint {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

/* Room for the control messages of a datagram, coming or going. */
struct roce_udp_control {
	_Alignas(struct cmsghdr)
		uint8_t bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
			      CMSG_SPACE(sizeof(struct in_pktinfo)) + 4 * CMSG_SPACE(sizeof(int))];
};

/* These return a descriptor that never blocks, or -errno. */

/* It joins the user's other sockets on port 4791. With `coalesces`, a read may hold many packets.
 */
int roce_udp_open_receiver(bool coalesces);
/* It gets the datagrams for port 4791 of one multicast group, from one interface. */
int roce_udp_open_member(const struct rte_rdma_addr *group, uint32_t interface);
/* It is not connected and never fragments, so Linux counts the IPv4 IDs of each send from 0. */
int roce_udp_open_sender(bool is_ipv6, uint16_t *port, bool *segments);
/* A sender to take over from another, on its port. */
int roce_udp_open_successor(int old, bool is_ipv6, uint16_t port);

/* How many sockets in this network namespace have port 4791 on all addresses. */
uint32_t roce_udp_count_receivers(void);

/* Address a message along a flow, to port 4791. Its name and control buffers are set. */
void roce_udp_address(struct msghdr *message, const struct roce_flow *flow, uint32_t interface);
/* Returns 0 and the source that the kernel would pick, if it has a route for a flow; or -errno. */
int roce_udp_find_route(const struct roce_flow *flow, uint32_t interface,
			struct rte_rdma_addr *source);
/* Have the kernel cut it into packets of this size. */
void roce_udp_segment(struct msghdr *message, uint16_t size);

void roce_endpoint_read(const union roce_endpoint *endpoint, struct rte_rdma_addr *addr,
			uint16_t *port);

struct roce_datagram {
	struct roce_flow flow;
	struct roce_prefix prefix;
	const uint8_t *bytes; /* Of the packets not yet taken. */
	uint32_t length;
	uint32_t segment; /* The length of all packets but the last. */
	uint32_t nb_dropped; /* By the socket, ever; or 0. */
	uint16_t next_id; /* The likeliest IPv4 ID. */
};

void roce_udp_describe(struct msghdr *message, uint32_t length, struct roce_datagram *datagram);

enum roce_udp_verdict {
	ROCE_UDP_INTACT,
	ROCE_UDP_SOLVED, /* Its ICRC is right for an IPv4 ID that was not to be expected. */
	ROCE_UDP_BAD_ICRC,
};

/*
 * Rebuild the frame of the datagram's next packet, whose length passes roce_packet_length_ok().
 * `last_id` is that of the socket's last packet.
 */
enum roce_udp_verdict roce_udp_rebuild(struct roce_datagram *datagram, uint32_t length,
				       uint16_t *last_id, const struct roce_icrc *icrc,
				       uint8_t *frame);

#endif /* ROCE_LINK_SOCKET_UDP_H */
