/* SPDX-License-Identifier: BSD-3-Clause */

/* Every test, by name. */

#include <string.h>

#include <rte_common.h>
#include <rte_rdmadev.h>

#include "base/parse.h"
#include "run/frames.h"
#include "tests/roles.h"
#include "tests/table.h"

#define RC RTE_RDMA_CAPA_RC
#define ATOMIC (RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_ATOMIC)
#define CM (RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_CM)
#define RAW RTE_RDMA_CAPA_RAW

/* A client names a test to a listener by its position, so rows are only ever appended. */
const struct test all_tests[] = {
	{"write-bw", TEST_BANDWIDTH, RTE_RDMA_OP_WRITE, false, RC, &streamer, &sink},
	{"read-bw", TEST_BANDWIDTH, RTE_RDMA_OP_READ, false, RC, &streamer, &sink},
	{"send-bw", TEST_BANDWIDTH, RTE_RDMA_OP_SEND, false, RC, &streamer, &sink},
	{"atomic-bw", TEST_BANDWIDTH, RTE_RDMA_OP_FETCH_ADD, false, ATOMIC, &streamer, &sink},
	{"write-lat", TEST_LATENCY, RTE_RDMA_OP_WRITE, true, RC, &pinger, &echoer},
	{"read-lat", TEST_LATENCY, RTE_RDMA_OP_READ, false, RC, &pinger, &sink},
	{"send-lat", TEST_LATENCY, RTE_RDMA_OP_SEND, true, RC, &pinger, &echoer},
	{"atomic-lat", TEST_LATENCY, RTE_RDMA_OP_FETCH_ADD, false, ATOMIC, &pinger, &sink},
	{"conn-rate", TEST_CONNECTIONS, RTE_RDMA_OP_SEND, true, CM, &connector, &acceptor},
	{"raw-fwd", TEST_FRAMES, RTE_RDMA_OP_SEND, true, RAW, &frame_sender, &frame_returner},
};
const unsigned int nb_all_tests = RTE_DIM(all_tests);

const struct test *
test_find(const char *name)
{
	for (unsigned int i = 0; i < nb_all_tests; i++)
		if (is_spelling_of(name, strlen(name), all_tests[i].name))
			return &all_tests[i];
	return NULL;
}
