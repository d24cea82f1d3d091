/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening lanes as independent queues appear, up to one for each CPU. */

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_memory.h>

#include "engine/lane.h"

#define WORKER_SIZE (1U << 20)

static struct rte_rdma_worker_conf worker_conf;
static unsigned int most_lanes;
static pthread_attr_t thread_attr;

static void *
run_lane(void *lane)
{
	preload_is_engine_thread = true;
	preload_lane_serve(lane);
}

static int
add_lane(void)
{
	struct preload_lane *lane = &preload_lanes[preload_nb_lanes];
	pthread_t thread;
	int error;

	preload_heap_reserve(WORKER_SIZE);
	lane->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (lane->wake_fd < 0)
		return errno;
	lane->worker = rte_rdma_worker_create(preload_engine.dev_id, &worker_conf);
	if (lane->worker == NULL) {
		error = rte_errno;
		goto close_fd;
	}
	error = pthread_create(&thread, &thread_attr, run_lane, lane);
	if (error != 0)
		goto destroy_worker;
	pthread_setname_np(thread, "rdma-engine");
	__atomic_store_n(&preload_nb_lanes, preload_nb_lanes + 1, __ATOMIC_RELEASE);
	return 0;

destroy_worker:
	rte_rdma_worker_destroy(lane->worker);
	lane->worker = NULL;
close_fd:
	close(lane->wake_fd);
	return error;
}

int
preload_lanes_start(void)
{
	const cpu_set_t *cpus = &preload_front->cpus;
	sigset_t blocked;
	int error;

	worker_conf.socket_id = preload_heap_open();
	/* A port has no descriptor to give, so there a worker need not be able to sleep. */
	worker_conf.flags = (preload_engine.has_port ? RTE_RDMA_WORKER_F_INTERMITTENT : 0) |
			    (worker_conf.socket_id != SOCKET_ID_ANY ? RTE_RDMA_WORKER_F_SOCKET : 0);
	/* All lanes would wake for each frame of an AF_PACKET port, and queue up at its one ring.
	 */
	most_lanes = preload_engine.frame_fd >= 0 ?
			     1 :
			     RTE_MIN((unsigned int)CPU_COUNT(cpus), PRELOAD_MAX_LANES);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	pthread_attr_init(&thread_attr);
	pthread_attr_setsigmask_np(&thread_attr, &blocked);
	pthread_attr_setaffinity_np(&thread_attr, sizeof(*cpus), cpus);
	pthread_attr_setdetachstate(&thread_attr, PTHREAD_CREATE_DETACHED);

	PRELOAD_LOCK(EPERM);
	error = add_lane();
	if (error != 0)
		return preload_complain(error, "cannot start a worker: %s", strerror(error));
	/* The lock had no worker to bring along. */
	rte_rdma_worker_acquire(preload_lanes->worker);
	preload_engine.worker = preload_lanes->worker;
	return 0;
}

/* Where no more can be had, the queues share one that is there. */
struct preload_lane *
preload_lane_pick(enum preload_queue_kind kind)
{
	struct preload_lane *emptiest = preload_lanes;

	for (unsigned int i = 1; i < preload_nb_lanes; i++)
		if (preload_lanes[i].nb_queues[kind] < emptiest->nb_queues[kind])
			emptiest = &preload_lanes[i];
	if (emptiest->nb_queues[kind] == 0 || preload_nb_lanes >= most_lanes)
		return emptiest;
	if (add_lane() == 0)
		return &preload_lanes[preload_nb_lanes - 1];
	most_lanes = preload_nb_lanes;
	return emptiest;
}

/* A NIC would have sent what was posted just before the end. */
RTE_FINI(send_what_is_held_back)
{
	for (unsigned int i = 0; i < preload_nb_lanes && !preload_is_inside(); i++) {
		if (preload_lane_try_enter(&preload_lanes[i])) {
			if (preload_lanes[i].nb_held_back != 0)
				preload_lane_progress(&preload_lanes[i]);
			preload_lane_leave(&preload_lanes[i]);
		}
	}
}
