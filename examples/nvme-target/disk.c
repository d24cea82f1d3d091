/* SPDX-License-Identifier: BSD-3-Clause */

/* The one namespace: a file, whose page cache is the volatile write cache. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include <rte_jhash.h>

#include "../common.h"
#include "target.h"

#define FORCE_UNIT_ACCESS (1U << 30)

struct disk disk;

/* Hosts take equal identities for paths to one disk, and a changed one for another disk. */
static void
derive_identity(const char *path)
{
	struct {
		char host[HOST_NAME_MAX + 1];
		char path[PATH_MAX];
		uint64_t inode;
	} name;
	struct stat status;

	memset(&name, 0, sizeof(name));
	if (gethostname(name.host, sizeof(name.host)) != 0 || realpath(path, name.path) == NULL ||
	    fstat(disk.fd, &status) != 0)
		rte_exit(EXIT_FAILURE, "cannot examine %s: %s\n", path, strerror(errno));
	/* realpath() may leave the remains of its work behind the end. */
	memset(strchr(name.path, '\0'), 0, sizeof(name.path) - strlen(name.path));
	name.inode = S_ISREG(status.st_mode) ? status.st_ino : 0;
	for (uint32_t i = 0; i < RTE_DIM(disk.identity); i++)
		disk.identity[i] = rte_jhash(&name, sizeof(name), i);
}

void
disk_open(const char *path)
{
	off_t size;

	disk.fd = open(path, O_RDWR | O_CLOEXEC);
	size = disk.fd >= 0 ? lseek(disk.fd, 0, SEEK_END) : -1;
	if (size < 0)
		rte_exit(EXIT_FAILURE, "cannot open %s: %s\n", path, strerror(errno));
	disk.nb_blocks = (uint64_t)size >> BLOCK_SHIFT;
	if (disk.nb_blocks == 0)
		rte_exit(EXIT_FAILURE,
			 "%s is under %d bytes; give it a size, as with truncate -s 1G\n", path,
			 1 << BLOCK_SHIFT);
	derive_identity(path);
}

enum nvme_status
disk_sync(void)
{
	/* Linux reports a lost write once, and a later flush must not pass for having saved it. */
	static bool has_lost_data;

	if (fdatasync(disk.fd) != 0) {
		perror("cannot flush the file");
		has_lost_data = true;
	}
	return has_lost_data ? NVME_WRITE_FAULT : NVME_SUCCESS;
}

static enum nvme_status
write_blocks(struct task *task, off_t offset)
{
	for (ssize_t done = 0, count; done < task->length; done += count) {
		count = pwrite(disk.fd, task->data + done, task->length - done, offset + done);
		if (count <= 0)
			return errno == ENOSPC ? NVME_CAPACITY_EXCEEDED : NVME_WRITE_FAULT;
	}
	if ((rte_le_to_cpu_32(task->command.cdw12) & FORCE_UNIT_ACCESS) != 0)
		task->reply = REPLY_AFTER_SYNC;
	return NVME_SUCCESS;
}

enum nvme_status
disk_execute(struct task *task)
{
	const struct nvme_command *command = &task->command;
	const uint32_t nsid = rte_le_to_cpu_32(command->nsid);
	const uint64_t first =
		(uint64_t)rte_le_to_cpu_32(command->cdw11) << 32 | rte_le_to_cpu_32(command->cdw10);
	const uint32_t count = (uint16_t)rte_le_to_cpu_32(command->cdw12) + 1;
	const off_t offset = (off_t)(first << BLOCK_SHIFT);

	if (command->opcode > NVME_READ)
		return NVME_INVALID_OPCODE;
	if (command->opcode == NVME_FLUSH && (nsid == NSID || nsid == NVME_ALL_NAMESPACES)) {
		task->reply = REPLY_AFTER_SYNC;
		return NVME_SUCCESS;
	}
	if (nsid != NSID)
		return NVME_INVALID_NAMESPACE;
	if (first > disk.nb_blocks || count > disk.nb_blocks - first)
		return NVME_LBA_OUT_OF_RANGE;
	if (task->length != count << BLOCK_SHIFT)
		return NVME_INVALID_SGL_LENGTH;
	if (command->opcode == NVME_WRITE)
		return write_blocks(task, offset);
	task->returns_data = pread(disk.fd, task->data, task->length, offset) == task->length;
	return task->returns_data ? NVME_SUCCESS : NVME_READ_ERROR;
}
