/* SPDX-License-Identifier: BSD-3-Clause */

/* Writing a device's tables of QP numbers and keys. */

#include <rte_debug.h>
#include <rte_memory.h>

#include <rte_rdmadev_pmd_number.h>

#include "core/device.h"
#include "core/table.h"

#define INITIAL_SLOTS 64U

static const struct rdma_kind table_kind = {.name = "number table", .on_libc_heap = true};

static struct rte_rdma_pmd_table *
table_alloc(struct rte_rdma_dev *dev, uint32_t nb_slots)
{
	struct rte_rdma_pmd_table *table = rdma_object_alloc(
		dev, &table_kind, sizeof(*table) + nb_slots * sizeof(table->slots[0]),
		SOCKET_ID_ANY);

	if (table != NULL) {
		table->mask = nb_slots - 1;
		table->shift = 32 - rte_log2_u32(nb_slots);
	}
	return table;
}

struct rte_rdma_pmd_table *
rdma_table_create(struct rte_rdma_dev *dev)
{
	return table_alloc(dev, INITIAL_SLOTS);
}

static void
slot_count_passing(struct rte_rdma_pmd_slot *slot, int change)
{
	__atomic_store_n(&slot->nb_passed, slot->nb_passed + change, __ATOMIC_RELAXED);
}

static struct rte_rdma_pmd_slot *
table_insert(struct rte_rdma_pmd_table *table, uint32_t number)
{
	uint32_t index = rte_rdma_pmd_table_home(table, number);

	for (; table->slots[index].tag != 0; index = (index + 1) & table->mask)
		slot_count_passing(&table->slots[index], 1);
	__atomic_store_n(&table->slots[index].tag, number + 1, __ATOMIC_RELAXED);
	table->nb_used++;
	return &table->slots[index];
}

static bool
table_has(const struct rte_rdma_pmd_table *table, uint32_t number)
{
	uint32_t index = rte_rdma_pmd_table_home(table, number);

	for (uint32_t i = 0; i <= table->mask; i++, index = (index + 1) & table->mask) {
		if (table->slots[index].tag == number + 1)
			return true;
		if (table->slots[index].nb_passed == 0)
			break;
	}
	return false;
}

/* The entry must exist. */
static uint32_t
table_index_of(const struct rte_rdma_pmd_table *table, uint32_t number, const void *object)
{
	uint32_t index = rte_rdma_pmd_table_home(table, number);

	while (table->slots[index].tag != number + 1 || table->slots[index].object != object) {
		RTE_ASSERT(table->slots[index].nb_passed != 0);
		index = (index + 1) & table->mask;
	}
	return index;
}

static int
table_grow(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t nb_slots)
{
	struct rte_rdma_pmd_table *table = table_alloc(dev, nb_slots);
	struct rte_rdma_pmd_table *old;

	if (table == NULL)
		return -ENOMEM;
	rdma_dev_lock(dev);
	old = *root;
	if (old->mask >= table->mask) {
		/* Another thread was quicker. */
		rdma_dev_unlock(dev);
		rdma_object_free(table);
		return 0;
	}
	for (uint32_t i = 0; i <= old->mask; i++)
		if (old->slots[i].tag != 0)
			table_insert(table, old->slots[i].tag - 1)->object = old->slots[i].object;
	__atomic_store_n(root, table, __ATOMIC_RELEASE);
	rdma_dev_unlock(dev);
	rdma_object_retire_later(old);
	return 0;
}

int
rdma_table_reserve(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
		   bool unique)
{
	for (;;) {
		bool taken, has_room;
		uint32_t nb_slots;

		rdma_dev_lock(dev);
		nb_slots = (*root)->mask + 1;
		taken = unique && table_has(*root, number);
		has_room = (*root)->nb_used < nb_slots / 2;
		if (!taken && has_room)
			table_insert(*root, number);
		rdma_dev_unlock(dev);
		if (taken)
			return -EEXIST;
		if (has_room)
			return 0;
		if (table_grow(dev, root, nb_slots * 2) != 0)
			return -ENOMEM;
	}
}

void
rdma_table_replace(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
		   const void *from, void *to)
{
	rdma_dev_lock(dev);
	__atomic_store_n(&(*root)->slots[table_index_of(*root, number, from)].object, to,
			 __ATOMIC_RELEASE);
	rdma_dev_unlock(dev);
}

static void
table_remove(struct rte_rdma_pmd_table *table, uint32_t number, const void *object)
{
	uint32_t index = table_index_of(table, number, object);

	__atomic_store_n(&table->slots[index].object, NULL, __ATOMIC_RELAXED);
	__atomic_store_n(&table->slots[index].tag, 0, __ATOMIC_RELAXED);
	for (uint32_t i = rte_rdma_pmd_table_home(table, number); i != index;
	     i = (i + 1) & table->mask)
		slot_count_passing(&table->slots[i], -1);
	table->nb_used--;
}

void
rdma_table_renumber(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t from,
		    uint32_t to)
{
	rdma_dev_lock(dev);
	table_remove(*root, from, NULL);
	table_insert(*root, to);
	rdma_dev_unlock(dev);
}

void
rte_rdma_pmd_qp_renumbered(struct rte_rdma_qp *qp, uint32_t former_qp_num)
{
	struct rte_rdma_dev *dev = qp->worker->dev;

	rdma_dev_lock(dev);
	table_remove(dev->qps, former_qp_num, qp);
	__atomic_store_n(&table_insert(dev->qps, qp->qp_num)->object, qp, __ATOMIC_RELEASE);
	rdma_dev_unlock(dev);
}

void
rdma_table_remove(struct rte_rdma_dev *dev, struct rte_rdma_pmd_table **root, uint32_t number,
		  const void *object)
{
	rdma_dev_lock(dev);
	table_remove(*root, number, object);
	rdma_dev_unlock(dev);
}
