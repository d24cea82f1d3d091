/* SPDX-License-Identifier: BSD-3-Clause */

/* Calls that are newer than the oldest headers that this builds with, and rest on older calls. */

#include <unistd.h>

#include "verbs/verbs.h"

/* In 100 Mb/s: the one lane that ibv_query_port() reports. */
#define PORT_SPEED 100

enum {
	HAS_IOVA = 1 << 0,
	HAS_ADDR = 1 << 1,
	HAS_BUFFER = 1 << 5,
};

/* struct ibv_buf, which is opaque. */
struct buffer {
	struct ibv_pd *pd;
	void *addr;
	size_t size;
};

/* struct ibv_mr_init_attr. A caller's ends after the last field that its mask can name. */
struct region_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	const struct buffer *buffer;
};

/* Under other names, as newer headers declare them with their own types. */
int query_port_speed(struct ibv_context *context, uint32_t port_num,
		     uint64_t *speed) __asm__("ibv_query_port_speed");
struct ibv_mr *reg_mr_ex(struct ibv_pd *pd,
			 const struct region_attr *attr) __asm__("ibv_reg_mr_ex");
void *alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **result) __asm__("ibv_alloc_buf");
void free_buf(struct buffer *buffer) __asm__("ibv_free_buf");
struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, const struct buffer *buffer, void *addr, size_t length,
			  int access) __asm__("ibv_reg_buf_mr");
int export_buf(const struct buffer *buffer) __asm__("ibv_export_buf_dmabuf_fd");

int
query_port_speed(struct ibv_context *context __rte_unused, uint32_t port_num, uint64_t *speed)
{
	if (port_num != PRELOAD_PORT)
		return errno = EINVAL;
	*speed = PORT_SPEED;
	return 0;
}

static bool
is_in_its_buffer(const struct ibv_pd *pd, const struct region_attr *attr)
{
	const struct buffer *buffer = attr->buffer;

	return buffer != NULL && buffer->pd == pd && attr->length <= buffer->size &&
	       (uintptr_t)attr->addr - (uintptr_t)buffer->addr <= buffer->size - attr->length;
}

struct ibv_mr *
reg_mr_ex(struct ibv_pd *pd, const struct region_attr *attr)
{
	const uint64_t mask = attr->comp_mask;

	if ((mask & ~(uint64_t)(HAS_IOVA | HAS_ADDR | HAS_BUFFER)) != 0)
		return preload_fail(EOPNOTSUPP);
	if ((mask & HAS_ADDR) == 0 || ((mask & HAS_BUFFER) != 0 && !is_in_its_buffer(pd, attr)))
		return preload_fail(EINVAL);
	return ibv_reg_mr_iova2(pd, attr->addr, attr->length,
				(mask & HAS_IOVA) != 0 ? attr->iova : (uintptr_t)attr->addr,
				(unsigned int)attr->access);
}

void *
alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **result)
{
	struct buffer *buffer = malloc(sizeof(*buffer));

	if (buffer == NULL)
		return NULL;
	*buffer = (struct buffer){.pd = pd, .size = size};
	if (posix_memalign(&buffer->addr, (size_t)getpagesize(), size) != 0)
		return preload_discard(buffer, ENOMEM);
	*result = buffer;
	return buffer->addr;
}

void
free_buf(struct buffer *buffer)
{
	free(buffer->addr);
	free(buffer);
}

struct ibv_mr *
reg_buf_mr(struct ibv_pd *pd, const struct buffer *buffer, void *addr, size_t length, int access)
{
	const struct region_attr attr = {length, access, HAS_ADDR | HAS_BUFFER, .addr = addr,
					 .buffer = buffer};

	return reg_mr_ex(pd, &attr);
}

/* No buffer is a dma-buf. */
int
export_buf(const struct buffer *buffer __rte_unused)
{
	return preload_result(ENODATA);
}
