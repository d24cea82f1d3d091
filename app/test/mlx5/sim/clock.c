/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * libmlx5 reads the counter from a mapped register. Plain memory does not tick, so we write the
 * time there just before each call that reads it.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "clock.h"
#include "sim.h"

/* As after years, so that careless arithmetic overflows. */
#define FIRST_TICK (UINT64_C(1) << 55)

static int page_fd = -1;
static int (*read_register)(struct ibv_context *context, struct ibv_values_ex *values);

uint64_t
clock_ticks(void)
{
	return FIRST_TICK + (uint64_t)((unsigned __int128)sim_now_ns() * CLOCK_KHZ / NS_PER_MS);
}

int
clock_mmap(int *fd)
{
	*fd = fcntl(page_fd, F_DUPFD_CLOEXEC, 0);
	return *fd >= 0 ? 0 : errno;
}

static int
tick_and_read(struct ibv_context *context, struct ibv_values_ex *values)
{
	uint64_t now;
	int error;

	sim_lock();
	now = htobe64(clock_ticks());
	if (pwrite(page_fd, &now, sizeof(now), CLOCK_REGISTER) != sizeof(now))
		sim_die("set the clock");
	error = read_register(context, values);
	sim_unlock();
	return error;
}

/* Now, so that a program that counts its descriptors sees no change. */
__attribute__((constructor)) static void
make_page(void)
{
	page_fd = memfd_create("mlx5-sim-clock", MFD_CLOEXEC);
	if (page_fd < 0 || ftruncate(page_fd, sysconf(_SC_PAGESIZE)) != 0)
		sim_die("make the clock");
}

__attribute__((visibility("default"))) struct ibv_context *
ibv_open_device(struct ibv_device *device)
{
	__typeof__(&ibv_open_device) next = dlsym(RTLD_NEXT, "ibv_open_device");
	struct verbs_context *operations;
	struct ibv_context *context;

	/* A plug-in's libraries are not in the global scope. */
	if (next == NULL)
		next = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_open_device");
	context = next(device);
	operations = context != NULL ? verbs_get_ctx_op(context, query_rt_values) : NULL;
	if (operations != NULL) {
		STORE(&read_register, operations->query_rt_values);
		operations->query_rt_values = tick_and_read;
	}
	return context;
}
