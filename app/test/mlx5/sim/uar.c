/* SPDX-License-Identifier: BSD-3-Clause */

/* UAR pages: ordinary memory, in which the NIC looks for what was written since it last looked. */

#include <sys/mman.h>
#include <unistd.h>

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "nic.h"

#define FIRST_PAGE 0x10000 /* Offsets below it are libmlx5's commands. */
#define FIRST_REGISTER 0x800
#define NB_BUFFERS 4 /* Each register has two. */

static LIST_HEAD(, uar) uars;

static size_t
page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static uint8_t *
buffer_of(const struct uar *uar, size_t index)
{
	return uar->page + FIRST_REGISTER + index * UAR_BUFFER_SIZE;
}

static const uint8_t *
register_of(const struct uar *uar, size_t buffer_index)
{
	return buffer_of(uar, buffer_index & ~(size_t)1);
}

static void
wipe_buffer(uint8_t *buffer)
{
	memset(buffer + sizeof(uint64_t), UAR_BLANK, UAR_BUFFER_SIZE - sizeof(uint64_t));
}

void
uar_wipe(void)
{
	struct uar *uar;

	LIST_FOREACH(uar, &uars, link)
		for (size_t i = 0; i < NB_BUFFERS; i++)
			wipe_buffer(buffer_of(uar, i));
}

static void
release(struct object *object)
{
	struct uar *uar = (struct uar *)object;

	LIST_REMOVE(uar, link);
	munmap(uar->page, page_size());
	if (uar->fd >= 0)
		close(uar->fd);
}

static struct uar *
create(struct context *context)
{
	struct uar *uar = object_create(context, OBJECT_UAR, sizeof(*uar), NULL);

	if (uar == NULL)
		return NULL;
	/* Our own mapping outlasts the library's. */
	uar->fd = memfd_create("mlx5-sim-uar", MFD_CLOEXEC);
	if (uar->fd < 0 || ftruncate(uar->fd, (off_t)page_size()) != 0)
		sim_die("make a UAR");
	uar->page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, uar->fd, 0);
	if (uar->page == MAP_FAILED)
		sim_die("map a UAR");
	for (size_t i = 0; i < NB_BUFFERS; i++)
		wipe_buffer(buffer_of(uar, i));
	uar->base.release = release;
	LIST_INSERT_HEAD(&uars, uar, link);
	return uar;
}

static bool
asks_for_blueflame(const struct ib_uverbs_ioctl_hdr *header)
{
	for (unsigned int i = 0; i < header->num_attrs; i++)
		if (header->attrs[i].attr_id == MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE)
			return header->attrs[i].data == MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF;
	return false;
}

int
uar_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct uar *uar;

	if (header->method_id == MLX5_IB_METHOD_UAR_OBJ_DESTROY)
		return object_destroy(context, OBJECT_UAR, (uint32_t)header->attrs[0].data, NULL);
	if (context->dead)
		return EIO;
	if (sim.faults.no_write_combining && asks_for_blueflame(header))
		return EOPNOTSUPP;
	uar = create(context);
	if (uar == NULL)
		return ENOMEM;
	for (unsigned int i = 0; i < header->num_attrs; i++) {
		struct ib_uverbs_attr *attr = &header->attrs[i];

		if (attr->attr_id == MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE)
			attr->data = uar->base.handle;
		else if (attr->attr_id == MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET)
			*(uint64_t *)pointer_of(attr->data) =
				(FIRST_PAGE + uar->base.handle) * page_size();
		else if (attr->attr_id == MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH)
			*(uint32_t *)pointer_of(attr->data) = (uint32_t)page_size();
		else if (attr->attr_id == MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID)
			*(uint32_t *)pointer_of(attr->data) = uar->base.handle;
	}
	return 0;
}

int
uar_mmap(struct file *file, off_t offset, int *fd)
{
	struct uar *uar =
		object_find(file->owner, OBJECT_UAR, (uint32_t)(offset / page_size() - FIRST_PAGE));

	if (uar == NULL || uar->fd < 0)
		return EINVAL;
	*fd = uar->fd;
	uar->fd = -1;
	return 0;
}

/* No doorbell is 0, as no queue has that number. */
static uint64_t
take_word(uint8_t *place)
{
	uint64_t *word = (uint64_t *)(void *)place;

	return LOAD(word) != 0 ? __atomic_exchange_n(word, 0, __ATOMIC_ACQ_REL) : 0;
}

static void
scan_page(struct uar *uar)
{
	uint64_t headers[NB_BUFFERS];

	for (size_t i = 0; i < NB_BUFFERS; i++) {
		headers[i] = take_word(buffer_of(uar, i));
		if (headers[i] != 0) {
			doorbell_ring(uar, register_of(uar, i), headers[i], buffer_of(uar, i));
			wipe_buffer(buffer_of(uar, i));
		}
	}
	for (size_t i = 0; i < NB_BUFFERS; i++)
		if (headers[i] != 0)
			doorbell_assume_overwritten(uar, register_of(uar, i), headers[i]);
}

void
uar_scan(void)
{
	struct uar *uar;

	LIST_FOREACH(uar, &uars, link) {
		uint64_t arm = take_word(uar->page + MLX5_CQ_DOORBELL);

		if (uar->base.context->dead)
			continue;
		if (arm != 0)
			cq_ring_arm(uar, be64toh(arm));
		scan_page(uar);
	}
}

void
uar_audit(uint64_t patience_ns)
{
	struct uar *uar;
	struct qp *qp;

	LIST_FOREACH(uar, &uars, link)
		LIST_FOREACH(qp, &uar->qps, uar_link)
			if (!uar->base.context->dead)
				doorbell_audit(qp, patience_ns);
}
