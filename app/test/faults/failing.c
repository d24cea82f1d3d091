/* SPDX-License-Identifier: BSD-3-Clause */

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include <rte_errno.h>
#include <rte_hash.h>
#include <rte_kvargs.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

#include <rdma_config.h>

#include "failing.h"

static int nb_good_left = -1;
static const char *victim;

void
failing_arm(int nb_good)
{
	__atomic_store_n(&victim, NULL, __ATOMIC_SEQ_CST);
	__atomic_store_n(&nb_good_left, nb_good, __ATOMIC_SEQ_CST);
}

const char *
failing_victim(void)
{
	return __atomic_load_n(&victim, __ATOMIC_SEQ_CST);
}

static bool
is_ours(const void *caller)
{
	Dl_info info;

	return dladdr(caller, &info) != 0 && (strstr(info.dli_fname, "librte_rdma") != NULL ||
					      strstr(info.dli_fname, "librte_net_rdma") != NULL);
}

static bool
fails(const char *name, const void *caller, int error)
{
	if (__atomic_load_n(&nb_good_left, __ATOMIC_SEQ_CST) < 0 || !is_ours(caller) ||
	    __atomic_fetch_sub(&nb_good_left, 1, __ATOMIC_SEQ_CST) != 0)
		return false;
	__atomic_store_n(&victim, name, __ATOMIC_SEQ_CST);
	errno = rte_errno = error;
	return true;
}

#define STAND_IN(type, name, failure, error, parameters, ...) \
	type name parameters \
	{ \
		static __typeof__(name) *real; \
\
		if (fails(#name, __builtin_return_address(0), error)) \
			return failure; \
		if (real == NULL) \
			real = dlsym(RTLD_NEXT, #name); \
		return real(__VA_ARGS__); \
	}

#define MEMORY(type, name, ...) STAND_IN(type, name, NULL, ENOMEM, __VA_ARGS__)
#define DESCRIPTOR(name, ...) STAND_IN(int, name, -1, EMFILE, __VA_ARGS__)

/* clang-format off */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
MEMORY(void *, malloc, (size_t size), size)
MEMORY(void *, calloc, (size_t count, size_t size), count, size)
MEMORY(void *, realloc, (void *old, size_t size), old, size)
MEMORY(void *, aligned_alloc, (size_t align, size_t size), align, size)
MEMORY(void *, rte_malloc, (const char *type, size_t size, unsigned int align), type, size, align)
MEMORY(void *, rte_zmalloc, (const char *type, size_t size, unsigned int align), type, size, align)
MEMORY(void *, rte_calloc, (const char *type, size_t count, size_t size, unsigned int align),
       type, count, size, align)
MEMORY(void *, rte_malloc_socket, (const char *type, size_t size, unsigned int align, int socket),
       type, size, align, socket)
MEMORY(void *, rte_zmalloc_socket, (const char *type, size_t size, unsigned int align, int socket),
       type, size, align, socket)
MEMORY(void *, rte_calloc_socket,
       (const char *type, size_t count, size_t size, unsigned int align, int socket),
       type, count, size, align, socket)
MEMORY(struct rte_ring *, rte_ring_create,
       (const char *name, unsigned int count, int socket, unsigned int flags),
       name, count, socket, flags)
MEMORY(struct rte_hash *, rte_hash_create, (const struct rte_hash_parameters *conf), conf)
MEMORY(struct rte_kvargs *, rte_kvargs_parse, (const char *text, const char *const keys[]),
       text, keys)
MEMORY(struct rte_mempool *, rte_pktmbuf_pool_create_by_ops,
       (const char *name, unsigned int count, unsigned int cache, uint16_t private, uint16_t room,
	int socket, const char *ops),
       name, count, cache, private, room, socket, ops)
DESCRIPTOR(eventfd, (unsigned int count, int flags), count, flags)
DESCRIPTOR(epoll_create1, (int flags), flags)
DESCRIPTOR(timerfd_create, (int clock, int flags), clock, flags)
STAND_IN(void *, mmap, MAP_FAILED, ENOMEM,
	 (void *addr, size_t size, int protection, int flags, int fd, off_t offset),
	 addr, size, protection, flags, fd, offset)
#ifdef RDMA_HAVE_THREAD_CREATE_CONTROL
STAND_IN(int, rte_thread_create_control, -EAGAIN, EAGAIN,
	 (rte_thread_t *thread, const char *name, rte_thread_func run, void *arg),
	 thread, name, run, arg)
#else
STAND_IN(int, rte_ctrl_thread_create, -EAGAIN, EAGAIN,
	 (pthread_t *thread, const char *name, const pthread_attr_t *attr, void *(*run)(void *),
	  void *arg),
	 thread, name, attr, run, arg)
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */
