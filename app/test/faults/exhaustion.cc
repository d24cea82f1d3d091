/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One tour makes every kind of object, uses some, and destroys them all. It is run again for each
 * allocation, descriptor, thread and kernel command on its way, with that one failing.
 */

#include <filesystem>
#include <iostream>
#include <set>

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "failing.h"
#include "mlx5/sim/mlx5_sim.h"
#include "support/fixture.h"

/* They are there under on-simulator. */
#pragma weak mlx5_sim_counters_get
#pragma weak mlx5_sim_counters_reset
#pragma weak mlx5_sim_nb_objects
#pragma weak mlx5_sim_set_faults

namespace rdma_test {

struct Saboteur {
	std::function<void(int nb_good)> arm;
	std::function<const char *()> victim;
};

class Tour {
public:
	Tour(const Target &target, const Saboteur &saboteur, rte_mempool *pool, const Buffer &data)
		: target(target), saboteur(saboteur), pool(pool), data(data)
	{
	}

	void run()
	{
		open_devices();
		make_memory();
		make_queues();
		if ((a.info.capabilities & RTE_RDMA_CAPA_CM) != 0)
			connect();
		if ((a.info.capabilities & RTE_RDMA_CAPA_RAW) != 0) {
			make_raw_queues();
			make_port();
		}
		saboteur.arm(-1);
		capabilities = a.info.capabilities;
	}

	/* A reference that a failed call has left behind makes one of these fail. */
	~Tour()
	{
		forget_all();
		for (; !undoings.empty(); undoings.pop_back())
			EXPECT_EQ(undoings.back().second(), 0)
				<< "undoing " << undoings.back().first;
	}

	const char *victim = nullptr;
	uint64_t capabilities = 0;
	std::string failed_step; /* Empty if the failure was got round. */

private:
	/* A call may fail only if it has met the fault. It must say so, and work the next time. */
	void step(const std::string &name, const std::function<int()> &call,
		  const std::function<int()> &undo = nullptr)
	{
		const bool was_spent = victim != nullptr;
		CapturedLog log;
		int ret = call();

		if (!was_spent)
			victim = saboteur.victim();
		if (ret < 0 && !was_spent && victim != nullptr) {
			failed_step = name;
			/* What fails later is told by an event. */
			EXPECT_TRUE(name == "connecting" || !log.take().empty())
				<< name << " failed in silence at " << victim;
			ret = call();
		}
		if (ret < 0)
			fail(name + " gave " + rte_strerror(-ret) + " after " +
			     (victim != nullptr ? victim : "no fault") + ": " + log.take());
		if (undo)
			undoings.emplace_back(name, undo);
	}

	template <typename T>
	T *make(const std::string &name, const std::function<T *()> &create, int (*destroy)(T *))
	{
		T *object = nullptr;

		step(name,
		     [&] { return (object = create()) != nullptr ? 0 : -errno_of_failure(); });
		undoings.emplace_back(name, [=] { return destroy(object); });
		return object;
	}

	static int errno_of_failure()
	{
		EXPECT_GT(rte_errno, 0);
		return rte_errno;
	}

#define MAKE(kind, ...) \
	make<rte_rdma_##kind>( \
		#kind, \
		[&] { \
			rte_errno = 0; \
			return rte_rdma_##kind##_create(__VA_ARGS__); \
		}, \
		rte_rdma_##kind##_destroy)

	void probe(const std::string &name, const std::string &args)
	{
		step(
			name,
			[&] {
				return rte_vdev_init(name.c_str(), args.c_str()) == 0 ? 0 : -ENODEV;
			},
			[name] { return rte_vdev_uninit(name.c_str()); });
	}

	void open(Side &side, const DeviceSpec &device)
	{
		side.dev_id = static_cast<int16_t>(
			MUST(rte_rdma_get_dev_id_by_name(device.name.c_str())));
		step("info", [&] { return rte_rdma_info_get(side.dev_id, &side.info); });
		step("default domain", [&] {
			return (side.pd = rte_rdma_pd_default(side.dev_id)) != nullptr ? 0 :
											 -rte_errno;
		});
		side.addr = first_gid(side.dev_id).addr;
		side.worker = MAKE(worker, side.dev_id, nullptr);
		side.cq = MAKE(cq, side.worker, nullptr);
		hold(side.worker);
	}

	void open_devices()
	{
		for (const DeviceSpec &device : target.devices)
			probe(device.name, device.args);
		open(a, target.devices.front());
		open(b, target.devices.back());
		step("asynchronous call", [&] {
			return rte_rdma_async_call(
				a.worker, [](void *) { return 0; }, nullptr);
		});
		next_event(a.worker, RTE_RDMA_EVENT_ASYNC_DONE);
		step("close callback", [&] {
			return rte_rdma_close_callback_register(
				a.dev_id, [](int16_t, void *) {}, nullptr);
		});
	}

	void make_memory()
	{
		const uint64_t has = a.info.capabilities;
		const rte_rdma_range pieces[] = {{data.at(), 64}, {data.at(128), 64}};
		const rte_rdma_mr_conf list = {.buffers = pieces, .nb_buffers = 2};
		const rte_rdma_mr_conf fresh = {.length = 4096,
						.access = RTE_RDMA_ACCESS_READ_WRITE};
		const rte_rdma_mr_conf range = {.addr = data.at(), .length = 64};
		const rte_rdma_mw_conf window = {.type = RTE_RDMA_MW_TYPE_2};
		const rte_rdma_pd_conf conf = {.context = MAKE(context, a.dev_id, nullptr)};
		rte_rdma_pd *pd = MAKE(pd, a.dev_id, &conf);
		rte_rdma_mr *mr = MAKE(mr, pd, &range);

		exposed = make<rte_rdma_mr>(
			"allocated region", [&] { return rte_rdma_mr_alloc(b.pd, &fresh); },
			rte_rdma_mr_destroy);
		step("modification", [&] { return rte_rdma_mr_modify(mr, pd, &range); });
		if ((has & RTE_RDMA_CAPA_MR_LIST) != 0)
			MAKE(mr, pd, &list);
		if ((has & RTE_RDMA_CAPA_MW_TYPE_2) != 0)
			MAKE(mw, pd, &window);
		step(
			"mapping", [&] { return rte_rdma_pd_map_pool(pd, pool); },
			[=] { return rte_rdma_pd_unmap_pool(pd, pool); });
	}

	rte_rdma_qp *add_qp(const Side &side, rte_rdma_qp_conf conf = {})
	{
		conf.send_cq = side.cq;
		return MAKE(qp, side.worker, &conf);
	}

	void make_queues()
	{
		const rte_rdma_path path = {.dest = b.addr};
		const rte_rdma_srq_conf fed = {.pool = pool, .depth = 8};
		const Pair pair = {add_qp(a), add_qp(b, {.srq = MAKE(srq, b.worker, nullptr)})};
		rte_rdma_qp *datagrams =
			add_qp(a, {.srq = MAKE(srq, a.worker, &fed), .type = RTE_RDMA_QP_UD});
		rte_rdma_endpoint ends[2];

		add_qp(a, {.type = RTE_RDMA_QP_UC});
		MAKE(ah, a.pd, &path);
		MUST(rte_rdma_qp_endpoint_get(pair.a, &ends[0]));
		MUST(rte_rdma_qp_endpoint_get(pair.b, &ends[1]));
		step("establishing",
		     [&] { return rte_rdma_qp_establish(pair.a, &ends[1], nullptr); });
		step("establishing",
		     [&] { return rte_rdma_qp_establish(pair.b, &ends[0], nullptr); });
		step("establishing",
		     [&] { return rte_rdma_qp_establish(datagrams, nullptr, nullptr); });
		expect_to_carry(pair.a);
	}

	void expect_to_carry(rte_rdma_qp *qp)
	{
		memset(rte_rdma_mr_addr(exposed), 0, 64);
		EXPECT_EQ(perform(qp, a.cq, write_wr(data.at(), 64, remote(exposed))),
			  RTE_RDMA_SUCCESS);
		EXPECT_TRUE(has_pattern(rte_rdma_mr_addr(exposed), 64, 1));
	}

	/* The first event that says how a QP's connection went. */
	static std::optional<int32_t> outcome_at(const Side &side, rte_rdma_conn **request)
	{
		rte_rdma_event event;

		while (rte_rdma_event_poll(side.worker, &event, 1) == 1) {
			if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
				*request = static_cast<rte_rdma_conn *>(event.object);
			else if (event.type == RTE_RDMA_EVENT_CONNECTED ||
				 event.type == RTE_RDMA_EVENT_CONNECT_FAILED)
				return event.status;
		}
		return std::nullopt;
	}

	int try_connecting(const Pair &pair, uint16_t port)
	{
		const rte_rdma_conn_conf conf = {.addr = b.addr,
						 .port = port,
						 .timeout_ms = 25000,
						 .flags = RTE_RDMA_CONN_F_ASYNC};
		const rte_rdma_conn_conf answer = {.timeout_ms = 25000,
						   .flags = RTE_RDMA_CONN_F_ASYNC};
		std::optional<int32_t> at_a, at_b;
		int ret = rte_rdma_connect(pair.a, &conf);

		poll_until(
			[&] {
				rte_rdma_conn *request = nullptr;

				at_a = at_a ? at_a : outcome_at(a, &request);
				at_b = at_b ? at_b : outcome_at(b, &request);
				if (request != nullptr &&
				    (ret = rte_rdma_accept(request, pair.b, &answer)) != 0)
					rte_rdma_reject(request, nullptr, 0);
				if (ret == 0)
					ret = std::min(at_a.value_or(0), at_b.value_or(0));
				return ret != 0 || (at_a && at_b);
			},
			"a connection");
		if (ret != 0) {
			MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
			MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
		}
		return ret;
	}

	void connect()
	{
		rte_rdma_listener *listener = make<rte_rdma_listener>(
			"listener", [&] { return rte_rdma_listen(b.worker, nullptr); },
			rte_rdma_listener_destroy);
		const Pair pair = {add_qp(a), add_qp(b)};

		step("connecting",
		     [&] { return try_connecting(pair, rte_rdma_listener_port(listener)); });
		expect_to_carry(pair.a);
	}

	void make_raw_queues()
	{
		const rte_rdma_wq_conf queue = {.pool = pool, .depth = 16};
		rte_rdma_wq *const wqs[] = {MAKE(wq, b.worker, &queue), MAKE(wq, b.worker, &queue)};
		rte_rdma_rss_qp_conf rss = {.table = MAKE(rss_table, wqs, 1)};
		const rte_rdma_flow_conf hashed = {.rss_qp = MAKE(rss_qp, &rss), .priority = 1};
		const rte_rdma_flow_conf direct = {.wq = wqs[0],
						   .value = {.ether_type = 0x88b5},
						   .mask = {.ether_type = 0xffff}};

		MAKE(raw_qp, a.worker, nullptr);
		MAKE(flow, &hashed);
		MAKE(flow, &direct);
		step("table change", [&] { return rte_rdma_rss_table_modify(rss.table, wqs, 2); });
		rss.fields = RTE_RDMA_RSS_IPV4;
		step("hash change", [&] { return rte_rdma_rss_qp_modify(hashed.rss_qp, &rss); });
	}

	void make_port()
	{
		rte_eth_conf conf{};
		uint16_t port = 0;

		probe("net_rdma0", std::string("rdma=") + a.info.name);
		MUST(rte_eth_dev_get_port_by_name("net_rdma0", &port));
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4;
		step("configuring", [&] { return rte_eth_dev_configure(port, 2, 1, &conf); });
		for (uint16_t queue = 0; queue < 2; queue++)
			step("receive queue", [&] {
				return rte_eth_rx_queue_setup(port, queue, 64, SOCKET_ID_ANY,
							      nullptr, pool);
			});
		step("transmit queue",
		     [&] { return rte_eth_tx_queue_setup(port, 0, 64, SOCKET_ID_ANY, nullptr); });
		step(
			"starting", [&] { return rte_eth_dev_start(port); },
			[=] { return rte_eth_dev_stop(port); });
		step("promiscuous mode", [&] { return rte_eth_promiscuous_enable(port); });
	}

#undef MAKE

	const Target &target;
	const Saboteur &saboteur;
	rte_mempool *pool;
	const Buffer &data;
	Side a, b;
	rte_rdma_mr *exposed = nullptr;
	std::vector<std::pair<std::string, std::function<int()>>> undoings;
};

class Exhaustion : public TargetTest {
protected:
	/* What is left on libc's heap is found by LeakSanitizer, in that build. */
	static std::vector<size_t> resources()
	{
		const std::filesystem::directory_iterator fds("/proc/self/fd");
		std::vector<size_t> counts = {
			heap_in_use(), static_cast<size_t>(std::distance(begin(fds), end(fds)))};

		if (mlx5_sim_nb_objects != nullptr)
			counts.push_back(mlx5_sim_nb_objects());
		return counts;
	}

	/* Returns false once the tour has got through without meeting the fault. */
	bool tour_with_fault(const Saboteur &saboteur, int nb_good)
	{
		std::optional<Link> link;

		if (GetParam().link_queues != 0)
			link.emplace(TARGET_LINK, GetParam().link_queues);

		Tour tour(GetParam(), saboteur, pool, *data);

		saboteur.arm(nb_good);
		tour.run();
		EXPECT_EQ(tour.capabilities, a.info.capabilities) << "the fault passed for a lack";
		failed_steps.insert(tour.failed_step);
		return tour.victim != nullptr;
	}

	void fail_each(const Saboteur &saboteur)
	{
		int nb_good = 0;

		pool = mbuf_pool(1023, 2048);
		data = &buffer(256).fill(1);
		close_target();
		tour_with_fault(saboteur, -1);

		const std::vector<size_t> before = resources();

		for (bool met_it = true; met_it; nb_good++) {
			SCOPED_TRACE("fault " + std::to_string(nb_good));
			ASSERT_NO_THROW(met_it = tour_with_fault(saboteur, nb_good));
			ASSERT_EQ(resources(), before);
		}
		std::cout << nb_good - 1 << " faults\n";
		for (const char *name : {"qp", "mr", "pd", "wq", "flow", "starting"})
			EXPECT_EQ(failed_steps.count(name), 1U) << name;
	}

	std::set<std::string> failed_steps;

private:
	rte_mempool *pool = nullptr;
	const Buffer *data = nullptr;
};
RUN_ON_FIRST_TARGET(Exhaustion);

TEST_P(Exhaustion, OfEachAllocationDescriptorAndThreadLeavesNothingAndTheNextTryWorks)
{
	fail_each({failing_arm, failing_victim});
}

TEST_P(Exhaustion, OfEachKernelCommandLeavesNothingAndTheNextTryWorks)
{
	if (mlx5_sim_set_faults == nullptr)
		GTEST_SKIP() << "needs the simulator";

	const auto arm = [](int nb_good) {
		const mlx5_sim_faults faults = {
			.command = {nb_good < 0 ? 0 : ENOMEM, static_cast<uint32_t>(nb_good)}};

		mlx5_sim_counters_reset();
		mlx5_sim_set_faults(&faults);
	};

	fail_each({arm, [] {
			   mlx5_sim_counters counters;

			   mlx5_sim_counters_get(&counters);
			   return counters.failed_commands != 0 ? "a command" : nullptr;
		   }});
}

} // namespace rdma_test
