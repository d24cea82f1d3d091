/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TARGET_H
#define TARGET_H

/* What the target's parts share. Only transport.c and main.c know of RDMA. */

#include <stdbool.h>

#include "nvme.h"

#define DEFAULT_NQN "nqn.2026-01.org.dpdk:rdma"

enum {
	NSID = 1,
	BLOCK_SHIFT = 9,
	TRANSFER_SHIFT = 16,
	MAX_TRANSFER = 1 << TRANSFER_SHIFT,
	MAX_QUEUE_SIZE = 128,
	MAX_IO_QUEUES = 64, /* Of a controller. */
};

/* A queue pair as NVMe sees it. It belongs to one worker. */
struct queue {
	uint16_t id; /* 0 for an admin queue. */
	uint16_t size;
	struct controller *controller; /* NULL before its Connect command. */
	uint32_t epoch; /* The controller's, at that time. */
};

enum reply {
	REPLY_NOW,
	REPLY_AFTER_SYNC,
	REPLY_NEVER,
};

/* A command that is being carried out. What the host sends with it is there before it starts. */
struct task {
	struct nvme_command command;
	uint32_t length; /* Of the host's buffer. */
	/* The command's code sets these, which start as zero. */
	enum reply reply;
	uint64_t result;
	bool returns_data; /* All `length` bytes. */
	uint8_t data[MAX_TRANSFER] __rte_cache_aligned;
};

/* disk.c: the file, and the I/O commands. */

struct disk {
	int fd;
	uint64_t nb_blocks;
	uint32_t identity[4];
};

extern struct disk disk;

void disk_open(const char *path);
/* It blocks, so it is not for a worker. One thread at a time. */
enum nvme_status disk_sync(void);
enum nvme_status disk_execute(struct task *task);

/* admin.c: the admin commands. */

extern const char *subsystem_nqn;

/* The part of a controller that they change. */
struct admin_state {
	uint32_t keep_alive_ms; /* 0 for no limit. */
	bool awaits_event;
};

enum nvme_status admin_execute(uint16_t controller_id, struct admin_state *state,
			       struct task *task);

/* controller.c: the controllers, whose queues may be on any workers. */

enum nvme_status controller_execute(struct queue *queue, struct task *task);
/* Has its controller been reset or ended, or has the host stopped keeping it alive? */
bool controller_has_dropped(const struct queue *queue);
/* The queue is ending. With an admin queue, so does its controller. */
void controller_leave(struct queue *queue);

/* transport.c: NVMe on RDMA. A server is one worker's share, and all but the first call hold it. */

struct server *server_create(int16_t dev_id, int socket_id);
struct rte_rdma_worker *server_worker(const struct server *server);
void server_poll(struct server *server);
/* End its connections gracefully, and print its counts. */
void server_finish(struct server *server);

#endif /* TARGET_H */
