/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps count of a device's sockets, and keeps the steward told of them. */

#include <sched.h>
#include <sys/eventfd.h>
#include <time.h>

#include "link/local/fds.h"
#include "link/socket/group.h"

/* A steward may go, or another come, between two steps. A later change tries again. */
#define NB_ELECTIONS 100

static void
announce(struct roce_group *group, bool wants_probes)
{
	__atomic_fetch_add(&group->nb_changes, wants_probes, __ATOMIC_RELAXED);
	eventfd_write(group->changes.fd, 1);
}

static void
hear_steward(struct roce_errand *errand)
{
	struct roce_group *group = container_of(errand, struct roce_line, errand)->group;
	uint8_t frame[sizeof(struct roce_report)];
	const ssize_t length = recv(errand->fd, frame, sizeof(frame), 0);

	if (length > 0) {
		roce_member_take(group->member, (struct roce_owner){ROCE_OWNER_ANY_LISTENER}, frame,
				 (uint32_t)length);
	} else if (length == 0 || errno != EAGAIN) {
		roce_errand_close(errand, group->member->porter.list);
		announce(group, true);
	} else {
		/* There is room for the report that did not fit. */
		roce_errand_repeat(errand, group->member->porter.list, EPOLLIN);
		announce(group, false);
	}
}

int
roce_group_broadcast(struct roce_group *group, const uint8_t *frame, uint32_t length)
{
	int ret = -ECONNREFUSED;

	for (size_t seat = 0; seat < ROCE_NB_STEWARDS && ret != 0; seat++) {
		if (group->lines[seat].errand.run != NULL)
			ret = roce_letter_send(group->lines[seat].errand.fd, frame, length, -1);
	}
	return ret;
}

/* A newcomer may have taken the seat that was empty. */
static void
look_for_colleague(struct roce_steward *steward)
{
	struct roce_group *group = container_of(steward, struct roce_group, steward);

	for (size_t seat = 0; seat < ROCE_NB_STEWARDS; seat++) {
		if (group->lines[seat].errand.run == NULL)
			announce(group, false);
	}
}

/* No member takes two seats. */
static void
find_steward(struct roce_group *group, unsigned int seat)
{
	const int list = group->member->porter.list;
	struct roce_steward *steward = &group->steward;
	int connection = roce_steward_call(seat);

	for (int left = NB_ELECTIONS;
	     left != 0 && connection == -ECONNREFUSED && steward->door.errand.run == NULL; left--) {
		if (roce_steward_open(steward, seat, list, group->front.fd, look_for_colleague) !=
		    0)
			sched_yield();
		connection = roce_steward_call(seat);
	}
	group->lines[seat].group = group;
	roce_errand_open(&group->lines[seat].errand, list, connection, EPOLLIN, hear_steward);
}

static void
report_changes(struct roce_errand *errand)
{
	struct roce_group *group = container_of(errand, struct roce_group, changes);
	struct roce_report report;
	eventfd_t count;

	eventfd_read(errand->fd, &count);
	for (unsigned int seat = 0; seat < ROCE_NB_STEWARDS; seat++) {
		if (group->lines[seat].errand.run == NULL)
			find_steward(group, seat);
	}
	memset(&report, 0, sizeof(report));
	report.nb_changes = __atomic_load_n(&group->nb_changes, __ATOMIC_RELAXED);
	for (size_t i = 0; i < RTE_DIM(report.indexes); i++)
		report.indexes[i] = __atomic_load_n(&group->indexes[i], __ATOMIC_RELAXED);
	memcpy(report.block_owners, group->member->block_owners, sizeof(report.block_owners));
	memcpy(report.ports, group->member->ports, sizeof(report.ports));
	for (size_t seat = 0; seat < ROCE_NB_STEWARDS; seat++) {
		struct roce_errand *line = &group->lines[seat].errand;

		if (roce_letter_send(line->fd, &report, sizeof(report), -1) == -EAGAIN)
			roce_errand_repeat(line, group->member->porter.list, EPOLLIN | EPOLLOUT);
	}
}

/* The kernel puts a new socket last. */
static int
add_socket(struct roce_group *group, unsigned int station)
{
	const int fd = roce_udp_open_receiver(station != ROCE_FRONT);

	if (fd < 0)
		return fd;
	__atomic_store_n(&group->indexes[station], ROCE_INDEX_GUESS | group->nb_sockets++,
			 __ATOMIC_RELAXED);
	announce(group, true);
	return fd;
}

int
roce_group_add_socket(struct roce_group *group, unsigned int station)
{
	int fd;

	pthread_mutex_lock(&group->member->porter.lock);
	fd = add_socket(group, station);
	pthread_mutex_unlock(&group->member->porter.lock);
	return fd;
}

/* And it moves the last into the place of one that closes. */
void
roce_group_remove_socket(struct roce_group *group, unsigned int station)
{
	uint16_t vacant, last;

	pthread_mutex_lock(&group->member->porter.lock);
	vacant = __atomic_exchange_n(&group->indexes[station], ROCE_NO_SOCKET, __ATOMIC_RELAXED);
	last = ROCE_INDEX_GUESS | --group->nb_sockets;
	for (size_t i = 0; i < RTE_DIM(group->indexes); i++)
		__atomic_compare_exchange_n(&group->indexes[i], &(uint16_t){last},
					    ROCE_INDEX_GUESS | vacant, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
	announce(group, true);
	pthread_mutex_unlock(&group->member->porter.lock);
}

bool
roce_group_take_probe(struct roce_group *group, unsigned int station,
		      const struct roce_datagram *datagram)
{
	const int index =
		roce_probe_read(&datagram->flow.source, datagram->bytes, datagram->length);

	if (index >= 0 && index != ROCE_INDEX_GUESS &&
	    __atomic_exchange_n(&group->indexes[station], index, __ATOMIC_RELAXED) != index)
		announce(group, false);
	return index >= 0;
}

/* A probe may have found its socket full. But strays can also be the rule, so once a second. */
void
roce_group_doubt(struct roce_group *group)
{
	const time_t now = time(NULL);

	if (__atomic_exchange_n(&group->doubted_at, now, __ATOMIC_RELAXED) != now)
		announce(group, true);
}

int
roce_group_join(struct roce_group *group, struct roce_member *member,
		const struct roce_interface *interface)
{
	const int list = member->porter.list;
	int ret;

	pthread_mutex_lock(&member->porter.lock);
	*group = (struct roce_group){.member = member, .interface = interface};
	for (size_t i = 0; i < RTE_DIM(group->indexes); i++)
		group->indexes[i] = ROCE_NO_SOCKET;
	ret = roce_errand_open(&group->changes, list,
			       roce_fd_adopt(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)), EPOLLIN,
			       report_changes);
	member->changes = group->changes.fd;
	if (ret == 0)
		ret = roce_errand_open(&group->front, list, add_socket(group, ROCE_FRONT), EPOLLIN,
				       roce_front_read);
	if (ret != 0) {
		roce_errand_close(&group->changes, list);
		member->changes = -1;
	}
	pthread_mutex_unlock(&member->porter.lock);
	return ret;
}

void
roce_group_leave(struct roce_group *group)
{
	struct roce_member *member = group->member;

	if (member == NULL)
		return;
	pthread_mutex_lock(&member->porter.lock);
	member->changes = -1;
	roce_errand_close(&group->changes, member->porter.list);
	roce_errand_close(&group->front, member->porter.list);
	roce_steward_close(&group->steward);
	for (size_t seat = 0; seat < ROCE_NB_STEWARDS; seat++)
		roce_errand_close(&group->lines[seat].errand, member->porter.list);
	pthread_mutex_unlock(&member->porter.lock);
}
