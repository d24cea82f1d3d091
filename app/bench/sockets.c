/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What the kernel's sockets carry with no RDMA on them: the limit for the socket link, and its
 * rival. UDP has segmentation and receive offload, and is copied once more at each end, as by an
 * engine that seals and checks. TCP goes from buffer to buffer. Never make this slower.
 *
 *   dpdk-bench-rdma-sockets [EAL options] -- MODE SERVER_ADDRESS BYTES SECONDS
 *
 * The modes are as in bare.c: tx, rx, ping and pong on UDP, and tcp-tx and tcp-rx.
 */

#include <arpa/inet.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>

#include "samples.h"

#define PORT 4790
#define SPAN (1U << 20)
#define BATCH 8
#define MOST_BYTES 65000U
#define MOST_SEGMENTS 64U
#define PATIENCE_S 10U
#define SILENCES_PER_S 10U

static char buffer[SPAN], staged[BATCH][UINT16_MAX + 1];
static struct sockaddr_in server = {.sin_family = AF_INET};
static unsigned int size;

static char *
next_slot(void)
{
	static unsigned int at;

	at += RTE_CACHE_LINE_ROUNDUP(size);
	if (at + size > SPAN)
		at = 0;
	return buffer + at;
}

static void
set(int fd, int level, int name, unsigned int value)
{
	check(setsockopt(fd, level, name, &value, sizeof(value)) == 0, "set a socket option");
}

static int
open_socket(bool is_tcp, bool serves)
{
	const int fd = socket(AF_INET, is_tcp ? SOCK_STREAM : SOCK_DGRAM, 0);
	const struct sockaddr *address = (const struct sockaddr *)&server;

	check(fd >= 0, "open a socket");
	set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (!is_tcp) {
		set(fd, SOL_SOCKET, SO_RCVBUF, 4U << 20);
		set(fd, SOL_UDP, UDP_GRO, 1);
	}
	if (!serves) {
		check(connect(fd, address, sizeof(server)) == 0, "connect");
		return fd;
	}
	check(bind(fd, address, sizeof(server)) == 0 && (!is_tcp || listen(fd, 1) == 0), "listen");
	fputs("listening\n", stderr);
	return is_tcp ? accept(fd, NULL, NULL) : fd;
}

/* These return the bytes that they took. */

static size_t
take_stream(int fd)
{
	const ssize_t length = recv(fd, next_slot(), size, MSG_DONTWAIT);

	return length > 0 ? (size_t)length : 0;
}

static size_t
take_datagrams(int fd)
{
	static struct mmsghdr messages[BATCH];
	static struct iovec pieces[BATCH];
	size_t total = 0;
	int count;

	for (int i = 0; i < BATCH && pieces[i].iov_base == NULL; i++) {
		pieces[i] = (struct iovec){staged[i], sizeof(staged[i])};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &pieces[i], .msg_iovlen = 1};
	}
	count = recvmmsg(fd, messages, BATCH, MSG_DONTWAIT, NULL);
	for (int i = 0; i < count; i++) {
		for (unsigned int at = 0; at < messages[i].msg_len; at += size)
			memcpy(next_slot(), staged[i] + at, size);
		total += messages[i].msg_len;
	}
	return total;
}

static size_t
answer(int fd)
{
	struct sockaddr_in client;
	socklen_t length = sizeof(client);

	if (recvfrom(fd, buffer, size, MSG_DONTWAIT, (struct sockaddr *)&client, &length) <= 0)
		return 0;
	sendto(fd, buffer, size, 0, (struct sockaddr *)&client, length);
	return size;
}

/* Returns bytes a second. */
static double
serve(int fd, size_t (*take)(int fd))
{
	uint64_t deadline = rte_rdtsc() + PATIENCE_S * rte_get_tsc_hz();
	const uint64_t silence = rte_get_tsc_hz() / SILENCES_PER_S;
	uint64_t first = 0, last = 0, nb_bytes = 0;

	for (uint64_t now; (now = rte_rdtsc()) < deadline;) {
		const size_t length = take(fd);

		if (length == 0)
			continue;
		first = first != 0 ? first : now;
		last = now;
		deadline = now + silence;
		nb_bytes += length;
	}
	check(last != first, "hear from the other end");
	return (double)nb_bytes * (double)rte_get_tsc_hz() / (double)(last - first);
}

static void
send_datagrams(int fd, uint64_t end)
{
	const size_t count = RTE_MIN(MOST_BYTES / size, MOST_SEGMENTS);

	set(fd, SOL_UDP, UDP_SEGMENT, size);
	while (rte_rdtsc() < end) {
		for (size_t i = 0; i < count; i++)
			memcpy(staged[0] + i * size, next_slot(), size);
		send(fd, staged[0], count * size, 0);
	}
}

static void
ping(int fd, uint64_t end)
{
	struct samples samples = samples_create();

	for (uint64_t start; (start = rte_rdtsc()) < end && !samples_full(&samples);) {
		send(fd, buffer, size, 0);
		while (take_stream(fd) == 0 && rte_rdtsc() < start + rte_get_tsc_hz() / 100)
			;
		samples_add(&samples, rte_rdtsc() - start);
	}
	samples_print_half_trips(&samples);
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);

	check(used >= 0 && argc - used == 5, "run without a mode, an address, a size and a time");

	const char *mode = argv[used + 1];
	const bool is_tcp = strncmp(mode, "tcp-", strlen("tcp-")) == 0;
	const bool receives = strstr(mode, "rx") != NULL, answers = strcmp(mode, "pong") == 0;

	server.sin_port = htons(PORT);
	size = (unsigned int)strtoul(argv[used + 3], NULL, 10);
	check(inet_pton(AF_INET, argv[used + 2], &server.sin_addr) == 1, "read the address");
	check(size != 0 && size <= (is_tcp ? SPAN : MOST_BYTES), "take that size");
	memset(buffer, 1, sizeof(buffer));

	const int fd = open_socket(is_tcp, receives || answers);
	const uint64_t end =
		rte_rdtsc() + (uint64_t)(strtod(argv[used + 4], NULL) * (double)rte_get_tsc_hz());

	if (receives) {
		const double rate = serve(fd, is_tcp ? take_stream : take_datagrams);

		printf("{\"mmsg_per_s\": %.4f, \"gbit_per_s\": %.4f}\n", rate / size / 1e6,
		       rate * 8 / 1e9);
	} else if (answers) {
		serve(fd, answer);
	} else if (is_tcp) {
		while (rte_rdtsc() < end)
			check(send(fd, next_slot(), size, 0) > 0, "send");
	} else if (strcmp(mode, "ping") == 0) {
		ping(fd, end);
	} else {
		send_datagrams(fd, end);
	}
	return 0;
}
