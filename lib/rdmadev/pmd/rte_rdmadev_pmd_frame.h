/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_FRAME_H
#define RTE_RDMADEV_PMD_FRAME_H

/* What a NIC does for a raw frame, in software: its type, its hash and its checksums. */

#include <netinet/in.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include <rte_rdmadev_pmd_raw.h>

#define RTE_RDMA_PMD_MAX_HASH_INPUT 36U /* Two IPv6 addresses and two ports. */
#define RTE_RDMA_PMD_TAGGED 0x1000U /* Beside a VLAN ID. */

/* The headers that lie whole in a frame's first segment. */
struct rte_rdma_pmd_headers {
	const uint8_t *ip; /* NULL unless it is IPv4 or IPv6. */
	const uint8_t *ports; /* NULL unless it is TCP or UDP, and no fragment. */
	uint32_t packet_type;
	uint32_t rss_fields; /* The RTE_RDMA_RSS_* bits that apply to it. */
	uint16_t ether_type;
	uint16_t vlan; /* The outer ID with RTE_RDMA_PMD_TAGGED, or 0. */
	uint8_t protocol;
};

static __rte_always_inline uint16_t
rte_rdma_pmd_be16_at(const uint8_t *bytes)
{
	rte_be16_t value;

	memcpy(&value, bytes, sizeof(value));
	return rte_be_to_cpu_16(value);
}

static __rte_always_inline void
rte_rdma_pmd_transport_parse(struct rte_rdma_pmd_headers *headers, const uint8_t *next,
			     const uint8_t *end)
{
	/* An IP version's bit is followed by those of its TCP and its UDP. */
	if (headers->protocol == IPPROTO_UDP &&
	    end - next >= (ptrdiff_t)sizeof(struct rte_udp_hdr)) {
		headers->packet_type |= RTE_PTYPE_L4_UDP;
		headers->rss_fields |= headers->rss_fields << 2;
		headers->ports = next;
	} else if (headers->protocol == IPPROTO_TCP &&
		   end - next >= (ptrdiff_t)sizeof(struct rte_tcp_hdr)) {
		headers->packet_type |= RTE_PTYPE_L4_TCP;
		headers->rss_fields |= headers->rss_fields << 1;
		headers->ports = next;
	}
}

static __rte_always_inline void
rte_rdma_pmd_ipv4_parse(struct rte_rdma_pmd_headers *headers, const uint8_t *ip, const uint8_t *end)
{
	const ptrdiff_t size = (ptrdiff_t)(ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;

	if (unlikely(ip[0] != RTE_IPV4_VHL_DEF) &&
	    (ip[0] >> 4 != 4 || size < (ptrdiff_t)sizeof(struct rte_ipv4_hdr) || size > end - ip))
		return;
	headers->ip = ip;
	headers->packet_type |= RTE_PTYPE_L3_IPV4_EXT_UNKNOWN;
	headers->rss_fields = RTE_RDMA_RSS_IPV4;
	headers->protocol = ip[offsetof(struct rte_ipv4_hdr, next_proto_id)];
	if (unlikely((rte_rdma_pmd_be16_at(ip + offsetof(struct rte_ipv4_hdr, fragment_offset)) &
		      (RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) != 0))
		headers->packet_type |= RTE_PTYPE_L4_FRAG;
	else
		rte_rdma_pmd_transport_parse(headers, ip + size, end);
}

/* Extension headers are not followed. */
static __rte_always_inline void
rte_rdma_pmd_ipv6_parse(struct rte_rdma_pmd_headers *headers, const uint8_t *ip, const uint8_t *end)
{
	if (unlikely(ip[0] >> 4 != 6))
		return;
	headers->ip = ip;
	headers->packet_type |= RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;
	headers->rss_fields = RTE_RDMA_RSS_IPV6;
	headers->protocol = ip[offsetof(struct rte_ipv6_hdr, proto)];
	if (unlikely(headers->protocol == IPPROTO_FRAGMENT))
		headers->packet_type |= RTE_PTYPE_L4_FRAG;
	else
		rte_rdma_pmd_transport_parse(headers, ip + sizeof(struct rte_ipv6_hdr), end);
}

/* `length` is at least that of an Ethernet header. Up to two tags are passed over. */
static __rte_always_inline struct rte_rdma_pmd_headers
rte_rdma_pmd_headers_parse(const uint8_t *frame, uint32_t length)
{
	struct rte_rdma_pmd_headers headers = {.packet_type = RTE_PTYPE_L2_ETHER};
	const uint8_t *next = frame + RTE_ETHER_HDR_LEN;
	const uint8_t *end = frame + length;
	uint16_t type = rte_rdma_pmd_be16_at(next - RTE_ETHER_TYPE_LEN);

	for (int tags = 0; unlikely(type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ) &&
			   tags < 2 && end - next >= RTE_VLAN_HLEN;
	     tags++) {
		if (tags == 0)
			headers.vlan = (rte_rdma_pmd_be16_at(next) & RTE_ETHER_MAX_VLAN_ID) |
				       RTE_RDMA_PMD_TAGGED;
		next += RTE_VLAN_HLEN;
		type = rte_rdma_pmd_be16_at(next - RTE_ETHER_TYPE_LEN);
	}
	headers.ether_type = type;
	if (type == RTE_ETHER_TYPE_IPV4 && end - next >= (ptrdiff_t)sizeof(struct rte_ipv4_hdr))
		rte_rdma_pmd_ipv4_parse(&headers, next, end);
	else if (type == RTE_ETHER_TYPE_IPV6 &&
		 end - next >= (ptrdiff_t)sizeof(struct rte_ipv6_hdr))
		rte_rdma_pmd_ipv6_parse(&headers, next, end);
	return headers;
}

static __rte_always_inline bool
rte_rdma_pmd_is_ipv4(const struct rte_rdma_pmd_headers *headers)
{
	return (headers->rss_fields & RTE_RDMA_RSS_IPV4) != 0;
}

/* The hash is linear, so each byte of the input has a table. */
struct rte_rdma_pmd_toeplitz {
	uint32_t tables[RTE_RDMA_PMD_MAX_HASH_INPUT][256];
};

__rte_internal void rte_rdma_pmd_toeplitz_init(struct rte_rdma_pmd_toeplitz *toeplitz,
					       const uint8_t key[RTE_RDMA_RSS_KEY_SIZE]);

static __rte_always_inline uint32_t
rte_rdma_pmd_toeplitz_part(const struct rte_rdma_pmd_toeplitz *toeplitz, unsigned int offset,
			   const uint8_t *bytes, unsigned int length)
{
	uint32_t hash = 0;

#pragma GCC unroll 32
	for (unsigned int i = 0; i < length; i++)
		hash ^= toeplitz->tables[offset + i][bytes[i]];
	return hash;
}

/* `fields` are those chosen that apply to the frame, and not none. */
static __rte_always_inline uint32_t
rte_rdma_pmd_toeplitz_hash(const struct rte_rdma_pmd_toeplitz *toeplitz,
			   const struct rte_rdma_pmd_headers *headers, uint32_t fields)
{
	const bool has_ports = (fields & ~(RTE_RDMA_RSS_IPV4 | RTE_RDMA_RSS_IPV6)) != 0;
	uint32_t hash;

	if (rte_rdma_pmd_is_ipv4(headers)) {
		hash = rte_rdma_pmd_toeplitz_part(
			toeplitz, 0, headers->ip + offsetof(struct rte_ipv4_hdr, src_addr), 8);
		return has_ports ?
			       hash ^ rte_rdma_pmd_toeplitz_part(toeplitz, 8, headers->ports, 4) :
			       hash;
	}
	hash = rte_rdma_pmd_toeplitz_part(
		toeplitz, 0, headers->ip + offsetof(struct rte_ipv6_hdr, src_addr), 32);
	return has_ports ? hash ^ rte_rdma_pmd_toeplitz_part(toeplitz, 32, headers->ports, 4) :
			   hash;
}

/* Returns RTE_MBUF_F_RX_{IP,L4}_CKSUM_* flags. */
__rte_internal uint64_t rte_rdma_pmd_checksums_verify(const struct rte_mbuf *frame);

/* Write those that the frame's flags ask for. Returns false if its headers are not as it says. */
__rte_internal bool rte_rdma_pmd_checksums_fill(struct rte_mbuf *frame);

#define RTE_RDMA_PMD_TX_CHECKSUMS (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK)

static __rte_always_inline bool
rte_rdma_pmd_frame_is_sendable(const struct rte_rdma_raw_qp *qp, const struct rte_mbuf *frame)
{
	return likely(frame->pkt_len - RTE_ETHER_HDR_LEN <=
		      qp->max_frame_size - RTE_ETHER_HDR_LEN) &&
	       likely(frame->nb_segs <= qp->conf.max_segs);
}

#endif /* RTE_RDMADEV_PMD_FRAME_H */
