/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_PORTER_H
#define ROCE_LINK_LOCAL_PORTER_H

/*
 * A device's thread that waits on descriptors, so that stations which poll need not ask the kernel
 * whether anything has happened.
 */

#include <pthread.h>
#include <sys/epoll.h>

#include "link/station.h"

/* What to do when a descriptor is ready. A list of errands is an epoll descriptor. */
struct roce_errand {
	int fd;
	void (*run)(struct roce_errand *errand);
};

/* `fd` may be the -errno of making it. Returns 0, or -errno after closing it. */
int roce_errand_open(struct roce_errand *errand, int list, int fd, uint32_t events,
		     void (*run)(struct roce_errand *errand));
/* The same for a descriptor that is another errand's: it stays open, and this one is released. */
int roce_errand_share(struct roce_errand *errand, int list, int fd, uint32_t events,
		      void (*run)(struct roce_errand *errand));
/* Have an errand that runs once, or on edges, run again if its descriptor is ready. */
void roce_errand_repeat(struct roce_errand *errand, int list, uint32_t events);
/* Take it off the list, and give up its descriptor. */
int roce_errand_release(struct roce_errand *errand, int list);
/* The same, and close that. Harmless for one that is not open, or is zeroed. */
void roce_errand_close(struct roce_errand *errand, int list);
/* Returns false if none was due. An errand may close any errand. */
bool roce_errands_run_one(int list);

struct roce_porter {
	pthread_mutex_t lock; /* Held while an errand runs. Others close one only with it. */
	int list;
	struct roce_errand stop;
	bool is_stopped;
	pthread_t thread;
};

/* Returns 0 or -errno. */
int roce_porter_start(struct roce_porter *porter, struct roce_host *host);
/* Its errands have been closed. */
void roce_porter_stop(struct roce_porter *porter);

/* The porter tells a station, once, that a descriptor which the station uses is ready. */
struct roce_notice {
	struct roce_errand errand;
	struct roce_porter *porter;
	struct roce_station *station;
	bool is_due;
};

/* As roce_errand_open(). */
int roce_notice_open(struct roce_notice *notice, struct roce_porter *porter,
		     struct roce_station *station, int fd);
/* Watch this descriptor and close the old one; or, if that fails, the other way round. */
void roce_notice_replace(struct roce_notice *notice, int fd);
void roce_notice_close(struct roce_notice *notice);

static inline bool
roce_notice_is_due(const struct roce_notice *notice)
{
	return unlikely(__atomic_load_n(&notice->is_due, __ATOMIC_RELAXED));
}

/* Ask to be told again: at once, if the descriptor is still ready. */
void roce_notice_renew(struct roce_notice *notice);

#endif /* ROCE_LINK_LOCAL_PORTER_H */
