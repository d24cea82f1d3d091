/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMA_IO_H
#define RTE_RDMA_IO_H

/**
 * @file
 * The data path: posting requests and polling completions. Every call here but those that give
 * names is for the worker's holder only.
 *
 * A request and its list of pieces are copied when posted. Its buffers belong to the device
 * until its completion, or a later one of the same queue, has been polled. Requests of one
 * queue complete in order. An unsignalled request has a completion only if it fails or is
 * flushed.
 */

#include <stdint.h>

#include <rte_rdmadev_core.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct rte_rdma_ah;
struct rte_rdma_bind;

/** Operations. */
enum rte_rdma_opcode {
	RTE_RDMA_OP_SEND = 0, /**< Into the peer's next receive. */
	RTE_RDMA_OP_WRITE = 1, /**< Into the peer's memory; the last byte becomes visible last. */
	RTE_RDMA_OP_READ = 2, /**< From the peer's memory. */
	RTE_RDMA_OP_FETCH_ADD = 3, /**< On an aligned 64-bit word; fetches the old value. */
	RTE_RDMA_OP_COMPARE_SWAP = 4, /**< Likewise. */
	/**
	 * Bind a memory window; RC and UC. Later requests of the queue start after it, so a send
	 * can carry the new key. Once it has completed, nothing is touched through the last
	 * binding. If it is flushed, it may or may not have taken effect.
	 */
	RTE_RDMA_OP_BIND = 5,
	/** Unbind the type 2 window whose key is rkey, if it is bound. Otherwise as a bind. */
	RTE_RDMA_OP_INVALIDATE = 6,
	RTE_RDMA_OP_RECV = 128, /**< In completions: a send arrived. */
	/**
	 * In completions: a write with immediate data arrived. It leaves the buffer untouched; but
	 * see RTE_RDMA_QP_F_BLOCKS.
	 */
	RTE_RDMA_OP_RECV_WRITE = 129,
	/**
	 * In completions, with RTE_RDMA_QP_F_BLOCKS: the immediate data of a write that was
	 * dropped. It belongs to no receive, and is left out unless the CQ also has room for every
	 * posted block.
	 */
	RTE_RDMA_OP_RECV_LOST = 130,
};

/** @return The name of an enum rte_rdma_opcode. */
const char *rte_rdma_opcode_name(uint32_t opcode);

/** @name Request flags
 * Receives take RTE_RDMA_WR_F_MBUF only.
 * @{ */
#define RTE_RDMA_WR_F_SIGNAL (1U << 0) /**< Give a completion on success too. */
#define RTE_RDMA_WR_F_IMM (1U << 1) /**< Send or write: carry imm, and use up a receive. */
#define RTE_RDMA_WR_F_INLINE (1U << 2) /**< Send or write: copy the data, from any memory, now. */
#define RTE_RDMA_WR_F_FENCE (1U << 3) /**< Wait for earlier reads and atomics. */
#define RTE_RDMA_WR_F_SOLICITED (1U << 4) /**< Wake a peer that waits for solicited ones only. */
/**
 * The buffer is an mbuf chain, which the device now owns. A send or write carries its packet
 * data and frees it on completion, successful or not. A read, atomic or receive fills each
 * segment from its data offset to its end, frees the segments not needed, and always returns
 * the chain in a completion. Not with RTE_RDMA_WR_F_INLINE.
 */
#define RTE_RDMA_WR_F_MBUF (1U << 5)
/**
 * Send on RC: the peer invalidates its type 2 window with the key rkey before its receive
 * completes. A key that is not bound to that QP is a remote access error. Not with
 * RTE_RDMA_WR_F_IMM.
 */
#define RTE_RDMA_WR_F_INVALIDATE (1U << 6)
/** @} */

/** One piece of a gather or scatter list. */
struct rte_rdma_sge {
	void *addr; /**< First byte. */
	uint32_t length; /**< Bytes; may be 0. */
	uint32_t lkey; /**< A region's local key, or 0 for DPDK memory. */
};

/**
 * A request for the send queue. Its size is fixed. A field that its opcode and flags do not use is
 * given a meaning only with a new opcode or flag.
 */
struct rte_rdma_send_wr {
	uint64_t user; /**< Comes back in the completion. */
	union {
		void *addr; /**< The one local buffer, when nb_sges is 0. */
		const struct rte_rdma_sge *sges; /**< The pieces, when nb_sges is not 0. */
		struct rte_mbuf *mbuf; /**< The chain, with RTE_RDMA_WR_F_MBUF. */
		const struct rte_rdma_bind *bind; /**< For a bind; copied. */
	};
	uint32_t length; /**< Bytes at addr, or to read into mbuf; 8 for an atomic. */
	uint32_t lkey; /**< A region's local key for addr, or 0 for DPDK memory. */
	uint8_t opcode; /**< An enum rte_rdma_opcode. */
	uint8_t nb_sges; /**< Number of pieces, or 0. */
	uint16_t flags; /**< RTE_RDMA_WR_F_* bits. */
	uint32_t imm; /**< Immediate data, in host byte order. */
	union {
		uint64_t remote_addr; /**< Write, read, atomics: the address at the peer. */
		struct rte_rdma_ah *ah; /**< UD: the destination. */
	};
	union {
		uint32_t rkey; /**< Write, read, atomics: the peer's key. Or one to invalidate. */
		uint32_t remote_qkey; /**< UD: its Q_Key; with the top bit set, this QP's own. */
	};
	uint32_t remote_qp_num; /**< UD: its QP number. Otherwise zero. */
	uint64_t operand; /**< Atomics: the value to add, or to swap in. */
	uint64_t compare; /**< Compare-swap: the value expected. */
};

/** A request for a receive queue. Its size is fixed. */
struct rte_rdma_recv_wr {
	uint64_t user; /**< Comes back in the completion. */
	union {
		void *addr; /**< The one buffer, when nb_sges is 0. */
		const struct rte_rdma_sge *sges; /**< The pieces, when nb_sges is not 0. */
		struct rte_mbuf *mbuf; /**< The chain, with RTE_RDMA_WR_F_MBUF. */
	};
	uint32_t length; /**< Bytes at addr. On UD the first RTE_RDMA_GRH_SIZE take the header. */
	uint32_t lkey; /**< A region's local key for addr, or 0 for DPDK memory. */
	uint8_t reserved0; /**< Zero. */
	uint8_t nb_sges; /**< Number of pieces, or 0. */
	uint16_t flags; /**< RTE_RDMA_WR_F_MBUF or 0. */
	uint32_t reserved1; /**< Zero. */
};

/** How a request ended. Any failure moves the QP to the error state. */
enum rte_rdma_status {
	RTE_RDMA_SUCCESS = 0, /**< Done. */
	RTE_RDMA_FLUSHED = 1, /**< The QP went to the error state first. */
	RTE_RDMA_LOCAL_LENGTH_ERROR = 2, /**< The message is longer than the receive. */
	RTE_RDMA_LOCAL_PROTECTION_ERROR = 3, /**< The local key does not allow it. */
	RTE_RDMA_REMOTE_ACCESS_ERROR = 4, /**< The remote key, range or rights do not allow it. */
	RTE_RDMA_REMOTE_INVALID_REQUEST = 5, /**< The responder found the request malformed. */
	RTE_RDMA_REMOTE_OPERATION_ERROR = 6, /**< The responder could not carry it out. */
	RTE_RDMA_RETRY_EXCEEDED = 7, /**< The peer did not answer. */
	RTE_RDMA_RNR_RETRY_EXCEEDED = 8, /**< The peer had no receive posted. */
	RTE_RDMA_BAD_RESPONSE = 9, /**< The answer does not fit the request. */
	RTE_RDMA_MTU_MISMATCH = 10, /**< The peer cuts messages by another path MTU. */
	RTE_RDMA_WINDOW_ERROR = 11, /**< The window's state or key does not allow it. */
	RTE_RDMA_DEVICE_ERROR = 12, /**< The device failed, was removed, or gave no cause. */
};

/** @return A few words that describe an enum rte_rdma_status. */
const char *rte_rdma_status_name(uint32_t status);

/** @name Completion flags
 * @{ */
#define RTE_RDMA_COMPLETION_F_IMM (1U << 0) /**< imm is valid. */
#define RTE_RDMA_COMPLETION_F_GRH (1U << 1) /**< The buffer starts with the network header. */
#define RTE_RDMA_COMPLETION_F_SOLICITED (1U << 2) /**< The sender marked it solicited. */
#define RTE_RDMA_COMPLETION_F_TIMESTAMP (1U << 3) /**< timestamp_ns is valid. */
#define RTE_RDMA_COMPLETION_F_INVALIDATED (1U << 4) /**< invalidated_rkey is valid. */
/**
 * UC receive: something that was sent since the last such completion may be missing, whatever the
 * cause. Without it, all of that has arrived. A device without RTE_RDMA_CAPA_QP_STATS cannot
 * tell, and always sets it.
 */
#define RTE_RDMA_COMPLETION_F_GAP (1U << 5)
/** With RTE_RDMA_QP_F_BLOCKS: the receive is still the device's, and will complete again. */
#define RTE_RDMA_COMPLETION_F_MORE (1U << 6)
/** @} */

/** The end of a request. Its size is fixed. */
struct rte_rdma_completion {
	uint64_t user; /**< From the request; 0 for a receive from a pool. */
	void *qp_user; /**< The QP's user pointer. */
	/** The chain read or received into, now the application's, even on failure; else NULL. */
	struct rte_mbuf *mbuf;
	uint32_t qp_num; /**< The QP's number; 0 for a buffer flushed from an SRQ. */
	uint32_t length; /**< Bytes transferred, the GRH included; 0 on failure. */
	uint8_t opcode; /**< An enum rte_rdma_opcode. */
	uint8_t status; /**< An enum rte_rdma_status. */
	uint16_t flags; /**< RTE_RDMA_COMPLETION_F_* bits. */
	union {
		uint32_t imm; /**< Immediate data, in host byte order. */
		uint32_t invalidated_rkey; /**< The window that the send has unbound. */
	};
	uint32_t source_qp_num; /**< UD receive: the sender's QP number. */
	/**
	 * UC receive: not zero exactly with RTE_RDMA_COMPLETION_F_GAP. The packets known to be lost
	 * since the last such completion, or 1 if there are none or their number is unknown.
	 */
	uint32_t lost_packets;
	uint64_t timestamp_ns; /**< When the last packet was taken in; see rte_rdma_clock_get(). */
	union {
		/**
		 * RTE_RDMA_OP_RECV_WRITE on UC, with RTE_RDMA_CAPA_UC_BLOCKS: where the length
		 * bytes have landed, as the sender addresses them.
		 */
		uint64_t remote_addr;
		uint64_t reserved; /**< Otherwise zero. */
	};
};

/**
 * Post a burst of requests to a QP in state RTS or ERR.
 *
 * @return How many were taken. If that is not all, rte_errno says why the next one was not:
 *   - ENOSPC: the queue is full.
 *   - EINVAL: a bad opcode, flag, field or number of pieces, or the QP's state.
 *   - EMSGSIZE: too long for the device, the inline limit, a datagram or the mbuf chain.
 *   - EFAULT: a buffer with no key is not DPDK memory, or needs RTE_RDMA_CAPA_KEYLESS_READ.
 *   - ENOTSUP: the device or this type of QP lacks the operation.
 *   - EPERM: the caller is a forked child, or was found not to hold the worker.
 */
static inline uint16_t
rte_rdma_post_send(struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	return ((const struct rte_rdma_qp_fp *)(void *)qp)->post_send(qp, wrs, nb_wrs);
}

/**
 * Post a burst of receives to a QP that is not in state RESET and has no SRQ or pool.
 *
 * @return As rte_rdma_post_send().
 */
static inline uint16_t
rte_rdma_post_recv(struct rte_rdma_qp *qp, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	return ((const struct rte_rdma_qp_fp *)(void *)qp)->post_recv(qp, wrs, nb_wrs);
}

/**
 * Add receives to an SRQ that has no pool. They are not used before rte_rdma_srq_submit().
 *
 * @return As rte_rdma_post_send().
 */
static inline uint16_t
rte_rdma_srq_queue(struct rte_rdma_srq *srq, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	return ((const struct rte_rdma_srq_fp *)(void *)srq)->queue(srq, wrs, nb_wrs);
}

/** Hand the queued receives to the device, with one doorbell. */
static inline void
rte_rdma_srq_submit(struct rte_rdma_srq *srq)
{
	((const struct rte_rdma_srq_fp *)(void *)srq)->submit(srq);
}

/** Take up to @p room completions. @return How many were written. */
static inline uint16_t
rte_rdma_cq_poll(struct rte_rdma_cq *cq, struct rte_rdma_completion *completions, uint16_t room)
{
	return ((const struct rte_rdma_cq_fp *)(void *)cq)->poll(cq, completions, room);
}

#ifdef __cplusplus
}
#endif

#endif /* RTE_RDMA_IO_H */
