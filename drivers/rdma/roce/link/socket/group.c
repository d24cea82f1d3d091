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
	struct roce_group *group = container_of(errand, struct roce_group, to_steward);
	uint8_t frame[sizeof(struct roce_report)];
	const ssize_t length = recv(errand->fd, frame, sizeof(frame), 0);

	if (length > 0) {
		roce_member_take(group->member, (struct roce_owner){ROCE_OWNER_ANY_LISTENER}, frame,
				 (uint32_t)length);
	} else if (length == 0 || errno != EAGAIN) {
		roce_errand_close(errand, group->member->porter.list);
		announce(group, true);
	}
}

static void
find_steward(struct roce_group *group)
{
	const int list = group->member->porter.list;
	int connection = roce_steward_call();

	for (int i = 0; i < NB_ELECTIONS && connection == -ECONNREFUSED; i++) {
		if (roce_steward_open(&group->steward, list, group->front.fd) != 0)
			sched_yield();
		connection = roce_steward_call();
	}
	roce_errand_open(&group->to_steward, list, connection, EPOLLIN, hear_steward);
}

static void
report_changes(struct roce_errand *errand)
{
	struct roce_group *group = container_of(errand, struct roce_group, changes);
	struct roce_report report;
	eventfd_t count;

	eventfd_read(errand->fd, &count);
	if (group->to_steward.run == NULL)
		find_steward(group);
	memset(&report, 0, sizeof(report));
	report.nb_changes = __atomic_load_n(&group->nb_changes, __ATOMIC_RELAXED);
	for (size_t i = 0; i < RTE_DIM(report.indexes); i++)
		report.indexes[i] = __atomic_load_n(&group->indexes[i], __ATOMIC_RELAXED);
	memcpy(report.block_owners, group->member->block_owners, sizeof(report.block_owners));
	roce_letter_send(group->to_steward.fd, &report, sizeof(report), -1);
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
	roce_errand_close(&group->to_steward, member->porter.list);
	pthread_mutex_unlock(&member->porter.lock);
}
