/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_CHANNEL_H
#define TESTRDMA_DEVICE_CHANNEL_H

/*
 * The connection over which a client and a listener agree on runs. It is an RC QP on the first
 * worker, since a port such as memif carries no TCP, and it notices when the peer dies.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_rdmadev.h>

#include "device/host.h"

#define CHANNEL_MESSAGE_SIZE 1024

enum channel_state {
	CHANNEL_OPEN,
	CHANNEL_CLOSED, /* The peer disconnected. */
	CHANNEL_LOST,
	CHANNEL_STALLED, /* The peer's device answers, and its program does not. */
};

struct channel {
	struct host *host;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	uint8_t *outgoing;
	uint8_t *incoming;
	enum channel_state state;
	uint8_t failure; /* The enum rte_rdma_status that ended it. */
	bool accepting;
	bool sending;
	bool has_message;
	uint32_t message_length;
	uint64_t next_probe_tsc;
	uint64_t timeout_ns; /* Of each wait. The caller sets it once the channel is open. */
	struct rte_rdma_addr own_addr;
	struct rte_rdma_addr peer_addr;
	uint32_t mtu; /* The largest that both ends take. Only the client learns it. */
	unsigned int peer_nb_lcores;
	bool lossy; /* Either end drops frames on purpose. */
};

/* Call channel_close() whether or not these succeed. */
int channel_connect(struct channel *channel, struct host *host, const struct rte_rdma_addr *addr,
		    uint16_t port, bool lossy);

/* It answers the request either way, and does not wait for the client. */
int channel_accept(struct channel *channel, struct host *host, struct rte_rdma_conn *request,
		   bool lossy);
void channel_close(struct channel *channel);

/* Turn a client away. Its channel_connect() fails with the reason. */
void channel_reject(struct rte_rdma_conn *request, const char *reason);

/* Whether channel_receive(), or channel_send(), would return at once. They poll no worker. */
bool channel_has_news(struct channel *channel);
bool channel_can_send(struct channel *channel);

/* End the channel if the peer is too slow. Call it in a loop, with a *deadline that starts as 0. */
void channel_mind_deadline(struct channel *channel, uint64_t *deadline);

/* These wait, and return false if the channel has ended. @p message has CHANNEL_MESSAGE_SIZE. */
bool channel_send(struct channel *channel, const void *message, uint32_t length);
bool channel_receive(struct channel *channel, void *message, uint32_t *length);

/* Stop waiting for a peer that another QP has found dead. */
void channel_abandon(struct channel *channel);

/* Print why the channel ended. Returns STATUS_FAILED. */
int channel_failure(const struct channel *channel);

#endif /* TESTRDMA_DEVICE_CHANNEL_H */
