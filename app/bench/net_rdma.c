/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The time to forward a frame on a bare port, and through net_rdma with RSS on four queues over a
 * port of the same kind. Both are net_null, which like a NIC takes fresh mbufs from the pool that
 * it was set up with and frees those that it sends; a callback writes a header into each. So the
 * RDMA device has to copy every frame from its own pool to the application's.
 *
 * usage: dpdk-bench-net-rdma [EAL options] -- IP_VERSION FRAME_SIZE NB_PAIRS NB_FRAMES
 * Each pair of runs gives a line: ns a frame of the bare port, then of net_rdma.
 *
 *        dpdk-bench-net-rdma [EAL options] -- count FRAME_SIZE NB_FRAMES
 * Under callgrind, it dumps the counts of the bare port, and of net_rdma for each kind of frame.
 */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <valgrind/callgrind.h>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_random.h>

#define NB_QUEUES 4
#define NB_FLOWS 4096U
#define NB_VLANS 7U
#define BURST 32

/* Only a tagged IPv6 frame's UDP checksum lies beyond it. */
struct header {
	uint8_t bytes[64];
} __rte_cache_aligned;

struct kind {
	const char *name;
	bool has_ipv6;
	bool has_ipv4; /* With both, flows take turns. */
	bool is_tagged;
};

struct contender {
	uint16_t port;
	uint16_t nb_queues;
	unsigned int next_flow;
};

static struct header headers[NB_FLOWS];

static void
check(int ret, const char *what)
{
	if (ret < 0)
		rte_exit(EXIT_FAILURE, "%s: %s\n", what, rte_strerror(-ret));
}

/* These return where the next field goes. */
static uint8_t *
put_be16(uint8_t *to, uint16_t value)
{
	const rte_be16_t field = rte_cpu_to_be_16(value);

	return mempcpy(to, &field, sizeof(field));
}

static uint8_t *
put_ipv4(uint8_t *to, uint16_t size)
{
	struct rte_ipv4_hdr ip = {.version_ihl = RTE_IPV4_VHL_DEF,
				  .total_length = rte_cpu_to_be_16(size),
				  .next_proto_id = IPPROTO_UDP};

	ip.src_addr = (uint32_t)rte_rand();
	ip.dst_addr = (uint32_t)rte_rand();
	return mempcpy(to, &ip, sizeof(ip));
}

static uint8_t *
put_ipv6(uint8_t *to, uint16_t size)
{
	struct rte_ipv6_hdr ip = {.vtc_flow = RTE_BE32(6U << 28),
				  .payload_len = rte_cpu_to_be_16(size - sizeof(ip)),
				  .proto = IPPROTO_UDP};

	for (size_t at = offsetof(struct rte_ipv6_hdr, src_addr); at < sizeof(ip); at++)
		((uint8_t *)&ip)[at] = (uint8_t)rte_rand();
	return mempcpy(to, &ip, sizeof(ip));
}

static void
make_flows(uint16_t port, const struct kind *kind, uint16_t size)
{
	struct rte_ether_addr mac;

	check(rte_eth_macaddr_get(port, &mac), "MAC address");
	rte_srand(1);
	for (unsigned int i = 0; i < NB_FLOWS; i++) {
		const bool is_ipv6 = kind->has_ipv6 && (!kind->has_ipv4 || i % 2 != 0);
		uint8_t *start = headers[i].bytes;
		uint8_t *next = start + offsetof(struct rte_ether_hdr, ether_type);

		memcpy(start, &mac, sizeof(mac));
		if (kind->is_tagged)
			next = put_be16(put_be16(next, RTE_ETHER_TYPE_VLAN), 1 + i % NB_VLANS);
		next = put_be16(next, is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
		next = (is_ipv6 ? put_ipv6 : put_ipv4)(next, size - (next - start));
		put_be16(put_be16(put_be16(next, (uint16_t)rte_rand()), (uint16_t)rte_rand()),
			 size - (next - start));
	}
}

static uint16_t
write_headers(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	      uint16_t nb_frames, uint16_t room __rte_unused, void *arg)
{
	struct contender *contender = arg;

	for (uint16_t i = 0; i < nb_frames; i++)
		memcpy(rte_pktmbuf_mtod(frames[i], void *),
		       &headers[contender->next_flow++ % NB_FLOWS], sizeof(struct header));
	return nb_frames;
}

static void
plug(const char *name, const char *args)
{
	check(rte_eal_hotplug_add("vdev", name, args), name);
}

static uint16_t
port_named(const char *name)
{
	uint16_t port = 0;

	check(rte_eth_dev_get_port_by_name(name, &port), name);
	return port;
}

/* `source` is the port whose frames it gets. */
static void
start(struct contender *contender, const char *name, const char *source, uint16_t nb_queues)
{
	const uint16_t port = port_named(name);
	const unsigned int socket_id = rte_socket_id();
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		name, 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, (int)socket_id);
	struct rte_eth_conf conf = {0};

	if (nb_queues > 1) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;
	}
	*contender = (struct contender){.port = port, .nb_queues = nb_queues};
	check(pool != NULL ? 0 : -rte_errno, "pool");
	check(rte_eth_dev_configure(port, nb_queues, nb_queues, &conf), "configure");
	for (uint16_t queue = 0; queue < nb_queues; queue++) {
		check(rte_eth_rx_queue_setup(port, queue, 0, socket_id, NULL, pool), "queue");
		check(rte_eth_tx_queue_setup(port, queue, 0, socket_id, NULL), "queue");
	}
	check(rte_eth_dev_start(port), "start");
	if (rte_eth_add_rx_callback(port_named(source), 0, write_headers, contender) == NULL)
		check(-rte_errno, "callback");
}

static double
cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Returns nanoseconds for each frame that was sent. */
static __rte_noinline double
forward(const struct contender *contender, uint64_t nb_frames)
{
	const double begin = cpu_time_ns();
	struct rte_mbuf *frames[BURST];
	uint64_t nb_sent = 0;

	while (nb_sent < nb_frames) {
		for (uint16_t queue = 0; queue < contender->nb_queues; queue++) {
			uint16_t count = rte_eth_rx_burst(contender->port, queue, frames, BURST);

			if (count != 0 &&
			    rte_eth_tx_burst(contender->port, queue, frames, count) != count)
				rte_exit(EXIT_FAILURE, "The port refused frames.\n");
			nb_sent += count;
		}
	}
	return (cpu_time_ns() - begin) / (double)nb_sent;
}

static void
check_spread(uint16_t port)
{
	struct rte_eth_stats stats;

	check(rte_eth_stats_get(port, &stats), "statistics");
	if (stats.imissed + stats.ierrors + stats.oerrors + stats.rx_nombuf != 0)
		rte_exit(EXIT_FAILURE, "Frames were lost.\n");
	for (uint16_t queue = 0; queue < NB_QUEUES; queue++)
		if (stats.q_ipackets[queue] < stats.ipackets / (NB_QUEUES + 1))
			rte_exit(EXIT_FAILURE, "Queue %u did not get its share.\n", queue);
}

static void
time_pairs(const struct contender *bare, const struct contender *ours, unsigned long nb_pairs,
	   uint64_t nb_frames)
{
	forward(bare, nb_frames / 10);
	forward(ours, nb_frames / 10);
	for (; nb_pairs != 0; nb_pairs--) {
		const double bare_ns = forward(bare, nb_frames);

		printf("%.3f %.3f\n", bare_ns, forward(ours, nb_frames));
	}
}

static void
count_one(const struct contender *contender, const char *name, uint64_t nb_frames)
{
	char label[64];

	forward(contender, nb_frames / 10);
	CALLGRIND_ZERO_STATS;
	CALLGRIND_TOGGLE_COLLECT;
	forward(contender, nb_frames);
	CALLGRIND_TOGGLE_COLLECT;
	snprintf(label, sizeof(label), "%s %ju", name, (uintmax_t)nb_frames);
	CALLGRIND_DUMP_STATS_AT(label);
}

static void
count_kinds(const struct contender *bare, const struct contender *ours, uint16_t size,
	    uint64_t nb_frames)
{
	static const struct kind kinds[] = {
		{"ipv4", .has_ipv4 = true},
		{"ipv6", .has_ipv6 = true},
		{"tagged-ipv4", .has_ipv4 = true, .is_tagged = true},
		{"tagged-ipv6", .has_ipv6 = true, .is_tagged = true},
		{"both", .has_ipv4 = true, .has_ipv6 = true},
	};

	CALLGRIND_START_INSTRUMENTATION;
	count_one(bare, "bare", nb_frames);
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		make_flows(ours->port, &kinds[i], size);
		count_one(ours, kinds[i].name, nb_frames);
	}
	CALLGRIND_STOP_INSTRUMENTATION;
}

int
main(int argc, char **argv)
{
	const int nb_eal_args = rte_eal_init(argc, argv);
	const bool counts = nb_eal_args >= 0 && argc - nb_eal_args == 4 &&
			    strcmp(argv[nb_eal_args + 1], "count") == 0;
	const unsigned long nb_frames = strtoul(argv[argc - 1], NULL, 0);
	struct contender bare, ours;
	char null_args[32];
	uint16_t size;

	if (nb_eal_args < 0 || (!counts && argc - nb_eal_args != 5))
		rte_exit(EXIT_FAILURE,
			 "usage: [EAL options] -- IP_VERSION FRAME_SIZE NB_PAIRS NB_FRAMES\n"
			 "       [EAL options] -- count FRAME_SIZE NB_FRAMES\n");
	argv += nb_eal_args;
	size = (uint16_t)strtoul(argv[2], NULL, 0);
	snprintf(null_args, sizeof(null_args), "size=%u", size);
	plug("net_null0", null_args);
	plug("net_null1", null_args);
	plug("rdma_roce0", "port=net_null1,ip=192.0.2.1/24");
	plug("net_rdma0", "rdma=rdma_roce0");
	start(&bare, "net_null0", "net_null0", 1);
	start(&ours, "net_rdma0", "net_null1", NB_QUEUES);
	if (counts) {
		count_kinds(&bare, &ours, size, nb_frames);
	} else {
		const bool is_ipv6 = strcmp(argv[1], "6") == 0;

		make_flows(ours.port, &(struct kind){.has_ipv4 = !is_ipv6, .has_ipv6 = is_ipv6},
			   size);
		time_pairs(&bare, &ours, strtoul(argv[3], NULL, 0), nb_frames);
	}
	check_spread(ours.port);
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
