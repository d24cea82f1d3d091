/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the libraries: beside the launcher in a build folder, or else where installed. */

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher.h"

static void
preload(const char *path)
{
	if (strpbrk(path, " :") != NULL)
		die("LD_PRELOAD cannot take a path with a blank or a colon: %s", path);
	append("LD_PRELOAD", "%s%s", getenv("LD_PRELOAD") != NULL ? ":" : "", path);
}

static void
find_and_preload(const char *folder, const char *name)
{
	char self[PATH_MAX], guess[2 * PATH_MAX], found[PATH_MAX];

	if (realpath("/proc/self/exe", self) != NULL) {
		snprintf(guess, sizeof(guess), "%s/../%s/%s", dirname(self), folder, name);
		if (realpath(guess, found) != NULL) {
			preload(found);
			return;
		}
	}
	snprintf(guess, sizeof(guess), "%s/%s", LIBRARY_DIR, name);
	if (access(guess, R_OK) != 0)
		die("%s is neither in ../%s from this program nor in %s", name, folder,
		    LIBRARY_DIR);
	preload(guess);
}

void
preload_libraries(void)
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
	find_and_preload("lib", "librte_rdma_preload" LIBRARY_SUFFIX);
	find_and_preload("drivers", "librte_rdma_roce" LIBRARY_SUFFIX);
}
