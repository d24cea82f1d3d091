/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * DPDK's shared libraries are not built with ThreadSanitizer, so it cannot see the order that their
 * locks and rings give. This tells it.
 */

#include <dlfcn.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>

#include <rte_eal_memconfig.h>
#include <rte_ethdev.h>
#include <rte_launch.h>
#include <rte_log.h>
#include <rte_malloc.h>
#include <rte_mempool.h>
#include <rte_service_component.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* It stands for the heap's own. */
static pthread_mutex_t heap_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

#define LOCKED(type, name, parameters, ...) \
	type name parameters \
	{ \
		type result; \
\
		pthread_mutex_lock(&heap_lock); \
		result = REAL(name)(__VA_ARGS__); \
		pthread_mutex_unlock(&heap_lock); \
		return result; \
	}

/* clang-format off */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
LOCKED(void *, rte_malloc, (const char *type, size_t size, unsigned int align), type, size, align)
LOCKED(void *, rte_zmalloc, (const char *type, size_t size, unsigned int align), type, size, align)
LOCKED(void *, rte_malloc_socket, (const char *type, size_t size, unsigned int align, int socket),
       type, size, align, socket)
LOCKED(void *, rte_zmalloc_socket, (const char *type, size_t size, unsigned int align, int socket),
       type, size, align, socket)
LOCKED(void *, rte_calloc_socket,
       (const char *type, size_t count, size_t size, unsigned int align, int socket),
       type, count, size, align, socket)
LOCKED(const struct rte_memzone *, rte_memzone_reserve,
       (const char *name, size_t size, int socket, unsigned int flags), name, size, socket, flags)
LOCKED(const struct rte_memzone *, rte_memzone_reserve_aligned,
       (const char *name, size_t size, int socket, unsigned int flags, unsigned int align),
       name, size, socket, flags, align)
LOCKED(int, rte_memzone_free, (const struct rte_memzone *zone), zone)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */

void
rte_free(void *ptr)
{
	pthread_mutex_lock(&heap_lock);
	REAL(rte_free)(ptr);
	pthread_mutex_unlock(&heap_lock);
}

static char hotplug_lock;

#define HOTPLUG_LOCK(lock, unlock) \
	void lock(void) \
	{ \
		REAL(lock)(); \
		__tsan_acquire(&hotplug_lock); \
	} \
\
	void unlock(void) \
	{ \
		__tsan_release(&hotplug_lock); \
		REAL(unlock)(); \
	}

HOTPLUG_LOCK(rte_mcfg_mem_read_lock, rte_mcfg_mem_read_unlock)
HOTPLUG_LOCK(rte_mcfg_mem_write_lock, rte_mcfg_mem_write_unlock)

/* The lock of the log's stream is out of sight too. */
int
rte_log(uint32_t level, uint32_t logtype, const char *format, ...)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	va_list args;
	int ret;

	if (!rte_log_can_log(logtype, level))
		return 0;
	va_start(args, format);
	pthread_mutex_lock(&lock);
	ret = rte_vlog(level, logtype, format, args);
	pthread_mutex_unlock(&lock);
	va_end(args);
	return ret;
}

/* Each mbuf carries the order from its last user to its next. */
static struct rte_mempool_ops pool_ops[RTE_MEMPOOL_MAX_OPS_IDX];

static int
put_objects(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__tsan_release(objects[i]);
	return pool_ops[pool->ops_index].enqueue(pool, objects, count);
}

static int
get_objects(struct rte_mempool *pool, void **objects, unsigned int count)
{
	int ret = pool_ops[pool->ops_index].dequeue(pool, objects, count);

	for (unsigned int i = 0; ret == 0 && i < count; i++)
		__tsan_acquire(objects[i]);
	return ret;
}

/* EAL loads the mempool drivers. */
int
rte_eal_init(int argc, char **argv)
{
	int ret = REAL(rte_eal_init)(argc, argv);

	for (uint32_t i = 0; i < rte_mempool_ops_table.num_ops; i++) {
		pool_ops[i] = rte_mempool_ops_table.ops[i];
		rte_mempool_ops_table.ops[i].enqueue = put_objects;
		rte_mempool_ops_table.ops[i].dequeue = get_objects;
	}
	return ret;
}

static eth_rx_burst_t ring_rx;
static eth_tx_burst_t ring_tx;

static uint16_t
send_frames(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		__tsan_release(frames[i]);
	return ring_tx(queue, frames, count);
}

static uint16_t
receive_frames(void *queue, struct rte_mbuf **frames, uint16_t room)
{
	uint16_t count = ring_rx(queue, frames, room);

	for (uint16_t i = 0; i < count; i++)
		__tsan_acquire(frames[i]);
	return count;
}

/* The cases use ring ports alone. */
int
rte_eth_dev_start(uint16_t port_id)
{
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[port_id];
	int ret = REAL(rte_eth_dev_start)(port_id);

	if (ret != 0)
		return ret;
	if (ring_rx == NULL) {
		ring_rx = ops->rx_pkt_burst;
		ring_tx = ops->tx_pkt_burst;
	}
	ops->rx_pkt_burst = receive_frames;
	ops->tx_pkt_burst = send_frames;
	return 0;
}

static struct launch {
	lcore_function_t *run;
	void *arg;
} launches[RTE_MAX_LCORE];

static int
run_launched(void *arg)
{
	struct launch *launch = arg;
	int ret;

	__tsan_acquire(launch);
	ret = launch->run(launch->arg);
	__tsan_release(launch);
	return ret;
}

int
rte_eal_remote_launch(lcore_function_t *f, void *arg, unsigned int worker_id)
{
	if (rte_eal_get_lcore_state(worker_id) != WAIT)
		return -EBUSY;
	__tsan_acquire(&launches[worker_id]);
	launches[worker_id] = (struct launch){f, arg};
	__tsan_release(&launches[worker_id]);
	return REAL(rte_eal_remote_launch)(run_launched, &launches[worker_id], worker_id);
}

int
rte_eal_wait_lcore(unsigned int worker_id)
{
	int ret = REAL(rte_eal_wait_lcore)(worker_id);

	__tsan_acquire(&launches[worker_id]);
	return ret;
}

/* All the services of these cases have one function. */
static rte_service_func service;

static int32_t
run_service(void *arg)
{
	int32_t ret;

	__tsan_acquire(arg);
	ret = __atomic_load_n(&service, __ATOMIC_RELAXED)(arg);
	__tsan_release(&service);
	return ret;
}

int32_t
rte_service_component_register(const struct rte_service_spec *spec, uint32_t *service_id)
{
	struct rte_service_spec ours = *spec;

	__atomic_store_n(&service, spec->callback, __ATOMIC_RELAXED);
	ours.callback = run_service;
	__tsan_release(spec->callback_userdata);
	return REAL(rte_service_component_register)(&ours, service_id);
}

int32_t
rte_service_may_be_active(uint32_t id)
{
	int32_t ret = REAL(rte_service_may_be_active)(id);

	if (ret == 0)
		__tsan_acquire(&service);
	return ret;
}
