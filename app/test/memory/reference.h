/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_MEMORY_REFERENCE_H
#define TEST_MEMORY_REFERENCE_H

/* What keys ought to allow, and memory ought to hold, worked out by searching plain lists. */

#include <list>
#include <vector>

#include "support/request.h"

namespace rdma_test::reference {

struct Block {
	void *allocation;
	void (*release)(void *);
	uint8_t *bytes; /* A stretch of the allocation, which regions may cover. */
	std::vector<uint8_t> expected;
};

struct Piece {
	Block *block;
	size_t offset;
	size_t length;
};

struct Region {
	rte_rdma_mr *mr;
	rte_rdma_pd *pd;
	Remote place;
	uint64_t length;
	uint32_t access;
	std::vector<Piece> pieces; /* None once it is dead. */
};

struct Window {
	rte_rdma_mw *mw;
	rte_rdma_pd *pd;
	rte_rdma_mw_type type;
	Remote place;
	Region *region; /* NULL while unbound. */
	uint64_t offset;
	uint64_t length;
	uint32_t access;
	uint64_t connection;
};

/* A QP from one reset to the next. */
struct Connection {
	rte_rdma_pd *pd;
	uint64_t id;
};

struct World {
	/* The memory that a request reaches, in order; none if it must be refused. */
	std::vector<Piece> reach(const Connection &over, Remote place, uint64_t length,
				 uint32_t right) const;

	/* The window that an invalidation unbinds; NULL if it must be refused. */
	Window *invalidated(const Connection &over, uint32_t rkey, bool by_peer);

	/* Its QP is reset. */
	void end(const Connection &connection);

	bool is_busy(const Region &region) const;

	std::list<Block> blocks;
	std::list<Region> regions;
	std::list<Window> windows;
};

} // namespace rdma_test::reference

#endif /* TEST_MEMORY_REFERENCE_H */
