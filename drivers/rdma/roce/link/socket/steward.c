/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the members' reports, sends the probes, and writes the filter. */

#include <linux/filter.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "link/local/fds.h"
#include "link/socket/steward.h"

/* A probe is a BTH for QP 0, which RoCE does not have, with the index in place of the PSN. */
#define QP_NUM_OFFSET 4
/* A process that dies closes its sockets one by one, so the first round may come too soon. */
#define SECOND_ROUND_NS 50000000

struct roce_ward {
	struct roce_errand errand;
	struct roce_steward *steward;
	struct roce_report report;
	LIST_ENTRY(roce_ward) link;
};

static const struct roce_door_name door_name = {"steward"};
static const struct rte_rdma_addr loopback = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};

int
roce_probe_read(const struct rte_rdma_addr *source, const uint8_t *bytes, uint32_t length)
{
	if (length != ROCE_BTH_SIZE || roce_get32(bytes) != 0 ||
	    roce_get32(bytes + ROCE_BTH_PSN_OFFSET) > ROCE_INDEX_GUESS ||
	    !roce_addr_equal(source, &loopback))
		return -1;
	return (int)roce_get32(bytes + ROCE_BTH_PSN_OFFSET);
}

bool
roce_probe_send(int fd, uint16_t index, uint16_t block)
{
	const struct sockaddr_in group = {
		.sin_family = AF_INET,
		.sin_port = htons(ROCE_UDP_PORT),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	uint8_t probe[ROCE_BTH_SIZE] = {0};

	roce_put32(probe + QP_NUM_OFFSET, (uint32_t)block << ROCE_BLOCK_QP_BITS);
	roce_put32(probe + ROCE_BTH_PSN_OFFSET, index);
	return sendto(fd, probe, sizeof(probe), 0, (const struct sockaddr *)&group, sizeof(group)) >
	       0;
}

/* One for an index that is not there lands anywhere. So the highest go first: the last counts. */
static void
send_probes(const struct roce_steward *steward)
{
	const struct roce_ward *ward;
	uint32_t count = 0;

	LIST_FOREACH(ward, &steward->wards, link) {
		for (size_t i = 0; i < RTE_DIM(ward->report.indexes); i++)
			count += ward->report.indexes[i] != ROCE_NO_SOCKET;
	}
	while (count-- != 0)
		roce_probe_send(steward->front, (uint16_t)count, 0);
}

/* Returns -1 if it is not known. Guesses serve while the loopback interface is down. */
static int
index_of(const struct roce_ward *ward, unsigned int station)
{
	const bool is_alone =
		LIST_FIRST(&ward->steward->wards) == ward && LIST_NEXT(ward, link) == NULL;
	const uint16_t index =
		station <= ROCE_FRONT ? ward->report.indexes[station] : ROCE_NO_SOCKET;

	if (index == ROCE_NO_SOCKET || (index >= ROCE_INDEX_GUESS && !is_alone))
		return -1;
	return (int)(index & ~ROCE_INDEX_GUESS);
}

static void
write_filter(const struct roce_steward *steward)
{
	static const struct sock_filter start[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, QP_NUM_OFFSET),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ROCE_24_BITS),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ROCE_BTH_PSN_OFFSET),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ROCE_GSI_QP_NUM, 0, 1),
		BPF_STMT(BPF_LD | BPF_IMM, ROCE_NB_BLOCKS << ROCE_BLOCK_QP_BITS),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, ROCE_BLOCK_QP_BITS),
	};
	struct sock_filter steps[RTE_DIM(start) + (size_t)2 * ROCE_NB_BLOCKS + 1];
	struct sock_fprog filter = {RTE_DIM(start), steps};
	const struct roce_ward *ward;
	int front = 0;

	memcpy(steps, start, sizeof(start));
	LIST_FOREACH(ward, &steward->wards, link) {
		for (uint32_t block = 0; block < ROCE_NB_BLOCKS; block++) {
			const int index = index_of(ward, ward->report.block_owners[block] - 1U);

			if (index < 0 || filter.len + 2U >= RTE_DIM(steps))
				continue;
			steps[filter.len++] = (struct sock_filter)BPF_JUMP(
				BPF_JMP | BPF_JEQ | BPF_K, block, 0, 1);
			steps[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, index);
		}
		if (index_of(ward, ROCE_FRONT) >= 0)
			front = index_of(ward, ROCE_FRONT);
	}
	steps[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, front);
	setsockopt(steward->front, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter, sizeof(filter));
}

static void
take_stock(struct roce_steward *steward, bool wants_probes)
{
	static const struct itimerspec later = {.it_value.tv_nsec = SECOND_ROUND_NS};

	write_filter(steward);
	if (!wants_probes)
		return;
	send_probes(steward);
	timerfd_settime(steward->second_round.fd, 0, &later, NULL);
}

static void
probe_again(struct roce_errand *errand)
{
	uint64_t nb_expiries;

	if (read(errand->fd, &nb_expiries, sizeof(nb_expiries)) > 0)
		send_probes(container_of(errand, struct roce_steward, second_round));
}

static void
dismiss(struct roce_ward *ward)
{
	roce_errand_close(&ward->errand, ward->steward->door.list);
	LIST_REMOVE(ward, link);
	free(ward);
}

static void
broadcast(const struct roce_steward *steward, const uint8_t *frame, uint32_t length)
{
	const struct roce_ward *ward;

	LIST_FOREACH(ward, &steward->wards, link)
		roce_letter_send(ward->errand.fd, frame, length, -1);
}

/* After its first report, a member sends further reports, and frames for all. */
static void
hear_ward(struct roce_errand *errand)
{
	struct roce_ward *ward = container_of(errand, struct roce_ward, errand);
	struct roce_steward *steward = ward->steward;
	const uint32_t nb_changes = ward->report.nb_changes;
	uint8_t bytes[sizeof(ward->report)];
	const ssize_t length = recv(errand->fd, bytes, sizeof(bytes), 0);

	if (length == sizeof(bytes)) {
		memcpy(&ward->report, bytes, sizeof(bytes));
		take_stock(steward, ward->report.nb_changes != nb_changes);
	} else if (length > 0) {
		broadcast(steward, bytes, (uint32_t)length);
	} else if (length == 0 || errno != EAGAIN) {
		dismiss(ward);
		take_stock(steward, true);
	}
}

static void
admit(struct roce_door *door, struct roce_letter *letter)
{
	struct roce_steward *steward = container_of(door, struct roce_steward, door);
	struct roce_ward *ward =
		letter->length == sizeof(ward->report) ? malloc(sizeof(*ward)) : NULL;

	if (ward == NULL)
		return;
	ward->steward = steward;
	memcpy(&ward->report, letter->bytes, sizeof(ward->report));
	LIST_INSERT_HEAD(&steward->wards, ward, link);
	if (roce_errand_open(&ward->errand, door->list, letter->connection, EPOLLIN, hear_ward) !=
	    0)
		dismiss(ward);
	letter->connection = -1;
	take_stock(steward, true);
}

int
roce_steward_open(struct roce_steward *steward, int list, int front)
{
	int ret = roce_door_open(&steward->door, list, door_name, admit);

	steward->front = front;
	if (ret == 0)
		ret = roce_errand_open(
			&steward->second_round, list,
			roce_fd_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)),
			EPOLLIN, probe_again);
	if (ret != 0)
		roce_steward_close(steward);
	return ret;
}

void
roce_steward_close(struct roce_steward *steward)
{
	roce_door_close(&steward->door);
	roce_errand_close(&steward->second_round, steward->door.list);
	for (struct roce_ward *ward = LIST_FIRST(&steward->wards), *next; ward != NULL;
	     ward = next) {
		next = LIST_NEXT(ward, link);
		dismiss(ward);
	}
}

int
roce_steward_call(void)
{
	return roce_door_call(door_name);
}
