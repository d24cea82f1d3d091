/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Gives a port the number of the one under its RDMA device, which is the number that the
 * application's options name. ethdev deals out the lowest free number and cannot change one, and
 * EAL probes NICs before any --vdev. So the port below is removed, and probed again after ours.
 */

#include <stdlib.h>

#include <bus_driver.h>
#include <ethdev_vdev.h>

#include "../../common/devargs.h"
#include "../../common/port_name.h"
#include "net_rdma.h"

/* The software driver's argument. */
#define PORT_KEY "port"

static int
compare_name(const struct rte_device *device, const void *name)
{
	return name != NULL ? strcmp(device->name, name) : 0;
}

/* With no name, the very next. */
static struct rte_device *
find_later(const struct rte_device *start, const char *name)
{
	return start->bus->find_device(start, compare_name, name);
}

static bool
has_siblings(uint16_t id)
{
	uint16_t other;

	RTE_ETH_FOREACH_DEV_SIBLING(other, id)
	{
		if (other != id)
			return true;
	}
	return false;
}

/* The device of the port that @p rdma will claim, if removing it would disturb nothing else. */
static struct rte_device *
find_below(const struct rte_device *rdma)
{
	struct rte_kvargs *list = devargs_split(rte_vdev_device_args(RTE_DEV_TO_VDEV_CONST(rdma)));
	const char *name = rte_kvargs_get(list, PORT_KEY);
	struct rte_eth_dev_owner owner;
	uint16_t id;
	const bool is_movable = name != NULL && port_find_by_name(name, &id) &&
				rte_eth_dev_owner_get(id, &owner) == 0 &&
				owner.id == RTE_ETH_DEV_NO_OWNER && !has_siblings(id);

	rte_kvargs_free(list);
	return is_movable ? rte_eth_devices[id].device : NULL;
}

static int
allocate(struct rte_vdev_device *vdev, struct rte_eth_dev **dev)
{
	*dev = rte_eth_vdev_allocate(vdev, sizeof(struct net_rdma_port));
	if (*dev == NULL)
		return NET_RDMA_REFUSE(ENOMEM, vdev->device.name, "no room for another port");
	return 0;
}

static int
allocate_in_place_of(struct rte_vdev_device *vdev, struct rte_device *below,
		     struct rte_eth_dev **dev)
{
	const char *args = below->devargs != NULL ? below->devargs->args : NULL;
	char *whole;
	int ret;

	if (asprintf(&whole, "%s:%s,%s", below->bus->name, below->name, args != NULL ? args : "") <
	    0)
		return NET_RDMA_REFUSE(ENOMEM, vdev->device.name, "out of memory");
	ret = rte_dev_remove(below);
	if (ret == 0)
		ret = allocate(vdev, dev);
	if (ret == 0)
		ret = rte_dev_probe(whole);
	if (ret != 0)
		ret = NET_RDMA_REFUSE(ENODEV, vdev->device.name,
				      "cannot probe %s anew to take its port number; "
				      "put this --vdev after its RDMA device's",
				      whole);
	free(whole);
	return ret;
}

/* In EAL's order. It passes over those that it finds probed. */
static int
probe_up_to(const struct rte_device *self, const struct rte_device *rdma)
{
	for (struct rte_device *next = find_later(self, NULL); !rte_dev_is_probed(rdma);
	     next = find_later(next, NULL)) {
		if (!rte_dev_is_probed(next) && next->bus->plug(next) != 0)
			return NET_RDMA_REFUSE(ENODEV, self->name, "cannot probe %s", next->name);
	}
	return 0;
}

int
net_rdma_number_take(struct rte_vdev_device *vdev, const char *rdma_name, struct rte_eth_dev **dev)
{
	const struct rte_device *rdma = find_later(&vdev->device, rdma_name);
	struct rte_device *below;
	int ret;

	if (rdma == NULL || rte_dev_is_probed(rdma))
		return allocate(vdev, dev);
	below = find_below(rdma);
	ret = below != NULL ? allocate_in_place_of(vdev, below, dev) : allocate(vdev, dev);
	return ret == 0 ? probe_up_to(&vdev->device, rdma) : ret;
}

void
net_rdma_number_explain(const struct rte_eth_dev_data *data, const char *rdma_name)
{
	struct rte_eth_dev_owner owner;

	for (uint16_t id = 0; id < data->port_id; id++) {
		if (rte_eth_dev_is_valid_port(id) && rte_eth_dev_owner_get(id, &owner) == 0 &&
		    strcmp(owner.name, rdma_name) == 0)
			rte_log(RTE_LOG_NOTICE, net_rdma_logtype,
				"%s: it is port %u, since %s has port %u; to take that number, put "
				"its --vdev before that of %s, whose " PORT_KEY
				"= must be a name\n",
				data->name, data->port_id, rdma_name, id, rdma_name);
	}
}
