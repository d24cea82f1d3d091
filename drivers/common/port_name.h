/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_PORT_NAME_H
#define RDMA_PORT_NAME_H

/* An Ethernet port's name as people type it. */

#include <stdbool.h>

#include <rte_ethdev.h>
#include <rte_pci.h>

static inline bool
port_find_by_name(const char *name, uint16_t *id)
{
	char full_name[PCI_PRI_STR_SIZE];
	struct rte_pci_addr address;

	if (rte_eth_dev_get_port_by_name(name, id) == 0)
		return true;
	/* As lspci prints it, or in capitals. */
	if (rte_pci_addr_parse(name, &address) != 0)
		return false;
	rte_pci_device_name(&address, full_name, sizeof(full_name));
	return rte_eth_dev_get_port_by_name(full_name, id) == 0;
}

#endif /* RDMA_PORT_NAME_H */
