/* SPDX-License-Identifier: BSD-3-Clause */

/* Describing and counting a capture's frames. */

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <pcap/pcap.h>
#include <rte_ether.h>
#include <rte_pmd_rdma_roce.h>

#include "base/status.h"
#include "pcap/check_pcap.h"
#include "pcap/unwrap.h"

#define DESCRIPTION_SIZE 256
#define GZIP_FIRST_BYTE 0x1f

struct frame_counts {
	uint64_t all;
	uint64_t good;
	uint64_t wrong_icrc;
	uint64_t malformed;
	uint64_t cut_short;
	uint64_t cut_by_tunnel; /* Among those. */
	uint64_t hidden;
	uint64_t cut_others; /* Some may have been cut before their UDP port. */
};

static uint8_t *
put16(uint8_t *bytes, uint16_t value)
{
	bytes[0] = (uint8_t)(value >> 8);
	bytes[1] = (uint8_t)value;
	return bytes + 2;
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
end_line(const struct packet *packet)
{
	if (packet->tunnel != NULL)
		printf(" (in %s)", packet->tunnel);
	printf("\n");
}

static void
check_frame(struct frame_counts *counts, const struct link_type *link,
	    const struct pcap_pkthdr *header, const uint8_t *frame)
{
	struct packet packet;
	enum content content = unwrap(link, header, frame, &packet);
	char text[DESCRIPTION_SIZE];

	counts->all++;
	if (content != CONTENT_ROCE) {
		counts->hidden += content == CONTENT_HIDDEN;
		counts->cut_others += header->caplen < header->len;
		return;
	}

	int verdict = describe(&packet, packet.captured, text);

	if (verdict == -ENOMSG)
		return;
	if (verdict == -EPROTO && packet.captured < packet.length) {
		counts->cut_short++;
		counts->cut_by_tunnel += packet.is_partial;
		printf("%" PRIu64 ": only %u of %zu bytes were captured", counts->all,
		       header->caplen, header->caplen + packet.length - packet.captured);
		print_headers(&packet);
		end_line(&packet);
		return;
	}
	if (verdict == 0)
		counts->good++;
	else if (verdict == -EBADMSG)
		counts->wrong_icrc++;
	else
		counts->malformed++;
	printf("%" PRIu64 ": %s", counts->all, text);
	end_line(&packet);
}

static int
judge(const struct frame_counts *counts, uint64_t nb_roce, const char *path)
{
	const char *cure = counts->cut_by_tunnel == 0 ?
				   "capture whole frames, as with tcpdump -s 0" :
				   "the tunnel has truncated or fragmented them, so raise its MTU";

	if (nb_roce == 0 && counts->cut_others != 0)
		return failure("%s: no RoCEv2 frame, but frames are cut short; %s", path, cure);
	if (nb_roce == 0)
		return failure("%s: no RoCEv2 frame%s", path,
			       counts->hidden != 0 ? ", but some were not looked into" : "");
	if (counts->cut_short != 0)
		return failure("%s: the ICRC of a frame that is cut short cannot be checked; %s",
			       path, cure);
	return counts->good == nb_roce ? STATUS_OK : STATUS_FAILED;
}

static int
check_frames(pcap_t *capture, const char *path)
{
	const struct link_type *link = link_type_find(pcap_datalink(capture));
	struct frame_counts counts = {0};
	struct pcap_pkthdr *header;
	const u_char *frame;
	int outcome;

	if (link == NULL)
		return failure("%s: expected Ethernet, Linux cooked or raw IP frames, not %s", path,
			       pcap_datalink_val_to_description_or_dlt(pcap_datalink(capture)));
	while ((outcome = pcap_next_ex(capture, &header, &frame)) == 1)
		check_frame(&counts, link, header, frame);

	uint64_t nb_roce = counts.good + counts.wrong_icrc + counts.malformed + counts.cut_short;

	printf("%" PRIu64 " RoCEv2 frames, %" PRIu64 " with a wrong ICRC, %" PRIu64
	       " malformed, %" PRIu64 " cut short; %" PRIu64 " other frames, %" PRIu64
	       " of them not looked into\n",
	       nb_roce, counts.wrong_icrc, counts.malformed, counts.cut_short, counts.all - nb_roce,
	       counts.hidden);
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
