/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_UVERBS_H
#define SIM_UVERBS_H

/* The kernel's side of verbs: contexts, the objects in them, and the commands that make those. */

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "file.h"
#include "port.h"

#define MAX_OBJECTS_OF_A_KIND (1U << 18)
#define MAX_QPS (1U << 15)
#define MAX_QUEUE_DEPTH (1U << 15)
#define MAX_CQ_DEPTH (1U << 22)
#define MAX_SEND_WQE_SIZE 1024
#define MAX_RECV_WQE_SIZE 512
#define MAX_RD_ATOMIC 16
#define MAX_RSS_TABLE_SIZE 2048
#define BLUEFLAME_REGISTER_SIZE 512

/* An object uses only kinds below its own. */
enum object_kind {
	OBJECT_FLOW,
	OBJECT_MATCHER,
	OBJECT_RSS_QP,
	OBJECT_RSS_TABLE,
	OBJECT_WQ,
	OBJECT_QP,
	OBJECT_SRQ,
	OBJECT_CQ,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_AH,
	OBJECT_PD,
	OBJECT_UAR,
	NB_OBJECT_KINDS
};

/* The first member of each. */
struct object {
	LIST_ENTRY(object) link;
	enum object_kind kind;
	struct context *context;
	struct object *pd; /* Or NULL. */
	uint32_t handle;
	uint32_t nb_users;
	uint64_t user_handle;
	uint32_t nb_events_read;
	void (*release)(struct object *object); /* Or NULL. */
};

struct context {
	LIST_ENTRY(context) link;
	struct file *async_events;
	bool dead; /* Its device was removed. */
	bool needs_inline_header;
	LIST_HEAD(, object) objects[NB_OBJECT_KINDS];
};

/* The driver's parts, and the response, are zero beyond what the caller gave. */
struct command {
	struct file *file;
	struct context *context;
	const void *in;
	const void *driver_in;
	void *out;
	void *driver_out;
	size_t out_size;
	size_t in_size; /* Of an extended command. */
};

extern const struct file_ops uverbs_ops;

/* Zeroed. NULL if the device has no more of that kind. */
void *object_create(struct context *context, enum object_kind kind, size_t size, struct object *pd);

/* With a context of NULL, in any. */
void *object_find(const struct context *context, enum object_kind kind, uint32_t handle);

void object_free(struct object *object);

/* Returns an errno. `nb_events_read` may be NULL. */
int object_destroy(struct context *context, enum object_kind kind, uint32_t handle,
		   uint32_t *nb_events_read);

uint32_t object_count(void);

void object_raise(struct object *object, enum ibv_event_type type);

void context_close(struct file *file);
void context_broadcast(enum ibv_event_type type);
void context_disassociate_all(void);

/* Commands return 0 or an errno. */
int context_create(const struct command *command);
int context_create_channel(const struct command *command);
int device_query(const struct command *command);
int device_query_ex(const struct command *command);
int device_query_port(const struct command *command);
int pd_create(const struct command *command);
int pd_destroy(const struct command *command);
int ah_create(const struct command *command);
int ah_destroy(const struct command *command);
int mr_create(const struct command *command);
int mr_modify(const struct command *command);
int mr_destroy(const struct command *command);
int mw_create(const struct command *command);
int mw_destroy(const struct command *command);
int cq_create(const struct command *command);
int cq_create_ex(const struct command *command);
int cq_destroy(const struct command *command);
int srq_create(const struct command *command);
int srq_modify(const struct command *command);
int srq_query(const struct command *command);
int srq_destroy(const struct command *command);
int qp_create(const struct command *command);
int qp_create_ex(const struct command *command);
int qp_modify(const struct command *command);
int qp_query(const struct command *command);
int qp_destroy(const struct command *command);
int multicast_attach(const struct command *command);
int multicast_detach(const struct command *command);
int wq_create(const struct command *command);
int wq_modify(const struct command *command);
int wq_destroy(const struct command *command);
int rss_table_create(const struct command *command);
int rss_table_destroy(const struct command *command);
int rss_qp_create(const struct command *command);
int flow_create(const struct command *command);
int flow_destroy(const struct command *command);

/* These take an ioctl. */
int context_create_by_ioctl(struct file *file, struct ib_uverbs_ioctl_hdr *header);
int context_give_async_fd(struct file *file, struct ib_uverbs_ioctl_hdr *header);
int mr_create_from_dmabuf(struct file *file, struct ib_uverbs_ioctl_hdr *header);

/* An attribute that libibverbs always sends. */
struct ib_uverbs_attr *attr_of(struct ib_uverbs_ioctl_hdr *header, uint16_t id);
void attr_answer(struct ib_uverbs_ioctl_hdr *header, uint16_t id, const void *bytes, size_t size);

int matcher_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header);
int uar_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header);
int uar_mmap(struct file *file, off_t offset, int *fd);

#endif /* SIM_UVERBS_H */
