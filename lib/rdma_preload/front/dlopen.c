/* SPDX-License-Identifier: BSD-3-Clause */

/* A program that opens any copy of libibverbs or librdmacm gets this library. */

#include <dlfcn.h>
#include <string.h>

#include "front/front.h"

typedef void *opener(const char *file, int mode);

static opener *
next_dlopen(void)
{
	static opener *next;

	if (__atomic_load_n(&next, __ATOMIC_RELAXED) == NULL)
		__atomic_store_n(&next, (opener *)dlsym(RTLD_NEXT, "dlopen"), __ATOMIC_RELAXED);
	return __atomic_load_n(&next, __ATOMIC_RELAXED);
}

void *
preload_real_dlopen(const char *file, int mode)
{
	return next_dlopen()(file, mode);
}

/* Not inline: its local variable would keep dlopen() from ending in a jump. */
__attribute__((noinline)) const char *
preload_own_path(void)
{
	Dl_info self;

	dladdr(&preload_shared, &self);
	return self.dli_fname;
}

/* Python's wheels put a dash and a hash after the name. */
bool
preload_is_copy_of(const char *library, const char *path)
{
	const char *name = basename(path);
	const size_t length = strlen(library);

	return strncmp(name, library, length) == 0 &&
	       (name[length] == '.' || name[length] == '-') && strstr(name, ".so") != NULL;
}

/*
 * The loader takes RUNPATH and $ORIGIN from the library that it will return to. So this must end
 * in a jump, and the front is optimised in every kind of build.
 */
__attribute__((no_profile_instrument_function)) void *
dlopen(const char *file, int mode)
{
	if (file != NULL &&
	    (preload_is_copy_of("libibverbs", file) || preload_is_copy_of("librdmacm", file)))
		file = preload_own_path();
	return next_dlopen()(file, mode);
}
