/* SPDX-License-Identifier: BSD-3-Clause */

/* The list of a device's close callbacks. */

#include <stdlib.h>

#include "core/device.h"
#include "dev/close_callback.h"

struct rdma_callback {
	SLIST_ENTRY(rdma_callback) link;
	rte_rdma_close_callback_t fn;
	void *arg;
};

int
rte_rdma_close_callback_register(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rdma_callback *callback;

	if (dev == NULL)
		return -rte_errno;
	if (fn == NULL)
		return RDMA_REFUSE(dev, EINVAL, "the close callback is NULL");
	callback = malloc(sizeof(*callback));
	if (callback == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for a close callback");
	*callback = (struct rdma_callback){.fn = fn, .arg = arg};
	rdma_dev_lock(dev);
	SLIST_INSERT_HEAD(&dev->priv->close_callbacks, callback, link);
	rdma_dev_unlock(dev);
	return 0;
}

int
rte_rdma_close_callback_unregister(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rdma_callback **link, *found;

	if (dev == NULL)
		return -rte_errno;
	rdma_dev_lock(dev);
	link = &SLIST_FIRST(&dev->priv->close_callbacks);
	while (*link != NULL && ((*link)->fn != fn || (*link)->arg != arg))
		link = &SLIST_NEXT(*link, link);
	found = *link;
	if (found != NULL)
		*link = SLIST_NEXT(found, link);
	rdma_dev_unlock(dev);
	if (found == NULL)
		return RDMA_REFUSE(dev, ENOENT, "no such close callback is registered");
	free(found);
	return 0;
}

void
rdma_close_callbacks_run(struct rte_rdma_dev *dev)
{
	for (;;) {
		struct rdma_callback *newest;

		rdma_dev_lock(dev);
		newest = SLIST_FIRST(&dev->priv->close_callbacks);
		if (newest != NULL)
			SLIST_REMOVE_HEAD(&dev->priv->close_callbacks, link);
		rdma_dev_unlock(dev);
		if (newest == NULL)
			return;
		newest->fn(dev->dev_id, newest->arg);
		free(newest);
	}
}
