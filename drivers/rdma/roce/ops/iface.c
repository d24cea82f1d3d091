/* SPDX-License-Identifier: BSD-3-Clause */

/* Opens a device on a kernel interface, and claims its numbers and ports among other processes. */

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "base/log.h"
#include "engine/worker.h"
#include "link/pool.h"
#include "link/shm/shm.h"
#include "ops/iface.h"

#define BASE_MBUFS 1023U
#define MBUFS_PER_LCORE 256U /* Its cache, and a station's spares. */
#define MAX_QPS (1U << 20) /* They take an eighth of the blocks. */

/* The kernel has the addresses, and frames are not seen whole. */
#define LACKING (RTE_RDMA_CAPA_CHOOSE_MAC | RTE_RDMA_CAPA_GID_EDIT)

static int
make_pool(struct roce_host *host, uint32_t nb_mbufs)
{
	if (nb_mbufs == 0)
		nb_mbufs = BASE_MBUFS + rte_lcore_count() * MBUFS_PER_LCORE;
	host->pool = roce_pool_create(nb_mbufs, ROCE_MAX_FRAME, 0, host->socket_id);
	if (host->pool != NULL)
		return 0;
	return ROCE_REFUSE(ENOMEM, host->name,
			   "cannot make %u mbufs (%s); give EAL more memory or lower mbufs=",
			   nb_mbufs, rte_strerror(rte_errno));
}

static int
join_group(struct roce_dev *dev)
{
	struct roce_iface *iface = &dev->iface;
	const int ret = roce_group_join(&iface->group, &iface->member, &iface->interface);

	if (ret == -EADDRINUSE)
		return ROCE_REFUSE(
			EADDRINUSE, dev->base.name,
			"iface=%s: UDP port %u is taken, by the kernel's Soft-RoCE (see `rdma "
			"link`), "
			"another user or another program (see `ss -uap`); iface=lo needs no port",
			iface->interface.name, ROCE_UDP_PORT);
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "iface=%s: cannot open a UDP socket: %s",
				   iface->interface.name, strerror(-ret));
	dev->host.media[ROCE_LINK_NETWORK] = (struct roce_medium){&roce_socket_ops, &iface->group};
	return 0;
}

static int
start(struct roce_dev *dev)
{
	struct roce_iface *iface = &dev->iface;
	const bool has_network = dev->host.settings.addresses.has_network;
	int ret = roce_member_start(&iface->member, &dev->host, has_network);

	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "iface=%s: cannot start: %s",
				   iface->interface.name, strerror(-ret));
	iface->ports.member = &iface->member;
	dev->host.media[ROCE_LINK_SHM] = (struct roce_medium){&roce_shm_ops, &iface->member};
	ret = has_network ? join_group(dev) : 0;
	if (ret != 0)
		roce_member_stop(&iface->member);
	return ret;
}

int
roce_iface_open(struct roce_dev *dev, const struct roce_args *args)
{
	struct roce_interface *interface = &dev->iface.interface;
	struct roce_addresses *addresses = &dev->host.settings.addresses;
	int ret;

	rte_strlcpy(interface->name, args->iface, sizeof(interface->name));
	interface->chosen = args->addresses;
	interface->host = &dev->host;
	ret = roce_interface_read(interface);
	if (ret != 0)
		return ret;
	addresses->are_kernels = true;
	addresses->link_on_host = args->shm != 0 ? ROCE_LINK_SHM : ROCE_LINK_NETWORK;
	addresses->has_network = args->shm == 0 || !interface->is_loopback;
	dev->base.info.capabilities &= ~LACKING;
	if (!addresses->has_network)
		dev->base.info.capabilities &= ~RTE_RDMA_CAPA_MULTICAST;
	dev->base.info.max_qps = MAX_QPS;
	memcpy(dev->base.info.mac, interface->mac, sizeof(interface->mac));
	ret = make_pool(&dev->host, args->link.nb_mbufs);
	if (ret == 0)
		ret = start(dev);
	if (ret != 0)
		roce_pool_release(dev->host.pool);
	return ret;
}

void
roce_iface_watch(struct roce_dev *dev)
{
	const int ret = roce_interface_watch(&dev->iface.interface, &dev->iface.member.porter);

	if (ret != 0)
		ROCE_LOG(WARNING, dev->base.name, "iface=%s: its changes will be missed: %s",
			 dev->iface.interface.name, strerror(-ret));
}

void
roce_iface_close(struct roce_dev *dev)
{
	roce_interface_unwatch(&dev->iface.interface);
	roce_group_leave(&dev->iface.group);
	roce_ports_free(&dev->iface.ports);
	roce_member_stop(&dev->iface.member);
	roce_pool_release(dev->host.pool);
}

static int
ask_kernel(const struct roce_dev *dev, const struct roce_flow *flow, struct rte_rdma_addr *source)
{
	return roce_udp_find_route(
		flow, __atomic_load_n(&dev->iface.interface.index, __ATOMIC_RELAXED), source);
}

void
roce_iface_complete_path(struct roce_dev *dev, struct rte_rdma_path *path)
{
	struct rte_rdma_addr source;

	if (!roce_dev_has_iface(dev))
		return;
	rte_spinlock_lock(&dev->host.lock);
	roce_addresses_fold_loopback(&dev->host.settings.addresses, &path->dest);
	roce_addresses_fold_loopback(&dev->host.settings.addresses, &path->source);
	rte_spinlock_unlock(&dev->host.lock);
	if (!dev->iface.member.has_network || !roce_addr_is_any(&path->source) ||
	    ask_kernel(dev, &(struct roce_flow){.dest = path->dest}, &source) != 0)
		return;
	rte_spinlock_lock(&dev->host.lock);
	if (roce_addresses_find(&dev->host.settings.addresses, &source) >= 0)
		path->source = source;
	rte_spinlock_unlock(&dev->host.lock);
}

int
roce_iface_check_route(struct roce_dev *dev, const struct roce_route *route)
{
	char text[RTE_RDMA_ADDR_STRLEN];
	struct rte_rdma_addr source;
	struct roce_flow flow;
	int ret;

	if (route->link != ROCE_LINK_NETWORK || roce_route_is_multicast(route))
		return 0;
	roce_flow_read(route->prefix.bytes + route->prefix.ip_offset, &flow);
	ret = ask_kernel(dev, &flow, &source);
	if (ret == 0)
		return 0;
	return ROCE_REFUSE(ENETUNREACH, dev->base.name, "cannot find the kernel's route to %s: %s",
			   rte_rdma_addr_format(&flow.dest, text, sizeof(text)), strerror(-ret));
}

int
roce_iface_qp_num(struct rte_rdma_worker *base, uint32_t *qp_num)
{
	struct roce_worker *worker = roce_worker_of(base);
	const char *name = base->dev->name;
	struct roce_shm *shm;
	int ret;

	if (!roce_dev_has_iface(worker->dev))
		return 0;
	shm = roce_shm_of(worker->station.links[ROCE_LINK_SHM]);
	ret = *qp_num != 0 ?
		      roce_blocks_cover(shm, *qp_num) :
		      roce_blocks_propose(shm, __atomic_load_n(&worker->nb_qps, __ATOMIC_RELAXED),
					  qp_num);
	if (ret == -EADDRINUSE)
		return ROCE_REFUSE(EEXIST, name,
				   "another device on this host has the QP numbers from %#x to %#x",
				   RTE_ALIGN_FLOOR(*qp_num, 1U << ROCE_BLOCK_QP_BITS),
				   *qp_num | ((1U << ROCE_BLOCK_QP_BITS) - 1));
	if (ret != 0)
		return ROCE_REFUSE(-ret, name, "cannot claim a block of QP numbers: %s",
				   ret == -ENOSPC ? "this host has none left" : strerror(-ret));
	return 0;
}

static struct roce_owner
port_of(const struct rte_rdma_listener *listener)
{
	return (struct roce_owner){
		listener->qp_type == RTE_RDMA_QP_UD ? ROCE_OWNER_UD_PORT : ROCE_OWNER_RC_PORT,
		listener->port,
		roce_dev_of(listener->dev)->iface.interface.hash,
	};
}

int
roce_iface_claim_port(struct rte_rdma_listener *listener)
{
	struct roce_dev *dev = roce_dev_of(listener->dev);
	const bool picks = listener->port == 0;
	uint64_t stations = 0;
	int ret = -EADDRINUSE;

	for (uint16_t i = 0; i < listener->nb_backlogs; i++)
		stations |= RTE_BIT64(listener->backlogs[i].worker->index);
	for (unsigned int left = picks ? ROCE_CM_NB_PICKED_PORTS : 1;
	     left != 0 && ret == -EADDRINUSE; left--) {
		if (picks)
			listener->port = roce_cm_port_after(listener->port);
		ret = roce_ports_claim(&dev->iface.ports, port_of(listener), stations, picks);
	}
	if (ret == -EADDRINUSE && !picks)
		return ROCE_REFUSE(EADDRINUSE, dev->base.name,
				   "port %u has a listener already, in another of this user's "
				   "devices or processes",
				   listener->port);
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "cannot claim a port: %s", strerror(-ret));
	return 0;
}

void
roce_iface_release_port(struct rte_rdma_listener *listener)
{
	roce_ports_release(&roce_dev_of(listener->dev)->iface.ports, port_of(listener));
}
