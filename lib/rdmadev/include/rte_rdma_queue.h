/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_QUEUE_H
#define RTE_RDMA_QUEUE_H

/**
 * @file
 * Making and changing completion queues, queue pairs, shared receive queues and address handles.
 */

#include <stddef.h>
#include <stdint.h>

#include <rte_rdma_dev.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mempool;
struct rte_rdma_completion;
struct rte_rdma_context;
struct rte_rdma_pd;
struct rte_rdma_worker;

/** A completion queue. */
struct rte_rdma_cq;
/** A queue pair. */
struct rte_rdma_qp;
/** A receive queue that QPs of one worker share. */
struct rte_rdma_srq;
/** The destination of datagrams. */
struct rte_rdma_ah;

/** How to make a CQ. */
struct rte_rdma_cq_conf {
	void *user; /**< Comes back in the CQ's events. */
	uint32_t depth; /**< Completions that it holds. Default 1024. */
	uint32_t flags; /**< None is defined; zero. */
	struct rte_rdma_context *context; /**< Its owner, or NULL. */
};

/** See rte_rdma_cq_create(). */
struct rte_rdma_cq *rte_rdma_cq_create_sized(struct rte_rdma_worker *worker,
					     const struct rte_rdma_cq_conf *conf, size_t size);

/** Make a CQ. @p conf may be NULL. @return The CQ, or NULL. */
static inline struct rte_rdma_cq *
rte_rdma_cq_create(struct rte_rdma_worker *worker, const struct rte_rdma_cq_conf *conf)
{
	return rte_rdma_cq_create_sized(worker, conf, sizeof(*conf));
}

/** Destroy a CQ, freeing the mbufs of unpolled completions. @return 0, or -EBUSY while in use. */
int rte_rdma_cq_destroy(struct rte_rdma_cq *cq);

/**
 * Change how many completions a CQ holds, keeping those that it has. Needs RTE_RDMA_CAPA_CQ_RESIZE.
 *
 * @return 0, or -EINVAL if @p depth is 0, above the device's limit or below what the CQ has now.
 */
int rte_rdma_cq_resize(struct rte_rdma_cq *cq, uint32_t depth);

/** For rte_rdma_cq_arm(): only a solicited receive or an error notifies. */
#define RTE_RDMA_ARM_F_SOLICITED (1U << 0)

/**
 * Ask for one RTE_RDMA_EVENT_CQ_NOTIFY when the next completion is added. Completions already
 * there raise none, so poll the CQ once more after arming it. Holder only.
 *
 * @return 0, a common error, or -EPERM if the caller is not the holder.
 */
int rte_rdma_cq_arm(struct rte_rdma_cq *cq, uint32_t flags);

/**
 * Take up to @p room completions, and keep the CQ's worker going, asleep while it is idle, until
 * there is one. The CQ needs no arming; while it is armed with RTE_RDMA_ARM_F_SOLICITED, other
 * completions may not end a sleep. Holder only.
 *
 * @param cq The CQ.
 * @param[out] completions Where to write them.
 * @param room At least 1.
 * @param timeout_ms Longest wait; 0 to poll the worker and the CQ once; negative for no limit.
 * @return How many were written; 0 if there is none but the worker has an event, which must be
 *   taken before the call waits again; or an error of rte_rdma_worker_wait(), such as -ETIMEDOUT.
 */
int rte_rdma_cq_wait(struct rte_rdma_cq *cq, struct rte_rdma_completion *completions, uint16_t room,
		     int timeout_ms);

/** How to make an SRQ. */
struct rte_rdma_srq_conf {
	void *user; /**< Comes back in the SRQ's events. */
	struct rte_rdma_pd *pd; /**< NULL for the default domain. */
	/** Gets a flush completion for each buffer left at destruction. May be NULL. */
	struct rte_rdma_cq *flush_cq;
	struct rte_mempool *pool; /**< As rte_rdma_qp_conf::recv_pool. */
	uint32_t depth; /**< Most receives posted. Default 256. */
	uint32_t max_sges; /**< Most pieces or mbuf segments in a receive. Default 4. */
};

/** See rte_rdma_srq_create(). */
struct rte_rdma_srq *rte_rdma_srq_create_sized(struct rte_rdma_worker *worker,
					       const struct rte_rdma_srq_conf *conf, size_t size);

/** Make an SRQ. @p conf may be NULL. @return The SRQ, or NULL. */
static inline struct rte_rdma_srq *
rte_rdma_srq_create(struct rte_rdma_worker *worker, const struct rte_rdma_srq_conf *conf)
{
	return rte_rdma_srq_create_sized(worker, conf, sizeof(*conf));
}

/**
 * Destroy an SRQ. With no flush CQ, buffers left are the application's again on return, and
 * mbufs are freed.
 *
 * @return 0, or -EBUSY while a QP uses it.
 */
int rte_rdma_srq_destroy(struct rte_rdma_srq *srq);

/**
 * Ask for one RTE_RDMA_EVENT_SRQ_LOW when a message leaves fewer than @p limit receives; 0
 * disarms.
 *
 * @return 0, or -EINVAL if the limit exceeds the depth or a pool feeds the SRQ.
 */
int rte_rdma_srq_arm(struct rte_rdma_srq *srq, uint32_t limit);

/** In rte_rdma_path::flags: use the given MAC address. Needs RTE_RDMA_CAPA_CHOOSE_MAC. */
#define RTE_RDMA_PATH_F_MAC (1U << 0)

/** The way to a peer. Only the destination is required. Its size is fixed. */
struct rte_rdma_path {
	struct rte_rdma_addr dest; /**< The peer's address. */
	struct rte_rdma_addr source; /**< A local address; zero picks the one that routes there. */
	uint8_t mac[6]; /**< The next hop, with RTE_RDMA_PATH_F_MAC; else it is resolved. */
	uint16_t udp_source_port; /**< Zero derives one from the two QP numbers. */
	uint32_t flow_label; /**< IPv6 flow label, 20 bits. */
	uint8_t traffic_class; /**< DSCP << 2 | ECN. */
	uint8_t hop_limit; /**< TTL. Default 64. */
	uint8_t priority; /**< VLAN priority, 0 to 7. */
	uint8_t flags; /**< RTE_RDMA_PATH_F_* bits. */
	uint8_t reserved[16]; /**< Zero. */
};

/**
 * Make an address handle, which all workers may use. @p pd must be that of the QPs that use it.
 * With RTE_RDMA_CAPA_MULTICAST the destination may be a group; see rte_rdma_qp_join().
 *
 * @return The handle, or NULL; ENETUNREACH if no local address or gateway leads there,
 *   EADDRNOTAVAIL if the source is not local.
 */
struct rte_rdma_ah *rte_rdma_ah_create(struct rte_rdma_pd *pd, const struct rte_rdma_path *path);

/** Destroy a handle once the requests that name it have completed. @return 0 or -EINVAL. */
int rte_rdma_ah_destroy(struct rte_rdma_ah *ah);

/** Bytes of network header in front of each received datagram. */
#define RTE_RDMA_GRH_SIZE 40

/**
 * Fill @p path with the way back to the sender of a datagram.
 *
 * @param grh The first RTE_RDMA_GRH_SIZE bytes of the receive buffer.
 * @param[out] path For rte_rdma_ah_create().
 * @return 0, or -EINVAL if that is no IP header.
 */
int rte_rdma_path_from_grh(const void *grh, struct rte_rdma_path *path);

/** Transport services. */
enum rte_rdma_qp_type {
	RTE_RDMA_QP_RC = 0, /**< Reliable connected: every operation. */
	RTE_RDMA_QP_UC = 1, /**< Unreliable connected: sends and writes. */
	RTE_RDMA_QP_UD = 2, /**< Datagrams: sends of up to one MTU. */
};

/** @name QP flags
 * @{ */
#define RTE_RDMA_QP_F_SIGNAL_ALL (1U << 0) /**< Every request gets a completion. */
#define RTE_RDMA_QP_F_SKIP_ICRC (1U << 1) /**< Accept corrupt packets: for peers with no ICRC. */
#define RTE_RDMA_QP_F_TIMESTAMP (1U << 2) /**< Receive completions carry a timestamp. */
/**
 * A hint for requests and replies on RC: acknowledgements may wait some 20 us (200 through a
 * socket), which speeds the replies up and delays the peer's send completions. Its requests fail if
 * the worker then goes unpolled until their retries run out. Releasing it, sleeping and closing the
 * QP send the ACK.
 */
#define RTE_RDMA_QP_F_LAZY_ACK (1U << 3)
/**
 * UC: each receive is a block of a region, given as one buffer. A write lands only if one posted
 * block has all its bytes; other writes, and sends, are dropped. A block completes at immediate
 * data, or when a write goes to another posted block, so in the sender's order. It is then safe
 * from the sender until it is posted again.
 *
 * A completion's remote_addr and length give a range that arrived with no gap. The earlier ranges
 * of a block come first, with RTE_RDMA_COMPLETION_F_MORE. Bytes in no range were lost or not sent.
 * Not with an SRQ or a pool. Needs RTE_RDMA_CAPA_UC_BLOCKS.
 */
#define RTE_RDMA_QP_F_BLOCKS (1U << 4)
/** @} */

/** How to make a QP. Only the send CQ is required. */
struct rte_rdma_qp_conf {
	void *user; /**< Comes back in the QP's completions and events. */
	struct rte_rdma_pd *pd; /**< NULL for the default domain. */
	struct rte_rdma_cq *send_cq; /**< A CQ of the same worker. */
	struct rte_rdma_cq *recv_cq; /**< A CQ of the same worker. Default: the send CQ. */
	struct rte_rdma_srq *srq; /**< Take receives from this SRQ of the same worker. */
	/**
	 * Receive into mbufs from this pool, and post no receives. A message may fill a chain of
	 * max_recv_sges mbufs, each keeping its headroom. An empty pool is like an empty queue.
	 */
	struct rte_mempool *recv_pool;
	uint32_t type; /**< An enum rte_rdma_qp_type. */
	uint32_t flags; /**< RTE_RDMA_QP_F_* bits. */
	uint32_t send_depth; /**< Most send requests unfinished. Default 256. */
	uint32_t recv_depth; /**< Most receives posted. Default 256. */
	uint32_t max_send_sges; /**< Most pieces or mbuf segments in a request. Default 4. */
	uint32_t max_recv_sges; /**< The same for receives. Default 4. */
	uint32_t max_inline; /**< Most inline bytes in a request. Default 64. */
	/** The QP number, 2 to 0xfffffe; 0 picks one. Needs RTE_RDMA_CAPA_CHOOSE_NUMBERS. */
	uint32_t qp_num;
	uint32_t max_rd_atomic; /**< RC: most reads and atomics in flight, each way. Default 16. */
	uint32_t reserved; /**< Zero. */
};

/** See rte_rdma_qp_create(). */
struct rte_rdma_qp *rte_rdma_qp_create_sized(struct rte_rdma_worker *worker,
					     const struct rte_rdma_qp_conf *conf, size_t size);

/** Make a QP, in state RESET. @return The QP, or NULL; EEXIST if the chosen number is taken. */
static inline struct rte_rdma_qp *
rte_rdma_qp_create(struct rte_rdma_worker *worker, const struct rte_rdma_qp_conf *conf)
{
	return rte_rdma_qp_create_sized(worker, conf, sizeof(*conf));
}

/**
 * Destroy a QP in any state. Each unfinished request leaves a flush completion in its CQ, which
 * grows if it has to. Those, and its other unread completions, still carry the QP's user pointer
 * and the requests', so poll them before freeing what they point to, or use rte_rdma_qp_close()
 * first. A connection is closed without waiting for the peer.
 *
 * @return 0; a common error; or, without RTE_RDMA_CAPA_MW_OUTLIVES_QP, -EBUSY while a type 2
 *   window is bound through it.
 */
int rte_rdma_qp_destroy(struct rte_rdma_qp *qp);

/** @return The QP's number. */
uint32_t rte_rdma_qp_num(const struct rte_rdma_qp *qp);

/** @return The device's QP with that number, in constant time; or NULL, with rte_errno ENOENT. */
struct rte_rdma_qp *rte_rdma_qp_lookup(int16_t dev_id, uint32_t qp_num);

/**
 * QP states. A QP goes RESET, INIT, RTR, RTS, one step at a time; stays in INIT or RTS to change
 * attributes; and goes from anywhere to ERR or RESET.
 */
enum rte_rdma_qp_state {
	RTE_RDMA_QP_RESET = 0, /**< Takes no request. Attributes have their defaults. */
	RTE_RDMA_QP_INIT = 1, /**< Receives may be posted. */
	RTE_RDMA_QP_RTR = 2, /**< Ready to receive. */
	RTE_RDMA_QP_RTS = 3, /**< Ready to send. */
	RTE_RDMA_QP_ERR = 4, /**< Every request, later ones too, completes as flushed. */
};

/** @name Attribute mask
 * Which fields of rte_rdma_qp_attr to set, and on the way to which states they may be.
 * @{ */
#define RTE_RDMA_QP_ATTR_ACCESS (1U << 0) /**< RC, UC: INIT, RTR, RTS. */
#define RTE_RDMA_QP_ATTR_QKEY (1U << 1) /**< UD: INIT, RTR, RTS. */
#define RTE_RDMA_QP_ATTR_PATH (1U << 2) /**< RC, UC: RTR, required. */
#define RTE_RDMA_QP_ATTR_DEST_QP_NUM (1U << 3) /**< RC, UC: RTR, required. */
#define RTE_RDMA_QP_ATTR_RECV_PSN (1U << 4) /**< RC, UC: RTR, required. */
#define RTE_RDMA_QP_ATTR_MTU (1U << 5) /**< RC, UC: RTR. */
#define RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC (1U << 6) /**< RC: RTR. */
#define RTE_RDMA_QP_ATTR_RNR_DELAY (1U << 7) /**< RC: RTR, RTS. */
#define RTE_RDMA_QP_ATTR_SEND_PSN (1U << 8) /**< From RTR to RTS. */
#define RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC (1U << 9) /**< RC: from RTR to RTS. */
#define RTE_RDMA_QP_ATTR_TIMEOUT (1U << 10) /**< RC: from RTR to RTS. */
#define RTE_RDMA_QP_ATTR_RETRY_COUNT (1U << 11) /**< RC: from RTR to RTS. */
#define RTE_RDMA_QP_ATTR_RNR_RETRY (1U << 12) /**< RC: from RTR to RTS. */
#define RTE_RDMA_QP_ATTR_EARLY_RETRY (1U << 13) /**< RC: RTS. */
#define RTE_RDMA_QP_ATTR_RATE_LIMIT (1U << 14) /**< RTS. */
/** @} */

/** As rte_rdma_qp_attr::rnr_retry: never give up. */
#define RTE_RDMA_RNR_RETRY_FOREVER 7

/** A QP's state and attributes. */
struct rte_rdma_qp_attr {
	uint32_t state; /**< An enum rte_rdma_qp_state. */
	uint32_t mask; /**< RTE_RDMA_QP_ATTR_* bits. Other fields keep their value. */
	struct rte_rdma_path path; /**< The way to the peer. */
	uint32_t access; /**< RTE_RDMA_ACCESS_REMOTE_* bits that the QP allows. Default: all. */
	uint32_t qkey; /**< The key that datagrams must carry. Default 0x01234567, as in the CM. */
	uint32_t dest_qp_num; /**< The peer's QP number. */
	uint32_t recv_psn; /**< The peer's first packet sequence number, 24 bits. */
	uint32_t send_psn; /**< Our first one. Default: unpredictable, new at each reset. */
	uint32_t mtu; /**< Path MTU: 256, 512, 1024, 2048 or 4096. Default: the device's largest. */
	/**
	 * The wait for an acknowledgement; 0 is for ever. Unless it is set, it reads 67109, and the
	 * driver chooses waits that outlast 5 s of the peer's silence and fail within 30 s.
	 */
	uint32_t timeout_us;
	uint32_t rnr_delay_us; /**< What a sender waits when we have no receive. Default 640. */
	/**
	 * Resend after this long without progress, then after twice as long, and so on, without
	 * using up a retry. With the default of 0, the wait follows the round trip on a path that
	 * loses packets, and other paths have no early retries. Needs RTE_RDMA_CAPA_EARLY_RETRY.
	 */
	uint32_t early_retry_us;
	uint8_t max_rd_atomic; /**< Our reads and atomics in flight. Default: the conf's most. */
	uint8_t max_dest_rd_atomic; /**< The peer's. The same default. */
	uint8_t retry_count; /**< Resends with no progress before failing, 0 to 7. Default 7. */
	uint8_t rnr_retry; /**< Resends while the peer has no receive, 0 to 7. Default: for ever. */
	/**
	 * The most kbit/s of requests and read responses, counted as untagged IPv4 frames.
	 * Acknowledgements go free. Default 0: no limit. Needs RTE_RDMA_CAPA_RATE_LIMIT.
	 */
	uint32_t rate_limit_kbps;
};

/** See rte_rdma_qp_modify(). */
int rte_rdma_qp_modify_sized(struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr,
			     size_t size);

/**
 * Move a QP to attr->state and set the attributes in attr->mask. Going to RESET first leaves a
 * flush completion for each unfinished request, as rte_rdma_qp_destroy() does. On a NIC that
 * cannot use a QP twice, such as an E810, it also gives the QP a new number.
 *
 * @return 0; -EINVAL for a transition, mask or value that is not allowed; -ENETUNREACH or
 *   -EADDRNOTAVAIL as rte_rdma_ah_create(); -EBUSY during another control call on this QP;
 *   -ENOTSUP for denying a right that the NIC grants to every QP.
 */
static inline int
rte_rdma_qp_modify(struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	return rte_rdma_qp_modify_sized(qp, attr, sizeof(*attr));
}

/** See rte_rdma_qp_query(). */
int rte_rdma_qp_query_sized(struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr, size_t size);

/** Read the present state, and the attributes as they were set. @return 0 or a common error. */
static inline int
rte_rdma_qp_query(struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr)
{
	return rte_rdma_qp_query_sized(qp, attr, sizeof(*attr));
}

/**
 * What two QPs tell each other to connect without the CM. Its size is fixed, and its numbers are in
 * host byte order.
 */
struct rte_rdma_endpoint {
	struct rte_rdma_addr addr; /**< The device's address. */
	uint32_t qp_num; /**< The QP's number. */
	uint32_t psn; /**< Its first packet sequence number. */
	uint32_t mtu; /**< Largest path MTU that it takes; 0 for no limit. */
	uint8_t max_rd_atomic; /**< Most reads and atomics that it takes; 0 for no limit. */
	/** Written as zero and ignored when read, so that a peer of a later release may use it. */
	uint8_t reserved[35];
};

/**
 * Describe a QP for its peer. The address is the QP's source if it has one, else the first in
 * the GID table; overwrite it to use another.
 *
 * @return 0, or -EADDRNOTAVAIL if the device has no address.
 */
int rte_rdma_qp_endpoint_get(struct rte_rdma_qp *qp, struct rte_rdma_endpoint *endpoint);

/** See rte_rdma_qp_establish(). */
int rte_rdma_qp_establish_sized(struct rte_rdma_qp *qp, const struct rte_rdma_endpoint *peer,
				const struct rte_rdma_qp_attr *attr, size_t size);

/**
 * Take a QP from RESET or INIT to RTS in one call.
 *
 * @param qp The QP.
 * @param peer The other end; the lower MTU and read depth of the two apply. NULL for UD, or when
 *   @p attr says it all.
 * @param attr Attributes to set on the way, by its mask, in place of the defaults and of what
 *   @p peer gives; its state is ignored, and so is a zero path destination. May be NULL.
 * @return As rte_rdma_qp_modify().
 */
static inline int
rte_rdma_qp_establish(struct rte_rdma_qp *qp, const struct rte_rdma_endpoint *peer,
		      const struct rte_rdma_qp_attr *attr)
{
	return rte_rdma_qp_establish_sized(qp, peer, attr, sizeof(*attr));
}

/**
 * Give the send queue up to @p timeout_ms to finish, then move the QP to ERR. On return every
 * request has finished or left a flush completion in its CQ, which grows if it has to. A negative
 * timeout means no limit.
 *
 * @return 0, whether or not anything had to be flushed; or a common error.
 */
int rte_rdma_qp_drain(struct rte_rdma_qp *qp, int timeout_ms);

/**
 * Start to close a QP in any state, and return at once. A connect or accept that is under way ends
 * first. The send queue gets up to @p timeout_ms to finish; the QP then goes to ERR, and its peer
 * is disconnected. Keep polling its CQs. Once the application has taken every completion and every
 * other event of the QP, its type 2 windows are unbound and RTE_RDMA_EVENT_QP_CLOSED comes. The QP
 * can then be destroyed, or reset for another connection, and nothing refers to its user pointer.
 *
 * Unbinding may give a window a new key, so take its next one from rte_rdma_mw_rkey(). Until the
 * event, calling again can only shorten the time. A reset or destruction gives the close up.
 *
 * @param qp The QP.
 * @param timeout_ms 0 to flush at once; negative for no limit.
 * @return 0 or a common error.
 */
int rte_rdma_qp_close(struct rte_rdma_qp *qp, int timeout_ms);

/** The rte_rdma_send_wr::remote_qp_num of a datagram for a group. */
#define RTE_RDMA_MULTICAST_QP_NUM 0xffffffU
/** How many times a device's QPs can be in groups at once. A NIC may allow fewer. */
#define RTE_RDMA_MAX_MEMBERSHIPS 4096U
/** For rte_rdma_qp_join(): leave out what the QP itself sends. Only the software driver can. */
#define RTE_RDMA_JOIN_F_NOT_OWN (1U << 0)

/**
 * Have a UD QP receive the datagrams that are sent to an IP multicast group with its Q_Key, until
 * it leaves or is destroyed. A QP need not join a group to send to it.
 *
 * @return 0; -EEXIST if it is a member; -ENOSPC; -ENOTSUP without RTE_RDMA_CAPA_MULTICAST, or for
 *   a flag that the driver lacks.
 */
int rte_rdma_qp_join(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group, uint32_t flags);

/** Leave a group. @return 0, or -ENOENT if the QP is no member. */
int rte_rdma_qp_leave(struct rte_rdma_qp *qp, const struct rte_rdma_addr *group);

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_QUEUE_H */
