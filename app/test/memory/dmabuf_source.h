/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_MEMORY_DMABUF_SOURCE_H
#define TEST_MEMORY_DMABUF_SOURCE_H

/*
 * Makes dma-bufs with the exporter that DPDK_RDMA_DMABUF names: /dev/udmabuf, or a heap under
 * /dev/dma_heap. With none, a memory file stands in, and we answer fstatfs() and ioctl() for it.
 */

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rdma_test {

bool dmabufs_are_real();

/* These return a descriptor, which the caller closes. */
int make_dmabuf(size_t size);
int make_stand_in_dmabuf(size_t size);
/* Another one of a stand-in. With O_WRONLY it cannot be mapped, like much GPU memory. */
int reopen(int fd, int mode);

/* The flags of each DMA_BUF_IOCTL_SYNC that has succeeded since the last call. */
std::vector<uint64_t> take_syncs();

} // namespace rdma_test

#endif /* TEST_MEMORY_DMABUF_SOURCE_H */
