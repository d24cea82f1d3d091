/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the library: beside the launcher in a build folder, or else where installed. */

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher.h"

static void
preload(const char *path)
{
	if (strpbrk(path, " :") != NULL)
		die("LD_PRELOAD cannot take a path with a blank or a colon: %s", path);
	append("LD_PRELOAD", "%s%s", getenv("LD_PRELOAD") != NULL ? ":" : "", path);
}

/* A relative folder starts at the launcher's own. */
static bool
preload_from(const char *folder, const char *name)
{
	char self[PATH_MAX], guess[2 * PATH_MAX], found[PATH_MAX];

	if (folder[0] == '/')
		snprintf(guess, sizeof(guess), "%s/%s", folder, name);
	else if (realpath("/proc/self/exe", self) != NULL)
		snprintf(guess, sizeof(guess), "%s/%s/%s", dirname(self), folder, name);
	else
		die("cannot find this program's folder: /proc is not mounted");
	if (realpath(guess, found) == NULL)
		return false;
	preload(found);
	return true;
}

static void
find_and_preload(const char *build_folder, const char *name)
{
	if (!preload_from(build_folder, name) && !preload_from(LIBRARY_DIR, name))
		die("%s is neither in %s nor in %s, seen from this program", name, build_folder,
		    LIBRARY_DIR);
}

void
preload_library(void)
{
	const char *inherited = getenv("LD_PRELOAD");
	char *others = inherited != NULL && inherited[0] != '\0' ? strdup(inherited) : NULL;
	void *sanitizer = dlsym(RTLD_DEFAULT, "__asan_init");
	Dl_info runtime;

	unsetenv("LD_PRELOAD");
	/* In a sanitized build the libraries need ASan, which insists on being loaded first. */
	if (sanitizer != NULL && dladdr(sanitizer, &runtime) != 0)
		preload(runtime.dli_fname);
	/* The user's come first, so that they can wrap ours. */
	if (others != NULL)
		append("LD_PRELOAD", "%s%s", sanitizer != NULL ? ":" : "", others);
	free(others);
	find_and_preload("../lib/rdma_preload", "librte_rdma_preload" LIBRARY_SUFFIX);
}
