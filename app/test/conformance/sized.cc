/* SPDX-License-Identifier: BSD-3-Clause */

/* Programs built against older and newer headers: structs travel with their size. */

#include <cstring>

#include "shorthand.h"

namespace rdma_test {

TARGET_SUITE(SizedStruct);

/* What a later release adds to a struct. */
constexpr size_t GROWTH = 8;

/* `call` takes a struct and its size, and returns 0 or an errno. */
template <typename Conf, typename Call>
static void
expect_newer_input_checked(const char *name, const Conf &conf, Call call)
{
	struct {
		Conf known;
		uint8_t unknown[GROWTH];
	} newer = {conf, {}};

	newer.unknown[GROWTH - 1] = 1;
	EXPECT_EQ(call(&newer.known, sizeof(newer)), E2BIG) << name;
	newer.unknown[GROWTH - 1] = 0;
	EXPECT_EQ(call(&newer.known, sizeof(newer)), 0) << name;
}

template <typename Output, typename Call>
static void
expect_output_fits(const char *name, Call call)
{
	constexpr size_t OLDER = sizeof(Output) - sizeof(uint32_t);
	const uint8_t zeros[GROWTH] = {};
	Buffer older(OLDER);
	Buffer newer(sizeof(Output) + GROWTH);

	MUST(call(reinterpret_cast<Output *>(older.at()), older.size()));
	MUST(call(reinterpret_cast<Output *>(newer.at()), newer.size()));
	EXPECT_TRUE(is_blank(older.at(OLDER), GROWTH)) << name;
	EXPECT_EQ(memcmp(older.at(), newer.at(), OLDER), 0) << name;
	EXPECT_EQ(memcmp(newer.at(sizeof(Output)), zeros, GROWTH), 0) << name;
	EXPECT_TRUE(is_blank(newer.at(newer.size()), GROWTH)) << name;
}

TEST_P(SizedStruct, NewerInputIsTakenOnlyIfItsTailIsZero)
{
	const rte_rdma_endpoint peer = {.addr = b.addr, .qp_num = rte_rdma_qp_num(make_qp(b))};
	rte_rdma_qp *qp = make_qp(a);

	expect_newer_input_checked("worker", rte_rdma_worker_conf{}, [&](auto *conf, size_t size) {
		return ERRNO_OF(rte_rdma_worker_create_sized(a.dev_id, conf, size));
	});
	expect_newer_input_checked("pd", rte_rdma_pd_conf{}, [&](auto *conf, size_t size) {
		return ERRNO_OF(rte_rdma_pd_create_sized(a.dev_id, conf, size));
	});
	expect_newer_input_checked(
		"mr", rte_rdma_mr_conf{buffer(8).at(), 8}, [&](auto *conf, size_t size) {
			return ERRNO_OF(rte_rdma_mr_create_sized(a.pd, conf, size));
		});
	expect_newer_input_checked(
		"mr_alloc", rte_rdma_mr_conf{nullptr, 8}, [&](auto *conf, size_t size) {
			return ERRNO_OF(rte_rdma_mr_alloc_sized(a.pd, conf, size));
		});
	expect_newer_input_checked("cq", rte_rdma_cq_conf{}, [&](auto *conf, size_t size) {
		return ERRNO_OF(rte_rdma_cq_create_sized(a.worker, conf, size));
	});
	expect_newer_input_checked(
		"qp", rte_rdma_qp_conf{.send_cq = a.cq}, [&](auto *conf, size_t size) {
			return ERRNO_OF(rte_rdma_qp_create_sized(a.worker, conf, size));
		});
	expect_newer_input_checked(
		"modify", rte_rdma_qp_attr{RTE_RDMA_QP_INIT},
		[&](auto *attr, size_t size) { return -rte_rdma_qp_modify_sized(qp, attr, size); });
	expect_newer_input_checked("establish", rte_rdma_qp_attr{}, [&](auto *attr, size_t size) {
		return -rte_rdma_qp_establish_sized(qp, &peer, attr, size);
	});
	if (capable(RTE_RDMA_CAPA_SRQ))
		expect_newer_input_checked(
			"srq", rte_rdma_srq_conf{}, [&](auto *conf, size_t size) {
				return ERRNO_OF(rte_rdma_srq_create_sized(a.worker, conf, size));
			});
	if (capable(RTE_RDMA_CAPA_GID_EDIT))
		expect_newer_input_checked(
			"gid", rte_rdma_gid{parse_addr("198.51.100.1"), 0, 24},
			[&](auto *gid, size_t size) {
				return -std::min(rte_rdma_gid_add_sized(a.dev_id, gid, size), 0);
			});
}

TEST_P(SizedStruct, OlderInputGetsDefaultsForWhatItLacks)
{
	const rte_rdma_qp_conf conf = {.send_cq = a.cq, .type = UINT32_MAX, .flags = UINT32_MAX};
	const size_t older = offsetof(rte_rdma_qp_conf, type);

	ASSERT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &conf)), EINVAL);
	EXPECT_TRUE(carries(
		establish({MUST(rte_rdma_qp_create_sized(a.worker, &conf, older)), make_qp(b)}),
		a.cq, b.cq));
}

TEST_P(SizedStruct, OutputIsCutOrZeroFilledToTheCallersSize)
{
	rte_rdma_qp *qp = make_pair().a;

	expect_output_fits<rte_rdma_info>("info", [&](auto *info, size_t size) {
		return rte_rdma_info_get_sized(a.dev_id, info, size);
	});
	expect_output_fits<rte_rdma_stats>("stats", [&](auto *stats, size_t size) {
		return rte_rdma_stats_get_sized(a.dev_id, stats, size);
	});
	expect_output_fits<rte_rdma_gid>("gid", [&](auto *gid, size_t size) {
		uint32_t index = 0;

		while (rte_rdma_gid_get_sized(a.dev_id, index, gid, size) == -ENOENT)
			index++;
		return rte_rdma_gid_get_sized(a.dev_id, index, gid, size);
	});
	expect_output_fits<rte_rdma_qp_attr>("attr", [&](auto *attr, size_t size) {
		return rte_rdma_qp_query_sized(qp, attr, size);
	});
	if (capable(RTE_RDMA_CAPA_QP_STATS))
		expect_output_fits<rte_rdma_qp_stats>("qp_stats", [&](auto *stats, size_t size) {
			return rte_rdma_qp_stats_get_sized(qp, stats, size);
		});
}

/* These sit in arrays or inside other structs, so no release may change them. */
static_assert(sizeof(rte_rdma_sge) == 16);
static_assert(sizeof(rte_rdma_send_wr) == 64);
static_assert(sizeof(rte_rdma_recv_wr) == 32);
static_assert(sizeof(rte_rdma_completion) == 64);
static_assert(sizeof(rte_rdma_event) == 32);
static_assert(sizeof(rte_rdma_path) == 64);
static_assert(sizeof(rte_rdma_endpoint) == 64);
static_assert(sizeof(rte_rdma_addr) == 16);
static_assert(sizeof(rte_rdma_bind) == 48);
static_assert(sizeof(rte_rdma_range) == 16);
static_assert(sizeof(rte_rdma_flow_fields) == 64);
static_assert(sizeof(rte_rdma_xstat) == 16);

/* A field added in a struct's padding would not change its size. */
template <typename... Structs>
constexpr bool HAVE_NO_PADDING = (std::has_unique_object_representations_v<Structs> && ...);

static_assert(
	HAVE_NO_PADDING<rte_rdma_info, rte_rdma_gid, rte_rdma_stats, rte_rdma_worker_conf,
			rte_rdma_pd_conf, rte_rdma_mr_conf, rte_rdma_cq_conf, rte_rdma_srq_conf,
			rte_rdma_qp_conf, rte_rdma_qp_attr, rte_rdma_qp_stats, rte_rdma_listen_conf,
			rte_rdma_conn_conf, rte_rdma_conn_info, rte_rdma_quota, rte_rdma_mw_conf,
			rte_rdma_pd_hooks, rte_rdma_wq_conf, rte_rdma_raw_stats,
			rte_rdma_rss_qp_conf, rte_rdma_raw_qp_conf, rte_rdma_flow_conf>);

} // namespace rdma_test
