/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_SUPPORT_FIXTURE_H
#define TEST_SUPPORT_FIXTURE_H

/* The fixture of suites that run on every target. It brings the other support headers along. */

#include <algorithm>
#include <deque>
#include <memory>

#include <gtest/gtest.h>

#include <rte_rdmadev.h>

#include "buffer.h"
#include "device.h"
#include "log.h"
#include "must.h"
#include "polling.h"
#include "request.h"
#include "target.h"

namespace rdma_test {

/*
 * A count of rounds, or a length that only has to last a while, divided by DPDK_RDMA_SLOWDOWN: how
 * many times slower than a real one the machine is.
 */
uint32_t lighter(uint32_t full, uint32_t least = 1);

/* One end: a worker that the case's thread holds, and a CQ. Both ends may share a device. */
struct Side {
	int16_t dev_id = -1;
	rte_rdma_info info{};
	rte_rdma_addr addr{};
	rte_rdma_pd *pd = nullptr; /* The default one. */
	rte_rdma_worker *worker = nullptr;
	rte_rdma_cq *cq = nullptr;
};

/* Make an end on a device, and hold() its worker. */
Side open_side(int16_t dev_id, const rte_rdma_worker_conf &conf = {});

inline uint32_t
default_rd_atomic(const Side &side)
{
	return std::min(side.info.max_rd_atomic, 16U);
}

/* The send CQ defaults to the side's. */
rte_rdma_qp *make_qp(const Side &side, rte_rdma_qp_conf conf = {});

struct Pair {
	rte_rdma_qp *a;
	rte_rdma_qp *b;
};

/* Take two QPs to RTS, facing each other, without the CM. */
Pair establish(Pair pair, const rte_rdma_qp_attr &attr_a = {}, const rte_rdma_qp_attr &attr_b = {});

rte_rdma_qp_attr query(rte_rdma_qp *qp);

/* Change a QP's state alone. Returns as rte_rdma_qp_modify(). */
int move_to(rte_rdma_qp *qp, rte_rdma_qp_state state);

rte_rdma_mr *expose(rte_rdma_pd *pd, const Buffer &buffer,
		    uint32_t access = RTE_RDMA_ACCESS_READ_WRITE);

/*
 * Each case gets freshly plugged devices. Afterwards they are closed with whatever is left in
 * them, and the case fails if DPDK memory or an mbuf has leaked.
 */
class TargetTest : public testing::TestWithParam<Target> {
protected:
	void SetUp() override;
	void TearDown() override;

	/* Plug the target's devices and open both ends. */
	void open_target();
	/* Close what is still open, and unplug the devices. */
	void close_target();

	/* Both ends have all these RTE_RDMA_CAPA_* bits. */
	bool capable(uint64_t capabilities) const;

	/* The status names that cause of a failure, as far as the devices promise to. */
	testing::AssertionResult blames(uint8_t status, rte_rdma_status cause) const;

	/* The link from a (port 0) to b (port 1), or NULL if the fixture did not make one. */
	const Link *link() const;

	/* Attributes for an RC QP whose peer is on a thread that may lose its CPU for seconds. */
	rte_rdma_qp_attr patient() const;

	/* A QP on each end, established. */
	Pair make_pair(const rte_rdma_qp_conf &conf = {}, const rte_rdma_qp_attr &attr = {});

	/* Buffers and pools outlive the devices. */
	Buffer &buffer(size_t size, size_t misalign = 0);
	/* `room` is what an mbuf holds after its headroom. The pool has no cache. */
	rte_mempool *mbuf_pool(unsigned int nb_mbufs, uint16_t room);
	/* Likewise, with pinned external buffers. */
	rte_mempool *pinned_pool(unsigned int nb_mbufs, uint16_t room);

	Side a;
	Side b;

private:
	size_t heap_at_start_ = 0;
	std::unique_ptr<Link> link_;
	std::vector<std::string> plugged_;
	std::deque<Buffer> buffers_;
	std::vector<rte_mempool *> pools_;
};

} // namespace rdma_test

/* Run the TEST_P cases of a TargetTest class on every target. */
#define RUN_ON_TARGETS(suite) \
	INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(rdma_test::targets()), \
				 testing::PrintToStringParamName())

/* The same on the first target alone, for slow cases. */
#define RUN_ON_FIRST_TARGET(suite) \
	INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(rdma_test::targets().front()), \
				 testing::PrintToStringParamName())

/* RUN_ON_TARGETS() for a suite that adds nothing to the fixture. */
#define TARGET_SUITE(suite) \
	typedef rdma_test::TargetTest suite; \
	RUN_ON_TARGETS(suite)

#define SKIP_WITHOUT(capabilities) \
	if (!capable(capabilities)) \
	GTEST_SKIP() << "needs " #capabilities

#define SKIP_WITHOUT_LINK() \
	if (link() == nullptr) \
	GTEST_SKIP() << "needs a link that the test controls"

#endif /* TEST_SUPPORT_FIXTURE_H */
