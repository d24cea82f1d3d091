/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_FRONT_H
#define PRELOAD_FRONT_H

/*
 * The library that is preloaded. It has the symbols of libibverbs and librdmacm, and needs only
 * the C library. DPDK comes in with a core, at the first call.
 */

#include <stdint.h>

#include "engine/interface.h"

/* Every call takes up to six integers or pointers, and a 64-bit ABI passes them all alike. */
typedef uint64_t any_call(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
_Static_assert(sizeof(void *) == sizeof(uint64_t), "the front needs a 64-bit ABI");

enum call_index {
#define CALL(name, ...) CALL_##name,
#include "front/calls.h"
	NB_CALLS
};

struct loaded_core {
	const struct preload_core *core;
	const struct loaded_core *parents; /* The one that this process inherited, or NULL. */
	any_call *calls[NB_CALLS]; /* NULL for those that it does not serve. */
};

/* cores.c */
extern struct preload_front preload_shared;
/* The last that was loaded, here or in a parent, or NULL. */
const struct loaded_core *preload_newest_core(void);
/* This process's own, loaded if need be. If that fails it says why, and returns NULL. */
const struct loaded_core *preload_own_core(void);
/* Are this thread's calls those of DPDK's drivers? */
bool preload_is_driver_calling(void);

/* dlopen.c */
const char *preload_own_path(void);
void *preload_real_dlopen(const char *file, int mode);
/* Does a path name a copy of that library, such as "libibverbs"? */
bool preload_is_copy_of(const char *library, const char *path);

/* real.c: a function of the real libraries, or NULL. */
any_call *preload_real_call(const char *name);
/* Set preload_shared.refusals, if the program has the real libibverbs. */
void preload_find_refusals(void);

#endif /* PRELOAD_FRONT_H */
