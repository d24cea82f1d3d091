/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_DEV_H
#define RTE_RDMA_DEV_H

/**
 * @file
 * RDMA devices: enumeration, capabilities and addresses.
 */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_device;

/** @name Features
 * The bits of rte_rdma_info::capabilities by which an application chooses a device.
 * @{ */
#define RTE_RDMA_CAPA_RC (UINT64_C(1) << 0) /**< Reliable connected QPs. */
#define RTE_RDMA_CAPA_UC (UINT64_C(1) << 1) /**< Unreliable connected QPs. */
#define RTE_RDMA_CAPA_UD (UINT64_C(1) << 2) /**< Datagram QPs and address handles. */
#define RTE_RDMA_CAPA_ATOMIC (UINT64_C(1) << 3) /**< Fetch-add and compare-swap. */
#define RTE_RDMA_CAPA_SRQ (UINT64_C(1) << 4) /**< Shared receive queues. */
#define RTE_RDMA_CAPA_CM (UINT64_C(1) << 5) /**< Connecting by address and port. */
#define RTE_RDMA_CAPA_CQ_NOTIFY (UINT64_C(1) << 6) /**< rte_rdma_cq_arm(). */
#define RTE_RDMA_CAPA_MW_TYPE_1 (UINT64_C(1) << 17) /**< Memory windows of type 1. */
/** Memory windows of type 2, local invalidation, and sends that invalidate. */
#define RTE_RDMA_CAPA_MW_TYPE_2 (UINT64_C(1) << 18)
#define RTE_RDMA_CAPA_RAW (UINT64_C(1) << 41) /**< rte_rdma_raw.h. */
#define RTE_RDMA_CAPA_MULTICAST (UINT64_C(1) << 48) /**< Datagrams to and from groups. */
/** @} */

/** @name Optional calls and fields
 * More capability bits. Without its bit, the call or field is refused with ENOTSUP.
 * @{ */
#define RTE_RDMA_CAPA_CHOOSE_NUMBERS (UINT64_C(1) << 7) /**< QP numbers and keys by hand. */
#define RTE_RDMA_CAPA_CHOOSE_MAC (UINT64_C(1) << 8) /**< The peer's MAC address by hand. */
#define RTE_RDMA_CAPA_SKIP_ICRC (UINT64_C(1) << 9) /**< RTE_RDMA_QP_F_SKIP_ICRC. */
#define RTE_RDMA_CAPA_TIMESTAMP (UINT64_C(1) << 10) /**< RTE_RDMA_QP_F_TIMESTAMP. */
#define RTE_RDMA_CAPA_GID_EDIT (UINT64_C(1) << 11) /**< Adding and removing addresses. */
#define RTE_RDMA_CAPA_EARLY_RETRY (UINT64_C(1) << 12) /**< rte_rdma_qp_attr::early_retry_us. */
#define RTE_RDMA_CAPA_QP_STATS (UINT64_C(1) << 13) /**< Per-QP counters, UC's losses too. */
#define RTE_RDMA_CAPA_MR_REMOTE_ADDR (UINT64_C(1) << 14) /**< RTE_RDMA_MR_F_REMOTE_ADDR. */
#define RTE_RDMA_CAPA_MR_LIST (UINT64_C(1) << 15) /**< rte_rdma_mr_conf::buffers. */
#define RTE_RDMA_CAPA_MR_ALL_MEMORY (UINT64_C(1) << 16) /**< RTE_RDMA_MR_F_ALL_MEMORY. */
#define RTE_RDMA_CAPA_RATE_LIMIT (UINT64_C(1) << 34) /**< rte_rdma_qp_attr::rate_limit_kbps. */
/** Connections with numbers by hand: the first PSN to receive, our port, a UD accept's Q_Key. */
#define RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS (UINT64_C(1) << 35)
/** rte_rdma_conn_conf::proxy_qp_num, rte_rdma_confirm(), and the terms in rte_rdma_conn_info. */
#define RTE_RDMA_CAPA_CM_PROXY (UINT64_C(1) << 39)
#define RTE_RDMA_CAPA_CQ_RESIZE (UINT64_C(1) << 40) /**< rte_rdma_cq_resize(). */
#define RTE_RDMA_CAPA_MR_DMABUF (UINT64_C(1) << 44) /**< RTE_RDMA_MR_F_DMABUF. */
/** RTE_RDMA_QP_F_BLOCKS and rte_rdma_completion::remote_addr. */
#define RTE_RDMA_CAPA_UC_BLOCKS (UINT64_C(1) << 45)
/** @} */

/** @name Deviations
 * More capability bits, which record where devices behave differently in a corner of a feature.
 * Most applications need none of them.
 * @{ */
/** Frames are counted. Without it, rte_rdma_stats has only the errors. */
#define RTE_RDMA_CAPA_FRAME_STATS (UINT64_C(1) << 19)
/** RTE_RDMA_COMPLETION_F_SOLICITED. Arming a CQ for solicited receives works without it. */
#define RTE_RDMA_CAPA_SOLICITED_FLAG (UINT64_C(1) << 20)
/** rte_rdma_path::hop_limit. Without it, the kernel's route may set the limit. */
#define RTE_RDMA_CAPA_HOP_LIMIT (UINT64_C(1) << 21)
/** Remote keys cannot be guessed, and neither they nor QP numbers are soon used again. */
#define RTE_RDMA_CAPA_FRESH_NUMBERS (UINT64_C(1) << 22)
/** Requests and peers are served only within polls of the worker, by the polling thread. */
#define RTE_RDMA_CAPA_POLL_DRIVEN (UINT64_C(1) << 23)
/** A failure's status names its cause. Without it, it may be RTE_RDMA_DEVICE_ERROR. */
#define RTE_RDMA_CAPA_EXACT_STATUS (UINT64_C(1) << 24)
/**
 * A QP that refuses a peer's request raises RTE_RDMA_EVENT_QP_FATAL. Without it, the QP may be
 * found to have failed only when one of its own requests ends.
 */
#define RTE_RDMA_CAPA_RESPONDER_EVENTS (UINT64_C(1) << 25)
/** RTE_RDMA_MTU_MISMATCH. Without it, the symptom is another status. */
#define RTE_RDMA_CAPA_MTU_DIAGNOSIS (UINT64_C(1) << 26)
/**
 * Reading into DPDK memory with no key. Without it (iWARP), the destination takes the local key of
 * a region that has RTE_RDMA_ACCESS_REMOTE_WRITE.
 */
#define RTE_RDMA_CAPA_KEYLESS_READ (UINT64_C(1) << 27)
/**
 * Windows follow the specification in full. Without it, a peer that has a window's key reaches all
 * of its region, and may invalidate any window. And these may fail: invalidating an unbound window,
 * or on UC; binds of one window that race; a bind behind a request that has to be sent again.
 */
#define RTE_RDMA_CAPA_MW_STRICT (UINT64_C(1) << 28)
/** Resetting or destroying a QP unbinds its type 2 windows, as closing it does on any device. */
#define RTE_RDMA_CAPA_MW_ENDS_AT_RESET (UINT64_C(1) << 29)
/** A QP can be destroyed while type 2 windows are bound through it. */
#define RTE_RDMA_CAPA_MW_OUTLIVES_QP (UINT64_C(1) << 30)
/** A chosen remote address need not lie at the same offset in its page as the region does. */
#define RTE_RDMA_CAPA_MR_ANY_OFFSET (UINT64_C(1) << 31)
/** A QP can take receives from an SRQ of another domain. */
#define RTE_RDMA_CAPA_SRQ_ANY_DOMAIN (UINT64_C(1) << 32)
/** Any QP of its domain can invalidate a type 2 window. Without it, only the one that bound it. */
#define RTE_RDMA_CAPA_MW_ANY_REVOKER (UINT64_C(1) << 33)
/** Accepting with a lower MTU than the caller's. Without it only the caller can lower the MTU. */
#define RTE_RDMA_CAPA_CM_LOWER_MTU (UINT64_C(1) << 36)
/** A full worker rejects with reason 3. Without it the caller hears of an application's refusal. */
#define RTE_RDMA_CAPA_CM_BUSY_REASON (UINT64_C(1) << 37)
/** The CM has a thread: it answers peers while no worker is polled, and its news takes a while. */
#define RTE_RDMA_CAPA_CM_BACKGROUND (UINT64_C(1) << 38)
/** A rule's VLAN also matches an outer tag of 802.1ad, and not only one of 802.1Q. */
#define RTE_RDMA_CAPA_RAW_SERVICE_TAG (UINT64_C(1) << 42)
/** Choosing TCP or UDP for RSS does not make it hash the addresses of their fragments. */
#define RTE_RDMA_CAPA_RAW_EXACT_FRAGMENTS (UINT64_C(1) << 43)
/** @} */

/** What a device is and can do. */
struct rte_rdma_info {
	const char *name; /**< Device name; valid until the device is closed. */
	const char *driver_name; /**< For example "rdma_roce". */
	struct rte_device *device; /**< The EAL device, for rte_dev_remove(). */
	uint64_t capabilities; /**< RTE_RDMA_CAPA_* bits. */
	uint64_t max_mr_size; /**< Longest memory region, in bytes. */
	uint32_t max_msg_size; /**< Longest RC or UC message, in bytes. */
	uint32_t max_workers; /**< Most workers. */
	uint32_t max_pds; /**< Most protection domains, the default one included. */
	uint32_t max_mrs; /**< Most memory regions, the automatic ones included. */
	uint32_t max_mr_buffers; /**< Most buffers in one memory region. */
	uint32_t max_mws; /**< Most memory windows. */
	uint32_t max_cqs; /**< Most completion queues. */
	uint32_t max_qps; /**< Most queue pairs of all kinds, and WQs. */
	uint32_t max_srqs; /**< Most shared receive queues. */
	uint32_t max_ahs; /**< Most address handles. */
	uint32_t max_gids; /**< Size of the GID table. */
	uint32_t max_cq_depth; /**< Most completions in one CQ. */
	uint32_t max_queue_depth; /**< Most requests in one send or receive queue. */
	uint32_t max_sges; /**< Most pieces, or mbuf segments, in one request. */
	uint32_t max_inline; /**< Most inline bytes in one request. */
	uint32_t max_rd_atomic; /**< Most reads and atomics in flight on a QP, each way. */
	uint32_t max_mtu; /**< Largest path MTU that the link carries, in bytes. */
	uint32_t link_mtu; /**< Longest IP packet that an Ethernet link carries; else 0. */
	uint32_t max_rss_table_size; /**< Most entries in an RSS table. */
	uint32_t max_flows; /**< Most flow rules. */
	uint32_t nb_flow_priorities; /**< How many priorities they can have. */
	int32_t socket_id; /**< NUMA node, or SOCKET_ID_ANY. */
	uint8_t mac[6]; /**< Ethernet address; zero on other links. */
	uint8_t link_up; /**< 1 when the link is up. */
	uint8_t reserved; /**< Zero. */
};

/** @return The number of RDMA devices. */
uint16_t rte_rdma_count_avail(void);

/**
 * @param start_dev_id Where to start looking.
 * @return The first device ID at or after it, or -1.
 */
int16_t rte_rdma_next_dev(int16_t start_dev_id);

/** Loop over all devices. */
#define RTE_RDMA_FOREACH_DEV(id) \
	for ((id) = rte_rdma_next_dev(0); (id) != -1; (id) = rte_rdma_next_dev((int16_t)((id) + 1)))

/**
 * @param name A device name, such as "rdma_roce0".
 * @return Its device ID, or -ENODEV.
 */
int rte_rdma_get_dev_id_by_name(const char *name);

/** See rte_rdma_info_get(). */
int rte_rdma_info_get_sized(int16_t dev_id, struct rte_rdma_info *info, size_t size);

/** Describe a device. @return 0 or a common error. */
static inline int
rte_rdma_info_get(int16_t dev_id, struct rte_rdma_info *info)
{
	return rte_rdma_info_get_sized(dev_id, info, sizeof(*info));
}

/**
 * Stop the workers that the library runs, destroy every object, and release the device ID.
 * rte_dev_remove() and rte_eal_cleanup() do the same, but the latter first waits for every lcore:
 * stop launched workers before it. Buffers of unfinished requests are the application's again,
 * and their mbufs are freed.
 *
 * @return 0, or -EBUSY while another thread holds a worker or an asynchronous call is running.
 */
int rte_rdma_close(int16_t dev_id);

/**
 * Tells a layer with objects on a device that somebody is closing it. It runs once, on the closing
 * thread, which by then holds every worker. All objects still exist, and it may destroy its own.
 */
typedef void (*rte_rdma_close_callback_t)(int16_t dev_id, void *arg);

/** Have @p fn called when the device closes; the newest first. @return 0 or a common error. */
int rte_rdma_close_callback_register(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg);

/** Undo one such registration. @return 0, -ENOENT if there is none, or a common error. */
int rte_rdma_close_callback_unregister(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg);

/**
 * Read the clock of rte_rdma_completion::timestamp_ns. It is the device's own: it counts
 * nanoseconds from an arbitrary start, and nothing sets it or keeps it in step with another.
 *
 * @return 0, or -ENOTSUP without RTE_RDMA_CAPA_TIMESTAMP.
 */
int rte_rdma_clock_get(int16_t dev_id, uint64_t *now_ns);

/** An address as a GID: IPv6, or IPv4 mapped into it (RFC 4291, 2.5.5.2). Its size is fixed. */
struct rte_rdma_addr {
	uint8_t bytes[16]; /**< Network byte order. All zero means "any". */
};

/** Room for any formatted address and its terminator. */
#define RTE_RDMA_ADDR_STRLEN 46

/** Parse an IPv4 or IPv6 address. @return 0 or -EINVAL. */
int rte_rdma_addr_parse(const char *text, struct rte_rdma_addr *addr);

/** Write an address as text, cut to fit @p size bytes. @return @p text. */
const char *rte_rdma_addr_format(const struct rte_rdma_addr *addr, char *text, size_t size);

/** Where an IPv4 address lies in rte_rdma_addr::bytes. */
#define RTE_RDMA_ADDR_IPV4_OFFSET 12

/** @return The address made of the four bytes at @p ipv4, which are in network order. */
static inline struct rte_rdma_addr
rte_rdma_addr_from_ipv4(const void *ipv4)
{
	struct rte_rdma_addr addr = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

	memcpy(addr.bytes + RTE_RDMA_ADDR_IPV4_OFFSET, ipv4,
	       sizeof(addr) - RTE_RDMA_ADDR_IPV4_OFFSET);
	return addr;
}

/** @return 1 for an IPv4 address, else 0. */
int rte_rdma_addr_is_ipv4(const struct rte_rdma_addr *addr);

/** An entry of the GID table: one local address. */
struct rte_rdma_gid {
	struct rte_rdma_addr addr; /**< The address. */
	uint16_t vlan; /**< VLAN ID, 1 to 4094, or 0 for untagged frames. */
	uint8_t prefix_len; /**< Length of the on-link prefix: to 32 for IPv4, to 128 for IPv6. */
	uint8_t reserved; /**< Zero. */
};

/** See rte_rdma_gid_get(). */
int rte_rdma_gid_get_sized(int16_t dev_id, uint32_t index, struct rte_rdma_gid *gid, size_t size);

/** Read an entry of the GID table, which may have holes. @return 0, or -ENOENT for a hole. */
static inline int
rte_rdma_gid_get(int16_t dev_id, uint32_t index, struct rte_rdma_gid *gid)
{
	return rte_rdma_gid_get_sized(dev_id, index, gid, sizeof(*gid));
}

/** See rte_rdma_gid_add(). */
int rte_rdma_gid_add_sized(int16_t dev_id, const struct rte_rdma_gid *gid, size_t size);

/**
 * Add a local address. Every worker gets RTE_RDMA_EVENT_ADDR_CHANGE.
 *
 * @return The entry's index, -EEXIST, or -ENOSPC when the table is full.
 */
static inline int
rte_rdma_gid_add(int16_t dev_id, const struct rte_rdma_gid *gid)
{
	return rte_rdma_gid_add_sized(dev_id, gid, sizeof(*gid));
}

/**
 * Remove a local address. QPs that use it send and receive nothing more, so their RC requests
 * fail when the retries run out. Every worker gets RTE_RDMA_EVENT_ADDR_CHANGE.
 *
 * @return 0, or -ENOENT for a hole.
 */
int rte_rdma_gid_remove(int16_t dev_id, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_DEV_H */
