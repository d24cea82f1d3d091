/* SPDX-License-Identifier: BSD-3-Clause */

/* A ring's memory: a sealed file with no name, which goes when its last mapping does. */

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "link/local/fds.h"
#include "link/shm/ring.h"

static bool
map(struct roce_ring_end *end, int fd)
{
	void *ring = mmap(NULL, sizeof(*end->ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return false;
	madvise(ring, sizeof(*end->ring), MADV_DONTFORK);
	*end = (struct roce_ring_end){ring};
	return true;
}

int
roce_ring_create(struct roce_ring_end *writer)
{
	const int fd = roce_fd_adopt(memfd_create("dpdk-rdma", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	int error;

	if (fd < 0 || (ftruncate(fd, sizeof(struct roce_ring)) == 0 &&
		       fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0 && map(writer, fd)))
		return fd;
	error = errno;
	roce_fd_close(fd);
	return -error;
}

/* Reading past the end of a file raises SIGBUS, and so may a hole punched in hugepages. */
bool
roce_ring_map(struct roce_ring_end *reader, int fd)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat file;

	return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(fd, &file) == 0 &&
	       file.st_size == sizeof(struct roce_ring) && fstatfs(fd, &system) == 0 &&
	       system.f_type == TMPFS_MAGIC && map(reader, fd);
}

void
roce_ring_unmap(struct roce_ring_end *end)
{
	if (end->ring != NULL)
		munmap(end->ring, sizeof(*end->ring));
}
