/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_MULTICAST_H
#define ROCE_LINK_MULTICAST_H

/* A host's memberships of groups. Control threads change them under its lock; stations read. */

#include <rte_rdmadev_pmd.h>

#include "link/link.h"

#define ROCE_MEMBERSHIP_BUCKETS 256U

struct roce_host;

struct roce_membership {
	struct rte_rdma_membership base;
	struct roce_membership *next; /* In its bucket. */
	uint32_t qp_num;
};

struct roce_memberships {
	struct roce_membership *buckets[ROCE_MEMBERSHIP_BUCKETS];
};

void roce_memberships_add(struct roce_host *host, struct roce_membership *membership);
void roce_memberships_remove(struct roce_host *host, struct roce_membership *membership);

/* The rest is for stations, and for whoever has the lock. */

/* The group's first membership, for NULL, or else its next; or NULL. */
const struct roce_membership *roce_memberships_next(const struct roce_host *host,
						    const struct rte_rdma_addr *group,
						    const struct roce_membership *last);

static inline bool
roce_host_is_in(const struct roce_host *host, const struct rte_rdma_addr *group)
{
	return roce_memberships_next(host, group, NULL) != NULL;
}

/* Likewise for a bucket, with one membership of each of its groups. */
const struct roce_membership *roce_memberships_next_group(const struct roce_host *host,
							  unsigned int bucket,
							  const struct roce_membership *last);

/* For roce_link_ops::take_other: hand over RoCE that is for a group, and count the rest. */
void roce_multicast_or_drop(struct roce_link *link, struct roce_origin origin,
			    const struct rte_mbuf *mbuf, const struct roce_frame *frame,
			    enum roce_frame_kind kind);

#endif /* ROCE_LINK_MULTICAST_H */
