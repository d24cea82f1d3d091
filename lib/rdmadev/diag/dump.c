/* SPDX-License-Identifier: BSD-3-Clause */

/* Writing a device and all its objects as text. */

#include <inttypes.h>
#include <stdlib.h>

#include <rte_ether.h>

#include "diag/diag.h"

struct listing {
	FILE *file;
	uint32_t line;
	uint32_t first_line;
	uint32_t nb_lines;
};

static void
put_object(const void *object, void *arg)
{
	const struct rdma_header *header = rdma_header_of(object);
	struct listing *listing = arg;
	const uint32_t line = listing->line++;
	FILE *file = listing->file;

	if (line < listing->first_line || line - listing->first_line >= listing->nb_lines) {
		fputc('\n', file);
		return;
	}
	fprintf(file, "%s%s %p:", header->context != NULL ? "    " : "  ", header->kind->name,
		object);
	header->kind->dump(object, file);
	fputc('\n', file);
}

/* Returns how many lines. */
static uint32_t
put_device(const struct rte_rdma_dev *dev, FILE *file)
{
	struct rte_rdma_info info = dev->info;
	struct rte_rdma_gid gid;
	uint32_t nb_lines = 1;

	rte_rdma_info_get(dev->dev_id, &info);
	fprintf(file,
		"device %s: id=%d driver=%s socket=%d link=%s mac=" RTE_ETHER_ADDR_PRT_FMT
		" link_mtu=%u max_mtu=%u capabilities=%#" PRIx64 "\n",
		info.name, dev->dev_id, info.driver_name, info.socket_id,
		info.link_up ? "up" : "down", info.mac[0], info.mac[1], info.mac[2], info.mac[3],
		info.mac[4], info.mac[5], info.link_mtu, info.max_mtu, info.capabilities);
	for (uint32_t index = 0; index < info.max_gids; index++) {
		if (rte_rdma_gid_get(dev->dev_id, index, &gid) != 0)
			continue;
		fprintf(file, "  GID %u:", index);
		rdma_dump_addr(file, "addr", &gid.addr);
		fprintf(file, "/%u vlan=%u\n", gid.prefix_len, gid.vlan);
		nb_lines++;
	}
	return nb_lines;
}

static bool
put_counters(const struct rte_rdma_dev *dev, FILE *file)
{
	int count = rte_rdma_xstats_get(dev->dev_id, NULL, 0);
	struct rte_rdma_xstat *xstats;

	if (count <= 0)
		return true;
	xstats = calloc(count, sizeof(*xstats));
	if (xstats == NULL)
		return false;
	rte_rdma_xstats_get(dev->dev_id, xstats, count);
	for (int i = 0; i < count; i++)
		if (xstats[i].value != 0)
			fprintf(file, "  counter %s: %" PRIu64 "\n", xstats[i].name,
				xstats[i].value);
	free(xstats);
	return true;
}

/* It goes to memory first, as the caller's file may block and the lock is the innermost one. */
char *
rdma_dump_text(struct rte_rdma_dev *dev, uint32_t first_line, uint32_t nb_lines)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (file != NULL) {
		struct listing listing = {file, put_device(dev, file), first_line, nb_lines};
		bool whole;

		rdma_dev_lock(dev);
		rdma_objects_each(dev, put_object, &listing);
		rdma_dev_unlock(dev);
		whole = put_counters(dev, file) && ferror(file) == 0;
		if (fclose(file) == 0 && whole && text != NULL)
			return text;
	}
	free(text);
	RDMA_LOG(ERR, dev, "no memory for a dump");
	return NULL;
}

int
rte_rdma_dump(int16_t dev_id, FILE *file)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	char *text;
	int ret = 0;

	if (dev == NULL)
		return -rte_errno;
	if (file == NULL)
		return RDMA_REFUSE(dev, EINVAL, "file is NULL");
	text = rdma_dump_text(dev, 0, UINT32_MAX);
	if (text == NULL)
		return -ENOMEM;
	if (fputs(text, file) < 0 || fflush(file) != 0)
		ret = RDMA_REFUSE(dev, EIO, "cannot write the dump: %s", rte_strerror(errno));
	free(text);
	return ret;
}
