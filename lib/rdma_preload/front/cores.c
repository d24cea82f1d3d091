/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Loading cores. EAL starts only once and does not survive fork(), so a child gets a fresh copy of
 * everything. There is no lock, as a caller in a constructor already holds the loader's.
 */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "engine/env.h"
#include "front/front.h"

static struct {
	struct ibv_device verbs;
	/* Providers such as libmlx5 know their own devices by what follows the public part. */
	void *no_provider[16];
} the_device = {
	.verbs.node_type = IBV_NODE_CA,
	.verbs.transport_type = IBV_TRANSPORT_IB,
	.verbs.name = PRELOAD_DEVICE_NAME,
	.verbs.dev_name = PRELOAD_DEVICE_NAME,
	.verbs.dev_path = "/sys/class/infiniband_verbs/" PRELOAD_DEVICE_NAME,
	.verbs.ibdev_path = "/sys/class/infiniband/" PRELOAD_DEVICE_NAME,
};

struct preload_front preload_shared = {.device = &the_device.verbs};
static const struct loaded_core *newest;

/* The constructors of the program's libraries run before this one, and may use the device. */
static __attribute__((constructor)) void
note_cpus(void)
{
	if (CPU_COUNT(&preload_shared.cpus) == 0)
		sched_getaffinity(0, sizeof(preload_shared.cpus), &preload_shared.cpus);
}

static void *
complain(const char *cause)
{
	dprintf(STDERR_FILENO, "dpdk-rdma-run: cannot load the engine: %s\n", cause);
	return NULL;
}

static void *
open_library(const char *path)
{
	void *handle = preload_real_dlopen(path, RTLD_NOW);

	return handle != NULL ? handle : complain(dlerror());
}

/* The loader takes a file, or a name, that it has seen for the library that it already has. */
static void *
open_copy(const char *path)
{
	static unsigned int nb_copies;
	const unsigned int number = __atomic_add_fetch(&nb_copies, 1, __ATOMIC_RELAXED);
	const int original = open(path, O_RDONLY | O_CLOEXEC);
	const int copy = original >= 0 ? memfd_create("dpdk-rdma-run", MFD_CLOEXEC) : -1;
	char name[PATH_MAX] = {0};
	ssize_t nb_sent = -1;
	void *handle;

	while (copy >= 0 && (nb_sent = sendfile(copy, original, NULL, INT_MAX)) > 0)
		;
	memset(name, '/', number % (PATH_MAX / 2));
	sprintf(name + strlen(name), "/proc/self/fd/%d", copy);
	handle = nb_sent == 0 ? open_library(name) : complain(strerror(errno));
	if (original >= 0)
		close(original);
	if (copy >= 0)
		close(copy);
	return handle;
}

static struct loaded_core *
load(const char *file, const struct loaded_core *parents)
{
	static const char *const names[] = {
#define CALL(name, ...) #name,
#include "front/calls.h"
	};
	const char *own = preload_own_path(), *slash = strrchr(own, '/');
	struct loaded_core *loaded;
	char path[PATH_MAX];
	void *handle;

	snprintf(path, sizeof(path), "%.*s%s", slash != NULL ? (int)(slash + 1 - own) : 0, own,
		 file);
	handle = parents == NULL ? open_library(path) : open_copy(path);
	if (handle == NULL)
		return NULL;
	loaded = malloc(sizeof(*loaded));
	if (loaded == NULL)
		return complain(strerror(errno));
	for (int i = 0; i < NB_CALLS; i++)
		loaded->calls[i] = (any_call *)dlsym(handle, names[i]);
	/* Last, as it leaves dlerror() with nothing to tell the program. */
	loaded->core = dlsym(handle, "preload_core");
	loaded->parents = parents;
	note_cpus();
	loaded->core->attach(&preload_shared);
	return loaded;
}

const struct loaded_core *
preload_newest_core(void)
{
	return __atomic_load_n(&newest, __ATOMIC_ACQUIRE);
}

const struct loaded_core *
preload_own_core(void)
{
	const struct loaded_core *known = preload_newest_core();
	struct loaded_core *loaded;
	bool has_plugins;

	if (known != NULL && !known->core->is_inherited())
		return known;
	/* Plug-ins need the shared DPDK, of which a process can have only one. */
	has_plugins = getenv(PRELOAD_ENV_PLUGINS) != NULL;
	if (known != NULL && has_plugins)
		return known;
	loaded = load(has_plugins ? CORE_WITH_PLUGINS : CORE, known);
	if (loaded == NULL || __atomic_compare_exchange_n(&newest, &known, loaded, false,
							  __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return loaded;
	free(loaded);
	return known;
}

bool
preload_is_driver_calling(void)
{
	const struct loaded_core *loaded = preload_newest_core();

	/* A child's threads may get the IDs that its parent's had. */
	return loaded != NULL && !loaded->core->is_inherited() && loaded->core->is_dpdk_thread();
}
