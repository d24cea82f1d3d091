/* SPDX-License-Identifier: BSD-3-Clause */

/* Opens a socket for a station's first member of a group, and closes it after the last. */

#include <stdlib.h>
#include <sys/epoll.h>

#include "link/local/fds.h"
#include "link/socket/ears.h"
#include "link/socket/udp.h"

static struct roce_ear *
find(const struct roce_ears *ears, const struct rte_rdma_addr *group)
{
	struct roce_ear *ear;

	LIST_FOREACH(ear, &ears->all, link) {
		if (roce_addr_equal(&ear->group, group))
			break;
	}
	return ear;
}

/* Closing would not take a descriptor off a list while a process that is being spawned has it. */
static void
close_ear(struct roce_ears *ears, struct roce_ear *ear)
{
	epoll_ctl(ears->list, EPOLL_CTL_DEL, ear->fd, NULL);
	roce_fd_close(ear->fd);
	LIST_REMOVE(ear, link);
	if (ears->in_use == ear)
		ears->in_use = NULL;
	free(ear);
	if (LIST_EMPTY(&ears->all) && ears->list >= 0) {
		ears->station->host->hooks->watch(ears->station, ears->list, false);
		roce_fd_close(ears->list);
	}
}

static int
open_list(struct roce_ears *ears)
{
	ears->list = roce_fd_adopt(epoll_create1(EPOLL_CLOEXEC));
	return ears->list < 0 ? ears->list :
				ears->station->host->hooks->watch(ears->station, ears->list, true);
}

static int
open_ear(struct roce_ears *ears, const struct rte_rdma_addr *group, uint32_t interface)
{
	struct roce_ear *ear = malloc(sizeof(*ear));
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = ear};
	int ret;

	if (ear == NULL)
		return -ENOMEM;
	ret = LIST_EMPTY(&ears->all) ? open_list(ears) : 0;
	*ear = (struct roce_ear){
		.group = *group,
		.fd = ret == 0 ? roce_udp_open_member(group, interface) : ret,
		.nb_joins = 1,
	};
	LIST_INSERT_HEAD(&ears->all, ear, link);
	if (ear->fd >= 0 && epoll_ctl(ears->list, EPOLL_CTL_ADD, ear->fd, &event) == 0)
		return 0;
	ret = ear->fd < 0 ? ear->fd : -errno;
	close_ear(ears, ear);
	return ret;
}

int
roce_ears_join(struct roce_ears *ears, const struct rte_rdma_addr *group, uint32_t interface)
{
	struct roce_ear *ear = find(ears, group);

	if (ear != NULL) {
		ear->nb_joins++;
		return 0;
	}
	/* Given no interface, the kernel would pick one. */
	return interface != 0 ? open_ear(ears, group, interface) : -ENODEV;
}

void
roce_ears_leave(struct roce_ears *ears, const struct rte_rdma_addr *group)
{
	struct roce_ear *ear = find(ears, group);

	if (--ear->nb_joins == 0)
		close_ear(ears, ear);
}

void
roce_ears_close(struct roce_ears *ears)
{
	for (struct roce_ear *ear = LIST_FIRST(&ears->all), *next; ear != NULL; ear = next) {
		next = LIST_NEXT(ear, link);
		close_ear(ears, ear);
	}
}

struct roce_ear *
roce_ears_find_ready(struct roce_ears *ears)
{
	struct epoll_event event;

	return epoll_wait(ears->list, &event, 1, 0) == 1 ? event.data.ptr : NULL;
}
