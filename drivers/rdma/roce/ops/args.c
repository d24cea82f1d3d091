/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads and checks the device arguments. */

#include <rte_string_fns.h>

#include "../../../common/devargs.h"
#include "base/log.h"
#include "ops/args.h"

#define KEYS \
	"iface, shm, port, ip, gateway, vlan, mac, mtu, queues, rxd, txd, mbufs, link_wait_ms, " \
	"neighbour_ms, shared, answers, ecn, link_mbps, cnp_{gap_us,dscp,priority} and " \
	"dcqcn_{period_us,bytes,gain,ai_mbps,hai_mbps,min_mbps}"
#define MIN_LINK_MTU 576U
#define DEFAULT_LINK_WAIT_MS 15000U /* 10GBASE-T and 100G may train for ten seconds. */
#define DEFAULT_NEIGHBOUR_MS 30000U
/* As ConnectX NICs send theirs. */
#define DEFAULT_CNP_DSCP 48U
#define DEFAULT_CNP_PRIORITY 6U

#define FIELD(name) offsetof(struct roce_args, name)

static const struct number {
	const char *key;
	size_t offset;
	uint32_t min, max;
	enum devargs_kind kind;
} numbers[] = {
	{"vlan", FIELD(vlan), 1, RTE_ETHER_MAX_VLAN_ID - 1},
	{"mtu", FIELD(link.mtu), MIN_LINK_MTU, ROCE_MAX_LINK_MTU, DEVARGS_SIZE},
	{"queues", FIELD(link.nb_queues), 1, ROCE_MAX_QUEUES},
	{"rxd", FIELD(link.nb_rx_descriptors), 64, 1U << 15, DEVARGS_SIZE},
	{"txd", FIELD(link.nb_tx_descriptors), 64, 1U << 15, DEVARGS_SIZE},
	{"link_wait_ms", FIELD(link.link_wait_ms), 0, 3600 * MS_PER_S},
	{"mbufs", FIELD(link.nb_mbufs), 256, 1U << 24, DEVARGS_SIZE},
	{"shm", FIELD(shm), 0, 1, DEVARGS_SWITCH},
	{"shared", FIELD(link.shared), 0, 1, DEVARGS_SWITCH},
	{"answers", FIELD(link.answers), 0, 1, DEVARGS_SWITCH},
	{"neighbour_ms", FIELD(link.neighbour_ms), 1, 24 * 3600 * MS_PER_S},
	{"ecn", FIELD(congestion.dcqcn.enabled), 0, 1, DEVARGS_SWITCH},
	{"link_mbps", FIELD(link_mbps), 1, ROCE_MAX_MBPS},
	{"cnp_gap_us", FIELD(congestion.dcqcn.cnp_gap_us), 1, US_PER_S},
	{"cnp_dscp", FIELD(congestion.cnp_dscp), 0, 63},
	{"cnp_priority", FIELD(congestion.cnp_priority), 0, 7},
	{"dcqcn_period_us", FIELD(congestion.dcqcn.period_us), 1, US_PER_S},
	{"dcqcn_bytes", FIELD(congestion.dcqcn.bytes), 1, 1U << 31, DEVARGS_SIZE},
	{"dcqcn_gain", FIELD(congestion.dcqcn.gain), 1, 1024},
	{"dcqcn_ai_mbps", FIELD(congestion.dcqcn.ai_mbps), 1, ROCE_MAX_MBPS},
	{"dcqcn_hai_mbps", FIELD(congestion.dcqcn.hai_mbps), 1, ROCE_MAX_MBPS},
	{"dcqcn_min_mbps", FIELD(congestion.dcqcn.min_mbps), 1, ROCE_MAX_MBPS},
};

struct parser {
	const char *name;
	struct roce_args *args;
	const char *key;
	const char *value;
};

static int
refuse(const struct parser *parser, const char *expected)
{
	return ROCE_REFUSE(EINVAL, parser->name, DEVARGS_EXPECTED, parser->key, parser->value,
			   expected);
}

static bool
read_unicast(const char *text, struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_parse(text, addr) == 0 && roce_addr_is_unicast(addr);
}

static int
parse_number(const struct parser *parser, const struct number *number)
{
	if (devargs_read(parser->value, number->kind, number->min, number->max,
			 RTE_PTR_ADD(parser->args, number->offset)))
		return 0;
	if (number->kind == DEVARGS_SWITCH)
		return refuse(parser, "0, 1, off or on");
	return ROCE_REFUSE(EINVAL, parser->name, "%s=%s: expected a number from %u to %u",
			   parser->key, parser->value, number->min, number->max);
}

/* An interface knows the prefix length of its addresses. */
static int
parse_ip(const struct parser *parser, bool needs_prefix)
{
	const size_t length = strcspn(parser->value, "/");
	const char *slash = parser->value + length;
	char text[RTE_RDMA_ADDR_STRLEN] = "";
	struct rte_rdma_gid gid = {0};
	uint32_t prefix_len = 0;
	int ret;

	if (length < sizeof(text))
		memcpy(text, parser->value, length);
	if (text[0] == '\0' || !read_unicast(text, &gid.addr) ||
	    (*slash == '\0' ?
		     needs_prefix :
		     !devargs_read(slash + 1, DEVARGS_NUMBER, 0,
				   rte_rdma_addr_is_ipv4(&gid.addr) ? 32 : 128, &prefix_len)))
		return refuse(parser, "a unicast address and its prefix length, such as "
				      "192.0.2.1/24 or 2001:db8::1/64");
	gid.prefix_len = (uint8_t)prefix_len;
	ret = roce_addresses_add(&parser->args->addresses, &gid);
	if (ret == -ENOSPC)
		return ROCE_REFUSE(EINVAL, parser->name, "ip=%s: expected at most %u addresses",
				   parser->value, ROCE_MAX_GIDS);
	return ret < 0 ? refuse(parser, "each address once") : 0;
}

static int
parse_gateway(const struct parser *parser)
{
	struct rte_rdma_addr addr;
	struct rte_rdma_addr *gateway;

	if (!read_unicast(parser->value, &addr))
		return refuse(parser, "a unicast IPv4 or IPv6 address");
	gateway = &parser->args->addresses.gateways[!rte_rdma_addr_is_ipv4(&addr)];
	if (!roce_addr_is_any(gateway))
		return refuse(parser, "one gateway for each IP version");
	*gateway = addr;
	return 0;
}

static int
parse_mac(const struct parser *parser)
{
	struct rte_ether_addr mac;

	if (rte_ether_unformat_addr(parser->value, &mac) != 0 ||
	    !roce_mac_is_unicast(mac.addr_bytes))
		return refuse(parser, "a unicast MAC address, such as 02:00:00:00:00:01");
	memcpy(parser->args->addresses.mac, &mac, sizeof(mac));
	return 0;
}

static int
parse_port(const struct parser *parser)
{
	if (parser->value[0] == '\0' || rte_strscpy(parser->args->link.port, parser->value,
						    sizeof(parser->args->link.port)) < 0)
		return refuse(parser, "the name or the ID of an Ethernet port");
	return 0;
}

static int
parse_iface(const struct parser *parser)
{
	if (parser->value[0] == '\0' ||
	    rte_strscpy(parser->args->iface, parser->value, sizeof(parser->args->iface)) < 0)
		return refuse(parser, "the name of a network interface, such as lo or eth0");
	return 0;
}

static bool
is_for_ports_only(const char *key)
{
	static const char *const keys[] = {"port",	   "gateway", "vlan",	"mac",
					   "mtu",	   "queues",  "shared", "answers",
					   "neighbour_ms", "rxd",     "txd",	"link_wait_ms"};

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		if (strcmp(key, keys[i]) == 0)
			return true;
	}
	return false;
}

static int
parse_pair(struct parser *parser, const struct rte_kvargs *list)
{
	const bool has_iface = rte_kvargs_count(list, "iface") != 0;
	const char *key = parser->key;

	if (has_iface && is_for_ports_only(key))
		return ROCE_REFUSE(EINVAL, parser->name,
				   "%s=%s: not with iface=, where the kernel has the link and its "
				   "settings",
				   key, parser->value);
	if (!has_iface && strcmp(key, "shm") == 0)
		return ROCE_REFUSE(EINVAL, parser->name, "shm=%s: iface is missing", parser->value);
	if (strcmp(key, "ip") == 0)
		return parse_ip(parser, !has_iface);
	if (strcmp(key, "gateway") == 0)
		return parse_gateway(parser);
	if (rte_kvargs_count(list, key) > 1)
		return refuse(parser, "it once; only ip and gateway may repeat");
	if (strcmp(key, "port") == 0)
		return parse_port(parser);
	if (strcmp(key, "iface") == 0)
		return parse_iface(parser);
	if (strcmp(key, "mac") == 0)
		return parse_mac(parser);
	for (size_t i = 0; i < RTE_DIM(numbers); i++) {
		if (strcmp(key, numbers[i].key) == 0)
			return parse_number(parser, &numbers[i]);
	}
	return ROCE_REFUSE(EINVAL, parser->name, DEVARGS_UNKNOWN KEYS, key);
}

static int
finish(const struct parser *parser)
{
	struct roce_addresses *addresses = &parser->args->addresses;
	char text[RTE_RDMA_ADDR_STRLEN];

	if (!roce_gid_in_use(&addresses->gids[0]) && parser->args->iface[0] == '\0')
		return ROCE_REFUSE(EINVAL, parser->name,
				   "ip is missing; give an address, such as ip=192.0.2.1/24, or an "
				   "interface, such as iface=lo");
	if (parser->args->link.shared != 0 && parser->args->link.port[0] == '\0')
		return ROCE_REFUSE(EINVAL, parser->name, "shared=1: port is missing");
	if (parser->args->link.shared != 0 && parser->args->link.nb_queues != 1)
		return ROCE_REFUSE(EINVAL, parser->name,
				   "queues=%u: with shared=1 the application sets up the queues",
				   parser->args->link.nb_queues);
	if (parser->args->link.shared != 0 &&
	    (parser->args->link.nb_rx_descriptors | parser->args->link.nb_tx_descriptors) != 0)
		return ROCE_REFUSE(EINVAL, parser->name,
				   "rxd, txd: with shared=1 the application sets up the queues");
	for (size_t i = 0; i < RTE_DIM(addresses->gateways); i++) {
		const struct rte_rdma_addr *gateway = &addresses->gateways[i];

		if (!roce_addr_is_any(gateway) &&
		    (roce_addresses_find_for_gateway(addresses, gateway) < 0 ||
		     roce_addresses_find(addresses, gateway) >= 0))
			return ROCE_REFUSE(
				EINVAL, parser->name,
				"gateway=%s: expected another host on the network of an ip",
				rte_rdma_addr_format(gateway, text, sizeof(text)));
	}
	for (size_t i = 0; i < RTE_DIM(addresses->gids); i++)
		addresses->gids[i].gid.vlan = (uint16_t)parser->args->vlan;
	if (parser->args->link_mbps != 0)
		parser->args->congestion.dcqcn.link_mbps = parser->args->link_mbps;
	return 0;
}

int
roce_args_parse(const char *name, const char *text, struct roce_args *args)
{
	struct rte_kvargs *list = devargs_split(text);
	struct parser parser = {.name = name, .args = args};
	int ret = 0;

	if (list == NULL)
		return ROCE_REFUSE(EINVAL, name, DEVARGS_MALFORMED KEYS, text != NULL ? text : "");
	*args = (struct roce_args){
		.link.nb_queues = 1,
		.link.answers = 1,
		.shm = 1,
		.link.link_wait_ms = DEFAULT_LINK_WAIT_MS,
		.link.neighbour_ms = DEFAULT_NEIGHBOUR_MS,
		.congestion = {roce_dcqcn_defaults, DEFAULT_CNP_DSCP, DEFAULT_CNP_PRIORITY},
	};
	for (unsigned int i = 0; ret == 0 && i < list->count; i++) {
		parser.key = list->pairs[i].key;
		parser.value = list->pairs[i].value;
		ret = parse_pair(&parser, list);
	}
	rte_kvargs_free(list);
	return ret == 0 ? finish(&parser) : ret;
}
