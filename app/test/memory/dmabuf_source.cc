/* SPDX-License-Identifier: BSD-3-Clause */

#include "dmabuf_source.h"

#include <cstdarg>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/magic.h>
#include <linux/udmabuf.h>
#include <mutex>
#include <string>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

#include "support/must.h"

namespace rdma_test {

constexpr mode_t STAND_IN_MODE = S_IFREG | S_ISVTX | S_IRUSR | S_IWUSR;

static std::mutex syncs_lock;
static std::vector<uint64_t> syncs;

static int
checked(int result, const char *call)
{
	if (result < 0)
		fail_call(call, __FILE__, __LINE__, errno);
	return result;
}

static int
make_memory_file(size_t size)
{
	const int fd = checked(memfd_create("test-dmabuf", MFD_ALLOW_SEALING), "memfd_create");

	checked(ftruncate(fd, static_cast<off_t>(size)), "ftruncate");
	return fd;
}

static int
export_memory_file(int exporter, size_t size)
{
	const int file = make_memory_file(size);
	udmabuf_create request = {.memfd = static_cast<uint32_t>(file), .size = size};

	checked(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), "F_ADD_SEALS");

	const int fd = checked(ioctl(exporter, UDMABUF_CREATE, &request), "UDMABUF_CREATE");

	close(file);
	return fd;
}

static int
allocate_from_heap(int exporter, size_t size)
{
	dma_heap_allocation_data request = {.len = size, .fd_flags = O_RDWR};

	checked(ioctl(exporter, DMA_HEAP_IOCTL_ALLOC, &request), "DMA_HEAP_IOCTL_ALLOC");
	return static_cast<int>(request.fd);
}

bool
dmabufs_are_real()
{
	return getenv("DPDK_RDMA_DMABUF") != nullptr;
}

int
make_dmabuf(size_t size)
{
	const char *path = getenv("DPDK_RDMA_DMABUF");

	if (path == nullptr)
		return make_stand_in_dmabuf(size);

	const int exporter = checked(open(path, O_RDWR), path);
	const int fd = strcmp(path, "/dev/udmabuf") == 0 ? export_memory_file(exporter, size) :
							   allocate_from_heap(exporter, size);

	close(exporter);
	return fd;
}

int
make_stand_in_dmabuf(size_t size)
{
	const int fd = make_memory_file(size);

	checked(fchmod(fd, STAND_IN_MODE), "fchmod");
	return fd;
}

int
reopen(int fd, int mode)
{
	return checked(open(("/proc/self/fd/" + std::to_string(fd)).c_str(), mode), "open");
}

std::vector<uint64_t>
take_syncs()
{
	const std::lock_guard<std::mutex> held(syncs_lock);

	return std::exchange(syncs, {});
}

static bool
is_stand_in(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_mode == STAND_IN_MODE;
}

} // namespace rdma_test

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */

extern "C" int
fstatfs(int fd, struct statfs *filesystem) noexcept
{
	const long result = syscall(SYS_fstatfs, fd, filesystem);

	if (result == 0 && rdma_test::is_stand_in(fd))
		filesystem->f_type = DMA_BUF_MAGIC;
	return static_cast<int>(result);
}

extern "C" int
ioctl(int fd, unsigned long request, ...) noexcept
{
	static const auto next = reinterpret_cast<decltype(&ioctl)>(dlsym(RTLD_NEXT, "ioctl"));
	va_list args;

	va_start(args, request);
	void *arg = va_arg(args, void *);
	va_end(args);
	if (request != DMA_BUF_IOCTL_SYNC)
		return next(fd, request, arg);
	if (!rdma_test::is_stand_in(fd) && next(fd, request, arg) != 0)
		return -1;

	const std::lock_guard<std::mutex> held(rdma_test::syncs_lock);

	rdma_test::syncs.push_back(static_cast<dma_buf_sync *>(arg)->flags);
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
