/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_LIBRARY_FIXTURE_H
#define TEST_LIBRARY_FIXTURE_H

#include <gtest/gtest.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "mock.h"

constexpr size_t PAGE = 4096;
constexpr size_t MIB = 1 << 20;

class MockTest : public testing::Test {
protected:
	void probe(uint64_t capabilities, uint32_t max_objects, uint64_t max_mr_size = UINT64_MAX)
	{
		dev_id = mock_probe(capabilities, max_objects, max_mr_size);
		ASSERT_GE(dev_id, 0);
		pd = rte_rdma_pd_default(dev_id);
		worker = rte_rdma_worker_create(dev_id, nullptr);
		cq = rte_rdma_cq_create(worker, nullptr);
		ASSERT_TRUE(pd != nullptr && cq != nullptr);
	}

	void TearDown() override
	{
		mock_fail_allocation(-1, false);
		EXPECT_EQ(rte_rdma_close(dev_id), 0);
		EXPECT_EQ(mock.nb_registered, 0);
	}

	rte_rdma_qp *make_qp(uint32_t qp_num = 0) const
	{
		const rte_rdma_qp_conf conf = {.send_cq = cq, .qp_num = qp_num};

		return rte_rdma_qp_create(worker, &conf);
	}

	int dev_id = -1;
	rte_rdma_pd *pd = nullptr;
	rte_rdma_worker *worker = nullptr;
	rte_rdma_cq *cq = nullptr;
};

#endif /* TEST_LIBRARY_FIXTURE_H */
