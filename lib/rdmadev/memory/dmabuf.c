/* SPDX-License-Identifier: BSD-3-Clause */

/* Holds a region's part of a dma-buf, and gives it an address. */

#include <fcntl.h>
#include <inttypes.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "memory/memory.h"

/* Set in the addresses of a dma-buf that the CPU cannot reach, so that no memory has them. */
#define UNMAPPED (UINT64_C(1) << 63)

static int
check_range(const struct rte_rdma_dev *dev, const struct rte_rdma_mr_conf *conf)
{
	struct statfs filesystem;
	struct stat status;
	uint64_t size;

	if (fstatfs(conf->dmabuf_fd, &filesystem) != 0 || fstat(conf->dmabuf_fd, &status) != 0)
		return RDMA_REFUSE(dev, EBADF, "dmabuf_fd %d is not open", conf->dmabuf_fd);
	if (filesystem.f_type != DMA_BUF_MAGIC)
		return RDMA_REFUSE(dev, EINVAL, "dmabuf_fd %d is not a dma-buf", conf->dmabuf_fd);
	size = (uint64_t)status.st_size;
	if (conf->dmabuf_offset > size || conf->length > size - conf->dmabuf_offset)
		return RDMA_REFUSE(dev, EINVAL,
				   "%" PRIu64 " bytes at offset %" PRIu64
				   " do not fit a dma-buf of %" PRIu64,
				   conf->length, conf->dmabuf_offset, size);
	return 0;
}

static bool
map_pages(struct rte_rdma_pmd_dmabuf *dmabuf, int protection)
{
	const off_t first = (off_t)RTE_ALIGN_FLOOR(dmabuf->offset, (uint64_t)getpagesize());
	void *pages = mmap(NULL, dmabuf->pages_size, protection, MAP_SHARED, dmabuf->fd, first);

	if (pages == MAP_FAILED)
		return false;
	dmabuf->pages = pages;
	dmabuf->is_writable = (protection & PROT_WRITE) != 0;
	return true;
}

static int
sync_cpu(const struct rte_rdma_pmd_dmabuf *dmabuf, uint64_t edge)
{
	struct dma_buf_sync sync = {edge |
				    (dmabuf->is_writable ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)};

	return (int)TEMP_FAILURE_RETRY(ioctl(dmabuf->fd, DMA_BUF_IOCTL_SYNC, &sync));
}

/* The data path makes no system call, so one spell of access lasts as long as the region. */
static int
open_to_cpu(const struct rte_rdma_dev *dev, struct rte_rdma_pmd_dmabuf *dmabuf)
{
	if (dmabuf->pages == NULL && !map_pages(dmabuf, PROT_READ)) {
		const int error = errno;

		return RDMA_REFUSE(dev, error == ENOMEM ? ENOMEM : ENOTSUP,
				   "cannot map the dma-buf (%s), and this driver copies with the "
				   "CPU; only an RDMA NIC can reach such memory",
				   rte_strerror(error));
	}
	if (sync_cpu(dmabuf, DMA_BUF_SYNC_START) != 0)
		return RDMA_REFUSE(dev, EIO, "the dma-buf's exporter denies the CPU access: %s",
				   rte_strerror(errno));
	dmabuf->is_synced = true;
	return 0;
}

int
rdma_dmabuf_attach(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = mr->pd->dev;
	const uint64_t lead = conf->dmabuf_offset % (uint64_t)getpagesize();
	struct rte_rdma_pmd_dmabuf *dmabuf;
	int ret = check_range(dev, conf);

	if (ret != 0)
		return ret;
	dmabuf = mr->dmabuf = calloc(1, sizeof(*dmabuf));
	if (dmabuf == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for a region");
	dmabuf->offset = conf->dmabuf_offset;
	dmabuf->pages_size = lead + conf->length;
	/* rte_rdma_mr_modify() may have to register it again. */
	dmabuf->fd = fcntl(conf->dmabuf_fd, F_DUPFD_CLOEXEC, 0);
	if (dmabuf->fd < 0)
		return RDMA_REFUSE(dev, EMFILE, "no descriptor is left to hold the dma-buf");
	/* For a NIC too, which may leave a short message to the CPU. */
	map_pages(dmabuf, PROT_READ | PROT_WRITE);
	if (rdma_library_picks_keys(dev))
		ret = open_to_cpu(dev, dmabuf);
	mr->addr = dmabuf->pages != NULL ? dmabuf->pages + lead :
					   (void *)(uintptr_t)(UNMAPPED | dmabuf->offset);
	return ret;
}

void
rdma_dmabuf_release(struct rte_rdma_pmd_dmabuf *dmabuf)
{
	if (dmabuf == NULL)
		return;
	if (dmabuf->is_synced)
		sync_cpu(dmabuf, DMA_BUF_SYNC_END);
	if (dmabuf->pages != NULL)
		munmap(dmabuf->pages, dmabuf->pages_size);
	if (dmabuf->fd >= 0)
		close(dmabuf->fd);
	free(dmabuf);
}
