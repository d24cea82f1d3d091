/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the members' reports, sends the probes, and writes the filter. */

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "link/local/fds.h"
#include "link/socket/filter.h"
#include "link/socket/steward.h"
#include "link/socket/udp.h"

/* A dying process closes its sockets one by one, so a round follows this long after a change. */
#define ROUND_NS 20000000

struct roce_ward {
	struct roce_errand errand;
	struct roce_steward *steward;
	struct roce_report report;
	LIST_ENTRY(roce_ward) link;
};

static const struct rte_rdma_addr loopback = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};

/* A probe is a BTH for QP 0, which RoCE does not have, with the index in place of the PSN. */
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

	roce_put32(probe + sizeof(uint32_t), (uint32_t)block << ROCE_BLOCK_QP_BITS);
	roce_put32(probe + ROCE_BTH_PSN_OFFSET, index);
	return sendto(fd, probe, sizeof(probe), 0, (const struct sockaddr *)&group, sizeof(group)) >
	       0;
}

/* One for an index that is not there lands anywhere. So the highest go first: the last counts. */
static void
send_probes(const struct roce_steward *steward)
{
	for (uint32_t count = steward->nb_sockets; count-- != 0;)
		roce_probe_send(steward->front, (uint16_t)count, 0);
}

static uint32_t
count_reported(const struct roce_ward *ward)
{
	uint32_t count = 0;

	for (size_t i = 0; i < RTE_DIM(ward->report.indexes); i++)
		count += ward->report.indexes[i] != ROCE_NO_SOCKET;
	return count;
}

/* Returns -1 if it is not known. Guesses serve while the loopback interface is down. */
static int
index_of(const struct roce_ward *ward, unsigned int station)
{
	const uint16_t index =
		station <= ROCE_FRONT ? ward->report.indexes[station] : ROCE_NO_SOCKET;

	if (index == ROCE_NO_SOCKET ||
	    (index >= ROCE_INDEX_GUESS && count_reported(ward) < ward->steward->nb_sockets))
		return -1;
	return (int)(index & ~ROCE_INDEX_GUESS);
}

/* A station reads its probe only when it is polled. Until then its own porter takes its packets. */
static void
add_blocks(struct roce_filter *filter, const struct roce_ward *ward)
{
	for (uint16_t block = 0; block < ROCE_NB_BLOCKS; block++) {
		const uint8_t tag = ward->report.block_owners[block];
		int index;

		if (tag == 0)
			continue;
		index = index_of(ward, tag - 1U);
		if (index < 0)
			index = index_of(ward, ROCE_FRONT);
		if (index >= 0)
			roce_filter_add_block(filter, block, (uint16_t)index);
	}
}

static void
write_filter(const struct roce_steward *steward)
{
	const struct roce_ward *ward;
	struct roce_filter filter;

	roce_filter_start(&filter);
	LIST_FOREACH(ward, &steward->wards, link)
		add_blocks(&filter, ward);
	LIST_FOREACH(ward, &steward->wards, link) {
		const int front = index_of(ward, ROCE_FRONT);

		if (front < 0)
			continue;
		roce_filter_add_front(&filter, (uint16_t)front);
		for (size_t i = 0; i < RTE_DIM(ward->report.ports) && ward->report.ports[i] != 0;
		     i++)
			roce_filter_add_port(&filter, ward->report.ports[i], (uint16_t)front);
	}
	roce_filter_attach(&filter, steward->front);
}

/* Only the kernel knows of the sockets of a member that is stopped, and has not reported. */
static void
run_round(struct roce_steward *steward)
{
	static const struct itimerspec later = {.it_value.tv_nsec = ROUND_NS};
	const struct roce_ward *ward;
	uint32_t nb_reported = 0;

	LIST_FOREACH(ward, &steward->wards, link)
		nb_reported += count_reported(ward);
	steward->nb_sockets = RTE_MAX(roce_udp_count_receivers(), nb_reported);
	write_filter(steward);
	send_probes(steward);
	if (--steward->nb_rounds_due != 0)
		timerfd_settime(steward->timer.fd, 0, &later, NULL);
}

/* Changes that come in a crowd share their rounds. */
static void
take_stock(struct roce_steward *steward, bool wants_probes)
{
	const bool starts = wants_probes && steward->nb_rounds_due == 0;

	if (wants_probes) {
		steward->nb_rounds_due = 2;
		steward->on_change(steward);
	}
	if (starts)
		run_round(steward);
	else
		write_filter(steward);
}

static void
hear_timer(struct roce_errand *errand)
{
	uint64_t nb_expiries;

	if (read(errand->fd, &nb_expiries, sizeof(nb_expiries)) > 0)
		run_round(container_of(errand, struct roce_steward, timer));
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

static struct roce_door_name
door_of(unsigned int seat)
{
	return (struct roce_door_name){"steward", seat};
}

int
roce_steward_open(struct roce_steward *steward, unsigned int seat, int list, int front,
		  void (*on_change)(struct roce_steward *steward))
{
	int ret;

	*steward = (struct roce_steward){.front = front, .on_change = on_change};
	ret = roce_door_open(&steward->door, list, door_of(seat), admit);
	if (ret == 0)
		ret = roce_errand_open(
			&steward->timer, list,
			roce_fd_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)),
			EPOLLIN, hear_timer);
	if (ret != 0)
		roce_steward_close(steward);
	return ret;
}

void
roce_steward_close(struct roce_steward *steward)
{
	roce_door_close(&steward->door);
	roce_errand_close(&steward->timer, steward->door.list);
	for (struct roce_ward *ward = LIST_FIRST(&steward->wards), *next; ward != NULL;
	     ward = next) {
		next = LIST_NEXT(ward, link);
		dismiss(ward);
	}
}

int
roce_steward_call(unsigned int seat)
{
	return roce_door_call(door_of(seat));
}
