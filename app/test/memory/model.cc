/* SPDX-License-Identifier: BSD-3-Clause */

/* Random steps on a device and on the reference, which must agree after each. */

#include <cstring>
#include <iostream>
#include <map>

#include <rte_malloc.h>

#include "conformance/heap.h"
#include "exposure.h"
#include "reference.h"

namespace rdma_test {

using reference::Block;
using reference::Piece;
using reference::World;

static constexpr int NB_STEPS = 100000;
static constexpr size_t MAX_OBJECTS = 10; /* Of each kind. */
static constexpr uint32_t MAX_BLOCK = 3000;
static constexpr uint32_t MAX_PIECES = 4;
static constexpr uint32_t REMOTE_RIGHTS = REMOTE_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC;

class Model : public ExposureTest {
protected:
	using Region = reference::Region;
	using Window = reference::Window;

	struct Channel : reference::Connection {
		Pair pair;
		rte_rdma_cq *cq;
	};

	/* What a peer has been told, whether or not it still holds. */
	struct Grant {
		Remote place;
		uint64_t length;
		Channel *channel; /* One that it was good for. */
	};

	void TearDown() override
	{
		close_target();
		for (Block &block : world.blocks)
			block.release(block.allocation);
		ExposureTest::TearDown();
	}

	/* Two domains, and two workers. */
	void open_channels()
	{
		const Side second_worker = open_side(b.dev_id), second_domain = in_new_domain();

		attr = patient();
		attr.mask |= RTE_RDMA_QP_ATTR_MTU;
		attr.mtu = 1024;
		for (const Side &side : {b, second_worker, second_domain}) {
			const Pair pair = {make_qp(a), make_qp(side, {.pd = side.pd})};

			channels.push_back({{side.pd, ++nb_connections},
					    establish(pair, attr, attr),
					    side.cq});
		}
		staging = buffer(MAX_BLOCK * MAX_PIECES + 1).at();
	}

	void step()
	{
		static const struct {
			unsigned int weight;
			void (Model::*run)();
		} steps[] = {
			{5, &Model::allocate},	{3, &Model::free},
			{10, &Model::expose},	{5, &Model::revoke},
			{4, &Model::modify},	{3, &Model::replace_window},
			{15, &Model::bind},	{10, &Model::invalidate},
			{45, &Model::transfer},
		};
		uint64_t lot = below(100);
		const auto *chosen = steps;

		for (; lot >= chosen->weight; chosen++)
			lot -= chosen->weight;
		(this->*chosen->run)();
		for (const Block &block : world.blocks)
			require(memcmp(block.bytes, block.expected.data(), block.expected.size()) ==
					0,
				"memory differs from the reference");
	}

	std::mt19937_64 random;
	std::map<std::string, int> tally;
	HeapWatch watch;

private:
	uint64_t below(uint64_t limit)
	{
		return random() % limit;
	}

	bool chance(unsigned int percent)
	{
		return below(100) < percent;
	}

	template <typename Items> auto pick(Items &items)
	{
		return std::next(items.begin(), below(items.size()));
	}

	Channel &channel_of(const rte_rdma_pd *pd)
	{
		return channels[pd == b.pd ? below(2) : 2];
	}

	static void require(bool holds, const char *complaint)
	{
		if (!holds)
			fail(complaint);
	}

	/* Check and count an outcome, which is a status or a negative errno. True on success. */
	bool agree(const std::string &what, int actual, int expected)
	{
		if (actual != expected)
			fail(what + " gave " + std::to_string(actual) + ", not " +
			     std::to_string(expected));
		tally[actual == 0 ? what : what + " refused"]++;
		return actual == 0;
	}

	bool agree(const std::string &what, Channel &channel, int actual, int expected)
	{
		if (agree(what, actual, expected))
			return true;
		reconnect(channel.pair, attr);
		take_completions(channel.cq);
		world.end(channel);
		channel.id = ++nb_connections;
		return false;
	}

	void tell(const Grant &grant)
	{
		grants.push_back(grant);
		if (grants.size() > 2 * MAX_OBJECTS)
			grants.pop_front();
	}

	/* The large ones make DPDK's heap grow, and later shrink. */
	void allocate()
	{
		if (world.blocks.size() == MAX_OBJECTS)
			return free();

		const size_t length = 1 + below(MAX_BLOCK);
		const bool on_libc_heap = chance(40);
		const size_t slack = !on_libc_heap && chance(10) ? below(6 * MIB) : 0;
		void *allocation = MUST(on_libc_heap ? malloc(length) :
						       rte_malloc("model", length + slack, 0));
		Block block = {allocation, on_libc_heap ? ::free : rte_free,
			       static_cast<uint8_t *>(allocation) + slack / 2,
			       std::vector<uint8_t>(length)};

		fill_pattern(block.expected.data(), length, random());
		memcpy(block.bytes, block.expected.data(), length);
		world.blocks.push_back(std::move(block));
	}

	/* Regions that are left over it die if DPDK gives up their pages. The rest go at once. */
	void free()
	{
		if (world.blocks.empty())
			return;

		const auto block = pick(world.blocks);

		watch.take_releases();
		block->release(block->allocation);

		const std::vector<Range> released = watch.take_releases();

		for (auto next = world.regions.begin(); next != world.regions.end();) {
			const auto region = next++;
			bool covers = false, dies = false;

			for (const Piece &piece : region->pieces) {
				covers |= piece.block == &*block;
				for (const Range &range : released)
					dies |= range.overlaps(
						{piece.block->bytes + piece.offset, piece.length});
			}
			if (dies) {
				region->pieces.clear();
				tally["free while exposed"]++;
			} else if (covers) {
				destroy_windows_on(*region);
				agree("revoke", rte_rdma_mr_destroy(region->mr), 0);
				world.regions.erase(region);
			}
		}
		world.blocks.erase(block);
	}

	void destroy_windows_on(const Region &region)
	{
		world.windows.remove_if([&](const Window &window) {
			return window.region == &region &&
			       MUST(rte_rdma_mw_destroy(window.mw)) == 0;
		});
	}

	uint32_t random_rights()
	{
		return chance(60) ? REMOTE_RIGHTS : random() & REMOTE_RIGHTS;
	}

	/* Give a region new memory, and describe that in a conf, which lasts until the next. */
	rte_rdma_mr_conf choose_memory(Region &region)
	{
		const bool is_list = chance(40);
		rte_rdma_mr_conf conf = {};

		region.pieces.clear();
		region.length = 0;
		list.clear();
		for (uint64_t count = is_list ? 1 + below(MAX_PIECES) : 1; count > 0; count--) {
			Block &block = *pick(world.blocks);
			const size_t size = block.expected.size();
			const size_t offset = below(size) & (chance(50) ? ~size_t(7) : SIZE_MAX);
			const size_t length = chance(50) ? size - offset : 1 + below(size - offset);

			region.pieces.push_back({&block, offset, length});
			list.push_back({block.bytes + offset, length});
			region.length += length;
		}
		if (is_list)
			conf = {.buffers = list.data(), .nb_buffers = uint32_t(list.size())};
		else
			conf = {list[0].addr, list[0].length};
		region.place.addr = uint64_t(conf.addr);
		if (chance(40)) {
			const uint64_t choices[] = {0, random() >> 1, 0 - region.length};

			conf.flags = RTE_RDMA_MR_F_REMOTE_ADDR;
			conf.remote_addr = region.place.addr = choices[below(std::size(choices))];
		}
		return conf;
	}

	void expose()
	{
		if (world.regions.size() == MAX_OBJECTS || world.blocks.empty())
			return revoke();

		Channel &channel = *pick(channels);
		Region region = {.pd = channel.pd, .access = BINDABLE | random_rights()};
		rte_rdma_mr_conf conf = choose_memory(region);

		conf.access = region.access;
		region.mr = make_mr(region.pd, conf);
		region.place.rkey = rte_rdma_mr_rkey(region.mr);
		tell({region.place, region.length, &channel});
		world.regions.push_back(std::move(region));
	}

	void revoke()
	{
		if (world.regions.empty())
			return;

		const auto region = pick(world.regions);

		if (agree("revoke", rte_rdma_mr_destroy(region->mr),
			  world.is_busy(*region) ? -EBUSY : 0))
			world.regions.erase(region);
	}

	void modify()
	{
		if (world.regions.empty() || world.blocks.empty())
			return;

		Region &region = *pick(world.regions);
		Channel &channel = *pick(channels);
		Region draft = region;
		rte_rdma_mr_conf conf = chance(50) ? choose_memory(draft) : rte_rdma_mr_conf{};
		const bool is_faulty = chance(10);
		const int error = is_faulty || draft.pieces.empty() ? -EINVAL : 0;

		draft.pd = channel.pd;
		draft.access = is_faulty ? REMOTE_RIGHTS : BINDABLE | random_rights();
		conf.access = draft.access;
		conf.rkey = chance(40) ? region.place.rkey : 0;
		if (!agree("modify", rte_rdma_mr_modify(region.mr, draft.pd, &conf),
			   world.is_busy(region) ? -EBUSY : error))
			return;
		draft.place.rkey = conf.rkey != 0 ? conf.rkey : rte_rdma_mr_rkey(region.mr);
		require(conf.rkey != 0 || draft.place.rkey != region.place.rkey,
			"the old key stays");
		region = draft;
		tell({region.place, region.length, &channel});
	}

	void replace_window()
	{
		Window window = {.pd = pick(channels)->pd,
				 .type = chance(35) ? RTE_RDMA_MW_TYPE_1 : RTE_RDMA_MW_TYPE_2};

		if (world.windows.size() == MAX_OBJECTS) {
			const auto old = pick(world.windows);

			MUST(rte_rdma_mw_destroy(old->mw));
			world.windows.erase(old);
		}
		window.mw = make_mw(window.pd, window.type);
		window.place.rkey = rte_rdma_mw_rkey(window.mw);
		world.windows.push_back(window);
	}

	void bind()
	{
		if (world.windows.empty() || world.regions.empty())
			return replace_window();

		Window &window = *pick(world.windows);
		Region &region = *pick(world.regions);
		Channel &channel = channel_of(window.pd);
		const bool is_type_1 = window.type == RTE_RDMA_MW_TYPE_1;
		const bool unbinds = is_type_1 && chance(25);
		const bool from_zero = !is_type_1 && chance(30);
		const uint64_t offset = below(region.length);
		const rte_rdma_bind request = {
			window.mw,
			region.mr,
			offset,
			unbinds ? 0 : 1 + below(region.length - offset),
			random_rights(),
			window.place.rkey ^ uint32_t(below(256)),
			from_zero ? RTE_RDMA_BIND_F_ZERO_BASED : 0,
		};
		const bool fails = (!is_type_1 && window.region != nullptr) ||
				   (!unbinds && region.pieces.empty());

		if (!agree("post", try_post(channel.pair.b, bind_wr(request)),
			   unbinds || region.pd == window.pd ? 0 : EINVAL) ||
		    !agree("bind", channel, next_completion(channel.cq).status,
			   fails ? RTE_RDMA_WINDOW_ERROR : RTE_RDMA_SUCCESS))
			return;
		window.place = {from_zero ? 0 : region.place.addr + offset, request.rkey};
		window.region = unbinds ? nullptr : &region;
		window.offset = offset;
		window.length = request.length;
		window.access = request.access;
		window.connection = channel.id;
		last_bound = {window.place, std::max<uint64_t>(window.length, 1), &channel};
		tell(last_bound);
	}

	void invalidate()
	{
		if (world.windows.empty() || last_bound.channel == nullptr)
			return;

		const Window &some = *pick(world.windows);
		const Grant grant =
			chance(70) ? last_bound : Grant{some.place, 0, &channel_of(some.pd)};
		Channel &channel = chance(90) ? *grant.channel : *pick(channels);
		const uint32_t rkey = chance(90) ? grant.place.rkey : pick(grants)->place.rkey;
		const bool by_peer = chance(50);
		Window *window = world.invalidated(channel, rkey, by_peer);

		if (by_peer) {
			post(channel.pair.b, recv_wr(nullptr, 0));
			if (agree("send with invalidate", channel,
				  perform(channel.pair.a, a.cq,
					  invalidating(send_wr(nullptr, 0), rkey)),
				  window != nullptr ? RTE_RDMA_SUCCESS :
						      RTE_RDMA_REMOTE_ACCESS_ERROR))
				require(next_completion(channel.cq).invalidated_rkey == rkey,
					"the receive names another key");
		} else {
			agree("invalidate", channel,
			      perform(channel.pair.b, channel.cq, invalidate_wr(rkey)),
			      window != nullptr ? RTE_RDMA_SUCCESS : RTE_RDMA_WINDOW_ERROR);
		}
		if (window != nullptr)
			window->region = nullptr;
	}

	/* Mostly within a recent grant; at times one byte beyond either of its ends. */
	void transfer()
	{
		if (grants.empty())
			return expose();

		const Grant grant = chance(50) ? grants.back() : *pick(grants);
		Channel &channel = chance(90) ? *grant.channel : *pick(channels);
		const int64_t offset = chance(30) ? -int64_t(chance(15)) : below(grant.length);
		const uint64_t rest = grant.length - offset;
		const uint32_t length =
			chance(30) ? rest + (offset >= 0 && chance(15)) : 1 + below(rest);

		if (chance(20))
			fetch_add(channel,
				  {(grant.place.addr + offset) & ~UINT64_C(7), grant.place.rkey});
		else
			copy(channel, grant.place + offset, length, chance(50));
	}

	void copy(Channel &channel, Remote place, uint32_t length, bool writes)
	{
		const std::vector<Piece> pieces = world.reach(
			channel, place, length,
			writes ? RTE_RDMA_ACCESS_REMOTE_WRITE : RTE_RDMA_ACCESS_REMOTE_READ);
		const uint8_t *local = staging;

		if (writes)
			fill_pattern(staging, length, random());
		else
			memset(staging, BLANK, length);
		if (!agree(writes ? "write" : "read", channel,
			   perform(channel.pair.a, a.cq,
				   (writes ? write_wr : read_wr)(staging, length, place, 0)),
			   pieces.empty() ? RTE_RDMA_REMOTE_ACCESS_ERROR : RTE_RDMA_SUCCESS))
			return require(writes || is_blank(staging, length),
				       "a refused read has data");
		for (const Piece &piece : pieces) {
			uint8_t *expected = &piece.block->expected[piece.offset];

			if (writes)
				memcpy(expected, local, piece.length);
			require(writes || memcmp(expected, local, piece.length) == 0,
				"a read has the wrong data");
			local += piece.length;
		}
		tally["copy across buffers"] += pieces.size() > 1;
	}

	void fetch_add(Channel &channel, Remote place)
	{
		const std::vector<Piece> pieces =
			world.reach(channel, place, 8, RTE_RDMA_ACCESS_REMOTE_ATOMIC);
		const uint64_t amount = random();
		rte_rdma_status status = RTE_RDMA_SUCCESS;
		uint64_t word;

		if (pieces.empty())
			status = RTE_RDMA_REMOTE_ACCESS_ERROR;
		else if (pieces.size() > 1 ||
			 uint64_t(pieces[0].block->bytes + pieces[0].offset) % 8 != 0)
			status = RTE_RDMA_REMOTE_INVALID_REQUEST;
		if (!agree("atomic", channel,
			   perform(channel.pair.a, a.cq, fetch_add_wr(staging, place, amount)),
			   status))
			return;

		uint8_t *expected = &pieces[0].block->expected[pieces[0].offset];

		require(memcmp(expected, staging, sizeof(word)) == 0,
			"an atomic has the wrong value");
		memcpy(&word, expected, sizeof(word));
		word += amount;
		memcpy(expected, &word, sizeof(word));
	}

	World world;
	std::deque<Channel> channels;
	std::deque<Grant> grants;
	Grant last_bound{};
	std::vector<rte_rdma_range> list;
	rte_rdma_qp_attr attr{};
	uint64_t nb_connections = 0;
	uint8_t *staging = nullptr;
};
RUN_ON_FIRST_TARGET(Model);

TEST_P(Model, AgreesWithTheReferenceOverRandomSteps)
{
	SKIP_WITHOUT(BOTH_WINDOW_TYPES | RTE_RDMA_CAPA_MR_REMOTE_ADDR | RTE_RDMA_CAPA_MR_LIST |
		     RTE_RDMA_CAPA_ATOMIC | RTE_RDMA_CAPA_CHOOSE_NUMBERS);

	const char *chosen = getenv("DPDK_RDMA_SEEDS");
	const uint64_t seed = chosen != nullptr ? std::stoull(chosen) : 1;
	const CapturedLog refusals;

	/* Now, as a sanitizer ends the process where it finds a fault. */
	std::cout << "DPDK_RDMA_SEEDS=" << seed << std::endl;
	random.seed(seed);
	open_channels();
	for (int i = 0; i < NB_STEPS; i++)
		ASSERT_NO_THROW(step()) << "at step " << i << " with DPDK_RDMA_SEEDS=" << seed;

	/* A run that seldom meets an outcome has gone soft. */
	for (const std::string what : {"write", "read", "atomic", "revoke", "modify", "bind",
				       "invalidate", "send with invalidate"}) {
		EXPECT_GE(tally[what], 200) << what;
		EXPECT_GE(tally[what + " refused"], 200) << what;
	}
	EXPECT_GE(tally["copy across buffers"], 200);
	if (watch.sees_events()) {
		EXPECT_GE(tally["free while exposed"], 20);
	}
	for (const auto &[what, count] : tally)
		std::cout << what << ": " << count << "\n";
}

} // namespace rdma_test
