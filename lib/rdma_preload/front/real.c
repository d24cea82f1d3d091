/* SPDX-License-Identifier: BSD-3-Clause */

/* The real libraries: the program's own copies, if it has any. */

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "front/front.h"

/* Far more than a context or a device of the real library takes. */
#define NB_WORDS 1024

struct search {
	const char *library;
	const char *path;
};

static int
look_at(struct dl_phdr_info *object, size_t size, void *arg)
{
	struct search *search = arg;

	(void)size;
	if (preload_is_copy_of(search->library, object->dlpi_name))
		search->path = object->dlpi_name;
	return search->path != NULL;
}

/* By its handle, since a plug-in may have loaded it out of RTLD_NEXT's sight. */
static void *
look_up(const char *library, const char *otherwise, const char *name)
{
	struct search search = {library};
	void *handle = NULL;

	dl_iterate_phdr(look_at, &search);
	if (search.path != NULL || otherwise != NULL)
		handle = preload_real_dlopen(search.path != NULL ? search.path : otherwise,
					     RTLD_LAZY);
	return handle != NULL ? dlsym(handle, name) : NULL;
}

any_call *
preload_real_call(const char *name)
{
	return (any_call *)(strstr(name, "ibv_") != NULL ?
				    look_up("libibverbs", "libibverbs.so.1", name) :
				    look_up("librdmacm", "librdmacm.so.1", name));
}

/*
 * A call from a later release goes to the real library, which looks for the provider's operation
 * in the context's private part. Only that library knows how each one fails. It has a table of
 * such failures, and gives it to each context that a provider begins to make.
 */
void
preload_find_refusals(void)
{
	static void *blank_device[NB_WORDS], **blank_context;
	void **(*begin_context)(void *device, int fd, size_t size, void *offset, uint32_t driver);
	void **words, **none = NULL;

	if (__atomic_load_n(&preload_shared.refusals, __ATOMIC_RELAXED) != NULL)
		return;
	begin_context = (__typeof__(begin_context))look_up("libibverbs", NULL,
							   "_verbs_init_and_alloc_context");
	words = begin_context != NULL ?
			begin_context(blank_device, -1, NB_WORDS * sizeof(*words), NULL, 0) :
			NULL;
	if (words == NULL)
		return;
	__atomic_compare_exchange_n(&blank_context, &none, words, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	/* Each release puts more before the public part, which starts with the device. */
	for (int i = 0; i < NB_WORDS; i++)
		if (words[i] == blank_device)
			__atomic_store_n(&preload_shared.refusals,
					 verbs_get_ctx((struct ibv_context *)&words[i])->priv,
					 __ATOMIC_RELEASE);
}
