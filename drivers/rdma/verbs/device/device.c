/* SPDX-License-Identifier: BSD-3-Clause */

/* What every layer does with a device: explain a failure, read sysfs, report the link. */

#include <limits.h>
#include <stdarg.h>

#include "device/device.h"

int
verbs_fail(const struct verbs_dev *dev, const char *action, int error)
{
	const char *cure = "";

	/* Some providers set no errno, and some return it negated. */
	error = error != 0 ? abs(error) : EIO;
	if (error == EIO || __atomic_load_n(&dev->removed, __ATOMIC_RELAXED))
		return VERBS_REFUSE(ENODEV, dev->base.name,
				    "cannot %s: the device has failed or was removed; close it, "
				    "then probe it anew",
				    action);
	if (error == ENOMEM)
		cure = "; free other objects, or raise the memlock limit (ulimit -l)";
	else if (!__atomic_load_n(&dev->link_up, __ATOMIC_RELAXED))
		cure = "; the port is down";
	return VERBS_REFUSE(error, dev->base.name, "cannot %s: %s%s", action, strerror(error),
			    cure);
}

bool
verbs_sysfs_read(char *line, int size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *file;
	bool found;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	file = fopen(path, "re");
	if (file == NULL)
		return false;
	found = fgets(line, size, file) != NULL;
	fclose(file);
	return found;
}

void
verbs_dev_set_link(struct verbs_dev *dev, bool up)
{
	if (__atomic_exchange_n(&dev->link_up, up, __ATOMIC_RELAXED) != up)
		rte_rdma_pmd_event_broadcast(&dev->base, RTE_RDMA_EVENT_LINK_CHANGE, up);
}

RTE_LOG_REGISTER(verbs_logtype, pmd.rdma.verbs, NOTICE);
