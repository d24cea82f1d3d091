/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_H
#define SIM_H

/* What all parts of the simulator share. One lock guards all its state. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "mlx5_sim.h"

#define DIM(array) (sizeof(array) / sizeof((array)[0]))
#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX
#define MASK_24 0xffffffU

struct sim {
	const char *dir; /* Common to the processes that share the device. */
	bool manual;
	bool removed;
	bool link_down;
	bool old_kernel; /* It has no optional access flags, no dma-bufs and no clock. */
	bool forked; /* The NIC stayed with the parent. */
	struct mlx5_sim_counters counters;
	struct mlx5_sim_faults faults;
	struct mlx5_sim_raw_options raw;
	mlx5_sim_tap_t tap;
	void *tap_arg;
};

extern struct sim sim;

void sim_lock(void);
void sim_unlock(void);
bool sim_lock_is_wanted(void);

uint64_t sim_now_ns(void);

/* Zeroed. Running out of memory ends the process. */
void *sim_alloc(size_t size);

__attribute__((noreturn)) void sim_die(const char *what);

__attribute__((format(printf, 2, 3))) void sim_violation(enum mlx5_sim_violation kind,
							 const char *format, ...);

/* Count a violation, and evaluate to `result`. */
#define REFUSE(result, kind, ...) (sim_violation(MLX5_SIM_##kind, __VA_ARGS__), (result))

/* The syndrome with which the next WQE must fail, or 0. */
uint8_t sim_fault_due(struct mlx5_sim_cqe_fault *fault);

static inline void *
pointer_of(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

static inline uint32_t
round_up_to_power_of_2(uint32_t value)
{
	return value <= 1 ? 1 : 1U << (32 - __builtin_clz(value - 1));
}

#endif /* SIM_H */
