/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include <pcap/pcap.h>
#include <pcap/sll.h>
#include <rte_ip.h>
#include <rte_pmd_rdma_roce.h>

#include "modes.h"

#define ROCE_UDP_PORT 4791
#define DESCRIPTION_SIZE 256
#define MAX_IP_PACKET (sizeof(struct rte_ipv6_hdr) + UINT16_MAX)
#define NO_TYPE_FIELD SIZE_MAX
#define GZIP_FIRST_BYTE 0x1f

struct link_type {
	int dlt;
	size_t type_offset; /* Of the EtherType. */
	size_t header_length;
};

static const struct link_type link_types[] = {
	{DLT_EN10MB, offsetof(struct rte_ether_hdr, ether_type), RTE_ETHER_HDR_LEN},
	{DLT_LINUX_SLL, offsetof(struct sll_header, sll_protocol), SLL_HDR_LEN},
	{DLT_LINUX_SLL2, offsetof(struct sll2_header, sll2_protocol), SLL2_HDR_LEN},
	{DLT_RAW, NO_TYPE_FIELD, 0},
	{DLT_IPV4, NO_TYPE_FIELD, 0},
	{DLT_IPV6, NO_TYPE_FIELD, 0},
};

/* What follows a frame's link header and tags. */
struct packet {
	const uint8_t *bytes;
	size_t captured;
	size_t length; /* On the wire. */
	uint16_t ether_type;
	bool has_tag;
	uint16_t tag; /* The innermost VLAN tag's control field. */
};

struct frame_counts {
	uint64_t all;
	uint64_t good;
	uint64_t wrong_icrc;
	uint64_t malformed;
	uint64_t cut_short;
	uint64_t cut_others; /* Some may have been cut before their UDP port. */
};

static uint16_t
get16(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static uint8_t *
put16(uint8_t *bytes, uint16_t value)
{
	bytes[0] = (uint8_t)(value >> 8);
	bytes[1] = (uint8_t)value;
	return bytes + 2;
}

static bool
is_tag(uint16_t type)
{
	return type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ ||
	       type == RTE_ETHER_TYPE_QINQ1;
}

static bool
find_packet(const struct link_type *link, const struct pcap_pkthdr *header, const uint8_t *frame,
	    struct packet *packet)
{
	size_t at = link->header_length;

	if (header->caplen <= at)
		return false;
	if (link->type_offset != NO_TYPE_FIELD)
		packet->ether_type = get16(frame + link->type_offset);
	else
		packet->ether_type = frame[0] >> 4 == 6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
	for (; is_tag(packet->ether_type) && at + RTE_VLAN_HLEN < header->caplen;
	     at += RTE_VLAN_HLEN) {
		packet->has_tag = true;
		packet->tag = get16(frame + at);
		packet->ether_type = get16(frame + at + 2);
	}
	packet->bytes = frame + at;
	packet->length = RTE_MIN(RTE_MAX(header->len, header->caplen) - at, MAX_IP_PACKET);
	packet->captured = RTE_MIN(header->caplen - at, packet->length);
	return true;
}

/* Other traffic is not judged: offloads leave wrong lengths and checksums in a host's captures. */
static bool
is_for_roce(const struct packet *packet)
{
	const uint8_t *ip = packet->bytes;
	bool is_ipv4 = packet->ether_type == RTE_ETHER_TYPE_IPV4;
	size_t udp = is_ipv4 ? (size_t)(ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER :
			       sizeof(struct rte_ipv6_hdr);

	if ((!is_ipv4 && packet->ether_type != RTE_ETHER_TYPE_IPV6) ||
	    udp < sizeof(struct rte_ipv4_hdr) || packet->captured < udp + 4 ||
	    get16(ip + udp + 2) != ROCE_UDP_PORT)
		return false;
	if (!is_ipv4)
		return ip[offsetof(struct rte_ipv6_hdr, proto)] == IPPROTO_UDP;
	return ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] == IPPROTO_UDP &&
	       (get16(ip + offsetof(struct rte_ipv4_hdr, fragment_offset)) &
		RTE_IPV4_HDR_OFFSET_MASK) == 0;
}

/* Give the driver the packet as an Ethernet frame, with its first @p length bytes. */
static int
describe(const struct packet *packet, size_t length, char *text)
{
	static uint8_t frame[RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + MAX_IP_PACKET];
	uint8_t *at = frame + offsetof(struct rte_ether_hdr, ether_type);

	if (packet->has_tag) {
		at = put16(at, RTE_ETHER_TYPE_VLAN);
		at = put16(at, packet->tag);
	}
	at = put16(at, packet->ether_type);
	memcpy(at, packet->bytes, packet->captured);
	memset(at + packet->captured, 0, length - packet->captured);
	return rte_pmd_rdma_roce_frame_describe(frame, (size_t)(at - frame) + length, text,
						DESCRIPTION_SIZE);
}

/* The most IP and transport headers that a description reads: IPv6, UDP, BTH and AtomicETH. */
#define LONGEST_HEADERS (sizeof(struct rte_ipv6_hdr) + 8 + 12 + 28)
#define WRONG_ICRC "wrong ICRC: "

/* Say what the headers of a packet that was cut short hold, if all of them were captured. */
static void
print_headers(const struct packet *packet)
{
	size_t saved = packet->ether_type == RTE_ETHER_TYPE_IPV4 ?
			       sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr) :
			       0;
	char text[DESCRIPTION_SIZE];

	if (packet->captured >= LONGEST_HEADERS - saved &&
	    describe(packet, packet->length, text) == -EBADMSG &&
	    strncmp(text, WRONG_ICRC, strlen(WRONG_ICRC)) == 0)
		printf(": %s", text + strlen(WRONG_ICRC));
}

static void
check_frame(struct frame_counts *counts, const struct link_type *link,
	    const struct pcap_pkthdr *header, const uint8_t *frame)
{
	struct packet packet = {0};
	char text[DESCRIPTION_SIZE];

	counts->all++;
	if (!find_packet(link, header, frame, &packet) || !is_for_roce(&packet)) {
		counts->cut_others += header->caplen < header->len;
		return;
	}

	int verdict = describe(&packet, packet.captured, text);

	if (verdict == -ENOMSG)
		return;
	if (verdict == -EPROTO && packet.captured < packet.length) {
		counts->cut_short++;
		printf("%" PRIu64 ": only %u of %u bytes were captured", counts->all,
		       header->caplen, header->len);
		print_headers(&packet);
		printf("\n");
		return;
	}
	if (verdict == 0)
		counts->good++;
	else if (verdict == -EBADMSG)
		counts->wrong_icrc++;
	else
		counts->malformed++;
	printf("%" PRIu64 ": %s\n", counts->all, text);
}

static int
judge(const struct frame_counts *counts, uint64_t nb_roce, const char *path)
{
	static const char cure[] = "capture whole frames, as with tcpdump -s 0";

	if (nb_roce == 0 && counts->cut_others != 0)
		return failure("%s: no RoCEv2 frame, but frames are cut short; %s", path, cure);
	if (nb_roce == 0)
		return failure("%s: no RoCEv2 frame", path);
	if (counts->cut_short != 0)
		return failure("%s: the ICRC of a frame that is cut short cannot be checked; %s",
			       path, cure);
	return counts->good == nb_roce ? STATUS_OK : STATUS_FAILED;
}

static int
check_frames(pcap_t *capture, const char *path)
{
	const struct link_type *link = NULL;
	struct frame_counts counts = {0};
	struct pcap_pkthdr *header;
	const u_char *frame;
	int outcome;

	for (size_t i = 0; i < RTE_DIM(link_types); i++)
		if (link_types[i].dlt == pcap_datalink(capture))
			link = &link_types[i];
	if (link == NULL)
		return failure("%s: expected Ethernet, Linux cooked or raw IP frames, not %s", path,
			       pcap_datalink_val_to_description_or_dlt(pcap_datalink(capture)));
	while ((outcome = pcap_next_ex(capture, &header, &frame)) == 1)
		check_frame(&counts, link, header, frame);

	uint64_t nb_roce = counts.good + counts.wrong_icrc + counts.malformed + counts.cut_short;

	printf("%" PRIu64 " RoCEv2 frames, %" PRIu64 " with a wrong ICRC, %" PRIu64
	       " malformed, %" PRIu64 " cut short; %" PRIu64 " other frames\n",
	       nb_roce, counts.wrong_icrc, counts.malformed, counts.cut_short,
	       counts.all - nb_roce);
	if (outcome == PCAP_ERROR_BREAK)
		return judge(&counts, nb_roce, path);

	/* libpcap reads a pcapng file only while its interfaces are alike. */
	bool is_mixed = strstr(pcap_geterr(capture), "different from") != NULL;

	return failure(
		"%s: after frame %" PRIu64 ": %s%s", path, counts.all, pcap_geterr(capture),
		is_mixed ? "; take one interface: tshark -r FILE -Y frame.interface_id==0 -w - | "
			   "editcap -F pcap -T ether - NEW" :
			   "");
}

int
check_pcap_run(const char *path)
{
	char error[PCAP_ERRBUF_SIZE];
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");

	if (file == NULL)
		return usage_error("--check-pcap '%s': %s", path, strerror(errno));

	bool is_gzip = ungetc(getc(file), file) == GZIP_FIRST_BYTE;
	pcap_t *capture = pcap_fopen_offline(file, error);

	if (capture == NULL) {
		fclose(file);
		if (is_gzip)
			return failure("%s: it seems compressed; pipe zcat into --check-pcap -",
				       path);
		return failure("%s: expected a pcap or pcapng file: %s", path, error);
	}

	int status = check_frames(capture, path);

	pcap_close(capture);
	return status;
}
