/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes reports, and reads queries of any version, which all start alike. */

#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <rte_rdmadev_pmd_frame.h>

#include "link/ethernet/control.h"

#define REPEAT_NS UINT64_C(1000000000)
#define BUCKET_GAP_NS UINT64_C(1000000)
#define OPTIONS_UNIT 8U

/* What follows the fixed IP header: a router alert, and the message. */
struct ipv4_report {
	uint8_t alert[4];
	struct igmp message;
};

struct ipv6_report {
	uint8_t alert[OPTIONS_UNIT];
	struct mld_hdr message;
};

static const struct rte_rdma_addr all_hosts[] = {
	{{[10] = 0xff, 0xff, 224, 0, 0, 1}},
	{{0xff, 0x02, [15] = 1}},
};
static const struct rte_rdma_addr all_routers[] = {
	{{[10] = 0xff, 0xff, 224, 0, 0, 2}},
	{{0xff, 0x02, [15] = 2}},
};

static uint32_t
write_ipv4(const struct roce_flow *flow, const struct rte_rdma_addr *group, bool is_member,
	   uint8_t *bytes)
{
	struct ipv4_report report = {
		{IPOPT_RA, sizeof(report.alert)},
		{is_member ? IGMP_V2_MEMBERSHIP_REPORT : IGMP_V2_LEAVE_GROUP},
	};
	const uint32_t offset = roce_ip_write(flow, IPPROTO_IGMP, sizeof(report), bytes);
	struct rte_ipv4_hdr *ip = (void *)(bytes + offset - ROCE_IPV4_SIZE);

	memcpy(&report.message.igmp_group, group->bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
	       sizeof(struct in_addr));
	report.message.igmp_cksum = ~rte_raw_cksum(&report.message, sizeof(report.message));
	memcpy(bytes + offset, &report, sizeof(report));
	ip->version_ihl += sizeof(report.alert) / RTE_IPV4_IHL_MULTIPLIER;
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	return offset + sizeof(report);
}

static uint32_t
write_ipv6(const struct roce_flow *flow, const struct rte_rdma_addr *group, bool is_member,
	   uint8_t *bytes)
{
	struct ipv6_report report = {
		{IPPROTO_ICMPV6, 0, IP6OPT_ROUTER_ALERT, 2, 0, 0, IP6OPT_PADN, 0},
		{{is_member ? MLD_LISTENER_REPORT : MLD_LISTENER_REDUCTION}},
	};
	const uint32_t offset = roce_ip_write(flow, IPPROTO_HOPOPTS, sizeof(report), bytes);

	memcpy(&report.message.mld_addr, group, sizeof(*group));
	report.message.mld_cksum =
		~roce_icmp_sum(flow, (const uint8_t *)&report.message, sizeof(report.message));
	memcpy(bytes + offset, &report, sizeof(report));
	return offset + sizeof(report);
}

static void
send_from(struct roce_tx *tx, const struct rte_rdma_gid *source, const struct rte_rdma_addr *group,
	  bool is_member)
{
	const bool is_ipv6 = !rte_rdma_addr_is_ipv4(group);
	struct roce_flow flow = {
		.dest = is_member ? *group : all_routers[is_ipv6],
		.vlan = source->vlan,
		.hop_limit = 1,
	};
	uint8_t *bytes = roce_tx_frame_begin(tx);

	if (bytes == NULL)
		return;
	/* MLD takes a link-local source or none (RFC 3590, 4). */
	if (!is_ipv6 || roce_addr_is_link_local(&source->addr))
		flow.source = source->addr;
	memcpy(flow.source_mac, tx->share->station->settings.addresses.mac, ROCE_MAC_SIZE);
	roce_multicast_mac(&flow.dest, flow.dest_mac);
	roce_tx_frame_end(tx, (is_ipv6 ? write_ipv6 : write_ipv4)(&flow, group, is_member, bytes));
}

/* From each address of the group's family, so that each VLAN hears of it. */
static void
report(struct roce_tx *tx, const struct rte_rdma_addr *group, bool is_member)
{
	const struct roce_gid *gids = tx->share->station->settings.addresses.gids;
	const bool is_ipv6 = !rte_rdma_addr_is_ipv4(group);

	if (!tx->share->port->answers || roce_addr_equal(group, &all_hosts[is_ipv6]))
		return;
	for (const struct roce_gid *entry = gids; entry < gids + ROCE_MAX_GIDS; entry++) {
		if (roce_gid_in_use(entry) && !rte_rdma_addr_is_ipv4(&entry->gid.addr) == is_ipv6)
			send_from(tx, &entry->gid, group, is_member);
	}
}

static void
go_on(struct roce_timer *timer)
{
	struct roce_igmp *igmp = container_of(timer, struct roce_igmp, timer);
	struct roce_station *station = igmp->tx->share->station;
	const struct roce_membership *next = NULL;

	for (; next == NULL && igmp->nb_buckets_left != 0; igmp->nb_buckets_left--) {
		igmp->bucket = (igmp->bucket + 1) % ROCE_MEMBERSHIP_BUCKETS;
		next = roce_memberships_next_group(station->host, igmp->bucket, NULL);
	}
	for (; next != NULL; next = roce_memberships_next_group(station->host, igmp->bucket, next))
		report(igmp->tx, &next->base.group, true);
	if (igmp->nb_buckets_left != 0)
		roce_timer_start(&station->wheel, timer, station->now_ns + BUCKET_GAP_NS);
}

void
roce_igmp_init(struct roce_igmp *igmp, struct roce_tx *tx)
{
	*igmp = (struct roce_igmp){.tx = tx, .timer.fire = go_on};
}

static void
start_round(struct roce_igmp *igmp, uint64_t delay_ns)
{
	struct roce_station *station = igmp->tx->share->station;

	igmp->nb_buckets_left = ROCE_MEMBERSHIP_BUCKETS;
	if (!roce_timer_running(&igmp->timer))
		roce_timer_start(&station->wheel, &igmp->timer, station->now_ns + delay_ns);
}

void
roce_igmp_announce(struct roce_igmp *igmp, const struct rte_rdma_addr *group)
{
	const bool is_member = roce_host_is_in(igmp->tx->share->station->host, group);

	report(igmp->tx, group, is_member);
	/* The report may be lost. */
	if (is_member)
		start_round(igmp, REPEAT_NS);
}

/* The group is zero in a query about all. */
static bool
read_query(const uint8_t *frame, uint32_t length, struct rte_rdma_addr *group)
{
	const struct rte_rdma_pmd_headers headers = rte_rdma_pmd_headers_parse(frame, length);
	const uint8_t *ip = headers.ip;
	size_t at, left;

	if (ip == NULL)
		return false;
	left = (size_t)(frame + length - ip);
	if (rte_rdma_pmd_is_ipv4(&headers)) {
		at = (size_t)(ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;
		if (headers.protocol != IPPROTO_IGMP || left < at + sizeof(struct igmp))
			return false;
		*group = rte_rdma_addr_from_ipv4(ip + at + offsetof(struct igmp, igmp_group));
		return ip[at] == IGMP_MEMBERSHIP_QUERY;
	}
	if (headers.protocol != IPPROTO_HOPOPTS || left < ROCE_IPV6_SIZE + OPTIONS_UNIT)
		return false;
	at = ROCE_IPV6_SIZE + (ip[ROCE_IPV6_SIZE + 1] + 1) * OPTIONS_UNIT;
	if (ip[ROCE_IPV6_SIZE] != IPPROTO_ICMPV6 || left < at + sizeof(struct mld_hdr))
		return false;
	memcpy(group, ip + at + offsetof(struct mld_hdr, mld_addr), sizeof(*group));
	return ip[at] == MLD_LISTENER_QUERY;
}

bool
roce_igmp_input(struct roce_igmp *igmp, const struct rte_mbuf *mbuf)
{
	struct rte_rdma_addr group;

	if (!read_query(rte_pktmbuf_mtod(mbuf, const uint8_t *), mbuf->data_len, &group))
		return false;
	if (!rte_rdma_pmd_addr_is_multicast(&group))
		start_round(igmp, 0);
	else if (roce_host_is_in(igmp->tx->share->station->host, &group))
		report(igmp->tx, &group, true);
	return true;
}
