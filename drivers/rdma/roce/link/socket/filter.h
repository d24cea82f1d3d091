/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_FILTER_H
#define ROCE_LINK_SOCKET_FILTER_H

/* The classic BPF program by which the kernel picks one of the sockets on port 4791. */

#include <linux/filter.h>
#include <stdint.h>

#define ROCE_FILTER_FRONTS 8U

struct roce_filter {
	uint16_t nb_steps, nb_fronts;
	uint16_t fronts[ROCE_FILTER_FRONTS];
	struct sock_filter steps[BPF_MAXINSNS];
};

void roce_filter_start(struct roce_filter *filter);

/* Each names a socket by its index. The first to be added for a block or a port counts. */
void roce_filter_add_block(struct roce_filter *filter, uint16_t block, uint16_t index);
void roce_filter_add_port(struct roce_filter *filter, uint16_t port, uint16_t index);
/* Other packets go to any of these, so that a repeat gets past a process that is stopped. */
void roce_filter_add_front(struct roce_filter *filter, uint16_t index);

/* Give it to the group that this socket is in. */
void roce_filter_attach(struct roce_filter *filter, int fd);

#endif /* ROCE_LINK_SOCKET_FILTER_H */
