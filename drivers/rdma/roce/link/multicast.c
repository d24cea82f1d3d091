/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the table of memberships, and picks out the frames for groups. */

#include <rte_jhash.h>

#include "link/frames.h"

static unsigned int
bucket_of(const struct rte_rdma_addr *group)
{
	uint32_t words[sizeof(*group) / sizeof(uint32_t)];

	memcpy(words, group, sizeof(words));
	return rte_jhash_32b(words, RTE_DIM(words), 0) % ROCE_MEMBERSHIP_BUCKETS;
}

/* A group's memberships stay side by side. The release pairs with follow(). */
void
roce_memberships_add(struct roce_host *host, struct roce_membership *membership)
{
	const struct rte_rdma_addr *group = &membership->base.group;
	struct roce_membership **link = &host->memberships.buckets[bucket_of(group)];

	rte_spinlock_lock(&host->lock);
	while (*link != NULL && !roce_addr_equal(&(*link)->base.group, group))
		link = &(*link)->next;
	membership->next = *link;
	__atomic_store_n(link, membership, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&host->lock);
}

/* It keeps its own link, for a station that is just passing through it. */
void
roce_memberships_remove(struct roce_host *host, struct roce_membership *membership)
{
	struct roce_membership **link =
		&host->memberships.buckets[bucket_of(&membership->base.group)];

	rte_spinlock_lock(&host->lock);
	while (*link != membership)
		link = &(*link)->next;
	__atomic_store_n(link, membership->next, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&host->lock);
}

static const struct roce_membership *
follow(struct roce_membership *const *link)
{
	return __atomic_load_n(link, __ATOMIC_ACQUIRE);
}

const struct roce_membership *
roce_memberships_next(const struct roce_host *host, const struct rte_rdma_addr *group,
		      const struct roce_membership *last)
{
	const struct roce_membership *next =
		follow(last != NULL ? &last->next : &host->memberships.buckets[bucket_of(group)]);

	while (next != NULL && !roce_addr_equal(&next->base.group, group))
		next = follow(&next->next);
	return next;
}

const struct roce_membership *
roce_memberships_next_group(const struct roce_host *host, unsigned int bucket,
			    const struct roce_membership *last)
{
	const struct roce_membership *next =
		follow(last != NULL ? &last->next : &host->memberships.buckets[bucket]);

	while (last != NULL && next != NULL &&
	       roce_addr_equal(&next->base.group, &last->base.group))
		next = follow(&next->next);
	return next;
}

void
roce_multicast_or_drop(struct roce_link *link, struct roce_origin origin,
		       const struct rte_mbuf *mbuf, const struct roce_frame *frame,
		       enum roce_frame_kind kind)
{
	if (kind == ROCE_FRAME_ROCE && roce_mac_is_multicast(frame->ethernet))
		link->station->host->hooks->take_multicast(link->station, origin, mbuf, frame);
	else
		roce_frames_drop_other(link, origin, mbuf, frame, kind);
}
