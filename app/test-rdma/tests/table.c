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

static const struct roles frame_roles = {{&frame_sender, &frame_returner}};

/* A client names a test to a listener by its position, so rows are only ever appended. */
const struct test all_tests[] = {
	{"write-bw", TEST_BANDWIDTH, RTE_RDMA_OP_WRITE, false, RC, &stream_roles,
	 &lossy_stream_roles},
	{"read-bw", TEST_BANDWIDTH, RTE_RDMA_OP_READ, false, RC, &stream_roles},
	{"send-bw", TEST_BANDWIDTH, RTE_RDMA_OP_SEND, false, RC, &stream_roles,
	 &lossy_stream_roles},
	{"atomic-bw", TEST_BANDWIDTH, RTE_RDMA_OP_FETCH_ADD, false, ATOMIC, &stream_roles},
	{"write-lat", TEST_LATENCY, RTE_RDMA_OP_WRITE, true, RC, &echo_roles, &lossy_echo_roles},
	{"read-lat", TEST_LATENCY, RTE_RDMA_OP_READ, false, RC, &fetch_roles},
	{"send-lat", TEST_LATENCY, RTE_RDMA_OP_SEND, true, RC, &echo_roles, &lossy_echo_roles},
	{"atomic-lat", TEST_LATENCY, RTE_RDMA_OP_FETCH_ADD, false, ATOMIC, &fetch_roles},
	{"conn-rate", TEST_CONNECTIONS, RTE_RDMA_OP_SEND, true, CM, &connection_roles},
	{"raw-fwd", TEST_FRAMES, RTE_RDMA_OP_SEND, true, RAW, &frame_roles},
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
