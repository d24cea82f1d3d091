/* SPDX-License-Identifier: BSD-3-Clause */

/* Claims the blocks that a station's QP numbers and communication IDs come from. */

#include <stdlib.h>

#include <rte_rdmadev_pmd.h>

#include "link/shm/shm.h"

#define BLOCK_SIZE (1U << ROCE_BLOCK_QP_BITS)
/* The lowest are left to programs that choose their numbers, and the last has the multicast QP. */
#define FIRST_PICKED 64U
#define NB_PICKED (ROCE_NB_BLOCKS - 1 - FIRST_PICKED)

struct roce_block {
	struct roce_door door;
	struct roce_shm *shm;
	uint16_t number;
	uint16_t next_qp; /* Within it. */
	STAILQ_ENTRY(roce_block) link;
};

static void
take_letter(struct roce_door *door, struct roce_letter *letter)
{
	roce_inlets_take_letter(container_of(door, struct roce_block, door)->shm, letter);
}

static int
claim(struct roce_shm *shm, uint16_t number)
{
	struct roce_block *block = malloc(sizeof(*block));
	int ret;

	if (block == NULL)
		return -ENOMEM;
	*block = (struct roce_block){.shm = shm, .number = number};
	ret = roce_door_open(&block->door, roce_shm_errands(shm), roce_block_door(number),
			     take_letter);
	if (ret != 0) {
		free(block);
		return ret;
	}
	if (!shm->member->has_network)
		roce_door_mark(&block->door, roce_block_door(number));
	STAILQ_INSERT_TAIL(&shm->blocks.all, block, link);
	roce_member_set_block(shm->member, number, shm->base.station);
	return 0;
}

/* At random, so that packets for a process that has just died seldom find its successor. */
static int
claim_any(struct roce_shm *shm)
{
	uint32_t start;
	int ret = -EADDRINUSE;

	rte_rdma_pmd_random(&start, sizeof(start));
	for (uint32_t i = 0; i < NB_PICKED && ret == -EADDRINUSE; i++)
		ret = claim(shm, (uint16_t)(FIRST_PICKED + (start % NB_PICKED + i) % NB_PICKED));
	shm->blocks.count += ret == 0;
	return ret == -EADDRINUSE ? -ENOSPC : ret;
}

int
roce_blocks_open(struct roce_shm *shm)
{
	struct roce_station *station = shm->base.station;
	int ret;

	pthread_mutex_lock(&shm->member->porter.lock);
	ret = claim_any(shm);
	if (ret == 0) {
		shm->blocks.current = STAILQ_FIRST(&shm->blocks.all);
		station->block = shm->blocks.current->number;
		shm->member->stations[station->index] = station;
	}
	pthread_mutex_unlock(&shm->member->porter.lock);
	return ret;
}

void
roce_blocks_close(struct roce_shm *shm)
{
	pthread_mutex_lock(&shm->member->porter.lock);
	shm->member->stations[shm->base.station->index] = NULL;
	while (!STAILQ_EMPTY(&shm->blocks.all)) {
		struct roce_block *block = STAILQ_FIRST(&shm->blocks.all);

		STAILQ_REMOVE_HEAD(&shm->blocks.all, link);
		roce_member_set_block(shm->member, block->number, NULL);
		roce_door_close(&block->door);
		free(block);
	}
	pthread_mutex_unlock(&shm->member->porter.lock);
}

/* Numbers go round, so that none comes back soon; half are kept free, so that one is near. */
int
roce_blocks_propose(struct roce_shm *shm, uint32_t nb_in_use, uint32_t *qp_num)
{
	struct roce_blocks *blocks = &shm->blocks;
	struct roce_block *block;
	int ret = 0;

	pthread_mutex_lock(&shm->member->porter.lock);
	if (nb_in_use >= blocks->count * BLOCK_SIZE / 2)
		ret = claim_any(shm);
	block = blocks->current;
	*qp_num = block->number * BLOCK_SIZE + block->next_qp;
	block->next_qp = (block->next_qp + 1) % BLOCK_SIZE;
	if (block->next_qp == 0)
		blocks->current = STAILQ_NEXT(block, link) != NULL ? STAILQ_NEXT(block, link) :
								     STAILQ_FIRST(&blocks->all);
	pthread_mutex_unlock(&shm->member->porter.lock);
	return ret;
}

int
roce_blocks_cover(struct roce_shm *shm, uint32_t qp_num)
{
	const uint16_t number = roce_block_of_qp(qp_num);
	int ret = 0;

	pthread_mutex_lock(&shm->member->porter.lock);
	if (shm->member->block_owners[number] == 0)
		ret = claim(shm, number);
	pthread_mutex_unlock(&shm->member->porter.lock);
	return ret;
}
