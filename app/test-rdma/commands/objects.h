/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_OBJECTS_H
#define TESTRDMA_COMMANDS_OBJECTS_H

/* The devices as the shell sees them, and the objects that its user has made and named. */

#include <stdbool.h>
#include <sys/queue.h>

#include <rte_rdmadev.h>

#include "commands/syntax.h"

#define MAX_NAME_SIZE 32

/* The shell has a worker of its own on each, so that it leaves a test's workers alone. */
struct device {
	TAILQ_ENTRY(device) link;
	int16_t id;
	struct rte_rdma_info info;
	struct rte_rdma_worker *worker; /* Held only while it is polled or posted to. */
	bool capturing;
};

enum object_kind {
	OBJECT_QP,
	OBJECT_MR,
	OBJECT_RSS,
	OBJECT_ANY,
};

struct object;

/* What its kind does; each may be NULL. The first two are called as the worker. */
struct object_ops {
	unsigned int (*poll)(struct object *object); /* Returns the work done. */
	void (*take_event)(const struct rte_rdma_event *event);
	void (*destroy)(struct object *object);
};

struct object {
	TAILQ_ENTRY(object) link;
	char name[MAX_NAME_SIZE];
	enum object_kind kind;
	struct object_ops ops;
	struct device *device;

	struct rte_rdma_qp *qp;
	struct rte_rdma_cq *cq;
	struct rte_rdma_listener *listener;
	uint32_t qp_type;
	bool connected; /* By the CM. */
	bool awaits_cm; /* A command waits, and will report the outcome. */
	bool awaits_request; /* Likewise. */
	bool explained; /* Its failure has been reported. */
	int outcome; /* A status of a request, or an error of the CM. */

	struct rte_rdma_mr *mr;
	uint64_t size;

	struct rss *rss;
};

extern TAILQ_HEAD(device_list, device) devices;
extern TAILQ_HEAD(object_list, object) objects;

/* Call devices_close() whether or not this succeeds. That destroys the objects too. */
int devices_open(void);
void devices_close(void);

/* Poll the shell's workers, and report what has happened. Returns the work done. */
unsigned int devices_poll(void);

/* These return NULL for no such name. */
struct device *device_named(const char *name);
struct object *object_named(const char *name);

/* Likewise, and they print an error then. */
struct device *argument_device(const struct arguments *arguments);
struct object *argument_object(const struct arguments *arguments, const char *name,
			       enum object_kind kind);

/* Add an empty object by the arguments NAME and DEVICE. Returns NULL after an error. */
struct object *object_add(const struct arguments *arguments, enum object_kind kind);
int object_destroy(struct object *object);

/* Report that a new object cannot be made, by rte_errno, and destroy what there is of it. */
int object_abandon(struct object *object);

/* Print a line about something that no command was waiting for. */
void object_notice(const struct object *object, const char *format, ...) __rte_format_printf(2, 3);

#endif /* TESTRDMA_COMMANDS_OBJECTS_H */
