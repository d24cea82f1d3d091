/* SPDX-License-Identifier: BSD-3-Clause */

/* It links neither library, and looks verbs up as NCCL does, in the file that it is given. */

#include <dlfcn.h>
#include <unistd.h>

#include "standin.h"

#define FIND(name) __typeof__ (&ibv_##name)(name) = dlvsym(library, "ibv_" #name, "IBVERBS_1.1")

static void
look_up_verbs(void *library)
{
	FIND(get_device_list);
	FIND(free_device_list);
	FIND(open_device);
	FIND(close_device);
	FIND(fork_init);
	FIND(event_type_str);
	struct ibv_context *context;
	struct ibv_device **list;

	CHECK(fork_init() == 0);
	CHECK((list = get_device_list(NULL)) != NULL && list[0] != NULL);
	CHECK((context = open_device(list[0])) != NULL);
	printf("%s, %s\n", context->device->name, event_type_str(IBV_EVENT_PORT_ACTIVE));
	free_device_list(list);
	CHECK(close_device(context) == 0);
	CHECK(dlsym(library, "rdma_create_id") != NULL);
}

int
main(int argc, char **argv)
{
	void *library;

	alarm(80);
	CHECK(argc == 2 && (library = dlopen(argv[1], RTLD_NOW)) != NULL);
	if (strstr(argv[1], "plugin") == NULL) {
		look_up_verbs(library);
		CHECK(dlclose(library) == 0);
	}
	return 0;
}
