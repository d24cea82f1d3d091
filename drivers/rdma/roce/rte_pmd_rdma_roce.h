/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_PMD_RDMA_ROCE_H
#define RTE_PMD_RDMA_ROCE_H

/**
 * @file
 * What only the software RoCEv2 driver has: sharing a port with the application, and diagnostics.
 * On another driver's device these calls return -ENOTSUP.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct rte_rdma_worker;

/**
 * Lend a worker a transmit queue of the port, on a device with `shared=1`. The application may go
 * on using that queue, but only on a thread that holds the worker. Workers with no queue send
 * through one that has.
 *
 * @param worker The worker.
 * @param queue_id A queue that is set up, of a port that is started. It will carry mbufs of the
 *   device's pool, so it must not have RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE.
 * @return 0; -ENOTSUP without `shared=1`; -EINVAL for no such queue; -EBUSY if the worker has one,
 *   or another worker has this one; -ENOBUFS if the lent rings could keep the whole of the
 *   device's pool (see `mbufs=`); or a common error.
 */
int rte_pmd_rdma_roce_queue_lend(struct rte_rdma_worker *worker, uint16_t queue_id);

/**
 * Take that queue back, as before the port is stopped. Destroying the worker does so too.
 *
 * @return 0, -ENOENT if it has none, or a common error.
 */
int rte_pmd_rdma_roce_queue_take_back(struct rte_rdma_worker *worker);

/**
 * Give the engine a burst that the application has received, on a device with `shared=1`. It takes
 * and frees the RoCEv2 frames for the device's addresses, whichever worker they are for, and keeps
 * none of these mbufs. It reads ARP and ICMP, and leaves them. What it has to send goes out in the
 * next rte_rdma_worker_poll(). Holder only.
 *
 * @param worker Any worker of the device.
 * @param[in,out] frames The burst. The frames that are left move to its start, in their order.
 * @param nb_frames Its length.
 * @return How many are left. If the call is refused, that is all, and rte_errno says why.
 */
uint16_t rte_pmd_rdma_roce_input(struct rte_rdma_worker *worker, struct rte_mbuf **frames,
				 uint16_t nb_frames);

/**
 * Drop a share of the RoCE frames that the device would send, counted as `drop_injected`.
 *
 * @param dev_id The device.
 * @param fraction 0 (none) to 1 (all).
 * @param seed The same seed drops the same positions in each worker's stream of frames.
 * @return 0, -ENODEV, -ENOTSUP or -EINVAL.
 */
int rte_pmd_rdma_roce_loss_set(int16_t dev_id, double fraction, uint64_t seed);

/**
 * Write every frame that the device sends or receives as pcapng. The workers write a file
 * themselves, so nothing is missed and they slow down. They never wait for the reader of a pipe:
 * while it is 32 MiB behind it misses frames, and the end of the capture logs how many.
 *
 * @param dev_id The device.
 * @param path A file to create or replace, a FIFO, or "-" for standard output.
 * @return 0, -ENODEV, -ENOTSUP, -EINVAL, -EBUSY if a capture runs, -ENXIO for a FIFO that has no
 *   reader, or the errno of creating the file.
 */
int rte_pmd_rdma_roce_capture_start(int16_t dev_id, const char *path);

/**
 * End the capture. Closing the device does so too.
 *
 * @return 0, -ENODEV, -ENOTSUP, -ENOENT if none runs, or the errno of the first failed write, which
 *   is -EPIPE if the reader has left. -ETIMEDOUT if a thread is stuck inside a poll; the capture
 *   then goes on. -EAGAIN if a pipe's reader has not taken the rest within a second: no frames are
 *   added, and it can go on reading until this call succeeds, a capture starts or the device
 * closes.
 */
int rte_pmd_rdma_roce_capture_stop(int16_t dev_id);

/**
 * Decode one Ethernet frame as the driver would, and check its ICRC. It needs no EAL.
 *
 * @param frame The frame, from its Ethernet header on.
 * @param length Its bytes.
 * @param[out] text One line that describes the frame, or what is wrong with it.
 * @param size Room in @p text; 256 is enough.
 * @return 0 for a good RoCEv2 frame, -ENOMSG for other traffic, -EPROTO for a malformed one, or
 *   -EBADMSG for a wrong ICRC.
 */
int rte_pmd_rdma_roce_frame_describe(const void *frame, size_t length, char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif /* RTE_PMD_RDMA_ROCE_H */
