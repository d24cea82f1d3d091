/* SPDX-License-Identifier: BSD-3-Clause */

/* Probing and removing ports. */

#include <string.h>

#include <ethdev_vdev.h>

#include <rte_rdmadev_pmd_vdev.h>

#include "../../common/devargs.h"
#include "net_rdma.h"

#define RDMA_KEY "rdma"
#define EXCLUSIVE_KEY "exclusive"
#define KEYS RDMA_KEY " and " EXCLUSIVE_KEY

struct settings {
	const char *rdma_name;
	struct rte_rdma_info info; /* Of the device. */
	uint32_t is_exclusive;
};

static int
read_pair(const char *name, const struct rte_kvargs *list, const struct rte_kvargs_pair *pair,
	  struct settings *settings)
{
	const bool is_switch = strcmp(pair->key, EXCLUSIVE_KEY) == 0;

	if (!is_switch && strcmp(pair->key, RDMA_KEY) != 0)
		return NET_RDMA_REFUSE(EINVAL, name, DEVARGS_UNKNOWN KEYS, pair->key);
	if (rte_kvargs_count(list, pair->key) > 1)
		return NET_RDMA_REFUSE(EINVAL, name, DEVARGS_EXPECTED, pair->key, pair->value,
				       "it once");
	if (is_switch && !devargs_read(pair->value, DEVARGS_SWITCH, 0, 1, &settings->is_exclusive))
		return NET_RDMA_REFUSE(EINVAL, name, DEVARGS_EXPECTED, pair->key, pair->value,
				       "0 or 1");
	return 0;
}

/* Returns the device's ID. */
static int
look_up(const char *name, const char *wanted, struct rte_rdma_info *info)
{
	const int dev_id = rte_rdma_get_dev_id_by_name(wanted);

	if (dev_id < 0 || rte_rdma_info_get((int16_t)dev_id, info) != 0)
		return NET_RDMA_REFUSE(ENODEV, name, RDMA_KEY "=%s: no such RDMA device", wanted);
	if ((info->capabilities & RTE_RDMA_CAPA_RAW) == 0)
		return NET_RDMA_REFUSE(ENOTSUP, name, RDMA_KEY "=%s: it carries no raw frames",
				       wanted);
	return dev_id;
}

/* The settings point into the list. */
static int
read_args(const char *name, const struct rte_kvargs *list, struct settings *settings)
{
	int ret = 0;

	for (unsigned int i = 0; ret == 0 && i < list->count; i++)
		ret = read_pair(name, list, &list->pairs[i], settings);
	settings->rdma_name = rte_kvargs_get(list, RDMA_KEY);
	if (ret == 0 && (settings->rdma_name == NULL || settings->rdma_name[0] == '\0'))
		return NET_RDMA_REFUSE(EINVAL, name,
				       RDMA_KEY " is missing; give a device, such as " RDMA_KEY
						"=rdma_roce0");
	return ret;
}

static int
set_up(struct rte_eth_dev *dev, int16_t dev_id, const struct settings *settings)
{
	const struct rte_rdma_info *info = &settings->info;
	struct net_rdma_port *port = net_rdma_port_of(dev);
	struct rte_eth_dev_data *data = dev->data;

	data->mac_addrs = rte_calloc("net_rdma", NET_RDMA_MAX_MACS, sizeof(*data->mac_addrs), 0);
	if (data->mac_addrs == NULL)
		return NET_RDMA_REFUSE(ENOMEM, data->name, "out of memory");
	memcpy(&data->mac_addrs[0], info->mac, sizeof(info->mac));
	data->numa_node = info->socket_id;
	data->mtu = (uint16_t)RTE_MIN(info->link_mtu, (uint32_t)RTE_ETHER_MTU);
	data->dev_flags |= RTE_ETH_DEV_INTR_RMV;
	dev->dev_ops = &net_rdma_ops;
	dev->rx_pkt_burst = net_rdma_rx_burst;
	dev->tx_pkt_burst = net_rdma_tx_burst;
	port->data = data;
	port->info = *info;
	port->dev_id = dev_id;
	port->rule_flags = settings->is_exclusive != 0 ? RTE_RDMA_FLOW_F_EXCLUSIVE : 0;
	net_rdma_nic_missed_find(port);
	port->filters.macs[0] = data->mac_addrs[0];
	memcpy(port->rss.key, rte_rdma_rss_default_key, sizeof(port->rss.key));
	TAILQ_INIT(&port->flows);
	return rte_rdma_close_callback_register(dev_id, net_rdma_lose_device, dev);
}

static int
make_port(struct rte_vdev_device *vdev, struct settings *settings)
{
	struct rte_eth_dev *dev = NULL;
	int ret = net_rdma_number_take(vdev, settings->rdma_name, &dev);

	if (ret == 0)
		ret = look_up(rte_vdev_device_name(vdev), settings->rdma_name, &settings->info);
	if (ret >= 0)
		ret = set_up(dev, (int16_t)ret, settings);
	if (ret == 0) {
		net_rdma_number_explain(dev->data, settings->rdma_name);
		rte_eth_dev_probing_finish(dev);
	} else if (dev != NULL) {
		rte_eth_dev_release_port(dev);
	}
	return ret;
}

static int
probe(struct rte_vdev_device *vdev)
{
	const char *name = rte_vdev_device_name(vdev);
	const char *args = rte_vdev_device_args(vdev);
	int ret = rte_rdma_pmd_vdev_admit(name, net_rdma_logtype);
	struct settings settings = {0};
	struct rte_kvargs *list;

	if (ret <= 0)
		return ret;
	list = devargs_split(args);
	if (list == NULL)
		return NET_RDMA_REFUSE(EINVAL, name, DEVARGS_MALFORMED KEYS,
				       args != NULL ? args : "");
	ret = read_args(name, list, &settings);
	if (ret == 0)
		ret = make_port(vdev, &settings);
	rte_kvargs_free(list);
	return ret;
}

static int
remove_port(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return 0;
	/* The application may have closed it already. */
	dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));
	if (dev == NULL)
		return 0;
	net_rdma_close(dev);
	return rte_eth_dev_release_port(dev);
}

static struct rte_vdev_driver driver = {
	.probe = probe,
	.remove = remove_port,
};

RTE_PMD_REGISTER_VDEV(net_rdma, driver);
RTE_PMD_REGISTER_PARAM_STRING(net_rdma, RDMA_KEY "=<name> " EXCLUSIVE_KEY "=<0|1>");
RTE_LOG_REGISTER(net_rdma_logtype, pmd.net.rdma, NOTICE);
