/* SPDX-License-Identifier: BSD-3-Clause */

/* Lists of errands, the thread that runs one, and its notices to stations. */

#include <poll.h>
#include <sys/eventfd.h>

#include "link/local/fds.h"
#include "link/local/porter.h"

#define NOTICE_EVENTS (EPOLLIN | EPOLLONESHOT)

static int
control(struct roce_errand *errand, int list, int operation, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.ptr = errand};

	return epoll_ctl(list, operation, errand->fd, &event) == 0 ? 0 : -errno;
}

int
roce_errand_share(struct roce_errand *errand, int list, int fd, uint32_t events,
		  void (*run)(struct roce_errand *errand))
{
	int ret;

	*errand = (struct roce_errand){fd, run};
	ret = fd >= 0 ? control(errand, list, EPOLL_CTL_ADD, events) : fd;
	if (ret != 0)
		*errand = (struct roce_errand){-1};
	return ret;
}

int
roce_errand_open(struct roce_errand *errand, int list, int fd, uint32_t events,
		 void (*run)(struct roce_errand *errand))
{
	const int ret = roce_errand_share(errand, list, fd, events, run);

	if (ret != 0)
		roce_fd_close(fd);
	return ret;
}

void
roce_errand_repeat(struct roce_errand *errand, int list, uint32_t events)
{
	control(errand, list, EPOLL_CTL_MOD, events);
}

/* Closing would not take it off the list while a process that is being spawned has a copy. */
int
roce_errand_release(struct roce_errand *errand, int list)
{
	const int fd = errand->fd;

	if (errand->run == NULL)
		return -1;
	control(errand, list, EPOLL_CTL_DEL, 0);
	*errand = (struct roce_errand){-1};
	return fd;
}

void
roce_errand_close(struct roce_errand *errand, int list)
{
	roce_fd_close(roce_errand_release(errand, list));
}

bool
roce_errands_run_one(int list)
{
	struct epoll_event event;
	struct roce_errand *errand;

	if (epoll_wait(list, &event, 1, 0) != 1)
		return false;
	errand = event.data.ptr;
	errand->run(errand);
	return true;
}

/* The wait takes no event, so none can be held for an errand that is closed meanwhile. */
static void
serve(void *arg)
{
	struct roce_porter *porter = arg;

	while (!porter->is_stopped) {
		poll(&(struct pollfd){.fd = porter->list, .events = POLLIN}, 1, -1);
		pthread_mutex_lock(&porter->lock);
		roce_errands_run_one(porter->list);
		pthread_mutex_unlock(&porter->lock);
	}
}

static void
stop_serving(struct roce_errand *errand)
{
	container_of(errand, struct roce_porter, stop)->is_stopped = true;
}

static void
close_list(struct roce_porter *porter)
{
	roce_errand_close(&porter->stop, porter->list);
	roce_fd_close(porter->list);
}

int
roce_porter_start(struct roce_porter *porter, struct roce_host *host)
{
	int ret;

	*porter = (struct roce_porter){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.list = roce_fd_adopt(epoll_create1(EPOLL_CLOEXEC)),
	};
	if (porter->list < 0)
		return porter->list;
	ret = roce_errand_open(&porter->stop, porter->list, roce_fd_adopt(eventfd(0, EFD_CLOEXEC)),
			       EPOLLIN, stop_serving);
	if (ret == 0)
		ret = host->hooks->start_thread(host, &porter->thread, serve, porter);
	if (ret != 0)
		close_list(porter);
	return ret;
}

void
roce_porter_stop(struct roce_porter *porter)
{
	eventfd_write(porter->stop.fd, 1);
	pthread_join(porter->thread, NULL);
	close_list(porter);
}

static void
give_notice(struct roce_errand *errand)
{
	struct roce_notice *notice = container_of(errand, struct roce_notice, errand);

	__atomic_store_n(&notice->is_due, true, __ATOMIC_RELAXED);
	notice->station->host->hooks->wake(notice->station);
}

int
roce_notice_open(struct roce_notice *notice, struct roce_porter *porter,
		 struct roce_station *station, int fd)
{
	int ret;

	pthread_mutex_lock(&porter->lock);
	*notice = (struct roce_notice){.porter = porter, .station = station};
	ret = roce_errand_open(&notice->errand, porter->list, fd, NOTICE_EVENTS, give_notice);
	pthread_mutex_unlock(&porter->lock);
	return ret;
}

void
roce_notice_replace(struct roce_notice *notice, int fd)
{
	struct roce_errand old = notice->errand;
	const int list = notice->porter->list;

	pthread_mutex_lock(&notice->porter->lock);
	if (roce_errand_open(&notice->errand, list, fd, NOTICE_EVENTS, give_notice) == 0)
		roce_errand_close(&old, list);
	else
		notice->errand = old;
	pthread_mutex_unlock(&notice->porter->lock);
}

void
roce_notice_close(struct roce_notice *notice)
{
	if (notice->porter == NULL)
		return;
	pthread_mutex_lock(&notice->porter->lock);
	roce_errand_close(&notice->errand, notice->porter->list);
	pthread_mutex_unlock(&notice->porter->lock);
}

void
roce_notice_renew(struct roce_notice *notice)
{
	__atomic_store_n(&notice->is_due, false, __ATOMIC_RELAXED);
	roce_errand_repeat(&notice->errand, notice->porter->list, NOTICE_EVENTS);
}
