/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys memory regions and windows. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nic.h"

#define CHANGES_REMOTELY (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ACCESS \
	(CHANGES_REMOTELY | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND | \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB | IB_UVERBS_ACCESS_OPTIONAL_RANGE)
#define MAX_PINNED (1 << 20)

/* The low byte of the next key at each index. */
static uint8_t next_tags[(NB_OBJECT_KINDS + 1) * MAX_OBJECTS_OF_A_KIND];

static void
release(struct object *object)
{
	const struct mkey *mkey = (const struct mkey *)object;

	next_tags[object->handle] = (uint8_t)(mkey->key + 1);
	if (mkey->dmabuf_size != 0)
		munmap(pointer_of(mkey->target - mkey->target % (uint64_t)sysconf(_SC_PAGESIZE)),
		       mkey->dmabuf_size);
}

static struct mkey *
create(struct context *context, enum object_kind kind, struct object *pd)
{
	struct mkey *mkey = object_create(context, kind, sizeof(*mkey), pd);

	if (mkey == NULL)
		return NULL;
	mkey->base.release = release;
	mkey->key = mkey->base.handle << 8 | next_tags[mkey->base.handle];
	mkey->qp_num = NO_QP;
	return mkey;
}

/* The kernel faults in every page. Of a large region, we only try those at the ends. */
static bool
can_pin(uint64_t address, uint64_t length, uint32_t access)
{
	uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
	uint64_t first = address & ~page_mask, last = (address + length - 1) & ~page_mask;
	int advice = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0 ?
			     MADV_POPULATE_WRITE :
			     MADV_POPULATE_READ;

	if (msync(pointer_of(first), last - first + 1, MS_ASYNC) != 0)
		return false;
	/* Linux before 5.14 refuses this advice even for no bytes. */
	return madvise(NULL, 0, advice) != 0 ||
	       (madvise(pointer_of(first), length <= MAX_PINNED ? last - first + 1 : 1, advice) ==
			0 &&
		madvise(pointer_of(last), 1, advice) == 0);
}

static int
check_terms(uint64_t address, uint64_t length, uint64_t start, uint32_t access)
{
	if (sim.faults.registration_errno != 0)
		return sim.faults.registration_errno;
	if ((access & IBV_ACCESS_ON_DEMAND) != 0)
		return EOPNOTSUPP;
	if ((access & ~KNOWN_ACCESS) != 0 ||
	    (sim.old_kernel && (access & IB_UVERBS_ACCESS_OPTIONAL_RANGE) != 0) ||
	    ((access & CHANGES_REMOTELY) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0))
		return REFUSE(EINVAL, BAD_REQUEST, "a region cannot have access %#x", access);
	if (length == 0 || address + length < address)
		return REFUSE(EINVAL, BAD_REQUEST, "a region is empty or wraps");
	if ((address ^ start) % (uint64_t)sysconf(_SC_PAGESIZE) != 0)
		return REFUSE(EINVAL, BAD_REQUEST, "a region's iova is elsewhere in its page");
	return 0;
}

static int
check_region(uint64_t address, uint64_t length, uint64_t start, uint32_t access)
{
	int error = check_terms(address, length, start, access);

	return error != 0 || can_pin(address, length, access) ? error : EFAULT;
}

/* A NIC needs no right to map it, so a descriptor that lacks one is opened anew. */
static void *
map_dmabuf(int fd, uint64_t offset, size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	char path[32];

	if (pages != MAP_FAILED)
		return pages;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, O_RDWR | O_CLOEXEC);
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	close(fd);
	return pages;
}

/* Any file that can be mapped passes for a dma-buf. */
int
mr_create_from_dmabuf(struct file *file, struct ib_uverbs_ioctl_hdr *header)
{
#define ATTR(name) attr_of(header, UVERBS_ATTR_REG_DMABUF_MR_##name)->data
	struct context *context = file->owner;
	struct object *pd = object_find(context, OBJECT_PD, (uint32_t)ATTR(PD_HANDLE));
	const uint64_t offset = ATTR(OFFSET), length = ATTR(LENGTH);
	const uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
	int error = check_terms(offset, length, ATTR(IOVA), (uint32_t)ATTR(ACCESS_FLAGS));
	struct stat status;
	struct mkey *mr;
	uint8_t *pages;

	if (context->dead || error != 0)
		return context->dead ? EIO : error;
	if (fstat((int)ATTR(FD), &status) != 0)
		return EBADF;
	if (pd == NULL || offset + length > (uint64_t)status.st_size)
		return EINVAL;
	mr = create(context, OBJECT_MR, pd);
	if (mr == NULL)
		return ENOMEM;
	pages = map_dmabuf((int)ATTR(FD), offset - lead, lead + length);
	if (pages == MAP_FAILED) {
		object_free(&mr->base);
		return EINVAL;
	}
	mr->access = (uint32_t)ATTR(ACCESS_FLAGS);
	mr->start = ATTR(IOVA);
	mr->length = length;
	mr->target = (uintptr_t)(pages + lead);
	mr->dmabuf_size = lead + length;
	ATTR(HANDLE) = mr->base.handle;
	attr_answer(header, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &mr->key, sizeof(mr->key));
	attr_answer(header, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &mr->key, sizeof(mr->key));
	return 0;
#undef ATTR
}

int
mr_create(const struct command *command)
{
	const struct ib_uverbs_reg_mr *request = command->in;
	struct ib_uverbs_reg_mr_resp *response = command->out;
	struct object *pd = object_find(command->context, OBJECT_PD, request->pd_handle);
	int error = check_region(request->start, request->length, request->hca_va,
				 request->access_flags);
	struct mkey *mr;

	if (pd == NULL || error != 0)
		return pd == NULL ? EINVAL : error;
	mr = create(command->context, OBJECT_MR, pd);
	if (mr == NULL)
		return ENOMEM;
	mr->access = request->access_flags;
	mr->start = request->hca_va;
	mr->length = request->length;
	mr->target = request->start;
	response->mr_handle = mr->base.handle;
	response->lkey = response->rkey = mr->key;
	return 0;
}

int
mr_modify(const struct command *command)
{
	const struct ib_uverbs_rereg_mr *request = command->in;
	struct ib_uverbs_rereg_mr_resp *response = command->out;
	struct mkey *mr = object_find(command->context, OBJECT_MR, request->mr_handle);
	struct mkey changed;
	int error;

	if (mr == NULL || mr->dmabuf_size != 0 ||
	    (request->flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0)
		return EINVAL;
	changed = *mr;
	if ((request->flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
		changed.start = request->hca_va;
		changed.length = request->length;
		changed.target = request->start;
	}
	if ((request->flags & IBV_REREG_MR_CHANGE_ACCESS) != 0)
		changed.access = request->access_flags;
	if ((request->flags & IBV_REREG_MR_CHANGE_PD) != 0)
		changed.base.pd = object_find(command->context, OBJECT_PD, request->pd_handle);
	if (changed.base.pd == NULL)
		return EINVAL;
	error = check_region(changed.target, changed.length, changed.start, changed.access);
	if (error != 0)
		return error;
	mr->base.pd->nb_users--;
	*mr = changed;
	mr->base.pd->nb_users++;
	response->lkey = response->rkey = mr->key;
	return 0;
}

int
mr_destroy(const struct command *command)
{
	const struct ib_uverbs_dereg_mr *request = command->in;

	return object_destroy(command->context, OBJECT_MR, request->mr_handle, NULL);
}

int
mw_create(const struct command *command)
{
	const struct ib_uverbs_alloc_mw *request = command->in;
	struct ib_uverbs_alloc_mw_resp *response = command->out;
	struct object *pd = object_find(command->context, OBJECT_PD, request->pd_handle);
	struct mkey *mw;

	if (pd == NULL || (request->mw_type != IBV_MW_TYPE_1 && request->mw_type != IBV_MW_TYPE_2))
		return EINVAL;
	mw = create(command->context, OBJECT_MW, pd);
	if (mw == NULL)
		return ENOMEM;
	mw->is_type_2 = request->mw_type == IBV_MW_TYPE_2;
	mw->is_free = true;
	response->mw_handle = mw->base.handle;
	response->rkey = mw->key;
	return 0;
}

int
mw_destroy(const struct command *command)
{
	const struct ib_uverbs_dealloc_mw *request = command->in;

	return object_destroy(command->context, OBJECT_MW, request->mw_handle, NULL);
}
