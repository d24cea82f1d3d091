/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_MEM_H
#define RTE_RDMA_MEM_H

/**
 * @file
 * Protection domains, memory regions and memory windows.
 *
 * Each protection domain follows DPDK's memory by itself, so anything from rte_malloc(), a
 * memzone or a mempool can be a request's local buffer with no key. That grants peers nothing:
 * they reach only the ranges that memory regions expose. A memory window exposes part of a
 * region, and is bound and revoked on the data path.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mempool;
struct rte_rdma_context;

/** A protection domain: a QP honours only the keys of its own. */
struct rte_rdma_pd;
/** A memory region: a range with a key and rights. */
struct rte_rdma_mr;
/** A memory window: a key that can be bound to part of a region, again and again. */
struct rte_rdma_mw;

/** A range of memory. Its size is fixed. */
struct rte_rdma_range {
	void *addr; /**< First byte. */
	uint64_t length; /**< Bytes. */
};

/** In rte_rdma_pd_conf::flags: the map starts empty, and does not follow DPDK's memory. */
#define RTE_RDMA_PD_F_NO_AUTO_MAP (1U << 0)

/** How to make a protection domain. */
struct rte_rdma_pd_conf {
	struct rte_rdma_context *context; /**< Its owner, or NULL. */
	/**
	 * Addresses that the map does not follow, whether or not DPDK has memory there yet. Only
	 * whole 4 KiB pages count. The list is copied.
	 */
	const struct rte_rdma_range *excluded;
	uint32_t nb_excluded; /**< Length of excluded. */
	uint32_t flags; /**< RTE_RDMA_PD_F_* bits. */
	/**
	 * For memory that may go while it is exposed; may be NULL. A driver that pins nothing asks,
	 * as the worker, before it touches a region. False has the effect of a bad key. The range
	 * may reach to the end of a message, and the answer holds until the poll ends.
	 */
	bool (*may_touch)(void *arg, const void *addr, size_t length);
	void *may_touch_arg; /**< For may_touch. */
};

/** See rte_rdma_pd_create(). */
struct rte_rdma_pd *rte_rdma_pd_create_sized(int16_t dev_id, const struct rte_rdma_pd_conf *conf,
					     size_t size);

/** Make a protection domain. @p conf may be NULL. @return The domain, or NULL. */
static inline struct rte_rdma_pd *
rte_rdma_pd_create(int16_t dev_id, const struct rte_rdma_pd_conf *conf)
{
	return rte_rdma_pd_create_sized(dev_id, conf, sizeof(*conf));
}

/**
 * @return The domain of QPs and SRQs that name none, or NULL. It is made on first use and lasts
 *   until the device is closed.
 */
struct rte_rdma_pd *rte_rdma_pd_default(int16_t dev_id);

/** @return 0, -EBUSY while an object uses the domain, or -EINVAL for the default one. */
int rte_rdma_pd_destroy(struct rte_rdma_pd *pd);

/**
 * Find the key of a buffer in the domain's map, in constant time. Requests need no such call.
 *
 * The key lasts as long as the memory, and that has a cost. From the first call on, the domain no
 * longer merges its regions, so each later growth of DPDK's heap takes one more of the device's
 * rte_rdma_info::max_mrs. The first call also waits for a merge that is under way. On a NIC with
 * few regions, preallocate the heap with EAL's -m.
 *
 * @param pd The domain.
 * @param addr Any address.
 * @param length The buffer's bytes; SIZE_MAX asks for the key's whole reach.
 * @param[out] lkey The local key of its first byte.
 * @return How many of its bytes that key covers; 0 if the map does not have the address.
 */
size_t rte_rdma_pd_translate(struct rte_rdma_pd *pd, const void *addr, size_t length,
			     uint32_t *lkey);

/**
 * Put any writable memory in the domain's map, so that it needs no key in requests: an
 * rte_extmem_register() area, external buffers of mbufs, or DPDK memory that the map leaves out.
 * The map takes whole 4 KiB pages. Ranges may overlap or repeat; a page stays until each of its
 * ranges has been unmapped. Unmap memory before it goes.
 *
 * @return 0, -EFAULT if it is not all there and writable, or a common error.
 */
int rte_rdma_pd_map(struct rte_rdma_pd *pd, void *addr, size_t length);

/**
 * Undo one rte_rdma_pd_map() of just this range, once no request uses it.
 *
 * @return 0, -ENOENT, or -ETIMEDOUT if a thread is stuck inside rte_rdma_worker_poll(). The range
 * is then unmapped, but a peer with the key to all memory may be touching it.
 */
int rte_rdma_pd_unmap(struct rte_rdma_pd *pd, void *addr, size_t length);

/** As rte_rdma_pd_map(), for the chunks of a mempool, or for its mbufs' pinned buffers. */
int rte_rdma_pd_map_pool(struct rte_rdma_pd *pd, struct rte_mempool *pool);

/** Undo one rte_rdma_pd_map_pool(). @return As rte_rdma_pd_unmap(). */
int rte_rdma_pd_unmap_pool(struct rte_rdma_pd *pd, struct rte_mempool *pool);

/**
 * Keys from an application that registers its memory itself. Both hooks run under DPDK's hotplug
 * lock, on any thread that allocates or frees, one at a time for a domain. They must not use DPDK's
 * heap, wait for a worker, or make control calls of this library.
 */
struct rte_rdma_pd_hooks {
	/**
	 * Give the local key for memory that the map gains. Lower *length if the key covers less,
	 * and the hook is asked again for the rest. Only whole 4 KiB pages get a key.
	 *
	 * @return 0, -ENOENT to leave *length bytes out of the map, or another negative errno.
	 */
	int (*get_key)(void *arg, void *addr, uint64_t *length, uint32_t *lkey);
	/** None of what one get_key covered is in the map any more. May be NULL. */
	void (*put_key)(void *arg, void *addr, uint64_t length, uint32_t lkey);
	void *arg; /**< For both. */
};

/** See rte_rdma_pd_hooks_set(). */
int rte_rdma_pd_hooks_set_sized(struct rte_rdma_pd *pd, const struct rte_rdma_pd_hooks *hooks,
				size_t size);

/**
 * Make a domain that has RTE_RDMA_PD_F_NO_AUTO_MAP follow DPDK's memory after all, but with keys
 * from hooks and no registration. They serve rte_rdma_pd_map() too. NULL empties the map again.
 *
 * @return 0; the error of get_key; -EBUSY if it has hooks already or memory mapped by hand; or
 *   -EPERM if it belongs to a context and has a key to all memory.
 */
static inline int
rte_rdma_pd_hooks_set(struct rte_rdma_pd *pd, const struct rte_rdma_pd_hooks *hooks)
{
	return rte_rdma_pd_hooks_set_sized(pd, hooks, sizeof(*hooks));
}

/** @name Access rights
 * Local reading is always allowed.
 * @{ */
#define RTE_RDMA_ACCESS_LOCAL_WRITE (1U << 0) /**< Receive or read into it. */
#define RTE_RDMA_ACCESS_REMOTE_WRITE (1U << 1) /**< Peers write. Needs LOCAL_WRITE. */
#define RTE_RDMA_ACCESS_REMOTE_READ (1U << 2) /**< Peers read. */
#define RTE_RDMA_ACCESS_REMOTE_ATOMIC (1U << 3) /**< Peers' atomics. Needs LOCAL_WRITE. */
#define RTE_RDMA_ACCESS_BIND (1U << 4) /**< Windows may be bound to the region. */
/** Local writing, and remote writing and reading. */
#define RTE_RDMA_ACCESS_READ_WRITE \
	(RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ)
/** @} */

/** @name Region flags
 * @{ */
/**
 * Peers call the first byte rte_rdma_mr_conf::remote_addr. See RTE_RDMA_CAPA_MR_ANY_OFFSET. An
 * atomic's word must be aligned at both addresses.
 */
#define RTE_RDMA_MR_F_REMOTE_ADDR (1U << 0)
/**
 * Expose whatever the domain's automatic map holds, now or later, at its virtual addresses. That
 * includes the library's own objects, so a peer that has the key can take over the process. Give
 * no range. No page may be freed while a peer is using it. In a context, the domain must have
 * RTE_RDMA_PD_F_NO_AUTO_MAP and no hooks, or this would reach other tenants.
 */
#define RTE_RDMA_MR_F_ALL_MEMORY (1U << 1)
/**
 * Expose rte_rdma_mr_conf::length bytes of a dma-buf, such as a GPU's memory. Give no addr:
 * rte_rdma_mr_addr() tells what requests call the first byte. The CPU may not reach that address,
 * so do not read it, write it or send inline from it.
 */
#define RTE_RDMA_MR_F_DMABUF (1U << 2)
/** @} */

/** How to make a memory region. It is one range, a list of buffers, all memory, or a dma-buf. */
struct rte_rdma_mr_conf {
	/** First byte, in any memory and at any alignment. NULL for rte_rdma_mr_alloc(). */
	void *addr;
	uint64_t length; /**< Bytes; at least 1. */
	uint32_t access; /**< RTE_RDMA_ACCESS_* bits. */
	/**
	 * The remote key, or 0 for an unpredictable one. Its upper 24 bits must be unique on the
	 * device. Needs RTE_RDMA_CAPA_CHOOSE_NUMBERS.
	 */
	uint32_t rkey;
	uint64_t remote_addr; /**< With RTE_RDMA_MR_F_REMOTE_ADDR; else zero. */
	/**
	 * In place of addr and length: buffers, none empty, that peers see end to end, by default
	 * from address 0. The list is copied. An atomic's word must lie within one buffer.
	 */
	const struct rte_rdma_range *buffers;
	uint32_t nb_buffers; /**< Length of buffers. */
	uint32_t flags; /**< RTE_RDMA_MR_F_* bits. */
	uint64_t dmabuf_offset; /**< With RTE_RDMA_MR_F_DMABUF, the first byte; else zero. */
	/** With RTE_RDMA_MR_F_DMABUF; else zero. The region keeps a duplicate of it. */
	int32_t dmabuf_fd;
	uint32_t reserved; /**< Zero. */
};

/** See rte_rdma_mr_create(). */
struct rte_rdma_mr *rte_rdma_mr_create_sized(struct rte_rdma_pd *pd,
					     const struct rte_rdma_mr_conf *conf, size_t size);

/**
 * Expose memory. Destroy the region before the memory is freed: DPDK reuses addresses without
 * notice. If DPDK gives up a page that is still exposed, the region's keys die and the misuse is
 * logged; the region must still be destroyed. The software driver pins nothing, so other memory
 * must stay mapped, with its protection, for as long as the region lasts.
 *
 * @return The region, or NULL; EEXIST if the chosen key is taken; EFAULT if any page is not mapped,
 *   cannot be read, lies past the end of its file, or is read-only while the region is not;
 *   ENOTSUP if the software driver cannot map the dma-buf.
 */
static inline struct rte_rdma_mr *
rte_rdma_mr_create(struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf)
{
	return rte_rdma_mr_create_sized(pd, conf, sizeof(*conf));
}

/** See rte_rdma_mr_alloc(). */
struct rte_rdma_mr *rte_rdma_mr_alloc_sized(struct rte_rdma_pd *pd,
					    const struct rte_rdma_mr_conf *conf, size_t size);

/**
 * Allocate zeroed, cache-aligned DPDK memory and expose it. rte_rdma_mr_destroy() frees it.
 *
 * @return The region, or NULL.
 */
static inline struct rte_rdma_mr *
rte_rdma_mr_alloc(struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf)
{
	return rte_rdma_mr_alloc_sized(pd, conf, sizeof(*conf));
}

/** See rte_rdma_mr_modify(). */
int rte_rdma_mr_modify_sized(struct rte_rdma_mr *mr, struct rte_rdma_pd *pd,
			     const struct rte_rdma_mr_conf *conf, size_t size);

/**
 * Register a region anew. It gets new keys, and the old ones are revoked as by
 * rte_rdma_mr_destroy(). To keep the key, name it in conf->rkey: peers then see the old region or
 * the new one, with no gap. After a failure the old region still works.
 *
 * @param mr The region.
 * @param pd Its new domain, or NULL for the same.
 * @param conf Its new rights and memory. If that names no memory, the memory stays, and so does
 *   its remote address unless conf sets one. The memory from rte_rdma_mr_alloc() must stay. NULL
 *   keeps the rights too.
 * @return 0; -EBUSY while a window is bound to it; an error of rte_rdma_mr_create(); or -ETIMEDOUT
 *   if a thread is stuck inside rte_rdma_worker_poll(). During that wait, peers were treated as
 *   if the call had succeeded.
 */
static inline int
rte_rdma_mr_modify(struct rte_rdma_mr *mr, struct rte_rdma_pd *pd,
		   const struct rte_rdma_mr_conf *conf)
{
	return rte_rdma_mr_modify_sized(mr, pd, conf, sizeof(*conf));
}

/**
 * Revoke a region's keys. On return nothing touches the range through them, even in the middle
 * of a message on another worker. Memory from rte_rdma_mr_alloc() is then freed.
 *
 * @return 0; -EBUSY while a window is bound to it or, without RTE_RDMA_CAPA_POLL_DRIVEN, a bind is
 *   queued; or -ETIMEDOUT if a thread is stuck inside rte_rdma_worker_poll(). The keys are then
 *   dead but the memory must stay; call again.
 */
int rte_rdma_mr_destroy(struct rte_rdma_mr *mr);

/** @return The region's first byte; NULL for a list or for all memory. */
void *rte_rdma_mr_addr(const struct rte_rdma_mr *mr);

/** @return What peers call the region's first byte. */
uint64_t rte_rdma_mr_remote_addr(const struct rte_rdma_mr *mr);

/**
 * @return The key for local buffers inside the region, which go by their virtual addresses. DPDK
 *   memory needs none. A list and all memory have none, and give 0.
 */
uint32_t rte_rdma_mr_lkey(const struct rte_rdma_mr *mr);

/** @return The key to give to peers. */
uint32_t rte_rdma_mr_rkey(const struct rte_rdma_mr *mr);

/** Types of memory window. */
enum rte_rdma_mw_type {
	/** Serves the peers of all QPs in its domain. A bind replaces the last one. */
	RTE_RDMA_MW_TYPE_1 = 1,
	/**
	 * Serves only the peer of the QP that bound it. It stays bound until it is invalidated, by
	 * that QP or its peer, or with RTE_RDMA_CAPA_MW_ANY_REVOKER by any QP of the domain. It is
	 * also unbound by rte_rdma_qp_close(), and with RTE_RDMA_CAPA_MW_ENDS_AT_RESET by a reset.
	 */
	RTE_RDMA_MW_TYPE_2 = 2,
};

/** How to make a memory window. */
struct rte_rdma_mw_conf {
	uint32_t type; /**< An enum rte_rdma_mw_type. Default: type 2. */
	uint32_t flags; /**< None is defined; zero. */
};

/** See rte_rdma_mw_create(). */
struct rte_rdma_mw *rte_rdma_mw_create_sized(struct rte_rdma_pd *pd,
					     const struct rte_rdma_mw_conf *conf, size_t size);

/** Make an unbound window. @p conf may be NULL. @return The window, or NULL. */
static inline struct rte_rdma_mw *
rte_rdma_mw_create(struct rte_rdma_pd *pd, const struct rte_rdma_mw_conf *conf)
{
	return rte_rdma_mw_create_sized(pd, conf, sizeof(*conf));
}

/** Destroy a window, bound or not. @return 0, or -ETIMEDOUT as rte_rdma_mr_destroy(). */
int rte_rdma_mw_destroy(struct rte_rdma_mw *mw);

/** @return The window's key: its first, its last completed bind's, or one from a QP's close. */
uint32_t rte_rdma_mw_rkey(const struct rte_rdma_mw *mw);

/** @return A window's key with the next value in its low 8 bits, which are the application's. */
static inline uint32_t
rte_rdma_rkey_next(uint32_t rkey)
{
	return (rkey & ~UINT32_C(0xff)) | ((rkey + 1) & UINT32_C(0xff));
}

/** In rte_rdma_bind::flags: peers call the window's first byte 0. Type 2 only. */
#define RTE_RDMA_BIND_F_ZERO_BASED (1U << 0)

/** What RTE_RDMA_OP_BIND does. Its size is fixed. */
struct rte_rdma_bind {
	struct rte_rdma_mw *mw; /**< A window of the QP's domain. */
	struct rte_rdma_mr *mr; /**< A region of that domain, with RTE_RDMA_ACCESS_BIND. */
	/** Where the window starts in the region. Peers add it to rte_rdma_mr_remote_addr(). */
	uint64_t offset;
	uint64_t length; /**< Bytes. On type 1, 0 unbinds the window, and mr may be NULL. */
	/** RTE_RDMA_ACCESS_REMOTE_* bits. The region needs none, but LOCAL_WRITE for changes. */
	uint32_t access;
	uint32_t rkey; /**< The window's new key, such as rte_rdma_rkey_next() of its last. */
	uint32_t flags; /**< RTE_RDMA_BIND_F_* bits. */
	uint32_t reserved; /**< Zero. */
};

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_MEM_H */
