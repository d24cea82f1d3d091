/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A path between two interfaces, for kernels with no netem. Each way it loses IPv4 frames at
 * random, queues the rest at a bottleneck, delays them, and makes some late. It runs until its
 * standard input ends.
 *
 *   dpdk-bench-rdma-wire IFACE IFACE ROUND_TRIP_US MBPS QUEUE_BYTES LOST_SHARE LATE_SHARE LATE_US
 */

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "../check.h"
#include "clock.h"

#define BURST 64
#define SOCKET_BYTES (64 << 20)

struct frame {
	STAILQ_ENTRY(frame) next;
	uint64_t due_ns;
	size_t length; /* With the offload header. */
	/* A veth leaves checksums undone, and this says so to the next one. */
	struct virtio_net_hdr offload;
	struct ether_header ethernet;
	uint8_t payload[ETH_DATA_LEN];
};
STAILQ_HEAD(frame_list, frame);

struct direction {
	int from, to;
	uint64_t idle_at_ns; /* When the bottleneck will have sent all that it holds. */
	struct frame_list punctual, late;
};

static struct {
	uint64_t delay_ns, queue_ns, late_ns;
	double ns_per_byte, lost_share, late_share;
} path;

static void
set(int fd, int level, int name, int value)
{
	check(setsockopt(fd, level, name, &value, sizeof(value)) == 0, "set a socket option");
}

static int
open_interface(const char *name)
{
	const struct sockaddr_ll address = {.sll_family = AF_PACKET,
					    .sll_protocol = htons(ETH_P_ALL),
					    .sll_ifindex = (int)if_nametoindex(name)};
	const int fd = socket(AF_PACKET, SOCK_RAW, 0);

	check(fd >= 0 && address.sll_ifindex != 0, "open an interface");
	set(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BYTES);
	set(fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BYTES);
	set(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
	set(fd, SOL_PACKET, PACKET_VNET_HDR, 1);
	check(bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0, "bind");
	return fd;
}

/* Returns whether it has kept the frame. */
static bool
admit(struct direction *way, struct frame *frame)
{
	const bool is_ipv4 = frame->ethernet.ether_type == htons(ETHERTYPE_IP);
	const bool is_late = is_ipv4 && drand48() < path.late_share;
	const double nb_bytes = (double)(frame->length - sizeof(frame->offload));
	const uint64_t now_ns = monotonic_ns();

	if ((is_ipv4 && drand48() < path.lost_share) || way->idle_at_ns > now_ns + path.queue_ns)
		return false;
	way->idle_at_ns =
		RTE_MAX(way->idle_at_ns, now_ns) + (uint64_t)(nb_bytes * path.ns_per_byte);
	frame->due_ns = way->idle_at_ns + path.delay_ns + (is_late ? path.late_ns : 0);
	STAILQ_INSERT_TAIL(is_late ? &way->late : &way->punctual, frame, next);
	return true;
}

static void
take_in(struct direction *way)
{
	for (int i = 0; i < BURST; i++) {
		struct frame *frame = malloc(sizeof(*frame));
		ssize_t length;

		check(frame != NULL, "hold a frame");
		length = recv(way->from, &frame->offload, sizeof(frame->offload) + ETH_FRAME_LEN,
			      MSG_DONTWAIT);
		if (length < 0) {
			free(frame);
			return;
		}
		/* It would be lost or delayed as one, which no real path does. */
		check(frame->offload.gso_type == VIRTIO_NET_HDR_GSO_NONE,
		      "carry a train of frames; give its sender gso_max_segs 1");
		frame->length = (size_t)length;
		if (!admit(way, frame))
			free(frame);
	}
}

static uint64_t
first_due_ns(const struct frame_list *list)
{
	return STAILQ_EMPTY(list) ? UINT64_MAX : STAILQ_FIRST(list)->due_ns;
}

/* Returns when the next frame is due. */
static uint64_t
let_out(struct direction *way, uint64_t now_ns)
{
	for (;;) {
		struct frame_list *list = first_due_ns(&way->late) < first_due_ns(&way->punctual) ?
						  &way->late :
						  &way->punctual;
		struct frame *frame = STAILQ_FIRST(list);

		if (frame == NULL || frame->due_ns > now_ns)
			return first_due_ns(list);
		STAILQ_REMOVE_HEAD(list, next);
		check(send(way->to, &frame->offload, frame->length, 0) > 0, "pass a frame on");
		free(frame);
	}
}

static void
carry(struct direction *ways)
{
	struct pollfd fds[] = {
		{ways[0].from, POLLIN}, {ways[1].from, POLLIN}, {STDIN_FILENO, POLLIN}};

	while (fds[2].revents == 0) {
		uint64_t now_ns = monotonic_ns();
		uint64_t next_ns = now_ns + NS_PER_S - 1;

		for (int i = 0; i < 2; i++) {
			if (fds[i].revents != 0)
				take_in(&ways[i]);
			next_ns = RTE_MIN(next_ns, let_out(&ways[i], now_ns));
		}
		now_ns = RTE_MIN(monotonic_ns(), next_ns);
		ppoll(fds, RTE_DIM(fds), &(struct timespec){0, (long)(next_ns - now_ns)}, NULL);
	}
}

int
main(int argc, char **argv)
{
	struct direction ways[2] = {0};

	check(argc == 9, "run without two interfaces and six numbers");
	path.delay_ns = (uint64_t)(strtod(argv[3], NULL) * 1000 / 2);
	path.ns_per_byte = 8000 / strtod(argv[4], NULL);
	path.queue_ns = (uint64_t)(strtod(argv[5], NULL) * path.ns_per_byte);
	path.lost_share = strtod(argv[6], NULL);
	path.late_share = strtod(argv[7], NULL);
	path.late_ns = (uint64_t)(strtod(argv[8], NULL) * 1000);
	for (int i = 0; i < 2; i++) {
		ways[i].from = ways[1 - i].to = open_interface(argv[1 + i]);
		STAILQ_INIT(&ways[i].punctual);
		STAILQ_INIT(&ways[i].late);
	}
	srand48(getpid());
	prctl(PR_SET_TIMERSLACK, 1);
	puts("{}");
	fflush(stdout);
	carry(ways);
	return 0;
}
