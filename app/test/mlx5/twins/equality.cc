/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The mlx5 driver and plain libibverbs each get the same seeded requests, on QPs of one domain.
 * The NIC must see the same WQEs from both.
 */

#include <deque>
#include <utility>

#include <rte_pmd_rdma_verbs.h>

#include "../model/rig.h"
#include "comparison.h"
#include "request.h"
#include "support/fixture.h"

using namespace rdma_test;

constexpr char DEVICE[] = "rdma_mlx5_0";
constexpr uint32_t LONGEST_BURST = 16;
constexpr uint32_t DEPTH = 32;
constexpr uint32_t NB_REQUESTS = 5000;

struct Service {
	const char *name;
	rte_rdma_qp_type ours;
	ibv_qp_type theirs;
	bool has_srq;
};

static std::ostream &
operator<<(std::ostream &out, const Service &service)
{
	return out << service.name;
}

class Twins : public Rig, public testing::WithParamInterface<Service> {
protected:
	void SetUp() override
	{
		Rig::SetUp();
		side = open_side(plug(DEVICE, "ibdev=mlx5_0"));
		context = MUST(rte_pmd_rdma_verbs_context(side.dev_id));
		pd = MUST(rte_pmd_rdma_verbs_pd(side.pd));
		channel = nullptr;
		make_our_pair();
		their_srq = GetParam().has_srq ? make_srq(DEPTH, MAX_RECV_PIECES) : nullptr;
		pair_up({.type = GetParam().theirs, .depth = DEPTH, .srq = their_srq});
		set_stage();
		mlx5_sim_set_tap(
			[](const mlx5_sim_wqe *wqe, void *self) {
				static_cast<Twins *>(self)->seen[wqe->qp_num].push_back(
					{wqe->queue,
					 wqe->index,
					 {wqe->bytes, wqe->bytes + wqe->size}});
			},
			this);
	}

	void TearDown() override
	{
		Rig::TearDown();
		forget_all();
		mlx5_sim_set_manual(false);
		EXPECT_EQ(unplug(DEVICE), 0);
		mlx5_sim_set_manual(true);
	}

	void make_our_pair()
	{
		const rte_rdma_qp_attr datagrams = {.mask = RTE_RDMA_QP_ATTR_QKEY, .qkey = QKEY};
		const rte_rdma_srq_conf shared = {.depth = DEPTH, .max_sges = MAX_RECV_PIECES};
		rte_rdma_qp_conf conf = {
			.type = GetParam().ours,
			.send_depth = DEPTH,
			.max_send_sges = MAX_SEND_PIECES,
			.max_inline = MAX_INLINE,
		};

		ours.a = make_qp(side, conf);
		if (GetParam().has_srq)
			conf.srq = our_srq = MUST(rte_rdma_srq_create(side.worker, &shared));
		else
			conf.recv_depth = DEPTH;
		ours.b = make_qp(side, conf);
		if (conf.type != RTE_RDMA_QP_UD) {
			establish(ours);
			return;
		}
		MUST(rte_rdma_qp_establish(ours.a, nullptr, &datagrams));
		MUST(rte_rdma_qp_establish(ours.b, nullptr, &datagrams));
	}

	void set_stage()
	{
		const rte_rdma_mr_conf memory = {
			.length = 64 << 10,
			.access = RTE_RDMA_ACCESS_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC |
				  RTE_RDMA_ACCESS_BIND,
		};
		/* As Rig::make_ah(). */
		const rte_rdma_path path = {
			.dest = side.addr, .traffic_class = 0x28, .hop_limit = 9};

		stage = {
			.type = GetParam().ours,
			.region = MUST(rte_rdma_mr_alloc(side.pd, &memory)),
			.region_size = static_cast<uint32_t>(memory.length),
			.our_ah = MUST(rte_rdma_ah_create(side.pd, &path)),
			.their_ah = make_ah(0),
			.our_peer = rte_rdma_qp_num(ours.b),
			.their_peer = b.qp->qp_num,
			.qkey = QKEY,
			.our_window = MUST(rte_rdma_mw_create(side.pd, nullptr)),
			.their_window = make_mw(IBV_MW_TYPE_2),
		};
		ASSERT_EQ(rte_rdma_pd_translate(side.pd, rte_rdma_mr_addr(stage.region),
						memory.length, &stage.map_lkey),
			  memory.length);
		renaming.qp_nums = {{a.qp->qp_num, rte_rdma_qp_num(ours.a)},
				    {stage.their_peer, stage.our_peer}};
		renaming.window_indexes = {
			{stage.their_window->rkey >> 8, rte_rdma_mw_rkey(stage.our_window) >> 8}};
	}

	void post_receives(RequestSource &source, size_t count)
	{
		std::deque<Receive> drawn(count);
		std::vector<rte_rdma_recv_wr> burst;
		ibv_recv_wr *refused;

		for (Receive &receive : drawn) {
			source.draw(receive);
			burst.push_back(receive.ours);
			ASSERT_EQ(their_srq != nullptr ?
					  ibv_post_srq_recv(their_srq, &receive.theirs, &refused) :
					  ibv_post_recv(b.qp, &receive.theirs, &refused),
				  0);
		}
		if (our_srq == nullptr) {
			ASSERT_EQ(rte_rdma_post_recv(ours.b, burst.data(), count), count);
			return;
		}
		ASSERT_EQ(rte_rdma_srq_queue(our_srq, burst.data(), count), count);
		rte_rdma_srq_submit(our_srq);
	}

	/*
	 * The driver signals the end of a burst for itself: always on UC and UD; on RC the first
	 * time, and then after each quarter of the queue. No QP goes quiet, as nobody polls the
	 * worker.
	 */
	void signal_as_the_driver(ibv_send_wr &last, size_t count)
	{
		nb_unconfirmed += count;
		if ((last.send_flags & IBV_SEND_SIGNALED) == 0) {
			if (std::exchange(is_busy, true) && stage.type == RTE_RDMA_QP_RC &&
			    nb_unconfirmed < DEPTH / 4)
				return;
			last.send_flags |= IBV_SEND_SIGNALED;
		}
		nb_unconfirmed = 0;
	}

	void post_requests(std::deque<Request> &drawn)
	{
		std::vector<rte_rdma_send_wr> burst;

		signal_as_the_driver(drawn.back().theirs, drawn.size());
		for (size_t i = 0; i < drawn.size(); i++) {
			burst.push_back(drawn[i].ours);
			drawn[i].theirs.next =
				i + 1 < drawn.size() ? &drawn[i + 1].theirs : nullptr;
		}
		Rig::post(a, drawn.front().theirs);
		ASSERT_EQ(rte_rdma_post_send(ours.a, burst.data(), burst.size()), burst.size())
			<< rte_strerror(rte_errno);
	}

	void finish_requests()
	{
		for (const End &end : {a, b})
			for (const ibv_wc_status status : statuses(end))
				ASSERT_EQ(status, IBV_WC_SUCCESS);
		for (const rte_rdma_completion &completion : take_completions(side.cq))
			ASSERT_EQ(completion.status, RTE_RDMA_SUCCESS);
	}

	void compare(const rte_rdma_qp *our_qp, const End &their_end, size_t count)
	{
		const std::vector<Wqe> &mine = seen[rte_rdma_qp_num(our_qp)];
		const std::vector<Wqe> &theirs = seen[their_end.qp->qp_num];

		ASSERT_EQ(mine.size(), count);
		ASSERT_EQ(theirs.size(), count);
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(same_wqe(mine[i], theirs[i], renaming,
					     stage.type == RTE_RDMA_QP_UD));
	}

	Side side;
	Pair ours{};
	rte_rdma_srq *our_srq = nullptr;
	ibv_srq *their_srq = nullptr;
	Stage stage{};
	Renaming renaming;
	size_t nb_unconfirmed = 0;
	bool is_busy = false;
	std::map<uint32_t, std::vector<Wqe>> seen;
};

INSTANTIATE_TEST_SUITE_P(, Twins,
			 testing::Values(Service{"rc", RTE_RDMA_QP_RC, IBV_QPT_RC, false},
					 Service{"rc_srq", RTE_RDMA_QP_RC, IBV_QPT_RC, true},
					 Service{"uc", RTE_RDMA_QP_UC, IBV_QPT_UC, false},
					 Service{"ud", RTE_RDMA_QP_UD, IBV_QPT_UD, false}),
			 testing::PrintToStringParamName());

TEST_P(Twins, WriteTheSameWqes)
{
	RequestSource source(stage, GetParam().ours * 2 + GetParam().has_srq);

	for (uint32_t nb_done = 0; nb_done < NB_REQUESTS && !HasFailure();) {
		SCOPED_TRACE("after " + std::to_string(nb_done) + " requests");
		std::deque<Request> drawn(
			source.random.chance(0.3) ? 1 : source.random.between(2, LONGEST_BURST));
		const double likeness = source.random.pick({0.0, 0.7, 1.0});
		size_t nb_receives = 0;

		for (Request &request : drawn) {
			source.draw(request, source.random.chance(likeness));
			nb_receives += request.takes_receive();
		}
		seen.clear();
		post_receives(source, nb_receives);
		post_requests(drawn);
		finish_requests();
		compare(ours.a, a, drawn.size());
		compare(ours.b, b, nb_receives);
		nb_done += drawn.size();
	}
}
