/* SPDX-License-Identifier: BSD-3-Clause */

/* Limits, unwinding and numbers: what no real driver lets a test reach. */

#include <filesystem>
#include <functional>
#include <map>
#include <random>

#include <rte_lcore.h>

#include "fixture.h"

static constexpr uint32_t LIMIT = 24;

class Objects : public MockTest {
protected:
	struct Kind {
		const char *name;
		std::function<void *()> create;
		std::function<int(void *)> destroy;
	};

	template <typename T>
	static Kind kind(const char *name, std::function<void *()> create, int (*destroy)(T *))
	{
		return {name, std::move(create),
			[destroy](void *object) { return destroy(static_cast<T *>(object)); }};
	}

	std::vector<Kind> kinds()
	{
		static const rte_rdma_mr_conf region = {.length = 64};
		static const rte_rdma_path path = {.dest = {{0xfd, 1}}};

		return {
			kind(
				"worker",
				[this] { return rte_rdma_worker_create(dev_id, nullptr); },
				rte_rdma_worker_destroy),
			kind(
				"PD", [this] { return rte_rdma_pd_create(dev_id, nullptr); },
				rte_rdma_pd_destroy),
			kind(
				"MR", [this] { return rte_rdma_mr_alloc(pd, &region); },
				rte_rdma_mr_destroy),
			kind(
				"AH", [this] { return rte_rdma_ah_create(pd, &path); },
				rte_rdma_ah_destroy),
			kind(
				"CQ", [this] { return rte_rdma_cq_create(worker, nullptr); },
				rte_rdma_cq_destroy),
			kind(
				"SRQ", [this] { return rte_rdma_srq_create(worker, nullptr); },
				rte_rdma_srq_destroy),
			kind(
				"QP", [this] { return make_qp(); }, rte_rdma_qp_destroy),
		};
	}

	/* Heap blocks, descriptors and registrations. The first comes from every socket's heap. */
	static std::tuple<unsigned int, long, int> resources()
	{
		const std::filesystem::directory_iterator fds("/proc/self/fd");
		unsigned int nb_blocks = 0;

		for (unsigned int i = 0; i < rte_socket_count(); i++) {
			rte_malloc_socket_stats heap;

			rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap);
			nb_blocks += heap.alloc_count;
		}
		return {nb_blocks, std::distance(begin(fds), end(fds)), mock.nb_registered};
	}
};

TEST_F(Objects, EachKindStopsAtItsLimitAndGoesOnAfterADestruction)
{
	probe(0, LIMIT);
	for (const Kind &each : kinds()) {
		const std::string name = each.name;
		const size_t nb_before =
			name == "MR" ? mock.nb_registered : name == "worker" || name == "CQ";
		std::vector<void *> made;

		SCOPED_TRACE(name);
		for (void *object; made.size() <= LIMIT && (object = each.create()) != nullptr;)
			made.push_back(object);
		EXPECT_EQ(rte_errno, ENOSPC);
		/* Each domain also takes regions. */
		if (name == "PD")
			EXPECT_LT(made.size(), LIMIT);
		else
			EXPECT_EQ(made.size(), LIMIT - nb_before);
		ASSERT_EQ(each.destroy(made.at(0)), 0);
		made[0] = each.create();
		for (void *object : made)
			EXPECT_EQ(each.destroy(object), 0);
	}
}

TEST_F(Objects, DriversRefusalLeavesNothing)
{
	probe(0, LIMIT);
	for (const Kind &each : kinds()) {
		const auto before = resources();

		SCOPED_TRACE(each.name);
		mock.error = -EIO;
		for (uint32_t i = 0; i <= LIMIT; i++) {
			ASSERT_EQ(each.create(), nullptr);
			ASSERT_EQ(rte_errno, EIO);
		}
		mock.error = 0;
		EXPECT_EQ(resources(), before);
		EXPECT_EQ(each.destroy(each.create()), 0);
	}
}

TEST_F(Objects, EachFailedAllocationLeavesNothing)
{
	probe(0, LIMIT);
	for (const Kind &each : kinds()) {
		const auto before = resources();
		void *object = nullptr;
		int nb_good = 0;

		SCOPED_TRACE(each.name);
		for (; object == nullptr; nb_good++) {
			/* The map uses libc's heap too, and goes on without what it cannot add. */
			mock_fail_allocation(nb_good, std::string(each.name) == "AH");
			object = each.create();
			ASSERT_EQ(object == nullptr, mock_allocation_failed());
			if (object == nullptr)
				EXPECT_EQ(rte_errno, ENOMEM);
			else
				EXPECT_EQ(each.destroy(object), 0);
			EXPECT_EQ(resources(), before);
		}
		EXPECT_GT(nb_good, 1);
	}
}

TEST_F(Objects, QpIsFoundByTheNumberThatItsDriverPicks)
{
	probe(0, LIMIT);

	rte_rdma_qp *first = make_qp();
	rte_rdma_qp *second = make_qp();

	EXPECT_EQ(rte_rdma_qp_lookup(dev_id, 2), first);
	EXPECT_EQ(rte_rdma_qp_lookup(dev_id, 3), second);
	ASSERT_EQ(rte_rdma_qp_destroy(first), 0);
	for (const uint32_t absent : {0U, 2U, UINT32_MAX})
		EXPECT_EQ(rte_rdma_qp_lookup(dev_id, absent), nullptr);
	first = make_qp();
	EXPECT_EQ(rte_rdma_qp_lookup(dev_id, 2), first);
	EXPECT_EQ(make_qp(9), nullptr);
	EXPECT_EQ(rte_errno, ENOTSUP);
}

TEST_F(Objects, NumberTableAgreesWithAModel)
{
	std::map<uint32_t, rte_rdma_qp *> model;
	std::vector<uint32_t> numbers(2000);
	std::mt19937 random(1);

	probe(RTE_RDMA_CAPA_CHOOSE_NUMBERS, numbers.size());
	/* Scattered numbers collide; consecutive ones hardly do. */
	for (uint32_t &number : numbers)
		number = 2 + random() % 0xfffffd;
	for (int step = 0; step < 100000; step++) {
		const uint32_t number = numbers[random() % numbers.size()];
		rte_rdma_qp *&qp = model[number];

		ASSERT_EQ(rte_rdma_qp_lookup(dev_id, number), qp) << "step " << step;
		if (qp == nullptr) {
			qp = make_qp(number);
			ASSERT_NE(qp, nullptr);
		} else {
			ASSERT_EQ(rte_rdma_qp_destroy(qp), 0);
			qp = nullptr;
		}
	}
}

TEST_F(Objects, EventsOfOneSourceComeInOrderEachWithItsOwnStatus)
{
	rte_rdma_event events[4];

	probe(0, LIMIT);
	ASSERT_EQ(rte_rdma_worker_acquire(worker), 0);
	mock_raise(cq, RTE_RDMA_EVENT_CQ_NOTIFY, 0);
	mock_raise(cq, RTE_RDMA_EVENT_QP_FATAL, 7);
	mock_raise(cq, RTE_RDMA_EVENT_CONNECTED, 0);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(rte_rdma_event_poll(worker, &events[i], 4 - i), i < 3 ? 1 : 0);
	EXPECT_EQ(events[0].type, RTE_RDMA_EVENT_CONNECTED);
	EXPECT_EQ(events[0].status, 0);
	EXPECT_EQ(events[1].type, RTE_RDMA_EVENT_QP_FATAL);
	EXPECT_EQ(events[1].status, 7);
	EXPECT_EQ(events[2].type, RTE_RDMA_EVENT_CQ_NOTIFY);
	EXPECT_EQ(events[2].status, 0);
}
