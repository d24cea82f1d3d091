/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finding out whether workers can use every page of a range. A NIC's driver refuses memory that it
 * cannot pin. With keys checked in software, such memory would instead crash a worker when a peer
 * touches it. Faulting the pages in would commit them, so this asks the kernel for their mappings.
 */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_memory.h>

#include <rte_rdmadev_pmd_lookup.h>

#include "memory/map.h"
#include "memory/memory.h"

/* The process's own entry is empty once its first thread has ended. */
#define PROC "/proc/thread-self/"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* Linux's struct procmap_query, of 6.11. Debian 12's headers have neither this nor the next. */
struct mapping {
	uint64_t size, query_flags, query_addr;
	uint64_t start, end, flags, page_size, offset, inode;
	uint64_t unused[4];
};

#define MAPPING_QUERY _IOWR('f', 17, struct mapping)
#define MAPPING_READABLE 1U
#define MAPPING_WRITABLE 2U

/* Its struct pm_scan_arg, which finds guard pages from 6.15 on. */
struct page_scan {
	uint64_t size, flags, start, end, walk_end, found, max_found, max_pages;
	uint64_t inverted, all_of, any_of, returned;
};

#define PAGE_SCAN _IOWR('f', 16, struct page_scan)
#define PAGE_GUARDED (1U << 8)

/* One pass up the address space. */
struct walk {
	const struct rte_rdma_dev *dev;
	bool writes;
	FILE *maps;
	int pagemap;
	struct mapping mapping; /* The last one found. */
};

/* Older kernels only list the mappings, as "START-END rwxp OFFSET DEVICE INODE NAME". */
static bool
mapping_read_next(FILE *maps, struct mapping *mapping)
{
	char rights[5];

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers. */
	if (fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 "%*[^\n]", &mapping->start,
		   &mapping->end, rights, &mapping->inode) != 4)
		return false;
	mapping->flags = (rights[0] == 'r' ? MAPPING_READABLE : 0) |
			 (rights[1] == 'w' ? MAPPING_WRITABLE : 0);
	return true;
}

static bool
mapping_find(struct walk *walk, uint64_t addr)
{
	struct mapping *mapping = &walk->mapping;

	if (addr >= mapping->end) {
		*mapping = (struct mapping){.size = sizeof(*mapping), .query_addr = addr};
		if (ioctl(fileno(walk->maps), MAPPING_QUERY, mapping) != 0 && errno == ENOENT)
			return false;
	}
	while (addr >= mapping->end)
		if (!mapping_read_next(walk->maps, mapping))
			return false;
	return addr >= mapping->start;
}

/* A mapping may go on past the end of its file, and only a fault on its last page tells. */
static bool
file_reaches(uint64_t addr)
{
	void *page = (void *)RTE_ALIGN_FLOOR((uintptr_t)addr, (uintptr_t)getpagesize());

	if (madvise(page, 1, MADV_POPULATE_READ) == 0 || (errno != EINVAL && errno != EFAULT))
		return true;
	/* Linux before 5.14 refuses the advice itself, even for no bytes. */
	return madvise(page, 0, MADV_POPULATE_READ) != 0;
}

/* MADV_GUARD_INSTALL makes pages fault, and leaves their mapping as it was. */
static bool
has_guard_page(int pagemap, struct rdma_span span)
{
	uint64_t found[3];
	struct page_scan scan = {
		.size = sizeof(scan),
		.start = RTE_ALIGN_FLOOR(span.start, (uint64_t)getpagesize()),
		.end = span.end,
		.found = (uintptr_t)found,
		.max_found = 1,
		.max_pages = 1,
		.all_of = PAGE_GUARDED,
		.returned = PAGE_GUARDED,
	};

	return ioctl(pagemap, PAGE_SCAN, &scan) > 0;
}

/* Returns what is not true of all of its pages, or NULL. */
static const char *
span_fault(struct walk *walk, struct rdma_span span)
{
	const char *denied = walk->writes ? "can be written" : "can be read";
	const struct mapping *mapping = &walk->mapping;

	for (uint64_t addr = span.start; addr < span.end; addr = mapping->end) {
		if (!mapping_find(walk, addr))
			return "are mapped";
		if ((mapping->flags & (walk->writes ? MAPPING_WRITABLE : MAPPING_READABLE)) == 0 ||
		    (mapping->inode != 0 && !file_reaches(RTE_MIN(mapping->end, span.end) - 1)))
			return denied;
	}
	return has_guard_page(walk->pagemap, span) ? denied : NULL;
}

static int
span_check(struct walk *walk, struct rdma_span span)
{
	const char *fault;

	if (walk->maps == NULL) {
		walk->maps = fopen(PROC "maps", "re");
		if (walk->maps == NULL) {
			const int error = errno;

			return RDMA_REFUSE(walk->dev, error, "cannot check memory by %s: %s",
					   PROC "maps", rte_strerror(error));
		}
		walk->pagemap = open(PROC "pagemap", O_RDONLY | O_CLOEXEC);
	}
	fault = span_fault(walk, span);
	if (fault == NULL)
		return 0;
	return RDMA_REFUSE(walk->dev, EFAULT, "not all %" PRIu64 " bytes at %#" PRIx64 " %s",
			   span.end - span.start, span.start, fault);
}

int
rdma_pages_check(const struct rte_rdma_pd *pd, struct rdma_span *spans, size_t nb_spans,
		 bool writes)
{
	struct walk walk = {.dev = pd->dev, .writes = writes, .pagemap = -1};
	uint64_t checked_to = 0;
	int ret = 0;

	if (!rdma_library_picks_keys(pd->dev))
		return 0;
	rdma_spans_sort(spans, nb_spans);
	for (size_t i = 0; ret == 0 && i < nb_spans; i++) {
		const struct rdma_span span = {RTE_MAX(spans[i].start, checked_to), spans[i].end};
		const void *addr = (const void *)(uintptr_t)span.start;

		if (span.start >= span.end)
			continue;
		checked_to = span.end;
		/* DPDK's memory, the usual kind, costs no system call. */
		if (rte_mem_virt2memseg_list(addr) == NULL ||
		    !rte_rdma_pmd_pd_covers(pd, addr, span.end - span.start))
			ret = span_check(&walk, span);
	}
	if (walk.maps != NULL)
		fclose(walk.maps);
	if (walk.pagemap >= 0)
		close(walk.pagemap);
	return ret;
}

static struct rdma_span
span_of(const void *addr, uint64_t length)
{
	return (struct rdma_span){(uintptr_t)addr, (uintptr_t)addr + length};
}

int
rdma_pages_check_mr(const struct rte_rdma_mr *mr)
{
	const bool writes = (mr->access & RTE_RDMA_ACCESS_LOCAL_WRITE) != 0;
	struct rdma_span one = span_of(mr->addr, mr->length), *spans;
	int ret;

	if (mr->dmabuf != NULL)
		return writes && !mr->dmabuf->is_writable && rdma_library_picks_keys(mr->pd->dev) ?
			       RDMA_REFUSE(mr->pd->dev, EFAULT,
					   "the dma-buf cannot be written; export it with O_RDWR") :
			       0;
	if (mr->nb_buffers == 0)
		return mr->addr != NULL ? rdma_pages_check(mr->pd, &one, 1, writes) : 0;
	spans = calloc(mr->nb_buffers, sizeof(*spans));
	if (spans == NULL)
		return RDMA_REFUSE(mr->pd->dev, ENOMEM, "no memory to check %u buffers",
				   mr->nb_buffers);
	for (uint32_t i = 0; i < mr->nb_buffers; i++)
		spans[i] = span_of(mr->buffers[i].addr, mr->buffers[i].length);
	ret = rdma_pages_check(mr->pd, spans, mr->nb_buffers, writes);
	free(spans);
	return ret;
}
