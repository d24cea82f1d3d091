/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_RAW_H
#define RTE_RDMA_RAW_H

/**
 * @file
 * Raw Ethernet frames beside RDMA, on a device with RTE_RDMA_CAPA_RAW.
 *
 * A **flow** rule gives the frames that it matches to a **WQ**, a receive work queue, or to an
 * **RSS QP**. That hashes each frame and picks its WQ from an **RSS table**. A **raw QP** sends.
 * WQs and raw QPs belong to a worker; the others to the device. The device's own RoCE traffic is
 * not for rules to take. A NIC may also keep other frames for RoCE's UDP port. It leaves the kernel
 * its own traffic too; see RTE_RDMA_FLOW_F_EXCLUSIVE.
 *
 * Frames are mbufs, without the FCS, and with their VLAN tags in place.
 */

#include <stddef.h>
#include <stdint.h>

#include <rte_rdma_dev.h>
#include <rte_rdmadev_core.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct rte_mempool;
struct rte_rdma_worker;

/** A receive work queue. */
struct rte_rdma_wq;
/** An indirection table: the WQ for each value of a hash's low bits. */
struct rte_rdma_rss_table;
/** A Toeplitz hash in front of an RSS table. */
struct rte_rdma_rss_qp;
/** A rule that says where frames go. */
struct rte_rdma_flow;
/** A queue that sends frames. */
struct rte_rdma_raw_qp;

/** What a WQ or a raw QP has carried since it was made. */
struct rte_rdma_raw_stats {
	uint64_t packets; /**< Frames given to the application, or sent for it. */
	uint64_t bytes; /**< Their bytes. */
	uint64_t missed; /**< Frames that found a WQ full, if the device counts them. */
	uint64_t no_mbuf; /**< Times that a pool was empty. */
	uint64_t errors; /**< Frames dropped: too long, too short, or in too many segments. */
};

/** @name WQ flags
 * Each costs time on some devices. The packet type is always set.
 * @{ */
#define RTE_RDMA_WQ_F_HASH (1U << 0) /**< A frame that was hashed has RTE_MBUF_F_RX_RSS_HASH. */
#define RTE_RDMA_WQ_F_CHECKSUM (1U << 1) /**< IPv4, TCP and UDP get RTE_MBUF_F_RX_*_CKSUM_*. */
/** @} */

/** How to make a WQ. */
struct rte_rdma_wq_conf {
	/** Where its mbufs come from. Required. The default domain must know this memory. */
	struct rte_mempool *pool;
	uint32_t depth; /**< Most frames waiting; rounded up to a power of two. Default 512. */
	uint32_t max_segs; /**< Most mbufs in a frame; a longer one is dropped. Default 1. */
	uint32_t flags; /**< RTE_RDMA_WQ_F_* bits. */
	uint16_t port_id; /**< For rte_mbuf::port. */
	uint16_t reserved; /**< Zero. */
};

/** See rte_rdma_wq_create(). */
struct rte_rdma_wq *rte_rdma_wq_create_sized(struct rte_rdma_worker *worker,
					     const struct rte_rdma_wq_conf *conf, size_t size);

/** Make a WQ. A NIC takes depth times max_segs mbufs at once. @return The WQ, or NULL. */
static inline struct rte_rdma_wq *
rte_rdma_wq_create(struct rte_rdma_worker *worker, const struct rte_rdma_wq_conf *conf)
{
	return rte_rdma_wq_create_sized(worker, conf, sizeof(*conf));
}

/** Destroy a WQ and free its mbufs. @return 0, or -EBUSY while a table or a rule names it. */
int rte_rdma_wq_destroy(struct rte_rdma_wq *wq);

/**
 * Take up to @p room frames. Frames of one flow come in order. On the software driver they arrive
 * while any worker is polled. They raise no event. Holder only.
 *
 * @return How many were written.
 */
static inline uint16_t
rte_rdma_wq_recv(struct rte_rdma_wq *wq, struct rte_mbuf **frames, uint16_t room)
{
	return ((const struct rte_rdma_wq_fp *)(void *)wq)->recv(wq, frames, room);
}

/** See rte_rdma_wq_stats_get(). */
int rte_rdma_wq_stats_get_sized(const struct rte_rdma_wq *wq, struct rte_rdma_raw_stats *stats,
				size_t size);

/** Read a WQ's counters, without waiting for its worker. @return 0 or a common error. */
static inline int
rte_rdma_wq_stats_get(const struct rte_rdma_wq *wq, struct rte_rdma_raw_stats *stats)
{
	return rte_rdma_wq_stats_get_sized(wq, stats, sizeof(*stats));
}

/**
 * Make a table. A WQ may have several entries, and be in several tables.
 *
 * @param wqs The entries, all of one device; copied.
 * @param size How many: a power of two up to rte_rdma_info::max_rss_table_size.
 * @return The table, or NULL.
 */
struct rte_rdma_rss_table *rte_rdma_rss_table_create(struct rte_rdma_wq *const *wqs, uint32_t size);

/**
 * Replace a table's entries, and maybe its size, under traffic. No frame is lost or doubled.
 * Frames that wait in a WQ stay there, so those of a flow that moves can overtake them.
 *
 * @return 0 or a common error.
 */
int rte_rdma_rss_table_modify(struct rte_rdma_rss_table *table, struct rte_rdma_wq *const *wqs,
			      uint32_t size);

/** Destroy a table. @return 0, or -EBUSY while an RSS QP uses it. */
int rte_rdma_rss_table_destroy(struct rte_rdma_rss_table *table);

/** The length of a Toeplitz key. */
#define RTE_RDMA_RSS_KEY_SIZE 40

/** @name Hashed fields
 * A frame is hashed by its ports and addresses if its protocol is chosen, and it is no fragment;
 * else by its addresses if its IP version is; else not at all, and goes to the table's first entry.
 * See also RTE_RDMA_CAPA_RAW_EXACT_FRAGMENTS.
 * @{ */
#define RTE_RDMA_RSS_IPV4 (1U << 0) /**< IPv4 addresses. */
#define RTE_RDMA_RSS_IPV4_TCP (1U << 1) /**< With TCP ports. */
#define RTE_RDMA_RSS_IPV4_UDP (1U << 2) /**< With UDP ports. */
#define RTE_RDMA_RSS_IPV6 (1U << 3) /**< IPv6 addresses. */
#define RTE_RDMA_RSS_IPV6_TCP (1U << 4) /**< With TCP ports. */
#define RTE_RDMA_RSS_IPV6_UDP (1U << 5) /**< With UDP ports. */
#define RTE_RDMA_RSS_ALL 0x3fU /**< All of these. */
/** @} */

/** The key that most NICs start with. */
extern const uint8_t rte_rdma_rss_default_key[RTE_RDMA_RSS_KEY_SIZE];

/** How an RSS QP spreads frames. */
struct rte_rdma_rss_qp_conf {
	struct rte_rdma_rss_table *table; /**< Required. */
	const uint8_t *key; /**< Copied. Default: rte_rdma_rss_default_key. */
	uint32_t key_size; /**< RTE_RDMA_RSS_KEY_SIZE, or 0 with no key. */
	uint32_t fields; /**< RTE_RDMA_RSS_* bits. Default: all. */
};

/** See rte_rdma_rss_qp_create(). */
struct rte_rdma_rss_qp *rte_rdma_rss_qp_create_sized(const struct rte_rdma_rss_qp_conf *conf,
						     size_t size);

/** Make an RSS QP. It gets frames once a rule names it. @return The QP, or NULL. */
static inline struct rte_rdma_rss_qp *
rte_rdma_rss_qp_create(const struct rte_rdma_rss_qp_conf *conf)
{
	return rte_rdma_rss_qp_create_sized(conf, sizeof(*conf));
}

/** See rte_rdma_rss_qp_modify(). */
int rte_rdma_rss_qp_modify_sized(struct rte_rdma_rss_qp *qp,
				 const struct rte_rdma_rss_qp_conf *conf, size_t size);

/** Replace all of its conf under traffic, as rte_rdma_rss_table_modify() does. @return 0 or an
 * error. */
static inline int
rte_rdma_rss_qp_modify(struct rte_rdma_rss_qp *qp, const struct rte_rdma_rss_qp_conf *conf)
{
	return rte_rdma_rss_qp_modify_sized(qp, conf, sizeof(*conf));
}

/** Destroy an RSS QP. @return 0, or -EBUSY while a rule names it. */
int rte_rdma_rss_qp_destroy(struct rte_rdma_rss_qp *qp);

/** The fields of a frame that a rule can match. Numbers are in host byte order. Its size is fixed.
 */
struct rte_rdma_flow_fields {
	uint8_t dest_mac[6]; /**< Destination MAC address. */
	uint8_t source_mac[6]; /**< Source MAC address. */
	/**
	 * The outer tag's 12-bit ID. With a mask, untagged frames do not match. See also
	 * RTE_RDMA_CAPA_RAW_SERVICE_TAG.
	 */
	uint16_t vlan;
	uint16_t ether_type; /**< After the tags. */
	/** IP source. It needs all of ether_type. Of IPv4, only the last four bytes count. */
	struct rte_rdma_addr source;
	struct rte_rdma_addr dest; /**< IP destination. Likewise. */
	uint16_t source_port; /**< It needs all of protocol, TCP or UDP. Fragments do not match. */
	uint16_t dest_port; /**< Likewise. */
	uint8_t protocol; /**< IPv4's protocol or IPv6's first next header. It needs all of
			     ether_type. */
	uint8_t reserved[11]; /**< Zero. */
};

/**
 * The rule takes the kernel's frames too. Without it, on a NIC that the kernel shares, a rule that
 * matches no TCP or UDP port leaves out the packets for the kernel's IP addresses, and gets only a
 * copy of ARP, multicast ICMPv6, and frames for the bridge addresses, such as LACP and LLDP.
 */
#define RTE_RDMA_FLOW_F_EXCLUSIVE (1U << 0)

/** A rule. One with no mask matches every frame. */
struct rte_rdma_flow_conf {
	struct rte_rdma_rss_qp *rss_qp; /**< Where its frames go; or NULL, with wq. */
	struct rte_rdma_wq *wq; /**< Where its frames go; or NULL, with rss_qp. */
	/**
	 * Below rte_rdma_info::nb_flow_priorities. A frame goes by the lowest that matches. Which
	 * of several at that priority takes it is not defined, and on a NIC more than one may
	 * get it.
	 */
	uint32_t priority;
	uint32_t flags; /**< RTE_RDMA_FLOW_F_* bits. */
	struct rte_rdma_flow_fields value; /**< What a frame must have, in the bits of the mask. */
	struct rte_rdma_flow_fields mask; /**< The bits that count. */
};

/** See rte_rdma_flow_create(). */
struct rte_rdma_flow *rte_rdma_flow_create_sized(const struct rte_rdma_flow_conf *conf,
						 size_t size);

/**
 * Add a rule. It applies once this returns.
 *
 * @return The rule, or NULL; ENOTSUP if the NIC cannot leave the kernel's frames out of it.
 */
static inline struct rte_rdma_flow *
rte_rdma_flow_create(const struct rte_rdma_flow_conf *conf)
{
	return rte_rdma_flow_create_sized(conf, sizeof(*conf));
}

/** Remove a rule. @return 0 or a common error. */
int rte_rdma_flow_destroy(struct rte_rdma_flow *flow);

/** Fill in the checksums that RTE_MBUF_F_TX_{IP,TCP,UDP}_CKSUM ask for. A NIC may do both for one.
 */
#define RTE_RDMA_RAW_QP_F_CHECKSUM (1U << 0)

/** How to make a raw QP. */
struct rte_rdma_raw_qp_conf {
	uint32_t depth; /**< Most frames unfinished. Default 512. */
	uint32_t max_segs; /**< Most mbufs in a frame. Default 4. */
	uint32_t flags; /**< RTE_RDMA_RAW_QP_F_* bits. */
	uint32_t reserved; /**< Zero. */
};

/** See rte_rdma_raw_qp_create(). */
struct rte_rdma_raw_qp *rte_rdma_raw_qp_create_sized(struct rte_rdma_worker *worker,
						     const struct rte_rdma_raw_qp_conf *conf,
						     size_t size);

/** Make a raw QP, ready to send. @p conf may be NULL. @return The QP, or NULL. */
static inline struct rte_rdma_raw_qp *
rte_rdma_raw_qp_create(struct rte_rdma_worker *worker, const struct rte_rdma_raw_qp_conf *conf)
{
	return rte_rdma_raw_qp_create_sized(worker, conf, sizeof(*conf));
}

/** Destroy a raw QP and free its mbufs. Frames may be left unsent. @return 0 or a common error. */
int rte_rdma_raw_qp_destroy(struct rte_rdma_raw_qp *qp);

/**
 * Send frames, in order. Their mbufs are freed here or in a later call, one with no frames too.
 * A frame that cannot be sent is taken all the same, and counted as an error: one shorter than an
 * Ethernet header, longer than the link's MTU and a header with one tag, in too many segments, or
 * on a NIC shorter than a header with a tag or outside the default domain's memory. Holder only.
 *
 * @return How many were taken; the rest found no room.
 */
static inline uint16_t
rte_rdma_raw_qp_send(struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames, uint16_t nb_frames)
{
	return ((const struct rte_rdma_raw_qp_fp *)(void *)qp)->send(qp, frames, nb_frames);
}

/** See rte_rdma_raw_qp_stats_get(). */
int rte_rdma_raw_qp_stats_get_sized(const struct rte_rdma_raw_qp *qp,
				    struct rte_rdma_raw_stats *stats, size_t size);

/** Read a raw QP's counters, without waiting for its worker. @return 0 or a common error. */
static inline int
rte_rdma_raw_qp_stats_get(const struct rte_rdma_raw_qp *qp, struct rte_rdma_raw_stats *stats)
{
	return rte_rdma_raw_qp_stats_get_sized(qp, stats, sizeof(*stats));
}

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_RAW_H */
