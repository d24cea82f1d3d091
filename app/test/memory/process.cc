/* SPDX-License-Identifier: BSD-3-Clause */

/* A forked child shares the owner's hugepages, and so its queues. */

#include <sys/wait.h>
#include <unistd.h>

#include "exposure.h"

using namespace rdma_test;

EXPOSURE_SUITE(ForkedChild);

/* The errno of a burst call that must take nothing. */
#define BURST_ERRNO(...) (rte_errno = 0, (__VA_ARGS__) == 0 ? rte_errno : 0)

TEST_P(ForkedChild, IsRefusedEverythingAndTheOwnerGoesOn)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ | RTE_RDMA_CAPA_MW_TYPE_2);

	const Pair pair = pair_to(b);
	Buffer &message = buffer(100).fill(1);
	Buffer &inbox = buffer(100);
	rte_rdma_mr *mr = expose(b.pd, inbox);
	rte_rdma_mw *mw = make_mw(b.pd);
	rte_rdma_srq *srq = MUST(rte_rdma_srq_create(b.worker, nullptr));
	rte_rdma_cq *idle_cq = MUST(rte_rdma_cq_create(b.worker, nullptr));
	rte_rdma_pd *idle_pd = MUST(rte_rdma_pd_create(b.dev_id, nullptr));
	rte_rdma_worker *idle = MUST(rte_rdma_worker_create(b.dev_id, nullptr));
	rte_rdma_context *context = MUST(rte_rdma_context_create(b.dev_id, nullptr));
	const rte_rdma_send_wr send = send_wr(message.at(), message.size(), 2);
	const rte_rdma_recv_wr recv = recv_wr(inbox.at(), inbox.size());
	const rte_rdma_mr_conf mr_conf = {.length = 64};
	const rte_rdma_qp_conf qp_conf = {.send_cq = b.cq};
	const rte_rdma_conn_conf conn_conf = {.addr = b.addr, .port = 1};
	rte_rdma_completion completion;
	rte_rdma_event event;
	rte_rdma_qp_attr attr;
	rte_rdma_info info;

	/* The child must neither take this completion nor add another. */
	post(pair.a, write_wr(message.at(), 1, remote(mr), 1));
	settle();

	const size_t heap = heap_in_use();
	const pid_t child = MUST(fork());

	if (child == 0) {
		CapturedLog log;

		alarm(PATIENCE.count());

		const int errors[] = {
			BURST_ERRNO(rte_rdma_post_send(pair.a, &send, 1)),
			BURST_ERRNO(rte_rdma_post_recv(pair.b, &recv, 1)),
			BURST_ERRNO(rte_rdma_cq_poll(a.cq, &completion, 1)),
			BURST_ERRNO(rte_rdma_srq_queue(srq, &recv, 1)),
			BURST_ERRNO(rte_rdma_event_poll(a.worker, &event, 1)),
			-rte_rdma_worker_poll(a.worker),
			-rte_rdma_worker_wait(a.worker, 0),
			-rte_rdma_worker_release(a.worker),
			-rte_rdma_worker_acquire(idle),
			-rte_rdma_worker_launch(idle, 1, nullptr, nullptr),
			-rte_rdma_worker_destroy(idle),
			-rte_rdma_async_call(
				idle, [](void *) { return 0; }, nullptr),
			-rte_rdma_info_get(a.dev_id, &info),
			-rte_rdma_stats_reset(a.dev_id),
			ERRNO_OF(rte_rdma_worker_create(a.dev_id, nullptr)),
			ERRNO_OF(rte_rdma_cq_create(idle, nullptr)),
			ERRNO_OF(rte_rdma_qp_create(b.worker, &qp_conf)),
			ERRNO_OF(rte_rdma_mr_alloc(b.pd, &mr_conf)),
			ERRNO_OF(rte_rdma_listen(b.worker, nullptr)),
			-rte_rdma_connect(pair.a, &conn_conf),
			-rte_rdma_cq_arm(a.cq, 0),
			-rte_rdma_srq_arm(srq, 1),
			-rte_rdma_qp_query(pair.a, &attr),
			-move_to(pair.a, RTE_RDMA_QP_ERR),
			-rte_rdma_qp_drain(pair.a, 0),
			-rte_rdma_qp_destroy(pair.a),
			-rte_rdma_cq_destroy(idle_cq),
			-rte_rdma_srq_destroy(srq),
			-rte_rdma_mr_modify(mr, nullptr, nullptr),
			-rte_rdma_mr_destroy(mr),
			-rte_rdma_mw_destroy(mw),
			-rte_rdma_pd_map(idle_pd, &info, sizeof(info)),
			-rte_rdma_pd_destroy(idle_pd),
			-rte_rdma_context_destroy(context),
			-rte_rdma_close(a.dev_id),
		};

		for (size_t i = 0; i < std::size(errors); i++)
			if (errors[i] != EPERM)
				_exit(10 + static_cast<int>(i));
		_exit(log.take().find("forked child") != std::string::npos &&
				      rte_rdma_count_avail() == 0 ?
			      0 :
			      1);
	}

	int status = -1;

	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_TRUE(WIFEXITED(status));
	EXPECT_EQ(WEXITSTATUS(status), 0) << "from 10 on, that counts the calls";
	EXPECT_EQ(heap_in_use(), heap);
	post(pair.b, recv);
	post(pair.a, send);
	EXPECT_TRUE(in_order(next_completions(a.cq, 2), RTE_RDMA_SUCCESS, 1));
	EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, message.size()));
	EXPECT_TRUE(inbox.holds(1));
	EXPECT_TRUE(late_completions(a.cq).empty());
}
