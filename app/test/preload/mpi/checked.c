/* SPDX-License-Identifier: BSD-3-Clause */

/* An MPI program that checks every byte it gets. Each rank says how much it posted on dpdk0. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#include "meter.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define NB_RANKS 4
#define MAX_WORDS (1 << 18)
#define NB_INCREMENTS 5

/* From one word to 1 MiB: inline, eager and rendezvous. */
static const int lengths[] = {1, 13, 1025, 20000, MAX_WORDS};
static uint32_t out[NB_RANKS * MAX_WORDS], in[NB_RANKS * MAX_WORDS];
static int rank, next, previous;

static void
fail(int line, const char *condition)
{
	fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, condition);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* No two messages of a run are alike, so what an earlier one left does not pass. */
static uint32_t
word(int round, int from, int to, int index)
{
	return ((uint32_t)index * 2654435761U) ^ (uint32_t)(round << 16 | from << 8 | to);
}

static void
fill(uint32_t *words, int length, int round, int from, int to)
{
	for (int i = 0; i < length; i++)
		words[i] = word(round, from, to, i);
}

static void
expect(const uint32_t *words, int length, int round, int from, int to)
{
	for (int i = 0; i < length; i++)
		CHECK(words[i] == word(round, from, to, i));
}

static void
point_to_point(int length, int round)
{
	MPI_Status status;
	int count;

	fill(out, length, round, rank, next);
	MPI_Sendrecv(out, length, MPI_UINT32_T, next, round, in, MAX_WORDS, MPI_UINT32_T,
		     MPI_ANY_SOURCE, round, MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_UINT32_T, &count);
	CHECK(status.MPI_SOURCE == previous && count == length);
	expect(in, length, round, previous, rank);
}

static void
collectives(int length, int round)
{
	const int root = round % NB_RANKS;

	if (rank == root)
		fill(in, length, round, root, NB_RANKS);
	MPI_Bcast(in, length, MPI_UINT32_T, root, MPI_COMM_WORLD);
	expect(in, length, round, root, NB_RANKS);

	for (int peer = 0; peer < NB_RANKS; peer++)
		fill(out + (size_t)peer * length, length, round, rank, peer);
	MPI_Alltoall(out, length, MPI_UINT32_T, in, length, MPI_UINT32_T, MPI_COMM_WORLD);
	for (int peer = 0; peer < NB_RANKS; peer++)
		expect(in + (size_t)peer * length, length, round, peer, rank);

	MPI_Allreduce(out, in, length, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < length; i++) {
		uint32_t sum = 0;

		for (int peer = 0; peer < NB_RANKS; peer++)
			sum += word(round, peer, 0, i);
		CHECK(in[i] == sum);
	}
}

static void
put_and_get(MPI_Win window, const uint32_t *exposed, int length, int round)
{
	fill(out, length, round, rank, next);
	MPI_Win_fence(0, window);
	MPI_Put(out, length, MPI_UINT32_T, next, 0, length, MPI_UINT32_T, window);
	MPI_Win_fence(0, window);
	expect(exposed, length, round, previous, rank);
	MPI_Get(in, length, MPI_UINT32_T, previous, 0, length, MPI_UINT32_T, window);
	MPI_Win_fence(0, window);
	expect(in, length, round, (previous + NB_RANKS - 1) % NB_RANKS, previous);
}

/* All ranks draw tickets from rank 0, and each ticket goes out once. */
static void
atomics(void)
{
	static uint64_t counter;
	const uint64_t one = 1;
	uint64_t ticket, drawn = 0, all;
	MPI_Win window;

	MPI_Win_create(&counter, sizeof(counter), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	for (int i = 0; i < NB_INCREMENTS; i++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		CHECK(ticket < (uint64_t)NB_RANKS * NB_INCREMENTS);
		drawn |= one << ticket;
	}
	MPI_Win_unlock(0, window);
	MPI_Allreduce(&drawn, &all, 1, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
	CHECK(all == (one << NB_RANKS * NB_INCREMENTS) - 1);
	MPI_Win_free(&window);
}

int
main(int argc, char **argv)
{
	const int nb_lengths = sizeof(lengths) / sizeof(lengths[0]);
	static uint32_t exposed[MAX_WORDS];
	uint64_t posted[3];
	MPI_Win window;
	int size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	CHECK(size == NB_RANKS);
	next = (rank + 1) % size;
	previous = (rank + size - 1) % size;

	for (int i = 0; i < nb_lengths; i++)
		point_to_point(lengths[i], i);
	MPI_Barrier(MPI_COMM_WORLD);
	posted[0] = meter_take();

	for (int i = 0; i < nb_lengths; i++)
		collectives(lengths[i], nb_lengths + i);
	MPI_Barrier(MPI_COMM_WORLD);
	posted[1] = meter_take();

	MPI_Win_create(exposed, sizeof(exposed), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int i = 0; i < nb_lengths; i++)
		put_and_get(window, exposed, lengths[i], 2 * nb_lengths + i);
	MPI_Win_free(&window);
	atomics();
	posted[2] = meter_take();

	printf("rank %d passed, and posted %zu %zu %zu\n", rank, posted[0], posted[1], posted[2]);
	return MPI_Finalize();
}
