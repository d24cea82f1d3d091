/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_TABLE_H
#define RDMA_TABLE_H

/* The writing side of a device's number tables; rte_rdmadev_pmd_lookup.h reads them. */

#include <rte_rdmadev_pmd_lookup.h>

/* An empty table; or NULL, logged. rdma_object_free() frees it. */
struct rte_rdma_pmd_table *rdma_table_create(struct rte_rdma_dev *dev);

/*
 * Reserve a number, which finds nothing until rdma_table_replace(). Returns 0, -EEXIST if it must
 * be unique and is taken, or -ENOMEM, logged. The memory callback may call it.
 */
int rdma_table_reserve(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
		       bool unique);

/* Move a reservation to another number, which need not be unique. It cannot fail. */
void rdma_table_renumber(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t from,
			 uint32_t to);

/* Show or hide an object: the number's entry that has `from` gets `to`. */
void rdma_table_replace(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
			const void *from, void *to);

/* Free the number's entry that has `object`, which is NULL for a reservation. */
void rdma_table_remove(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
		       const void *object);

#endif /* RDMA_TABLE_H */
