/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RAW_HOST_H
#define VERBS_RAW_HOST_H

/*
 * A rule is a guest on the kernel's port, and its flows come before the kernel's own. So ahead of
 * them it has *passes*, which send the kernel's frames past all further flows. Ahead of those, it
 * copies the kinds that both need.
 */

#include "device/device.h"

#define VERBS_NB_SHARED_KINDS 4U

struct verbs_pass;

/* Part of a rule. */
struct verbs_guest {
	const struct rte_rdma_flow *rule;
	uint32_t priority; /* The device's, for its passes. */
	struct verbs_pass *passes; /* Under the host's lock. */
	LIST_ENTRY(verbs_guest) link;
};

/* host.c. Those that return an int give 0 or a negative errno, logged. */

extern const struct rte_rdma_flow_conf verbs_shared_kinds[VERBS_NB_SHARED_KINDS];

int verbs_host_open(struct verbs_dev *dev);
void verbs_host_close(struct verbs_dev *dev);
/* Before a rule has flows, and after. */
int verbs_guest_enter(struct verbs_guest *guest, const struct rte_rdma_flow *rule,
		      uint32_t priority);
void verbs_guest_leave(struct verbs_guest *guest);

/* pass.c */

/* Add one to a list. Returns 0 or a positive errno. The match has no ports. */
int verbs_pass_add(struct verbs_pass **list, const struct verbs_dev *dev,
		   const struct rte_rdma_flow_conf *match, uint32_t priority);
void verbs_passes_destroy(struct verbs_pass *list);

/* interface.c. Those that return an int give 0 or a positive errno. */

struct verbs_addrs {
	struct rte_rdma_addr *addrs; /* The caller frees it. */
	size_t count;
};

/* Those of the port's interface, and of the VLANs, bonds and bridges on it. */
int verbs_interface_addrs(const struct verbs_dev *dev, struct verbs_addrs *found);
/* Have the interface ask for a rule's MAC addresses, or no longer, through a packet socket. */
int verbs_interface_filter(struct verbs_dev *dev, int fd, const struct rte_rdma_flow_conf *conf,
			   bool asks);

/* One that names a port is for a service of the application's, at whatever address. */
static inline bool
verbs_rule_spares_kernel(const struct rte_rdma_flow_conf *conf)
{
	return (conf->flags & RTE_RDMA_FLOW_F_EXCLUSIVE) == 0 &&
	       (conf->mask.source_port | conf->mask.dest_port) == 0;
}

/* Narrow a match to the frames that another has too. Returns false if there are none. */
static inline bool
verbs_match_narrow(struct rte_rdma_flow_conf *conf, const struct rte_rdma_flow_conf *other)
{
	const uint8_t *other_value = (const uint8_t *)&other->value;
	const uint8_t *other_mask = (const uint8_t *)&other->mask;
	uint8_t *value = (uint8_t *)&conf->value;
	uint8_t *mask = (uint8_t *)&conf->mask;

	for (size_t i = 0; i < sizeof(conf->mask); i++) {
		if (((value[i] ^ other_value[i]) & mask[i] & other_mask[i]) != 0)
			return false;
		value[i] |= other_value[i];
		mask[i] |= other_mask[i];
	}
	return true;
}

#endif /* VERBS_RAW_HOST_H */
