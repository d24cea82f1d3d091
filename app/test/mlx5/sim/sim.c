/* SPDX-License-Identifier: BSD-3-Clause */

/* The simulator's state in a process: its start, its lock and its record of violations. */

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "fabric.h"
#include "port.h"

struct sim sim;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int nb_waiters;
static int holder_cancel_state;
static bool logs_all;
static bool aborts;

void
sim_lock(void)
{
	__atomic_fetch_add(&nb_waiters, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&lock);
	__atomic_fetch_sub(&nb_waiters, 1, __ATOMIC_RELAXED);
	/* No thread is cancelled in the middle of a system call. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
}

void
sim_unlock(void)
{
	int state = holder_cancel_state;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

bool
sim_lock_is_wanted(void)
{
	return LOAD(&nb_waiters) != 0;
}

uint64_t
sim_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void
sim_die(const char *what)
{
	fprintf(stderr, "mlx5-sim: cannot %s: %s\n", what, strerror(errno));
	abort();
}

void *
sim_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		sim_die("allocate memory");
	return memory;
}

void
sim_violation(enum mlx5_sim_violation kind, const char *format, ...)
{
	bool is_drivers = kind <= MLX5_SIM_OVERRUN;
	va_list args;

	va_start(args, format);
	vsnprintf(sim.counters.last_violation, sizeof(sim.counters.last_violation), format, args);
	va_end(args);
	sim.counters.violations++;
	sim.counters.violations_of[kind]++;
	if (is_drivers || logs_all)
		fprintf(stderr, "mlx5-sim: %s\n", sim.counters.last_violation);
	if (is_drivers && aborts)
		abort();
}

uint8_t
sim_fault_due(struct mlx5_sim_cqe_fault *fault)
{
	uint8_t syndrome = fault->syndrome;

	if (syndrome == 0 || fault->nb_spared-- != 0)
		return 0;
	*fault = (struct mlx5_sim_cqe_fault){0};
	return syndrome;
}

static void
enter_child(void)
{
	sim.forked = fabric_node() != 0;
	nb_waiters = 0;
	sim_unlock();
}

static bool
is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value != NULL && strcmp(value, "1") == 0;
}

__attribute__((constructor)) static void
start(void)
{
	sim.dir = getenv("MLX5_SIM_DIR");
	if (sim.dir == NULL) {
		fputs("mlx5-sim: run this program through on-simulator\n", stderr);
		_exit(EXIT_FAILURE);
	}
	sim.old_kernel = is_set("MLX5_SIM_OLD_KERNEL");
	sim.manual = is_set("MLX5_SIM_MANUAL");
	sim.raw.looped = is_set("MLX5_SIM_LOOPED");
	sim.raw.needs_inline_header = is_set("MLX5_SIM_INLINE_HEADER");
	logs_all = is_set("MLX5_SIM_LOG");
	aborts = is_set("MLX5_SIM_ABORT");
	sysfs_publish();
	pthread_atfork(sim_lock, sim_unlock, enter_child);
}
