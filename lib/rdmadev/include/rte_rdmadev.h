/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_H
#define RTE_RDMADEV_H

/**
 * @file
 * The RDMA device class. Applications include this header alone.
 *
 * EAL probes a **device** (rte_rdma_dev.h). A **worker** (rte_rdma_worker.h) is one thread's
 * share of it, and owns completion queues, queue pairs and shared receive queues
 * (rte_rdma_queue.h). DPDK memory needs no registration; a **memory region** (rte_rdma_mem.h)
 * exposes a range to peers. Ethernet frames (rte_rdma_raw.h) can share the device. Counters and
 * explanations are in rte_rdma_diag.h. The usual order of calls is:
 *
 * 1. rte_rdma_worker_create(), rte_rdma_cq_create() and rte_rdma_qp_create().
 * 2. rte_rdma_connect() or rte_rdma_accept() (rte_rdma_cm.h), or rte_rdma_qp_establish().
 * 3. rte_rdma_worker_acquire() on the thread that will run the data path.
 * 4. In a loop: rte_rdma_post_send() (rte_rdma_io.h), rte_rdma_worker_poll(), rte_rdma_cq_poll().
 * 5. rte_rdma_close(), which destroys whatever is left.
 *
 * **Threads.** A call marked "Holder only" is for the thread that holds the object's worker.
 * Any thread may make any other call, the holder included. Nobody may use an object while or
 * after it is destroyed.
 *
 * **Errors.** Control calls return 0 or a negative errno; those that return a pointer give NULL
 * and set rte_errno. The cause is logged under `lib.rdmadev` or `pmd.rdma.<driver>`. A failed
 * call changes nothing, unless it says otherwise. A getter that has no way to fail, such as
 * rte_rdma_qp_num(), needs a valid handle. These errors are common to all control calls:
 *
 * | Error | Meaning |
 * |---|---|
 * | EINVAL | A bad argument, an unknown flag, or an object in the wrong state. |
 * | ENODEV | No such device. |
 * | ENOTSUP | The device lacks the capability. |
 * | ENOSPC | The device's limit for this kind of object is reached. |
 * | EDQUOT | The limit of its context (rte_rdma_context.h) is reached. |
 * | EPERM | It mixes contexts; or the caller is not the holder, or is not the primary process. |
 * | ENOMEM | Out of memory. |
 * | EBUSY | The object is in use. |
 * | EAGAIN | The worker's control ring is full. |
 * | ETIMEDOUT | Another thread holds the worker and did not poll it in time. |
 * | E2BIG | A struct from a newer header sets a field that this library does not know. |
 *
 * **Structs.** Zero means the default, so use designated initialisers. Functions whose names
 * end in `_sized` carry the struct size that the caller compiled; call their inline wrappers.
 */

#include <rte_rdma_cm.h>
#include <rte_rdma_context.h>
#include <rte_rdma_dev.h>
#include <rte_rdma_diag.h>
#include <rte_rdma_io.h>
#include <rte_rdma_mem.h>
#include <rte_rdma_queue.h>
#include <rte_rdma_raw.h>
#include <rte_rdma_worker.h>

#endif /* RTE_RDMADEV_H */
