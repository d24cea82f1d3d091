/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A heap for the queues that grows with them. Without hugepages EAL's own is fixed at the start,
 * and each megabyte of it then costs time.
 */

#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "engine/lane.h"

#define NAME "preload_queues"
/* DPDK keeps a record for each page, so these are large. The kernel's are not. */
#define PAGE RTE_PGSIZE_2M
/* For what comes unannounced, such as connection requests. */
#define HEADROOM ((size_t)2 << 20)

static struct {
	pthread_mutex_t lock;
	int socket_id;
	size_t size;
	size_t credit; /* So much more surely fits. */
} heap = {PTHREAD_MUTEX_INITIALIZER, SOCKET_ID_ANY};

int
preload_heap_open(void)
{
	if (rte_eal_has_hugepages() == 0 && rte_malloc_heap_create(NAME) == 0)
		heap.socket_id = rte_malloc_heap_get_socket(NAME);
	return heap.socket_id;
}

static bool
grow(size_t size)
{
	char *area =
		mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *start = RTE_PTR_ALIGN_CEIL(area, PAGE);

	if (area == MAP_FAILED)
		return false;
	/* DPDK writes zeros to all of it. Hugepages make that quick. */
	madvise(start, size, MADV_HUGEPAGE);
	if (rte_malloc_heap_memory_add(NAME, start, size, NULL, 0, PAGE) != 0) {
		munmap(area, size + PAGE);
		return false;
	}
	heap.size += size;
	return true;
}

static void
make_room(size_t size)
{
	const size_t needed = RTE_ALIGN_CEIL(size + HEADROOM, PAGE);
	struct rte_malloc_socket_stats stats;

	heap.credit = HEADROOM / 2;
	/* This walks over all free blocks. */
	if (rte_malloc_get_socket_stats(heap.socket_id, &stats) == 0 &&
	    stats.greatest_free_size >= needed)
		heap.credit += stats.greatest_free_size - needed;
	/* DPDK takes only about a hundred areas, so each is a share of the whole. */
	else if (!grow(needed + RTE_ALIGN_CEIL(heap.size / 4 + 1, PAGE)))
		grow(needed);
}

/* If it cannot grow, the allocation that follows says so. */
void
preload_heap_reserve(size_t size)
{
	if (heap.socket_id == SOCKET_ID_ANY)
		return;
	pthread_mutex_lock(&heap.lock);
	if (size < heap.credit)
		heap.credit -= size;
	else
		make_room(size);
	pthread_mutex_unlock(&heap.lock);
}
