/* SPDX-License-Identifier: BSD-3-Clause */

/* A driver on a device that fails: through the public API, every request still comes back once. */

#include <algorithm>

#include <infiniband/mlx5dv.h>

#include "mlx5_sim.h"
#include "support/fixture.h"

namespace rdma_test {

constexpr uint32_t NB_REQUESTS = 12;
constexpr uint32_t NB_SPARED = 5;

class Fault : public TargetTest {
protected:
	void TearDown() override
	{
		TargetTest::TearDown();
		mlx5_sim_set_faults(nullptr);
		mlx5_sim_restore_device();
	}

	/* Sends that wait for a receive, for ever. Only every third is signalled. */
	void post_stuck_sends(rte_rdma_qp *qp)
	{
		const Buffer &data = buffer(64);

		for (uint32_t i = 0; i < NB_REQUESTS; i++) {
			const rte_rdma_send_wr send = send_wr(data.at(), data.size(), i);

			post(qp, i % 3 == 0 ? send : unsignalled(send));
		}
	}

	void post_receives(rte_rdma_qp *qp)
	{
		const Buffer &data = buffer(64);

		for (uint32_t i = 0; i < NB_REQUESTS; i++)
			post(qp, recv_wr(data.at(), data.size(), i));
	}

	/* Some succeed, one fails with that status, the rest are flushed, and no more follow. */
	static void expect_each_once(rte_rdma_cq *cq, uint32_t nb_good, rte_rdma_status failure)
	{
		const std::vector<rte_rdma_completion> all = next_completions(cq, NB_REQUESTS);

		for (uint32_t i = 0; i < NB_REQUESTS; i++) {
			EXPECT_EQ(all[i].user, i);
			EXPECT_EQ(all[i].status, i < nb_good  ? RTE_RDMA_SUCCESS :
						 i == nb_good ? failure :
								RTE_RDMA_FLUSHED)
				<< "request " << i;
		}
		EXPECT_EQ(late_completions(cq).size(), 0U);
	}
};

RUN_ON_TARGETS(Fault);

TEST_P(Fault, EachErrorCqeOfASendGivesItsStatus)
{
	const std::pair<uint8_t, rte_rdma_status> errors[] = {
		{MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, RTE_RDMA_LOCAL_LENGTH_ERROR},
		{MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, RTE_RDMA_DEVICE_ERROR},
		{MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, RTE_RDMA_LOCAL_PROTECTION_ERROR},
		{MLX5_CQE_SYNDROME_MW_BIND_ERR, RTE_RDMA_WINDOW_ERROR},
		{MLX5_CQE_SYNDROME_BAD_RESP_ERR, RTE_RDMA_BAD_RESPONSE},
		{MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, RTE_RDMA_REMOTE_INVALID_REQUEST},
		{MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, RTE_RDMA_REMOTE_ACCESS_ERROR},
		{MLX5_CQE_SYNDROME_REMOTE_OP_ERR, RTE_RDMA_REMOTE_OPERATION_ERROR},
		{MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, RTE_RDMA_RETRY_EXCEEDED},
		{MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, RTE_RDMA_RNR_RETRY_EXCEEDED},
		{0x7f, RTE_RDMA_DEVICE_ERROR},
	};
	const Buffer &data = buffer(64);
	const Remote far = remote(expose(b.pd, buffer(64)));

	for (const auto &[syndrome, status] : errors) {
		SCOPED_TRACE(int{syndrome});
		const mlx5_sim_faults faults = {.send = {syndrome, NB_SPARED}};
		const Pair pair = make_pair();

		mlx5_sim_set_faults(&faults);
		for (uint32_t i = 0; i < NB_REQUESTS; i++)
			post(pair.a, write_wr(data.at(), data.size(), far, i));
		expect_each_once(a.cq, NB_SPARED, status);
		EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_QP_FATAL).status, status);
		EXPECT_EQ(query(pair.a).state, RTE_RDMA_QP_ERR);
	}
}

TEST_P(Fault, ErrorCqeOfAnUnsignalledSendLeavesThoseBeforeItSilent)
{
	const mlx5_sim_faults faults = {.send = {MLX5_CQE_SYNDROME_REMOTE_OP_ERR, NB_SPARED}};
	const Remote far = remote(expose(b.pd, buffer(64)));
	const Buffer &data = buffer(64);
	const Pair pair = make_pair();

	mlx5_sim_set_faults(&faults);
	for (uint32_t i = 0; i < NB_REQUESTS; i++)
		post(pair.a, unsignalled(write_wr(data.at(), data.size(), far, i)));
	EXPECT_TRUE(
		in_order(next_completions(a.cq, 1), RTE_RDMA_REMOTE_OPERATION_ERROR, NB_SPARED));
	EXPECT_TRUE(in_order(next_completions(a.cq, NB_REQUESTS - NB_SPARED - 1), RTE_RDMA_FLUSHED,
			     NB_SPARED + 1));
	EXPECT_EQ(late_completions(a.cq).size(), 0U);
}

TEST_P(Fault, ErrorCqeOfAReceiveFailsBothEnds)
{
	const mlx5_sim_faults faults = {.recv = {MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, NB_SPARED}};
	const Buffer &data = buffer(64);
	const Pair pair = make_pair();

	mlx5_sim_set_faults(&faults);
	post_receives(pair.b);
	for (uint32_t i = 0; i < NB_REQUESTS; i++)
		post(pair.a, send_wr(data.at(), data.size(), i));
	expect_each_once(b.cq, NB_SPARED, RTE_RDMA_LOCAL_PROTECTION_ERROR);
	expect_each_once(a.cq, NB_SPARED, RTE_RDMA_REMOTE_OPERATION_ERROR);
}

TEST_P(Fault, RequestsComeBackOnceThoughTheDeviceFlushesLate)
{
	const mlx5_sim_faults faults = {.no_flush = true};
	const Pair stuck = make_pair(), idle = make_pair();

	mlx5_sim_set_faults(&faults);
	post_stuck_sends(stuck.a);
	post_receives(idle.b);
	ASSERT_EQ(move_to(stuck.a, RTE_RDMA_QP_ERR), 0);
	ASSERT_EQ(move_to(idle.b, RTE_RDMA_QP_ERR), 0);
	expect_each_once(a.cq, 0, RTE_RDMA_FLUSHED);
	expect_each_once(b.cq, 0, RTE_RDMA_FLUSHED);
	mlx5_sim_set_faults(nullptr);
	mlx5_sim_step();
	EXPECT_EQ(late_completions(a.cq).size(), 0U);
	EXPECT_EQ(late_completions(b.cq).size(), 0U);
}

TEST_P(Fault, DestroyingAQpReturnsWhatTheDeviceKeeps)
{
	const mlx5_sim_faults faults = {.no_flush = true};
	const Pair pair = make_pair();

	mlx5_sim_set_faults(&faults);
	post_stuck_sends(pair.a);
	ASSERT_EQ(rte_rdma_qp_destroy(pair.a), 0);
	expect_each_once(a.cq, 0, RTE_RDMA_FLUSHED);
}

TEST_P(Fault, RemovalReturnsEveryRequestAndTheDeviceCanBeProbedAnew)
{
	const Pair stuck = make_pair(), idle = make_pair();
	const rte_rdma_qp_conf conf = {.send_cq = a.cq};

	post_stuck_sends(stuck.a);
	post_receives(idle.b);
	CapturedLog log;

	mlx5_sim_remove_device();
	expect_each_once(a.cq, 0, RTE_RDMA_FLUSHED);
	expect_each_once(b.cq, 0, RTE_RDMA_FLUSHED);
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_QP_FATAL).status, RTE_RDMA_DEVICE_ERROR);
	EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &conf)), ENODEV);
	EXPECT_NE(log.take().find("was removed"), std::string::npos);

	close_target();
	mlx5_sim_restore_device();
	open_target();
	const Buffer &data = buffer(64).fill(1), &far = buffer(64);

	EXPECT_EQ(perform(make_pair().a, a.cq, write_wr(data.at(), 64, remote(expose(b.pd, far)))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(far.holds(1));
}

TEST_P(Fault, HostWithoutWriteCombiningGetsPlainDoorbells)
{
	const mlx5_sim_faults faults = {.no_write_combining = true};
	const Buffer &data = buffer(64), &far = buffer(64);
	mlx5_sim_counters counters;

	close_target();
	mlx5_sim_set_faults(&faults);
	open_target();
	mlx5_sim_counters_reset();
	const Pair pair = make_pair();
	const Remote place = remote(expose(b.pd, far));

	for (uint64_t seed = 1; seed <= 3; seed++) {
		fill_pattern(data.at(), data.size(), seed);
		EXPECT_EQ(perform(pair.a, a.cq, write_wr(data.at(), 64, place)), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(far.holds(seed));
	}
	mlx5_sim_counters_get(&counters);
	EXPECT_EQ(counters.blueflame_copies, 0U);
}

TEST_P(Fault, EveryUcReceiveSaysThatSomethingMayBeMissing)
{
	const Remote far = remote(expose(b.pd, buffer(64)));
	const Buffer &data = buffer(64);

	for (const uint32_t type : {RTE_RDMA_QP_UC, RTE_RDMA_QP_RC}) {
		const Pair pair = make_pair({.type = type});

		post_receives(pair.b);
		for (uint32_t i = 0; i < NB_REQUESTS; i++) {
			/* An armed CQ takes the general path. */
			if (i == NB_REQUESTS / 2)
				MUST(rte_rdma_cq_arm(b.cq, RTE_RDMA_ARM_F_SOLICITED));
			post(pair.a, i % 3 == 2 ? with_imm(write_wr(data.at(), 64, far), i) :
						  send_wr(data.at(), 64));

			const rte_rdma_completion arrival = next_completion(b.cq);

			EXPECT_EQ((arrival.flags & RTE_RDMA_COMPLETION_F_GAP) != 0,
				  type == RTE_RDMA_QP_UC);
			EXPECT_EQ(arrival.lost_packets != 0, type == RTE_RDMA_QP_UC);
		}
		b.cq = MUST(rte_rdma_cq_create(b.worker, nullptr));
	}
}

TEST_P(Fault, AtomicWithASplitResultIsRefused)
{
	const Buffer &result = buffer(64);
	const rte_rdma_sge halves[] = {{result.at(), 4}, {result.at(32), 4}};
	rte_rdma_send_wr wr = fetch_add_wr(nullptr, remote(expose(b.pd, buffer(8))), 1);

	wr.sges = halves;
	wr.nb_sges = std::size(halves);
	EXPECT_EQ(try_post(make_pair().a, wr), EMSGSIZE);
}

TEST_P(Fault, FailedRegistrationSaysWhyAndLeavesNothingBehind)
{
	const std::pair<int, const char *> errors[] = {
		{ENOMEM, "memlock limit"},
		{EFAULT, "not all are mapped"},
		{EAGAIN, "cannot register memory"},
	};
	const Buffer &data = buffer(64);
	const rte_rdma_mr_conf conf = {
		.addr = data.at(), .length = data.size(), .access = RTE_RDMA_ACCESS_READ_WRITE};
	CapturedLog log;

	for (const auto &[error, phrase] : errors) {
		const mlx5_sim_faults faults = {.registration_errno = error};

		mlx5_sim_set_faults(&faults);
		EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(a.pd, &conf)), error);
		EXPECT_NE(log.take().find(phrase), std::string::npos) << phrase;
	}
	mlx5_sim_set_faults(nullptr);
	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(a.pd, &conf)), 0);
}

} // namespace rdma_test
