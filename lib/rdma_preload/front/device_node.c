/* SPDX-License-Identifier: BSD-3-Clause */

/* UCX passes over a device unless its node is a character device that it may read and write. */

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front/front.h"

/* Under other names, as the C library's declarations promise that `path` is not NULL. */
int preload_access(const char *path, int mode) __asm__("access");
int preload_stat(const char *path, struct stat *status) __asm__("stat");
/* Programs that were built with glibc 2.32 or older call this. */
int preload_old_stat(int version, const char *path, struct stat *status) __asm__("__xstat");

static const char *
in_place_of(const char *path)
{
	return path != NULL && strcmp(path, "/dev/infiniband/" PRELOAD_DEVICE_NAME) == 0 ?
		       "/dev/null" :
		       path;
}

int
preload_access(const char *path, int mode)
{
	/* The C library's faccessat() makes a newer system call, which some containers forbid. */
	return (int)syscall(SYS_faccessat, AT_FDCWD, in_place_of(path), mode);
}

int
preload_stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, in_place_of(path), status, 0);
}

int
preload_old_stat(int version, const char *path, struct stat *status)
{
	(void)version;
	return fstatat(AT_FDCWD, in_place_of(path), status, 0);
}
