/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the rules from taking the kernel's frames, as its addresses come and go. */

#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_ether.h>

#include "raw/host.h"

#define ALL_ONES \
	{ \
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff \
	}

struct verbs_host {
	struct verbs_dev *dev;
	bool has_passes;
	int filter_fd; /* On a VF; else -1. */
	/* From the first guest on, a thread waits for news of addresses and interfaces. */
	bool has_thread;
	pthread_t thread;
	int news_fd;
	int stop_fd;
	pthread_mutex_t lock; /* For the rest. */
	struct verbs_addrs kernels; /* Kept up only while there are guests. */
	LIST_HEAD(, verbs_guest) guests; /* Those that spare the kernel. */
};

/* An application's own stack needs these as much as the kernel does. None overlaps another. */
const struct rte_rdma_flow_conf verbs_shared_kinds[VERBS_NB_SHARED_KINDS] = {
	{
		.value = {.dest_mac = ALL_ONES, .ether_type = RTE_ETHER_TYPE_ARP},
		.mask = {.dest_mac = ALL_ONES, .ether_type = UINT16_MAX},
	},
	{
		.value = {.ether_type = RTE_ETHER_TYPE_ARP},
		.mask = {.dest_mac = {RTE_ETHER_GROUP_ADDR}, .ether_type = UINT16_MAX},
	},
	/* Neighbour, router and listener discovery. */
	{
		.value = {.dest_mac = {0x33, 0x33},
			  .ether_type = RTE_ETHER_TYPE_IPV6,
			  .dest = {{0xff}},
			  .protocol = IPPROTO_ICMPV6},
		.mask = {.dest_mac = {0xff, 0xff},
			 .ether_type = UINT16_MAX,
			 .dest = {{0xff}},
			 .protocol = UINT8_MAX},
	},
	/* The addresses of 802.1D: a bond needs LACP, and lossless RoCE may need LLDP. */
	{
		.value = {.dest_mac = {0x01, 0x80, 0xc2}},
		.mask = {.dest_mac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xf0}},
	},
};

static struct rte_rdma_flow_conf
packets_for(const struct rte_rdma_addr *addr)
{
	const bool is_ipv4 = rte_rdma_addr_is_ipv4(addr) != 0;
	const size_t first = is_ipv4 ? RTE_RDMA_ADDR_IPV4_OFFSET : 0;
	struct rte_rdma_flow_conf conf = {
		.value = {.ether_type = is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6},
		.mask = {.dest_mac = {RTE_ETHER_GROUP_ADDR}, .ether_type = UINT16_MAX},
	};

	memcpy(&conf.value.dest.bytes[first], &addr->bytes[first], sizeof(*addr) - first);
	memset(&conf.mask.dest.bytes[first], UINT8_MAX, sizeof(*addr) - first);
	return conf;
}

/* The new passes come before the old go. Returns 0 or a positive errno. */
static int
renew_passes(const struct verbs_host *host, struct verbs_guest *guest)
{
	struct verbs_pass *passes = NULL;
	int error = 0;

	for (size_t i = 0; error == 0 && i < VERBS_NB_SHARED_KINDS + host->kernels.count; i++) {
		struct rte_rdma_flow_conf match =
			i < VERBS_NB_SHARED_KINDS ?
				verbs_shared_kinds[i] :
				packets_for(&host->kernels.addrs[i - VERBS_NB_SHARED_KINDS]);

		if (verbs_match_narrow(&match, &guest->rule->conf))
			error = verbs_pass_add(&passes, host->dev, &match, guest->priority);
	}
	if (error == 0)
		RTE_SWAP(guest->passes, passes);
	verbs_passes_destroy(passes);
	return error;
}

/* With the lock held. Returns 0 or a positive errno, and then the next call tries again. */
static int
follow_addresses(struct verbs_host *host)
{
	struct verbs_addrs *known = &host->kernels;
	struct verbs_guest *guest;
	struct verbs_addrs found;
	int error = verbs_interface_addrs(host->dev, &found);

	if (error == 0 &&
	    (known->addrs == NULL || found.count != known->count ||
	     memcmp(found.addrs, known->addrs, found.count * sizeof(*found.addrs)) != 0)) {
		RTE_SWAP(found, *known);
		LIST_FOREACH(guest, &host->guests, link)
			error = error != 0 ? error : renew_passes(host, guest);
	}
	free(found.addrs);
	if (error != 0) {
		free(known->addrs);
		*known = (struct verbs_addrs){0};
	}
	return error;
}

/* What the messages say is of no interest, nor whether some were lost. */
static void
take_news(struct verbs_host *host)
{
	int error = 0;
	char byte;

	while (recv(host->news_fd, &byte, sizeof(byte), MSG_DONTWAIT) > 0 || errno == ENOBUFS)
		;
	pthread_mutex_lock(&host->lock);
	if (!LIST_EMPTY(&host->guests))
		error = follow_addresses(host);
	pthread_mutex_unlock(&host->lock);
	if (error != 0)
		verbs_fail(host->dev, "keep its rules from the kernel's addresses", error);
}

static void
run(void *arg)
{
	struct verbs_host *host = arg;
	struct pollfd fds[] = {{host->stop_fd, POLLIN}, {host->news_fd, POLLIN}};

	while (fds[0].revents == 0)
		if (poll(fds, RTE_DIM(fds), -1) > 0 && fds[1].revents != 0)
			take_news(host);
}

static void
close_if_open(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static int
start_thread(struct verbs_host *host)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	int ret;

	host->news_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (host->news_fd >= 0 &&
	    bind(host->news_fd, (const struct sockaddr *)&groups, sizeof(groups)) == 0)
		host->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (host->stop_fd < 0)
		ret = verbs_fail(host->dev, "follow the kernel's addresses", errno);
	else
		ret = rte_rdma_pmd_thread_start(&host->dev->base, "addr", &host->thread, run, host);
	host->has_thread = ret == 0;
	if (ret != 0) {
		close_if_open(&host->news_fd);
		close_if_open(&host->stop_fd);
	}
	return ret;
}

/* No frame comes from the broadcast address. Linux's mlx5 has passes from 5.8 on. */
static int
try_pass(struct verbs_host *host)
{
	const struct rte_rdma_flow_conf none = {.value = {.source_mac = ALL_ONES},
						.mask = {.source_mac = ALL_ONES}};
	struct verbs_pass *pass = NULL;
	int error = verbs_pass_add(&pass, host->dev, &none, 0);

	verbs_passes_destroy(pass);
	host->has_passes = error == 0;
	return verbs_is_shortage(error) ? error : 0;
}

int
verbs_host_open(struct verbs_dev *dev)
{
	struct verbs_host *host = malloc(sizeof(*host));
	int error;

	if (host == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for its raw frames");
	*host = (struct verbs_host){.dev = dev, .filter_fd = -1, .news_fd = -1, .stop_fd = -1};
	pthread_mutex_init(&host->lock, NULL);
	dev->host = host;
	error = try_pass(host);
	if (error == 0 && dev->is_vf) {
		host->filter_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
		error = host->filter_fd < 0 ? errno : 0;
	}
	return error == 0 ? 0 : verbs_fail(dev, "share its port with the kernel", error);
}

void
verbs_host_close(struct verbs_dev *dev)
{
	struct verbs_host *host = dev->host;

	if (host == NULL)
		return;
	if (host->has_thread) {
		eventfd_write(host->stop_fd, 1);
		pthread_join(host->thread, NULL);
	}
	close_if_open(&host->news_fd);
	close_if_open(&host->stop_fd);
	close_if_open(&host->filter_fd);
	pthread_mutex_destroy(&host->lock);
	free(host->kernels.addrs);
	free(host);
	dev->host = NULL;
}

static void
warn_if_left_nothing(const struct verbs_host *host, const struct rte_rdma_flow_conf *conf)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	for (size_t i = 0; i < host->kernels.count; i++) {
		const struct rte_rdma_flow_conf kernels = packets_for(&host->kernels.addrs[i]);

		if (memcmp(&conf->value.dest, &kernels.value.dest, sizeof(conf->value.dest)) == 0 &&
		    memcmp(&conf->mask.dest, &kernels.mask.dest, sizeof(conf->mask.dest)) == 0)
			VERBS_LOG(
				WARNING, host->dev->base.name,
				"%s is the kernel's, so a rule for it gets nothing unless it names "
				"a port or has RTE_RDMA_FLOW_F_EXCLUSIVE",
				rte_rdma_addr_format(&host->kernels.addrs[i], text, sizeof(text)));
	}
}

static int
spare_kernel(struct verbs_host *host, struct verbs_guest *guest)
{
	int error = 0;

	if (!host->has_passes)
		return VERBS_REFUSE(
			ENOTSUP, host->dev->base.name,
			"the rule would take the kernel's ARP and its own traffic, and "
			"only a ConnectX on Linux 5.8 or later can leave those out; name "
			"a TCP or UDP port, or ask for them with RTE_RDMA_FLOW_F_EXCLUSIVE "
			"(net_rdma: exclusive=1)");
	if (!host->has_thread) {
		const int ret = start_thread(host);

		if (ret != 0)
			return ret;
	}
	pthread_mutex_lock(&host->lock);
	if (LIST_EMPTY(&host->guests) || host->kernels.addrs == NULL)
		error = follow_addresses(host);
	if (error == 0)
		error = renew_passes(host, guest);
	if (error == 0) {
		LIST_INSERT_HEAD(&host->guests, guest, link);
		warn_if_left_nothing(host, &guest->rule->conf);
	}
	pthread_mutex_unlock(&host->lock);
	return error == 0 ? 0 : verbs_fail(host->dev, "create a flow rule", error);
}

static int
set_filter(const struct verbs_host *host, const struct verbs_guest *guest, bool asks)
{
	int error = 0;

	if (host->filter_fd >= 0)
		error = verbs_interface_filter(host->dev, host->filter_fd, &guest->rule->conf,
					       asks);
	return error == 0 ? 0 : verbs_fail(host->dev, "change its interface's filters", error);
}

int
verbs_guest_enter(struct verbs_guest *guest, const struct rte_rdma_flow *rule, uint32_t priority)
{
	struct verbs_host *host = verbs_dev_of(rule->dev)->host;
	int ret;

	*guest = (struct verbs_guest){rule, priority};
	ret = set_filter(host, guest, true);
	if (ret != 0 || !verbs_rule_spares_kernel(&rule->conf))
		return ret;
	ret = spare_kernel(host, guest);
	if (ret != 0)
		set_filter(host, guest, false);
	return ret;
}

void
verbs_guest_leave(struct verbs_guest *guest)
{
	struct verbs_host *host = verbs_dev_of(guest->rule->dev)->host;

	set_filter(host, guest, false);
	if (!verbs_rule_spares_kernel(&guest->rule->conf))
		return;
	pthread_mutex_lock(&host->lock);
	LIST_REMOVE(guest, link);
	pthread_mutex_unlock(&host->lock);
	verbs_passes_destroy(guest->passes);
}
