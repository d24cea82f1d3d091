/* SPDX-License-Identifier: BSD-3-Clause */

/* Hash tables and checksums for drivers that have no NIC to do that. */

#include <rte_rdmadev_pmd_frame.h>

/* Each set bit of the input adds the 32 bits of the key that start at its position. */
void
rte_rdma_pmd_toeplitz_init(struct rte_rdma_pmd_toeplitz *toeplitz,
			   const uint8_t key[RTE_RDMA_RSS_KEY_SIZE])
{
	for (unsigned int offset = 0; offset < RTE_RDMA_PMD_MAX_HASH_INPUT; offset++) {
		uint32_t *table = toeplitz->tables[offset];
		uint64_t window = 0;

		for (unsigned int i = 0; i <= sizeof(uint32_t); i++)
			window = window << CHAR_BIT | key[offset + i];
		table[0] = 0;
		for (unsigned int byte = 1; byte <= UINT8_MAX; byte++)
			table[byte] = table[byte & (byte - 1)] ^
				      (uint32_t)(window >> (rte_bsf32(byte) + 1));
	}
}

static size_t
checksum_offset(const struct rte_rdma_pmd_headers *headers)
{
	return headers->protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum) :
						  offsetof(struct rte_udp_hdr, dgram_cksum);
}

/* Packet headers are not aligned, and DPDK's sums assume more than their types say. */
static uint32_t
add_words(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i += sizeof(uint16_t))
		sum += rte_rdma_pmd_be16_at(bytes + i);
	return sum;
}

static uint16_t
fold(uint32_t sum)
{
	sum = (sum >> 16) + (sum & UINT16_MAX);
	return (uint16_t)((sum >> 16) + sum);
}

static uint16_t
ipv4_sum(const uint8_t *ip)
{
	return fold(add_words(0, ip,
			      (size_t)(ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER));
}

/* rte_raw_cksum_mbuf() loses the carries of a segment that starts at an odd place. */
static uint16_t
chain_sum(const struct rte_mbuf *segment, uint32_t offset, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t done = 0; done < length && segment != NULL; segment = segment->next) {
		const uint32_t part = RTE_MIN(segment->data_len - offset, length - done);
		const uint16_t part_sum = rte_be_to_cpu_16(rte_raw_cksum(
			rte_pktmbuf_mtod_offset(segment, const void *, offset), part));

		sum += done % 2 == 0 ? part_sum : rte_bswap16(part_sum);
		done += part;
		offset = 0;
	}
	return fold(sum);
}

/* With the pseudo-header (RFC 768, RFC 8200 8.1). Returns -1 if IP's length does not fit. */
static int32_t
transport_sum(const struct rte_mbuf *frame, const struct rte_rdma_pmd_headers *headers)
{
	const uint32_t offset =
		(uint32_t)(headers->ports - rte_pktmbuf_mtod(frame, const uint8_t *));
	const uint8_t *ip = headers->ip;
	uint32_t length, sum;

	if (rte_rdma_pmd_is_ipv4(headers)) {
		length = rte_rdma_pmd_be16_at(ip + offsetof(struct rte_ipv4_hdr, total_length)) -
			 (uint32_t)(headers->ports - ip);
		sum = add_words(0, ip + offsetof(struct rte_ipv4_hdr, src_addr), 8);
	} else {
		length = rte_rdma_pmd_be16_at(ip + offsetof(struct rte_ipv6_hdr, payload_len));
		sum = add_words(0, ip + offsetof(struct rte_ipv6_hdr, src_addr), 32);
	}
	if (length > frame->pkt_len - offset ||
	    length < checksum_offset(headers) + sizeof(uint16_t))
		return -1;
	return fold(sum + headers->protocol + length + chain_sum(frame, offset, length));
}

static struct rte_rdma_pmd_headers
headers_of(const struct rte_mbuf *frame)
{
	if (frame->data_len < RTE_ETHER_HDR_LEN)
		return (struct rte_rdma_pmd_headers){0};
	return rte_rdma_pmd_headers_parse(rte_pktmbuf_mtod(frame, const uint8_t *),
					  frame->data_len);
}

uint64_t
rte_rdma_pmd_checksums_verify(const struct rte_mbuf *frame)
{
	const struct rte_rdma_pmd_headers headers = headers_of(frame);
	uint64_t flags = 0;

	if (rte_rdma_pmd_is_ipv4(&headers))
		flags = ipv4_sum(headers.ip) == UINT16_MAX ? RTE_MBUF_F_RX_IP_CKSUM_GOOD :
							     RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (headers.ports == NULL)
		return flags;
	/* UDP over IPv4 need not have one. */
	if (flags != 0 && headers.protocol == IPPROTO_UDP &&
	    rte_rdma_pmd_be16_at(headers.ports + checksum_offset(&headers)) == 0)
		return flags | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	return flags | (transport_sum(frame, &headers) == UINT16_MAX ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
								       RTE_MBUF_F_RX_L4_CKSUM_BAD);
}

static void
store(const uint8_t *field, uint16_t value)
{
	const rte_be16_t wire = rte_cpu_to_be_16(value);

	memcpy((void *)(uintptr_t)field, &wire, sizeof(wire));
}

bool
rte_rdma_pmd_checksums_fill(struct rte_mbuf *frame)
{
	const struct rte_rdma_pmd_headers headers = headers_of(frame);
	const uint64_t transport = frame->ol_flags & RTE_MBUF_F_TX_L4_MASK;
	const uint8_t *field;
	int32_t sum;

	if ((frame->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) != 0) {
		if (!rte_rdma_pmd_is_ipv4(&headers))
			return false;
		field = headers.ip + offsetof(struct rte_ipv4_hdr, hdr_checksum);
		store(field, 0);
		store(field, (uint16_t)~ipv4_sum(headers.ip));
	}
	if (transport == RTE_MBUF_F_TX_L4_NO_CKSUM)
		return true;
	if (headers.ports == NULL ||
	    transport != (headers.protocol == IPPROTO_TCP ? RTE_MBUF_F_TX_TCP_CKSUM :
							    RTE_MBUF_F_TX_UDP_CKSUM))
		return false;
	field = headers.ports + checksum_offset(&headers);
	store(field, 0);
	sum = transport_sum(frame, &headers);
	/* To UDP, zero means that there is none. */
	store(field,
	      sum == UINT16_MAX && headers.protocol == IPPROTO_UDP ? UINT16_MAX : (uint16_t)~sum);
	return sum >= 0;
}
